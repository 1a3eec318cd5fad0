/* Combines a descriptor, a setup stream and a config into one layout, and reports mismatches. */
#include "reconcile.h"
#include "formats/model/counters/plan.h"
#include "internal.h"

static const char *const descriptor_layout_names[] = {"old", "new"};

struct layout_source {
    const char *title;
    const struct pm4k_layout *layout;
    const struct pm4k_plan *plan;
};

static uint32_t get_first_word(const struct pm4k_layout *layout, size_t entry)
{
    return layout->columns[layout->entries[entry].first_column].word;
}

/* Returns the entry of `other` at the same word, or null. A stream does not preserve the order of
 * the entries. */
static const struct pm4k_layout_entry *
find_matching_entry(const struct pm4k_layout *layout, size_t entry, const struct pm4k_layout *other)
{
    for (size_t n = 0; n < other->entry_count; n++) {
        size_t index = (entry + n) % other->entry_count;
        if (other->entries[index].column_count &&
            get_first_word(other, index) == get_first_word(layout, entry))
            return &other->entries[index];
    }
    return nullptr;
}

static bool entry_differs(struct layout_source a, size_t index, struct layout_source b,
                          struct pm4k_error *mismatch)
{
    const struct pm4k_layout_entry *entry_a = &a.layout->entries[index];
    if (entry_a->column_count == 0)
        return false;
    const struct pm4k_layout_entry *entry_b = find_matching_entry(a.layout, index, b.layout);
    uint32_t word = get_first_word(a.layout, index);
    char labels[2][PM4K_LABEL_SIZE];
    if (!entry_b || entry_b->column_count != entry_a->column_count)
        pm4k_error_set(mismatch, PM4K_ERR_FORMAT,
                       "the %s has a counter at word %u that is missing in the %s", a.title, word,
                       b.title);
    else if (entry_b->depth != entry_a->depth)
        pm4k_error_set(mismatch, PM4K_ERR_FORMAT,
                       "the counter at word %u has %u bits in the %s, and %u in the %s", word,
                       entry_a->depth, a.title, entry_b->depth, b.title);
    else if (entry_a->block && entry_b->block &&
             (strcmp(entry_a->block->name, entry_b->block->name) != 0 ||
              entry_a->event != entry_b->event || entry_a->instance != entry_b->instance))
        pm4k_error_set(
            mismatch, PM4K_ERR_FORMAT, "word %u is %s[%d] in the %s, and %s[%d] in the %s", word,
            pm4k_event_format_label(a.layout->chip, entry_a->block, entry_a->event, labels[0]),
            entry_a->instance, a.title,
            pm4k_event_format_label(b.layout->chip, entry_b->block, entry_b->event, labels[1]),
            entry_b->instance, b.title);
    else
        return false;
    return true;
}

/* Describes the first difference in `mismatch`, which may be null. */
static bool columns_differ(struct layout_source a, struct layout_source b,
                           struct pm4k_error *mismatch)
{
    uint32_t sizes[] = {pm4k_sample_bytes(&a.layout->lines), pm4k_sample_bytes(&b.layout->lines)};
    bool differs = true;
    if (sizes[0] != sizes[1])
        pm4k_error_set(mismatch, PM4K_ERR_FORMAT,
                       "a sample has %u bytes in the %s, and %u in the %s", sizes[0], a.title,
                       sizes[1], b.title);
    else if (a.layout->entry_count != b.layout->entry_count)
        pm4k_error_set(mismatch, PM4K_ERR_FORMAT, "the %s has %zu counters, and the %s has %zu",
                       a.title, a.layout->entry_count, b.title, b.layout->entry_count);
    else
        differs = false;
    for (size_t i = 0; i < a.layout->entry_count && !differs; i++)
        differs = entry_differs(a, i, b, mismatch) || entry_differs(b, i, a, mismatch);
    return differs;
}

static bool layouts_match(const struct pm4k_layout *a, const struct pm4k_layout *b)
{
    return a && b &&
           !columns_differ((struct layout_source){"", a, nullptr},
                           (struct layout_source){"", b, nullptr}, nullptr);
}

