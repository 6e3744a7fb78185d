"""Checking X, and telling tables, counts, sequences and lists of texts or images apart."""

import os
from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import validate_data

from csfm._base.columns import check_columns, match_columns, record_columns
from csfm._base.validation import check_choice, check_flag, check_matrix
from csfm._base.warnings import warn
from csfm.encoders._counts import CountEncoder
from csfm.encoders._embeddings import Embedder
from csfm.encoders._encoding import count_rows, take
from csfm.encoders._kinds import KINDS, LEFT_OUT, choose_kinds, choose_list_kind, has_stray_text
from csfm.encoders._mixed import MixedEncoder
from csfm.encoders._pixels import Pixels
from csfm.encoders._pretrained import Medium, Model, Pretrained, list_models
from csfm.encoders._sequences import SequenceEncoder, check_sequences
from csfm.encoders._spec import Encoder, EncodingSpec
from csfm.encoders._tables import ColumnsEncoder, column_of, name_of
from csfm.encoders._values import as_texts

WIDEST_SPARSE_TABLE = 2000
MAX_WATCHED_ROWS = 200
MEDIA: dict[Medium, str] = {"text": "prose", "image": "image"}  # with the kind of column for each


def read_training_input(estimator: Any, X: Any) -> tuple[Any, EncodingSpec]:
    """Return X, checked, and how to encode it. The estimator has TableEncoder's arguments."""
    check_flag("both_strands", estimator.both_strands)
    named = {m: list_models(f"{m}_model", getattr(estimator, f"{m}_model")) for m in MEDIA}
    X, spec = _read_form(estimator, _as_pandas(X), [m for m, models in named.items() if models])
    if estimator.both_strands and spec.form != "sequences" and "sequence" not in spec.kinds:
        warn("both_strands has no effect, since X holds no sequences.")
    record_columns(estimator, X, [i for i, kind in enumerate(spec.kinds) if kind in LEFT_OUT])
    models = {
        kind: _find_models(medium, named[medium], is_needed=kind in spec.kinds)
        for medium, kind in MEDIA.items()
    }
    return X, replace(spec, models=models, both_strands=estimator.both_strands)


