"""How far the certified bounds of SFMClassifier lie above its error on untouched rows."""

import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from bench.datasets import load_numeric
from bench.report import command_line, print_table
from csfm import GMM, SFMClassifier
from csfm.certificates import certify
from csfm.evaluation import bound_curve

HALF_LABELED_SETS = ("wbc", "spam", "mushroom")
N_LABELS = (20, 100, 1000)
METHODS = ("holdout", "best-of-three", "pac-bayes")
MAX_ROWS = 4000


def half_labeled(X: np.ndarray, y: np.ndarray, seed: int) -> list[float]:
    """Label a random half, leave a quarter unlabeled and test on the last quarter."""
    rows, tested = np.split(np.random.default_rng(seed).permutation(len(y)), [3 * len(y) // 4])
    few = np.where(np.arange(len(rows)) < len(y) // 2, y[rows], -1)
    bayes = certify(SFMClassifier(GMM()), X[rows], few, method="pac-bayes", random_state=seed)
    holdout = certify(SFMClassifier(GMM()), X[rows], few, random_state=seed)
    errors = [1 - found.estimator.score(X[tested], y[tested]) for found in (bayes, holdout)]
    return [bayes.gibbs_bound, bayes.bound, errors[0], holdout.bound, errors[1]]


def by_number_of_labels(folder: Path, name: str, n_repeats: int) -> list[list[object]]:
    X, y = load_numeric(folder, name)
    kept = np.random.default_rng(0).permutation(len(y))[:MAX_ROWS]
    rows: list[list[object]] = [[name, f"{count:,}"] for count in N_LABELS]
    for method in METHODS:
        options = {"method": method, "n_repeats": n_repeats, "random_state": 0}
        curves = bound_curve(SFMClassifier(GMM()), X[kept], y[kept], N_LABELS, **options)
        for row, bounds, errors in zip(rows, *curves, strict=True):
            row.append(f"{100 * bounds.mean():.1f} ({100 * errors.mean():.1f})")
    return rows


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    rows = []
    for name in HALF_LABELED_SETS:
        X, y = load_numeric(arguments.data, name)
        means = 100 * np.mean([half_labeled(X, y, s) for s in range(arguments.repeats)], axis=0)
        rows.append([name, *means])
    header = ["Data", "Gibbs bound", "Vote bound", "Error", "Hold-out", "Error"]
    print_table("Mean %, with half the rows labeled, at delta = 0.05", header, rows, digits=2)

    rows = [
        row
        for name in ("spam", "mushroom", "magic")
        for row in by_number_of_labels(arguments.data, name, arguments.repeats // 2)
    ]
    print_table(
        "Mean bound (and test error) %, at delta = 0.05", ["Data", "Labels", *METHODS], rows
    )


if __name__ == "__main__":
    main()
