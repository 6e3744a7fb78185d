"""SFM's accuracy over all classes on 50/50 splits, beside the paper's comparison methods."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, Normalizer, StandardScaler
from sklearn.svm import SVC, LinearSVC

import csfm
from bench.datasets import keep_labels, load, load_numeric
from bench.report import RESULTS, command_line, print_table

UCI = [
    "breast_tissue",
    "glass",
    "heart",
    "ionosphere",
    "libras",
    "pima",
    "sonar",
    "spectf",
    "wbc",
    "wdbc",
    "wine",
]
DOCUMENTS = ["news4", "webkb", "reuters_r8", "ot_scenes", "labelme8"]
SEQUENCES = ["scop40_4class", "scop40_superfamilies"]

Methods = dict[str, Any]


class Plain(csfm.CustomModel):
    """No hidden variable, so that SFM's objective acts on the given features: PBGD3."""

    def __init__(self, bias: float = 0.3) -> None:
        self.bias = bias

    def fit(self, X: Any) -> Self:
        return self

    def posterior(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((X.shape[0], 1)), np.ones((X.shape[0], 1))

    def features(self, X: Any, hidden: np.ndarray) -> Any:
        if sp.issparse(X):
            return sp.hstack([np.full((X.shape[0], 1), self.bias), X], format="csr")
        return np.c_[np.full(len(X), self.bias), X / np.sqrt(X.shape[1])]

    def maximize(self, X: Any, hidden: np.ndarray, weights: np.ndarray) -> None:
        """There are no parameters."""


class LDAWithoutWords(csfm.LDA):
    _map = replace(csfm.LDA._map, word_weight=0)


class HMMWithoutPairs(csfm.HMM):
    _pair_weight = 0


def on_model(model: Any, seed: int, *scaling: Any) -> Methods:
    """The methods that every generative model has."""
    model = model.set_params(random_state=seed)
    svm = LinearSVC(random_state=seed)
    return {
        "Fisher": make_pipeline(csfm.FisherScores(model), *scaling, Normalizer(), svm),
        "FESS": make_pipeline(csfm.FreeEnergyScores(model), *scaling, Normalizer(), svm),
        "MAP": csfm.MAPClassifier(model),
    }


def table_methods(seed: int) -> Methods:
    return {
        "SFM": csfm.SFMClassifier(random_state=seed),
        "one GMM": csfm.SFMClassifier(csfm.GMM(), random_state=seed),
        "RBF SVC": make_pipeline(StandardScaler(), SVC()),
        "PBGD3": make_pipeline(StandardScaler(), csfm.SFMClassifier(Plain())),
        **on_model(csfm.GMM(), seed, StandardScaler()),
    }


def sampled_methods(model: Any, bare: Any, plain: Any, peers: Methods, seed: int) -> Methods:
    return {
        "SFM": csfm.SFMClassifier(model, random_state=seed),
        "no plain block": csfm.SFMClassifier(bare, random_state=seed),
        "5 rounds": csfm.SFMClassifier(model, n_rounds=5, random_state=seed),
        **peers,
        "PBGD3": make_pipeline(
            plain, csfm.SFMClassifier(Plain(), C=model._defaults["default"].cost)
        ),
    }


def document_methods(seed: int) -> Methods:
    peers = {"tf-idf SVM": make_pipeline(TfidfTransformer(), LinearSVC(random_state=seed))}
    methods = sampled_methods(csfm.LDA(), LDAWithoutWords(), TfidfTransformer(), peers, seed)
    return methods | on_model(csfm.LDA(), seed, MaxAbsScaler())


def two_grams() -> Any:
    """Each sequence's shares of the pairs of letters, standardised."""
    grams = TfidfVectorizer(analyzer="char", ngram_range=(2, 2), use_idf=False, norm="l1")
    return make_pipeline(grams, FunctionTransformer(lambda X: X.toarray()), StandardScaler())


def sequence_methods(seed: int) -> Methods:
    plain = two_grams()
    peers = {f"2-gram SVC, C={C}": make_pipeline(plain[:-1], SVC(C=C)) for C in (1, 10)}
    methods = sampled_methods(csfm.HMM(), HMMWithoutPairs(), plain, peers, seed)
    return methods | on_model(csfm.HMM(), seed, StandardScaler())


def halves(X: Any, y: np.ndarray, seed: int) -> list[Any]:
    return train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)


def accuracy(method: Any, X: Any, y: np.ndarray, X_test: Any, y_test: np.ndarray) -> float:
    with warnings.catch_warnings(action="ignore"):
        return 100 * clone(method).fit(X, y).score(X_test, y_test)


def one_split(methods: Callable[[int], Methods], X: Any, y: np.ndarray, seed: int) -> list[float]:
    X, X_test, y, y_test = halves(X, y, seed)
    return [accuracy(method, X, y, X_test, y_test) for method in methods(seed).values()]


def experiment(run: Parallel, data: Path, name: str, n_splits: int | None) -> None:
    sets, read, methods, usual_splits = EXPERIMENTS[name]
    seeds, loaded = range(n_splits or usual_splits), [read(data, one) for one in sets]
    scores = run(delayed(one_split)(methods, *one, seed) for one in loaded for seed in seeds)
    means = np.reshape(scores, (len(sets), len(seeds), -1)).mean(axis=1)
    frame = pd.DataFrame(means, pd.Index(sets, name="set"), list(methods(0)))
    frame.round(1).to_csv(RESULTS / f"sfm_accuracy_{name}.csv")
    frame.loc["mean"] = frame.mean()
    print_table(f"Accuracy %, {len(seeds)} splits", ["Set", *frame], frame.itertuples())


def few_documents(X: Any, y: np.ndarray, seed: int) -> list[float]:
    X, X_test, y, y_test = halves(X, y, seed)
    few, sfm = keep_labels(y, 20, seed), csfm.SFMClassifier(csfm.LDA(), random_state=seed)
    problems = (X, few), (X[few >= 0], few[few >= 0])
    return [100 - accuracy(sfm, *problem, X_test, y_test) for problem in problems]


EXPERIMENTS = {
    "tables": (UCI, load_numeric, table_methods, 20),
    "documents": (DOCUMENTS, load, document_methods, 3),
    "sequences": (SEQUENCES, load, sequence_methods, 5),
}


def main(data: Path, jobs: int, experiments: list[str], splits: int | None) -> None:
    run = Parallel(jobs)
    for name in experiments:
        experiment(run, data, name, splits)
    if "documents" not in experiments:
        return
    errors = run(delayed(few_documents)(*load(data, "news4"), seed) for seed in range(10))
    header = ["With the unlabeled documents", "Labeled documents alone"]
    print_table(
        "SFM-LDA's error % on news4, 20 labels, 10 draws", header, [np.mean(errors, axis=0)]
    )


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--experiments", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--splits", type=int)
    main(**vars(parser.parse_args()))
