"""Ranking 200 labels of which 20 are flipped: Labeler.doubtful beside cleanlab."""

from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import KFold, cross_val_predict

from bench.accuracy.suite import Record, load_sample
from bench.datasets import keep_labels
from bench.labeling.loop import run
from csfm import Labeler
from csfm.auto._learner import DISPUTED_BELOW

N_LABELS, SHARE = 200, 0.1


def measure_set(folder: Path, name: str, seeds: range) -> list[Record]:
    X, y = load_sample(folder, name)
    records = []
    for seed in seeds:
        rng, partial = np.random.default_rng(seed), keep_labels(y, N_LABELS, seed)
        rows = np.flatnonzero(partial >= 0)
        flipped = rng.choice(rows, round(SHARE * len(rows)), replace=False)
        partial[flipped] = (y[flipped] + rng.integers(1, y.max() + 1, len(flipped))) % (y.max() + 1)

        labeler = Labeler(X, partial, random_state=seed)
        ranked, disputed = (
            labeler.doubtful(N_LABELS),
            labeler.doubtful(N_LABELS, odds=DISPUTED_BELOW),
        )
        codes, folds = (
            np.unique(partial[rows], return_inverse=True)[1],
            KFold(10, shuffle=True, random_state=seed),
        )
        model = LogisticRegression(max_iter=300)
        held_out = cross_val_predict(model, X[rows], codes, cv=folds, method="predict_proba")
        record: Record = {"set": name, "regime": "all"}
        record["csfm"] = average_precision_score(np.isin(ranked, flipped), -np.arange(len(ranked)))
        for method in ("self_confidence", "normalized_margin"):
            quality = get_label_quality_scores(codes, held_out, method=method)
            record[f"cleanlab, {method}"] = average_precision_score(
                np.isin(rows, flipped), -quality
            )
        records.append(
            record
            | {"In Check": len(disputed), "Flipped in Check": np.isin(disputed, flipped).sum()}
        )
    return records


def main() -> None:
    run(__doc__, measure_set, "Average precision at finding the flipped labels", draws=2, digits=2)


if __name__ == "__main__":
    main()