/* Scores how well a builder's plan matches the descriptor and the stream. */
static unsigned score_builder(const struct layout_sources *sources, const struct pm4k_plan *plan,
                              const struct pm4k_layout *layout)
{
    struct pm4k_layout *const *candidates = sources->descriptor;
    bool writes_old = plan->setup.builder == PM4K_BUILDER_AQLPROFILE;
    return 4U * (layouts_match(candidates[0], layout) || layouts_match(candidates[1], layout)) +
           2U * layouts_match(sources->stream, layout) + (candidates[!writes_old] != nullptr);
}

static enum pm4k_status select_builder(struct layout_sources *sources,
                                       const struct pm4k_plan *plans, struct pm4k_error *error)
{
    bool is_only_source = !pm4k_layout_sources_get_primary(sources);
    unsigned best_score = 0;
    for (const struct pm4k_plan *plan = plans; plan; plan = plan->next) {
        struct pm4k_layout *layout;
        PM4K_TRY(pm4k_layout_from_plan(plan, &layout, error));
        unsigned score = score_builder(sources, plan, layout);
        bool is_ambiguous =
            is_only_source && sources->config && !layouts_match(sources->config, layout);
        if (!sources->config || score > best_score) {
            pm4k_layout_free(sources->config);
            sources->config = layout;
            sources->config_plan = plan;
            best_score = score;
        } else {
            pm4k_layout_free(layout);
        }
        if (is_ambiguous)
            return pm4k_fail_with_hint(
                error, PM4K_ERR_AMBIGUOUS, PM4K_HINT_BUILDER,
                "the builders %s and %s produce different sample layouts for this config",
                pm4k_builder_get_name(sources->config_plan->setup.builder),
                pm4k_builder_get_name(plan->setup.builder));
    }
    return PM4K_OK;
}

static void filter_descriptor_candidates(struct layout_sources *sources, bool old_matches,
                                         bool new_matches)
{
    if (!sources->descriptor[0] || !sources->descriptor[1] || old_matches == new_matches)
        return;
    pm4k_layout_free(sources->descriptor[old_matches]);
    sources->descriptor[old_matches] = nullptr;
}

enum pm4k_status pm4k_layout_sources_add_plans(struct layout_sources *sources,
                                               const struct pm4k_recording_options *options,
                                               struct pm4k_error *error)
{
    struct pm4k_layout **candidates = sources->descriptor;
    sources->stream_plan = options->stream_plan;
    if (options->stream_plan)
        PM4K_TRY(pm4k_layout_from_plan(options->stream_plan, &sources->stream, error));
    PM4K_TRY(select_builder(sources, options->config_plans, error));
    filter_descriptor_candidates(sources, layouts_match(candidates[0], sources->stream),
                                 layouts_match(candidates[1], sources->stream));
    filter_descriptor_candidates(sources, layouts_match(candidates[0], sources->config),
                                 layouts_match(candidates[1], sources->config));
    return PM4K_OK;
}

const struct pm4k_layout *pm4k_layout_sources_get_primary(const struct layout_sources *sources)
{
    if (sources->descriptor[0] || sources->descriptor[1])
        return sources->descriptor[sources->descriptor[0] == nullptr];
    return sources->stream ? sources->stream : sources->config;
}

