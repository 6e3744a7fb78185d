"""The context in which a fit or a prediction runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm.auto import tqdm

from csfm._base.memory import read_memory_limit
from csfm._base.threads import read_n_threads, single_threaded_blas, stop_if_interrupted
from csfm._base.validation import check_choice
from csfm._native.ledger import attach
from csfm._native.runtime import INSTRUCTION_SETS, Context

# Plans may not depend on the thread count, so a tight limit caps the threads and their scratch.
BYTES_PER_THREAD = 8_000_000


def chosen_isa() -> str:
    isa = os.environ.get("CSFM_ISA") or INSTRUCTION_SETS[-1]
    check_choice("CSFM_ISA, on this processor,", isa, INSTRUCTION_SETS)
    return isa


@contextmanager
def open_context(estimator: Any, n_steps: int | None = None) -> Iterator[Context]:
    """Apply an estimator's n_threads and memory_limit, and hold BLAS to one thread.

    Given ``n_steps``, a verbose estimator shows a bar that follows ``Context.advance`` in Python
    and ``csfm_advance`` in C.
    """
    limit = read_memory_limit(estimator.memory_limit)
    n_threads = min(read_n_threads(estimator.n_threads), max(4, limit // BYTES_PER_THREAD))
    settings = n_threads, limit, chosen_isa()
    with single_threaded_blas():
        if n_steps is None or not estimator.verbose:
            yield attach(Context(*settings, stop_if_interrupted))
            return
        with tqdm(total=n_steps, desc=type(estimator).__name__) as bar:

            def show(done: int) -> None:
                stop_if_interrupted(done)
                bar.update(min(done, n_steps) - bar.n)

            yield attach(Context(*settings, show))
            bar.update(n_steps - bar.n)
