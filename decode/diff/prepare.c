/* Loads two captures and infers a common chip and engine for them. */
#include "comparison.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/tables/engines.h"

struct preparation {
    struct pm4k_capture *capture;
    uint64_t limit;
    struct pm4k_error error;
};

static void *load_and_infer(void *argument)
{
    struct preparation *job = argument;
    if (pm4k_capture_load_all(job->capture, job->limit, &job->error) == PM4K_OK)
        /* The caller reads the status from `job->error`. */
        (void)pm4k_capture_infer(job->capture, &job->error);
    return nullptr;
}

static bool is_candidate_chip(const struct pm4k_gpu *gpu, const struct pm4k_chip *chip)
{
    return gpu->chip == chip || (gpu->chip_inferred && gpu->candidate_chips & chip->members);
}

/* A small change can alter the inferred chip, which would cause false differences in names. */
static void select_common_chip(struct pm4k_gpu *a, struct pm4k_gpu *b)
{
    const struct pm4k_chip *candidates[2 + PM4K_GENERATION_COUNT] = {pm4k_min(a->chip, b->chip),
                                                                     pm4k_max(a->chip, b->chip)};
    for (unsigned generation = 0; generation < PM4K_GENERATION_COUNT; generation++)
        candidates[2 + generation] = pm4k_chip_get_generation(generation);
    for (size_t i = 0; i < PM4K_COUNT(candidates); i++) {
        if (is_candidate_chip(a, candidates[i]) && is_candidate_chip(b, candidates[i])) {
            pm4k_chip_set common_chips = a->candidate_chips & b->candidate_chips;
            a->chip = b->chip = candidates[i];
            a->candidate_chips =
                a->chip_inferred && common_chips ? common_chips : a->candidate_chips;
            b->candidate_chips =
                b->chip_inferred && common_chips ? common_chips : b->candidate_chips;
            return;
        }
    }
}

/* An inferred IP version follows the common chip, if that chip is all that the capture shows. */
static void match_ip_versions(struct pm4k_gpu *gpu, const struct pm4k_gpu *other)
{
    const struct pm4k_packet_set *set = pm4k_gpu_get_packet_set(gpu);
    if (set && gpu->ip_version_inferred && gpu->chip == other->chip &&
        set->generation != gpu->chip->generation)
        gpu->ip_versions[gpu->engine] = other->ip_versions[gpu->engine];
}

/* The compute engine is inferred only from the absence of graphics packets. */
static void promote_to_graphics(struct pm4k_capture *capture, const struct pm4k_capture *other)
{
    if (!capture->gpu.engine_inferred || capture->gpu.engine != PM4K_ENGINE_COMPUTE ||
        other->gpu.engine != PM4K_ENGINE_GFX || capture->gpu.chip != other->gpu.chip)
        return;
    capture->gpu.engine = PM4K_ENGINE_GFX;
    for (size_t i = 0; i < capture->buffer_count; i++)
        if (capture->buffers[i]->engine_inferred &&
            pm4k_engine_uses_pm4(capture->buffers[i]->engine))
            capture->buffers[i]->engine = PM4K_ENGINE_GFX;
}

static bool is_streamed(const struct pm4k_capture *capture)
{
    return capture->buffer_count && capture->buffers[0]->stream.read;
}

enum pm4k_status pm4k_diff_prepare(struct pm4k_capture *const captures[2], const uint64_t limits[2],
                                   unsigned threads, struct pm4k_error *error)
{
    struct preparation jobs[] = {{.capture = captures[A], .limit = limits[A]},
                                 {.capture = captures[B], .limit = limits[B]}};
    pm4k_run_job_pair(load_and_infer, &jobs[A], &jobs[B], is_streamed(captures[B]) ? threads : 1);
    for (int side = A; side <= B; side++)
        if (jobs[side].error.status != PM4K_OK)
            return pm4k_fail_with_hint(error, jobs[side].error.status, jobs[side].error.hint,
                                       "%s: %s", captures[side]->name, jobs[side].error.message);
    select_common_chip(&captures[A]->gpu, &captures[B]->gpu);
    match_ip_versions(&captures[A]->gpu, &captures[B]->gpu);
    match_ip_versions(&captures[B]->gpu, &captures[A]->gpu);
    promote_to_graphics(captures[A], captures[B]);
    promote_to_graphics(captures[B], captures[A]);
    return PM4K_OK;
}
