"""What GMM, LDA and HMM share as estimators in their own right."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from csfm._base import (
    Described,
    FitWarning,
    Floats,
    Matrix,
    RandomState,
    check_integer,
    check_number,
    draw_seed,
    join_blocks,
    measured,
    open_context,
    over_partitions,
    warn,
)
from csfm._native.errors import MemoryLimitError
from csfm._native.ledger import peak_so_far
from csfm._native.runtime import Context
from csfm.generative._footprint import RowBytes, row_blocks
from csfm.generative._partitions import Partitions
from csfm.generative._protocol import GenerativeModel, Samples

MAX_DRAWS = 1_000_000


class StandaloneModel(TransformerMixin, GenerativeModel, Described):
    max_iter: int
    tol: float
    random_state: RandomState

    @measured
    def fit(self, X: Samples, y: ArrayLike | None = None) -> Self:
        """Fit the model without labels.

        Parameters
        ----------
        X : array-like, sparse matrix, list of sequences or Dask array
            The rows, in the form that the model takes.
        y : ignored
            Accepted for pipelines.

        Returns
        -------
        self
            The fitted model.
        """
        self.__dict__.pop("n_iter_", None)
        data = self._read(X, reset=True)
        with open_context(self, self._n_steps()) as context:
            if (
                not isinstance(data, Partitions)
                and (needed := self._fit_bytes(data)) > context.memory_limit
            ):
                raise MemoryLimitError(context.memory_limit, needed)
            self._fit(context, data, draw_seed(self.random_state))
        self.peak_memory_ = peak_so_far()
        return self

    @over_partitions
    def transform(self, X: Samples) -> Floats:
        """Return each row's posterior shares of the components, topics or states.

        Parameters
        ----------
        X : array-like, sparse matrix, list of sequences or Dask array
            The rows, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_rows, n_hidden)
            Each row adds up to 1.
        """
        return np.asarray(self._by_blocks(self._shares, X))

    @over_partitions
    def score_samples(self, X: Samples) -> Floats:
        """Return each row's log-likelihood.

        Parameters
        ----------
        X : array-like, sparse matrix, list of sequences or Dask array
            The rows, in the form that ``fit`` took.

        Returns
        -------
        ndarray of shape (n_rows,)
            In nats.
        """
        return np.asarray(self._by_blocks(self._log_likelihoods, X))

    def score(self, X: Samples, y: ArrayLike | None = None) -> float:
        """Return the mean log-likelihood of the rows.

        Parameters
        ----------
        X : array-like, sparse matrix, list of sequences or Dask array
            The rows, in the form that ``fit`` took.
        y : ignored
            Accepted for pipelines.

        Returns
        -------
        float
            In nats for each row.
        """
        return float(self.score_samples(X).mean())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_iter_")

    @abstractmethod
    def _shares(self, context: Context, data: Any) -> Floats: ...

    @abstractmethod
    def _log_likelihoods(self, context: Context, data: Any) -> Floats: ...

    @abstractmethod
    def _fisher_scores(self, context: Context, data: Any) -> Matrix:
        """The gradient of each row's log-likelihood, scaled by the diagonal Fisher information."""

    @abstractmethod
    def _free_energy_terms(self, context: Context, data: Any) -> Matrix:
        """Terms that add up to each row's variational free energy."""

    @abstractmethod
    def _adopt(self, parts: dict[str, Any]) -> None:
        """Take the parameters and the feature map from a native fit, as copy_fit gives them."""

    def _share_scales(self, context: Context, data: Any) -> None:
        """Fix from these rows what later fits on parts of them must share to be comparable."""

    def _fit_part(self, context: Context, data: Any, seed: int) -> None:
        """Like ``_fit``, keeping what ``_share_scales`` fixed."""
        self._fit(context, data, seed)

    def _fit_bytes(self, data: Any) -> int:
        footprint, n_rows = self._footprint(data, None), data.shape[0]
        row_bytes = footprint.fitted.of(n_rows, footprint.n_entries(0, n_rows))
        return footprint.fixed_bytes + footprint.fit_bytes + row_bytes

    def _n_steps(self) -> int:
        return self.max_iter

    def _check_iteration_arguments(self) -> None:
        check_integer("max_iter", self.max_iter, 1)
        check_number("tol", self.tol, zero_allowed=True)

    def _record_iterations(
        self, context: Context, n_iter: int, converged: bool, n_steps_done: int = 0
    ) -> None:
        context.advance(max(self._n_steps() - (n_steps_done or n_iter), 0))
        self.n_iter_, self.converged_ = n_iter, converged
        if self.tol > 0 and not converged:
            warn(
                f"{type(self).__name__} stopped at max_iter={self.max_iter} before it converged; "
                "raise max_iter or tol.",
                FitWarning,
            )

    def _by_blocks(
        self, function: Callable[[Context, Any], Matrix], X: Any, *, written_out: bool = False
    ) -> Any:
        check_is_fitted(self)
        data = self._read(X, reset=False)
        with open_context(self) as context:
            footprint = self._footprint(data, None)
            extra = footprint.written_out if written_out else RowBytes()
            blocks = row_blocks(data, footprint, context.memory_limit, extra)
            return join_blocks((function(context, block) for block in blocks), data.shape[0])

    def _start_sampling(self, X: Any, n_draws: int, random_state: RandomState) -> tuple[Any, int]:
        """Check the arguments of sample_hidden, and return the data and the seed."""
        check_is_fitted(self)
        check_integer("n_draws", n_draws, 1, MAX_DRAWS)
        seed = draw_seed(self.random_state if random_state is None else random_state)
        return self._read(X, reset=False), seed

    def _describe_fit(self) -> list[str]:
        outcome = "Converged" if self.converged_ else "Stopped"
        return [f"{outcome} after {self.n_iter_:,} iterations"]

    def _blank_row(self) -> Any:
        """Return one row as ``_read`` would, from which the width of a result can be seen."""
        return clone(self)._read(np.ones((1, self.n_features_in_)), reset=True)
