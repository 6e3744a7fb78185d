"""One iteration of each generative model beside its usual library, over the sizes that users bring.

Times are those of the processor, on one thread. An iteration's is the difference between a longer
and a shorter fit, so that neither side's start counts.
"""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import pairwise, product
from statistics import geometric_mean
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

import csfm
from bench.report import command_line, print_table, save_rows
from csfm._base.context import chosen_isa


@dataclass(frozen=True)
class Fit:
    run: Callable[[int], object]  # takes the number of iterations
    counts: tuple[int, int]

    def seconds_per_iteration(self, repeats: int) -> float:
        few, many = np.min([list(map(self._seconds, self.counts)) for _ in range(repeats)], axis=0)
        return float(many - few) / (self.counts[1] - self.counts[0])

    def _seconds(self, count: int) -> float:
        start = time.process_time()
        self.run(count)
        return time.process_time() - start


def mixture(n_components: int, n_columns: int, are_apart: bool) -> tuple[Fit, Fit]:
    """Centres differ by about two standard deviations: in each column if apart, or else in all."""
    rng, n_rows = np.random.default_rng(0), min(50_000, 1_000_000 // n_columns)
    centers = rng.normal(
        0, 1.5 if are_apart else 1.5 / np.sqrt(n_columns), (n_components, n_columns)
    )
    X = centers[rng.integers(n_components, size=n_rows)] + rng.normal(size=(n_rows, n_columns))
    shared: dict[str, Any] = {"n_components": n_components, "tol": 0, "random_state": 0}
    peer = {"covariance_type": "diag", "init_params": "random_from_data", "reg_covar": 0.01}
    return (
        Fit(lambda count: csfm.GMM(max_iter=count, **shared).fit(X), (2, 22)),
        Fit(lambda count: GaussianMixture(max_iter=count, **shared, **peer).fit(X), (1, 5)),
    )


def lengths_of(n_rows: int, mean: int, are_even: bool) -> np.ndarray:
    """Uneven lengths are log-normal, as those of texts and proteins roughly are."""
    factors = np.random.default_rng(0).lognormal(0, 0 if are_even else 0.8, n_rows)
    return np.array(np.ceil(mean * factors / factors.mean()), int)


def markov(n_states: int, are_even: bool) -> tuple[Fit, Fit]:
    lengths = lengths_of(400, 250, are_even)
    symbols = np.random.default_rng(0).integers(20, size=lengths.sum())
    rows = np.split(symbols, lengths.cumsum()[:-1])
    hmmlearn = import_module("hmmlearn.hmm").CategoricalHMM
    peer = {"tol": -np.inf, "implementation": "scaling", "random_state": 0}
    return (
        Fit(lambda count: csfm.HMM(n_states, max_iter=count, tol=0).fit(rows), (2, 12)),
        Fit(lambda n: hmmlearn(n_states, n_iter=n, **peer).fit(symbols[:, None], lengths), (1, 3)),
    )


def topics(n_topics: int, are_even: bool) -> tuple[Fit, Fit]:
    rng, n_words, lengths = np.random.default_rng(0), 5000, lengths_of(2000, 150, are_even)
    assigned = rng.multinomial(lengths, rng.dirichlet(np.full(n_topics, 0.1), len(lengths))).T
    rows = np.concatenate([np.arange(len(lengths)).repeat(counts) for counts in assigned])
    words = [rng.choice(n_words, n, p=rng.dirichlet([0.05] * n_words)) for n in assigned.sum(1)]
    X = sp.csr_array((np.ones(len(rows)), (rows, np.concatenate(words))))
    X = X[:, X.sum(axis=0) > 0]

    peer = import_module("tomotopy").LDAModel(k=n_topics, alpha=0.1, eta=0.05, seed=1)
    peer.optim_interval = 0
    for start, end in pairwise(X.indptr):
        peer.add_doc(
            X.indices[start:end].repeat(X.data[start:end].astype(int)).astype(str).tolist()
        )
    peer.train(10, workers=1)
    return (
        Fit(lambda count: csfm.LDA(n_topics, max_iter=count, random_state=0).fit(X), (10, 40)),
        Fit(lambda count: peer.train(count, workers=1), (1, 7)),
    )


MIXTURE_SIZES = "Components", (2, 4, 7, 16, 32), "Columns", (5, 20, 50, 200)
SWEEPS: dict[str, tuple[Any, ...]] = {
    "gmm_overlapping": (partial(mixture, are_apart=False), *MIXTURE_SIZES),
    "gmm_apart": (partial(mixture, are_apart=True), *MIXTURE_SIZES),
    "hmm": (markov, "States", (2, 3, 4, 6, 10, 16, 32), "Even lengths", (True, False)),
    "lda": (topics, "Topics", (10, 24, 50, 100, 200), "Even lengths", (True, False)),
}
# Each library reads its own when it is imported.
AVX2_ONLY = {
    "CSFM_ISA": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "TOMOTOPY_ISA": "avx2",
}


def sweep(name: str, repeats: int) -> None:
    make_fits, size_name, sizes, shape_name, shapes = SWEEPS[name]
    rows, ratios = [], []
    for size, shape in product(sizes, shapes):
        ours, theirs = (fit.seconds_per_iteration(repeats) for fit in make_fits(size, shape))
        ratios.append(theirs / ours)
        rows.append([size, shape, 1e3 * ours, 1e3 * theirs, ratios[-1]])
    header = [size_name, shape_name, "csfm, ms", "Peer, ms", "Times as fast"]
    save_rows(f"kernel_sweep_{name}_{chosen_isa()}", header, rows)
    summary = f"geometric mean {geometric_mean(ratios):.1f}, lowest {min(ratios):.1f}"
    print_table(f"{name} on {chosen_isa()}: {summary}", header, rows)


def main() -> None:
    parser = command_line(__doc__, needs_data=False)
    parser.add_argument("--sweeps", nargs="+", choices=SWEEPS, default=list(SWEEPS))
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--avx2", action="store_true", help="hold csfm and the peers to AVX2")
    arguments = parser.parse_args()
    if arguments.avx2 and not AVX2_ONLY.items() <= os.environ.items():
        sys.exit(subprocess.call([sys.executable, *sys.orig_argv[1:]], env=os.environ | AVX2_ONLY))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in arguments.sweeps:
            sweep(name, arguments.repeats)


if __name__ == "__main__":
    main()
