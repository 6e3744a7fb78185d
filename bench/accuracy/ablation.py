"""What each of AutoClassifier's views adds, and what the two papers' methods would."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

import csfm
from bench.accuracy.projects import for_peers, frames
from bench.accuracy.suite import Record, draws, load_sample, percent_wrong, suite_arguments
from bench.report import print_table, save_results
from csfm.auto._learner import Learner
from csfm.auto._pool import PoolMember
from csfm.auto.views._regression import regress_on_features
from csfm.auto.views._view import FittedView, View, unit_scale


class Start(ClassifierMixin, BaseEstimator):
    def __init__(self, codes: np.ndarray) -> None:
        self.codes = codes

    def fit(self, X: Any, y: Any) -> Self:
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.codes


class FixedFeatures(View):
    """A linear model on features of the pool's rows. Its coefficients stand in for a term."""

    def __init__(self, features: np.ndarray) -> None:
        self._features = np.float32((features - features.mean(axis=0)) * unit_scale(features))

    def fit(self, context: Any, labeled: Any, targets: Any, budget: Any) -> FittedView:
        coefficients, fitted = regress_on_features(self._features[labeled.indices], targets)
        return FittedView(coefficients, fitted.intercept, fitted.held_out)

    def scores(self, context: Any, term: Any, batch: Any) -> np.ndarray:
        return self._features[batch.indices] @ term


def measure(X: Any, numbers: Any, y: np.ndarray, seeds: range, is_brief: bool) -> Iterator[Record]:
    learner, rows = Learner(csfm.AutoClassifier(random_state=0), X), np.arange(len(y))
    pool, (_, embedded) = learner._pool, learner._embedded_pool
    views, embedded = pool.views, embedded[np.argsort(pool.rows)]
    variants = {"The blend": views}
    if isinstance(numbers, np.ndarray):  # Without feedback the map has not seen the labels.
        sfm = csfm.SFMClassifier(n_rounds=0, random_state=0).fit(numbers, next(draws(y, seeds))[1])
        mapped = FixedFeatures(sfm.transform(numbers)[pool.rows])
        variants["With SFM's map as a view"] = [*views, PoolMember(mapped, 0, "SFM", 0)]
    for member in [] if is_brief else views:
        variants[f"Without {type(member.view).__name__}"] = [v for v in views if v is not member]
    for regime, partial in draws(y, seeds):
        found = {}
        for variant, pool.views in variants.items():
            model = learner.fit(np.where(partial < 0, None, partial), suggested=False)
            found[variant] = learner.probabilities(model, rows)
        start = Start(found["The blend"].argmax(axis=1))
        margin = csfm.EfficientMarginClassifier(start, standardize=False, random_state=0)
        refined = margin.fit(embedded, partial).predict_proba(embedded)
        found["Half refined by ψ-learning"] = (found["The blend"] + refined) / 2
        errors = {key: percent_wrong(p.argmax(axis=1), y, partial < 0) for key, p in found.items()}
        yield {"regime": regime, **{key: e - errors["The blend"] for key, e in errors.items()}}


def main() -> None:
    parser = suite_arguments(__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--brief", action="store_true", help="only the papers' methods, on tables")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    sets = [
        ("noisy tables", name, X, for_peers(X), np.unique(truth, return_inverse=True)[1])
        for name, X, truth in frames(arguments.data / "tables", 1500)
    ]
    for name in [] if arguments.brief else arguments.sets:
        X, y = load_sample(arguments.data, name)
        sets.append(("26 sets", name, X, X, y))
    records = [
        {"group": group, "set": name, **record}
        for group, name, *data in sets
        for record in measure(*data, range(arguments.draws), arguments.brief)
    ]
    results = pd.DataFrame(records).groupby(["group", "regime", "set"]).mean()
    save_results("auto_ablation", results)
    means = results.groupby(["group", "regime"]).mean().T
    header = ["Variant", *map(", ".join, means.columns)]
    print_table("Change in error, in points", header, means.itertuples(), 2)


if __name__ == "__main__":
    main()
