"""Reading labels: which rows have none, and which spellings are one class."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from csfm._base import (
    MAX_CLASSES,
    MISSING,
    NO_CLASS,
    UNLABELED,
    Array,
    Indices,
    Mask,
    class_key,
    find_unlabeled,
    may_be_a_class,
    silenced,
    split_classes,
    warn,
)
from csfm.io._cells import ERRORS, Cells, Missing
from csfm.io._formulas import unescaped
from csfm.io._numerals import has_fraction
from csfm.io._source import ArrowArray

Label: TypeAlias = str | tuple[str, ...] | None

PLACEHOLDERS = {"unlabeled", "unlabelled", "unknown", "none", "todo", "tbd", "-", "."}
YES, NO = {"1", "y", "yes", "t", "true"}, {"0", "n", "no", "f", "false"}
# A list as JSON, Python, NumPy or Label Studio's CSV writes it.
_ITEM = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?\d++(?:\.\d+)?""")
_LIST = re.compile(rf"""(?:\{{"choices": ?)?\[\s*+((?:(?:{_ITEM.pattern}),?\s*+)*+)\]\}}?""")
_STRUCTURE = re.compile(r"""\[\s*[\[{(]|\{\s*["']""")


@dataclass(frozen=True)
class FileLabels:
    y: Array  # of Label: text, or with a separator a sorted tuple of classes; None if unlabeled
    is_labeled: Mask
    counts: dict[str, int]  # the rows of each class
    unlabeled: dict[str, int]  # how many rows each marker made unlabeled
    are_integers: bool  # whether the file stores them so, and not as text
    n_labeled: int
    separator: str | None = None  # if a row may have several classes

    @classmethod
    def of(cls, y: Array, are_integers: bool = False, separator: str | None = None) -> Self:
        """Describe labels that are already spelled alike. They stay integers only if they can."""
        is_labeled, counts = is_label(y), dict(sorted(count_classes(y).items()))
        n_labeled = int(np.count_nonzero(is_labeled))
        unlabeled = {"": len(y) - n_labeled} if n_labeled < len(y) else {}
        are_integers = are_integers and not separator and _are_integers(counts)
        return cls(y, is_labeled, counts, unlabeled, are_integers, n_labeled, separator)

    @property
    def n_rows(self) -> int:
        """Those of the file, of which ``y`` may hold a sample."""
        return self.n_labeled + sum(self.unlabeled.values())

    def for_fit(self) -> Any:
        """Return y, or for several labels a row a frame of 1, 0 and -1 with a column a class."""
        if not self.separator:
            return self.y
        index_of = {name: index for index, name in enumerate(self.counts)}
        Y = np.full((len(self.y), len(index_of)), UNLABELED, np.int8)
        Y[self.is_labeled] = 0
        for row in np.flatnonzero(self.is_labeled):
            Y[row, [index_of[name] for name in self.y[row]]] = 1
        return pd.DataFrame(Y, columns=list(index_of), copy=False)


def is_label(y: Array) -> Mask:
    """An empty tuple is a label too: it says that the row has no class."""
    return np.fromiter((label is not None for label in y), bool, len(y))


def classes_of(label: Label) -> tuple[str, ...]:
    return () if label is None else label if isinstance(label, tuple) else (label,)


