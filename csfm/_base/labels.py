"""Reading y: which rows are unlabeled, the classes, the row weights and the class shares."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import column_or_1d

from csfm._base.arrays import Array, Codes, Floats, Indices, Mask, row_slices
from csfm._base.warnings import warn

UNLABELED = -1
MAX_CLASSES = 1000
LOOKS_BLANK = {"", "?", "nan", "<NA>", "-1.0"}
# What -1, NaN and None turn into in an array whose type cannot hold them.
CAST_MARKERS = {
    **{str(2**bits - 1): "-1 as an unsigned integer" for bits in (8, 16, 32, 64)},
    **{str(-(2**bits)): "NaN as an integer" for bits in (31, 63)},
    "-": "-1 cut to one letter",
}


@dataclass(frozen=True)
class Labels:
    classes: Array
    codes: Codes  # an index into classes, or UNLABELED
    weights: Floats  # ones by default, as a read-only view that takes no memory
    marker: Any  # the value of y that means unlabeled; None if only missing values do
    prior: Floats | None  # the class shares, when the user knows them

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def is_labeled(self) -> Mask:
        return self.codes > UNLABELED

    @property
    def n_labeled(self) -> int:
        return int(np.count_nonzero(self.is_labeled))

    @property
    def counts(self) -> Floats:
        """The weight of each class's labeled rows."""
        return _class_weights(self.codes, self.weights, self.n_classes)

    @property
    def shares(self) -> Floats:
        """The class shares: the user's, or else those of the labeled rows."""
        if self.prior is not None:
            return self.prior
        counts = self.counts
        return np.asarray(counts / counts.sum())

    def take(self, rows: Indices) -> Self:
        return replace(self, codes=self.codes[rows], weights=self.weights[rows])


def read_labels(
    y: Any, n_rows: int, unlabeled: Any = "auto", sample_weight: Any = None, class_prior: Any = None
) -> Labels:
    """Check everything that a classifier is told about its rows, besides their features."""
    values, is_unlabeled, marker = find_unlabeled(y, n_rows, unlabeled)
    blocks = [(block, ~is_unlabeled[block]) for block in row_slices(n_rows)]
    distinct = [_distinct(values[block][is_labeled]) for block, is_labeled in blocks]
    classes, _ = find_classes(np.concatenate([values[:0], *distinct]))
    if len(classes) == 1:
        hint = f" {marker!r} was read as unlabeled; if it is a class, pass unlabeled=None."
        raise ValueError(
            f"The labeled rows hold one class only, {classes.tolist()[0]!r}; label at least two."
            + (hint if marker is not None and is_unlabeled.any() else "")
        )
    _warn_of_missed_marker(classes, unlabeled, marker)
    codes = np.full(n_rows, UNLABELED, dtype=np.int32)
    for block, is_labeled in blocks:
        codes[block][is_labeled] = np.searchsorted(classes, values[block][is_labeled])

    if isinstance(unlabeled, str) and unlabeled == "auto":
        n_marked = int(np.count_nonzero(is_unlabeled))
        if marker is not None and may_be_a_class(classes.tolist(), n_marked, n_rows):
            _warn_of_marker(n_marked, n_rows)
        _warn_of_cast_marker(classes)

    weights = read_weights(sample_weight, n_rows)
    class_weights = _class_weights(codes, weights, len(classes))
    if not class_weights.all():
        name = classes.tolist()[class_weights.argmin()]
        raise ValueError(f"sample_weight is zero on every labeled row of class {name!r}.")
    return Labels(classes, codes, weights, marker, read_prior(class_prior, classes))


def read_batch_labels(
    y: Any,
    n_rows: int,
    unlabeled: Any = "auto",
    sample_weight: Any = None,
    class_prior: Any = None,
    known: Iterable[Any] = (),
) -> Labels:
    """Read the y of a batch, which may be None, or label no row, one class or a new class.

    The classes are the batch's and the ``known`` ones, sorted. A batch is too little to tell what
    -1 means, so under "auto" it marks an unlabeled row unless it is a known class.
    """
    known = _as_column(known if isinstance(known, np.ndarray) else list(known))
    is_auto = isinstance(unlabeled, str) and unlabeled == "auto"
    if is_auto:
        unlabeled = None if _equals(known, UNLABELED).any() else UNLABELED
    values, is_unlabeled, marker = find_unlabeled(
        np.full(n_rows, np.nan) if y is None else y, n_rows, unlabeled
    )
    labeled = values[~is_unlabeled]
    distinct = _distinct(labeled)
    classes = np.unique(known)
    if not set(distinct.tolist()) <= set(classes.tolist()):
        # As objects, so that NumPy does not turn numbers beside text into text.
        joined = np.concatenate([known.astype(object), distinct.astype(object)])
        classes = find_classes(joined if len(known) else distinct)[0]
    if is_auto and marker is not None:
        n_missing = int(np.count_nonzero(find_missing(values)))
        n_marked = int(np.count_nonzero(is_unlabeled)) - n_missing
        is_doubtful = not len(known) and may_be_a_class(classes.tolist(), n_marked, n_rows)
        if is_doubtful or (n_marked and n_missing):
            _warn_of_marker(n_marked, n_rows)
    codes = np.full(n_rows, UNLABELED, dtype=np.int32)
    codes[~is_unlabeled] = np.searchsorted(classes, labeled)
    weights = read_weights(sample_weight, n_rows)
    return Labels(classes, codes, weights, marker, read_prior(class_prior, classes))


