import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import tickets

from csfm import AutoClassifier, TableEncoder
from csfm.encoders import _words
from csfm.encoders._words import Characters, strip_markup

TEXTS, TRUTH = tickets()
Y = np.where(np.arange(len(TRUTH)) < 8, TRUTH, -1)


def fit(X, y=Y, **settings):
    return AutoClassifier(random_state=0, **settings).fit(X, y)


def assert_same_partition(found, expected):
    """Hashes must be equal where the strings are, and only there."""
    assert len(found) == len(expected)
    assert len(set(found)) == len(set(expected)) == len(set(zip(found, expected, strict=True)))


@given(st.lists(st.text("abé1 ,\n", max_size=12), min_size=1, max_size=4))
def test_words_and_ngrams_agree_with_plain_python(texts):
    characters = Characters.read([text.upper() for text in texts])
    words = [re.findall(r"\w+", text) for text in texts]
    rows, hashes = characters.words()
    assert rows.tolist() == [row for row, found in enumerate(words) for _ in found]
    assert_same_partition(hashes, [word for found in words for word in found])
    padded = [" " + "".join(f"{word} " for word in found) for found in words]
    ngrams = [t[at : at + n] for n in (3, 4, 5) for t in padded for at in range(len(t) - n + 1)]
    assert_same_partition(characters.letter_ngrams()[1], ngrams)


def test_hashes_are_those_of_stored_models():
    base = 0x9E3779B97F4A7C15
    expected = (ord("o") * base + ord("k") * base**2) % 2**64 >> 44
    assert Characters.read(["OK"]).words()[1].tolist() == [expected]


@pytest.mark.parametrize(
    ("topics", "space"),
    [
        ((("посылка", "курьер", "опоздал"), ("возврат", "карта", "счёт")), " "),
        ((("पार्सल", "देरी", "कूरियर"), ("वापसी", "कार्ड", "बिल")), " "),
        ((("包裹", "迟到", "快递"), ("退款", "信用卡", "发票")), ""),
        ((("พัสดุ", "ล่าช้า", "ขนส่ง"), ("คืนเงิน", "บัตร", "ใบเสร็จ")), ""),
    ],
)
def test_prose_in_any_script(topics, space):
    texts = [text.replace(" ", space) for text in tickets(topics=topics)[0]]
    model = fit(texts)
    assert model.column_kinds_ == {0: "prose"}
    assert model.score(texts, TRUTH) > 0.95


def test_lists_series_and_columns_agree_and_each_row_stands_alone():
    model = fit(TEXTS)
    expected = model.predict_proba(TEXTS)
    assert model.score(TEXTS, TRUTH) > 0.95
    for X in (pd.Series(TEXTS), np.array(TEXTS), pd.DataFrame({"note": TEXTS})):
        assert_array_equal(fit(X).predict_proba(X), expected)
    assert_array_equal(model.predict_proba(TEXTS[5:6]), expected[5:6])
    odd = model.predict_proba([None, "", np.nan, "zzzz \ud800"])
    assert_allclose(odd, odd[[0] * 4])
    with pytest.raises(ValueError, match="row 1 is 3"):
        model.predict(["late", 3])


@pytest.mark.parametrize("deciding", ["note", "size"])
def test_the_labels_choose_between_prose_and_other_columns(deciding):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"note": rng.permutation(TEXTS), "size": rng.normal(size=len(Y))})
    frame[deciding] = TEXTS if deciding == "note" else frame["size"] + 8 * TRUTH
    y = np.where(np.arange(len(Y)) < 24, TRUTH, -1)
    assert fit(frame, y).score(frame, TRUTH) > 0.95


@pytest.mark.filterwarnings("ignore::csfm.FitWarning")
@pytest.mark.parametrize(
    "texts", [["a b", "c d"], ["a b"] * 3, ["a b", None, ""], ["x y " * 9000] * 2]
)
def test_texts_with_nothing_to_learn(texts):
    model = fit(texts, [0, 1, -1][: len(texts)])
    assert_allclose(model.predict_proba(texts).sum(axis=1), 1)
    assert np.isfinite(TableEncoder().fit_transform(texts)).all()


@pytest.mark.parametrize("share_before", [1, 0.5])
def test_long_texts_are_read_whole(share_before):
    filler = " ".join(np.random.default_rng(0).choice(["the", "and", "of", "it"], 7000))
    cut = int(share_before * len(filler))
    texts = [f"{filler[:cut]} {f'{text} ' * 9} {filler[cut:]}" for text in TEXTS[:40]]
    assert fit(texts, Y[:40]).score(texts, TRUTH[:40]) > 0.95


def test_pieces_hold_the_words_of_the_whole(monkeypatch):
    def count_words(text):
        totals = np.zeros(2**_words.HASH_BITS)
        for words, _ in _words.find_terms(["", text]):
            assert set(words.rows) <= {1}
            np.add.at(totals, words.hashes, words.counts)
        return totals

    text = " ".join(TEXTS)
    whole = count_words(text)
    monkeypatch.setattr(_words, "PIECE_LENGTH", 300)
    assert "".join(_words.cut_pieces(text, 300)) == text
    assert whole.sum() == len(text.split())
    assert_array_equal(count_words(text), whole)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("<p>one</p><p>t<b>w</b>o<br/>caf&eacute;</p>", "one two café"),
        ('<!DOCTYPE html><style>p {x: 1}</style><!-- no --><a href="u">yes</a>', "yes"),
        (
            "<div>Ann <ann@example.org>, 1 < 2</div><script>if (a<b) c()",
            "Ann <ann@example.org>, 1 < 2",
        ),
        ("a<b and c>d in List<String>, R&D, ?x=1&copy=2", None),
    ],
)
def test_markup_is_stripped(text, shown):
    assert strip_markup(text) == (shown or text)


def test_html_is_encoded_as_its_words():
    styles = np.random.default_rng(0).choice(["color: red", "font: serif"], len(TEXTS))
    pages = [f'<div style="{s * 30}"><p>{t}</p></div>' for s, t in zip(styles, TEXTS, strict=True)]
    assert_allclose(*(TableEncoder().fit_transform(X) for X in (pages, TEXTS)), atol=1e-4)


def test_the_memory_limit_holds():
    texts, truth = tickets(6000)
    model = fit(texts, np.where(np.arange(6000) < 8, truth, -1), memory_limit="45MB")
    assert model.plan_.n_rows < 6000
    assert model.peak_memory_ <= 45e6
