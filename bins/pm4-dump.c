/* pm4-dump: prints the packets, register state or counter setups of captures. */
#include "bins/cli/capture_options.h"
#include "bins/cli/walk.h"
#include "decode/dump/trace_setup.h"
#include "decode/stream/filter.h"
#include "formats/base/io/output.h"
#include "formats/base/text.h"
#include "formats/model/counters/plan.h"

#include "decode/recover/plans.h"
#include <pm4kit/decode/draws.h>
#include <pm4kit/decode/dump.h>
#include <pm4kit/decode/state.h>
#include <pm4kit/write/plan.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct options {
    struct cli_capture_options capture;
    bool all_fields;
    bool brief;
    bool json;
    bool stats;
    bool raw;
    bool assembly;
    bool counters;
    bool thread_trace;
    bool draws;
    struct cli_number draw;
    const char *llvm;
    struct cli_number state;
    struct cli_list opcodes;
    struct cli_list registers;
    const char *range;
    struct cli_number buffer;

    struct pm4k_filter_options filter;
    size_t capture_count;
    size_t plan_count;
};

#define OPTION_OFFSET(member) offsetof(struct options, member)

static const struct cli_option output_options[] = {
    {"all-fields", CLI_FLAG, OPTION_OFFSET(all_fields), nullptr,
     "print every field, including zero fields", 0},
    {"brief", CLI_FLAG, OPTION_OFFSET(brief), nullptr, "print one line per packet", 0},
    {"stats", CLI_FLAG, OPTION_OFFSET(stats), nullptr, "print totals, and packet counts by opcode",
     0},
    {"draws", CLI_FLAG, OPTION_OFFSET(draws), nullptr,
     "print a table of draws and dispatches, with their shaders and targets, by render pass", 0},
    {"draw", CLI_NUMBER, OPTION_OFFSET(draw), "N",
     "print the pipeline state, shaders and resources of draw or dispatch N (from 0)", 0},
    {"llvm", CLI_TEXT, OPTION_OFFSET(llvm), "FILE",
     "the LLVM library that disassembles shaders; by default libLLVM 22 to 19", 0},
    {"state", CLI_NUMBER, OPTION_OFFSET(state), "N",
     "print the registers at draw or dispatch N (from 0), and the packet that last wrote each", 0},
    {"counters", CLI_FLAG, OPTION_OFFSET(counters), nullptr,
     "print each programmed counter setup as a config for pm4-encode", 0},
    {"thread-trace", CLI_FLAG, OPTION_OFFSET(thread_trace), nullptr,
     "print only the thread-trace setup: engines, traced units, buffers and token masks", 0},
    {"raw", CLI_FLAG, OPTION_OFFSET(raw), nullptr,
     "write the dwords of every buffer as little-endian binary", 0},
    {"asm", CLI_FLAG, OPTION_OFFSET(assembly), nullptr,
     "print source that pm4-asm assembles to the same bytes", 0},
    {"json", CLI_FLAG, OPTION_OFFSET(json), nullptr, "print JSON Lines instead of text", 0},
    {0}};

static const struct cli_option filter_options[] = {
    {"op", CLI_LIST, OPTION_OFFSET(opcodes), "NAME",
     "select packets by name, glob pattern or comma-separated list", 0},
    {"register", CLI_LIST, OPTION_OFFSET(registers), "GLOB",
     "select packets that access these registers", 0},
    {"range", CLI_TEXT, OPTION_OFFSET(range), "A:B",
     "select packets with a dword at an offset from A to B - 1; either bound may be omitted", 0},
    {"buffer", CLI_NUMBER, OPTION_OFFSET(buffer), "N", "select the buffer with index N (from 0)",
     0},
    {0}};