def find_unlabeled(y: Any, n_rows: int, unlabeled: Any = "auto") -> tuple[Array, Mask, Any]:
    """Return y as an array, the mask of its unlabeled rows, and the marker that was used."""
    values = _as_column(y)
    if len(values) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(values)}; they must match.")
    if np.ndim(unlabeled) != 0:
        raise ValueError(f"unlabeled must be 'auto', None or one value of y; got {unlabeled!r}.")
    is_unlabeled = find_missing(values)
    if isinstance(unlabeled, str) and unlabeled == "auto":
        marker = None if is_unlabeled.any() else _choose_marker(values)
    else:
        marker = None if _is_missing_value(unlabeled) else unlabeled
    for block in row_slices(n_rows) if marker is not None else []:
        present = ~is_unlabeled[block]
        is_unlabeled[block][present] = _equals(values[block][present], marker)
    return values, is_unlabeled, marker


def find_classes(labeled_values: Array) -> tuple[Array, Indices]:
    """Return the sorted classes of the labeled rows, and each row's index among them."""
    if len(labeled_values) == 0:
        raise ValueError("y has no labeled row; label at least one row of each class.")
    if labeled_values.dtype == object:
        n_text = sum(isinstance(value, str) for value in labeled_values)
        if 0 < n_text < len(labeled_values):
            raise ValueError("The labels mix text with other values; give them all one type.")
        if n_text == 0:
            labeled_values = np.array(labeled_values.tolist())
    classes, codes = np.unique(labeled_values, return_inverse=True)
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("y contains infinity, which is not a class.")
    if classes.dtype.kind == "f" and np.any(classes % 1):
        raise ValueError("Unknown label type: y is continuous, and a classifier needs classes.")
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES:,}.")
    if classes.dtype.kind in "OU" and (blanks := LOOKS_BLANK & set(classes.tolist())):
        name = min(blanks)
        message = f"The text {name!r} in y is taken as a class; else pass unlabeled={name!r}."
        warn(message)
    return classes, codes


def read_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if not (weights.min() >= 0 and weights.max() <= 1e50):
        raise ValueError("sample_weight must be finite, not negative and at most 1e50.")
    if not weights.any():
        raise ValueError("sample_weight is zero on every row.")
    return weights


def may_be_a_class(classes: Iterable[object], n_minus_ones: int, n_rows: int) -> bool:
    """Whether -1 looks like one step of a signed scale, beside the other ``classes``."""
    names = {_name(value).removeprefix("+") for value in classes}
    has_negatives = any(re.fullmatch(r"-\d+", name) for name in names)
    # -1, 0 and 1 are also the usual way to write two classes, but then most rows are unlabeled.
    return n_minus_ones > 2 and (
        has_negatives or (names == {"0", "1"} and 2 * n_minus_ones < n_rows)
    )


def _name(value: object) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).removesuffix(".0")


def _warn_of_marker(n_marked: int, n_rows: int) -> None:
    warn(
        f"-1 is taken to mean unlabeled, in {n_marked:,} of {n_rows:,} rows. Pass "
        "unlabeled=None if it is a class, or unlabeled=-1 to confirm."
    )


def _warn_of_cast_marker(classes: Array) -> None:
    values = {_name(value): value for value in classes.tolist()}
    # Beside one other class, or beside 254 or "+", it is surely meant as a class.
    if len(values) > 2 and not values.keys() & {"254", "+"}:
        for name in sorted(values.keys() & CAST_MARKERS.keys()):
            warn(
                f"{values[name]!r} in y is taken as a class, but may be {CAST_MARKERS[name]}. Pass "
                f"unlabeled={values[name]!r} if it means unlabeled, or unlabeled=None to confirm."
            )


