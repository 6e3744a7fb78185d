"""AutoClassifier on noisy tables, on other sources' guesses, and with several labels a row."""

import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale

from bench.accuracy.suite import Record, draws, percent_wrong
from bench.report import command_line, print_table, save_results
from csfm import AutoClassifier


def frames(folder: Path, n_rows: int = 3000) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    for path in sorted(folder.glob("*.csv.gz")):
        X = pd.read_csv(path, keep_default_na=False, na_values=[""], nrows=n_rows)
        yield path.name.split(".")[0], X, X.pop("label").fillna("").astype(str).to_numpy(object)


def for_peers(X: pd.DataFrame) -> np.ndarray:
    if "text" in X:
        return TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(
            X["text"].fillna("")
        )
    numbers = X.select_dtypes("number")
    flags = [pd.get_dummies(X[name]) for name in X if name not in numbers]
    return np.hstack([scale(numbers.fillna(numbers.median())), *flags])


def auto(**arguments: object) -> AutoClassifier:
    return AutoClassifier(warm_start=True, random_state=0, **arguments)


def tables(data: Path, seeds: range) -> Iterator[Record]:
    peers = {
        "Logistic": LogisticRegression(max_iter=300),
        "Forest": RandomForestClassifier(random_state=0),
    }
    for name, X, truth in frames(data / "tables", 1500):
        y, features, model = np.unique(truth, return_inverse=True)[1], for_peers(X), auto()
        for regime, partial in draws(y, seeds):
            found, is_given = {"Auto": model.fit(X, partial).transduction_}, partial >= 0
            for peer, estimator in peers.items():
                found[peer] = estimator.fit(features[is_given], y[is_given]).predict(features)
            errors = {
                f"{key}, {regime}": percent_wrong(p, y, ~is_given) for key, p in found.items()
            }
            yield {"set": name, **errors}


def guesses(data: Path, seeds: range) -> Iterator[Record]:
    """Where the source alone gives no answer, it is taken to give the commonest class."""
    for name, X, truth in frames(data / "outside"):
        X = X.drop(columns=X.filter(like="rule_").columns)
        model = auto(
            guesses={"outside": "outside_confidence" if "outside_confidence" in X else None}
        )
        source = X["outside"].fillna(pd.Series(truth).mode()[0]).to_numpy(object)
        yield {"set": name, "Source": 100 * np.mean(source != truth)}
        for n_labels, seed in [(0, 0), *((n, seed) for n in (20, 100) for seed in seeds)]:
            is_given = np.random.default_rng(seed).permutation(len(truth)) < n_labels
            predicted = model.fit(X, np.where(is_given, truth, None)).transduction_
            yield {"set": name, f"{n_labels} labels": percent_wrong(predicted, truth, ~is_given)}


def rules(data: Path, seeds: range) -> Iterator[Record]:
    """With no label. Logistic regression learns from the rows on which the label model answers."""
    from snorkel.labeling.model import LabelModel

    for name, X, truth in frames(data / "outside"):
        if (votes := X.filter(like="rule_")).shape[1]:
            predicted = auto(guesses=list(votes)).fit(X[["text", *votes]]).transduction_
            yield {"set": name, "Auto": 100 * np.mean(predicted != truth)}
            classes, y = np.unique(truth, return_inverse=True)
            matrix = (
                pd.Index(classes).get_indexer(votes.to_numpy(object).ravel()).reshape(votes.shape)
            )
            features, is_covered = for_peers(X), matrix.max(axis=1) >= 0
            for seed in seeds:
                label_model = LabelModel(cardinality=len(classes), verbose=False)
                label_model.fit(matrix, seed=seed, progress_bar=False)
                guessed = label_model.predict(matrix, tie_break_policy="random")
                peer = LogisticRegression(C=10, max_iter=300)
                predicted = peer.fit(features[is_covered], guessed[is_covered]).predict(features)
                yield {"set": name, "Snorkel": 100 * np.mean(predicted != y)}


def multilabel(data: Path, seeds: range) -> Iterator[Record]:
    """With 200 labeled rows. The time is a ratio to that of a fit to the commonest label alone."""
    for name, X, truth in frames(data / "multilabel"):
        Y, features = pd.Series(truth).str.get_dummies("|").to_numpy(), for_peers(X)
        for seed in seeds:
            is_hidden = np.roll(np.arange(len(Y)) >= 200, 200 * seed)
            partial, seconds = np.where(is_hidden[:, None], -1, Y), []
            for y in (partial[:, Y.sum(axis=0).argmax()], partial):
                start = time.process_time()
                model = AutoClassifier(n_threads=1, random_state=0).fit(X, y)
                seconds.append(time.process_time() - start)
            peer = OneVsRestClassifier(LogisticRegression(class_weight="balanced", max_iter=300))
            seen = features[:, np.ravel(abs(features[~is_hidden]).sum(axis=0)) > 0]  # for speed
            found = {
                "Auto": model.transduction_,
                "Logistic": peer.fit(seen[~is_hidden], Y[~is_hidden]).predict(seen),
            }
            scores = {
                f"{key}, {kind} F1": 100 * f1_score(Y[is_hidden], p[is_hidden], average=kind)
                for key, p in found.items()
                for kind in ("micro", "macro")
            }
            yield {"set": name, **scores, "Time": seconds[1] / seconds[0]}


def main() -> None:
    measures = {measure.__name__: measure for measure in (tables, guesses, rules, multilabel)}
    parser = command_line(__doc__)
    parser.add_argument("--measures", nargs="+", default=list(measures), choices=measures)
    parser.add_argument("--draws", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in arguments.measures:
        records = measures[name](arguments.data, range(arguments.draws))
        table = pd.DataFrame(records).groupby("set").mean()
        save_results(f"auto_{name}", table)
        print_table(name, ["Set", *table], [*table.itertuples(), ["Mean", *table.mean()]])


if __name__ == "__main__":
    main()
