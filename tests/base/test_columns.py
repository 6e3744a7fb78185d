"""New rows are held against the columns of the fit."""

import pickle
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import hide
from sklearn.base import clone
from sklearn.datasets import load_wine

import csfm
from csfm._base.columns import check_columns, extend_columns, find_blank_rows, record_columns

X, TRUTH = load_wine(return_X_y=True, as_frame=True)
CLASSIFIERS = {
    "auto": csfm.AutoClassifier(random_state=0),
    "sfm": csfm.SFMClassifier(random_state=0),
    "map": csfm.MAPClassifier(csfm.GMM(1)),
    "efficient": csfm.EfficientMarginClassifier(),
    "transductive": csfm.TransductiveClassifier(),
    "supervised": csfm.MarginClassifier(probability=True),
}


@pytest.fixture(params=CLASSIFIERS, scope="module")
def fitted(request):
    return clone(CLASSIFIERS[request.param]).fit(X, hide(TRUTH, 5))


def profiled(rows, unused=()):
    estimator = SimpleNamespace()
    record_columns(estimator, rows, unused)
    return estimator


def complaints(estimator, rows):
    with warnings.catch_warnings(record=True, action="always") as caught:
        check_columns(estimator, rows)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("n_rows", [1, 100])
@pytest.mark.parametrize("factor", [1000, 0.001])
def test_other_units_are_named(fitted, n_rows, factor):
    moved = X.assign(proline=factor * X["proline"])[:n_rows]
    for model in (fitted, pickle.loads(pickle.dumps(fitted))):
        with pytest.warns(csfm.DataWarning, match="in the column 'proline'. Check the units"):
            model.predict(moved)


def test_a_frames_columns_are_matched_by_name(fitted):
    shuffled = X[X.columns[::-1]].assign(note="new")
    for frame in (shuffled, pa.Table.from_pandas(shuffled)):
        assert_array_equal(fitted.predict(frame), fitted.predict(X))
    with pytest.raises(ValueError, match="proline"):
        fitted.predict(X.drop(columns="proline"))


def test_rows_like_those_of_the_fit_pass_alone_and_together():
    rng = np.random.default_rng(0)
    columns = rng.normal, rng.exponential, rng.lognormal, lambda size: rng.poisson(0.05, size)
    rows = np.column_stack([draw(size=600) for draw in columns * 3])
    estimator = profiled(rows[:300])
    assert not complaints(estimator, rows[300:])
    assert not any(complaints(estimator, row[None]) for row in rows[300:])


def test_a_batch_shows_a_change_too_small_for_one_row():
    kilograms = np.random.default_rng(0).normal(70, 10, (200, 1))
    assert not complaints(profiled(kilograms), 2.2 * kilograms[:1])
    assert "far from" in complaints(profiled(kilograms), 2.2 * kilograms)


def test_cells_that_went_missing_are_named():
    frame = X[["ash", "hue"]].assign(town="Bern", id=1, rare=np.where(TRUTH == 0, np.nan, 1.0))
    estimator = profiled(frame, unused=[3])
    emptied = frame.assign(hue=None, town=" ", id=np.nan, rare=np.nan)
    assert "missing cells in the columns 1, 2, where" in complaints(estimator, emptied[:1])
    assert "missing cells in the columns 1, 2, 4, where" in complaints(estimator, emptied)
    assert not complaints(estimator, frame)


def test_a_stream_of_single_rows_builds_the_range():
    rows = np.random.default_rng(0).normal(50, 5, (60, 2))
    estimator = profiled(rows[:1])
    for row in rows[1:]:
        extend_columns(estimator, row[None])
    assert not complaints(estimator, rows)
    assert "the column 1." in complaints(estimator, rows[:1] * [1, 100])


def test_the_profile_holds_no_cell():
    rows = np.random.default_rng(0).lognormal(size=(50, 4))
    profile = profiled(rows).column_profile_
    assert not np.isin([profile.low, profile.high, profile.smallest], rows).any()
    assert (profile.low <= rows).all()
    assert (profile.high >= rows).all()


def test_blank_rows_lack_every_cell_that_is_used():
    frame = pd.DataFrame({"id": [1, 2, 3], "a": [np.nan, np.nan, 1], "b": ["x", None, ""]})
    assert find_blank_rows(profiled(frame, unused=[0]), frame).tolist() == [1]
    assert find_blank_rows(None, sp.csr_array([[0.0, 1], [0, 0]])).tolist() == [1]
    assert find_blank_rows(None, ["", "ACGT"]).tolist() == [0]


def test_a_blank_row_gets_the_shares_unless_labeled_blank_rows_say_more():
    blank = X[:30] * np.nan
    model = csfm.AutoClassifier(class_prior=[0.3, 0.4, 0.3], random_state=0)
    model.fit(X, hide(TRUTH, 5))
    with pytest.warns(csfm.DataWarning, match="missing cells in the columns 'alcohol', "):
        assert_allclose(model.predict_proba(blank[:1]), [[0.3, 0.4, 0.3]], atol=0.02)
    model.fit(pd.concat([X, blank]), [*hide(TRUTH, 5), *[2] * 20, *[-1] * 10])
    assert model.predict_proba(blank[:1])[0, 2] > 0.8
    assert (model.transduction_[-10:] == 2).all()
