"""Latent Dirichlet allocation, for counts of words."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import digamma, xlogy
from sklearn.utils import Tags

from csfm._base.arrays import Floats, Mask, Matrix, RandomState, row_slices
from csfm._base.context import open_context
from csfm._base.partitions import is_partitioned
from csfm._base.state import Stored
from csfm._base.validation import check_flag, check_integer, check_matrix, check_number
from csfm._native import lda
from csfm._native.risk import Table
from csfm._native.runtime import Context, Rows
from csfm.generative._footprint import Footprint, RowBytes, longest_row
from csfm.generative._lda_chain import PRIOR_RANGE, Chain
from csfm.generative._partitions import on_rows, read_partitioned
from csfm.generative._protocol import Defaults, MapChoice, Samples
from csfm.generative._sampled import LEAST_CHANCE, PAPER_DEFAULTS, SampledModel, with_map

MAX_TOPICS = 10_000
MAX_TOKENS = 2**31 - 1
SWEEPS_BETWEEN_CHECKS = 10


@dataclass(frozen=True)
class TopicMap(Stored):
    """The constants of csfm_lda_source in src_c/lda/lda.h."""

    is_raw: bool = False
    topics_per_word: int = 3
    bias: float = 0.3
    topic_weight: float = 0.5
    pair_weight: float = 1
    word_weight: float = 1


class LDA(SampledModel):
    """Latent Dirichlet allocation, fitted by Gibbs sampling.

    X is documents x words, dense or sparse, and holds whole counts: at most 2^31 - 1 in all. It
    may be a Dask array.

    Parameters
    ----------
    n_topics : int, default=10
    topic_prior : float, default=0.1
        The Dirichlet prior on a document's topic shares, alpha.
    word_prior : float, default=0.05
        The Dirichlet prior on a topic's words, eta.
    learn_word_prior : bool, default=False
        Re-estimate ``word_prior`` every ten sweeps. SFM's ``recipe="paper"`` always does.
    max_iter : int, default=300
        The most Gibbs sweeps. The topics are the average over the last fifth of them.
    tol : float, default=0
        Start that average once ten sweeps gain less than this in log-likelihood a token.
        0 runs every sweep.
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
    components_ : ndarray of shape (n_topics, n_words)
        Each topic's probabilities of the words.
    topic_prior_, word_prior_ : float
    n_iter_ : int

    References
    ----------
    D. M. Blei, A. Y. Ng and M. I. Jordan, "Latent Dirichlet allocation", Journal of Machine
    Learning Research 3 (2003).

    Examples
    --------
    >>> from csfm import LDA
    >>> X = [[9, 9, 0, 0], [0, 0, 9, 9]] * 20
    >>> sorted(LDA(2, random_state=0).fit(X).components_.round(1).tolist())
    [[0.0, 0.0, 0.5, 0.5], [0.5, 0.5, 0.0, 0.0]]
    """

    _stored_as = {"feature_map": "_map", "map_choice": "_choice"}

    _defaults = {
        "default": Defaults(cost=30, share_stiffness=10),
        "paper": replace(PAPER_DEFAULTS, model_arguments={"learn_word_prior": True}),
    }
    # bench/ varies the default map.
    _map = TopicMap()

    def __init__(
        self,
        n_topics: int = 10,
        *,
        topic_prior: float = 0.1,
        word_prior: float = 0.05,
        learn_word_prior: bool = False,
        max_iter: int = 300,
        tol: float = 0,
        n_threads: int | None = None,
        memory_limit: int | str | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.n_topics = n_topics
        self.topic_prior = topic_prior
        self.word_prior = word_prior
        self.learn_word_prior = learn_word_prior
        self.max_iter = max_iter
        self.tol = tol
        self.n_threads = n_threads
        self.memory_limit = memory_limit
        self.random_state = random_state
        self.verbose = verbose

    def sample_hidden(
        self, X: Samples, n_draws: int = 1, random_state: RandomState = None
    ) -> NDArray[np.int32]:
        """Draw how many of each document's tokens fall to each topic.

        A row's draws are successive sweeps of one Gibbs chain, so they are correlated.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_words)
            The documents.
        n_draws : int, default=1
            The draws for each row.
        random_state : int, RandomState or Generator, default=None
            None takes the model's own.

        Returns
        -------
        ndarray of shape (n_rows, n_draws, n_topics)
            The counts of tokens.
        """
        data, seed = self._start_sampling(X, n_draws, random_state)
        with open_context(self) as context:
            return self._documents(data).draw(context, n_draws, seed)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        # scikit-learn's way of saying that the input holds integers.
        tags.input_tags.categorical = True
        return tags

    def _read(self, X: Any, *, reset: bool) -> Matrix:
        check_integer("n_topics", self.n_topics, 1, MAX_TOPICS)
        check_flag("learn_word_prior", self.learn_word_prior)
        for name in ("topic_prior", "word_prior"):
            if not PRIOR_RANGE[0] <= check_number(name, getattr(self, name)) <= PRIOR_RANGE[1]:
                raise ValueError(f"{name} must be within {PRIOR_RANGE}; got {getattr(self, name)}.")
        self._check_iteration_arguments()
        if reset and is_partitioned(X):
            return read_partitioned(self, X)
        return _check_counts(sp.csr_array(check_matrix(self, X, reset=reset)))

    def _is_empty(self, data: Matrix) -> Mask:
        return np.asarray(np.diff(data.indptr) == 0)

    def _map_for(self, choice: MapChoice) -> TopicMap:
        return TopicMap(True, self.n_topics) if choice.is_raw else type(self)._map

    def _footprint(self, data: Matrix, choice: MapChoice | None, n_outputs: int = 1) -> Footprint:
        (n_rows, n_words), n, width = data.shape, self.n_topics, lda.width(self.n_topics)
        wanted = choice or MapChoice()
        form, topic_bytes = self._map_for(wanted), 8 * n_words * n
        n_features, fold_in_bytes, sample_bytes = lda.source_sizes(
            data.shape, longest_row(data.indptr), n, form, n_outputs, wanted.n_slots
        )
        footprint = Footprint(
            2 * topic_bytes + 4 * n_words * width + fold_in_bytes,
            held=RowBytes(4 * width + 8 * n),
            copied=RowBytes(8, 12),
            written_out=RowBytes(64 * n, 64 * n),
            fit_bytes=3 * topic_bytes + lda.sweep_bytes(n_rows, n_words, n),
            fitted=RowBytes(4 * width),
            model_bytes=topic_bytes,
            starts=data.indptr,
        )
        if choice is None:
            return footprint
        kept = min(form.topics_per_word, n)
        vectors = RowBytes(8 * choice.n_vectors * (4 + 2 * n), 8 * choice.n_vectors * (1 + kept))
        return with_map(footprint, choice, n_features, vectors, sample_bytes + 2 * topic_bytes)

    def _fit(self, context: Context, data: Matrix, seed: int) -> None:
        n_tokens = _check_total(sum(on_rows(context, self, LDA._count_tokens, data)))
        priors = float(self.topic_prior), float(self.word_prior)
        chain = Chain.start(data.shape, self.n_topics, priors, seed)
        n_averaged = max(1, self.max_iter // 5)
        converged = self._burn_in(context, chain, data, self.max_iter - n_averaged, n_tokens)
        summed = np.zeros((data.shape[1], self.n_topics))
        chain.sweep(context, self, data, n_averaged, summed)
        self.topic_prior_, self.word_prior_ = chain.topic_prior, chain.word_prior
        self._maximize(summed / n_averaged)
        self._record_iterations(context, chain.n_sweeps, converged)

    def _count_tokens(self, context: Context, data: Matrix) -> float:
        return float(data.data.sum(dtype=np.float64))

    def _burn_in(
        self, context: Context, chain: Chain, data: Matrix, n_sweeps: int, n_tokens: float
    ) -> bool:
        previous, has_climbed = -np.inf, False
        while chain.n_sweeps < n_sweeps:
            step = min(SWEEPS_BETWEEN_CHECKS, n_sweeps - chain.n_sweeps)
            current = chain.sweep(context, self, data, step) / max(n_tokens, 1)
            if self.learn_word_prior:
                chain.refit_word_prior()
            if self.tol > 0 and has_climbed and current - previous < self.tol:
                return True
            # The first sweeps gain little too, until the topics begin to differ.
            previous, has_climbed = current, chain.n_sweeps >= 5 * SWEEPS_BETWEEN_CHECKS
        return False

    def _maximize(self, statistics: Floats) -> None:
        counts = statistics.reshape(self.n_features_in_, self.n_topics) + self.word_prior_
        self.components_: Floats = (counts / counts.sum(axis=0)).T

    def _documents(self, data: Matrix) -> lda.Documents:
        n_topics, n_words = self.components_.shape
        topics = np.zeros((n_words, lda.width(n_topics)), np.float32)
        topics[:, :n_topics] = np.maximum(self.components_.T, LEAST_CHANCE)
        return lda.Documents(Rows(data), topics, n_topics, self.topic_prior_, self._map)

    def _source(self, context: Context, data: Matrix) -> lda.Documents:
        return self._documents(data)

    def _fix_map(self, context: Context, data: Matrix, choice: MapChoice) -> None:
        # The map goes on the instance, so that a stored model keeps it if the default changes.
        self._choice, self._map = choice, self._map_for(choice)

    def _expected_features(self, context: Context, data: Matrix) -> Table:
        documents = self._source(context, data)
        features = documents.empty_table(1)
        documents.fold_in(context, features=features)
        return features

    def _shares(self, context: Context, data: Matrix) -> Floats:
        shares = np.empty((data.shape[0], len(self.components_)))
        self._documents(data).fold_in(context, shares=shares)
        return shares

    def _log_likelihoods(self, context: Context, data: Matrix) -> Floats:
        scores = np.empty(data.shape[0])
        self._documents(data).fold_in(context, log_likelihoods=scores)
        return scores

    def _entry_counts(self, context: Context, data: Matrix) -> tuple[Floats, Floats, Floats]:
        """Return the topic shares; and for each stored entry, its counts and its word's topics."""
        n = len(self.components_)
        shares, counts = np.empty((data.shape[0], n)), np.empty((data.nnz, n))
        self._documents(data).fold_in(context, shares=shares, counts=counts)
        return shares, counts, self.components_.T[data.indices]

    def _fisher_scores(self, context: Context, data: Matrix) -> Matrix:
        shares, counts, topics = self._entry_counts(context, data)
        n_rows, n = shares.shape
        posterior = shares * (data.sum(axis=1) + n * self.topic_prior_)[:, None]
        of_prior = digamma(posterior) - digamma(posterior.sum(axis=1, keepdims=True))
        of_prior -= digamma(self.topic_prior_) - digamma(n * self.topic_prior_)
        # The topics' entries are taken as free parameters, which keeps the scores sparse.
        blocks = (counts / np.sqrt(topics))[:, None], data.indices, data.indptr
        of_topics = sp.bsr_array(blocks, shape=(n_rows, data.shape[1] * n))
        return sp.hstack([sp.csr_array(of_prior), of_topics.tocsr()], format="csr")

    def _free_energy_terms(self, context: Context, data: Matrix) -> Matrix:
        shares, counts, topics = self._entry_counts(context, data)
        by_row = sp.csr_array((np.ones(data.nnz), np.arange(data.nnz), data.indptr))
        entropy = by_row @ xlogy(counts, counts / data.data[:, None])
        of_words = data.copy().astype(np.float64)
        of_words.data = -xlogy(counts, topics).sum(axis=1)
        of_topics = np.hstack([entropy, -(by_row @ counts) * np.log(shares)])
        return sp.hstack([sp.csr_array(of_topics), of_words], format="csr")


def _check_counts(X: Matrix) -> Matrix:
    for block in row_slices(X.nnz):
        counts = X.data[block]
        is_wrong = counts < 0  # These are named first, as scikit-learn expects.
        if is_wrong.any() or (is_wrong := counts != np.rint(counts)).any():
            entry = block.start + is_wrong.argmax()
            row = np.searchsorted(X.indptr, entry, side="right") - 1
            problem = (
                "Negative values in data: LDA needs counts"
                if X.data[entry] < 0
                else "LDA needs whole counts, not weights such as tf-idf"
            )
            raise ValueError(f"{problem}, but X[{row}, {X.indices[entry]}] is {X.data[entry]:g}.")
    _check_total(X.data.sum(dtype=np.float64))
    if not X.data.all():
        X = X.copy()
        X.eliminate_zeros()
    return X


def _check_total(n_tokens: float) -> float:
    if n_tokens > MAX_TOKENS:
        raise ValueError(f"X's counts add up to {n_tokens:.3g}; the limit is {MAX_TOKENS:,}.")
    return n_tokens
