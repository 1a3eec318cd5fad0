/* The rules of sqtt-validate, and the findings for the defects of a summary. */
#include "decode/report/findings.h"
#include "formats/base/bits.h"
#include "summary.h"

#include <inttypes.h>
#include <stdio.h>

enum rule_id : uint8_t {
    RULE_DAMAGED_FILE,
    RULE_GARBAGE,
    RULE_INVALID_TOKEN,
    RULE_LOST_TOKENS,
    RULE_TRUNCATED,
    RULE_UNPAIRED_WAVE,
    RULE_ORPHAN_INSTRUCTION,
    RULE_CODE_MISMATCH,
    RULE_UNKNOWN_OPERATION,
    RULE_MISSING_TARGET,
    RULE_WAVE_COUNT,
    RULE_CLOCK_RESTART,
    RULE_CONTEXT_SWITCH,
    RULE_NO_WAVES,
    RULE_NO_INSTRUCTIONS,
    RULE_MISSING_CODE,
    RULE_TRACE_STALL
};

#define AMD_DECODER "AMD's rocprof-trace-decoder."

static const struct pm4k_rule rules[] = {
    [RULE_DAMAGED_FILE] = {"damaged-file", "a file that cannot be read to its end",
                           "A stream has no valid header, or its container or compressed data is "
                           "corrupt or truncated. The data before that point is used. Copy or "
                           "record the file again.",
                           nullptr, PM4K_ERROR, false, PM4K_HINT_NONE},
    [RULE_GARBAGE] = {"garbage", "a valid header followed by data that is not a trace",
                      "Almost any bytes parse as tokens, but a real stream has no invalid ones, "
                      "and without a loss no wave slot is unpaired twice. After 32 such tokens, "
                      "decoding of the stream stops. The profiler "
                      "probably saved memory that the GPU did not write. Record the trace again.",
                      nullptr, PM4K_ERROR, false, PM4K_HINT_NONE},
    [RULE_INVALID_TOKEN] = {"invalid-token", "a token that the hardware cannot write",
                            "The token has an undefined bit pattern, names a slot that does not "
                            "exist, or is a header that differs from the first. The tokens after "
                            "it may be misaligned, so later times and totals are unreliable.",
                            AMD_DECODER, PM4K_ERROR, false, PM4K_HINT_NONE},
    [RULE_LOST_TOKENS] = {"lost-tokens", "tokens that the hardware says it dropped",
                          "The hardware produced tokens faster than it could store them. Totals "
                          "are too low, and the running waves have no addresses afterwards. Trace "
                          "fewer engines or token types, or use a larger buffer.",
                          AMD_DECODER, PM4K_ERROR, false, PM4K_HINT_NONE},
    [RULE_TRUNCATED] = {"truncated", "a stream that ends early",
                        "The hardware writes blocks of 32 bytes, and a complete trace ends after "
                        "its last wave. Otherwise the buffer was full, tracing stopped while waves "
                        "were running, or the file was not copied completely. Use a larger "
                        "buffer. A last token that is incomplete is normal, and is not reported.",
                        nullptr, PM4K_ERROR, false, PM4K_HINT_NONE},
    [RULE_UNPAIRED_WAVE] = {"unpaired-wave", "a wave end without a start, or two starts in a row",
                            "Starts and ends alternate in each wave slot. An end in a slot that "
                            "was never used means that the wave started before the trace; "
                            "otherwise tokens are missing. Such waves have no duration, so they "
                            "are excluded from the means.",
                            nullptr, PM4K_ERROR, false, PM4K_HINT_NONE},
    [RULE_ORPHAN_INSTRUCTION] = {"orphan-instruction", "an instruction token without its wave",
                                 "The slot has no running wave, or on gfx9 the ISSUE and INST "
                                 "tokens of a wave do not pair up. Tokens are missing, or the "
                                 "header names another unit than the one that was traced. The "
                                 "instruction is not counted.",
                                 nullptr, PM4K_ERROR, false, PM4K_HINT_NONE},
    [RULE_CODE_MISMATCH] = {"code-mismatch", "code that is not the code that ran",
                            "Each record must fit the next instruction of its wave, and each wave "
                            "must end at s_endpgm. After a mismatch the wave has no addresses, and "
                            "its earlier addresses are probably wrong too. Use the code object of "
                            "this run, at the address where it was loaded.",
                            nullptr, PM4K_ERROR, false, PM4K_HINT_CODE},
    [RULE_UNKNOWN_OPERATION] = {"unknown-operation", "an operation number that is not in the table",
                                "The INST token is skipped, so its instruction is not counted. The "
                                "GPU may be newer than the table.",
                                AMD_DECODER, PM4K_WARNING, false, PM4K_HINT_NONE},
    [RULE_MISSING_TARGET] = {"missing-target", "an indirect jump without its target address",
                             "A call, a return or a trap is followed by a token with the new "
                             "address. Without it, the wave's later records have no addresses. "
                             "The token mask may exclude these tokens.",
                             AMD_DECODER, PM4K_WARNING, false, PM4K_HINT_NONE},
    [RULE_WAVE_COUNT] = {"wave-count", "a dispatch with more or fewer waves than announced",
                         "A marker gives the number of workgroups, and the registers their size. "
                         "With fewer waves than that, the streams of some engines are missing or "
                         "truncated. Means per wave remain valid, but occupancy is too low.",
                         "The event marker in Mesa's ac_sqtt.h.", PM4K_WARNING, false,
                         PM4K_HINT_NONE},
    [RULE_CLOCK_RESTART] = {"clock-restart", "a repeated header or a clock that goes backwards",
                            "Several streams were concatenated. They are decoded as one, and the "
                            "time continues across the boundary.",
                            nullptr, PM4K_WARNING, false, PM4K_HINT_NONE},
    [RULE_CONTEXT_SWITCH] = {"context-switch", "waves that were preempted",
                             "The driver saved running waves in order to run other work. Their "
                             "durations include that time, or a wave appears as two. Record on an "
                             "otherwise idle GPU.",
                             AMD_DECODER, PM4K_WARNING, false, PM4K_HINT_NONE},
    [RULE_NO_WAVES] = {"no-waves", "a trace in which no wave starts",
                       "The workload ran on other engines, or outside the traced interval. One "
                       "engine without waves is normal for a small dispatch, and is not reported.",
                       nullptr, PM4K_WARNING, false, PM4K_HINT_NONE},
    [RULE_NO_INSTRUCTIONS] = {"no-instructions", "waves, but no instruction records",
                              "Instructions are traced on one unit of each engine, and a small "
                              "dispatch may not reach it. Trace one of the units that ran waves, "
                              "or launch more workgroups.",
                              nullptr, PM4K_NOTE, false, PM4K_HINT_NONE},
    [RULE_MISSING_CODE] = {"missing-code", "a traced kernel without code",
                           "Tokens give the category of an instruction but not its address. "
                           "Without the code, the kernel has times and categories only.",
                           nullptr, PM4K_NOTE, false, PM4K_HINT_CODE},
    [RULE_TRACE_STALL] = {"trace-stall", "shaders that were stalled to let the trace keep up",
                          "The hardware paused the waves instead of dropping tokens. The trace is "
                          "complete, but its times are longer than without tracing.",
                          AMD_DECODER, PM4K_NOTE, false, PM4K_HINT_NONE},
};

