"""Every kind of X that AutoClassifier takes, and those that it refuses."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import TfidfTransformer

from csfm import AutoClassifier

N_ROWS = 200
TRUTH = np.arange(N_ROWS) % 2
Y = np.where(np.arange(N_ROWS) < 30, TRUTH, -1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit(X, y=Y):
    return AutoClassifier(random_state=0).fit(X, y)


def test_units_and_containers_do_not_matter(rng):
    X, truth = load_wine(return_X_y=True)
    y = np.where(np.arange(len(X)) % 10 == 0, truth, -1)
    expected = fit(X, y).predict_proba(X)
    rescaled = (X + 100) * 10.0 ** rng.integers(-60, 60, X.shape[1])
    for other in (rescaled, sp.csr_array(X), pd.DataFrame(X), X.tolist(), X.astype(object)):
        np.testing.assert_allclose(fit(other, y).predict_proba(other), expected, atol=0.01)


SIGNALS = {
    "text": lambda: np.where(TRUTH, "yes", "no"),
    "missing text": lambda: pd.array(np.where(TRUTH, "yes", None), dtype="string"),
    "category": lambda: pd.Categorical(TRUTH * 7),
    "flag": lambda: TRUTH == 1,
    "missing number": lambda: np.where(TRUTH, 1.0, np.nan),
    "nullable integer": lambda: pd.array(np.where(TRUTH, 1, None), dtype="Int64"),
    "time": lambda: pd.to_datetime(np.where(TRUTH, "2020-01-01", "2021-01-01"), utc=True),
    "duration": lambda: pd.to_timedelta(TRUTH, unit="D"),
}


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.filterwarnings("ignore:Column .name. of X is left out")
def test_each_kind_of_column_is_read(rng, signal):
    frame = pd.DataFrame(
        {
            "signal": SIGNALS[signal](),
            "noise": rng.normal(size=N_ROWS),
            "name": [f"row {row}" for row in range(N_ROWS)],
            "empty": np.nan,
            "constant": 3,
        }
    )
    assert fit(frame).score(frame, TRUTH) == 1


def test_new_rows_may_have_unseen_text_and_gaps_but_not_other_columns(rng):
    frame = pd.DataFrame({"colour": rng.choice(["red", "blue"], N_ROWS), "size": 5.0 * TRUTH})
    model = fit(frame)
    new = pd.DataFrame({"colour": ["green", None, "red"], "size": [5, 0, None]})
    assert model.predict(new)[:2].tolist() == [1, 0]
    np.testing.assert_array_equal(model.predict_proba(new[1:2]), model.predict_proba(new)[1:2])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(new[["size"]])
    with pytest.raises(ValueError, match="Column 'size' of X should hold numbers"):
        model.predict(frame.assign(size="big"))
    rows = frame.to_numpy().tolist()
    np.testing.assert_array_equal(fit(rows).predict_proba(rows), model.predict_proba(frame))


def test_counts_and_their_tf_idf_agree_and_an_empty_document_keeps_its_row(rng):
    rates = rng.gamma(0.3, 0.3, size=(2, 300))
    counts = rng.poisson(rates[TRUTH])
    counts[-1] = 0
    X = sp.csr_array(counts)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    model, weighted = fit(X), TfidfTransformer().fit_transform(counts)
    assert model.score(X, TRUTH) > 0.99
    np.testing.assert_array_equal(model.predict_proba(counts), model.predict_proba(X))
    np.testing.assert_allclose(
        fit(weighted).predict_proba(weighted), model.predict_proba(X), atol=0.02
    )


@pytest.mark.parametrize("as_text", [True, False])
@pytest.mark.filterwarnings("ignore:Most of the symbols")
def test_sequences_that_differ_only_in_order(rng, as_text):
    steps = [rng.choice([1, 2, 3], rng.integers(30, 60), p=[0.6, 0.2, 0.2]) for _ in TRUTH]
    X = [np.cumsum(step * (2 * label - 1)) % 4 for step, label in zip(steps, TRUTH, strict=True)]
    odd = [np.array([], dtype=int), np.array([9, 9])]
    if as_text:
        X, odd = (["".join(map(str, row)) for row in rows] for rows in (X, odd))
    model = fit(X)
    assert model.score(X, TRUTH) > 0.95
    np.testing.assert_allclose(model.predict_proba(odd), 0.5, atol=0.01)
    with pytest.raises(ValueError, match="fitted on"):
        model.predict([[1, 2]] if as_text else ["12"])


def test_a_list_of_integer_arrays_is_sequences_even_at_one_length(rng):
    X = list(np.cumsum(rng.integers(2, size=(N_ROWS, 40)) * (2 * TRUTH[:, None] - 1), axis=1) % 5)
    model = fit(X)
    assert model.score(X, TRUTH) > 0.95
    assert model.predict([np.arange(25) % 5]).tolist() == [1]


def test_aligned_sequences_are_read_by_position(rng):
    letters = rng.choice(list("ACGT"), (N_ROWS, 20))
    letters[:, 5:8] = np.where(TRUTH, "A", "C")[:, None]
    letters[:, 12:15] = np.where(TRUTH, "C", "A")[:, None]
    X = pd.Series(["".join(row) for row in letters], index=np.arange(N_ROWS)[::-1])
    model = fit(X)
    assert model.score(X, TRUTH) > 0.97
    assert "positions" in next(iter(model.view_weights_))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[0.0, np.inf], [1.0, 2.0]], "Column 1 of X has infinity"),
        (pd.DataFrame({"z": [1j, 2j]}), "Complex data"),
        (pd.DataFrame(index=[0, 1]), "at least one row and one column"),
        ([[0.5, 1.0], [2.0]], "equally long"),
        (["AC", None], "row 1 of X"),
        ([0.5, 1.5], "Expected 2D array"),
        ([[0], [1], [2]], "X has 3 rows but y has 2"),
    ],
)
def test_bad_input_names_its_cause(X, message):
    with pytest.raises(ValueError, match=message):
        fit(X, [0, 1])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    arrays(
        float,
        st.tuples(st.integers(2, 40), st.integers(1, 4)),
        elements=st.sampled_from([0, 0, 1, 2, 1e-300, 1e90, np.nan]),
    ),
    st.sampled_from(["table", "counts", "sequences"]),
)
def test_degenerate_data_give_probabilities(X, kind):
    y = [0, 1] + [-1] * (len(X) - 2)
    if kind == "counts":
        X = sp.csr_array(np.nan_to_num(np.hstack([X, 0 * X])))
    elif kind == "sequences":
        X = ["".join(str(cell)[-1] for cell in row if cell) for row in X]
        X[0] += "0"
    model = fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert len(model.suggest(3)) == min(3, len(y) - 2)


def test_pandas_is_not_needed():
    script = """
import sys

class NoPandas:
    def find_spec(self, name, *_):
        if name == "pandas":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoPandas())
import csfm
csfm.AutoClassifier().fit([[0, "a"], [1, "b"], [None, "a"]], [0, 1, -1])
"""
    subprocess.run([sys.executable, "-c", script], check=True)
