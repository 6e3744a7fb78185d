"""What the paper's feedback gains, beside two other ways to feed back into a mixture."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed

import csfm
from bench.datasets import load, load_numeric, take
from bench.papers.sfm_accuracy import accuracy, halves
from bench.report import command_line, print_table
from csfm.generative._protocol import TiltedStep

MAX_ROWS = 1000
TABLES = ("magic", "spam", "steel_faults", "adult", "ssl_digit1", "ssl_bci")
# In the components' own standard deviations, for each round.
GRADIENT_STEP = 0.3


class Descending:
    """Moves a mixture's means down the gradient of the classifier's expected loss, in place of EM.

    That loss reaches the means through the posterior P. A faint tilt gives Q - P in proportion to
    minus its gradient by the components' log odds.
    """

    def _expect_tilted(self, context: Any, data: Any, features: Any, tilt: Any) -> Any:
        if isinstance(self, csfm.GMMEnsemble):
            features = self._draws(context, data)
            views = [(m.mixture, x, part) for m, x, part in self._views(data, features.latent)]
        else:
            views = [(self._mixture, data, slice(None))]
        tilted, diagnostics = features.tilt(
            context, replace(tilt, beta=1e-3), features.log_posterior
        )
        steps = []
        for mixture, rows, part in views:
            q, p = (
                w[:, part] / w[:, part].sum(axis=1)[:, None] for w in (tilted, features.weights)
            )
            step = np.einsum("ik,ikj->kj", q - p, np.nan_to_num(mixture.residuals(rows)))
            steps.append((mixture, step * np.sqrt(len(step) / (np.sum(step**2) + 1e-30))))
        return TiltedStep(steps, diagnostics)

    def _maximize(self, context: Any, statistics: Any) -> None:
        for mixture, step in statistics:
            d = step.shape[1]
            mixture.means[:, :d] += GRADIENT_STEP * step * np.sqrt(mixture.variances[:, :d])


def near_boundary(kind: type, X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    """Return a model that fits a resample of X, half of it drawn where a first fit is unsure."""
    uncertainty = 1 - csfm.SFMClassifier(kind(), random_state=seed).fit(X, y).predict_proba(X).max(
        axis=1
    )
    rows = np.random.default_rng(seed).choice(len(y), len(y), p=uncertainty / uncertainty.sum())

    class NearBoundary(kind):
        def _fit(self, context: Any, data: Any, seed: int) -> None:
            super()._fit(context, np.vstack([data, data[rows]]), seed)

    return NearBoundary()


def sample(X: Any, y: np.ndarray, is_wanted: Any = True) -> tuple[Any, np.ndarray]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.broadcast_to(is_wanted, len(y))))
    return take(X, rows[:MAX_ROWS]), y[rows[:MAX_ROWS]]


def problems(data: Path) -> dict[str, tuple[type, list[Any]]]:
    points = np.random.default_rng(0).uniform(0, 1, (MAX_ROWS, 2))
    board = points, np.floor(points * [3, 2]).sum(axis=1) % 2
    tables = [sample(*load_numeric(data, name)) for name in TABLES]
    news, groups = load(data, "news20")
    return {
        "GMM, checkerboard": (csfm.GMM, [board]),
        "GMM, tables": (csfm.GMM, tables),
        "GMMEnsemble, checkerboard": (csfm.GMMEnsemble, [board]),
        "GMMEnsemble, tables": (csfm.GMMEnsemble, tables),
        "LDA": (csfm.LDA, [sample(news, groups, np.isin(groups, [4, 5, 15, 19]))]),
        "HMM": (csfm.HMM, [sample(*load(data, "scop40_4class"))]),
    }


def one_split(kind: type, X: Any, y: np.ndarray, seed: int) -> list[float]:
    X, X_test, y, y_test = halves(X, y, seed)
    variants = [(kind(), 0), (kind(), 5)]
    if issubclass(kind, csfm.GMM):
        descending = type(kind.__name__, (Descending, kind), {})
        variants += [(descending(), 5), (near_boundary(kind, X, y, seed), 0)]
    classifiers = [csfm.SFMClassifier(m, n_rounds=n, random_state=seed) for m, n in variants]
    return [accuracy(classifier, X, y, X_test, y_test) for classifier in classifiers]


def main(data: Path, jobs: int, splits: int) -> None:
    run, rows = Parallel(jobs), []
    for name, (kind, sets) in problems(data).items():
        scores = np.array(
            run(delayed(one_split)(kind, *one, s) for one in sets for s in range(splits))
        )
        gains = scores[:, 1:] - scores[:, :1]
        errors = gains.std(axis=0, ddof=1) / np.sqrt(len(gains))
        cells = [
            f"{gain:+.1f} ± {e:.1f}" for gain, e in zip(gains.mean(axis=0), errors, strict=True)
        ]
        rows.append([name, scores[:, 0].mean(), *cells, *["-"] * (3 - len(cells))])
    header = ["Model", "No feedback", "Tilt", "Gradient", "Near the boundary"]
    print_table(f"Accuracy %, and its gain with the standard error; {splits} splits", header, rows)


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--splits", type=int, default=3)
    main(**vars(parser.parse_args()))
