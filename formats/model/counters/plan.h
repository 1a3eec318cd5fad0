/* Builds plans, and names their kinds, builders, options and events. */
#ifndef PM4KIT_FORMATS_MODEL_COUNTERS_PLAN_H
#define PM4KIT_FORMATS_MODEL_COUNTERS_PLAN_H

#include "formats/base/cleanup.h"

#include <pm4kit/plan.h>
#include <pm4kit/write/output.h>

PM4K_DEFINE_CLEANUP(struct pm4k_plan, pm4k_plan_free)

/* Return the name in a config, such as "spm" or "radv", or null if the value is unset. */
const char *pm4k_kind_get_name(enum pm4k_kind kind);
const char *pm4k_builder_get_name(enum pm4k_builder builder);

/* Ignore case. Return the unset value for null or an unknown name. */
enum pm4k_kind pm4k_kind_find(const char *name);
enum pm4k_builder pm4k_builder_find(const char *name);

enum pm4k_option_type : uint8_t {
    PM4K_OPTION_NUMBER,
    PM4K_OPTION_BOOL,
    PM4K_OPTION_ADDRESS,
    PM4K_OPTION_ENGINE
};

struct pm4k_option_info {
    char key[20];
    bool is_topology; /* the key belongs under `topology`, not `options` */
    enum pm4k_option_type type;
};

const struct pm4k_option_info *pm4k_option_get_info(enum pm4k_setup_key key);

/* Returns null if allocation fails. */
struct pm4k_plan *pm4k_plan_new(const struct pm4k_chip *chip, enum pm4k_kind kind);

static inline size_t pm4k_plan_list_count(const struct pm4k_plan *plans)
{
    size_t count = 0;
    for (; plans; plans = plans->next)
        count++;
    return count;
}

/* Returns the first chip of `chips`, or its generation if `chips` contains all of that. Returns
 * null if `chips` is 0. */
const struct pm4k_chip *pm4k_chips_get_next(pm4k_chip_set chips);

/* These append a copy of their argument. */
enum pm4k_status pm4k_plan_add_counter(struct pm4k_plan *plan, const struct pm4k_counter *counter,
                                       struct pm4k_error *error);
enum pm4k_status pm4k_plan_add_result(struct pm4k_plan *plan, const struct pm4k_result *result,
                                      struct pm4k_error *error);

/* Appends a diagnostic of severity PM4K_NOTE. */
enum pm4k_status pm4k_plan_add_note(struct pm4k_plan *plan, struct pm4k_error *error,
                                    const char *format, ...) PM4K_PRINTF(3, 4);

/* Returns true if an event has a name on some of the plan's chips, but no name common to all. */
bool pm4k_plan_names_need_chip(const struct pm4k_plan *plan);

constexpr size_t PM4K_LABEL_SIZE = 24;

/* Returns the event's name if all members of `chip` share one, else "BLOCK:number" in `scratch`. */
const char *pm4k_event_format_label(const struct pm4k_chip *chip, const struct pm4k_block *block,
                                    unsigned event, char scratch[PM4K_LABEL_SIZE]);

/* Writes layout.csv: the offset and the source of each PMC result. */
void pm4k_write_plan_results_csv(struct pm4k_output *output, const struct pm4k_plan *plan);

#endif
