/* Recovers the counter setups of two inputs, and prints their differences. */
#include "counter_diff.h"

#include "config_file.h"
#include "decode/diff/comparison.h"
#include "decode/recover/descriptor.h"
#include "decode/recover/program.h"
#include "decode/report/coverage.h"
#include "walk.h"

#include <pm4kit/decode/recover.h>

#include <limits.h>
#include <stdio.h>
#include <string.h>

struct listing {
    struct cli_counter_diff *diff;
    struct pm4k_plan_report report;
};

static void list_difference(void *context, const struct pm4k_plan_difference *difference)
{
    struct listing *listing = context;
    struct pm4k_diff_totals *totals = listing->diff->totals;
    const bool is_unmatched = difference->change == PM4K_PLAN_UNMATCHED_SETUP ||
                              difference->change == PM4K_PLAN_UNMATCHED_EVENT;
    ++*(!is_unmatched      ? &totals->changed_count
        : difference->side ? &totals->added_count
                           : &totals->removed_count);
    if (!listing->diff->output->is_summary_only)
        pm4k_write_plan_difference(&listing->report, difference, listing->diff->output->format);
}

static struct listing make_listing(struct cli_counter_diff *diff, const char *a_name,
                                   const char *b_name)
{
    return (struct listing){
        diff, {.output = diff->output->output, .names = {a_name, b_name}, .file = diff->file}};
}

struct recovery_job {
    struct cli_walk walk;
    struct pm4k_plan *plans;
    enum pm4k_status status;
    struct pm4k_error error;
};

static void *run_recovery(void *context)
{
    struct recovery_job *job = context;
    const struct pm4k_batch_source source = cli_walk_get_source(&job->walk);
    job->status = pm4k_recover_plans(job->walk.capture, &source, &job->plans, &job->error);
    return nullptr;
}

static bool finish_recovery(struct cli_counter_diff *diff, struct recovery_job *job, int side)
{
    const char *name = job->walk.capture->name;
    const bool is_done = cli_check_status(diff->cli, job->status, name, &job->error);
    diff->totals->decode_error_counts[side] += job->walk.error_count;
    pm4k_coverage_add(&diff->totals->coverages[side], cli_walk_get_source(&job->walk).coverage);
    cli_walk_end(&job->walk);
    const struct pm4k_plan *plan = job->plans;
    while (plan && !plan->has_errors)
        plan = plan->next;
    if (plan)
        cli_print_message(diff->cli, "%s: a counter setup has errors; pm4-validate lists them",
                          name);
    diff->has_setups |= job->plans != nullptr;
    return is_done;
}

bool cli_diff_counters(struct cli_counter_diff *diff, struct pm4k_capture *const captures[2])
{
    struct recovery_job jobs[2] = {};
    if (!cli_walk_begin(&jobs[0].walk, diff->cli, captures[0], PM4K_WALK_EXECUTION))
        return false;
    if (!cli_walk_begin(&jobs[1].walk, diff->cli, captures[1], PM4K_WALK_EXECUTION)) {
        cli_walk_end(&jobs[0].walk);
        return false;
    }
    jobs[1].walk.is_concurrent = true;
    pm4k_run_job_pair(run_recovery, &jobs[0], &jobs[1], diff->cli->thread_count);
    bool is_done = finish_recovery(diff, &jobs[0], 0);
    is_done &= finish_recovery(diff, &jobs[1], 1);

    struct pm4k_error error;
    struct pm4k_diff_totals *totals = diff->totals;
    struct listing listing = make_listing(diff, captures[0]->name, captures[1]->name);
    struct pm4k_plan_comparison comparison = {.report = list_difference, .context = &listing};
    is_done = is_done &&
              cli_check_status(
                  diff->cli, pm4k_plans_compare(jobs[0].plans, jobs[1].plans, &comparison, &error),
                  nullptr, &error);
    for (int side = 0; side < 2; side++) {
        pm4k_plan_free(jobs[side].plans);
        totals->compared_counts[side] += comparison.counter_counts[side];
    }
    totals->ignored_counts[PM4K_IGNORED_LAYOUT] += comparison.layout_change_count;
    return is_done;
}

