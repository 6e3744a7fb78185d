"""A data file together with its journal, as ``suggest``, ``label`` and ``fit`` see it."""

import hashlib
import os
from argparse import Namespace
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from csfm._base.arrays import Indices
from csfm._base.labels import UNLABELED
from csfm._base.spelling import MISSING
from csfm._base.warnings import silenced, warn
from csfm.cli._arguments import options_of
from csfm.cli._messages import blaming
from csfm.cli._methods import apply_resources, choose_estimator
from csfm.cli._outputs import check_distinct
from csfm.cli._sheets import AnswerSheet
from csfm.datasets._columns import find_column
from csfm.datasets._dataset import Dataset, read_dataset
from csfm.datasets._target import find_target
from csfm.io._cells import ERRORS, as_text, holds_values
from csfm.io._labels import (
    FileLabels,
    check_classes,
    check_guessed_labels,
    label_key,
    read_file_labels,
)
from csfm.io._options import Options, is_gzipped
from csfm.io._source import ArrowArray, text_column
from csfm.io.readers._formats import open_source
from csfm.labeling import Acceptance, Labeler
from csfm.labeling._answers import Answers
from csfm.labeling._journal import Journal, journal_path, read_header

SKIP = "?"
MAX_LABELED = 0.8  # A last column with fewer gaps is likelier a feature with missing cells.


@dataclass(frozen=True, kw_only=True)
class AnsweredDataset(Dataset):
    answers: Answers
    accepted: Acceptance | None


@dataclass(frozen=True)
class Project:
    arguments: Namespace
    data: Dataset
    journal: Journal  # which the caller goes on to read, or to open for writing
    places: list[int]  # of the data's own columns, which are all but that of the labels
    label_name: str

    @classmethod
    def read(cls, arguments: Namespace) -> Self:
        path, options = journal_path(arguments.file), options_of(arguments)
        header = read_header(path)
        with blaming(arguments.file):
            if header and not (options.target or options.labels):
                options = replace(options, target=header["target"])
            else:
                options = replace(options, target=_choose_target(arguments.file, options))
            data = read_dataset(arguments.file, replace(options, may_lack_labels=True))
        names = data.source.names
        target = (
            find_column(options.target, names, "") if options.target else data.source.label_index
        )
        places = [place for place in range(len(names)) if place != target]
        label_name = names[target] if target is not None else "label"
        while target is None and label_name in names:
            label_name = f"new {label_name}"

        answers = Answers.empty(len(data.labels.y))
        answers.code_classes(list(data.labels.counts))
        rows = np.random.default_rng(0).permutation(np.flatnonzero(data.labels.is_labeled))
        answers.record(rows, data.labels.y[rows].tolist())
        answers.n_initial = len(rows)
        journal = Journal(path, _fingerprint(arguments.file, data, places), options.target, answers)
        return cls(arguments, data, journal, places, label_name)

    def labeler(self) -> Labeler:
        """Return a labeler that holds a copy of the answers."""
        classifier = choose_estimator(self.arguments, self.data)
        apply_resources(classifier, self.arguments)
        labeler = Labeler(self.data.X, classifier=classifier.set_params(verbose=False))
        labeler._answers = deepcopy(self.journal.answers)
        return labeler

    def merge_sheets(self, other: Path | None = None) -> int:
        """Take the new answers from the last sheet, and from this other. Return their number."""
        journal, n_merged = self.journal, 0
        for path in dict.fromkeys(path.resolve() for path in (journal.sheet, other) if path):
            cells = self._sheet(path).read() if path.exists() else {}
            classes, labels = list(journal.answers.classes), {}
            for row, text in cells.items():
                if text != SKIP:
                    with blaming(path):
                        labels[row] = spell(text, classes)
                    classes += [labels[row]] * (labels[row] not in classes)
                elif (
                    not journal.answers.is_skipped[row] and journal.answers.codes[row] == UNLABELED
                ):
                    journal.add("skip", row=row)
            # An answer that was merged before may have been corrected on the page since.
            if new := {
                r: label for r, label in labels.items() if journal.sheet_answers.get(r) != label
            }:
                journal.add("merge", rows=list(new), labels=list(new.values()))
            n_merged += len(new)
        return n_merged

    def write_sheet(self, path: Path, rows: Indices) -> None:
        if len(rows):
            columns = [self.data.rows.columns[place].take(rows) for place in self.places]
            self._sheet(path).write(rows, columns, self.data.source.delimiter)
            self.journal.add(
                "sheet", path=os.path.relpath(path.resolve(), self.journal.path.parent.resolve())
            )

    def answered(self, answers: Answers | None = None) -> AnsweredDataset:
        """Return the data with the training labels of these answers, or else of the journal's."""
        answers, own = answers or self.journal.answers, self.data.labels
        labels = FileLabels.of(answers.names(answers.training_codes), own.are_integers)
        where = self.journal.path.name + (f" and {self.data.target}" if own.counts else "")
        audit = answers.audit
        accepted = answers.accept(audit.max_error, self.journal.delta) if audit else None
        fields: dict[str, Any] = vars(self.data) | {"labels": labels, "target": where}
        return AnsweredDataset(**fields, answers=answers, accepted=accepted)

    def _sheet(self, path: Path) -> AnswerSheet:
        names = [self.data.source.names[place] for place in self.places]
        return AnswerSheet(path, names, self.label_name, self.journal.fingerprint)


