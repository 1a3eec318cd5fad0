/* Recovers the line counts of an SPM sample, and the options that all its counters share. */
#include "internal.h"

#include <inttypes.h>

constexpr unsigned LINE_DWORDS = PM4K_LINE_WORDS / 2;
constexpr unsigned SES_PER_REGISTER = 4;

/* An estimate of one line per clock. The limit of the hardware is not documented. */
constexpr uint64_t MAX_BYTES_PER_CLOCK = PM4K_LINE_BYTES;

struct size_parser {
    struct recovery *recovery;
    struct pending_plan *pending;
    struct pm4k_lines *lines;
    const struct pm4k_register_entry *size; /* null if the capture lacks the size register */
    bool is_started;
};

static struct pm4k_packet_ref get_size_writer(const struct size_parser *size_parser)
{
    return size_parser->size ? get_entry_writer(size_parser->size)
                             : size_parser->pending->execution.start;
}

#define REPORT_LINE_COUNT(size_parser, severity, key, ...)                                         \
    pm4k_recovery_report_error(                                                                    \
        (size_parser)->recovery, (size_parser)->pending,                                           \
        (struct setup_error){SETUP_ERROR_LINE_COUNT, severity, key, get_size_writer(size_parser)}, \
        __VA_ARGS__)

enum { KEY_TOTAL, KEY_TOO_MANY_SES, KEY_OTHER_SES, KEY_GLOBAL_RAM, KEY_SE_RAM, KEY_NO_SIZE };
enum { KEY_RING_SIZE, KEY_RING_ADDRESS, KEY_BANDWIDTH };

/* Ignores the value of an earlier setup, for a register that builders omit if it is unused. */
static const struct pm4k_register_entry *get_current_setup_value(const struct recovery *recovery,
                                                                 uint32_t address)
{
    const struct pm4k_register_entry *entry = pm4k_recovery_get_known_value(recovery, address);
    const struct pm4k_register_entry *size =
        pm4k_recovery_get_known_value(recovery, recovery->perfmon->registers.segment_size);
    bool is_stale = entry && size && entry->serial <= recovery->spm.start_serial &&
                    size->serial > recovery->spm.start_serial;
    return is_stale ? nullptr : entry;
}

const struct pm4k_register_entry *pm4k_recovery_get_mux_dword(const struct recovery *recovery,
                                                              int se, uint32_t dword)
{
    if (se < 0)
        return pm4k_state_get_unit_entry(recovery->state, PM4K_GLOBAL_MUX_RAM + dword,
                                         PM4K_INDEX_ALL, FIRST_XCC_MASK);
    return pm4k_state_get_unit_entry(recovery->state, PM4K_SE_MUX_RAM + dword,
                                     replace_index_se(PM4K_INDEX_ALL & ~PM4K_INDEX_ALL_SE, se),
                                     FIRST_XCC_MASK);
}

/* If this setup wrote the first dword of a RAM, the dwords of earlier setups are not counted. */
static unsigned count_written_lines(const struct recovery *recovery, int se)
{
    const struct pm4k_register_entry *dword = pm4k_recovery_get_mux_dword(recovery, se, 0);
    uint64_t start_serial =
        dword && dword->serial > recovery->spm.start_serial ? recovery->spm.start_serial : 0;
    uint32_t count = 0;
    while (dword && dword->serial > start_serial && ++count < PM4K_MUX_RAM_DWORDS)
        dword = pm4k_recovery_get_mux_dword(recovery, se, count);
    return count / LINE_DWORDS;
}

static void set_option(struct pending_plan *pending, enum pm4k_setup_key key, uint64_t value,
                       const struct pm4k_register_entry *entry)
{
    pm4k_setup_set(&pending->plan->setup, key, value);
    pending->execution.option_writers[key] =
        entry ? get_entry_writer(entry) : pending->execution.start;
}

static void check_total(const struct size_parser *size_parser, unsigned total, unsigned sum)
{
    if (total == sum)
        return;
    const unsigned se_line_count = size_parser->lines->se[0];
    const bool differs_by_ses = se_line_count && total % se_line_count == sum % se_line_count;
    REPORT_LINE_COUNT(
        size_parser, PM4K_ERROR, KEY_TOTAL,
        "the total segment size is %u lines, expected the sum of the segments, %u\n%s", total, sum,
        differs_by_ses ? "the total was computed for another number of SEs"
                       : "the total or the size of one segment was miscounted");
}

static unsigned count_total_lines(const struct pm4k_lines *lines)
{
    return pm4k_lines_count_before_se(lines, PM4K_MAX_SE);
}

