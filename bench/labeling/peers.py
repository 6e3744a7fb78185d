"""scikit-activeml's strategies from a cold start, to set beside bench.labeling.suggest."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from skactiveml.classifier import SklearnClassifier
from skactiveml.pool import Badge, Clue, Falcun, TypiClust, UncertaintySampling
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

from bench.accuracy.suite import Record, load_sample
from bench.labeling.loop import BATCH, N_LABELS, run

STRATEGIES: dict[str, Callable[..., Any]] = {
    "Margin": lambda **given: UncertaintySampling("margin_sampling", **given),
    "Badge": Badge,
    "Falcun": Falcun,
    "Clue": lambda **given: Clue(cluster_algo_dict={"random_state": 0}, **given),
    "TypiClust": lambda **given: TypiClust(cluster_algo_dict={"random_state": 0}, **given),
}
MODELS: dict[str, Callable[[], Any]] = {
    "logistic": lambda: LogisticRegression(max_iter=300),
    "trees": lambda: ExtraTreesClassifier(random_state=0),
}


def peer_error(X: np.ndarray, y: np.ndarray, strategy: str, model: str, seed: int) -> float:
    """Every strategy starts from TypiClust's rows, which suit it better than random ones."""
    partial = np.full(len(y), -1)
    classifier = SklearnClassifier(MODELS[model](), classes=np.unique(y), missing_label=-1)
    for turn in range(N_LABELS // BATCH):
        name = strategy if turn else "TypiClust"
        given = {"TypiClust": {}, "Clue": {"estimator": classifier}}.get(name, {"clf": classifier})
        chooser = STRATEGIES[name](missing_label=-1, random_state=seed)
        rows = chooser.query(X, partial, batch_size=BATCH, **given)
        partial[rows] = y[rows]
    return 100 * float(np.mean((classifier.fit(X, partial).predict(X) != y) & (partial < 0)))


def measure_peers(folder: Path, name: str, seeds: range) -> list[Record]:
    X, y = load_sample(folder, name)
    if sp.issparse(X):  # scikit-activeml takes only dense rows.
        X = TruncatedSVD(min(100, X.shape[1] - 1), random_state=0).fit_transform(X)
        X /= X.std()
    pairs = [(strategy, model) for strategy in STRATEGIES for model in MODELS]
    return [
        {"set": name, "regime": "all"}
        | {", ".join(pair): peer_error(X, y, *pair, seed) for pair in pairs}
        for seed in seeds
    ]


def main() -> None:
    run(__doc__, measure_peers, "% of all rows that are left wrong", draws=1)


if __name__ == "__main__":
    main()
