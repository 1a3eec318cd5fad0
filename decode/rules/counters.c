/* Checks counter setups against the tables, a config and their descriptors. One recovery serves all
 * these rules: the first that is enabled runs it, and reports for the others too. */
#include "decode/recover/compare.h"
#include "decode/recover/descriptor.h"
#include "decode/recover/expectation.h"
#include "decode/recover/recovery.h"
#include "formats/base/bits.h"
#include "formats/model/counters/plan.h"
#include "rule.h"

#include <stdlib.h>

/* The rules before these are indexed by enum setup_error_kind. SETUP_ERROR_RING belongs to
 * pm4k_spm_ring_rule. */
enum { CONFIG_RULE = SETUP_ERROR_RING, DESCRIPTOR_RULE, RULE_COUNT };

static const struct rule rules[RULE_COUNT];

struct counter_state {
    struct recovery *recovery;
    struct rule_context *context;
    uint64_t applied_packet_count; /* the index of the last packet applied, plus 1 */
    uint64_t epoch;                /* in which the last setup began */
    size_t setup_count;
    size_t spm_setup_count;
    bool is_complete;
    bool *is_matched; /* for each expected plan */
};

/* Makes `rule` the active rule, and returns the previous one. */
static const struct rule *switch_rule(struct rule_context *context, const struct rule *rule)
{
    const struct rule *previous = context->rule;
    context->rule = rule;
    return previous;
}

static void skip_rule(struct rule_context *context, size_t rule, const char *reason)
{
    pm4k_findings_skip_rule(context->findings, &rules[rule].info, reason, PM4K_HINT_NONE);
}

static struct pm4k_location get_writer_location(const struct rule_context *context,
                                                struct pm4k_packet_ref writer)
{
    const struct pm4k_buffer gathered = {.index = writer.buffer};
    const struct pm4k_packet packet = {
        .op = &pm4k_opcode_get_table(context->chip, context->capture->gpu.engine)[writer.opcode],
        .buffer = writer.buffer < context->capture->buffer_count
                      ? context->capture->buffers[writer.buffer]
                      : &gathered,
        .offset = writer.offset};
    return get_packet_location(&packet);
}

static void report_setup_error(void *user_data, const struct setup_error *setup_error,
                               const char *message)
{
    const struct counter_state *counter_state = user_data;
    struct rule_context *context = counter_state->context;
    bool misses_a_write = setup_error->kind != SETUP_ERROR_ABSENT_COUNTER &&
                          setup_error->kind != SETUP_ERROR_REPEATED_WORD &&
                          setup_error->kind != SETUP_ERROR_UNKNOWN_EVENT &&
                          setup_error->kind != SETUP_ERROR_RING;
    if (misses_a_write && context->epoch != counter_state->epoch) {
        skip_rule(context, setup_error->kind,
                  "some packets of a counter setup are corrupt or not captured");
        return;
    }
    /* The write may be in uncaptured packets before the setup. */
    enum pm4k_severity severity =
        misses_a_write && context->epoch ? PM4K_WARNING : setup_error->severity;
    const struct rule *active_rule =
        switch_rule(context, setup_error->kind == SETUP_ERROR_RING ? &pm4k_spm_ring_rule
                                                                   : &rules[setup_error->kind]);
    REPORT_AT(context, get_writer_location(context, setup_error->writer), severity,
              (uint64_t)setup_error->key << 32 | UINT32_MAX, "%s", message);
    switch_rule(context, active_rule);
}

static void skip_unmatched_read(void *user_data)
{
    skip_rule(((const struct counter_state *)user_data)->context, SETUP_ERROR_UNSELECTED_READ,
              "the stream that selects the events is missing");
}

static void report_difference(void *user_data, const struct pm4k_plan_difference *difference)
{
    struct rule_context *context = ((const struct counter_state *)user_data)->context;
    const uint64_t key = pm4k_hash_multiply(difference->identity + 1) + difference->change;
    REPORT_AT(context, get_writer_location(context, *difference->packet), difference->severity, key,
              "%s\n%s", difference->message, difference->cause);
}

static void report_descriptor_difference(void *user_data,
                                         const struct pm4k_plan_difference *difference)
{
    const struct counter_state *counter_state = user_data;
    struct rule_context *context = counter_state->context;
    const size_t index = counter_state->spm_setup_count;
    const struct pm4k_location location = {.file = context->options->descriptors[index].name,
                                           .unit = PM4K_NO_POSITION,
                                           .position = PM4K_NO_POSITION};
    REPORT_AT(context, location, PM4K_ERROR, index << 8 | difference->identity, "%s\n%s",
              difference->message, difference->cause);
}