/* The fourth SE has no field. It exists if the total includes it. */
static void read_gfx9_sizes(struct size_parser *size_parser)
{
    const struct recovery *recovery = size_parser->recovery;
    const struct pm4k_perfmon_registers *registers = &recovery->perfmon->registers;
    struct pm4k_lines *lines = size_parser->lines;
    if (!(size_parser->size = pm4k_recovery_get_known_value(recovery, registers->segment_size)))
        return;
    uint32_t size = size_parser->size->value;
    lines->global = (uint16_t)pm4k_bits(size, 11, 5);
    for (unsigned se = 0; se < SES_PER_REGISTER - 1; se++)
        lines->se[se] = (uint16_t)pm4k_bits(size, 16 + 5 * se, 5);
    unsigned total = pm4k_bits(size, 0, 8);
    if (total != count_total_lines(lines))
        lines->se[SES_PER_REGISTER - 1] = lines->se[SES_PER_REGISTER - 2];
    check_total(size_parser, total, count_total_lines(lines));

    const struct pm4k_register_entry *core1 =
        get_current_setup_value(recovery, registers->segment_size_core1);
    set_option(size_parser->pending, PM4K_SET_CORE1, core1 != nullptr, core1);
    unsigned first_core = count_total_lines(lines);
    for (unsigned se = 0; core1 && se < SES_PER_REGISTER; se++)
        lines->se[SES_PER_REGISTER + se] = (uint16_t)pm4k_bits(core1->value, 12 + 5 * se, 5);
    if (core1)
        check_total(size_parser, first_core + pm4k_bits(core1->value, 0, 7),
                    count_total_lines(lines));
}

static void read_gfx10_sizes(struct size_parser *size_parser)
{
    const struct pm4k_perfmon_registers *registers = &size_parser->recovery->perfmon->registers;
    const struct pm4k_register_entry *se_sizes =
        pm4k_recovery_get_known_value(size_parser->recovery, registers->se_segment_size);
    if (!se_sizes || !(size_parser->size = pm4k_recovery_get_known_value(
                           size_parser->recovery, registers->global_segment_size)))
        return;
    size_parser->lines->global = (uint16_t)pm4k_bits(size_parser->size->value, 8, 8);
    for (unsigned se = 0; se < SES_PER_REGISTER; se++)
        size_parser->lines->se[se] = (uint16_t)pm4k_bits(se_sizes->value, 8 * se, 8);
    check_total(size_parser, pm4k_bits(size_parser->size->value, 0, 8),
                count_total_lines(size_parser->lines));
}

/* All SEs have the same line count, so the total determines the SE count. */
static void read_gfx11_sizes(struct size_parser *size_parser)
{
    struct pm4k_lines *lines = size_parser->lines;
    size_parser->size = pm4k_recovery_get_known_value(
        size_parser->recovery, size_parser->recovery->perfmon->registers.segment_size);
    if (!size_parser->size)
        return;
    unsigned total = pm4k_bits(size_parser->size->value, 0, 16);
    lines->global = (uint16_t)pm4k_bits(size_parser->size->value, 16, 8);
    for (unsigned se = 0; se < PM4K_MAX_SE && count_total_lines(lines) < total; se++)
        lines->se[se] = (uint16_t)pm4k_bits(size_parser->size->value, 24, 8);
    check_total(size_parser, total, count_total_lines(lines));
}

static void infer_sizes_from_rams(struct size_parser *size_parser)
{
    struct recovery *recovery = size_parser->recovery;
    size_parser->lines->global = (uint16_t)count_written_lines(recovery, PM4K_ALL);
    for (int se = 0; se < pm4k_recovery_get_topology(recovery).se_per_xcc; se++)
        size_parser->lines->se[se] = (uint16_t)count_written_lines(recovery, se);
    if (count_total_lines(size_parser->lines))
        REPORT_LINE_COUNT(
            size_parser, PM4K_WARNING, KEY_NO_SIZE,
            "the mux RAM is written but not the segment sizes, so the lines written are assumed to "
            "form a sample\nthe sizes are set in a stream that the capture lacks");
}

static void check_ram_size(const struct size_parser *size_parser, int se, unsigned declared_count)
{
    unsigned written_count = count_written_lines(size_parser->recovery, se);
    pm4k_recovery_consume_budget(size_parser->recovery, (size_t)written_count * LINE_DWORDS);
    if (written_count == declared_count ||
        (written_count < declared_count && !size_parser->is_started))
        return;
    const char *cause = written_count < declared_count
                            ? "the rest of a sample depends on the previous contents of the RAM"
                            : "the last counters are in no sample";
    if (se < 0)
        REPORT_LINE_COUNT(size_parser, PM4K_ERROR, KEY_GLOBAL_RAM,
                          "the global segment has %u lines, but %u are written to its mux RAM\n%s",
                          declared_count, written_count, cause);
    else /* PAL and RADV pad the segment of an SE with fewer counters, but not its RAM */
        REPORT_LINE_COUNT(
            size_parser, get_severity(se == 0 && written_count), KEY_SE_RAM,
            "the segment of SE %d has %u lines, but %u are written to its mux RAM\n%s", se,
            declared_count, written_count, cause);
}

