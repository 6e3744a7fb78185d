"""Fits on many rows or many classes, where a quadratic method would hurt. One thread."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from bench.datasets import keep_labels, load, load_numeric
from bench.report import command_line, print_table
from csfm import EfficientMarginClassifier, MarginClassifier


def two_gaussians(
    n_rows: int, n_columns: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return X, y, and y with 20 labels. The means are 2.5 apart, for a Bayes error of 10.6%."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=n_rows)
    X = random.normal(size=(n_rows, n_columns))
    X += (y[:, None] - 0.5) * 2.5 / np.sqrt(n_columns)
    return X, y, keep_labels(y, 20, seed)


def timed(fit: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return fit(*arguments), time.perf_counter() - start


def gaussian_figures(n_rows: int, seed: int) -> list[float]:
    X, y, few = two_gaussians(n_rows, 20, seed)
    model, seconds = timed(EfficientMarginClassifier(random_state=seed).fit, X, few)
    peer, peer_seconds = timed(LinearSVC().fit, X, y)
    errors = 100 * np.mean(model.transduction_ != y), 100 - 100 * peer.score(X, y)
    return [*errors, seconds, peer_seconds, model.peak_memory_ / 1e6]


def large_row(name: str, model: Any, X: Any, y: np.ndarray, few: np.ndarray) -> list[object]:
    """Errors are on the last 10,000 rows. Where every row has a label, those are held out."""
    train, test = slice(-10_000 if few.min() >= 0 else None), slice(-10_000, None)
    _, seconds = timed(model.fit, X[train], few[train])
    peer = LogisticRegression(class_weight="balanced", max_iter=300)
    labeled = np.flatnonzero(few[train] >= 0)
    peer.fit(X[labeled], y[labeled])
    errors = [100 - 100 * fitted.score(X[test], y[test]) for fitted in (model, peer)]
    return [name, model.plan_.strategy, model.peak_memory_ / 1e6, seconds, *errors]


def print_gaussians(seeds: range) -> None:
    small, large = (
        np.mean([gaussian_figures(n_rows, seed) for seed in seeds], axis=0)
        for n_rows in (100_000, 1_000_000)
    )
    print_table(
        f"Two Gaussians, 20 columns: csfm with 20 labels, LinearSVC with all. {len(seeds)} draws.",
        ["Rows", "Error %", "LinearSVC", "Seconds", "LinearSVC", "Peak MB", "Time / LinearSVC's"],
        [["100,000", *small, small[2] / small[3]], ["1,000,000", *large, large[2] / large[3]]],
        digits=2,
    )
    print(f"\nTen times the rows take {large[2] / small[2]:.1f} times as long.")


def large_rows(folder: Path) -> Iterator[list[object]]:
    linear = EfficientMarginClassifier(random_state=0)
    rbf = EfficientMarginClassifier(kernel="rbf", random_state=0)
    X, y = load_numeric(folder, "shuttle")
    yield large_row("shuttle, 58,000 rows, RBF", rbf, scale(X), y, keep_labels(y, 100, 0))
    X, y = load(folder, "news20")
    X = TfidfTransformer().fit_transform(X)
    yield large_row("news20, 18,818 rows, linear", linear, X, y, keep_labels(y, 100, 0))
    X, y, _ = two_gaussians(6_000_000, 20)
    yield large_row("Gaussians, 6,000,000 rows, RBF", rbf, X, y, keep_labels(y, 100, 0))
    X, y, _ = two_gaussians(110_000, 50)
    svm = MarginClassifier("hinge", kernel="rbf", standardize=False)
    yield large_row("Gaussians, 100,000 labels, RBF SVM", svm, X, y, y)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only-large", action="store_true", help="skip the Gaussians' table")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        if not arguments.only_large:
            print_gaussians(range(arguments.first_seed, arguments.first_seed + 5))
        header = ["Data", "Strategy", "Peak MB", "Seconds", "Error %", "Logistic"]
        print_table("With 100 labels, but for the SVM", header, large_rows(arguments.data))


if __name__ == "__main__":
    main()
