/* Finds the passes of a run and the setup of each result buffer, and reads them. */
#include "profile_options.h"

#include "config_file.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/input.h"
#include "formats/base/text.h"
#include "formats/model/counters/plan.h"

#include <pm4kit/encode/planner.h>

#define AT(member) offsetof(struct cli_profile_options, member)

const struct cli_option cli_profile_input_table[] = {
    {"config", CLI_TEXT, AT(config), "FILE", "the config or plan.yaml of a result buffer", 0},
    {"pm4", CLI_LIST, AT(streams), "FILE",
     "the raw start stream and, repeated, the read stream of a result buffer", 0},
    {"chip", CLI_TEXT, AT(chip), "CHIP",
     "a compiler target (gfx942) or product (mi300x), which determines the metrics", 0},
    {"dispatch", CLI_LIST, AT(dispatches), "N", "only the dispatch with this ID; may be repeated",
     0},
    {"max-size", CLI_SIZE, AT(max_size), "BYTES",
     "limit on the data loaded into memory (default 4G)", 0},
    {0}};

const struct cli_option cli_profile_selection_table[] = {
    {"kernel", CLI_LIST, AT(kernels), "GLOB",
     "only the kernels whose signature or function name matches; may be repeated", 0},
    {"counter", CLI_LIST, AT(counters), "GLOB", "only these counters or metrics; may be repeated",
     0},
    {"metric", CLI_LIST, AT(metrics), "NAME=FORMULA",
     "add a user-defined metric, or a built-in metric by NAME alone; may be repeated", 0},
    {0}};

static const char *const pass_file_globs[] = {"*counter_collection.csv", "*results.db",
                                              "*results.json", "*pmc_perf.csv", nullptr};

static struct pm4k_plan *build_plan(struct cli *cli, const struct cli_profile_options *options,
                                    const struct pm4k_chip *chip)
{
    struct pm4k_plan *plan = nullptr;
    struct pm4k_error error;
    if (options->streams.count) {
        if (cli_check_status_strict(cli,
                                    pm4k_recover_result_plan(options->streams.items,
                                                             options->streams.count, chip, &plan,
                                                             &error),
                                    nullptr, &error) &&
            pm4k_plan_names_need_chip(plan))
            cli_print_with_hint(cli, nullptr,
                                "the streams match several chips, whose event names differ",
                                PM4K_HINT_CHIP);
        return plan;
    }
    struct pm4k_config *config = cli_read_config(cli, options->config, options->chip, nullptr);
    if (config && config->setup.kind == PM4K_KIND_UNSET)
        config->setup.kind = PM4K_KIND_PMC;
    if (config && config->next)
        cli_fail(cli, "%s has several passes; specify the plan.yaml of one pass", options->config);
    else if (config)
        cli_check_status_strict(cli, pm4k_config_plan(config, PM4K_BUILDER_UNSET, &plan, &error),
                                options->config, &error);
    pm4k_config_free(config);
    return plan;
}

static bool read_file(struct cli *cli, const struct cli_profile_options *options, const char *path,
                      struct pm4k_totals *totals)
{
    PM4K_CLEANUP(pm4k_input_free) struct pm4k_input *input = nullptr;
    PM4K_CLEANUP(pm4k_plan_free) struct pm4k_plan *plan = nullptr;
    struct pm4k_error error;
    return cli_check_input_path(cli, path) &&
           cli_check_status_strict(cli, pm4k_input_open(path, &input, &error), path, &error) &&
           (!(options->config || options->streams.count) ||
            (plan = build_plan(cli, options, totals->chip))) &&
           cli_check_status_strict(cli, pm4k_totals_add_pass(totals, input, plan, &error), nullptr,
                                   &error);
}

/* rocprofv3 can write one pass in several formats, so only the first format found is read. */
static bool read_directory(struct cli *cli, const struct cli_profile_options *options,
                           const char *path, struct pm4k_totals *totals)
{
    [[gnu::cleanup(pm4k_directory_listing_release)]] struct pm4k_directory_listing listing = {};
    struct pm4k_error error;
    bool has_pass = false;
    if (!cli_check_status_strict(cli, pm4k_directory_list(path, true, &listing, &error), nullptr,
                                 &error))
        return false;
    for (const char *const *glob = pass_file_globs; *glob && !has_pass; glob++) {
        for (size_t i = 0; i < listing.count; i++) {
            if (!pm4k_glob_matches(*glob, listing.items[i].name))
                continue;
            if (!read_file(cli, options, listing.items[i].path, totals))
                return false;
            has_pass = true;
        }
    }
    if (!has_pass)
        cli_fail(cli, "%s: the directory has no profiler output; for SPM samples, use spm-dump",
                 path);
    return has_pass;
}

bool cli_read_run(struct cli *cli, const struct cli_profile_options *options,
                  const char *const *paths, size_t count, struct cli_run *run)
{
    struct pm4k_error error;
    run->dispatches = calloc(options->dispatches.count + 1, sizeof *run->dispatches);
    if (!run->dispatches || (options->config && options->streams.count)) {
        cli_fail(cli, run->dispatches ? "--config conflicts with --pm4" : "out of memory");
        return false;
    }
    for (size_t i = 0; i < options->dispatches.count; i++) {
        if (!pm4k_parse_uint64(options->dispatches.items[i], &run->dispatches[i])) {
            cli_fail(cli, "--dispatch expects a number, not '%s'", options->dispatches.items[i]);
            return false;
        }
    }
    const struct pm4k_totals_options converted = {options->chip,
                                                  options->max_size.value,
                                                  options->groups_by_dispatch,
                                                  options->kernels.items,
                                                  options->kernels.count,
                                                  run->dispatches,
                                                  options->dispatches.count,
                                                  options->counters.items,
                                                  options->counters.count,
                                                  options->metrics.items,
                                                  options->metrics.count};
    if (!cli_check_status_strict(cli, pm4k_totals_new(&converted, &run->totals, &error), nullptr,
                                 &error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!(pm4k_is_directory(paths[i]) ? read_directory : read_file)(cli, options, paths[i],
                                                                        run->totals))
            return false;
    if (!cli_check_status_strict(cli, pm4k_totals_finish(run->totals, &error), nullptr, &error) ||
        !cli_check_status_strict(cli, pm4k_columns_init(&run->columns, run->totals, &error),
                                 run->totals->name, &error))
        return false;
    cli_print_diagnostics(cli, nullptr, &run->totals->diagnostics);
    return true;
}

void cli_release_run(struct cli_run *run)
{
    pm4k_columns_release(&run->columns);
    pm4k_totals_free(run->totals);
    free(run->dispatches);
}
