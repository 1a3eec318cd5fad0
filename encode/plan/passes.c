/* Partitions requests into passes by first fit. Instance ranges are sorted by their first instance,
 * which makes first fit optimal for them (interval graph colouring). */
#include "formats/model/counters/plan.h"
#include "planning.h"

#include <stdlib.h>

constexpr int MAX_PASSES = 256;

/* Consecutive requests that are assigned to the same pass. */
struct request_group {
    uint32_t first;
    uint32_t count;
    int rank;
};

struct scheduler {
    const struct pm4k_config *config;
    struct pm4k_setup setup;
    struct request_group *groups;
    struct slots *passes;
    size_t pass_count;
    uint8_t *pass_indices; /* indexed by request */
};

static bool is_same_metric(const struct pm4k_request *a, const struct pm4k_request *b)
{
    return a->metric && a->metric == b->metric;
}

static int compare_groups(const void *a, const void *b)
{
    const struct request_group *left_group = a;
    const struct request_group *right_group = b;
    if (left_group->rank != right_group->rank)
        return left_group->rank - right_group->rank;
    return left_group->first < right_group->first ? -1 : 1;
}

/* Sorts requests with explicit slots first, then metrics by descending size, then requests that
 * need several slots, then the others. */
static size_t build_groups(struct scheduler *scheduler, bool groups_metrics)
{
    const struct pm4k_request *requests = scheduler->config->requests;
    size_t count = 0;
    for (uint32_t i = 0; i < scheduler->config->request_count; i++) {
        if (groups_metrics && i > 0 && is_same_metric(&requests[i - 1], &requests[i])) {
            struct request_group *request_group = &scheduler->groups[count - 1];
            request_group->rank = -(int)++request_group->count;
        } else {
            int rank = requests[i].unit.instance;
            if (requests[i].slot >= 0)
                rank = -PM4K_MAX_REQUESTS;
            else if (requests[i].depth == 32 ||
                     pm4k_find_accumulator(scheduler->config, &requests[i]))
                rank = PM4K_ALL - 1;
            scheduler->groups[count++] = (struct request_group){i, 1, rank};
        }
    }
    qsort(scheduler->groups, count, sizeof *scheduler->groups, compare_groups);
    return count;
}

static enum pm4k_status try_add_to_pass(struct scheduler *scheduler,
                                        struct request_group request_group, size_t pass,
                                        struct pm4k_error *error)
{
    struct slots *slots = &scheduler->passes[pass];
    size_t initial_count = slots->plan->counter_count;
    enum pm4k_status status = PM4K_OK;
    for (uint32_t i = request_group.first;
         status == PM4K_OK && i < request_group.first + request_group.count; i++) {
        status = pm4k_slots_allocate(slots, &scheduler->config->requests[i], error);
        scheduler->pass_indices[i] = (uint8_t)pass;
    }
    if (status == PM4K_OK)
        status = pm4k_count_lines(slots, &slots->plan->lines, error);
    if (status != PM4K_OK)
        pm4k_slots_roll_back(slots, initial_count);
    return status;
}

/* Returns the pass that needs the fewest new counters for `group`, because metrics share inputs.
 * Returns `pass_count` if no pass has capacity, and SIZE_MAX if an allocation fails. */
static size_t find_best_pass(struct scheduler *scheduler, struct request_group request_group)
{
    size_t best = scheduler->pass_count;
    size_t min_added_count = SIZE_MAX;
    for (size_t pass = 0; pass < scheduler->pass_count; pass++) {
        struct slots *slots = &scheduler->passes[pass];
        size_t initial_count = slots->plan->counter_count;
        enum pm4k_status status = try_add_to_pass(scheduler, request_group, pass, nullptr);
        if (status == PM4K_ERR_MEMORY)
            return SIZE_MAX;
        if (status != PM4K_OK)
            continue;
        size_t added_count = slots->plan->counter_count - initial_count;
        pm4k_slots_roll_back(slots, initial_count);
        if (added_count == 0 || !scheduler->config->requests[request_group.first].allows_merge)
            return pass;
        if (best == scheduler->pass_count ||
            (request_group.count > 1 && added_count < min_added_count)) {
            best = pass;
            min_added_count = added_count;
        }
    }
    return best;
}

static enum pm4k_status assign_group(struct scheduler *scheduler,
                                     struct request_group request_group, struct pm4k_error *error)
{
    size_t pass = find_best_pass(scheduler, request_group);
    if (pass == SIZE_MAX)
        return pm4k_fail_memory(error);
    if (pass == MAX_PASSES)
        return pm4k_fail(error, PM4K_ERR_INVALID, "these counters need more than %d passes",
                         MAX_PASSES);
    if (pass == scheduler->pass_count) {
        struct pm4k_plan *plan = pm4k_plan_new(scheduler->setup.chip, scheduler->setup.kind);
        if (!plan)
            return pm4k_fail_memory(error);
        plan->setup = scheduler->setup;
        pm4k_slots_init(&scheduler->passes[scheduler->pass_count++], plan, scheduler->config);
    }
    return try_add_to_pass(scheduler, request_group, pass, error);
}

