"""A hidden Markov model, for sequences."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy
from sklearn.utils import Tags

from csfm._base import (
    Array,
    Floats,
    Mask,
    RandomState,
    Stored,
    check_integer,
    is_partitioned,
    open_context,
    row_slices,
    whole_rows,
)
from csfm._native import hmm
from csfm._native.risk import Table
from csfm._native.runtime import Context
from csfm.generative._footprint import Footprint, RowBytes, longest_row
from csfm.generative._partitions import Partitions, on_rows
from csfm.generative._protocol import Defaults, MapChoice, Samples
from csfm.generative._sampled import PAPER_DEFAULTS, SampledModel, with_map, with_past
from csfm.generative._sequences import Sequences, distinct_symbols, join_alphabets, read_sequences


@dataclass(frozen=True)
class PathMap(Stored):
    """The constants of csfm_hmm_source in src_c/hmm/hmm.h."""

    n_pairs: int
    bias: float
    center: Floats | None = None
    scale: Floats | None = None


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
    _pair_weight = hmm.PAIR_WEIGHT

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
            import dask

            parts = map(dask.delayed(distinct_symbols), whole_rows(X).to_delayed().ravel())
            self.alphabet_: Array = join_alphabets(dask.compute(*parts))
            return Partitions(self, X)
        data, self.alphabet_ = read_sequences(X, None if reset else self.alphabet_)
        return data

    def _blank_row(self) -> Sequences:
        first = self.alphabet_[:1]
        return read_sequences([first[0] if first.dtype.kind == "U" else first], self.alphabet_)[0]

    def _is_empty(self, data: Sequences) -> Mask:
        unseen = np.flatnonzero(data.symbols == len(self.alphabet_))
        return np.asarray(np.diff(np.searchsorted(unseen, data.starts)) == data.lengths)

    def _unscaled_map(self, choice: MapChoice) -> PathMap:
        n_pairs, bias = hmm.default_map(len(self.alphabet_))
        return PathMap(0 if choice.is_raw else n_pairs, bias)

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
            *sizes, self._unscaled_map(choice).n_pairs, n_outputs, choice.n_slots
        )
        footprint = replace(footprint, fixed_bytes=footprint.fixed_bytes + map_bytes)
        vectors = RowBytes(choice.n_vectors * (4 * n_features + 16))
        return with_map(footprint, choice, n_features, vectors, sample_bytes)

    def _fit(self, context: Context, data: Sequences, seed: int) -> None:
        counts = np.sum(on_rows(context, self, HMM._count_symbols, data), axis=0)

        def expect_on_partitions(table: Floats) -> tuple[Floats, float]:
            self._set_table(table)
            parts, scores = zip(*on_rows(context, self, HMM._expect, data), strict=True)
            return np.sum(parts, axis=0), sum(scores)

        rows: Any = expect_on_partitions
        if not isinstance(data, Partitions):
            blank = np.zeros((2 + self.n_states + len(counts), hmm.width(self.n_states)))
            rows = hmm.Paths(data.starts, data.symbols, blank, self.n_states)
        table, n_iter, converged = hmm.fit(
            context, rows, counts, self.n_states, self.max_iter, self.tol, seed
        )
        self._set_table(table)
        self._record_iterations(context, n_iter, converged)

    def _adopt(self, parts: dict[str, Any]) -> None:
        self.alphabet_ = parts["alphabet"]
        self._set_table(parts["table"])
        if "center" in parts:
            self._choice = MapChoice()
            unscaled = self._unscaled_map(self._choice)
            self._map = replace(unscaled, center=parts["center"], scale=parts["scale"])

    def _count_symbols(self, context: Context, data: Sequences) -> Floats:
        counts = np.zeros(len(self.alphabet_))
        for block in row_slices(len(data.symbols)):
            counts += np.bincount(data.symbols[block], minlength=len(counts))
        return counts

    def _expect(self, context: Context, data: Sequences) -> tuple[Floats, float]:
        return self._paths(data).expect(context)

    def _split(self, tables: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the start, transition and emission parts of one table of counts or of many."""
        n = tables.shape[-2] - len(self.alphabet_) - 2
        emissions = tables[..., 1 + n : -1, :n].swapaxes(-1, -2)
        return tables[..., 0, :n], tables[..., 1 : 1 + n, :n], emissions

    def _set_table(self, table: Floats) -> None:
        self.start_, self.transitions_, self.emissions_ = (p.copy() for p in self._split(table))

    def _maximize(self, context: Context, statistics: Floats) -> None:
        n = len(self.start_)
        self._set_table(hmm.maximize(statistics.reshape(-1, hmm.width(n)), n))

    def _update(self, context: Context, data: Sequences, n_past_rows: int, seed: int) -> None:
        table, ratio = self._expect(context, data)[0], n_past_rows / data.shape[0]
        for counts, probabilities in zip(self._split(table), self._parameters(), strict=True):
            counts[...] = with_past(counts, probabilities, hmm.PSEUDO_COUNT, ratio)
        self._maximize(context, table)

    def _parameters(self) -> tuple[Floats, Floats, Floats]:
        return self.start_, self.transitions_, self.emissions_

    def _table(self) -> Floats:
        n = len(self.start_)
        probabilities = np.vstack([self.start_, self.transitions_, self.emissions_.T, np.ones(n)])
        table = np.zeros((len(probabilities), hmm.width(n)))
        table[:, :n] = np.maximum(probabilities, hmm.MIN_PROBABILITY)
        return table

    def _paths(self, data: Sequences) -> hmm.Paths:
        return hmm.Paths(data.starts, data.symbols, self._table(), len(self.start_))

    def _fix_map(self, context: Context, data: Sequences, choice: MapChoice) -> None:
        self._choice = choice
        self._map = self._unscaled_map(choice)
        if not choice.is_raw:
            moments = np.sum(on_rows(context, self, HMM._sum_features, data), axis=0)
            center, scale = hmm.scale_map(moments, self._map.n_pairs, self._pair_weight)
            self._map = replace(self._map, center=center, scale=scale)

    def _sum_features(self, context: Context, data: Sequences) -> Floats:
        return hmm.moments(self._expected_features(context, data))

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
        lengths = data.lengths[:, None]
        return np.where(lengths > 0, visits / np.maximum(lengths, 1), self.start_)

    def _log_likelihoods(self, context: Context, data: Sequences) -> Floats:
        return self._paths(data).score(context)

    def _counts_and_probabilities(
        self, context: Context, data: Sequences
    ) -> list[tuple[Floats, Floats]]:
        counts = self._split(self._paths(data).expected_counts(context))
        return list(zip(counts, self._parameters(), strict=True))

    def _fisher_scores(self, context: Context, data: Sequences) -> Floats:
        return _side_by_side(
            (counts - probabilities * counts.sum(axis=-1, keepdims=True)) / np.sqrt(probabilities)
            for counts, probabilities in self._counts_and_probabilities(context, data)
        )

    def _free_energy_terms(self, context: Context, data: Sequences) -> Floats:
        parts = self._counts_and_probabilities(context, data)
        fit = _side_by_side(-xlogy(counts, probabilities) for counts, probabilities in parts)
        # The posterior is exact, so its negative entropy is what remains of -log P(x).
        return np.column_stack([fit, -self._log_likelihoods(context, data) - fit.sum(axis=1)])


def _side_by_side(parts: Iterable[Floats]) -> Floats:
    return np.hstack([part.reshape(len(part), -1) for part in parts])
