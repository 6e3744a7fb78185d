"""SFMClassifier and the paper's comparison methods, on every generative model."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from samples import documents, hide, sequences, table
from scipy.special import ndtr
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from csfm import GMM, HMM, LDA, FisherScores, FreeEnergyScores, MAPClassifier, SFMClassifier
from csfm._base.context import open_context
from csfm._base.warnings import FitWarning
from csfm.sfm._objective import Objective
from csfm.sfm._recipes import read_settings

pytestmark = pytest.mark.filterwarnings("ignore:The rejection sampler reached its cap")

MODELS = [
    pytest.param(GMM(random_state=0), table, id="GMM"),
    pytest.param(LDA(4, max_iter=50, random_state=0), documents, id="LDA"),
    pytest.param(HMM(max_iter=50, tol=0, random_state=0), sequences, id="HMM"),
]


@pytest.mark.parametrize(("model", "make"), MODELS)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "arguments",
    [
        {"sampler": "rejection"},
        {"sampler": "importance"},
        {"recipe": "paper", "n_draws": 3, "n_restarts": 0},
    ],
    ids=str,
)
def test_feedback_with_any_thread_count_and_any_neighbours(model, make, n_classes, arguments):
    X, y = make(150, n_classes)
    one, two, five = (
        SFMClassifier(model, n_rounds=2, n_threads=n, random_state=0, **arguments).fit(
            X, hide(y, 4)
        )
        for n in (1, 2, 5)
    )
    assert one.score(X, y) > (0.8 if "recipe" in arguments else 0.93)
    chances = one.predict_proba(X)
    assert_array_equal(two.predict_proba(X), chances)
    assert_array_equal(five.predict_proba(X), chances)
    assert_array_equal(one.predict_proba(X[70:73]), chances[70:73])


@pytest.mark.parametrize(("model", "make"), MODELS)
def test_unlabeled_rows_are_pushed_from_the_boundary(model, make):
    X, y = make()
    without, pushed = (
        SFMClassifier(model, unlabeled_weight=weight).fit(X, hide(y, 31)).predict_proba(X)
        for weight in (0, 1)
    )
    assert pushed.prod(axis=1).mean() < 0.9 * without.prod(axis=1).mean()


@pytest.mark.parametrize(("model", "make"), MODELS[1:])
def test_the_vote_is_that_of_the_transformed_rows(model, make):
    X, y = make()
    classifier = SFMClassifier(model).fit(X, y)
    margins = classifier.transform(X) @ classifier.coef_[0]
    assert_allclose(classifier.predict_proba(X)[:, 1], ndtr(margins), atol=1e-9)


@pytest.mark.parametrize(("model", "make"), MODELS)
def test_predictions_in_small_blocks_are_the_same(model, make):
    X, y = make(2000)
    classifier = SFMClassifier(model).fit(X, hide(y, 50))
    expected = classifier.predict_proba(X)
    with pytest.raises(MemoryError) as caught:
        classifier.set_params(memory_limit=1).predict_proba(X)
    classifier.set_params(memory_limit=caught.value.required + 50_000)
    assert_array_equal(classifier.predict_proba(X), expected)


@pytest.mark.filterwarnings("ignore:SFMClassifier predicts")
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_rows_without_evidence_get_the_class_shares(recipe):
    X, y = sequences(40)
    classifier = SFMClassifier(HMM(tol=0, max_iter=5), recipe=recipe, n_rounds=1)
    classifier.fit(["", *X], [-1, *y])
    assert len(classifier.transduction_) == 41
    chances = classifier.predict_proba(["", "xyz", X[0] + "x"])
    assert_allclose(chances[:2], [np.bincount(y) / 40] * 2)
    assert np.isfinite(chances[2]).all()

    X, y = documents(40)
    X = sp.vstack([sp.csr_array((1, 40)), X])
    classifier.set_params(model=LDA(max_iter=5), class_prior=[0.1, 0.9]).fit(X, [-1, *y])
    assert_allclose(classifier.predict_proba(X)[0], [0.1, 0.9])


def test_a_large_alphabet_hashes_its_2_grams():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = [(rng.integers(50) + (1 + code) * np.arange(40)) % 51 for code in y]
    classifier = SFMClassifier(HMM(1), random_state=0).fit(X[:100], y[:100])
    assert classifier.coef_.shape[1] < 51**2
    assert classifier.score(X[100:], y[100:]) == 1


def test_only_rows_that_cannot_be_drawn_exactly_warn():
    arguments = {"sampler": "rejection", "beta": 1e4, "n_rounds": 1, "random_state": 0}
    with pytest.warns(FitWarning, match="reached its cap"):
        SFMClassifier(HMM(2), **arguments).fit(*sequences(20))
    with warnings.catch_warnings(action="error"):
        assert SFMClassifier(GMM(), **arguments).fit(*table(300, 9)).history_[1].n_capped_rows > 0


@pytest.mark.parametrize(("model", "make"), MODELS)
def test_the_papers_rounds_stop_and_undo_the_one_that_gains_nothing(model, make):
    X, y = make(100)
    classifier = SFMClassifier(model, recipe="paper", n_draws=3, random_state=0)
    values = np.array([step.objective for step in classifier.fit(X, y).history_])
    gains = 1 - values[1:] / values[:-1]
    assert len(gains) < 20
    assert gains[-1] < 1e-3 <= gains[:-1].min(initial=1)
    u = np.ascontiguousarray(classifier.coef_.T)
    settings = read_settings(classifier, clone(model))
    objective = Objective(
        y.astype(np.int32), settings.cost, settings.loss, disagreement_cost=settings.cost
    )
    with open_context(classifier) as context:
        features = classifier.model_._encode(context, classifier.model_._read(X, reset=False))
        assert features.evaluate(context, objective, u)[0] == pytest.approx(values[-2])


def test_exact_sampling_is_refused_where_it_cannot_be_done():
    with pytest.raises(ValueError, match="sampler, for HMM, must be one of"):
        SFMClassifier(HMM(), sampler="exact").fit(*sequences())


@pytest.mark.parametrize(("model", "make"), MODELS)
def test_the_comparison_methods_learn(model, make):
    X, y = make(300, 3)
    methods = [
        make_pipeline(scores(model), MaxAbsScaler(), LogisticRegression())
        for scores in (FisherScores, FreeEnergyScores)
    ]
    for method in [*methods, MAPClassifier(model)]:
        assert method.fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.85


@pytest.mark.parametrize(("model", "make"), MODELS)
def test_free_energy_terms_add_up_to_the_likelihood(model, make):
    X, _ = make()
    scores = FreeEnergyScores(model).fit(X)
    gaps = scores.transform(X).sum(axis=1) + scores.model_.score_samples(X)
    # LDA's posterior is approximate, so its free energy is an upper bound.
    assert -1e-4 < gaps.min() <= gaps.max() < (1 if isinstance(model, LDA) else 1e-9)


def test_fisher_scores_are_gradients():
    X, _ = table(50)
    scores = FisherScores(GMM(2, random_state=0)).fit(X)
    model, analytic = scores.model_, scores.transform(X)[:, 2]
    before = model.score_samples(X)
    model._mixture.means[0, 0] += 1e-7 * np.sqrt(model._mixture.variances[0, 0] / model.weights_[0])
    assert_allclose((model.score_samples(X) - before) / 1e-7, analytic, atol=1e-5)

    X, _ = sequences(50)
    scores = FisherScores(clone(MODELS[2].values[0])).fit(X)
    model, analytic = scores.model_, scores.transform(X)[:, 4]
    before, chance = model.score_samples(X), model.transitions_[0, 0]
    model.transitions_[0, 0] *= 1 + 1e-7
    model.transitions_[0] /= model.transitions_[0].sum()
    assert_allclose((model.score_samples(X) - before) / 1e-7 / np.sqrt(chance), analytic, atol=1e-3)


@parametrize_with_checks(
    [kind(GMM(random_state=0)) for kind in (FisherScores, FreeEnergyScores, MAPClassifier)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("model", "make"), MODELS)
@pytest.mark.parametrize(
    "arguments", [{"n_rounds": 1}, {"recipe": "paper", "n_rounds": 1}], ids=str
)
def test_the_peak_is_within_the_plan(model, make, arguments):
    X, y = make(3000, 3)
    X = X.astype(float) if sp.issparse(X) else X
    classifier = SFMClassifier(model, n_draws=2, n_restarts=0, n_threads=4, **arguments)
    for _ in range(2):
        classifier.fit(X, hide(y, 50))
        assert classifier.peak_memory_ <= classifier.plan_.nbytes
        classifier.set_params(memory_limit=classifier.plan_.nbytes - 100_000)
    assert classifier.plan_.n_rows < 3000


@pytest.mark.parametrize(
    ("model", "cost", "loss"),
    [(GMM(), 10, "joint"), (LDA(), 3000, "convex"), (HMM(), 3000, "convex")],
)
def test_the_papers_recipe_has_the_cost_and_the_loss_that_the_manual_gives(model, cost, loss):
    settings = read_settings(SFMClassifier(model, recipe="paper"), model)
    assert (settings.cost, settings.loss) == (cost, loss)
