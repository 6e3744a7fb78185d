"""The labeling loop, from no labels to a finished file with a guarantee."""

import getpass
import os
from collections.abc import Hashable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from csfm._base import (
    UNLABELED,
    Array,
    Data,
    Indices,
    LabelsLike,
    RandomState,
    State,
    Stored,
    check_flag,
    check_integer,
    draw_seed,
    find_unlabeled,
    silenced,
    warn,
)
from csfm.auto import AutoClassifier
from csfm.encoders import count_rows, read_training_input
from csfm.labeling._asking import Asking
from csfm.labeling._auditing import Audited, draw_audit
from csfm.labeling._explaining import Explaining
from csfm.labeling._goals import Find, Finish, Forecast, Goal
from csfm.labeling._model import Fitted, Refitter
from csfm.labeling._report import Report, make_report
from csfm.labeling._result import Result, make_result
from csfm.labeling._shares import estimate_shares
from csfm.labeling._spelling import read_answers, similar_class
from csfm.labeling._table import export_rows, has_no_word, import_rows, table_of
from csfm.project import DATA, EARLIER, Changes, Event, Project
from csfm.stats import Acceptance, check_delta, check_rate, check_share


class Labeler(Explaining, Stored):
    """Label a few rows, and have the rest labeled with a guarantee.

    Give it a goal, and label what ``suggest`` returns until ``is_done``. Without a goal,
    ``suggest`` and ``label`` only train a model, which ``audit`` and ``accept`` then test. The
    model is refitted when it is next needed. Rows are always positions in X.

    A labeler may be used from several threads. It can be copied, pickled, or kept with
    ``csfm.save``; each of those holds X and the answers, and does not write to the store.

    Parameters
    ----------
    X : table, sparse matrix or list
        Whatever ``AutoClassifier`` takes. It is not copied, and must not be changed.
    y : array-like of shape (n_rows,), optional
        The labels so far, with None, NaN or -1 for the other rows, as for ``AutoClassifier``.
    goal : Finish or Find, optional
        By default the store's, if it has one.
    store : path, optional
        The project's file, which is made if there is none. Each answer is on the disk before
        ``label`` returns, and follows its row when X is sorted, cut or grown. Several processes may
        use it at once.
    ids : array-like of shape (n_rows,), optional
        A name for each row. By default a row is known by a column of identifiers, if X has one, or
        else by its cells.
    author : str, optional
        Who answers; by default the user's login name. Authors are asked for different rows.
    overlap : float, default=0
        The share of the suggestions that repeat other authors' rows, to measure their agreement.
    multi_label : bool, default=False
        Whether an answer is a list of classes. Labels are then given back as tuples, and y may
        also be a table of 0 and 1 with a column for each class.
    classifier : AutoClassifier, optional
        Its settings are used, such as ``text_model``, ``guesses`` or ``memory_limit``.
    random_state : int, RandomState or Generator, optional
        With a seed, the same answers lead to the same suggestions and audits.

    Attributes
    ----------
    classifier_ : AutoClassifier
        Fitted to the training labels, which must hold two classes.
    labels_ : ndarray of objects
        Each row's given label, or None. Copies of a row share its label.
    classes : dict
        Every class, with its description.
    changes : Changes
        How X differs from the rows that the store saw last.
    is_done : bool
        Whether the goal is met, or with no goal whether every row is labeled.
    keywords : list of str
        The words that the page highlights. Like ``goal``, they can be assigned.

    References
    ----------
    Waudby-Smith and Ramdas, "Estimating means of bounded random variables by betting", 2024, give
    the kind of test that proves a goal. Angelopoulos, Bates, Candès, Jordan and Lei, "Learn then
    Test", 2021, and Candès, Ilyas and Zrnic, "Probably Approximately Correct Labels", 2025, pose
    the problem that ``accept`` solves.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from csfm import Finish, Labeler
    >>> X, truth = make_blobs(1000, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    >>> labeler = Labeler(X, goal=Finish(max_error=0.05), random_state=0)
    >>> while not labeler.is_done:
    ...     rows = labeler.suggest(10)
    ...     labeler.label(rows, truth[rows])
    >>> result = labeler.result()
    >>> bool(result.is_given.sum() < 150), bool((result.labels != truth).mean() <= 0.05)
    (True, True)
    """

    def __init__(
        self,
        X: Data,
        y: LabelsLike | None = None,
        *,
        goal: Goal | None = None,
        store: str | os.PathLike[str] | Project | None = None,
        ids: ArrayLike | None = None,
        author: str | None = None,
        overlap: float = 0.0,
        multi_label: bool = False,
        classifier: AutoClassifier | None = None,
        random_state: RandomState = None,
    ) -> None:
        if not isinstance(classifier, AutoClassifier | None):
            raise TypeError(f"classifier must be an AutoClassifier; got {classifier!r:.60}.")
        _check_goal(goal)
        check_flag("multi_label", multi_label)
        self.author, self.overlap = _check_author(author), check_rate("overlap", overlap)
        settings = AutoClassifier() if classifier is None else clone(classifier)
        seed = draw_seed(settings.random_state if random_state is None else random_state)
        with silenced():  # The first fit warns.
            checked, spec = read_training_input(clone(settings), X)
        # A list of texts is checked into a table of one column, and the model should take lists.
        given: Any = X
        is_list = getattr(X, "ndim", 1) == 1 and getattr(checked, "shape", ())[1:] == (1,)
        is_list = is_list and not hasattr(checked, "columns") and np.ndim(next(iter(given))) == 0
        rows = checked[:, 0].tolist() if is_list else checked

        # Among later answers, -1 is a class unless y or the settings use it as the marker.
        self._marker = None if settings.unlabeled == "auto" else settings.unlabeled
        if y is not None and not multi_label:
            _, is_unlabeled, marker = find_unlabeled(y, count_rows(rows), settings.unlabeled)
            self._marker = marker if is_unlabeled.any() else self._marker
        known = None if y is None else read_answers(y, count_rows(rows), multi_label, self._marker)
        self._model = Refitter(
            settings.set_params(unlabeled=None, random_state=seed), rows, multi_label
        )

        # The command hands over a project that is open on the file's own cells.
        self.project = (
            store if isinstance(store, Project) else Project(Path(store) if store else None)
        )
        with self.project.changing() as ledger:
            if not isinstance(store, Project):
                self.project.attach(table_of(rows, spec.kinds, ids))
            self._mark_blank_rows()
            if ledger.is_multi_label not in (None, multi_label):
                raise ValueError(
                    f"The project's answers were given with multi_label={not multi_label}."
                )
            if isinstance(settings.class_names, list | tuple | Mapping):
                for name in settings.class_names:
                    if name not in ledger.former_names:
                        self.add_class(name)
            if known is not None:
                self.project.note_data_labels(known)
            if goal:
                self.goal = goal
        if self.changes:
            warn(str(self.changes))

    @property
    def multi_label(self) -> bool:
        return self._model.is_multi_label

    @property
    def changes(self) -> Changes:
        return self.project.changes

    @property
    def labels_(self) -> Array:
        answers = self.project.answers()
        return answers.names(answers.codes)

    @property
    def classes(self) -> dict[Any, str]:
        with self.project.reading() as ledger:
            return dict(ledger.classes)

    @property
    def goal(self) -> Goal | None:
        return self._asking.goal

    @goal.setter
    def goal(self, goal: Goal | None) -> None:
        _check_goal(goal)
        with self.project.changing():
            if goal != self.goal:
                self.project.add("goal", self.author, **(vars(goal) if goal else {}))

    @property
    def keywords(self) -> list[str]:
        with self.project.reading() as ledger:
            return list(ledger.settings.get("keywords", ()))

    @keywords.setter
    def keywords(self, words: list[str]) -> None:
        self.project.add("settings", self.author, keywords=list(map(str, words)))

    @property
    def is_done(self) -> bool:
        return self._asking.is_done()

    def suggest(self, n: int = 10) -> Indices:
        """Return the rows to label next.

        Conflicts and reopened rows come first. With no labels the rows are typical ones that cover
        the data; later they are those that teach the model most, or that look for a new class. A
        goal also asks for the likeliest errors, and for rows drawn at random, which prove it.

        Parameters
        ----------
        n : int, default=10
            How many at most. There are none when the goal is met.

        Returns
        -------
        ndarray of int
            Positions in X. None is a copy of another. Skipped rows, and those that another author
            was last asked for, come only when nothing else leads to the goal.
        """
        n = check_integer("n", n, 0)
        return self._asking.suggest(n) if n else np.empty(0, dtype=np.int64)

    def label(
        self,
        rows: ArrayLike,
        answers: LabelsLike | Hashable,
        *,
        settle: bool = False,
        author: str | None = None,
    ) -> None:
        """Give rows their classes. An author's later answer replaces the earlier one.

        If authors disagree, the row is a conflict and trains nothing. The next answer settles it.

        Parameters
        ----------
        rows : int or array-like of int
            Positions in X.
        answers : array-like
            A class for each row, which may be a new one, or with ``multi_label`` a list of classes.
            None takes a row's label away.
        settle : bool, default=False
            Whether to overrule other authors at once.
        author : str, optional
            Who gave these answers, if not the labeler's author.
        """
        positions = self._check_rows(rows)
        column: Any = answers
        if np.ndim(rows) == 0 and (self.multi_label or np.ndim(column) == 0):
            column = [answers]
        if (
            isinstance(column, str)
            or not hasattr(column, "__len__")
            or len(column) != len(positions)
        ):
            raise ValueError(f"answers must hold one class for each of the {len(positions)} rows.")
        if len(positions) == 0:
            return
        labels = read_answers(column, len(positions), self.multi_label, self._marker)
        known = self.classes
        self._add("answer", positions, author, labels=labels, settle=bool(settle))
        for name in self.classes.keys() - known.keys():
            if isinstance(name, str) and (similar := similar_class(name, known)):
                warn(f"The new class {name!r} resembles {similar!r}. If it was a slip, rename it.")

    def skip(self, rows: ArrayLike, *, author: str | None = None) -> None:
        """Leave rows unanswered, and out of the suggestions. For a proof they count as wrong.

        Parameters
        ----------
        rows : int or array-like of int
            Positions in X.
        author : str, optional
            As for ``label``.
        """
        self._add("skip", self._check_rows(rows), author)

    def undo(self) -> Indices:
        """Take back this author's last call of ``label``, ``skip`` or ``reopen``.

        Returns
        -------
        ndarray of int
            Its rows. There are none if nothing is left to undo.
        """
        with self.project.changing() as ledger:
            calls = ledger.undoable[self.author]
            numbers = calls[-1][1] if calls else []
            if calls:
                self.project.add("undo", self.author)
            return self.project.answers().positions(numbers)

    def history(self) -> pd.DataFrame:
        """Return who answered what and when, the oldest answer first.

        Returns
        -------
        DataFrame
            Its columns are ``row``, ``label``, ``author`` and ``time``. Labels that came with the
            data have the author "(data)". Skips, undone answers and missing rows are left out.
        """
        return self.project.history()

    def conflicts(self) -> Indices:
        """Return the rows on which authors disagree.

        Returns
        -------
        ndarray of int
            Positions in X. ``history`` has each author's answer.
        """
        return np.flatnonzero(self.project.answers().is_conflict)

    def open_rows(self) -> Indices:
        """Return the rows that are neither labeled nor skipped.

        Returns
        -------
        ndarray of int
            Positions in X.
        """
        answers = self.project.answers()
        return np.flatnonzero(answers.is_open & ~answers.is_skipped)

    def blind_rows(self) -> Indices:
        """Return the unanswered rows that were drawn at random, whose guess nobody may be shown.

        Returns
        -------
        ndarray of int
            Positions in X.
        """
        return self._asking.blind_rows()

    def add_class(self, name: Hashable, description: str | None = None) -> None:
        """Offer a class before any row has it, or describe a known one.

        Parameters
        ----------
        name : str or int
        description : str, optional
            A line for the people who label.
        """
        name = self._check_name(name)
        with self.project.changing() as ledger:
            if name not in ledger.classes or description not in (None, ledger.classes[name]):
                self.project.add("class", self.author, name=name, description=description)

    def rename(self, names: Mapping[Any, Any]) -> None:
        """Rename classes. A goal or an audit goes on as if they had always had these names.

        Parameters
        ----------
        names : dict
            From each old name to the new. Onto a known class, it merges the two for good.
        """
        pairs = [[self._known(old), self._check_name(new)] for old, new in names.items()]
        self.project.add("rename", self.author, pairs=pairs)

    def reopen(self, name: Hashable) -> Indices:
        """Take a class's answers away and ask for those rows again, so as to split it.

        Parameters
        ----------
        name : a class

        Returns
        -------
        ndarray of int
            Its rows.
        """
        with self.project.changing():
            answers = self.project.answers()
            rows = np.flatnonzero(answers.members([self._known(name)])[answers.codes, 0])
            self._add("reopen", rows[answers.turns[rows] != 0], None)
        return rows

    def remaining(self, max_error: float | None = None) -> Forecast:
        """Forecast how many more labels the goal needs. Early forecasts tend to be too high.

        Parameters
        ----------
        max_error : float, optional
            Forecast for ``Finish(max_error)`` instead. With no goal it is 0.05.

        Returns
        -------
        Forecast
            A whole number, which ``print`` puts in a sentence.
        """
        goal = self.goal or Finish()
        return self._asking.forecast(goal if max_error is None else Finish(max_error, goal.delta))

    def forecasts(self) -> list[tuple[int, int]]:
        """Return the forecasts that were made on the way.

        Returns
        -------
        list of (int, int)
            The labels that had been given, and about how many more were then needed.
        """
        with self.project.reading() as ledger:
            return sorted(ledger.forecasts.items())

    def result(self) -> Result:
        """Return every row's final label, and what is proved of them.

        Returns
        -------
        Result
            ``print`` gives its statement.
        """
        return make_result(self._asking)

    def shares(self, delta: float = 0.05) -> pd.DataFrame:
        """Estimate each class's share of all the rows, from a goal's or an audit's random draws.

        Counting the final labels would miss the rows that wrong guesses hide. Until rows have been
        drawn, the intervals allow every unlabeled row to have any class.

        Parameters
        ----------
        delta : float, default=0.05
            About the chance that an interval misses its class's share.

        Returns
        -------
        DataFrame
            Indexed by class, with the columns ``estimate``, ``low`` and ``high``.
        """
        return estimate_shares(self._asking, check_delta(delta))

    def report(self) -> Report:
        """Return the statement, the shares, each class's quality and the authors' agreement.

        Returns
        -------
        Report
            With ``to_html()`` and ``to_dict()``.
        """
        return make_report(self._asking)

    def keep(self, store: str | os.PathLike[str]) -> None:
        """Write the answers so far to a new store, and keep later ones there.

        Parameters
        ----------
        store : path
        """
        self.project.move_to(Path(store))

    def audit(
        self,
        n: int,
        *,
        max_error: float = 0.05,
        delta: float = 0.05,
        random_state: RandomState = None,
    ) -> Indices:
        """Freeze the model, and draw unlabeled rows at random to test it on.

        A second call enlarges the audit. If the training labels have changed, it instead ends the
        audit and begins one of the new model. Either way it is another look, and is paid for: the
        first call uses 90% of ``delta``, the second at most 2.5%, and later ones less.

        Parameters
        ----------
        n : int
            How many rows to draw. Fewer are returned if fewer are left, or if some are copies. An
            audit grows in steps of half its size, so an enlargement is rounded up to the next step.
        max_error : float, default=0.05
            The ``max_error`` at which a new audit accepts the most. Any other stays valid.
        delta : float, default=0.05
            The ``delta`` with which ``result`` accepts rows.
        random_state : int, RandomState or Generator, optional
            By default the labeler's.

        Returns
        -------
        ndarray of int
            Positions in X. Label them all, without looking at the predictions. Their answers test
            the model, and do not train it.
        """
        terms = check_integer("n", n, 1), check_share("max_error", max_error), check_delta(delta)
        seed = self._model.seed if random_state is None else draw_seed(random_state)
        return draw_audit(self.project, self._model, self.author, *terms, seed)

    def end_audit(self) -> None:
        """Let the audit's answers train the model. ``accept`` then needs a new audit."""
        with self.project.changing() as ledger:
            if ledger.open_audit:
                self.project.add("end_audit", self.author)

    def accept(
        self, max_error: float = 0.05, delta: float = 0.05, *, label: Hashable = None
    ) -> Acceptance:
        """Return as many unlabeled rows as the audit shows to need no review.

        With probability ``1 - delta``, at most a share ``max_error`` of these very rows have a
        wrong label. That holds however the training labels were chosen, and for every
        ``max_error`` at once. It assumes only that the audit's answers are right. If the audit
        shows that a class is being missed, the rows that may hide it are held back.

        Parameters
        ----------
        max_error : float, default=0.05
        delta : float, default=0.05
            The chance that the guarantee fails.
        label : a class, optional
            Accept only rows predicted as this class, with a precision of ``1 - max_error``.

        Returns
        -------
        Acceptance
            Its ``rows`` and ``labels``, which are those of the frozen model.
        """
        max_error, delta, only = check_share("max_error", max_error), check_delta(delta), None
        if label is not None:
            name = self._known(label)
            with self.project.reading() as ledger:
                only = ledger.code_of((name,) if self.multi_label else name)
        return Audited.of(self.project).accept(max_error, delta, only)

    def error_bound(self, delta: float = 0.05) -> float:
        """Bound the frozen model's error on all the unlabeled rows.

        Parameters
        ----------
        delta : float, default=0.05
            The chance that the bound is wrong.

        Returns
        -------
        float
            At most this share of them is predicted wrongly.
        """
        return Audited.of(self.project).error_bound(check_delta(delta))

    def recall_bound(self, label: Hashable, delta: float = 0.05) -> float:
        """Bound the frozen model's recall of one class on the unlabeled rows.

        Parameters
        ----------
        label : a class
        delta : float, default=0.05
            The chance that the bound is wrong.

        Returns
        -------
        float
            At least this share of the class's unlabeled rows is predicted as it.
        """
        return Audited.of(self.project).recall_bound(self._known(label), check_delta(delta))

    def __repr__(self) -> str:
        codes = self.project.answers().codes
        return f"<Labeler: {np.count_nonzero(codes != UNLABELED):,} of {len(codes):,} rows labeled>"

    @property
    def _asking(self) -> Asking:
        return Asking(self.project, self._model, self.author, self.overlap)

    def _add(self, kind: str, rows: Indices, author: str | None, **fields: Any) -> None:
        author = self.author if author is None else _check_author(author)
        if len(rows):
            self.project.add(kind, author, rows=self.project.numbers[rows].tolist(), **fields)

    def _mark_blank_rows(self) -> None:
        names = self.project.ledger.hashes.content_columns
        self.project.mark_blank(partial(has_no_word, self._model.X, names))

    def _check_name(self, name: Any) -> Any:
        if (checked := read_answers([name], 1, False, self._marker)[0]) is None:
            raise ValueError(f"{name!r} means no label, and cannot name a class.")
        return checked

    def _known(self, name: Any) -> Any:
        classes = list(self.classes)
        if name not in classes:
            raise ValueError(f"{name!r} is not one of the classes {classes}.")
        return classes[classes.index(name)]

    def _renamed(self) -> State:
        with self.project.reading():
            fit, answers, events = self._model.latest, self.project.answers(), self.project.events
            return {
                "X": self._model.X,
                "settings": self._model.settings,
                "marker": self._marker,
                "author": self.author,
                "overlap": self.overlap,
                "multi_label": self.multi_label,
                "events": list(map(tuple, events)),
                "numbers": self.project.numbers,
                "fitted": fit.classifier if fit and not fit.count_changes(answers) else None,
            }

    def _export_state(self) -> State:
        return self._renamed() | {"X": export_rows(self._model.X)}

    def _import_state(self, state: State) -> None:
        X, settings, numbers = import_rows(state["X"]), state["settings"], state["numbers"]
        self._model, self._marker = Refitter(settings, X, state["multi_label"]), state["marker"]
        self.author, self.overlap = _check_author(state["author"]), state["overlap"]
        events = [Event(*event) for event in state["events"]]
        if numbers is None:  # Format version 2 knew its rows by their positions.
            self.project = Project()
            with silenced():
                kinds = read_training_input(clone(settings), X)[1].kinds
            self.project.attach(table_of(X, kinds, None))
            events = self.project.events + events
            numbers = self.project.numbers
        self.project = Project(None, events)
        if len(numbers) != count_rows(X) or not 0 <= numbers.min() <= numbers.max() < len(
            self.project.ledger.states
        ):
            raise ValueError("its rows do not match its answers")
        self.project.use_rows(numbers)
        self._mark_blank_rows()
        if fitted := state["fitted"]:
            answers = self.project.answers()
            self._model.latest = Fitted.of(fitted, answers, answers.training_codes)


def _check_goal(goal: object) -> None:
    if not isinstance(goal, Finish | Find | None):
        raise TypeError(f"goal must be Finish(...), Find(...) or None; got {goal!r:.60}.")


def _check_author(author: str | None) -> str:
    if author is None:
        with suppress(KeyError, OSError, ImportError):  # A container's user may have no name.
            return getpass.getuser()
        return "user"
    if not isinstance(author, str) or author.strip() in ("", DATA, EARLIER):
        raise ValueError(f"author must be a name; got {author!r:.60}.")
    return author.strip()
