"""Finding a class of 5% from a cold start: Labeler beside uncertainty sampling."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score

from bench.accuracy.suite import (
    Record,
    load_matrix,
    logistic,
)
from bench.labeling.loop import BATCH, N_LABELS, run
from csfm import Labeler

SETS = (
    *("spam", "mushroom", "magic", "adult", "letter", "mnist5k", "news4", "webkb"),
    *("sms_spam", "steel_faults", "ssl_usps", "ot_scenes"),
)
SHARE, MAX_ROWS = 0.05, 1500


def load_rare(folder: Path, name: str, seed: int) -> tuple[Any, np.ndarray]:
    """One class is thinned to 5%: the smaller of two, or else one at random that is big enough."""
    X, classes = load_matrix(folder, name)
    rng, sizes = np.random.default_rng(seed), np.bincount(classes)
    rare = sizes.argmin() if len(sizes) == 2 else rng.choice(np.flatnonzero(sizes >= 100))
    others = rng.permutation(np.flatnonzero(classes != rare))[: int(MAX_ROWS * (1 - SHARE))]
    own = rng.permutation(np.flatnonzero(classes == rare))[
        : round(len(others) * SHARE / (1 - SHARE))
    ]
    rows = rng.permutation(np.concatenate([own, others]))
    return X[rows], (classes[rows] == rare).astype(int)


def by_labeler(X: Any, y: np.ndarray, seed: int) -> tuple[list[int], np.ndarray]:
    labeler, order = Labeler(X, random_state=seed), []
    while len(order) < N_LABELS:
        order += list(rows := labeler.suggest(BATCH))
        labeler.label(rows, y[rows])
    return order, labeler.classifier_.predict_proba(X)[:, 1] if y[order].any() else np.zeros(len(y))


def by_uncertainty(X: Any, y: np.ndarray, seed: int) -> tuple[list[int], np.ndarray]:
    """Rows come at random until there are two classes."""
    partial, order = np.full(len(y), -1), []
    scores = np.random.default_rng(seed).random(len(y))
    while len(order) < N_LABELS:
        order += list(rows := np.argsort(np.where(partial < 0, np.abs(scores), np.inf))[:BATCH])
        partial[rows] = y[rows]
        if y[order].any():
            scores = logistic(X, partial).decision_function(X)
    return order, scores


def measure_set(folder: Path, name: str, seeds: range) -> list[Record]:
    records = []
    for seed in seeds:
        X, y = load_rare(folder, name, seed)
        runs = {"csfm": by_labeler(X, y, seed), "peer": by_uncertainty(X, y, seed)}
        record: Record = {"set": name, "regime": "all"}
        for who, (order, scores) in runs.items():
            record[f"First positive, {who}"] = 1.0 + np.append(y[order], 1).argmax()
            record[f"Positives, {who}"] = float(y[order].sum())
            scores[order] = np.where(y[order], 1e9, -1e9)  # A labeled row is known.
            record[f"AP %, {who}"] = 100 * average_precision_score(y, scores)
        records.append(record)
    return records


def main() -> None:
    run(
        __doc__,
        measure_set,
        f"After {N_LABELS} labels; AP is the average precision on all rows",
        draws=4,
        sets=SETS,
    )


if __name__ == "__main__":
    main()
