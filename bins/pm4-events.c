/* pm4-events: lists, encodes, decodes and schedules the counter events of GPUs and CPUs. */
#include "bins/cli/cli.h"
#include "decode/events/decode.h"
#include "encode/events/cpu.h"
#include "formats/model/counters/event_code.h"
#include "formats/model/counters/plan.h"

#include "decode/events/render.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/line_reader.h"
#include "formats/base/io/output.h"
#include <pm4kit/decode/events.h>
#include <pm4kit/encode/events.h>
#include <pm4kit/encode/planner.h>

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct job {
    const char *chip;
    const char *block;
    const char *kind;
    bool json;
    bool perf;

    struct cli *cli;
    enum pm4k_format format;
    const char **operands; /* the operands after the command name */
    size_t operand_count;
    struct pm4k_pmu pmu;
    const struct pm4k_pmu *default_pmu; /* points to `pmu` once a PMU is selected */
    const char *unit;                   /* the block or register of the values to decode */
    struct pm4k_error error;
};

static const struct cli_tool tool = {
    .name = "pm4-events",
    .operands = "list [PMU] [GLOB]\n"
                "show EVENT...\n"
                "encode EVENT...\n"
                "decode PMU VALUE...\n"
                "plan --chip CHIP EVENT...",
    .summary = "look up, encode and decode the counter events of GPUs and CPUs",
    .description =
        "An event is PMU::NAME[:MASK...][:MODIFIER...], as in libpfm4. A PMU is a GPU,\n"
        "such as gfx942 or navi31, or one of the CPU PMUs that list shows.\n"
        "\n"
        "encode and decode print a line for each input: the value and the canonical name,\n"
        "or 'error' and the reason. With - they read inputs from stdin, one per line.\n"
        "A GPU's value needs its block or select register, as in SQ=4. A CPU's value may\n"
        "be a perf event, such as r0825:u or cpu/event=0x25,umask=8/. plan splits events\n"
        "and metrics into the fewest passes that the counters allow.",
    .examples = "# find an event name\n"
                "pm4-events list mi300x 'TCC_*REQ*'\n"
                "# get the select values of events\n"
                "pm4-events encode gfx1100::SQ_INSTS_VALU amd64_fam17h_zen2::RETIRED_UOPS:u\n"
                "# get the event of a register value\n"
                "pm4-events decode gfx90a SQ_PERFCOUNTER0_SELECT=0x0f0ff004\n"
                "# split metrics into passes\n"
                "pm4-events plan --chip mi250x L2CacheHit FetchSize WriteSize",
    .min_operand_count = 1,
};

static const struct cli_option option_table[] = {
    {"chip", CLI_TEXT, offsetof(struct job, chip), "CHIP",
     "the GPU or CPU PMU for events without a PMU prefix", 0},
    {"block", CLI_TEXT, offsetof(struct job, block), "BLOCK",
     "list the events of this GPU block, or decode values for it", 0},
    {"kind", CLI_TEXT, offsetof(struct job, kind), "pmc|spm",
     "plan for totals (pmc, the default) or for samples (spm)", 0},
    {"perf", CLI_FLAG, offsetof(struct job, perf), nullptr, "encode in the syntax of perf stat -e",
     0},
    {"json", CLI_FLAG, offsetof(struct job, json), nullptr, "write JSON Lines", 0},
    {0},
};

static enum pm4k_status select_pmu(struct job *job, const char *name, size_t length)
{
    struct pm4k_pmu pmu;
    PM4K_TRY(pm4k_pmu_resolve_name(name, length, &pmu, &job->error));
    job->pmu = pmu;
    job->default_pmu = &job->pmu;
    return PM4K_OK;
}

