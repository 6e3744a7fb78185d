"""The distilled model follows its teacher, holds nothing rare, and runs without csfm."""

import json
import pickle
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression

import csfm
from csfm.cli import main
from csfm.distillation import _lessons, _network

pytestmark = pytest.mark.filterwarnings("ignore::csfm.DataWarning")

N_ROWS = 300
RNG = np.random.default_rng(0)
CODES = np.arange(N_ROWS) % 3
TRUTH = np.array(["bill", "lost", "spam"])[CODES]
Y = np.where(np.arange(N_ROWS) < 45, TRUTH, None)
WORDS = np.array(
    [["Rechnung", "GEBÜHR", "Betrag"], ["Paket", "verloren", "ΟΔΟΣ"], ["win", "免费", "Prize"]]
)
TEXTS = [" ".join([*RNG.choice(WORDS[code], 3), *RNG.choice(WORDS.ravel(), 2)]) for code in CODES]
FRAME = pd.DataFrame(
    {
        "id": [f"T{row}" for row in range(N_ROWS)],
        "net amount": np.where(RNG.random(N_ROWS) < 0.1, np.nan, RNG.normal(CODES)),
        "latitude": 47.3 + RNG.normal(CODES) / 1000,
        "town": RNG.choice(np.array(["Bern", "Genève", None]), N_ROWS),
        "plan": pd.Categorical(np.where(RNG.random(N_ROWS) < 0.7, CODES, 7)),
        "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.normal(CODES) * 30, "D"),
        "note": [text if row % 20 else None for row, text in enumerate(TEXTS)],
    }
)
FRAME.loc[100:103, ["town", "note"]] = "Zzyzx", "Paket verloren for Qwfpgj"
ODD = FRAME[:4].assign(
    town=["Oslo", "", None, "Bern"], note=["", "win\n\t  PRIZE İ 😀\x02", "x", "οδος gebühr"]
)

WITHOUT_CSFM = """
import pickle, sys
sys.modules["csfm"] = None
import onnxruntime
student, X, contents, feed = pickle.load(sys.stdin.buffer)
session = onnxruntime.InferenceSession(contents)
pickle.dump((student.predict_proba(X), session.run(None, feed)), sys.stdout.buffer)
"""


@pytest.fixture(autouse=True, scope="module")
def quick_lessons():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_lessons, "N_MIXED_ROWS", 1500)
        patch.setattr(_network, "N_STEPS", 200)
        patch.setattr(_network, "N_WIDE_STEPS", 200)
        yield


def teach(X, **settings):
    teacher = csfm.AutoClassifier(random_state=0, **settings).fit(X, Y)
    return teacher, csfm.distill(teacher, X)


@pytest.fixture(scope="module")
def taught(quick_lessons):
    return teach(FRAME)


def installed(name):
    """Unlike importorskip, this fails on a package that is there and lacks one of its modules."""
    if not find_spec(name):
        pytest.skip(f"{name} is not installed")
    return import_module(name)


def to_onnx(student):
    installed("skl2onnx")
    return csfm.distillation.to_onnx(student)


def open_session(contents):
    return installed("onnxruntime").InferenceSession(contents)


def feed_of(contents, frame):
    feed = {}
    for tensor in open_session(contents).get_inputs():
        column = frame[[tensor.name]]
        if tensor.type == "tensor(string)":
            feed[tensor.name] = column.astype("string").to_numpy(object, na_value="")
        elif column.dtypes.iloc[0].kind == "M":
            seconds = (column - pd.Timestamp(0)) / pd.Timedelta(seconds=1)
            feed[tensor.name] = seconds.to_numpy(np.float32)
        else:
            feed[tensor.name] = column.to_numpy(np.float32)
    return feed


def run_onnx(student, feed):
    return open_session(to_onnx(student)).run(["probabilities"], feed)[0]


