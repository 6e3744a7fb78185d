"""A data file together with its project, as the labeling commands and ``fit`` see it."""

import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, replace
from glob import escape
from pathlib import Path
from typing import Any, Self

import numpy as np

from csfm._base import MISSING, match_class, silenced
from csfm.cli._arguments import options_of
from csfm.cli._journals import journal_path, migrate_journal
from csfm.cli._messages import blaming
from csfm.cli._methods import apply_resources, choose_estimator
from csfm.cli._stored_flags import recall_flags, remember_flags
from csfm.datasets import NUMBER, Dataset, read_dataset
from csfm.io import (
    ERRORS,
    IDENTIFIER,
    FileLabels,
    as_text,
    find_added_columns,
    format_of,
    is_gzipped,
)
from csfm.labeling import Find, Finish, Labeler, SheetExchange
from csfm.project import Project, Table, read_journal_header

ENDING = ".csfm-project"


@dataclass(frozen=True)
class FileProject:
    arguments: Namespace  # with the flags that the project remembers
    data: Dataset
    labeler: Labeler
    sheets: SheetExchange
    path: Path
    n_merged: int

    @classmethod
    def open(cls, arguments: Namespace, *, writes: bool = True) -> Self:
        """Without ``writes``, the work is done on a copy in memory, and no file changes."""
        path = find_project(arguments)
        project = Project(path)
        if not writes:
            project = Project(None, project.events)
        journal = journal_path(arguments.file)
        header = None if project.events or arguments.store else read_journal_header(journal)
        arguments = recall_flags(arguments, project.ledger, header)
        data = _read(arguments)
        table = table_of(data, arguments)
        with project.changing():
            with blaming(arguments.file):
                if header:
                    migrate_journal(arguments, data, table, header["fingerprint"], project)
                project.attach(table)
            labeler = _make_labeler(arguments, data, project)
            remember_flags(arguments, project, labeler.author)

        names = data.source.names
        label_name = "label" if data.target_index is None else names[data.target_index]
        while data.target_index is None and label_name.casefold() in map(str.casefold, names):
            label_name = f"new {label_name}"
        blanks = set() if arguments.unlabeled == "" else {*MISSING, *ERRORS}
        sheets = SheetExchange(
            labeler,
            path.parent,
            {names[index]: data.rows.columns[index] for index in _shown_columns(data)},
            label_name,
            data.source.delimiter,
            data.labels.separator,
            frozenset(blanks | data.labels.unlabeled.keys() | {arguments.unlabeled or ""}),
        )
        for name in getattr(arguments, "classes", ()):
            labeler.add_class(sheets.spell(name))
        opened = cls(arguments, data, labeler, sheets, path, sheets.merge_all())
        opened._set_goal()
        return opened

    @property
    def columns(self) -> list[int]:
        return _shown_columns(self.data)

    @property
    def inputs(self) -> list[Path | None]:
        return [self.arguments.file, self.arguments.labels, self.path, *self.sheets.paths()]

    def spell(self, text: str) -> str:
        return self.sheets.spell(text)

    def answered(self) -> Dataset:
        """Return the data with the labels that train the model."""
        answers, labels = self.labeler.project.answers(), self.data.labels
        y = answers.names(answers.training_codes)
        where = self.path.name + (f" and {self.data.target}" if labels.counts else "")
        return replace(
            self.data, labels=FileLabels.of(y, labels.are_integers, labels.separator), target=where
        )

    def _set_goal(self) -> None:
        flags = vars(self.arguments)
        given = {k: flags[k] for k in ("max_error", "recall", "delta") if flags.get(k) is not None}
        goal = self.labeler.goal
        if flags.get("find") is not None:
            label = self.spell(flags["find"])
            goal = replace(goal, label=label) if isinstance(goal, Find) else Find(label)
        elif given and (goal is None or ("max_error" in given and isinstance(goal, Find))):
            goal = Finish()
        if "recall" in given and not isinstance(goal, Find):
            raise ValueError("--recall is for a search; name its class with --find.")
        self.labeler.goal = goal and replace(goal, **given)


def find_project(arguments: Namespace) -> Path:
    """Return the file's own project, or that of the same rows under another extension."""
    file = arguments.file.resolve() if arguments.file.name in ("", "..") else arguments.file
    path: Path = arguments.store or file.with_name(file.name + ENDING)
    if arguments.store or path.exists() or journal_path(file).exists() or file.is_dir():
        return path
    return next(_find_related(arguments), path)


