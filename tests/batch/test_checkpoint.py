import pickle
import time

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from batch.jobs import assert_fitted_as_alone, make_hasty_job, make_job, start_script
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import csfm
from csfm import fit_many
from csfm.batch._fingerprint import fingerprint


def digest(estimator, data):
    return fingerprint(estimator, data, {})


@pytest.fixture
def fitted_seeds(monkeypatch):
    """The random_state of each SFMClassifier that is fitted in this process."""
    seeds, fit = [], csfm.SFMClassifier.fit

    def recorded_fit(self, X, y):
        seeds.append(self.random_state)
        return fit(self, X, y)

    monkeypatch.setattr(csfm.SFMClassifier, "fit", recorded_fit)
    return seeds


@pytest.mark.parametrize(("form", "stop"), [("threads", "terminate"), ("processes", "kill")])
def test_a_killed_batch_resumes_and_leaves_no_worker(tmp_path, fitted_seeds, form, stop):
    with start_script("unending", tmp_path, form) as process:
        deadline = time.monotonic() + 120
        while len(list(tmp_path.glob("*.csfm"))) < 6 and time.monotonic() < deadline:
            time.sleep(0.02)
        getattr(process, stop)()
        process.communicate(timeout=60)  # The pipe stays open while any worker lives.

    jobs = [make_job(seed) for seed in range(8)]
    results = fit_many(jobs, n_jobs=1, checkpoint=tmp_path)
    assert fitted_seeds == [6, 7]
    for model, job in zip(results, jobs, strict=True):
        assert_fitted_as_alone(model, job)


def test_changed_failed_and_damaged_jobs_are_fitted_again(tmp_path, fitted_seeds):
    folder, jobs = tmp_path / "new" / "folder", [make_job(seed) for seed in range(6)]
    jobs[4][0].set_params(C=-1)
    fit_many(jobs, n_jobs=1, checkpoint=folder)
    fitted_seeds.clear()

    jobs[0][0].set_params(model__n_components=3)
    jobs[1][1][-1, -1] += 1e-9
    jobs[2][2][20] = 0
    (folder / f"{digest(jobs[3][0], jobs[3][1:])}.csfm").write_bytes(b"PK")
    jobs[5][0].set_params(n_threads=2, model__verbose=True)
    results = fit_many(jobs, n_jobs=1, checkpoint=folder)
    assert fitted_seeds == [0, 1, 2, 3, 4]
    assert_fitted_as_alone(results[0], jobs[0])


def test_moved_and_renamed_jobs_are_not_fitted_again(tmp_path, fitted_seeds):
    jobs = [make_job(seed) for seed in range(4)]
    fit_many(jobs[1:], n_jobs=1, checkpoint=tmp_path)
    for position, path in enumerate(list(tmp_path.iterdir())[:2]):  # as earlier releases named them
        path.rename(tmp_path / f"{position:06d}-{path.name}")
    results = fit_many(dict(zip("abcd", jobs, strict=True)), n_jobs=1, checkpoint=tmp_path)
    assert fitted_seeds == [1, 2, 3, 0]
    for model, job in zip(results.values(), jobs, strict=True):
        assert_fitted_as_alone(model, job)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_identical_unseeded_jobs_keep_their_different_models(tmp_path, n_jobs):
    jobs = [(csfm.GMM(8, max_iter=3, tol=0), np.random.default_rng(0).normal(size=(200, 5)))] * 5
    first, again = (
        [model.means_.tobytes() for model in fit_many(jobs, n_jobs=n_jobs, checkpoint=tmp_path)]
        for _ in range(2)
    )
    assert len(set(first)) == 5
    assert again == first


def test_a_resumed_job_warns_again(tmp_path):
    for _ in range(2):
        with pytest.warns(csfm.FitWarning, match="^Job 0: "):
            fit_many([make_hasty_job()], checkpoint=tmp_path)


