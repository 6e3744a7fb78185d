"""The SVM and psi-learning, on the labeled rows."""

from collections.abc import Hashable
from typing import Any, Literal, get_args

from csfm._base import ClassPrior, RandomState, check_choice, check_flag
from csfm.margin._estimator import KernelName, MarginEstimator, RecipeName, SolverName

LossName = Literal["psi", "hinge"]


class MarginClassifier(MarginEstimator):
    """A large-margin classifier of the labeled rows alone: psi-learning or the SVM.

    It is the paper's [1]_ supervised baseline. A linear model of three or more classes is fitted
    jointly, with the corners of its loss rounded.

    Parameters
    ----------
    loss : {"psi", "hinge"}, default="psi"
        psi is twice the hinge on the right side of the boundary and constant on the wrong side, so
        that mislabeled rows stop pulling on it. With the hinge and ``standardize=False``, a binary
        model is that of ``sklearn.svm.SVC``, unless ``plan`` names Nyström features.
    kernel : {"linear", "rbf", "precomputed"}, default="linear"
        With "precomputed", X holds kernel values against all the training rows.
    gamma : float, optional
        The RBF kernel is exp(-gamma d^2). By default, 1 / (2 x the median d^2); with
        ``standardize=False``, the "scale" of ``SVC``.
    C : float, default=1.0
        The weight of one labeled row.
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
    probability : bool, default=False
        Whether to offer ``predict_proba`` and ``bracket_proba``. Binary tasks then run Algorithm 0.
    recipe : {"default", "paper"}, default="default"
        "paper" is the method as published, without any of csfm's departures from it.
    unlabeled : "auto", None or a value of y, default="auto"
        What marks an unlabeled row: by default missing values if y has any, and otherwise -1.
    class_prior : array-like or dict, optional
        The class shares. Labeled rows are reweighted to match them.
    n_threads : int, optional
        By default ``OMP_NUM_THREADS``, or all usable cores. The result does not depend on it.
    memory_limit : int or str, optional
        Bytes, or text such as "512MB". By default half of the machine's memory.
    random_state : int, RandomState or Generator, optional
        Taken as the other classifiers take it. This one draws nothing.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    transduction_ : ndarray of shape (n_rows,)
        Each training row's label: as given, or predicted.
    coef_, intercept_, costs_, n_iter_, gap_, stop_reason_ : ndarray or list
        One entry for each function, as in ``EfficientMarginClassifier``.
    plan_, peak_memory_, solver_, gamma_ : object
        How the fit went, likewise.

    References
    ----------
    .. [1] J. Wang, X. Shen and W. Pan, "On Efficient Large Margin Semisupervised Learning: Method
       and Theory", Journal of Machine Learning Research 10 (2009).

    Examples
    --------
    >>> from csfm import MarginClassifier
    >>> X, y = [[0.0], [1.0], [2.0], [8.0], [9.0], [10.0]], ["low"] * 3 + ["high"] * 3
    >>> MarginClassifier().fit(X, y).predict([[3.0], [7.0]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        loss: LossName = "psi",
        *,
        kernel: KernelName = "linear",
        gamma: float | None = None,
        C: float = 1.0,
        standardize: bool = True,
        solver: SolverName = "auto",
        tol: float = 1e-3,
        probability: bool = False,
        recipe: RecipeName = "default",
        unlabeled: Hashable = "auto",
        class_prior: ClassPrior = None,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.kernel = kernel
        self.gamma = gamma
        self.C = C
        self.standardize = standardize
        self.solver = solver
        self.tol = tol
        self.probability = probability
        self.recipe = recipe
        self.unlabeled = unlabeled
        self.class_prior = class_prior
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.verbose = verbose

    def _read_method(self) -> dict[str, Any]:
        check_choice("loss", self.loss, get_args(LossName))
        check_flag("probability", self.probability)
        return {"method": "psi" if self.loss == "psi" else "svm", "probability": self.probability}
