"""Labeler's suggestions from a cold start, beside labels drawn at random."""

from pathlib import Path

import numpy as np

from bench.accuracy.suite import Record, load_sample
from bench.labeling.loop import N_LABELS, at_random, run, teach
from csfm import AutoClassifier, Labeler


def measure_set(folder: Path, name: str, seeds: range) -> list[Record]:
    X, y = load_sample(folder, name)
    records = []
    for seed in seeds:
        labeler = teach(Labeler(X, random_state=seed), y, N_LABELS)
        classifier, is_open = labeler.classifier_, np.equal(labeler.labels_, None)
        record = {"set": name, "regime": "all"}
        record["60 suggested"] = 100 * np.mean(classifier.transduction_ != y)
        auto = AutoClassifier(warm_start=True, random_state=seed)
        for count in (60, 120):
            predicted = auto.fit(X, at_random(y, count, seed)).transduction_
            record[f"{count} random"] = 100 * np.mean(predicted != y)
        confidence = classifier.predict_proba(X)[is_open].max(axis=1).mean()
        accuracy = np.mean(classifier.transduction_[is_open] == y[is_open])
        records.append(record | {"Confidence less accuracy": 100 * (confidence - accuracy)})
    return records


def main() -> None:
    run(__doc__, measure_set, "% of all rows that are left wrong", draws=3)


if __name__ == "__main__":
    main()
