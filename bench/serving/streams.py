"""``partial_fit`` beside one fit, river and SGDClassifier: accuracy, and a long stream's cost."""

import pickle
import resource
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from river import linear_model, optim
from sklearn.linear_model import SGDClassifier

import csfm
from bench.accuracy.suite import SETS, load_sample
from bench.datasets import keep_labels
from bench.report import command_line, print_table, save_results

OURS: dict[str, Callable[..., Any]] = {
    "AutoClassifier": csfm.AutoClassifier,
    "SFMClassifier": csfm.SFMClassifier,
    "EfficientMarginClassifier": csfm.EfficientMarginClassifier,
}
METHODS = (*OURS, "SGDClassifier", "river")
N_BATCHES, LABELED_SHARE, MAX_TESTED = 10, 0.05, 1000
BATCH_ROWS, N_COLUMNS, LABELS_A_BATCH, MEMORY_LIMIT = 100_000, 20, 100, "200MB"


class Sgd:
    """It learns from the labeled rows alone, as river does."""

    def __init__(self, n_classes: int) -> None:
        self.model, self.classes = SGDClassifier("log_loss", random_state=0), np.arange(n_classes)

    def partial_fit(self, X: Any, y: np.ndarray) -> None:
        if (y >= 0).any():
            self.model.partial_fit(X[y >= 0], y[y >= 0], self.classes)

    def predict(self, X: Any) -> np.ndarray:
        return self.model.predict(X)


class River:
    """Softmax regression. It predicts by a product with its weights, to spare a loop in Python."""

    def __init__(self, n_classes: int) -> None:
        self.model, self.n_classes = linear_model.SoftmaxRegression(optim.AdaGrad()), n_classes

    def partial_fit(self, X: Any, y: np.ndarray) -> None:
        rows = sp.csr_matrix(X[y >= 0])
        for row, label in zip(rows, y[y >= 0].tolist(), strict=True):
            cells = dict(zip(row.indices.tolist(), row.data.tolist(), strict=True))
            self.model.learn_one(cells | {X.shape[1]: 1.0}, label)

    def predict(self, X: Any) -> np.ndarray:
        weights = np.zeros((X.shape[1] + 1, self.n_classes))
        for label, by_column in self.model.weights.items():
            weights[list(by_column), label] = list(by_column.values())
        return np.asarray(X @ weights[:-1] + weights[-1]).argmax(axis=1)


def make(method: str, n_classes: int, **settings: Any) -> Any:
    if method in OURS:
        return OURS[method](unlabeled=-1, random_state=0, **settings)
    return {"SGDClassifier": Sgd, "river": River}[method](n_classes)


def compare(folder: Path, name: str, method: str, seed: int) -> dict[str, Any]:
    X, truth = load_sample(folder, name)
    n_classes = truth.max() + 1
    y = keep_labels(truth, max(round(LABELED_SHARE * len(truth)), n_classes), seed)
    tested = np.flatnonzero(y < 0)[:MAX_TESTED]
    streamed, start = make(method, n_classes), time.process_time()
    for rows in np.array_split(np.arange(len(y)), N_BATCHES):
        streamed.partial_fit(X[rows], y[rows])
    seconds = time.process_time() - start
    models = {"Ten batches": streamed}
    if method in OURS:
        models["One fit"] = make(method, n_classes).fit(X, y)
        half = len(y) // 2
        models["A fit, then five batches"] = resumed = make(method, n_classes).fit(
            X[:half], y[:half]
        )
        for rows in np.array_split(np.arange(half, len(y)), N_BATCHES // 2):
            resumed.partial_fit(X[rows], y[rows])
    errors = {k: 100 * np.mean(m.predict(X[tested]) != truth[tested]) for k, m in models.items()}
    return {"Set": name, "Method": method, **errors, "CPU seconds for ten batches": seconds}


def draw_batch(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Three classes of two clouds each, in which a plane cannot part the clouds of a class."""
    centres = np.random.default_rng(0).normal(scale=0.6, size=(6, N_COLUMNS))
    clouds = rng.integers(6, size=BATCH_ROWS)
    return centres[clouds] + rng.standard_normal((BATCH_ROWS, N_COLUMNS)), clouds % 3


def stream(method: str, n_rows: int) -> list[Any]:
    """Each method learns from a batch and labels its rows. Compare the second tenth to the last."""
    warnings.simplefilter("ignore")
    model, rng = make(method, 3, memory_limit=MEMORY_LIMIT, n_threads=1), np.random.default_rng(1)
    records = []
    for _ in range(n_rows // BATCH_ROWS):
        X, truth = draw_batch(rng)
        start = time.process_time()
        model.partial_fit(X, np.where(np.arange(BATCH_ROWS) < LABELS_A_BATCH, truth, -1))
        predicted = model.transduction_ if method in OURS else model.predict(X)
        seconds = time.process_time() - start
        resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        error = 100 * np.mean((predicted != truth)[LABELS_A_BATCH:])
        records.append([1000 * seconds, resident, len(pickle.dumps(model)) / 1e6, error])
    _, early, *_, late = (np.median(part, axis=0) for part in np.array_split(records, 10))
    return [method, early[0], late[0], early[1], late[1], early[2], late[2], late[3]]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("part", choices=("accuracy", "length"))
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    if arguments.part == "length":
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            rows = [pool.submit(stream, m, arguments.rows).result() for m in arguments.methods]
        units = ("CPU ms a batch", "Process, MB", "Model, MB")
        header = ["Method", *(f"{u}, {when}" for u in units for when in ("early", "late"))]
        print_table(f"A stream of {arguments.rows:,} rows", [*header, "Error, %"], rows)
        return
    warnings.simplefilter("ignore")
    table = pd.DataFrame(
        compare(arguments.data, name, method, seed)
        for method in arguments.methods
        for name in SETS
        for seed in range(arguments.seeds)
    )
    save_results("streams", table.groupby(["Method", "Set"], sort=False).mean())
    means = table.drop(columns="Set").groupby("Method", sort=False).mean()
    print_table("Errors in %, with 5% labeled", ["Method", *means], means.itertuples(), 2)


if __name__ == "__main__":
    main()
