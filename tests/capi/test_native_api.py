"""The C API, through ctypes and through the examples built against the installed package."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from native_calls import BAD_ARGUMENT, OK, OVER_LIMIT, Batch, call, predict
from numpy.testing import assert_allclose, assert_array_equal
from samples import documents, hide, sequences, table
from sklearn.metrics.pairwise import rbf_kernel

import csfm
from csfm._base.context import open_context
from csfm.generative._protocol import Tilt
from csfm.sfm._objective import Objective

SFM_MODELS = [
    (csfm.GMM(), table),
    (csfm.GMMEnsemble((2, 3)), table),
    (csfm.LDA(3, max_iter=20), documents),
    (csfm.HMM(3), sequences),
]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("model", "make"), SFM_MODELS)
def test_sfm_agrees_with_python(model, make, n_classes):
    X, y = make(90, n_classes)
    if isinstance(X, list):
        X[1], X[2] = "", X[2] + "?"
    codes = hide(y, 4).astype(np.int32)
    classifier = csfm.SFMClassifier(model, random_state=0).fit(X, codes)
    status, chances = predict(classifier, X, np.array([2, 0]))
    assert status == OK
    assert_array_equal(chances, classifier.predict_proba(X))

    native, batch, shape = csfm.capi.Model(classifier), Batch(X), np.zeros(5, int)
    fitted, u = classifier.model_, np.ascontiguousarray(classifier.coef_.T)
    assert call("get_shape", native, shape) == OK
    assert (shape[0], *shape[3:]) == (n_classes, *u.shape)

    expected = np.concatenate([row.ravel() for row in fitted.sample_hidden(X, 2, random_state=5)])
    draws = np.empty(len(expected), np.int32)
    assert call("sample_hidden", 0, native, batch.struct, 2, 5, draws) == OK
    assert_array_equal(draws, expected)

    with open_context(classifier) as context:
        data, tilt = fitted._read(X, reset=False), Tilt(u, codes, 3.0, "rejection", 4, seed=5)
        features = fitted._encode(context, data)
        value, gradient = features.evaluate(context, Objective(codes, 2, disagreement_cost=0.5), u)
        if isinstance(model, csfm.GMM):
            is_ensemble = isinstance(model, csfm.GMMEnsemble)
            listed = fitted._draws(context, data) if is_ensemble else features
            statistics, diagnostics = listed.tilt(context, tilt, listed.log_posterior)
        else:
            statistics, diagnostics = fitted._source(context, data).sample(context, tilt)
    if isinstance(model, csfm.HMM):
        statistics = statistics.reshape(-1, 8)[:-1, :3]

    results = np.zeros(1), np.empty_like(u)
    assert call("risk_and_gradient", 0, native, batch.struct, codes, 2.0, 0.5, 0, *results) == OK
    assert results[0] == value
    assert_array_equal(results[1], gradient)

    settings = np.array([(1, 4, 100, 3.0, 5)], dtype="i8,i8,i8,f8,u8")
    results = np.empty(statistics.shape), np.empty(4)
    assert call("sample_tilted", 0, native, batch.struct, codes, settings, *results) == OK
    assert_array_equal(results[0], statistics)
    assert_array_equal(results[1], diagnostics)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed"])
@pytest.mark.parametrize("convert", [np.asarray, sp.csr_array])
def test_margin_classifiers_agree_with_python(kernel, n_classes, convert):
    X, y = table(90, n_classes)
    X = rbf_kernel(X, gamma=0.01) if kernel == "precomputed" else convert(X)
    classifier = csfm.EfficientMarginClassifier(kernel=kernel).fit(X, hide(y, 4))
    for rows in (sp.csr_array(X), sp.csr_array(X).toarray()):
        status, chances = predict(classifier, rows)
        assert status == OK
        assert_allclose(chances, classifier.predict_proba(X), atol=1e-5)


def test_bad_calls_return_a_status():
    X, y = table(50)
    classifier = csfm.SFMClassifier().fit(X, y)
    assert predict(classifier, X, np.array([1, 100]))[0] == OVER_LIMIT
    assert predict(classifier, X, np.array([0, 0]))[0] == BAD_ARGUMENT
    too_wide, repeated = sp.csr_array(np.c_[X, X]), sp.csr_array(([1.0, 1], [2, 2], [0, 2]))
    for rows in (X * np.nan, X[:0], ["ACGT"], too_wide, repeated):
        assert predict(classifier, rows)[0] == BAD_ARGUMENT
    assert call("predict_proba", 0, 0, 0, 0) == BAD_ARGUMENT
    assert call("solve_qp", 0, 0, 0, 0) == BAD_ARGUMENT
    u, codes = np.full(classifier.coef_.size, np.nan), y.astype(np.int32)
    given = csfm.capi.Model(classifier), (batch := Batch(X)).struct, codes, 1.0, 1.0, u
    assert call("risk_and_gradient", 0, *given, np.zeros(1), u.copy()) == BAD_ARGUMENT

    counts, y = documents(50)
    classifier = csfm.SFMClassifier(csfm.LDA(max_iter=5)).fit(counts, y)
    assert predict(classifier, counts / 2)[0] == BAD_ARGUMENT

    batch, margin = Batch(X), csfm.capi.Model(csfm.MarginClassifier().fit(X, y))
    assert call("sample_hidden", 0, margin, batch.struct, 1, 0, np.zeros(50)) == BAD_ARGUMENT


@pytest.mark.parametrize("make", [table, documents])
@pytest.mark.parametrize("convert", [sp.csr_array, lambda X: sp.csr_array(X).toarray() + 0.0])
def test_auto_agrees_with_python(make, convert):
    X, y = make(120, 3)
    classifier = csfm.AutoClassifier(random_state=0).fit(X, hide(y, 15))
    assert np.count_nonzero(list(classifier.view_weights_.values())) > 3
    status, probabilities = predict(classifier, convert(X))
    assert status == 0
    assert_allclose(probabilities, classifier.predict_proba(X), atol=1e-6)
    draws, batch = np.empty((120, 1), np.int32), Batch(X)
    assert call("sample_hidden", 0, csfm.capi.Model(classifier), batch.struct, 1, 0, draws) != 0


def test_auto_takes_missing_cells():
    X, y = table(120, 3)
    X[::7, 2] = X[::5, 4] = np.nan
    classifier = csfm.AutoClassifier(random_state=0).fit(X, hide(y, 8))
    status, probabilities = predict(classifier, X)
    assert status == OK
    assert_allclose(probabilities, classifier.predict_proba(X), atol=1e-6)


def test_unsupported_classifiers_are_named():
    with pytest.raises(ValueError, match="only if it was fitted on numbers"):
        csfm.capi.Model(csfm.AutoClassifier().fit(*sequences(30)))
    with pytest.raises(TypeError, match="not MAPClassifier"):
        csfm.capi.Model(csfm.MAPClassifier())


ROOT = Path(__file__).parents[2]
GUIDE = ROOT / "docs/guides/native.md"
USE_THE_EXAMPLES = """
import numpy as np, csfm, from_c, from_cython, from_numba
from sklearn.datasets import make_blobs
from sklearn.svm import SVC

