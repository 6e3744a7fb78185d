"""AutoClassifier on the twelve official splits of the SSL book's sets."""

import warnings

import numpy as np
import pandas as pd

from bench.accuracy.suite import load_matrix, logistic, percent_wrong
from bench.report import command_line, print_table, save_results
from csfm import AutoClassifier

SETS = ("g241c", "g241n", "digit1", "usps", "coil2", "coil", "bci", "text")


def main() -> None:
    folder = command_line(__doc__).parse_args().data
    warnings.simplefilter("ignore")
    records = []
    for name in SETS:
        X, y = load_matrix(folder, f"ssl_{name}")
        auto = AutoClassifier(warm_start=True, random_state=0)
        with np.load(folder / f"ssl_{name}.npz") as arrays:
            splits = [*arrays["labeled_10"], *arrays["labeled_100"]]
        for labeled in splits:
            partial = np.full(len(y), -1)
            partial[labeled] = y[labeled]
            for method, model in (
                ("Auto", auto.fit(X, partial)),
                ("Logistic", logistic(X, partial)),
            ):
                error = percent_wrong(model.predict(X), y, partial < 0)
                records.append((name, f"{method}, {len(labeled)} labels", error))
    errors = pd.DataFrame(records, columns=["set", "column", "error"])
    table = errors.pivot_table("error", "set", "column", sort=False)
    table.loc["**Mean**"] = table.mean()
    save_results("auto_splits", table)
    title = "Error % on the unlabeled rows, over the twelve official splits"
    print_table(title, ["Set", *table.columns], table.itertuples())


if __name__ == "__main__":
    main()
