"""Starting from other sources' answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import csfm
from csfm import AutoClassifier
from csfm.auto._learner import Learner

NAMES = np.array(["cat", "dog", "fish"], dtype=object)
POINTS, CODES = make_blobs(600, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
TRUTH, ROWS = NAMES[CODES], np.arange(600)
pytestmark = pytest.mark.filterwarnings("error")


def source(error, seed=0):
    rng = np.random.default_rng(seed)
    return NAMES[(CODES + (rng.random(600) < error) * rng.integers(1, 3, 600)) % 3]


def table(**columns):
    return pd.DataFrame({"x": POINTS[:, 0], "y": POINTS[:, 1], **columns})


def fit(X, n_labels=0, guesses="llm", truth=TRUTH):
    y = np.where(n_labels > ROWS, truth, None) if n_labels else None
    return AutoClassifier(guesses=guesses, random_state=0).fit(X, y)


def test_gaps_are_filled_and_spellings_are_joined_with_no_label(tmp_path):
    answers = np.where(ROWS % 2, source(0.1), None)
    answers[[1, 3]] = f" {TRUTH[1].upper()}.", "I cannot say"
    model = fit(table(llm=answers))
    assert model.classes_.tolist() == NAMES.tolist()
    assert np.mean((model.transduction_ == TRUTH)[::2]) > 0.97
    csfm.save(model, tmp_path / "model.csfm")
    predicted = csfm.load(tmp_path / "model.csfm").predict(table(llm=answers))
    np.testing.assert_array_equal(predicted, model.transduction_)
    with pytest.warns(UserWarning, match="lacks the guesses 'llm'"):
        assert model.score(table(), TRUTH) > 0.97


@pytest.mark.parametrize("kind", [str, int])
def test_classes_that_only_guesses_name_have_the_type_of_the_cells(kind):
    names = np.array([kind(code) for code in range(3)], dtype=object)
    assert fit(table(llm=names[CODES])).classes_.tolist() == names.tolist()


def test_listed_classes_keep_a_common_refusal_out():
    X = table(llm=np.where(ROWS % 5, TRUTH, "unsure"))
    model = AutoClassifier(guesses="llm", class_names=list(NAMES), random_state=0).fit(X)
    assert model.classes_.tolist() == NAMES.tolist()
    assert model.score(X, TRUTH) > 0.99


def test_labels_show_that_the_taught_views_beat_a_noisy_source():
    model = fit(table(llm=source(0.3)), 40)
    assert model.score(table(llm=source(0.3)), TRUTH) > 0.95
    assert list(model.reliability_["llm"].values()) == pytest.approx([0.7] * 3, abs=0.08)


def test_reliability_is_learned_for_each_source_and_class():
    swapped = np.where(CODES == 2, "cat", TRUTH)  # It calls every fish a cat.
    X = pd.DataFrame({"good": source(0.05), "biased": swapped, "noise": source(2 / 3, 1)})
    model = fit(X, 60, list(X))
    assert model.score(X, TRUTH) > 0.94
    found = model.reliability_
    assert found["biased"] == pytest.approx({"cat": 0.5, "dog": 1}, abs=0.12)
    assert max(found["noise"].values()) < 0.45 < 0.75 < min(found["good"].values())


def test_agreement_alone_finds_the_better_sources():
    X = pd.DataFrame(
        {seed: source(error, seed) for seed, error in enumerate([0.05, 0.3, 0.5, 0.6])}
    )
    majority = X.mode(axis=1)[0].to_numpy()
    assert fit(X, guesses=list(X)).score(X, TRUTH) > np.mean(majority == TRUTH) + 0.03


def test_the_surer_of_two_sources_wins():
    is_right = ROWS % 2 == 0
    wrong = NAMES[(CODES + 1) % 3]
    X = pd.DataFrame({"a": np.where(is_right, TRUTH, wrong), "b": np.where(is_right, wrong, TRUTH)})
    X = X.assign(sure_a=np.where(is_right, 90, 55), sure_b=np.where(is_right, -2.0, -0.1))
    assert fit(X, guesses={"a": "sure_a", "b": "sure_b"}).score(X, TRUTH) == 1


def test_rules_in_an_array_abstain_with_minus_one():
    rules = np.column_stack(
        [np.where((code == CODES) & (ROWS < 200), code, -1) for code in range(3)]
    )
    model = fit(np.hstack([POINTS, rules]), guesses=[2, 3, 4])
    assert model.classes_.tolist() == [0, 1, 2]
    assert np.mean(model.transduction_ == CODES) > 0.97


def test_a_learner_starts_with_no_label_and_meets_a_new_class():
    answers = np.where(CODES < 2, TRUTH, None)
    learner = Learner(AutoClassifier(guesses="llm", random_state=0), table(llm=answers))
    assert not learner.needs_labels
    model = learner.fit(np.full(600, None), suggested=True)
    np.testing.assert_array_equal(learner.guesses(model, ROWS), answers)
    model = learner.fit(np.where(ROWS < 60, TRUTH, None), suggested=True)
    assert np.mean(learner.probabilities(model, ROWS).argmax(axis=1) == CODES) > 0.95


@pytest.mark.parametrize(
    ("guesses", "answers", "n_labels", "message"),
    [
        ("model", TRUTH, 0, "'model', which is not a column"),
        ({"llm": "llm"}, TRUTH, 0, "should hold numbers"),
        ("llm", "cat", 0, "fewer than two classes"),
        ("llm", "LABEL_" + CODES.astype(str).astype(object), 20, "name none of the classes"),
    ],
)
def test_bad_guesses(guesses, answers, n_labels, message):
    with pytest.raises(ValueError, match=message):
        fit(table(llm=answers), n_labels, guesses)
