"""Learning batch by batch."""

import pickle

import numpy as np
import pandas as pd
import pytest
from samples import documents, hide, sequences, tickets
from sklearn.datasets import make_blobs, make_circles

import csfm
from csfm import AutoClassifier

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def stream(X, y, size, model=None):
    model = model or AutoClassifier(random_state=0)
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


def saved(model, folder):
    csfm.save(model, folder / "model.csfm")
    return csfm.load(folder / "model.csfm")


def frame():
    X, truth = make_blobs(300, centers=[[0, 0], [5, 5]], random_state=0)
    return pd.DataFrame({"size": X[:, 0], "side": np.where(X[:, 1] > 2.5, "up", "down")}), truth


@pytest.mark.parametrize("make", [frame, documents, sequences, tickets])
def test_batches_of_each_kind_end_near_one_fit(make):
    X, truth = make()
    y = hide(truth, 7)
    whole = AutoClassifier(random_state=0).fit(X, y)
    assert stream(X, y, 60).score(X, truth) >= whole.score(X, truth) - 0.02


def test_unlabeled_batches_shape_the_views_across_saving(tmp_path):
    X, truth = make_circles(900, noise=0.04, factor=0.5, random_state=0)
    model = AutoClassifier(random_state=0).fit(X[:16], truth[:16])
    before, loaded = model.score(X, truth), saved(model, tmp_path)
    for each in (model, loaded):
        each.partial_fit(X[16:])
    whole = AutoClassifier(random_state=0).fit(X, np.where(np.arange(900) < 16, truth, -1))
    assert model.score(X, truth) > max(whole.score(X, truth) - 0.02, before + 0.1)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="partial_fit has added more"):
        model.suggest()


@pytest.mark.parametrize("as_counts", [False, True])
def test_a_new_class_that_sorts_first(as_counts, tmp_path):
    X, codes = documents(450, 3)
    X, truth = X if as_counts else X.toarray(), np.array(["a", "b", "c"])[codes]
    model = saved(AutoClassifier(random_state=0).fit(X[codes > 0], truth[codes > 0]), tmp_path)
    model.partial_fit(X[codes == 0][:20], truth[codes == 0][:20])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.score(X, truth) > 0.9


def test_a_stream_may_begin_with_no_label_and_then_one_class(tmp_path):
    X, truth = make_blobs(300, centers=[[0, 0], [8, 8]], random_state=0)
    model = AutoClassifier(random_state=0).partial_fit(X[:150])
    assert not hasattr(model, "classes_")
    model.partial_fit(X[truth == 1][:2], [1, 1])
    model = saved(model, tmp_path)
    assert model.predict(X[:3]).tolist() == [1, 1, 1]
    assert "2 of them labeled" in model.summary()
    assert model.partial_fit(X[truth == 0][:2], [0, 0]).score(X, truth) == 1


def test_labels_past_the_reservoir_still_teach_and_the_model_stops_growing():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(9000, 30))
    truth = (X.sum(axis=1) > 0).astype(int)
    model = stream(X[:2000], truth[:2000], 100, AutoClassifier(memory_limit="8MB", random_state=0))
    assert model._stream.reservoir is None
    size, early = len(pickle.dumps(model)), model.score(X[7000:], truth[7000:])
    stream(X[2000:7000], truth[2000:7000], 100, model)
    assert model.score(X[7000:], truth[7000:]) > early
    assert len(pickle.dumps(model)) < size + 100
    assert model.peak_memory_ < 8e6


def test_a_bad_batch_changes_nothing():
    X, truth = make_blobs(120, centers=2, random_state=0)
    model = stream(X, truth, 60)
    before = pickle.dumps(model)
    for batch in [(X[:, :1], truth), (X, truth[:5]), (X, np.eye(2)[truth]), (X, truth + 0.5)]:
        with pytest.raises(ValueError):  # noqa: PT011
            model.partial_fit(*batch)
    assert pickle.dumps(model) == before
