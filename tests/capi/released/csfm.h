/* csfm for other native code. Nothing is linked: csfm_import fetches a table of functions.
 *
 * Every function in the table runs without the GIL, may be called from several threads at once,
 * keeps no pointer to its arguments, and returns a csfm_status. Arrays are C-contiguous and belong
 * to the caller. Later releases only add functions at the end of the table. */
#ifndef CSFM_H
#define CSFM_H

#include "csfm_status.h"

#include <stdint.h>

#define CSFM_ABI_VERSION 1

/* Wherever a function takes these, NULL means one thread and no limit. */
typedef struct {
    int64_t n_threads;
    int64_t memory_limit; /* bytes, or 0 for none */
} csfm_options;

/* Rows in one of three forms:
 *   dense       values [n_rows][n_columns], with starts and indices NULL
 *   CSR         starts [n_rows + 1]; values, and their columns in indices, rising within each row
 *   sequences   starts [n_rows + 1]; the symbols, or their code points, in indices; values NULL
 * A model on LDA takes CSR rows of whole counts above 0, and one on an HMM takes sequences. */
typedef struct {
    int64_t n_rows;
    const double *values;
    const int64_t *starts, *indices;
} csfm_batch;

/* A fitted classifier, made by csfm.capi.Model and valid while that object lives. */
typedef struct csfm_model csfm_model;

typedef struct {
    int64_t n_classes;
    int64_t n_columns;             /* for an HMM, the size of its alphabet */
    int64_t n_hidden;              /* components, topics or states; 0 for a margin classifier */
    int64_t n_features, n_outputs; /* the shape of SFM's weights u */
} csfm_model_shape;

/* The dual of  min |w|^2/2 + sum a_i (1 - f_i)+ + b_i (1 + f_i)+ + c_i f_i,  f = K dual +
 * intercept. An SVM has a = C where y = +1, b = C where y = -1, and c = 0. */
typedef struct {
    int64_t n_rows;
    const double *kernel;          /* K, [n_rows][n_rows], symmetric */
    const double *a, *b, *c;       /* a >= 0, b >= 0 and -b <= c <= a; c may be NULL, for zeros */
    const double *fixed_intercept; /* NULL leaves the intercept free */
    double tolerance;              /* on the optimality conditions, in units of f; 1e-3 is usual */
} csfm_qp_problem;

typedef struct {
    double intercept, objective, gap;
    int64_t n_steps, hit_cap;
} csfm_qp_result;

enum { CSFM_SAMPLER_EXACT = 0, CSFM_SAMPLER_REJECTION = 1, CSFM_SAMPLER_IMPORTANCE = 2 };

typedef struct {
    int64_t sampler; /* exact is for a GMM, which here and below includes a GMMEnsemble */
    int64_t n_draws, max_tries;
    double beta;
    uint64_t seed;
} csfm_tilt_settings;

/* Sums over the rows. */
typedef struct {
    double n_proposed, n_accepted, n_capped_rows, effective_sample_size;
} csfm_tilt_diagnostics;

typedef struct {
    int64_t abi_version, size; /* size is sizeof(csfm_api) in the installed release */

    /* Writes dual [n_rows]. */
    int (*solve_qp)(const csfm_options *, const csfm_qp_problem *, double *dual, csfm_qp_result *);

    int (*get_shape)(const csfm_model *, csfm_model_shape *);

    /* Writes [n_rows][n_classes], in the order of classes_. */
    int (*predict_proba)(const csfm_options *, const csfm_model *, const csfm_batch *,
                         double *probabilities);

    /* The rest are for SFMClassifier. `codes` holds an index into classes_ for each row, or -1. */

    /* J(u) = |u|^2/2 + labeled_cost x the labeled rows' risk + disagreement_cost x the other rows'
     * disagreement. u and the gradient are [n_features][n_outputs]; u NULL is the fitted one. */
    int (*risk_and_gradient)(const csfm_options *, const csfm_model *, const csfm_batch *,
                             const int32_t *codes, double labeled_cost, double disagreement_cost,
                             const double *u, double *value, double *gradient);

    /* Draws from the posterior. GMM: components [n_rows][n_draws]. LDA: tokens in each topic,
     * [n_rows][n_draws][n_hidden]. HMM: each row's paths [n_draws][its length], one after another.
     */
    int (*sample_hidden)(const csfm_options *, const csfm_model *, const csfm_batch *,
                         int64_t n_draws, uint64_t seed, int32_t *draws);

    /* The tilted E-step. Its statistics have n_hidden columns, and these rows. GMM: each row's
     * weights. LDA: each word's counts. HMM: the counts of starts, of the transitions from each
     * state, and of each symbol of alphabet_. */
    int (*sample_tilted)(const csfm_options *, const csfm_model *, const csfm_batch *,
                         const int32_t *codes, const csfm_tilt_settings *, double *statistics,
                         csfm_tilt_diagnostics *);
} csfm_api;

/* Include Python.h first to get these two. They need the GIL, and give NULL with an exception. */
#ifdef Py_PYTHON_H
static inline const csfm_api *csfm_import(void) {
    const csfm_api *api = (const csfm_api *)PyCapsule_Import("csfm.capi.CAPSULE", 0);
    if (api && (api->abi_version != CSFM_ABI_VERSION || api->size < (int64_t)sizeof(csfm_api))) {
        PyErr_SetString(PyExc_ImportError, "This was built for a newer csfm; upgrade csfm.");
        return NULL;
    }
    return api;
}

static inline const csfm_model *csfm_model_of(PyObject *model) {
    PyObject *capsule = PyObject_GetAttrString(model, "capsule");
    void *pointer = capsule ? PyCapsule_GetPointer(capsule, "csfm_model") : NULL;
    Py_XDECREF(capsule);
    return (const csfm_model *)pointer;
}
#endif

#endif
