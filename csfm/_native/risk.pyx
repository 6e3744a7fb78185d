"""The SFM objective, the vote and the tilted E-step, on any feature map."""

import numpy as np

from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from csfm._native.optimize cimport csfm_lbfgs_limits, csfm_lbfgs_result, interrupt
from csfm._native.runtime cimport (
    CSFM_OK,
    Context,
    address,
    csfm_context,
    csfm_status,
    output,
    required,
)


cdef extern from "risk/objective.h" nogil:
    ctypedef struct csfm_prior:
        const double *mean
        int64_t n_directions
        const double *directions

    ctypedef struct csfm_objective:
        const csfm_feature_map *features
        int64_t n_outputs, n_rows
        const int64_t *rows
        const int32_t *codes
        const double *row_weights
        int loss
        double labeled_cost, disagreement_cost, share_cost
        const double *shares
        const double *predicted_shares
        csfm_prior prior

    int64_t csfm_minimize_bytes(const csfm_feature_map *, int64_t n_outputs)
    int64_t csfm_tiles_bytes(const csfm_feature_map *, int64_t n_outputs, int64_t, int64_t n_sums)
    csfm_status csfm_sum_shares(csfm_context *, const csfm_objective *, const double *u, double *)
    csfm_status csfm_evaluate_objective(
        csfm_context *, const csfm_objective *, const double *u, double *value, double *gradient)
    csfm_status csfm_minimize_objective(
        csfm_context *, const csfm_objective *, csfm_lbfgs_limits, double *u, csfm_lbfgs_result *)
    csfm_status csfm_vote(
        csfm_context *, const csfm_feature_map *, const double *u, int64_t n_outputs, double *votes)

cdef extern from "risk/tilt.h" nogil:
    ctypedef struct csfm_tilt:
        const double *u
        int64_t n_outputs, n_draws, max_tries
        const int32_t *codes
        double beta, disagreement_share
        bint joint
        int sampler
        uint64_t seed, round

    int CSFM_N_DIAGNOSTICS
    int64_t csfm_tilt_listed_bytes(const csfm_feature_map *, int64_t n_outputs, int64_t n_draws)
    csfm_status csfm_tilt_listed(
        csfm_context *, const csfm_feature_map *, const csfm_tilt *, const double *log_posterior,
        double *tilted, double *diagnostics)

cdef extern from "risk/source.h" nogil:
    bint csfm_table_init(csfm_table *, int64_t n_entries)
    void csfm_table_drop_zeros(csfm_table *, int64_t *starts)
    csfm_status csfm_sample_source(
        csfm_context *, const csfm_source *, const csfm_tilt *, csfm_table *, double *weights,
        double *sums)

cdef extern from "risk/train.h" nogil:
    enum:
        CSFM_MAX_DESCENT_STEPS, CSFM_MAX_TRIES, CSFM_PSEUDO_LABELS
    const double CSFM_STAGE_TOLERANCE

    ctypedef struct csfm_labels:
        int64_t n_rows, n_classes
        const int32_t *codes
        const double *weights
        const double *prior

    ctypedef struct csfm_training:
        int loss
        double cost, unlabeled_weight, share_stiffness
        int64_t n_restarts, n_rounds
        bint stops_without_gain
        csfm_tilt tilt
        csfm_prior prior

    ctypedef struct csfm_generative:
        int64_t n_features
        const csfm_feature_map *features
        const csfm_feature_map *tilted
        csfm_status (*evaluate)(
            csfm_context *, csfm_generative *, const csfm_objective *, const double *, double *,
            double *) noexcept nogil
        csfm_status (*feed_back)(
            csfm_context *, csfm_generative *, const csfm_tilt *, double *) noexcept nogil
        void *data

    csfm_status csfm_train(
        csfm_context *, csfm_generative *, const csfm_labels *, const csfm_training *,
        csfm_trained *)

MAX_ITERATIONS, MAX_TRIES = CSFM_MAX_DESCENT_STEPS, CSFM_MAX_TRIES
STAGE_TOLERANCE, PSEUDO_LABELS = CSFM_STAGE_TOLERANCE, CSFM_PSEUDO_LABELS
LOSSES = ("gibbs", "convex", "joint")
SAMPLERS = ("exact", "rejection", "importance")


cdef csfm_feature_map read_shape(int64_t n_rows, shape) except *:
    cdef csfm_feature_map sizes
    sizes.n_rows, sizes.n_draws, sizes.scratch_bytes = n_rows, shape.n_draws, shape.scratch_bytes
    sizes.entries_per_row = sizes.n_features = shape.n_features
    return sizes