def test_the_pipeline_and_onnx_agree_without_csfm(taught):
    student, rows = taught[1], pd.concat([FRAME, ODD])
    contents = to_onnx(student)
    given = pickle.dumps((student, rows, contents, feed_of(contents, rows)))
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_CSFM], input=given)
    of_pipeline, (labels, of_onnx) = pickle.loads(printed)
    assert_array_equal(of_pipeline, student.predict_proba(rows))
    assert_allclose(of_onnx, of_pipeline, atol=1e-4)
    assert_array_equal(labels, student.predict(rows))


def test_it_follows_its_teacher_and_says_how_well(taught):
    teacher, student = taught
    assert np.abs(student.predict_proba(FRAME) - teacher.predict_proba(FRAME)).mean() < 0.04
    assert student.agreement_ > 0.85
    assert student.n_held_out_ == 30
    assert (student.inputs_["net amount"], student.inputs_["note"]) == ("number", "prose")


def test_agreement_is_measured_on_rows_that_it_did_not_see():
    """A teacher that has learned noise by heart can be followed on the training rows alone."""
    X, y = RNG.normal(size=(200, 300)), RNG.integers(8, size=200)
    teacher = LogisticRegression(C=100).fit(X, y)
    with pytest.warns(csfm.FitWarning, match="agrees with its teacher on only"):
        student = csfm.distill(teacher, X)
    assert np.sum(student.predict(X) != y) == round(20 * (1 - student.agreement_))


def test_it_holds_nothing_that_four_rows_share(taught):
    stored = pickle.dumps(taught[1]) + to_onnx(taught[1])
    assert b"Bern" in stored
    assert b"aket" in stored
    assert not any(rare in stored for rare in (b"Zzyzx", b"qwf", b"pgj", b"T100"))
    numbers = FRAME["net amount"].dropna().to_numpy()
    assert not any(number.tobytes() in stored for number in numbers)


def test_one_row_may_lack_every_cell(taught):
    student = taught[1]
    blank = pd.DataFrame({name: [np.nan] for name in FRAME.columns[:0:-1]})
    assert student.predict_proba(blank).max() < 0.55
    feed = feed_of(to_onnx(student), blank)
    assert_allclose(run_onnx(student, feed), student.predict_proba(blank), atol=1e-4)


def test_skl2onnx_alone_converts_a_model_of_numbers():
    convert = installed("skl2onnx").to_onnx
    X, truth = make_moons(N_ROWS, noise=0.1, random_state=0)
    X[::30, 0] = np.nan
    student = csfm.distill(csfm.AutoClassifier(random_state=0).fit(X, truth), X)
    assert student.score(X, truth) > 0.95
    X = X.astype(np.float32)
    stock = convert(student, X[:1], options={"zipmap": False}).SerializeToString()
    for contents in (stock, to_onnx(student)):
        found = open_session(contents).run(None, {"X": X})[1]
        assert_allclose(found, student.predict_proba(X), atol=1e-4)


def test_a_list_of_texts():
    teacher, student = teach(TEXTS)
    assert np.mean(student.predict(TEXTS) == teacher.predict(TEXTS)) > 0.95
    for texts in (["Paket VERLOREN", "", "免费"], [""]):
        found = run_onnx(student, {"text": np.array(texts, object)[:, None]})
        assert_allclose(found, student.predict_proba([text or None for text in texts]), atol=1e-4)


def test_counts():
    X = sp.csr_array(RNG.poisson(np.where(np.arange(30) % 3 == CODES[:, None], 1, 0.1)))
    student = teach(X)[1]
    assert student.score(X, TRUTH) > 0.95
    found = run_onnx(student, {"X": X.toarray().astype(np.float32)})
    assert_allclose(found, student.predict_proba(X), atol=1e-4)


def embed(texts):
    return np.array([[1 + text.count(word) for word in WORDS.ravel()] for text in texts], "f4")


def test_with_a_pretrained_model_it_is_the_head_on_the_embeddings():
    teacher, student = teach(TEXTS, text_model=embed)
    vectors = embed(TEXTS)
    assert np.mean(student.predict(vectors) == teacher.predict(TEXTS)) > 0.9
    assert_allclose(run_onnx(student, {"X": vectors}), student.predict_proba(vectors), atol=1e-4)

    frame = FRAME[["latitude"]].assign(note=TEXTS)
    student = teach(frame, text_model=embed)[1]
    found = run_onnx(student, {"latitude": frame[["latitude"]].to_numpy("f4"), "note": vectors})
    assert_allclose(found, student.predict_proba(frame.assign(note=list(vectors))), atol=1e-4)


