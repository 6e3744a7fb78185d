"""The flags that a project remembers, so that they are given once."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from csfm._base import silenced, warn
from csfm.cli._arguments import options_of
from csfm.cli._messages import blaming
from csfm.datasets import MAX_FILLED, find_column, find_target
from csfm.io import (
    Options,
    Source,
    check_guessed_labels,
    extension_of,
    holds_values,
    open_source,
    read_file_labels,
)
from csfm.project import Ledger, Project

# These hold only while the file keeps its extension.
FORMAT_FLAGS = (
    *("format", "encoding", "delimiter", "quotes", "decimal"),
    *("header_row", "no_header", "sheet"),
)
COLUMN_FLAGS = ("ignore", "text", "number", "prose")
FLAGS = (
    *COLUMN_FLAGS,
    *("target", "labels", "id", "unlabeled", "missing", "multi_label", "guesses"),
    *("text_model", "image_model", "both_strands", "seed", "overlap", "classes"),
)


def recall_flags(arguments: Namespace, ledger: Ledger, journal: dict[str, Any] | None) -> Namespace:
    """Fill in the flags that were not given, and settle which column holds the labels."""
    given, stored = _given(arguments), dict(ledger.settings.get("flags", {}))
    if journal and journal["target"]:
        stored["target"] = journal["target"]
    stored |= ledger.settings.get(_format_key(arguments), {})
    if getattr(arguments, "forget", False):
        stored = {name: stored[name] for name in stored.keys() & {"target", "multi_label"}}
    if "labels" in stored:
        stored["labels"] = arguments.file.parent / stored["labels"]
    earlier_target = stored.get("target")
    if given.keys() & {"target", "labels"}:
        stored |= {"target": None, "labels": None}
    flags = Namespace(**vars(arguments) | stored | given)

    with blaming(arguments.file), silenced():
        source = open_source(arguments.file, options_of(flags))
    for name in stored.keys() & set(COLUMN_FLAGS) - given.keys():  # A column may have been removed.
        setattr(
            flags, name, [column for column in stored[name] if _find(column, source) is not None]
        )
    earlier = _find(earlier_target, source)
    if "target" not in given and earlier is None:
        flags.target = None
    elif (
        flags.target
        and earlier not in (None, _find(flags.target, source))
        and (ledger.turns > 0).any()
    ):
        raise ValueError(
            f"The answers in this file's project are for the column {earlier_target!r}. For "
            f"{flags.target!r}, name another project with --store."
        )
    if not (flags.target or flags.labels or journal):
        with blaming(arguments.file):
            flags.target = _choose_target(source, options_of(flags), ledger.hashes.names)
    return flags


def remember_flags(arguments: Namespace, project: Project, author: str) -> None:
    given = _given(arguments)
    if "labels" in given:
        given["labels"] = Path(os.path.relpath(given["labels"], arguments.file.parent)).as_posix()
    for name in given.keys() & {"text_model", "image_model"}:
        given[name] = [os.path.abspath(m) if os.path.isdir(m) else m for m in given[name]]
    groups = {"flags": FLAGS, _format_key(arguments): FORMAT_FLAGS}
    settings = {key: {n: given[n] for n in names if n in given} for key, names in groups.items()}
    if any(project.ledger.settings.get(key, {}) != flags for key, flags in settings.items()):
        project.add("settings", author, **settings)


def _given(arguments: Namespace) -> dict[str, Any]:
    flags = {name: getattr(arguments, name, None) for name in (*FLAGS, *FORMAT_FLAGS)}
    return {name: value for name, value in flags.items() if value or value == ""}


def _format_key(arguments: Namespace) -> str:
    return f"flags{extension_of(arguments.file) or '.'}"


def _find(name: str | None, source: Source) -> int | None:
    try:
        return None if name is None else find_column(name, source.names, "")
    except ValueError:
        return None


def _choose_target(source: Source, options: Options, known_names: list[str]) -> str | None:
    """Name the column of labels, or return None if there is none."""
    if source.kind != "table" or source.label_index is not None:
        return None
    with silenced():
        if (index := find_target(source, options)) is None:
            return None
        name, flaw = source.names[index], "has few or no empty cells"
        if known_names and (name in known_names or name.casefold() != "label"):
            return None  # A project that began with no labels takes no other column for them.
        column = pa.concat_arrays([batch.columns[index] for batch in source.batches])
        labels = None
        if holds_values(column):
            labels = read_file_labels(column, options.unlabeled, separator=options.multi_label)
    classes = list(labels.counts) if labels else []
    is_prose = len(classes) > 20 and np.mean([len(name.split()) for name in classes]) >= 3
    if len(source.names) == 1 or (is_prose and labels and labels.n_labeled < 2 * len(classes)):
        return None  # Nobody meant these texts for labels.
    if labels and np.mean(labels.is_labeled) <= MAX_FILLED:
        try:
            check_guessed_labels(labels, "", "")
        except ValueError:
            flaw = "does not look like classes"
        else:
            return name
    warn(
        f"The column {name!r} {flaw}, so it is taken as a feature and no row as labeled. If the "
        "file has labels, name their column with --target."
    )
    return None