def minimize_bytes(int64_t n_rows, shape, int64_t n_outputs):
    """Return what Features.minimize allocates, for features of this MapShape."""
    cdef csfm_feature_map sizes = read_shape(n_rows, shape)
    return csfm_minimize_bytes(&sizes, n_outputs)


def vote_bytes(int64_t n_rows, shape, int64_t n_outputs):
    cdef csfm_feature_map sizes = read_shape(n_rows, shape)
    return csfm_tiles_bytes(&sizes, n_outputs, 0, 0)


def tilt_bytes(int64_t n_rows, shape, int64_t n_outputs, int64_t n_draws):
    cdef csfm_feature_map sizes = read_shape(n_rows, shape)
    return csfm_tilt_listed_bytes(&sizes, n_outputs, n_draws)


cdef const double *read_u(object u, int64_t n_features) except NULL:
    if u.ndim != 2 or u.shape[1] < 1:
        raise ValueError("u must be features x outputs.")
    return <const double *>address(u, np.float64, (n_features, u.shape[1]))


cdef csfm_tilt read_tilt(object tilt, int64_t n_rows, int64_t n_features) except *:
    cdef csfm_tilt native
    if not (1 <= tilt.n_draws <= 2**31 and tilt.max_tries >= 1):
        raise ValueError("n_draws and max_tries must be positive.")
    native.u, native.n_outputs = NULL, 1
    if tilt.u is not None:
        native.u = read_u(tilt.u, n_features)
        native.n_outputs = tilt.u.shape[1]
    native.codes = <const int32_t *>address(tilt.codes, np.int32, (n_rows,))
    if native.u and not native.codes:
        raise ValueError("A tilt needs the rows' labels.")
    native.beta = tilt.beta
    native.joint = tilt.joint
    native.disagreement_share = tilt.disagreement_share
    native.sampler = SAMPLERS.index(tilt.sampler)
    native.n_draws, native.max_tries = tilt.n_draws, tilt.max_tries
    native.seed, native.round = tilt.seed, tilt.round
    return native


cdef csfm_prior read_prior(mean, directions, tuple shape) except *:
    cdef csfm_prior prior
    prior.mean = <const double *>address(mean, np.float64, shape)
    prior.n_directions = 0 if directions is None else len(directions)
    prior.directions = <const double *>address(
        directions, np.float64, (prior.n_directions, shape[0]))
    return prior


cdef csfm_objective read_objective(const csfm_feature_map *features, objective, u) except *:
    cdef csfm_objective native
    read_u(u, features.n_features)
    native.features = features
    native.n_outputs = u.shape[1]
    native.n_rows = 0 if objective.rows is None else len(objective.rows)
    native.rows = <const int64_t *>address(objective.rows, np.int64, (native.n_rows,))
    native.codes = <const int32_t *>required(objective.codes, np.int32, (features.n_rows,))
    native.row_weights = <const double *>address(objective.weights, np.float64, (features.n_rows,))
    native.loss = LOSSES.index(objective.loss)
    native.labeled_cost = objective.labeled_cost
    native.disagreement_cost = objective.disagreement_cost
    native.share_cost = objective.share_cost
    shape = (max(u.shape[1], 2),)
    native.shares = <const double *>address(objective.shares, np.float64, shape)
    native.predicted_shares = <const double *>address(objective.predicted_shares, np.float64, shape)
    native.prior = read_prior(objective.prior_mean, objective.prior_directions, u.shape)
    return native