const struct pm4k_rule *pm4k_trace_rule_get(size_t index)
{
    return index < PM4K_COUNT(rules) ? &rules[index] : nullptr;
}

enum message_argument : uint8_t { NO_ARGUMENT, DECIMAL, HEXADECIMAL, INSTRUCTION };

/* The message is the wave's location if `names_wave`, the text, and the defect's detail. */
static const struct {
    enum rule_id rule;
    bool names_wave;
    enum message_argument argument;
    const char *text;
} defect_messages[PM4K_DEFECT_COUNT] = {
    [PM4K_DEFECT_UNREADABLE] = {RULE_DAMAGED_FILE, false, NO_ARGUMENT, ""},
    [PM4K_DEFECT_GARBAGE] =
        {RULE_GARBAGE, false, DECIMAL,
         "the data is not a trace; decoding stopped when the count of impossible tokens reached "},
    [PM4K_DEFECT_INVALID_TOKEN] = {RULE_INVALID_TOKEN, false, HEXADECIMAL,
                                   "no valid token starts with the bits "},
    [PM4K_DEFECT_UNKNOWN_OPERATION] = {RULE_UNKNOWN_OPERATION, true, DECIMAL,
                                       "an INST token has the unknown operation "},
    [PM4K_DEFECT_LOST_TOKENS] = {RULE_LOST_TOKENS, false, NO_ARGUMENT,
                                 "the hardware dropped tokens"},
    [PM4K_DEFECT_STREAM_SIZE] = {RULE_TRUNCATED, false, DECIMAL,
                                 "the size of the last block of the stream is not 32 bytes but "},
    [PM4K_DEFECT_UNFINISHED_WAVE] = {RULE_TRUNCATED, true, DECIMAL,
                                     "the stream ends during a wave that started at cycle "},
    [PM4K_DEFECT_SLOT_REUSED] = {RULE_UNPAIRED_WAVE, true, DECIMAL,
                                 "a wave starts before the end of the one that started at cycle "},
    [PM4K_DEFECT_UNPAIRED_END] = {RULE_UNPAIRED_WAVE, true, NO_ARGUMENT,
                                  "a wave ends in an empty slot"},
    [PM4K_DEFECT_OLDER_WAVE] = {RULE_UNPAIRED_WAVE, true, NO_ARGUMENT,
                                "a wave ends whose start is not in the stream"},
    [PM4K_DEFECT_ORPHAN_INSTRUCTION] = {RULE_ORPHAN_INSTRUCTION, true, NO_ARGUMENT,
                                        "an instruction issues in an empty slot"},
    [PM4K_DEFECT_UNPAIRED_ISSUE] = {RULE_ORPHAN_INSTRUCTION, true, NO_ARGUMENT,
                                    "the wave has different numbers of ISSUE and INST tokens"},
    [PM4K_DEFECT_CLOCK_RESTART] = {RULE_CLOCK_RESTART, false, NO_ARGUMENT,
                                   "another stream starts within this one"},
    [PM4K_DEFECT_TRACE_STALL] = {RULE_TRACE_STALL, false, NO_ARGUMENT,
                                 "the trace stalled the shaders"},
    [PM4K_DEFECT_CONTEXT_SWITCH] = {RULE_CONTEXT_SWITCH, false, NO_ARGUMENT,
                                    "the hardware saved or restored a context"},
    [PM4K_DEFECT_CODE_MISMATCH] = {RULE_CODE_MISMATCH, true, INSTRUCTION,
                                   " record does not fit the code at "},
    [PM4K_DEFECT_EARLY_END] = {RULE_CODE_MISMATCH, true, INSTRUCTION,
                               "the wave ends, but the code has no s_endpgm at "},
    [PM4K_DEFECT_MISSING_TARGET] = {RULE_MISSING_TARGET, true, NO_ARGUMENT,
                                    "no token gives the target of a jump"},
};

