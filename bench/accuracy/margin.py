"""EfficientMarginClassifier at its defaults beside logistic regression.

Labels are drawn at random, not stratified, and errors are on the unlabeled rows. The peer's classes
are balanced, except on the noisy tables, where it errs less without that.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from bench.datasets import keep_labels, load
from bench.report import command_line, print_table
from csfm import EfficientMarginClassifier

MAX_ROWS = 1500
# The defaults were chosen on other draws of all these but the held-out tables.
GROUPS = {
    "suite: two classes": "wbc wdbc heart pima spam mushroom ionosphere sonar spectf magic adult "
    "ssl_g241c ssl_g241n ssl_digit1 ssl_usps",
    "suite: two classes, text": "ssl_text sms_spam",
    "suite: more classes": "wine steel_faults letter mnist5k libras ssl_coil ot_scenes",
    "suite: more classes, text": "news4 webkb",
    "others: two classes": "yeast_mips ssl_bci ssl_coil2",
    "others: more classes": "glass breast_tissue yeast_brown labelme8 reuters_r8",
    "noisy tables": "benefits climbers dengue hawks hmda leaf_flavia nmes_insurance school_track",
    "held out: noisy tables": "chile_vote credit_spain hpc_jobs orange_juice",
}
SKEWED = ("spectf", "adult", "ssl_usps", "sms_spam")
BALANCED = ("wdbc", "spam", "mushroom", "magic", "heart", "ssl_digit1")

# From X, the few labels and the true ones, to a prediction for each row.
Method = Callable[[Any, np.ndarray, np.ndarray], np.ndarray]


@cache
def read(folder: Path, name: str) -> tuple[Any, np.ndarray]:
    """Return what both methods see: numbers standardised, categories one-hot, counts as tf-idf."""
    if (path := folder / "tables" / f"{name}.csv.gz").exists():
        X = pd.read_csv(path, keep_default_na=False, na_values=[""])
        y = np.unique(X.pop("label").astype(str), return_inverse=True)[1]
        X = X.fillna(X.median(numeric_only=True))
    else:
        X, y = load(folder, name)
    if name == "mnist5k":
        return X.to_numpy(float) / 255, y
    if isinstance(X, pd.DataFrame):
        numeric = X.select_dtypes("number").columns
        X = X.assign(**{column: np.nan_to_num(scale(X[column])) for column in numeric})
        return pd.get_dummies(X).to_numpy(float), y
    if name == "ssl_text":
        return sp.csr_array(X), y
    return X if isinstance(X, np.ndarray) else TfidfTransformer().fit_transform(X), y


def logistic(class_weight: str | None) -> Method:
    model = LogisticRegression(class_weight=class_weight, max_iter=300)
    return lambda X, few, y: model.fit(X[few >= 0], few[few >= 0]).predict(X)


def efficient(**arguments: Any) -> Method:
    return lambda X, few, y: EfficientMarginClassifier(**arguments).fit(X, few).transduction_


def known_prior(X: Any, few: np.ndarray, y: np.ndarray) -> np.ndarray:
    return efficient(class_prior=np.bincount(y) / len(y))(X, few, y)


def measure(X: Any, y: np.ndarray, n_labels: int, method: Method, n_draws: int) -> np.ndarray:
    """Return the mean error and balanced error, in percent."""
    figures = []
    for seed in range(n_draws):
        rows = np.random.default_rng([seed, 1]).permutation(len(y))[:MAX_ROWS]
        few = keep_labels(y[rows], max(n_labels, 3 * (y.max() + 1)), seed)
        truth, predicted = y[rows][few < 0], method(X[rows], few, y[rows])[few < 0]
        figures.append([np.mean(predicted != truth), 1 - balanced_accuracy_score(truth, predicted)])
    return 100 * np.mean(figures, axis=0)


def compare(folder: Path, n_draws: int) -> pd.DataFrame:
    """Return the errors of each set, with few labels and with 100."""
    regimes, errors = {"few": 20, "100": 100}, {}
    for group, names in GROUPS.items():
        peer = logistic(None if "noisy" in group else "balanced")
        cases = [*product(regimes.items(), {"csfm": efficient(), "logistic": peer}.items())]
        for name in names.split():
            errors[group, name] = {
                f"{labels}: {who}": measure(*read(folder, name), n_labels, method, n_draws)[0]
                for (labels, n_labels), (who, method) in cases
            }
    return pd.DataFrame(errors).T.rename_axis(["group", "set"])


def summary_rows(errors: pd.DataFrame) -> Iterator[list[object]]:
    groups = errors.index.get_level_values("group")
    parts = {group: errors[groups == group] for group in GROUPS}
    parts["the suite"] = errors[groups.str.startswith("suite")]
    parts["its sets of more classes"] = errors[groups.str.startswith("suite: more")]
    for name, part in parts.items():
        yield [name, len(part), *part.mean(), (part["few: csfm"] > part["few: logistic"]).sum()]


def balance_rows(folder: Path, n_draws: int) -> Iterator[list[object]]:
    variants = {
        "The defaults": efficient(),
        "Given the true class_prior": known_prior,
        "class_prior=[0.5, 0.5]": efficient(class_prior=[0.5, 0.5]),
        "Logistic regression": logistic("balanced"),
    }
    for variant, method in variants.items():
        skewed, balanced = (
            np.mean([measure(*read(folder, name), 20, method, n_draws) for name in sets], axis=0)
            for sets in (SKEWED, BALANCED)
        )
        yield [variant, *skewed, *balanced]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--draws", type=int, default=6)
    parser.add_argument("--out", type=Path, help="a CSV file for each set's errors")
    arguments = parser.parse_args()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        errors = compare(arguments.data, arguments.draws)
        if arguments.out:
            errors.round(2).to_csv(arguments.out)
        header = ["Sets", "Count", *errors.columns, "Sets lost with few"]
        print_table(f"Error %, {arguments.draws} draws", header, summary_rows(errors))
        header = ["Fit", "Skewed: error", "balanced error", "Balanced: error", "balanced error"]
        print_table("Two classes, 20 labels", header, balance_rows(arguments.data, arguments.draws))


if __name__ == "__main__":
    main()
