"""The classifier that chooses for its user."""

from collections.abc import Hashable, Mapping
from copy import copy
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from csfm._base import (
    ClassPrior,
    Data,
    Floats,
    Indices,
    LabelsLike,
    Plan,
    RandomState,
    check_flag,
    check_integer,
    is_partitioned,
    list_some,
    measured,
    open_context,
    over_partitions,
    warn,
)
from csfm.auto._batches import learn_batch
from csfm.auto._classes import ClassNames
from csfm.auto._fitting import AutoBase
from csfm.auto._label_sets import read_label_sets
from csfm.auto._plan import (
    LARGEST_BLOCK,
)
from csfm.auto._sources import GuessColumns
from csfm.encoders import (
    Kind,
    Models,
    advise_on_images,
    advise_on_prose,
    count_rows,
    describe_columns,
    read_new_input,
    take,
)


class AutoClassifier(AutoBase):
    """A classifier for few labels that needs no tuning.

    It builds several views of the data without the labels (linear, smooth, neighbour graphs,
    clusters), fits the labels in each and in randomised trees, and weighs them all by how well they
    predict each label from the others.

    X may be a table (an array or a data frame, in any units, with categories, dates, prose, paths
    of images and missing cells), a sparse matrix of counts or tf-idf, or a list of texts, of paths
    or of sequences.

    Parameters
    ----------
    warm_start : bool, default=False
        Keep the views, so that fitting the same X again with more labels reuses them.
    max_rows : int or None, default=100_000
        The most rows that the views are built on, drawn at random; None is all of them. Time and
        memory grow about linearly with it. The other rows are predicted.
    class_weight : dict or "balanced", optional
        How much each class matters: its odds are multiplied by its weight. "balanced" weighs each
        class by the inverse of its share. The probabilities then no longer estimate frequencies.
    column_kinds : dict, optional
        Overrules what the columns that it names are taken for. ``TableEncoder`` lists the kinds.
    text_model, image_model : str, path, callable or a list of those, optional
        A pretrained model for the prose or the images: its name on the Hugging Face hub, its
        folder, or a function from a list of texts or paths to an array with a row for each.
    class_names : bool, list or dict, default=False
        For prose, let the classes' names count as weak labels: True for the labels as they are
        written, a list of all the classes, or a dict from each class to a few words about it. A
        named class needs no label, and y may be None. Without a ``text_model``, a name helps only
        if the texts use its words.
    guesses : column, list or dict, optional
        The columns of X that hold other sources' answers, such as those of an LLM, an old model or
        keyword rules. A dict maps each to the column of its confidence, or to None. A missing cell
        is no answer. The fit starts from the guesses, so y may be None, and learns from the labels
        how far to trust them.
    both_strands : bool, default=False
        Take DNA and its reverse complement for the same.
    unlabeled : "auto", None or a value of y, default="auto"
        What marks an unlabeled row. "auto" takes None, NaN or NA if y has any, and otherwise -1,
        unless y holds exactly -1 and +1.
    class_prior : array-like or dict, optional
        The class shares, if they are known. Otherwise they are estimated.
    n_threads : int, optional
        By default ``OMP_NUM_THREADS``, or else the cores that this process may use.
    memory_limit : int or str, optional
        Bytes, or text such as "512MB". By default half of the machine's memory.
    random_state : int, RandomState or Generator, optional
        With a seed, results are the same for any ``n_threads``.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted. With several labels a row, the names or the numbers of y's columns.
    transduction_ : ndarray
        For each training row, its label if it has one and otherwise its prediction.
    column_kinds_ : dict
        What each column was taken for, or why it is left out.
    view_weights_ : dict
        Each view's description and its weight, heaviest first. The weights add up to 1.
    reliability_ : dict
        With ``guesses``: for each source, and each class that it answers, the estimated share of
        those answers that are right.
    plan_ : Plan
        The plan that the fit followed.
    peak_memory_ : int
        The most bytes that the fit held.
    unlabeled_ : object
        The marker of unlabeled rows that was used.

    References
    ----------
    C. E. Rasmussen and C. K. I. Williams, "Gaussian Processes for Machine Learning" (2006), section
    5.4.2, for leave-one-out in closed form. D. H. Wolpert, "Stacked generalization", Neural
    Networks 5 (1992), for weighing models by held-out predictions.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> from csfm import AutoClassifier
    >>> X, truth = make_moons(400, noise=0.06, random_state=0)
    >>> y = np.where(np.arange(400) < 20, truth, -1)
    >>> model = AutoClassifier(random_state=0).fit(X, y)
    >>> model.score(X, truth) > 0.97
    True
    >>> model.suggest(3).shape
    (3,)
    """

    def __init__(
        self,
        *,
        warm_start: bool = False,
        max_rows: int | None = 100_000,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        column_kinds: Mapping[Any, Kind] | None = None,
        text_model: Models = None,
        image_model: Models = None,
        class_names: ClassNames = False,
        guesses: GuessColumns = None,
        both_strands: bool = False,
        unlabeled: Hashable = "auto",
        class_prior: ClassPrior = None,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.warm_start = warm_start
        self.max_rows = max_rows
        self.class_weight = class_weight
        self.column_kinds = column_kinds
        self.text_model = text_model
        self.image_model = image_model
        self.class_names = class_names
        self.guesses = guesses
        self.both_strands = both_strands
        self.unlabeled = unlabeled
        self.class_prior = class_prior
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.verbose = verbose

    def plan(
        self, X: Data, y: LabelsLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Plan:
        """Return how ``fit`` would go about these data, and the memory that it would hold.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As for ``fit``.

        Returns
        -------
        Plan
            Its ``n_rows`` is the number of rows that the views would be built on.
        """
        planner: AutoClassifier = clone(self)
        if is_partitioned(X):
            return planner._gather(X, y, sample_weight)[1].plan
        return planner._prepare(planner._read_input(X), y, sample_weight)[0].plan

    @measured
    def fit(
        self,
        X: Data,
        y: LabelsLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        suggested: bool = False,
    ) -> Self:
        """Fit on all rows of X, of which y labels some.

        Parameters
        ----------
        X : table, sparse matrix, or list of texts, paths or sequences
            The rows, labeled and unlabeled. A table may be a Dask array or frame.
        y : array-like of shape (n_rows,) or (n_rows, n_classes)
            Each row's class, or the marker of an unlabeled row. ``class_names`` or ``guesses`` may
            stand in. For several labels a row, a matrix of 0 and 1, with -1 or NaN where unknown.
        sample_weight : array-like of shape (n_rows,), optional
            How far each label is trusted, beside the others. A row of weight zero, labeled or not,
            is left out.
        suggested : bool, default=False
            Whether the labeled rows were chosen by ``suggest``. Such rows lie near the boundaries,
            and say little of the classes' shares. Otherwise the fit infers how they were chosen.

        Returns
        -------
        AutoClassifier
            This estimator.
        """
        self._start_fit()
        self._stream = self._first_rows = None
        check_flag("suggested", suggested)
        if is_partitioned(X):
            self._fit_partitions(X, y, sample_weight, suggested)
        else:
            job, labels = self._prepare(self._read_input(X), y, sample_weight)
            codes, _ = self._learn(job, labels, suggested, self._build_pool)
            self._finish_fit(labels, codes, job.X)
        return self

    @measured
    def partial_fit(
        self,
        X: Data,
        y: LabelsLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch, after any ``fit`` or earlier batches.

        On average a batch costs by its size, and the model stays within ``memory_limit``.

        Parameters
        ----------
        X : table, sparse matrix, or list of texts, paths or sequences
            The batch's rows.
        y : array-like of shape (n_rows,), optional
            Their classes, which may be new, or the marker of an unlabeled row.
        classes : array-like, optional
            Classes to know of before any row is labeled with them.
        sample_weight : array-like of shape (n_rows,), optional
            As for ``fit``.

        Returns
        -------
        AutoClassifier
            This estimator. Its ``transduction_`` is that of the batch.
        """
        updated = copy(self)
        updated._first_rows = self._first_rows
        learn_batch(updated, X, y, classes, sample_weight)
        self.__dict__ = updated.__dict__
        return self

    @over_partitions
    def predict_proba(self, X: Data) -> Floats:
        """Return each row's probability of each class.

        Parameters
        ----------
        X : table, sparse matrix, or list of texts, paths or sequences
            Rows of the kind that the fit had.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``. With several labels a row, they do not add up to 1.
        """
        self._check_fitted()
        if hasattr(X, "columns") and hasattr(self, "feature_names_in_"):
            absent = [name for name in getattr(self, "reliability_", ()) if name not in X.columns]
            if absent:
                warn(f"X lacks the guesses {absent[0]!r}, so the predictions do without them.")
        X = read_new_input(self, X, self._encoder)
        probabilities = np.empty((count_rows(X), len(self.classes_)))
        with open_context(self) as context:
            block_bytes = min(LARGEST_BLOCK, context.memory_limit // 8)
            for block in self._blocks(self._encoder.row_bytes(X), block_bytes):
                probabilities[block] = self._probabilities(context, take(X, block))
        return self._answer_blank_rows(X, probabilities)

    def score(self, X: Data, y: LabelsLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy on the labeled rows of X.

        Parameters
        ----------
        X, y, sample_weight : array-like
            As for ``fit``. Unlabeled rows are left out.

        Returns
        -------
        float
            The share that is predicted rightly. With several labels, a row is right if all of its
            known cells are.
        """
        self._check_fitted()
        if not self._has_label_sets:
            return super().score(X, y, sample_weight)
        predicted = np.asarray(self.predict(X))
        truth = read_label_sets(y, len(predicted), sample_weight, self.classes_)
        if not (weights := truth.weights * truth.is_labeled).any():
            raise ValueError("y has no labeled row to score on.")
        is_right = ((predicted == truth.codes) | (truth.codes < 0)).all(axis=1)
        return float(np.average(is_right, weights=weights))

    def summary(self) -> str:
        """Say in plain words which views counted, and how well they predict the labels.

        Returns
        -------
        str
            A few lines of text.
        """
        self._check_fitted()
        lines, kinds = [], self.column_kinds_.values()
        if self._stream and self._has_streamed:
            n_rows, n_labeled = self._stream.n_rows, self._stream.n_labeled
            lines.append(f"Its batches have held {n_rows:,} rows, {n_labeled:,} of them labeled.")
        if self.view_weights_:
            lines.append(self._diagnostics.summary(self.view_weights_))
        for source, found in getattr(self, "reliability_", {}).items():
            rates = [f"{name}: {rate:.0%}" for name, rate in found.items()]
            lines.append(f"Estimated share of right guesses in {source!r}: {list_some(rates)}")
        if "prose" in kinds and not self.text_model:
            lines.append(advise_on_prose("text_model="))
        if "image" in kinds and not self.image_model:
            lines.append(advise_on_images("image_model="))
        return "\n".join(lines)

    def suggest(self, n: int = 10) -> Indices:
        """Return the unlabeled rows that are most worth labeling.

        Parameters
        ----------
        n : int, default=10
            How many. Fewer are returned if fewer are unlabeled, and never more than 3,000, or
            than half of ``memory_limit`` has room to compare.

        Returns
        -------
        ndarray of int
            Their positions in the training X, the best first.
        """
        self._check_fitted()
        if self._has_streamed:
            raise ValueError(
                "suggest chooses among the rows of a fit, and partial_fit has added more."
            )
        with open_context(self) as context:
            return self._diagnostics.suggest(check_integer("n", n, 0), context.memory_limit)

    @property
    def column_kinds_(self) -> dict[Any, str]:
        self._check_fitted()
        return describe_columns(self, self._encoder)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_label = True
        return tags

    def _find_blank_rows(self, X: Any) -> Indices:
        rows = self._encoder.find_blank_rows(X)
        if self._sources is not None and len(rows):
            return np.delete(rows, self._sources.votes(take(X, rows)).row)
        return rows

    def _describe_fit(self) -> list[str]:
        return [*([] if self._has_label_sets else super()._describe_fit()), self.summary()]
