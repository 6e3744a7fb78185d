"""Each classifier under a memory limit, on a mapped file four times as large.

A parent process watches the anonymous memory of the child that fits and predicts. Linux only.
"""

import multiprocessing
import re
import tempfile
import warnings
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from sklearn.base import clone

import csfm
from bench.datasets import keep_labels
from bench.report import command_line, print_table

N_COLUMNS, N_LABELS, N_TESTED = 20, 100, 200_000
CLASSIFIERS = {
    "AutoClassifier": csfm.AutoClassifier(),
    "SFMClassifier": csfm.SFMClassifier(),
    "EfficientMarginClassifier": csfm.EfficientMarginClassifier(),
    "EfficientMarginClassifier, RBF": csfm.EfficientMarginClassifier(kernel="rbf"),
    "TransductiveClassifier": csfm.TransductiveClassifier(),
    "MarginClassifier": csfm.MarginClassifier(),
}


def write_rows(folder: Path, n_bytes: int) -> None:
    """Two Gaussians whose means are 2.5 apart."""
    rng, n_rows = np.random.default_rng(0), n_bytes // (8 * N_COLUMNS)
    y = rng.integers(2, size=n_rows)
    X = rng.standard_normal((n_rows, N_COLUMNS))
    X += y[:, None] * (2.5 / np.sqrt(N_COLUMNS))
    for name, array in {"X": X, "y": y, "few": keep_labels(y, N_LABELS, 0)}.items():
        np.save(folder / name, array)


def fit_and_predict(pipe: Connection, folder: Path, name: str, limit: int | None) -> None:
    warnings.simplefilter("ignore")
    X, y, few = (np.load(folder / f"{part}.npy", mmap_mode="r") for part in ("X", "y", "few"))
    classifier = clone(CLASSIFIERS[name]).set_params(random_state=0)
    clone(classifier).fit(X[:100], y[:100])  # loads the libraries, which no limit counts
    pipe.send("ready")
    pipe.recv()
    classifier.set_params(memory_limit=limit).fit(X, few)
    predicted = classifier.predict(X[:N_TESTED])
    pipe.send((classifier.peak_memory_, np.mean(predicted != y[:N_TESTED])))
    pipe.recv()


def anonymous_bytes(pid: int | None) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", status)[0])


def watch(folder: Path, name: str, limit: int | None) -> list[float]:
    """Return the growth and the reported peak in MB, and the error."""
    ours, theirs = multiprocessing.Pipe()
    spawn = multiprocessing.get_context("spawn")
    child = spawn.Process(target=fit_and_predict, args=(theirs, folder, name, limit))
    child.start()
    theirs.close()
    ours.recv()
    before = peak = anonymous_bytes(child.pid)
    ours.send("start")
    while not ours.poll(0.001):
        peak = max(peak, anonymous_bytes(child.pid))
    reported, error = ours.recv()
    ours.send("stop")
    child.join()
    return [(peak - before) / 1e6, reported / 1e6, 100 * error]


def main() -> None:
    rows = []
    for limit in (64_000_000, 256_000_000):
        with tempfile.TemporaryDirectory() as folder:
            write_rows(Path(folder), 4 * limit)
            for name in CLASSIFIERS:
                growth, reported, error = watch(Path(folder), name, limit)
                unlimited = watch(Path(folder), name, None)
                row = [growth, reported, error, unlimited[0], unlimited[2]]
                rows.append([name, limit // 10**6, *row])
    header = ["Classifier", "Limit, MB", "Growth, MB", "peak_memory_, MB", "Error %"]
    header += ["Unlimited: growth, MB", "Error %"]
    print_table("Growth includes transduction_ and the predictions", header, rows)


if __name__ == "__main__":
    command_line(__doc__, needs_data=False).parse_args()
    main()
