"""A hidden Markov model, for sequences."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy
from sklearn.utils import Tags

from csfm._base.arrays import Array, Floats, Mask, RandomState, row_slices
from csfm._base.context import open_context
from csfm._base.partitions import is_partitioned, on_each_partition, whole_rows
from csfm._base.state import Stored
from csfm._base.validation import check_integer
from csfm._native import hmm
from csfm._native.risk import Table
from csfm._native.runtime import Context
from csfm.generative._footprint import Footprint, RowBytes, longest_row
from csfm.generative._partitions import on_rows
from csfm.generative._protocol import Defaults, MapChoice, Samples
from csfm.generative._sampled import LEAST_CHANCE, PAPER_DEFAULTS, SampledModel, with_map
from csfm.generative._sequences import Sequences, distinct_symbols, join_alphabets, read_sequences

PSEUDO_COUNT = 0.1
# EM can stall with all states alike. While it ends within this many nats a symbol of a model with
# one state, it starts again, from emissions scattered by a gamma distribution of the next shape.
LEAST_GAIN = 1e-3
START_SHAPES = (20, 1, 1, 1, 1, 1)
# The 2-grams of alphabets of over 32 symbols are hashed into this many columns.
MAX_PAIRS = 1024


@dataclass(frozen=True)
class PathMap(Stored):
    """The constants of csfm_hmm_source in src_c/hmm/hmm.h."""

    n_pairs: int
    center: Floats | None = None
    scale: Floats | None = None
    bias: float = 0.3


class HMM(SampledModel):
    """A hidden Markov model over discrete symbols, fitted by Baum-Welch.

    X is a list of strings or of integer arrays, of any lengths. The alphabet is learned, and a
    symbol outside it is later taken as missing evidence. X may also be a Dask array: a matrix of
    integers, or one column of sequences.

    Parameters
    ----------
    n_states : int, default=4
        At most 255.
    max_iter : int, default=1000
        The most EM iterations from one start. There are up to six, if EM stalls.
    tol : float, default=1e-5
        Stop when the log-likelihood a symbol changes by less. 0 runs every iteration.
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
    alphabet_ : ndarray of shape (n_symbols,)
    start_ : ndarray of shape (n_states,)
    transitions_ : ndarray of shape (n_states, n_states)
        From the row's state to the column's.
    emissions_ : ndarray of shape (n_states, n_symbols)
    n_iter_ : int
    converged_ : bool

    References
    ----------
    L. R. Rabiner, "A tutorial on hidden Markov models and selected applications in speech
    recognition", Proceedings of the IEEE 77 (1989).

    Examples
    --------
    >>> from csfm import HMM
    >>> model = HMM(2, random_state=0).fit(["aaaaaaaabbbbbbbb", "bbbbbbaaaaaaaaaaa"] * 10)
    >>> sorted(model.transform(["aaab"])[0].round(2).tolist())
    [0.25, 0.75]
    """

    _stored_as = {"feature_map": "_map", "map_choice": "_choice"}

    _defaults = {
        "default": Defaults(share_stiffness=10),
        "paper": PAPER_DEFAULTS,
    }
    # The length of the 2-gram block against that of the model's own features; bench/ varies it.
    _pair_weight = 0.5

    def __init__(
        self,
        n_states: int = 4,
        *,
        max_iter: int = 1000,
        tol: float = 1e-5,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.n_states = n_states
        self.max_iter = max_iter
        self.tol = tol
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.verbose = verbose

    def sample_hidden(
        self, X: Samples, n_draws: int = 1, random_state: RandomState = None
    ) -> list[NDArray[np.uint8]]:
        """Draw paths of states from each row's posterior.

        Parameters
        ----------
        X : list of str or list of array-like
            The sequences.
        n_draws : int, default=1
            The draws for each row.
        random_state : int, RandomState or Generator, default=None
            None takes the model's own.

        Returns
        -------
        list of ndarray of shape (n_draws, length)
            The states' numbers, for each row.
        """
        data, seed = self._start_sampling(X, n_draws, random_state)
        with open_context(self) as context:
            paths = self._paths(data).draw(context, n_draws, seed)
        ends = (n_draws * data.starts).tolist()
        return [paths[a:b].reshape(n_draws, -1) for a, b in pairwise(ends)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags

    def _read(self, X: Samples, *, reset: bool) -> Any:
        check_integer("n_states", self.n_states, 1, hmm.MAX_STATES)
        self._check_iteration_arguments()
        if is_partitioned(X):
            if not reset:
                raise TypeError("HMM cannot do this on a Dask array; pass X.compute().")
            rows = whole_rows(X)
            self.alphabet_: Array = join_alphabets(on_each_partition(_symbols_of, rows, None))
            return rows
        data, self.alphabet_ = read_sequences(X, None if reset else self.alphabet_)
        return data

    def _blank_row(self) -> Sequences:
        first = self.alphabet_[:1]
        return read_sequences([first[0] if first.dtype.kind == "U" else first], self.alphabet_)[0]

    def _is_empty(self, data: Sequences) -> Mask:
        unseen = np.flatnonzero(data.symbols == len(self.alphabet_))
        return np.asarray(np.diff(np.searchsorted(unseen, data.starts)) == data.lengths)

    def _n_pairs(self, choice: MapChoice) -> int:
        return 0 if choice.is_raw else min(len(self.alphabet_) ** 2, MAX_PAIRS)

    def _footprint(
        self, data: Sequences, choice: MapChoice | None, n_outputs: int = 1
    ) -> Footprint:
        n_rows, longest = data.shape[0], longest_row(data.starts)
        sizes = n_rows, longest, self.n_states, len(self.alphabet_)
        table_bytes = 8 * hmm.width(self.n_states) * (2 + self.n_states + len(self.alphabet_))
        footprint = Footprint(
            hmm.pass_bytes(*sizes) + 6 * table_bytes + data.reading_bytes,
            held=RowBytes(table_bytes + 40),
            copied=RowBytes(28, 28),
            written_out=RowBytes(6 * table_bytes),
            model_bytes=table_bytes,
            starts=data.starts,
        )
        if choice is None:
            return footprint
        n_features, map_bytes, sample_bytes = hmm.source_sizes(
            *sizes, self._n_pairs(choice), n_outputs, choice.n_slots
        )
        footprint = replace(footprint, fixed_bytes=footprint.fixed_bytes + map_bytes)
        vectors = RowBytes(choice.n_vectors * (4 * n_features + 16))
        return with_map(footprint, choice, n_features, vectors, sample_bytes)

    def _fit(self, context: Context, data: Sequences, seed: int) -> None:
        counts = np.sum(on_rows(context, self, HMM._count_symbols, data), axis=0)
        n_symbols, rng = max(counts.sum(), 1), np.random.default_rng(seed)
        one_state = xlogy(counts, counts / n_symbols).sum()
        for shape in START_SHAPES:
            self._start(counts + PSEUDO_COUNT, shape, rng)
            log_likelihood, n_iter, converged = self._climb(context, data, self.tol * n_symbols)
            if not converged or log_likelihood - one_state > LEAST_GAIN * n_symbols:
                break
        self._record_iterations(context, n_iter, converged)

    def _count_symbols(self, context: Context, data: Sequences) -> Floats:
        counts = np.zeros(len(self.alphabet_))
        for block in row_slices(len(data.symbols)):
            counts += np.bincount(data.symbols[block], minlength=len(counts))
        return counts

    def _climb(
        self, context: Context, data: Sequences, least_change: float
    ) -> tuple[float, int, bool]:
        expect = self._e_step(context, data)
        previous, n_iter, converged = -np.inf, 0, False
        while n_iter < self.max_iter and not converged:
            counts, log_likelihood = expect()
            self._maximize(counts)
            converged = bool(abs(log_likelihood - previous) < least_change)
            previous, n_iter = log_likelihood, n_iter + 1
            context.advance()
        return previous, n_iter, converged

    def _e_step(self, context: Context, data: Sequences) -> Callable[[], tuple[Floats, float]]:
        """Return a function that gives the expected counts and log-likelihood at each call."""

        def over_partitions() -> tuple[Floats, float]:
            counts, scores = zip(*on_rows(context, self, HMM._expect, data), strict=True)
            return np.sum(counts, axis=0), sum(scores)

        def in_memory() -> tuple[Floats, float]:
            table[:] = self._table()
            return paths.expect(context)

        if is_partitioned(data):
            return over_partitions
        # The rows are checked and sorted only once.
        table = self._table()
        paths = hmm.Paths(data.starts, data.symbols, table, self.n_states)
        return in_memory

    def _expect(self, context: Context, data: Sequences) -> tuple[Floats, float]:
        return self._paths(data).expect(context)

    def _start(self, frequencies: Floats, shape: float, rng: np.random.Generator) -> None:
        """Random transitions, and emissions scattered about the symbols' overall frequencies."""
        n = self.n_states
        self.start_ = np.full(n, 1 / n)
        self.transitions_ = rng.dirichlet(np.ones(n), n)
        self.emissions_ = _normalise(frequencies * rng.gamma(shape, size=(n, len(frequencies))))

    def _split(self, tables: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the start, transition and emission parts of one table of counts or of many."""
        n = len(self.start_)
        emissions = tables[..., 1 + n : -1, :n].swapaxes(-1, -2)
        return tables[..., 0, :n], tables[..., 1 : 1 + n, :n], emissions

    def _maximize(self, statistics: Floats) -> None:
        parts = self._split(statistics.reshape(-1, hmm.width(len(self.start_))))
        self.start_, self.transitions_, self.emissions_ = (
            _normalise(counts + PSEUDO_COUNT) for counts in parts
        )

    def _table(self) -> Floats:
        n = len(self.start_)
        probabilities = np.vstack([self.start_, self.transitions_, self.emissions_.T, np.ones(n)])
        table = np.zeros((len(probabilities), hmm.width(n)))
        table[:, :n] = np.maximum(probabilities, LEAST_CHANCE)
        return table

    def _paths(self, data: Sequences) -> hmm.Paths:
        return hmm.Paths(data.starts, data.symbols, self._table(), len(self.start_))

    def _fix_map(self, context: Context, data: Sequences, choice: MapChoice) -> None:
        self._choice = choice
        self._map = PathMap(self._n_pairs(choice))
        if choice.is_raw:
            return
        parts = on_rows(context, self, HMM._sum_features, data)
        n_rows, sums, squares = map(sum, zip(*parts, strict=True))
        center, squares = np.array([sums, squares]) / max(n_rows, 1)
        deviations = np.sqrt(np.maximum(squares - center**2, 0))

        is_pair = np.zeros(len(center), dtype=bool)
        is_pair[-1 - self._map.n_pairs : -1] = True
        scale = np.zeros(len(center))
        lengths = np.array([1, self._pair_weight]) / np.hypot(1, self._pair_weight)
        for block, length in zip((~is_pair, is_pair), lengths, strict=True):
            scale[block] = length * _even_scales(deviations[block])
        self._map = replace(self._map, center=center, scale=scale)

    def _sum_features(self, context: Context, data: Sequences) -> tuple[int, Floats, Floats]:
        """Count the rows that are not empty, and add up their raw features and their squares."""
        raw = self._expected_features(context, data).values.reshape(data.shape[0], -1)[:, :-1]
        squares = np.einsum("if,if->f", raw, raw, dtype=np.float64)
        return (
            int(np.count_nonzero(~self._is_empty(data))),
            raw.sum(axis=0, dtype=np.float64),
            squares,
        )

    def _source(self, context: Context, data: Sequences) -> hmm.Paths:
        paths = self._paths(data)
        paths.set_map(self._map, paths.expected_counts(context) if self._choice.is_raw else None)
        return paths

    def _expected_features(self, context: Context, data: Sequences) -> Table:
        paths = self._source(context, data)
        return paths.map_counts(context, paths.expected_counts(context))

    def _shares(self, context: Context, data: Sequences) -> Floats:
        n = len(self.start_)
        visits = self._paths(data).expected_counts(context)[:, 1 + n :, :n].sum(axis=1)
        return _normalise(np.where(data.lengths[:, None] > 0, visits, self.start_))

    def _log_likelihoods(self, context: Context, data: Sequences) -> Floats:
        return self._paths(data).score(context)

    def _counts_and_chances(self, context: Context, data: Sequences) -> list[tuple[Floats, Floats]]:
        counts = self._split(self._paths(data).expected_counts(context))
        return list(zip(counts, (self.start_, self.transitions_, self.emissions_), strict=True))

    def _fisher_scores(self, context: Context, data: Sequences) -> Floats:
        return _side_by_side(
            (counts - probabilities * counts.sum(axis=-1, keepdims=True)) / np.sqrt(probabilities)
            for counts, probabilities in self._counts_and_chances(context, data)
        )

    def _free_energy_terms(self, context: Context, data: Sequences) -> Floats:
        parts = self._counts_and_chances(context, data)
        fit = _side_by_side(-xlogy(counts, probabilities) for counts, probabilities in parts)
        # The posterior is exact, so its negative entropy is what remains of -log P(x).
        return np.column_stack([fit, -self._log_likelihoods(context, data) - fit.sum(axis=1)])


def _symbols_of(partition: Any, shared: None) -> Array:
    return distinct_symbols(partition)


def _normalise(counts: Floats) -> Floats:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True))


def _even_scales(deviations: Floats) -> Floats:
    """Factors that even out the features' deviations, and make their mean squared length 1."""
    # The floor is above float32's rounding, so that a constant feature stays near zero.
    scales = 1 / (deviations + 0.1 * deviations.mean() + 1e-3)
    return np.asarray(scales / max(float(np.linalg.norm(scales * deviations)), 1))


def _side_by_side(parts: Iterable[Floats]) -> Floats:
    return np.hstack([part.reshape(len(part), -1) for part in parts])
