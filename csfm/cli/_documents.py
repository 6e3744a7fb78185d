"""A file's rows as the page shows, searches and exports them."""

import io
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow.compute as pc

from csfm._base import Indices
from csfm.cli._fit import write_labeled
from csfm.cli._projects import FileProject, beside
from csfm.encoders import as_images, open_image
from csfm.io import ArrowArray, as_text, holds_values
from csfm.page import Cell

MAX_CELLS, MAX_CHARACTERS = 120, 200_000
MAX_FIELD_LENGTH, MAX_SUMMARY_LENGTH, N_SUMMARY_FIELDS = 120, 300, 8


class FileDocument:
    def __init__(self, project: FileProject, warnings: list[str]) -> None:
        self._project, self._data = project, project.data
        self.name, self.warnings = project.arguments.file.absolute().name, warnings
        self._names, self._kinds = self._data.source.names, self._data.kinds
        self._prose = [name for name, kind in self._kinds.items() if kind == "prose"]
        # Prose and images are what a person judges, so they are never among those left off.
        main = {i for i in project.columns if self._kind(i) in ("prose", "image")}
        readable = [i for i in project.columns if self._kind(i) != "vector"] or project.columns
        self._columns = sorted(readable, key=lambda i: i not in main)[:MAX_CELLS]
        self._n_left_off = len(project.columns) - len(self._columns)
        self._summarized = [i for i in self._columns if i in main] or self._columns

    def locate(self, row: int) -> str:
        return f"{self._data.source.unit} {self._data.rows.lines[row]:,}"

    def cells(self, row: int) -> list[Cell]:
        cells = [self._cell(row, column) for column in self._columns]
        if self._n_left_off:
            cells.append(Cell("", f"and {self._n_left_off:,} more", "field"))
        return cells

    def summary(self, row: int) -> tuple[str, str | None]:
        cells = [self._cell(row, column) for column in self._summarized[:N_SUMMARY_FIELDS]]
        text = " · ".join(cell.value for cell in cells if cell.value)
        if len(text) > MAX_SUMMARY_LENGTH:
            text = f"{text[:MAX_SUMMARY_LENGTH]}…"
        return text, next((cell.name for cell in cells if cell.kind == "image"), None)

    def image(self, row: int, column: str, longest_side: int) -> bytes:
        if self._kinds.get(column) != "image" or row >= len(self._data.X):
            raise ValueError("There is no such image.")
        # Browsers lack TIFF, and a cell may name a file that is no image at all.
        source, jpeg = as_images(self._data.X[column].iloc[[row]])[0], io.BytesIO()
        open_image(source, longest_side).save(jpeg, "JPEG", quality=92)
        return jpeg.getvalue()

    def search(self, phrases: Sequence[str]) -> Indices:
        is_found = np.ones(len(self._data.rows.lines), dtype=bool)
        for phrase in phrases:
            # An accent may be stored with its letter, or after it.
            forms = {unicodedata.normalize(form, phrase) for form in ("NFC", "NFD")} | {phrase}
            has_phrase = np.zeros_like(is_found)
            for texts in self._searched:
                for form in forms:
                    matches = pc.match_substring(texts, form, ignore_case=True)
                    has_phrase |= matches.fill_null(False).to_numpy(zero_copy_only=False)
            is_found &= has_phrase
        return np.flatnonzero(is_found)

    def prose(self, row: int) -> str:
        cells = (self._data.X[name].iloc[row] for name in self._prose)
        return "\n".join(cell for cell in cells if isinstance(cell, str))

    def edited(self, row: int, edits: Sequence[Callable[[str], str]]) -> Any:
        copies = self._data.X.iloc[[row] * len(edits)].copy()
        for name in self._prose:
            if isinstance(text := copies[name].iloc[0], str):
                copies[name] = [edit(text) for edit in edits]
        return copies

    def spell(self, name: str) -> str:
        return self._project.spell(name)

    def download(self) -> tuple[str, bytes]:
        arguments = self._project.arguments
        name = (arguments.out or beside(arguments.file, ".labeled.csv")).name
        with TemporaryDirectory() as folder:
            write_labeled(self._project, path := Path(folder, name))
            return name, path.read_bytes()

    def export(self) -> Path:
        arguments = self._project.arguments
        endings = chain([".labeled.csv"], (f".labeled-{n}.csv" for n in count(2)))
        paths = (beside(arguments.file, ending) for ending in endings)
        out: Path = arguments.out or next(p for p in paths if not (p.exists() or p.is_symlink()))
        write_labeled(self._project, out)
        return out.absolute()

    @cached_property
    def _searched(self) -> list[ArrowArray]:
        """The columns with words in them, as text."""
        columns = (self._data.rows.columns[i] for i in self._columns if self._kind(i) != "number")
        return [as_text(cells) for cells in columns if holds_values(cells)]

    def _kind(self, column: int) -> str | None:
        return self._kinds.get(self._names[column])

    def _cell(self, row: int, column: int) -> Cell:
        name, kind = self._names[column], self._kind(column)
        if kind == "image":
            path = self._data.X[name].iloc[row]
            return Cell(name, Path(path).name if isinstance(path, str) else "", "image")
        text = as_text(self._data.rows.columns[column][row : row + 1])[0].as_py() or ""
        if len(text) > MAX_CHARACTERS:
            text = f"{text[:MAX_CHARACTERS]} [and {len(text) - MAX_CHARACTERS:,} more characters]"
        is_text = kind == "prose" or len(text) > MAX_FIELD_LENGTH or len(self._columns) == 1
        return Cell(name, text, "text" if is_text else "field")
