"""Running tasks on threads, for as long as that keeps the cores busy."""

import itertools
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import replace
from typing import Any

from csfm._base import interruption, read_n_threads, single_threaded_blas
from csfm.batch._task import Outcome, Task

# Threads that run for less of their time than this are waiting for the GIL.
MIN_RUNNING_SHARE = 0.9
TRIAL_SECONDS = 0.02
# A shorter batch is not worth the memory of more processes.
MIN_SECONDS_FOR_PROCESSES = 0.25
# The fit of so many numbers is nearly all native, and they would be costly to send.
LARGE_SIZE = 100_000


def run_on_threads(
    tasks: Iterator[Task], n_workers: int, total: int | None, start_processes: Callable[[], object]
) -> Generator[tuple[Task, Outcome], None, Iterator[Task]]:
    """Yield finished tasks, and return those that are left for processes.

    Threads stop at the first job that may not be safe on one. If they turn out to wait for the
    GIL, the processes are started meanwhile, and the threads stop when those are ready.
    """
    threads = _Threads(n_workers, total)
    starting: Future[object] | None = None
    with single_threaded_blas(), threads.pool:
        try:
            for task in tasks:
                is_safe = _is_safe_on_a_thread(task.job)
                is_small = is_safe and not _has_many_numbers(task.job[1])
                if is_small and starting is None and threads.are_held_up():
                    starter = ThreadPoolExecutor(1)
                    starting = starter.submit(start_processes)
                    starter.shutdown(wait=False)
                if not is_safe or (is_small and starting and starting.done()):
                    tasks = itertools.chain([task], tasks)
                    break
                threads.submit(task)
                yield from threads.finish(until_left=n_workers)
            yield from threads.finish(until_left=0)
        except (KeyboardInterrupt, GeneratorExit, SystemExit):
            threads.interrupt()
            raise
    return tasks


class _Threads:
    def __init__(self, n_workers: int, total: int | None) -> None:
        self.pool = ThreadPoolExecutor(n_workers, "csfm-batch")
        self._n_workers, self._total = n_workers, total
        # The core's pool serves one fit at a time, so each may ask it for all the spare cores.
        self._threads_per_fit = max(1, read_n_threads(None) - (n_workers - 1))
        self._stop = threading.Event()
        self._running: dict[Future[tuple[Outcome, float, float]], Task] = {}
        self._cpu_seconds = self._wall_seconds = 0.0
        self._n_done = 0

    def submit(self, task: Task) -> None:
        self._running[self.pool.submit(copy_context().run, self._run, task)] = task

    def finish(self, until_left: int) -> Iterator[tuple[Task, Outcome]]:
        while len(self._running) > until_left:
            # On Windows, Ctrl-C does not end a wait that has no timeout.
            for future in wait(self._running, 0.1, FIRST_COMPLETED).done:
                outcome, cpu_seconds, wall_seconds = future.result()
                self._cpu_seconds += cpu_seconds
                self._wall_seconds += wall_seconds
                self._n_done += 1
                yield self._running.pop(future), outcome

    def are_held_up(self) -> bool:
        """Whether the fits wait for the GIL, in a batch that is long enough for that to matter."""
        elapsed = self._wall_seconds / self._n_workers
        if elapsed < TRIAL_SECONDS:
            return False
        expected = elapsed * (self._total or self._n_done) / self._n_done
        is_waiting = self._cpu_seconds < MIN_RUNNING_SHARE * self._wall_seconds
        return is_waiting and expected > MIN_SECONDS_FOR_PROCESSES

    def interrupt(self) -> None:
        self._stop.set()
        self.pool.shutdown(cancel_futures=True)

    def _run(self, task: Task) -> tuple[Outcome, float, float]:
        interruption.set(self._stop)
        cpu_start, start = time.thread_time(), time.perf_counter()
        outcome = replace(task, share=replace(task.share, n_threads=self._threads_per_fit)).run()
        return outcome, time.thread_time() - cpu_start, time.perf_counter() - start


def _is_safe_on_a_thread(job: Any) -> bool:
    """Whether the job runs only code that is known to be thread-safe, and not to crash."""
    return isinstance(job, list | tuple) and len(job) > 1 and _is_known(job[0])


def _is_known(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_known, value))
    if not hasattr(value, "fit"):
        return not callable(value)
    # A pretrained network has its own threads, and a tokenizer that threads cannot share.
    is_pretrained = any(getattr(value, name, None) for name in ("text_model", "image_model"))
    modules = "csfm.", "sklearn.pipeline", "sklearn.preprocessing."
    is_known = type(value).__module__.startswith(modules) and not is_pretrained
    return is_known and all(map(_is_known, vars(value).values()))


def _has_many_numbers(X: Any) -> bool:
    kind = getattr(getattr(X, "dtype", None), "kind", "O")
    return kind in "biuf" and X.size >= LARGE_SIZE
