"""What the page's requests do. Each is checked here, and then becomes one call of the labeler."""

import threading
from typing import Any

from csfm.labeling import Find, Finish, Labeler, similar_class
from csfm.page._advice import Json
from csfm.page._document import Document
from csfm.page._views import Views

MAX_NAME_LENGTH = 200


class Session:
    def __init__(self, labeler: Labeler, document: Document) -> None:
        self._labeler, self.document = labeler, document
        self._n_rows = len(labeler.labels_)
        self._views = Views(labeler, document)
        self._lock = threading.Lock()
        self._unticked_with: dict[frozenset[int], list[int]] = {}  # by the rows of a bulk answer
        self._offer_other_class()

    def act(self, request: Any) -> Json:
        """Do what the page asks, and return what it should show next."""
        match request:
            case {"action": "export"}:
                return {"exported": str(self.document.export())}
            case {"action": str()}:
                view = self._check_view(request.get("view", {}))
            case _:
                raise ValueError("The request names no action.")
        with self._lock:
            reply = {} if request["action"] == "view" else self._change(request)
            if reply.get("undone") and view.get("screen", "label") == "label":
                view["row"] = reply["undone"][0]
            return self._views.show(view) | reply

    def report(self) -> str:
        return self._labeler.report().to_html()

    def _change(self, request: Json) -> Json:
        labeler, reply = self._labeler, {}
        match request:
            case {"action": "label", "row": row, "label": label}:
                is_correction = request.get("is_correction") is True
                labeler.label(self._rows([row]), [self._answer(label)], settle=is_correction)
                self._views.answered.append(row)
            case {"action": "skip", "row": row}:
                labeler.skip(self._rows([row]))
                self._views.skipped.append(row)
            case {"action": "bulk", "rows": list(rows), "label": label, "wrong": list(wrong)}:
                reply = self._label_many(self._rows(rows), self._answer(label), self._rows(wrong))
            case {"action": "undo"}:
                reply = {"undone": self._undo()}
            case {"action": "keywords", "words": list(words)}:
                labeler.keywords = [str(word) for word in words]
                return {}
            case {"action": "add_class", "name": str(name)}:
                return self._add_class(self._spell(name), request.get("is_sure") is True)
            case {"action": "describe", "name": name, "description": str(description)}:
                labeler.add_class(self._known(name), " ".join(description.split()))
                return {}
            case {"action": "rename", "name": name, "new": str(new)}:
                return self._rename(self._known(name), new, request.get("is_sure") is True)
            case {"action": "reopen", "name": name}:
                labeler.reopen(self._known(name))
                self._views.outdate(discard=True)
            case {"action": "goal", "goal": goal}:
                labeler.goal = self._goal(goal)
                self._offer_other_class()
                self._views.outdate(discard=True)
            case _:
                raise ValueError("The request names no known action, or lacks one of its values.")
        self._views.outdate()
        return reply

    def _label_many(self, rows: list[int], label: str | list[str], wrong: list[int]) -> Json:
        # Since the list was shown, a row may have been drawn blind, or answered by someone else.
        labeler, labels = self._labeler, self._labeler.labels_
        withheld = {*labeler.blind_rows().tolist(), *labeler.conflicts().tolist()}
        taken = [row for row in rows if row not in withheld and labels[row] is None]
        if taken:
            labeler.label(taken, [label] * len(taken))
            self._views.answered += taken
            self._unticked_with[frozenset(taken)] = wrong
        self._views.unticked += wrong
        return {"n_taken": len(taken), "n_withheld": len(rows) - len(taken)}

    def _undo(self) -> list[int]:
        rows: list[int] = self._labeler.undo().tolist()
        if not rows:
            raise ValueError("You have no answer left to undo.")
        wrong = self._unticked_with.pop(frozenset(rows), [])
        self._views.unticked = [row for row in self._views.unticked if row not in wrong]
        return rows

    def _add_class(self, name: str, is_sure: bool) -> Json:
        if name not in self._labeler.classes:
            if not is_sure and (similar := similar_class(name, self._labeler.classes)):
                return {"similar": similar}
            self._labeler.add_class(name)
        return {"added": name}

    def _rename(self, name: str, typed: str, is_sure: bool) -> Json:
        new, others = self._spell(typed), [c for c in self._labeler.classes if c != name]
        if new == name:  # Only the case differs, which spelling would put back.
            new = " ".join(typed.split())
        if not is_sure and (similar := new if new in others else similar_class(new, others)):
            return {"similar": similar}
        if new != name:
            self._labeler.rename({name: new})
            self._views.outdate(discard=True)
        return {"renamed": new}

    def _goal(self, goal: Any) -> Finish | Find:
        match goal:
            case {"kind": "finish", "max_error": max_error, "delta": delta}:
                return Finish(max_error, delta)
            case {"kind": "find", "label": str(label), "recall": recall, "delta": delta}:
                return Find(self._spell(label), recall, delta)
        raise ValueError("The request names no goal.")

    def _offer_other_class(self) -> None:
        """A search needs a key for the rows that it does not seek."""
        labeler, goal = self._labeler, self._labeler.goal
        if isinstance(goal, Find):
            if goal.label not in labeler.classes:
                labeler.add_class(goal.label)
            if len(labeler.classes) == 1 and not labeler.multi_label:
                labeler.add_class(f"not {goal.label}")

    def _spell(self, name: str) -> str:
        if len(name) > MAX_NAME_LENGTH:
            raise ValueError(f"A class's name has at most {MAX_NAME_LENGTH} characters.")
        return self.document.spell(name)

    def _known(self, name: Any) -> str:
        if not isinstance(name, str) or name not in self._labeler.classes:
            raise ValueError(f"There is no class {name!r:.60}. It may have been renamed.")
        return name

    def _answer(self, label: Any) -> str | list[str]:
        if not self._labeler.multi_label:
            return self._known(label)
        if not isinstance(label, list):
            raise ValueError("An answer is a list of classes in this project.")
        return list(map(self._known, label))

    def _rows(self, rows: list[Any]) -> list[int]:
        for row in rows:
            if type(row) is not int or not 0 <= row < self._n_rows:
                raise ValueError(f"There is no row {row!r:.60}.")
        return list(dict.fromkeys(rows))

    def _check_view(self, view: Any) -> Json:
        if isinstance(view, dict):
            given: Json = {name: value for name, value in view.items() if value is not None}
            self._rows([given[name] for name in ("row", "like") if name in given])
            start = given.get("start", 0)
            guess = given.get("guess", [])
            texts = [given.get("words", ""), *(guess if isinstance(guess, list) else [guess])]
            if type(start) is int and start >= 0 and all(isinstance(text, str) for text in texts):
                return given
        raise ValueError("The request's view cannot be read.")
