"""``csfm export``."""

import json
from argparse import Namespace
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from csfm._base import list_some, read_memory_limit
from csfm.cli._budget import small_batches
from csfm.cli._messages import blaming, saying_warnings
from csfm.cli._models import FileModel
from csfm.cli._outputs import check_distinct, check_writable
from csfm.cli._predict import open_rows
from csfm.datasets import CATEGORY, GUESS, Layout, TableReader, read_batches
from csfm.distillation import as_pandas_times, check_converter, count_usable_rows, distill, to_onnx
from csfm.persistence import replacing

BYTES_A_CELL = 50  # while the student is trained
FORMS = {
    "number": "numbers (float32, NaN if missing)",
    "date": "dates (float32 seconds since 1970)",
    "duration": "durations (float32 seconds)",
    "category": "categories (strings, as in the file)",
    "prose": "text (strings)",
    "sequence": "sequences (strings)",
    "vector": "embeddings (float32, from the pretrained model)",
    "counts": "counts (float32, dense)",
}


def run(arguments: Namespace) -> int:
    check_distinct([arguments.model, arguments.file], [arguments.out])
    if arguments.out.suffix.lower() != ".onnx":
        raise ValueError(f"--out names {arguments.out}, but must end in .onnx.")
    check_writable(None, arguments.out)
    check_converter()
    with saying_warnings(), small_batches(arguments):
        model, reader, layout = open_rows(arguments)
        with blaming(arguments.file):
            X, spellings = _sample(arguments, reader, layout)
            student = distill(*_as_taught(model, X, spellings), random_state=arguments.seed)
    contents = to_onnx(student)
    with replacing(arguments.out) as file:
        file.write(contents)
    _report(arguments, student, len(contents))
    return 0


def _sample(arguments: Namespace, reader: TableReader, layout: Layout) -> tuple[Any, Any]:
    """Return random rows with their categories as written, and how the model spells those.

    The exported model will be given cells as they are written.
    """
    rng = np.random.default_rng(arguments.seed)
    max_cells = read_memory_limit(arguments.memory_limit) // BYTES_A_CELL
    spellings: dict[str, dict[str, Any]] = defaultdict(dict)
    sample, keys = None, np.empty(0)
    for _, columns, X in read_batches(reader, layout):
        for feature, cells in zip(layout.features, columns, strict=True):
            if feature.role in (CATEGORY, GUESS):
                written = cells.each_row()
                spellings[feature.column].update(zip(written, X[feature.column], strict=True))
                X[feature.column] = pd.Series(written, dtype=object)
        X = pd.DataFrame(X) if isinstance(X, list) else X
        if sample is not None:
            X = sp.vstack([sample, X], "csr") if sp.issparse(X) else pd.concat([sample, X])
        keys = np.append(keys, rng.random(X.shape[0] - len(keys)))
        kept = np.sort(np.argsort(keys)[: count_usable_rows(X, max_cells)])
        sample, keys = X[kept] if sp.issparse(X) else X.iloc[kept], keys[kept]
    assert sample is not None
    for feature in layout.features:
        if feature.role in ("date", "duration"):
            sample[feature.column] = as_pandas_times(sample[feature.column], feature.role)
    return sample[0].tolist() if layout.kind == "sequences" else sample, spellings


def _as_taught(model: FileModel, X: Any, spellings: dict[str, dict[str, Any]]) -> tuple[Any, Any]:
    if not spellings:
        return model.estimator, model.as_fitted(X)
    respell = FunctionTransformer(partial(_respell, spellings=spellings))
    return make_pipeline(respell, model.estimator), X


def _respell(X: pd.DataFrame, spellings: dict[str, dict[str, Any]]) -> pd.DataFrame:
    X = X.copy(deep=False)
    for name, known in spellings.items():
        X[name] = X[name].map(known).astype(object)
    return X


def _report(arguments: Namespace, student: Pipeline, nbytes: int) -> None:
    inputs = student.inputs_
    if arguments.json:
        report = {"agreement": student.agreement_, "held_out": student.n_held_out_}
        report |= {"bytes": nbytes, "inputs": inputs, "classes": student.classes_.tolist()}
        print(json.dumps(report, indent=2))
        return
    print(f"Wrote {arguments.out}, of {nbytes / 1000:,.0f} kB.")
    print(
        f"It agrees with {arguments.model} on {student.agreement_:.1%} of "
        f"{student.n_held_out_:,} rows that it was not trained on."
    )
    for kind in dict.fromkeys(inputs.values()):
        names = list_some([name for name in inputs if inputs[name] == kind])
        print(f"Inputs of {FORMS[kind]}: {names}")
