"""Training a small model on the probabilities of a large one."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags

from csfm._base.arrays import Array, Data, Floats, Matrix, RandomState
from csfm._base.threads import read_n_threads
from csfm._base.validation import draw_seed
from csfm._base.warnings import FitWarning, silenced, warn
from csfm.auto._sources import find_guess_columns
from csfm.distillation import _features as features
from csfm.distillation._mixing import LONGEST_PIECE, mix_counts, mix_table
from csfm.distillation._network import train_network
from csfm.encoders import TableEncoder
from csfm.encoders._images import as_images
from csfm.encoders._kinds import LEFT_OUT
from csfm.encoders._pretrained import Pretrained, list_models
from csfm.encoders._values import as_texts, as_vector

MIN_ROWS, MAX_ROWS, MAX_CELLS = 20, 200_000, 20_000_000  # A cell is also a term or a character.
HELD_OUT_SHARE, MAX_HELD_OUT = 0.1, 2000
N_MIXED_ROWS, MAX_MIXED_CELLS = 40_000, 3_000_000
MAX_WEIGHTS, HIDDEN_WIDTHS = 400_000, (128, 64)  # in the first layer, to stay under 2 MB
LOW_AGREEMENT = 0.7


@dataclass(frozen=True)
class Lesson:
    """What the student learns from. The real rows come first, and then the mixed ones."""

    steps: list[Any]  # fitted, from the student's input to its features
    inputs: dict[Any, str]
    features: Matrix
    probabilities: Floats


def distill(model: Any, X: Data, *, random_state: RandomState = 0) -> Pipeline:
    """Return a small model that predicts as ``model`` does, and runs without csfm.

    It is a Pipeline of scikit-learn's own parts, trained on the model's probabilities for the rows
    of X and for mixtures of them. It holds no row, and no run of letters or category that fewer
    than five rows share. A tenth of the rows are held out, to measure how well it agrees.

    Parameters
    ----------
    model : fitted classifier or Pipeline
        The teacher. It needs ``predict_proba``.
    X : table, sparse matrix, or list of texts or sequences
        Rows as the model takes them, labeled or not: the more, the closer the student comes. Past
        200,000 rows, or 20 million cells or characters, a random sample is used.
    random_state : int, RandomState or Generator, default=0
        Seeds the choice of rows and the training.

    Returns
    -------
    sklearn.pipeline.Pipeline
        It takes rows of the same form as X. If the teacher reads a column with a pretrained model,
        it takes that model's embeddings instead: as a matrix if that is the only column, and
        otherwise as a column of vectors. Its ``agreement_`` is the share of the ``n_held_out_``
        rows on which it predicts the teacher's class, and ``inputs_`` has each column's kind.

    See Also
    --------
    csfm.distillation.to_onnx : Converts the result to ONNX.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> import csfm
    >>> X, truth = make_moons(400, noise=0.06, random_state=0)
    >>> model = csfm.AutoClassifier(random_state=0).fit(X, np.where(np.arange(400) < 20, truth, -1))
    >>> csfm.distill(model, X).agreement_ > 0.95
    True
    """
    if not hasattr(model, "predict_proba"):
        raise TypeError(
            f"distill takes a classifier with predict_proba, then X; got {model!r:.60}."
        )
    # A spawned stream, since the same seed may well have chosen which rows have labels.
    rng = np.random.default_rng(draw_seed(random_state)).spawn(1)[0]
    rows = sp.csr_array(X) if sp.issparse(X) else _as_table(X)
    order = rng.permutation(rows.shape[0])[: count_usable_rows(rows)]
    rows = rows[order] if sp.issparse(X) else rows.iloc[order]
    if (n_rows := rows.shape[0]) < MIN_ROWS:
        raise ValueError(f"distill needs at least {MIN_ROWS} rows, and X has {n_rows}.")
    n_held_out = min(round(HELD_OUT_SHARE * n_rows), MAX_HELD_OUT)
    lesson = (_teach_sparse if sp.issparse(X) else _teach_table)(model, X, rows, n_held_out, rng)

    is_multi_label = not np.allclose(lesson.probabilities.sum(axis=1), 1, atol=1e-3)
    network = train_network(
        lesson.features[n_held_out:],
        lesson.probabilities[n_held_out:],
        None if is_multi_label else model.classes_,
        _choose_hidden_widths(lesson),
        rng,
    )
    network.classes_ = model.classes_
    student = make_pipeline(*lesson.steps, network)
    answers = network.predict_proba(lesson.features[:n_held_out]), lesson.probabilities[:n_held_out]
    learned, taught = (p > 0.5 if is_multi_label else p.argmax(axis=1) for p in answers)
    student.agreement_ = float(np.mean(learned == taught))
    student.n_held_out_, student.inputs_ = n_held_out, lesson.inputs
    if student.agreement_ < LOW_AGREEMENT:
        warn(
            f"The distilled model agrees with its teacher on only {student.agreement_:.0%} of "
            f"{n_held_out:,} held-out rows. Give it more rows, which need no labels.",
            FitWarning,
        )
    return student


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


def _teach_sparse(
    model: Any, X: Any, rows: Any, n_held_out: int, rng: np.random.Generator
) -> Lesson:
    if _find_attribute(model, "column_kinds_"):  # The teacher took it for a table of numbers.
        lesson = _teach_table(model, dense := rows.toarray(), pd.DataFrame(dense), n_held_out, rng)
        lesson.steps.insert(0, FunctionTransformer(methodcaller("toarray")))
        return lesson
    n_mixed = min(N_MIXED_ROWS, int(MAX_MIXED_CELLS / _cells_a_row(rows)))
    parts = rows, mix_counts(rows[n_held_out:], n_mixed, rng)
    counts = features.fit_counts(rows)
    return _make_lesson(model.predict_proba, [counts], {"X": "counts"}, parts, parts)


def _teach_table(
    model: Any, X: Any, table: pd.DataFrame, n_held_out: int, rng: np.random.Generator
) -> Lesson:
    is_frame, is_list = hasattr(X, "columns"), _is_flat(X)

    def ask_teacher(rows: pd.DataFrame) -> Any:
        if is_frame:
            return model.predict_proba(rows)
        return model.predict_proba(rows[0].fillna("").tolist() if is_list else rows.to_numpy())

    with silenced():
        ask_teacher(table[:2])  # It names what is wrong with X better than anything below would.
        kinds = _find_kinds(model, table, is_list) | _find_guesses(model, table)
    embedders = _find_embedders(model, kinds)
    inputs = kinds | dict.fromkeys(embedders, "vector")
    mixable = {key: kind for key, kind in inputs.items() if kind != "vector"}
    has_gaps = _takes_gaps(model)
    parts = [table]
    if mixable:
        n_mixed = min(
            N_MIXED_ROWS, int(MAX_MIXED_CELLS / _cells_a_row(table[:1000], 2 * LONGEST_PIECE))
        )
        parts.append(mix_table(table[n_held_out:], mixable, n_mixed, has_gaps, rng))
    is_named = isinstance(table.columns[0], str)
    shown = [
        _with_vectors(part[list(kinds)] if is_named else part, inputs, embedders) for part in parts
    ]

    if len(kinds) == 1 and embedders:
        vectors = np.stack(shown[0][next(iter(kinds))])
        return _make_lesson(
            ask_teacher, features.fit_vectors(vectors), {"X": "vector"}, parts, [vectors]
        )
    steps: list[Any] = [features.fit_table(shown[0], inputs, has_gaps)]
    used = {key for *_, keys in steps[0].transformers for key in np.atleast_1d(keys).tolist()}
    inputs = {key: kind for key, kind in inputs.items() if key in used}
    if is_frame and not hasattr(X, "iloc"):
        steps.insert(0, FunctionTransformer(methodcaller("to_pandas")))
    elif not is_frame and any(dtype.kind not in "biuf" for dtype in table.dtypes):
        steps.insert(0, FunctionTransformer(pd.DataFrame))
    lesson = _make_lesson(ask_teacher, steps[-1:], _name_inputs(inputs, table), parts, shown)
    lesson.steps[:] = steps
    return lesson


def _name_inputs(kinds: dict[Any, str], table: pd.DataFrame) -> dict[str, str]:
    if isinstance(table.columns[0], str):
        return kinds
    if set(kinds.values()) == {"number"}:
        return {"X": "number"}
    return {"text" if table.shape[1] == 1 else f"x{key}": kind for key, kind in kinds.items()}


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


def _find_kinds(model: Any, table: pd.DataFrame, is_list: bool) -> dict[Any, str]:
    """Return the kind of each column that is used: the teacher's, if it names these columns."""
    kinds = _find_attribute(model, "column_kinds_") or {}
    if not isinstance(table.columns[0], str) and len(kinds) == table.shape[1]:
        kinds = dict(enumerate(kinds.values()))
    used = {key: kind for key, kind in kinds.items() if kind not in LEFT_OUT}
    if is_list and len(used) == 1:
        return {0: next(iter(used.values()))}
    if used and used.keys() <= set(table.columns):
        return used
    if hasattr(model, "feature_names_in_") and set(model.feature_names_in_) <= set(table.columns):
        table = table[list(model.feature_names_in_)]
    if is_list and table[0].dtype.kind == "O":
        return {0: "prose" if table[0].str.contains(" ").any() else "sequence"}
    if all(dtype.kind in "biuf" for dtype in table.dtypes):
        return dict.fromkeys(table.columns, "number")
    kinds = TableEncoder().fit(table).column_kinds_
    return {key: kind for key, kind in kinds.items() if kind not in LEFT_OUT}