static void note_legacy_addressing(struct rule_context *context, const struct pm4k_plan *expected,
                                   const struct pm4k_plan *plan)
{
    if (expected->variant_index && expected->setup.values[PM4K_SET_LEGACY_ADDRESSING] &&
        !context->options->plan->setup.values[PM4K_SET_LEGACY_ADDRESSING] &&
        plan->setup.values[PM4K_SET_LEGACY_ADDRESSING] && plan->execution->depends_on_addressing)
        REPORT_AT(context, get_writer_location(context, plan->execution->start), PM4K_NOTE, 0,
                  "the units are addressed as by aqlprofile and Mesa 26.1, not as by PAL\n"
                  "the config allows both, unless it names a builder or sets legacy_addressing");
}

static enum pm4k_status check_plan(struct counter_state *counter_state,
                                   const struct pm4k_plan *plan, struct pm4k_error *error)
{
    struct rule_context *context = counter_state->context;
    const struct pm4k_validate_options *options = context->options;
    const struct pm4k_plan *expected = nullptr;
    PM4K_AUTO_FREE uint32_t *matches = nullptr;
    struct pm4k_plan_comparison comparison = {.report = report_difference,
                                              .context = counter_state,
                                              .is_strict = true,
                                              .is_complete = options->is_complete};
    if (options->plan) {
        PM4K_TRY(pm4k_plans_find_closest(options->plan, plan, counter_state->is_matched, &expected,
                                         error));
        matches = calloc(expected->counter_count + 1, sizeof *matches);
        if (!matches)
            return pm4k_fail_memory(error);
        switch_rule(context, &rules[CONFIG_RULE]);
        PM4K_TRY(pm4k_plan_compare(expected, plan, &comparison, matches, error));
        note_legacy_addressing(context, expected, plan);
    }
    const size_t index = counter_state->spm_setup_count;
    if (plan->setup.kind != PM4K_KIND_SPM || index >= options->descriptor_count ||
        !options->descriptors[index].bytes)
        return PM4K_OK;
    switch_rule(context, &rules[DESCRIPTOR_RULE]);
    comparison.report = report_descriptor_difference;
    return pm4k_descriptor_compare_with_plan(&options->descriptors[index], plan, expected, matches,
                                             &comparison, error);
}

static enum pm4k_status on_plan(void *user_data, struct pm4k_plan *plan, struct pm4k_error *error)
{
    struct counter_state *counter_state = user_data;
    const struct rule *active_rule = counter_state->context->rule;
    const enum pm4k_status status = check_plan(counter_state, plan, error);
    switch_rule(counter_state->context, active_rule);
    counter_state->setup_count++;
    counter_state->spm_setup_count += plan->setup.kind == PM4K_KIND_SPM;
    counter_state->is_complete |= plan->execution->is_stopped;
    pm4k_plan_free(plan);
    return status;
}

static bool needs_plans(const struct rule_context *context)
{
    return context->options->plan || context->options->descriptor_count;
}

static bool begin_counter_rules(struct rule_context *context)
{
    for (const struct rule *earlier = rules; earlier < context->rule; earlier++)
        if (pm4k_findings_is_rule_enabled(context->findings, &earlier->info))
            return false;
    struct counter_state *counter_state = context->state;
    counter_state->context = context;
    const struct pm4k_plan *expected = context->options->plan;
    counter_state->is_complete = context->options->is_complete;
    counter_state->is_matched = calloc(pm4k_plan_list_count(expected) + 1, sizeof(bool));
    const struct recovery_listener listener = {
        needs_plans(context) ? on_plan : nullptr, report_setup_error, skip_unmatched_read,
        counter_state, expected ? &expected->setup : nullptr};
    context->out_of_memory |=
        !counter_state->is_matched ||
        pm4k_recovery_new(context->capture, listener, &counter_state->recovery, nullptr) != PM4K_OK;
    return counter_state->recovery != nullptr;
}

static bool is_counter_register(struct rule_context *context, const struct pm4k_register *reg,
                                uint32_t address)
{
    const struct counter_state *counter_state = context->state;
    return reg && pm4k_recovery_watches_register(counter_state->recovery, address);
}

static bool is_needed_opcode(struct rule_context *context, const struct pm4k_opcode *op)
{
    return needs_plans(context) || op->code == PM4K_COPY_DATA || op->code == PM4K_COND_EXEC;
}

static void apply_packet(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct counter_state *counter_state = context->state;
    if (counter_state->applied_packet_count == context->packet_count + 1)
        return;
    counter_state->applied_packet_count = context->packet_count + 1;
    bool is_new_epoch = counter_state->epoch != context->epoch;
    bool had_pending_writes =
        is_new_epoch && pm4k_recovery_has_pending_writes(counter_state->recovery);
    pm4k_recovery_apply_packet(counter_state->recovery, packet);
    if (is_new_epoch && !had_pending_writes &&
        pm4k_recovery_has_pending_writes(counter_state->recovery))
        counter_state->epoch = context->epoch;
}