X, y = make_blobs(100, centers=2, cluster_std=3, random_state=1)
classifier = csfm.SFMClassifier(C=1, n_rounds=0, random_state=0).fit(X, y)
model, chances = csfm.capi.Model(classifier), np.empty((100, 2))
from_c.predict_proba(model, X, chances)
np.testing.assert_array_equal(chances, classifier.predict_proba(X))

dual, intercept = from_cython.fit_svm(X @ X.T, 2 * y - 1, 0.1)
theirs = SVC(kernel="linear", C=0.1, tol=1e-8).fit(X, y).decision_function(X)
np.testing.assert_allclose(X @ X.T @ dual + intercept, theirs, atol=1e-3)

u = np.zeros(classifier.coef_.shape[::-1])
value = from_numba.descend(model.address, X, y.astype(np.int32), u, 2000)
np.testing.assert_allclose(value, classifier.history_[0].objective, rtol=1e-4)
"""


def run_in(folder, *commands):
    for command in commands:
        done = subprocess.run(
            [sys.executable, *command], cwd=folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_examples_and_the_guide_build_and_run(tmp_path):
    folder = shutil.copytree(ROOT / "examples/native", tmp_path / "native")
    excerpts = re.findall(r"^```(?:c|cython)\n(.*?)^```", GUIDE.read_text("utf-8"), re.S | re.M)
    sources = "".join(path.read_text("utf-8") for path in folder.glob("from_*"))
    assert excerpts
    assert [excerpt for excerpt in excerpts if excerpt not in sources] == []
    guide = f"import doctest\nassert not doctest.testfile({str(GUIDE)!r}, False).failed"
    run_in(folder, ["setup.py", "build_ext", "--inplace"], ["-c", USE_THE_EXAMPLES + guide])


USE_THE_RELEASED_CALLER = """
import numpy as np, setuptools
module = setuptools.Extension("from_c", ["from_c.c"])
setuptools.setup(ext_modules=[module], py_modules=[], script_args=["build_ext", "--inplace"])

import csfm, from_c
X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 3
for classifier in (csfm.EfficientMarginClassifier().fit(X, y), csfm.SFMClassifier().fit(X, y)):
    chances = np.empty((40, 3))
    from_c.predict_proba(csfm.capi.Model(classifier), X, chances)
    np.testing.assert_allclose(chances, classifier.predict_proba(X))
"""


def test_a_caller_compiled_against_the_released_header_runs(tmp_path):
    """released/ holds the first release's header and example, and must never change."""
    folder = shutil.copytree(Path(__file__).parent / "released", tmp_path / "released")
    run_in(folder, ["-c", USE_THE_RELEASED_CALLER])


def test_the_header_has_only_grown_since_its_release():
    def declarations(path):
        code = " ".join(re.sub(r"/\*.*?\*/", "", path.read_text("utf-8"), flags=re.S).split())
        return {name: body for body, name in re.findall(r"typedef struct {(.*?)} (\w+);", code)}

    released = declarations(Path(__file__).parent / "released/csfm.h")
    current = declarations(Path(csfm.get_include()) / "csfm.h")
    assert current["csfm_api"].startswith(released.pop("csfm_api"))
    assert len(released) > 5
    assert released.items() <= current.items()
