/* Describes the deviations of a program, and decides which of them a comparison reports. */
#include "compare.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/model/counters/plan.h"

#include <pm4kit/registers.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum scope : uint8_t {
    SCOPE_ALWAYS,
    SCOPE_WARNING,      /* the counts may still be correct */
    SCOPE_END,          /* only if the input includes the end of the measurement */
    SCOPE_RECOMMENDED,  /* an error if a builder is specified, otherwise a warning; not in a diff */
    SCOPE_BUILDER_ONLY, /* builders differ, so only if one is specified; not in a diff */
    SCOPE_DIFF_ONLY     /* the validator has a rule for it */
};

/* In a message, $r is the register, $c the counter, $a and $e the actual and the expected value
 * ($A and $E in decimal), $s the subject, $S the SE, $m the memory address, and $t the text. */
static const struct property_info {
    const char *name;
    enum scope scope;
    const char *message;
    const char *cause;
} properties[PROPERTY_COUNT] = {
    [PROPERTY_START] = {"start", SCOPE_ALWAYS, "the counters are selected but never started",
                        "the write of START_COUNTING to CP_PERFMON_CNTL is missing"},
    [PROPERTY_RESET] = {"reset", SCOPE_ALWAYS, "the counters are started without a reset",
                        "the reset is missing, so the results include earlier counts"},
    [PROPERTY_STOP] = {"stop", SCOPE_END, "the counters are started here and never stopped",
                       "the write to CP_PERFMON_CNTL that stops them is missing"},
    [PROPERTY_EARLY_STOP] =
        {"early-stop", SCOPE_ALWAYS, "the measurement ends here, before the workload runs",
         "a packet of the end stream is in the stream that starts the counters"},
    [PROPERTY_START_EVENT] = {"start-event", SCOPE_ALWAYS,
                              "no PERFCOUNTER_START event precedes the workload",
                              "the event is missing, so windowed counters ignore draws"},
    [PROPERTY_BROADCAST] = {"broadcast", SCOPE_ALWAYS,
                            "GRBM_GFX_INDEX is $a when the workload runs, expected $e",
                            "broadcast was not restored, so the workload's state reaches one unit"},
    [PROPERTY_OPTION] = {"option", SCOPE_ALWAYS, "$r is unknown",
                         "the register keeps the value of an earlier program"},
    [PROPERTY_CONTROL] =
        {"control", SCOPE_ALWAYS, "$r is $a when the workload runs, expected $e",
         "a mask or an enable is wrong, so some or all of the work is not counted"},
    [PROPERTY_CLOCK] = {"clock", SCOPE_WARNING, "$r is $a when the workload runs, expected $e",
                        "clock gating is enabled, so idle units stop counting"},
    [PROPERTY_RING_MODE] = {"ring-mode", SCOPE_BUILDER_ONLY,
                            "the ring mode in $r ($a) differs from that of $e",
                            "a full ring is handled differently than the builder's reader expects"},
    [PROPERTY_XCC_MASK] = {"xcc-mask", SCOPE_ALWAYS, "$r is written only in the XCCs of mask $a",
                           "the write under PRED_EXEC is not repeated for every XCC"},
    [PROPERTY_NESTED_PREDICATE] = {"predicate", SCOPE_ALWAYS,
                                   "this PRED_EXEC is within the range of the previous one",
                                   "the previous EXEC_COUNT is too large, or a packet is missing"},
    [PROPERTY_FILTERED_WRITE] = {"filtered-write", SCOPE_ALWAYS,
                                 "this write of $a to $r repeats the last value without "
                                 "RESET_FILTER_CAM",
                                 "the graphics engine drops it, although it is for another unit"},
    [PROPERTY_UNKNOWN_REGISTER] = {"unknown-register", SCOPE_ALWAYS,
                                   "$a is written to $r, which is in no known counter block",
                                   "the address is wrong, or the tables lack the block"},
    [PROPERTY_SELECT] = {"select", SCOPE_ALWAYS, "the select of $c is $a, expected $e",
                         "a mask or a mode such as PERF_MODE changes what is counted"},
    [PROPERTY_MODE] = {"spm-mode", SCOPE_ALWAYS, "$c has SPM mode $A, expected $E",
                       "the mode does not match the halves that the mux words read"},
    [PROPERTY_CLEAR] = {"clear", SCOPE_RECOMMENDED, "$r is $a at the start, expected $e",
                        "a reset does not clear this result register"},
    [PROPERTY_TIMESTAMP] = {"timestamp", SCOPE_ALWAYS,
                            "global mux word $s is $a, expected the timestamp word $e",
                            "readers interpret the first four words of a sample as its timestamp"},
    [PROPERTY_DELAY_RANGE] = {"delay", SCOPE_ALWAYS,
                              "the sample delay of $c is $A, which exceeds sample_delay_max $E",
                              "the unit is sampled at the wrong time"},
    [PROPERTY_DELAY_VALUE] = {"delay", SCOPE_BUILDER_ONLY,
                              "the sample delay of $c is $A, expected $E",
                              "the delay is that of another unit or chip"},
    [PROPERTY_WAIT_BEFORE_START] = {"wait", SCOPE_RECOMMENDED,
                                    "the counters are started without a wait for earlier work",
                                    "a partial flush is missing, so earlier work is counted too"},
    [PROPERTY_WAIT_BEFORE_SAMPLE] = {"wait", SCOPE_BUILDER_ONLY,
                                     "this result was sampled without a wait for the workload",
                                     "a partial flush is missing, so the result is too low"},
    [PROPERTY_SAMPLE] = {"sample", SCOPE_ALWAYS,
                         "this result is read with no sample since the counters started",
                         "PERFMON_SAMPLE_ENABLE is missing, so the value is stale"},
    [PROPERTY_RESET_BEFORE_READ] = {"reset-before-read", SCOPE_ALWAYS,
                                    "this result is read after a reset",
                                    "the counters were reset before the read, so the value is 0"},
    [PROPERTY_RESULT_HALVES] = {"result-halves", SCOPE_ALWAYS,
                                "the result of $c at $m is not LO followed by HI",
                                "a half is missing, or has the wrong register or address"},
    [PROPERTY_RESULT_OVERLAP] = {"result-overlap", SCOPE_ALWAYS,
                                 "two results are written to $m, which overwrites $c",
                                 "the destination address was not advanced"},
    [PROPERTY_WRITE_BACK] = {"write-back", SCOPE_RECOMMENDED,
                             "the results from $m on are not all written back from L2",
                             "the ACQUIRE_MEM after the reads is missing or has another range"},
    [PROPERTY_SETUP_ERROR] = {"error", SCOPE_DIFF_ONLY, "$t", "the setup is inconsistent"},
};

