"""AutoClassifier with thousands of labels, and with tens of thousands of unlabeled rows."""

import gzip
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.svm import SVC

from bench.accuracy.suite import Record, load_matrix, logistic, percent_wrong
from bench.datasets import keep_labels
from bench.report import command_line, print_table, save_results
from csfm import AutoClassifier

SETS = ("letter", "magic", "adult", "shuttle")
PEERS = {
    "Extra trees": ExtraTreesClassifier(200, random_state=0),
    "Boosting": HistGradientBoostingClassifier(random_state=0),
    "SVC": SVC(C=10),
}


def measure_set(folder: Path, name: str, seeds: range) -> list[Record]:
    X, y = load_matrix(folder, name)
    auto, records = AutoClassifier(warm_start=True, random_state=0), []
    for n_labels in (1000, 5000):
        for seed in seeds:
            partial = keep_labels(y, n_labels, seed)
            record, hidden = {"labels": n_labels, "set": name}, partial < 0
            record["Auto"] = percent_wrong(auto.fit(X, partial).transduction_, y, hidden)
            for peer, model in PEERS.items():
                predicted = model.fit(X[~hidden], y[~hidden]).predict(X)
                record[peer] = percent_wrong(predicted, y, hidden)
            records.append(record)
    return records


def read_idx(folder: Path, kind: str, offset: int) -> np.ndarray:
    files = [folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
    return np.frombuffer(b"".join(gzip.decompress(f.read_bytes())[offset:] for f in files), "u1")


def measure_fashion(folder: Path, seeds: range) -> None:
    y = read_idx(folder, "labels-idx1", 8).astype(int)
    X = read_idx(folder, "images-idx3", 16).reshape(len(y), -1) / np.float32(255)
    auto, errors = AutoClassifier(warm_start=True, random_state=0), []
    for seed in seeds:
        partial = keep_labels(y, 100, seed)
        predictions = auto.fit(X, partial).transduction_, logistic(X, partial).predict(X)
        errors.append([percent_wrong(predicted, y, partial < 0) for predicted in predictions])
    title = "Error % on Fashion-MNIST's 70,000 rows, with 100 labels"
    print_table(title, ["Auto", "Logistic"], [np.mean(errors, axis=0)])


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--fashion", type=Path, help="measure only this folder of Fashion-MNIST")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.fashion:
        measure_fashion(arguments.fashion, range(arguments.draws))
        return
    records = [
        r for name in SETS for r in measure_set(arguments.data, name, range(arguments.draws))
    ]
    errors = pd.DataFrame(records).groupby(["labels", "set"]).mean()
    errors["Best peer"] = errors[list(PEERS)].min(axis=1)
    save_results("auto_many", errors)
    means = errors.groupby("labels").mean()
    print_table("Error % on the unlabeled rows", ["Labels", *means.columns], means.itertuples(), 2)


if __name__ == "__main__":
    main()
