"""Turning rows of any form into the student's features and the teacher's answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from csfm._base import Array, Floats, Matrix, read_n_threads, silenced
from csfm.distillation import _features as features
from csfm.distillation._mixing import LONGEST_PIECE, mix_counts, mix_table
from csfm.distillation._teacher import find_attribute, find_embedders, find_kinds, takes_gaps
from csfm.encoders import Pretrained, as_images, as_texts, as_vector

MAX_ROWS, MAX_CELLS = 200_000, 20_000_000  # A cell is also a term or a character.
N_MIXED_ROWS, MAX_MIXED_CELLS = 40_000, 3_000_000


@dataclass(frozen=True)
class Lesson:
    """What the student learns from. The real rows come first, and then the mixed ones."""

    steps: list[Any]  # fitted, from the student's input to its features
    inputs: dict[Any, str]
    features: Matrix
    probabilities: Floats

    def after(self, conversion: Callable[[Any], Any]) -> Self:
        return replace(self, steps=[FunctionTransformer(conversion), *self.steps])


def sample_rows(X: Any, rng: np.random.Generator) -> Any:
    """Return as many rows as the limits allow, in a random order, as a frame or a CSR matrix."""
    rows = sp.csr_array(X) if sp.issparse(X) else _as_table(X)
    order = rng.permutation(rows.shape[0])[: count_usable_rows(rows)]
    return rows[order] if sp.issparse(X) else rows.iloc[order]


def _as_table(X: Any) -> pd.DataFrame:
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.Series):
        X = frame.to_pandas()
    if _is_flat(X):
        return pd.DataFrame({0: np.fromiter(X, object, len(X))})
    if isinstance(X, list | tuple) and len(set(map(len, X))) > 1:
        raise ValueError("distill takes sequences as strings, and not as arrays of integers.")
    table = pd.DataFrame(X)
    is_named = hasattr(X, "columns") and all(isinstance(name, str) for name in table.columns)
    return table if is_named else table.set_axis(range(table.shape[1]), axis=1)


def count_usable_rows(rows: Any, max_cells: int = MAX_CELLS) -> int:
    """Return how many rows like these, of a frame or a sparse matrix, a student learns from."""
    some = rows[:: rows.shape[0] // 1000 + 1]
    return int(np.clip(min(max_cells, MAX_CELLS) / _cells_a_row(some), 1000, MAX_ROWS))


def _cells_a_row(rows: Any, longest: int = MAX_CELLS) -> float:
    if sp.issparse(rows):
        return float(1 + rows.nnz / max(rows.shape[0], 1))
    cells = rows.select_dtypes(["object", "string"]).to_numpy(object).flat
    n_items = sum(
        min(len(cell), longest) for cell in cells if isinstance(cell, str | list | np.ndarray)
    )
    return float(1 + rows.shape[1] + n_items / max(len(rows), 1))


def _count_mixed(rows: Any) -> int:
    return min(N_MIXED_ROWS, int(MAX_MIXED_CELLS / _cells_a_row(rows[:1000], 2 * LONGEST_PIECE)))


def teach_sparse(
    model: Any, X: Any, rows: Any, n_held_out: int, rng: np.random.Generator
) -> Lesson:
    """``rows`` is the sample of X. Its first ``n_held_out`` rows are kept out of the mixed ones."""
    if find_attribute(model, "column_kinds_"):  # The teacher took it for a table of numbers.
        lesson = teach_table(model, dense := rows.toarray(), pd.DataFrame(dense), n_held_out, rng)
        return lesson.after(methodcaller("toarray"))
    parts = rows, mix_counts(rows[n_held_out:], _count_mixed(rows), rng)
    steps = [features.fit_counts(rows)]
    return _make_lesson(model.predict_proba, steps, {"X": "counts"}, parts, parts)


def teach_table(
    model: Any, X: Any, table: pd.DataFrame, n_held_out: int, rng: np.random.Generator
) -> Lesson:
    """As ``teach_sparse``. The teacher and the student both take rows in the form of X."""
    ask_teacher = partial(_ask_in_the_form_of, X, model)
    with silenced():
        ask_teacher(table[:2])  # It names what is wrong with X better than anything below would.
        kinds = find_kinds(model, table, _is_flat(X))
    embedders, has_gaps = find_embedders(model, kinds), takes_gaps(model)
    kinds |= dict.fromkeys(embedders, "vector")
    parts = [table]
    if mixable := {key: kind for key, kind in kinds.items() if kind != "vector"}:
        parts.append(mix_table(table[n_held_out:], mixable, _count_mixed(table), has_gaps, rng))
    shown = [_with_vectors(part, kinds, embedders) for part in parts]

    if len(kinds) == 1 and embedders:
        vectors = np.stack(shown[0][next(iter(kinds))])
        steps = features.fit_vectors(vectors)
        return _make_lesson(ask_teacher, steps, {"X": "vector"}, parts, [vectors])
    columns = features.fit_table(shown[0], kinds, has_gaps)
    lesson = _make_lesson(ask_teacher, [columns], _name_inputs(columns, kinds), parts, shown)
    if hasattr(X, "columns"):
        return lesson if hasattr(X, "iloc") else lesson.after(methodcaller("to_pandas"))
    is_numbers = all(dtype.kind in "biuf" for dtype in table.dtypes)
    return lesson if is_numbers else lesson.after(pd.DataFrame)


def _ask_in_the_form_of(X: Any, model: Any, rows: pd.DataFrame) -> Any:
    if hasattr(X, "columns"):
        return model.predict_proba(rows)
    return model.predict_proba(rows[0].fillna("").tolist() if _is_flat(X) else rows.to_numpy())


def _name_inputs(columns: ColumnTransformer, kinds: dict[Any, str]) -> dict[str, str]:
    """Return the kinds of the columns that gave a feature, under their names in ONNX."""
    used = {key for *_, keys in columns.transformers for key in np.atleast_1d(keys).tolist()}
    kinds = {key: kind for key, kind in kinds.items() if key in used}
    if hasattr(columns, "feature_names_in_"):
        return kinds
    if set(kinds.values()) == {"number"}:
        return {"X": "number"}
    return {features.name_column(columns, key): kind for key, kind in kinds.items()}


def _is_flat(X: Any) -> bool:
    """Whether each row is one thing, such as a text or an image."""
    return len(X.shape) != 2 if hasattr(X, "shape") else not len(X) or np.ndim(X[0]) != 1


def _make_lesson(
    ask_teacher: Callable[[Any], Floats],
    steps: list[Any],
    inputs: dict[Any, str],
    asked: Any,
    shown: Any,
) -> Lesson:
    """``asked`` has the real and the mixed rows for the teacher, and ``shown`` for the student."""
    probabilities = [ask_teacher(asked[0])]
    with silenced():  # Mixed rows are unusual on purpose.
        probabilities += map(ask_teacher, asked[1:])
    parts = [make_pipeline(*steps).transform(part).astype(np.float32) for part in shown]
    joined = sp.vstack(parts, "csr") if sp.issparse(parts[0]) else np.vstack(parts)
    return Lesson(steps, inputs, joined, np.vstack(probabilities))


def _with_vectors(
    rows: pd.DataFrame, inputs: dict[Any, str], embedders: dict[Any, list[Pretrained]]
) -> pd.DataFrame:
    """Put embeddings in the place of their texts or images, and zeros in that of a missing one."""
    rows = (rows[list(inputs)] if isinstance(rows.columns[0], str) else rows).copy(deep=False)
    for key in (key for key, kind in inputs.items() if kind == "vector"):
        if key in embedders:
            read: Any = as_texts if embedders[key][0].medium == "text" else as_images
            items = read(rows[key])
            found = [model.embed(items, read_n_threads(None)) for model in embedders[key]]
            blocks = [_stack([vectors.get(item) for item in items]) for vectors in found]
        else:
            blocks = [_stack(list(map(as_vector, rows[key])))]
        rows[key] = list(np.hstack(blocks))
    return rows


def _stack(vectors: list[Any]) -> Array:
    zeros = np.zeros(max(map(np.size, vectors)), np.float32)
    return np.array(
        [vector if np.ndim(vector) and len(vector) else zeros for vector in vectors], np.float32
    )
