/* A config: the counters and options that a user requests. The planner turns it into a plan. */
#ifndef PM4KIT_CONFIG_H
#define PM4KIT_CONFIG_H

#include <pm4kit/diagnostic.h>
#include <pm4kit/plan.h>

#include <string.h>

PM4K_BEGIN_API

enum { PM4K_MAX_REQUESTS = 16384 };

/* A position in a config file, counted from 1. Line 0 means that there is no file. */
struct pm4k_config_place {
    uint32_t line;
    uint32_t column;
};

/* One event on one or more units. */
struct pm4k_request {
    const struct pm4k_block *block;
    const char *metric;    /* constant name of the metric that requires it, or NULL */
    struct pm4k_unit unit; /* PM4K_ALL selects every unit of that level */
    int16_t last_instance; /* end of the range that starts at unit.instance */
    int16_t slot;          /* -1 selects the first free slot */
    int32_t position;      /* sample position from a stored plan, or -1 */
    uint32_t event;
    uint8_t depth;       /* bits per SPM sample: 16, 32, or 0 for the builder's default */
    bool is_accumulator; /* sums the previous request of its block, and takes the next slot */
    bool allows_merge;   /* an existing counter of the same event satisfies it */
    struct pm4k_config_place location;
};

struct pm4k_config {
    struct pm4k_setup setup;
    struct pm4k_config_place option_locations[PM4K_SETUP_KEY_COUNT];
    struct pm4k_request *requests;
    size_t request_count;
    size_t request_capacity;
    struct pm4k_diagnostics diagnostics; /* notes about input that has no effect */
    bool has_presets;                    /* the counters may need several passes */
    pm4k_chip_set candidate_chips;       /* if not 0, the chip is one of these, and not known */
    struct pm4k_topology product;        /* default topology; zero for that of the chip */
    bool has_results;                    /* the config is a stored PMC plan */
    struct pm4k_config *next;            /* the next pass; owned */
};

/* Returns NULL if allocation fails. With PM4K_KIND_UNSET, the planner selects the kind. */
struct pm4k_config *pm4k_config_new(const struct pm4k_chip *chip, enum pm4k_kind kind);

/* Frees `config` and the configs linked to it. */
void pm4k_config_free(struct pm4k_config *config);

/* Returns a request for `event` on every unit of `block`, in any slot. */
static inline struct pm4k_request pm4k_request_make(const struct pm4k_block *block, uint32_t event)
{
    struct pm4k_request request;
    memset(&request, 0, sizeof request);
    request.block = block;
    request.unit.se = request.unit.sa = request.unit.wgp = request.unit.instance = PM4K_ALL;
    request.last_instance = PM4K_ALL;
    request.slot = -1;
    request.position = -1;
    request.event = event;
    return request;
}

/* Appends a copy of `request`. */
enum pm4k_status pm4k_config_add(struct pm4k_config *config, const struct pm4k_request *request,
                                 struct pm4k_error *error);

/* Appends events and the inputs of metrics. `names` is a list separated by whitespace, commas or
 * semicolons. Each item is NAME or BLOCK:number, in any case, optionally followed by instances such
 * as [3], [0-3] or [0,2]. For SPM, a metric selects its streamable formula. After a failure, the
 * requests are unchanged. */
enum pm4k_status pm4k_config_add_named(struct pm4k_config *config, const char *names,
                                       struct pm4k_config_place location, struct pm4k_error *error);

/* Appends the counters of the preset `name`: cache, bandwidth, occupancy or instructions. Omits
 * those that the chip lacks or the kind cannot count, and fails if none remains. */
enum pm4k_status pm4k_config_add_preset(struct pm4k_config *config, const char *name,
                                        struct pm4k_config_place location,
                                        struct pm4k_error *error);

PM4K_END_API

#endif