/* `entry_counts` is null, or is increased by the entry count of each side. */
static bool compare_descriptors(struct cli_counter_diff *diff,
                                const struct pm4k_descriptor descriptors[2], uint64_t *entry_counts)
{
    struct pm4k_error error;
    struct listing listing = make_listing(diff, descriptors[0].name, descriptors[1].name);
    struct pm4k_plan_comparison comparison = {.report = list_difference, .context = &listing};
    const enum pm4k_status status = pm4k_descriptors_compare(descriptors, &comparison, &error);
    for (int side = 0; entry_counts && side < 2; side++)
        entry_counts[side] += comparison.counter_counts[side];
    return cli_check_status_strict(diff->cli, status, nullptr, &error);
}

bool cli_diff_descriptors(struct cli_counter_diff *diff, const char *const paths[2])
{
    struct pm4k_error error;
    [[gnu::cleanup(pm4k_counter_program_release)]] struct pm4k_counter_program program = {};
    diff->has_setups = true;
    for (int side = 0; side < 2; side++)
        if (!cli_check_status_strict(
                diff->cli, pm4k_counter_program_add_descriptor(&program, paths[side], &error),
                nullptr, &error))
            return false;
    return compare_descriptors(diff, program.descriptors.items, diff->totals->compared_counts);
}

/* The chip is that of plan.yaml, unless an option specifies it. */
static struct pm4k_capture *read_program(struct cli *cli, struct cli_capture_options options,
                                         const char *path, struct pm4k_counter_program *program)
{
    struct pm4k_error error;
    char directory[PATH_MAX];
    snprintf(directory, sizeof directory, "%.*s", (int)(basename(path) - path), path);
    if (!cli_check_status_strict(
            cli, pm4k_counter_program_add_directory(program, directory, false, &error), nullptr,
            &error))
        return nullptr;
    if (!options.chip && program->plan_paths.count) {
        struct pm4k_config *config =
            cli_read_config(cli, program->plan_paths.items[0], nullptr, nullptr);
        if (!config)
            return nullptr;
        options.chip = config->candidate_chips ? nullptr : config->setup.chip->name;
        pm4k_config_free(config);
    }
    struct pm4k_capture *capture =
        cli_read_files(cli, &options, (const char *const *)program->stream_paths.items,
                       program->stream_paths.count);
    if (capture && cli_finalize_capture(cli, &options, capture, true))
        return capture;
    pm4k_capture_free(capture);
    return nullptr;
}

bool cli_diff_programs(struct cli_counter_diff *diff, const struct cli_capture_options options[2],
                       const char *const paths[2])
{
    const struct pm4k_diff_totals before = *diff->totals;
    struct pm4k_counter_program programs[2] = {};
    struct pm4k_capture *captures[2] = {};
    struct pm4k_descriptor descriptors[2] = {};
    bool is_done = true;
    for (int side = 0; is_done && side < 2; side++) {
        captures[side] = read_program(diff->cli, options[side], paths[side], &programs[side]);
        is_done = captures[side] != nullptr;
        if (programs[side].descriptors.count)
            descriptors[side] = programs[side].descriptors.items[0];
    }
    is_done = is_done && cli_diff_counters(diff, captures);
    /* Programs that count the same in different layouts are equal, and so are their descriptors. */
    const bool differs_only_in_layout = pm4k_diff_count(diff->totals) == pm4k_diff_count(&before) &&
                                        diff->totals->ignored_counts[PM4K_IGNORED_LAYOUT] >
                                            before.ignored_counts[PM4K_IGNORED_LAYOUT];
    if (is_done && descriptors[0].bytes && descriptors[1].bytes && !differs_only_in_layout)
        is_done = compare_descriptors(diff, descriptors, nullptr);
    for (int side = 0; side < 2; side++) {
        pm4k_capture_free(captures[side]);
        pm4k_counter_program_release(&programs[side]);
    }
    return is_done;
}
