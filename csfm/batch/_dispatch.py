"""Running tasks on threads where those serve, and otherwise through joblib."""

import gc
import os
import threading
from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain
from typing import Any

import joblib

from csfm._base import end_with_parent
from csfm.batch._cluster import cluster_backend
from csfm.batch._task import Outcome, Task, detached
from csfm.batch._threads import run_on_threads


class _Feed:
    """Hands tasks to joblib, which draws them from its own threads, and knows which are out."""

    def __init__(self, tasks: Iterator[Task]) -> None:
        self.unfinished: dict[int, Task] = {}
        self.error: Exception | None = None  # raised by the caller's iterable
        self._tasks = tasks
        self._lock = threading.Lock()
        self._is_open = True

    def __iter__(self) -> Iterator[Any]:
        while task := self._next():
            yield joblib.delayed(Task.run)(task)

    def close(self) -> None:
        with self._lock:
            self._is_open = False

    def _next(self) -> Task | None:
        with self._lock:
            try:
                task = next(self._tasks, None) if self._is_open else None
            except Exception as error:
                self.error = error
                return None
            if task is not None:
                self.unfinished[task.position] = task
            return task


def run_all(
    tasks: Iterator[Task], n_workers: int, total: int | None
) -> Generator[tuple[Task, Outcome], None, None]:
    """Yield each task with its outcome, in any order."""
    active = joblib.parallel.get_active_backend()[0]
    backend: Any = cluster_backend()
    if backend is None and not active.supports_return_generator:
        backend = "loky"  # instead of "multiprocessing", which hangs if a worker dies
    if n_workers > 1 and not _has_caller_chosen_a_backend():
        tasks = yield from run_on_threads(tasks, n_workers, total, partial(_start_all, n_workers))
    if (first := next(tasks, None)) is not None:
        yield from _run_in_joblib(chain([first], tasks), n_workers, backend)


def _has_caller_chosen_a_backend() -> bool:
    # A preference changes joblib's backend only if the caller has chosen none.
    usual, preferred = (joblib.parallel.get_active_backend(*p)[0] for p in ([], ["threads"]))
    return not type(usual).__name__ == "LokyBackend" != type(preferred).__name__


def _run_in_joblib(
    tasks: Iterator[Task], n_workers: int, backend: Any, batch_size: int | str = "auto"
) -> Iterator[tuple[Task, Outcome]]:
    """A task that breaks its worker fails alone. A backend of None is joblib's active one."""
    is_done = False
    while not is_done:
        feed = _Feed(tasks)
        parallel = _parallel(
            n_workers, backend, return_as="generator_unordered", batch_size=batch_size
        )
        try:
            for outcome in parallel(feed):
                yield feed.unfinished.pop(outcome.position), outcome
            is_done = True
        except Exception:
            # A worker died, or something would not pickle. joblib then drops every task that is
            # out, without saying which was at fault.
            feed.close()
            suspects = feed.unfinished.values()
            if not suspects:
                raise
            if batch_size == 1 or len(suspects) <= 4 * n_workers:
                yield from ((task, _run_alone(task, n_workers, backend)) for task in suspects)
            else:
                yield from _run_in_joblib(iter(suspects), n_workers, backend, batch_size=1)
        if feed.error is not None:
            raise feed.error


def _parallel(n_workers: int, backend: Any, **settings: Any) -> Any:
    """Left to themselves, joblib's worker processes outlive a caller that is killed."""
    active = joblib.parallel.get_active_backend()[0]
    is_loky = backend == "loky" or (backend is None and type(active).__name__ == "LokyBackend")
    if is_loky:
        chosen = getattr(active, "backend_kwargs", {})  # from joblib.parallel_config
        starting = os.getpid(), chosen.get("initializer"), chosen.get("initargs", ())
        settings |= {"initializer": _start_worker, "initargs": starting}
    return joblib.Parallel(n_workers, backend, **settings)


def _start_all(n_workers: int) -> None:
    _parallel(n_workers, None)(joblib.delayed(int)() for _ in range(n_workers))


def _start_worker(parent: int, initializer: Any, arguments: tuple[Any, ...]) -> None:
    end_with_parent(parent)
    gc.freeze()  # A worker may collect every second, and need not look at the libraries each time.
    if initializer is not None:
        initializer(*arguments)


def _run_alone(task: Task, n_workers: int, backend: Any) -> Outcome:
    try:
        outcome: Outcome = _parallel(n_workers, backend)([joblib.delayed(Task.run)(task)])[0]
    except Exception as error:
        return Outcome(task.position, detached(error), [])
    return outcome