/* aqlprofile writes a delay to every SE that the part has. */
static unsigned count_ses_with_delays(const struct recovery *recovery)
{
    unsigned count = 0;
    for (uint64_t remaining = recovery->delayed_blocks; remaining; remaining &= remaining - 1) {
        const struct pm4k_block *block = &recovery->blocks[pm4k_count_trailing_zeros(remaining)];
        for (unsigned se = count; block->scope != PM4K_SCOPE_GLOBAL && se < PM4K_MAX_SE; se++)
            if (recovery->delays[block->index][se][0].setup_number == recovery->spm_setup_number)
                count = se + 1;
    }
    return count;
}

static void count_ses(struct size_parser *size_parser, bool shares_ram)
{
    struct recovery *recovery = size_parser->recovery;
    struct pm4k_plan *plan = size_parser->pending->plan;
    struct pm4k_lines *lines = size_parser->lines;
    unsigned declared_count = 0;
    for (unsigned se = 0; se < PM4K_MAX_SE; se++)
        declared_count = lines->se[se] ? se + 1 : declared_count;
    unsigned max_se_count = pm4k_recovery_get_topology(recovery).se_per_xcc;
    unsigned delayed_se_count = declared_count && shares_ram ? count_ses_with_delays(recovery) : 0;

    if (declared_count > max_se_count)
        REPORT_LINE_COUNT(
            size_parser, get_severity(pm4k_recovery_is_generation_certain(recovery)),
            KEY_TOO_MANY_SES,
            "the size registers describe %u SEs, but %s has at most %u\n"
            "the sizes are those of a larger chip, so the samples will have another length",
            declared_count, pm4k_recovery_get_chip_name(recovery), max_se_count);
    else if (delayed_se_count && delayed_se_count != declared_count)
        REPORT_LINE_COUNT(
            size_parser, PM4K_WARNING, KEY_OTHER_SES,
            "the size registers describe %u SEs, but delays are written for %u\n"
            "aqlprofile's size registers describe 4 or 8 SEs on every part, unlike its descriptor",
            declared_count, delayed_se_count);
    if (delayed_se_count && delayed_se_count != declared_count)
        plan->setup.builder = PM4K_BUILDER_AQLPROFILE;

    lines->se_count = (uint16_t)(delayed_se_count ? delayed_se_count
                                 : declared_count ? declared_count
                                                  : max_se_count);
    for (unsigned se = 0; shares_ram && se < PM4K_MAX_SE; se++)
        lines->se[se] = se < lines->se_count ? lines->se[0] : 0;
    size_parser->pending->execution.option_writers[PM4K_SET_SE_PER_XCC] =
        get_size_writer(size_parser);
    if (declared_count)
        pm4k_setup_set(&plan->setup, PM4K_SET_SE_PER_XCC, lines->se_count);
    else if (max_se_count > 1)
        ADD_NOTE(recovery, plan, "the SE count is unknown, because no counter is in an SE");
}

/* Returns the register that contains option `key`, or null after recording a deviation. */
static const struct pm4k_register_entry *require_register(struct recovery *recovery,
                                                          struct pending_plan *pending,
                                                          enum pm4k_setup_key key, uint32_t address)
{
    const struct pm4k_register_entry *entry = pm4k_state_get_last_write(recovery->state, address);
    if (entry && pm4k_register_entry_is_known(entry))
        return entry;
    pm4k_recovery_add_deviation(recovery, pending,
                                (struct deviation){.property = PROPERTY_OPTION,
                                                   .is_unwritten = !entry,
                                                   .is_unverified = entry != nullptr,
                                                   .subject = address,
                                                   .expected = key,
                                                   .writer = pending->execution.start});
    return nullptr;
}

/* Under ROCm on gfx9, the kernel programs the ring. */
static void read_options(struct recovery *recovery, struct pending_plan *pending)
{
    const struct pm4k_perfmon_registers *registers = &recovery->perfmon->registers;
    const struct pm4k_register_entry *control =
        require_register(recovery, pending, PM4K_SET_SAMPLE_INTERVAL, registers->spm_cntl);
    if (control)
        set_option(pending, PM4K_SET_SAMPLE_INTERVAL, control->value >> 16, control);
    const struct pm4k_register_entry *delay_max =
        get_current_setup_value(recovery, registers->delay_max);
    pm4k_recovery_filter_by_delays(recovery, delay_max ? delay_max->value : 0);
    if (recovery->perfmon->mux_format == PM4K_MUX_GFX9) {
        set_option(pending, PM4K_SET_SAMPLE_DELAY_MAX, delay_max ? delay_max->value : 0, delay_max);
        return;
    }
    const struct pm4k_register_entry *low =
        require_register(recovery, pending, PM4K_SET_RING_ADDRESS, registers->ring_low);
    const struct pm4k_register_entry *high =
        require_register(recovery, pending, PM4K_SET_RING_ADDRESS, registers->ring_high);
    const struct pm4k_register_entry *size =
        require_register(recovery, pending, PM4K_SET_RING_SIZE, registers->ring_size);
    if (low && high)
        set_option(pending, PM4K_SET_RING_ADDRESS,
                   pm4k_address_truncate((uint64_t)high->value << 32 | low->value), low);
    if (size)
        set_option(pending, PM4K_SET_RING_SIZE, size->value, size);
    set_option(pending, PM4K_SET_ENGINE,
               recovery->resets_filter ? PM4K_ENGINE_GFX : recovery->capture->gpu.engine, nullptr);
    pending->plan->setup.builder = PM4K_BUILDER_RADV;
}

