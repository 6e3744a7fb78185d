"""Small fitted models that between them hold every class and every kind of fitted state."""

import warnings
from functools import cache

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import csfm
from csfm.certificates._constant import ConstantClassifier

N_ROWS = 48
NAMES = np.array(["ash", "birch", "cedar"], dtype=object)
METHODS = (
    "predict",
    "predict_proba",
    "decision_function",
    "bracket_proba",
    "transform",
    "score_samples",
)


def draw(kind, n_classes, seed, n_rows=N_ROWS):
    """Return X and its classes."""
    rng = np.random.default_rng(seed)
    classes = np.arange(n_rows) % n_classes
    if kind == "sequences":
        shares = (1 + 5 * np.eye(4)) / 9
        return ["".join(rng.choice(list("ACGT"), 12, p=shares[c])) for c in classes], classes
    if kind == "counts":
        rates = 0.2 + 2 * (np.arange(9) % 3 == classes[:, None])
        return sp.csr_array(rng.poisson(rates).astype(float)), classes
    X = (rng.normal(size=(n_rows, 3)) + 3 * np.eye(3)[classes]).round(3)
    if kind == "kernel":
        return X @ (X if seed == 0 else draw("table", n_classes, 0)[0]).T, classes
    if kind == "prose":
        notes = [f"{'abc'[c]} is {rng.integers(9)} or {rng.integers(9)} a day" for c in classes]
        rows = [(n, f"202{c}-01-05", "kg") for n, c in zip(notes, classes, strict=True)]
        return np.array(rows, dtype=object), classes
    if kind == "mixed":
        X[::7, 0] = np.nan
        colours = np.array(["red", "green", "blue"], dtype=object)[classes]
        return np.column_stack([X, colours]), classes
    if kind == "guessed":
        return np.column_stack([X, NAMES[np.where(rng.random(n_rows) < 0.8, classes, 0)]]), classes
    return X, classes


def _recipes():
    """Yield (name, estimator, kind of X, number of classes)."""
    gmm, lda, hmm = csfm.GMM(2), csfm.LDA(2, max_iter=20), csfm.HMM(2)
    drawn = {"recipe": "paper", "n_rounds": 1, "n_restarts": 0, "n_draws": 1000}
    yield "gmm", gmm, "table", 2
    yield "gmm-ensemble", csfm.GMMEnsemble((1,)), "table", 2
    yield "lda", lda, "counts", 2
    yield "hmm", hmm, "sequences", 2
    yield "sfm-lda", csfm.SFMClassifier(lda), "counts", 2
    yield "sfm-lda-paper", csfm.SFMClassifier(lda, **drawn), "counts", 2
    yield "sfm-hmm", csfm.SFMClassifier(hmm), "sequences", 2
    yield "sfm-hmm-paper", csfm.SFMClassifier(hmm, **drawn), "sequences", 2
    yield "sfm-ensemble", csfm.SFMClassifier(csfm.GMMEnsemble((1, 2))), "table", 3
    yield "sfm-gmm", csfm.SFMClassifier(gmm, n_rounds=1), "table", 3
    yield "sfm-gmm-paper", csfm.SFMClassifier(gmm, recipe="paper", n_rounds=1), "table", 3
    frozen = FrozenEstimator(csfm.GMM(2, random_state=0).fit(draw("table", 3, seed=2)[0]))
    yield "sfm-frozen-streamed", csfm.SFMClassifier(frozen), "table", 3
    yield "fisher-hmm", csfm.FisherScores(hmm), "sequences", 2
    yield "free-energy-lda", csfm.FreeEnergyScores(lda), "counts", 2
    yield "map-gmm", csfm.MAPClassifier(gmm), "table", 2
    yield "margin-linear", csfm.MarginClassifier(kernel="linear"), "table", 2
    yield "margin-precomputed", csfm.MarginClassifier(kernel="precomputed"), "kernel", 2
    yield "transductive-sparse", csfm.TransductiveClassifier(kernel="rbf"), "counts", 2
    yield "efficient-rbf", csfm.EfficientMarginClassifier(kernel="rbf"), "table", 3
    for kind in ("mixed", "counts", "sequences"):
        yield f"auto-{kind}", csfm.AutoClassifier(), kind, 3
    yield "auto-guesses", csfm.AutoClassifier(guesses=3), "guessed", 3
    yield "auto-sets", csfm.AutoClassifier(), "table", 3
    yield "auto-streamed", csfm.AutoClassifier(), "table", 3
    for kernel in ("linear", "rbf"):
        margin = csfm.EfficientMarginClassifier(kernel=kernel)
        yield f"efficient-{kernel}-streamed", margin, "table", 3
    yield "efficient-young-stream", csfm.EfficientMarginClassifier(), "table", 3
    yield "encoder-prose", csfm.TableEncoder(), "prose", 2
    yield "scaled-margin", make_pipeline(StandardScaler(), csfm.MarginClassifier()), "table", 2
    yield "constant", ConstantClassifier(), "table", 2


RECIPES = {name: recipe for name, *recipe in _recipes()}


@cache
def fitted(name):
    """Return the model, which callers must not change, and new rows for it."""
    estimator, kind, n_classes = RECIPES[name]
    # The limit keeps a model whose sizes have been tampered with from filling the memory.
    wanted = {"random_state": 0, "memory_limit": "64MB"}
    names = {key: key.rpartition("__")[2] for key in estimator.get_params()}
    settings = {key: wanted[name] for key, name in names.items() if name in wanted}
    X, classes = draw(kind, n_classes, seed=0)
    y = np.eye(n_classes)[classes] if name.endswith("-sets") else NAMES[classes]
    y[12:] = None
    with warnings.catch_warnings(action="ignore"):
        model = clone(estimator).set_params(**settings)
        (model.partial_fit if name.endswith("-young-stream") else model.fit)(X, y)
        if name.endswith("-streamed"):
            model.partial_fit(X[6:], y[6:])
    return model, draw(kind, n_classes, seed=1, n_rows=6)[0]


def dense(values):
    return values.toarray() if sp.issparse(values) else np.asarray(values)


def outputs(model, X):
    return {name: dense(getattr(model, name)(X)) for name in METHODS if hasattr(model, name)}
