/* Converts the keys of a YAML or JSON document into a config. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/model/counters/config.h"
#include "formats/model/counters/plan.h"
#include "formats/tables/event_tables.h"
#include "mapping.h"

#include <pm4kit/events.h>

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* The keys after JOBS are accepted but ignored: the title, and values that a plan derives. */
enum top_key {
    CHIP,
    CHIP_CANDIDATES,
    KIND,
    BUILDER,
    TOPOLOGY,
    OPTIONS,
    COUNTERS,
    PRESETS,
    DEFINITIONS,
    JOBS,
    TOP_KEY_COUNT = JOBS + 5
};
static const char top_keys[TOP_KEY_COUNT][KEY_SIZE] = {
    "chip",    "chip_candidates", "kind", "builder", "topology", "options",      "counters",
    "presets", "rocprofiler-sdk", "jobs", "title",   "lines",    "sample_bytes", "notes"};

enum counter_key {
    NAME,
    BLOCK,
    EVENT,
    INSTANCE,
    SE,
    SA,
    WGP,
    SLOT,
    POSITION,
    DEPTH,
    MAY_WRAP,
    RESULTS,
    COUNTER_KEY_COUNT
};
static const char counter_keys[COUNTER_KEY_COUNT][KEY_SIZE] = {
    "name", "block", "event",    "instance", "se",       "sa",
    "wgp",  "slot",  "position", "depth",    "may_wrap", "results"};

/* The last key is rocprofv3's switch for SPM, which the key spm implies. */
enum job_key {
    PMC,
    PMC_GROUPS,
    SPM,
    EXTRA_COUNTERS,
    SPM_INTERVAL,
    SPM_INTERVAL_UNIT,
    JOB_KEY_COUNT = SPM_INTERVAL_UNIT + 2
};
static const char job_keys[JOB_KEY_COUNT][KEY_SIZE] = {"pmc",
                                                       "pmc_groups",
                                                       "spm",
                                                       "extra_counters",
                                                       "spm_sample_interval",
                                                       "spm_sample_interval_unit",
                                                       "spm_beta_enabled"};

static enum pm4k_status read_option(const struct reader *reader, struct entry entry,
                                    enum pm4k_option_type type, uint64_t *value)
{
    static const char boolean_names[][6] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    const char *text = get_node_text(reader->tree, entry.value);
    if (type == PM4K_OPTION_BOOL) {
        for (size_t i = 0; i < PM4K_COUNT(boolean_names); i++) {
            *value = i % 2;
            if (strcasecmp(text, boolean_names[i]) == 0)
                return PM4K_OK;
        }
        return pm4k_fail_invalid_value(reader, entry, "true or false");
    }
    if (type == PM4K_OPTION_ENGINE) {
        for (*value = PM4K_ENGINE_GFX; *value <= PM4K_ENGINE_COMPUTE; ++*value)
            if (strcasecmp(text, pm4k_engine_get_name((enum pm4k_engine)(*value))) == 0)
                return PM4K_OK;
        return pm4k_fail_invalid_value(reader, entry, "gfx or compute");
    }
    return pm4k_parse_config_integer(text, value)
               ? PM4K_OK
               : pm4k_fail_invalid_value(reader, entry,
                                         "an integer, in decimal or in hex with a 0x prefix");
}

static enum pm4k_status read_options(const struct reader *reader, struct entry group,
                                     bool is_topology)
{
    if (!group.value)
        return PM4K_OK;
    if (group.value->kind != NODE_MAP)
        return pm4k_fail_invalid_value(reader, group, "a mapping");
    char keys[PM4K_SETUP_KEY_COUNT][KEY_SIZE];
    enum pm4k_setup_key option_keys[PM4K_SETUP_KEY_COUNT];
    size_t count = 0;
    for (enum pm4k_setup_key option_key = 0; option_key < PM4K_SETUP_KEY_COUNT; option_key++) {
        if (pm4k_option_get_info(option_key)->is_topology == is_topology) {
            snprintf(keys[count], KEY_SIZE, "%s", pm4k_option_get_info(option_key)->key);
            option_keys[count++] = option_key;
        }
    }
    struct entry entries[PM4K_SETUP_KEY_COUNT] = {};
    PM4K_TRY(pm4k_collect_entries(reader, group.value,
                                  (struct key_set){(const char (*)[KEY_SIZE])keys, count, false},
                                  entries));

    struct pm4k_config *config = reader->list->last;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = 0;
        if (!entries[i].value)
            continue;
        PM4K_TRY(
            read_option(reader, entries[i], pm4k_option_get_info(option_keys[i])->type, &value));
        pm4k_setup_set(&config->setup, option_keys[i], value);
        config->option_locations[option_keys[i]] = entries[i].value->location;
    }
    return PM4K_OK;
}