static struct pm4k_location locate_file(const char *name)
{
    return (struct pm4k_location){PM4K_IN_TRACE, name, nullptr, PM4K_NO_POSITION, PM4K_NO_POSITION};
}

static struct pm4k_finding *add_finding(struct pm4k_findings *findings, enum rule_id rule,
                                        uint64_t key, struct pm4k_location location)
{
    struct pm4k_finding *finding =
        pm4k_findings_add(findings, &rules[rule], rules[rule].severity, key, &location);
    if (finding)
        finding->hint = rules[rule].hint;
    return finding;
}

static void format_argument(char *text, size_t size, const struct pm4k_trace_summary *summary,
                            enum message_argument argument, uint64_t detail)
{
    struct pm4k_code_location code;
    *text = '\0';
    if (argument == DECIMAL)
        snprintf(text, size, "%" PRIu64, detail);
    else if (argument == HEXADECIMAL)
        snprintf(text, size, "0x%04" PRIx64, detail);
    else if (argument == INSTRUCTION &&
             pm4k_code_map_get_location(get_storage(summary)->map, (uint32_t)detail, &code))
        snprintf(text, size, "0x%" PRIx64 " of %s", code.address,
                 summary->trace->codes[code.code_index].name);
}

static void report_defect(const struct pm4k_trace_summary *summary, size_t stream_index,
                          enum pm4k_trace_defect defect, struct pm4k_findings *findings)
{
    const struct pm4k_trace_stream *source = &summary->trace->streams[stream_index];
    const struct pm4k_stream_summary *stream = &summary->streams[stream_index];
    const struct pm4k_trace_event *first = &stream->defects[defect].first;
    auto message = &defect_messages[defect];
    struct pm4k_location location = locate_file(source->name);
    location.unit = source->se;
    if (first->defect.byte_offset != PM4K_UNKNOWN_OFFSET)
        location.position = (int64_t)first->defect.byte_offset;
    struct pm4k_finding *finding =
        add_finding(findings, message->rule, stream_index * PM4K_DEFECT_COUNT + defect, location);
    if (!finding)
        return;
    finding->count += stream->defects[defect].count - 1;
    if (defect == PM4K_DEFECT_UNREADABLE) {
        pm4k_findings_set_message(findings, finding, "%s", stream->error_message);
        return;
    }
    char wave[64] = "", argument[1024];
    if (message->names_wave)
        snprintf(wave, sizeof wave, ", SA %u %s %u SIMD %u slot %u",
                 PM4K_LOCATION_SA(first->location) & 1, get_unit_name(&stream->header),
                 PM4K_LOCATION_CU(first->location), PM4K_LOCATION_SIMD(first->location),
                 PM4K_LOCATION_SLOT(first->location));
    format_argument(argument, sizeof argument, summary, message->argument, first->defect.detail);
    const bool names_category = defect == PM4K_DEFECT_CODE_MISMATCH;
    pm4k_findings_set_message(findings, finding, "cycle %" PRIu64 "%s: %s%s%s%s", first->time, wave,
                              names_category ? "the " : "",
                              names_category ? get_category_name(first->category) : "",
                              message->text, argument);
}

