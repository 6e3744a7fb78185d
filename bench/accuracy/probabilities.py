"""Whether AutoClassifier's probabilities mean what they say, however the labels were chosen."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from bench.accuracy.suite import Record, load_matrix, load_sample, measure_sets, suite_arguments
from bench.datasets import keep_labels
from bench.report import print_table, save_results
from csfm import AutoClassifier

N_LABELS = 100
RARE_SETS, RARE_SHARE, RARE_ROWS = ("adult", "spam", "magic", "mushroom"), 0.05, 2900


def calibration_error(probabilities: np.ndarray, outcomes: np.ndarray) -> float:
    """In points, over ten equal bins."""
    bins = np.minimum(10 * probabilities, 9).astype(int)
    return 100 * float(np.abs(np.bincount(bins, probabilities - outcomes)).sum() / len(bins))


def even_labels(y: np.ndarray, seed: int) -> np.ndarray:
    """As many of each class, but no more than half of its rows."""
    order, partial = np.random.default_rng(seed).permutation(len(y)), np.full(len(y), -1)
    for code, size in enumerate(np.bincount(y)):
        partial[order[y[order] == code][: min(N_LABELS // (y.max() + 1), size // 2)]] = code
    return partial


def measure_set(folder: Path, name: str, seeds: range) -> list[Record]:
    X, y = load_sample(folder, name)
    auto, records = AutoClassifier(warm_start=True, random_state=0), []
    for seed in seeds:
        suggested = keep_labels(y, 40, seed)
        for _ in range((N_LABELS - 40) // 20):
            rows = auto.fit(X, suggested).suggest(20)
            suggested[rows] = y[rows]
        choices = keep_labels(y, N_LABELS, seed), even_labels(y, seed), suggested
        for regime, partial in zip(("At random", "Evenly", "Suggested"), choices, strict=True):
            record, hidden = {"set": name, "regime": regime}, partial < 0
            peer = LogisticRegression(max_iter=300).fit(X[~hidden], y[~hidden])
            for method, model in (("Auto", auto.fit(X, partial)), ("Logistic", peer)):
                found = model.predict_proba(X[hidden])
                is_right = found.argmax(axis=1) == y[hidden]
                record[method] = calibration_error(found.max(axis=1), is_right)
                errors = [calibration_error(p, y[hidden] == c) for c, p in enumerate(found.T)]
                record[f"{method}, by class"] = np.mean(errors)
            records.append(record)
    return records


def measure_rare(folder: Path, name: str, seeds: range) -> list[Record]:
    X, y = load_matrix(folder, name)
    y = (y == np.bincount(y).argmin()).astype(int)
    rng = np.random.default_rng(0)
    n_rare = round(RARE_SHARE * RARE_ROWS)
    counts = RARE_ROWS - n_rare, n_rare
    rows = np.concatenate([rng.permutation(np.flatnonzero(y == c))[: counts[c]] for c in (0, 1)])
    X, y = X[rows], y[rows]
    auto, records = AutoClassifier(warm_start=True, random_state=0), []
    for n_labels in (40, 100, 200):
        for seed in seeds:
            partial = keep_labels(y, n_labels, seed)
            record, hidden = {"labels": n_labels, "set": name}, partial < 0
            peer = LogisticRegression(max_iter=300).fit(X[~hidden], y[~hidden])
            for method, model in (("Auto", auto.fit(X, partial)), ("Logistic", peer)):
                found = model.predict_proba(X[hidden])[:, 1]
                record[f"Mean probability, {method}"] = 100 * found.mean()
                record[f"Error, {method}"] = 100 * np.mean((found > 0.5) != y[hidden])
                record[f"AP, {method}"] = 100 * average_precision_score(y[hidden], found)
            records.append(record)
    return records


def main() -> None:
    parser = suite_arguments(__doc__)
    parser.add_argument("--draws", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    errors = measure_sets(measure_set, arguments, range(arguments.draws))
    save_results("auto_calibration", errors)
    means = errors.groupby("regime", sort=False).mean()
    print_table("Calibration error, in points", ["100 labels", *means.columns], means.itertuples())

    seeds = range(3 * arguments.draws)
    records = [r for name in RARE_SETS for r in measure_rare(arguments.data, name, seeds)]
    rare = pd.DataFrame(records).groupby(["labels", "set"]).mean().sort_index(axis=1)
    save_results("auto_rare_classes", rare)
    means = rare.groupby("labels").mean()
    print_table("A class of 5%, in %", ["Labels", *means.columns], means.itertuples())


if __name__ == "__main__":
    main()