/* Consumes a first operand "PMU", or replaces a first operand "PMU::EVENT" by EVENT. */
static enum pm4k_status parse_pmu_operand(struct job *job)
{
    const char *text = job->operands[0];
    const char *colons = strstr(text, "::");
    PM4K_TRY(select_pmu(job, text, colons ? (size_t)(colons - text) : strlen(text)));
    if (colons && colons[2]) {
        job->operands[0] = colons + 2;
    } else {
        job->operands++;
        job->operand_count--;
    }
    return PM4K_OK;
}

static enum pm4k_status run_list(struct job *job)
{
    enum pm4k_status pmu_status = job->operand_count ? parse_pmu_operand(job) : PM4K_OK;
    if (pmu_status != PM4K_OK && (job->operand_count > 1 || strstr(job->operands[0], "::")))
        return pmu_status;
    if (job->operand_count > 1)
        return pm4k_fail(&job->error, PM4K_ERR_INVALID,
                         "list expects one pattern; quote it to prevent shell expansion");
    struct pm4k_event_filter filter = {job->operand_count ? job->operands[0] : nullptr, job->block};
    if (!job->default_pmu && !filter.glob && !filter.block) {
        pm4k_write_pmus(job->cli->output, job->format);
        return PM4K_OK;
    }
    if (filter.block && job->pmu.cpu)
        return pm4k_fail(&job->error, PM4K_ERR_INVALID, "--block applies only to GPUs");
    if (filter.block && job->pmu.gpu)
        PM4K_TRY(
            pm4k_event_block_resolve_name(job->pmu.gpu, job->block, &filter.block, &job->error));
    if (pm4k_write_event_list(job->cli->output, job->default_pmu, filter, job->format))
        return PM4K_OK;
    /* An operand that matches no event and has no wildcard is probably a misspelled PMU. */
    if (pmu_status != PM4K_OK && !job->default_pmu && !strpbrk(job->operands[0], "*?["))
        return pmu_status;
    if (filter.glob && !strpbrk(filter.glob, "*?["))
        cli_print_message(job->cli, "no event matches; '*%s*' finds the names that contain it",
                          filter.glob);
    else
        cli_print_message(job->cli, "no event %s",
                          filter.glob ? "matches" : "is defined for this selection");
    return PM4K_OK;
}

static enum pm4k_status show_event(struct job *job, const char *text)
{
    struct pm4k_output *output = job->cli->output;
    struct pm4k_pmu pmu;
    PM4K_TRY(pm4k_pmu_parse_prefix(text, job->default_pmu, &pmu, &text, &job->error));
    if (pmu.cpu) {
        const struct pm4k_cpu_event *event;
        PM4K_TRY(pm4k_cpu_event_resolve_name(pmu.cpu, text, &event, &job->error));
        pm4k_write_cpu_event(output, pmu.cpu, event, job->format);
        return PM4K_OK;
    }
    const struct pm4k_metric *metric = pm4k_metric_find(pmu.gpu->members, text);
    if (metric)
        return pm4k_write_metric(output, pmu.gpu, metric, job->format, &job->error);
    const struct pm4k_event *event;
    PM4K_TRY(pm4k_gpu_event_resolve_name(pmu.gpu, text, &event, &job->error));
    return pm4k_write_gpu_event(output, pmu.gpu, event, job->format, &job->error);
}

static enum pm4k_status run_show(struct job *job)
{
    for (size_t i = 0; i < job->operand_count; i++) {
        pm4k_output_string(job->cli->output, i && job->format == PM4K_FORMAT_TEXT ? "\n" : "");
        PM4K_TRY(show_event(job, job->operands[i]));
    }
    return PM4K_OK;
}

typedef enum pm4k_status translation(struct job *job, const char *text);

static void translate_input(struct job *job, translation *translate_one, const char *text)
{
    if (translate_one(job, text) == PM4K_OK)
        return;
    pm4k_write_event_error(job->cli->output, text, &job->error, job->format);
    cli_set_exit_findings(job->cli);
}

