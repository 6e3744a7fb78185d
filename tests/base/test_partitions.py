"""Dask arrays and frames, on a real cluster of two processes on loopback."""

import os
import signal
from contextlib import suppress

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from samples import documents, hide, sequences, table
from sklearn.base import clone

import csfm
from csfm.sfm._partitioned import PartitionedFeatures


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(2, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        yield client


def spread(X):
    return da.from_array(X, chunks=((len(X) // 5, 0, len(X) - len(X) // 5), 4)).persist()


def test_a_mixture_agrees_with_one_machine(client):
    X = np.c_[table(3000, 3)[0], np.full(3000, 0.1)]
    alone, shared = (csfm.GMM(random_state=0).fit(rows) for rows in (X, spread(X)))
    assert shared.n_iter_ == alone.n_iter_
    assert_allclose(shared.means_, alone.means_, atol=1e-9)
    assert_allclose(shared.score_samples(spread(X)).compute(), alone.score_samples(X))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_topics_have_the_bits_of_one_machine(client, is_sparse):
    X = documents(300, 3)[0]
    X = X if is_sparse else X.toarray()
    model = csfm.LDA(3, max_iter=15, learn_word_prior=True, random_state=0)
    rows = da.from_array(X, chunks=(130, -1), asarray=False)
    alone, shared = clone(model).fit(X), clone(model).fit(rows)
    assert_array_equal(shared.components_, alone.components_)
    assert_array_equal(shared.transform(rows).compute(), alone.transform(X))


def column_of(strings):
    return da.from_array(np.array(strings, dtype=object)[:, None], chunks=(60, 1))


def test_an_hmm_agrees_with_one_machine(client):
    X = [""] * 60 + sequences(100)[0] + ["z"]  # one partition is blank, and one alone has a z
    model = csfm.HMM(3, tol=1e-3, random_state=0)
    alone, shared = clone(model).fit(X), clone(model).fit(column_of(X))
    assert_array_equal(shared.alphabet_, alone.alphabet_)
    assert shared.n_iter_ == alone.n_iter_
    assert_allclose(shared.emissions_, alone.emissions_, rtol=1e-9)


@pytest.mark.parametrize(
    "model", [csfm.LDA(3, max_iter=5), csfm.HMM(2, max_iter=5, tol=0)], ids=str
)
def test_sfm_on_documents_and_sequences_agrees_with_one_machine(client, model):
    X, y = (documents if isinstance(model, csfm.LDA) else sequences)(120)
    rows = column_of(X) if isinstance(X, list) else da.from_array(X, (70, -1), asarray=False)
    classifier = csfm.SFMClassifier(model, C=1, random_state=0)
    weights = np.arange(120) % 7
    alone, shared = (clone(classifier).fit(given, hide(y, 5), weights) for given in (X, rows))
    assert_allclose(shared.predict_proba(rows).compute(), alone.predict_proba(X), atol=1e-5)
    fed_back = classifier.set_params(n_rounds=1).fit(rows, hide(y, 5))
    assert fed_back.history_[1].n_proposed == 10 * 120


def test_sfm_agrees_with_one_machine_though_a_worker_dies(client, monkeypatch):
    X, y = table(1000, 3)
    arguments = {"n_rounds": 1, "C": 1, "class_prior": [0.3, 0.3, 0.4], "random_state": 0}
    weights = np.arange(1000) % 7
    alone = csfm.SFMClassifier(**arguments).fit(X, hide(y, 20), weights)

    run, calls = PartitionedFeatures.run, []
    victim = next(iter(client.run(os.getpid).values()))

    def run_and_kill(*given):
        calls.append(given)
        if len(calls) == 5:
            os.kill(victim, signal.SIGKILL)
        return run(*given)

    monkeypatch.setattr(PartitionedFeatures, "run", run_and_kill)
    shared = csfm.SFMClassifier(**arguments).fit(spread(X), da.from_array(hide(y, 20)), weights)
    assert len(calls) > 5
    assert victim not in client.run(os.getpid).values()
    assert shared.plan_.strategy == "sums over partitions"
    assert_allclose(shared.coef_, alone.coef_, atol=1e-6)
    assert_array_equal(shared.transduction_, alone.transduction_)


@pytest.mark.parametrize(
    "classifier",
    [
        csfm.SFMClassifier(),
        csfm.MAPClassifier(),
        csfm.AutoClassifier(),
        csfm.MarginClassifier(probability=True),
        csfm.TransductiveClassifier(),
        csfm.EfficientMarginClassifier(kernel="rbf"),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_predictions_are_lazy_and_the_same(client, classifier):
    X, y = table(200, 3)
    classifier = clone(classifier).fit(X, np.array(["a", "b", "c", None])[hide(y, 5)])
    lazy = classifier.predict(spread(X))
    assert isinstance(lazy, da.Array)
    assert_array_equal(lazy.compute(), classifier.predict(X))
    assert_allclose(classifier.predict_proba(spread(X)).compute(), classifier.predict_proba(X))


def spread_frame(frame):
    """Its first partition is empty."""
    return dd.from_map(lambda rows: frame[rows], [slice(0), slice(50), slice(50, None)])


@pytest.mark.filterwarnings("error::UserWarning", "ignore:Running on a single-machine scheduler")
def test_sfm_fits_on_a_frame_and_keeps_its_names(client):
    X, y = table(200, 3)
    frame, classifier = pd.DataFrame(X).add_prefix("x"), csfm.SFMClassifier(random_state=0)
    classifier.set_params(model=csfm.GMM(2), n_rounds=0, C=1)
    with dask.config.set(scheduler="synchronous"):  # so that the tasks' warnings count
        shared = clone(classifier).fit(spread_frame(frame), dd.from_array(hide(y, 5)))
    assert shared.plan_.strategy == "sums over partitions"
    assert_allclose(shared.coef_, classifier.fit(frame, hide(y, 5)).coef_, atol=1e-6)
    assert_array_equal(shared.predict(spread_frame(frame)).compute(), classifier.predict(frame))
    reversed_columns = spread_frame(frame.iloc[:, ::-1])
    assert_array_equal(shared.predict(reversed_columns).compute(), classifier.predict(frame))
    with pytest.raises(ValueError, match="feature names should match"):
        shared.predict(spread_frame(frame.iloc[:, 1:]))


def test_a_frame_with_text_is_predicted_though_a_worker_dies(client, tmp_path):
    X, y = table(200, 3)
    frame = pd.DataFrame({"x": X[:, 0], "town": np.array(["Bern", "Lyon", "Graz"])[y]})
    classifier = csfm.AutoClassifier(random_state=0).fit(frame, hide(y, 5))

    def kill_the_first_worker_to_run_it(block):
        with suppress(FileExistsError):
            (tmp_path / "killed").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    lazy = classifier.predict_proba(spread_frame(frame))
    found = lazy.map_blocks(kill_the_first_worker_to_run_it, meta=np.empty((0, 3))).compute()
    assert (tmp_path / "killed").exists()
    assert_allclose(found, classifier.predict_proba(frame), atol=1e-6)
    client.wait_for_workers(2, timeout=60)


@pytest.mark.parametrize("form", ["array", "sparse", "frame"])
def test_auto_fits_on_partitions_as_on_one_machine(client, form):
    X, y = documents(200, 3) if form == "sparse" else table(200, 3)
    if form == "frame":
        X = pd.DataFrame({"x": X[:, 0], "town": np.array(["Bern", "Lyon", "Graz"])[y]})
    rows = spread_frame(X) if form == "frame" else da.from_array(X, (70, -1), asarray=False)
    alone, shared = (csfm.AutoClassifier(random_state=0).fit(r, hide(y, 5)) for r in (X, rows))
    assert_array_equal(shared.transduction_, alone.transduction_)
    assert_array_equal(shared.suggest(5), alone.suggest(5))


def test_auto_gathers_only_the_labels_and_a_sample(client):
    X, y = table(3000, 3)
    few = np.where(np.arange(3000) >= 2950, y, -1)
    classifier = csfm.AutoClassifier(max_rows=300, random_state=0)
    assert classifier.plan(spread(X), few).n_rows == 300
    classifier.fit(spread(X), da.from_array(few))
    assert_array_equal(classifier.transduction_[:2950], classifier.predict(X[:2950]))
    assert "Fitted on 3,000 rows, 50 of them labeled" in classifier.summary()
    assert 350 < classifier.suggest(20).max() < 2950


def test_errors_name_the_cause(client):
    X, y = table(100)
    with pytest.raises(TypeError, match="Only SFMClassifier and"):
        csfm.EfficientMarginClassifier().fit(spread(X), y)
    with pytest.raises(TypeError, match="Only SFMClassifier"):
        csfm.EfficientMarginClassifier().fit(spread_frame(pd.DataFrame(X)), y)
    with pytest.raises(ValueError, match="X is empty"):
        csfm.GMM().fit(spread_frame(pd.DataFrame(X[:0])))
    with pytest.raises(ValueError, match="recipe='paper'"):
        csfm.SFMClassifier(recipe="paper").fit(spread(X), y)
    X[-1, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        csfm.GMM().fit(spread(X))
