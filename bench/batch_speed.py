"""Time fit_many against a plain loop, and watch the memory over a long run of fits (Linux)."""

import gc
import re
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import csfm
from bench.report import command_line, median_seconds, print_table
from csfm import fit_many

N_ROWS, N_COLUMNS, N_LABELED = 200, 10, 20


def make_jobs(estimator: Any, n_jobs: int) -> list[tuple[Any, Any, Any]]:
    jobs = []
    for seed in range(n_jobs):
        X, y = make_classification(N_ROWS, N_COLUMNS, n_informative=4, random_state=seed)
        labeled = [np.flatnonzero(y == code)[: N_LABELED // 2] for code in (0, 1)]
        y[np.setdiff1d(np.arange(N_ROWS), labeled)] = -1
        jobs.append((clone(estimator).set_params(random_state=seed), X, y))
    return jobs


def timed(run: Callable[[], list[Any]]) -> tuple[float, list[Any]]:
    gc.collect()
    start = time.perf_counter()
    models = run()
    return time.perf_counter() - start, [model.transduction_ for model in models]


def stop_workers() -> None:
    """End joblib's workers and the threads that feed them, so that the next run starts afresh."""
    get_reusable_executor(reuse=True).shutdown(wait=True)
    time.sleep(0.2)


def speed_rows(estimator: Any, n_fits: int, repeats: int) -> Iterator[list[object]]:
    jobs = make_jobs(estimator, n_fits)
    singles = [(clone(job).set_params(n_threads=1), X, y) for job, X, y in jobs]
    seconds: dict[str, list[float]] = {}
    for _ in range(repeats):
        with TemporaryDirectory() as folder:
            runs = {
                "Plain loop, one thread": lambda: [clone(e).fit(X, y) for e, X, y in singles],
                "fit_many on a list (forked workers)": lambda: fit_many(jobs, n_jobs=2),
                "The same, with a checkpoint": lambda: fit_many(jobs, n_jobs=2, checkpoint=folder),
                "Resuming from it": lambda: fit_many(jobs, n_jobs=2, checkpoint=folder),
                "fit_many on an iterator, first call": lambda: fit_many(iter(jobs), n_jobs=2),
                "The same, workers already started": lambda: fit_many(iter(jobs), n_jobs=2),
            }
            answers = []
            for name, run in runs.items():
                elapsed, labels = timed(run)
                seconds.setdefault(name, []).append(elapsed)
                answers.append(labels)
        stop_workers()
        assert all(np.array_equal(labels, answers[0]) for labels in answers), "The labels differ."
    loop = median(seconds["Plain loop, one thread"])
    for name, record in seconds.items():
        yield [type(estimator).__name__, name, median(record), loop / median(record)]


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
    kinds = csfm.AutoClassifier, csfm.SFMClassifier, csfm.EfficientMarginClassifier
    models = [kind(random_state=0).fit(X, few) for kind in kinds]
    models.append(LogisticRegression().fit(X, y))
    seconds = median_seconds(*(partial(model.predict, X[:1]) for model in models), repeats=500)
    return ([type(model).__name__, 1e3 * s] for model, s in zip(models, seconds, strict=True))


def main() -> None:
    parser = command_line(__doc__, needs_data=False)
    parser.add_argument("--fits", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    estimators = [csfm.SFMClassifier(), csfm.EfficientMarginClassifier()]
    print_table("One row of 20 numbers", ["Estimator", "ms"], one_row_milliseconds(), digits=2)
    print_table(
        "Anonymous memory in MB, over 1,000 fits and predictions in one process",
        ["Estimator", "After 100", "After 500", "After 1,000", "Growth"],
        map(memory_row, estimators),
        digits=2,
    )
    print_table(
        f"{arguments.fits:,} fits of {N_ROWS} rows x {N_COLUMNS} columns, on two workers",
        ["Estimator", "Run", "Seconds", "Speed against the loop"],
        [row for e in estimators for row in speed_rows(e, arguments.fits, arguments.repeats)],
        digits=2,
    )


if __name__ == "__main__":
    main()