def read_answered(arguments: Namespace) -> AnsweredDataset:
    """Read a file with its journal and its last sheet, and change neither."""
    project = Project.read(arguments)
    project.journal.read()
    check_distinct([project.journal.path, project.journal.sheet], [arguments.out, arguments.save])
    project.merge_sheets()
    data = project.answered()
    with blaming(arguments.file):
        check_classes(data.labels, data.target, "name the column of labels with --target")
    return data


def beside(data: Path, ending: str) -> Path:
    """Return the name of a file next to the data, such as rows.labeled.csv for rows.csv.gz."""
    if data.is_dir():
        return Path(os.path.abspath(data) + ending)
    return data.with_name((data.with_suffix("") if is_gzipped(data) else data).stem + ending)


def spell(label: str, classes: list[str]) -> str:
    """Return the class that a typed label means, as the readers of files would judge it."""
    label = " ".join(label.split())
    if label in ("", *MISSING, *ERRORS) and label not in classes:
        raise ValueError(f"{label!r} cannot name a class, since files use it for a missing label.")
    label.encode()  # Half a surrogate pair could never be written.
    return next((name for name in classes if label_key(name) == label_key(label)), label)


def _choose_target(path: Path, options: Options) -> str | None:
    """Name the column of labels, or return None if there is none."""
    if options.target or options.labels:
        return options.target
    with silenced():
        source = open_source(path, options)
        if source.kind != "table" or source.label_index is not None:
            return None
        place = find_target(source, options)
        if place is None:
            return None
        column = pa.concat_arrays([batch.columns[place] for batch in source.batches])
        labels = read_file_labels(column, options.unlabeled) if holds_values(column) else None
    name, flaw = source.names[place], "has few or no empty cells"
    if labels and np.mean(labels.is_labeled) <= MAX_LABELED:
        try:
            check_guessed_labels(labels, "", "")
        except ValueError:
            flaw = "does not look like classes"
        else:
            return name
    warn(
        f"The last column, {name!r}, {flaw}, so it is taken as a feature and no row as labeled. "
        "If the file has labels, name their column with --target."
    )
    return None


def _fingerprint(path: Path, data: Dataset, places: list[int]) -> str:
    """Hash the rows as they were read, so that line ends, quotes and the labels may change."""
    digest = hashlib.sha256()
    for place in places:
        column = data.rows.columns[place]
        if path.is_dir() and place == 0:  # The folder may move, or be named in another way.
            column = text_column(
                Path(os.path.relpath(f, path)).as_posix() for f in column.to_pylist()
            )
        digest.update(_as_bytes(column))
    return digest.hexdigest()


def _as_bytes(column: ArrowArray) -> bytes:
    if pa.types.is_floating(column.type):
        return bytes(column.to_numpy(zero_copy_only=False).astype("<f8").tobytes())
    return "".join(f"{text or ''}\0" for text in as_text(column).to_pylist()).encode()
