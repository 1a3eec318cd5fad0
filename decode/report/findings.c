/* The list of findings, and the state of each rule in it. */
#include "findings.h"

#include "formats/base/error.h"
#include "formats/base/hash_map.h"
#include "formats/base/suggest.h"
#include "formats/base/vector.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct entry {
    struct pm4k_finding finding; /* first, so that a finding's address is that of its entry */
    char *text;                  /* the message and the cause */
    char names[];                /* the location's file and subject */
};

struct rule_state {
    struct pm4k_skipped_rule skip; /* `reason` is null unless the rule was skipped */
    struct entry *last_entries[PM4K_SEVERITY_COUNT];
    unsigned entry_counts[PM4K_SEVERITY_COUNT];
    bool is_enabled;
};

struct pm4k_findings {
    char *name;
    PM4K_VECTOR(struct entry *) entries;
    struct pm4k_hash_map entry_indices; /* by rule address plus severity, and key */
    struct pm4k_hash_map rule_indices;  /* by rule address */
    uint64_t suppressed_count;
    bool is_out_of_memory;
    size_t rule_count;
    struct rule_state rule_states[];
};

enum pm4k_status pm4k_rule_find(pm4k_rule_list *rules, const char *name,
                                const struct pm4k_rule **rule, struct pm4k_error *error)
{
    struct pm4k_suggestion suggestion = {.input_name = name};
    for (size_t i = 0; (*rule = rules(i)); i++) {
        if (strcasecmp((*rule)->name, name) == 0)
            return PM4K_OK;
        pm4k_suggestion_add_candidate(&suggestion, (*rule)->name);
    }
    pm4k_error_set(error, PM4K_ERR_INVALID, "unknown rule '%s'", name);
    pm4k_suggestion_append_to_error(&suggestion, error);
    if (!suggestion.best_name)
        pm4k_error_set_hint(error, PM4K_HINT_LIST_RULES);
    return PM4K_ERR_INVALID;
}

enum pm4k_status pm4k_findings_new(pm4k_rule_list *rules, const char *name,
                                   struct pm4k_findings **findings, struct pm4k_error *error)
{
    *findings = nullptr;
    uint32_t rule_count = 0;
    while (rules(rule_count))
        rule_count++;
    PM4K_CLEANUP(pm4k_findings_free)
    struct pm4k_findings *list = calloc(1, sizeof *list + rule_count * sizeof *list->rule_states);
    if (!list || !(list->name = strdup(name ? name : "")))
        return pm4k_fail_memory(error);
    list->rule_count = rule_count;
    for (uint32_t i = 0; i < rule_count; i++) {
        const struct pm4k_rule *rule = rules(i);
        uint32_t *index = pm4k_hash_map_insert(&list->rule_indices, (uintptr_t)rule, 0);
        if (!index)
            return pm4k_fail_memory(error);
        *index = i;
        list->rule_states[i] =
            (struct rule_state){.skip.rule = rule, .is_enabled = !rule->off_by_default};
    }
    *findings = pm4k_steal_pointer(&list);
    return PM4K_OK;
}

void pm4k_findings_free(struct pm4k_findings *findings)
{
    if (!findings)
        return;
    for (size_t i = 0; i < findings->entries.count; i++) {
        free(findings->entries.items[i]->text);
        free(findings->entries.items[i]);
    }
    free((void *)findings->entries.items);
    free(findings->entry_indices.entries);
    free(findings->rule_indices.entries);
    free(findings->name);
    free(findings);
}

/* Returns PM4K_HASH_MAP_UNSET for a rule of another validator. */
static uint32_t find_rule_index(const struct pm4k_findings *findings, const struct pm4k_rule *rule)
{
    return pm4k_hash_map_get(&findings->rule_indices, (uintptr_t)rule, 0);
}

void pm4k_findings_enable(struct pm4k_findings *findings, const struct pm4k_rule *rule,
                          bool is_enabled)
{
    uint32_t index = find_rule_index(findings, rule);
    if (index < findings->rule_count)
        findings->rule_states[index].is_enabled = is_enabled;
}

bool pm4k_findings_is_rule_enabled(const struct pm4k_findings *findings,
                                   const struct pm4k_rule *rule)
{
    uint32_t index = find_rule_index(findings, rule);
    return index < findings->rule_count && findings->rule_states[index].is_enabled;
}

static struct rule_state *find_enabled_rule(struct pm4k_findings *findings,
                                            const struct pm4k_rule *rule)
{
    uint32_t index = find_rule_index(findings, rule);
    bool is_enabled = index < findings->rule_count && findings->rule_states[index].is_enabled;
    return is_enabled ? &findings->rule_states[index] : nullptr;
}

void pm4k_findings_skip_rule(struct pm4k_findings *findings, const struct pm4k_rule *rule,
                             const char *reason, enum pm4k_hint hint)
{
    struct rule_state *state = find_enabled_rule(findings, rule);
    if (state && !state->skip.reason)
        state->skip = (struct pm4k_skipped_rule){rule, reason, hint};
}

