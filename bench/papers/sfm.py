"""The SFM paper's three experiments under its own protocol, and its recipe beside the default.

Each class is set against the rest, on stratified 50/50 splits. A method returns a score for each
test row and class, which is positive for that class. Naming the class of the highest score gives
the accuracy over all classes at once.
"""

import time
import warnings
from collections.abc import Callable
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer, StandardScaler
from sklearn.svm import SVC, LinearSVC

import csfm
from bench.datasets import load, load_numeric
from bench.papers.sfm_accuracy import UCI, Plain, halves, two_grams
from bench.report import RESULTS, command_line, print_table

# For each: the sets, the model, and the features of the methods that have no model.
EXPERIMENTS = {
    "tables": (UCI, csfm.GMM, StandardScaler),
    "scenes": (["ot_scenes"], csfm.LDA, TfidfTransformer),
    "proteins": (["scop40_4class", "scop40_superfamilies"], csfm.HMM, two_grams),
    "news": (["news4"], csfm.LDA, TfidfTransformer),
}
TSVM_UNLABELED_SHARE = 0.05

Method = Callable[[Any, np.ndarray, Any], np.ndarray]


def targets(y: np.ndarray) -> np.ndarray:
    """Whether each row is of each class. Two classes make only one problem."""
    return np.eye(y.max() + 1, dtype=int)[y][:, int(y.max() == 1) :]


def score(classifier: Any, X: Any) -> np.ndarray:
    if hasattr(classifier, "decision_function"):
        return classifier.decision_function(X)
    return classifier.predict_proba(X)[:, 1] - 0.5


def against_rest(classifier: Any, *steps: Any, hidden_share: float = 0) -> Method:
    """The steps are fitted once, without the labels."""

    def method(X: Any, y: np.ndarray, X_test: Any) -> np.ndarray:
        if steps:
            pipeline = clone(make_pipeline(*steps))
            X, X_test = pipeline.fit_transform(X), pipeline.transform(X_test)
        problems = targets(y)
        problems[: round(hidden_share * len(y))] = -1
        return np.column_stack([score(clone(classifier).fit(X, t), X_test) for t in problems.T])

    return method


def default_recipe(model: Any, seed: int, X: Any, y: np.ndarray, X_test: Any) -> np.ndarray:
    """LDA and HMM have no feedback, so their features can serve every class."""
    if isinstance(model, csfm.GMM):
        return against_rest(csfm.SFMClassifier(random_state=seed))(X, y, X_test)
    whole = csfm.SFMClassifier(model, random_state=seed).fit(X, y)
    on_features = csfm.SFMClassifier(Plain(bias=0), C=model._defaults["default"].cost)
    return against_rest(on_features)(whole.transform(X), y, whole.transform(X_test))


def papers_recipe(classifier: Any, X: Any, y: np.ndarray, X_test: Any) -> np.ndarray:
    """It sets each class against the rest by itself."""
    fitted, scores = clone(classifier).fit(X, y), []
    for model, u in zip(fitted.models_, fitted.coef_, strict=True):
        one = copy(fitted)
        one.models_, one.coef_, one.class_shares_ = [model], u[None], np.full(2, 0.5)
        scores.append(score(one, X_test))
    return np.column_stack(scores)


def bayes_rule(model: Any, X: Any, y: np.ndarray, X_test: Any) -> np.ndarray:
    return csfm.MAPClassifier(model).fit(X, y).predict_proba(X_test)[:, int(y.max() == 1) :] - 0.5


def methods(kind: type, plain: Callable[[], Any], seed: int) -> dict[str, Method]:
    model, svm = kind(random_state=seed), LinearSVC(random_state=seed)
    paper = partial(csfm.SFMClassifier, model, recipe="paper", random_state=seed)
    scaling = MaxAbsScaler() if kind is csfm.LDA else StandardScaler(), Normalizer()
    tsvm = csfm.TransductiveClassifier(kernel="rbf", standardize=False, random_state=seed)
    found = {
        "SFM": partial(default_recipe, model, seed),
        "paper's recipe": partial(papers_recipe, paper()),
        "paper's, joint loss": partial(papers_recipe, paper(loss="joint")),
        "SVM": against_rest(SVC(), plain()),
        "TSVM": against_rest(tsvm, plain(), hidden_share=TSVM_UNLABELED_SHARE),
        "PBGD3": against_rest(csfm.SFMClassifier(Plain()), plain()),
        "Fisher": against_rest(svm, csfm.FisherScores(model), *scaling),
        "FESS": against_rest(svm, csfm.FreeEnergyScores(model), *scaling),
        "MAP": partial(bayes_rule, model),
        "majority": against_rest(DummyClassifier()),
    }
    if kind is csfm.GMM:
        del found["paper's, joint loss"]  # which the paper's recipe has already
    return found


def one_split(data: Path, experiment: str, name: str, seed: int, only: list[str]) -> pd.DataFrame:
    _, kind, plain = EXPERIMENTS[experiment]
    X, X_test, y, y_test = halves(*(load_numeric if kind is csfm.GMM else load)(data, name), seed)
    records = []
    for method, run in methods(kind, plain, seed).items():
        if only and method not in only:
            continue
        start = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            scores = run(X, y, X_test)
        seconds = time.process_time() - start
        named = scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0] > 0
        accuracies = np.mean((scores > 0) == targets(y_test)), np.mean(named == y_test)
        records.append([name, method, *np.multiply(100, accuracies), seconds])
    return pd.DataFrame(
        records, columns=["set", "method", "against the rest", "all classes", "CPU s"]
    )


def main(data: Path, jobs: int, experiments: list[str], splits: int, only: list[str]) -> None:
    for experiment in experiments:
        tasks = [(name, seed) for name in EXPERIMENTS[experiment][0] for seed in range(splits)]
        parts = Parallel(jobs)(delayed(one_split)(data, experiment, *task, only) for task in tasks)
        by_set = pd.concat(parts).groupby(["set", "method"], sort=False).mean()
        by_set.round(2).to_csv(RESULTS / f"sfm_paper_{experiment}.csv")
        means = by_set.groupby("method", sort=False).mean()
        title = f"Accuracy % on the {experiment}, {splits} splits"
        print_table(title, ["Method", *means.columns], means.itertuples())


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--experiments", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--only", nargs="+", default=[], help="the methods to run")
    main(**vars(parser.parse_args()))
