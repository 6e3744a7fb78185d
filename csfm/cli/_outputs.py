"""Checking, before any work, that the outputs can be written and would destroy no input."""

import os
from collections.abc import Iterable
from pathlib import Path

from csfm.encoders import EXTENSIONS
from csfm.io import check_output_name, format_of


def check_distinct(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    paths = [path for path in inputs if path]
    read = set(map(_identity, paths))
    written = set()
    for path in filter(None, outputs):
        identity = _identity(path)
        if identity in read or _is_indirect_input(path, paths):
            raise ValueError(f"{path} is an input, and is never written over; choose another name.")
        if identity in written:
            raise ValueError(f"{path} is named for two outputs; give each its own name.")
        written.add(identity)


def check_writable(out: Path | None, save: Path | None) -> None:
    if out:
        check_output_name(out)
    if save and format_of(save) and save.suffix != ".data":  # That may well name a model.
        raise ValueError(
            f"--save names {save}, but keeps a model, such as model.csfm; --out writes the rows."
        )
    for path in filter(None, (out, save)):
        folder = Path(os.path.realpath(path)).parent
        if path.exists() and not path.is_file():
            raise ValueError(f"Cannot write {path}: it is a folder, a pipe or a device.")
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise ValueError(f"Cannot write {path}: {folder} is not a folder that can be written.")


def _is_indirect_input(path: Path, inputs: list[Path]) -> bool:
    """Whether it is a file that holds answers, or would be read as part of an input folder."""
    target = path.resolve()
    if target.suffix in (".csfm-project", ".csfm-journal"):
        return True
    is_inside = any(target.is_relative_to(folder.resolve()) for folder in inputs if folder.is_dir())
    return is_inside and target.suffix.lower() in (".txt", ".parquet", ".pq", *EXTENSIONS)


def _identity(path: Path) -> object:
    """The same for all names of a file, through links and on disks that ignore case."""
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else os.path.realpath(path)
