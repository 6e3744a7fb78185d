"""Valid bounds that might beat the hold-out bound when labels are scarce, kept and rejected."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.datasets import load_numeric
from bench.report import command_line, print_table
from csfm import GMM, SFMClassifier
from csfm.certificates import binomial_bound, certify, decompose_risk, semi_supervised_bound
from csfm.certificates._pac_bayes import PRIOR_SCALES, adopt, best_posterior

NAMES = ("wbc", "wdbc", "heart", "ionosphere", "spam", "mushroom", "magic", "pima")
N_LABELS, MAX_ROWS, DELTA = (20, 100), 900, 0.05
CLUSTER_COUNTS = (2, 4, 8)
# A bound's name, its value, and the predictions on the test rows of the model that it covers.
Claims = Iterator[tuple[str, float, np.ndarray]]


@dataclass(frozen=True)
class Draw:
    """Two-class rows in random order."""

    labeled: np.ndarray
    y: np.ndarray
    unlabeled: np.ndarray
    tested: np.ndarray
    seed: int

    def problem(self, n_labeled: int, n_unlabeled: int) -> tuple[np.ndarray, np.ndarray]:
        X = np.vstack([self.labeled[:n_labeled], self.unlabeled[:n_unlabeled]])
        return X, np.concatenate([self.y[:n_labeled], np.full(n_unlabeled, -1)])

    def fit(self, n_labeled: int, n_unlabeled: int) -> Any:
        """Return SFM fitted to the first rows of each kind, or None if they hold one class."""
        if len(set(self.y[:n_labeled])) == 1:
            return None
        return SFMClassifier(GMM(), random_state=self.seed).fit(
            *self.problem(n_labeled, n_unlabeled)
        )


def offered(draw: Draw) -> Claims:
    X, y = draw.problem(len(draw.y), len(draw.unlabeled))
    for method in ("holdout", "best-of-three", "transductive", "pac-bayes"):
        found = certify(SFMClassifier(GMM()), X, y, DELTA, method, random_state=draw.seed)
        predicted = found.estimator.predict(draw.tested)
        yield method, found.bound, predicted
    yield "pac-bayes, as twice the Gibbs bound", min(1, 2 * found.gibbs_bound), predicted
    yield "Gibbs bound (does not cover predict)", found.gibbs_bound, predicted


def quarter_to_fit(draw: Draw) -> Claims:
    n_taught = len(draw.y) // 4
    model = draw.fit(n_taught, len(draw.unlabeled))
    rows = np.vstack([draw.labeled, draw.tested])
    predicted = model.predict(rows) if model else np.full(len(rows), draw.y[0])
    wrong = (predicted[: len(draw.y)] != draw.y)[n_taught:]
    bound = binomial_bound(wrong.sum(), len(wrong), DELTA)
    yield "Hold-out that fits to a quarter", bound, predicted[len(draw.y) :]


def named_clusters(draw: Draw) -> Claims:
    """Cluster the unlabeled rows, name each cluster by its labels, and pay for every naming."""
    claims = []
    for count in CLUSTER_COUNTS:
        model = make_pipeline(StandardScaler(), KMeans(count, n_init=1, random_state=draw.seed))
        cluster = model.fit(draw.unlabeled).predict(draw.labeled)
        names = np.bincount(cluster, 2 * draw.y - 1, count) > 0
        delta = DELTA / len(CLUSTER_COUNTS) / 2**count
        bound = binomial_bound((names[cluster] != draw.y).sum(), len(draw.y), delta)
        claims.append((bound, names[model.predict(draw.tested)]))
    yield "Named clusters of the unlabeled rows", *min(claims, key=lambda claim: claim[0])


def prior_without_labels(draw: Draw) -> Claims:
    """Learn the feature map from the unlabeled rows, centre the prior on 0, and use every label."""
    # Without feedback, the made-up labels reach only the weights, which the scale 0 discards.
    made_up = np.arange(len(draw.unlabeled)) % 2
    model = SFMClassifier(GMM(), n_rounds=0, random_state=draw.seed).fit(draw.unlabeled, made_up)
    posterior = best_posterior(model, draw.labeled, draw.y, DELTA, scales=[0])
    adopt(model, posterior)
    yield "Gibbs bound, prior without labels", posterior.gibbs_bound, model.predict(draw.tested)


def theorem_3(draw: Draw) -> Claims:
    n_taught, n_untaught = len(draw.y) // 2, 2 * len(draw.unlabeled) // 3
    if model := draw.fit(n_taught, n_untaught):
        X, y = draw.labeled[n_taught:], draw.y[n_taught:]
        posterior = best_posterior(model, X, y, DELTA)
        adopt(model, posterior)
        votes = model.predict_proba(np.vstack([X, draw.unlabeled[n_untaught:]]))
        joint_error = decompose_risk(votes[np.arange(len(y)), 1 - y]).joint_error
        parts = joint_error, decompose_risk(votes[:, 0]).disagreement, posterior.divergence
        bound = semi_supervised_bound(*parts, len(y), len(votes), DELTA / len(PRIOR_SCALES))
        yield "Gibbs bound by Theorem 3", bound, model.predict(draw.tested)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    results: Any = defaultdict(lambda: defaultdict(list))  # by kind, then by labels and data set
    for name in NAMES:
        X, y = load_numeric(arguments.data, name)
        for seed in range(arguments.repeats):
            order = np.random.default_rng(seed).permutation(len(y))[:MAX_ROWS]
            for count in N_LABELS:
                labeled, unlabeled, tested = np.split(order, [count, 3 * len(order) // 4])
                draw = Draw(X[labeled], y[labeled], X[unlabeled], X[tested], seed)
                for design in (
                    offered,
                    quarter_to_fit,
                    named_clusters,
                    prior_without_labels,
                    theorem_3,
                ):
                    for kind, bound, predicted in design(draw):
                        results[kind][count, name].append((bound, (predicted != y[tested]).mean()))

    def summary(kind: str, count: int) -> list[object]:
        means, holdout = (
            100 * np.array([np.mean(results[key][count, name], axis=0) for name in NAMES])
            for key in (kind, "holdout")
        )
        return [*means.mean(axis=0), np.count_nonzero(means[:, 0] < holdout[:, 0])]

    header = [cell for n in N_LABELS for cell in (f"Bound, {n} labels", "Error", "Sets tighter")]
    rows = [[kind, *(cell for n in N_LABELS for cell in summary(kind, n))] for kind in results]
    print_table(f"Mean % over {', '.join(NAMES)}, at delta = {DELTA}", ["", *header], rows)


if __name__ == "__main__":
    main()
