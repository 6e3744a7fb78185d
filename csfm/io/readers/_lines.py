"""The lines of a text file, which may be gzipped."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from csfm.io import _limits as limits
from csfm.io._options import is_gzipped

BYTE_ORDER_MARK = "\ufeff"
_FENCE = re.compile(r"\ufeff?```\w*\s*")  # around a table that was copied from a chat


def read_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Yield the lines, with their ends and any byte-order mark."""
    longest, n_blank, is_fenced = limits.MAX_CHARACTERS, 0, False
    with open_text(path, encoding) as f:
        for line_number, line in enumerate(iter(partial(f.readline, longest + 1), ""), 1):
            n_blank = n_blank + 1 if line.isspace() else 0
            if len(line) > longest:
                raise ValueError(
                    f"Line {line_number} of {path.name} has over {longest:,} characters, the limit."
                )
            if n_blank > limits.MAX_BLANK_LINES:
                raise ValueError(
                    f"{path.name} has over {limits.MAX_BLANK_LINES:,} blank lines in a row, the "
                    "limit."
                )
            if (is_fenced or line_number == 1) and _FENCE.fullmatch(line):
                is_fenced, line = line_number == 1, "\n"
            yield line


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    opener: Any = gzip.open if is_gzipped(path) else open
    with _naming(path, encoding), opener(path, "rt", encoding=encoding or "utf-8", newline="") as f:
        if is_gzipped(path) and path.is_file():
            _check_expansion(path)
        yield f


def read_filled_lines(path: Path, encoding: str | None) -> Iterator[tuple[int, str]]:
    """Yield the number and the text, without padding, of each line that is not blank."""
    for line_number, line in enumerate(read_lines(path, encoding), 1):
        if text := line.removeprefix(BYTE_ORDER_MARK).strip():
            yield line_number, text


def _check_expansion(path: Path) -> None:
    """Unpack the start ahead of the parser, which would take minutes to get as far."""
    with path.open("rb") as packed, gzip.open(packed) as file:
        while file.tell() <= limits.FREE_BYTES and file.read(2**20):
            limits.check_expansion(file.tell(), packed.tell())


@contextmanager
def _naming(path: Path, encoding: str | None) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"{path.name} is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, "
            "such as cp1252 or utf-16."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path.name} is not a whole gzip file: {error}.") from None
