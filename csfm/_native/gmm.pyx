"""Diagonal Gaussian mixtures and their feature maps. Arrays over columns are padded to `width`."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from csfm._native.risk cimport Features, csfm_feature_map
from csfm._native.runtime cimport (
    Context,
    Rows,
    address,
    csfm_context,
    csfm_rows,
    csfm_status,
    output,
    required,
)


cdef extern from "gmm/ensemble.h" nogil:
    ctypedef struct csfm_gmm_data:
        csfm_rows rows
        const double *center
        const double *inverse_scale

    ctypedef struct csfm_gmm:
        int64_t n_components
        double *weights
        double *means
        double *variances

    ctypedef struct csfm_gmm_result:
        int64_t n_iterations
        double log_likelihood
        bint converged

    ctypedef struct csfm_gmm_block:
        const double *slopes
        const double *offsets
        double clip, bias, linear, quadratic, square_mean

    ctypedef struct csfm_gmm_map:
        csfm_feature_map base
        csfm_gmm_data data
        csfm_gmm_block blocks
        const double *log_posterior

    ctypedef struct csfm_gmm_member:
        csfm_gmm model
        int64_t n_axes
        csfm_gmm_block blocks
        double sharpness

    ctypedef struct csfm_gmm_ensemble:
        csfm_feature_map base
        csfm_gmm_data data
        csfm_gmm_block shared
        int64_t n_axes, n_members, n_components
        const double *axes
        const csfm_gmm_member *members

    ctypedef struct csfm_gmm_inference:
        float *latent
        double *inverse_norms
        double *posterior
        double *log_posterior
        double *drawn_inverse_norms
        double *log_likelihoods

    ctypedef struct csfm_gmm_ensemble_draws:
        csfm_feature_map base

    int64_t csfm_gmm_width(int64_t n_columns)
    csfm_status csfm_gmm_standardize(
        csfm_context *, const csfm_rows *, double *, double *, double *nonzero_shares)
    csfm_status csfm_gmm_start(csfm_context *, const csfm_gmm_data *, uint64_t seed, csfm_gmm *)
    csfm_status csfm_gmm_fit(
        csfm_context *, const csfm_gmm_data *, int64_t, double, csfm_gmm *, csfm_gmm_result *)
    int64_t csfm_gmm_n_statistics(int64_t n_components, int64_t n_columns)
    csfm_status csfm_gmm_expect(
        csfm_context *, const csfm_gmm_data *, const csfm_gmm *, const double *, double *)
    void csfm_gmm_maximize(const double *statistics, int64_t n_columns, csfm_gmm *)
    int64_t csfm_gmm_sample_size(int64_t n_rows, int64_t n_columns, int64_t n_components)
    int64_t csfm_gmm_sample_row(int64_t n_rows, int64_t sample_size, uint64_t seed, int64_t i)
    csfm_status csfm_gmm_posterior(
        csfm_context *, const csfm_gmm_data *, const csfm_gmm *, double *, double *, double *)
    csfm_status csfm_gmm_draw(
        csfm_context *, const double *, int64_t, int64_t, int64_t, uint64_t, int32_t *)
    csfm_status csfm_gmm_map_init(csfm_context *, csfm_gmm_map *, double *inverse_norms)
    void csfm_gmm_ensemble_init(csfm_gmm_ensemble *)
    csfm_status csfm_gmm_ensemble_infer(csfm_context *, csfm_gmm_ensemble *, csfm_gmm_inference)
    csfm_gmm_ensemble_draws csfm_gmm_draws_of(const csfm_gmm_ensemble *, csfm_gmm_inference)
    int64_t csfm_gmm_start_bytes(int64_t n_rows, int64_t n_columns, int64_t n_components)
    int64_t csfm_gmm_pass_bytes(int64_t n_rows, int64_t n_columns, int64_t n, bint is_summed)
    int64_t csfm_gmm_ensemble_bytes(const csfm_gmm_ensemble *)

cdef extern from "gmm/tile_kernels.h" nogil:
    int64_t csfm_gmm_tile_bytes(int64_t n_columns)

cdef enum:
    MAX_MEMBERS = 64


def width(int64_t n_columns):
    return csfm_gmm_width(n_columns)


def fit_bytes(int64_t n_rows, int64_t n_columns, int64_t n_components):
    """Return the most that standardize, start, fit or expect allocates."""
    n_columns = max(n_columns, 1)
    return max(csfm_gmm_start_bytes(n_rows, n_columns, n_components),
               csfm_gmm_pass_bytes(n_rows, n_columns, n_components, True))


def posterior_bytes(int64_t n_rows, int64_t n_columns, int64_t n_components):
    return csfm_gmm_pass_bytes(n_rows, max(n_columns, 1), n_components, False)


def tile_bytes(int64_t n_columns):
    """Return the scratch that MixtureFeatures needs on each thread."""
    return csfm_gmm_tile_bytes(n_columns)


cdef csfm_gmm_data read_data(Rows rows, mixture) except *:
    cdef csfm_gmm_data data
    shape = (width(rows.native.n_columns),)
    if rows.native.n_rows < 1 or rows.native.n_columns < 1:
        raise ValueError("The matrix is empty.")
    data.rows = rows.native
    data.center = <const double *>required(mixture.center, np.float64, shape)
    data.inverse_scale = <const double *>required(mixture.inverse_scale, np.float64, shape)
    return data


cdef csfm_gmm read_model(mixture, int64_t n_columns) except *:
    cdef csfm_gmm model
    model.n_components = max(1, len(mixture.weights))
    shape = (model.n_components, width(n_columns))
    model.weights = <double *>required(mixture.weights, np.float64, (model.n_components,))
    model.means = <double *>required(mixture.means, np.float64, shape)
    model.variances = <double *>required(mixture.variances, np.float64, shape)
    return model


cdef csfm_gmm_block read_blocks(form, int64_t n_components, int64_t n_columns) except *:
    shape = (n_components, width(n_columns))
    return csfm_gmm_block(
        <const double *>required(form.slopes, np.float64, shape),
        <const double *>required(form.offsets, np.float64, shape),
        form.clip, form.bias, form.linear, form.quadratic, form.square_mean,
    )


def standardize(Context context not None, Rows rows not None, mixture):
    """Fill in the mixture's center and inverse_scale, and return each column's non-zero share."""
    cdef csfm_gmm_data data = read_data(rows, mixture)
    nonzero_shares = np.zeros(len(mixture.center))
    cdef double *out = <double *>output(nonzero_shares, np.float64, nonzero_shares.shape)
    with nogil:
        status = csfm_gmm_standardize(
            &context.native, &data.rows, <double *>data.center, <double *>data.inverse_scale, out)
    context.check(status)
    return nonzero_shares


def start(Context context not None, Rows rows not None, mixture, uint64_t seed):
    cdef csfm_gmm_data data = read_data(rows, mixture)
    cdef csfm_gmm model = read_model(mixture, data.rows.n_columns)
    with nogil:
        status = csfm_gmm_start(&context.native, &data, seed, &model)
    context.check(status)


def fit(Context context not None, Rows rows not None, mixture, int64_t max_iter, double tol):
    cdef csfm_gmm_data data = read_data(rows, mixture)
    cdef csfm_gmm model = read_model(mixture, data.rows.n_columns)
    cdef csfm_gmm_result result
    with nogil:
        status = csfm_gmm_fit(&context.native, &data, max_iter, tol, &model, &result)
    context.check(status)
    return result.n_iterations, result.converged


def expect(Context context not None, Rows rows not None, mixture, responsibilities=None):
    """Return the statistics of an E-step, the last of which is the log-likelihood."""
    cdef csfm_gmm_data data = read_data(rows, mixture)
    cdef csfm_gmm model = read_model(mixture, data.rows.n_columns)
    shape = (data.rows.n_rows, model.n_components)
    cdef const double *given = <const double *>address(responsibilities, np.float64, shape)
    statistics = np.empty(csfm_gmm_n_statistics(model.n_components, data.rows.n_columns))
    cdef double *out = <double *>output(statistics, np.float64, statistics.shape)
    with nogil:
        status = csfm_gmm_expect(&context.native, &data, &model, given, out)
    context.check(status)
    return statistics


def maximize(statistics, int64_t n_columns, mixture):
    cdef csfm_gmm model = read_model(mixture, n_columns)
    shape = (csfm_gmm_n_statistics(model.n_components, n_columns),)
    csfm_gmm_maximize(<double *>required(statistics, np.float64, shape), n_columns, &model)


def sample_size(int64_t n_rows, int64_t n_columns, int64_t n_components):
    return csfm_gmm_sample_size(n_rows, max(n_columns, 1), n_components)


def sample_rows(int64_t n_rows, int64_t size, uint64_t seed):
    """Return the rows from which `start` would choose the first means."""
    return np.array([csfm_gmm_sample_row(n_rows, size, seed, i) for i in range(size)], np.int64)


def posterior(Context context not None, Rows rows not None, mixture):
    """Return the posterior, its logarithm and the rows' log-likelihoods."""
    cdef csfm_gmm_data data = read_data(rows, mixture)
    cdef csfm_gmm model = read_model(mixture, data.rows.n_columns)
    shape = (data.rows.n_rows, model.n_components)
    weights, logs, likelihoods = np.empty(shape), np.empty(shape), np.empty(data.rows.n_rows)
    cdef double *to_weights = <double *>output(weights, np.float64, shape)
    cdef double *to_logs = <double *>output(logs, np.float64, shape)
    cdef double *to_likelihoods = <double *>output(likelihoods, np.float64, likelihoods.shape)
    with nogil:
        status = csfm_gmm_posterior(
            &context.native, &data, &model, to_weights, to_logs, to_likelihoods)
    context.check(status)
    return weights, logs, likelihoods


