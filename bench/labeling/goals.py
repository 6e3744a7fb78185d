"""People's labels until a goal is met, from none, with the true labels standing in for them."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import beta

from bench.accuracy.suite import load_matrix
from bench.datasets import take
from bench.labeling.loop import teach
from bench.report import command_line, print_table, save_results
from csfm import AutoClassifier, Find, Finish, Labeler

SETS = ("mushroom", "sms_spam", "news4", "reuters_r8", "mnist5k", "spam", "magic", "letter")
N_ROWS, BATCH, DELTA = 3000, 10, 0.1


def matrices(folder: Path) -> Iterator[tuple[str, Any, np.ndarray]]:
    for name in SETS:
        X, y = load_matrix(folder, name)
        rows = np.random.default_rng(0).permutation(len(y))[:N_ROWS]
        yield name, take(X, rows), y[rows]


def reviews(folder: Path) -> Iterator[tuple[str, Any, np.ndarray]]:
    for path in sorted(folder.glob("screening/*.csv.gz")):
        frame = pd.read_csv(path, nrows=N_ROWS)
        yield path.name.removesuffix(".csv.gz"), frame[["text"]], frame["label"].to_numpy()


def make_labeler(X: Any, goal: Finish | Find | None, seed: int) -> Labeler:
    return Labeler(X, goal=goal, classifier=AutoClassifier(n_threads=1), random_state=seed)


def work(labeler: Labeler, y: np.ndarray) -> int:
    while not labeler.is_done:
        rows = labeler.suggest(BATCH)
        labeler.label(rows, y[rows])
    return len(labeler.history())


def cover(labeler: Labeler, y: np.ndarray) -> dict[str, float]:
    """Beside Clopper and Pearson's intervals on as many labels, all drawn at random."""
    shares, n = labeler.shares(DELTA), len(labeler.history())
    true = pd.Series(y).value_counts(normalize=True)[shares.index]
    count = np.clip(n * true, 1, n - 1)
    plain = beta.ppf(1 - DELTA / 2, count + 1, n - count) - beta.ppf(
        DELTA / 2, count, n - count + 1
    )
    return {
        "Width": 100 * (shares["high"] - shares["low"]).mean(),
        "Plain width": 100 * plain.mean() * np.sqrt(1 - n / len(y)),
        "Covered": 100 * true.between(shares["low"] - 1e-9, shares["high"] + 1e-9).mean(),
    }


def finish(X: Any, y: np.ndarray, seed: int, max_error: float) -> dict[str, float]:
    labeler = make_labeler(X, Finish(max_error, DELTA), seed)
    n_labels, is_wrong = work(labeler, y), labeler.result().labels != y
    worst = max(is_wrong[y == label].mean() for label in np.unique(y))
    found = {"Labels": n_labels, "Error": 100 * is_wrong.mean(), "Worst class": 100 * worst}
    return found | cover(labeler, y)


def finish_review(X: Any, y: np.ndarray, seed: int) -> dict[str, float]:
    labeler = make_labeler(X, Finish(), seed)
    n_labels, n_lost = work(labeler, y), np.sum(labeler.result().labels[y == 1] == 0)
    return {
        "Labels": n_labels,
        "Relevant": y.sum(),
        "Lost": n_lost,
        "% lost": 100 * n_lost / y.sum(),
    }


def find(X: Any, y: np.ndarray, seed: int) -> dict[str, float]:
    labeler, rng = make_labeler(X, Find(1), seed), np.random.default_rng(seed)
    first = [rng.choice(np.flatnonzero(y == label)) for label in (1, 0)]
    labeler.label(first, y[first])
    unread = 1 - work(labeler, y) / len(y)
    return {"Unread": 100 * unread, "Recall": 100 * np.mean(labeler.labels_[y == 1] == 1)}


def audit_shares(X: Any, y: np.ndarray, seed: int) -> dict[str, float]:
    labeler = teach(make_labeler(X, None, seed), y, 60)
    rows = labeler.audit(300)
    labeler.label(rows, y[rows])
    return cover(labeler, y)


MEASURES = {
    "finish": (matrices, lambda *data: finish(*data, 0.05)),
    "strict": (matrices, lambda *data: finish(*data, 0.02)),
    "reviews": (reviews, finish_review),
    "find": (reviews, find),
    "shares": (matrices, audit_shares),
}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("measures", nargs="+", choices=MEASURES)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for measure in arguments.measures:
        sets, run = MEASURES[measure]
        means = {
            name: pd.DataFrame([run(X, y, seed) for seed in range(arguments.seeds)]).mean()
            for name, X, y in sets(arguments.data)
        }
        save_results(f"labeling_{measure}", table := pd.DataFrame(means).T)
        table.loc["Mean"] = table.mean()
        print_table(measure, ["Set", *table], table.itertuples())


if __name__ == "__main__":
    main()
