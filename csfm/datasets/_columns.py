"""Showing a table's columns to the encoders, and reading those that they use."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from csfm._base import Indices, class_key, plain, warn
from csfm.datasets._reader import TableReader
from csfm.encoders import EXTENSIONS
from csfm.io import ArrowArray, Cells, ObjectCells, label_key, resembles_number, without_list

# A column's role says how its cells are read. It is its kind, but model files call a category text.
NUMBER, CATEGORY, GUESS, GUESS_CONFIDENCE = "number", "text", "guess", "confidence"
MEDIA = ("prose", "image", "sequence", "vector")
ROLES = (NUMBER, CATEGORY, GUESS, GUESS_CONFIDENCE, "date", "duration", *MEDIA)
MAX_CATEGORIES = 100_000
# Ends the stored name of a column of durations. No other name has a tab, and the models of
# version 1 lack it: they were fitted to counts of whichever unit the file had.
IN_SECONDS = "\tseconds"

# A float would drop the leading zero or the last digits.
_CODE = re.compile(r"0\d+|\d{16,}")
_FLAGS = {"true": 1.0, "false": 0.0, "": np.nan}
_MEASUREMENT = re.compile(r"-?\d[\d.,]* ?(?!st|nd|rd|th)[^\W\d][^\s\d]{0,5}")


def find_column(name: str, names: Sequence[str], wanted_by: str) -> int:
    """Return a column's index. Its case and padding matter only where they tell two apart."""
    spellings = (_loose(name), f"column {name}")
    found = [index for index, other in enumerate(names) if other == name] or [
        index for index, other in enumerate(names) if _loose(other) in spellings
    ]
    if len(found) > 1:
        raise ValueError(f"{wanted_by} the column {name!r}, and the file has {len(found)}.")
    if not found:
        close = get_close_matches(name, names, n=1)
        shown = ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
        hint = f"The closest is {close[0]!r}." if close else f"It has {shown}."
        raise ValueError(f"{wanted_by} the column {name!r}, which the file lacks. {hint}")
    return found[0]


def _loose(name: str) -> str:
    return plain(name).casefold()


def preview(reader: TableReader, column: ArrowArray, cells: Cells) -> Any:
    """Return a column as numbers or text, as it is written. An invalid cell is no error yet."""
    if isinstance(cells, ObjectCells):
        return cells.objects
    if pa.types.is_dictionary(column.type):
        return pd.Series(cells.each_row(), dtype="category")
    if cells.is_stored_as_numbers or cells.are_mostly_fractions:
        return cells.numbers(".")
    if not cells.are_mostly_numbers:
        return cells.each_row(partial(_locate, reader.source.folder))
    readings = [cells.numbers(mark) for mark in reader.decimal or ".,"]
    numbers = min(readings, key=lambda values: np.isnan(values).sum())
    texts, is_filled = list(map(plain, cells.sample[0])), ~cells.is_missing[cells.codes]
    is_whole = all(map(str.isdecimal, texts)) and not np.isnan(numbers[is_filled]).any()
    return cells.each_row() if is_whole and any(map(_CODE.fullmatch, texts)) else numbers


def warn_of_numbers_in_text(name: str, cells: Cells, kind: str) -> None:
    if kind not in ("category", "identifier") or cells.are_mostly_numbers:
        return
    texts = cells.sample[0]
    if cells.are_mostly(_MEASUREMENT.fullmatch):
        warn(f"Column {name!r} has units, as in {texts[0]!r}; without them it is numbers.")
    if kind == "category" and (number := next(filter(resembles_number, texts), None)):
        warn(f"Column {name!r} is read as categories, numbers such as {number} included.")


@dataclass(frozen=True)
class Feature:
    name: str
    role: str

    @property
    def column(self) -> str:
        return self.name.removesuffix(IN_SECONDS)


def read_features(
    reader: TableReader,
    features: Sequence[Feature],
    columns: Sequence[Cells],
    lines: Indices,
    categories: Mapping[str, list[str]],
) -> pd.DataFrame:
    """``categories`` gives the classes of each column of guesses."""
    pairs = list(zip(features, columns, strict=True))
    reader.settle_decimal(c for f, c in pairs if f.role in (NUMBER, GUESS_CONFIDENCE))
    values = {
        feature.column: _guesses(cells, categories.get(feature.name, []))
        if feature.role == GUESS
        else _read(reader, feature, cells, lines)
        for feature, cells in pairs
    }
    return pd.DataFrame(values, copy=False)


def _guesses(cells: Cells, classes: list[str]) -> pd.Series:
    """Spell each guess as its class is spelled. Anything else is no guess."""
    known = {class_key(name): name for name in classes}
    guesses = [known.get(label_key(without_list(text))) for text in cells.texts]
    return pd.Series(np.array(guesses, dtype=object)[cells.codes], dtype=object)


def _read(reader: TableReader, feature: Feature, cells: Cells, lines: Indices) -> Any:
    if isinstance(cells, ObjectCells):
        if feature.role not in ("vector", "image"):
            raise ValueError(f"Column {feature.column!r} holds lists, and not single values.")
        return pd.Series(cells.objects, dtype=object)
    if feature.role in (NUMBER, GUESS_CONFIDENCE):
        if not cells.is_plain_numbers and {t.lower() for t in cells.texts} <= _FLAGS.keys():
            return np.array([_FLAGS[text.lower()] for text in cells.texts])[cells.codes]
        return reader.numbers(feature.column, cells, lines)
    if feature.role == CATEGORY:
        return _categories(feature.column, cells)
    convert = partial(_locate, reader.source.folder) if feature.role == "image" else str
    return pd.Series(cells.each_row(convert), dtype=object)


def _locate(folder: Path | None, text: str) -> str:
    """Start an image's path from the file's folder, unless only the current one has it."""
    if folder is None or not text.lower().endswith(EXTENSIONS):
        return text
    beside = os.path.join(folder, text)
    return beside if os.path.isfile(beside) or not os.path.isfile(text) else text


def _categories(name: str, cells: Cells) -> pd.Series:
    if (count := np.count_nonzero(cells.counts)) > MAX_CATEGORIES:
        raise ValueError(
            f"Column {name!r} has {count:,} categories; the limit is {MAX_CATEGORIES:,}. "
            f"Pass --ignore {name!r}."
        )
    return pd.Series(cells.categories(), dtype=object)
