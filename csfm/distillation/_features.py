"""The student's features, from scikit-learn's transformers and plain calls of NumPy and pandas.

No part may refer to csfm, or keep what fewer than MIN_ROWS rows share. ``_onnx`` skips every
FunctionTransformer but the square root, so the others may only change the type of a cell.
"""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from itertools import chain
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    Normalizer,
    OneHotEncoder,
    StandardScaler,
)

from csfm._base import Array, Floats, Matrix
from csfm.encoders import DAY_FIRST, ISO_8601, YEAR_FIRST, as_texts, as_times, find_date_formats

Branch: TypeAlias = tuple[
    Pipeline | None, Any
]  # fitted steps, if any are of use, and their columns

MIN_ROWS = 5
MAX_CATEGORIES, MIN_DENSITY = 1000, 0.2  # Features of plain columns are sparse below it.
MAX_TERMS, MAX_LEARNED_CHARACTERS = 6000, 1_000_000
MAX_ALPHABET = 200  # A script with more common signs writes a syllable or a word with each.
SPACE = "\N{LOWER ONE EIGHTH BLOCK}"  # CountVectorizer would merge true spaces, and ONNX cannot.
TEXT_KINDS = ("prose", "sequence")
PLAIN_KINDS = ("number", "date", "duration", "category")
ESCAPE_VALUE = 3e38  # stands for a missing number, at the top of float32's range


