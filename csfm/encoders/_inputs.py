"""Checking X, and telling tables, counts, sequences and lists of texts or images apart."""

import os
from collections.abc import Collection, Mapping, Sized
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from csfm._base import (
    Mask,
    check_choice,
    check_columns,
    check_flag,
    check_matrix,
    match_columns,
    record_columns,
    warn,
)
from csfm.encoders._counts import CountEncoder
from csfm.encoders._embeddings import Embedder
from csfm.encoders._encoding import count_rows, take
from csfm.encoders._images import is_held_image
from csfm.encoders._kinds import (
    KINDS,
    LEFT_OUT,
    choose_kinds,
    choose_list_kind,
    find_labeled_only,
    has_stray_text,
)
from csfm.encoders._mixed import MixedEncoder
from csfm.encoders._pixels import Pixels
from csfm.encoders._pretrained import Medium, ModelSource, Pretrained, list_models
from csfm.encoders._sequences import SequenceEncoder, check_sequences, count_strands
from csfm.encoders._spec import Encoder, EncodingSpec
from csfm.encoders._strands import are_partly_reversed
from csfm.encoders._tables import ColumnsEncoder, column_of, name_of
from csfm.encoders._values import as_texts

WIDEST_SPARSE_TABLE = 2000
MAX_WATCHED_ROWS = 20_000
MEDIA: dict[Medium, str] = {"text": "prose", "image": "image"}  # with the kind of column for each


def read_training_input(
    estimator: Any, X: Any, guesses: Collection[int] = ()
) -> tuple[Any, EncodingSpec]:
    """Return X, checked, and how to encode it. The estimator has TableEncoder's arguments."""
    check_flag("both_strands", estimator.both_strands)
    named = {m: list_models(f"{m}_model", getattr(estimator, f"{m}_model")) for m in MEDIA}
    X, spec = _read_form(
        estimator, _as_pandas(X), [m for m, models in named.items() if models], guesses
    )
    if estimator.both_strands and spec.form != "sequences" and "sequence" not in spec.kinds:
        warn("both_strands has no effect, since X holds no sequences.")
    _record_columns(estimator, X, spec)
    models = {
        kind: _find_models(medium, named[medium], is_needed=kind in spec.kinds)
        for medium, kind in MEDIA.items()
    }
    return X, replace(spec, models=models, both_strands=estimator.both_strands)


def allow_for_labeling(
    estimator: Any, X: Any, spec: EncodingSpec, is_labeled: Mask
) -> EncodingSpec:
    """Return the same spec, or another if the labeled rows were written unlike the others.

    They may have a column more, or all be from one strand of the DNA.
    """
    if spec.form == "table" and not sp.issparse(X):
        spec = _leave_out_labeled_only(estimator, X, spec, is_labeled)
    columns = [as_texts(column_of(X, i)) for i, kind in enumerate(spec.kinds) if kind == "sequence"]
    columns = [X] if spec.form == "sequences" else columns
    if spec.both_strands or not all(map(count_strands, columns)):
        return spec
    if any(are_partly_reversed(reads, is_labeled) for reads in columns):
        return replace(spec, both_strands=True)
    return spec


def read_new_input(estimator: Any, X: Any, encoder: Encoder) -> Any:
    """Return X, checked against what the estimator was fitted on."""
    X = _as_pandas(X)
    if isinstance(encoder, SequenceEncoder):
        X = check_sequences(X)
    elif isinstance(encoder, CountEncoder) or (
        sp.issparse(X) and isinstance(encoder, ColumnsEncoder)
    ):
        X = check_matrix(estimator, X, reset=False)
        return X if sp.issparse(X) else sp.csr_array(X)
    else:
        if isinstance(encoder, MixedEncoder) and _holds_cells(X):
            X = _spread_over_columns(X, encoder.kinds)
        else:
            X = _check_table(estimator, _pick_columns(estimator, X, encoder), reset=False)
        check_columns(estimator, X)
    step = count_rows(X) // MAX_WATCHED_ROWS + 1
    for message in encoder.describe_changes(X if step == 1 else take(X, slice(None, None, step))):
        warn(message)
    return X


def describe_columns(estimator: Any, encoder: Encoder) -> dict[Any, str]:
    """Return each column's kind, or why it is left out, by its name or else its position."""
    if not isinstance(encoder, ColumnsEncoder | MixedEncoder):
        return {}
    names = getattr(estimator, "feature_names_in_", range(len(encoder.kinds)))
    return dict(zip(names, encoder.kinds, strict=True))


