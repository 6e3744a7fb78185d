"""Choosing the columns to learn from, and saying why each other one is left out."""

from dataclasses import dataclass

import numpy as np

from csfm._base import class_key, silenced
from csfm.datasets._columns import (
    CATEGORY,
    GUESS,
    GUESS_CONFIDENCE,
    IN_SECONDS,
    Feature,
    find_column,
    preview,
    warn_of_numbers_in_text,
)
from csfm.datasets._reader import TableReader
from csfm.datasets._target import find_guesses, find_id
from csfm.encoders import LEFT_OUT, choose_kinds
from csfm.io import (
    IDENTIFIER,
    SHEET_CELL,
    Batch,
    Cells,
    FileLabels,
    Options,
    Source,
    check_guessed_labels,
    find_added_columns,
    holds_objects,
    holds_values,
    is_duration,
    read_file_labels,
)


@dataclass(frozen=True)
class Choice:
    features: list[Feature]
    columns: list[Cells]  # of the features
    left_out: dict[str, str]  # with the reason for each
    guessed_classes: dict[str, list[str]]  # of each column of guesses


def choose_features(
    reader: TableReader, rows: Batch, target: int | None, labels: FileLabels, options: Options
) -> Choice:
    source, names = reader.source, reader.source.names
    left_out, given = _read_flags(source, target, options)
    cells = {}
    for index, column in enumerate(rows.columns):
        if not (holds_values(column) or holds_objects(column) or given.get(index) == GUESS):
            left_out.setdefault(index, LEFT_OUT["nested"])
        if index != target and index not in left_out:
            cells[index] = reader.cells(column)
    indices = list(cells)
    for index in indices:  # What the format says of a column holds only if it has something.
        if given.get(index) == source.kinds.get(names[index], "") and cells[index].is_missing.all():
            del given[index]
    kinds = choose_kinds(
        [source.header[index].strip() for index in indices],
        lambda number: preview(reader, rows.columns[indices[number]], cells[indices[number]]),
        {number: given[index] for number, index in enumerate(indices) if index in given},
        [medium for medium in ("text", "image") if getattr(options, f"{medium}_model")],
        labels.is_labeled,
    )

    features, columns, guessed_classes = [], [], {}
    for index, kind in zip(indices, kinds, strict=True):
        name, column = names[index], rows.columns[index]
        if index not in given:
            warn_of_numbers_in_text(name, cells[index], kind)
        if kind == GUESS:
            guessed_classes[name] = _guessed_classes(name, rows, index, labels, options)
        if kind not in LEFT_OUT:
            role = CATEGORY if kind == "category" else kind
            features.append(Feature(name + (IN_SECONDS if is_duration(column) else ""), role))
            columns.append(cells[index])
        elif kind == "empty" and column.type == SHEET_CELL and source.header[index]:
            left_out[index] = "empty, or formulas that were never calculated"
        else:
            left_out[index] = LEFT_OUT[kind]
    reasons = {names[index]: left_out[index] for index in sorted(left_out) if index != target}
    if not features:
        shown = "".join(f" {name!r}: {reason}." for name, reason in list(reasons.items())[:5])
        flags = "--number, --text or --prose overrules this"
        remedy = flags if reasons else "--delimiter names the separator"
        raise ValueError(f"No column is left to learn from.{shown} {remedy}.")
    return Choice(features, columns, reasons, guessed_classes)


def _read_flags(
    source: Source, target: int | None, options: Options
) -> tuple[dict[int, str], dict[int, str]]:
    """Return why some columns are left out, and the kinds that others are given, by index."""
    names = source.names
    left_out = dict.fromkeys(find_added_columns(names), "an earlier prediction")
    left_out |= {i: source.left_out[n] for i, n in enumerate(names) if n in source.left_out}
    given = {i: source.kinds[name] for i, name in enumerate(names) if name in source.kinds}
    if (id_index := find_id(source, options)) is not None and id_index not in given:
        left_out[id_index] = IDENTIFIER
    flagged = {
        find_column(name, names, f"--{flag} names"): kind
        for flag, kind in (("number", "number"), ("text", "category"), ("prose", "prose"))
        for name in getattr(options, flag)
    }
    guesses = find_guesses(source, options)
    flagged |= {index: GUESS_CONFIDENCE for index in guesses.values() if index is not None}
    flagged |= dict.fromkeys(guesses, GUESS)
    if target is not None and target in (id_index, *guesses, *guesses.values()):
        flag = "--id" if target == id_index else "--guesses"
        raise ValueError(f"{flag} names {names[target]!r}, which holds the labels.")
    left_out = {index: reason for index, reason in left_out.items() if index not in flagged}
    for name in options.ignore:
        if (index := find_column(name, names, "--ignore names")) in (*guesses, *guesses.values()):
            raise ValueError(f"--guesses and --ignore both name {name!r}.")
        left_out[index] = "named by --ignore"
    return left_out, given | flagged


def _guessed_classes(
    name: str, rows: Batch, index: int, labels: FileLabels, options: Options
) -> list[str]:
    """Return the classes of the labels, and those that only the guesses have."""
    with silenced():
        guesses = read_file_labels(rows.columns[index], options.unlabeled)
    check_guessed_labels(guesses, f"column {name!r}", "name another column with --guesses")
    is_abstention = np.isin(list(guesses.counts), list(labels.unlabeled))
    found = [name for name, skip in zip(guesses.counts, is_abstention, strict=True) if not skip]
    return sorted({class_key(name): name for name in [*found, *labels.counts]}.values())