static void count_occurrence(struct entry *entry, const struct pm4k_location *location)
{
    entry->finding.count++;
    entry->finding.last_unit = location->unit;
    entry->finding.last_position = location->position;
}

static struct entry *create_entry(const struct pm4k_findings *findings,
                                  const struct pm4k_location *location)
{
    size_t file_size = location->file ? strlen(location->file) + 1 : 0;
    size_t subject_size = location->subject ? strlen(location->subject) + 1 : 0;
    struct entry *entry = calloc(1, sizeof *entry + file_size + subject_size);
    if (!entry)
        return nullptr;
    struct pm4k_location *copy = &entry->finding.place;
    *copy = *location;
    copy->file = location->file ? memcpy(entry->names, location->file, file_size) : findings->name;
    if (location->subject)
        copy->subject = memcpy(entry->names + file_size, location->subject, subject_size);
    entry->finding.message = "";
    count_occurrence(entry, location);
    return entry;
}

struct pm4k_finding *pm4k_findings_add(struct pm4k_findings *findings, const struct pm4k_rule *rule,
                                       enum pm4k_severity severity, uint64_t key,
                                       const struct pm4k_location *location)
{
    const uint64_t rule_key = (uintptr_t)rule + severity;
    uint32_t existing = pm4k_hash_map_get(&findings->entry_indices, rule_key, key);
    if (existing != PM4K_HASH_MAP_UNSET) {
        count_occurrence(findings->entries.items[existing], location);
        return nullptr;
    }
    struct rule_state *state = find_enabled_rule(findings, rule);
    if (!state)
        return nullptr;
    if (state->entry_counts[severity] == PM4K_FINDINGS_PER_RULE) {
        state->last_entries[severity]->finding.is_mixed = true;
        count_occurrence(state->last_entries[severity], location);
        return nullptr;
    }

    uint32_t *index = pm4k_hash_map_insert(&findings->entry_indices, rule_key, key);
    struct entry *entry = index && pm4k_vector_reserve(&findings->entries, 1)
                              ? create_entry(findings, location)
                              : nullptr;
    if (!entry) {
        findings->is_out_of_memory = true;
        return nullptr;
    }
    *index = (uint32_t)findings->entries.count;
    findings->entries.items[findings->entries.count++] = state->last_entries[severity] = entry;
    state->entry_counts[severity]++;
    entry->finding.rule = rule;
    entry->finding.severity = severity;
    return &entry->finding;
}

void pm4k_findings_set_message(struct pm4k_findings *findings, struct pm4k_finding *finding,
                               const char *format, ...)
{
    if (!finding)
        return;
    char *text = nullptr;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        findings->is_out_of_memory = true;
        return;
    }
    struct entry *entry = (struct entry *)finding;
    free(entry->text);
    entry->text = text;
    finding->message = strsep(&text, "\n");
    finding->cause = text;
}

void pm4k_findings_suppress(struct pm4k_findings *findings, const bool *is_suppressed)
{
    size_t kept_count = 0;
    for (size_t i = 0; i < findings->entries.count; i++) {
        struct entry *entry = findings->entries.items[i];
        if (is_suppressed[i]) {
            findings->suppressed_count += entry->finding.count;
            free(entry->text);
            free(entry);
        } else {
            findings->entries.items[kept_count++] = entry;
        }
    }
    findings->entries.count = kept_count;
}

uint64_t pm4k_findings_get_suppressed_count(const struct pm4k_findings *findings)
{
    return findings->suppressed_count;
}

enum pm4k_status pm4k_findings_get_status(const struct pm4k_findings *findings,
                                          struct pm4k_error *error)
{
    return findings->is_out_of_memory ? pm4k_fail_memory(error) : PM4K_OK;
}

const struct pm4k_finding *pm4k_findings_at(const struct pm4k_findings *findings, size_t index)
{
    return index < findings->entries.count ? &findings->entries.items[index]->finding : nullptr;
}

uint64_t pm4k_findings_total(const struct pm4k_findings *findings, enum pm4k_severity severity)
{
    uint64_t total = 0;
    const struct pm4k_finding *finding;
    for (size_t i = 0; (finding = pm4k_findings_at(findings, i)); i++)
        total += finding->severity == severity ? finding->count : 0;
    return total;
}

const char *pm4k_findings_get_name(const struct pm4k_findings *findings)
{
    return findings->name;
}

const struct pm4k_skipped_rule *pm4k_findings_get_skipped_rule(const struct pm4k_findings *findings,
                                                               size_t index)
{
    for (size_t i = 0; i < findings->rule_count; i++)
        if (findings->rule_states[i].skip.reason && index-- == 0)
            return &findings->rule_states[i].skip;
    return nullptr;
}
