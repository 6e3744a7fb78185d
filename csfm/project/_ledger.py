"""What a project's events add up to. Rows are known here by their numbers."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from csfm._base import MAX_CLASSES, UNLABELED, Codes, Indices, Mask
from csfm.project._identity import Hashes
from csfm.project._store import Event, unpack
from csfm.stats import Audit, check_share

# A class, or a sorted tuple of classes where a row may have several.
Label: TypeAlias = Any

# Two authors that never make a conflict: the data's own labels, and answers from before the store.
DATA, EARLIER = "(data)", "(earlier)"
CONFLICT, REOPENED, SKIPPED, ASKED_AGAIN = -2, -3, -4, -5
STILL_IN = 2**31 - 1


class Answer(NamedTuple):
    turn: int
    event: Event
    code: int
    overrules: bool  # the answers of other authors


@dataclass
class DrawRound:
    """Frozen guesses, and the blind draws that test them."""

    event: int
    sought: int | None  # the class of a search, which guesses that no row has it
    target: int
    pool: Indices  # sorted
    guesses: Codes
    left: Indices  # for each row of the pool, the first batch that was drawn without it
    rows: list[int] = field(default_factory=list)
    batches: list[int] = field(default_factory=list)
    stakes: list[float] = field(default_factory=list)
    chances: list[float] = field(default_factory=list)
    min_chance: float = 1.0  # in the latest batch


@dataclass
class AuditRecord:
    event: int
    audit: Audit
    delta: float
    trained_on: Codes | None  # None if the labels have changed since
    is_open: bool = True


@dataclass
class SheetRecord:
    author: str | None
    questioned: dict[int, str]  # what was typed for these rows, and is asked about in this sheet
    merged: dict[int, str] = field(default_factory=dict)


def classes_of(label: Label) -> tuple[Any, ...]:
    return label if isinstance(label, tuple) else (label,)


class Ledger:
    """Each kind of event has a method ``_on_KIND``, which takes its fields."""

    def __init__(self) -> None:
        no_hashes = np.empty(0, np.uint64)
        self.hashes = Hashes([], [], [], {}, no_hashes, no_hashes, no_hashes)
        self.salt = ""  # of the sheets' keys
        self.settings: dict[str, Any] = {}
        # A code indexes `labels` and never changes, so after a merge two codes have one label.
        self.labels: list[Label] = []
        self._codes: dict[Label, int] = {}
        self.classes: dict[Any, str] = {}  # with their descriptions
        self.former_names: dict[Any, Any] = {}

        self.is_present, self.is_skipped = np.empty(0, bool), np.empty(0, bool)
        self.edited_at, self.turns = np.empty(0, np.int64), np.empty(0, np.int64)
        self.states = np.empty(0, np.int32)  # a code, UNLABELED, CONFLICT or REOPENED
        self.answered_at = np.empty(0, np.int64)  # an event's id, as in `edited_at`
        # The last label that the data had for each row, as they spell it, and if they still do.
        self.data_labels, self.has_data_label = np.empty(0, object), np.empty(0, bool)
        self.answers: dict[int, list[Answer]] = defaultdict(list)
        self.undoable: dict[str, list[tuple[int, list[int]]]] = defaultdict(list)
        self._n_turns = 0

        self.claims: dict[str, list[int]] = {}  # the rows that each author was last asked for
        self.forecasts: dict[int, int] = {}
        # By sought class and row: the guess, and how doubtful it was, before the row's answer.
        self.asked: dict[tuple[int | None, int], tuple[int, float]] = {}
        self.goal: dict[str, Any] | None = None
        self.rounds: list[DrawRound] = []
        self.is_settled = False  # whether no class was being missed, once the goal was proved
        self.audit: AuditRecord | None = None
        self.n_audits = 0
        self.sheets: dict[str, SheetRecord] = {}

    def apply(self, event: Event) -> None:
        try:
            getattr(self, f"_on_{event.kind}")(event, **json.loads(event.fields))
        except (TypeError, LookupError, AttributeError, ArithmeticError, zlib.error) as error:
            raise ValueError(f"It is no event that a project can hold ({error}).") from None

    def code_of(self, label: Label) -> int:
        if label is None:
            return UNLABELED
        label = tuple(sorted(set(label))) if isinstance(label, list | tuple) else label
        if label not in self._codes:
            self._codes[label] = len(self.labels)
            self.labels.append(label)
        return self._codes[label]

    def current(self, label: Label) -> Label:
        """Return a label in today's names, for those who cannot know of a renaming."""
        return _renamed(label, self.former_names)

    def merged_codes(self) -> Codes:
        """Map each code to the first of its label. The last entry is for UNLABELED."""
        return np.array([*(self._codes[label] for label in self.labels), UNLABELED], np.int32)

    def is_answered_anew(self, event_id: int) -> Mask:
        """Mark the rows whose answer is for other cells than they had at that event."""
        return np.asarray((self.edited_at > event_id) & (self.answered_at > self.edited_at))

    def count_conflicts(self) -> int:
        return int(np.count_nonzero((self.states == CONFLICT) & self.is_present))

    @property
    def is_multi_label(self) -> bool | None:
        """None while there is no answer."""
        code = self.states.max(initial=UNLABELED)
        return None if code < 0 else isinstance(self.labels[code], tuple)

    @property
    def open_audit(self) -> AuditRecord | None:
        return self.audit if self.audit and self.audit.is_open else None

    def count_current_draws(self) -> int:
        """Return the size of the open audit, if it tests the model that the labels give now."""
        if (record := self.open_audit) is None or record.trained_on is None:
            return 0
        merged, states, n_then = self.merged_codes(), self.training_states(), len(record.trained_on)
        is_same = np.array_equal(merged[record.trained_on], merged[states[:n_then]])
        return len(record.audit.drawn) if is_same and (states[n_then:] < 0).all() else 0

    def training_states(self) -> Codes:
        """An open audit's rows test the model, and do not train it."""
        states = np.maximum(self.states, UNLABELED)
        if self.open_audit:
            states[self.open_audit.audit.drawn] = UNLABELED
        return states

    def _on_rows(self, event: Event, columns: list[list[str]], salt: str, **arrays: Any) -> None:
        numbers, gone, edited = (unpack(arrays[name]) for name in ("numbers", "gone", "edited"))
        n_more = int(np.count_nonzero(numbers >= len(self.hashes)))
        zeros = "edited_at", "answered_at", "turns", "is_present", "is_skipped", "has_data_label"
        for name, blank in (
            dict.fromkeys(zeros, 0) | {"states": UNLABELED, "data_labels": None}
        ).items():
            old = getattr(self, name)
            setattr(self, name, np.append(old, np.full(n_more, blank, old.dtype)))
        (names, key_columns, content_columns), hashes = columns, {}
        for name in ("ids", "keys", "contents"):
            hashes[name] = np.pad(getattr(self.hashes, name), (0, n_more))
            hashes[name][numbers] = unpack(arrays[name]).view(np.uint64)
        constants = dict(arrays.get("constants", {}))
        self.hashes = Hashes(names, key_columns, content_columns, constants, **hashes)
        self.salt = salt
        self.is_present[numbers], self.is_present[gone] = True, False
        self.edited_at[edited] = event.id
        self.is_settled = False

    def _on_settings(self, event: Event, **settings: Any) -> None:
        self.settings |= settings

    def _on_class(self, event: Event, name: Any, description: str | None = None) -> None:
        self._declare([name])
        if description is not None:
            self.classes[name] = str(description)

    def _on_rename(self, event: Event, pairs: list[list[Any]]) -> None:
        names, classes = {old: new for old, new in pairs}, self.classes
        self.classes = {}
        for old, description in classes.items():
            self._declare([new := names.get(old, old)])
            self.classes[new] = self.classes[new] or description
        former = {old: names.get(new, new) for old, new in self.former_names.items()} | names
        self.former_names = {old: new for old, new in former.items() if old not in self.classes}
        self.labels = [_renamed(label, names) for label in self.labels]
        self._codes = {label: code for code, label in reversed(list(enumerate(self.labels)))}
        if self.goal and "label" in self.goal:
            self.goal["label"] = names.get(self.goal["label"], self.goal["label"])
        for row in np.flatnonzero(self.states == CONFLICT).tolist():
            self._resolve(row)

    def _on_data(self, event: Event, rows: list[int], labels: list[Label]) -> None:
        typed = [tuple(label) if isinstance(label, list) else label for label in labels]
        for row, label in zip(self._checked(rows), typed, strict=True):
            self.has_data_label[row] = label is not None
            if label is not None and label != self.data_labels[row]:
                self.data_labels[row], (code,) = label, self._code_all([self.current(label)])
                earlier = [a.code for a in self.answers[row] if a.event.author == DATA]
                # The data may only have caught up with a renaming.
                if not earlier or self.labels[earlier[-1]] != self.labels[code]:
                    self._append(event, row, code, True)
                    continue
            self._resolve(row)

    def _on_answer(
        self, event: Event, rows: list[int], labels: list[Label], settle: bool = False
    ) -> None:
        for row, code in zip(self._checked(rows), self._code_all(labels), strict=True):
            self._append(event, row, code, settle or code < 0 or self.states[row] == CONFLICT)
        self.undoable[event.author].append((event.id, rows))

    def _on_skip(self, event: Event, rows: list[int], code: int = SKIPPED) -> None:
        for row in self._checked(rows):
            self._append(event, row, code, True)
        self.undoable[event.author].append((event.id, rows))

    def _on_reopen(self, event: Event, rows: list[int]) -> None:
        self._on_skip(event, rows, REOPENED)
        self.is_settled = False

    def _on_undo(self, event: Event) -> None:
        undone, rows = self.undoable[event.author].pop()
        for row in rows:
            self.answers[row] = [a for a in self.answers[row] if a.event.id != undone]
            self._resolve(row)

    def _on_ask(
        self,
        event: Event,
        rows: list[int],
        guesses: list[Label],
        scores: list[float],
        sought: Any,
        forecast: list[list[int]],
    ) -> None:
        self.claims[event.author] = self._checked(rows)
        self.forecasts |= {int(n_given): int(n_left) for n_given, n_left in forecast}
        code = None if sought is None else self.code_of(sought)
        for row, guess, score in zip(rows, guesses, scores, strict=False):
            if self.states[row] == UNLABELED:
                self.asked.pop((code, row), None)  # so that the order is that of the asking
                self.asked[code, row] = self.code_of(guess), float(score)

    def _on_goal(self, event: Event, **goal: Any) -> None:
        self._declare([goal.get("label")])
        self.goal, self.is_settled = goal or None, False

    def _on_round(
        self, event: Event, sought: Any, target: int, pool: Any, labels: list[Label], guesses: Any
    ) -> None:
        rows, code = self._checked_array(pool), None if sought is None else self.code_of(sought)
        codes = np.array(list(map(self.code_of, labels)), np.int32)[unpack(guesses)]
        left = np.full(len(rows), STILL_IN)
        self.rounds.append(
            DrawRound(event.id, code, int(target), rows, codes.reshape(rows.shape), left)
        )
        self.is_settled = False

    def _on_draw(
        self,
        event: Event,
        round_event: int,
        removed: Any,
        rows: list[int],
        chances: list[float],
        min_chance: float,
        stake: float,
    ) -> None:
        found = {each.event: each for each in self.rounds}[round_event]
        if not (len(rows) == len(chances) and stake > 0 < min(chances) and min_chance > 0):
            raise ValueError("The draws and their chances do not match.")
        batch = found.batches[-1] + 1 if found.batches else 0
        found.left[found.pool.searchsorted(unpack(removed))] = batch
        found.rows += self._checked(rows)
        found.chances += chances
        found.batches += [batch] * len(rows)
        found.stakes += [stake] * len(rows)
        found.min_chance = min_chance

    def _on_settled(self, event: Event) -> None:
        self.is_settled = True

    def _on_audit(
        self, event: Event, number: int, step: int, max_error: float, delta: float, **fields: Any
    ) -> None:
        earlier = self.audit if self.audit and self.audit.audit.number == number else None
        # No share of delta may be used twice.
        if not (step > earlier.audit.step if earlier else number > self.n_audits and step > 0):
            raise ValueError("It repeats a step of an audit.")
        pool, drawn = self._checked_array(fields["pool"]), self._checked_array(fields["drawn"])
        codes = np.array(list(map(self.code_of, fields["labels"])), np.int32)
        predicted = codes[unpack(fields["predicted"])]
        if predicted.shape != pool.shape or not np.isin(drawn, pool).all():
            raise ValueError("The audit's rows do not match.")
        # A row that was skipped earlier is asked again, since with no answer it counts as wrong.
        new = drawn[len(earlier.audit.drawn) if earlier else 0 :]
        for row in new[self.is_skipped[new]].tolist():
            self._append(event, row, ASKED_AGAIN, False)
        audit = Audit(pool, predicted, drawn, check_share("max_error", max_error), number, step)
        self.audit = AuditRecord((earlier.event if earlier else event.id), audit, delta, None)
        self.audit.trained_on = None if fields.get("is_stale") else self.training_states()
        self.n_audits = number

    def _on_end_audit(self, event: Event, n_audits: int = 0) -> None:
        self.n_audits = max(self.n_audits, n_audits)
        if self.audit:
            self.audit.is_open = False

    def _on_sheet(
        self, event: Event, path: str, questioned: list[list[Any]], alone: bool = False
    ) -> None:
        self.sheets = {name: s for name, s in self.sheets.items() if name != path and not alone}
        author = None if event.author == EARLIER else event.author
        self.sheets[str(path)] = SheetRecord(author, {row: text for row, text in questioned})

    def _on_merged(self, event: Event, path: str, rows: list[int], texts: list[str]) -> None:
        sheet = self.sheets.setdefault(path, SheetRecord(None, {}))
        sheet.merged |= zip(rows, texts, strict=True)

    def _append(self, event: Event, row: int, code: int, overrules: bool) -> None:
        self._n_turns += 1
        self.answers[row].append(Answer(self._n_turns, event, code, overrules))
        self._resolve(row)

    def _resolve(self, row: int) -> None:
        """Set a row's state from its answers. Each author's last one stands, until overruled."""
        standing: dict[str, int] = {}
        state, is_skipped, turn, event_id = UNLABELED, False, 0, 0
        for answer in self.answers[row]:
            if answer.event.author == DATA and not self.has_data_label[row]:
                continue
            is_skipped = answer.code == SKIPPED
            if answer.code in (SKIPPED, ASKED_AGAIN):
                continue
            if answer.overrules or DATA in standing or EARLIER in standing:
                standing.clear()
            state, turn = answer.code, -answer.turn if answer.event.author == DATA else answer.turn
            event_id = answer.event.id
            if state >= 0:
                standing[answer.event.author] = state
        if len(standing) > 1 and len({self.labels[code] for code in standing.values()}) > 1:
            state = CONFLICT
        self.states[row], self.is_skipped[row], self.turns[row] = state, is_skipped, turn
        self.answered_at[row] = event_id

    def _code_all(self, labels: list[Label]) -> list[int]:
        codes = list(map(self.code_of, labels))
        for code in dict.fromkeys(codes):
            self._declare(classes_of(self.labels[code]) if code != UNLABELED else ())
        return codes

    def _declare(self, names: Iterable[Any]) -> None:
        for name in names:
            if name is None or name in self.classes:
                continue
            if any(isinstance(name, str) != isinstance(other, str) for other in self.classes):
                raise ValueError("The labels mix text with other values; give them all one type.")
            if len(self.classes) == MAX_CLASSES:
                raise ValueError(f"That makes too many classes; the limit is {MAX_CLASSES:,}.")
            self.classes[name] = ""
            self.former_names.pop(name, None)
            self.code_of(name)

    def _checked(self, rows: list[int]) -> list[int]:
        if not all(type(row) is int and 0 <= row < len(self.states) for row in rows):
            raise ValueError(f"A row must be a number from 0 to {len(self.states) - 1:,}.")
        return rows

    def _checked_array(self, packed: Any) -> Indices:
        rows = unpack(packed)
        self._checked([int(rows.min()), int(rows.max())])
        return rows


def _renamed(label: Label, names: dict[Any, Any]) -> Label:
    if isinstance(label, tuple):
        return tuple(sorted({names.get(name, name) for name in label}))
    return names.get(label, label)
