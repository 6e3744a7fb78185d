"""Reading NumPy's .npy and .npz files, and SciPy's sparse matrices."""

import zipfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import index
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.lib import format as npy

from csfm._base import Array
from csfm.io._limits import check_archive, check_width
from csfm.io._options import Options
from csfm.io._source import (
    ArrowArray,
    Batch,
    Source,
    numbered_names,
    reading_as,
    rows_per_batch,
    text_column,
)

FORMAT = "NumPy arrays of numbers or text"
ARROW_TIME_UNITS = ("s", "ms", "us", "ns")


def read_npy(path: Path, options: Options) -> Source:
    X = load_npy(path)
    header, size = _plan_table(X.shape, X.dtype)
    # A new map for each block, since the pages of one stay in memory until it is closed.
    blocks = (load_npy(path)[start : start + size] for start in range(0, len(X), size))
    return Source("table", "row", header, _batches(blocks), is_named=bool(X.dtype.names))


def load_npy(path: Path) -> Array:
    with reading_as(FORMAT):
        X = np.asarray(npy.open_memmap(path, mode="r"))
    if X.size and not X.nbytes:
        raise ValueError("The array's values take no bytes, so it holds nothing.")
    return X


def read_npz(path: Path, options: Options) -> Source:
    """Read the arrays X and y, or a sparse matrix as SciPy saves it."""
    label_name = options.target or "y"
    with path.open("rb") as file, reading_as(FORMAT), np.lib.npyio.NpzFile(file) as arrays:
        check_archive(zipfile.ZipFile(file), path.stat().st_size)
        names = list(arrays)
        y = np.asarray(arrays[label_name]) if label_name in names else None
        is_sparse = "format" in names and "shape" in names
        X = _open_sparse(path, arrays) if is_sparse else None
    name = next((name for name in ("X", "x") if name in names), None)
    if not (is_sparse or name) or (options.target and y is None):
        raise ValueError(
            f"The rows must be in an array named X and the labels in {label_name}, but the file "
            f"holds {names}. --target names another array of labels."
        )
    if X is None:
        X = _PackedArray(path, f"{name}.npy")
    if y is not None and y.shape not in (X.shape[:1], (*X.shape[:1], 1)):
        raise ValueError(f"X has shape {X.shape} but {label_name} has {y.shape}; they must match.")
    labels = None if y is None else array_column(y.ravel())
    if is_sparse:
        return Source("sparse", "row", ["row", "label"], _sparse_batches(X, labels), label_index=1)

    header, size = _plan_table(X.shape, X.dtype)
    batches = (
        Batch(batch.lines, [*batch.columns, _labels_at(labels, batch.lines)])
        for batch in _batches(X.blocks([*range(0, X.shape[0], size), X.shape[0]]))
    )
    is_named = bool(X.dtype.names)
    return Source("table", "row", [*header, "label"], batches, is_named, label_index=len(header))


def array_column(values: Array) -> ArrowArray:
    kind = values.dtype.kind
    if values.ndim > 1:  # a field that is itself an array
        if not values.size:
            raise ValueError("A field of the array has room for no value. Save it without that.")
        return pa.FixedSizeListArray.from_arrays(array_column(values.ravel()), values[0].size)
    if kind not in "biufMmSU":
        raise ValueError(f"The array holds {values.dtype}, and not real numbers, times or text.")
    with reading_as(FORMAT), np.errstate(over="ignore", invalid="ignore"):
        if kind in "SU":
            texts = values.tolist()
            column = text_column([text.decode() for text in texts] if kind == "S" else texts)
            column.validate(full=True)  # NumPy takes any 32 bits for a character.
            return column
        return pa.array(values.astype(_arrow_dtype(values.dtype)))