def draw(Context context not None, weights, int64_t n_draws, uint64_t seed):
    cdef int64_t n_rows, n_components
    n_rows, n_components = weights.shape
    draws = np.empty((n_rows, n_draws), np.int32)
    cdef const double *given = <const double *>required(weights, np.float64, weights.shape)
    cdef int32_t *out = <int32_t *>output(draws, np.int32, draws.shape)
    with nogil:
        status = csfm_gmm_draw(&context.native, given, n_rows, n_components, n_draws, seed, out)
    context.check(status)
    return draws


cdef class MixtureFeatures(Features):
    """One draw for each component of each row, with the given weights."""

    cdef csfm_gmm_map map
    cdef object arrays
    cdef readonly object log_posterior, inverse_norms

    def __init__(self, Context context not None, Rows rows not None, mixture, form, weights, logs):
        shape = (rows.native.n_rows, max(1, len(form.slopes)))
        self.arrays = rows, mixture.center, mixture.inverse_scale, form.slopes, form.offsets
        self.weights, self.log_posterior, self.inverse_norms = weights, logs, np.empty(shape)
        self.map.data = read_data(rows, mixture)
        self.map.base.n_draws = shape[1]
        self.map.base.weights = <const double *>required(weights, np.float64, shape)
        self.map.blocks = read_blocks(form, shape[1], rows.native.n_columns)
        if form.has_log_posterior:
            self.map.log_posterior = <const double *>required(logs, np.float64, shape)
        cdef double *norms = <double *>output(self.inverse_norms, np.float64, shape)
        with nogil:
            status = csfm_gmm_map_init(&context.native, &self.map, norms)
        context.check(status)
        self.native = &self.map.base


