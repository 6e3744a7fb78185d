"""Writing a file so that readers see the old contents or the new, never a part."""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from csfm._base.system import give_name, open_unnamed

# A partial file that nothing has written to for this long has lost its writer.
ABANDONED_SECONDS = 3600


@contextmanager
def replacing(path: str | os.PathLike[str], *, sync: bool = True) -> Iterator[BinaryIO]:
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
    partial = os.path.join(folder, f".csfm-{secrets.token_hex(8)}.partial")
    try:
        unnamed = open_unnamed(folder)
        with unnamed or open(partial, "xb") as file:
            if is_replaced:
                os.chmod(file.fileno() if unnamed else partial, os.stat(target).st_mode)
            yield file
            file.flush()
            if sync:
                os.fsync(file.fileno())
            if unnamed:
                with suppress(FileExistsError):
                    give_name(file, target)
                    return
                give_name(file, partial)
        os.replace(partial, target)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(partial)
        # A failed write, as on a full disk, names no file.
        if isinstance(error, OSError) and error.errno and error.filename in (None, partial):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


@lru_cache(maxsize=64)  # Once is enough, and a checkpoint's folder is long.
def _remove_abandoned(folder: str) -> None:
    for partial in Path(folder).glob(f".csfm-{'[0-9a-f]' * 16}.partial"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                partial.unlink()
