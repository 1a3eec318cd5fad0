/* Runs a recovery over a whole capture, and collects or selects its plans. */
#include "plans.h"

#include "formats/base/error.h"
#include "recovery.h"

#include <pm4kit/decode/walker.h>

#include <inttypes.h>
#include <string.h>

constexpr uint32_t CONTEXT_BASE = 0xA000;
constexpr size_t MAX_PLAN_LIST_BYTES = 1 << 30;

static enum pm4k_status forward_plan(void *context, struct pm4k_plan *plan,
                                     struct pm4k_error *error)
{
    const struct pm4k_plan_callback *callback = context;
    const struct pm4k_packet_ref start = plan->execution->start;
    return callback->on_plan(callback->context, plan, start.buffer, start.offset, error);
}

static enum pm4k_status apply_batches(struct recovery *recovery, struct pm4k_batch_source source,
                                      struct pm4k_error *error)
{
    for (struct pm4k_batch batch; source.next(source.context, &batch);) {
        for (size_t i = 0; i < batch.count; i++)
            if (batch.packets[i].op->register_base != CONTEXT_BASE)
                pm4k_recovery_apply_packet(recovery, &batch.packets[i]);
        if (batch.is_last)
            pm4k_recovery_end_buffer(recovery, batch.buffer);
    }
    return pm4k_recovery_finish(recovery, error);
}

enum pm4k_status pm4k_recover_each_plan(const struct pm4k_capture *capture,
                                        const struct pm4k_batch_source *source,
                                        struct pm4k_plan_callback callback,
                                        struct pm4k_error *error)
{
    struct recovery *recovery;
    struct pm4k_walker *walker = nullptr;
    PM4K_TRY(pm4k_recovery_new(
        capture, (struct recovery_listener){.on_plan = forward_plan, .context = &callback},
        &recovery, error));
    enum pm4k_status status =
        source ? PM4K_OK : pm4k_walker_new(capture, PM4K_WALK_EXECUTION, &walker, error);
    if (status == PM4K_OK)
        status = apply_batches(recovery, source ? *source : pm4k_walker_get_source(walker), error);
    if (status == PM4K_OK && walker)
        status = pm4k_walker_get_status(walker, error);
    pm4k_walker_free(walker);
    pm4k_recovery_free(recovery);
    return status;
}

struct plan_list {
    struct pm4k_plan **end;
    size_t bytes;
};

static enum pm4k_status append_plan(void *context, struct pm4k_plan *plan, uint32_t,
                                    uint64_t offset, struct pm4k_error *error)
{
    constexpr size_t ESTIMATED_NOTE_BYTES = 512;
    struct plan_list *plan_list = context;
    *plan_list->end = plan;
    plan_list->end = &plan->next;
    plan_list->bytes +=
        sizeof *plan + ESTIMATED_NOTE_BYTES +
        plan->counter_capacity * (sizeof *plan->counters + sizeof(struct counter_origin)) +
        plan->result_capacity * (sizeof *plan->results + sizeof(struct result_origin)) +
        plan->execution->deviation_count * sizeof(struct deviation);
    if (plan_list->bytes > MAX_PLAN_LIST_BYTES)
        return pm4k_fail_with_hint(
            error, PM4K_ERR_LIMIT, PM4K_HINT_INPUT_RANGE,
            "the counter setups up to dword %" PRIu64 " exceed the limit of 1 GiB", offset);
    return PM4K_OK;
}

static enum pm4k_status free_plans_on_failure(enum pm4k_status status, struct pm4k_plan **plans)
{
    if (status != PM4K_OK) {
        pm4k_plan_free(*plans);
        *plans = nullptr;
    }
    return status;
}

enum pm4k_status pm4k_recover_plans(const struct pm4k_capture *capture,
                                    const struct pm4k_batch_source *source,
                                    struct pm4k_plan **plans, struct pm4k_error *error)
{
    struct plan_list plan_list = {plans, 0};
    *plans = nullptr;
    return free_plans_on_failure(
        pm4k_recover_each_plan(capture, source,
                               (struct pm4k_plan_callback){append_plan, &plan_list}, error),
        plans);
}

static bool have_same_samples(const struct pm4k_plan *a, const struct pm4k_plan *b)
{
    if (a->counter_count != b->counter_count ||
        memcmp(&a->lines, &b->lines, sizeof a->lines) != 0 ||
        a->setup.values[PM4K_SET_SAMPLE_INTERVAL] != b->setup.values[PM4K_SET_SAMPLE_INTERVAL])
        return false;
    for (size_t i = 0; i < a->counter_count; i++) {
        const struct pm4k_counter *left = &a->counters[i];
        const struct pm4k_counter *right = &b->counters[i];
        if (left->block != right->block || left->event != right->event ||
            left->position != right->position || left->depth != right->depth ||
            memcmp(&left->unit, &right->unit, sizeof left->unit) != 0)
            return false;
    }
    return true;
}

struct spm_selection {
    struct pm4k_plan **plan;
    uint64_t first_offset;
    bool has_pmc;
};

static enum pm4k_status select_spm_plan(void *context, struct pm4k_plan *plan, uint32_t buffer,
                                        uint64_t offset, struct pm4k_error *error)
{
    struct spm_selection *spm_selection = context;
    bool is_spm = plan->setup.kind == PM4K_KIND_SPM;
    spm_selection->has_pmc |= !is_spm;
    if (is_spm && !*spm_selection->plan) {
        *spm_selection->plan = plan;
        spm_selection->first_offset = offset;
        return PM4K_OK;
    }
    bool differs = is_spm && !have_same_samples(*spm_selection->plan, plan);
    pm4k_plan_free(plan);
    if (differs)
        return pm4k_fail_with_hint(error, PM4K_ERR_AMBIGUOUS, PM4K_HINT_CONFIG,
                                   "the stream starts one SPM setup at dword %" PRIu64
                                   " and a different one at dword %" PRIu64
                                   " of buffer %u, so the layout of the samples is ambiguous",
                                   spm_selection->first_offset, offset, buffer);
    return PM4K_OK;
}

enum pm4k_status pm4k_recover_spm_plan(const struct pm4k_capture *capture,
                                       const struct pm4k_batch_source *source,
                                       struct pm4k_plan **plan, struct pm4k_error *error)
{
    struct spm_selection spm_selection = {.plan = plan};
    *plan = nullptr;
    PM4K_TRY(free_plans_on_failure(
        pm4k_recover_each_plan(capture, source,
                               (struct pm4k_plan_callback){select_spm_plan, &spm_selection}, error),
        plan));
    if (*plan)
        return PM4K_OK;
    return pm4k_fail(error, PM4K_ERR_INVALID,
                     "decoded for %s, the stream sets up %s; expected the stream that starts SPM",
                     capture->gpu.chip->name,
                     spm_selection.has_pmc ? "PMC counters, which produce no samples"
                                           : "no counters");
}
