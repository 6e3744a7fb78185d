"""The training and test rows of Wang, Shen and Pan's experiments."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.datasets import keep_labels, load


class Split(NamedTuple):
    X: np.ndarray
    y: np.ndarray  # -1 where unlabeled
    X_test: np.ndarray
    y_test: np.ndarray


@cache
def read_table(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Categories are integer-coded, as in the paper, and a missing value is its column's mean."""
    X, y = load(folder, name)
    table = pd.DataFrame(X)
    if name == "mushroom":
        table = table.apply(lambda column: column.astype("category").cat.codes)
    return table.fillna(table.mean()).to_numpy(float), y


def draw_split(folder: Path, name: str, seed: int, *, all_labels: bool = False) -> Split:
    """Return the paper's split: 10 labels among 200 rows, or 20 among 400."""
    random = np.random.default_rng([seed, 1])
    if name == "example1":
        y = random.integers(2, size=1000)
        X = random.normal(size=(1000, 2)) + np.outer(2 * y - 1, [1, 0])
    else:
        X, y = read_table(folder, name)
    if name == "ssl_bci" and not all_labels:
        with np.load(folder / "ssl_bci.npz") as arrays:
            is_labeled = np.isin(np.arange(len(y)), arrays["labeled_10"][seed % 12])
        return Split(X, np.where(is_labeled, y, -1), X[~is_labeled], y[~is_labeled])
    n_labels, n_train = (20, 400) if name in ("spam", "yeast_mips") else (10, 200)
    train, test = np.split(random.permutation(len(y)), [n_train])
    test = test if name in ("example1", "spam") else test[:400]
    known = y[train] if all_labels else keep_labels(y[train], n_labels, seed)
    return Split(X[train], known, X[test], y[test])
