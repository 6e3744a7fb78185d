"""Reading Parquet, and the metadata that a copy with more columns may keep."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from csfm.io._limits import check_width
from csfm.io._options import Options
from csfm.io._source import (
    IDENTIFIER,
    ArrowArray,
    Batch,
    Source,
    reading_as,
    room_for_batches,
    rows_per_batch,
)

# Their programs read only the columns that these list.
SCHEMA_KEYS = (b"org.apache.spark.sql.parquet.row.metadata", b"parquet.avro.schema", b"huggingface")
MAX_BUFFERED_BYTES = 2**21  # for all the columns
PAGE_BYTES = 2**20  # as most writers make them


def read_parquet(path: Path, options: Options) -> Source:
    with reading_as("Parquet"):
        metadata = pq.read_metadata(path)
    check_width(metadata.num_columns)
    with reading_as("Parquet"):
        file = _open(path, metadata, _int96_unit(path, metadata))
        schema = file.schema_arrow
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        row_size = max((g.total_byte_size / max(g.num_rows, 1) for g in groups), default=0)
        names, kept_metadata = schema.names, _metadata_for_output(schema)

    def batches() -> Iterator[Batch]:
        start, size = 1, rows_per_batch(len(schema), row_size)
        with file:
            for columns in _read_columns(file, size):
                if n_rows := len(columns[0]):
                    yield Batch(np.arange(start, start + n_rows), columns)
                start += n_rows
        with reading_as("Parquet"):
            if start - 1 != metadata.num_rows:
                raise ValueError(f"it lists {metadata.num_rows:,} rows, and holds {start - 1:,}.")

    return Source(
        "table",
        "row",
        names,
        batches(),
        left_out={name: IDENTIFIER for name in indexes if isinstance(name, str)},
        schema_metadata=kept_metadata,
    )


def _read_columns(file: Any, size: int) -> Iterator[list[ArrowArray]]:
    """Yield each batch's columns. Arrow holds some pages of every column that it is reading."""
    names, metadata = file.schema_arrow.names, file.metadata
    groups = range(metadata.num_row_groups)
    largest = max((metadata.row_group(group).total_byte_size for group in groups), default=0)
    column_cost = 3 * min(PAGE_BYTES, largest / max(len(names), 1))
    if len(names) * column_cost <= room_for_batches() / 2 or len(set(names)) < len(names):
        yield from (rows.columns for rows in _checked(file, size) if names)
        return
    width = max(1, int(room_for_batches() / 2 / column_cost))
    bands = [names[start : start + width] for start in range(0, len(names), width)]
    for group in groups:
        with TemporaryFile() as spill:
            starts = [
                [_append(spill, rows) for rows in _checked(file, size, [group], band)]
                for band in bands
            ]
            with reading_as("Parquet"):
                for offsets in zip(*starts, strict=True):
                    columns = [column for offset in offsets for column in _read_at(spill, offset)]
                    yield pa.record_batch(columns, names).columns  # It compares their lengths.


def _checked(file: Any, size: int, groups: Any = None, names: Any = None) -> Iterator[Any]:
    with reading_as("Parquet"):
        # Each thread would keep its own freed memory.
        for rows in file.iter_batches(size, groups, names, use_threads=False):
            rows.validate(full=True)  # Arrow's functions trust offsets, indices and UTF-8.
            yield rows


def _append(spill: IO[bytes], rows: Any) -> int:
    offset, packed = spill.tell(), pa.BufferOutputStream()
    with pa.ipc.new_stream(packed, rows.schema) as writer:
        writer.write_batch(rows)
    spill.write(packed.getvalue())
    return offset


def _read_at(spill: IO[bytes], offset: int) -> list[ArrowArray]:
    spill.seek(offset)
    return list(pa.ipc.open_stream(spill).read_next_batch().columns)


def _open(path: Path, metadata: Any, int96_unit: str) -> Any:
    return pq.ParquetFile(
        path,
        metadata=metadata,
        # Otherwise a whole row group is held, which may be the whole file.
        pre_buffer=False,
        buffer_size=max(4096, min(2**20, MAX_BUFFERED_BYTES // max(metadata.num_columns, 1))),
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def _int96_unit(path: Path, metadata: Any) -> str:
    """Return nanoseconds, unless a time lies outside 1677 to 2262, where they wrap around."""
    columns = map(metadata.schema.column, range(metadata.num_columns))
    if names := [column.path for column in columns if column.physical_type == "INT96"]:
        with _open(path, metadata, "ms") as file:
            for rows in file.iter_batches(rows_per_batch(len(names)), columns=names):
                if any(map(_is_beyond_nanoseconds, rows.columns)):
                    return "us"
    return "ns"


def _is_beyond_nanoseconds(times: Any) -> bool:
    if not pa.types.is_timestamp(times.type):  # They are inside a list or a structure.
        return True
    return (pc.max(pc.abs(times.cast(pa.int64()))).as_py() or 0) >= 2**63 // 10**6


def _metadata_for_output(schema: Any) -> dict[bytes, bytes]:
    kept = {key: value for key, value in (schema.metadata or {}).items() if key not in SCHEMA_KEYS}
    if described := schema.pandas_metadata:
        # pandas would turn every name back into a number, a date or a tuple, "predicted" too.
        kept[b"pandas"] = json.dumps(described | {"column_indexes": []}).encode()
    return kept