void pm4k_plan_pair_report(const struct plan_pair *pair, struct pm4k_plan_difference difference,
                           const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    for (int side = 0; side < 2; side++) {
        difference.plans[side] = pair->plans[side];
        difference.indices[side] = pair->indices[side];
    }
    difference.message = message;
    if (!difference.packet && pair->plans[1]->execution && pair->comparison->is_strict)
        difference.packet = &pair->plans[1]->execution->start;
    pair->comparison->report(pair->comparison->context, &difference);
}

static void append_value(struct pm4k_error *text, char placeholder, const struct pm4k_plan *plan,
                         const struct deviation *deviation)
{
    char scratch[UNIT_TEXT_SIZE];
    if (placeholder == 'r') {
        const struct pm4k_register *reg =
            pm4k_register_find_by_address(plan->setup.chip, deviation->subject);
        if (reg)
            pm4k_error_append(text, "%s", pm4k_name(reg->name));
        else
            pm4k_error_append(text, "register %#" PRIx32, deviation->subject);
    } else if (placeholder == 'c' && deviation->event == NO_EVENT) {
        pm4k_error_append(text, "%s %s", deviation->block->name,
                          pm4k_unit_format(deviation->unit, scratch));
    } else if (placeholder == 'c') {
        const struct pm4k_counter counter = {.block = deviation->block,
                                             .unit = deviation->unit,
                                             .event = (uint16_t)deviation->event};
        pm4k_error_append(text, "%s",
                          pm4k_counter_format(plan, &counter,
                                              deviation->has_xcc ? deviation->xcc : PM4K_ALL,
                                              scratch));
    } else if (placeholder == 't') {
        pm4k_error_append(text, "%s", deviation->text);
    } else {
        const uint64_t values[] = {deviation->actual,           deviation->expected,
                                   deviation->address,          deviation->actual,
                                   deviation->expected,         deviation->subject,
                                   (uint64_t)deviation->unit.se};
        static const char placeholders[] = "aemAEsS";
        const size_t index = (size_t)(strchr(placeholders, placeholder) - placeholders);
        pm4k_error_append(text, index < 3 ? "0x%" PRIx64 : "%" PRIu64, values[index]);
    }
}

static const char *get_template(const struct deviation *deviation)
{
    if (!deviation->is_unwritten)
        return deviation->is_unverified ? "$r is loaded from memory, so it cannot be checked"
                                        : properties[deviation->property].message;
    if (deviation->property == PROPERTY_OPTION)
        return "$r is never written";
    if (deviation->has_se)
        return "$r is never written in SE $S, expected $e";
    return deviation->block ? "the sample delay of $c is never written, expected $E"
                            : "$r is never written, expected $e";
}

static void append_expected_option(struct pm4k_error *text, const struct plan_pair *pair,
                                   enum pm4k_setup_key key)
{
    const struct pm4k_setup *expected = &pair->plans[0]->setup;
    const struct pm4k_option_info *info = pm4k_option_get_info(key);
    if (pair->comparison->is_strict && pm4k_setup_has_option(expected, key))
        pm4k_error_append(text,
                          info->type == PM4K_OPTION_ADDRESS ? ", expected %s %#" PRIx64
                                                            : ", expected %s %" PRIu64,
                          info->key, expected->values[key]);
}

