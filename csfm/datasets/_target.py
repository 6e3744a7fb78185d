"""Finding a table's column of labels, and the columns that flags set aside."""

import re

import numpy as np

from csfm._base import Mask, warn
from csfm.datasets._columns import find_column
from csfm.io import (
    ADDED_NAME,
    FINAL,
    SOURCE,
    ArrowArray,
    Cells,
    Options,
    Source,
    find_added_columns,
    find_runs,
)

MAX_FILLED = 0.8  # A column with fewer gaps is likelier a feature with missing cells.
MAX_RIVALS = 50  # the columns before the last that are looked at
MIN_NOTES = 5  # Fewer can all be in labeled rows by chance.
_LABELS = re.compile(r"labels?|class|target", re.IGNORECASE)
_NOTES = re.compile(r"(\w+[ _])?(notes?|comments?|remarks?)", re.IGNORECASE)


def find_target(source: Source, options: Options) -> int | None:
    """Return the index of a table's column of labels."""
    if options.target is not None and not source.fixes_labels:
        target = find_column(options.target, source.names, "--target names")
        if (name := source.header[target]) and source.header.count(name) > 1:
            warn(f"Several columns are named {name!r}; only column {target + 1} is read as labels.")
        return target
    if source.kind != "table" or not is_target_guessed(source, options):
        return source.label_index
    return _guess_target(source, options)


def is_target_guessed(source: Source, options: Options) -> bool:
    """Whether neither the user nor the format says where the labels are."""
    is_told = options.labels or options.target or options.may_lack_labels
    return not (is_told or source.label_index is not None)


def find_guesses(source: Source, options: Options) -> dict[int, int | None]:
    """Return the index of each column of guesses, and that of its confidence."""
    guesses: dict[int, int | None] = {}
    for given in options.guesses:
        is_pair = ":" in given and given not in source.names
        names = given.rsplit(":", 1) if is_pair else [given]
        found = [find_column(name, source.names, "--guesses names") for name in names]
        guesses[found[0]] = found[1] if is_pair else None
    if guesses and options.multi_label:
        raise ValueError("--guesses takes one class a row, so it cannot go with --multi-label.")
    return guesses


def find_id(source: Source, options: Options) -> int | None:
    return None if options.id is None else find_column(options.id, source.names, "--id names")


def _guess_target(source: Source, options: Options) -> int | None:
    """Take the last column, unless it holds notes or another is plainly the labels."""
    names, guesses = source.names, find_guesses(source, options)
    taken = {*find_added_columns(names), *guesses, *guesses.values(), find_id(source, options)}
    taken |= {find_column(name, names, "--ignore names") for name in options.ignore}
    free = [i for i, name in enumerate(names) if i not in taken and name not in source.left_out]
    if not free:
        return None if guesses else 0
    columns = source.first_batch().columns
    likely = [i for i in free if not _is_never_labels(source.header[i], columns[i])] or free
    last = likely[-1]

    def filled(index: int) -> Mask:
        cells = Cells(columns[index])
        return ~(cells.is_missing | np.isin(cells.texts, ["-1", "[]"]))[cells.codes]

    named = [index for index in likely if _LABELS.fullmatch(names[index])]
    finals = [run[FINAL] for run in find_runs(names) if {FINAL, SOURCE} <= run.keys()]
    is_full = filled(last).all()
    if last in named:
        target = last
    elif with_gaps := [index for index in named if filled(index).mean() <= MAX_FILLED]:
        target = with_gaps[-1]
    elif is_full and (plain := finals + [i for i in named if names[i].lower() == "label"]):
        target = plain[-1]
    elif is_full and guesses:
        return None
    else:
        target = last
        in_last = filled(last)
        for index in likely[-MAX_RIVALS:-1] if in_last.sum() >= MIN_NOTES and not is_full else ():
            in_other = filled(index)
            if in_last.sum() < in_other.sum() <= len(in_other) / 2 and in_other[in_last].all():
                raise ValueError(
                    f"The last column, {names[last]!r}, is filled only where {names[index]!r} is, "
                    "so either may hold the labels. Name their column with --target."
                )
    is_plain = target == last and last in named
    if target != free[-1] and source.header[free[-1]].strip() and not is_plain:
        warn(
            f"The labels are taken from {names[target]!r}, and not from the last column, "
            f"{names[free[-1]]!r}. --target names another."
        )
    return target


def _is_never_labels(header: str, column: ArrowArray) -> bool:
    if not (name := header.strip()):  # The odd cell beside a table does not repeat.
        return bool(Cells(column).counts.max() < 2)
    return bool(_NOTES.fullmatch(name) or (ADDED_NAME.fullmatch(name) and name.lower() != FINAL))
