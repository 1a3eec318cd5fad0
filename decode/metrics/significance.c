/* Student's t distribution, and the test that compares the means of two groups of runs. */
#include "significance.h"
#include "formats/base/bits.h"

#include <math.h>
#include <stdlib.h>

/* Welford's update, which avoids the cancellation in a sum of squares. */
void pm4k_moments_add(struct pm4k_moments *moments, double value)
{
    double deviation = value - moments->mean;
    moments->mean += deviation / (double)++moments->count;
    moments->squared_deviation_sum += deviation * (value - moments->mean);
}

static double compute_log_gamma(double x)
{
    int sign;
    return lgamma_r(x, &sign);
}

/* The regularised incomplete beta function I_x(a, b), as the continued fraction 8.17.22 of NIST's
 * DLMF. It converges quickly for x < (a + 1) / (a + b + 2). */
static double evaluate_incomplete_beta(double x, double a, double b)
{
    constexpr int TERM_PAIR_COUNT = 100;
    double fraction = 1;
    for (int m = TERM_PAIR_COUNT; m >= 0; m--) {
        fraction = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1) * fraction);
        if (m)
            fraction = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m) * fraction);
    }
    double log_beta = compute_log_gamma(a) + compute_log_gamma(b) - compute_log_gamma(a + b);
    return exp(a * log(x) + b * log1p(-x) - log_beta) / (a * fraction);
}

/* Returns P(|T| >= |t|) for Student's t distribution. */
static double compute_tail_probability(double t, double degrees_of_freedom)
{
    double a = degrees_of_freedom / 2;
    double x = degrees_of_freedom / (degrees_of_freedom + t * t);
    return x < (a + 1) / (a + 2.5) ? evaluate_incomplete_beta(x, a, 0.5)
                                   : 1 - evaluate_incomplete_beta(1 - x, 0.5, a);
}

/* Returns the squared standard error of the mean. */
static double get_mean_variance(struct pm4k_moments moments)
{
    double count = (double)moments.count;
    return moments.squared_deviation_sum / (count - 1) / count;
}

double pm4k_moments_get_margin(struct pm4k_moments moments)
{
    constexpr int BISECTION_COUNT = 40;
    if (moments.count < 2)
        return NAN;
    /* The quantile is between 1.96, its limit, and 12.71, its value for 1 degree of freedom. */
    double low = 1;
    double high = 13;
    for (int i = 0; i < BISECTION_COUNT; i++) {
        double middle = (low + high) / 2;
        bool is_too_low =
            compute_tail_probability(middle, (double)moments.count - 1) > PM4K_SIGNIFICANCE_LEVEL;
        *(is_too_low ? &low : &high) = middle;
    }
    return high * sqrt(get_mean_variance(moments));
}

/* Student's test is exact for equal variances, and Welch's is robust to unequal ones but raises too
 * many alarms if one group is very small. The larger p-value is valid in both cases. */
double pm4k_test_means(struct pm4k_moments a, struct pm4k_moments b)
{
    double difference = b.mean - a.mean;
    double count_a = (double)a.count;
    double count_b = (double)b.count;
    double pooled_degrees = count_a + count_b - 2;
    double pooled_variance = (a.squared_deviation_sum + b.squared_deviation_sum) / pooled_degrees;
    if (difference == 0 || pooled_variance == 0)
        return difference == 0;
    double student_p = compute_tail_probability(
        difference / sqrt(pooled_variance * (1 / count_a + 1 / count_b)), pooled_degrees);
    if (a.count < 2 || b.count < 2)
        return student_p;
    double variance = get_mean_variance(a) + get_mean_variance(b);
    double weight_a = get_mean_variance(a) / variance;
    double welch_degrees =
        1 / (weight_a * weight_a / (count_a - 1) + (1 - weight_a) * (1 - weight_a) / (count_b - 1));
    return fmax(student_p, compute_tail_probability(difference / sqrt(variance), welch_degrees));
}

static int compare_p_values(const void *left, const void *right)
{
    double a = **(double *const *)left;
    double b = **(double *const *)right;
    return pm4k_compare(a, b);
}

void pm4k_adjust_p_values(double **p_values, size_t count)
{
    qsort((void *)p_values, count, sizeof *p_values, compare_p_values);
    double adjusted = 0;
    for (size_t i = 0; i < count; i++) {
        adjusted = fmax(adjusted, fmin(1, *p_values[i] * (double)(count - i)));
        *p_values[i] = adjusted;
    }
}
