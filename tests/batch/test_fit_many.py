import _thread
import os
import signal
import threading
import time
import warnings
import weakref
from functools import partial

import joblib
import numpy as np
import pytest
import sklearn
from batch.jobs import assert_fitted_as_alone, make_hasty_job, make_job
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

import csfm
from csfm import fit_many
from csfm._base import open_context
from csfm.batch import _threads


@pytest.mark.parametrize(("backend", "n_jobs"), [("loky", 1), ("loky", 2), ("threading", 2)])
def test_results_come_in_order_and_a_bad_job_fails_alone(backend, n_jobs):
    jobs = [make_job(seed) for seed in range(12)]
    jobs[3] = (*jobs[3][:2], jobs[3][2][:-1])
    jobs[7] = "not a job"
    with joblib.parallel_config(backend=backend):
        results = fit_many(iter(jobs), n_jobs=n_jobs)
    assert isinstance(results[3], ValueError)
    assert "60 rows but y has 59" in str(results[3])
    assert "in find_unlabeled" in results[3].__notes__[0]
    assert isinstance(results[7], TypeError)
    for position in set(range(12)) - {3, 7}:
        assert_fitted_as_alone(results[position], jobs[position])
        assert not hasattr(jobs[position][0], "classes_")


@pytest.mark.parametrize(
    "config", [{"backend": "loky"}, {"backend": "multiprocessing"}, {"require": "sharedmem"}]
)
def test_jobs_run_under_the_callers_configuration(config):
    _, X, y = make_job(0)
    jobs = [(make_pipeline(StandardScaler(), csfm.GMM(2)), X, y)] * 2
    with joblib.parallel_config(**config), sklearn.config_context(transform_output="pandas"):
        results = fit_many(jobs, n_jobs=2)
    assert [result[-1].feature_names_in_.tolist() for result in results] == [["x0", "x1"]] * 2


def test_each_form_of_job():
    estimator, X, y = make_job(0)
    weights = np.linspace(0.1, 5, len(y))
    jobs = [(csfm.GMM(2), X), (estimator, X, y, weights), lambda: (estimator, X, y), lambda: 1 / 0]
    mixture, weighted, lazy, failure = fit_many(jobs, n_jobs=1)
    assert mixture.means_.shape == (2, 2)
    np.testing.assert_array_equal(weighted.coef_, clone(estimator).fit(X, y, weights).coef_)
    assert_fitted_as_alone(lazy, (estimator, X, y))
    assert isinstance(failure, ZeroDivisionError)
    assert fit_many([]) == []