def ensemble_sizes(int64_t n_rows, int64_t n_columns, list members):
    """Given each member's (components, axes), return the features, the scratch that they need on
    each thread, and the bytes that inferring them allocates."""
    cdef csfm_gmm_member sizes[MAX_MEMBERS]
    cdef csfm_gmm_ensemble ensemble
    if len(members) > MAX_MEMBERS:
        raise ValueError(f"An ensemble has at most {MAX_MEMBERS} mixtures.")
    for m, member in enumerate(members):
        sizes[m].model.n_components, sizes[m].n_axes = member
    ensemble.data.rows.n_rows, ensemble.data.rows.n_columns = n_rows, n_columns
    ensemble.members, ensemble.n_members = sizes, len(members)
    ensemble.n_axes = max([n_axes for _, n_axes in members])
    csfm_gmm_ensemble_init(&ensemble)
    return ensemble.base.n_features, ensemble.base.scratch_bytes, csfm_gmm_ensemble_bytes(&ensemble)


cdef class EnsembleFeatures(Features):
    """One vector for each row, from the blocks of all the members' components."""

    cdef csfm_gmm_ensemble ensemble
    cdef csfm_gmm_member members[MAX_MEMBERS]
    cdef object arrays
    cdef readonly object latent, inverse_norms

    def __init__(self, Context context not None, Rows rows not None, parts):
        self.read(rows, parts)
        cdef csfm_gmm_inference out = self.allocate()
        with nogil:
            status = csfm_gmm_ensemble_infer(&context.native, &self.ensemble, out)
        context.check(status)
        self.native = &self.ensemble.base

    @property
    def n_components(self):
        return self.ensemble.n_components

    cdef read(self, Rows rows, parts):
        cdef csfm_gmm_ensemble *ensemble = &self.ensemble
        cdef csfm_gmm_member *native
        members = tuple(parts.members)
        self.arrays = rows, parts, members
        ensemble.data = read_data(rows, parts)
        ensemble.shared = csfm_gmm_block(NULL, NULL, 0, parts.bias, parts.linear, 0, 0)
        ensemble.n_axes, ensemble.n_members = parts.axes.shape[1], len(members)
        shape = (rows.native.n_columns, ensemble.n_axes)
        ensemble.axes = <const double *>required(parts.axes, np.float64, shape)
        if not (1 <= len(members) <= MAX_MEMBERS
                and all([0 <= member.n_axes <= ensemble.n_axes for member in members])):
            raise ValueError("The ensemble's mixtures do not fit its axes.")
        for m, member in enumerate(members):
            native = &self.members[m]
            native.n_axes, native.sharpness = member.n_axes, member.sharpness
            n_columns = member.n_axes or rows.native.n_columns
            native.model = read_model(member.mixture, n_columns)
            native.blocks = read_blocks(member.blocks, native.model.n_components, n_columns)
        ensemble.members = self.members
        csfm_gmm_ensemble_init(ensemble)

    cdef csfm_gmm_inference allocate(self) except *:
        shape = (self.ensemble.base.n_rows, self.ensemble.n_axes + self.ensemble.n_components)
        self.latent, self.inverse_norms = np.empty(shape, np.float32), np.empty(shape[0])
        return csfm_gmm_inference(
            <float *>output(self.latent, np.float32, shape),
            <double *>output(self.inverse_norms, np.float64, shape[:1]),
            NULL, NULL, NULL, NULL,
        )


