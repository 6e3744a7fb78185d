"""The folder in which a batch keeps its finished models."""

import os
import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from csfm._base import CsfmWarning, DataWarning, FitWarning, collecting, warn
from csfm.batch._fingerprint import DIGEST_BYTES, fingerprint
from csfm.persistence import ModelFileError, load, write_model

_CATEGORIES = {category.__name__: category for category in (CsfmWarning, DataWarning, FitWarning)}


@dataclass(frozen=True)
class Checkpoint:
    """A folder of model files, each named by the digest of the job that gave it."""

    folder: str

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        # Workers outlive a call, and keep the working directory that they started in.
        folder = Path(folder).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        # Earlier releases put the job's position before the digest.
        for path in list(folder.glob(f"{'[0-9]' * 6}-{'[0-9a-f]' * 2 * DIGEST_BYTES}.csfm")):
            with suppress(OSError):
                path.rename(folder / path.name.partition("-")[2])
        return cls(str(folder))

    def fit(self, estimator: Any, X: Any, y: Any, **fit_params: Any) -> Any:
        """Return the saved model of this fit, or else fit the estimator and save it."""
        return self.resume_or_fit(estimator, (X, y), fit_params)[0]

    def resume_or_fit(
        self, estimator: Any, data: Sequence[Any], fit_params: Mapping[str, Any], repeat: int = 0
    ) -> tuple[Any, str | None]:
        """Return the model and the job's digest. ``repeat`` tells identical jobs apart."""
        try:
            digest = fingerprint(estimator, data, fit_params)
        except (pickle.PicklingError, TypeError) as error:
            _warn_unsaved(error)
            estimator.fit(*data, **fit_params)
            return estimator, None
        path = os.path.join(self.folder, f"{digest}-{repeat}.csfm" if repeat else f"{digest}.csfm")
        with suppress(FileNotFoundError, ModelFileError):
            return _resume(path), digest
        _fit_and_save(estimator, data, fit_params, path)
        return estimator, digest


def _resume(path: str) -> Any:
    model, metadata = load(path, return_metadata=True)
    for category, message in (metadata or {}).get("warnings", ()):
        warn(message, _CATEGORIES.get(category, UserWarning))
    return model


def _fit_and_save(
    estimator: Any, data: Sequence[Any], fit_params: Mapping[str, Any], path: str
) -> None:
    try:
        with collecting() as raised:
            estimator.fit(*data, **fit_params)
    finally:
        for category, message in raised:
            warn(message, category)
    kept = [[kind.__name__, message] for kind, message in raised if issubclass(kind, UserWarning)]
    try:
        # Waiting for the disk takes longer than a small fit. A file that a power cut damages fails
        # its checksums, and its job is fitted again.
        write_model(estimator, path, {"warnings": kept} if kept else None, sync=False)
    except (TypeError, OSError) as error:
        _warn_unsaved(error)


def _warn_unsaved(error: Exception) -> None:
    warn(f"The checkpoint lacks this model, which another run would fit again. {error}")
