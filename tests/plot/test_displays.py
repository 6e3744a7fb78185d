import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from csfm import EfficientMarginClassifier, SFMClassifier
from csfm.evaluation import bound_curve
from csfm.plot import BoundaryDisplay, BoundCurveDisplay, TraceDisplay

X, TRUTH = make_blobs(150, centers=[[0, 0], [9, 0], [0, 30]], random_state=0)
FEW = np.where(np.arange(150) < 15, TRUTH, -1)


@pytest.fixture(autouse=True)
def off_screen():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.filterwarnings("error")
def test_each_labeled_row_is_drawn_on_a_pale_ground_of_its_own_colour():
    frame, y = pd.DataFrame(X, columns=["p", "q"]), np.array([*"cab?"])[FEW]
    model = make_pipeline(StandardScaler(), SFMClassifier(unlabeled="?", random_state=0))
    display = BoundaryDisplay.from_estimator(model.fit(frame, y), frame, y, grid_resolution=80)
    drawn = dict(zip(*display.ax_.get_legend_handles_labels()[::-1], strict=True))
    assert np.array_equal(drawn["unlabeled"].get_offsets(), X[15:])
    for name in "abc":
        assert np.array_equal(drawn[name].get_offsets(), X[y == name])
        p, q = X[y == name][0]
        cell = np.unravel_index(np.hypot(display.xx0 - p, display.xx1 - q).argmin(), (80, 80))
        ground = display.surface_.get_array()[cell]
        assert np.allclose(ground, 0.8 + 0.2 * drawn[name].get_facecolor()[0])
    assert (display.ax_.get_xlabel(), display.ax_.get_ylabel()) == ("p", "q")
    display.figure_.canvas.draw()


@pytest.mark.parametrize("y", [TRUTH, np.full(150, -1), np.where(FEW < 0, None, FEW)])
def test_another_librarys_classifier_on_given_axes(y):
    _, ax = plt.subplots()
    display = BoundaryDisplay.from_estimator(SVC().fit(X, TRUTH), X, y, grid_resolution=20, ax=ax)
    assert (display.ax_, display.classes.tolist()) == (ax, [0, 1, 2])


def test_the_trace_is_the_estimators_own():
    sfm = SFMClassifier(n_rounds=3).fit(X, FEW)
    (line,) = TraceDisplay.from_estimator(sfm).lines_
    assert list(line.get_ydata()) == [step.objective for step in sfm.history_]
    margin = make_pipeline(EfficientMarginClassifier()).fit(X, FEW)
    lines = TraceDisplay.from_estimator(margin).lines_
    assert [list(line.get_ydata()) for line in lines] == [list(c) for c in margin[-1].costs_]


def test_the_curves_are_the_means_in_order_of_labels():
    options = {"n_repeats": 2, "random_state": 0, "delta": 0.2}
    display = BoundCurveDisplay.from_estimator(SVC(), X, TRUTH, [80, 10], **options)
    curves = bound_curve(SVC(), X, TRUTH, [80, 10], **options)
    for line, curve in zip(display.lines_, curves, strict=True):
        assert list(line.get_xdata()) == [10, 80]
        assert np.allclose(line.get_ydata(), 100 * curve.mean(axis=1)[::-1])


def test_mistakes_say_what_to_do(monkeypatch):
    model = SVC().fit(X, TRUTH)
    with pytest.raises(ValueError, match="two columns"):
        BoundaryDisplay.from_estimator(model, np.hstack([X, X]), FEW)
    with pytest.raises(ValueError, match="keeps no trace"):
        TraceDisplay.from_estimator(model)
    with pytest.raises(NotFittedError):
        TraceDisplay.from_estimator(SFMClassifier())
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        BoundaryDisplay.from_estimator(model, X, FEW)


def test_matplotlib_is_imported_only_to_draw():
    code = "import sys, csfm.plot; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
