/* Writes doubles in decimal, exactly rounded, and many times faster than printf. */
#include "format.h"
#include "formats/base/bits.h"

#include <math.h>
#include <stdio.h>

/* The fast path covers [10^MIN_EXPONENT, 10^MAX_EXPONENT), where its product fits 128 bits. */
constexpr int MIN_EXPONENT = -5;
constexpr int MAX_EXPONENT = 15;

/* 17 significant digits identify any double. 15 are used if they suffice, as for 0.1. */
constexpr int DIGIT_COUNT = 17;
constexpr uint64_t ASCII_ZEROS = 0x3030303030303030;

/* Most metrics are counts times a constant, with at most 8 digits before the point and 7 after. */
constexpr uint32_t SHORT_SCALE = 10000000;
constexpr double MAX_SHORT_VALUE = 1e8;

/* From 10^MIN_EXPONENT on. The inexact entries are rounded up, so comparisons are exact. */
static const double powers_of_ten[] = {1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1,    1e1,  1e2,  1e3,
                                       1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11, 1e12,
                                       1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

static const uint64_t powers_of_five[] = {1,
                                          5,
                                          25,
                                          125,
                                          625,
                                          3125,
                                          15625,
                                          78125,
                                          390625,
                                          1953125,
                                          9765625,
                                          48828125,
                                          244140625,
                                          1220703125,
                                          6103515625,
                                          30517578125,
                                          152587890625,
                                          762939453125,
                                          3814697265625,
                                          19073486328125,
                                          95367431640625,
                                          476837158203125};

static double get_power_of_ten(int exponent)
{
    return powers_of_ten[exponent - MIN_EXPONENT];
}

/* Returns the first DIGIT_COUNT significant digits, and sets `*exponent` to floor(log10(value)). */
static uint64_t extract_digits(double value, int *exponent)
{
    uint64_t bits = pm4k_load_le64(&value);
    int binary_exponent = (int)(bits >> 52) - 1023;
    uint64_t mantissa = (bits & ((UINT64_C(1) << 52) - 1)) | UINT64_C(1) << 52;
    /* 1233 / 4096 approximates log10(2). The offset keeps the dividend positive. */
    *exponent = (binary_exponent * 1233 + 8 * 4096) / 4096 - 8;
    *exponent += value >= get_power_of_ten(*exponent + 1);
    int scale = DIGIT_COUNT - 1 - *exponent;
    uint128 product = (uint128)mantissa * powers_of_five[scale];
    uint64_t digits = (uint64_t)(((product << 1 >> (52 - binary_exponent - scale)) + 1) >> 1);
    /* Half an ulp is below 12 units of the last digit. 15 digits and their power of ten are exact
     * doubles, so one division tests whether they round-trip. */
    uint64_t shortened = (digits + 12) / 100;
    if (digits + 12 - shortened * 100 <= 24 &&
        (double)shortened / get_power_of_ten(scale - 2) == value)
        return shortened * 100;
    return digits;
}

/* Writes a positive value of the fast path that is not an integer. */
static char *put_fraction(char *cursor, double value)
{
    constexpr uint64_t EIGHT_DIGITS = 100000000;
    int exponent;
    uint64_t digits = extract_digits(value, &exponent);
    uint64_t upper = digits / EIGHT_DIGITS;
    uint64_t middle = encode_decimal_digits((uint32_t)(upper % EIGHT_DIGITS));
    uint64_t lower = encode_decimal_digits((uint32_t)(digits % EIGHT_DIGITS));
    unsigned zero_count = lower    ? pm4k_count_leading_zeros(lower) / 8
                          : middle ? 8 + pm4k_count_leading_zeros(middle) / 8
                                   : 16;
    uint128 text = (uint128)(lower | ASCII_ZEROS) << 64 | middle | ASCII_ZEROS;
    if (exponent < 0) {
        memcpy(cursor, "0.00000", 8);
        cursor += 1 - exponent;
    }
    *cursor = (char)('0' + upper / EIGHT_DIGITS);
    memcpy(cursor + 1, &text, sizeof text);
    if (exponent >= 0) {
        text >>= 8 * exponent;
        cursor[exponent + 1] = '.';
        memcpy(++cursor + exponent + 1, &text, sizeof text);
    }
    return cursor + DIGIT_COUNT - zero_count;
}

/* Writes `scaled` / SHORT_SCALE, without branching on the length of the fraction. */
static char *put_short(char *cursor, uint64_t scaled)
{
    uint64_t integer = scaled / SHORT_SCALE;
    uint64_t fraction = encode_decimal_digits((uint32_t)(scaled - integer * SHORT_SCALE));
    /* The fraction has 7 digits, so the point replaces the leading zero of 8. */
    uint64_t text = fraction | (ASCII_ZEROS << 8 | '.');
    cursor = put_decimal(cursor, integer);
    memcpy(cursor, &text, sizeof text);
    return cursor + 8 - pm4k_count_leading_zeros(fraction | 1) / 8 - (fraction == 0);
}

char *pm4k_put_double(char *cursor, double value)
{
    double absolute = fabs(value);
    if (absolute != 0 && !(absolute >= get_power_of_ten(MIN_EXPONENT) &&
                           absolute < get_power_of_ten(MAX_EXPONENT))) {
        char text[NUMBER_SIZE];
        snprintf(text, sizeof text, "%.17g", value);
        return pm4k_put_float_text(cursor, text);
    }
    *cursor = '-';
    cursor += value < 0;
    if (absolute < MAX_SHORT_VALUE) {
        int64_t scaled = (int64_t)(absolute * SHORT_SCALE + 0.5);
        if ((double)scaled / SHORT_SCALE == absolute)
            return put_short(cursor, (uint64_t)scaled);
    }
    int64_t integer = (int64_t)absolute;
    return absolute == (double)integer ? put_decimal(cursor, (uint64_t)integer)
                                       : put_fraction(cursor, absolute);
}
