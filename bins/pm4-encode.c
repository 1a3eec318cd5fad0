/* pm4-encode: turns a counter config into PM4 streams. */
#include "bins/cli/config_file.h"
#include "encode/plan/explain.h"
#include "formats/base/diagnostic.h"
#include "formats/base/io/output.h"
#include "formats/model/counters/config.h"
#include "formats/model/counters/plan.h"

#include <pm4kit/encode/planner.h>
#include <pm4kit/write/plan.h>

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct options {
    const char *chip;
    const char *kind;
    const char *builder;
    const char *extra_counters;
    struct cli_list counters;
    struct cli_list presets;
    bool passes;
    bool explain;
    bool json;
};

static const struct cli_tool tool = {
    .name = "pm4-encode",
    .operands =
        "CONFIG -o DIR\n--chip CHIP --counter NAME... -o DIR\n--chip CHIP --preset NAME -o DIR",
    .summary = "turn a counter config into PM4 streams",
    .description =
        "A config is an input file of rocprof, rocprofv3 or RADV, or YAML or JSON:\n"
        "\n"
        "  chip: mi250x\n"
        "  kind: spm\n"
        "  counters: [SQ_WAVES, \"TCC_REQ[3]\", L2CacheHit]\n"
        "\n"
        "Kind spm samples counters over time, and writes begin.bin, end.bin and\n"
        "descriptor.bin. Kind pmc counts totals, and writes start.bin, read.bin and\n"
        "stop.bin (in execution order) and layout.csv. Both write plan.yaml, the fully\n"
        "resolved config. Multiple passes are written to DIR/pass1, DIR/pass2 and so on.\n"
        "pm4-events lists the event names of a chip.",
    .examples = "# encode a config\n"
                "pm4-encode l2.yaml -o l2\n"
                "# show the slots, sample layout and data rate, without a config file\n"
                "pm4-encode --chip mi300x --counter SQ_WAVES L2CacheHit --explain\n"
                "# sample the cache hit rates, without event names\n"
                "pm4-encode --chip navi31 --preset cache -o cache\n"
                "# encode rocprof's input, and split the lines that do not fit\n"
                "pm4-encode input.txt --chip gfx90a --passes -o runs\n"
                "# reproduce aqlprofile's streams\n"
                "pm4-encode l2.yaml --builder aqlprofile -o expected",
    .output_is_directory = true,
    .output_help = "the directory for the streams and the plan",
};

#define AT(member) offsetof(struct options, member)

static const struct cli_option option_table[] = {
    {"chip", CLI_TEXT, AT(chip), "CHIP", "override the config's chip", 0},
    {"kind", CLI_TEXT, AT(kind), "spm|pmc", "override the config's kind (default: spm)", 0},
    {"counter", CLI_LIST, AT(counters), "NAME",
     "count this event or metric: NAME, NAME[3], NAME[0-3] or BLOCK:number", 0},
    {"preset", CLI_LIST, AT(presets), "NAME",
     "count the events for cache, bandwidth, occupancy or instructions, in as many passes as they "
     "need",
     0},
    {"extra-counters", CLI_TEXT, AT(extra_counters), "FILE",
     "read counter definitions in rocprofv3's YAML format", 0},
    {"builder", CLI_TEXT, AT(builder), "default|aqlprofile|radv",
     "select the stream builder; aqlprofile and radv reproduce those drivers' bugs", 0},
    {"passes", CLI_FLAG, AT(passes), nullptr,
     "split the counters into passes if they exceed the slots", 0},
    {"explain", CLI_FLAG, AT(explain), nullptr, "print the slots, mux lines, sizes and data rate",
     0},
    {"json", CLI_FLAG, AT(json), nullptr, "print the plan of each pass as a line of JSON", 0},
    {0},
};

/* Limits of the split that is printed with a "block is full" error. */
constexpr size_t MAX_PRINTED_NAMES = 24;
constexpr size_t MAX_PRINTED_BYTES = 4096;

struct job {
    struct cli *cli;
    const struct options *options;
    enum pm4k_builder builder;
    const char *path;        /* path of the config, or null */
    const char *source_name; /* name of the config in messages */
    struct pm4k_definitions definitions;
    struct pm4k_plan *plans;
    struct pm4k_plan **next_plan;
    size_t plan_count;
    struct pm4k_error error;
};

static bool check_status(struct job *job, enum pm4k_status status, const char *source_name)
{
    return cli_check_status(job->cli, status, source_name, &job->error);
}

static struct pm4k_config *create_empty_config(struct job *job)
{
    const struct options *options = job->options;
    struct pm4k_config *config = nullptr;
    if (!options->chip || (!options->counters.count && !options->presets.count))
        cli_fail(job->cli,
                 "specify a config file, or --chip with --counter or --preset; see --help");
    else
        check_status(job,
                     pm4k_config_new_by_chip_name(options->chip, pm4k_kind_find(options->kind),
                                                  &config, &job->error),
                     "--chip");
    return config;
}

