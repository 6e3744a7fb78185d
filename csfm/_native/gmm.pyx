"""Diagonal Gaussian mixtures and their feature maps. Arrays over columns are padded to `width`."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from csfm._native.optimize cimport csfm_em_result, csfm_em_settings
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

    ctypedef struct csfm_gmm_result:
        int64_t n_iterations
        double log_likelihood
        bint converged

    ctypedef struct csfm_gmm_map:
        csfm_feature_map base
        csfm_gmm_data data
        csfm_gmm_block blocks
        const double *log_posterior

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

    ctypedef struct csfm_gmm_lengths:
        pass

    const csfm_gmm_lengths CSFM_GMM_LENGTHS
    csfm_gmm_block csfm_gmm_residual_blocks(const csfm_gmm *, int64_t, csfm_gmm_lengths, double *)
    void csfm_gmm_add_past(const csfm_gmm *, int64_t n_columns, double n_rows, double *statistics)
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

cdef extern from "gmm/scales.h" nogil:
    csfm_status csfm_gmm_standardize(
        csfm_context *, const csfm_rows *, double *, double *, double *nonzero_shares)
    csfm_status csfm_gmm_discount_outliers(csfm_context *, const csfm_rows *, double *, double *)
    csfm_status csfm_gmm_share_sparse_scale(
        csfm_context *, int64_t, const double *, const double *, double *, double *total_variance)
    int64_t csfm_gmm_spread_size(int64_t n_rows, int64_t n_columns)
    int64_t csfm_gmm_scales_bytes(int64_t n_rows, int64_t n_columns)

cdef extern from "gmm/members.h" nogil:
    enum:
        CSFM_MAX_SIZES, CSFM_MAX_MEMBERS

    int64_t csfm_gmm_ensemble_sample_size(int64_t n_rows, int64_t n_columns)
    int64_t csfm_gmm_ensemble_sample_row(int64_t n_rows, int64_t sample_size, int64_t i)
    int64_t csfm_gmm_axes_wanted(int64_t largest_size, int64_t n_columns)
    int64_t csfm_gmm_axes_bytes(int64_t n_rows, int64_t n_columns, int64_t n_axes)
    csfm_status csfm_gmm_find_axes(csfm_context *, const csfm_gmm_data *, double, csfm_gmm_axes *)
    int64_t csfm_gmm_choose_members(const int64_t *, int64_t, int64_t, int64_t, csfm_gmm_member *)
    csfm_status csfm_gmm_fit_members(
        csfm_context *, const csfm_gmm_data *, const csfm_gmm_axes *, csfm_em_settings,
        csfm_gmm_member *, int64_t n_members, csfm_em_result *)
    void csfm_gmm_free_members(csfm_context *, csfm_gmm_member *, int64_t n_members)
    csfm_gmm_block csfm_gmm_shared_block(int64_t n_columns, double total_variance)
    int64_t csfm_gmm_ensemble_n_statistics(const csfm_gmm_ensemble *)
    csfm_status csfm_gmm_ensemble_expect(
        csfm_context *, const csfm_gmm_ensemble *, const double *weights, double *statistics)
    void csfm_gmm_ensemble_maximize(double *, double n_past_rows, const csfm_gmm_ensemble *)

MAX_SIZES = CSFM_MAX_SIZES


def width(int64_t n_columns):
    return csfm_gmm_width(n_columns)


def fit_bytes(int64_t n_rows, int64_t n_columns, int64_t n_components):
    """Return the most that the scales, start, fit or expect allocates."""
    n_columns = max(n_columns, 1)
    return max(csfm_gmm_scales_bytes(n_rows, n_columns),
               csfm_gmm_start_bytes(n_rows, n_columns, n_components),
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


cdef object copy_doubles(const double *values, tuple shape):
    array = np.empty(shape)
    if array.size:
        memcpy(output(array, np.float64, shape), values, array.nbytes)
    return array


cdef tuple copy_blocks(csfm_gmm_block blocks, tuple shape):
    return (copy_doubles(blocks.slopes, shape), copy_doubles(blocks.offsets, shape), blocks.clip,
            blocks.bias, blocks.linear, blocks.quadratic, blocks.square_mean)


cdef tuple copy_member(const csfm_gmm_member *member, int64_t n_columns):
    """Its axes, the arrays of its mixture, the fields of its blocks, and its sharpness."""
    cdef const csfm_gmm *model = &member.model
    shape = (model.n_components, csfm_gmm_width(member.n_axes or n_columns))
    mixture = (copy_doubles(model.weights, shape[:1]), copy_doubles(model.means, shape),
               copy_doubles(model.variances, shape))
    return member.n_axes, mixture, copy_blocks(member.blocks, shape), member.sharpness


def residual_blocks(mixture, int64_t n_columns):
    """Return the fields of the blocks in a single mixture's feature map."""
    cdef csfm_gmm model = read_model(mixture, n_columns)
    storage = np.zeros((2, *mixture.means.shape))
    cdef double *out = <double *>output(storage, np.float64, storage.shape)
    cdef csfm_gmm_block blocks = csfm_gmm_residual_blocks(&model, n_columns, CSFM_GMM_LENGTHS, out)
    return copy_blocks(blocks, mixture.means.shape)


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


