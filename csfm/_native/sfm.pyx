"""Copies of what fit_generative and fit_sfm of csfm.h have made; see src_c/api/fit_sfm.h."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t, uintptr_t

from csfm._native.gmm cimport (
    copy_doubles,
    copy_member,
    csfm_gmm_axes,
    csfm_gmm_member,
    csfm_gmm_width,
)
from csfm._native.optimize cimport csfm_em_result
from csfm._native.risk cimport copy_history, csfm_trained


cdef extern from "api/fit_sfm.h" nogil:
    enum:
        CSFM_LDA, CSFM_HMM

    ctypedef struct csfm_model_shape:
        int64_t n_classes, n_columns, n_hidden, n_features, n_outputs

    ctypedef struct csfm_model:
        csfm_model_shape shape
        void *trained

    ctypedef struct csfm_generative_settings:
        int64_t kind, max_iter, learn_word_prior
        int64_t n_hidden[8]
        double tol, topic_prior, word_prior
        uint64_t seed

    ctypedef struct csfm_sfm_settings:
        double C, unlabeled_weight, beta
        int64_t loss, sampler, n_draws, n_rounds, n_restarts

    ctypedef struct csfm_fitted_mixtures:
        double *center
        double *inverse_scale
        double total_variance
        csfm_gmm_axes axes
        int64_t n_members
        csfm_gmm_member *members

    ctypedef struct csfm_fitted_topics:
        double *topics
        double word_prior

    ctypedef struct csfm_hmm:
        const double *table

    ctypedef struct csfm_hmm_source:
        csfm_hmm model
        const double *center
        const double *scale

    ctypedef struct csfm_fitted_hmm:
        int64_t *alphabet
        csfm_hmm_source source

    ctypedef struct csfm_sfm_fit:
        csfm_generative_settings settings
        csfm_em_result em
        csfm_fitted_mixtures mixtures
        csfm_fitted_topics lda
        csfm_fitted_hmm hmm
        csfm_sfm_settings sfm_settings
        csfm_trained classifier
        double *label_counts
        double *class_shares
        bint has_class_prior
        int64_t n_rows, n_trained_rows, peak_memory
        int32_t *transduction

    int64_t csfm_hmm_width(int64_t n_states)


cdef dict copy_mixtures(const csfm_fitted_mixtures *fitted, int64_t d):
    shape, n_axes = (csfm_gmm_width(d),), fitted.axes.count
    return {
        "scales": (copy_doubles(fitted.center, shape), copy_doubles(fitted.inverse_scale, shape)),
        "axes": (
            fitted.total_variance,
            copy_doubles(fitted.axes.directions, (d, n_axes)),
            copy_doubles(fitted.axes.variances, (n_axes,)),
        ),
        "members": [copy_member(fitted.members + m, d) for m in range(fitted.n_members)],
    }


cdef dict copy_hmm(const csfm_fitted_hmm *fitted, csfm_model_shape shape):
    table_shape = (2 + shape.n_hidden + shape.n_columns, csfm_hmm_width(shape.n_hidden))
    parts = {
        "alphabet": np.array([fitted.alphabet[i] for i in range(shape.n_columns)], np.int64),
        "table": copy_doubles(fitted.source.model.table, table_shape),
    }
    if fitted.source.center:
        parts["center"] = copy_doubles(fitted.source.center, (shape.n_features - 1,))
        parts["scale"] = copy_doubles(fitted.source.scale, (shape.n_features - 1,))
    return parts


cdef dict copy_classifier(const csfm_sfm_fit *fit, csfm_model_shape shape):
    transduction = np.empty(fit.n_rows, np.int32)
    cdef int32_t[::1] codes = transduction
    cdef int64_t row
    for row in range(fit.n_rows):
        codes[row] = fit.transduction[row]
    return {
        "settings": fit.sfm_settings,
        "u": copy_doubles(fit.classifier.u, (shape.n_features, shape.n_outputs)),
        "mean_features": copy_doubles(fit.classifier.mean_features, (shape.n_features,)),
        "history": copy_history(&fit.classifier),
        "label_counts": copy_doubles(fit.label_counts, (shape.n_classes,)),
        "class_shares": copy_doubles(fit.class_shares, (shape.n_classes,)),
        "has_class_prior": fit.has_class_prior,
        "n_rows": fit.n_trained_rows,
        "transduction": transduction,
    }


def copy_fit(uintptr_t address):
    """Given the address of such a model, return its parts by name."""
    cdef const csfm_model *model = <const csfm_model *>address
    cdef const csfm_sfm_fit *fit = <const csfm_sfm_fit *>model.trained
    cdef csfm_model_shape shape = model.shape
    parts = {
        "settings": fit.settings,
        "n_columns": shape.n_columns,
        "outcome": (fit.em.n_iterations, fit.em.converged),
        "peak_memory": fit.peak_memory,
        "classifier": copy_classifier(fit, shape) if fit.classifier.u else None,
    }
    if fit.settings.kind == CSFM_HMM:
        return parts | copy_hmm(&fit.hmm, shape)
    if fit.settings.kind == CSFM_LDA:
        topics = copy_doubles(fit.lda.topics, (shape.n_columns, shape.n_hidden))
        return parts | {"topics": topics, "word_prior": fit.lda.word_prior}
    return parts | copy_mixtures(&fit.mixtures, shape.n_columns)