static enum pm4k_status read_level(const struct reader *reader, struct entry entry, int16_t *level)
{
    int64_t number = *level;
    if (entry.value && strcasecmp(get_node_text(reader->tree, entry.value), "all") != 0)
        PM4K_TRY(pm4k_read_entry_number(reader, entry, UINT8_MAX, &number));
    *level = (int16_t)number;
    return PM4K_OK;
}

/* Applies the unit, slot and position keys to `request`. */
static enum pm4k_status read_counter_constraints(const struct reader *reader,
                                                 const struct entry *entries,
                                                 struct pm4k_request *request)
{
    if (entries[INSTANCE].value && request->unit.instance != PM4K_ALL)
        return FAIL_AT(reader->error, entries[INSTANCE].value->location,
                       "the key instance conflicts with the instance list in the name");
    PM4K_TRY(read_level(reader, entries[INSTANCE], &request->unit.instance));
    if (entries[INSTANCE].value)
        request->last_instance = request->unit.instance;
    PM4K_TRY(read_level(reader, entries[SE], &request->unit.se));
    PM4K_TRY(read_level(reader, entries[SA], &request->unit.sa));
    PM4K_TRY(read_level(reader, entries[WGP], &request->unit.wgp));
    int64_t slot = -1;
    int64_t position = -1;
    PM4K_TRY(pm4k_read_entry_number(reader, entries[SLOT], UINT8_MAX, &slot));
    PM4K_TRY(pm4k_read_entry_number(reader, entries[POSITION], INT16_MAX, &position));
    request->slot = (int16_t)slot;
    request->position = (int32_t)position;
    int64_t depth = 0;
    PM4K_TRY(pm4k_read_entry_number(reader, entries[DEPTH], UINT8_MAX, &depth));
    if (entries[DEPTH].value && depth != 16 && depth != 32)
        return pm4k_fail_invalid_value(reader, entries[DEPTH], "16 or 32");
    request->depth = (uint8_t)depth;
    return PM4K_OK;
}

/* Adds the requests of `name`, which must match `block` and `event` if those are specified. */
static enum pm4k_status add_name(const struct reader *reader, struct entry name,
                                 const struct pm4k_block *block, int64_t event)
{
    struct pm4k_config *config = reader->list->last;
    size_t first = config->request_count;
    if (name.value->kind != NODE_TEXT)
        return pm4k_fail_invalid_value(reader, name, "the name of an event or a metric");
    const char *text = get_node_text(reader->tree, name.value);
    PM4K_TRY(pm4k_config_add_defined_names(config, reader->list->definitions, text,
                                           name.value->location, reader->error));
    for (size_t i = first; i < config->request_count; i++) {
        struct pm4k_request *request = &config->requests[i];
        if ((block && block != request->block) || (event >= 0 && event != request->event))
            return FAIL_AT(
                reader->error, name.value->location,
                "%.80s is event %u of %s on %s, which contradicts the keys block and event", text,
                request->event, request->block->name, config->setup.chip->name);
        request->allows_merge = event < 0;
    }
    return PM4K_OK;
}

static enum pm4k_status read_long_counter(const struct reader *reader, const struct node *map)
{
    struct pm4k_config *config = reader->list->last;
    struct entry entries[COUNTER_KEY_COUNT] = {};
    PM4K_TRY(pm4k_collect_entries(
        reader, map, (struct key_set){counter_keys, COUNTER_KEY_COUNT, false}, entries));
    config->has_results |= entries[RESULTS].value != nullptr;