static void apply_write(struct rule_context *context, const struct rule_write *)
{
    apply_packet(context, context->packet);
}

static void apply_action(struct rule_context *context, const struct pm4k_packet *packet)
{
    if (needs_plans(context))
        apply_packet(context, packet);
}

static void end_buffer(struct rule_context *context)
{
    pm4k_recovery_end_buffer(((struct counter_state *)context->state)->recovery,
                             context->frame->buffer);
}

static const struct pm4k_location no_location = {.unit = PM4K_NO_POSITION,
                                                 .position = PM4K_NO_POSITION};

static void report_missing_pass(void *user_data, const struct pm4k_plan *plan, size_t pass_number)
{
    struct rule_context *context = user_data;
    char first[UNIT_TEXT_SIZE];
    REPORT_AT(
        context, no_location, PM4K_ERROR, pass_number,
        "pass %zu of the config is never programmed: it has %zu counter%s, beginning with %s\n"
        "the streams of that pass are missing, or another pass is repeated",
        pass_number, plan->counter_count, plan->counter_count == 1 ? "" : "s",
        pm4k_counter_format(plan, plan->counters, PM4K_ALL, first));
}

static void check_passes(const struct counter_state *counter_state)
{
    struct rule_context *context = counter_state->context;
    if (!counter_state->setup_count)
        REPORT_AT(context, no_location, PM4K_ERROR, 0,
                  "sets up no counters, but the config has %zu\n"
                  "the input only reads or stops them, or its selects are missing",
                  context->options->plan->counter_count);
    else if (counter_state->is_complete)
        pm4k_plans_report_unmatched(context->options->plan, counter_state->is_matched,
                                    report_missing_pass, context);
    else
        pm4k_rule_skip(context, "the input lacks the end of the measurement", PM4K_HINT_SEQUENCE);
}

static void end_counter_rules(struct rule_context *context)
{
    struct counter_state *counter_state = context->state;
    const enum pm4k_status status = pm4k_recovery_finish(counter_state->recovery, nullptr);
    context->out_of_memory |= status == PM4K_ERR_MEMORY;
    for (size_t rule = 0; status != PM4K_OK && rule < RULE_COUNT; rule++)
        skip_rule(context, rule, "large setups are restarted too often to check them all");
    const struct rule *active_rule = switch_rule(context, &rules[CONFIG_RULE]);
    /* A gate must not pass what it has not checked. */
    if (status != PM4K_OK && context->options->plan)
        REPORT_AT(context, no_location, PM4K_ERROR, 0,
                  "the comparison with the config exceeded its work limit\n"
                  "large setups are restarted too often");
    else if (context->options->plan)
        check_passes(counter_state);
    switch_rule(context, &rules[DESCRIPTOR_RULE]);
    if (status == PM4K_OK && counter_state->spm_setup_count < context->options->descriptor_count)
        REPORT_AT(context, no_location, PM4K_ERROR, UINT64_MAX,
                  "the input has %zu SPM setups, expected one for each of %zu descriptors\n"
                  "a stream that begins SPM is missing",
                  counter_state->spm_setup_count, context->options->descriptor_count);
    switch_rule(context, active_rule);
}

static void release_counter_rules(void *state)
{
    struct counter_state *counter_state = state;
    pm4k_recovery_free(counter_state->recovery);
    free(counter_state->is_matched);
}

#define COUNTER_RULE(...)                          \
    {.info = {__VA_ARGS__, false, PM4K_HINT_NONE}, \
     .state_size = sizeof(struct counter_state),   \
     .begin = begin_counter_rules,                 \
     .opcodes = OPCODES(PM4K_RECOVERY_OPCODES),    \
     .accepts_opcode = is_needed_opcode,           \
     .on_action = apply_action,                    \
     .on_leave = end_buffer,                       \
     .on_packet = apply_packet,                    \
     .watches_register = is_counter_register,      \
     .on_write = apply_write,                      \
     .on_end = end_counter_rules,                  \
     .release = release_counter_rules}