def _arrow_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the nearest type that Arrow has."""
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    if dtype.kind in "Mm":
        unit = np.datetime_data(dtype)[0]
        if unit in ("Y", "M", "W", "D") and dtype.kind == "M":
            unit = "D"
        elif unit not in ARROW_TIME_UNITS:
            unit = "ns" if unit in ("ps", "fs", "as") else "s"
        return np.dtype(f"{dtype.kind}8[{unit}]")
    return dtype.newbyteorder("=")


class _PackedArray:
    """An array in a .npz file. NumPy reads one only whole."""

    def __init__(self, path: Path, member: str) -> None:
        self._path, self._member, self._whole = path, member, None
        with reading_as(FORMAT), zipfile.ZipFile(path) as archive, archive.open(member) as file:
            if npy.read_magic(file) == (1, 0):
                self.shape, is_by_column, self.dtype = npy.read_array_header_1_0(file)
                self._start = file.tell()
                if self.dtype.itemsize and not (is_by_column or self.dtype.hasobject):
                    return
            file.seek(0)
            self._whole = npy.read_array(file)
            self.shape, self.dtype = self._whole.shape, self._whole.dtype

    def blocks(self, bounds: Iterable[int]) -> Iterator[Array]:
        """Yield the rows between each two bounds, of which the first is 0."""
        if self._whole is not None:
            yield from (self._whole[start:end] for start, end in pairwise(bounds))
            return
        row = np.dtype((self.dtype, self.shape[1:]))
        with reading_as(FORMAT), zipfile.ZipFile(self._path) as z, z.open(self._member) as file:
            file.seek(self._start)
            for count in (int(end - start) for start, end in pairwise(bounds)):
                yield np.frombuffer(file.read(count * row.itemsize), row, count)


class _PackedRows:
    """A CSR matrix in a .npz file, of which only the rows' starts are held."""

    def __init__(self, path: Path, arrays: Any) -> None:
        n_rows, n_columns = map(index, arrays["shape"])
        self.shape, self.indptr = (n_rows, n_columns), arrays["indptr"]
        self._parts = [_PackedArray(path, name) for name in ("data.npy", "indices.npy")]
        starts, shapes = self.indptr, {part.shape for part in self._parts}
        is_whole = starts.shape == (n_rows + 1,) and shapes == {(starts[-1],)}
        if not is_whole or starts[0] != 0 or np.any(starts[1:] < starts[:-1]):
            raise ValueError("the arrays of its sparse matrix do not fit together.")

    def blocks(self, bounds: list[int]) -> Iterator[Any]:
        parts = (part.blocks(self.indptr[bounds]) for part in self._parts)
        for (start, end), *arrays in zip(pairwise(bounds), *parts, strict=True):
            starts = self.indptr[start : end + 1] - self.indptr[start]
            with reading_as(FORMAT):
                rows = sp.csr_array(
                    (*arrays, starts), (end - start, self.shape[1]), np.float64, True
                )
                rows.check_format()
            yield rows


def _plan_table(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[list[str], int]:
    """Return the header, and the rows in a batch."""
    if len(shape) != (1 if dtype.names else 2) or min(shape[1:], default=1) < 1:
        raise ValueError(f"The array has shape {shape}; it must have rows and columns.")
    check_width(width := len(dtype.names) if dtype.names else shape[1])
    row_size = dtype.itemsize * (1 if dtype.names else width)
    return list(dtype.names or numbered_names(width)), rows_per_batch(width, row_size)


def _batches(blocks: Iterator[Array]) -> Iterator[Batch]:
    start = 1
    for rows in blocks:
        columns = [rows[name] for name in rows.dtype.names] if rows.dtype.names else rows.T
        yield Batch(np.arange(start, start + len(rows)), list(map(array_column, columns)))
        start += len(rows)


def _open_sparse(path: Path, arrays: Any) -> Any:
    if arrays["format"].item() in ("csr", b"csr"):
        return _PackedRows(path, arrays)
    X = sp.load_npz(path)
    if hasattr(X, "check_format"):  # before any conversion, which trusts the indices
        X.check_format()
    X = sp.csr_array(X, dtype=np.float64)
    if X.ndim != 2:
        raise ValueError(f"its matrix has shape {X.shape}, and must have rows and columns.")
    return X


def _sparse_batches(X: Any, labels: ArrowArray) -> Iterator[Batch]:
    n_rows = X.shape[0]
    bounds = [*range(0, n_rows, rows_per_batch(1, 8 * int(X.indptr[-1]) / max(n_rows, 1))), n_rows]
    blocks = (X[a:b] for a, b in pairwise(bounds)) if sp.issparse(X) else X.blocks(bounds)
    for start, rows in zip(bounds, blocks, strict=False):
        lines = np.arange(rows.shape[0]) + start + 1
        batch_labels = _labels_at(labels, lines)
        yield Batch(lines, [pa.array(lines), batch_labels], rows, batch_labels)


def _labels_at(labels: ArrowArray, lines: Array) -> ArrowArray:
    if labels is None:
        return pa.nulls(len(lines), pa.large_string())
    return labels.slice(lines[0] - 1, len(lines))
