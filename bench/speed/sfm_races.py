"""The generative models' and SFM's workloads, each with its peers and a check of their answers."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtr
from sklearn.base import clone
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

import csfm
from csfm._base.context import open_context
from csfm.generative._protocol import MapChoice
from csfm.sfm._objective import Objective

# XLA takes its thread count from this alone.
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"


@dataclass
class Race:
    """Each runner returns its answer. With `steps`, it takes a count of iterations, and the time of
    one is the difference between two counts, so that neither side's start is timed."""

    work: str
    ours: Callable[..., Any]
    peers: dict[str, Callable[..., Any] | None]
    difference: Callable[[Any, Any], float]
    most_difference: float
    steps: tuple[int, int] | None = None
    flops: float = 0  # that the method needs, at the least, and the bytes that it must read
    nbytes: float = 0
    n_random_words: float = field(default=0, kw_only=True)  # of 32 bits, likewise
    n_chains: int = field(default=1, kw_only=True)  # if several, runners also take a seed
    is_single: bool = field(default=False, kw_only=True)  # whether the arithmetic is in float32


def if_installed(module: str, run: Callable[..., Any]) -> Callable[..., Any] | None:
    return run if find_spec(module) else None


def relative(ours: Any, theirs: Any) -> float:
    return float(np.abs(np.subtract(ours, theirs)).max() / np.abs(theirs).max())


