/* The context of one fit or prediction: threads, instruction set, memory account, cancellation. */
#ifndef CSFM_CONTEXT_H
#define CSFM_CONTEXT_H

#include "csfm_status.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { CSFM_ISA_BASELINE, CSFM_ISA_AVX2, CSFM_ISA_AVX512 } csfm_isa;

/* Called on the thread that made the context, every 50 ms, and after each step if the context asks
 * for that. Non-zero cancels the work. */
typedef int (*csfm_poll)(void *data);

/* Bytes held, and the most ever held, by everything that reports to it. */
typedef struct csfm_ledger {
    _Atomic int64_t held, peak;
    struct csfm_ledger *outer; /* the ledger of an enclosing fit, or NULL */
} csfm_ledger;

/* Adds bytes, which may be negative, to this ledger alone. Safe on any thread. */
void csfm_ledger_add(csfm_ledger *ledger, int64_t bytes);

typedef struct csfm_context {
    int n_threads;
    csfm_isa isa;
    int64_t memory_limit;       /* bytes */
    _Atomic int64_t held, peak; /* bytes */
    _Atomic int64_t refused;    /* bytes that would have been held after a refused allocation */
    _Atomic int64_t progress;   /* steps done, for the poll function to show */
    _Atomic int failure;        /* the first csfm_status other than CSFM_OK */
    csfm_ledger *ledger;        /* if set, it and its outer ones are told of every allocation */
    csfm_poll poll;
    void *poll_data;
    bool polls_each_step;
    int64_t polled_progress;
    uintptr_t owner;   /* the thread that made it */
    int64_t next_poll; /* nanoseconds */
    /* Every extension module links its own copy of the core; this makes them share one pool. */
    struct csfm_pool *pool;
} csfm_context;

/* The widest instruction set that this build and this processor both have. */
csfm_isa csfm_best_isa(void);

/* Sets up a context with the best instruction set and no poll function. It needs no clean-up. */
void csfm_context_init(csfm_context *ctx, int n_threads, int64_t memory_limit);

/* count x size zeroed bytes aligned to 64, counted against the limit. Safe on any thread.
 * Returns NULL on failure, and csfm_failure then says why. A count of 0 is valid. */
void *csfm_alloc(csfm_context *ctx, int64_t count, int64_t size);

/* The same, but not zeroed. */
void *csfm_alloc_dirty(csfm_context *ctx, int64_t count, int64_t size);

/* Releases a block from csfm_alloc, or does nothing given NULL. */
void csfm_free(csfm_context *ctx, void *block);

/* Records a failure unless one came first, and returns the one that stands. */
csfm_status csfm_fail(csfm_context *ctx, csfm_status status);

/* CSFM_OK, or the first failure on any thread. A failure stays until the context is dropped. */
static inline csfm_status csfm_failure(csfm_context *ctx) {
    return (csfm_status)atomic_load_explicit(&ctx->failure, memory_order_relaxed);
}

/* True once anything has failed or been cancelled. Long loops call it every millisecond or so. */
bool csfm_should_stop(csfm_context *ctx);

/* Counts finished steps for the progress bar. */
static inline void csfm_advance(csfm_context *ctx, int64_t steps) {
    atomic_fetch_add_explicit(&ctx->progress, steps, memory_order_relaxed);
}

static inline int64_t csfm_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t csfm_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* The number of groups of `size` that hold `count` items. */
static inline int64_t csfm_groups(int64_t count, int64_t size) {
    return (count + size - 1) / size;
}

#endif
