"""The project's file: one SQLite table, to which events are only added.

docs/project-format.md describes it.
"""

import base64
import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from csfm._base import Array
from csfm.persistence import creation_mode

APPLICATION_ID, VERSION = int.from_bytes(b"csfm"), 1
WAIT_SECONDS = 60
_TABLE = "events(id INTEGER PRIMARY KEY, time REAL, author TEXT, kind TEXT, fields TEXT)"


class Event(NamedTuple):
    id: int  # from 1, with no gap
    time: float
    author: str
    kind: str
    fields: str


@contextmanager
def transaction(path: Path, *, writes: bool) -> Iterator[sqlite3.Connection]:
    """Each has a connection of its own, so a file that was replaced meanwhile is the one opened."""
    if writes:
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, creation_mode()))
    try:
        with closing(
            sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None)
        ) as connection:
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            _check_format(connection, path, writes)
            yield connection
            connection.execute("COMMIT")
    except sqlite3.OperationalError as error:
        raise OSError(f"Cannot use the project {path}: {error}.") from None
    except sqlite3.DatabaseError as error:
        raise ValueError(f"{path} is damaged, or is no csfm project: {error}.") from None


def read_events(connection: sqlite3.Connection, first_id: int) -> list[Event]:
    query = "SELECT id, time, author, kind, fields FROM events WHERE id >= ? ORDER BY id"
    return list(map(Event._make, connection.execute(query, [first_id])))


def write_events(connection: sqlite3.Connection, events: Iterable[Event]) -> None:
    connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?)", events)


def _check_format(connection: sqlite3.Connection, path: Path, writes: bool) -> None:
    application, version, n_tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if n_tables == 0 and not writes:
        connection.execute(f"CREATE TEMP TABLE {_TABLE}")
    elif n_tables == 0:
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {VERSION}")
        connection.execute(f"CREATE TABLE {_TABLE}")
    elif application != APPLICATION_ID:
        raise ValueError(f"{path} is another program's database, and is left as it is.")
    elif version > VERSION:
        raise ValueError(f"{path} was written by a newer csfm. Upgrade csfm.")


def encode_fields(fields: dict[str, Any]) -> str:
    return json.dumps(fields, separators=(",", ":"), default=_pack)


def _pack(value: object) -> Any:
    if not isinstance(value, np.ndarray):
        raise ValueError(f"A class must be text or a whole number; got {value!r:.40}.")
    data = zlib.compress(value.astype("<i8").tobytes(), 0 if value.dtype == np.uint64 else 1)
    return {"size": len(value), "int64": base64.b64encode(data).decode()}


def unpack(field: Any) -> Array:
    """Return the integers of a list, or of a packed array."""
    if isinstance(field, list):
        return np.array(field, dtype=np.int64).reshape(len(field))
    data = zlib.decompressobj().decompress(base64.b64decode(field["int64"]), 8 * field["size"] + 1)
    return np.frombuffer(data, "<i8").astype(np.int64)