static bool add_names(struct job *job, struct pm4k_config *config, const struct cli_list *names)
{
    struct pm4k_config_place no_location = {};
    for (size_t i = 0; i < names->count; i++)
        if (names->items[i] != job->path &&
            !check_status(job,
                          pm4k_config_add_defined_names(config, &job->definitions, names->items[i],
                                                        no_location, &job->error),
                          "--counter"))
            return false;
    return true;
}

/* Adds the counters and the presets of the command line. */
static bool add_arguments(struct job *job, struct pm4k_config *config)
{
    const struct cli_list *presets = &job->options->presets;
    bool ok = add_names(job, config, &job->options->counters) &&
              add_names(job, config, &job->cli->operands);
    for (size_t i = 0; ok && i < presets->count; i++)
        ok = check_status(job,
                          pm4k_config_add_preset(config, presets->items[i],
                                                 (struct pm4k_config_place){}, &job->error),
                          "--preset");
    cli_flush_config_notes(job->cli, nullptr, &config->diagnostics);
    return ok;
}

static bool read_definitions(struct job *job)
{
    const char *path = job->options->extra_counters;
    struct pm4k_diagnostics notes = {};
    enum pm4k_status status =
        path ? pm4k_definitions_read(path, &job->definitions, &notes, &job->error) : PM4K_OK;
    cli_flush_config_notes(job->cli, path, &notes);
    return cli_check_status_strict(job->cli, status, nullptr, &job->error);
}

static bool is_path(const char *word)
{
    struct stat file_status;
    return strpbrk(word, "./") || strcmp(word, "-") == 0 ||
           (stat(word, &file_status) == 0 && !S_ISDIR(file_status.st_mode));
}

/* With --counter, the operands are additional counter names, unless the first is a path. */
static struct pm4k_config *load_config(struct job *job)
{
    const struct options *options = job->options;
    const struct cli_list *operands = &job->cli->operands;
    if (operands->count > 1 && !options->counters.count) {
        cli_fail(job->cli, "expected one config, and the output directory after -o; see --help");
        return nullptr;
    }
    if (operands->count && (!options->counters.count || is_path(operands->items[0])))
        job->path = operands->items[0];
    job->source_name = job->path && strcmp(job->path, "-") == 0 ? "stdin" : job->path;

    if (!read_definitions(job))
        return nullptr;
    const struct pm4k_config_read_options read_options = {
        .chip = options->chip,
        .kind = pm4k_kind_find(options->kind),
        .allows_no_counters = options->counters.count || options->presets.count,
        .opens_files = true};
    struct pm4k_config *configs =
        job->path
            ? cli_read_config_with_options(job->cli, job->path, &read_options, &job->definitions)
            : create_empty_config(job);
    for (struct pm4k_config *config = configs; config; config = config->next) {
        if (!add_arguments(job, config)) {
            pm4k_config_free(configs);
            return nullptr;
        }
    }
    return configs;
}

static void print_split_suggestion(struct job *job, const struct pm4k_config *config)
{
    struct pm4k_config *passes = nullptr;
    struct pm4k_output *text = nullptr;
    if (check_status(job, pm4k_config_split(config, job->builder, &passes, &job->error),
                     "cannot split the counters into passes") &&
        check_status(job, pm4k_output_open_memory(&text, &job->error), nullptr)) {
        size_t count = 0;
        size_t printed_count = 0;
        for (const struct pm4k_config *pass = passes; pass; pass = pass->next, count++) {
            if (strlen(pm4k_output_get_memory(text, nullptr)) < MAX_PRINTED_BYTES) {
                pm4k_output_printf(text, "\npass %zu: ", ++printed_count);
                pm4k_write_config_counters(text, pass, MAX_PRINTED_NAMES);
            }
        }
        cli_print_message(job->cli, "the counters fit in %zu pass%s, which --passes writes:%s%s",
                          count, count == 1 ? "" : "es", pm4k_output_get_memory(text, nullptr),
                          printed_count < count ? "\n..." : "");
    }
    pm4k_output_free(text);
    pm4k_config_free(passes);
}

static bool add_plan(struct job *job, const struct pm4k_config *config)
{
    enum pm4k_status status = pm4k_config_plan(config, job->builder, job->next_plan, &job->error);
    if (check_status(job, status, job->source_name)) {
        job->next_plan = &(*job->next_plan)->next;
        job->plan_count++;
    } else if (status == PM4K_ERR_LIMIT) {
        print_split_suggestion(job, config);
    }
    return status == PM4K_OK;
}

