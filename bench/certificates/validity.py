"""How often each kind of bound is wrong, on distributions whose true risk is known exactly.

Each distribution is uniform on a finite set of rows, with a known chance of each class at each
row, so a model's risk is a finite sum. The tests run the same trials, fewer times.
"""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from scipy.stats import binom
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from bench.datasets import take
from bench.report import command_line, print_table
from csfm import HMM, LDA, SFMClassifier
from csfm.certificates import binomial_bound, certify
from csfm.certificates._pac_bayes import adopt, best_posterior

N_SUPPORT, N_LABELED, N_UNLABELED = 400, 60, 90
VALID = ("holdout", "best-of-three", "transductive", "pac-bayes, vote", "pac-bayes, Gibbs")
LEAKY = ("holdout on the training rows", "pac-bayes on the training rows")


@dataclass(frozen=True)
class World:
    rows: Any
    chances: np.ndarray  # rows x classes
    estimator: SFMClassifier

    def draw(self, n_rows: int, seed: int) -> tuple[Any, np.ndarray]:
        rng = np.random.default_rng(seed)
        chosen = rng.integers(len(self.chances), size=n_rows)
        return take(self.rows, chosen), rng.multinomial(1, self.chances[chosen]).argmax(axis=1)

    def risks(self, model: Any) -> tuple[float, float]:
        """Return the true errors of the model's predict, and of its Gibbs classifier."""
        votes, chances = model.predict_proba(self.rows), self.chances[:, model.classes_]
        right = chances[np.arange(len(votes)), votes.argmax(axis=1)]
        return 1 - right.mean(), 1 - (votes * chances).sum(axis=1).mean()


def clusters(shares: list[float], gap: float, **settings: Any) -> World:
    """Gaussian classes in 20 columns, enough for a fit to learn its training rows by heart."""
    rng = np.random.default_rng(0)
    centers = gap / np.sqrt(2) * np.eye(len(shares), 20)
    rows = centers[rng.choice(len(shares), N_SUPPORT, p=shares)] + rng.normal(size=(N_SUPPORT, 20))
    chances = softmax(rows @ centers.T + np.log(shares), axis=1)
    return World(rows, chances, SFMClassifier(**{"n_rounds": 1, **settings}))


def words(*, as_sequences: bool) -> World:
    """Up to 12 words from one of two vocabularies of 40. Some rows have none."""
    rng = np.random.default_rng(0)
    usage = rng.dirichlet(np.full(40, 2), 2)
    texts = [rng.choice(40, rng.integers(13), p=usage[row % 2]) for row in range(N_SUPPORT)]
    counts = np.array([np.bincount(text, minlength=40) for text in texts])
    chances = softmax(counts @ np.log(usage).T, axis=1)
    model = (HMM if as_sequences else LDA)(2, max_iter=5, tol=0)
    return World(texts if as_sequences else counts, chances, SFMClassifier(model))


# The paper's tilt is 2 C m, for C = 10 and m rows.
PAPER_BETA = 2 * 10 * (N_LABELED + N_UNLABELED)
WORLDS: dict[str, Callable[[], World]] = {
    "two classes": lambda: clusters([0.5, 0.5], 3),
    "a 10% class": lambda: clusters([0.9, 0.1], 2),
    "four classes, one of 3%": lambda: clusters([0.4, 0.3, 0.27, 0.03], 4),
    "the paper's feedback": lambda: clusters([0.5, 0.5], 2, beta=PAPER_BETA, n_rounds=3),
    "documents (LDA)": lambda: words(as_sequences=False),
    "sequences (HMM)": lambda: words(as_sequences=True),
    "coin flips": lambda: clusters([0.5, 0.5], 0),
    "coin flips, the paper's recipe": lambda: clusters(
        [0.5, 0.5], 0, recipe="paper", n_rounds=3, n_restarts=0
    ),
}


def valid_trial(world: World, delta: float, seed: int) -> dict[str, tuple[float, float]]:
    """Return each kind's bound and the truth that it claims to exceed."""
    X, truth = world.draw(N_LABELED + N_UNLABELED, seed)
    y = np.where(np.arange(len(truth)) < N_LABELED, truth, -1)
    claims = {}
    for method in ("holdout", "best-of-three", "transductive", "pac-bayes"):
        found = certify(world.estimator, X, y, delta, method, random_state=seed)
        if method == "transductive":
            claims[method] = found.bound, (found.estimator.predict(X) != truth)[y == -1].mean()
        elif method == "pac-bayes":
            vote, gibbs = world.risks(found.estimator)
            claims["pac-bayes, vote"] = found.bound, vote
            claims["pac-bayes, Gibbs"] = found.gibbs_bound, gibbs
        else:
            claims[method] = found.bound, world.risks(found.estimator)[0]
    return claims


def leaky_trial(world: World, delta: float, seed: int) -> dict[str, tuple[float, float]]:
    """The same formulas, wrongly computed on the rows that the model was fitted to."""
    X, y = world.draw(N_LABELED, seed)
    if y.min() == y.max():
        return {}
    model = clone(world.estimator).set_params(random_state=seed).fit(X, y)
    n_errors = np.count_nonzero(model.predict(X) != y)
    holdout = binomial_bound(n_errors, len(y), delta), world.risks(model)[0]
    posterior = best_posterior(model, X, y, delta)
    adopt(model, posterior)
    return dict(zip(LEAKY, [holdout, (posterior.gibbs_bound, world.risks(model)[1])], strict=True))


def count_failures(trial: Callable[..., Any], world: World, delta: float, n_trials: int) -> Counter:
    failures = Counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        for seed in range(n_trials):
            for kind, (bound, truth) in trial(world, delta, seed).items():
                failures[kind] += bound < truth
    return failures


def allowed_failures(n_trials: int, delta: float) -> int:
    return int(binom.ppf(0.999, n_trials, delta))


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--trials", type=int, default=500)
    n_trials = parser.parse_args().trials
    rows, problems = [], []
    for name, delta in [("two classes", 0.05), *((name, 0.3) for name in WORLDS)]:
        world, allowed = WORLDS[name](), allowed_failures(n_trials, delta)
        failures = count_failures(valid_trial, world, delta, n_trials)
        failures.update(count_failures(leaky_trial, world, delta, n_trials))
        rows.append([name, str(delta), allowed, *(failures[kind] for kind in VALID + LEAKY)])
        problems += [f"{kind} fails on {name}" for kind in VALID if failures[kind] >= allowed]
        if name == "coin flips":
            problems += [f"{kind} went unnoticed" for kind in LEAKY if failures[kind] <= allowed]
    title = f"Bounds below the true error, in {n_trials} trials of {N_LABELED} labels"
    print_table(title, ["Distribution", "delta", "99.9% quantile", *VALID, *LEAKY], rows)
    if problems:
        raise SystemExit("; ".join(problems))


if __name__ == "__main__":
    main()
