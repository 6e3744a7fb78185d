"""Reading labels: which rows have none, and which spellings are one class."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from csfm._base.arrays import Array, Indices, Mask
from csfm._base.labels import MAX_CLASSES, find_unlabeled, may_be_a_class
from csfm._base.spelling import MISSING, class_key
from csfm._base.warnings import silenced, warn
from csfm.io._cells import ERRORS, Cells, Missing
from csfm.io._formulas import unescaped
from csfm.io._numerals import has_fraction
from csfm.io._source import Column

PLACEHOLDERS = {"unlabeled", "unlabelled", "unknown", "none", "todo", "tbd", "-", "."}
YES, NO = {"1", "y", "yes", "t", "true"}, {"0", "n", "no", "f", "false"}


@dataclass(frozen=True)
class FileLabels:
    y: Array  # text, and None for an unlabeled row
    is_labeled: Mask
    counts: dict[str, int]  # of each class
    unlabeled: dict[str, int]  # how many rows each marker made unlabeled
    are_integers: bool  # whether the file stores them so, and not as text

    @property
    def n_rows(self) -> int:
        """Those of the file, of which ``y`` may hold a sample."""
        return sum(self.counts.values()) + sum(self.unlabeled.values())


def read_file_labels(
    column: Column, marker: str | None, repeats: Indices | None = None, *, is_svmlight: bool = False
) -> FileLabels:
    """``marker`` replaces the rule for -1. If it is "", only an empty cell is unlabeled.

    ``repeats`` gives the number of the file's rows for which each cell stands.
    """
    cells = Cells(column, Missing(()))
    sizes = np.bincount(cells.codes, repeats).astype(int).tolist()
    blanks = {""} if marker == "" and not cells.is_stored_as_numbers else {"", *MISSING, *ERRORS}
    keys = ["" if text in blanks else label_key(text) for text in cells.texts]
    marker_key = _choose_marker(keys, sizes, is_svmlight) if marker is None else label_key(marker)
    if marker and marker_key not in keys and marker not in cells.texts:
        warn(f"--unlabeled names {marker!r}, which no row has.")

    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    unlabeled: Counter[str] = Counter()
    for key, text, size in zip(keys, cells.texts, sizes, strict=True):
        (unlabeled if key in ("", marker_key) else spellings[key])[
            " ".join(unescaped(text).split())
        ] += size
    names = {key: found.most_common(1)[0][0] for key, found in spellings.items()}
    counts = dict(sorted((names[key], found.total()) for key, found in spellings.items()))
    _warn_of_merges(list(spellings.values()))
    _warn_of_synonyms(names)
    if errors := sorted(ERRORS & unlabeled.keys()):
        n_rows = sum(unlabeled[error] for error in errors)
        warn(f"{n_rows:,} labels are errors such as {errors[0]}, and their rows are unlabeled.")
    for key in PLACEHOLDERS & names.keys() if marker is None else ():
        if counts[names[key]] > sum(sizes) / 2:
            _warn_is_class(names[key], counts[names[key]])

    are_integers = cells.is_stored_as_numbers and all(
        re.fullmatch(r"-?\d{1,18}", n) for n in counts
    )
    y = np.array([names.get(key) for key in keys], dtype=object)[cells.codes]
    is_labeled = np.array([key in names for key in keys])[cells.codes]
    return FileLabels(y, is_labeled, counts, dict(unlabeled), are_integers)


def check_classes(labels: FileLabels, where: str, remedy: str) -> None:
    """Refuse labels that cannot be classes. ``remedy`` says how to name other ones."""
    n_classes = len(labels.counts)
    if n_classes == 0:
        raise ValueError(
            f"No row has a label in {where}. `csfm suggest` picks the rows to label first, and "
            f"`csfm label` shows them in a browser; or {remedy}."
        )
    if n_classes == 1:
        marks = [mark for mark in labels.unlabeled if mark]
        hint = f" If {marks[0]!r} is a class, pass --unlabeled ''." if marks else ""
        raise ValueError(
            f"The only label in {where} is {next(iter(labels.counts))!r}. Label some rows of "
            f"another class, or {remedy}.{hint}"
        )
    if n_classes > MAX_CLASSES:
        raise ValueError(
            f"There are {n_classes:,} different labels in {where}, and the limit is "
            f"{MAX_CLASSES:,} classes. If these are not the labels, {remedy}."
        )


def check_guessed_labels(labels: FileLabels, where: str, remedy: str) -> None:
    """Refuse measurements and names, which a user who did not point at them hardly meant."""
    counts = labels.counts
    n_fractions = sum(map(has_fraction, counts))
    if n_fractions > max(2, len(counts) / 2) or len(counts) > max(10, labels.n_rows / 2):
        raise ValueError(
            f"The {len(counts):,} different values in {where}, such as {next(iter(counts))!r:.40}, "
            f"do not look like classes. To settle where the labels are, {remedy}."
        )


def label_key(text: str) -> str:
    return class_key(unescaped(text))


def _choose_marker(keys: list[str], sizes: list[int], is_svmlight: bool) -> str:
    """Apply the library's rule for -1, and say so where it leaves -1 a class."""
    found = set(keys)
    if is_svmlight and found == {"-1", "0", "1"}:
        raise ValueError(
            "The labels are -1, 0 and +1, so either 0 or -1 may mean unlabeled. Pass "
            "--unlabeled 0 (as in SVMlight), --unlabeled -1, or --unlabeled '' for three classes."
        )
    with silenced():
        values = np.array([key or None for key in keys], dtype=object)
        marker = find_unlabeled(values, len(values))[2]
    n_rows = sum(size for key, size in zip(keys, sizes, strict=True) if key == "-1")
    if marker is None and n_rows and (not found <= {"", "-1", "1"} or n_rows > 0.8 * sum(sizes)):
        _warn_is_class("-1", n_rows)
    if marker is not None and may_be_a_class(found - {"-1"}, n_rows, sum(sizes)):
        warn(
            f"-1 is taken to mean unlabeled, in {n_rows:,} rows. Pass --unlabeled '' if it is a "
            "class, or --unlabeled=-1 to confirm."
        )
    return "" if marker is None else str(marker)


def _warn_is_class(label: str, n_rows: int) -> None:
    warn(
        f"{label!r} is read as a class, of {n_rows:,} rows. If it means unlabeled, pass "
        f"--unlabeled={label!r}."
    )


def _warn_of_merges(spellings: list[Counter[str]]) -> None:
    if merged := [" = ".join(map(repr, found)) for found in spellings if len(found) > 1]:
        warn(f"Some labels are read as one class: {'; '.join(merged[:10])}.")


def _warn_of_synonyms(names: dict[str, str]) -> None:
    """Point out classes that may be one. They are not merged, since Y may be a class of its own."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    keys = {key.casefold() for key in names}
    is_yes_or_no = len(keys - YES - NO) <= 1
    initials = Counter(key[0] for key in keys if len(key) > 2)
    for key, name in ((key.casefold(), name) for key, name in names.items()):
        if is_yes_or_no and key in YES | NO:
            groups["yes" if key in YES else "no"].append(name)
        elif key.isalpha() and len(key) != 2 and key[0] in keys and initials[key[0]] == 1:
            groups[key[0]].append(name)  # M and male
        else:
            groups[re.sub(r"(?<=[^\W\d])[-_ ](?=\w)", "", key)].append(name)  # non-spam, non spam
    if alike := [", ".join(map(repr, found)) for found in groups.values() if len(found) > 1]:
        warn(
            f"These labels are read as different classes, but may be spellings of one: "
            f"{'; '.join(alike[:10])}. If so, write them alike."
        )
