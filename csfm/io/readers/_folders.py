"""Reading a folder of images or of .txt files as a table. Its subfolders name the classes."""

import codecs
import os
import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

import numpy as np

from csfm._base import warn
from csfm.encoders import EXTENSIONS, check_image, each_readable
from csfm.io._limits import MAX_CHARACTERS
from csfm.io._options import Options
from csfm.io._source import IDENTIFIER, Batch, Source, in_groups, text_column

UNLABELED_FOLDERS = ("unlabeled", "unlabelled", "unsup")
BATCH_FILES = 1000
_SPLIT = re.compile(
    r"(?:.*[-_ ])?(?:(train)(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|dev|eval|pred)"
    r"(?:[-_ ]?(?:set|data|images|\d+))?",
    re.IGNORECASE,
)


def read_folder(folder: Path, options: Options) -> Source:
    files = sorted(list_files(folder))
    images = [path for path in files if path.suffix.lower() in EXTENSIONS]
    texts = [path for path in files if path.suffix.lower() == ".txt"]
    chosen = max(images, texts, key=len)
    if not chosen:
        raise ValueError("The folder holds no image, no .txt file and no Parquet file.")
    if others := sorted(set(files) - set(chosen)):
        wanted = "images of a known format" if chosen is images else ".txt files"
        warn(f"Left out, as not {wanted}: {others[0]}" + _and_more(len(others) - 1))

    splits = _find_splits([path.relative_to(folder).parts for path in chosen])

    def read(path: Path) -> list[str]:
        str(path).encode()  # No output could hold a name that is not text.
        label = _label_of(path.relative_to(folder).parts, splits)
        if chosen is texts:
            return [str(path), _read_text(path, options.encoding), label]
        check_image(path)
        return [str(path), label]

    def batches() -> Iterator[Batch]:
        n_read = 0
        readable = (row for path in chosen for row in each_readable([path], read).values())
        for rows in in_groups(readable, BATCH_FILES, lambda row: sum(map(len, row))):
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


def list_files(folder: Path) -> Iterator[Path]:
    """A class's folder may be a link. Deeper links are not followed, since they may loop."""
    for entry in folder.iterdir():
        if entry.name.startswith((".", "__MACOSX")):
            continue
        if entry.is_file() or (entry.is_symlink() and not entry.is_dir()):
            yield entry
        for parent, folders, names in os.walk(entry):
            folders[:] = [name for name in folders if not name.startswith(".")]
            yield from (Path(parent, name) for name in names if not name.startswith("."))


def _find_splits(paths: list[tuple[str, ...]]) -> set[str]:
    """Return the subfolders that are splits of a data set, such as train and test."""
    names = {p[0] for p in paths if len(p) > 1 and p[0].lower() not in UNLABELED_FOLDERS}
    splits = {name: found[1] for name in names if (found := _SPLIT.fullmatch(name))}
    # "train" is also a class, beside "car" or "steam train".
    is_for_training = set(map(bool, splits.values()))
    if is_for_training != {True, False} and not (len(names) == 1 and splits):
        return set()
    if others := sorted(names - splits.keys()):
        raise ValueError(
            f"The subfolders {', '.join(sorted(splits))} look like splits of a data set, but "
            f"{others[0]} does not. Give each class one subfolder, or each split one."
        )
    return names


def _label_of(parts: tuple[str, ...], splits: set[str]) -> str:
    folders = list(parts[:-1])
    if folders and folders[0] in splits:  # Archives often unpack to train/train or test/images.
        wrappers = (folders[0].lower(), "images", "unknown" if "test" in folders[0] else "")
        folders = list(dropwhile(lambda name: name.lower() in wrappers, folders))
    return folders[0] if folders and folders[0].lower() not in UNLABELED_FOLDERS else ""


def _read_text(path: Path, encoding: str | None) -> str:
    if not path.is_file():
        raise ValueError("it is not a plain file")
    if path.stat().st_size > MAX_CHARACTERS:
        raise ValueError(f"it has over {MAX_CHARACTERS:,} bytes, the limit")
    contents = path.read_bytes()
    is_utf_16 = contents.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if is_utf_16 else encoding or "utf-8"
    try:
        return contents.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(f"it is not in {encoding}; --encoding names another") from None


def _and_more(count: int) -> str:
    return f" and {count:,} more." if count else "."
