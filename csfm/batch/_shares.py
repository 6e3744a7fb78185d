"""Each fit's part of the cores and of the memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from csfm._base import (
    default_threads,
    memory_share,
    read_memory_limit,
    read_n_threads,
    thread_share,
)
from csfm.batch._cluster import current_worker


@dataclass(frozen=True)
class Share:
    n_workers: int
    n_threads: int
    nbytes: int | None  # None leaves it to the machine that runs the fit

    @classmethod
    def among(cls, n_workers: int, memory_limit: int | None) -> Self:
        nbytes = None if memory_limit is None else max(1, memory_limit // n_workers)
        return cls(n_workers, max(1, read_n_threads(None) // n_workers), nbytes)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Hold every csfm estimator that this thread runs to the share."""
        n_threads, nbytes = self._here()
        threads, memory = thread_share.set(n_threads), memory_share.set(nbytes)
        default = default_threads.set(n_threads)
        try:
            yield
        finally:
            default_threads.reset(default)
            thread_share.reset(threads)
            memory_share.reset(memory)

    def _here(self) -> tuple[int, int]:
        """Return the threads and bytes for one fit in this process."""
        worker = current_worker()
        if worker is None:
            return self.n_threads, self.nbytes or read_memory_limit(None) // self.n_workers
        # Dask runs one task on each of a worker's threads.
        half = (worker.memory_manager.memory_limit or 0) // 2 or read_memory_limit(None)
        return 1, self.nbytes or half // worker.state.nthreads