cdef class EnsembleDraws(EnsembleFeatures):
    """The members' posteriors, and one draw for each of their components, for `tilt` alone."""

    cdef csfm_gmm_ensemble_draws draws
    cdef csfm_gmm_inference out
    cdef object drawn_inverse_norms
    cdef readonly object log_posterior, log_likelihoods

    def __init__(self, Context context not None, Rows rows not None, parts):
        super().__init__(context, rows, parts)
        self.draws = csfm_gmm_draws_of(&self.ensemble, self.out)
        self.native = &self.draws.base

    cdef csfm_gmm_inference allocate(self) except *:
        self.out = EnsembleFeatures.allocate(self)
        shape = (self.ensemble.base.n_rows, self.ensemble.n_components)
        self.weights, self.log_posterior = np.empty(shape), np.empty(shape)
        self.drawn_inverse_norms = np.empty(shape)
        self.out.posterior = <double *>output(self.weights, np.float64, shape)
        self.out.log_posterior = <double *>output(self.log_posterior, np.float64, shape)
        self.out.drawn_inverse_norms = <double *>output(self.drawn_inverse_norms, np.float64, shape)
        shape = (shape[0], self.ensemble.n_members)
        self.log_likelihoods = np.empty(shape)
        self.out.log_likelihoods = <double *>output(self.log_likelihoods, np.float64, shape)
        return self.out