static enum pm4k_status translate_stdin(struct job *job, translation *translate_one)
{
    struct pm4k_line_reader *lines = nullptr;
    const char *line = nullptr;
    enum pm4k_status status = pm4k_line_reader_open("-", &lines, &job->error);
    while (status == PM4K_OK && !pm4k_output_has_failed(job->cli->output) &&
           (status = pm4k_line_reader_next(lines, &line, &job->error)) == PM4K_OK && line)
        translate_input(job, translate_one, line);
    pm4k_line_reader_free(lines);
    if (status != PM4K_OK)
        pm4k_error_prefix(&job->error, "stdin");
    return status;
}

static enum pm4k_status translate_operand(struct job *job, translation *translate_one,
                                          const char *text)
{
    if (strcmp(text, "-") == 0)
        return translate_stdin(job, translate_one);
    translate_input(job, translate_one, text);
    return PM4K_OK;
}

static enum pm4k_status encode_event(struct job *job, const char *text)
{
    struct pm4k_event_code code;
    char perf_string[PM4K_PERF_STRING_SIZE];
    PM4K_TRY(pm4k_event_encode(text, job->default_pmu, &code, &job->error));
    if (job->perf)
        PM4K_TRY(pm4k_event_code_format_for_perf(&code, perf_string, &job->error));
    pm4k_write_event_code(job->cli->output, &code, job->perf ? perf_string : nullptr, job->format);
    return PM4K_OK;
}

static enum pm4k_status run_encode(struct job *job)
{
    for (size_t i = 0; i < job->operand_count; i++)
        PM4K_TRY(translate_operand(job, encode_event, job->operands[i]));
    return PM4K_OK;
}

static enum pm4k_status decode_value(struct job *job, const char *text)
{
    struct pm4k_decoded_event decoded;
    PM4K_TRY(pm4k_event_decode_text(job->pmu, job->unit, text, &decoded, &job->error));
    pm4k_write_decoded_event(job->cli->output, &decoded, job->format);
    return PM4K_OK;
}

static enum pm4k_status run_decode(struct job *job)
{
    enum pm4k_status pmu_status = parse_pmu_operand(job);
    if (pmu_status != PM4K_OK && !job->default_pmu)
        return pmu_status;
    if (!job->operand_count)
        return pm4k_fail(&job->error, PM4K_ERR_INVALID, "decode needs a value after the PMU");
    job->unit = job->block;
    for (size_t i = 0; i < job->operand_count; i++) {
        const char *text = job->operands[i];
        /* An operand with only a block or register name applies to the values after it. */
        if (job->pmu.gpu && i + 1 < job->operand_count && isalpha((unsigned char)text[0]) &&
            !strpbrk(text, "=: "))
            job->unit = text;
        else
            PM4K_TRY(translate_operand(job, decode_value, text));
    }
    return PM4K_OK;
}

static enum pm4k_status plan_cpu_events(struct job *job)
{
    struct pm4k_event_code *codes = calloc(job->operand_count, sizeof *codes);
    struct pm4k_cpu_pass *passes = calloc(job->operand_count, sizeof *passes);
    size_t pass_count = 0;
    enum pm4k_status status = codes && passes ? PM4K_OK : pm4k_fail_memory(&job->error);
    for (size_t i = 0; status == PM4K_OK && i < job->operand_count; i++)
        status = pm4k_event_encode(job->operands[i], job->default_pmu, &codes[i], &job->error);
    if (status == PM4K_OK)
        status =
            pm4k_cpu_schedule_passes(codes, job->operand_count, passes, &pass_count, &job->error);
    if (status == PM4K_OK)
        pm4k_write_cpu_passes(job->cli->output, passes, pass_count, job->format);
    free(passes);
    free(codes);
    return status;
}

