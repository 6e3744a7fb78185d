"""X as a project tells its rows apart, and as a model file holds it."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from csfm._base import Indices, Mask
from csfm.encoders import count_rows
from csfm.project import Table


def table_of(X: Any, kinds: Sequence[str], ids: Any) -> Table:
    """``kinds`` are those of the columns, if X is a table."""
    n_rows = count_rows(X)
    if ids is not None and (np.ndim(ids) != 1 or len(ids) != n_rows):
        raise ValueError(f"ids must hold one value for each of the {n_rows:,} rows of X.")
    if hasattr(X, "columns"):
        names = [" ".join(str(name).split()) for name in X.columns]
        cells = [X.iloc[:, column] for column in range(X.shape[1])]
    elif isinstance(X, list) or sp.issparse(X) or X.dtype.kind in "biuf":
        names, cells, kinds = ["X"], [X], kinds if isinstance(X, list) else ()
    else:
        names, cells = [f"column {column + 1}" for column in range(X.shape[1])], list(X.T)
    columns = dict(zip(number_repeats(names), cells, strict=True))

    def named(kind: str) -> list[str]:
        return [name for name, other in zip(columns, kinds, strict=False) if other == kind]

    identifiers = named("identifier")
    found = columns[identifiers[0]] if identifiers else None
    return Table(
        n_rows,
        columns,
        ids=found if ids is None else ids,
        are_ids_given=ids is not None,
        images=named("image"),
        ignored=named("ignored"),
        unused=[*identifiers, *(name for name in columns if name == getattr(ids, "name", None))],
    )


def has_no_word(X: Any, names: Sequence[str], rows: Indices) -> Mask:
    """Whether these rows have no letter and no digit in the named columns."""
    if not (isinstance(X, list) or hasattr(X, "columns")):
        return np.full(len(rows), False)
    cells = pd.DataFrame({"X": [X[row] for row in rows]}) if isinstance(X, list) else X.iloc[rows]
    is_blank = np.full(len(rows), True)
    for name, column in cells.items():
        if " ".join(str(name).split()) in names and is_blank.any():
            has_word = np.array([bool(re.search(r"\w", str(cell))) for cell in column], bool)
            is_blank &= column.isna().to_numpy() | ~has_word
    return is_blank


def number_repeats(names: Sequence[str]) -> list[str]:
    seen: dict[str, int] = {}
    for name in names:
        seen[name if name not in seen else f"{name}\t{len(seen)}"] = 0
    return list(seen)


def export_rows(X: Any) -> Any:
    """A data frame becomes the bytes of an Arrow stream, which keeps its columns' types."""
    if isinstance(X, list):
        return [os.fspath(row) if isinstance(row, os.PathLike) else row for row in X]
    if not hasattr(X, "columns"):
        return X
    try:
        table = pa.Table.from_pandas(X) if hasattr(X, "iloc") else pa.table(X)
    except pa.ArrowException as error:
        raise TypeError(
            f"Cannot save X, whose columns must each have one type; use pickle. {error}"
        ) from None
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return {"arrow": np.frombuffer(sink.getvalue(), dtype=np.uint8)}


def import_rows(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return stored
    table = pa.ipc.open_stream(stored["arrow"].tobytes()).read_all()
    table.validate(full=True)  # Arrow trusts a stream's offsets.
    return table.to_pandas()