def _read_form(
    estimator: Any, X: Any, media: list[Medium], guesses: Collection[int]
) -> tuple[Any, EncodingSpec]:
    overrides = _check_overrides(estimator.column_kinds)
    if _holds_items(X):
        for name in ("n_features_in_", "feature_names_in_"):
            estimator.__dict__.pop(name, None)
        _index_overrides(overrides, [0])
        has_cells = any(map(_is_text_or_image, X))
        other = "vector" if _holds_vectors(X) else "sequence"
        kind = overrides.get(0) or (choose_list_kind(list(X), media) if has_cells else other)
        if kind == "sequence":
            return check_sequences(X), EncodingSpec("sequences")
        return _spread_over_columns(X, [kind]), EncodingSpec("table", (kind,))
    if not sp.issparse(X):
        X = _check_table(estimator, X, reset=True)
        overrides = {**overrides, **{name_of(X, index): "guesses" for index in guesses}}
        return X, EncodingSpec("table", _choose_kinds(X, overrides, media))
    if overrides:
        raise ValueError("column_kinds is for tables, and X is a sparse matrix.")
    X = check_matrix(estimator, X, reset=True)
    is_unlike_counts = X.nnz > 0.9 * X.shape[0] * X.shape[1] or X.data.min(initial=0) < 0
    if is_unlike_counts and X.shape[1] <= WIDEST_SPARSE_TABLE:
        return X, EncodingSpec("table", ("number",) * X.shape[1])
    return X, EncodingSpec("counts")


def _record_columns(estimator: Any, X: Any, spec: EncodingSpec) -> None:
    record_columns(estimator, X, [i for i, kind in enumerate(spec.kinds) if kind in LEFT_OUT])


def _leave_out_labeled_only(
    estimator: Any, X: Any, spec: EncodingSpec, is_labeled: Mask
) -> EncodingSpec:
    used = [index for index, kind in enumerate(spec.kinds) if kind not in LEFT_OUT]
    suspects = [index for index in used if name_of(X, index) not in (estimator.column_kinds or ())]
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":  # Here a 0 is a measurement.
        step = len(X) // MAX_WATCHED_ROWS + 1
        rows = step * np.flatnonzero(~is_labeled[::step])[:3]
        has_gaps = np.isnan(X[rows]).sum(axis=0)
        suspects = [index for index in suspects if has_gaps[index]]
    found = find_labeled_only(suspects, partial(column_of, X), is_labeled) if suspects else []
    if not 0 < len(found) < len(used):
        return spec
    for index in found:
        _warn_of_left_out(name_of(X, index), "labeled only")
    kinds = tuple("labeled only" if i in found else kind for i, kind in enumerate(spec.kinds))
    spec = replace(spec, kinds=kinds)
    _record_columns(estimator, X, spec)
    return spec


def _check_overrides(column_kinds: Any) -> Mapping[Any, str]:
    if not isinstance(column_kinds, Mapping | None):
        raise ValueError(f"column_kinds must be a dict, or None; got {column_kinds!r:.60}.")
    for name, kind in (column_kinds or {}).items():
        if not (isinstance(kind, str) and kind in LEFT_OUT):
            check_choice(f"column_kinds[{name!r}]", kind, KINDS)
    return column_kinds or {}


def _index_overrides(overrides: Mapping[Any, str], names: list[Any]) -> dict[int, str]:
    indices = {name: index for index, name in enumerate(names)}
    if unknown := [name for name in overrides if name not in indices]:
        raise ValueError(f"column_kinds names {unknown[0]!r}, which is not a column of X.")
    return {indices[name]: kind for name, kind in overrides.items()}


def _choose_kinds(X: Any, overrides: Mapping[Any, str], media: list[Medium]) -> tuple[str, ...]:
    names = list(X.columns if hasattr(X, "iloc") else range(X.shape[1]))
    given = _index_overrides(overrides, names)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return tuple(given.get(index, "number") for index in range(len(names)))
    kinds = choose_kinds(names, lambda index: column_of(X, index), given, media)
    for index, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        if index in given:
            continue
        if kind in ("category", "identifier") and has_stray_text(column_of(X, index)):
            warn(f"Column {name!r} of X holds numbers as text; convert it with to_numeric.")
        elif kind in ("identifier", "unclear dates", "nested"):
            _warn_of_left_out(name, kind)
    return tuple(kinds)