def discount_outliers(Context context not None, Rows rows not None, scales):
    cdef csfm_gmm_data data = read_data(rows, scales)
    with nogil:
        status = csfm_gmm_discount_outliers(
            &context.native, &data.rows, <double *>data.center, <double *>data.inverse_scale)
    context.check(status)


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


def maximize(statistics, int64_t n_columns, mixture, double n_past_rows=0):
    """Run the M-step in place. For online EM, the mixture as it is stands for the past rows."""
    cdef csfm_gmm model = read_model(mixture, n_columns)
    shape = (csfm_gmm_n_statistics(model.n_components, n_columns),)
    cdef double *sums = <double *>output(statistics, np.float64, shape)
    if n_past_rows:
        csfm_gmm_add_past(&model, n_columns, n_past_rows, sums)
    csfm_gmm_maximize(sums, n_columns, &model)


def rows_for_start(int64_t n_rows, int64_t n_columns, int64_t n_components, uint64_t seed):
    """Return the only rows that `start` reads. Given just these, it reads them all."""
    cdef int64_t size = csfm_gmm_sample_size(n_rows, max(n_columns, 1), n_components)
    return np.array([csfm_gmm_sample_row(n_rows, size, seed, i) for i in range(size)], np.int64)


def rows_for_outliers(int64_t n_rows, int64_t n_columns):
    """Likewise for discount_outliers."""
    cdef int64_t size = csfm_gmm_spread_size(n_rows, max(n_columns, 1))
    return np.array([csfm_gmm_sample_row(n_rows, size, 0, i) for i in range(size)], np.int64)


def rows_for_ensemble(int64_t n_rows, int64_t n_columns):
    """Likewise for find_axes and fit_members."""
    cdef int64_t size = csfm_gmm_ensemble_sample_size(n_rows, max(n_columns, 1))
    return np.array([csfm_gmm_ensemble_sample_row(n_rows, size, i) for i in range(size)], np.int64)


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


cdef int64_t choose_members(sizes, int64_t d, int64_t n_axes, csfm_gmm_member *out) except 0:
    cdef int64_t rising[CSFM_MAX_SIZES]
    if not (1 <= len(sizes) <= MAX_SIZES and min(sizes) >= 1):
        raise ValueError(f"An ensemble has 1 to {MAX_SIZES} sizes, each at least 1.")
    for i, size in enumerate(sorted(sizes)):
        rising[i] = size
    return csfm_gmm_choose_members(rising, len(sizes), d, n_axes, out)


def ensemble_sizes(int64_t n_rows, int64_t d, sizes):
    """Return the most that an ensemble may have: axes, members, components and features; then the
    bytes of the features' scratch on each thread, of inferring them, and of the fit."""
    cdef csfm_gmm_member members[CSFM_MAX_MEMBERS]
    cdef csfm_gmm_ensemble ensemble
    cdef int64_t m, n_axes = csfm_gmm_axes_wanted(max(sizes), d)
    cdef int64_t n_sampled = csfm_gmm_ensemble_sample_size(n_rows, max(d, 1))
    ensemble.data.rows.n_rows, ensemble.data.rows.n_columns, ensemble.n_axes = n_rows, d, n_axes
    ensemble.members, ensemble.n_members = members, choose_members(sizes, d, n_axes, members)
    csfm_gmm_ensemble_init(&ensemble)
    em_bytes = max([
        fit_bytes(n_sampled, members[m].n_axes or d, members[m].model.n_components)
        for m in range(ensemble.n_members)
    ])
    sample_bytes = 8 * n_sampled * (n_axes + d * (n_sampled < n_rows and members[0].n_axes == 0))
    fitting = sample_bytes + max(
        em_bytes, csfm_gmm_axes_bytes(n_rows, d, n_axes), csfm_gmm_scales_bytes(n_rows, d))
    return (n_axes, ensemble.n_members, ensemble.n_components, ensemble.base.n_features,
            ensemble.base.scratch_bytes, csfm_gmm_ensemble_bytes(&ensemble), fitting)


