"""Files written by earlier versions. If one fails, add a migration; never write it again."""

import json
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from files.samples import RECIPES, dense
from files.write_permanent import FOLDER, job_outputs, write_missing
from sklearn.base import clone

import csfm

PATHS = sorted([*FOLDER.glob("version-*/*.csfm"), *FOLDER.glob("version-*/*.pickle")])
# These average 1,000 draws, which differ with the vector width: they agree to sampling error.
DRAWN = {"sfm-lda-paper", "sfm-hmm-paper"}

# One pickle holds a scikit-learn pipeline, of whichever version wrote it.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def with_companion(suffix):
    paths = [path for path in PATHS if path.with_suffix(suffix).exists()]
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.name}")


def opened(path):
    if path.suffix == ".csfm":
        model, metadata = csfm.load(path, return_metadata=True)
        assert metadata == {"sample": path.stem}
        return model
    model = pickle.loads(path.read_bytes())
    return model.estimator if isinstance(model, csfm.Certificate) else model


@with_companion(".json")
@pytest.mark.parametrize("is_stored_again", [False, True])
def test_a_permanent_file_still_gives_its_answers(path, is_stored_again, tmp_path):
    model = opened(path)
    if is_stored_again and path.suffix == ".csfm":
        csfm.save(model, tmp_path / "again.csfm")
        model = csfm.load(tmp_path / "again.csfm")
    elif is_stored_again:
        model = pickle.loads(pickle.dumps(model))
    expected = json.loads(path.with_suffix(".json").read_text())
    X, form = expected["rows"], expected["form"]
    if form != "list":
        X = sp.csr_array(X) if form == "sparse" else np.array(X, dtype=form)
    assert expected["outputs"]
    for method, values in expected["outputs"].items():
        answer = dense(getattr(model, method)(X))
        if method == "predict":
            assert answer.tolist() == values
        elif path.stem in DRAWN:
            np.testing.assert_allclose(answer, values, atol=0.04)
        else:  # Other processors round otherwise, and some of the work is in float32.
            np.testing.assert_allclose(answer, values, rtol=1e-4, atol=1e-5)


@with_companion(".advice.json")
def test_a_permanent_file_still_gives_its_summary_and_suggestions(path):
    model, expected = opened(path), json.loads(path.with_suffix(".advice.json").read_text())
    assert model.suggest(5).tolist() == expected["suggestions"]
    assert re.findall(r"\d+", model.summary()) == re.findall(r"\d+", expected["summary"])


@with_companion(".job.json")
def test_a_permanent_labeler_keeps_its_answers_and_its_audit_and_goes_on(path):
    labeler, expected = opened(path), json.loads(path.with_suffix(".job.json").read_text())
    assert job_outputs(labeler) == expected
    assert len(expected["accepted"][0]) > 0
    assert [expected["labels"][row] for row in labeler.suggest(3)] == [None] * 3


def test_old_pickles_keep_a_subclass_and_can_be_cloned():
    model = opened(FOLDER / "version-1/subclass.pickle")
    assert (type(model).__name__, model._note) == ("Annotated", "kept")
    for unfitted in opened(FOLDER / "version-1/unfitted.pickle"):
        assert repr(clone(unfitted)) == repr(unfitted)


def test_the_script_never_overwrites(tmp_path):
    (tmp_path / "gmm.csfm").write_bytes(b"kept")
    write_missing(tmp_path)
    assert (tmp_path / "gmm.csfm").read_bytes() == b"kept"
    assert {path.stem for path in tmp_path.glob("*.csfm")} == set(RECIPES)


def test_an_old_pickle_opens_before_anything_else_is_imported():
    script = "import pickle, sys; pickle.load(sys.stdin.buffer)"
    stored = (FOLDER / "version-1/unfitted.pickle").read_bytes()
    subprocess.run([sys.executable, "-c", script], input=stored, check=True)


def test_every_permanent_file_has_answers_to_give():
    untested = {path.name for path in PATHS if not list(path.parent.glob(f"{path.stem}*.json"))}
    assert untested == {"results.pickle", "unfitted.pickle"}


def test_pickled_results_open_whole():
    acceptance, progress, error, folds = opened(FOLDER / "version-2/results.pickle")
    assert (len(acceptance.rows), acceptance.rows[0], acceptance.labels[0]) == (125, 23, "elm")
    assert (acceptance.most_wrong, acceptance.n_audited, acceptance.n_wrong) == (24, 60, 3)
    assert "125 of 130" in str(acceptance)
    assert (progress.counts, progress.new_classes) == ({"ash": 5, "elm": 5}, ["ash", "elm"])
    assert "too early" in str(progress)
    assert (type(error), str(error)) == (csfm.ModelFileError, "damaged")
    assert len(list(folds.split(np.zeros((6, 1)), [0, 1] * 3))) == 3


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_model_still_notices_other_units(version):
    path = FOLDER / f"version-{version}/auto-mixed.csfm"
    model, X = (
        opened(path),
        np.array(json.loads(path.with_suffix(".json").read_text())["rows"], "O"),
    )
    column = list(model.column_kinds_.values()).index("number")
    X[:, column] = 1e6
    with pytest.warns(csfm.DataWarning, match=f"far from those of the fit in the column {column}"):
        model.predict(X[:1])
