"""AutoClassifier beside its peers on 26 public data sets, with few labels and with 100."""

import argparse
import importlib.util
import time
import warnings
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import scipy.sparse as sp
from matplotlib.figure import Figure
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from sklearn.svm import SVC

from bench.datasets import find, keep_labels, load, take
from bench.report import command_line, print_table, save_results
from csfm import AutoClassifier

SETS = (
    *("wbc", "wdbc", "heart", "pima", "spam", "mushroom", "ionosphere", "sonar", "spectf", "wine"),
    *("steel_faults", "magic", "adult", "letter", "mnist5k", "libras", "ssl_g241c", "ssl_g241n"),
    *("ssl_digit1", "ssl_usps", "ssl_coil", "ssl_text", "news4", "webkb", "sms_spam", "ot_scenes"),
)
# These had no part in choosing the design.
CONFIRMATION = (
    *("pima", "spam", "sonar", "steel_faults"),
    *("libras", "ssl_g241n", "ssl_coil", "webkb"),
)
REGIMES = ("few", "100")
PEERS = ("Logistic", "SVC", "Extra trees", "Self-training", "Spreading", "Poisson")
MAX_ROWS = 1500
N_FOLDS = 4

Record = dict[str, Any]


def load_matrix(folder: Path, name: str) -> tuple[Any, np.ndarray]:
    """Return a whole set in the form that suits the peers: standardised, or sparse tf-idf."""
    X, y = load(folder, name)
    if sp.issparse(X):
        return TfidfTransformer().fit_transform(X), y
    if isinstance(X, list):
        return X, y
    if name == "ssl_text":
        return sp.csr_matrix(X), y
    if name == "mnist5k":
        return X.to_numpy(float) / 255, y
    if isinstance(X, pd.DataFrame):
        numbers = X.select_dtypes("number").columns
        X = pd.get_dummies(X).astype(float)
        if len(numbers):
            X[numbers] = StandardScaler().fit_transform(X[numbers])
    return np.asarray(X), y


def sample_rows(folder: Path, name: str, n_rows: int) -> np.ndarray:
    seed = zlib.crc32(find(folder, name).name.encode())
    return np.random.default_rng(seed).permutation(n_rows)[:MAX_ROWS]


def load_sample(folder: Path, name: str) -> tuple[Any, np.ndarray]:
    X, y = load_matrix(folder, name)
    rows = sample_rows(folder, name, len(y))
    return take(X, rows), np.unique(y[rows], return_inverse=True)[1]


def draws(y: np.ndarray, seeds: range) -> Iterator[tuple[str, np.ndarray]]:
    for regime, n_labels in zip(REGIMES, (max(20, 3 * (y.max() + 1)), 100), strict=True):
        for seed in seeds:
            yield regime, keep_labels(y, n_labels, seed)


def percent_wrong(predicted: np.ndarray, y: np.ndarray, rows: np.ndarray) -> float:
    return 100 * float(np.mean(predicted[rows] != y[rows]))


def logistic(X: Any, partial: np.ndarray) -> LogisticRegression:
    model = LogisticRegression(class_weight="balanced", max_iter=300)
    return model.fit(X[partial >= 0], partial[partial >= 0])


def make_peers(X: Any) -> dict[str, Callable[[np.ndarray], np.ndarray]]:
    """Return, for each peer that is installed, a function from partial labels to predictions."""
    self_training = SelfTrainingClassifier(LogisticRegression(max_iter=300))
    spreading = LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.8, max_iter=60)
    trees = ExtraTreesClassifier(200, random_state=0)
    peers = {
        "Logistic": lambda y: logistic(X, y).predict(X),
        "SVC": lambda y: SVC(C=10).fit(X[y >= 0], y[y >= 0]).predict(X),
        "Extra trees": lambda y: trees.fit(X[y >= 0], y[y >= 0]).predict(X),
        "Self-training": lambda y: self_training.fit(X, y).predict(X),
        "Spreading": lambda y: spreading.fit(X, y).transduction_,
    }
    if importlib.util.find_spec("graphlearning"):
        import graphlearning

        graph = NearestNeighbors(n_neighbors=10).fit(X).kneighbors_graph(mode="distance")
        distances = graph.data.reshape(X.shape[0], -1)
        farthest = distances.max(axis=1, keepdims=True).clip(1e-6)
        graph.data = np.exp(-((2 * distances / farthest) ** 2)).ravel()
        poisson = graphlearning.ssl.poisson(
            (graph + graph.T) / 2, solver="gradient_descent", max_iter=300
        )
        peers["Poisson"] = lambda y: poisson.fit_predict(np.flatnonzero(y >= 0), y[y >= 0])
    return peers