    const struct pm4k_block *block = nullptr;
    const struct node *block_name = entries[BLOCK].value;
    if (block_name)
        PM4K_TRY(locate_error(pm4k_block_resolve_name(config->setup.chip,
                                                      get_node_text(reader->tree, block_name),
                                                      &block, reader->error),
                              block_name->location, reader->error));
    int64_t event = -1;
    if (!entries[NAME].value && entries[EVENT].value &&
        pm4k_event_get_variant(get_node_text(reader->tree, entries[EVENT].value), 0))
        entries[NAME] = entries[EVENT];
    else
        PM4K_TRY(pm4k_read_entry_number(reader, entries[EVENT], UINT32_MAX, &event));

    size_t first = config->request_count;
    if (entries[NAME].value) {
        PM4K_TRY(add_name(reader, entries[NAME], block, event));
    } else if (block && event >= 0) {
        struct pm4k_request request = pm4k_request_make(block, (uint32_t)event);
        request.location = map->location;
        PM4K_TRY(locate_error(pm4k_config_add(config, &request, reader->error), map->location,
                              reader->error));
    } else {
        return FAIL_AT(reader->error, map->location,
                       "this counter has no %s; specify block and event, or name",
                       block ? "event" : "block");
    }
    for (size_t i = first; i < config->request_count; i++)
        PM4K_TRY(read_counter_constraints(reader, entries, &config->requests[i]));
    return PM4K_OK;
}

static enum pm4k_status read_counter(const struct reader *reader, const struct node *item)
{
    const struct tree *tree = reader->tree;
    struct pm4k_config *config = reader->list->last;
    if (item->kind == NODE_NULL)
        return PM4K_OK;
    if (item->kind != NODE_MAP)
        return add_name(reader, (struct entry){"a counter", item}, nullptr, -1);

    /* YAML parses "BLOCK: number" as a mapping with one key. */
    const struct node *key = get_first_child(tree, item);
    const struct node *value = key ? get_next_sibling(tree, key) : nullptr;
    if (!value || value->next || !pm4k_block_find(config->setup.chip, get_node_text(tree, key)))
        return read_long_counter(reader, item);
    char name[256];
    snprintf(name, sizeof name, "%s:%s", get_node_text(tree, key), get_node_text(tree, value));
    return pm4k_config_add_named(config, name, item->location, reader->error);
}

/* Reads the counters and the presets of the last config. Both may be null. */
static enum pm4k_status read_counters(const struct reader *reader, const struct node *map,
                                      const struct node *counters, const struct node *presets)
{
    const struct tree *tree = reader->tree;
    for (const struct node *item = get_first_item(tree, counters); item;
         item = get_next_item(tree, counters, item))
        PM4K_TRY(read_counter(reader, item));
    for (const struct node *item = get_first_item(tree, presets); item;
         item = get_next_item(tree, presets, item))
        PM4K_TRY(pm4k_config_add_preset(reader->list->last, get_node_text(tree, item),
                                        item->location, reader->error));
    if (reader->list->last->request_count || reader->list->options->allows_no_counters)
        return PM4K_OK;
    return FAIL_AT(reader->error, (counters ? counters : map)->location,
                   "the config has no counters; expected a list such as `counters: [SQ_WAVES]`");
}

/* A recovered plan lists the chips that match its stream. The first is planned for, unless the key
 * chip or the caller's chip excludes a candidate. `*chip` becomes its node. */
static enum pm4k_status read_candidates(const struct reader *reader, const struct entry *entries,
                                        const struct node **chip, pm4k_chip_set *candidates)
{
    const struct tree *tree = reader->tree;
    const struct node *list = entries[CHIP_CANDIDATES].value;
    for (const struct node *item = get_first_item(tree, list); item;
         item = get_next_item(tree, list, item)) {
        const struct pm4k_chip *candidate =
            item->kind == NODE_TEXT ? pm4k_chip_find(get_node_text(tree, item)) : nullptr;
        if (!candidate)
            return pm4k_fail_invalid_value(reader, (struct entry){"chip_candidates", item},
                                           "a list of chip names");
        *candidates |= candidate->members;
    }
    const struct pm4k_chip *stated = *chip ? pm4k_chip_find(get_node_text(tree, *chip)) : nullptr;
    if (reader->list->options->chip || (*chip && (!stated || *candidates & ~stated->members)))
        *candidates = 0;
    if (*candidates)
        *chip = get_first_item(tree, list);
    return PM4K_OK;
}

