/* Student's t distribution, and the test that compares the means of two groups of runs. */
#ifndef PM4KIT_DECODE_METRICS_SIGNIFICANCE_H
#define PM4KIT_DECODE_METRICS_SIGNIFICANCE_H

#include <stddef.h>

/* The false-alarm rate of a test, and 1 minus the confidence level of an interval. */
constexpr double PM4K_SIGNIFICANCE_LEVEL = 0.05;

struct pm4k_moments {
    size_t count;
    double mean;
    double squared_deviation_sum;
};

void pm4k_moments_add(struct pm4k_moments *moments, double value);

/* Returns the half width of the confidence interval of the mean; NaN for fewer than 2 values. */
double pm4k_moments_get_margin(struct pm4k_moments moments);

/* Returns the two-sided p-value for equal means. Requires at least 1 value in each group, and at
 * least 3 in total. */
double pm4k_test_means(struct pm4k_moments a, struct pm4k_moments b);

/* Replaces `*p_values[i]` by Holm's adjusted p-values, which bound the probability of any false
 * alarm among all the tests. Reorders the pointers. */
void pm4k_adjust_p_values(double **p_values, size_t count);

#endif
