"""`csfm fit` and `csfm predict` under --memory-limit, on files four times as large. Linux only.

The growth is the peak resident memory, less that of the same command on 300 rows of the format.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from bench.report import command_line, print_table

N_LABELS, N_FEW_ROWS = 100, 300
# Each file's columns, and about how many bytes a row takes.
FILES = {
    "narrow.parquet": (20, 168),
    "wide.parquet": (100, 820),
    "rows.csv": (20, 388),
    "rows.npy": (20, 168),
    "counts.svm": (100, 668),
    "reads.fasta": (400, 406),
}
MEASURED = """
import sys
from csfm.cli import main
status = main(sys.argv[1:])
print(*(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
sys.exit(status)
"""


def write_rows(path: Path, n_rows: int, width: int) -> None:
    rng = np.random.default_rng(0)
    truth = np.arange(n_rows) % 2
    y = np.where(np.isin(np.arange(n_rows), rng.choice(n_rows, N_LABELS, False)), truth, -1)
    if path.suffix == ".svm":
        words = np.arange(1, 5000, 50) + rng.integers(25, size=(n_rows, width)) + 9 * truth[:, None]
        lines = (f"{c} {':1 '.join(map(str, w))}:1\n" for c, w in zip(y, words, strict=True))
        path.write_text("".join(lines))
    elif path.suffix == ".fasta":
        codes = rng.integers(5, size=(n_rows, width), dtype=np.uint8) + truth[:, None].astype("u1")
        reads = np.frombuffer(b"AACGTT", np.uint8)[codes]
        lines = (f">|{c}\n{r.tobytes().decode()}\n" for c, r in zip(y, reads, strict=True))
        path.write_text("".join(lines))
    else:
        columns = {f"x{place}": rng.standard_normal(n_rows) + truth for place in range(width)}
        if path.suffix == ".npy":
            np.save(path, np.column_stack([*columns.values(), y]))
        else:
            write = pq.write_table if path.suffix == ".parquet" else pyarrow.csv.write_csv
            write(pa.table({**columns, "label": y}), path)


def peaks(path: Path, limit: int, method: str) -> np.ndarray:
    """Return the MB of the fit and of the prediction."""
    model, out = path.with_name("model.csfm"), "out.csv" if path.suffix == ".csv" else "out.parquet"
    shared = ["--memory-limit", f"{limit}MB", "--out", path.with_name(out)]
    fit = ["fit", path, "--unlabeled=-1", "--method", method, "--save", model]
    commands = fit, ["predict", model, path]
    printed = [
        subprocess.check_output([sys.executable, "-c", MEASURED, *command, *shared])
        for command in commands
    ]
    return np.array([int(text.split()[-1]) * 1024 / 1e6 for text in printed])


def measure(name: str, limit: int, method: str) -> list[object]:
    width, row_bytes = FILES[name]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        write_rows(path, N_FEW_ROWS, width)
        baseline = peaks(path, limit, method)
        write_rows(path, 4 * limit * 10**6 // row_bytes, width)
        growth = peaks(path, limit, method) - baseline
        return [name, path.stat().st_size / 1e6, limit, baseline[0], *growth]


def main() -> None:
    parser = command_line(__doc__, needs_data=False)
    parser.add_argument("--limit", type=int, default=100, help="in MB")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    arguments = parser.parse_args()
    header = ["File", "Size", "Limit", "fit on 300 rows", "fit: growth", "predict: growth"]
    rows = (measure(name, arguments.limit, arguments.method) for name in arguments.files)
    print_table("Memory of the command, in MB", header, rows, digits=0)


if __name__ == "__main__":
    main()
