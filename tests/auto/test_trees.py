"""Growing and walking the trees, against scikit-learn's."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_classification
from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor
from sklearn.tree import DecisionTreeRegressor

from csfm._native import trees
from csfm.auto._terms import Projection, TreeTerm
from csfm.auto.views._trees import distinct_rows


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def grow(context, rows, values, n_folds, n_rounds, *, n_tried=10**6, weights=None, boosting=None):
    """Return the term that sums the trees, and the held-out values."""
    weights = np.ones(len(rows)) if weights is None else weights
    growth = n_folds, n_rounds, n_tried, 10**6, 0
    roots, nodes, leaves, held_out = trees.grow(
        context, rows, weights.astype(np.float32), *distinct_rows(values), growth, boosting
    )
    columns, thresholds = nodes[:, 0].copy(), nodes[:, 1].copy().view(np.float32)
    projection = Projection(rows.shape[1])
    return TreeTerm(projection, roots, columns, thresholds, nodes[:, 2:].copy(), leaves), held_out


def walk(term, rows):
    total = 0
    for root in term.roots:
        at = np.full(len(rows), root)
        while (is_inner := term.children[at, 0] != at).any():
            side = rows[np.arange(len(rows)), term.columns[at]] > term.thresholds[at]
            at = np.where(is_inner, term.children[at, side.astype(int)], at)
        total = total + term.values[term.children[at, 1]]
    return total


@pytest.mark.parametrize("n_outputs", [1, 3, 9])
def test_a_boosted_tree_is_scikit_learns(context, rng, n_outputs):
    rows = rng.normal(size=(400, 5)).round(1).clip(0).astype(np.float32)  # Half the cells are 0.
    values = np.sin(rows @ rng.normal(size=(5, n_outputs)))
    weights = rng.uniform(0.1, 5, 400)
    term, _ = grow(context, rows, values, 2, 1, weights=weights, boosting=(10, 8, 1.0))
    for fold, seen in enumerate([slice(1, None, 2), slice(0, None, 2)]):
        peer = DecisionTreeRegressor(max_leaf_nodes=10, min_samples_leaf=8)
        expected = peer.fit(rows[seen], values[seen], weights[seen]).predict(rows[seen])
        one = TreeTerm(**term._export_state() | {"roots": term.roots[fold : fold + 1]})
        np.testing.assert_allclose(one(context, rows[seen]).squeeze(), expected, atol=1e-5)


def test_boosting_predicts_each_fold_as_scikit_learn_does_from_the_others(context, rng):
    rows = rng.normal(size=(600, 3)).astype(np.float32)
    values = np.sin(2 * rows[:, :1]) + rows[:, 1:2] * rows[:, 2:]
    _, held_out = grow(context, rows, values, 3, 8, boosting=(4, 20, 0.3))
    seen = np.arange(600) % 3 != 1
    peer = GradientBoostingRegressor(
        init="zero", n_estimators=8, learning_rate=0.3, max_leaf_nodes=4, min_samples_leaf=20
    )
    expected = peer.fit(rows[seen], values[seen, 0]).predict(rows[~seen])
    np.testing.assert_allclose(held_out[~seen, 0], expected, atol=1e-5)


@pytest.mark.parametrize("n_tried", [1, 6])
def test_the_forest_is_close_to_scikit_learns(context, n_tried):
    X, y = make_classification(900, 13, n_informative=4, n_classes=3, random_state=0)
    X, values = X.astype(np.float32), np.eye(3)[y]
    term, _ = grow(context, X[:300], values[:300], 50, 6, n_tried=n_tried)
    peer = ExtraTreesRegressor(300, max_features=n_tried, random_state=0).fit(X[:300], values[:300])
    # Two forests of 300 trees differ by about 0.025 by chance; these two settings, by 0.1.
    assert np.abs(term(context, X[300:]) / 300 - peer.predict(X[300:])).mean() < 0.035


def test_held_out_values_have_not_seen_their_row(context, rng):
    rows = rng.normal(size=(500, 4)).astype(np.float32)
    values = rng.integers(2, size=(500, 3))  # Several labels a row, and nothing to learn.
    term, held_out = grow(context, rows, values, 5, 4)
    assert abs(np.corrcoef(held_out.ravel(), values.ravel())[0, 1]) < 0.1
    # The 16 trees that saw a row give its values exactly.
    np.testing.assert_allclose(term(context, rows), 16 * values + 4 * held_out, atol=1e-5)


def test_equal_rows_share_a_leaf_with_their_weighted_mean(context):
    rows, values = np.zeros((3, 6), np.float32), np.eye(3)
    _, held_out = grow(context, rows, values, 3, 2, weights=np.array([1, 3, 1]))
    np.testing.assert_allclose(held_out, [[0, 0.75, 0.25], [0.5, 0, 0.5], [0.25, 0.75, 0]])


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize(("n_rows", "width"), [(70, 3), (3000, 3), (300, 300)])
def test_swept_and_walked_trees_reach_the_right_leaves(context, rng, n_rows, width, container):
    rows = rng.normal(size=(n_rows, width)).round(1).astype(np.float32)
    term, _ = grow(context, rows, rng.random((n_rows, 2)), 2, 2, n_tried=2)
    np.testing.assert_allclose(term(context, container(rows)), walk(term, rows), atol=1e-5)


@pytest.mark.parametrize(
    ("field", "index", "value"),
    [("children", (0, 1), 0), ("children", (-1, 1), 10**6), ("columns", 0, 4), ("roots", 0, -1)],
)
def test_damaged_trees_are_refused(context, rng, field, index, value):
    rows = rng.normal(size=(50, 4)).astype(np.float32)
    term, _ = grow(context, rows, rng.random((50, 2)), 2, 2)
    getattr(term, field)[index] = value
    with pytest.raises(ValueError, match="do not fit together"):
        term(context, rows)


@pytest.mark.parametrize("cell", [np.nan, np.inf])
def test_cells_that_cannot_be_sorted_are_refused(context, cell):
    with pytest.raises(ValueError, match="do not fit together"):
        grow(context, np.full((9, 2), cell, np.float32), np.eye(9), 2, 1, boosting=(2, 1, 1.0))