def measure_set(folder: Path, name: str, seeds: range) -> list[Record]:
    X, y = load_sample(folder, name)
    # Reused views give the same bits as a fresh fit.
    auto, peers = AutoClassifier(warm_start=True, random_state=0), make_peers(X)
    records = []
    for regime, partial in draws(y, seeds):
        hidden = partial < 0
        record = {"set": name, "regime": regime}
        record["Auto"] = percent_wrong(auto.fit(X, partial).transduction_, y, hidden)
        for peer, predict in peers.items():
            record[peer] = percent_wrong(predict(partial), y, hidden)
        for column, model in (("Auto loss", auto), ("Logistic loss", logistic(X, partial))):
            chances = model.predict_proba(X[hidden])
            record[column] = log_loss(y[hidden], chances, labels=model.classes_)
        records.append(record)

    is_new = np.arange(len(y)) % N_FOLDS == 0
    for regime, partial in draws(y[~is_new], seeds[:3]):
        auto.fit(X[~is_new], partial)
        unlabeled = percent_wrong(auto.transduction_, y[~is_new], partial < 0)
        new = percent_wrong(auto.predict(X), y, is_new)
        records.append({"set": name, "regime": regime, "Unlabeled": unlabeled, "New": new})
    return records


def suite_arguments(description: str | None) -> argparse.ArgumentParser:
    parser = command_line(description)
    parser.add_argument("--jobs", type=int, default=1, help="sets to run at once")
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS, metavar="SET")
    return parser


def measure_sets(
    measure: Callable[..., list[Record]], arguments: argparse.Namespace, *extra: object
) -> pd.DataFrame:
    """Return the mean of the records of measure(folder, set, *extra), by regime and set."""

    def quietly(name: str) -> list[Record]:
        with warnings.catch_warnings(action="ignore"):
            return measure(arguments.data, name, *extra)

    results = joblib.Parallel(arguments.jobs)(map(joblib.delayed(quietly), arguments.sets))
    frame = pd.DataFrame([record for records in results for record in records])
    return frame.groupby(["regime", "set"], sort=False).mean()


def print_by_set(title: str, table: pd.DataFrame, digits: int = 1) -> None:
    """Print every set, with the confirmation sets starred, and then the means."""
    is_confirmation = table.index.isin(CONFIRMATION)
    rows = [[name + " *" * (name in CONFIRMATION), *row] for name, row in table.iterrows()]
    rows += [["**Mean**", *table.mean()], ["Mean of *", *table[is_confirmation].mean()]]
    rows = [["missing" if pd.isna(cell) else cell for cell in row] for row in rows]
    print_table(title, ["Set", *table.columns], rows, digits)


def draw_errors(errors: pd.DataFrame) -> Figure:
    errors = errors.sort_values("Auto")
    figure = Figure(figsize=(10, 4), layout="constrained")
    axis = figure.subplots()
    axis.vlines(errors.index, errors["Auto"], errors["Logistic"], color="0.8")
    axis.plot(errors["Logistic"], "s", color="0.6", label="logistic regression")
    axis.plot(errors["Best peer"], "^C1", label="the best of six peers, in hindsight")
    axis.plot(errors["Auto"], "oC0", label="csfm.AutoClassifier")
    axis.set(ylabel="error %", title="20 labels, or 3 a class if that is more", ylim=0)
    axis.tick_params("x", labelrotation=90)
    axis.legend()
    return figure


def main() -> None:
    parser = suite_arguments(__doc__)
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--picture", type=Path, help="where to draw the few-label errors")
    arguments = parser.parse_args()
    start = time.perf_counter()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.draws)
    results = measure_sets(measure_set, arguments, seeds)

    save_results("auto_suite", results)
    for regime in REGIMES:
        errors = results.loc[regime].reindex(columns=["Auto", *PEERS])
        errors["Best peer"] = errors[list(PEERS)].min(axis=1)
        print_by_set(f"Error % on the unlabeled rows, {regime} labels", errors)
        excess = errors["Auto"] - errors["Logistic"]
        print(f"\nAuto less Logistic is at most {excess.max():+.1f}, on {excess.idxmax()}.")
        if arguments.picture and regime == "few":
            draw_errors(errors).savefig(arguments.picture, dpi=80)
    for title, columns, digits in (
        ("Log loss on the unlabeled rows", ["Auto loss", "Logistic loss"], 2),
        (f"Error % of Auto when one row in {N_FOLDS} is kept out", ["Unlabeled", "New"], 1),
    ):
        parts = [results.loc[regime][columns].add_suffix(f", {regime}") for regime in REGIMES]
        print_by_set(title, pd.concat(parts, axis=1), digits)
    print(f"\nThis run took {time.perf_counter() - start:.0f} s.")


if __name__ == "__main__":
    main()
