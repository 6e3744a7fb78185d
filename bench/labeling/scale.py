"""What a large project costs: opening it, beside reading its file, and choosing the next rows."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bench.report import command_line, median_seconds, print_table
from csfm import Finish, Labeler
from csfm.cli._arguments import make_parser, options_of
from csfm.cli._projects import FileProject
from csfm.datasets import read_dataset


def make_rows(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    truth = rng.integers(5, size=n_rows)
    return (rng.normal(size=(n_rows, 8)) + 3 * np.eye(8)[truth]).round(3), truth


def time_opening(folder: Path, n_rows: int) -> list[object]:
    """A tenth of the rows is answered, one at a time, and the file is then sorted."""
    (X, truth), file = make_rows(n_rows), folder / f"{n_rows}.csv"
    frame = pd.DataFrame(X).add_prefix("x").assign(id=[f"t{row}" for row in range(n_rows)])
    frame["label"] = np.where(np.arange(n_rows) < 10, truth.astype(str), "")
    frame.to_csv(file, index=False)
    arguments = make_parser().parse_args(["suggest", str(file), "--target", "label"])
    project = FileProject.open(arguments).labeler.project
    with project.changing():
        for row in range(n_rows // 10):
            project.add("answer", "north", rows=[row], labels=[str(truth[row])])
    frame.sort_values("x0").to_csv(file, index=False)
    read = partial(read_dataset, file, options_of(arguments))
    reading, opening = median_seconds(read, partial(FileProject.open, arguments), repeats=3)
    return [f"{n_rows:,}", reading, opening - reading, opening / reading]


def time_choosing(n_rows: int) -> list[float]:
    """Return the seconds of each suggestion, with the model refitted beforehand."""
    X, truth = make_rows(n_rows)
    labeler, seconds = Labeler(X, goal=Finish(), random_state=0), []
    for turn in range(30):
        labeler.probabilities([0])  # which refits if the suggestion would
        found: list[np.ndarray] = []
        (took,) = median_seconds(lambda f=found: f.append(labeler.suggest(10)), repeats=1)
        labeler.label(found[0], truth[found[0]])
        seconds += [took] * (turn > 0)  # The first builds the views.
    return seconds


def main() -> None:
    command_line(__doc__, needs_data=False).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [time_opening(Path(folder), n_rows) for n_rows in (250_000, 1_000_000)]
    print_table("Seconds", ["Rows", "Reading", "The project adds", "Ratio to reading"], rows, 2)
    seconds = time_choosing(100_000)
    row = [float(np.median(seconds)), max(seconds)]
    print_table("Seconds to choose ten of 100,000 rows", ["Median", "Most"], [row], 3)


if __name__ == "__main__":
    main()
