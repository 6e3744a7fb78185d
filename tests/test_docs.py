"""The manual's Python examples run, each page from top to bottom, and its links lead somewhere."""

import inspect
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpydoc.validate import validate
from sklearn.base import BaseEstimator

import csfm

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
    *sorted(ROOT.glob("docs/guides/*.md")),
]


def examples_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples_of(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    namespace = {"__name__": "example"}
    for example in examples_of(page):
        if "import onnxruntime" in example:
            pytest.importorskip("onnxruntime")
        exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_every_public_name_is_in_the_manual():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    assert [name for name in csfm.__all__ if f"`{name}" not in page] == []


def public_objects():
    for module in (csfm, csfm.capi, csfm.certificates, csfm.evaluation, csfm.labeling, csfm.plot):
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                yield f"{module.__name__}.{name}", value
            for method, function in inspect.getmembers(value, inspect.isroutine):
                is_ours = (getattr(function, "__module__", None) or "").startswith("csfm")
                if inspect.isclass(value) and is_ours and not method.startswith("_"):
                    yield f"{module.__name__}.{name}.{method}", function


# Each parameter and result is documented, with a type, in the order of the signature.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR03", "PR04", "PR10", "RT01", "YD01"}


def test_docstrings_are_whole():
    faults = []
    for name, value in public_objects():
        faults += [(name, text) for code, text in validate(name)["errors"] if code in CHECKS]
        if inspect.isclass(value) and issubclass(value, BaseEstimator):
            faults += [(name, s) for s in ("Examples", "References") if s not in value.__doc__]
    assert faults == []


def test_a_notebook_shows_what_a_fit_found():
    X = pd.DataFrame({"<x>": np.arange(40.0) % 7 + 20 * (np.arange(40) % 2)})
    y = ["<a>", "b"] * 3 + [None] * 34
    for estimator, expected in [
        (csfm.AutoClassifier(), "Views of the data"),
        (csfm.SFMClassifier(), "&lt;a&gt;: 20, b: 20"),
        (csfm.EfficientMarginClassifier(), "Method: "),
        (csfm.GMM(2), "Converged after"),
        (csfm.TableEncoder(), "number: &lt;x&gt;"),
    ]:
        assert expected not in estimator._repr_mimebundle_()["text/html"]
        assert expected in estimator.fit(X, y)._repr_mimebundle_()["text/html"]
