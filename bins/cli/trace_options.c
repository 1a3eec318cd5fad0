/* The input options of the thread-trace tools, and the calls that open and report a trace. */
#include "trace_options.h"

#include "decode/report/findings.h"
#include "formats/base/io/output.h"
#include "formats/tables/chip_names.h"
#include "options.h"
#include "recording_options.h"

#include <unistd.h>

#define AT(member) offsetof(struct cli_trace_options, member)

const struct cli_option cli_trace_option_table[] = {
    {"code", CLI_LIST, AT(code), "FILE[@ADDRESS]",
     "an ELF code object or bare instructions, and the GPU address of ELF address 0 or of the "
     "first byte; by default the address is inferred; may be repeated",
     0},
    {"chip", CLI_TEXT, AT(chip), "CHIP", "the target of code that does not name one", 0},
    {"agent", CLI_NUMBER, AT(agent), "N", "only the streams of this rocprofv3 agent", 0},
    {"dispatch", CLI_LIST, AT(dispatches), "N",
     "only the streams of this rocprofv3 dispatch ID; may be repeated", 0},
    {"max-size", CLI_SIZE, AT(max_size), "BYTES",
     "limit on the data loaded into memory (default 4G)", 0},
    {0}};

#undef AT
#define AT(member) offsetof(struct cli_listing_options, member)

const struct cli_option cli_listing_option_table[] = {
    {"kernel", CLI_TEXT, AT(kernel), "GLOB", "only the kernels whose names match", 0},
    {"top", CLI_NUMBER, AT(top), "N", "in text, show N rows of each abridged list", 0},
    {"llvm", CLI_TEXT, AT(llvm), "FILE",
     "the LLVM library that disassembles instructions; by default libLLVM 22 to 19", 0},
    {0}};

static bool add_code(struct cli *cli, struct pm4k_trace *trace, const char *argument)
{
    struct pm4k_error error;
    PM4K_AUTO_FREE char *path = strdup(argument);
    if (!path)
        return cli_check_status_strict(cli, pm4k_fail_memory(&error), nullptr, &error);
    char *separator = access(path, F_OK) == 0 ? nullptr : strrchr(path, '@');
    uint64_t address = 0;
    if (separator && !pm4k_parse_uint64(separator + 1, &address)) {
        cli_fail(cli, "--code expects an address such as 0x7f0000001000 after '@', not '%s'",
                 separator + 1);
        return false;
    }
    if (separator)
        *separator = '\0';
    struct pm4k_input *input;
    return cli_check_input_path(cli, path) &&
           cli_check_status_strict(cli, pm4k_input_open(path, &input, &error), path, &error) &&
           cli_check_status_strict(
               cli, pm4k_trace_add_code(trace, input, separator ? &address : nullptr, &error), path,
               &error);
}

struct pm4k_trace *cli_open_trace(struct cli *cli, const struct cli_trace_options *options,
                                  const char *const *paths, size_t count)
{
    PM4K_AUTO_FREE uint64_t *dispatches = calloc(options->dispatches.count + 1, sizeof *dispatches);
    if (!dispatches)
        cli_fail(cli, "out of memory");
    if (!dispatches || !cli_parse_dispatches(cli, &options->dispatches, dispatches))
        return nullptr;
    struct pm4k_trace_options read_options = {.max_size = options->max_size.value,
                                              .reads_samples = options->reads_samples,
                                              .has_agent = options->agent.is_set,
                                              .agent = options->agent.value,
                                              .dispatches = dispatches,
                                              .dispatch_count = options->dispatches.count};
    struct pm4k_error error;
    PM4K_CLEANUP(pm4k_trace_free) struct pm4k_trace *trace = nullptr;
    if (options->chip &&
        !cli_check_status_strict(
            cli, pm4k_parse_chip_name(options->chip, &read_options.chip, &error), nullptr, &error))
        return nullptr;
    if (!cli_check_status_strict(cli, pm4k_trace_open(paths, count, &read_options, &trace, &error),
                                 nullptr, &error))
        return nullptr;
    for (size_t i = 0; i < trace->stream_count; i++)
        if (!cli_check_input_path(cli, trace->streams[i].name))
            return nullptr;
    for (size_t i = 0; i < trace->code_count; i++)
        if (!cli_check_input_path(cli, trace->codes[i].name))
            return nullptr;
    for (size_t i = 0; i < options->code.count; i++)
        if (!add_code(cli, trace, options->code.items[i]))
            return nullptr;
    return pm4k_steal_pointer(&trace);
}

static void report_progress(void *cli, uint64_t byte_count)
{
    cli_update_progress(cli, byte_count, 0);
}

struct pm4k_trace_summary_options cli_get_summary_options(struct cli *cli,
                                                          const struct cli_listing_options *listing)
{
    return (struct pm4k_trace_summary_options){.omits_text = !listing,
                                               .llvm_library = listing ? listing->llvm : nullptr,
                                               .report_progress = report_progress,
                                               .progress_context = cli};
}

void cli_print_trace_findings(struct cli *cli, const struct pm4k_trace_summary *summary)
{
    constexpr size_t MAX_PRINTED_COUNT = 8;
    PM4K_CLEANUP(pm4k_findings_free) struct pm4k_findings *findings = nullptr;
    struct pm4k_error error;
    const char *name = summary->trace->name;
    cli_print_diagnostics(cli, name, &summary->diagnostics);
    if (!cli_check_status(cli, pm4k_findings_new(pm4k_trace_rule_get, name, &findings, &error),
                          name, &error) ||
        !cli_check_status(cli, pm4k_trace_validate(summary, findings, &error), name, &error))
        return;
    if (!cli->output_path)
        pm4k_output_flush(cli->output);
    cli_clear_progress(cli);
    size_t count = 0;
    const struct pm4k_finding *finding;
    for (size_t i = 0; (finding = pm4k_findings_at(findings, i)); i++)
        if (finding->severity != PM4K_NOTE && count++ < MAX_PRINTED_COUNT)
            pm4k_write_finding(cli->message_output, finding);
    pm4k_output_flush(cli->message_output);
    if (count > MAX_PRINTED_COUNT)
        cli_print_message(cli, "%s: %zu more findings; sqtt-validate lists them", name,
                          count - MAX_PRINTED_COUNT);
    if (pm4k_findings_total(findings, PM4K_ERROR))
        cli_set_exit_findings(cli);
}
