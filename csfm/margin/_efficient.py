"""Efficient semisupervised psi-learning."""

from collections.abc import Hashable
from typing import Any, Literal, get_args

from sklearn.base import BaseEstimator, is_classifier

from csfm._base import ClassPrior, RandomState, check_integer
from csfm._native.margin import MAX_ITERATIONS
from csfm.margin._estimator import KernelName, RecipeName, SolverName
from csfm.margin._stream import StreamingEstimator

StartName = Literal["auto", "tsvm", "svm", "ssvm", "spsi"]


class EfficientMarginClassifier(StreamingEstimator):
    """Efficient large-margin semisupervised learning (Wang, Shen and Pan, 2009).

    With two classes it estimates each unlabeled row's class probability from an initial classifier,
    fits psi-learning to the labels and those probabilities, and repeats [1]_. Three or more classes
    are fitted as one joint model, under a smooth form of the same loss.

    Parameters
    ----------
    init : {"auto", "tsvm", "svm", "ssvm", "spsi"} or classifier, default="auto"
        The initial classifier. "auto" is a smooth TSVM that takes in the unlabeled rows by degrees,
        or "tsvm" with ``recipe="paper"``. After that smooth start, a linear fit is averaged with
        logistic regression on the labels, which guards it on noisy rows. An estimator keeps its
        own arguments, such as its costs. It is cloned and fitted to the labeled rows, or to all if
        it is semisupervised; wrap a fitted one in ``sklearn.frozen.FrozenEstimator``.
    kernel : {"linear", "rbf", "precomputed"}, default="linear"
        With "precomputed", X holds kernel values against all the training rows.
    gamma : float, optional
        The RBF kernel is exp(-gamma d^2). By default, 1 / (2 x the median d^2); with
        ``standardize=False``, the "scale" of ``SVC``.
    C : float, default=1.0
        The weight of one labeled row. The unlabeled rows together weigh as much as the labeled;
        in binary tasks, more if there are over 1,000 for each label.
    standardize : bool, default=True
        Whether to scale dense columns to unit variance, and the kernel to a top eigenvalue of 1 a
        row, so that one C suits all data. Far outliers are then set aside, and sparse counts are
        weighted as tf-idf.
    solver : {"auto", "smo", "cd", "quadprog"}, default="auto"
        ``plan`` tells what "auto" chooses. The others solve binary problems, so they fit several
        classes one against the rest: SMO on a kernel matrix, coordinate descent on the columns or
        on Nyström features, or the quadprog package.
    tol : float, default=1e-3
        SMO's tolerance on f. The other solvers stop at a relative precision in proportion to it.
    max_iter : int, default=50
        The most iterations of Algorithm 1. The joint model takes up to 20 steps for each.
    recipe : {"default", "paper"}, default="default"
        "paper" is the method as published, without any of csfm's departures from it.
    unlabeled : "auto", None or a value of y, default="auto"
        What marks an unlabeled row: by default missing values if y has any, and otherwise -1.
    class_prior : array-like or dict, optional
        The class shares, if known, in place of those that the labels suggest. They guide the fit
        of the unlabeled rows, and have no effect with ``recipe="paper"``.
    n_threads : int, optional
        By default ``OMP_NUM_THREADS``, or all usable cores. The result does not depend on it.
    memory_limit : int or str, optional
        Bytes, or text such as "512MB". By default half of the machine's memory.
    random_state : int, RandomState or Generator, optional
        Seeds the subsamples of fits with over 20,000 unlabeled rows, or a tight memory limit.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    transduction_ : ndarray of shape (n_rows,)
        Each training row's label: as given, or predicted.
    coef_, intercept_ : ndarray
        The linear model on the columns as given. Like the four below, they have one entry for each
        function: one for two classes, and otherwise one a class. A joint model has one cost, which
        every class reports.
    costs_ : list of ndarray
        The cost of each iterate that was kept.
    n_iter_ : ndarray
        The number of those iterates.
    gap_ : ndarray
        The duality gap of the problem that gave the final iterate, in the units of the cost.
    stop_reason_ : list of str
        "signs settled", "cost settled", "iteration cap", or "solved" for an SVM; or "cost rose" or
        "collapsed" (to one class), when the last iterate was dropped.
    plan_ : Plan
        The strategy that the fit followed.
    peak_memory_ : int
        The most bytes that it held.
    solver_ : {"lbfgs", "smo", "cd", "newton", "quadprog"}
        "lbfgs" fits the joint model, and the others binary tasks.
    gamma_ : float or None
        The RBF kernel's gamma.
    idf_ : ndarray or None
        Each column's inverse document frequency, if the rows were read as counts of terms.

    References
    ----------
    .. [1] J. Wang, X. Shen and W. Pan, "On Efficient Large Margin Semisupervised Learning: Method
       and Theory", Journal of Machine Learning Research 10 (2009).

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_breast_cancer
    >>> from csfm import EfficientMarginClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> few = np.where(np.arange(len(y)) % 28 == 0, y, -1)
    >>> model = EfficientMarginClassifier().fit(X, few)
    >>> bool(np.mean(model.transduction_ == y) > 0.9)
    True
    """

    def __init__(
        self,
        init: StartName | BaseEstimator = "auto",
        *,
        kernel: KernelName = "linear",
        gamma: float | None = None,
        C: float = 1.0,
        standardize: bool = True,
        solver: SolverName = "auto",
        tol: float = 1e-3,
        max_iter: int = 50,
        recipe: RecipeName = "default",
        unlabeled: Hashable = "auto",
        class_prior: ClassPrior = None,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.init = init
        self.kernel = kernel
        self.gamma = gamma
        self.C = C
        self.standardize = standardize
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.recipe = recipe
        self.unlabeled = unlabeled
        self.class_prior = class_prior
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.verbose = verbose

    def _read_method(self) -> dict[str, Any]:
        names = get_args(StartName)
        is_estimator = hasattr(self.init, "__sklearn_tags__") and not isinstance(self.init, type)
        if not (is_classifier(self.init) if is_estimator else str(self.init) in names):
            raise ValueError(
                f"init must be one of {', '.join(map(repr, names))}, or a scikit-learn "
                f"classifier; got {self.init!r}."
            )
        return {
            "method": "efficient",
            "start": "imputed" if is_estimator else self.init,
            "max_iter": check_integer("max_iter", self.max_iter, 1, MAX_ITERATIONS),
        }
