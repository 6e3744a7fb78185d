import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import tickets

from csfm import AutoClassifier
from csfm._base.context import open_context
from csfm.auto._space import Space
from csfm.auto._targets import Targets
from csfm.auto.views._names import Names
from csfm.auto.views._view import Budget, EncodedRows

TOPICS = {
    "billing": ("refund", "card", "invoice"),
    "delivery": ("parcel", "late", "courier"),
    "login": ("password", "locked", "reset"),
}
TEXTS, CODES = tickets(150, tuple(TOPICS.values()))
NAMES = list(TOPICS)
TRUTH = np.array(NAMES, dtype=object)[CODES]
pytestmark = pytest.mark.filterwarnings("error")


def meanings(texts):
    """A model that knows which words go with each name. No text has a name in it."""
    groups = [(name, *words) for name, words in TOPICS.items()] + [("the",), ("my",), ("our",)]
    return [[sum(word in group for word in text.split()) for group in groups] for text in texts]


def fit(y, class_names, text_model=meanings, **more):
    model = AutoClassifier(text_model=text_model, class_names=class_names, random_state=0)
    return model.fit(TEXTS, y, **more)


def first(count):
    return np.where(np.arange(len(TRUTH)) < count, TRUTH, None)


@pytest.mark.parametrize("y", [None, first(0), first(1), first(2), first(3)])
def test_a_named_class_needs_no_label(y):
    model = fit(y, NAMES[::-1])
    assert model.classes_.tolist() == NAMES
    assert model.score(TEXTS, TRUTH) == 1
    assert_array_equal(model.predict(TEXTS), model.transduction_)
    assert len(set(model.suggest(5))) == 5
    assert ("only a guess" in model.summary()) == (y is None or not y.any())


def test_numbered_classes_are_named_by_a_list_or_a_dict():
    y = np.where(np.arange(len(CODES)) < 2, CODES, -1)
    for names in (NAMES, dict(enumerate(NAMES))):
        model = fit(y, names)
        assert_array_equal(model.predict(TEXTS), CODES, strict=True)
        assert model.score(TEXTS, y) == 1


def test_labels_overrule_names_that_mislead():
    model = fit(first(12), dict(zip(NAMES, np.roll(NAMES, 1), strict=True)))
    assert model.score(TEXTS, TRUTH) == 1
    name = "class names on meanings"
    assert model.view_weights_[name] < fit(first(12), NAMES).view_weights_[name]


def test_names_help_without_a_model_if_the_texts_use_them():
    y = np.array(["Refund_card", "ParcelLate", "password"], dtype=object)[CODES]
    model = fit(np.where(first(3), y, None), True, text_model=None)
    assert next(iter(model.view_weights_)) == "class names on topics"


def test_held_out_scores_are_those_of_a_fit_without_that_label():
    rng = np.random.default_rng(0)
    rows, names = rng.normal(size=(40, 5)).astype("f"), rng.normal(size=(3, 5)).astype("f")
    targets, budget = Targets(CODES[:9], np.ones(9), 3, None), Budget(40, 9, 3, 5, 100, 100, 10**6)
    with open_context(AutoClassifier()) as context:
        view = Names(context, Space(context, rows, 5, 0), names)
        held_out = view.fit(context, EncodedRows(rows[:9]), targets, budget).held_out
        without = view.fit(context, EncodedRows(rows[:8]), targets.take(slice(8)), budget)
        assert_allclose(held_out[8], without.term(context, rows[8:9])[0], atol=1e-5)


@pytest.mark.parametrize(
    ("y", "names", "model", "message"),
    [
        (None, True, meanings, "With no labels"),
        (CODES, True, None, "what the class 0 is"),
        (CODES, NAMES[:2], None, "what the class 2 is"),
        (TRUTH, "billing", None, "must be True, False, a list"),
        (TRUTH, {"billing": ""}, None, "must be True, False, a list"),
    ],
)
def test_bad_names(y, names, model, message):
    with pytest.raises(ValueError, match=message):
        fit(y, names, model)


def test_names_need_prose():
    with pytest.raises(ValueError, match="is for prose"):
        AutoClassifier(class_names=True).fit([[0.0], [1.0]], ["a", "b"])