def test_a_job_that_kills_its_worker_or_will_not_pickle_fails_alone():
    class Picky(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def be_picky():
        raise Picky(1, 2)

    jobs = [make_job(seed) for seed in range(16)]
    jobs[2] = lambda: os.kill(os.getpid(), signal.SIGKILL)
    jobs[3] = be_picky
    jobs[4] = partial(print, threading.Lock())
    results = fit_many(iter(jobs), n_jobs=2)
    assert "unexpectedly terminated" in str(results[2])
    assert str(results[3]) == "Picky: 1 and 2"
    assert "pickle" in str(results[4])
    for position in set(range(16)) - {2, 3, 4}:
        assert_fitted_as_alone(results[position], jobs[position])


def test_a_model_that_holds_a_large_x_comes_back_with_a_plain_copy():
    class Keeper(BaseEstimator):
        def fit(self, X):
            self.X_, self.was_mapped_ = X, isinstance(X, np.memmap)

    X = np.random.default_rng(0).normal(size=(50_000, 4))
    for model in fit_many([(Keeper(), X)] * 2, n_jobs=2):
        assert model.was_mapped_
        assert type(model.X_) is np.ndarray
        np.testing.assert_array_equal(model.X_, X)


def test_named_jobs_give_named_results():
    jobs = {"north": make_job(0), ("south", 2): make_job(1), "west": None}
    results = fit_many(jobs, n_jobs=2)
    assert list(results) == list(jobs)
    assert isinstance(results.pop("west"), TypeError)
    for name, model in results.items():
        assert_fitted_as_alone(model, jobs[name])
    assert fit_many({}) == {}


@pytest.fixture
def fits(monkeypatch):
    """The thread and the X of each GMM that is fitted in this process."""
    seen, fit = [], csfm.GMM.fit

    def recorded_fit(self, X, y=None):
        seen.append((threading.current_thread(), X))
        return fit(self, X)

    monkeypatch.setattr(csfm.GMM, "fit", recorded_fit)
    return seen


def test_large_fits_run_on_threads_with_the_callers_own_arrays(fits, monkeypatch):
    monkeypatch.setattr(_threads._Threads, "are_held_up", lambda self: True)
    X = np.random.default_rng(0).normal(size=(10_000, 10))
    fit_many(((csfm.GMM(2, random_state=seed), X) for seed in range(6)), n_jobs=2)
    assert [data is X for _, data in fits] == [True] * 6
    assert len({thread for thread, _ in fits} - {threading.main_thread()}) == 2


def test_fits_that_wait_for_the_gil_move_to_processes(fits, monkeypatch):
    monkeypatch.setattr(_threads._Threads, "are_held_up", lambda self: True)
    X, n_jobs = make_job(0)[1], 0

    def jobs():
        nonlocal n_jobs
        while n_jobs - len(fits) < 10:  # until some have been fitted elsewhere
            yield csfm.GMM(2, random_state=n_jobs), X
            n_jobs += 1
            time.sleep(0.02)

    models = fit_many(jobs(), n_jobs=2)
    assert [model.random_state for model in models] == list(range(n_jobs))
    assert 0 < len(fits) < n_jobs


@pytest.mark.parametrize(
    ("estimator", "is_safe"),
    [
        (make_pipeline(StandardScaler(), csfm.SFMClassifier(csfm.GMM())), True),
        (csfm.EfficientMarginClassifier(LogisticRegression()), False),
        (make_pipeline(FunctionTransformer(abs), csfm.GMM()), False),
        (csfm.AutoClassifier(text_model="folder"), False),
    ],
)
def test_only_known_code_runs_on_threads(estimator, is_safe):
    assert _threads._is_safe_on_a_thread((estimator, None, None)) == is_safe


def test_ctrl_c_stops_the_threads(request):
    # A shell starts a job in the background with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(partial(signal.signal, signal.SIGINT, before))
    endless = csfm.GMM(max_iter=2**31 - 1, tol=0), make_job(0)[1]
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        fit_many([endless] * 4, n_jobs=2)
    assert not any(thread.name.startswith("csfm-batch") for thread in threading.enumerate())


@pytest.mark.parametrize(("n_jobs", "form"), [(1, tuple), (2, tuple), (2, partial(partial, tuple))])
def test_a_jobs_warnings_come_back_with_its_name(n_jobs, form):
    jobs = {"calm": form(make_job(0)), "hasty": form(make_hasty_job())}
    with pytest.warns(csfm.FitWarning, match="^Job 'hasty': ") as caught:
        fit_many(jobs, n_jobs=n_jobs)
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        results = fit_many(jobs, n_jobs=n_jobs)
    assert isinstance(results["hasty"], csfm.FitWarning)
    assert_fitted_as_alone(results["calm"], make_job(0))


def test_other_libraries_warnings_come_back_too():
    _, X, y = make_job(0)
    with pytest.warns(ConvergenceWarning, match="^Job 1: lbfgs failed"):
        fit_many([make_job(0), (LogisticRegression(max_iter=1), X, y)], n_jobs=2)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_data_of_finished_jobs_is_let_go_even_if_they_failed(n_jobs):
    made, most_alive, deadline = [], 0, time.monotonic() + 30

    def count_alive(references):
        return sum(reference() is not None for reference in references)

    def in_turn(seed, *job):
        # The caller collects finished jobs when it next gets a core, so do not run ahead of it.
        while count_alive(made[:seed]) > 8 and time.monotonic() < deadline:
            time.sleep(0.001)
        return job

    def jobs():
        nonlocal most_alive
        for seed in range(60):
            estimator, X, y = make_job(seed)
            made.append(weakref.ref(X))
            most_alive = max(most_alive, count_alive(made))
            yield partial(in_turn, seed, estimator, X, y if seed % 2 else y[1:])

    with joblib.parallel_config(backend="threading"):
        assert len(fit_many(jobs(), n_jobs=n_jobs)) == 60
    assert most_alive < 20


def test_an_error_in_the_iterable_is_raised_after_the_jobs_before_it_are_saved(tmp_path):
    def jobs():
        yield from map(make_job, range(5))
        raise KeyError("no such data set")

    with pytest.raises(KeyError, match="no such data set"):
        fit_many(jobs(), n_jobs=2, checkpoint=tmp_path)
    assert len(list(tmp_path.iterdir())) == 5


class Probe(csfm.SFMClassifier):
    def fit(self, X, y):
        with open_context(self) as context:
            self.granted_ = context.n_threads, context.memory_limit
        return super().fit(X, y)


def test_the_cores_and_the_memory_are_divided_among_the_workers():
    _, X, y = make_job(0)
    estimators = [
        Probe(),
        Probe(n_threads=64, memory_limit="1GB"),
        Probe(n_threads=1, memory_limit="5MB"),
        make_pipeline(StandardScaler(), Probe()),
    ]
    with joblib.parallel_config(backend="threading"), threadpool_limits(7, "csfm"):
        *plain, pipeline = fit_many([(e, X, y) for e in estimators], n_jobs=3, memory_limit="60MB")
        (only,) = fit_many([(Probe(), X, y)], n_jobs=3, memory_limit="60MB")
    granted = [model.granted_ for model in (*plain, pipeline[-1], only)]
    assert granted == [(2, 20e6), (2, 20e6), (1, 5e6), (2, 20e6), (7, 60e6)]


def test_too_small_a_share_is_each_jobs_error():
    results = fit_many(map(make_job, range(2)), n_jobs=2, memory_limit=2000)
    assert [(type(error), error.limit) for error in results] == [(csfm.MemoryLimitError, 1000)] * 2


def test_the_bar_counts_fits_and_failures(capsys):
    fit_many([make_job(0), None, make_job(1)], n_jobs=1, verbose=True)
    last_line = capsys.readouterr().err.split("\r")[-1]
    assert "3/3" in last_line
    assert "failed=1" in last_line
    fit_many([make_job(0)])
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "arguments", [{"n_jobs": 0}, {"n_jobs": 1.5}, {"memory_limit": "lots"}, {"verbose": "yes"}]
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        fit_many([make_job(0)], **arguments)