@pytest.mark.parametrize(
    "form",
    [
        lambda path: [str(path), None],
        lambda path: [[1.5, path]],
        lambda path: np.array([str(path)]),
        lambda path: pd.Series([str(path)], dtype="category"),
        lambda path: pd.DataFrame({"size": [1], "photo": [str(path)]}),
    ],
)
def test_a_fingerprint_follows_the_files_that_x_names(tmp_path, form):
    digests = []
    for content in (b"red", b"tan", b"red"):
        (tmp_path / "photo").write_bytes(content)
        digests.append(digest(csfm.AutoClassifier(), [form(tmp_path / "photo")]))
    assert digests[0] == digests[2] != digests[1]


def test_a_fingerprint_follows_a_pretrained_models_folder(tmp_path):
    estimator = make_pipeline(csfm.TableEncoder(text_model=[tmp_path]), csfm.SFMClassifier())
    digests = set()
    for content in ("1", "22"):
        (tmp_path / "config.json").write_text(content)
        digests.add(digest(estimator, [["a text"]]))
    assert len(digests) == 2


def test_a_fingerprint_follows_all_of_a_frozen_models_state():
    _, X, y = make_job(0)
    starts = [FrozenEstimator(KNeighborsClassifier().fit(rows, y)) for rows in (X, X.copy(), -X)]
    first, same, other = (digest(clone(csfm.EfficientMarginClassifier(s)), (X, y)) for s in starts)
    assert first == same != other


def test_a_model_that_cannot_be_saved_is_still_returned(tmp_path):
    _, X, y = make_job(0)
    jobs = [make_job(0), (LogisticRegression(), X, y)]
    with pytest.warns(UserWarning, match="Job 1: The checkpoint lacks .*LogisticRegression"):
        results = fit_many(jobs, n_jobs=1, checkpoint=tmp_path)
    assert results[1].classes_.tolist() == [-1, 0, 1]


def test_a_checkpoint_that_is_a_file_is_refused_before_any_fit(tmp_path, fitted_seeds):
    (tmp_path / "file").touch()
    with pytest.raises(FileExistsError):
        fit_many([make_job(0)], checkpoint=tmp_path / "file")
    assert fitted_seeds == []


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        np.ndarray.tolist,
        sp.csr_array,
        sp.coo_matrix,
        lambda X: pd.DataFrame(X, columns=["a", "b"]),
    ],
)
def test_a_fingerprint_follows_the_values_through_pickling_and_fitting(form):
    estimator, X, y = make_job(0)
    labels = pd.Series(np.where(y < 0, None, y.astype(str)))
    data = form(X), labels
    before = digest(estimator, data)
    clone(estimator).fit(*data)
    assert digest(estimator, data) == before
    assert digest(*pickle.loads(pickle.dumps((estimator, data)))) == before
    assert digest(estimator, (form(X[::-1]), labels)) != before
    assert digest(estimator, (form(X), labels.replace("1", "2"))) != before


def test_a_fingerprint_tells_masks_priors_and_nested_arguments_apart():
    estimator, X, y = make_job(0)
    priors = [pd.Series([0.3, 0.7], index) for index in ([0, 1], [1, 0])]
    jobs = [
        (estimator, (X, y)),
        (estimator, (X, np.ma.array(y, mask=np.arange(60) == 3))),
        (clone(estimator).set_params(model__tol=0.5), (X, y)),
        *((clone(estimator).set_params(class_prior=prior), (X, y)) for prior in priors),
    ]
    assert len({digest(*job) for job in jobs}) == len(jobs)


def test_a_fingerprint_outlasts_new_arguments_and_defaults():
    class Earlier(BaseEstimator):
        def __init__(self, size=1, rate=0.5):
            self.size, self.rate = size, rate

    class Later(BaseEstimator):
        def __init__(self, size=1, rate=0.1, method="auto"):
            self.size, self.rate, self.method = size, rate, method

    Later.__qualname__ = Earlier.__qualname__
    data = [np.arange(4, dtype="<i8")]
    assert digest(Later(2), data) == digest(Earlier(2), data)
    assert digest(Later(2, method="other"), data) != digest(Earlier(2), data)
    # Users' checkpoints are named by it, so this may never change.
    assert digest(csfm.GMM(random_state=0), data) == "9e5a0fcd84aeb0a528967667"
