"""Telling which of today's rows a project has seen before.

A row's number is its position when the project first saw it. Three hashes are kept for it: of its
id, of its content, and of its key, which is the content of the columns that the project began with.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from csfm._base import Array, Indices, Mask
from csfm.project._hashing import hash_cells, hash_files, salted

NEW = -1
# So many rows must have moved to other ids before the user's own ids are doubted.
MIN_RENUMBERED = 3


@dataclass(frozen=True)
class Table:
    n_rows: int
    columns: Mapping[str, Any]  # each the cells of a column, or a whole matrix
    ids: Any = None
    are_ids_given: bool = False  # by the user, and not found by csfm
    images: Collection[str] = ()
    ignored: Collection[str] = ()  # They may change, and the row stays the same.
    unused: Collection[str] = ()  # labels, identifiers and csfm's own, which are no content


@dataclass(frozen=True)
class Changes:
    """How the rows differ from those that the project saw last. ``print`` says it in words.

    Parameters
    ----------
    new : ndarray of int
        The positions of the rows that were not there.
    n_gone : int
        The rows that are there no more. Their answers are kept, and return with them.
    edited : ndarray of int
        The positions of the rows whose cells changed after they were labeled. The labels stand.
    """

    new: Indices = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    n_gone: int = 0
    edited: Indices = field(default_factory=lambda: np.empty(0, dtype=np.int64))

    def __bool__(self) -> bool:
        return bool(len(self.new) or self.n_gone or len(self.edited))

    def __str__(self) -> str:
        return (
            f"The rows have changed: {len(self.new):,} new, {self.n_gone:,} gone, and "
            f"{len(self.edited):,} edited since they were labeled. Every answer is kept."
        )


@dataclass(frozen=True)
class Hashes:
    """Of a table's rows, or of all the rows that a project has seen. A row with no id has 0."""

    names: list[str]  # of all the columns
    key_columns: list[str]
    content_columns: list[str]
    constants: dict[str, int]  # the hash of each column that has one value in all the rows
    ids: Array
    keys: Array
    contents: Array

    def __len__(self) -> int:
        return len(self.ids)


@dataclass(frozen=True)
class Match:
    hashes: Hashes  # of the table, to be known by from now on
    numbers: Indices  # of each of its rows, or NEW
    is_edited: Mask
    is_checked: bool  # False if a column is gone, so that no edit could be seen


def match_rows(table: Table, known: Hashes, priority: Array, has_work: bool) -> Match:
    """Find each row among the known ones. Of equal rows, those of higher priority are found first.

    If the project has work in it and the rows cannot be told, raise ValueError.
    """
    hashes, old_keys, old_contents = _hash_table(table, known)
    numbers, is_edited = np.full(table.n_rows, NEW), np.full(table.n_rows, False)
    has_ids = bool(hashes.ids.any() and known.ids.any())
    if has_work and old_keys is None and old_contents is None and not has_ids:
        missing = next(name for name in known.key_columns if name not in table.columns)
        raise ValueError(
            f"The project knows its rows by their cells, and the column {missing!r} is missing. "
            "Put it back; it can be ignored without being removed."
        )
    passes = [(known.contents, old_contents), (known.keys, old_keys)]
    for old, new in passes:
        if has_ids and new is not None:
            numbers = _pair(
                old + salted(known.ids, -2), new + salted(hashes.ids, -2), numbers, priority
            )
    by_id = numbers

    if old_contents is not None:
        numbers = _pair(known.contents, old_contents, numbers, priority)
    if old_keys is not None and (numbers == NEW).any():
        # Where later columns differ, a key tells a row only if no other row has it.
        is_unique = old_contents is None or _is_unique(old_keys, known.keys)
        numbers = np.where(is_unique, _pair(known.keys, old_keys, numbers, priority), numbers)
    if has_ids:
        by_id_alone, moved = (
            _pair(known.ids, hashes.ids, by_id, priority),
            numbers[numbers != by_id],
        )
        n_needed = max(
            np.sum(by_id_alone != by_id) / 2, MIN_RENUMBERED if table.are_ids_given else 1
        )
        if len(moved) < n_needed or not _are_renumbered(known.ids, hashes.ids, moved):
            numbers = by_id_alone

    old, new = passes[old_contents is None]
    if new is not None and len(known):
        is_edited = (numbers != NEW) & (old[numbers] != new)
    n_by_id_alone = np.count_nonzero(is_edited & (by_id == NEW)) * has_ids
    if has_work and not table.are_ids_given and 2 * n_by_id_alone > np.sum(numbers != NEW):
        raise ValueError(
            "Most rows have a known identifier but other cells. If they are the same rows, name "
            "the column of identifiers (--id, or ids=); if not, move the project away."
        )
    return Match(hashes, numbers, is_edited, new is not None)


