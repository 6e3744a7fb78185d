"""Wang, Shen and Pan's Tables 1 to 3, beside the published errors and improvement rates.

"Oracle" is the paper's tuning: in each replication, the least test error over a grid. No user can
do that. Under recipe="paper" the start is tuned first, over its own costs, and Algorithm 1 then
starts from the best one and is tuned over the paper's 61 values of C.
"""

import warnings
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.frozen import FrozenEstimator

from bench.papers.margin_splits import Split, draw_split
from bench.report import command_line, print_table
from csfm import EfficientMarginClassifier, MarginClassifier, TransductiveClassifier, margin_path

SETS = ("example1", "wbc", "pima", "heart", "mushroom", "spam", "ssl_bci", "yeast_mips")
STARTS = ("SVM", "TSVM", "SSVM", "SPSI")
ALL_LABELS = "SVM, all labels"
METHODS = ("SVM", "ESVM", "TSVM", "ETSVM", "SSVM", "ESSVM", "SPSI", "ESPSI", ALL_LABELS)
# Totals over the labeled or the unlabeled rows, as the paper's costs are.
PAPER_COSTS, START_COSTS = np.logspace(-3, 3, 61), np.logspace(-1, 3, 9)
BAYES_ERRORS = {"example1": 0.162}
# In thousandths, in the order of METHODS. The gene experiment's data are not to be had.
PUBLISHED = {
    "linear": {
        "example1": (345, 281, 220, 190, 188, 182, 184, 182, 164),
        "wbc": (53, 31, 37, 29, 32, 28, 29, 27, 27),
        "pima": (328, 320, 314, 309, 307, 293, 291, 284, 238),
        "heart": (284, 214, 270, 211, 240, 205, 232, 181, 176),
        "mushroom": (232, 172, 206, 153, 186, 162, 184, 137, 41),
        "spam": (216, 217, 196, 179, 191, 169, 189, 167, 95),
        "ssl_bci": (479, 474, 479, 474, 479, 474, 476, 471, 173),
    },
    "rbf": {
        "example1": (385, 368, 232, 216, 201, 201, 200, 198, 196),
        "wbc": (47, 39, 37, 30, 30, 30, 30, 30, 30),
        "pima": (353, 335, 330, 304, 304, 304, 295, 294, 254),
        "heart": (331, 308, 281, 263, 226, 223, 215, 215, 196),
        "mushroom": (217, 187, 185, 171, 173, 147, 164, 126, 21),
        "spam": (226, 212, 192, 181, 189, 170, 189, 169, 99),
        "ssl_bci": (488, 482, 484, 484, 479, 476, 475, 475, 280),
    },
}


def make_start(name: str, **arguments: Any) -> Any:
    if name in ("SVM", ALL_LABELS):
        return MarginClassifier("hinge", n_threads=1, **arguments)
    method: Any = name.lower()
    return TransductiveClassifier(method, n_threads=1, **arguments)


def error_of(model: Any, split: Split) -> float:
    return float(np.mean(model.predict(split.X_test) != split.y_test))


def tune(models: Sequence[Any], costs: np.ndarray, split: Split) -> Any:
    """Return the fit that errs least on the test rows."""
    Cs = costs / np.count_nonzero(split.y >= 0)
    fits = (fit for model in models for fit in margin_path(model, split.X, split.y, Cs))
    return min(fits, key=lambda fit: error_of(fit, split))


def fit_by_oracle(split: Split, kernel: Any, name: str) -> list[Any]:
    arguments: dict[str, Any] = {"kernel": kernel, "recipe": "paper"}
    if name in ("SVM", ALL_LABELS):
        start = tune([make_start(name, **arguments)], PAPER_COSTS, split)
    else:
        unlabeled_Cs = START_COSTS / np.count_nonzero(split.y < 0)
        starts = [make_start(name, C_unlabeled=C, **arguments) for C in unlabeled_Cs]
        start = tune(starts, START_COSTS, split)
    if name == ALL_LABELS:
        return [start]
    efficient = EfficientMarginClassifier(FrozenEstimator(start), n_threads=1, **arguments)
    return [start, tune([efficient], PAPER_COSTS, split)]


def fit_at_defaults(split: Split, kernel: Any, name: str) -> list[Any]:
    models = [make_start(name, kernel=kernel)]
    if name != ALL_LABELS:
        init: Any = name.lower()
        models.append(EfficientMarginClassifier(init, kernel=kernel, n_threads=1))
    return [model.fit(split.X, split.y) for model in models]


SOURCES = {'recipe="paper", oracle': fit_by_oracle, "defaults, untuned": fit_at_defaults}


def replicate(folder: Path, kernel: str, source: str, start: str, name: str, seed: int) -> Any:
    """Return a record of the start's test error, and one of the efficient method's from it."""
    split = draw_split(folder, name, seed, all_labels=start == ALL_LABELS)
    with warnings.catch_warnings(action="ignore"):
        fits = SOURCES[source](split, kernel, start)
    pairs = zip((start, f"E{start}"), fits, strict=False)
    return [(kernel, source, method, name, error_of(fit, split)) for method, fit in pairs]


def print_tables(results: pd.DataFrame, kernel: str) -> None:
    published = pd.DataFrame(PUBLISHED[kernel], index=METHODS) / 1000
    tables = {"the paper, oracle": published.reindex(columns=SETS)}
    for source in SOURCES:
        tables[source] = results["mean"][kernel][source].unstack().reindex(columns=SETS)
    errors, rates = [], []
    for method, (source, table) in product(METHODS, tables.items()):
        if method not in table.index:
            continue
        after = table.loc[method]
        errors.append([method, source, *after, after.iloc[:6].mean()])
        if method.startswith("E"):
            before = table.loc[method[1:]]
            regret = before - [BAYES_ERRORS.get(name, 0) for name in SETS]  # Eq. 5, or else Eq. 6
            rate = 100 * (before - after) / regret
            rates.append([method, source, *rate, rate.iloc[:6].mean()])
    header = ("Method", "Errors of", *SETS, "Mean of the first six")
    print_table(f"Test error, {kernel} kernel", header, errors, digits=3)
    print_table(f"Improvement over the start, %, {kernel} kernel", header, rates)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--replications", type=int, default=100, help="at most 12 for ssl_bci")
    parser.add_argument("--kernels", nargs="+", choices=PUBLISHED, default=[*PUBLISHED])
    parser.add_argument("--starts", nargs="+", choices=STARTS, default=STARTS)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--out", type=Path, help="a CSV file for each mean and its standard error")
    arguments = parser.parse_args()
    starts, seeds = [*arguments.starts, ALL_LABELS], range(arguments.replications)
    tasks = product(arguments.kernels, SOURCES, starts, arguments.sets, seeds)
    runs = Parallel(arguments.jobs)(
        delayed(replicate)(arguments.data, *settings, name, seed)
        for *settings, name, seed in tasks
        if name != "ssl_bci" or seed < 12
    )
    keys = ["kernel", "source", "method", "set"]
    records = pd.DataFrame([record for run in runs for record in run], columns=[*keys, "error"])
    results = records.groupby(keys)["error"].agg(["mean", "sem", "count"])
    if arguments.out:
        results.round(4).to_csv(arguments.out)
    for kernel in arguments.kernels:
        print_tables(results, kernel)


if __name__ == "__main__":
    main()