def clusters(n_rows: int, n_columns: int, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """They overlap, so that no peer's EM converges and stops before its count."""
    rng = np.random.default_rng(0)
    source = rng.integers(n_clusters, size=n_rows)
    centers = rng.normal(0, 1.5 / np.sqrt(n_columns), (n_clusters, n_columns))
    return scale(centers[source] + rng.normal(size=(n_rows, n_columns))), source % 2


def mixture_race(size: float, dtype: type, n_columns: int, n: int) -> Race:
    X = clusters(int(100_000 * size), n_columns, n)[0].astype(dtype)
    head = X[:20_000]

    def scikit_learn(steps: int) -> float:
        settings = {"covariance_type": "diag", "reg_covar": 0.01, "init_params": "k-means++"}
        return (
            GaussianMixture(n, max_iter=steps, tol=0, random_state=0, **settings).fit(X).score(head)
        )

    def mlpack(steps: int) -> float:
        peer = import_module("mlpack")
        settings = {"tolerance": 1e-300, "kmeans_max_iterations": 1, "trials": 1, "seed": 1}
        model = peer.gmm_train(n, X, diagonal_covariance=True, max_iterations=steps, **settings)
        return np.log(peer.gmm_probability(head, model["output_model"])["output"]).mean()

    return Race(
        f"GMM EM iteration, {len(X):,} x {n_columns}, K={n}",
        lambda steps: csfm.GMM(n, max_iter=steps, tol=0, random_state=0).fit(X).score(head),
        {"scikit-learn": scikit_learn, "mlpack": if_installed("mlpack", mlpack)},
        relative,
        0.005,
        (5, 25),
        8 * X.size * n,
        X.nbytes,
    )


def random_walks(size: float, n_states: int) -> tuple[np.ndarray, csfm.HMM]:
    symbols = np.random.default_rng(0).integers(20, size=(int(2000 * size), 250))
    return symbols, csfm.HMM(n_states, max_iter=1, tol=0, random_state=0).fit(symbols)


def baum_welch_race(size: float, n: int, is_uneven: bool = False) -> Race:
    X, start = random_walks(size, n)
    symbols, lengths = X.reshape(-1, 1), [250] * len(X)
    if is_uneven:
        cuts = np.sort(np.random.default_rng(0).choice(X.size - 1, len(X) - 1, replace=False)) + 1
        X = np.split(X.ravel(), cuts)
        start, lengths = clone(start).fit(X), list(map(len, X))

    def hmmlearn(steps: int) -> np.ndarray:
        priors = {f"{name}_prior": 1.1 for name in ("startprob", "transmat", "emissionprob")}
        peer = import_module("hmmlearn.hmm").CategoricalHMM(
            n, n_iter=steps - 1, tol=-np.inf, init_params="", implementation="scaling", **priors
        )
        peer.startprob_, peer.transmat_ = start.start_, start.transitions_
        peer.emissionprob_ = start.emissions_
        return peer.fit(symbols, lengths).emissionprob_

    return Race(
        f"HMM EM iteration, {len(X):,} x {'uneven' if is_uneven else 250}, {n} states",
        lambda steps: csfm.HMM(n, max_iter=steps, tol=0, random_state=0).fit(X).emissions_,
        {"hmmlearn": if_installed("hmmlearn", hmmlearn)},
        relative,
        1e-9,
        (2, 8),
        symbols.size * (6 * n * n + 7 * n),
        4 * symbols.size,
    )


def compiled_dynamax(model: csfm.HMM, draws_paths: bool) -> Callable[[np.ndarray], np.ndarray]:
    jax, hmm = import_module("jax"), import_module("dynamax.hidden_markov_model")
    jax.config.update("jax_enable_x64", True)
    logs = jax.numpy.log(model.emissions_.T)

    def one(key: Any, symbols: Any) -> Any:
        given = jax.numpy.array(model.start_), jax.numpy.array(model.transitions_), logs[symbols]
        if draws_paths:
            return hmm.hmm_posterior_sample(key, *given)[1]
        return hmm.hmm_smoother(*given).smoothed_probs.mean(axis=0)

    many = jax.jit(lambda X: jax.vmap(one)(jax.random.split(jax.random.key(0), len(X)), X))
    return lambda X: np.asarray(many(X))


def posterior_race(size: float, n: int, draws_paths: bool) -> Race:
    X, model = random_walks(size, n)
    peer = compiled_dynamax(model, draws_paths) if find_spec("dynamax") else None

    def of_frequencies(ours: Any, theirs: Any) -> float:
        return relative(*(np.bincount(np.ravel(paths), minlength=n) for paths in (ours, theirs)))

    return Race(
        f"HMM {'path draws' if draws_paths else 'posteriors'}, {len(X):,} x 250, {n} states",
        lambda: model.sample_hidden(X) if draws_paths else model.transform(X),
        {"dynamax": peer and (lambda: peer(X))},
        of_frequencies if draws_paths else relative,
        0.03 if draws_paths else 1e-9,
    )


def corpus(n_documents: int, n_topics: int) -> sp.csr_array:
    """150 tokens a document, from 5,000 words."""
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(5000, 0.05), n_topics)
    assigned = rng.multinomial(150, rng.dirichlet(np.full(n_topics, 0.1), n_documents))
    rows = np.concatenate([np.arange(n_documents).repeat(counts) for counts in assigned.T])
    words = [rng.choice(5000, n, p=topic) for n, topic in zip(assigned.sum(0), topics, strict=True)]
    return sp.csr_array((np.ones(len(rows)), (rows, np.concatenate(words))), (n_documents, 5000))


def perplexity(topics: np.ndarray, documents: sp.csr_array) -> float:
    """Of half of each held-out document's tokens, given the other half."""
    model = csfm.LDA(len(topics), max_iter=1).fit(documents)
    model.components_, given = topics, documents.copy()
    given.data = np.random.default_rng(0).binomial(given.data.astype(int), 0.5).astype(float)
    rest = documents - given
    return float(np.exp(-rest.multiply(np.log(model.transform(given) @ topics)).sum() / rest.sum()))


