"""How many threads csfm uses, and holding BLAS to one while it works."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from importlib.metadata import version
from typing import Any, TypeVar

import joblib
import threadpoolctl

from csfm._base.validation import check_integer

Item = TypeVar("Item")
Result = TypeVar("Result")

# What n_threads=None means, if not the environment's count. Like OpenMP's, it is for one thread.
default_threads: ContextVar[int | None] = ContextVar("default_threads", default=None)
# fit_many lowers this for everything that a job runs.
thread_share: ContextVar[int] = ContextVar("thread_share", default=1024)
# Only the main thread gets Ctrl-C, so fit_many passes it on to its other threads by this.
interruption: ContextVar[threading.Event | None] = ContextVar("interruption", default=None)


class PoolController(threadpoolctl.LibController):
    """Lets ``threadpoolctl.threadpool_limits`` set what ``n_threads=None`` means."""

    user_api = internal_api = "csfm"
    filename_prefixes = ("runtime.",)
    check_symbols = ("csfm_pool_marker",)

    def get_num_threads(self) -> int:
        return default_threads.get() or _threads_from_environment()

    def set_num_threads(self, num_threads: int) -> None:
        # Leaving a limit's block restores the default, which must go on following the environment.
        is_default = num_threads == _threads_from_environment()
        default_threads.set(None if is_default else max(1, num_threads))

    def get_version(self) -> str:
        return _version()


threadpoolctl.register(PoolController)


def read_n_threads(n_threads: object) -> int:
    if n_threads is None or (isinstance(n_threads, int) and n_threads == -1):
        return min(default_threads.get() or _threads_from_environment(), thread_share.get())
    return min(check_integer("n_threads", n_threads, 1, 1024), thread_share.get())


def single_threaded_blas() -> AbstractContextManager[object]:
    """Hold BLAS to one thread, since its results vary with the count."""
    blas = _blas_libraries()
    # The count belongs to the process. A fit that found another thread's 1 and put it back at its
    # own end could leave it so for good.
    if all(library.num_threads == 1 for library in blas.lib_controllers):
        return nullcontext()
    limiter: AbstractContextManager[object] = blas.limit(limits=1)
    return limiter


def stop_if_interrupted(steps_done: int) -> None:
    """Serve as a Context's ``on_progress``, which the core calls every 50 ms."""
    if (event := interruption.get()) is not None and event.is_set():
        raise KeyboardInterrupt


def map_in_threads(
    n_threads: int, function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """For work in libraries that release the GIL. It is counted in the caller's memory ledger."""
    if min(n_threads, len(items)) < 2:
        return list(map(function, items))
    contexts = [copy_context() for _ in items]
    with ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(lambda context, item: context.run(function, item), contexts, items))


def _threads_from_environment() -> int:
    setting = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(setting) if setting.isdigit() and int(setting) > 0 else _usable_cores()


@cache
def _usable_cores() -> int:
    return int(joblib.cpu_count())


@cache
def _version() -> str:
    return version("csfm")


@cache
def _blas_libraries() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")
