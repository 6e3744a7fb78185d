/* What the fits of the generative models share. */
#ifndef CSFM_EM_H
#define CSFM_EM_H

#include "runtime/context.h"

/* Smaller probabilities are raised to this, so that the kernels' products cannot underflow. */
#define CSFM_MIN_PROBABILITY 1e-18

typedef struct {
    int64_t max_iterations;
    double tolerance; /* on the change in the mean log-likelihood; 0 runs every iteration */
    uint64_t seed;
} csfm_em_settings;

typedef struct {
    int64_t n_iterations;
    bool converged;
} csfm_em_result;

#endif