/* `entries` are the top-level keys. `default_kind` applies if they have no kind. */
static enum pm4k_status read_pass(const struct reader *reader, const struct entry *entries,
                                  const struct node *map, const struct node *counters,
                                  enum pm4k_kind default_kind)
{
    const struct tree *tree = reader->tree;
    const struct node *chip = reader->list->options->chip ? nullptr : entries[CHIP].value;
    if (chip && chip->kind != NODE_TEXT)
        return pm4k_fail_invalid_value(reader, entries[CHIP], "one name");
    pm4k_chip_set candidates = 0;
    PM4K_TRY(read_candidates(reader, entries, &chip, &candidates));
    const struct node *value = entries[KIND].value;
    enum pm4k_kind kind = pm4k_kind_find(value ? get_node_text(tree, value) : nullptr);
    if (value && kind == PM4K_KIND_UNSET)
        return pm4k_fail_invalid_value(reader, entries[KIND], "spm or pmc");
    if (!value)
        kind = default_kind;
    value = entries[BUILDER].value;
    enum pm4k_builder builder = pm4k_builder_find(value ? get_node_text(tree, value) : nullptr);
    if (value && builder == PM4K_BUILDER_UNSET)
        return pm4k_fail_invalid_value(reader, entries[BUILDER], "default, aqlprofile or radv");

    PM4K_TRY(
        locate_error(pm4k_config_list_add(reader->list, chip ? get_node_text(tree, chip) : nullptr,
                                          kind, reader->error),
                     (chip ? chip : map)->location, reader->error));
    reader->list->last->setup.builder = builder;
    reader->list->last->candidate_chips = candidates;
    PM4K_TRY(read_options(reader, entries[TOPOLOGY], true));
    PM4K_TRY(read_options(reader, entries[OPTIONS], false));
    return read_counters(reader, map, counters, entries[PRESETS].value);
}

static enum pm4k_status read_extra_counters(const struct reader *reader, struct entry entry)
{
    struct config_list *list = reader->list;
    const char *path = get_node_text(reader->tree, entry.value);
    if (!*path || strcmp(path, "-") == 0)
        return pm4k_fail_invalid_value(reader, entry, "the path of a file");
    if (!list->options->opens_files)
        return pm4k_config_list_add_note(list, entry.value->location, reader->error,
                                         "the definitions in '%.80s' are not read", path);
    if (strcmp(path, list->included_path) == 0)
        return PM4K_OK;
    snprintf(list->included_path, sizeof list->included_path, "%s", path);
    return locate_error(pm4k_read_definitions_file(list, path, reader->error),
                        entry.value->location, reader->error);
}

/* Reads one pass per item if `groups` is a list of lists or `is_grouped`, and otherwise one pass.
 */
static enum pm4k_status read_pmc_passes(const struct reader *reader, const struct entry *entries,
                                        const struct node *groups, bool is_grouped)
{
    const struct tree *tree = reader->tree;
    const struct node *first = get_first_item(tree, groups);
    if (groups && !first)
        return pm4k_config_list_add_note(reader->list, groups->location, reader->error,
                                         "this list has no counters, and produces no pass");
    if (first && !is_grouped && first->kind != NODE_LIST)
        return read_pass(reader, entries, groups, groups, PM4K_KIND_PMC);
    for (const struct node *group = first; group; group = get_next_item(tree, groups, group))
        PM4K_TRY(read_pass(reader, entries, group, group, PM4K_KIND_PMC));
    return PM4K_OK;
}

static enum pm4k_status read_spm_pass(const struct reader *reader, const struct entry *entries,
                                      const struct entry *job_entries)
{
    struct entry unit = job_entries[SPM_INTERVAL_UNIT];
    if (unit.value && strcasecmp(get_node_text(reader->tree, unit.value), "sclk_cycles") != 0)
        return pm4k_fail_invalid_value(reader, unit,
                                       "sclk_cycles, the only unit that the builders support");
    const struct node *counters = job_entries[SPM].value;
    PM4K_TRY(read_pass(reader, entries, counters, counters, PM4K_KIND_SPM));
    int64_t interval = -1;
    PM4K_TRY(pm4k_read_entry_number(reader, job_entries[SPM_INTERVAL], UINT32_MAX, &interval));
    if (interval >= 0) {
        struct pm4k_config *config = reader->list->last;
        pm4k_setup_set(&config->setup, PM4K_SET_SAMPLE_INTERVAL, (uint64_t)interval);
        config->option_locations[PM4K_SET_SAMPLE_INTERVAL] =
            job_entries[SPM_INTERVAL].value->location;
    }
    return PM4K_OK;
}

