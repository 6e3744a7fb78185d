"""The folder in which a batch keeps its finished models."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from csfm.batch._fingerprint import fingerprint
from csfm.persistence import ModelFileError, load
from csfm.persistence._storage import write_model


@dataclass(frozen=True)
class Checkpoint:
    folder: str

    def path_of(self, position: int, estimator: Any, data: Sequence[Any]) -> str:
        return self._path(position, fingerprint(estimator, data))

    def resume(self, path: str) -> Any:
        """Return the job's saved model, or None."""
        return _load(path)

    def keep(self, path: str, model: Any) -> None:
        # Waiting for the disk takes longer than a small fit. A file that a power cut damages fails
        # its checksums, and its job is fitted again.
        write_model(model, path, metadata=None, sync=False)

    def _path(self, position: int, digest: str) -> str:
        return os.path.join(self.folder, f"{position:06d}-{digest}.csfm")


def open_checkpoint(name: str | os.PathLike[str]) -> Checkpoint:
    # Workers outlive a call, and keep the working directory that they started in.
    folder = Path(name).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return Checkpoint(str(folder))


def _load(path: str) -> Any:
    with suppress(FileNotFoundError, ModelFileError):
        return load(path)
    return None