/* Returns true if the stream is garbage, which makes its other defects meaningless. */
static bool check_stream(const struct pm4k_trace_summary *summary, size_t index,
                         struct pm4k_findings *findings)
{
    const struct pm4k_defect_summary *defects = summary->streams[index].defects;
    const bool is_garbage = defects[PM4K_DEFECT_GARBAGE].count != 0;
    for (unsigned defect = 0; defect < PM4K_DEFECT_COUNT; defect++)
        if (defects[defect].count && (!is_garbage || defect == PM4K_DEFECT_GARBAGE))
            report_defect(summary, index, defect, findings);
    return is_garbage;
}

static void check_wave_counts(const struct pm4k_trace_summary *summary,
                              struct pm4k_findings *findings)
{
    for (size_t i = 0; i < summary->dispatch_count; i++) {
        const struct pm4k_dispatch_summary *row = &summary->dispatches[i];
        const struct pm4k_trace_dispatch *dispatch = &row->dispatch;
        const uint64_t thread_count = multiply_dimensions(dispatch->workgroup_size);
        const uint64_t group_count = multiply_dimensions(dispatch->workgroup_count);
        if (!thread_count || !group_count || !dispatch->wave_size)
            continue;
        const uint64_t expected_count =
            group_count * ((thread_count + dispatch->wave_size - 1) / dispatch->wave_size);
        if (row->wave_count != expected_count)
            pm4k_findings_set_message(
                findings,
                add_finding(findings, RULE_WAVE_COUNT, row->kernel_index, locate_file(nullptr)),
                "dispatch %zu (%s) has %" PRIu64 " complete waves, but its %" PRIu64
                " workgroups of %" PRIu64 " threads have %" PRIu64,
                i, summary->kernels[row->kernel_index].name, row->wave_count, group_count,
                thread_count, expected_count);
    }
}

