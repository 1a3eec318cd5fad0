/* Adds the counters of a preset to a config. */
#include "config.h"
#include "event_code.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/tables/event_tables.h"
#include "plan.h"

#include <string.h>
#include <strings.h>

static enum pm4k_status fail_unknown_preset(const char *name, struct pm4k_error *error)
{
    struct pm4k_suggestion suggestion = {.input_name = name};
    pm4k_error_set(error, PM4K_ERR_INVALID, "unknown preset '%.80s' (expected", name);
    for (size_t i = 0; i < pm4k_event_tables.preset_count; i++) {
        const struct pm4k_preset_entry *entry = &pm4k_event_tables.presets[i];
        if (i && entry->preset == entry[-1].preset)
            continue;
        pm4k_suggestion_add_candidate(&suggestion, pm4k_event_get_text(entry->preset));
        pm4k_error_append(error, "%s %s", i ? "," : "", pm4k_event_get_text(entry->preset));
    }
    pm4k_error_append(error, ")");
    pm4k_suggestion_append_to_error(&suggestion, error);
    return PM4K_ERR_INVALID;
}

static bool is_countable(const struct pm4k_config *config, const struct pm4k_request *request)
{
    const struct pm4k_chip *chip = config->setup.chip;
    if (pm4k_config_get_kind(config) == PM4K_KIND_PMC)
        return !(request->block->flags & PM4K_BLOCK_NO_PMC);
    return pm4k_event_is_streamable(
        chip, pm4k_event_find_by_number(chip->members, request->block->name, request->event));
}

/* SQ_WAVE_CYCLES increases by the number of resident waves per cycle, which saturates 16 bits. */
static bool needs_32_bits(const struct pm4k_config *config, const struct pm4k_request *request)
{
    const struct pm4k_event *event = pm4k_event_find(config->setup.chip->members, "SQ_WAVE_CYCLES");
    return pm4k_config_get_kind(config) == PM4K_KIND_SPM &&
           request->block->lanes == PM4K_LANES_SINGLE && event && event->number == request->event &&
           strcmp(request->block->name, pm4k_event_get_text(event->block)) == 0;
}

/* Adds nothing if the chip lacks `name` or cannot count one of its events. */
static enum pm4k_status add_entry(struct pm4k_config *config, const char *name,
                                  struct pm4k_config_place location, struct pm4k_error *error)
{
    pm4k_chip_set chips = config->setup.chip->members;
    if (!pm4k_metric_find(chips, name) && !pm4k_event_find(chips, name))
        return PM4K_OK;
    size_t first = config->request_count;
    enum pm4k_status status = pm4k_config_add_named(config, name, location, error);
    for (size_t i = first; i < config->request_count; i++) {
        struct pm4k_request *request = &config->requests[i];
        if (!is_countable(config, request))
            config->request_count = first;
        else if (needs_32_bits(config, request))
            request->depth = 32;
    }
    return status == PM4K_ERR_UNSUPPORTED ? PM4K_OK : status;
}

enum pm4k_status pm4k_config_add_preset(struct pm4k_config *config, const char *name,
                                        struct pm4k_config_place location, struct pm4k_error *error)
{
    const struct pm4k_chip *chip = config->setup.chip;
    size_t initial_count = config->request_count;
    bool is_known = false;
    enum pm4k_status status = PM4K_OK;
    for (size_t i = 0; status == PM4K_OK && i < pm4k_event_tables.preset_count; i++) {
        const struct pm4k_preset_entry *entry = &pm4k_event_tables.presets[i];
        if (strcasecmp(pm4k_event_get_text(entry->preset), name) != 0)
            continue;
        is_known = true;
        if (!(chip->members & ~entry->chips))
            status = add_entry(config, pm4k_event_get_text(entry->name), location, error);
    }
    if (status != PM4K_OK) {
        config->request_count = initial_count;
        return status;
    }
    if (config->request_count > initial_count) {
        config->has_presets = true;
        return PM4K_OK;
    }
    status = is_known
                 ? pm4k_fail(error, PM4K_ERR_UNSUPPORTED, "%s has no %s events for the preset %s%s",
                             chip->name, pm4k_kind_get_name(pm4k_config_get_kind(config)), name,
                             chip->members & (chip->members - 1) ? "; specify one chip" : "")
                 : fail_unknown_preset(name, error);
    pm4k_error_prefix_location(error, location);
    return status;
}