def gibbs_race(size: float, n: int) -> Race:
    documents = corpus(int(2000 * size) + 300, n)
    documents = documents[:, documents[300:].sum(axis=0) > 0]
    X, held_out = documents[300:], documents[:300]

    def tomotopy(steps: int, seed: int = 0) -> np.ndarray:
        peer = import_module("tomotopy").LDAModel(k=n, alpha=0.1, eta=0.05, seed=1 + seed)
        peer.optim_interval = 0
        for a, b in pairwise(X.indptr):
            peer.add_doc(list(map(str, X.indices[a:b].repeat(X.data[a:b].astype(int)))))
        peer.train(steps, workers=1)
        order = np.argsort([int(word) for word in peer.used_vocabs])
        return np.array([peer.get_topic_word_dist(k)[order] for k in range(n)], float)

    def mean_perplexity(chains: list[np.ndarray]) -> float:
        """Any one chain, ours or the peer's, can stay at a local optimum."""
        return float(np.mean([perplexity(topics, held_out) for topics in chains]))

    return Race(
        f"LDA Gibbs sweep, {X.shape[0]:,} x 150 tokens, {n} topics",
        lambda steps, seed=0: csfm.LDA(n, max_iter=steps, random_state=seed).fit(X).components_,
        {"tomotopy": if_installed("tomotopy", tomotopy)},
        lambda ours, theirs: mean_perplexity(ours) / mean_perplexity(theirs) - 1,
        0.02,
        (20, 300),
        2 * X.nnz * n,
        12 * X.nnz,
        n_random_words=X.sum() + 4 * n * sum(X.shape),  # one a token, and four a Gamma draw
        n_chains=10,
        is_single=True,
    )


def risk_race(size: float, dtype: type) -> Race:
    X, y = clusters(int(100_000 * size), 50, 4)
    X = X.astype(dtype)
    model = csfm.GMM(max_iter=5, tol=0, random_state=0).fit(X)
    with open_context(model) as context:
        model._fix_map(context, X, MapChoice())
        features = model._encode(context, X)
    u, form = np.random.default_rng(0).normal(size=(features.shape[1], 1)), model._map
    objective, signs = Objective(y.astype(np.int32), 1.0), 2.0 * y - 1

    def ours() -> np.ndarray:
        with open_context(model) as context:
            return np.append(*features.evaluate(context, objective, u))

    def numpy() -> np.ndarray:
        value, gradient = np.sum(u**2) / 2, u[:, 0].copy()
        shared, summed = form.bias * u[0, 0] + X @ (form.linear * u[1:51, 0]), 0
        for k, own in enumerate(u[51:].reshape(4, 101)):
            r = np.clip(X * form.slopes[k, :50] + form.offsets[k, :50], -3, 3)
            squares, scales = r * r - 1, signs * features.inverse_norms[:, k]
            margins = r @ (form.linear * own[1:51]) + squares @ (form.quadratic * own[51:])
            z = scales * (shared + form.bias * own[0] + margins)
            value += features.weights[:, k] @ ndtr(-z)
            c = -features.weights[:, k] * scales * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
            parts = form.bias * c.sum(), form.linear * (c @ r), form.quadratic * (c @ squares)
            gradient[51 + 101 * k : 152 + 101 * k] += np.hstack(parts)
            summed += c
        gradient[:51] += np.append(form.bias * summed.sum(), form.linear * (summed @ X))
        return np.append(value, gradient)

    work = f"Risk and gradient, {len(X):,} x 50, K=4"
    return Race(work, ours, {"NumPy": numpy}, relative, 1e-6, None, X.size * 60, X.nbytes)


def whole_fit_race(size: float, dtype: type) -> Race:
    X, y = clusters(int(100_000 * size), 20, 4)
    X = X.astype(dtype)
    peer = GaussianMixture(4, covariance_type="diag", max_iter=30, tol=0, random_state=0)
    return Race(
        f"Whole SFM-GMM fit, {len(X):,} x 20",
        lambda: csfm.SFMClassifier(csfm.GMM(), random_state=0).fit(X, y).model_,
        {"GaussianMixture alone": lambda: peer.fit(X)},
        lambda ours, theirs: relative(ours.score(X), theirs.score(X)),
        0.005,
    )


def races(size: float = 1, dtype: type = np.float64) -> Iterator[Race]:
    """Sequences and counts have no float32 form, so those races come only with float64."""
    yield mixture_race(size, dtype, 20, 4)
    yield mixture_race(size, dtype, 50, 16)
    yield mixture_race(0.9 * size, dtype, 23, 5)
    yield risk_race(size, dtype)
    yield whole_fit_race(size, dtype)
    if dtype is np.float64:
        yield from (baum_welch_race(size, n, uneven) for uneven in (False, True) for n in (4, 15))
        yield from (posterior_race(size, n, draws) for draws in (False, True) for n in (4, 15))
        yield from (gibbs_race(size, n) for n in (10, 50))
