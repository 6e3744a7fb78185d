/* What a model from csfm.h's fit_margin holds in `trained`. */
#ifndef CSFM_API_MARGIN_FIT_H
#define CSFM_API_MARGIN_FIT_H

#include "margin/fit.h"

typedef struct {
    csfm_margin_model model;    /* its `predicted` holds the given labels too */
    const double *prior;        /* or NULL */
    const double *label_counts; /* [2][n_classes]: the weight of all labels, and of blank rows' */
    int64_t peak_bytes;
} csfm_trained_margin;

#endif