#define REPORT_RING(recovery, pending, severity, key, option, ...)                                \
    pm4k_recovery_report_error(recovery, pending,                                                 \
                               (struct setup_error){SETUP_ERROR_RING, severity, key,              \
                                                    (pending)->execution.option_writers[option]}, \
                               __VA_ARGS__)

/* The ring begins with a header of one line. */
static void check_ring(struct recovery *recovery, struct pending_plan *pending)
{
    const struct pm4k_setup *setup = &pending->plan->setup;
    const uint32_t sample_bytes = pm4k_sample_bytes(&pending->plan->lines);
    const uint64_t ring_size = setup->values[PM4K_SET_RING_SIZE];
    const uint64_t interval = setup->values[PM4K_SET_SAMPLE_INTERVAL];
    if (pm4k_setup_has_option(setup, PM4K_SET_RING_SIZE) &&
        ring_size < PM4K_LINE_BYTES + sample_bytes)
        REPORT_RING(recovery, pending, PM4K_ERROR, KEY_RING_SIZE, PM4K_SET_RING_SIZE,
                    "the SPM ring has %" PRIu64
                    " bytes, expected at least its %d-byte header and one "
                    "%" PRIu32 "-byte sample\nthe size is unset, or is not in bytes",
                    ring_size, PM4K_LINE_BYTES, sample_bytes);
    if (pm4k_setup_has_option(setup, PM4K_SET_RING_ADDRESS) &&
        !setup->values[PM4K_SET_RING_ADDRESS])
        REPORT_RING(recovery, pending, PM4K_ERROR, KEY_RING_ADDRESS, PM4K_SET_RING_ADDRESS,
                    "the SPM ring is at address 0\nthe ring was not allocated");
    if (interval && sample_bytes > MAX_BYTES_PER_CLOCK * interval)
        REPORT_RING(
            recovery, pending, PM4K_WARNING, KEY_BANDWIDTH, PM4K_SET_SAMPLE_INTERVAL,
            "a sample of %" PRIu32 " bytes every %" PRIu64 " clocks is %" PRIu64
            " bytes per clock, expected at most %" PRIu64
            "\nthe sample interval is too short for the sample size, so samples may be lost",
            sample_bytes, interval, sample_bytes / interval, MAX_BYTES_PER_CLOCK);
}

bool pm4k_recover_lines(struct recovery *recovery, struct pending_plan *pending, bool is_started)
{
    struct pm4k_plan *plan = pending->plan;
    struct size_parser size_parser = {recovery, pending, &plan->lines, nullptr, is_started};
    const enum pm4k_mux_format format = recovery->perfmon->mux_format;
    read_options(recovery, pending);
    if (format == PM4K_MUX_GFX9)
        read_gfx9_sizes(&size_parser);
    else if (format == PM4K_MUX_GFX10)
        read_gfx10_sizes(&size_parser);
    else
        read_gfx11_sizes(&size_parser);
    if (!size_parser.size)
        infer_sizes_from_rams(&size_parser);

    check_ram_size(&size_parser, PM4K_ALL, plan->lines.global);
    const struct pm4k_register_entry *first = pm4k_recovery_get_mux_dword(recovery, 0, 0);
    bool is_broadcast = first && first->grbm_index == PM4K_INDEX_ALL;
    for (int se = 0; se < PM4K_MAX_SE; se++) {
        const struct pm4k_register_entry *first_dword =
            pm4k_recovery_get_mux_dword(recovery, se, 0);
        bool is_written = first_dword && first_dword->serial > recovery->spm.start_serial &&
                          (se == 0 || !is_broadcast);
        if (plan->lines.se[se] || is_written)
            check_ram_size(&size_parser, se, plan->lines.se[se]);
    }
    bool shares_ram = is_broadcast && format == PM4K_MUX_GFX9;
    count_ses(&size_parser, shares_ram);
    if (is_started)
        check_ring(recovery, pending);
    return shares_ram;
}