def _find_models(medium: Medium, named: list[ModelSource], *, is_needed: bool) -> list[Embedder]:
    if not is_needed:
        if named:
            warn(f"{medium}_model has no effect, since no column is of the kind {MEDIA[medium]!r}.")
        return []
    models: list[Embedder] = [Pretrained.find(medium, model) for model in named]
    return [Pixels()] if medium == "image" and not models else models


def _as_pandas(X: Any) -> Any:
    """Convert a frame or a series of Polars or Arrow."""
    if isinstance(X, np.ndarray | list) or hasattr(X, "iloc"):
        return X
    frame = nw.from_native(X, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.Series):
        return frame.to_pandas()
    return X.to_pandas() if type(X).__module__.startswith("pyarrow") else X


def _is_list(X: Any) -> bool:
    return isinstance(X, list | tuple) or (getattr(X, "ndim", 0) == 1 and not sp.issparse(X))


def _is_text_or_image(row: Any) -> bool:
    return isinstance(row, str | os.PathLike) or is_held_image(row)


def _holds_cells(X: Any) -> bool:
    """Whether X is one column, and not a list of rows."""
    if not _is_list(X):
        return _is_stack_of_images(X)
    first = next(iter(X), "")
    return not isinstance(X, list | tuple) or is_held_image(first) or not np.ndim(first)


def _holds_vectors(X: Any) -> bool:
    """Whether X is a series of embeddings. A list of them is a table, and integers are symbols."""
    if isinstance(X, list | tuple):
        return False
    first: Any = next((row for row in X if isinstance(row, Sized)), None)
    return np.ndim(first) == 1 and np.asarray(first).dtype.kind == "f"


def _is_stack_of_images(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim in (3, 4) and len(X) > 0 and is_held_image(X[0])


def _holds_items(X: Any) -> bool:
    """Whether each row is one thing: a string, a path, an image, a vector or a sequence."""
    if not _is_list(X):
        return _is_stack_of_images(X)
    if any(map(_is_text_or_image, X)) or _holds_vectors(X):
        return True
    if len(X) and all(isinstance(row, np.ndarray) and row.dtype.kind in "iu" for row in X):
        return True
    return all(isinstance(row, Sized) for row in X) and len(set(map(len, X))) > 1


def _spread_over_columns(items: Any, kinds: list[str]) -> Any:
    """Return a table whose only used column holds these items."""
    used = [kind for kind in kinds if kind not in LEFT_OUT]
    if len(used) > 1:
        raise ValueError(
            f"X is a list, but the model was fitted on a table, and uses {len(used)} columns."
        )
    if not len(items):
        raise ValueError("X has no rows.")
    for row, item in enumerate(items if used != ["vector"] else ()):
        is_image = used == ["image"] and (isinstance(item, dict) or is_held_image(item))
        is_item = is_image or isinstance(item, str | bytes | os.PathLike)
        if not is_item and as_texts([item]) != [""]:
            raise ValueError(f"X should hold texts or paths, but row {row} is {item!r:.40}.")
    return np.broadcast_to(
        np.fromiter(items, object, len(items))[:, None], (len(items), len(kinds))
    )


def _pick_columns(estimator: Any, X: Any, encoder: ColumnsEncoder | MixedEncoder) -> Any:
    """Let a frame have columns that the fit lacked, and lack those that it left out."""
    fitted = getattr(estimator, "feature_names_in_", None)
    if fitted is None or not hasattr(X, "columns") or set(X.columns) == set(fitted):
        return match_columns(estimator, X)
    # The command drops the padding of a file's names.
    wanted = set(fitted)
    renamed = X.rename(columns=lambda n: n if n in wanted else " ".join(str(n).split()))
    used = {name for name, kind in zip(fitted, encoder.kinds, strict=True) if kind not in LEFT_OUT}
    renamed = renamed.loc[:, renamed.columns.isin(wanted)]
    is_whole = used <= set(renamed.columns) and renamed.columns.is_unique
    return renamed.reindex(columns=fitted) if is_whole else X


def _check_table(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Return a data frame or a two-dimensional array, in the types that it came with."""
    if hasattr(X, "iloc") and X.ndim == 2:
        if 0 in X.shape:
            raise ValueError(f"X has shape {X.shape}, but needs at least one row and one column.")
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.asarray(X, dtype=object)  # NumPy would turn the numbers beside text into text.
    return validate_data(estimator, X, reset=reset, dtype=None, ensure_all_finite=False)


def _warn_of_left_out(name: Any, reason: str) -> None:
    warn(f"Column {name!r} of X is left out as {LEFT_OUT[reason]}; see column_kinds.")