/* Reads a job of a rocprofv3 input file. `entries` are the top-level keys. */
static enum pm4k_status read_job(const struct reader *reader, const struct entry *entries,
                                 const struct node *job)
{
    struct entry job_entries[JOB_KEY_COUNT] = {};
    if (job->kind != NODE_MAP)
        return pm4k_fail_invalid_value(reader, (struct entry){"a job", job}, "a mapping");
    PM4K_TRY(pm4k_collect_entries(reader, job, (struct key_set){job_keys, JOB_KEY_COUNT, true},
                                  job_entries));
    if (job_entries[EXTRA_COUNTERS].value)
        PM4K_TRY(read_extra_counters(reader, job_entries[EXTRA_COUNTERS]));
    PM4K_TRY(read_pmc_passes(reader, entries, job_entries[PMC].value, false));
    PM4K_TRY(read_pmc_passes(reader, entries, job_entries[PMC_GROUPS].value, true));
    if (job_entries[SPM].value)
        return read_spm_pass(reader, entries, job_entries);
    for (enum job_key key = SPM_INTERVAL; key <= SPM_INTERVAL_UNIT; key++)
        if (job_entries[key].value)
            PM4K_TRY(pm4k_config_list_add_note(
                reader->list, job_entries[key].value->location, reader->error,
                "%s is ignored, because the job has no key spm", job_keys[key]));
    if (job_entries[PMC].value || job_entries[PMC_GROUPS].value)
        return PM4K_OK;
    return pm4k_config_list_add_note(reader->list, job->location, reader->error,
                                     "this job has no counters, and produces no pass");
}

static enum pm4k_status read_jobs(const struct reader *reader, const struct entry *entries)
{
    const struct node *jobs = entries[JOBS].value;
    if (entries[COUNTERS].value || jobs->kind != NODE_LIST || !jobs->first)
        return FAIL_AT(
            reader->error, jobs->location,
            "jobs must be a list of rocprofv3 jobs, and cannot be combined with counters");
    size_t initial_count = reader->list->count;
    for (const struct node *job = get_first_child(reader->tree, jobs); job;
         job = get_next_sibling(reader->tree, job))
        PM4K_TRY(read_job(reader, entries, job));
    if (reader->list->count == initial_count)
        return FAIL_AT(reader->error, jobs->location,
                       "the jobs have no key pmc, pmc_groups or spm with counters");
    return PM4K_OK;
}

static enum pm4k_status read_config(const struct reader *reader, const struct node *map)
{
    if (map->kind != NODE_MAP)
        return FAIL_AT(reader->error, map->location,
                       "not a config: expected the keys chip, kind and counters, each followed by "
                       "a colon and a space, or lines that start with pmc:");
    struct entry entries[TOP_KEY_COUNT] = {};
    PM4K_TRY(pm4k_collect_entries(reader, map, (struct key_set){top_keys, TOP_KEY_COUNT, false},
                                  entries));
    if (entries[DEFINITIONS].value) {
        PM4K_TRY(pm4k_read_sdk_definitions(reader, entries[DEFINITIONS]));
        if (!get_next_key(reader->tree, get_first_child(reader->tree, map)))
            return PM4K_OK;
    }
    if (entries[JOBS].value)
        return read_jobs(reader, entries);
    return read_pass(reader, entries, map, entries[COUNTERS].value, PM4K_KIND_UNSET);
}

enum pm4k_status pm4k_config_read_tree(void *context, const struct tree *tree,
                                       struct pm4k_error *error)
{
    struct reader reader = {tree, context, error};
    const struct node *root = &tree->nodes[0];
    if (root->kind != NODE_LIST)
        return read_config(&reader, root);
    for (const struct node *item = get_first_child(tree, root); item;
         item = get_next_sibling(tree, item))
        PM4K_TRY(read_config(&reader, item));
    return PM4K_OK;
}
