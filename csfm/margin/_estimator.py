"""What the three large-margin classifiers share: checks, plans, the fitted state and prediction.

The fit itself is the core's: see src_c/margin/fit.h.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Self, TypeVar, cast, get_args

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if

from csfm._base import (
    Array,
    Classifier,
    FitWarning,
    Floats,
    Indices,
    Labels,
    LabelsLike,
    Matrix,
    MatrixLike,
    Plan,
    RandomState,
    check_choice,
    check_flag,
    check_matrix,
    check_number,
    draw_seed,
    measured,
    open_context,
    over_partitions,
    read_memory_limit,
    warn,
)
from csfm._native.margin import Fit, Route, Settings, Trace, Training
from csfm.margin._functions import Functions, Link, bracket_probabilities, class_probabilities
from csfm.margin._quadprog import QuadprogSolver
from csfm.margin._starts import impute

KernelName = Literal["linear", "rbf", "precomputed"]
SolverName = Literal["auto", "smo", "cd", "quadprog"]
RecipeName = Literal["default", "paper"]

SOLVER_NAMES = {
    "lbfgs": "L-BFGS",
    "smo": "SMO",
    "quadprog": "quadprog",
    "cd": "coordinate descent",
    "newton": "Newton",
}
# Kernel matrices are held in single precision.
MAX_KERNEL_VALUE = 1e30

Function = TypeVar("Function")


def offered_if(condition: Callable[[Any], bool]) -> Callable[[Function], Function]:
    """scikit-learn's ``available_if``, keeping the method's type."""
    return cast(Callable[[Function], Function], available_if(condition))


_if_probabilities = offered_if(lambda estimator: getattr(estimator, "probability", True))


class MarginEstimator(Classifier):
    """A subclass declares its arguments, and reads those that only it has in ``_read_method``."""

    kernel: KernelName
    gamma: float | None
    C: float
    standardize: bool
    solver: SolverName
    tol: float
    recipe: RecipeName
    memory_limit: int | str | None
    random_state: RandomState

    def fit(self, X: MatrixLike, y: LabelsLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows of X, of which those marked in y are unlabeled.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_columns)
            The rows; with ``kernel="precomputed"``, their square matrix of kernel values.
        y : array-like of shape (n_rows,)
            Each row's class, or the marker that ``unlabeled`` describes.
        sample_weight : array-like of shape (n_rows,), optional
            A factor on each row's loss.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._fit_path([self], X, y, sample_weight)
        return self

    def plan(self, X: MatrixLike, y: LabelsLike, sample_weight: ArrayLike | None = None) -> Plan:
        """Return the strategy and the memory that ``fit`` would use, without fitting.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, as for ``fit``.
        y : array-like of shape (n_rows,)
            Each row's class, or the marker that ``unlabeled`` describes.
        sample_weight : array-like of shape (n_rows,), optional
            A factor on each row's loss.

        Returns
        -------
        Plan
            What ``plan_`` would be after the fit.
        """
        blank = type(self)(**self.get_params(deep=False))
        settings = blank._read_settings(seed=0)
        matrix, labels = blank._read_input(X, y, sample_weight)
        limit = read_memory_limit(self.memory_limit)
        return _describe(Training(matrix, labels, settings, 1, limit).route)

    @over_partitions
    def decision_function(self, X: MatrixLike) -> Floats:
        """Return f for each class; with two classes, for the second alone.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_columns)
            The rows; with ``kernel="precomputed"``, their values against the training rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes), or (n_rows,) for two classes
            The highest value names the class. With two classes, a positive one names the second.
        """
        self._check_fitted()
        values = self._map_rows(self._check_rows(X), self.functions_, np.asarray)
        return values[:, 0] if values.shape[1] == 1 else values

    @over_partitions
    def predict(self, X: MatrixLike) -> Array:
        """Return the most probable class of each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, as for ``decision_function``.

        Returns
        -------
        ndarray of shape (n_rows,)
            Elements of ``classes_``.
        """
        self._check_fitted()
        X = self._check_rows(X)
        predicted = self._map_rows(X, self.functions_, lambda f: self.classes_[self._choose(f)])
        if hasattr(self, "label_counts_") and len(blank := self._find_blank_rows(X)):
            predicted[blank] = self.classes_[self._blank_row_proba().argmax()]
        return predicted

    @_if_probabilities
    @over_partitions
    def predict_proba(self, X: MatrixLike) -> Floats:
        """Return probabilities that rise with f, and so agree with ``predict``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, as for ``decision_function``.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``. They rank rows well, but are not calibrated.
        """
        self._check_probabilities()
        X = self._check_rows(X)
        return self._answer_blank_rows(X, self._map_rows(X, self.functions_, self._probabilities))

    @_if_probabilities
    @over_partitions
    def bracket_proba(self, X: MatrixLike) -> Floats:
        """Return Algorithm 0's own estimate, whose argmax need not be ``predict``.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_columns)
            The rows, as for ``decision_function``.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``. A joint model estimates its probabilities without
            Algorithm 0, and returns those of ``predict_proba``.
        """
        self._check_probabilities()
        if self.brackets_ is None:
            return self.predict_proba(X)
        X, n_tasks = self._check_rows(X), len(self.functions_.intercepts)
        estimate = self._map_rows(X, self.brackets_, lambda f: bracket_probabilities(f, n_tasks))
        return self._answer_blank_rows(X, estimate)

    @property
    def coef_(self) -> Floats:
        """A linear model's weights on the columns as given, one row for each function.

        If ``idf_`` is not None, they apply to the weighted counts.
        """
        self._check_fitted()
        if self.functions_.kernel is not None or self.functions_.columns is not None:
            raise AttributeError("coef_ exists only for kernel='linear'.")
        return self.functions_.coefficients

    @property
    def intercept_(self) -> Floats:
        """Each function's constant term."""
        self._check_fitted()
        return self.functions_.intercepts

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    # Fitting.

    def _read_method(self) -> dict[str, Any]:
        """Return the checked fields of ``Settings`` that this class sets."""
        raise NotImplementedError

    def _read_settings(self, seed: int) -> Settings:
        check_choice("kernel", self.kernel, get_args(KernelName))
        check_choice("solver", self.solver, get_args(SolverName))
        check_choice("recipe", self.recipe, get_args(RecipeName))
        check_flag("standardize", self.standardize)
        check_number("C", self.C)
        if not 1e-12 <= check_number("tol", self.tol) <= 0.1:
            raise ValueError(f"tol must be from 1e-12 to 0.1; got {self.tol!r}.")
        if self.gamma is not None:
            check_number("gamma", self.gamma)
        shared = ("kernel", "solver", "recipe", "standardize", "C", "gamma", "tol")
        fields = {"start": "auto", "probability": False, "max_iter": 50, "C_unlabeled": None}
        fields |= {name: getattr(self, name) for name in shared} | self._read_method()
        return Settings(**fields, seed=seed)  # type: ignore[arg-type]

    def _read_input(self, X: Any, y: Any, sample_weight: Any) -> tuple[Matrix, Labels]:
        matrix = check_matrix(self, X, reset=True)
        labels = self._read_labels(y, matrix.shape[0], sample_weight)
        if self.kernel == "precomputed":
            _check_kernel_matrix(matrix, self.solver)
        return matrix, labels

    @measured
    def _fit_path(self, models: Sequence[Self], X: Any, y: Any, sample_weight: Any) -> None:
        """Fit models that differ from this one in C alone, on one prepared training."""
        for model in models:
            model._start_fit()
        settings = self._read_settings(draw_seed(self.random_state))
        matrix, labels = self._read_input(X, y, sample_weight)
        fits = self._train(settings, matrix, labels, [model.C for model in models], X)
        for model, fit in zip(models, fits, strict=True):
            for name in ("n_features_in_", "feature_names_in_", "column_profile_"):
                if hasattr(self, name):
                    setattr(model, name, getattr(self, name))
            model._keep(fit)
            model._remember(matrix, labels, fit)
            model._finish_fit(labels, fit.predicted, matrix)

    def _train(
        self, settings: Settings, X: Matrix, labels: Labels, Cs: list[float], given: Any = None
    ) -> list[Fit]:
        training = Training(X, labels, settings, len(Cs), read_memory_limit(self.memory_limit))
        imputed = None
        if settings.start == "imputed":
            # A data frame is passed on whole, since a pipeline may pick its columns by name.
            rows = given if hasattr(given, "iloc") else X
            imputed = impute(self.get_params(deep=False)["init"], rows, labels, settings.seed)
        with open_context(self, training.n_steps * len(Cs)) as context:
            fits = training.fit(context, Cs, imputed, QuadprogSolver)
        _warn_of_caps([trace for fit in fits for trace in fit.traces])
        return fits

    def _keep(self, fit: Fit) -> None:
        functions, n_outputs = Functions.from_fit(fit), fit.n_outputs
        self.plan_, self.solver_, self.idf_ = _describe(fit.route), fit.route.solver, fit.idf
        self.functions_ = functions.take(slice(n_outputs))
        self.brackets_: Functions | None = None
        if len(fit.intercepts) > n_outputs:
            self.brackets_ = functions.take(slice(n_outputs, None))
        self.slope_ = fit.slope
        self.link_: Link = "softmax" if fit.route.solver == "lbfgs" else "sigmoid"
        self.gamma_ = functions.kernel.gamma if functions.kernel else None
        self._report(fit.traces, fit.gaps)

    def _report(self, traces: list[Trace], gaps: Floats) -> None:
        """Give each function a trace and a gap. Those of a joint model share one."""
        n_repeats = len(self.functions_.intercepts) // len(traces)
        self.costs_ = [trace.costs for trace in traces] * n_repeats
        self.n_iter_ = np.array([len(costs) for costs in self.costs_])
        self.gap_ = np.repeat(gaps, n_repeats)
        self.stop_reason_ = [trace.stop for trace in traces] * n_repeats

    def _remember(self, X: Matrix, labels: Labels, fit: Fit) -> None:
        """Keep whatever a later ``partial_fit`` needs to know of a fit's rows."""

    # Predicting.

    def _has_probabilities(self) -> bool:
        return self.link_ == "softmax" or self.brackets_ is not None

    def _check_probabilities(self) -> None:
        self._check_fitted()
        if not self._has_probabilities():
            raise ValueError("This model was fitted with probability=False; fit it again.")

    def _probabilities(self, values: Floats) -> Floats:
        if len(self.classes_) == 1:  # A stream has not met its second class yet.
            return np.ones_like(values)
        return class_probabilities(values, self.slope_, self.link_)

    def _choose(self, values: Floats) -> Indices:
        """Return the argmax of the probabilities, which that of f is but for their rounding."""
        if self._has_probabilities():
            values = self._probabilities(values)
        elif values.shape[1] == 1:
            return (values[:, 0] > 0).astype(np.int64)
        return np.asarray(values.argmax(axis=1))

    def _check_rows(self, X: Any) -> Matrix:
        return check_matrix(self, X, reset=False)

    def _find_blank_rows(self, X: Any) -> Indices:
        """No cell may be missing, so only a sparse row can be blank."""
        return super()._find_blank_rows(X) if sp.issparse(X) else np.empty(0, np.int64)

    def _map_rows(
        self, X: Matrix, functions: Functions, finish: Callable[[Floats], Array]
    ) -> Array:
        with open_context(self) as context:
            return functions.map_rows(context, X, finish, self.idf_)