cdef class Features:
    """Weighted feature vectors for each of some rows. A model's map derives from this."""

    cdef const csfm_feature_map *ready(self) except NULL:
        if not self.native:
            raise TypeError("These features were not set up.")
        return self.native

    @property
    def shape(self):
        return self.ready().n_rows, self.native.n_features

    def evaluate(self, Context context not None, objective, u):
        cdef csfm_objective native = read_objective(self.ready(), objective, u)
        gradient = np.empty_like(u)
        cdef const double *point = read_u(u, self.native.n_features)
        cdef double *slopes = <double *>output(gradient, np.float64, u.shape)
        cdef double value = 0
        with nogil:
            status = csfm_evaluate_objective(&context.native, &native, point, &value, slopes)
        context.check(status)
        return value, gradient

    def sum_shares(self, Context context not None, objective, u):
        cdef csfm_objective native = read_objective(self.ready(), objective, u)
        sums = np.empty(max(native.n_outputs, 2))
        cdef const double *point = read_u(u, self.native.n_features)
        cdef double *out = <double *>output(sums, np.float64, sums.shape)
        with nogil:
            status = csfm_sum_shares(&context.native, &native, point, out)
        context.check(status)
        return sums

    def minimize(self, Context context not None, objective, u, max_iterations, tolerance):
        cdef csfm_objective native = read_objective(self.ready(), objective, u)
        cdef double *point = <double *>output(u, np.float64, u.shape)
        cdef csfm_lbfgs_limits limits = csfm_lbfgs_limits(max_iterations, tolerance)
        cdef csfm_lbfgs_result result
        with nogil:
            status = csfm_minimize_objective(&context.native, &native, limits, point, &result)
        context.check(status)
        return result.value, result.converged, result.n_evaluations

    def vote(self, Context context not None, u):
        cdef const double *point = read_u(u, self.ready().n_features)
        cdef int64_t n_outputs = u.shape[1]
        votes = np.empty((self.native.n_rows, max(n_outputs, 2)))
        cdef double *out = <double *>output(votes, np.float64, votes.shape)
        with nogil:
            status = csfm_vote(&context.native, self.native, point, n_outputs, out)
        context.check(status)
        return votes

    def tilt(self, Context context not None, tilt, log_posterior not None):
        cdef csfm_tilt native = read_tilt(tilt, self.ready().n_rows, self.native.n_features)
        native.u = read_u(tilt.u, self.native.n_features)
        tilted = np.empty((self.native.n_rows, self.native.n_draws))
        diagnostics = np.empty(CSFM_N_DIAGNOSTICS)
        cdef const double *logs = <const double *>address(log_posterior, np.float64, tilted.shape)
        cdef double *out = <double *>output(tilted, np.float64, tilted.shape)
        cdef double *sums = <double *>output(diagnostics, np.float64, diagnostics.shape)
        with nogil:
            status = csfm_tilt_listed(&context.native, self.native, &native, logs, out, sums)
        context.check(status)
        return tilted, diagnostics


cdef class Table(Features):
    """Unit vectors written out, one for each element of the rows x draws weights."""

    def __init__(self, weights not None, int64_t n_features, starts, values, columns=None):
        self.weights, self.starts, self.values, self.columns = weights, starts, values, columns
        self.table.base.n_rows, self.table.base.n_draws = weights.shape
        self.table.base.n_features = n_features
        self.table.base.weights = <const double *>address(weights, np.float64, weights.shape)
        self.table.starts = <const int64_t *>address(starts, np.int64, (weights.size + 1,))
        self.table.values = <float *>output(values, np.float32, (values.size,))
        self.table.columns = <int32_t *>output(columns, np.int32, (values.size,))
        if starts is None or weights.shape[1] < 1 or not csfm_table_init(&self.table, values.size):
            raise ValueError("The table's indices do not fit its shape.")
        self.native = &self.table.base

    def drop_zeros(self):
        """Stop storing a sparse table's zeros, so that passes over it skip them."""
        if self.columns is None:
            return
        self.ready()
        starts = np.empty_like(self.starts)
        cdef int64_t *out = <int64_t *>output(starts, np.int64, starts.shape)
        with nogil:
            csfm_table_drop_zeros(&self.table, out)
        kept = slice(starts[self.weights.size])
        self.__init__(self.weights, self.shape[1], starts, self.values[kept], self.columns[kept])


cdef class Source:
    """A model on some rows, from which hidden values are drawn. A model's own derives from this."""

    def empty_table(self, int64_t n_draws):
        """Return a table with room for n_draws equally weighted vectors a row."""
        if not self.native:
            raise TypeError("This source was not set up.")
        sizes = np.empty(self.native.n_rows, dtype=np.int64)
        cdef int64_t *size = <int64_t *>output(sizes, np.int64, sizes.shape)
        cdef int64_t row
        for row in range(self.native.n_rows):
            size[row] = self.native.n_entries(self.native, row)
        starts = np.concatenate([[0], sizes.repeat(n_draws).cumsum()])
        weights = np.full((self.native.n_rows, n_draws), 1 / n_draws)
        values = np.zeros(starts[weights.size], np.float32)
        columns = np.zeros(values.size, np.int32) if self.native.is_sparse else None
        return Table(weights, self.native.n_features, starts, values, columns)

    def sample(self, Context context not None, tilt, Table table=None):
        """Return the M-step's statistics and the diagnostics, and fill in the table if given."""
        if not self.native:
            raise TypeError("This source was not set up.")
        cdef csfm_tilt native = read_tilt(tilt, self.native.n_rows, self.native.n_features)
        sums = np.empty(self.native.n_statistics + CSFM_N_DIAGNOSTICS)
        cdef double *out = <double *>output(sums, np.float64, sums.shape)
        cdef csfm_table *vectors = NULL
        cdef double *weights = NULL
        if table is not None:
            vectors = <csfm_table *>table.ready()
            weights = <double *>output(table.weights, np.float64, table.weights.shape)
        with nogil:
            status = csfm_sample_source(
                &context.native, self.native, &native, vectors, weights, out)
        context.check(status)
        return sums[:self.native.n_statistics], sums[self.native.n_statistics:]


