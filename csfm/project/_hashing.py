"""A 64-bit hash for each cell, the same however its value was saved. An empty cell has 0.

Stores hold sums of these, so what they are must never change.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from csfm._base import Array, row_slices

_EMPTY = ("", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None")
_NUMBER = r"^[-+]?(\d{1,15}(\.\d*)?|\.\d+)([eE][-+]?\d\d?)?$"
_REWRITES = (
    (r"^'([-+=@])", r"\1"),  # an escaped formula
    (r"^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.0+)?$", r"\1 \2"),
    (r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1"),
    (r"^(true|True|TRUE)$", "1"),
    (r"^(false|False|FALSE)$", "0"),
)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
BLOCK_CELLS = 2**16


def hash_cells(cells: Any) -> Array:
    """Hash a column, or each row of a matrix."""
    if sp.issparse(cells):
        rows = sp.csr_array(cells)
        terms = salted(_hash_numbers(rows.data), rows.indices) * (rows.data != 0)
        sums: Array = np.append(np.uint64(0), terms.cumsum())[rows.indptr]
        return np.diff(sums)
    if getattr(cells, "ndim", 1) == 2:
        blocks = row_slices(len(cells), BLOCK_CELLS // cells.shape[1] + 1)
        columns = np.arange(cells.shape[1])
        parts: list[Array] = [salted(_hash_numbers(cells[b]), columns).sum(1) for b in blocks]
        return np.concatenate(parts)
    try:
        column = cells if isinstance(cells, pa.Array) else pa.array(cells, from_pandas=True)
        if isinstance(column, pa.ChunkedArray):
            column = column.combine_chunks()
        if column.type == pa.float64():
            return _hash_numbers(column.to_numpy(zero_copy_only=False))
        texts = column.cast(pa.large_string())
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        texts = pa.array(map(_as_text, cells), pa.large_string())
    return _hash_texts(texts)


def hash_files(cells: Any) -> Array:
    """Hash images by their bytes. A cell that names no file is hashed as it is."""
    hashes = hash_cells(cells)
    for row, path in enumerate(cells):
        if isinstance(path, str | os.PathLike) and os.path.isfile(path):
            with suppress(OSError), open(path, "rb") as file:
                hashes[row] = _digests([hashlib.file_digest(file, "sha256").digest()])[0]
    return hashes


def salted(hashes: Array, column: Array | int) -> Array:
    """Make hashes depend on their column, so that a row's can be added up."""
    salt = (np.atleast_1d(column).astype(np.uint64) + np.uint64(1)) * _GOLDEN
    return np.asarray(_mix(hashes ^ salt) * (hashes != 0))


def _mix(bits: Array) -> Array:
    """The last step of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> np.uint64(31)))


def _hash_numbers(values: Array) -> Array:
    """A spreadsheet keeps 15 digits, so only 32 bits count, or for large numbers thousandths."""
    values = np.asarray(values, dtype=np.float64) + 0.0  # Minus zero is zero.
    bits = (values.view(np.uint64) + np.uint64(2**19)) & ~np.uint64(2**20 - 1)
    if (is_large := np.abs(values) >= 2**22).any():
        with np.errstate(over="ignore"):
            bits[is_large] = (np.rint(values[is_large] * 1024) / 1024).view(np.uint64)
    return np.asarray(_mix(bits + _GOLDEN) * ~np.isnan(values))


def _hash_texts(column: Any) -> Array:
    encoded = column.fill_null("").dictionary_encode()
    texts = pc.utf8_trim_whitespace(pc.replace_substring(encoded.dictionary, "\r\n", "\n"))
    if pc.any(pc.match_substring_regex(texts, "|".join(p for p, _ in _REWRITES))).as_py():
        for pattern, replacement in _REWRITES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    is_number = np.asarray(pc.match_substring_regex(texts, _NUMBER))
    is_text = ~is_number & ~np.asarray(pc.is_in(texts, pa.array(_EMPTY, pa.large_string())))
    hashes = np.zeros(len(texts), dtype=np.uint64)
    numbers = pc.utf8_ltrim(texts.filter(is_number), "+").cast(pa.float64())
    hashes[is_number] = _hash_numbers(np.asarray(numbers))
    hashes[is_text] = _digests(texts.filter(is_text).cast(pa.large_binary()).to_pylist())
    return np.asarray(hashes[np.asarray(encoded.indices)])


def _digests(items: Iterable[bytes]) -> Array:
    digest = hashlib.blake2b
    return np.frombuffer(b"".join([digest(item, digest_size=8).digest() for item in items]), "<u8")


def _as_text(cell: Any) -> str:
    if hasattr(cell, "tobytes") and not np.isscalar(cell):  # an image or a vector
        values = np.asarray(cell)
        data = repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
        return hashlib.sha256(data).hexdigest()
    text = "" if pd.isna(cell) is True else str(cell)
    return text.encode(errors="backslashreplace").decode()