static enum pm4k_status resolve_descriptor(struct layout_sources *sources, uint32_t xcc_count,
                                           bool is_lower_bound, struct pm4k_recording *recording,
                                           struct pm4k_error *error)
{
    struct pm4k_layout **candidates = sources->descriptor;
    if (candidates[0] && candidates[1]) {
        /* A user may pass only some XCCs, so fewer files do not exclude a candidate. */
        filter_descriptor_candidates(sources,
                                     candidates[0]->xcc_count == xcc_count ||
                                         (is_lower_bound && candidates[0]->xcc_count > xcc_count),
                                     candidates[1]->xcc_count == xcc_count ||
                                         (is_lower_bound && candidates[1]->xcc_count > xcc_count));
    }
    if (candidates[0] && candidates[1])
        return pm4k_fail_with_hint(
            error, PM4K_ERR_AMBIGUOUS, PM4K_HINT_DESCRIPTOR_LAYOUT,
            "the descriptor is valid in the old layout (counters: %zu, XCCs: %u) and "
            "in the new layout (counters: %zu, XCCs: %u)",
            candidates[0]->entry_count, candidates[0]->xcc_count, candidates[1]->entry_count,
            candidates[1]->xcc_count);
    const struct pm4k_layout *selected = candidates[candidates[0] == nullptr];
    if (!sources->had_two_candidates || layouts_match(selected, sources->stream) ||
        layouts_match(selected, sources->config))
        return PM4K_OK;
    return pm4k_recording_add_hinted_diagnostic(
        recording, "reader-note", PM4K_HINT_DESCRIPTOR_LAYOUT, error,
        "inferred the %s descriptor layout", descriptor_layout_names[candidates[0] == nullptr]);
}

static enum pm4k_status report_mismatch(struct pm4k_recording *recording,
                                        const struct pm4k_error *mismatch, struct pm4k_error *error)
{
    return pm4k_recording_add_diagnostic(recording, "layout-mismatch", error,
                                         "%s\nthey belong to different runs or different builders",
                                         mismatch->message);
}

/* Discards `secondary->layout` if its columns differ from those of `primary`. */
static enum pm4k_status check_columns(struct layout_source primary, struct layout_source *secondary,
                                      struct pm4k_recording *recording, struct pm4k_error *error)
{
    struct pm4k_error mismatch;
    if (!primary.layout || !secondary->layout || !columns_differ(primary, *secondary, &mismatch))
        return PM4K_OK;
    secondary->layout = nullptr;
    return report_mismatch(recording, &mismatch, error);
}

static enum pm4k_status check_parameters(const struct layout_sources *sources,
                                         const struct pm4k_layout *descriptor,
                                         struct pm4k_recording *recording, struct pm4k_error *error)
{
    const struct pm4k_layout *stream = sources->stream;
    const struct pm4k_layout *config = sources->config;
    if (descriptor && config && descriptor->xcc_count && config->xcc_count &&
        descriptor->xcc_count != config->xcc_count)
        PM4K_TRY(pm4k_recording_add_diagnostic(recording, "xcc-count", error,
                                               "the descriptor has %u XCCs, and the config has %u",
                                               descriptor->xcc_count, config->xcc_count));
    struct pm4k_error mismatch;
    if (!stream || !config)
        return PM4K_OK;
    if (!(pm4k_plan_get_chips(sources->stream_plan) & config->chip->members))
        pm4k_error_set(&mismatch, PM4K_ERR_FORMAT, "the stream is for %s, and the config for %s",
                       stream->chip->name, config->chip->name);
    else if (stream->sample_interval && stream->sample_interval != config->sample_interval)
        pm4k_error_set(&mismatch, PM4K_ERR_FORMAT,
                       "the interval is %u clocks in the stream, and %u in the config",
                       stream->sample_interval, config->sample_interval);
    else
        return PM4K_OK;
    return report_mismatch(recording, &mismatch, error);
}

static void copy_events(struct pm4k_layout *descriptor, const struct pm4k_layout *source_layout)
{
    for (size_t i = 0; i < descriptor->entry_count; i++) {
        struct pm4k_layout_entry *entry = &descriptor->entries[i];
        const struct pm4k_layout_entry *source_entry =
            find_matching_entry(descriptor, i, source_layout);
        entry->block = source_entry->block;
        entry->instance = source_entry->instance;
        entry->event = source_entry->event;
        entry->slot = source_entry->slot;
        entry->low_half_only = source_entry->low_half_only;
    }
}

/* Only a config states the topology of the device. */
static enum pm4k_status add_agent(struct pm4k_recording *recording, const struct pm4k_plan *plan,
                                  struct pm4k_error *error)
{
    const uint64_t *values = plan->setup.values;
    const struct pm4k_topology topology = {.xcc_count = (uint16_t)values[PM4K_SET_XCC],
                                           .se_per_xcc = (uint16_t)values[PM4K_SET_SE_PER_XCC],
                                           .sa_per_se = (uint16_t)values[PM4K_SET_SA_PER_SE],
                                           .cu_count = (uint16_t)values[PM4K_SET_CU]};
    struct pm4k_agent *agent = pm4k_recording_add_agent(recording, false, 0);
    return agent && pm4k_agent_set_topology(agent, topology) ? PM4K_OK : pm4k_fail_memory(error);
}