def _describe(route: Route) -> Plan:
    if route.solver not in ("smo", "quadprog"):
        has_features = route.n_landmarks > 0
        held = f"{route.n_landmarks:,} Nyström features" if has_features else "the rows in place"
    elif route.cache_rows in (0, route.n_rows):
        held = "a full kernel matrix"
    else:
        held = f"a cache of {route.cache_rows:,} kernel rows"
    subsample = f", a subsample of {route.n_rows:,} rows" if route.is_subsample else ""
    return Plan(f"{SOLVER_NAMES[route.solver]} on {held}{subsample}", route.nbytes, route.n_rows)


def _check_kernel_matrix(X: Matrix, solver: str) -> None:
    if sp.issparse(X) or X.shape[0] != X.shape[1]:
        raise ValueError(
            f"kernel='precomputed' needs a dense, square matrix of kernel values; got a "
            f"{'sparse' if sp.issparse(X) else 'dense'} one of shape {X.shape}."
        )
    if solver == "cd":
        raise ValueError("solver='cd' needs columns, so it cannot take kernel='precomputed'.")
    if not (size := max(X.max(), -X.min())) < MAX_KERNEL_VALUE:
        raise ValueError(
            f"The kernel's values reach {size:.3g}, which is too large to train on; rescale X."
        )
    step = len(X) // 50 + 1
    sample = X[::step, ::step]
    if np.abs(sample - sample.T).max() > 1e-4 * np.abs(sample).max():
        raise ValueError("kernel='precomputed' needs a symmetric matrix, and X is not symmetric.")


def _warn_of_caps(traces: Sequence[Trace]) -> None:
    if n_capped := sum(trace.n_capped for trace in traces):
        warn(
            f"The solver reached its iteration cap on {n_capped} of "
            f"{sum(trace.n_problems for trace in traces)} problems. Lower C, raise tol, or use "
            "standardize=True.",
            FitWarning,
        )
    elif any(trace.stop == "iteration cap" for trace in traces):
        warn("The fit reached its iteration cap before its cost settled; see costs_.", FitWarning)