def _warn_of_missed_marker(classes: Array, unlabeled: Any, marker: Any) -> None:
    names = {_name(value).removeprefix("+") for value in classes.tolist()}
    # Beside +1 alone, and with missing values for the unlabeled rows, -1 can only be a class.
    if marker is None and isinstance(unlabeled, str) and "-1" in names and names != {"-1", "1"}:
        message = "y has missing values, so -1 is taken as a class; else pass unlabeled=-1."
    elif isinstance(marker, str) and marker in names:
        message = (
            f"unlabeled={marker!r} is not of the labels' type, so {marker} is taken as a class."
        )
    else:
        return
    warn(message)


def _distinct(values: Array) -> Array:
    if values.dtype != object:
        return np.unique(values)
    if len(values) and np.ndim(values[0]) != 0:
        raise ValueError(f"y must hold one label a row; got {values[0]!r:.40}.")
    distinct = dict.fromkeys(values)  # sorting would fail on mixed types, before they are named
    return np.fromiter(distinct, object, len(distinct))


def _class_weights(codes: Codes, weights: Floats, n_classes: int) -> Floats:
    totals = np.zeros(n_classes + 1)
    for block in row_slices(len(codes)):
        totals += np.bincount(codes[block] - UNLABELED, weights[block], n_classes + 1)
    return totals[1:]


def _as_column(y: Any) -> Array:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if hasattr(y, "to_pylist") and bool(getattr(y, "null_count", False)):
        y = y.to_pylist()  # NumPy would give the nulls of Arrow's dictionaries a class.
    values = np.asarray(y)
    is_nullable = not isinstance(getattr(y, "dtype", values.dtype), np.dtype)
    if not isinstance(y, np.ndarray) and values.dtype.kind in ("Uf" if is_nullable else "U"):
        # NumPy would turn a NaN among strings into "nan", and pandas' Int64 into floats.
        values = np.asarray(y, dtype=object)
    if values.dtype.kind == "T":  # NumPy's StringDType, whose missing value may be any object
        missing = getattr(values.dtype, "na_object", None)
        values = values.astype(object)
        if isinstance(missing, str):
            values[values == missing] = None
    if np.ma.isMaskedArray(y) and np.ma.getmaskarray(y).any():
        values = np.where(np.ma.getmaskarray(y), np.array(None), values.astype(object))
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported in y.")
    return values


def _is_missing_value(value: Any) -> bool:
    # pandas' NA has no truth value, and pandas need not be installed.
    is_named = type(value).__name__ in ("NAType", "MaskedConstant")
    return value is None or is_named or bool(value != value)


def find_missing(values: Array) -> Mask:
    if values.dtype == object:
        return np.fromiter(map(_is_missing_value, values), bool, len(values))
    return np.asarray(values != values)


def _equals(values: Array, marker: Any) -> Mask:
    """Compare with a marker; an integer also matches its own text, as -1 does "-1"."""
    matches = np.asarray(values == marker)
    if isinstance(marker, int | np.integer) and values.dtype.kind in "OUS":
        text = str(marker)
        matches |= values == (text.encode() if values.dtype.kind == "S" else text)
    return matches


def _choose_marker(values: Array) -> int | None:
    is_minus_one = _equals(values, -1)
    is_one = _equals(values, 1) | (values == "+1")
    if not (is_minus_one.any() and is_one.any() and np.all(is_one | is_minus_one)):
        return -1
    warn(
        f"y holds only -1 and +1, so both are taken as classes; {is_minus_one.mean():.0%} of the "
        "rows are -1. If -1 means unlabeled, label some rows of a second class; if it is a class, "
        "pass unlabeled=None to confirm."
    )
    return None


def read_prior(class_prior: Any, classes: Array) -> Floats | None:
    if class_prior is None:
        return None
    names = classes.tolist()
    if hasattr(class_prior, "keys"):  # a dict, or a pandas Series
        class_prior = dict(class_prior)
        if set(class_prior) != set(names):
            raise ValueError(f"class_prior names {list(class_prior)}, but the classes are {names}.")
        class_prior = [class_prior[name] for name in names]
    prior = np.asarray(class_prior)
    is_numbers = prior.shape == classes.shape and prior.dtype.kind in "fiu"
    if not (is_numbers and prior.min() > 0 and abs(prior.sum() - 1) < 0.011):
        raise ValueError(
            f"class_prior must hold one share above 0 for each of the classes {names}, "
            f"adding up to 1; got {class_prior!r}."
        )
    return np.asarray(prior / prior.sum(), dtype=np.float64)