enum pm4k_status pm4k_layout_sources_apply(struct layout_sources *sources, uint32_t xcc_count,
                                           bool is_lower_bound, struct pm4k_recording *recording,
                                           struct pm4k_error *error)
{
    PM4K_TRY(resolve_descriptor(sources, xcc_count, is_lower_bound, recording, error));
    struct pm4k_layout *descriptor_layout = sources->descriptor[sources->descriptor[0] == nullptr];
    struct layout_source descriptor = {"descriptor", descriptor_layout, nullptr};
    struct layout_source stream = {"stream", sources->stream, sources->stream_plan};
    struct layout_source config = {"config", sources->config, sources->config_plan};
    PM4K_TRY(check_columns(descriptor, &stream, recording, error));
    PM4K_TRY(check_columns(descriptor, &config, recording, error));
    PM4K_TRY(check_columns(stream, &config, recording, error));
    PM4K_TRY(check_parameters(sources, descriptor_layout, recording, error));

    /* The config has the user's counter order and the exact chip; the stream has the actual
     * interval. */
    struct layout_source name_source = config.layout ? config : stream;
    if (name_source.layout) {
        recording->candidate_chips = pm4k_plan_get_chips(name_source.plan);
        recording->chip = pm4k_chip_find_group(recording->candidate_chips);
        recording->chip = recording->chip ? recording->chip : name_source.layout->chip;
        recording->interval = (stream.layout ? stream : config).layout->sample_interval;
        recording->xcc_count = name_source.layout->xcc_count;
    }
    if (config.layout)
        PM4K_TRY(add_agent(recording, config.plan, error));
    if (descriptor_layout && name_source.layout)
        copy_events(descriptor_layout, name_source.layout);
    if (descriptor_layout && descriptor_layout->xcc_count)
        recording->xcc_count = descriptor_layout->xcc_count;
    const struct pm4k_layout *layout = descriptor_layout ? descriptor_layout : name_source.layout;
    const struct pm4k_plan *plan = name_source.layout ? name_source.plan : nullptr;
    PM4K_TRY(pm4k_add_layout_counters(recording, layout, plan, error));
    return pm4k_diagnose_builder_bugs(recording, layout, plan, error);
}

enum pm4k_status pm4k_compare_setup_streams(const struct pm4k_plan *used_plan,
                                            const struct pm4k_plan *directory_plan,
                                            struct pm4k_recording *recording,
                                            struct pm4k_error *error)
{
    PM4K_CLEANUP(pm4k_layout_free) struct pm4k_layout *used = nullptr;
    PM4K_CLEANUP(pm4k_layout_free) struct pm4k_layout *other = nullptr;
    PM4K_TRY(pm4k_layout_from_plan(used_plan, &used, error));
    PM4K_TRY(pm4k_layout_from_plan(directory_plan, &other, error));
    struct layout_source secondary = {"directory's begin.bin", other, directory_plan};
    PM4K_TRY(check_columns((struct layout_source){"specified stream", used, used_plan}, &secondary,
                           recording, error));
    if (!secondary.layout || used->sample_interval == other->sample_interval)
        return PM4K_OK;
    struct pm4k_error mismatch;
    pm4k_error_set(&mismatch, PM4K_ERR_FORMAT,
                   "the interval is %u clocks in the specified stream, and %u in the %s",
                   used->sample_interval, other->sample_interval, secondary.title);
    return report_mismatch(recording, &mismatch, error);
}

void pm4k_layout_sources_release(struct layout_sources *sources)
{
    pm4k_layout_free(sources->descriptor[0]);
    pm4k_layout_free(sources->descriptor[1]);
    pm4k_layout_free(sources->stream);
    pm4k_layout_free(sources->config);
}
