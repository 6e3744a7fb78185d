"""What this machine can do at best."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from bench.report import median_seconds


@cache
def peak_flops() -> float:
    """Float64 operations a second in a large matrix product, which BLAS runs near the peak."""
    square = np.ones((1500, 1500))
    with threadpool_limits(1):
        return 2 * 1500**3 / median_seconds(lambda: square @ square)[0]


@cache
def bandwidth() -> float:
    """Bytes a second read from an array too large for any cache."""
    values = np.ones(2**25)
    with threadpool_limits(1):
        return values.nbytes / median_seconds(lambda: values @ values)[0]


@cache
def seconds_a_random_word() -> float:
    """For 32 bits, from NumPy's quickest generator."""
    generator = np.random.SFC64(0)
    return median_seconds(lambda: generator.random_raw(2**15), repeats=101)[0] / 2**16


def side_by_side(*runs: Callable[[], object]) -> None:
    """Independent runs have no serial share, so they show what the cores themselves can gain."""
    with ThreadPoolExecutor(len(runs)) as pool:
        for future in [pool.submit(run) for run in runs]:
            future.result()


def share_of_limit(seconds: float, flops: float, nbytes: float, n_random_words: float) -> str:
    """Compare a time with the longer of what the arithmetic and the reading alone would take."""
    arithmetic = flops / peak_flops() + n_random_words * seconds_a_random_word()
    least = {"arithmetic": arithmetic, "bandwidth": nbytes / bandwidth()}
    binding = max(least, key=least.__getitem__)
    return f"{least[binding] / seconds:.0%} of {binding}"
