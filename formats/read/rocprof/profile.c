/* The names that the profile readers share. */
#include "profile.h"

#include "formats/base/error.h"

static enum pm4k_status check_size(const struct pm4k_profile *profile, struct pm4k_error *error)
{
    if (profile->counters.count > PM4K_MAX_SERIES)
        return pm4k_fail(error, PM4K_ERR_LIMIT, "the counter count exceeds the limit of %u",
                         PM4K_MAX_SERIES);
    if (profile->counters.byte_count + profile->kernels.byte_count > profile->max_size)
        return pm4k_fail_max_size(error, profile->max_size);
    return PM4K_OK;
}

enum pm4k_status pm4k_profile_add_counter(struct pm4k_profile *profile, const char *name,
                                          size_t length, const char *expression, uint32_t *index,
                                          struct pm4k_error *error)
{
    if (!pm4k_vector_reserve(&profile->expressions, 1) ||
        !pm4k_name_table_intern(&profile->counters, name, length, index))
        return pm4k_fail_memory(error);
    if (*index == profile->expressions.count)
        profile->expressions.items[profile->expressions.count++] = nullptr;
    char **stored = &profile->expressions.items[*index];
    if (expression && *expression && !*stored && !(*stored = strdup(expression)))
        return pm4k_fail_memory(error);
    return check_size(profile, error);
}

enum pm4k_status pm4k_profile_add_kernel(struct pm4k_profile *profile, const char *name,
                                         size_t length, uint32_t *index, struct pm4k_error *error)
{
    *index = PM4K_NO_KERNEL;
    if (length && !pm4k_name_table_intern(&profile->kernels, name, length, index))
        return pm4k_fail_memory(error);
    return check_size(profile, error);
}

void pm4k_profile_release(struct pm4k_profile *profile)
{
    for (size_t i = 0; i < profile->expressions.count; i++)
        free(profile->expressions.items[i]);
    free(profile->expressions.items);
    pm4k_name_table_release(&profile->kernels);
    pm4k_name_table_release(&profile->counters);
}

enum pm4k_status pm4k_fail_profile_kind(bool reads_samples, struct pm4k_error *error)
{
    return pm4k_fail(
        error, PM4K_ERR_FORMAT, "%s",
        reads_samples ? "contains counter totals (PMC), not SPM samples; use pmc-dump or pmc-diff"
                      : "contains SPM samples, not counter totals; use spm-dump or spm-diff");
}
