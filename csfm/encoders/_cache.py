"""Embeddings kept on disk, by model, revision and content."""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from csfm._base import Array, warn

SECONDS_TO_WAIT = 60  # for another process that is writing


def digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()


class EmbeddingCache:
    """One SQLite file for each model. If it cannot be used, that costs a warning and time."""

    def __init__(self, *identity: str) -> None:
        folder = Path(os.environ.get("CSFM_CACHE_DIR") or user_cache_path("csfm"))
        self.path = folder / f"{digest(repr(identity).encode()).hex()[:32]}.sqlite"

    def read(self, keys: Iterable[bytes]) -> dict[bytes, Array]:
        found = {}
        with self._warning_of_failure(), self._connect() as database:
            for key in keys:
                query = database.execute("SELECT vector FROM vectors WHERE key = ?", [key])
                if row := query.fetchone():
                    found[key] = np.frombuffer(row[0], "<f4")
        return found

    def write(self, vectors: Mapping[bytes, Array]) -> None:
        rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
        with self._warning_of_failure(), self._connect() as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        # Embeddings tell much about the texts, so only their owner may read them.
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=SECONDS_TO_WAIT)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)")
            yield database

    @contextmanager
    def _warning_of_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            warn(
                f"Embeddings are not cached, since {self.path} cannot be used: {error}. Delete it, "
                "or set CSFM_CACHE_DIR to another folder."
            )
