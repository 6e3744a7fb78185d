"""All around a pretrained model, with a stand-in for it. tests/pretrained runs real ones."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import tickets

import csfm
from csfm import AutoClassifier, DataWarning, TableEncoder
from csfm.encoders import _pretrained

TEXTS, TRUTH = tickets(60)
Y = np.where(np.arange(60) < 8, TRUTH, -1)


def test_a_text_is_embedded_once_for_each_model_and_revision(network, monkeypatch):
    first = TableEncoder(text_model="owner/one").fit_transform(TEXTS)
    assert sorted(network) == sorted(set(TEXTS))
    network.clear()
    assert_array_equal(TableEncoder(text_model="owner/one").fit_transform(TEXTS), first)
    assert network == []
    TableEncoder(text_model=["owner/one", "owner/e5-tiny"]).fit(TEXTS)
    assert sorted(network) == sorted(f"query: {text}" for text in set(TEXTS))
    network.clear()
    monkeypatch.setattr(_pretrained, "find_revision", lambda name: "def456")
    TableEncoder(text_model="owner/one").fit(TEXTS)
    assert len(network) == len(set(TEXTS))


@pytest.mark.parametrize(
    ("folder", "card", "prefix"),
    [
        ("intfloat_e5-small-v2", "", "query: "),
        ("models--intfloat--e5-small-v2/snapshots/ffb93f", "", "query: "),
        ("renamed", "---\nmodel-index:\n- name: e5-small-v2\n---", "query: "),
        ("nomic-embed-text-v1.5", "", "classification: "),
        ("e5-trials/base5", "# MiniLM\nIt is smaller than e5.", ""),
    ],
)
def test_a_family_gets_its_prefix_in_any_folder(folder, card, prefix, network, tmp_path):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "README.md").write_text(card)
    TableEncoder(text_model=tmp_path / folder).fit([f"<p>{text}</p>" for text in TEXTS])
    assert set(network) == {prefix + text for text in TEXTS}


def test_a_damaged_cache_costs_a_warning(network, cache_folder):
    expected = TableEncoder(text_model="owner/one").fit_transform(TEXTS)
    next(cache_folder.iterdir()).write_bytes(b"junk" * 1000)
    with pytest.warns(DataWarning, match="Embeddings are not cached"):
        assert_array_equal(TableEncoder(text_model="owner/one").fit_transform(TEXTS), expected)


def test_a_saved_model_asks_for_the_revision_of_its_fit(network, monkeypatch, tmp_path):
    model = TableEncoder(text_model="owner/one").fit(TEXTS)
    csfm.save(model, tmp_path / "model.csfm")
    asked = []
    monkeypatch.setattr(_pretrained, "find_revision", lambda name: "newer")
    load = _pretrained.load_network
    monkeypatch.setattr(_pretrained, "load_network", lambda *it: asked.append(it) or load(*it))
    csfm.load(tmp_path / "model.csfm").transform(["a new text"])
    assert asked == [("text", "owner/one", "abc123")]


def test_the_labels_weigh_the_models():
    """Only the first knows the classes, which the words do not show."""
    texts = [f"ticket number {n * 7919}" for n in range(60)]
    rng = np.random.default_rng(0)
    good = dict(zip(texts, rng.normal(size=(60, 8)) + 3 * (2 * TRUTH[:, None] - 1), strict=True))
    bad = dict(zip(texts, rng.normal(size=(60, 8)), strict=True))
    models = [lambda some: [good[t] for t in some], lambda some: [bad[t] for t in some]]
    model = AutoClassifier(text_model=models, random_state=0).fit(texts, Y)
    assert model.score(texts, TRUTH) > 0.95
    weights = model.view_weights_
    assert sum(weights[name] for name in weights if "(1)" in name or "all the" in name) > 0.8
    assert sum(weights.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda texts: np.zeros((1, 3)), "one row of numbers for each item"),
        (lambda texts: np.full((len(texts), 3), np.nan), "NaN"),
        (3, "text_model must be a model's name"),
        ("/no/such/folder", "is missing"),
    ],
)
def test_bad_models(model, message):
    with pytest.raises(ValueError, match=message):
        TableEncoder(text_model=model).fit(TEXTS)


def test_a_model_with_nothing_to_read():
    with pytest.warns(DataWarning, match="text_model has no effect"):
        TableEncoder(text_model="owner/never-fetched").fit([[1.0], [2.0]])
