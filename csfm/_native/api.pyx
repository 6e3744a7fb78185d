"""The table of functions for native callers, and the fitted models that they take."""

import numpy as np

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int64_t, uint64_t, uintptr_t

from csfm._native.encode cimport Counts, Numbers, csfm_counts, csfm_numbers
from csfm._native.ensemble cimport Term, csfm_link, csfm_term, read_link
from csfm._native.margin cimport Functions, csfm_basis, csfm_functions
from csfm._native.qp cimport csfm_kernel
from csfm._native.risk cimport Features, Source, csfm_feature_map, csfm_source
from csfm._native.runtime cimport Context, address, csfm_context, required


cdef extern from "api/api.h" nogil:
    enum:
        CSFM_MARGIN, CSFM_SFM_GMM, CSFM_SFM_ENSEMBLE, CSFM_SFM_LDA, CSFM_SFM_HMM, CSFM_AUTO

    ctypedef struct csfm_model_shape:
        int64_t n_classes, n_columns, n_hidden, n_features, n_outputs

    ctypedef struct csfm_margin_predictor:
        csfm_functions functions
        csfm_basis basis
        const double *idf
        double slope
        bint is_joint
        const double *blank_probabilities
        csfm_kernel kernel

    ctypedef struct csfm_gmm:
        int64_t n_components
        double *weights
        double *means
        double *variances

    ctypedef struct csfm_auto:
        const csfm_numbers *numbers
        const csfm_counts *counts[2]
        int64_t width, n_terms
        const csfm_term **terms
        const float *weights
        const int64_t *encodings
        csfm_link link

    ctypedef struct csfm_model:
        csfm_auto automatic
        int kind
        csfm_model_shape shape
        csfm_margin_predictor margin
        const double *u
        const double *class_shares
        const csfm_feature_map *mixture_map
        csfm_gmm mixture
        const csfm_source *source
        const int64_t *alphabet
        int64_t n_draws
        uint64_t seed
        const csfm_model **against_rest
        void *trained

    ctypedef struct csfm_api:
        const void *solve_qp
        const void *get_shape
        const void *predict_proba
        const void *risk_and_gradient
        const void *sample_hidden
        const void *sample_tilted
        const void *free_model
        const void *fit_margin
        const void *fit_generative
        const void *fit_sfm

    const csfm_api *csfm_api_table(const csfm_context *prototype)


def publish(Context prototype not None):
    """Return the capsule, and each function's address by name."""
    cdef const csfm_api *table = csfm_api_table(&prototype.native)
    return PyCapsule_New(<void *>table, "csfm.capi.CAPSULE", NULL), {
        "solve_qp": <uintptr_t>table.solve_qp,
        "get_shape": <uintptr_t>table.get_shape,
        "predict_proba": <uintptr_t>table.predict_proba,
        "risk_and_gradient": <uintptr_t>table.risk_and_gradient,
        "sample_hidden": <uintptr_t>table.sample_hidden,
        "sample_tilted": <uintptr_t>table.sample_tilted,
        "free_model": <uintptr_t>table.free_model,
        "fit_margin": <uintptr_t>table.fit_margin,
        "fit_generative": <uintptr_t>table.fit_generative,
        "fit_sfm": <uintptr_t>table.fit_sfm,
    }


def trained_part(uintptr_t pointer):
    """Return whether a fit's model is a margin model, and the address of its `trained`."""
    cdef const csfm_model *model = <const csfm_model *>pointer
    if model == NULL or model.trained == NULL:
        raise ValueError("Expected the address of a model that a fit of csfm.h has made.")
    return model.kind == CSFM_MARGIN, <uintptr_t>model.trained


cdef double *doubles(object array, tuple shape) except NULL:
    return <double *>required(array, np.float64, shape)


