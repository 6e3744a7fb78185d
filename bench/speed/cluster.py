"""Fits on a local Dask cluster of two one-thread processes, beside the same fits on one thread."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, wait
from sklearn.base import clone

import csfm
from bench.report import command_line, median_seconds, print_table
from bench.speed.sfm_races import clusters, corpus

N_LABELS = 100


def table(n_rows: int, n_columns: int) -> tuple[Any, Any]:
    X, truth = clusters(n_rows, n_columns, 4)
    return X, np.where(np.arange(n_rows) < N_LABELS, truth, -1)


def walks(n_rows: int) -> tuple[Any, Any]:
    return np.random.default_rng(0).integers(20, size=(n_rows, 250)), None


# For each: the estimator, its rows, and the function that makes that many.
FITS: dict[str, tuple[Any, int, Callable[[int], tuple[Any, Any]]]] = {
    "sfm": (csfm.SFMClassifier(), 10_000_000, partial(table, n_columns=5)),
    "gmm": (csfm.GMM(16, max_iter=20, tol=0), 4_000_000, partial(table, n_columns=20)),
    "lda": (csfm.LDA(max_iter=30), 200_000, lambda n_rows: (corpus(n_rows, 10), None)),
    "hmm": (csfm.HMM(15, max_iter=10, tol=0), 100_000, walks),
    "auto": (csfm.AutoClassifier(), 1_000_000, partial(table, n_columns=20)),
}


def spread(client: Client, X: Any) -> Any:
    """Put half of the rows on each worker."""
    halves, workers = (X[: X.shape[0] // 2], X[X.shape[0] // 2 :]), client.nthreads()
    parts = [
        da.from_delayed(dask.delayed(client.scatter([half], [worker])[0]), half.shape, meta=X[:0])
        for half, worker in zip(halves, workers, strict=True)
    ]
    wait(array := da.concatenate(parts).persist())
    return array


def main(fits: list[str], share: float) -> None:
    warnings.simplefilter("ignore")
    rows = []
    settings = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=2, threads_per_worker=1, **settings) as client:
        client.run(lambda: csfm.SFMClassifier and csfm.AutoClassifier)  # Imports are not timed.
        for name in fits:
            estimator, n_rows, make = FITS[name]
            X, y = make(round(share * n_rows))
            model = clone(estimator).set_params(n_threads=1, random_state=0)
            runs = [partial(clone(model).fit, given, y) for given in (X, spread(client, X))]
            alone, shared = median_seconds(*runs, repeats=1)
            rows.append([type(model).__name__, f"{X.shape[0]:,}", alone, shared, alone / shared])
    header = ["Fit", "Rows", "One thread", "Two workers", "Times as fast"]
    print_table("Seconds", header, rows, digits=2)


if __name__ == "__main__":
    parser = command_line(__doc__, needs_data=False)
    parser.add_argument("--fits", nargs="+", choices=FITS, default=["sfm"])
    parser.add_argument("--share", type=float, default=1, help="of the usual rows")
    main(**vars(parser.parse_args()))