static bool add_plans(struct job *job, const struct pm4k_config *config)
{
    if (!config->request_count)
        return true; /* rocprof's input for timestamps only, for which the reader added a note */
    if (!job->options->passes && !config->has_presets)
        return add_plan(job, config);
    struct pm4k_config *passes = nullptr;
    bool ok = check_status(job, pm4k_config_split(config, job->builder, &passes, &job->error),
                           job->source_name);
    for (const struct pm4k_config *pass = passes; ok && pass; pass = pass->next)
        ok = add_plan(job, pass);
    pm4k_config_free(passes);
    return ok;
}

static bool has_message(const struct pm4k_plan *plan, const char *message)
{
    for (size_t i = 0; i < plan->diagnostics.count; i++)
        if (strcmp(plan->diagnostics.items[i].message, message) == 0)
            return true;
    return false;
}

/* Prints each distinct message once, even if it applies to several passes. */
static void print_diagnostics(struct job *job)
{
    for (struct pm4k_plan *plan = job->plans; plan; plan = plan->next) {
        if (!check_status(job, pm4k_plan_add_warnings(plan, &job->error), nullptr))
            return;
        for (size_t i = 0; i < plan->diagnostics.count; i++) {
            const struct pm4k_diagnostic *diagnostic = &plan->diagnostics.items[i];
            const struct pm4k_plan *first = job->plans;
            while (first != plan && !has_message(first, diagnostic->message))
                first = first->next;
            if (first == plan)
                cli_print_with_hint(job->cli, pm4k_severity_get_name(diagnostic->severity),
                                    diagnostic->message, diagnostic->hint);
        }
    }
}

static void print_summary(struct pm4k_output *output, const struct pm4k_plan *plan)
{
    bool is_spm = plan->setup.kind == PM4K_KIND_SPM;
    pm4k_output_printf(output, ": %zu %s counter%s on %s, %zu bytes %s\n", plan->counter_count,
                       pm4k_kind_get_name(plan->setup.kind), plan->counter_count == 1 ? "" : "s",
                       plan->setup.chip->name,
                       is_spm ? pm4k_sample_bytes(&plan->lines)
                              : (size_t)pm4k_plan_get_output_size(plan),
                       is_spm ? "a sample" : "of output");
}

static void print_plans(const struct job *job, bool has_pass_directories)
{
    struct pm4k_output *output = job->cli->output;
    size_t pass = 1;
    for (const struct pm4k_plan *plan = job->plans; plan; plan = plan->next, pass++) {
        if (job->options->json) {
            pm4k_write_plan(output, plan, PM4K_FORMAT_JSON);
        } else if (job->options->explain) {
            if (has_pass_directories)
                pm4k_output_printf(output, "%sPass %zu of %zu: ", pass > 1 ? "\n" : "", pass,
                                   job->plan_count);
            pm4k_write_plan_explained(output, plan);
        } else {
            pm4k_output_text(output, job->cli->output_path);
            if (has_pass_directories)
                pm4k_output_printf(output, "/pass%zu", pass);
            print_summary(output, plan);
        }
    }
}

static void write_outputs(struct job *job)
{
    const char *directory = job->cli->output_path;
    const struct pm4k_plan_files_options options = {.has_pass_directories =
                                                        job->options->passes || job->plan_count > 1,
                                                    .config_path = job->path};
    if (directory &&
        !check_status(job, pm4k_write_plan_files(directory, job->plans, &options, &job->error),
                      nullptr))
        return;
    print_plans(job, options.has_pass_directories);
    print_diagnostics(job);
}

static void run_encode(struct cli *cli, void *context)
{
    const struct options *options = context;
    struct job job = {
        .cli = cli, .options = options, .builder = pm4k_builder_find(options->builder)};
    job.next_plan = &job.plans;
    struct pm4k_config *configs = load_config(&job);
    for (const struct pm4k_config *config = configs; config && add_plans(&job, config);)
        config = config->next;

    if (cli->exit_code == CLI_EXIT_FAILURE) {
        /* The error is already reported. */
    } else if (options->explain && options->json) {
        cli_fail(cli, "--explain and --json are mutually exclusive");
    } else if (cli->output_path ? !*cli->output_path : !options->explain && !options->json) {
        cli_fail(cli, "specify -o DIR to write the streams, or --explain to print the plan");
    } else if (job.plans) {
        write_outputs(&job);
    }
    pm4k_definitions_release(&job.definitions);
    pm4k_plan_free(job.plans);
    pm4k_config_free(configs);
}

int main(int argc, char **argv)
{
    struct options options = {};
    const struct cli_option_group groups[] = {{"Options", option_table, &options, nullptr}, {0}};
    return cli_main(&tool, groups, argc, argv, run_encode, &options);
}
