"""How often the check of new rows raises a false alarm, and how often it sees a change of units."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd

from bench.datasets import load
from bench.report import command_line, print_table
from csfm._base.columns import check_columns, record_columns

SETS = (
    *("wdbc", "heart", "pima", "spam", "ionosphere", "sonar", "wine", "steel_faults", "magic"),
    *("adult", "letter", "shuttle", "libras", "glass", "breast_tissue"),
)
FACTORS = (1, 1000, 10, 0.1, 0.001)
N_TRIALS = 100


def is_noticed(fitted: SimpleNamespace, rows: np.ndarray) -> bool:
    with warnings.catch_warnings(record=True, action="always") as caught:
        check_columns(fitted, rows)
    return bool(caught)


def percent_noticed(X: np.ndarray, n_rows: int, factor: float) -> float:
    """Fit on half of the rows, and multiply one column of the others, where it is not all 0."""
    rng = np.random.default_rng(0)
    seen, unseen = np.array_split(rng.permutation(X), 2)
    record_columns(fitted := SimpleNamespace(), seen)
    noticed = []
    for _ in range(N_TRIALS):
        rows = unseen[rng.choice(len(unseen), min(n_rows, len(unseen)), replace=False)]
        rows[:, rng.choice(np.flatnonzero(rows.any(axis=0)))] *= factor
        noticed.append(is_noticed(fitted, rows))
    return 100 * float(np.mean(noticed))


def main() -> None:
    folder = command_line(__doc__).parse_args().data
    tables = [load(folder, name)[0] for name in SETS]
    tables += map(pd.read_csv, sorted((folder / "tables").glob("*.csv.gz")))
    matrices = [table.select_dtypes("number").to_numpy(float) for table in tables]
    rows = [
        [n_rows, *(np.mean([percent_noticed(X, n_rows, f) for X in matrices]) for f in FACTORS)]
        for n_rows in (1, 10, 100)
    ]
    header = ["Rows in a call", "Unchanged", *(f"One column x {f}" for f in FACTORS[1:])]
    print_table(f"Calls that warn, in %, on average over {len(matrices)} tables", header, rows, 2)


if __name__ == "__main__":
    main()
