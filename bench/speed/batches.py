"""Small fits beside scikit-learn's, batches of them, and the linear margin on two threads."""

import gc
import re
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import SelfTrainingClassifier
from threadpoolctl import threadpool_limits

import csfm
from bench.report import command_line, median_seconds, print_table

N_ROWS, N_COLUMNS, N_LABELED = 200, 10, 20
CLASSIFIERS = csfm.EfficientMarginClassifier, csfm.SFMClassifier, csfm.AutoClassifier
LOOP_SECONDS = 1.5  # of each batch, when it is fitted in a plain loop


def make_jobs(estimator: Any, n_jobs: int) -> list[tuple[Any, Any, Any]]:
    jobs = []
    for seed in range(n_jobs):
        X, y = make_classification(N_ROWS, N_COLUMNS, n_informative=4, random_state=seed)
        labeled = [np.flatnonzero(y == code)[: N_LABELED // 2] for code in (0, 1)]
        y[np.setdiff1d(np.arange(N_ROWS), labeled)] = -1
        jobs.append((clone(estimator).set_params(random_state=seed), X, y))
    return jobs


def loop(jobs: list[Any]) -> list[Any]:
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        return [clone(estimator).fit(X, y) for estimator, X, y in jobs]


def small_fits() -> None:
    def fit_each(jobs: list[Any]) -> None:
        for estimator, X, y in jobs:
            estimator.fit(X, y)

    rows = []
    for kind in CLASSIFIERS:
        jobs = make_jobs(kind(), 20)
        if kind is csfm.AutoClassifier:
            peer = [(SelfTrainingClassifier(LogisticRegression()), X, y) for _, X, y in jobs]
        else:
            peer = [(LogisticRegression(), X[y >= 0], y[y >= 0]) for _, X, y in jobs]
        with threadpool_limits(1):
            seconds = median_seconds(partial(fit_each, jobs), partial(fit_each, peer), repeats=7)
        ours, theirs = 1e3 * np.array(seconds) / len(jobs)
        rows.append([kind.__name__, ours, type(peer[0][0]).__name__, theirs, ours / theirs])
    header = ["Classifier", "ms", "Peer", "Its ms", "Share of its time"]
    print_table(f"{N_ROWS} x {N_COLUMNS} with {N_LABELED} labels, on one thread", header, rows, 2)


_held_jobs: list[Any] = []


def hold_jobs(jobs: list[Any]) -> None:
    _held_jobs[:] = jobs


def fit_held_jobs(_: int) -> None:
    loop(_held_jobs)


def batch_row(kind: type, folder: str) -> list[object]:
    """The separate processes hold their jobs beforehand and return nothing, which is the limit."""
    each = median_seconds(partial(loop, make_jobs(kind(), 10)), repeats=3)[0] / 10
    jobs = make_jobs(kind(), 2 * round(LOOP_SECONDS / each / 2))
    with ProcessPoolExecutor(2, get_context("spawn"), hold_jobs, (jobs[::2],)) as processes:

        def separately() -> None:
            list(processes.map(fit_held_jobs, range(2)))

        separately()
        start = time.perf_counter()
        batched: list[Any] = csfm.fit_many(jobs, n_jobs=2)
        first = time.perf_counter() - start
        for model, alone in zip(batched[-5:], loop(jobs[-5:]), strict=True):
            assert np.array_equal(model.transduction_, alone.transduction_)
        csfm.fit_many([partial(tuple, job) for job in jobs[:4]], n_jobs=2)  # Workers are started.
        looped, apart, many, saved = median_seconds(
            partial(loop, jobs),
            separately,
            lambda: csfm.fit_many(jobs, n_jobs=2),
            lambda: csfm.fit_many(jobs, n_jobs=2, checkpoint=mkdtemp(dir=folder)),
            repeats=3,
        )
    gains = [looped / seconds for seconds in (first, many, apart)]
    return [kind.__name__, len(jobs), *gains, 100 * (saved / many - 1)]


def batches() -> None:
    with TemporaryDirectory() as folder, threadpool_limits(2, "csfm"):
        rows = [batch_row(kind, folder) for kind in CLASSIFIERS]
    header = ["Classifier", "Fits", "First call", "fit_many", "Two processes", "Checkpoint adds, %"]
    print_table("Times as fast as a loop on one thread, with two workers", header, rows, 2)


def two_threads() -> None:
    """The linear margin on two threads, and two such fits as a batch, which runs on threads."""
    X, y = make_classification(200_000, 50, n_informative=10, random_state=0)
    y[200:] = -1
    one, two = (csfm.EfficientMarginClassifier(n_threads=n, random_state=0) for n in (1, 2))
    with threadpool_limits(2, "csfm"):
        alone, threaded, pair = median_seconds(
            partial(one.fit, X, y),
            partial(two.fit, X, y),
            partial(csfm.fit_many, [(one, X, y)] * 2, n_jobs=2),
            repeats=3,
        )
    header = ["One thread, s", "Two threads, speed x", "fit_many of two, speed x"]
    rows = [[alone, alone / threaded, 2 * alone / pair]]
    print_table("EfficientMarginClassifier, 200,000 x 50 with 200 labels", header, rows, 2)


def anonymous_megabytes() -> float:
    gc.collect()
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"RssAnon:\s*(\d+) kB", status)[0]) * 1024 / 1e6


def memory_row(estimator: Any) -> list[object]:
    jobs, readings = make_jobs(estimator, 10), []
    for count in range(1, 1001):
        template, X, y = jobs[count % len(jobs)]
        clone(template).fit(X, y).predict(X)
        if count in (100, 500, 1000):
            readings.append(anonymous_megabytes())
    return [type(estimator).__name__, *readings, readings[-1] - readings[0]]


def one_row_milliseconds() -> Iterator[list[object]]:
    X, y = make_classification(20_000, 20, n_informative=5, random_state=0)
    few = np.where(np.arange(len(y)) < 100, y, -1)
    models = [kind(random_state=0).fit(X, few) for kind in CLASSIFIERS]
    models.append(LogisticRegression().fit(X, y))
    seconds = median_seconds(*(partial(model.predict, X[:1]) for model in models), repeats=500)
    return ([type(model).__name__, 1e3 * s] for model, s in zip(models, seconds, strict=True))


def serving() -> None:
    print_table("One row of 20 numbers", ["Estimator", "ms"], one_row_milliseconds(), digits=2)
    print_table(
        "Anonymous memory in MB, over 1,000 fits and predictions in one process (Linux)",
        ["Estimator", "After 100", "After 500", "After 1,000", "Growth"],
        [memory_row(kind()) for kind in CLASSIFIERS[:2]],
        digits=2,
    )


PARTS = {part.__name__: part for part in (small_fits, batches, two_threads, serving)}

if __name__ == "__main__":
    parser = command_line(__doc__, needs_data=False)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts:
        PARTS[name]()
