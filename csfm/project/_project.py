"""A project: its log of events, kept in step with its store, and the table that it is open on."""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from csfm._base import UNLABELED, Indices, Mask
from csfm.project._answers import Answers
from csfm.project._identity import NEW, Changes, Table, match_rows
from csfm.project._ledger import DATA, REOPENED, Label, Ledger
from csfm.project._store import Event, encode_fields, read_events, transaction, write_events


class Project:
    """Safe to use from several threads, while other processes write to the same store.

    With no path the events are kept in memory alone.
    """

    def __init__(self, path: Path | None = None, events: Iterable[Event] = ()) -> None:
        self.path = path and path.absolute()
        self.changes = Changes()
        self.numbers = self._originals = np.empty(0, dtype=np.int64)
        self._is_blank = np.empty(0, dtype=bool)
        self._lock, self._is_changing = threading.RLock(), False
        self._cached: tuple[Ledger, int, int, Answers] | None = None
        self._replay(events)
        self._refresh()

    @contextmanager
    def reading(self) -> Iterator[Ledger]:
        """Yield the ledger, up to date. No other thread changes it meanwhile."""
        with self._lock:
            self._refresh()
            yield self.ledger

    @contextmanager
    def changing(self) -> Iterator[Ledger]:
        """What is added within is on the disk when this ends, or else has not happened."""
        with self._lock:
            if self._is_changing:
                yield self.ledger
                return
            self._is_changing, n_kept = True, None
            try:
                with transaction(self.path, writes=True) if self.path else nullcontext() as store:
                    n_stored = self._catch_up(store) if store else 0
                    n_kept = len(self.events)
                    yield self.ledger
                    if store:
                        write_events(store, self.events[n_stored:])
            except BaseException:
                if n_kept is not None and len(self.events) > n_kept:
                    self._replay(self.events[:n_kept])
                raise
            finally:
                self._is_changing = False

    def add(self, kind: str, author: str, /, **fields: Any) -> None:
        with self.changing():
            event = Event(len(self.events) + 1, time.time(), author, kind, encode_fields(fields))
            self.events.append(event)
            self.ledger.apply(event)

    def answers(self) -> Answers:
        with self.reading() as ledger:
            state = ledger, len(self.events), len(ledger.labels)
            if self._cached is None or self._cached[:3] != state:
                self._cached = (
                    *state,
                    Answers.of(ledger, self.numbers, self._originals, self._is_blank),
                )
            return self._cached[3]

    def attach(self, table: Table, salt: str = "") -> None:
        """Open the project on these rows, and note what is new, gone or edited."""
        with self.changing() as ledger:
            known, is_answered = ledger.hashes, ledger.turns != 0
            has_work = bool((ledger.turns > 0).any() or ledger.sheets)
            priority = ledger.is_present + 2 * is_answered.astype(np.int8)
            match = match_rows(table, known, priority, has_work)
            found, hashes, numbers = match.numbers != NEW, match.hashes, match.numbers.copy()
            numbers[~found] = len(known) + np.arange(np.count_nonzero(~found))

            is_new, is_gone = ~found, ledger.is_present.copy()
            is_new[found], is_gone[numbers[found]] = ~ledger.is_present[numbers[found]], False
            edited = np.flatnonzero(match.is_edited)
            if len(known):
                labeled = edited[is_answered[numbers[edited]]]
                self.changes = Changes(np.flatnonzero(is_new), int(is_gone.sum()), labeled)

            if not match.is_checked:  # No guarantee may go on covering them.
                edited = np.flatnonzero(found)[~is_answered[numbers[found]]]

            names, is_changed = ("ids", "keys", "contents"), is_new.copy()
            for name in names:
                is_changed[found] |= (
                    getattr(known, name)[numbers[found]] != getattr(hashes, name)[found]
                )
            is_relaid = (hashes.names, hashes.constants) != (known.names, known.constants)
            if is_changed.any() or is_gone.any() or is_relaid:
                digest = hashlib.sha256((hashes.ids ^ hashes.contents).astype("<u8").data)
                self.add(
                    "rows",
                    DATA,
                    columns=[hashes.names, hashes.key_columns, hashes.content_columns],
                    constants=hashes.constants,
                    salt=ledger.salt or salt or digest.hexdigest(),
                    numbers=numbers[is_changed],
                    gone=np.flatnonzero(is_gone),
                    edited=numbers[edited],
                    **{name: getattr(hashes, name)[is_changed] for name in names},
                )
            self.use_rows(numbers)

    def use_rows(self, numbers: Indices) -> None:
        contents = self.ledger.hashes.contents[numbers]
        if not self.ledger.hashes.content_columns:  # Then nothing says that any two are alike.
            contents = numbers
        _, firsts, groups = np.unique(contents, return_index=True, return_inverse=True)
        self.numbers, self._originals, self._cached = numbers, firsts[groups], None
        self._is_blank, self._attached_at = contents == 0, len(self.events)

    def check_rows_are_current(self) -> None:
        """A guess that was made from old cells must not be tested on behalf of the new."""
        if (self.ledger.edited_at[self.numbers] > self._attached_at).any():
            raise ValueError(
                "The project was opened on an edited copy of these rows since. Open it again."
            )

    def mark_blank(self, has_no_word: Callable[[Indices], Mask]) -> None:
        """Ask which of the rows that have copies hold nothing but punctuation."""
        repeated = np.flatnonzero(np.bincount(self._originals) > 1)
        self._is_blank |= np.isin(self._originals, repeated[has_no_word(repeated)])
        self._cached = None

    def note_data_labels(self, labels: Sequence[Label]) -> None:
        """Take the labels that the data hold. Each that has changed counts as a new answer."""
        with self.changing() as ledger:
            typed, numbers = np.fromiter(labels, object, len(labels)), self.numbers
            was_blank, is_blank = ~ledger.has_data_label[numbers], np.equal(typed, np.array(None))
            is_other = ~is_blank & (typed != ledger.data_labels[numbers])
            if len(changed := np.flatnonzero(is_other | (is_blank != was_blank))):
                # The order of the rows says nothing of which labels are the latest.
                changed = np.random.default_rng(0).permutation(changed)
                self.add(
                    "data", DATA, rows=numbers[changed].tolist(), labels=typed[changed].tolist()
                )

    def history(self) -> pd.DataFrame:
        with self.reading() as ledger:
            answers = self.answers()
            found = sorted(
                (answer.turn, number, max(answer.code, UNLABELED), *answer.event[1:3])
                for number, given in ledger.answers.items()
                for answer in given
                if answer.code >= UNLABELED or answer.code == REOPENED
            )
        _, numbers, codes, times, authors = (
            map(list, zip(*found, strict=True)) if found else [[]] * 5
        )
        rows = answers.positions_by_number[numbers]
        labels = pd.Series(answers.names(np.array(codes, dtype=np.int32)), dtype=object)
        columns = {"row": rows, "label": labels, "author": pd.Series(authors, dtype=object)}
        frame = pd.DataFrame(columns | {"time": pd.to_datetime(times, unit="s", utc=True)})
        return frame[rows >= 0].reset_index(drop=True)

    def move_to(self, path: Path) -> None:
        """Write the events to a new store, and go on there."""
        with self._lock:
            with transaction(path, writes=True) as store:
                if read_events(store, 1):
                    raise ValueError(f"{path} holds a project already; choose another name.")
                write_events(store, self.events)
            self.path = path.absolute()

    def _refresh(self) -> None:
        if self.path is None or self._is_changing:
            return
        n_stored = 0
        if self.path.exists():
            with transaction(self.path, writes=False) as store:
                n_stored = self._catch_up(store)
        if n_stored < len(self.events):
            with self.changing():  # which writes the missing events again
                pass

    def _catch_up(self, store: sqlite3.Connection) -> int:
        """Apply what others have added. Return how many of our events the store holds."""
        latest = read_events(store, len(self.events))
        if not self.events or latest[:1] == self.events[-1:]:
            self._apply(latest[bool(self.events) :])
            return len(self.events)
        stored = read_events(store, 1)
        if stored == self.events[: len(stored)]:  # An older copy has taken the file's place.
            return len(stored)
        assert self.path
        names = (self.path.with_name(f"{self.path.name}.rescued-{n}") for n in count(1))
        rescued = next(p for p in names if not p.exists() or Project(p).events == self.events)
        if not rescued.exists():
            with transaction(rescued, writes=True) as other:
                write_events(other, self.events)
        raise OSError(
            f"{self.path} was replaced by a copy that holds other work, so nothing more is saved. "
            f"All that was answered here is in {rescued.name}. Go on with one of the two."
        )

    def _replay(self, events: Iterable[Event]) -> None:
        self.events: list[Event] = []
        self.ledger = Ledger()
        self._apply(events)

    def _apply(self, events: Iterable[Event]) -> None:
        for event in events:
            try:
                if event.id != len(self.events) + 1:
                    raise ValueError("An event before it is missing.")
                self.ledger.apply(event)
            except (ValueError, RecursionError) as error:
                where = self.path or "the project"
                raise ValueError(f"Event {event.id} of {where} is damaged. {error}") from None
            self.events.append(event)