def count_classes(y: Iterable[Label]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for label, n_rows in Counter(y).items():
        counts.update(dict.fromkeys(classes_of(label), n_rows))
    return counts


def as_cell(label: Label, separator: str | None) -> str | None:
    """Return a label as a file holds it."""
    return ((separator or ";").join(label) or NO_CLASS) if isinstance(label, tuple) else label


def read_file_labels(
    column: ArrowArray,
    marker: str | None,
    repeats: Indices | None = None,
    *,
    is_svmlight: bool = False,
    separator: str | None = None,
    declared: Collection[str] = (),
) -> FileLabels:
    """``marker`` replaces the rule for -1. If it is "", only an empty cell is unlabeled.

    ``repeats`` gives the number of the file's rows for which each cell stands. ``separator`` parts
    the classes of a row that may have several; if it is "", no cell is suspected of holding two.
    The ``declared`` classes are such even if they are spelled like a missing cell.
    """
    cells = Cells(column, Missing(()))
    sizes = np.bincount(cells.codes, repeats).astype(int).tolist()
    blanks = {""} if marker == "" and not cells.is_stored_as_numbers else {"", *MISSING, *ERRORS}
    blanks -= set(declared) - {"", "?"}
    texts, lists = _unpack_lists(cells.texts, blanks, separator)
    keys = ["" if text in blanks else label_key(text) for text in texts]
    marker_key = _choose_marker(keys, sizes, is_svmlight) if marker is None else label_key(marker)
    if marker and marker_key not in keys and marker not in texts:
        warn(f"--unlabeled names {marker!r}, which no row has.")

    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    unlabeled: Counter[str] = Counter()
    typed: list[list[str] | None] = []  # the classes of each distinct cell
    for key, text, size in zip(keys, texts, sizes, strict=True):
        words = " ".join(unescaped(text).split())
        if key in ("", marker_key):
            unlabeled[words] += size
            typed.append(None)
            continue
        typed.append(
            found := lists.get(text, split_classes(words, separator) if separator else [words])
        )
        for name in found:
            spellings[class_key(name)][name] += size
    names = {key: found.most_common(1)[0][0] for key, found in spellings.items()}

    labels, counts = np.full(len(typed), None), Counter(dict.fromkeys(sorted(names.values()), 0))
    for index, listed in enumerate(typed):
        if listed is not None:
            classes = tuple(sorted({names[class_key(name)] for name in listed}))
            labels[index] = classes if separator else classes[0]
            counts.update(dict.fromkeys(classes, sizes[index]))

    _warn_of_merges(list(spellings.values()))
    _warn_of_synonyms(names)
    if errors := sorted(ERRORS & unlabeled.keys()):
        n_rows = sum(unlabeled[error] for error in errors)
        warn(f"{n_rows:,} labels are errors such as {errors[0]}, and their rows are unlabeled.")
    for key in PLACEHOLDERS & names.keys() if marker is None else ():
        if counts[names[key]] > sum(sizes) / 2:
            _warn_is_class(names[key], counts[names[key]])
    return FileLabels(
        labels[cells.codes],
        is_label(labels)[cells.codes],
        dict(counts),
        dict(unlabeled),
        cells.is_stored_as_numbers and not separator and _are_integers(counts),
        sum(sizes) - unlabeled.total(),
        separator or None,
    )


def _are_integers(classes: Iterable[str]) -> bool:
    return all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in classes)


def _unpack_lists(
    texts: list[str], blanks: set[str], separator: str | None
) -> tuple[list[str], dict[str, list[str]]]:
    """Read ["a"] as a and [] as a blank. Also return the classes of the cells that stay lists."""
    lists = {text: _items(found[1]) for text in texts if (found := _LIST.fullmatch(text))}
    if nested := next(filter(_STRUCTURE.match, sorted(set(texts) - lists.keys())), None):
        raise ValueError(
            f"Labels such as {nested:.40} are spans or structures, and not the class of a row. "
            "Name the column of labels with --target."
        )
    if not separator:
        if all(re.fullmatch(r"\[-?[\d.]+, ?-?[\d.]+\]", text) for text in lists):  # intervals
            return texts, {}
        if several := next((text for text, items in lists.items() if len(items) > 1), None):
            raise ValueError(
                f"Labels such as {several:.40} list several classes. Pass --multi-label ';' if a "
                "row may have several, or name the column of labels with --target."
            )
        return ["".join(lists.get(text, [text])) for text in texts], {}
    if flags := next((t for t, items in lists.items() if items.count("0") > 1), None):
        raise ValueError(f"Labels such as {flags:.40} are flags; list each row's classes by name.")
    # Tools write [] for a row that nobody has seen. Beside blank cells, it says "no class".
    means_unlabeled = blanks.isdisjoint(texts)
    return ["" if means_unlabeled and lists.get(text) == [] else text for text in texts], lists


def without_list(text: str) -> str:
    """Return a for ["a"], and any other text as it is."""
    items = _items(found[1]) if (found := _LIST.fullmatch(text)) else []
    return items[0] if len(items) == 1 else text


def _items(listed: str) -> list[str]:
    def read(item: str) -> str:
        try:
            return str(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
        except (ValueError, SyntaxError):
            return item.strip("\"'")

    return [words for item in _ITEM.findall(listed) if (words := " ".join(read(item).split()))]


def check_single_labels(labels: FileLabels) -> None:
    """Refuse a label that joins others, which would become a class of its own."""
    keys = set(map(class_key, labels.counts))
    for name in labels.counts:
        for mark in ";|,#":
            known = [class_key(part) in keys for part in name.split(mark) if part.strip()]
            # A comma is also part of answers such as "Yes, often".
            if len(known) > 1 and (any(known) if mark in ";|" else all(known)):
                raise ValueError(
                    f"The label {name!r:.60} seems to list several classes. Pass --multi-label "
                    f"{mark!r} if a row may have several, or --multi-label '' if it is one class."
                )


def check_classes(labels: FileLabels, where: str, remedy: str) -> None:
    """Refuse labels that cannot be classes. ``remedy`` says how to name other ones."""
    n_classes = len(labels.counts)
    if n_classes == 0:
        raise ValueError(
            f"No row has a label in {where}. `csfm suggest` picks the rows to label first, and "
            f"`csfm label` shows them in a browser; or {remedy}."
        )
    if n_classes == 1 and not labels.separator:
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