static const struct cli_tool tool = {
    .name = "pm4-dump",
    .operands = "[OPTION...] FILE...",
    .summary = "print the packets, registers and fields of PM4 captures",
    .description =
        "Reads raw dwords, rings, devcoredumps, the dumps of Mesa, umr, PAL and\n"
        "aqlprofile, and hex listings, optionally compressed with gzip or zstd. A FILE of - is\n"
        "stdin.\n"
        "Offsets are in dwords from the start of the buffer. A decode error is reported\n"
        "with its offset, and decoding continues.",
    .examples = "# Print every packet, inferring the chip and engine\n"
                "pm4-dump ib.bin\n"
                "# Find the packets that set the depth state\n"
                "pm4-dump --chip navi31 --register 'DB_DEPTH_*' ib.bin\n"
                "# Print the registers at the third draw\n"
                "pm4-dump --state 2 --sequence preamble.bin main.bin\n"
                "# Print the shaders, buffers and images of the first draw\n"
                "pm4-dump --draw 0 --memory memory/ ib.bin\n"
                "# Print the counters that a stream programs\n"
                "pm4-dump --counters --chip mi300x begin.bin",
    .min_operand_count = 1};

static bool parse_range(const char *range, struct pm4k_filter_options *filter)
{
    char begin_text[32];
    const char *colon = strchr(range, ':');
    if (!colon)
        return false;
    snprintf(begin_text, sizeof begin_text, "%.*s", (int)(colon - range), range);
    filter->end_offset = UINT64_MAX;
    return (!*begin_text || pm4k_parse_uint64(begin_text, &filter->begin_offset)) &&
           (!colon[1] || pm4k_parse_uint64(colon + 1, &filter->end_offset)) &&
           filter->begin_offset < filter->end_offset;
}

static bool has_multiple_captures(const struct cli *cli, const struct options *options,
                                  const struct pm4k_capture *capture)
{
    return !options->capture.sequence &&
           (cli->operands.count > 1 || capture->next || options->capture_count);
}

static void print_state(struct cli *cli, const struct options *options,
                        const struct pm4k_capture *capture, const struct pm4k_filter *filter)
{
    struct cli_walk walk;
    if (!cli_walk_begin(&walk, cli, capture, PM4K_WALK_EXECUTION))
        return;
    struct pm4k_error error;
    const struct pm4k_snapshot_options snapshot_options = {
        options->json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT, filter,
        has_multiple_captures(cli, options, capture) ? capture->name : nullptr,
        options->all_fields};
    enum pm4k_status status =
        pm4k_write_state(cli->output, walk.walker, options->state.value, &snapshot_options, &error);
    cli_check_status(cli, status, capture->name, &error);
    cli_walk_end(&walk);
}

static void print_draws(struct cli *cli, const struct options *options,
                        const struct pm4k_capture *capture)
{
    struct cli_walk walk;
    if (!cli_walk_begin(&walk, cli, capture, PM4K_WALK_EXECUTION))
        return;
    struct pm4k_error error;
    struct pm4k_error disassembly_error = {};
    const struct pm4k_draw_options draw_options = {
        options->json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT,
        has_multiple_captures(cli, options, capture) ? capture->name : nullptr, options->llvm,
        &disassembly_error};
    enum pm4k_status status =
        options->draws
            ? pm4k_write_draw_list(cli->output, walk.walker, &draw_options, &error)
            : pm4k_write_draw(cli->output, walk.walker, options->draw.value, &draw_options, &error);
    cli_check_status(cli, status, capture->name, &error);
    if (disassembly_error.status != PM4K_OK)
        cli_print_message(cli, "%s: instructions are printed as dwords: %s", capture->name,
                          disassembly_error.message);
    cli_walk_end(&walk);
}

struct plan_listing {
    struct cli *cli;
    struct options *options;
    const struct pm4k_capture *capture;
    size_t count;
    bool has_ambiguous_names;
};

static enum pm4k_status print_plan(void *context, struct pm4k_plan *plan, uint32_t buffer,
                                   uint64_t offset, struct pm4k_error *error)
{
    struct plan_listing *listing = context;
    struct pm4k_output *output = listing->cli->output;
    (void)error;
    if (listing->options->json) {
        pm4k_write_plan(output, plan, PM4K_FORMAT_JSON);
    } else {
        pm4k_output_string(output, listing->options->plan_count ? "---\n# " : "# ");
        /* A config is stored and shared, so it has no directory names. */
        pm4k_output_text(output, basename(listing->capture->name));
        pm4k_output_printf(output, ", dword %" PRIu64 " of buffer %u\n", offset, buffer);
        pm4k_write_plan(output, plan, PM4K_FORMAT_TEXT);
    }
    listing->options->plan_count++;
    listing->count++;
    listing->has_ambiguous_names = listing->has_ambiguous_names || pm4k_plan_names_need_chip(plan);
    pm4k_plan_free(plan);
    return PM4K_OK;
}