@pytest.mark.parametrize(
    "X",
    [
        pl.from_pandas(FRAME[["net amount", "town"]]),
        FRAME[["id", "net amount", "town"]].to_numpy(),
        FRAME[["latitude"]].assign(day=FRAME["opened"].dt.strftime("%d.%m.%Y")).astype(str),
        ["".join(RNG.choice(list(["AAT", "GGC", "TTC"][code]), 40)) for code in CODES],
    ],
    ids=["polars", "objects", "numbers and dates as text", "sequences"],
)
def test_it_takes_rows_in_the_form_that_its_teacher_does(X):
    teacher, student = teach(X)
    assert np.mean(student.predict(X) == teacher.predict(X)) > 0.85
    assert open_session(to_onnx(student)).get_inputs()


def test_several_labels_a_row():
    X = RNG.normal(size=(N_ROWS, 2)).astype(np.float32)
    student = csfm.distill(csfm.AutoClassifier(random_state=0).fit(X, (X > 0).astype(int)), X)
    assert np.mean(student.predict(X) == (X > 0)) > 0.95
    labels, found = open_session(to_onnx(student)).run(None, {"X": X})
    assert_array_equal(labels, student.predict(X))
    assert_allclose(found, student.predict_proba(X), atol=1e-4)


def test_other_sources_guesses_are_inputs():
    X = pd.DataFrame({"noise": RNG.normal(size=N_ROWS), "llm": TRUTH})
    student = teach(X, guesses="llm")[1]
    assert student.inputs_ == {"noise": "number", "llm": "category"}
    assert student.score(X, TRUTH) > 0.95


def test_a_converter_that_cannot_be_imported_is_named_with_the_remedy(taught, monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    with pytest.raises(ValueError, match="pip install skl2onnx"):
        csfm.distillation.to_onnx(taught[1])


def test_refusals(taught):
    with pytest.raises(ValueError, match="at least 20 rows"):
        csfm.distill(taught[0], FRAME[:5])
    with pytest.raises(ValueError, match="latitude"):
        csfm.distill(taught[0], FRAME.drop(columns="latitude"))
    french = FRAME.assign(opened=[f"{1 + row % 28} août 2024" for row in range(N_ROWS)])
    with pytest.raises(ValueError, match="'opened' of X has dates in a form that pandas"):
        csfm.distill(taught[0], french)
    with pytest.raises(TypeError, match="a classifier with predict_proba, then X"):
        csfm.distill(FRAME, taught[0])


@pytest.mark.parametrize("method", ["auto", "margin"])
def test_the_command_exports_a_model_of_the_cells_as_written(tmp_path, monkeypatch, capsys, method):
    installed("skl2onnx")
    monkeypatch.chdir(tmp_path)
    towns = np.array(["Bern", "GENÈVE", "St. Gallen"])[CODES]
    table = pd.DataFrame({"Home town": towns, "label": RNG.normal(size=N_ROWS)})
    table["day"] = pd.Timestamp("2024-08-01") + pd.to_timedelta(np.arange(N_ROWS) % 28, "D")
    table.assign(day=table["day"].dt.strftime("%d août %Y"), topic=Y).to_csv(
        "rows.csv", index=False
    )
    assert main(f"fit rows.csv --target topic --method {method} --save model.csfm".split()) == 0
    capsys.readouterr()
    assert main(["export", "model.csfm", "rows.csv", "--out", "model.onnx", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["agreement"] == 1
    contents = (tmp_path / "model.onnx").read_bytes()
    session = open_session(contents)
    assert_array_equal(session.run(["predicted_label"], feed_of(contents, table))[0], TRUTH)
    assert main(["export", "model.csfm", "rows.csv", "--out", "model.csv"]) == 1
