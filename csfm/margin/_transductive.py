"""TSVM, SSVM and SPSI."""

from collections.abc import Hashable
from typing import Any, Literal, get_args

from csfm._base import ClassPrior, RandomState, check_choice, check_number
from csfm.margin._estimator import KernelName, MarginEstimator, RecipeName, SolverName

MethodName = Literal["tsvm", "ssvm", "spsi"]


class TransductiveClassifier(MarginEstimator):
    """A large-margin classifier whose boundary also avoids the unlabeled rows.

    These are the paper's [1]_ initial classifiers. The mean of f over the unlabeled rows is held to
    the class shares that the labels justify, or to ``class_prior``. It predicts new rows too.

    Parameters
    ----------
    method : {"tsvm", "ssvm", "spsi"}, default="tsvm"
        TSVM fits one function to all rows with the hinge, and three or more classes as one smooth,
        joint model. SSVM fits one function to the labeled rows and one to the unlabeled, tied
        together, and predicts with the first. SPSI is SSVM with psi.
    kernel : {"linear", "rbf", "precomputed"}, default="linear"
        With "precomputed", X holds kernel values against all the training rows.
    gamma : float, optional
        The RBF kernel is exp(-gamma d^2). By default, 1 / (2 x the median d^2); with
        ``standardize=False``, the "scale" of ``SVC``.
    C : float, default=1.0
        The weight of one labeled row.
    C_unlabeled : float, optional
        The weight of one unlabeled row. By default they together weigh as much as the labeled.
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
    >>> from csfm import TransductiveClassifier
    >>> X = [[0.0], [1.0], [2.0], [3.0], [7.0], [8.0], [9.0], [10.0]]
    >>> y = [0, -1, -1, -1, 1, -1, -1, -1]
    >>> TransductiveClassifier().fit(X, y).transduction_.tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    """

    def __init__(
        self,
        method: MethodName = "tsvm",
        *,
        kernel: KernelName = "linear",
        gamma: float | None = None,
        C: float = 1.0,
        C_unlabeled: float | None = None,
        standardize: bool = True,
        solver: SolverName = "auto",
        tol: float = 1e-3,
        recipe: RecipeName = "default",
        unlabeled: Hashable = "auto",
        class_prior: ClassPrior = None,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.kernel = kernel
        self.gamma = gamma
        self.C = C
        self.C_unlabeled = C_unlabeled
        self.standardize = standardize
        self.solver = solver
        self.tol = tol
        self.recipe = recipe
        self.unlabeled = unlabeled
        self.class_prior = class_prior
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.verbose = verbose

    def _read_method(self) -> dict[str, Any]:
        check_choice("method", self.method, get_args(MethodName))
        if self.C_unlabeled is not None:
            check_number("C_unlabeled", self.C_unlabeled)
        return {"method": self.method, "C_unlabeled": self.C_unlabeled}
