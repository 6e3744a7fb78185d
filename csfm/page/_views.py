"""What each screen of the page shows. Nothing here waits for a model, or changes an answer."""

import re
from collections import Counter
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from csfm._base import Array, Indices
from csfm.io import classes_of
from csfm.labeling import Labeler
from csfm.page._advice import N_HELD, Advisor, Answer, Guess, Json, Queue
from csfm.page._background import Background
from csfm.page._document import Document

N_RECENT, N_LISTED, N_IN_LIST, N_IN_GRID, N_SIMILAR = 5, 100, 12, 24, 240
LINE_LENGTH = 120


@dataclass(frozen=True)
class Snapshot:
    """The answers, read once for each view."""

    labels: Array
    is_open: Array
    is_blind: Array
    conflicts: list[int]


class Views:
    def __init__(self, labeler: Labeler, document: Document) -> None:
        self._labeler, self._document = labeler, document
        self._advisor, self._background = Advisor(labeler, document), Background()
        self._search = lru_cache(maxsize=4)(document.search)
        self._similar = lru_cache(maxsize=4)(labeler.similar)
        self._spare_rows = np.random.default_rng().permutation(len(labeler.labels_))
        self._signature: object = None
        self._queue: Queue | None = None
        history = labeler.history()  # which takes too long to read at every key
        self.answered: list[int] = history["row"][history["author"] == labeler.author].tolist()
        self.skipped: list[int] = []
        self.unticked: list[int] = []  # A person has seen that their guesses are wrong.

    def outdate(self, *, discard: bool = False) -> None:
        self._signature = None
        self._background.outdate(discard=discard)
        if discard:
            self._advisor.upcoming, self._queue = [], None

    def show(self, request: Json) -> Json:
        """Return the screen that the request names, with the row that it names or else the next."""
        labeler = self._labeler
        labels = labeler.labels_
        is_open, is_blind = np.zeros((2, len(labels)), dtype=bool)
        is_open[labeler.open_rows()] = is_blind[labeler.blind_rows()] = True
        now = Snapshot(labels, is_open, is_blind, labeler.conflicts().tolist())
        view = self._status(now)
        queue = self._latest_queue(now)
        progress = self._background.latest(self._advisor.progress)
        is_done = bool(progress and progress["is_done"])
        row = request.get("row")
        match request.get("screen", "label"):
            case "label":
                view |= self._label(now, queue, row, is_done)
            case "history":
                view |= self._review(now, self._history(now, request.get("words", "")), {}, row)
            case "doubtful":
                guesses = self._background.latest(self._advisor.doubtful) or {}
                answered = labeler.history()["row"]
                checked = set(answered[answered.duplicated()])
                rows = [r for r in guesses if labels[r] is not None and r not in checked]
                view |= self._review(now, rows, guesses, row)
            case "conflicts":
                view |= self._review(now, now.conflicts, {}, row)
            case "many":
                view["many"] = self._many(now, request)
            case "row":
                view["card"] = self._card(now, row or 0, None)
            case "goal":
                view["alternatives"] = self._background.latest(self._advisor.alternatives)
            case "result":
                view["result"] = self._background.latest(self._advisor.result)
        return view | {
            "is_done": is_done,
            "progress": progress,
            "is_working": self._background.is_working,
            "warnings": self._document.warnings + self._background.errors,
        }

    def _status(self, now: Snapshot) -> Json:
        labeler, goal = self._labeler, self._labeler.goal
        given = Counter(now.labels[pd.notna(now.labels)])
        counts: Counter[str] = Counter()
        for label, count in given.items():
            counts.update(dict.fromkeys(classes_of(label), count))
        # Another author's page or sheet may have changed the project.
        classes = labeler.classes
        signature = given, now.is_open.sum(), now.conflicts, goal
        if self._signature not in (None, signature):
            self._background.outdate()
        self._signature = signature
        return {
            "name": self._document.name,
            "author": labeler.author,
            "is_multi_label": labeler.multi_label,
            "n_rows": len(now.labels),
            "n_labeled": given.total(),
            "n_conflicts": len(now.conflicts),
            "classes": [
                {"name": name, "description": description or "", "count": counts[name]}
                for name, description in classes.items()
            ],
            "goal": goal and {"kind": type(goal).__name__.lower()} | asdict(goal),
            "keywords": labeler.keywords,
        }

    def _latest_queue(self, now: Snapshot) -> Queue | None:
        """Ask for more rows once half of the last are answered."""
        rows = self._queue.rows if self._queue else []
        is_ample = 2 * int(now.is_open[rows].sum()) > len(rows)
        self._queue = self._background.latest(self._advisor.queue, once=is_ample)
        return self._queue

    def _next_rows(self, now: Snapshot, queue: Queue) -> list[int]:
        blind = np.flatnonzero(now.is_blind & now.is_open)[:N_HELD].tolist()
        if rows := [r for r in self._advisor.upcoming + queue.rows + blind if now.is_open[r]]:
            return rows
        if not queue.is_exhaustive:
            self._advisor.was_outrun = True
            return list(self._spare_rows[now.is_open[self._spare_rows]][:1].tolist())
        if self._background.is_working:
            return []
        # Only skipped rows can still lead to the goal. One that is skipped again goes to the end.
        turns = {row: turn for turn, row in enumerate(self.skipped)}
        rows = [r for r in queue.rows if now.labels[r] is None]
        return sorted(rows, key=lambda r: turns.get(r, -1))

    def _label(self, now: Snapshot, queue: Queue | None, row: int | None, is_done: bool) -> Json:
        guesses = queue.guesses if queue else {}
        rows = ([] if row is None else [row]) + [r for r in self.unticked if now.is_open[r]]
        rows += self._next_rows(now, queue) if queue and not is_done else []
        rows = list(dict.fromkeys(rows))[:N_HELD]
        self._advisor.upcoming = [r for r in rows if now.is_open[r]]
        # An answered row may have been a blind draw, so a second look at it has no hints either.
        is_new = {r: now.labels[r] is None and r not in now.conflicts for r in rows}
        cards = [self._card(now, r, guesses.get(r), has_hints=is_new[r]) for r in rows[:2]]
        latest = [
            r for r in dict.fromkeys(self.answered[:-N_LISTED:-1]) if now.labels[r] is not None
        ]
        return {
            "card": cards[0] if cards else None,
            "rows": [self._summary(now, r) for r in latest[:N_RECENT]],
        }

    def _review(
        self, now: Snapshot, rows: list[int], guesses: dict[int, Guess], row: int | None
    ) -> Json:
        row = next(iter(rows), None) if row is None else row
        card = None
        if row is not None:
            card = self._card(now, row, guesses.get(row), has_hints=row in guesses)
        listed = [self._summary(now, r) for r in rows[:N_LISTED]]
        return {"card": card, "rows": listed, "n_listed": len(rows)}

    def _history(self, now: Snapshot, words: str) -> list[int]:
        """Return the answered rows, the latest first, whose class or cells hold the words."""
        rows = self._labeler.history()["row"][::-1].drop_duplicates().to_numpy(np.int64)
        rows = rows[pd.notna(now.labels[rows])]
        if phrases := _phrases(words):
            named = {c for c in self._labeler.classes if words.strip().casefold() in c.casefold()}
            is_named = [not named.isdisjoint(classes_of(label)) for label in now.labels[rows]]
            rows = rows[np.isin(rows, self._search(phrases)) | np.array(is_named, dtype=bool)]
        return list(rows.tolist())

    def _many(self, now: Snapshot, request: Json) -> Json:
        """List unanswered rows: those with some words, those like a row, or those of one guess."""
        is_listed = pd.isna(now.labels) & ~now.is_blind
        is_listed[now.conflicts] = False
        guesses = self._background.latest(self._advisor.guesses)
        labels = guesses.labels if guesses else []
        codes = guesses.codes.copy() if guesses else np.full(len(is_listed), -1)
        codes[self.unticked] = -1
        sizes = np.bincount(codes[is_listed] + 1, minlength=len(labels) + 1)[1:]
        groups = {labels[code]: int(sizes[code]) for code in np.flatnonzero(sizes)}

        phrases, like, label = _phrases(request.get("words", "")), request.get("like"), None
        rows: Indices = np.empty(0, dtype=np.int64)
        if phrases:
            rows = self._search(phrases)
        elif like is not None:
            # This waits for no refit, but it would for the first reading of the rows.
            rows = self._similar(like, N_SIMILAR) if self._queue else rows
        elif guesses and groups:
            label = as_answer(request.get("guess"))
            label = label if label in groups else max(groups, key=groups.__getitem__)
            rows = np.flatnonzero(codes == labels.index(label))
            sign = 1 if request.get("is_least_sure_first") else -1
            rows = rows[np.argsort(sign * guesses.confidence[rows], kind="stable")]
        rows = rows[is_listed[rows]]

        size = self._page_size
        start = request.get("start", 0) if request.get("start", 0) < len(rows) else 0
        return {
            "groups": sorted(groups.items()),
            "guess": label,
            "phrases": phrases,
            "like": None if like is None else self._summary(now, like),
            "n_found": len(rows),
            "start": start,
            "size": size,
            "rows": [
                self._summary(now, row) | {"guess": labels[codes[row]] if codes[row] >= 0 else None}
                for row in rows[start : start + size].tolist()
            ],
        }

    @cached_property
    def _page_size(self) -> int:
        """As many rows as fit on a screen, so that none is confirmed unseen."""
        texts, images = zip(
            *map(self._document.summary, self._spare_rows[:50].tolist()), strict=True
        )
        if images[0] is not None:
            return N_IN_GRID
        return N_IN_LIST // 2 if np.mean(list(map(len, texts))) > LINE_LENGTH else N_IN_LIST

    def _card(
        self, now: Snapshot, row: int, guess: Guess | None, *, has_hints: bool = False
    ) -> Json:
        # Any hint on a blind row would pull the answer towards the model's, and void the proof.
        is_blind = bool(now.is_blind[row])
        card = self._summary(now, row) | {
            "cells": list(map(asdict, self._document.cells(row))),
            "is_blind": is_blind,
            "is_skipped": now.labels[row] is None and not now.is_open[row],
            "is_conflict": row in now.conflicts,
            "guess": None,
            "words": [],
            "reasons": [],
            "answers": [],
        }
        if card["is_conflict"] or card["label"] is not None:
            history = self._labeler.history()
            answers = history[history["row"] == row].drop_duplicates("author", keep="last")
            card["answers"] = [
                {
                    "author": author,
                    "label": label,
                    "time": None if pd.isna(time) else time.isoformat(),
                }
                for author, label, time in answers[["author", "label", "time"]].to_numpy()
                if isinstance(label, str | tuple)
            ]
        if has_hints and not is_blind:
            label = guess and guess.label
            if explanation := self._background.latest(self._advisor.explain, row, label, once=True):
                guess = guess or explanation.guess
                card["words"] = explanation.words
                card["reasons"] = [self._summary(now, other) for other in explanation.reasons]
            card["guess"] = guess and asdict(guess)
        return card

    def _summary(self, now: Snapshot, row: int) -> Json:
        text, image = self._document.summary(row)
        location = self._document.locate(row)
        label = now.labels[row]
        return {"row": row, "location": location, "label": label, "text": text, "image": image}


def as_answer(label: Any) -> Answer | None:
    """JSON has lists where an answer with several classes is a tuple."""
    return tuple(label) if isinstance(label, list) else label


def _phrases(words: str) -> tuple[str, ...]:
    """Split a search into its words, and the phrases in quotation marks."""
    return tuple(quoted or word for quoted, word in re.findall(r'"([^"]+)"|([^\s"]+)', words))
