"""Distances, neighbours and graphs, against SciPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from csfm._native import graph, pairwise
from csfm.auto._neighbours import CellIndex, InvertedIndex, build_index
from csfm.auto.views._graph import LEAK, embed


def random_points(n_rows, n_columns, seed=0):
    return np.random.default_rng(seed).normal(size=(n_rows, n_columns)).astype(np.float32)


def recall(found, distances):
    k = found.shape[1]
    return np.mean(np.take_along_axis(distances, found, 1) <= np.sort(distances)[:, k - 1 : k])


COMPARISONS = {
    "dot": lambda a, b: a @ b.T,
    "squared distance": lambda a, b: cdist(a, b, "sqeuclidean"),
    "laplace": lambda a, b: np.exp(-cdist(a, b)),
    "manhattan laplace": lambda a, b: np.exp(-cdist(a, b, "cityblock")),
}


@pytest.mark.parametrize("name", COMPARISONS)
def test_comparisons(context, name):
    queries, points, factors = (
        random_points(101, 5),
        random_points(203, 5, 1),
        random_points(203, 3),
    )
    expected = COMPARISONS[name](queries, points)
    np.testing.assert_allclose(
        pairwise.compare(context, name, queries, points), expected, atol=2e-5
    )
    summed = pairwise.compare(context, name, queries, points, factors)
    np.testing.assert_allclose(summed, expected @ factors, atol=1e-3)
    with pytest.raises(ValueError, match="shape"):
        pairwise.compare(context, name, queries, points, factors[1:])


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize("width", [1, 7, 138])
def test_products(context, container, width):
    rows, matrix = random_points(50, 20).clip(min=0), random_points(20, width)
    product = pairwise.multiply(context, container(rows), matrix)
    np.testing.assert_allclose(product, rows @ matrix, atol=1e-5)


def test_exact_search(context):
    points, queries = random_points(300, 4), random_points(70, 4, 1)
    numbers, distances = pairwise.search_all(context, points, queries, 7)
    expected = cdist(queries, points, "sqeuclidean")
    np.testing.assert_array_equal(numbers, expected.argsort()[:, :7])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :7], atol=1e-5)
    assert (pairwise.search_all(context, points[:2], queries, 3)[0][:, 2] == -1).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf, 3e38])
def test_a_point_at_no_finite_distance_leaves_no_gap_among_the_neighbours(context, bad):
    points = np.array([[1], [bad], [2]], np.float32)
    numbers, distances = pairwise.search_all(context, points, np.zeros((1, 1), np.float32), 3)
    assert numbers.tolist() == [[0, 2, -1]]
    assert distances.tolist() == [[1, 4, np.inf]]


def test_search_by_cells_finds_most_neighbours_and_with_all_cells_is_exact(context):
    index, order = build_index(context, points := random_points(6000, 6))
    np.testing.assert_array_equal(index.points, points[order])
    queries = random_points(200, 6, 1)
    distances = cdist(queries, index.points)
    found = index.native.search(context, queries, 10)[0]
    assert 0.95 < recall(found, distances) < 1
    np.testing.assert_array_equal(index.native.search(context, queries[5:6], 10)[0], found[5:6])
    thorough = CellIndex(index.points, index.centres, index.starts, len(index.centres))
    assert recall(thorough.native.search(context, queries, 10)[0], distances) == 1


def test_sparse_search(context):
    rng = np.random.default_rng(0)
    points = sp.random_array((500, 60), density=0.2, format="csr", rng=rng, dtype=np.float32)
    points = normalize(points)
    distances = cdist(*[points.toarray()] * 2)
    assert recall(InvertedIndex(points, 10**6).native.search(context, points, 5)[0], distances) == 1
    assert recall(InvertedIndex(points, 600).native.search(context, points, 5)[0], distances) > 0.9


def test_sparse_points_that_tie_get_the_same_distance_in_any_order_of_columns(context):
    rng = np.random.default_rng(0)
    values = rng.integers(1, 9, size=50).astype(np.float32) / 8  # whose norms are exact
    points = sp.csr_array(np.array([rng.permutation(values) for _ in range(40)]))
    query = sp.csr_array(np.full((1, 50), 0.3, np.float32))
    distances = InvertedIndex(points, 10**6).native.search(context, query, 40)[1]
    assert len(np.unique(distances)) == 1


@pytest.fixture
def adjacency(context):
    points = random_points(400, 2)
    return graph.build(context, *pairwise.search_all(context, points, points, 12))


def test_the_graph_is_symmetric_and_normalised(adjacency):
    dense = adjacency.toarray()
    np.testing.assert_allclose(dense, dense.T, atol=1e-6)
    assert not dense.diagonal().any()
    assert np.linalg.eigvalsh(dense)[-1] == pytest.approx(1, abs=1e-5)


def test_solves_converge_to_the_inverse(context, adjacency):
    right = random_points(400, 37)
    system = 1.1 * np.eye(400) - adjacency.toarray()
    expected = np.linalg.solve(system @ system, right)
    graph.solve(context, adjacency, 0.1, 2, 40, right)
    np.testing.assert_allclose(right, expected, atol=1e-3)


def test_the_embedding_gives_the_graphs_kernel(context, adjacency):
    root = normalize(np.linalg.inv((1 + LEAK) * np.eye(400) - adjacency.toarray()))
    features = embed(context, adjacency, 128, 0)
    kernel = root @ root.T
    assert np.linalg.norm(features @ features.T - kernel) < 0.03 * np.linalg.norm(kernel)


def test_indices_that_do_not_fit_are_refused(context):
    points = random_points(10, 2)
    numbers, distances = pairwise.search_all(context, points, points, 3)
    for call in (
        lambda: graph.build(context, numbers + 1, distances),
        lambda: graph.average_neighbours(context, numbers, distances, points[:9]),
        lambda: CellIndex(points, points[:1], np.array([0, 11], np.int32), 1).native,
        lambda: CellIndex(points, points[:2], np.array([0, -1, 10], np.int32), 1).native,
        lambda: pairwise.search_all(context, points, points[:, :1].copy(), 3),
    ):
        with pytest.raises(ValueError, match="do not fit together"):
            call()
