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
 * NaN is a missing cell for an AutoClassifier on dense numbers, and is refused by other models.
 * A model on LDA takes CSR rows of whole counts above 0, and one on an HMM takes sequences. */
typedef struct {
    int64_t n_rows;
    const double *values;
    const int64_t *starts, *indices;
} csfm_batch;

/* A fitted classifier. One from csfm.capi.Model is valid while that object lives. One from a fit
 * below is the caller's, until free_model. */
typedef struct csfm_model csfm_model;

/* Called on the calling thread: first with done = 0, then after each step and at least every 50 ms
 * or so, and last with done = total. Non-zero cancels the fit, which returns CSFM_CANCELLED. */
typedef int (*csfm_progress)(void *data, int64_t done, int64_t total);

/* Wherever a fit takes these, NULL means one thread, no limit and no callback. */
typedef struct {
    int64_t n_threads;
    int64_t memory_limit;      /* bytes, or 0 for none */
    csfm_progress on_progress; /* may be NULL */
    void *progress_data;
} csfm_fit_options;

/* What a fit learns from. Each class needs a labeled row whose weight is above 0. */
typedef struct {
    csfm_batch rows;
    int64_t n_columns;     /* for sequences, the symbols are below this, which is at most 2^21 */
    int64_t n_classes;     /* from 2 to 1000 */
    const int32_t *codes;  /* [n_rows]: each row's class, or -1 if it is unlabeled */
    const double *weights; /* [n_rows], not negative; NULL for ones */
    const double *class_prior; /* [n_classes], above 0 and adding up to 1; NULL if unknown */
} csfm_dataset;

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

/* The SVM and PSI, which is psi-learning by sequential QP, are Python's MarginClassifier, and read
 * the labeled rows alone. The last three are its TransductiveClassifier. */
enum {
    CSFM_METHOD_EFFICIENT = 0,
    CSFM_METHOD_SVM = 1,
    CSFM_METHOD_PSI = 2,
    CSFM_METHOD_TSVM = 3,
    CSFM_METHOD_SSVM = 4,
    CSFM_METHOD_SPSI = 5
};
enum { CSFM_START_AUTO = 0 };
enum { CSFM_KERNEL_LINEAR = 0, CSFM_KERNEL_RBF = 1, CSFM_KERNEL_PRECOMPUTED = 2 };
enum { CSFM_SOLVER_AUTO = 0, CSFM_SOLVER_SMO = 1, CSFM_SOLVER_CD = 2 };
enum { CSFM_RECIPE_DEFAULT = 0, CSFM_RECIPE_PAPER = 1 };

/* The arguments of Python's margin classifiers. A field of 0, or NULL for all, is the default. */
typedef struct {
    int64_t method;
    int64_t start; /* the efficient method's `init`: auto, or the SVM, TSVM, SSVM or SPSI */
    int64_t kernel, solver, recipe;
    int64_t keeps_scale; /* non-zero is standardize=False */
    int64_t probability; /* without it, the SVM and psi-learning give sigmoid(f) as probabilities */
    int64_t max_iter;    /* at most 200 */
    double C, C_unlabeled, gamma, tol;
    uint64_t seed; /* random_state */
} csfm_margin_settings;

/* In the settings of SFM and its models, a zeroed field takes the default of the Python argument of
 * the same name. Where that default is not 0, this asks for 0. */
enum { CSFM_ZERO = -1 };

enum { CSFM_GMM_ENSEMBLE = 0, CSFM_GMM = 1, CSFM_LDA = 2, CSFM_HMM = 3 };
enum { CSFM_MAX_HIDDEN_SIZES = 8 };

typedef struct {
    int64_t kind;
    /* The components, topics or states, and then zeros. An ensemble has several, rising. */
    int64_t n_hidden[CSFM_MAX_HIDDEN_SIZES];
    int64_t max_iter;
    double tol;
    double topic_prior, word_prior; /* these three are LDA's */
    int64_t learn_word_prior;
    uint64_t seed; /* random_state, below 2^32 */
} csfm_generative_settings;

enum { CSFM_SFM_LOSS_GIBBS = 0, CSFM_SFM_LOSS_CONVEX = 1, CSFM_SFM_LOSS_JOINT = 2 };

typedef struct {
    csfm_generative_settings model; /* its seed serves the whole fit */
    double C, unlabeled_weight, beta;
    int64_t loss;
    int64_t sampler; /* for LDA and an HMM, which cannot be exact, 0 stands for importance */
    int64_t n_draws, n_rounds, n_restarts;
} csfm_sfm_settings;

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

    /* Training. A fit writes a new model, or NULL if it fails, and then it has freed everything.
     * csfm.capi.to_estimator turns the model into a Python classifier. */

    /* Frees a model that a fit made. NULL is allowed. */
    int (*free_model)(csfm_model *);

    /* Fits a large-margin classifier to dense or CSR rows, or to their square kernel matrix. */
    int (*fit_margin)(const csfm_fit_options *, const csfm_dataset *, const csfm_margin_settings *,
                      csfm_model **);

    /* Fits a GMMEnsemble, GMM, LDA or HMM to the rows alone; the weights must be NULL. The model
     * serves sample_hidden, and its predict_proba gives each row's shares of the hidden values. */
    int (*fit_generative)(const csfm_fit_options *, const csfm_dataset *,
                          const csfm_generative_settings *, csfm_model **);

    /* SFMClassifier's fit, under the default recipe and on all the rows. */
    int (*fit_sfm)(const csfm_fit_options *, const csfm_dataset *, const csfm_sfm_settings *,
                   csfm_model **);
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
