"""Reading a folder of images or of .txt files as a table. Its subfolders name the classes."""

import codecs
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from csfm._base.arrays import row_slices
from csfm._base.warnings import warn
from csfm.encoders._images import EXTENSIONS, check_image, each_readable
from csfm.encoders._words import MAX_CHARACTERS
from csfm.io._options import Options
from csfm.io._source import IDENTIFIER, Batch, Source, text_column

UNLABELED_FOLDERS = ("unlabeled", "unlabelled")
BATCH_FILES = 1000


def read_folder(folder: Path, options: Options) -> Source:
    files = sorted(_list_files(folder))
    images = [path for path in files if path.suffix.lower() in EXTENSIONS]
    texts = [path for path in files if path.suffix.lower() == ".txt"]
    chosen = max(images, texts, key=len)
    if not chosen:
        raise ValueError("The folder holds no image and no .txt file.")
    if others := sorted(set(files) - set(chosen)):
        wanted = "images of a known format" if chosen is images else ".txt files"
        warn(f"Left out, as not {wanted}: {others[0]}" + _and_more(len(others) - 1))

    def read(path: Path) -> list[str]:
        str(path).encode()  # No output could hold a name that is not text.
        if chosen is texts:
            return [str(path), _read_text(path, options.encoding), _label_of(path, folder)]
        check_image(path)
        return [str(path), _label_of(path, folder)]

    def batches() -> Iterator[Batch]:
        n_read = 0
        for block in row_slices(len(chosen), BATCH_FILES):
            if rows := list(each_readable(chosen[block], read).values()):
                lines = np.arange(n_read, n_read := n_read + len(rows)) + 1
                yield Batch(lines, list(map(text_column, zip(*rows, strict=True))))

    if chosen is images:
        header, kinds, left_out = ["image", "label"], {"image": "image"}, {}
    else:
        header, kinds, left_out = ["file", "text", "label"], {"text": "prose"}, {"file": IDENTIFIER}
    last = len(header) - 1
    return Source(
        "table", "file", header, batches(), label_index=last, left_out=left_out, kinds=kinds
    )


def _list_files(folder: Path) -> Iterator[Path]:
    """A class's folder may be a link. Deeper links are not followed, since they may loop."""
    for entry in folder.iterdir():
        if entry.name.startswith((".", "__MACOSX")):
            continue
        if entry.is_file() or (entry.is_symlink() and not entry.is_dir()):
            yield entry
        for parent, folders, names in os.walk(entry):
            folders[:] = [name for name in folders if not name.startswith(".")]
            yield from (Path(parent, name) for name in names if not name.startswith("."))


def _label_of(path: Path, folder: Path) -> str:
    first, *rest = path.relative_to(folder).parts
    return first if rest and first.lower() not in UNLABELED_FOLDERS else ""


def _read_text(path: Path, encoding: str | None) -> str:
    if not path.is_file():
        raise ValueError("it is not a plain file")
    with path.open("rb") as file:
        head = file.read(4 * MAX_CHARACTERS)
    is_utf_16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if is_utf_16 else encoding or "utf-8"
    try:
        decoder = codecs.getincrementaldecoder(encoding)()
        text = decoder.decode(head, final=len(head) < 4 * MAX_CHARACTERS)
    except UnicodeError:
        raise ValueError(f"it is not in {encoding}; --encoding names another") from None
    return text.removeprefix("\ufeff")[:MAX_CHARACTERS]


def _and_more(count: int) -> str:
    return f" and {count:,} more." if count else "."
