"""Many fits to the same rows give what separate classifiers would."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from csfm import AutoClassifier
from csfm.auto._learner import DISPUTED_BELOW, Learner
from csfm.auto._pool import Pool

X, TRUTH = make_blobs(400, centers=[[0, 0], [7, 0], [0, 7]], random_state=0)
ROWS = np.arange(len(X))


def first(n):
    return np.where(n > ROWS, TRUTH.astype(object), None)


@pytest.fixture(params=[None, 250], ids=["whole", "sampled"])
def settings(request):
    return AutoClassifier(max_rows=request.param, random_state=0)


def test_every_fit_gives_the_probabilities_of_a_classifier_alone(settings):
    learner = Learner(settings, X)
    older, latest = (learner.fit(first(n), suggested=True) for n in (15, 30))
    for n, fitted in [(15, older), (30, latest), (30, pickle.loads(pickle.dumps(latest)))]:
        expected = settings.fit(X, first(n), suggested=True).predict_proba(X)
        np.testing.assert_allclose(learner.probabilities(fitted, ROWS), expected, atol=1e-4)
    assert learner.probabilities(latest, ROWS[:0]).shape == (0, 3)


def test_the_views_are_built_once(settings, monkeypatch):
    learner = Learner(settings, X)
    learner.similar(0, 1)
    monkeypatch.delattr(Pool, "__init__")
    for n in (10, 200):
        assert learner.fit(first(n), suggested=False).score(X, TRUTH) > 0.95


def test_suggestions_are_free_rows_and_at_first_cover_the_classes(settings):
    learner, is_labeled = Learner(settings, X), ROWS < 10
    assert set(TRUTH[learner.suggest(None, ROWS < 0, ROWS >= 0, 5)]) == {0, 1, 2}
    for classifier in (None, learner.fit(first(10), suggested=True)):
        assert sorted(learner.suggest(classifier, is_labeled, ROWS >= 380, 50)) == list(ROWS[380:])


def test_a_wrong_label_is_disputed_and_reasons_share_the_class(settings):
    learner, y = Learner(settings, X), first(60)
    y[7] = (y[7] + 1) % 3
    classifier = learner.fit(y, suggested=False)
    assert learner.mistakes(classifier, DISPUTED_BELOW).tolist() == [7]
    rows, probabilities = learner.held_out(classifier)
    assert (probabilities.argmax(axis=1) == TRUTH[rows]).all()
    for row, reasons in zip([100, 200], learner.reasons(classifier, [100, 200], 3), strict=True):
        assert y[reasons].tolist() == [TRUTH[row]] * 3


def test_similar_and_highly_ranked_rows_share_the_class(settings):
    learner = Learner(settings, X)
    similar = learner.similar(5, 20)
    assert 5 not in similar
    assert TRUTH[similar].tolist() == [TRUTH[5]] * 20
    assert (TRUTH[np.argsort(-learner.ranking(first(10), 2))[:100]] == 2).all()
