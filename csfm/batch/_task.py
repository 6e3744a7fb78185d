"""One job, as a worker runs it."""

import copy
import pickle
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib.externals.loky.backend.reduction import dumps
from sklearn import config_context

from csfm._base import collecting
from csfm.batch._shares import Share


@dataclass(frozen=True)
class Outcome:
    position: int
    result: Any  # what the work returned, or the exception that it raised
    warnings: list[tuple[type[Warning], str]]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle it whole. joblib would pickle each array apart, which takes half a small fit."""
        fields = self.position, self.result, self.warnings
        return _load_outcome, (bytes(dumps(fields, reducers={np.memmap: _reduce_as_array})),)


def _load_outcome(pickled: bytes) -> Outcome:
    return Outcome(*pickle.loads(pickled))


def _reduce_as_array(mapped: Any) -> Any:
    """joblib maps a job's large arrays from files that it will delete, and a model may hold one."""
    return np.asarray(mapped).__reduce__()


@dataclass(frozen=True)
class Task:
    position: int
    work: Callable[[Any], Any]
    job: Any
    share: Share
    sklearn_config: dict[str, Any]  # the caller's, which belongs to its thread

    def run(self) -> Outcome:
        with collecting() as raised:
            try:
                with config_context(**self.sklearn_config), self.share.applied():
                    result = self.work(self.job)
            except Exception as error:
                result = detached(error)
        return Outcome(self.position, result, list(dict.fromkeys(raised)))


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