static enum pm4k_status plan_gpu_events(struct job *job)
{
    struct pm4k_config *config =
        pm4k_config_new(job->pmu.gpu, job->kind ? pm4k_kind_find(job->kind) : PM4K_KIND_PMC);
    struct pm4k_config *passes = nullptr;
    enum pm4k_status status = config ? PM4K_OK : pm4k_fail_memory(&job->error);
    for (size_t i = 0; status == PM4K_OK && i < job->operand_count; i++)
        status = pm4k_config_add_named(config, job->operands[i], (struct pm4k_config_place){},
                                       &job->error);
    if (status == PM4K_OK)
        status = pm4k_config_split(config, PM4K_BUILDER_UNSET, &passes, &job->error);
    if (status == PM4K_OK)
        pm4k_write_gpu_passes(job->cli->output, passes, job->format);
    pm4k_config_free(passes);
    pm4k_config_free(config);
    return status;
}

static enum pm4k_status run_plan(struct job *job)
{
    assert(job->operand_count > 0);
    for (size_t i = 0; i < job->operand_count; i++) {
        const char *text = job->operands[i];
        struct pm4k_pmu pmu;
        PM4K_TRY(
            pm4k_pmu_parse_prefix(text, job->default_pmu, &pmu, &job->operands[i], &job->error));
        if (job->default_pmu && (pmu.cpu != job->pmu.cpu || pmu.gpu != job->pmu.gpu))
            return pm4k_fail(&job->error, PM4K_ERR_INVALID,
                             "'%.96s' is not an event of %s; plan each PMU separately", text,
                             pm4k_pmu_get_name(job->pmu));
        job->pmu = pmu;
        job->default_pmu = &job->pmu;
    }
    if (job->pmu.cpu && job->kind)
        return pm4k_fail(&job->error, PM4K_ERR_INVALID, "--kind applies only to GPUs");
    return job->pmu.cpu ? plan_cpu_events(job) : plan_gpu_events(job);
}

static enum pm4k_status run_command(struct job *job, const char *name)
{
    static const struct {
        const char *name;
        enum pm4k_status (*handler)(struct job *job);
    } commands[] = {{"list", run_list},
                    {"show", run_show},
                    {"encode", run_encode},
                    {"decode", run_decode},
                    {"plan", run_plan}};
    size_t index = 0;
    while (index < PM4K_COUNT(commands) && strcasecmp(name, commands[index].name) != 0)
        index++;
    if (index == PM4K_COUNT(commands))
        return pm4k_fail(&job->error, PM4K_ERR_INVALID,
                         "unknown command '%.96s'; expected list, show, encode, decode or plan",
                         name);
    enum pm4k_status (*command)(struct job *job) = commands[index].handler;
    if (!job->operand_count && command != run_list)
        return pm4k_fail(&job->error, PM4K_ERR_INVALID, "%s needs operands; see --help", name);
    const char *invalid_option = job->perf && command != run_encode ? "--perf"
                                 : job->kind && command != run_plan ? "--kind"
                                 : job->block && command != run_list && command != run_decode
                                     ? "--block"
                                     : nullptr;
    if (invalid_option)
        return pm4k_fail(&job->error, PM4K_ERR_INVALID, "%s is not valid for the %s command",
                         invalid_option, name);
    if (job->chip)
        PM4K_TRY(select_pmu(job, job->chip, strlen(job->chip)));
    return command(job);
}

static void run_tool(struct cli *cli, void *context)
{
    struct job *job = context;
    job->cli = cli;
    job->format = job->json ? PM4K_FORMAT_JSON : PM4K_FORMAT_TEXT;
    job->operands = cli->operands.items + 1;
    job->operand_count = cli->operands.count - 1;
    cli_check_status(cli, run_command(job, cli->operands.items[0]), nullptr, &job->error);
}

int main(int argc, char **argv)
{
    struct job job = {};
    const struct cli_option_group groups[] = {{"Options", option_table, &job, nullptr}, {0}};
    return cli_main(&tool, groups, argc, argv, run_tool, &job);
}
