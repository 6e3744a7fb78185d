#include "runtime/context.h"
#include "runtime/pool.h"
#include "runtime/system.h"

#include <stdlib.h>

enum { ALIGNMENT = 64, POLL_NANOSECONDS = 50 * 1000 * 1000 };

/* Stands just before each aligned block. */
typedef struct {
    void *start;
    int64_t bytes;
} block_header;

csfm_isa csfm_best_isa(void) {
#ifdef CSFM_X86_LEVELS
/* Feature by feature, since many compilers cannot test for a whole level such as x86-64-v3. */
#define HAS __builtin_cpu_supports
    bool has_avx2 = HAS("avx2") && HAS("fma") && HAS("bmi") && HAS("bmi2");
    bool has_avx512 =
        HAS("avx512f") && HAS("avx512bw") && HAS("avx512cd") && HAS("avx512dq") && HAS("avx512vl");
    if (has_avx2)
        return has_avx512 ? CSFM_ISA_AVX512 : CSFM_ISA_AVX2;
#endif
    return CSFM_ISA_BASELINE;
}

void csfm_context_init(csfm_context *ctx, int n_threads, int64_t memory_limit) {
    *ctx = (csfm_context){
        .n_threads = (int)csfm_max(1, csfm_min(n_threads, CSFM_MAX_THREADS)),
        .isa = csfm_best_isa(),
        .memory_limit = memory_limit,
        .owner = csfm_this_thread(),
        .next_poll = csfm_nanoseconds() + POLL_NANOSECONDS,
        .pool = csfm_pool_get(),
    };
}

csfm_status csfm_fail(csfm_context *ctx, csfm_status status) {
    int first = CSFM_OK;
    atomic_compare_exchange_strong(&ctx->failure, &first, status);
    return csfm_failure(ctx);
}

static bool is_poll_due(const csfm_context *ctx) {
    return (ctx->polls_each_step && ctx->progress != ctx->polled_progress) ||
           csfm_nanoseconds() >= ctx->next_poll;
}

bool csfm_should_stop(csfm_context *ctx) {
    if (ctx->poll && csfm_this_thread() == ctx->owner && !csfm_failure(ctx) && is_poll_due(ctx)) {
        ctx->polled_progress = ctx->progress;
        if (ctx->poll(ctx->poll_data))
            csfm_fail(ctx, CSFM_CANCELLED);
        ctx->next_poll = csfm_nanoseconds() + POLL_NANOSECONDS;
    }
    return csfm_failure(ctx) != CSFM_OK;
}

static void raise_peak(_Atomic int64_t *peak, int64_t held) {
    int64_t seen = *peak;
    while (held > seen && !atomic_compare_exchange_weak(peak, &seen, held))
        ;
}

void csfm_ledger_add(csfm_ledger *ledger, int64_t bytes) {
    raise_peak(&ledger->peak, atomic_fetch_add(&ledger->held, bytes) + bytes);
}

static void report(const csfm_context *ctx, int64_t bytes) {
    for (csfm_ledger *ledger = ctx->ledger; ledger; ledger = ledger->outer)
        csfm_ledger_add(ledger, bytes);
}

static void *refuse(csfm_context *ctx, int64_t bytes, csfm_status status) {
    atomic_fetch_sub(&ctx->held, bytes);
    csfm_fail(ctx, status);
    return NULL;
}

static void *allocate(csfm_context *ctx, int64_t count, int64_t size, bool is_zeroed) {
    int64_t bytes;
    if (count < 0 || size < 0)
        return refuse(ctx, 0, CSFM_BAD_ARGUMENT);
    /* The second test leaves the account room for one such request on every thread. */
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > INT64_MAX / (2 * CSFM_MAX_THREADS))
        return refuse(ctx, 0, CSFM_NO_MEMORY);

    int64_t held = atomic_fetch_add(&ctx->held, bytes) + bytes;
    if (held > ctx->memory_limit) {
        ctx->refused = held;
        return refuse(ctx, bytes, CSFM_OVER_LIMIT);
    }
    /* calloc, aligned by hand, so that the system zeroes large blocks only as they are touched. */
    size_t padded = (size_t)bytes + sizeof(block_header) + ALIGNMENT;
    char *start = is_zeroed ? calloc(1, padded) : malloc(padded);
    if (!start)
        return refuse(ctx, bytes, CSFM_NO_MEMORY);

    csfm_advise_huge_pages(start, bytes);
    raise_peak(&ctx->peak, held);
    report(ctx, bytes);
    char *block = start + sizeof(block_header);
    block += -(uintptr_t)block % ALIGNMENT;
    ((block_header *)block)[-1] = (block_header){start, bytes};
    return block;
}

void *csfm_alloc(csfm_context *ctx, int64_t count, int64_t size) {
    return allocate(ctx, count, size, true);
}

void *csfm_alloc_dirty(csfm_context *ctx, int64_t count, int64_t size) {
    return allocate(ctx, count, size, false);
}

void csfm_free(csfm_context *ctx, void *block) {
    if (!block)
        return;
    block_header header = ((block_header *)block)[-1];
    atomic_fetch_sub(&ctx->held, header.bytes);
    report(ctx, -header.bytes);
    free(header.start);
}