static void print_counters(struct cli *cli, struct options *options,
                           const struct pm4k_capture *capture)
{
    struct cli_walk walk;
    if (!cli_walk_begin(&walk, cli, capture, PM4K_WALK_EXECUTION))
        return;
    struct pm4k_error error;
    struct pm4k_batch_source source = cli_walk_get_source(&walk);
    struct plan_listing listing = {.cli = cli, .options = options, .capture = capture};
    enum pm4k_status status = pm4k_recover_each_plan(
        capture, &source, (struct pm4k_plan_callback){print_plan, &listing}, &error);
    if (cli_check_status(cli, status, capture->name, &error) && !listing.count)
        cli_print_message(cli,
                          "%s: no counter setup found; if the stream only reads or stops counters, "
                          "pass the start stream before it with --sequence",
                          capture->name);
    if (listing.has_ambiguous_names)
        cli_print_message(
            cli,
            "%s: some event names differ between the candidate chips; specify the chip with --chip",
            capture->name);
    cli_walk_end(&walk);
}

static bool has_filter(const struct options *options)
{
    return options->opcodes.count || options->registers.count || options->range ||
           options->buffer.is_set;
}

static void print_trace_setups(struct cli *cli, const struct options *options,
                               const struct pm4k_capture *capture)
{
    struct cli_walk walk;
    struct pm4k_error error;
    PM4K_CLEANUP(pm4k_trace_setups_free) struct pm4k_trace_setups *setups = nullptr;
    if (!cli_check_status(cli, pm4k_trace_setups_new(capture->gpu.chip, false, &setups, &error),
                          nullptr, &error) ||
        !cli_walk_begin(&walk, cli, capture, PM4K_WALK_EXECUTION))
        return;
    const struct pm4k_batch_source source =
        pm4k_trace_setups_observe(setups, cli_walk_get_source(&walk));
    for (struct pm4k_batch batch; source.next(source.context, &batch);)
        continue;
    if (!pm4k_write_trace_setups(cli->output, setups,
                                 options->json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT))
        cli_print_message(cli, "%s: no thread-trace setup found", capture->name);
    cli_walk_end(&walk);
}

static enum pm4k_dump_format get_dump_format(const struct options *options)
{
    return options->json         ? PM4K_DUMP_JSON
           : options->raw        ? PM4K_DUMP_RAW
           : options->assembly   ? PM4K_DUMP_ASM
           : options->brief      ? PM4K_DUMP_BRIEF
           : options->all_fields ? PM4K_DUMP_ALL_FIELDS
                                 : PM4K_DUMP_TEXT;
}

static void print_packets(struct cli *cli, const struct options *options,
                          const struct pm4k_capture *capture, const struct pm4k_filter *filter)
{
    struct cli_walk walk;
    struct pm4k_error error;
    bool is_flat = options->raw || options->assembly;

    /* The complete text dump ends with the thread-trace setup, if there is one. */
    PM4K_CLEANUP(pm4k_trace_setups_free) struct pm4k_trace_setups *setups = nullptr;
    if (!is_flat && !options->json && !options->brief && !options->stats && !has_filter(options) &&
        !cli_check_status(cli, pm4k_trace_setups_new(capture->gpu.chip, true, &setups, &error),
                          nullptr, &error))
        return;
    if (!cli_walk_begin(&walk, cli, capture,
                        is_flat          ? PM4K_WALK_FLAT
                        : options->stats ? PM4K_WALK_EXECUTION
                                         : PM4K_WALK_ONCE))
        return;
    struct pm4k_batch_source source = cli_walk_get_source(&walk);
    if (setups)
        source = pm4k_trace_setups_observe(setups, source);
    const struct pm4k_dump_options dump = {.format = get_dump_format(options),
                                           .filter = filter,
                                           .prints_file_name =
                                               has_multiple_captures(cli, options, capture)};
    uint64_t missing_dword_count = 0;
    if (options->stats)
        pm4k_write_stats(cli->output, capture, source, filter,
                         options->json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT);
    else
        missing_dword_count = pm4k_write_dump(cli->output, capture, source, &dump);
    if (setups)
        pm4k_write_trace_setups(cli->output, setups, PM4K_FORMAT_TEXT);
    if (missing_dword_count) {
        cli_print_message(cli,
                          "%s: %" PRIu64 " dwords were not captured and are written as 0; "
                          "pm4-pack preserves them as unknown",
                          capture->name, missing_dword_count);
        cli_set_exit_findings(cli);
    }
    cli_walk_end(&walk);
}

