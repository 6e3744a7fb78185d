"""What the benchmarks of the labeling loop share."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from bench.accuracy.suite import SETS, Record, measure_sets, print_by_set, suite_arguments
from csfm import Labeler

N_LABELS, BATCH = 60, 10
FIRST_SEED = 10  # Lower ones had a part in the design.


def teach(labeler: Labeler, y: np.ndarray, n_labels: int) -> Labeler:
    for _ in range(n_labels // BATCH):
        rows = labeler.suggest(BATCH)
        labeler.label(rows, y[rows])
    return labeler


def at_random(y: np.ndarray, n_labels: int, seed: int) -> np.ndarray:
    return np.where(np.random.default_rng(seed).permutation(len(y)) < n_labels, y, -1)


def run(
    description: str | None,
    measure: Callable[..., list[Record]],
    title: str,
    *,
    draws: int,
    digits: int = 1,
    sets: tuple[str, ...] = SETS,
) -> None:
    parser = suite_arguments(description)
    parser.add_argument("--draws", type=int, default=draws)
    parser.add_argument("--csv", type=Path, help="where to write each set's results")
    parser.set_defaults(sets=sets)
    arguments = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.draws)
    results = measure_sets(measure, arguments, seeds).loc["all"]
    print_by_set(title, results, digits)
    if arguments.csv:
        results.round(digits + 1).to_csv(arguments.csv)
