"""Latent Dirichlet allocation, for counts of words."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import digamma, xlogy
from sklearn.utils import Tags

from csfm._base import (
    Floats,
    Mask,
    Matrix,
    RandomState,
    Stored,
    check_flag,
    check_integer,
    check_matrix,
    check_number,
    is_partitioned,
    open_context,
    row_slices,
)
from csfm._native import lda
from csfm._native.risk import Table
from csfm._native.runtime import Context, Rows
from csfm.generative._footprint import Footprint, RowBytes, longest_row
from csfm.generative._lda_chain import Chain, PartitionedCorpus
from csfm.generative._partitions import Partitions, on_rows
from csfm.generative._protocol import Defaults, MapChoice, Samples, Tilt
from csfm.generative._sampled import PAPER_DEFAULTS, SampledModel, with_map, with_past

MAX_TOPICS = 10_000
MAX_TOKENS = 2**31 - 1
# The draws from which online EM takes a batch's counts.
ONLINE_DRAWS = 4


@dataclass(frozen=True)
class TopicMap(Stored):
    """The constants of csfm_lda_source in src_c/lda/lda.h."""

    is_raw: bool
    topics_per_word: int
    bias: float
    topic_weight: float
    pair_weight: float
    word_weight: float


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
    _map = TopicMap(False, *lda.default_map())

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

    def _read(self, X: Any, *, reset: bool) -> Any:
        check_integer("n_topics", self.n_topics, 1, MAX_TOPICS)
        check_flag("learn_word_prior", self.learn_word_prior)
        for name in ("topic_prior", "word_prior"):
            (low, high), prior = lda.PRIOR_RANGE, getattr(self, name)
            if not low <= check_number(name, prior) <= high:
                raise ValueError(f"{name} must be within {lda.PRIOR_RANGE}; got {prior}.")
        self._check_iteration_arguments()
        if reset and is_partitioned(X):
            return Partitions.read(self, X, reset=True)
        return _check_counts(sp.csr_array(check_matrix(self, X, reset=reset)))

    def _is_empty(self, data: Matrix) -> Mask:
        return np.asarray(np.diff(data.indptr) == 0)

    def _map_for(self, choice: MapChoice) -> TopicMap:
        usual = type(self)._map
        return (
            replace(usual, is_raw=True, topics_per_word=self.n_topics) if choice.is_raw else usual
        )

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
        priors = float(self.topic_prior), float(self.word_prior)
        chain = Chain.start(data.shape, self.n_topics, priors, seed)
        topics, n_iter, converged = lda.fit(
            context,
            self._corpus(context, data),
            chain,
            self.max_iter,
            self.tol,
            self.learn_word_prior,
        )
        self.topic_prior_, self.word_prior_ = chain.topic_prior, chain.word_prior
        self.components_: Floats = topics.T
        self._record_iterations(context, n_iter, converged)

    def _corpus(self, context: Context, data: Any) -> Rows | PartitionedCorpus:
        if not isinstance(data, Partitions):
            return Rows(data)
        n_tokens = _check_total(sum(on_rows(context, self, LDA._count_tokens, data)))
        return PartitionedCorpus(context, self, data, n_tokens)

    def _count_tokens(self, context: Context, data: Matrix) -> float:
        return float(data.data.sum(dtype=np.float64))

    def _adopt(self, parts: dict[str, Any]) -> None:
        self.topic_prior_, self.word_prior_ = self.topic_prior, parts["word_prior"]
        self.components_, self._choice, self._map = parts["topics"].T, MapChoice(), type(self)._map

    def _maximize(self, context: Context, statistics: Floats) -> None:
        topics = statistics.reshape(self.components_.T.shape).copy()
        lda.maximize(context, topics, self.word_prior_)
        self.components_ = topics.T

    def _update(self, context: Context, data: Matrix, n_past_rows: int, seed: int) -> None:
        untilted = Tilt(None, None, 0, "rejection", ONLINE_DRAWS, seed)
        counts = self._documents(data).sample(context, untilted)[0].reshape(data.shape[1], -1).T
        counts = with_past(counts, self.components_, self.word_prior_, n_past_rows / data.shape[0])
        self._maximize(context, counts.T)

    def _documents(self, data: Matrix) -> lda.Documents:
        topics = np.ascontiguousarray(self.components_.T)
        return lda.Documents(Rows(data), topics, self.topic_prior_, self._map)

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