def _hash_table(table: Table, known: Hashes) -> tuple[Hashes, Array | None, Array | None]:
    """Also return the keys and the contents by the known columns, or None where one is missing."""
    missing = [name for name in known.names if name not in table.columns]
    added = [name for name in table.columns if name not in known.names]
    renamed = dict(zip(missing, added, strict=False))
    old = [
        [renamed.get(n, n) for n in names] for names in (known.key_columns, known.content_columns)
    ]
    old_sums = [np.zeros(table.n_rows, np.uint64) for _ in old]
    keys, contents = np.zeros((2, table.n_rows), np.uint64)
    key_columns: list[str] = []
    content_columns: list[str] = []
    constants: dict[str, int] = {}
    # The known columns keep their order, whatever the file's is now.
    for name in dict.fromkeys([*(n for n in old[1] if n in table.columns), *table.columns]):
        if name in table.unused and name not in old[1]:
            continue
        cells = (hash_files if name in table.images else hash_cells)(table.columns[name])
        for names, sums in zip(old, old_sums, strict=True):
            if name in names:
                sums += salted(cells, names.index(name))
        if name in table.unused:
            continue
        if name not in old[1] and (cells == cells[0]).all():
            constants[name] = int(cells[0])
            continue
        if known.constants.get(name) and name not in table.ignored:
            for sums in old_sums:  # Every known row had the one value, so the others differ.
                sums += cells * (cells != known.constants[name])
        contents += salted(cells, len(content_columns))
        content_columns.append(name)
        if name not in table.ignored:
            keys += salted(cells, len(key_columns))
            key_columns.append(name)

    def if_whole(names: list[str], sums: Array, stored: Array) -> Array | None:
        is_renamed = not set(names).isdisjoint(renamed.values())
        is_whole = all(name in table.columns for name in names)
        return sums if is_whole and (not is_renamed or np.isin(sums, stored).any()) else None

    old_keys, old_contents = map(if_whole, old, old_sums, (known.keys, known.contents))
    is_same_key = set(old[0]) <= set(key_columns) and not any(map(known.constants.get, key_columns))
    if old_keys is not None and old[0] and is_same_key:
        key_columns, keys = old[0], old_keys
    ids = np.zeros(table.n_rows, np.uint64) if table.ids is None else _hash_ids(table)
    hashes = Hashes(
        list(table.columns), key_columns, content_columns, constants, ids, keys, contents
    )
    return hashes, old_keys, old_contents


def _hash_ids(table: Table) -> Array:
    """Identifiers that csfm found count only if they tell all the rows apart."""
    ids = hash_cells(table.ids)
    order = np.argsort(ids, kind="stable")
    repeats = np.flatnonzero(np.diff(ids[order]) == 0)
    if ids.all() and not len(repeats):
        return ids
    if not table.are_ids_given:
        return np.zeros_like(ids)
    flaw = f"row {order[0]:,} has none"
    if ids.all():
        flaw = f"rows {order[repeats[0]]:,} and {order[repeats[0] + 1]:,} have the same"
    raise ValueError(f"Each row needs an id of its own, but {flaw}, counting from 0.")


def _are_renumbered(old_ids: Array, new_ids: Array, moved: Indices) -> bool:
    """Whether these rows, which only their cells identify, show that the ids were given anew."""
    moved_ids = old_ids[moved]
    return bool(
        np.isin(moved_ids, new_ids).any()
        or not moved_ids.all()
        or not np.isin(old_ids, new_ids).any()
    )


def _is_unique(new: Array, old: Array) -> Mask:
    repeated = [values[1:][np.diff(values) == 0] for values in (np.sort(new), np.sort(old))]
    return np.asarray(~np.isin(new, np.concatenate(repeated)))


def _pair(old: Array, new: Array, numbers: Indices, priority: Array) -> Indices:
    """Give rows that have no number those of free rows with the same hash, both in their order."""
    rows, is_free = np.flatnonzero(numbers == NEW), np.full(len(old), True)
    is_free[numbers[numbers != NEW]] = False
    free, numbers = np.flatnonzero(is_free), numbers.copy()
    if np.array_equal(old[free], new[rows]):
        numbers[rows] = free
    elif len(free) and len(rows):
        free = free[np.lexsort((-priority[free], old[free]))]
        rows = rows[np.argsort(new[rows], kind="stable")]
        free, rows = (
            free[_has_partner(old[free], new[rows])],
            rows[_has_partner(new[rows], old[free])],
        )
        numbers[rows] = free[np.lexsort((free, old[free]))]
    return numbers


def _has_partner(ours: Array, theirs: Array) -> Mask:
    """Both are sorted. The k-th of our equal values has one if they have k of it."""
    ranks = np.arange(len(ours)) - ours.searchsorted(ours)
    return np.asarray(ranks < theirs.searchsorted(ours, "right") - theirs.searchsorted(ours))