static const struct rule rules[RULE_COUNT] = {
    [SETUP_ERROR_ABSENT_COUNTER] = COUNTER_RULE(
        "absent-counter", "a select or mux word refers to a counter that the chip lacks",
        "The block, the instance or the slot does not exist, so the count is lost or belongs to "
        "another counter. The limits are those of the full chip, or of the largest candidate chip. "
        "It is an error where aqlprofile's tables give the limit, and a warning elsewhere. From "
        "gfx11 on, an odd SQ select drives no PMC counter.",
        "aqlprofile's block tables; Mesa's ac_perfcounter.c.", PM4K_ERROR),
    [SETUP_ERROR_NO_SELECT] =
        COUNTER_RULE("mux-without-select", "a mux word reads a counter that has no SPM select",
                     "Each mux word routes one counter to the samples. Unless a select enables an "
                     "SPM mode for that counter, in every SE or SIMD that the word reads, its "
                     "position contains no counts or those of an earlier run. aqlprofile's 16-bit "
                     "SQ mode gives a warning, because its words read halves of 32-bit counters.",
                     "aqlprofile's spm_builder.h; Mesa's ac_spm.c.", PM4K_ERROR),
    [SETUP_ERROR_NO_MUX_WORD] = COUNTER_RULE(
        "select-without-mux", "no mux word reads a counter that has an SPM select",
        "The event is counted but is in no sample. A lane with event 0 is treated as unused. The "
        "rule also warns about the upper half of a 32-bit counter that is not one line after its "
        "lower half, and about sample delays for a block without counters.",
        "aqlprofile's spm_builder.h; Mesa's ac_spm.c.", PM4K_ERROR),
    [SETUP_ERROR_REPEATED_WORD] = COUNTER_RULE(
        "repeated-mux-word", "two positions of a sample have the same mux word",
        "Equal words should give equal values, although the selects have different events. Mesa "
        "26.1 numbers the counters of each select register from 0, and gives two blocks of gfx12 "
        "the same number. What the hardware returns is not known. pm4kit interprets the second "
        "word as Mesa intends it, for the next register or block.",
        "Mesa 26.1.6's ac_spm.c and its streams.", PM4K_WARNING),
    [SETUP_ERROR_LINE_COUNT] = COUNTER_RULE(
        "line-count", "SPM line counts differ from the mux RAM or the chip",
        "The size registers specify how many lines of each mux RAM form a sample. The rule reports "
        "a count that differs from the lines written, a total that is not the sum, and more SEs "
        "than the full chip has. It warns if sample delays are written for another number of SEs, "
        "because the descriptor then has another sample size.",
        "PAL's gfx9PerfExperiment.cpp; aqlprofile's spm_builder.h.", PM4K_ERROR),
    [SETUP_ERROR_UNSELECTED_READ] = COUNTER_RULE(
        "unselected-read", "a result is read from a counter that was never selected",
        "The value belongs to the counter's previous event. The rule runs only if the capture "
        "contains a setup, so validate a profiler's start and read streams as one sequence. It is "
        "a warning if counting is reset and started with no select at all.",
        "aqlprofile's pmc_builder.h; Mesa's si_perfcounter.c.", PM4K_ERROR),
    [SETUP_ERROR_UNKNOWN_EVENT] = COUNTER_RULE(
        "unknown-event", "a select has an event that the tables do not list",
        "Event numbers differ between chips, so the number may be another chip's. The tables also "
        "have gaps, so a number above the block's last listed event is a warning, and one between "
        "listed events is a note. Blocks with no listed events are skipped.",
        "ROCm's counter definitions; the enums of PAL's and the kernel's headers.", PM4K_WARNING),
    [CONFIG_RULE] = COUNTER_RULE(
        "config-mismatch", "the program does not implement the given config",
        "Each setup must count the config's events on the same units, with its topology, its "
        "sample interval and every option that it states. Masks, enables, modes, timestamp words "
        "and sample delays must be valid when the workload runs, and a value that is never written "
        "is a mismatch. Slots, positions, depths and delay values are compared if the config "
        "states them or names a builder. If the input includes the end of the measurement, every "
        "pass must be programmed and stopped, and each PMC result read once, low half first, to "
        "its own address. The rule runs only if a config is given.",
        "The config; the sequences of aqlprofile, RADV and PAL.", PM4K_ERROR),
    [DESCRIPTOR_RULE] = COUNTER_RULE(
        "descriptor-mismatch", "an SPM descriptor does not describe the program's samples",
        "Readers locate each counter through the descriptor. Its sample size must be the "
        "program's, and each entry must have the position and the depth that the mux RAM gives "
        "that counter. With a config, the entries must be in the config's order, and the XCC count "
        "must be the config's. The rule runs only if a descriptor is given.",
        "aqlprofile's spm_v2.cpp.", PM4K_ERROR),
};

const struct rule *const pm4k_counter_rules[] = {
    &rules[0], &rules[1],           &rules[2],
    &rules[3], &rules[4],           &rules[5],
    &rules[6], &rules[CONFIG_RULE], &rules[DESCRIPTOR_RULE],
    nullptr};
