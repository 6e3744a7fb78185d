"""AutoClassifier on raw texts and images, beside logistic regression, at a few labels a class.

The first run embeds 7,500 texts twice and 1,600 images, which takes about 20 CPU minutes.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from bench.media import TEXT_ROWS, keep_per_class, load_texts, unpack_fashion, unpack_scenes
from bench.report import RESULTS, command_line, print_table
from csfm import AutoClassifier
from csfm._base.threads import read_n_threads
from csfm.encoders._pretrained import IMAGE_MODEL, TEXT_MODELS, Medium, Pretrained

COUNTS, N_DRAWS = (2, 4, 8), 5
# The better of these over all sets and draws of a table is reported, which favours the peer.
PENALTIES = (1, 100)

Method = Callable[[np.ndarray], np.ndarray]  # from the labels to a prediction for every row


def auto(X: list[str], **settings: Any) -> Method:
    model = AutoClassifier(warm_start=True, random_state=0, **settings)
    return lambda y: model.fit(X, y).transduction_


def logistic(name: str, features: Any) -> dict[str, Method]:
    def predict(C: float, y: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(pd.notna(y))
        return LogisticRegression(C=C, max_iter=1000).fit(features[rows], y[rows]).predict(features)

    return {f"{name}, C={C}": partial(predict, C) for C in PENALTIES}


def embed(medium: Medium, models: list[str], items: list[str]) -> np.ndarray:
    items = [item.strip() for item in items]
    found = [Pretrained.find(medium, name).embed(items, read_n_threads(None)) for name in models]
    return np.hstack([normalize([vectors[item] for item in items]) for vectors in found])


def text_methods(X: list[str], truth: np.ndarray) -> dict[str, Method]:
    models, names = list(TEXT_MODELS), list(np.unique(truth))
    misleading = dict(zip(names, np.roll(names, 1), strict=True))
    tf_idf = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(X)
    return {
        **logistic("Tf-idf, logistic", tf_idf),
        "Auto": auto(X),
        "Auto, names": auto(X, class_names=names),
        **logistic("Models, logistic", embed("text", models, X)),
        "Auto, models": auto(X, text_model=models),
        "Auto, models, names": auto(X, text_model=models, class_names=names),
        "Auto, models, wrong names": auto(X, text_model=models, class_names=misleading),
    }


def image_methods(X: list[str]) -> dict[str, Method]:
    return {
        "Auto": auto(X),
        **logistic("Model, logistic", embed("image", [IMAGE_MODEL], X)),
        "Auto, model": auto(X, image_model=IMAGE_MODEL),
    }


def measure(methods: dict[str, Method], truth: np.ndarray) -> Iterator[tuple[str, int, float]]:
    for name, method in methods.items():
        for count in (0, *COUNTS) if name == "Auto, models, names" else COUNTS:
            draws = [keep_per_class(truth, count, seed) for seed in range(N_DRAWS if count else 1)]
            errors = [np.mean((method(y) != truth)[pd.isna(y)]) for y in draws]
            yield name, count, round(100 * float(np.mean(errors)), 2)


def show(title: str, results: pd.DataFrame) -> None:
    means = results.groupby("method", sort=False)["error"].mean()
    peers = means[means.index.str.contains("C=")]
    best = peers.groupby(peers.index.str.partition(", C=").get_level_values(0)).idxmin()
    results = results[~results["method"].isin(set(peers.index) - set(best))]
    for column in ("labels", "set"):
        shown = results[results["labels"] > 0] if column == "set" else results
        table = shown.pivot_table("error", "method", column, sort=False).sort_index(axis=1)
        print_table(f"{title}, by {column}", ["", *map(str, table)], table.itertuples())


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("fashion", type=Path, help="the folder of Fashion-MNIST's idx files")
    arguments, records = parser.parse_args(), []
    for name in TEXT_ROWS:
        X, truth = load_texts(arguments.data, name)
        records += [("text", name, *row) for row in measure(text_methods(X, truth), truth)]
    sources = {
        "scenes8": (unpack_scenes, arguments.data),
        "fashion": (unpack_fashion, arguments.fashion),
    }
    for name, (unpack, source) in sources.items():
        with tempfile.TemporaryDirectory() as folder:
            X, truth = unpack(source, Path(folder))
            records += [("images", name, *row) for row in measure(image_methods(X), truth)]
    results = pd.DataFrame(records, columns=["medium", "set", "method", "labels", "error"])
    results.to_csv(RESULTS / "encoders_accuracy.csv", index=False)
    for medium, own in results.groupby("medium", sort=False):
        show(f"Error % on {medium}", own)


if __name__ == "__main__":
    main()