cdef object copy_of(const double *values, tuple shape):
    if not values:
        return None
    array = np.empty(shape)
    memcpy(output(array, np.float64, shape), values, array.nbytes)
    return array


cdef list copy_history(const csfm_trained *trained):
    """The objective and the diagnostics of each round."""
    return [(trained.history[i].objective, trained.history[i].diagnostics)
            for i in range(trained.n_records)]


cdef const csfm_feature_map *read_features(Features features, n_rows, n_features) except? NULL:
    if features is None:
        return NULL
    if features.shape != (n_rows, n_features):
        raise ValueError("The features do not fit the labels and the weights.")
    return features.native


cdef csfm_status call_feed_back(
    csfm_context *ctx, csfm_generative *native, const csfm_tilt *tilt, double *diagnostics
) noexcept with gil:
    context, model, n_rows = <tuple>native.data
    try:
        sums = model.feed_back(copy_of(tilt.u, (native.n_features, tilt.n_outputs)), tilt.round)
        memcpy(diagnostics, required(sums, np.float64, (CSFM_N_DIAGNOSTICS,)), sums.nbytes)
        native.features = read_features(model.features, n_rows, native.n_features)
        native.tilted = read_features(model.tilted, n_rows, native.n_features)
    except BaseException as error:
        return interrupt(context, error)
    return CSFM_OK


cdef csfm_status call_evaluate(
    csfm_context *ctx, csfm_generative *native, const csfm_objective *terms, const double *u,
    double *value, double *gradient,
) noexcept with gil:
    context, model, _ = <tuple>native.data
    shape = (native.n_features, terms.n_outputs)
    try:
        value[0], slopes = model.evaluate(
            copy_of(u, shape),
            terms.rows != NULL,
            loss=LOSSES[terms.loss],
            labeled_cost=terms.labeled_cost,
            disagreement_cost=terms.disagreement_cost,
            share_cost=terms.share_cost,
            shares=copy_of(terms.shares, (max(terms.n_outputs, 2),)),
        )
        memcpy(gradient, required(slopes, np.float64, shape), slopes.nbytes)
    except BaseException as error:
        return interrupt(context, error)
    return CSFM_OK


cdef csfm_labels read_labels(codes, weights, prior, int64_t n_classes) except *:
    if codes.max() >= n_classes:
        raise ValueError("The labels do not fit the weights.")
    return csfm_labels(
        len(codes),
        n_classes,
        <const int32_t *>required(codes, np.int32, (len(codes),)),
        <const double *>address(weights, np.float64, (len(codes),)),
        <const double *>address(prior, np.float64, (n_classes,)),
    )


def train(Context context not None, model, labels, settings, seed, u, prior=(None, None)):
    """Run csfm_train from u, in place, on a model with the fields of csfm_generative.

    `labels` are the codes, the weights and the class prior. `prior` is that on u: its mean and its
    directions. Return the history, the labeled rows' mean features, whether the descents converged,
    and whether the last round is undone.
    """
    if u.ndim != 2 or u.shape[1] in (0, 2) or settings.n_rounds < 0:
        raise ValueError("u must be features x outputs, and the rounds not negative.")
    cdef csfm_labels targets = read_labels(labels[0], labels[1], labels[2], max(u.shape[1], 2))
    cdef tuple data = (context, model, targets.n_rows)
    cdef csfm_generative generative = csfm_generative(
        len(u), read_features(model.features, targets.n_rows, len(u)), NULL, call_evaluate,
        call_feed_back, <void *>data)
    cdef csfm_training training
    memset(&training, 0, sizeof(training))
    training.loss, training.cost = LOSSES.index(settings.loss), settings.cost
    training.unlabeled_weight = settings.unlabeled_weight
    training.share_stiffness = settings.share_stiffness
    training.n_restarts, training.n_rounds = settings.n_restarts, settings.n_rounds
    training.stops_without_gain, training.tilt.seed = settings.stops_without_gain, seed
    training.prior = read_prior(prior[0], prior[1], u.shape)

    mean_features = np.zeros(len(u))
    history = np.zeros((1 + training.n_rounds) * sizeof(csfm_round) // 8)
    cdef csfm_trained out
    out.u = <double *>output(u, np.float64, u.shape)
    out.mean_features = <double *>output(mean_features, np.float64, mean_features.shape)
    out.history = <csfm_round *>output(history, np.float64, history.shape)
    with nogil:
        status = csfm_train(&context.native, &generative, &targets, &training, &out)
    context.check(status)
    return copy_history(&out), mean_features, out.converged, out.is_last_round_undone
