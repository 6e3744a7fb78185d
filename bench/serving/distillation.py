"""The distilled model beside its teacher, on rows that neither saw: accuracy, size and parity."""

import pickle
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

import csfm
from bench.datasets import keep_labels
from bench.report import command_line, print_table, save_results
from csfm.distillation import to_onnx

# The student's form and training were chosen on these. The other sets had no part in it.
DESIGN = (
    "chile_vote",
    "climbers",
    "hawks",
    "hpc_jobs",
    "leaf_flavia",
    "hwu64",
    "trec50",
    "banking50_oos",
)
TRAINING_SHARE, LABELED_SHARE = 0.7, 0.1


def run_onnx(contents: bytes, X: pd.DataFrame) -> np.ndarray:
    session = onnxruntime.InferenceSession(contents)
    feed = {
        tensor.name: X[[tensor.name]].astype("string").to_numpy(object, na_value="")
        if tensor.type == "tensor(string)"
        else X[[tensor.name]].to_numpy(np.float32)
        for tensor in session.get_inputs()
    }
    return session.run(["probabilities"], feed)[0]


def measure(path: Path) -> dict[str, float]:
    X = pd.read_csv(path).sample(frac=1, random_state=1)
    classes, y = np.unique(X.pop("label").astype(str), return_inverse=True)
    n = int(TRAINING_SHARE * len(y))
    teacher = csfm.AutoClassifier(random_state=0)
    teacher.fit(X[:n], keep_labels(y[:n], int(LABELED_SHARE * n), seed=1))
    start = time.process_time()
    student = csfm.distill(teacher, X[:n])
    seconds, contents = time.process_time() - start, to_onnx(student)
    taught, learned = teacher.predict(X[n:]), student.predict(X[n:])
    return {
        "Classes": len(classes),
        "Teacher right, %": 100 * np.mean(taught == y[n:]),
        "Student right, %": 100 * np.mean(learned == y[n:]),
        "Agreement, %": 100 * np.mean(learned == taught),
        "Reported agreement, %": 100 * student.agreement_,
        "Teacher, MB": len(pickle.dumps(teacher)) / 1e6,
        "Pipeline, MB": len(pickle.dumps(student)) / 1e6,
        "ONNX, MB": len(contents) / 1e6,
        "ONNX's error, 1e-6": 1e6
        * abs(run_onnx(contents, X[n:]) - student.predict_proba(X[n:])).max(),
        "CPU seconds": seconds,
    }


def main() -> None:
    folder = command_line(__doc__).parse_args().data
    warnings.simplefilter("ignore", csfm.CsfmWarning)
    paths = {path.name.split(".")[0]: path for path in sorted(folder.glob("*/*.csv.gz"))}
    paths = {
        name: path for name, path in paths.items() if path.parent.name in ("tables", "intents")
    }
    table = pd.DataFrame({name: measure(path) for name, path in paths.items()}).T
    save_results("distillation", table)
    is_text = np.array([path.parent.name == "intents" for path in paths.values()])
    groups = {"Tables": table[~is_text], "Texts": table[is_text], "All": table}
    groups["Not used in the design"] = table.drop(list(DESIGN))
    means = pd.DataFrame({name: group.mean() for name, group in groups.items()}).T
    print_table("Distillation", ["Set", *table], pd.concat([table, means]).itertuples(), 2)


if __name__ == "__main__":
    main()
