"""What a model file must not hold."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.testing import assert_allclose

import csfm
from csfm import AutoClassifier, TableEncoder
from csfm.encoders._words import Characters

RNG = np.random.default_rng(0)
WORDS = ["".join(letters) for letters in RNG.choice(list("abcdefghijklmnop"), (300, 7))]
TRUTH = np.arange(400) % 2
TEXTS = [" ".join(RNG.choice(WORDS[100 * code :][:200], 12)) for code in TRUTH]
Y = np.where(np.arange(400) < 30, TRUTH, -1)


def test_no_address_is_in_the_file_and_the_common_ones_are_still_learned(tmp_path):
    numbers = RNG.integers(400, size=2000)
    frame = pd.DataFrame({"email": [f"patient{number}@clinic.example" for number in numbers]})
    csfm.save(AutoClassifier(random_state=0).fit(frame, numbers % 2), tmp_path / "model.csfm")
    assert b"clinic" not in (tmp_path / "model.csfm").read_bytes()
    model, counts = csfm.load(tmp_path / "model.csfm"), np.bincount(numbers)[numbers]
    probabilities = model.predict_proba(frame)
    assert np.mean((probabilities.argmax(axis=1) == numbers % 2)[counts >= 5]) > 0.95
    assert np.ptp(probabilities[counts < 5], axis=0).max() == 0


def test_a_word_of_four_texts_leaves_no_trace_and_one_of_five_does():
    texts = [
        text + " zyxwv" * (row < 4) + " tsrqu" * (row >= 395) for row, text in enumerate(TEXTS)
    ]
    encoder = TableEncoder().fit(texts)
    with csfm._base.warnings.silenced():
        rare, shared = np.abs(encoder.transform(["zyxwv", "tsrqu"])).sum(axis=1)
    assert rare == 0 < shared


def test_no_text_is_stored_as_its_words(monkeypatch):
    monkeypatch.setattr(
        "csfm.auto._blend.weigh", lambda fits, *_, **__: np.ones(len(fits)) / len(fits)
    )
    model = AutoClassifier(random_state=0).fit(TEXTS, Y)
    indexes = [term.index for term in model._ensemble.terms if hasattr(term, "index")]
    (points,) = (index.points for index in indexes if sp.issparse(index.points))
    vocabulary = model._encoder.parts[0].encoder.words.terms
    stored = [set(vocabulary[row > 0]) for row in points[:, : len(vocabulary)].toarray()]
    texts = [set(Characters.read([text]).words()[1]) for text in TEXTS]
    likeness = [max(len(text & words) / len(text | words) for words in stored) for text in texts]
    assert np.mean(likeness) < 0.5
    assert max(likeness) < 1
    assert max(index.points.shape[0] for index in indexes) < len(TEXTS) / 2
    assert model.score(TEXTS, TRUTH) > 0.9


def test_no_rare_number_is_stored(tmp_path):
    incomes = RNG.lognormal(10, 1, (400, 1))
    model = AutoClassifier(random_state=0).fit(incomes, np.where(Y < 0, -1, incomes[:, 0] > 2e4))
    csfm.save(model, tmp_path / "model.csfm")
    stored = (tmp_path / "model.csfm").read_bytes()
    assert not any(x.tobytes() in stored or repr(x.item()).encode() in stored for x in incomes)
    points = [term.index.points for term in model._ensemble.terms if hasattr(term, "index")]
    assert points
    for values in points:
        assert_allclose(np.frexp(values)[0] * 256 % 1, 0)
