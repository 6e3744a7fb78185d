"""One job, as a worker runs it."""

import copy
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from sklearn import config_context
from sklearn.base import clone

from csfm.batch._checkpoint import Checkpoint
from csfm.batch._shares import Share

Job: TypeAlias = Sequence[Any] | Callable[[], Sequence[Any]]


@dataclass(frozen=True)
class Outcome:
    position: int
    result: Any  # the fitted estimator, or an exception
    why_unsaved: str = ""


@dataclass(frozen=True)
class Task:
    position: int
    job: Job
    share: Share
    checkpoint: Checkpoint | None
    sklearn_config: dict[str, Any]  # the caller's, which belongs to its thread

    def run(self) -> Outcome:
        try:
            with config_context(**self.sklearn_config):
                estimator, data = _unpack(self.job() if callable(self.job) else self.job)
                if self.checkpoint is None:
                    return Outcome(self.position, self._fit(estimator, data))
                return self._resume_or_fit(self.checkpoint, estimator, data)
        except Exception as error:
            return Outcome(self.position, detached(error))

    def _fit(self, estimator: Any, data: Sequence[Any]) -> Any:
        weights = {"sample_weight": data[2]} if len(data) == 3 else {}
        with self.share.applied():
            estimator.fit(*data[:2], **weights)
        return estimator

    def _resume_or_fit(
        self, checkpoint: Checkpoint, estimator: Any, data: Sequence[Any]
    ) -> Outcome:
        path = checkpoint.path_of(self.position, estimator, data)
        if (model := checkpoint.resume(path)) is not None:
            return Outcome(self.position, model)
        model = self._fit(estimator, data)
        try:
            checkpoint.keep(path, model)
        except (TypeError, OSError) as error:
            return Outcome(self.position, model, why_unsaved=str(error))
        return Outcome(self.position, model)


def detached(error: Exception) -> Exception:
    """Return a copy whose traceback is a note: frames would keep the job's data alive."""
    try:
        twin = copy.copy(error)
    except Exception:  # It cannot be rebuilt from its args, so it could not be unpickled either.
        twin = RuntimeError(f"{type(error).__name__}: {error}")
    # Once Dask is imported, a copy comes with these.
    twin.__traceback__ = twin.__context__ = twin.__cause__ = None
    twin.__notes__ = ["".join(traceback.format_exception(error)).rstrip()]
    return twin


def _unpack(job: object) -> tuple[Any, Sequence[Any]]:
    match job:
        case [estimator, *data] if hasattr(estimator, "fit") and 1 <= len(data) <= 3:
            return clone(estimator), data
    raise TypeError(
        f"A job must be (estimator, X, y), or a function that returns that; got {job!r:.60}."
    )
