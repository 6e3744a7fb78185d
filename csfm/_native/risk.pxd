from libc.stdint cimport int32_t, int64_t


cdef extern from "risk/source.h" nogil:
    ctypedef struct csfm_feature_map:
        int64_t n_rows, n_draws, n_features, scratch_bytes, entries_per_row
        const double *weights

    ctypedef struct csfm_table:
        csfm_feature_map base
        const int64_t *starts
        float *values
        int32_t *columns

    ctypedef struct csfm_source:
        int64_t n_rows, n_features, n_statistics
        bint is_sparse
        int64_t (*n_entries)(const csfm_source *, int64_t row) noexcept nogil

    int64_t csfm_sample_source_bytes(const csfm_source *, int64_t n_outputs, int64_t n_slots)

cdef extern from "risk/train.h" nogil:
    ctypedef struct csfm_round:
        double objective
        double diagnostics[4]

    ctypedef struct csfm_trained:
        double *u
        double *mean_features
        csfm_round *history
        int64_t n_records
        bint converged, is_last_round_undone


cdef list copy_history(const csfm_trained *trained)


cdef class Features:
    cdef const csfm_feature_map *native
    cdef readonly object weights
    cdef const csfm_feature_map *ready(self) except NULL


cdef class Table(Features):
    cdef csfm_table table
    cdef readonly object starts, values, columns


cdef class Source:
    cdef const csfm_source *native
