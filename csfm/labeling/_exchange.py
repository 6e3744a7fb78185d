"""Handing rows out in sheets, and taking their answers back, so that nothing typed is lost."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from csfm._base import MISSING, Indices, class_key, match_class, silenced, split_classes, warn
from csfm.io import ERRORS, ArrowArray, as_text, text_column
from csfm.labeling._labeler import Labeler
from csfm.labeling._sheets import KEY, NOTE, FilledSheet, key_of, read_filled, write_rows
from csfm.labeling._spelling import similar_class
from csfm.persistence import replacing
from csfm.project import Label, classes_of, hash_cells

SKIP = "?"


class SheetChangedError(ValueError):
    """The sheet was saved again after it had been merged."""


@dataclass
class Merged:
    """What a sheet held when it was last merged."""

    contents: bytes
    questions: dict[int, tuple[str, str]] = field(default_factory=dict)  # typed, and likely meant
    extras: list[str] = field(default_factory=list)


@dataclass
class SheetExchange:
    labeler: Labeler
    folder: Path  # of the store, from which the paths of the sheets start
    columns: Mapping[str, ArrowArray]  # the data's own
    label_name: str
    delimiter: str | None = None
    separator: str | None = None  # of several classes in a cell
    blanks: frozenset[str] = frozenset((*MISSING, *ERRORS))  # which cannot name a class
    merged: dict[Path, Merged] = field(default_factory=dict)

    def paths(self) -> dict[Path, str | None]:
        """Return every sheet that was written, the latest last, with its author."""
        with self.labeler.project.reading() as ledger:
            return {(self.folder / name).resolve(): s.author for name, s in ledger.sheets.items()}

    def spell(self, text: str, classes: list[str] | None = None) -> str:
        """Return the class that a typed name means, as the readers of files would judge it."""
        with self.labeler.project.reading() as ledger:
            known = [*ledger.classes, *(classes or ()), *ledger.former_names]
            name: str = ledger.current(match_class(text, known))
        if name not in known and (not name or name in self.blanks):
            raise ValueError(
                f"{name!r} cannot name a class, since files use it for a missing label."
            )
        name.encode()  # Half a surrogate pair could never be written.
        return name

    def merge_all(self, other: Path | None = None) -> int:
        """Take the new answers from every sheet, and from this other. Return their number."""
        paths, n_merged = self.paths(), 0
        if other:
            paths = {other.resolve(): None} | paths
        for path, author in paths.items():
            try:
                n_merged += self._merge(path, author) if path.exists() else 0
            except ValueError as error:
                if author in (None, self.labeler.author) or (other and path == other.resolve()):
                    raise ValueError(f"{path.name}: {error}") from error
                warn(f"{path.name}, which is {author}'s sheet, is not merged. {error}")
        return n_merged

    def questioned_rows(self, path: Path) -> Indices:
        merged = self.merged.get(path.resolve())
        return self.labeler.project.answers().positions(list(merged.questions if merged else ()))

    def write(self, path: Path, rows: Indices) -> None:
        """Put a new sheet in the place of one that was merged."""
        project, path = self.labeler.project, path.resolve()
        old, numbers = self.merged.get(path), project.numbers[rows].tolist()
        questions = old.questions if old else {}
        notes = self._describe_conflicts(rows) | {
            number: f"Did you mean {meant}? To make the new class {typed}, type it again."
            for number, (typed, meant) in questions.items()
        }
        columns = {KEY: text_column(key_of(number, project.ledger.salt) for number in numbers)}
        columns |= {name: column.take(rows) for name, column in self.columns.items() if name != KEY}
        if notes:
            columns[NOTE] = text_column(map(notes.get, numbers))
        columns[self.label_name] = text_column([None] * len(rows))
        with project.changing(), replacing(path) as file:
            write_rows(file, path, list(columns), list(columns.values()), self.delimiter)
            if path.exists() and (old is None or path.read_bytes() != old.contents):
                raise SheetChangedError(f"{path.name} keeps changing; close it, and try again.")
            questioned = [[number, typed] for number, (typed, _) in questions.items()]
            if old and old.extras:
                self._set_aside(path, old)
            project.add(
                "sheet", self.labeler.author, path=self._name_of(path), questioned=questioned
            )

    def _merge(self, path: Path, author: str | None) -> int:
        project, name = self.labeler.project, self._name_of(path)
        merged = Merged(path.read_bytes())
        sheet = read_filled(path, project.ledger.salt, list(self.columns), self.label_name)
        with project.changing() as ledger:
            record, positions = ledger.sheets.get(name), project.answers().positions_by_number
            # An answer that was merged before may have been corrected since.
            new = {
                n: t for n, t in sheet.answers.items() if not record or record.merged.get(n) != t
            }
            if gone := [n for n in new if n >= len(positions) or positions[n] < 0]:
                sheet.extras.append(f"answers for {len(gone):,} rows that are not in the data now")
            new = {number: text for number, text in new.items() if number not in gone}
            labels, skipped = self._read_labels(new, record.questioned if record else {}, merged)
            with silenced():
                self.labeler.label(positions[list(labels)], list(labels.values()), author=author)
            self.labeler.skip(positions[skipped], author=author)
            if done := [*labels, *skipped]:
                texts = [new[number] for number in done]
                project.add("merged", self.labeler.author, path=name, rows=done, texts=texts)
        merged.extras = [*self._find_edits(sheet), *sheet.extras]
        self.merged[path] = merged
        if unclear := sorted({new[number] for number in skipped} - {SKIP}):
            warn(f"In {path.name}, {unclear[0]!r} is no class, and skips its row as {SKIP} does.")
        for typed, meant in dict.fromkeys(merged.questions.values()):
            warn(f"In {path.name}, {typed!r} may mean {meant!r}. The next sheet asks about it.")
        return len(labels)

    def _read_labels(
        self, texts: dict[int, str], confirmed: dict[int, str], merged: Merged
    ) -> tuple[dict[int, Label], list[int]]:
        """The commonest names are settled first, so that a rare slip is told from its class."""
        classes, sure = list(self.labeler.classes), {texts[n] for n in texts if confirmed.get(n)}
        sure &= set(confirmed.values())
        labels: dict[str, Label] = {}
        questions: dict[str, str] = {}
        for text, _ in Counter(texts.values()).most_common():
            if text == SKIP or (text not in classes and {text, class_key(text)} & self.blanks):
                continue
            parts = split_classes(text, self.separator) if self.separator else [text]
            names = [self.spell(part, classes) for part in parts]
            meant = next(filter(None, (similar_class(name, classes) for name in names)), None)
            if text not in sure and (
                meant or (";" in text and not self.separator and names[0] not in classes)
            ):
                questions[text] = meant or "one class alone"
            else:
                labels[text] = names if self.separator else names[0]
                classes += [name for name in names if name not in classes]
        merged.questions = {
            n: (text, questions[text]) for n, text in texts.items() if text in questions
        }
        skipped = [n for n, text in texts.items() if text not in labels and text not in questions]
        return {number: labels[text] for number, text in texts.items() if text in labels}, skipped

    def _find_edits(self, sheet: FilledSheet) -> list[str]:
        """Tell what was typed over the data from what a spreadsheet wrote in its own way."""
        positions, by_column = self.labeler.project.answers().positions_by_number, defaultdict(list)
        for number, name, text in sheet.cells:
            if number < len(positions) and positions[number] >= 0:
                by_column[name].append((number, text))
        edits = []
        for name, cells in by_column.items():
            numbers, texts = map(list, zip(*cells, strict=True))
            known = hash_cells(as_text(self.columns[name].take(positions[numbers])))
            for index in np.flatnonzero(known != hash_cells(text_column(texts))):
                is_numeral = known[index] and not any(map(str.isalpha, texts[index]))
                if not (is_numeral and numbers[index] in sheet.answers):
                    edits.append(f"{texts[index]!r:.30} in the column {name!r}")
        return edits

    def _set_aside(self, path: Path, old: Merged) -> None:
        """The copy stays one of the project's sheets, so its rows are merged if they come back."""
        project, author = self.labeler.project, self.paths().get(path) or self.labeler.author
        copies = (path.with_name(f"{path.stem}.kept-{n}{path.suffix}") for n in count(1))
        copy = next(copy for copy in copies if not copy.exists())
        with replacing(copy) as file:
            file.write(old.contents)
        record = project.ledger.sheets.get(self._name_of(path))
        done = (record.merged if record else {}) | {n: t for n, (t, _) in old.questions.items()}
        project.add("sheet", author, path=self._name_of(copy), questioned=[])
        project.add(
            "merged", author, path=self._name_of(copy), rows=[*done], texts=[*done.values()]
        )
        warn(
            f"{path.name} held {old.extras[0]}, so it is kept as {copy.name}. Answers go in the "
            f"column {self.label_name!r}, and are merged from either file."
        )

    def _describe_conflicts(self, rows: Indices) -> dict[int, str]:
        notes = {}
        if len(conflicts := np.intersect1d(rows, self.labeler.conflicts())):
            history = self.labeler.history().drop_duplicates(["row", "author"], keep="last")
            for row, answers in history[history["row"].isin(conflicts)].dropna().groupby("row"):
                labels = (" and ".join(map(str, classes_of(label))) for label in answers["label"])
                said = ", ".join(map("{} said {}".format, answers["author"], labels))
                notes[int(self.labeler.project.numbers[row])] = f"Settle this: {said}."
        return notes

    def _name_of(self, path: Path) -> str:
        folder = self.folder.resolve()
        return Path(
            os.path.relpath(path, folder) if path.drive == folder.drive else path
        ).as_posix()
