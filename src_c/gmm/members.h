/* Fitting the mixtures of an ensemble, once the table's scales and axes are known. */
#ifndef CSFM_GMM_MEMBERS_H
#define CSFM_GMM_MEMBERS_H

#include "gmm/axes.h"
#include "gmm/ensemble.h"
#include "optimize/em.h"

enum { CSFM_MAX_SIZES = 32, CSFM_MAX_MEMBERS = 2 * CSFM_MAX_SIZES };

/* The axes that mixtures of up to this many components use. */
int64_t csfm_gmm_axes_wanted(int64_t largest_size, int64_t n_columns);

/* Given rising numbers of components, sets each member's components and axes, zeroes the rest of
 * it, and returns how many there are. */
int64_t csfm_gmm_choose_members(const int64_t *sizes, int64_t n_sizes, int64_t n_columns,
                                int64_t n_axes, csfm_gmm_member *members);

/* Gives a member whose components are counted its arrays, and returns those for its blocks. They
 * are one allocation, which starts at model.weights. NULL on failure. */
double *csfm_gmm_allocate_member(csfm_context *ctx, int64_t n_columns, csfm_gmm_member *member);

/* Allocates and fits each chosen member, and its part of the feature map. The result is that of
 * the slowest. Progress advances by max_iterations for each. */
csfm_status csfm_gmm_fit_members(csfm_context *ctx, const csfm_gmm_data *data,
                                 const csfm_gmm_axes *axes, csfm_em_settings settings,
                                 csfm_gmm_member *members, int64_t n_members,
                                 csfm_em_result *result);

/* Frees their arrays, however far the fit came. */
void csfm_gmm_free_members(csfm_context *ctx, csfm_gmm_member *members, int64_t n_members);

/* The statistics of all the members' E-steps, one after another: how many, and those under the
 * given weights, [n_rows][n_components], which add up to 1 over all the members. The ensemble must
 * have been inferred. */
int64_t csfm_gmm_ensemble_n_statistics(const csfm_gmm_ensemble *ensemble);
csfm_status csfm_gmm_ensemble_expect(csfm_context *ctx, const csfm_gmm_ensemble *ensemble,
                                     const double *weights, double *statistics);

/* The M-step of each member that has any weight. For online EM it first adds, to the statistics,
 * those of the n_past_rows that gave the members as they are. */
void csfm_gmm_ensemble_maximize(double *statistics, double n_past_rows,
                                const csfm_gmm_ensemble *ensemble);

/* The block of the map that no member owns. */
csfm_gmm_block csfm_gmm_shared_block(int64_t n_columns, double total_variance);

#endif
