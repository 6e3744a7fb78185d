#ifndef CSFM_STATUS_H
#define CSFM_STATUS_H

/* What every function of the core returns. Nothing aborts or prints. */
typedef enum {
    CSFM_OK = 0,
    CSFM_NO_MEMORY = 1,    /* the system refused an allocation */
    CSFM_OVER_LIMIT = 2,   /* an allocation would have passed the caller's memory limit */
    CSFM_CANCELLED = 3,    /* the caller's poll function asked to stop */
    CSFM_BAD_ARGUMENT = 4, /* sizes or indices that do not fit together */
} csfm_status;

#endif
