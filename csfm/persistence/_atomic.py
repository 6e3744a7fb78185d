"""Writing a file so that readers see the old contents or the new, and only those who may."""

import os
import secrets
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO

# A partial file that nothing has written to for this long has lost its writer.
ABANDONED_SECONDS = 3600

_mode: ContextVar[int | None] = ContextVar("mode", default=None)


def creation_mode(default: int = 0o666) -> int:
    """Return the permissions of a new file before the umask: the default if no input is known."""
    return _mode.get() or default


@contextmanager
def as_private_as(inputs: Iterable[Path | None]) -> Iterator[None]:
    """Keep the files that are written within from those who cannot read all of these."""
    mode = _mode.get()
    for path in inputs:
        if path and path.exists():
            allowed = path.stat().st_mode
            mode = (mode or 0o666) & (
                0o600 | 0o060 * bool(allowed & stat.S_IRGRP) | 0o006 * bool(allowed & stat.S_IROTH)
            )
    token = _mode.set(mode)
    try:
        yield
    finally:
        _mode.reset(token)


@contextmanager
def replacing(
    path: str | os.PathLike[str], *, sync: bool = True, default_mode: int = 0o666
) -> Iterator[BinaryIO]:
    """Yield a new file that takes the place of ``path`` if the block ends without an error.

    Without ``sync``, that does not wait for the disk, and a power cut may leave the file damaged.
    """
    # os.path, since pathlib alone would add a tenth to the time of saving a small model.
    target = os.path.realpath(path) if os.path.islink(path) else os.fspath(path)
    folder, is_replaced = os.path.dirname(target) or os.curdir, os.path.exists(target)
    if is_replaced and not os.path.isfile(target):
        raise OSError(f"Cannot write {path}: it is a folder, a pipe or a device.")
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {folder}.")
    _remove_abandoned(os.path.abspath(folder))
    # tempfile would make it private, and the umask cannot be read to undo that.
    temporary = os.path.join(folder, f".csfm-{secrets.token_hex(8)}.partial")
    mode = creation_mode() & os.stat(target).st_mode if is_replaced else creation_mode(default_mode)
    try:
        with open(temporary, "xb", opener=partial(os.open, mode=mode)) as file:
            if is_replaced:
                os.chmod(temporary, mode)
            yield file
            file.flush()
            if sync:
                os.fsync(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        # A failed write, as on a full disk, names no file.
        if isinstance(error, OSError) and error.errno and error.filename in (None, temporary):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


@lru_cache(maxsize=64)  # Once is enough, and a checkpoint's folder is long.
def _remove_abandoned(folder: str) -> None:
    for path in Path(folder).glob(f".csfm-{'[0-9a-f]' * 16}.partial"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                path.unlink()
