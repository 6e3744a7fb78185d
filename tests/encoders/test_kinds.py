"""Columns whose content must not be lost, and columns that must not be learned."""

import datetime
import decimal
import enum
import ipaddress
import json
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import tickets

import csfm
from csfm import AutoClassifier, DataWarning, TableEncoder

N_ROWS = 120
TEXTS, TRUTH = tickets(N_ROWS)
IS_LABELED = np.arange(N_ROWS) < 20
Y = np.where(IS_LABELED, TRUTH, -1)
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=N_ROWS)
VECTORS = RNG.normal(size=(N_ROWS, 40)) + TRUTH[:, None]
DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(3 * row) for row in range(N_ROWS)]
Size = enum.Enum("Size", "SMALL LARGE")
pytestmark = pytest.mark.filterwarnings("error::csfm.DataWarning")


def fit(X, y=Y):
    return AutoClassifier(random_state=0).fit(X, y)


def kind_of(cells):
    with csfm._base.warnings.silenced():
        encoder = TableEncoder().fit(frame := pd.DataFrame({"it": cells, "size": NOISE}))
        assert np.isfinite(encoder.transform(frame)).all()
    return encoder.column_kinds_["it"]


def in_arrow(cells, arrow_type=None):
    return pd.arrays.ArrowExtensionArray(pa.array([None, *cells[1:]], arrow_type))


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (in_arrow(DAYS), "date"),
        (in_arrow(DAYS, pa.date64()), "date"),
        (in_arrow(list(pd.to_datetime(DAYS).tz_localize("Asia/Tokyo"))), "date"),
        (pd.PeriodIndex([None, *DAYS[1:]], freq="W"), "date"),
        (pd.Categorical([None, *[1.5, 2.5] * 59, 1.5]), "category"),
        (in_arrow([day - DAYS[0] for day in DAYS]), "duration"),
        (in_arrow([datetime.time(row % 24, 5) for row in range(N_ROWS)]), "duration"),
        (in_arrow([decimal.Decimal(row) / 4 for row in range(N_ROWS)]), "number"),
        (in_arrow((TRUTH > 0).tolist()), "number"),
        (in_arrow(NOISE.astype(np.float16)), "number"),
        (pd.array([None, *TRUTH[1:]], "Int8"), "number"),
        (pd.arrays.SparseArray(TRUTH), "number"),
        (in_arrow(["a", "b"] * 60, pa.dictionary(pa.int8(), pa.string())), "category"),
        (in_arrow([b"ab", b"cd"] * 60), "category"),
        (in_arrow(TEXTS, pa.large_string()), "prose"),
        (in_arrow(VECTORS.tolist(), pa.list_(pa.float32(), 40)), "vector"),
        (in_arrow([{"a": row} for row in range(N_ROWS)]), "nested"),
        (pd.cut(NOISE, 4).astype(object), "category"),
        ([Size.SMALL, Size.LARGE] * 60, "category"),
        ([uuid.UUID(int=7**40 + row) for row in range(N_ROWS)], "identifier"),
        ([ipaddress.ip_address(7**9 + 999 * row) for row in range(N_ROWS)], "identifier"),
        ([[1] * (row % 3) for row in range(N_ROWS)], "nested"),
        ([["1", "2"]] * N_ROWS, "nested"),
        ([f"{2005 + row % 20}-{6 + row % 20:02}" for row in range(N_ROWS)], "category"),
        ([f"INV {row:05}" for row in range(N_ROWS)], "identifier"),
        ([f"u{row}@{'abc'[row % 3]}mail.example" for row in range(N_ROWS)], "identifier"),
    ],
)
def test_column_types(cells, kind):
    assert kind_of(cells) == kind


def test_rising_numbers_under_the_name_of_a_time_are_used():
    frame = pd.DataFrame({"due date": 45_301 + 5 * np.arange(N_ROWS), "size": NOISE})
    frame["created_at"] = 86_400 * frame["due date"]
    assert set(TableEncoder().fit(frame).column_kinds_.values()) == {"number"}


def test_booleans_may_come_back_as_text():
    frame = pd.DataFrame({"flag": pd.Series([None, *(TRUTH[1:] > 0).tolist()], dtype=object)})
    encoder = TableEncoder().fit(frame)
    assert_array_equal(encoder.transform(frame.astype("string")), encoder.transform(frame))


@pytest.mark.parametrize("form", ["{} {}", "{}*{}", "POS_{}_{}"])
def test_short_descriptions_are_read_by_their_words(form):
    shops = np.array([["FRESHMART", "BAKEHOUSE"], ["FUELSTOP", "CABS"]])[TRUTH, (NOISE > 0) * 1]
    lines = [form.format(shop, 1000 + 37 * row) for row, shop in enumerate(shops)]
    frame = pd.DataFrame({"line": lines, "amount": NOISE[::-1]})
    assert fit(frame).score(frame, TRUTH) > 0.95


