import datetime
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import tickets
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import csfm
from csfm import AutoClassifier, DataWarning, TableEncoder

N_ROWS = 60
TEXTS, TRUTH = tickets(N_ROWS)
Y = np.where(np.arange(N_ROWS) < 12, TRUTH, -1)
NOISE = np.random.default_rng(0).normal(size=N_ROWS)
DAYS = [datetime.date(2001 + 4 * int(c), 1 + n % 11, 1 + n % 27) for n, c in enumerate(TRUTH)]
FRAME = pd.DataFrame(
    {
        "size": NOISE,
        "town": np.array(["Bern", "Chur", None])[np.arange(N_ROWS) % 3],
        "day": pd.to_datetime(DAYS),
        "wait": pd.to_timedelta(TRUTH + 1, unit="h"),
        "note": TEXTS,
    }
)
pytestmark = pytest.mark.filterwarnings("error::csfm.DataWarning")


@parametrize_with_checks([TableEncoder()])
@pytest.mark.filterwarnings("ignore::csfm.DataWarning")
def test_scikit_learn_conformance(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (DAYS, "date"),
        ([f"{day:%d %B %Y}" for day in DAYS], "date"),
        ([datetime.timedelta(days=int(c)) for c in TRUTH], "duration"),
        (["?", *NOISE[1:].astype(str)], "number"),
        (pd.Categorical(np.arange(N_ROWS) % 20), "category"),
        (["Neither agree nor disagree", "I do not agree at all"] * 30, "category"),
        ([f"Ann Lee{n}" for n in range(N_ROWS)], "identifier"),
        ([f"absent/{n}.jpg" for n in range(N_ROWS)], "identifier"),
        (np.arange(N_ROWS), "identifier"),
        ([f"包裹第{n}天还没有送到我家" for n in range(N_ROWS)], "prose"),
        ([["a", "b"]] * N_ROWS, "nested"),
        ([None] * N_ROWS, "empty"),
    ],
)
def test_what_a_column_is_taken_for(cells, kind):
    frame = pd.DataFrame({"it": cells, "size": NOISE})
    with pytest.warns(match="is left out") if kind in ("identifier", "nested") else nullcontext():
        encoder = TableEncoder().fit(frame)
    assert encoder.column_kinds_ == {"it": kind, "size": "number"}
    assert encoder.transform(frame).shape == (N_ROWS, len(encoder.get_feature_names_out()))


def test_a_column_that_counts_is_used_if_it_is_named_or_alone():
    frame = pd.DataFrame({"turn": np.arange(N_ROWS), "size": NOISE})
    with pytest.warns(DataWarning, match="'turn' of X is left out as an identifier"):
        assert TableEncoder().fit_transform(frame).shape[1] == 1
    kinds = {"turn": "number", "size": "ignored"}
    assert TableEncoder(column_kinds=kinds).fit(frame).column_kinds_ == kinds
    assert TableEncoder().fit(frame[["turn"]]).column_kinds_ == {"turn": "number"}


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"sise": "number"}, "'sise', which is not a column"),
        ({"size": "text"}, "must be one of 'number'"),
        ({"town": "number"}, "'town' of X should hold numbers"),
        ({"town": "date"}, "'town' of X should hold dates"),
        (["size"], "must be a dict"),
    ],
)
def test_bad_kinds(kinds, message):
    with pytest.raises(ValueError, match=message):
        TableEncoder(column_kinds=kinds).fit(FRAME)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_frames_of_other_libraries_read_the_same(convert):
    encoder = TableEncoder().fit(convert(FRAME))
    assert " ".join(encoder.column_kinds_.values()) == "number category date duration prose"
    assert_array_equal(encoder.transform(convert(FRAME)), TableEncoder().fit_transform(FRAME))


def test_times_and_categories_may_be_written_otherwise_later():
    encoder = TableEncoder().fit(FRAME)
    written = FRAME.assign(day=list(map(str, DAYS)), wait=[f"{c + 1}:00:00" for c in TRUTH])
    written["town"] = " " + written["town"].str.upper()
    assert_array_equal(encoder.transform(written), encoder.transform(FRAME))
    with pytest.raises(ValueError, match="'day' of X should hold dates as in the fit, but has 'so"):
        encoder.transform(FRAME.assign(day="soon"))


def test_a_frame_may_gain_columns_and_lose_unused_ones():
    model = AutoClassifier(random_state=0).fit(FRAME.assign(unit="kg", blank=np.nan), Y)
    expected = model.predict_proba(FRAME)
    assert_array_equal(model.predict_proba(FRAME.assign(label=Y, blank="checked")), expected)
    with pytest.raises(ValueError, match="- note"):
        model.predict(FRAME.drop(columns="note"))


def test_columns_that_moved_are_named():
    frame = FRAME.assign(weight=NOISE[::-1])
    encoder = TableEncoder().fit(frame[:30])
    encoder.transform(frame[30:])
    moved = frame.assign(size=1000 * NOISE, note="Моя посылка ещё не пришла домой")
    with pytest.warns(DataWarning, match="of the fit") as caught:
        encoder.transform(moved)
    assert [str(warning.message).split("'")[1] for warning in caught] == ["size", "note"]
    with pytest.warns(DataWarning, match="in the column 'weight'. Check"):
        encoder.transform(frame[:3].assign(weight=500))


def test_a_pipeline_is_saved_and_takes_the_raw_frame(tmp_path):
    encoder = TableEncoder().set_output(transform="pandas")
    model = make_pipeline(encoder, csfm.EfficientMarginClassifier()).fit(FRAME, Y)
    csfm.save(model, tmp_path / "model.csfm")
    loaded = csfm.load(tmp_path / "model.csfm")
    assert_array_equal(loaded.predict_proba(FRAME), model.predict_proba(FRAME))
    assert loaded[0].transform(FRAME).columns[-1].startswith("note_")


def test_rna_is_dna_and_both_strands_are_one():
    rng = np.random.default_rng(0)
    reads = ["".join(rng.choice(list("ACGT"), 40)) for _ in range(20)]
    others = [read.translate(str.maketrans("ACGT", "UGCA"))[::-1] for read in reads]
    one, both = (TableEncoder(both_strands=flag).fit(reads) for flag in (False, True))
    as_rna = [read.replace("T", "U").lower() for read in reads]
    assert_array_equal(one.transform(as_rna).toarray(), one.transform(reads).toarray())
    assert_allclose(both.transform(others).toarray(), both.transform(reads).toarray())
    assert abs(one.transform(others) - one.transform(reads)).max() > 0.1
    with pytest.raises(ValueError, match="for DNA or RNA"):
        TableEncoder(both_strands=True).fit(["MKVLAAGIW", "MKKLLPTW"])


def test_sequences_in_a_column():
    rng = np.random.default_rng(0)
    reads = ["".join(rng.choice(list(["AATC", "GGCT"][code]), 40)) for code in TRUTH]
    frame = pd.DataFrame({"read": reads, "size": NOISE})
    assert AutoClassifier(random_state=0).fit(frame, Y).score(frame, TRUTH) == 1