def read_new_input(estimator: Any, X: Any, encoder: Encoder) -> Any:
    """Return X, checked against what the estimator was fitted on."""
    X = _as_pandas(X)
    if isinstance(encoder, SequenceEncoder):
        return check_sequences(X)
    if isinstance(encoder, CountEncoder) or (
        sp.issparse(X) and isinstance(encoder, ColumnsEncoder)
    ):
        X = check_matrix(estimator, X, reset=False)
        return X if sp.issparse(X) else sp.csr_array(X)
    if isinstance(encoder, MixedEncoder) and _is_list(X) and not np.ndim(next(iter(X), "")):
        X = _spread_over_columns(X, encoder.kinds)
    else:
        X = _check_table(estimator, _pick_columns(estimator, X, encoder), reset=False)
    check_columns(estimator, X)
    if count_rows(X) > 1:
        watched = take(X, slice(None, None, count_rows(X) // MAX_WATCHED_ROWS + 1))
        _warn_of_moves([name_of(X, place) for place in encoder.find_moved(watched)])
    return X


def describe_columns(estimator: Any, encoder: Encoder) -> dict[Any, str]:
    """Return each column's kind, or why it is left out, by its name or else its position."""
    if not isinstance(encoder, ColumnsEncoder | MixedEncoder):
        return {}
    names = getattr(estimator, "feature_names_in_", range(len(encoder.kinds)))
    return dict(zip(names, encoder.kinds, strict=True))


def _read_form(estimator: Any, X: Any, media: list[Medium]) -> tuple[Any, EncodingSpec]:
    overrides = _check_overrides(estimator.column_kinds)
    if _holds_items(X):
        for name in ("n_features_in_", "feature_names_in_"):
            estimator.__dict__.pop(name, None)
        _find_places(overrides, [0])
        is_text = any(isinstance(row, str | os.PathLike) for row in X)
        kind = overrides.get(0) or (choose_list_kind(list(X), media) if is_text else "sequence")
        if kind == "sequence":
            return check_sequences(X), EncodingSpec("sequences")
        return _spread_over_columns(X, [kind]), EncodingSpec("table", (kind,))
    if not sp.issparse(X):
        X = _check_table(estimator, X, reset=True)
        return X, EncodingSpec("table", _choose_kinds(X, overrides, media))
    if overrides:
        raise ValueError("column_kinds is for tables, and X is a sparse matrix.")
    X = check_matrix(estimator, X, reset=True)
    is_unlike_counts = X.nnz > 0.9 * X.shape[0] * X.shape[1] or X.data.min(initial=0) < 0
    if is_unlike_counts and X.shape[1] <= WIDEST_SPARSE_TABLE:
        return X, EncodingSpec("table", ("number",) * X.shape[1])
    return X, EncodingSpec("counts")


def _check_overrides(column_kinds: Any) -> Mapping[Any, str]:
    if not isinstance(column_kinds, Mapping | None):
        raise ValueError(f"column_kinds must be a dict, or None; got {column_kinds!r:.60}.")
    for name, kind in (column_kinds or {}).items():
        if not (isinstance(kind, str) and kind in LEFT_OUT):
            check_choice(f"column_kinds[{name!r}]", kind, KINDS)
    return column_kinds or {}


def _find_places(overrides: Mapping[Any, str], names: list[Any]) -> dict[int, str]:
    places = {name: place for place, name in enumerate(names)}
    if strays := [name for name in overrides if name not in places]:
        raise ValueError(f"column_kinds names {strays[0]!r}, which is not a column of X.")
    return {places[name]: kind for name, kind in overrides.items()}


def _choose_kinds(X: Any, overrides: Mapping[Any, str], media: list[Medium]) -> tuple[str, ...]:
    names = list(X.columns if hasattr(X, "iloc") else range(X.shape[1]))
    given = _find_places(overrides, names)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return tuple(given.get(place, "number") for place in range(len(names)))
    kinds = choose_kinds(names, lambda place: column_of(X, place), given, media)
    for place, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        if place in given:
            continue
        if kind in ("category", "identifier") and has_stray_text(column_of(X, place)):
            warn(f"Column {name!r} of X holds numbers as text; convert it with to_numeric.")
        elif kind in ("identifier", "unclear dates", "nested"):
            warn(f"Column {name!r} of X is left out as {LEFT_OUT[kind]}; see column_kinds.")
    return tuple(kinds)


def _find_models(medium: Medium, named: list[Model], *, is_needed: bool) -> list[Embedder]:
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


def _holds_items(X: Any) -> bool:
    """Whether each row is one thing: a string, a path, or a sequence of integers."""
    if not _is_list(X):
        return False
    if any(isinstance(row, str | os.PathLike) for row in X):
        return True
    if len(X) and all(isinstance(row, np.ndarray) and row.dtype.kind in "iu" for row in X):
        return True
    return all(isinstance(row, Sized) for row in X) and len(set(map(len, X))) > 1


def _spread_over_columns(items: Any, kinds: list[str]) -> Any:
    """Return a table whose only used column holds these texts or paths."""
    if (n_used := sum(kind not in LEFT_OUT for kind in kinds)) > 1:
        raise ValueError(
            f"X is a list, but the model was fitted on a table, and uses {n_used} columns."
        )
    if not len(items):
        raise ValueError("X has no rows.")
    for row, item in enumerate(items):
        if not isinstance(item, str | bytes | os.PathLike) and as_texts([item]) != [""]:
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


def _warn_of_moves(names: list[Any]) -> None:
    if names:
        shown = ", ".join(map(repr, names[:8])) + f" and {len(names) - 8:,} more" * (len(names) > 8)
        warn(
            f"These rows lie far from those of the fit in the column{'s' * (len(names) > 1)} "
            f"{shown}. Check the units and the spelling, and trust the predictions less."
        )
