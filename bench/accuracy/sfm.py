"""SFMClassifier beside logistic regression, with few labels and with 100.

Eight of the noisy tables and 19 of the 26 sets chose the default model's constants. The tables that
did not are credit_spain, hawks, nmes_insurance and school_track.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from bench.accuracy.projects import for_peers, frames
from bench.accuracy.suite import SETS, draws, load_sample, logistic, percent_wrong
from bench.report import command_line, print_table, save_results
from csfm import SFMClassifier


def plain_logistic(X: Any, y: np.ndarray) -> Any:
    return LogisticRegression(max_iter=300).fit(X[y >= 0], y[y >= 0])


def problems(data: Path, suite: str) -> Iterator[tuple[str, Any, np.ndarray]]:
    if suite == "sets":
        yield from ((name, *load_sample(data, name)) for name in SETS)
        return
    for name, X, truth in frames(data / "tables"):
        yield name, for_peers(X), np.unique(truth, return_inverse=True)[1]


def measure(data: Path, suite: str, n_draws: int) -> Iterator[dict[str, Any]]:
    peer = logistic if suite == "sets" else plain_logistic
    for name, X, y in problems(data, suite):
        for regime, partial in draws(y, range(n_draws)):
            predicted = {
                "SFM": SFMClassifier(random_state=0).fit(X, partial).transduction_,
                "Logistic": peer(X, partial).predict(X),
            }
            errors = {key: percent_wrong(p, y, partial < 0) for key, p in predicted.items()}
            yield {"labels": regime, "set": name, **errors}


def main(data: Path, suites: list[str], n_draws: int) -> None:
    warnings.simplefilter("ignore")
    for suite in suites:
        records = pd.DataFrame(measure(data, suite, n_draws))
        errors = records.groupby(["labels", "set"], sort=False).mean()
        save_results("sfm_few_labels" if suite == "sets" else "sfm_noisy_tables", errors)
        rows = []
        for regime, part in errors.groupby("labels", sort=False):
            gains = part["Logistic"] - part["SFM"]
            rows.append([regime, *part.mean(), gains.sem(), int((gains < 0).sum())])
        header = ["Labels", *errors.columns, "Standard error of the gap", "Sets where SFM loses"]
        print_table(f"Mean error % on the {suite}, {n_draws} draws", header, rows, digits=2)


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument(
        "--suites", nargs="+", choices=["sets", "tables"], default=["sets", "tables"]
    )
    parser.add_argument("--n-draws", type=int, default=6)
    main(**vars(parser.parse_args()))
