import os
import signal
import threading
from functools import partial

import dask
import joblib
import pytest
from batch.jobs import assert_fitted_as_alone, make_job
from distributed import Client, KilledWorker, LocalCluster, get_worker

import csfm
from csfm import fit_many


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 2, "memory_limit": "2GB"}
    with (
        # Dask gives a killed worker 15 seconds to come back, which a busy machine may need.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "120s"}),
        LocalCluster(host="127.0.0.1", dashboard_address=None, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_the_same_call_runs_on_a_cluster(client, tmp_path):
    jobs = [make_job(seed) for seed in range(20)]
    jobs[5] = (jobs[5][0], jobs[5][1], jobs[5][2][1:])
    jobs[6] = partial(print, threading.Lock())
    with joblib.parallel_config(backend="dask"):
        results = fit_many(jobs, checkpoint=tmp_path)
    assert "y has 59" in str(results[5])
    assert "pickle" in results[6].__notes__[0]
    for position in set(range(20)) - {5, 6}:
        assert_fitted_as_alone(results[position], jobs[position])
    assert len(list(tmp_path.iterdir())) == 18


def test_a_fit_gets_one_of_a_workers_threads_and_its_part_of_the_memory(client):
    class Probe(csfm.GMM):
        def _fit(self, context, data, seed):
            self.granted_ = context.n_threads, context.memory_limit
            self.worker_ = get_worker().address

    jobs = [(Probe(), make_job(0)[1])] * 8
    with joblib.parallel_config(backend="dask"):
        by_default, limited = fit_many(jobs), fit_many(jobs, memory_limit="100MB")
    assert {model.granted_ for model in by_default} == {(1, 500e6)}
    assert {model.granted_ for model in limited} == {(1, 25e6)}
    assert {model.worker_ for model in by_default} <= set(client.nthreads())


def test_a_job_that_the_scheduler_gives_up_fails_alone(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    jobs = [make_job(0), lambda: os.kill(os.getpid(), signal.SIGKILL), make_job(2)]
    with joblib.parallel_config(backend="dask"):
        results = fit_many(jobs)
    assert isinstance(results[1], KilledWorker)
    for position in (0, 2):
        assert_fitted_as_alone(results[position], jobs[position])
    client.wait_for_workers(2, timeout=60)


def test_losing_a_worker_loses_no_job(client, tmp_path):
    def kill_the_first_worker_to_run_it(mark=tmp_path / "killed"):
        if not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return make_job(4)

    jobs = [make_job(seed) for seed in range(12)]
    with joblib.parallel_config(backend="dask"):
        results = fit_many([*jobs[:4], kill_the_first_worker_to_run_it, *jobs[5:]])
    assert (tmp_path / "killed").exists()
    for model, job in zip(results, jobs, strict=True):
        assert_fitted_as_alone(model, job)