static void check_code_files(const struct pm4k_trace_summary *summary,
                             struct pm4k_findings *findings)
{
    const struct pm4k_trace *trace = summary->trace;
    bool is_code_missing = false, has_code = false;
    for (size_t i = 0; i < summary->kernel_count; i++) {
        has_code |= summary->kernels[i].has_code;
        is_code_missing |= !summary->kernels[i].has_code && summary->kernels[i].wave_count;
    }
    const bool has_supplied_code =
        trace->code_count && trace->codes[trace->code_count - 1].is_supplied;
    for (size_t i = 0; i < trace->code_count; i++) {
        const struct pm4k_trace_code *code = &trace->codes[i];
        const struct code_entry *entry = &get_storage(summary)->map->entries[i];

        /* Containers and rocprofv3 also store code that did not run. */
        const bool should_be_used = has_supplied_code
                                        ? code->is_supplied
                                        : !has_code && !code->has_id && !trace->load_count;
        const char *message =
            entry->error_message                                    ? entry->error_message
            : !should_be_used || !is_code_missing || entry->is_used ? nullptr
            : entry->is_ambiguous ? "several of its kernels fit a dispatch, so its load address "
                                    "cannot be inferred"
            : code->has_address   ? "no dispatch starts within it at the stated address"
                                  : "none of its kernels fits a dispatch";
        if (message)
            pm4k_findings_set_message(
                findings,
                add_finding(findings, entry->object ? RULE_CODE_MISMATCH : RULE_DAMAGED_FILE,
                            ~(uint64_t)i, locate_file(code->name)),
                "%s", message);
    }
}

static void check_kernels(const struct pm4k_trace_summary *summary, struct pm4k_findings *findings)
{
    for (size_t i = 0; i < summary->kernel_count; i++) {
        const struct code_kernel *kernel = &get_storage(summary)->map->kernels.items[i];
        if (summary->kernels[i].has_code || !summary->kernels[i].traced_wave_count)
            continue;
        char reason[64] = "";
        if (kernel->has_missing_id)
            snprintf(reason, sizeof reason, ": code object %" PRIu64 " is missing",
                     kernel->missing_id);
        pm4k_findings_set_message(findings,
                                  add_finding(findings, RULE_MISSING_CODE, 0, locate_file(nullptr)),
                                  "%s has no code%s", kernel->name, reason);
        pm4k_findings_skip_rule(findings, &rules[RULE_CODE_MISMATCH], "a traced kernel has no code",
                                PM4K_HINT_CODE);
    }
}

enum pm4k_status pm4k_trace_validate(const struct pm4k_trace_summary *summary,
                                     struct pm4k_findings *findings, struct pm4k_error *error)
{
    const struct pm4k_trace *trace = summary->trace;
    for (size_t i = 0; i < trace->diagnostics.count; i++)
        pm4k_findings_set_message(
            findings,
            add_finding(findings, RULE_DAMAGED_FILE, UINT64_C(1) << 62 | i, locate_file(nullptr)),
            "%s", trace->diagnostics.items[i].message);
    uint64_t wave_count = 0, record_count = 0;
    bool has_garbage = false;
    for (size_t i = 0; i < trace->stream_count; i++) {
        has_garbage |= check_stream(summary, i, findings);
        wave_count += summary->streams[i].start_count;
        record_count += summary->streams[i].record_count;
    }
    if (has_garbage)
        return pm4k_findings_get_status(findings, error);
    check_wave_counts(summary, findings);
    check_code_files(summary, findings);
    check_kernels(summary, findings);
    if (wave_count == 0)
        pm4k_findings_set_message(findings,
                                  add_finding(findings, RULE_NO_WAVES, 0, locate_file(nullptr)),
                                  "no wave starts in any stream");
    else if (record_count == 0)
        pm4k_findings_set_message(
            findings, add_finding(findings, RULE_NO_INSTRUCTIONS, 0, locate_file(nullptr)),
            "no wave has instruction records");
    if (record_count == 0)
        pm4k_findings_skip_rule(findings, &rules[RULE_CODE_MISMATCH],
                                "there are no instruction records", PM4K_HINT_NONE);
    return pm4k_findings_get_status(findings, error);
}
