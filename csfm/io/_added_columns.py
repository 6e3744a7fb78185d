"""The columns that csfm adds to a file, and keeping its guesses there from passing for labels."""

import re
from collections.abc import Sequence
from itertools import count

import numpy as np
import pyarrow as pa

from csfm.io._cells import as_text
from csfm.io._source import ArrowArray

PREDICTED, CONFIDENCE, FINAL, SOURCE = "predicted", "confidence", "final_label", "label_source"
PROBABILITY_PREFIX = "probability_of_"
GIVEN, ACCEPTED, TO_REVIEW = "given", "accepted", "to review"  # the values of SOURCE
ADDED_NAME = re.compile(rf"({PREDICTED}|{CONFIDENCE}|{FINAL}|{SOURCE})(_\d+)?", re.IGNORECASE)


def without_clashes(added: list[str], names: Sequence[str]) -> list[str]:
    """Number the new columns if the file has such columns already."""
    taken = {name.casefold() for name in names}
    suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
    tries = ([name + suffix for name in added] for suffix in suffixes)
    return next(tried for tried in tries if taken.isdisjoint(map(str.casefold, tried)))


def find_runs(names: Sequence[str]) -> list[dict[str, int]]:
    """Return the index of each column that each earlier run added, wherever it was moved since."""
    runs: dict[str, dict[str, int]] = {}
    for index, name in enumerate(names):
        if parts := ADDED_NAME.fullmatch(name):
            runs.setdefault(parts[2] or "", {})[parts[1].lower()] = index
    # People have columns of their own with any one of these names.
    return [run for run in runs.values() if SOURCE in run or (PREDICTED in run and len(run) > 1)]


def find_added_columns(names: Sequence[str]) -> list[int]:
    added = [index for run in find_runs(names) for index in run.values()]
    return added and added + [i for i, n in enumerate(names) if n.startswith(PROBABILITY_PREFIX)]


def find_run_of_labels(names: Sequence[str], target: int) -> dict[str, int] | None:
    """Return the run that wrote the column of labels, if one did. Refuse one of mere guesses."""
    run = next((run for run in find_runs(names) if target in run.values()), None)
    if run and not (run.get(FINAL) == target and SOURCE in run):
        raise ValueError(
            f"Column {names[target]!r} holds csfm's own guesses, which are not labels. Name it "
            "with --guesses, or rename it if a person has checked every row."
        )
    return run


def given_labels(columns: Sequence[ArrowArray], run: dict[str, int]) -> ArrowArray:
    """Return the final labels that people gave, and null for the others."""
    texts = {role: as_text(columns[index]).fill_null("") for role, index in run.items()}
    cells = {role: column.to_numpy(zero_copy_only=False) for role, column in texts.items()}
    is_given = cells[SOURCE] == GIVEN
    if PREDICTED in cells:  # A row to review was written with its prediction, so this is an edit.
        is_edited = (cells[FINAL] != cells[PREDICTED]) & (cells[PREDICTED] != "")
        is_given |= (cells[SOURCE] == TO_REVIEW) & is_edited
    return columns[run[FINAL]].take(pa.array(np.arange(len(is_given)), mask=~is_given))
