"""The time and memory of a fit on 100,000 short texts, with no pretrained model."""

import time

import numpy as np

from bench.media import keep_per_class, load_texts
from bench.report import command_line, print_table
from csfm import AutoClassifier

N_ROWS, KEPT_SHARE = 100_000, 0.85


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--limits", nargs="+", default=["4GB", "256MB"])
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    texts, classes = load_texts(arguments.data, "snips")
    # Each is a real request with some words dropped and two of any others added, so few repeat.
    rows, vocabulary = rng.integers(len(texts), size=N_ROWS), " ".join(texts).split()
    X = [
        " ".join(
            [w for w in texts[row].split() if rng.random() < KEPT_SHARE]
            + [vocabulary[a], vocabulary[b]]
        )
        for row, (a, b) in zip(rows, rng.integers(len(vocabulary), size=(N_ROWS, 2)), strict=True)
    ]
    y, table = keep_per_class(classes[rows], 8, 0), []
    for limit in arguments.limits:
        start, cpu_start = time.perf_counter(), time.process_time()
        model = AutoClassifier(memory_limit=limit, random_state=0).fit(X, y)
        seconds = time.perf_counter() - start, time.process_time() - cpu_start
        error = 100 * np.mean(model.transduction_ != classes[rows])
        table.append([limit, f"{model.plan_.n_rows:,}", *seconds, model.peak_memory_ / 1e6, error])
    header = ["Limit", "Rows learned from", "Seconds", "CPU seconds", "Peak MB", "Error %"]
    print_table("100,000 short texts, 8 labels a class", header, table)


if __name__ == "__main__":
    main()