def find_axes(Context context not None, Rows rows not None, scales, nonzero_shares, sizes):
    """Give the sparse columns one scale, in place. Return the total variance, the principal axes
    that mixtures of these sizes use, and the variance along each."""
    cdef csfm_gmm_data data = read_data(rows, scales)
    cdef int64_t d = data.rows.n_columns
    cdef const double *shares = <const double *>required(nonzero_shares, np.float64, (width(d),))
    cdef double total_variance = 0
    cdef csfm_gmm_axes axes
    axes.count = csfm_gmm_axes_wanted(max(sizes), d)
    storage = np.empty((1 + d, axes.count))
    axes.variances = <double *>output(storage, np.float64, storage.shape)
    axes.directions = axes.variances + axes.count
    with nogil:
        csfm_gmm_share_sparse_scale(
            &context.native, d, data.center, shares, <double *>data.inverse_scale, &total_variance)
        status = csfm_gmm_find_axes(&context.native, &data, total_variance, &axes)
    context.check(status)
    return (total_variance, copy_doubles(axes.directions, (d, axes.count)),
            copy_doubles(axes.variances, (axes.count,)))


def shared_block(int64_t n_columns, double total_variance):
    """Return the bias of an ensemble's map, and its factor on the standardised row."""
    cdef csfm_gmm_block block = csfm_gmm_shared_block(n_columns, total_variance)
    return block.bias, block.linear


def fit_members(Context context not None, Rows rows not None, ensemble, sizes, max_iter, tol, seed):
    """Return the members as copy_member gives them, the most iterations, and if all converged."""
    cdef csfm_gmm_data data = read_data(rows, ensemble)
    cdef int64_t d = data.rows.n_columns
    cdef csfm_gmm_axes axes = csfm_gmm_axes(ensemble.axes.shape[1], NULL, NULL)
    axes.directions = <double *>required(ensemble.axes, np.float64, (d, axes.count))
    cdef csfm_gmm_member members[CSFM_MAX_MEMBERS]
    cdef int64_t n_members = choose_members(sizes, d, axes.count, members)
    cdef csfm_em_settings settings = csfm_em_settings(max_iter, tol, seed)
    cdef csfm_em_result result
    with nogil:
        status = csfm_gmm_fit_members(
            &context.native, &data, &axes, settings, members, n_members, &result)
    try:
        context.check(status)
        copies = [copy_member(members + m, d) for m in range(n_members)]
    finally:
        csfm_gmm_free_members(&context.native, members, n_members)
    return copies, result.n_iterations, result.converged


cdef read_members(parts, int64_t n_columns, csfm_gmm_ensemble *ensemble, csfm_gmm_member *out):
    """Return the members, which must be kept as long as the ensemble."""
    members = tuple(parts.members)
    ensemble.data.rows.n_columns = n_columns
    ensemble.n_axes, ensemble.n_members, ensemble.members = parts.axes.shape[1], len(members), out
    if not (1 <= len(members) <= CSFM_MAX_MEMBERS
            and all([0 <= member.n_axes <= ensemble.n_axes for member in members])):
        raise ValueError("The ensemble's mixtures do not fit its axes.")
    for m, member in enumerate(members):
        d = member.n_axes or n_columns
        out[m].n_axes, out[m].sharpness = member.n_axes, member.sharpness
        out[m].model = read_model(member.mixture, d)
        out[m].blocks = read_blocks(member.blocks, out[m].model.n_components, d)
    return members


def maximize_members(statistics, int64_t n_columns, parts, double n_past_rows=0):
    """Like maximize, for an ensemble."""
    cdef csfm_gmm_member members[CSFM_MAX_MEMBERS]
    cdef csfm_gmm_ensemble ensemble
    read_members(parts, n_columns, &ensemble, members)
    shape = (csfm_gmm_ensemble_n_statistics(&ensemble),)
    cdef double *sums = <double *>output(statistics, np.float64, shape)
    csfm_gmm_ensemble_maximize(sums, n_past_rows, &ensemble)


cdef class EnsembleFeatures(Features):
    """One vector for each row, from the blocks of all the members' components."""

    cdef csfm_gmm_ensemble ensemble
    cdef csfm_gmm_member members[CSFM_MAX_MEMBERS]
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

    def expect(self, Context context not None, weights):
        """Return the statistics of all the members, under weights that add up to 1 for a row."""
        shape = (self.ready().n_rows, self.ensemble.n_components)
        cdef const double *given = <const double *>required(weights, np.float64, shape)
        statistics = np.empty(csfm_gmm_ensemble_n_statistics(&self.ensemble))
        cdef double *out = <double *>output(statistics, np.float64, statistics.shape)
        with nogil:
            status = csfm_gmm_ensemble_expect(&context.native, &self.ensemble, given, out)
        context.check(status)
        return statistics

    cdef read(self, Rows rows, parts):
        cdef csfm_gmm_ensemble *ensemble = &self.ensemble
        d = rows.native.n_columns
        ensemble.data = read_data(rows, parts)
        self.arrays = rows, parts, read_members(parts, d, ensemble, self.members)
        ensemble.shared = csfm_gmm_block(NULL, NULL, 0, parts.bias, parts.linear, 0, 0)
        ensemble.axes = <const double *>required(parts.axes, np.float64, (d, ensemble.n_axes))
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
