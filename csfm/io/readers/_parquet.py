"""Reading Parquet, and the metadata that a copy with more columns may keep."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from csfm.io._limits import check_width
from csfm.io._options import Options, format_of
from csfm.io._source import (
    IDENTIFIER,
    ArrowArray,
    Batch,
    Source,
    in_groups,
    join,
    reading_as,
    room_for_batches,
    rows_per_batch,
    text_bytes,
)
from csfm.io.readers._folders import list_files

# Their programs read only the columns that these list.
SCHEMA_KEYS = (b"org.apache.spark.sql.parquet.row.metadata", b"parquet.avro.schema", b"huggingface")
MAX_BUFFERED_BYTES = 2**21  # for all the columns
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
PAGE_BYTES = 2**20  # as most writers make them
SHORT_TEXT_BYTES = 1000  # Repeating texts of this length strains no batch.


def read_parquet(path: Path, options: Options) -> Source:
    if path.is_dir():
        return _read_folder(path, options)
    pa.array(pd.array([], "period[D]"))  # This has pandas tell Arrow of its periods and intervals.
    with reading_as("Parquet"):
        metadata = pq.read_metadata(path)
    check_width(metadata.num_columns)
    with reading_as("Parquet"):
        file = _open(path, metadata, _int96_unit(path, metadata))
        schema = file.schema_arrow
        indexes = (schema.pandas_metadata or {}).get("index_columns", [])
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        row_size = max((g.total_byte_size / max(g.num_rows, 1) for g in groups), default=0)
        longest_row = max(row_size, _longest_repeated(path, metadata))
        names, kept_metadata = schema.names, _metadata_for_output(schema)

    def parts() -> Iterator[Batch]:
        start, size = 1, rows_per_batch(len(schema), longest_row)
        with file:
            for columns in _read_columns(file, size):
                if n_rows := len(columns[0]):
                    yield Batch(np.arange(start, start + n_rows), columns)
                start += n_rows
        with reading_as("Parquet"):
            if start - 1 != metadata.num_rows:
                raise ValueError(f"it lists {metadata.num_rows:,} rows, and holds {start - 1:,}.")

    # Parts are as short as the longest texts demand, and are joined where those do not occur.
    n_parts = rows_per_batch(len(schema), row_size) // rows_per_batch(len(schema), longest_row)
    runs = in_groups(
        parts(), n_parts, lambda part: int(sum(np.sum(text_bytes(c)) for c in part.columns))
    )
    return Source(
        "table",
        "row",
        names,
        map(join, runs) if n_parts > 1 else parts(),
        left_out={name: IDENTIFIER for name in indexes if isinstance(name, str)},
        schema_metadata=kept_metadata,
    )


def _longest_repeated(path: Path, metadata: Any) -> int:
    """Return the most that a row may take in texts that the file stores, and counts, once."""
    # A chunk's own metadata would say which have a dictionary, but if it is damaged, asking pyarrow
    # for it aborts the process.
    longest = dict.fromkeys(names := _columns_stored_as("BYTE_ARRAY", metadata), 0)
    with pq.ParquetFile(
        path, metadata=metadata, read_dictionary=names, pre_buffer=False, buffer_size=PAGE_BYTES
    ) as file:
        for group in range(metadata.num_row_groups):
            if metadata.row_group(group).total_byte_size <= SHORT_TEXT_BYTES * len(names):
                continue
            for name in names:
                with suppress(ValueError):  # The delta encodings cannot be read as a dictionary.
                    first = next(_checked(file, 1, [group], [name]), None)
                    if first and first.num_columns and pa.types.is_dictionary(first[0].type):
                        length = np.max(text_bytes(first[0].dictionary), initial=longest[name])
                        longest[name] = int(length)
    return sum(longest.values())


def _columns_stored_as(physical_type: str, metadata: Any) -> list[str]:
    columns = map(metadata.schema.column, range(metadata.num_columns))
    return [column.path for column in columns if column.physical_type == physical_type]


def find_parts(folder: Path) -> list[Path]:
    """Return the Parquet files of a folder that holds little else, with part 9 before part 10."""
    # Spark keeps its notes and unfinished parts under names that begin with an underscore.
    paths = (p for p in list_files(folder) if p.suffix != ".md")
    files = [p for p in paths if not any(n[0] == "_" for n in p.relative_to(folder).parts)]
    parts = [path for path in files if format_of(path) == "parquet"]
    parts.sort(key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), path.as_posix()))
    return parts if 2 * len(parts) >= len(files) else []


def _read_folder(folder: Path, options: Options) -> Source:
    """Read the parts of one table. A subfolder such as year=2024 is a column, as in Hive."""
    if (folder / "_delta_log").exists():
        raise ValueError("A Delta table also holds its deleted rows. Export it as plain Parquet.")
    keys = {path: _hive_keys(path.relative_to(folder)) for path in find_parts(folder)}
    if not keys:
        raise ValueError("The folder holds no Parquet file.")
    first = read_parquet(next(iter(keys)), options)
    with reading_as("Parquet"):
        schema = pa.unify_schemas(list(map(pq.read_schema, keys)), promote_options="permissive")
    # They go first, so that the last column is the files' last.
    added = [k for k in {k: 0 for found in keys.values() for k in found} if k not in schema.names]

    def batches() -> Iterator[Batch]:
        start = 0
        for path, found in keys.items():
            part = read_parquet(path, options)
            values = [found.get(key) for key in added]
            for batch in part.batches:
                size, stored = len(batch.lines), dict(zip(part.header, batch.columns, strict=True))
                columns = [pa.repeat(pa.scalar(value, pa.large_string()), size) for value in values]
                with reading_as("Parquet"):
                    columns += [
                        stored[f.name].cast(f.type) if f.name in stored else pa.nulls(size, f.type)
                        for f in schema
                    ]
                yield Batch(np.arange(start, start := start + size) + 1, columns)

    return replace(first, header=added + schema.names, batches=batches())


def _hive_keys(path: Path) -> dict[str, str | None]:
    pairs = (map(unquote, name.split("=", 1)) for name in path.parts[:-1] if "=" in name)
    return {key: None if value == HIVE_NULL else value for key, value in pairs}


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
    if names := _columns_stored_as("INT96", metadata):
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
