"""The labeling loop, from no labels to rows that are accepted with a guarantee."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from csfm._base.arrays import (
    Array,
    Codes,
    Data,
    Floats,
    Indices,
    LabelsLike,
    RandomState,
    row_slices,
)
from csfm._base.labels import UNLABELED, find_classes, find_unlabeled
from csfm._base.memory import read_memory_limit
from csfm._base.state import State, Stored
from csfm._base.threads import single_threaded_blas
from csfm._base.validation import check_integer, draw_seed
from csfm._base.warnings import FitWarning, silenced
from csfm.auto import AutoClassifier
from csfm.auto._classifier import EmbeddedRows
from csfm.auto._reasons import find_reasons, rank_mistakes
from csfm.auto._suggest import suggest_first
from csfm.certificates._tails import check_delta
from csfm.encoders._encoding import count_rows, take
from csfm.encoders._inputs import read_training_input
from csfm.labeling._answers import Answers
from csfm.labeling._audit import Acceptance, Audit
from csfm.labeling._importance import measure_importances
from csfm.labeling._progress import Progress, count_recent
from csfm.labeling._stored_rows import export_rows, import_rows

MAX_COMPARED = 5000


class Labeler(Stored):
    """Label a few rows, and find the others whose predicted labels need no review.

    ``suggest`` and ``label`` train a model, from no labels if need be. ``audit`` then freezes it
    and draws rows to test it on, and ``accept`` turns their answers into a guarantee. The model is
    refitted only when it is next needed. A labeler can be copied, pickled, or kept with
    ``csfm.save``; each of those holds X.

    Parameters
    ----------
    X : table, sparse matrix or list
        Whatever ``AutoClassifier`` takes. It is not copied, and must not be changed.
    y : array-like of shape (n_rows,), optional
        The labels so far, with None, NaN or -1 for the other rows, as for ``AutoClassifier``.
    classifier : AutoClassifier, optional
        Its settings are used, such as ``text_model``, ``unlabeled`` or ``memory_limit``.
    random_state : int, RandomState or Generator, optional
        With a seed, the same answers lead to the same suggestions and audits.

    Attributes
    ----------
    classifier_ : AutoClassifier
        Fitted to the training labels, which must hold two classes.
    labels_ : ndarray of objects
        Each row's given label, or None. The audit's answers are among them.

    References
    ----------
    Angelopoulos, Bates, Candès, Jordan and Lei, "Learn then Test", 2021, and Candès, Ilyas and
    Zrnic, "Probably Approximately Correct Labels", 2025, pose the problem that ``accept`` solves.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from csfm import Labeler
    >>> X, truth = make_blobs(1000, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    >>> labeler = Labeler(X, random_state=0)
    >>> for _ in range(2):
    ...     rows = labeler.suggest(10)
    ...     labeler.label(rows, truth[rows])
    >>> rows = labeler.audit(200)
    >>> labeler.label(rows, truth[rows])
    >>> result = labeler.accept(max_error=0.05, delta=0.1)
    >>> len(result.rows)
    780
    """

    _stored_as = {
        name: f"_{name}"
        for name in ("X", "settings", "marker", "answers", "fitted", "fitted_codes")
    }
    _caches = ("_views",)

    def __init__(
        self,
        X: Data,
        y: LabelsLike | None = None,
        *,
        classifier: AutoClassifier | None = None,
        random_state: RandomState = None,
    ) -> None:
        if not isinstance(classifier, AutoClassifier | None):
            raise TypeError(f"classifier must be an AutoClassifier; got {classifier!r:.60}.")
        settings = AutoClassifier() if classifier is None else clone(classifier)
        seed = draw_seed(settings.random_state if random_state is None else random_state)
        with silenced():  # The first fit warns.
            checked = read_training_input(clone(settings), X)[0]
        # A list of texts is checked into a table of one column, and the model should take lists.
        given: Any = X
        is_list = getattr(X, "ndim", 1) == 1 and getattr(checked, "shape", ())[1:] == (1,)
        is_list = is_list and not hasattr(checked, "columns") and np.ndim(next(iter(given))) == 0
        self._X = checked[:, 0].tolist() if is_list else checked
        self._answers = Answers.empty(count_rows(checked))
        self._fitted: AutoClassifier | None = None
        self._fitted_codes: Codes | None = None

        # Among later answers, -1 is a class unless y or the settings use it as the marker.
        self._marker = None if settings.unlabeled == "auto" else settings.unlabeled
        if y is not None:
            values, is_unlabeled, marker = find_unlabeled(
                y, count_rows(checked), settings.unlabeled
            )
            self._marker = marker if is_unlabeled.any() else self._marker
            # The order of the rows says nothing of which labels are the latest.
            rows = np.random.default_rng(seed).permutation(np.flatnonzero(~is_unlabeled))
            self.label(rows, values[rows])
            self._answers.n_initial = len(rows)
        self._settings = settings.set_params(warm_start=True, unlabeled=None, random_state=seed)

    @property
    def labels_(self) -> Array:
        return self._answers.names(self._answers.codes)

    @property
    def classifier_(self) -> AutoClassifier:
        codes = self._answers.training_codes
        if self._fitted is None or not np.array_equal(codes, np.asarray(self._fitted_codes)):
            if _count_classes(codes) < 2:
                raise NotFittedError(
                    "There is no model until the training labels hold two classes. Label the rows "
                    "that suggest() returns."
                )
            self._fitted, self._fitted_codes = self._fit(codes), codes
        return self._fitted

    def suggest(self, n: int = 10) -> Indices:
        """Return the unlabeled rows that are most worth labeling.

        With no labels they are typical rows that cover the data, and with one class they are
        unlike the labeled rows. After that, most are those that would settle the most doubt, and
        some keep looking for classes that have no label.

        Parameters
        ----------
        n : int, default=10
            How many. Fewer are returned only if fewer are left.

        Returns
        -------
        ndarray of int
            Positions in X, the best first. None is skipped or in the audit.
        """
        answers, seed = self._answers, self._settings.random_state
        is_free, codes = answers.may_be_suggested, answers.training_codes
        n = min(check_integer("n", n, 0), int(is_free.sum()))
        if n == 0:
            return np.empty(0, dtype=np.int64)
        if _count_classes(codes) < 2:
            pool = self._embed()
            choose = partial(suggest_first, pool.rows, pool.features, codes != UNLABELED)
        else:
            choose = partial(self.classifier_._diagnostics.suggest)
        limit = read_memory_limit(self._settings.memory_limit)
        with single_threaded_blas():  # so that the picks do not depend on the threads
            rows = choose(count=n, limit=limit, is_free=is_free)
        is_free[rows] = False  # The model offers only so many, and the rest come at random.
        others = np.random.default_rng(seed).choice(np.flatnonzero(is_free), n - len(rows), False)
        return np.concatenate([rows, others])

    def label(self, rows: ArrayLike, answers: LabelsLike | Hashable) -> None:
        """Give rows their classes. A later answer replaces an earlier one.

        The answers for an open audit's rows test the model, and all others train it.

        Parameters
        ----------
        rows : int or array-like of int
            Positions in X.
        answers : array-like
            A class for each row, which may be a new one. None takes a row's label away.
        """
        positions = self._check_rows(rows)
        column: Any = answers
        if np.ndim(rows) == 0 and np.ndim(column) == 0:
            column = [answers]
        if np.ndim(column) == 0 or len(column) != len(positions):
            raise ValueError(f"answers must hold one class for each of the {len(positions)} rows.")
        values, is_unlabeled, _ = find_unlabeled(column, len(positions), self._marker)
        names = np.full(len(positions), None, dtype=object)
        if not is_unlabeled.all():
            classes, codes = find_classes(values[~is_unlabeled])
            names[~is_unlabeled] = classes[codes]
        self._answers.record(positions, names.tolist())

    def skip(self, rows: ArrayLike) -> None:
        """Never suggest these rows again. In an audit, a row with no answer counts as wrong.

        Parameters
        ----------
        rows : int or array-like of int
            Positions in X.
        """
        self._answers.is_skipped[self._check_rows(rows)] = True

    def progress(self) -> Progress:
        """Say what the latest labels changed, and whether more are likely to help.

        Returns
        -------
        Progress
            From a comparison with a model that is fitted without those labels.
        """
        answers, codes = self._answers, self._answers.training_codes
        labeled = np.flatnonzero(codes != UNLABELED)
        n_recent, earlier = count_recent(len(labeled)), codes.copy()
        earlier[labeled[np.argsort(-answers.turns[labeled])[:n_recent]]] = UNLABELED
        found, counts = np.unique(codes[labeled], return_counts=True)
        changed = confidence = None
        if len(found) > 1 and len(rows := self._sample(np.flatnonzero(codes == UNLABELED))):
            confidence = float(self._probabilities(rows).max(axis=1).mean())
            if _count_classes(earlier) > 1:
                before = self._fit(earlier).transduction_[rows]
                changed = float(np.mean(before != self.classifier_.transduction_[rows]))
        return Progress(
            counts=dict(zip(answers.names(found), counts.tolist(), strict=True)),
            n_recent=n_recent,
            new_classes=answers.names(np.setdiff1d(found, earlier)).tolist(),
            changed=changed,
            confidence=confidence,
        )

    def doubtful(self, n: int = 10) -> Indices:
        """Return the training labels that are likeliest to be mistakes.

        Parameters
        ----------
        n : int, default=10
            How many at most.

        Returns
        -------
        ndarray of int
            Positions in X, the likeliest mistake first. Each label is judged by a prediction from
            the others. With fewer than two classes there is none.
        """
        n = check_integer("n", n, 0)
        if _count_classes(self._answers.training_codes) < 2:
            return np.empty(0, dtype=np.int64)
        return rank_mistakes(self.classifier_)[:n]

    def reasons(self, row: int, n: int = 3) -> Indices:
        """Return the labeled rows that most decided a row's predicted class.

        Parameters
        ----------
        row : int
            A position in X. If it is labeled, its own label is not among the reasons.
        n : int, default=3
            How many at most.

        Returns
        -------
        ndarray of int
            Positions in X of rows labeled with that class, the strongest reason first.
        """
        return self._reasons([check_integer("row", row, 0)], check_integer("n", n, 0))[0]

    def importances(self, n: int = 10) -> dict[Any, float]:
        """Return the columns, or for prose the words, that matter most to the model.

        Parameters
        ----------
        n : int, default=10
            How many at most.

        Returns
        -------
        dict
            From a column's name or position, or a word in quotation marks, to how much probability
            moves in the mean row when the column is shuffled or the word deleted. Largest first.
        """
        n = check_integer("n", n, 0)
        rows = self._sample(np.arange(len(self._answers.codes)))
        return measure_importances(self.classifier_, take(self._X, rows), n)

    def audit(
        self, n: int, *, max_error: float = 0.05, random_state: RandomState = None
    ) -> Indices:
        """Freeze the model, and draw unlabeled rows at random to test it on.

        A second call enlarges the audit. If the training labels have changed, it instead ends the
        audit and begins one of the new model. Either way it is another look, and is paid for: the
        first call uses 90% of ``delta``, the second at most 2.5%, and later ones less.

        Parameters
        ----------
        n : int
            How many rows to draw. Fewer are returned only if fewer are left. An audit grows in
            steps of half its size, so an enlargement is rounded up to the next step.
        max_error : float, default=0.05
            The ``max_error`` at which a new audit accepts the most. Any other stays valid.
        random_state : int, RandomState or Generator, optional
            By default the labeler's.

        Returns
        -------
        ndarray of int
            Positions in X. Label them all, without looking at the predictions.
        """
        n, max_error = check_integer("n", n, 1), _check_max_error(max_error)
        seed = draw_seed(self._settings.random_state if random_state is None else random_state)
        answers = self._answers
        if not np.any(answers.codes == UNLABELED):
            raise ValueError("Every row is labeled, so there is nothing to audit.")
        audit = answers.open_audit if answers.is_audit_current else self._freeze(max_error)
        answers.start_audit(audit.enlarged(n, seed))
        return answers.drawn[len(audit.drawn) :].copy()

    def end_audit(self) -> None:
        """Let the audit's answers train the model. ``accept`` then needs a new audit."""
        self._answers.end_audit()

    def accept(
        self, max_error: float = 0.05, delta: float = 0.05, *, label: Hashable = None
    ) -> Acceptance:
        """Return as many unlabeled rows as the audit shows to need no review.

        With probability ``1 - delta``, at most a share ``max_error`` of these very rows have a
        wrong label. That holds however the training labels were chosen, and for every
        ``max_error`` at once. It assumes only that the audit's answers are right.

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
        only = None if label is None else self._code_of(label)
        return self._answers.accept(_check_max_error(max_error), check_delta(delta), only)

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
        return self._answers.open_audit.error_bound(self._answers.codes, check_delta(delta))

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
        answers = self._answers
        return answers.open_audit.recall_bound(
            answers.codes, self._code_of(label), check_delta(delta)
        )

    def __repr__(self) -> str:
        codes = self._answers.codes
        return f"<Labeler: {np.count_nonzero(codes != UNLABELED):,} of {len(codes):,} rows labeled>"

    def _export_state(self) -> State:
        return super()._export_state() | {"X": export_rows(self._X)}

    def _import_state(self, state: State) -> None:
        super()._import_state(state | {"X": import_rows(state["X"])})

    def _freeze(self, max_error: float) -> Audit:
        """Predict the unlabeled rows with a model of all the answers, and rank them."""
        answers = self._answers
        if _count_classes(answers.codes) > 1:
            answers.end_audit()
        classifier, rows = self.classifier_, np.flatnonzero(answers.codes == UNLABELED)
        predicted, confidence = np.empty(len(rows), dtype=np.int32), np.empty(len(rows))
        codes = answers.code_classes(classifier.classes_.tolist())
        for block in row_slices(len(rows)):
            probabilities = self._probabilities(rows[block])
            predicted[block] = codes[probabilities.argmax(axis=1)]
            confidence[block] = probabilities.max(axis=1)
        order = np.argsort(-confidence, kind="stable")
        return Audit(rows[order], predicted[order], rows[:0], max_error, answers.n_audits + 1, 0)

    def _fit(self, codes: Codes) -> AutoClassifier:
        """Each fit is a new object, so a model that the user holds never changes."""
        with self._lending_views() as classifier, silenced(FitWarning):
            classifier._were_suggested = self._answers.were_suggested
            return classifier.fit(self._X, self._answers.names(codes))

    def _embed(self) -> EmbeddedRows:
        with self._lending_views() as classifier:
            return classifier._prepare_views(self._X)

    @contextmanager
    def _lending_views(self) -> Iterator[AutoClassifier]:
        """Yield an unfitted classifier that keeps its label-free views here."""
        classifier = clone(self._settings)
        classifier._kept = vars(self).pop("_views", (None, None))
        yield classifier
        self._views = vars(classifier).pop("_kept")

    def _probabilities(self, rows: Sequence[int] | Indices) -> Floats:
        probabilities: Floats = self.classifier_.predict_proba(take(self._X, np.asarray(rows)))
        return probabilities

    def _reasons(self, rows: Sequence[int], n: int) -> list[Indices]:
        classifier, positions = self.classifier_, self._check_rows(rows)
        if "_views" not in vars(self):
            self._embed()
        predicted = self._probabilities(positions).argmax(axis=1)
        return find_reasons(classifier, self._views[1], self._X, positions, predicted, n)

    def _sample(self, rows: Indices) -> Indices:
        return np.random.default_rng(self._settings.random_state).permutation(rows)[:MAX_COMPARED]

    def _check_rows(self, rows: ArrayLike) -> Indices:
        positions, n_rows = np.atleast_1d(rows), len(self._answers.codes)
        if positions.size and not (
            positions.ndim == 1
            and positions.dtype.kind in "iu"
            and 0 <= positions.min() <= positions.max() < n_rows
        ):
            raise ValueError(
                f"rows must be positions in X, from 0 to {n_rows - 1}; got {rows!r:.60}."
            )
        return positions.astype(np.int64).ravel()

    def _code_of(self, label: Any) -> int:
        if label not in self._answers.classes:
            raise ValueError(f"{label!r} is not one of the classes {self._answers.classes}.")
        return self._answers.classes.index(label)


def _count_classes(codes: Codes) -> int:
    return len(np.unique(codes[codes != UNLABELED]))


def _check_max_error(max_error: object) -> float:
    if not (isinstance(max_error, Real) and 0 < float(max_error) < 1):
        raise ValueError(
            f"max_error must lie strictly between 0 and 1: pass 0.05 for 5%; got {max_error!r}."
        )
    return float(max_error)