def has_project(arguments: Namespace) -> bool:
    return bool(
        arguments.store or journal_path(arguments.file).exists() or find_project(arguments).exists()
    )


def _find_related(arguments: Namespace) -> Iterator[Path]:
    stem = beside(arguments.file, "")
    for path in sorted(stem.parent.glob(f"{escape(stem.name)}.*{ENDING}")):
        if beside(other := path.with_suffix(""), "") != stem or not format_of(other):
            continue
        try:
            with silenced():
                project = Project(None, Project(path).events)
                flags = recall_flags(arguments, project.ledger, None)
                project.attach(table_of(_read(flags), flags))
        except ValueError:
            continue
        if 2 * len(project.changes.new) < len(project.numbers):
            yield path


def beside(data: Path, ending: str) -> Path:
    """Return the name of a file next to the data, such as rows.labeled.csv for rows.csv.gz."""
    if data.is_dir():
        return Path(os.path.abspath(data) + ending)
    return data.with_name((data.with_suffix("") if is_gzipped(data) else data).stem + ending)


def table_of(data: Dataset, arguments: Namespace) -> Table:
    """Give numbers as they were read, so that a decimal comma or a percent sign may come and go."""
    source, n_rows = data.source, len(data.labels.y)
    if source.kind != "table":
        return Table(n_rows, {"X": data.rows.features})
    columns = dict(zip(source.names, map(as_text, data.rows.columns), strict=True))
    ids = columns[data.identifiers[0]] if data.identifiers and not arguments.file.is_dir() else None
    for feature, column in (
        (f, data.rows.columns[source.names.index(f.column)]) for f in data.layout.features
    ):
        if feature.role == "image" or (feature.role == NUMBER and str(column.type) != "float"):
            columns[feature.column] = data.X[feature.column]
    added = [*find_added_columns(source.names), data.target_index]
    unused = [source.names[index] for index in added if index is not None]
    unused += [name for name in data.identifiers if name not in data.kinds]  # An image is content.
    return Table(
        n_rows,
        columns,
        ids,
        are_ids_given=data.id_column is not None,
        images=[name for name, kind in data.kinds.items() if kind == "image"],
        ignored=[
            name
            for name in columns
            if name not in data.kinds and "--ignore" in data.left_out.get(name, "--ignore")
        ],
        unused=unused + [name for name, why in data.left_out.items() if why == IDENTIFIER],
    )


def _read(arguments: Namespace) -> Dataset:
    with blaming(arguments.file):
        return read_dataset(arguments.file, replace(options_of(arguments), may_lack_labels=True))


def _shown_columns(data: Dataset) -> list[int]:
    """Other sources' guesses and csfm's own would sway the answers, so people do not see them."""
    names, guesses = data.source.names, {*data.guesses, *data.guesses.values()}
    hidden = {data.target_index, *find_added_columns(names)}
    return [i for i, name in enumerate(names) if i not in hidden and name not in guesses]


def _make_labeler(arguments: Namespace, data: Dataset, project: Project) -> Labeler:
    flags: dict[str, Any] = vars(arguments) | {
        "method": "auto",
        "class_shares": None,
        "class_weights": None,
    }
    classifier = choose_estimator(Namespace(**flags), data)
    apply_resources(classifier, arguments)
    y = None
    if data.labels.counts or data.target_index is not None or arguments.labels:
        known = [*project.ledger.classes, *project.ledger.former_names]
        names = {name: match_class(name, map(str, known)) for name in data.labels.counts}
        y = data.labels.y
        if any(old != new for old, new in names.items()):
            spelled = (
                tuple(map(names.get, x)) if isinstance(x, tuple) else names.get(x) for x in y
            )
            y = np.fromiter(spelled, object)
    if not all(isinstance(name, str) for name in project.ledger.classes):
        raise ValueError("The project's classes are not text. Go on in Python, or rename them.")
    return Labeler(
        data.X,
        y,
        store=project,
        author=flags.get("author"),
        overlap=flags.get("overlap") or 0,
        multi_label=bool(data.labels.separator),
        classifier=classifier.set_params(verbose=False),
    )
