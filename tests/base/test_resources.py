import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
import threadpoolctl

import csfm
from csfm._base.memory import first_that_fits, read_memory_limit
from csfm._base.system import cgroup_limits
from csfm._base.threads import read_n_threads, single_threaded_blas, thread_share
from csfm._native.runtime import Rows


@pytest.mark.parametrize(
    ("limit", "nbytes"), [(1000, 1000), (1e6, 10**6), ("512MB", 512 * 10**6), ("1.5 gib", 3 << 29)]
)
def test_memory_limits(limit, nbytes):
    assert read_memory_limit(limit) == nbytes


@pytest.mark.parametrize("limit", ["lots", "", -1, 0, np.nan, True, [1]])
def test_bad_memory_limits(limit):
    with pytest.raises(ValueError, match="memory_limit"):
        read_memory_limit(limit)


def test_a_limit_too_small_names_the_least():
    plans = [csfm.Plan("large", 900, 1), csfm.Plan("small", 300, 1)]
    assert first_that_fits(plans, 500).strategy == "small"
    with pytest.raises(csfm.MemoryLimitError, match="at least 300") as caught:
        first_that_fits(plans, 299)
    assert pickle.loads(pickle.dumps(caught.value)).required == 300


def test_default_threads_follow_the_environment_and_threadpoolctl(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert read_n_threads(None) == 7
    with threadpoolctl.threadpool_limits(3):
        assert (read_n_threads(None), read_n_threads(5)) == (3, 5)
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert read_n_threads(None) == 4


def blas_threads():
    libraries = threadpoolctl.ThreadpoolController().select(user_api="blas")
    return {library["num_threads"] for library in libraries.info()}


def test_blas_stays_on_one_thread_until_the_outer_block_ends():
    with threadpoolctl.threadpool_limits(2, user_api="blas"):
        with single_threaded_blas():
            with single_threaded_blas():
                pass
            assert blas_threads() == {1}
        assert blas_threads() == {2}


def test_blas_is_restored_when_two_threads_fits_overlap():
    with threadpoolctl.threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(1) as other:
        with single_threaded_blas():
            later = other.submit(single_threaded_blas).result()
            other.submit(later.__enter__).result()
        other.submit(later.__exit__, None, None, None).result()
        assert blas_threads() == {2}


def test_one_threads_limit_on_csfm_is_not_anothers(monkeypatch):
    def limit_inside_a_job():
        thread_share.set(2)
        with threadpoolctl.threadpool_limits(1, user_api="blas"):
            pass

    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    with ThreadPoolExecutor(1) as other:
        with threadpoolctl.threadpool_limits(3, user_api="csfm"):
            assert other.submit(read_n_threads, None).result() == 7
        other.submit(limit_inside_a_job).result()
    assert read_n_threads(None) == 7


@pytest.mark.parametrize(
    ("groups", "root", "kind", "limits"),
    [
        ("0::/jobs/7", "/", "cgroup2 cgroup2 rw", [300, 900]),
        ("0::/host/jobs/7", "/host", "cgroup2 none rw", [300, 900]),
        ("0::/elsewhere", "/host", "cgroup2 none rw", [900]),
        ("4:cpu,memory:/jobs/7\n0::/", "/", "cgroup cgroup rw,cpu,memory", [200]),
        ("4:memory:/jobs/7", "/", "cgroup cgroup rw,cpu", []),
    ],
)
def test_the_limits_of_nested_control_groups(tmp_path, groups, root, kind, limits):
    files = {
        "cgroup": groups,
        "mountinfo": f"40 36 0:36 {root} {tmp_path / 'tree'} rw shared:9 - {kind}",
        "tree/memory.max": "900",
        "tree/jobs/memory.max": "300",
        "tree/jobs/7/memory.max": "max",
        "tree/jobs/7/memory.limit_in_bytes": "200",
    }
    (tmp_path / "tree/jobs/7").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert list(cgroup_limits(tmp_path)) == limits
    assert list(cgroup_limits(tmp_path / "no such process")) == []


@pytest.mark.parametrize(("field", "value"), [("indices", 3), ("indices", -1), ("indptr", 9)])
def test_damaged_sparse_indices_are_refused(field, value):
    X = sp.csr_array(np.eye(3))
    getattr(X, field)[1] = value
    with pytest.raises(ValueError, match="damaged"):
        Rows(X)