static void print_capture(struct cli *cli, struct pm4k_capture *capture, void *context)
{
    struct options *options = context;
    struct pm4k_error error;
    PM4K_CLEANUP(pm4k_filter_free) struct pm4k_filter *filter = nullptr;
    if (!cli_check_status(cli, pm4k_filter_new(capture, &options->filter, &filter, &error),
                          capture->name, &error))
        return;
    if (options->capture_count && !options->json && !options->raw && !options->counters)
        pm4k_output_string(cli->output, "\n");
    if (options->counters)
        print_counters(cli, options, capture);
    else if (options->thread_trace)
        print_trace_setups(cli, options, capture);
    else if (options->draws || options->draw.is_set)
        print_draws(cli, options, capture);
    else if (options->state.is_set)
        print_state(cli, options, capture, filter);
    else
        print_packets(cli, options, capture, filter);
    options->capture_count++;
}

static void run_dump(struct cli *cli, void *context)
{
    struct options *options = context;
    options->filter = (struct pm4k_filter_options){.opcodes = options->opcodes.items,
                                                   .opcode_count = options->opcodes.count,
                                                   .registers = options->registers.items,
                                                   .register_count = options->registers.count,
                                                   .has_buffer = options->buffer.is_set,
                                                   .buffer_index = options->buffer.value};
    if (options->brief + options->stats + options->raw + options->assembly + options->counters +
                options->thread_trace + options->state.is_set + options->draws +
                options->draw.is_set >
            1 ||
        ((options->json || options->all_fields) &&
         (options->brief || options->raw || options->assembly)))
        cli_fail(cli, "these options select different outputs; specify only one of them");
    else if ((options->counters || options->state.is_set) &&
             (options->opcodes.count || options->range || options->buffer.is_set ||
              (options->counters && options->registers.count)))
        cli_fail(cli,
                 "%s depends on all earlier packets, so it accepts no filter%s; select a byte "
                 "range with --skip and --length",
                 options->counters ? "--counters" : "--state",
                 options->counters ? "" : " except --register");
    else if (options->thread_trace && has_filter(options))
        cli_fail(cli, "--thread-trace depends on all earlier packets, so it accepts no filter");
    else if ((options->draws || options->draw.is_set) &&
             (options->opcodes.count || options->registers.count || options->range ||
              options->buffer.is_set))
        cli_fail(cli, "--draws and --draw depend on all earlier packets, so they accept no filter");
    else if (options->range && !parse_range(options->range, &options->filter))
        cli_fail(cli, "--range expects two dword offsets, as in 100:200 or 0x300:, not '%s'",
                 options->range);
    else if (options->raw && !cli->output_path && isatty(STDOUT_FILENO))
        cli_fail(cli, "--raw writes binary data; use -o FILE or a pipe");
    else
        cli_for_each_capture(cli, &options->capture, false, print_capture, options);
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {
        {"Output", output_options, &options, nullptr},
        {"Filters", filter_options, &options, nullptr},
        {"Input", cli_capture_option_table, &options.capture, nullptr},
        {"Input", cli_sequence_option_table, &options.capture, nullptr},
        {0}};
    return cli_main(&tool, groups, argc, argv, run_dump, &options);
}