def fit_table(table: pd.DataFrame, kinds: Mapping[Any, str], has_gaps: bool) -> ColumnTransformer:
    """Return the features of a table. With ``has_gaps``, missing numbers get flags."""
    n_texts = sum(kind in TEXT_KINDS for kind in kinds.values())
    kinds = {key: kind for key, kind in kinds.items() if table[key].count() >= MIN_ROWS}
    numbers = [key for key, kind in kinds.items() if kind == "number"]
    branches = [_fit_numbers(table[numbers], _read_numbers(table[numbers]), has_gaps)]
    for key, kind in kinds.items():
        if kind in ("date", "duration"):
            branches.append(_fit_numbers(table[[key]], _read_times(table[key], kind), has_gaps))
        elif kind == "category":
            branches.append(_fit_category(table[[key]]))
        elif kind in TEXT_KINDS:
            branches.append(_fit_text(table[key], MAX_TERMS // n_texts))
        elif kind == "vector":
            stack = FunctionTransformer(np.stack)
            branches.append((make_pipeline(stack, *fit_vectors(np.stack(table[key]))), key))
    return _join(branches, table[:10], 1.0 if n_texts else MIN_DENSITY)


def fit_counts(X: Matrix) -> ColumnTransformer:
    n_rows_with = np.bincount(X.indices[X.data != 0], minlength=X.shape[1])
    commonest = np.sort(np.argsort(-n_rows_with, kind="stable")[:MAX_TERMS])
    terms = commonest[n_rows_with[commonest] >= MIN_ROWS]
    if not len(terms):
        return _join([], X)
    is_weighted = np.any(X.data % 1)
    weigh = _weigh_terms(
        np.full(len(terms), X.shape[0]) if is_weighted else n_rows_with[terms], X.shape[0]
    )
    steps = weigh if X.data.min() >= 0 else weigh[1:]
    return _join([(make_pipeline(*steps), terms.tolist())], X[:2])


def fit_vectors(vectors: Array) -> list[Any]:
    """Return steps that give directions from the centre, since embeddings lie in a narrow cone."""
    first = Normalizer().fit(vectors)
    centre = StandardScaler(with_std=False).fit(first.transform(vectors))
    return [first, centre, Normalizer().fit(vectors)]


def name_column(columns: ColumnTransformer, key: Any) -> str:
    if isinstance(key, str):
        return key
    return "text" if columns.n_features_in_ == 1 else f"x{key}"


@cache
def folding_table() -> dict[int, str]:
    """Maps each capital to its small letter, and each space to SPACE, in Python as in ONNX."""
    folded = {code: chr(code).casefold() for code in range(2**16)}
    table = {
        code: small for code, small in folded.items() if len(small) == 1 and small != chr(code)
    }
    return table | {code: SPACE for code in folded if chr(code).isspace()}


def _join(branches: list[Branch], head: Any, min_density: float = 1.0) -> ColumnTransformer:
    named = [(f"part{i}", steps, keys) for i, (steps, keys) in enumerate(branches) if steps]
    if not named:
        raise ValueError(
            f"X has no number, category or word that {MIN_ROWS} rows share, and a distilled model "
            "holds no other. Give it more rows."
        )
    with np.errstate(all="ignore"):  # These few rows may all lack a number.
        joined = ColumnTransformer(named, sparse_threshold=min_density).fit(head)
    joined.transformers_[: len(named)] = named  # Its fit made unfitted copies of them.
    return joined


def _read_numbers(columns: pd.DataFrame) -> list[Any]:
    if all(dtype.kind in "biuf" for dtype in columns.dtypes):
        return []
    return [_call("apply", pd.to_numeric, errors="coerce")]


def as_pandas_times(column: pd.Series, kind: str) -> pd.Series:
    """Return dates or durations as csfm reads them, in a type that needs no parsing."""
    date_format = _find_date_format(column) if kind == "date" else None
    spans = pd.to_timedelta(as_times(column, column.name, date_format, skips_words=True), "s")
    return pd.Series(pd.Timestamp(0) + spans if date_format else spans, column.index)


def _find_date_format(column: pd.Series) -> str:
    written = set() if column.dtype.kind == "M" else set(as_texts(column)) - {""}
    return [*find_date_formats(written), ISO_8601][0]


def _read_times(column: pd.Series, kind: str) -> list[Any]:
    """Return steps that give seconds, for dates since 1970."""
    in_seconds = _call("div", pd.Timedelta(seconds=1))
    date_format = _find_date_format(column) if kind == "date" else None
    if date_format:
        options: dict[str, Any] = {"format": ISO_8601}
        if date_format != ISO_8601:
            order = {"dayfirst": date_format == DAY_FIRST, "yearfirst": date_format == YEAR_FIRST}
            options = {"format": "mixed", **order}
        as_dates = _call("apply", pd.to_datetime, utc=True, errors="coerce", **options)
        steps = [as_dates, _call("sub", pd.Timestamp(0, tz="UTC")), in_seconds]
    elif column.dtype.kind != "m" and pd.to_numeric(column, errors="coerce").count():
        steps = _read_numbers(column.to_frame())
    else:
        steps = [_call("apply", pd.to_timedelta, errors="coerce"), in_seconds]
    some = column[:200]
    wanted = as_times(some, column.name, date_format, skips_words=True)
    found = _apply(steps, some.to_frame())[:, 0]
    if np.isclose(found, wanted, rtol=0, atol=1, equal_nan=True).mean() < 0.95:
        raise ValueError(
            f"Column {column.name!r} of X has {kind}s in a form that pandas reads otherwise than "
            "csfm, or not at all. Convert it to pandas' own type first."
        )
    return steps


def _apply(reading: list[Any], columns: pd.DataFrame) -> Floats:
    for step in reading:
        columns = step.func(columns)
    return np.asarray(columns.to_numpy(float, na_value=np.nan))


def _fit_numbers(columns: pd.DataFrame, reading: list[Any], has_gaps: bool) -> Branch:
    if columns.empty:
        return None, []
    centres, scales = _locate(_apply(reading, columns))
    if (np.abs(centres) > 20 * scales).any():
        # ONNX takes float32, whose rounding would show in a column that lies this far from 0.
        reading = [*reading, FunctionTransformer(np.asarray, kw_args={"dtype": np.float32})]
    scaler = StandardScaler()
    features: Any = make_pipeline(scaler, _fill_with(0))
    if has_gaps:
        flags = make_pipeline(_fill_with(ESCAPE_VALUE), Binarizer(threshold=ESCAPE_VALUE / 2))
        features = make_union(features, flags)
    zeros = pd.DataFrame(0.0, range(2), columns.columns)
    steps = make_pipeline(*reading, features)
    features.fit(zeros.to_numpy() if reading and reading[-1].func is np.asarray else zeros)
    scaler.mean_, scaler.scale_, scaler.var_ = centres, scales, scales**2
    return steps, list(columns.columns)


def _locate(values: Floats) -> tuple[Floats, Floats]:
    """Return each column's centre and scale, without its outliers, and too round to be a cell."""
    low, high = np.nanquantile(values, [0.01, 0.99], axis=0)
    clipped = np.where(high > low, values.clip(low, high), values)
    scales = np.fmax(
        np.nanstd(clipped, axis=0), np.ptp(np.nan_to_num(clipped, nan=low), axis=0) / 8
    )
    scales = 2 ** np.round(np.log2(np.where(scales > 0, scales, 1)))
    centres = np.round(np.nanmean(clipped, axis=0) / scales * 4) * scales / 4
    return centres.astype(np.float32).astype(np.float64), scales.astype(np.float64)


def _fill_with(value: float) -> SimpleImputer:
    return SimpleImputer(strategy="constant", fill_value=value, keep_empty_features=True)


def _fit_category(column: pd.DataFrame) -> Branch:
    """A missing cell raises no flag, like an unknown one, however its caller writes it."""
    counts = Counter(column.to_numpy(object)[:, 0].tolist())
    common = [cell for cell, count in counts.most_common(MAX_CATEGORIES) if count >= MIN_ROWS]
    # A gap turns integers into floats, and ONNX would know 1.0 only as "1.0".
    categories = [
        int(cell) if isinstance(cell, float) and cell.is_integer() else cell
        for cell, text in zip(common, as_texts(common), strict=True)
        if text
    ]
    if not categories:
        return None, []
    flags = OneHotEncoder(
        categories=[np.array(categories, object)],
        handle_unknown="ignore",
        dtype=np.float32,
    )
    return make_pipeline(_as_objects(), flags).fit(column[:1]), list(column.columns)


def _fit_text(column: pd.Series, max_terms: int) -> Branch:
    """Runs of letters serve every script, and need no tokenizer or locale where the model runs."""
    reading = [_as_objects()]
    if not all(isinstance(cell, str) for cell in column.dropna()):
        reading.insert(0, _call("astype", "string"))
    texts = column.astype("string").dropna()
    texts = texts[: max(np.searchsorted(texts.str.len().cumsum(), MAX_LEARNED_CHARACTERS), 500)]
    signs = Counter(chain.from_iterable(map(set, texts)))
    counter = CountVectorizer(
        analyzer="char",
        ngram_range=(1, 3) if sum(n >= MIN_ROWS for n in signs.values()) > MAX_ALPHABET else (3, 5),
        preprocessor=methodcaller("translate", folding_table()),
        dtype=np.float32,
    )
    find_terms = counter.build_analyzer()
    n_rows_with = Counter(chain.from_iterable(dict.fromkeys(find_terms(text)) for text in texts))
    # Sorted, because their order in the texts would let them be pieced together again.
    terms = sorted(term for term, n in n_rows_with.most_common(max_terms) if n >= MIN_ROWS)
    if not terms:
        return None, []
    counter.set_params(vocabulary=terms).fit([""])
    weigh = _weigh_terms(np.array([n_rows_with[term] for term in terms]), len(texts))
    return make_pipeline(*reading, counter, *weigh), column.name


def _weigh_terms(n_rows_with: Array, n_rows: int) -> list[Any]:
    """As the teacher does: the root of a count, times the term's rarity."""
    weigher = TfidfTransformer().fit(sp.csr_array((1, len(n_rows_with)), dtype=np.float32))
    weigher.idf_ = ((1 + np.log((1 + n_rows) / (1 + n_rows_with))) ** 1.5).astype(np.float32)
    return [FunctionTransformer(np.sqrt), weigher]


def _as_objects() -> FunctionTransformer:
    return _call("to_numpy", dtype=object, na_value="")


def _call(method: str, /, *arguments: Any, **options: Any) -> FunctionTransformer:
    return FunctionTransformer(methodcaller(method, *arguments, **options))
