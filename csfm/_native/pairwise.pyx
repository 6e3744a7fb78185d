"""Distances, kernel values, products and nearest neighbours, in single precision."""

import numpy as np

from csfm._native.runtime cimport Context, Rows, address, output, required

# In the order of csfm_comparison.
COMPARISONS = ("dot", "squared distance", "laplace", "manhattan laplace")
MAX_NEIGHBOURS = 4096


cdef int require(bint condition) except -1:
    if not condition:
        raise ValueError("The native core was given sizes or indices that do not fit together.")
    return 0


cdef csfm_comparison read_comparison(str name) except *:
    return <csfm_comparison><int>COMPARISONS.index(name)


cdef csfm_neighbours read_lists(object numbers, object distances, int64_t n_points) except *:
    cdef csfm_neighbours lists
    lists.n_rows, lists.k = numbers.shape
    lists.numbers = <int32_t *>required(numbers, np.int32, numbers.shape)
    lists.distances = <float *>required(distances, np.float32, numbers.shape)
    require(numbers.max(initial=-1) < n_points)
    return lists


cdef class Matrix:
    """A view of a contiguous or CSR matrix of float32, that keeps it alive."""

    def __init__(self, X):
        self.native.n_rows, self.native.n_columns = X.shape
        require(self.native.n_columns > 0 and max(X.shape) < 2**31)
        if isinstance(X, np.ndarray):
            self.arrays = X = np.require(X, requirements="CA")
            self.native.values = <const float *>required(X, np.float32, X.shape)
            return
        Rows(X)  # Checks the indices.
        require(X.nnz < 2**31)
        starts, columns = np.require(X.indptr, np.int32), np.require(X.indices, np.int32)
        self.arrays = starts, columns, X.data
        self.native.starts = <const int32_t *>required(starts, np.int32, starts.shape)
        self.native.columns = <const int32_t *>required(columns, np.int32, columns.shape)
        self.native.values = <const float *>required(X.data, np.float32, columns.shape)

    cdef csfm_points dense(self) except *:
        require(self.native.starts == NULL)
        return csfm_dense_rows(&self.native)


def compare(Context context not None, str comparison, queries, points, coefficients=None):
    """Return each query's comparison with each point, or that matrix times the coefficients."""
    cdef Matrix kept_queries = Matrix(queries), kept_points = Matrix(points)
    cdef csfm_points left = kept_queries.dense(), right = kept_points.dense()
    cdef csfm_comparison how = read_comparison(comparison)
    cdef int64_t width = right.n_rows if coefficients is None else coefficients.shape[1]
    cdef const float *factors = <float *>address(coefficients, np.float32, (right.n_rows, width))
    require(left.n_columns == right.n_columns)
    values = np.empty((left.n_rows, width), np.float32)
    cdef float *out = <float *>output(values, np.float32, values.shape)
    with nogil:
        status = csfm_compare_and_sum(&context.native, how, left, right, factors, width, out)
    context.check(status)
    return values


def multiply(Context context not None, rows, matrix):
    cdef Matrix left = Matrix(rows), right = Matrix(matrix)
    cdef int64_t width = right.dense().n_columns
    require(left.native.n_columns == right.native.n_rows)
    product = np.empty((left.native.n_rows, width), np.float32)
    cdef float *out = <float *>output(product, np.float32, product.shape)
    with nogil:
        status = csfm_multiply(&context.native, &left.native, right.native.values, width, out)
    context.check(status)
    return product


cdef tuple new_lists(int64_t n_rows, int64_t k):
    require(1 <= k <= MAX_NEIGHBOURS)
    return np.full((n_rows, k), -1, np.int32), np.empty((n_rows, k), np.float32)


def search_all(Context context not None, points, queries, int64_t k):
    """Return the numbers of each query's k nearest points, and their squared distances."""
    cdef Matrix kept_queries = Matrix(queries), kept_points = Matrix(points)
    cdef csfm_points left = kept_queries.dense(), right = kept_points.dense()
    require(left.n_columns == right.n_columns)
    numbers, distances = new_lists(left.n_rows, k)
    cdef csfm_neighbours lists = read_lists(numbers, distances, 0)
    with nogil:
        status = csfm_search_all(&context.native, right, left, &lists)
    context.check(status)
    return numbers, distances


cdef class Index:
    """A csfm_index, with the arrays that it points to."""

    @staticmethod
    def of_cells(points, centres, starts, int64_t effort):
        cdef Index self = Index()
        cdef Matrix rows = Matrix(points), cells = Matrix(centres)
        self.arrays = rows, cells, starts
        self.native.points, self.native.centres = rows.native, cells.dense()
        self.native.cell_starts = <const int32_t *>required(starts, np.int32, (len(centres) + 1,))
        self.native.effort = effort
        require(rows.dense().n_columns == cells.native.n_columns and min(effort, len(centres)) > 0)
        require(starts[0] == starts.min() == 0 and starts.max() == len(points))
        require(np.diff(starts).min() >= 0)
        return self

    @staticmethod
    def of_columns(points, by_column, squared_norms, int64_t effort):
        cdef Index self = Index()
        cdef Matrix rows = Matrix(points), columns = Matrix(by_column)
        self.arrays = rows, columns, squared_norms
        self.native.points, self.native.by_column = rows.native, columns.native
        self.native.squared_norms = <float *>required(squared_norms, np.float32, points.shape[:1])
        self.native.effort = effort
        require(rows.native.starts != NULL and columns.native.starts != NULL and effort >= 1)
        require(by_column.shape == points.shape[::-1])
        return self

    def search(self, Context context not None, queries, int64_t k):
        """Like search_all, for as much of the points as the effort covers."""
        cdef Matrix rows = Matrix(queries)
        require(rows.native.n_columns == self.native.points.n_columns)
        require((rows.native.starts == NULL) == (self.native.points.starts == NULL))
        numbers, distances = new_lists(rows.native.n_rows, k)
        cdef csfm_neighbours lists = read_lists(numbers, distances, 0)
        if rows.native.n_rows:
            with nogil:
                status = csfm_search(&context.native, &self.native, &rows.native, &lists)
            context.check(status)
        return numbers, distances