static void report_deviation(const struct plan_pair *pair, int side,
                             const struct deviation *deviation, enum pm4k_severity severity,
                             size_t repeat_count)
{
    const struct property_info *info = &properties[deviation->property];
    struct pm4k_error text = {};
    for (const char *cursor = get_template(deviation); *cursor;) {
        const size_t length = strcspn(cursor, "$");
        pm4k_error_append(&text, "%.*s", (int)length, cursor);
        if (cursor[length])
            append_value(&text, cursor[length + 1], pair->plans[side], deviation);
        cursor += length + (cursor[length] ? 2 : 0);
    }
    if (deviation->property == PROPERTY_OPTION)
        append_expected_option(&text, pair, (enum pm4k_setup_key)deviation->expected);
    if (repeat_count)
        pm4k_error_append(&text, " (and %zu more)", repeat_count);
    pm4k_plan_pair_report(pair,
                          (struct pm4k_plan_difference){
                              .change = PM4K_PLAN_PROPERTY,
                              .side = side,
                              .property = info->name,
                              .cause = info->cause,
                              .severity = severity,
                              .identity = (uint64_t)deviation->subject << 16 |
                                          (deviation->block ? deviation->block->index << 8 : 0) |
                                          deviation->property,
                              .packet = &deviation->writer},
                          "%s", text.message);
}

static bool have_same_subject(const struct deviation *a, const struct deviation *b)
{
    return a->property == b->property && a->subject == b->subject && !a->block == !b->block &&
           (a->block == b->block || strcmp(a->block->name, b->block->name) == 0);
}

/* Returns whether the other side of a diff has the same deviation, or an unknown value there. The
 * search begins at `first_index`, because equal programs have them in the same order. */
static bool is_shared(const struct deviation *deviation, const struct pm4k_execution *other,
                      size_t first_index)
{
    for (size_t i = 0; other && i < other->deviation_count; i++) {
        const struct deviation *candidate =
            &other->deviations[(first_index + i) % other->deviation_count];
        if (have_same_subject(deviation, candidate) &&
            (candidate->is_unverified ||
             (candidate->actual == deviation->actual && candidate->xcc == deviation->xcc &&
              candidate->is_unwritten == deviation->is_unwritten &&
              memcmp(&candidate->unit, &deviation->unit, sizeof deviation->unit) == 0)))
            return true;
    }
    return false;
}

static bool covers_all_xccs(const struct deviation *deviation, const struct pm4k_setup *setup)
{
    const uint64_t count = setup->values[PM4K_SET_XCC] ?: setup->chip->topology.xcc_count;
    return deviation->property == PROPERTY_XCC_MASK &&
           !(~deviation->actual & ((UINT64_C(1) << pm4k_min(count, 8U)) - 1));
}

static bool is_reported(const struct plan_pair *pair, int side, size_t index)
{
    const struct deviation *deviation = &pair->plans[side]->execution->deviations[index];
    const enum scope scope = properties[deviation->property].scope;
    if (!pair->comparison->is_strict)
        return scope != SCOPE_RECOMMENDED && scope != SCOPE_BUILDER_ONLY &&
               !deviation->is_unverified &&
               !covers_all_xccs(deviation, &pair->plans[side]->setup) &&
               !is_shared(deviation, pair->plans[!side]->execution, index);
    const struct pm4k_setup *expected = &pair->plans[0]->setup;
    /* aqlprofile relies on a barrier in the AQL packet before its read stream. */
    if (covers_all_xccs(deviation, expected) ||
        (deviation->property == PROPERTY_WAIT_BEFORE_SAMPLE &&
         expected->builder == PM4K_BUILDER_AQLPROFILE))
        return false;
    return scope != SCOPE_DIFF_ONLY && (scope != SCOPE_END || is_pair_complete(pair)) &&
           (scope != SCOPE_BUILDER_ONLY || expected->builder);
}

static enum pm4k_severity get_deviation_severity(const struct plan_pair *pair,
                                                 const struct deviation *deviation)
{
    const enum scope scope = properties[deviation->property].scope;
    const bool is_warning = scope == SCOPE_WARNING ||
                            (scope == SCOPE_RECOMMENDED && !has_fixed_builder(pair)) ||
                            (deviation->is_unverified && !pair->comparison->is_complete);
    return is_warning ? PM4K_WARNING : PM4K_ERROR;
}

void pm4k_plan_pair_compare_deviations(const struct plan_pair *pair)
{
    for (int side = pair->comparison->is_strict; side < 2; side++) {
        const struct pm4k_execution *execution = pair->plans[side]->execution;
        for (size_t i = 0; execution && i < execution->deviation_count;) {
            const struct deviation *first = &execution->deviations[i];
            if (!is_reported(pair, side, i++))
                continue;
            size_t repeat_count = 0;
            for (; i < execution->deviation_count && first->property != PROPERTY_SETUP_ERROR &&
                   have_same_subject(first, &execution->deviations[i]);
                 i++)
                repeat_count += is_reported(pair, side, i);
            report_deviation(pair, side, first, get_deviation_severity(pair, first), repeat_count);
        }
    }
}
