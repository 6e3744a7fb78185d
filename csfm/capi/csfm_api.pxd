# csfm.h for Cython, where each declaration is explained.

from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from "csfm.h":
    enum:
        CSFM_OK, CSFM_NO_MEMORY, CSFM_OVER_LIMIT, CSFM_CANCELLED, CSFM_BAD_ARGUMENT
        CSFM_SAMPLER_EXACT, CSFM_SAMPLER_REJECTION, CSFM_SAMPLER_IMPORTANCE
        CSFM_METHOD_EFFICIENT, CSFM_METHOD_SVM, CSFM_METHOD_PSI
        CSFM_METHOD_TSVM, CSFM_METHOD_SSVM, CSFM_METHOD_SPSI, CSFM_START_AUTO
        CSFM_KERNEL_LINEAR, CSFM_KERNEL_RBF, CSFM_KERNEL_PRECOMPUTED
        CSFM_SOLVER_AUTO, CSFM_SOLVER_SMO, CSFM_SOLVER_CD, CSFM_RECIPE_DEFAULT, CSFM_RECIPE_PAPER
        CSFM_ZERO, CSFM_GMM_ENSEMBLE, CSFM_GMM, CSFM_LDA, CSFM_HMM, CSFM_MAX_HIDDEN_SIZES
        CSFM_SFM_LOSS_GIBBS, CSFM_SFM_LOSS_CONVEX, CSFM_SFM_LOSS_JOINT

    ctypedef struct csfm_options:
        int64_t n_threads, memory_limit

    ctypedef struct csfm_batch:
        int64_t n_rows
        const double *values
        const int64_t *starts
        const int64_t *indices

    ctypedef struct csfm_model

    ctypedef int (*csfm_progress)(void *data, int64_t done, int64_t total) noexcept nogil

    ctypedef struct csfm_fit_options:
        int64_t n_threads, memory_limit
        csfm_progress on_progress
        void *progress_data

    ctypedef struct csfm_dataset:
        csfm_batch rows
        int64_t n_columns, n_classes
        const int32_t *codes
        const double *weights
        const double *class_prior

    ctypedef struct csfm_model_shape:
        int64_t n_classes, n_columns, n_hidden, n_features, n_outputs

    ctypedef struct csfm_qp_problem:
        int64_t n_rows
        const double *kernel
        const double *a
        const double *b
        const double *c
        const double *fixed_intercept
        double tolerance

    ctypedef struct csfm_qp_result:
        double intercept, objective, gap
        int64_t n_steps, hit_cap

    ctypedef struct csfm_tilt_settings:
        int64_t sampler, n_draws, max_tries
        double beta
        uint64_t seed

    ctypedef struct csfm_tilt_diagnostics:
        double n_proposed, n_accepted, n_capped_rows, effective_sample_size

    ctypedef struct csfm_margin_settings:
        int64_t method, start, kernel, solver, recipe, keeps_scale, probability, max_iter
        double C, C_unlabeled, gamma, tol
        uint64_t seed

    ctypedef struct csfm_generative_settings:
        int64_t kind
        int64_t n_hidden[8]
        int64_t max_iter
        double tol, topic_prior, word_prior
        int64_t learn_word_prior
        uint64_t seed

    ctypedef struct csfm_sfm_settings:
        csfm_generative_settings model
        double C, unlabeled_weight, beta
        int64_t loss, sampler, n_draws, n_rounds, n_restarts

    ctypedef struct csfm_api:
        int64_t abi_version, size
        int (*solve_qp)(
            const csfm_options *, const csfm_qp_problem *, double *dual, csfm_qp_result *
        ) noexcept nogil
        int (*get_shape)(const csfm_model *, csfm_model_shape *) noexcept nogil
        int (*predict_proba)(
            const csfm_options *, const csfm_model *, const csfm_batch *, double *probabilities
        ) noexcept nogil
        int (*risk_and_gradient)(
            const csfm_options *, const csfm_model *, const csfm_batch *, const int32_t *codes,
            double labeled_cost, double disagreement_cost, const double *u, double *value,
            double *gradient,
        ) noexcept nogil
        int (*sample_hidden)(
            const csfm_options *, const csfm_model *, const csfm_batch *, int64_t n_draws,
            uint64_t seed, int32_t *draws,
        ) noexcept nogil
        int (*sample_tilted)(
            const csfm_options *, const csfm_model *, const csfm_batch *, const int32_t *codes,
            const csfm_tilt_settings *, double *statistics, csfm_tilt_diagnostics *,
        ) noexcept nogil
        int (*free_model)(csfm_model *) noexcept nogil
        int (*fit_margin)(
            const csfm_fit_options *, const csfm_dataset *, const csfm_margin_settings *,
            csfm_model **,
        ) noexcept nogil
        int (*fit_generative)(
            const csfm_fit_options *, const csfm_dataset *, const csfm_generative_settings *,
            csfm_model **,
        ) noexcept nogil
        int (*fit_sfm)(
            const csfm_fit_options *, const csfm_dataset *, const csfm_sfm_settings *, csfm_model **
        ) noexcept nogil

    const csfm_api *csfm_import() except NULL
    const csfm_model *csfm_model_of(object model) except NULL