def _find_guesses(model: Any, table: pd.DataFrame) -> dict[Any, str]:
    """Other sources' answers are categories to the student, and their confidence is a number."""
    pairs = find_guess_columns(_find_attribute(model, "guesses"), table)
    confidences = {table.columns[index]: "number" for index in pairs.values() if index >= 0}
    return dict.fromkeys(table.columns[list(pairs)], "category") | confidences


def _find_embedders(model: Any, kinds: dict[Any, str]) -> dict[Any, list[Pretrained]]:
    embedders = {}
    for key, kind in kinds.items():
        if kind in ("prose", "image"):
            medium: Any = "text" if kind == "prose" else "image"
            named = list_models(f"{medium}_model", _find_attribute(model, f"{medium}_model"))
            if named:
                embedders[key] = [Pretrained.find(medium, name) for name in named]
            elif kind == "image":
                raise ValueError(
                    "Only csfm can read images without a pretrained model. Fit with image_model, "
                    "and the distilled model takes its embeddings."
                )
    return embedders


def _with_vectors(
    rows: pd.DataFrame, inputs: dict[Any, str], embedders: dict[Any, list[Pretrained]]
) -> pd.DataFrame:
    """Put embeddings in the place of their texts or images, and zeros in that of a missing one."""
    rows = rows.copy(deep=False)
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


def _find_attribute(model: Any, name: str) -> Any:
    """Return it from the first step that has it, or None."""
    if not isinstance(model, Pipeline):
        return getattr(model, name, None)
    found = (_find_attribute(step, name) for _, step in model.steps)
    return next((value for value in found if value is not None), None)


def _takes_gaps(model: Any) -> bool:
    if _find_attribute(model, "column_kinds_") or not hasattr(model, "__sklearn_tags__"):
        return bool(_find_attribute(model, "column_kinds_"))
    return bool(get_tags(model).input_tags.allow_nan)


def _choose_hidden_widths(lesson: Lesson) -> tuple[int, ...]:
    """A second layer helps on plain columns, and not on terms or embeddings."""
    first = min(HIDDEN_WIDTHS[0], max(MAX_WEIGHTS // lesson.features.shape[1], 16))
    has_plain = any(kind in features.PLAIN_KINDS for kind in lesson.inputs.values())
    return (first, HIDDEN_WIDTHS[1]) if has_plain else (first,)
