"""Batches on a Dask cluster. Dask is imported by the caller, never here."""

import sys
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import joblib


class ClusterBackend(joblib.parallel.AutoBatchingMixin, joblib.ParallelBackendBase):
    """Stands in for joblib's Dask backend, and uses its client and settings.

    That one (as of joblib 1.6) waits for ever on a task that will not pickle, or that the
    scheduler gives up because it kills one worker after another.
    """

    supports_retrieve_callback = True

    def __init__(self, chosen: Any) -> None:
        super().__init__(nesting_level=0)
        self._chosen = chosen
        self._futures: WeakSet[Any] = WeakSet()

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, n_jobs)  # Given 1, joblib would run the tasks in this process.

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        settings = {"pure": False, **self._chosen.submit_kwargs}
        try:
            future = self._chosen.client.submit(_fit_batch, func, **settings)
            self._futures.add(future)
        except Exception as error:
            # This may be a callback's thread, where nobody would see the error.
            future = Future[Any]()
            future.set_exception(error)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        return future.result()

    def terminate(self) -> None:
        self.reset_batch_stats()

    def abort_everything(self, ensure_ready: bool = True) -> None:
        self._chosen.client.cancel(list(self._futures))

    def retrieval_context(self) -> Any:
        return self._chosen.retrieval_context()


def cluster_backend() -> ClusterBackend | None:
    """Return a backend if the caller has chosen Dask's with ``joblib.parallel_config``."""
    chosen = joblib.parallel.get_active_backend()[0]
    return ClusterBackend(chosen) if type(chosen).__name__ == "DaskDistributedBackend" else None


def current_worker() -> Any:
    """Return the Dask worker that runs this thread, or None."""
    if "distributed" in sys.modules:
        with suppress(ValueError):
            return sys.modules["distributed"].get_worker()
    return None


def _fit_batch(batch: Callable[[], Any]) -> Any:
    return batch()