@cython.no_gc_clear
cdef class Handle:
    """A csfm_model, with the arrays that it points to. One `set_` method completes it."""

    cdef csfm_model native
    cdef Context context
    cdef list kept

    def __init__(self, Context context not None, n_classes, n_columns):
        self.context, self.kept = context, []
        self.native.shape.n_classes, self.native.shape.n_columns = n_classes, n_columns
        self.native.shape.n_outputs = 1 if n_classes == 2 else n_classes

    @property
    def address(self):
        return <uintptr_t>&self.native

    @property
    def capsule(self):
        return PyCapsule_New(&self.native, "csfm_model", NULL)

    def set_margin(self, functions, idf, double slope, bint is_joint, blank_probabilities):
        cdef csfm_margin_predictor *model = &self.native.margin
        cdef csfm_model_shape shape = self.native.shape
        cdef Functions native = Functions(self.context, functions, shape.n_columns)
        if native.functions.count != shape.n_outputs:
            raise ValueError("The model's arrays do not fit together.")
        self.kept += [native, idf, blank_probabilities]
        self.native.kind, model.slope, model.is_joint = CSFM_MARGIN, slope, is_joint
        model.functions, model.basis, model.kernel = native.functions, native.basis, native.kernel
        model.idf = <double *>address(idf, np.float64, (shape.n_columns,))
        model.blank_probabilities = <double *>address(
            blank_probabilities, np.float64, (shape.n_classes,)
        )

    cdef set_classifier(self, int kind, int64_t n_hidden, int64_t n_features, u, class_shares):
        self.kept += [u, class_shares]
        self.native.kind = kind
        self.native.shape.n_hidden, self.native.shape.n_features = n_hidden, n_features
        self.native.u = doubles(u, (n_features, self.native.shape.n_outputs))
        self.native.class_shares = doubles(class_shares, (self.native.shape.n_classes,))

    def set_mixture(self, Features features not None, mixture, u, class_shares):
        """The features are those of any row, under this mixture."""
        n = len(mixture.weights)
        self.set_classifier(CSFM_SFM_GMM, n, features.shape[1], u, class_shares)
        self.kept += [features, mixture]
        self.native.mixture_map = features.native
        self.native.mixture = csfm_gmm(
            n,
            doubles(mixture.weights, (features.native.n_draws,)),
            doubles(mixture.means, (n, len(mixture.center))),
            doubles(mixture.variances, (n, len(mixture.center))),
        )

    def set_ensemble(self, Features features not None, u, class_shares):
        """The features are those of any row, under an ensemble of mixtures."""
        n = features.n_components
        self.set_classifier(CSFM_SFM_ENSEMBLE, n, features.shape[1], u, class_shares)
        self.kept += [features]
        self.native.mixture_map = features.native

    def set_source(self, Source source not None, n_hidden, u, class_shares, alphabet=None):
        """The source is an HMM's if there is an alphabet, and otherwise LDA's."""
        kind = CSFM_SFM_LDA if alphabet is None else CSFM_SFM_HMM
        self.set_classifier(kind, n_hidden, source.native.n_features, u, class_shares)
        self.kept += [source, alphabet]
        self.native.source = source.native
        if alphabet is not None:
            shape = (self.native.shape.n_columns,)
            self.native.alphabet = <const int64_t *>required(alphabet, np.int64, shape)

    def set_draws(self, int64_t n_draws, uint64_t seed):
        """Make a source's features those of draws, as in the paper's recipe."""
        if not 1 <= n_draws <= 1_000_000:
            raise ValueError("The model's arrays do not fit together.")
        self.native.n_draws, self.native.seed = n_draws, seed

    def set_against_rest(self, list handles, class_shares):
        """Each handle is a two-class model of one kind, for its class against the rest."""
        cdef Handle first = handles[0]
        shape = (self.native.shape.n_classes,)
        addresses = np.array([handle.address for handle in handles], np.uintp)
        self.kept += [handles, addresses, class_shares]
        self.native.against_rest = <const csfm_model **>required(addresses, np.uintp, shape)
        self.native.class_shares = doubles(class_shares, shape)
        self.native.kind = first.native.kind
        self.native.shape.n_hidden = first.native.shape.n_hidden
        self.native.shape.n_features = first.native.shape.n_features

    def set_numbers(self, Numbers numbers not None):
        if numbers.n_columns != self.native.shape.n_columns:
            raise ValueError("The model's arrays do not fit together.")
        self.kept.append(numbers)
        self.native.automatic.numbers, self.native.automatic.width = &numbers.native, numbers.width

    def set_counts(self, Counts first not None, Counts second not None):
        self.kept += [first, second]
        self.native.automatic.counts[0] = &first.native
        self.native.automatic.counts[1] = &second.native
        self.native.automatic.width = max(1, first.native.count, second.native.count)

    def set_terms(self, list terms, ensemble):
        """Comes after set_numbers or set_counts."""
        cdef csfm_auto *model = &self.native.automatic
        cdef Term term
        n, n_classes = len(terms), self.native.shape.n_classes
        addresses = np.empty(max(n, 1), np.uintp)
        cdef const csfm_term **pointers = <const csfm_term **>required(addresses, np.uintp, (n,))
        for index, term in enumerate(terms):
            term.check_rows(model.width, model.numbers == NULL)
            if term.native.n_classes != n_classes:
                raise ValueError("The model's arrays do not fit together.")
            pointers[index] = &term.native
        self.kept += [terms, addresses, ensemble]
        self.native.kind, model.n_terms, model.terms = CSFM_AUTO, n, pointers
        model.weights = <const float *>required(ensemble.weights, np.float32, (n,))
        model.encodings = <const int64_t *>required(ensemble.encodings, np.int64, (n,))
        model.link = read_link(ensemble.link, n_classes)
