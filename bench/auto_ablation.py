"""What each of AutoClassifier's views adds, and what the two papers' methods would."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin

import csfm
from bench.auto_suite import (
    CONFIRMATION,
    SETS,
    Record,
    draws,
    load_sample,
    measure_sets,
    percent_wrong,
    sample_rows,
    suite_arguments,
)
from bench.datasets import load, take
from bench.report import print_table, save_results
from csfm._base.context import open_context
from csfm.auto._calibration import calibrate
from csfm.auto._shares import Sampling, estimate_shares
from csfm.auto._targets import Targets
from csfm.auto._weighing import weigh
from csfm.auto.views._regression import regress_on_features
from csfm.auto.views._view import Budget, unit_scale

SEQUENCE_SETS = ("promoters", "splice", "scop40_4class")


class Start(ClassifierMixin, BaseEstimator):
    def __init__(self, codes: np.ndarray) -> None:
        self.codes = codes

    def fit(self, X: Any, y: Any) -> Self:
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.codes


def sfm_features(folder: Path, name: str, X: Any, partial: np.ndarray) -> np.ndarray:
    """Without feedback the map has not seen the labels."""
    model, raw = None, load(folder, name)[0]
    if sp.issparse(raw) or isinstance(raw, list):
        model = csfm.HMM() if isinstance(raw, list) else csfm.LDA()
        X = take(
            raw, sample_rows(folder, name, len(raw) if isinstance(raw, list) else raw.shape[0])
        )
    features = csfm.SFMClassifier(model, n_rounds=0, random_state=0).fit(X, partial).transform(X)
    features = np.asarray(features.toarray() if sp.issparse(features) else features, np.float32)
    return (features - features.mean(axis=0)) * np.float32(unit_scale(features))


def measure_set(folder: Path, name: str, seeds: range) -> list[Record]:
    X, y = load_sample(folder, name)
    auto, records = csfm.AutoClassifier(warm_start=True, random_state=0), []
    auto._prepare_views(X)
    pool, n_classes = auto._kept[1], y.max() + 1
    mapped = sfm_features(folder, name, X, next(draws(y, seeds))[1])[pool.rows]
    y, budget = y[pool.rows], Budget(len(y), 100, n_classes, 128, 3000, 8000, 2**28)
    for regime, partial in draws(y, seeds):
        rows = np.flatnonzero(partial >= 0)
        targets = Targets(partial[rows].astype(np.int32), np.ones(len(rows)), n_classes, None)
        labeled, everything, fits = pool.batches_at(rows), pool.batches_at(slice(None)), []
        with open_context(auto) as context:
            for placed in pool.views:
                if len(rows) >= (view := placed.view).fewest_labels:
                    fit = view.fit(context, labeled[placed.encoding], targets, budget)
                    scores = view.scores(context, fit.term, everything[placed.encoding])
                    kind = type(view).__name__.replace("Ridge", "Additive")
                    fits.append((kind, scores + fit.intercept, fit.held_out, view.log_prior))
            coefficients, fit = regress_on_features(mapped[rows], targets)
            with_sfm = [*fits, ("SFM", mapped @ coefficients + fit.intercept, fit.held_out, 0)]
            variants = {"The blend": fits, "With SFM's map as a view": with_sfm}
            variants |= {f"Without {v[0]}": [f for f in fits if f is not v] for v in fits}
            found = {key: blend(context, views, targets) for key, views in variants.items()}
            found["Equal weights"] = blend(context, fits, targets, np.ones(len(fits)) / len(fits))
            features = pool.embed(context, everything, view_weights(pool, fits, targets))
        start = Start(found["The blend"].argmax(axis=1))
        margin = csfm.EfficientMarginClassifier(start, standardize=False, random_state=0)
        refined = margin.fit(features, partial).predict_proba(features)
        found["Half refined by ψ-learning"] = (found["The blend"] + refined) / 2
        in_order = np.empty_like(partial)
        in_order[pool.rows] = partial
        found["Self-trained"] = auto.fit(X, in_order).predict_proba(X)[pool.rows]
        errors = {key: percent_wrong(p.argmax(axis=1), y, partial < 0) for key, p in found.items()}
        records.append({"set": name, "regime": regime, **errors})
    return records


def view_weights(pool: Any, fits: list[tuple], targets: Targets) -> np.ndarray:
    weights = weigh([fit[2] for fit in fits], [fit[3] for fit in fits], targets)
    return np.pad(weights, (0, len(pool.views) - len(fits))) + 0.02


def blend(
    context: Any, fits: list[tuple], targets: Targets, weights: np.ndarray | None = None
) -> np.ndarray:
    _, scores, held_out, log_priors = zip(*fits, strict=True)
    weights = weigh(held_out, log_priors, targets) if weights is None else weights
    scores, held_out = np.tensordot(weights, scores, 1), np.tensordot(weights, held_out, 1)
    shares = estimate_shares(scores, held_out, targets, Sampling.infer(scores, held_out))
    return calibrate(scores, held_out, targets, shares)(context, scores)


def main() -> None:
    parser = suite_arguments(__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.set_defaults(sets=SETS + SEQUENCE_SETS)
    arguments = parser.parse_args()
    results = measure_sets(measure_set, arguments, range(arguments.draws))
    save_results("auto_ablation", results)
    columns = {}
    for regime, errors in results.groupby("regime", sort=False):
        errors = errors.droplevel("regime")
        for group, names in (
            ("all 26", SETS),
            ("confirmation", CONFIRMATION),
            ("sequences", SEQUENCE_SETS),
        ):
            columns[f"{regime}, {group}"] = errors[errors.index.isin(names)].mean()
    rows = [[variant, *(means[variant] for means in columns.values())] for variant in results]
    print_table("Error % on the unlabeled rows", ["Variant", *columns], rows)


if __name__ == "__main__":
    main()