@pytest.mark.parametrize(
    "cells",
    [
        list(VECTORS),
        VECTORS.tolist(),
        list(map(json.dumps, VECTORS.tolist())),
        list(map(str, VECTORS)),
    ],
    ids=["arrays", "lists", "JSON", "as NumPy prints them"],
)
def test_a_column_of_embeddings(cells, tmp_path):
    frame = pd.DataFrame({"embedding": [*cells[:-1], None], "size": NOISE})
    expected = (VECTORS - VECTORS[:-1].mean(axis=0)) / VECTORS[:-1].var(axis=0).sum() ** 0.5
    expected[-1] = 0
    assert_allclose(TableEncoder().fit_transform(frame)[:, 1:], expected, atol=1e-5)
    csfm.save(fit(frame), tmp_path / "model.csfm")
    model = csfm.load(tmp_path / "model.csfm")
    assert model.score(frame, TRUTH) > 0.95
    with pytest.raises(ValueError, match="lists of 40 numbers, but has one of 2"):
        model.predict(frame.assign(embedding=[[1.0, 2.0]] * N_ROWS))


@pytest.mark.parametrize("X", [pd.Series(list(VECTORS)), pl.DataFrame({"embedding": VECTORS})])
def test_embeddings_alone(X):
    assert fit(X).score(X, TRUTH) > 0.95


@pytest.mark.parametrize(
    "cells",
    [
        np.where(IS_LABELED & (TRUTH == 0), "off topic", ""),
        np.where(IS_LABELED, TRUTH + NOISE / 9, np.nan),
        IS_LABELED & (TRUTH == 1),
        np.where(IS_LABELED, np.array(["kept", "dropped"])[TRUTH], "pending"),
        np.where(IS_LABELED | (np.arange(N_ROWS) == 70), TEXTS[::-1], None),
    ],
    ids=["reason", "score", "tick", "status", "notes, with one more"],
)
def test_a_column_filled_while_labeling_is_left_out(cells):
    frame = pd.DataFrame({"text": TEXTS, "extra": cells})
    with pytest.warns(DataWarning, match="'extra' of X is left out as filled in only where"):
        model, encoder = fit(frame), TableEncoder().fit(frame, Y)
    assert (
        model.column_kinds_ == encoder.column_kinds_ == {"text": "prose", "extra": "labeled only"}
    )
    assert_array_equal(model.predict_proba(frame), fit(frame[["text"]]).predict_proba(TEXTS))


def test_it_is_left_out_of_an_array_and_by_a_labeler():
    X = np.column_stack([4 * TRUTH + NOISE, np.where(IS_LABELED & (TRUTH == 0), 1, np.nan)])
    with pytest.warns(DataWarning, match="Column 1 of X is left out"):
        assert fit(X).score(X, TRUTH) > 0.95
    labeler = csfm.Labeler(X, random_state=0)
    labeler.suggest(2)  # builds the views, with the column
    with pytest.warns(DataWarning, match="Column 1 of X is left out"):
        labeler.label(np.arange(20), TRUTH[:20]), labeler.suggest(2)
    assert labeler.classifier_.column_kinds_[1] == "labeled only"


def test_columns_that_only_resemble_one_are_kept():
    town = np.where(IS_LABELED, np.array(["Bern", "Chur"])[TRUTH], "Bern")
    frame = pd.DataFrame({"town": town, "rare": np.where(np.arange(N_ROWS) % 17, np.nan, NOISE)})
    frame["told"] = np.where(IS_LABELED, NOISE, np.nan)
    encoder = TableEncoder(column_kinds={"told": "number"}).fit(frame, Y)
    assert list(encoder.column_kinds_.values()) == ["category", "number", "number"]


def test_an_unknown_category_is_named_in_one_row_unless_the_fit_had_many_rare_ones():
    frame = pd.DataFrame({"town": ["Bern", "Chur"] * 60, "size": NOISE})
    with pytest.warns(DataWarning, match="'town' has categories .* such as 'berne'"):
        TableEncoder().fit(frame).transform(frame[:1].assign(town="Berne"))
    frame.loc[:11, "town"] = list("abcdefghijkl")
    encoder = TableEncoder().fit(frame)
    encoder.transform(frame), encoder.transform(frame[:1].assign(town="Berne"))
    with pytest.warns(DataWarning, match="such as 'berne'"):
        encoder.transform(frame[:5].assign(town="Berne"))


def test_a_row_of_which_nothing_is_known_gets_the_classes_shares():
    frame = pd.DataFrame({"text": TEXTS, "town": np.array(["Bern", "Chur"])[TRUTH]})
    new = pd.DataFrame({"text": ["Моя посылка не пришла", "", "qzx " * 9 + "refund card"]})
    with pytest.warns(DataWarning):
        probabilities = (model := fit(frame)).predict_proba(new.assign(town="Oslo"))
    assert_allclose(probabilities[:2], [model._class_shares()] * 2)
    assert_allclose(model._class_shares(), 0.5, atol=0.001)
    assert probabilities[2, 1] > 0.6