static void free_passes(struct scheduler *scheduler)
{
    while (scheduler->pass_count) {
        struct slots *slots = &scheduler->passes[--scheduler->pass_count];
        pm4k_slots_release(slots);
        pm4k_plan_free(slots->plan);
    }
}

static enum pm4k_status assign_all_groups(struct scheduler *scheduler, bool groups_metrics,
                                          struct pm4k_error *error)
{
    free_passes(scheduler);
    size_t count = build_groups(scheduler, groups_metrics);
    for (size_t i = 0; i < count; i++) {
        struct request_group request_group = scheduler->groups[i];
        enum pm4k_status status = assign_group(scheduler, request_group, error);
        if (status != PM4K_ERR_LIMIT || request_group.count == 1) {
            PM4K_TRY(status);
            continue;
        }
        /* The metric exceeds an empty pass, so its inputs are assigned individually. */
        for (uint32_t index = request_group.first;
             index < request_group.first + request_group.count; index++)
            PM4K_TRY(assign_group(scheduler, (struct request_group){index, 1, 0}, error));
    }
    return PM4K_OK;
}

static enum pm4k_status build_pass_configs(const struct scheduler *scheduler,
                                           enum pm4k_builder builder, struct pm4k_config **link,
                                           struct pm4k_error *error)
{
    const struct pm4k_config *config = scheduler->config;
    for (size_t i = 0; i < config->request_count; i++) {
        const struct pm4k_request *accumulated =
            pm4k_find_accumulated(config, &config->requests[i]);
        if (accumulated)
            scheduler->pass_indices[i] = scheduler->pass_indices[accumulated - config->requests];
    }
    for (size_t pass = 0; pass < scheduler->pass_count; pass++) {
        if (pass > 0 && scheduler->passes[pass].plan->counter_count == 0)
            continue;
        struct pm4k_config *pass_config = *link =
            pm4k_config_new(config->setup.chip, config->setup.kind);
        if (!pass_config)
            return pm4k_fail_memory(error);
        pass_config->setup = config->setup;
        pass_config->product = config->product;
        pass_config->candidate_chips = config->candidate_chips;
        pass_config->has_results = config->has_results;
        link = &pass_config->next;
        for (size_t i = 0; i < config->request_count; i++)
            if (scheduler->pass_indices[i] == pass)
                PM4K_TRY(pm4k_config_add(pass_config, &config->requests[i], error));
        struct pm4k_plan *plan = nullptr;
        PM4K_TRY(pm4k_config_plan(pass_config, builder, &plan, error));
        pm4k_plan_free(plan);
    }
    return PM4K_OK;
}

static enum pm4k_status split_requests(struct scheduler *scheduler, enum pm4k_builder builder,
                                       struct pm4k_config **passes, struct pm4k_error *error)
{
    PM4K_TRY(pm4k_resolve_setup(scheduler->config, builder, &scheduler->setup, error));
    PM4K_TRY(assign_all_groups(scheduler, false, error));
    size_t min_pass_count = scheduler->pass_count;
    enum pm4k_status status = assign_all_groups(scheduler, true, error);
    if (status == PM4K_ERR_MEMORY)
        return status;
    if (status != PM4K_OK || scheduler->pass_count > min_pass_count)
        PM4K_TRY(assign_all_groups(scheduler, false, error));
    return build_pass_configs(scheduler, builder, passes, error);
}

enum pm4k_status pm4k_config_split(const struct pm4k_config *config, enum pm4k_builder builder,
                                   struct pm4k_config **passes, struct pm4k_error *error)
{
    *passes = nullptr;
    if (config->request_count == 0)
        return pm4k_fail(error, PM4K_ERR_INVALID, "the config has no counters");
    struct scheduler scheduler = {
        .config = config,
        .groups = calloc(config->request_count, sizeof *scheduler.groups),
        .passes = calloc(MAX_PASSES, sizeof *scheduler.passes),
        .pass_indices = calloc(config->request_count, sizeof *scheduler.pass_indices)};
    enum pm4k_status status = scheduler.groups && scheduler.passes && scheduler.pass_indices
                                  ? split_requests(&scheduler, builder, passes, error)
                                  : pm4k_fail_memory(error);
    free_passes(&scheduler);
    free(scheduler.groups);
    free(scheduler.passes);
    free(scheduler.pass_indices);
    if (status != PM4K_OK) {
        pm4k_config_free(*passes);
        *passes = nullptr;
    }
    return status;
}
