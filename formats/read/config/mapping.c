/* Reads the keys and values of a mapping in a document tree. */
#include "mapping.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/model/counters/plan.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

constexpr size_t MAX_MERGED_MAPS = 16;
constexpr size_t MAX_KEYS = 1 << 20;

/* A mapping and those that it merges, in descending order of precedence. */
struct merged_maps {
    const struct node *maps[MAX_MERGED_MAPS];
    size_t count;
};

static enum pm4k_status fail_unknown_key(const struct reader *reader, const struct node *key,
                                         const char (*keys)[KEY_SIZE], size_t count)
{
    const char *text = get_node_text(reader->tree, key);
    pm4k_error_set(reader->error, PM4K_ERR_FORMAT, "unknown key '%.80s'", text);
    for (enum pm4k_setup_key option_key = 0; option_key < PM4K_SETUP_KEY_COUNT; option_key++) {
        const struct pm4k_option_info *info = pm4k_option_get_info(option_key);
        if (strcasecmp(info->key, text) == 0) {
            pm4k_error_append(reader->error, " here; it belongs under %s",
                              info->is_topology ? "topology" : "options");
            return locate_error(PM4K_ERR_FORMAT, key->location, reader->error);
        }
    }
    if (strcasecmp(text, "pmc") == 0) {
        pm4k_error_append(reader->error, "; list them under counters, or save rocprof's text with "
                                         "its pmc: lines as UTF-8");
        return locate_error(PM4K_ERR_FORMAT, key->location, reader->error);
    }
    struct pm4k_suggestion suggestion = {.input_name = text};
    for (size_t i = 0; i < count; i++)
        pm4k_suggestion_add_candidate(&suggestion, keys[i]);
    pm4k_suggestion_append_to_error(&suggestion, reader->error);
    for (size_t i = 0; !suggestion.best_name && i < count; i++)
        pm4k_error_append(reader->error, "%s%s", i ? ", " : "; the valid keys are ", keys[i]);
    return locate_error(PM4K_ERR_FORMAT, key->location, reader->error);
}

/* Inserts the value of a merge key, a mapping or a list of them, at `position`. */
static enum pm4k_status insert_merged_maps(const struct reader *reader, const struct node *value,
                                           struct merged_maps *merged, size_t position)
{
    for (const struct node *item = get_first_item(reader->tree, value); item;
         item = get_next_item(reader->tree, value, item)) {
        if (item->kind != NODE_MAP || merged->count == MAX_MERGED_MAPS)
            return FAIL_AT(reader->error, value->location,
                           "<< must merge mappings, at most %zu in total", MAX_MERGED_MAPS - 1);
        for (size_t i = merged->count++; i > position; i--)
            merged->maps[i] = merged->maps[i - 1];
        merged->maps[position++] = item;
    }
    return PM4K_OK;
}

/* The keys of a merged mapping do not replace those that are already stored. */
static enum pm4k_status store_entry(const struct reader *reader, const struct node *key,
                                    bool is_merged, struct key_set keys, struct entry *entries)
{
    const char *name = get_node_text(reader->tree, key);
    const struct node *value = get_next_sibling(reader->tree, key);
    size_t index = 0;
    while (index < keys.count && strcasecmp(keys.names[index], name) != 0)
        index++;
    if (index == keys.count && keys.is_open)
        return pm4k_config_list_add_note(reader->list, key->location, reader->error,
                                         "the key '%.80s' is ignored", name);
    if (index == keys.count)
        return fail_unknown_key(reader, key, keys.names, keys.count);
    if (!entries[index].key)
        entries[index] =
            (struct entry){keys.names[index], value->kind == NODE_NULL ? nullptr : value};
    else if (!is_merged)
        return FAIL_AT(reader->error, key->location, "duplicate key '%s'", keys.names[index]);
    return PM4K_OK;
}

enum pm4k_status pm4k_collect_entries(const struct reader *reader, const struct node *map,
                                      struct key_set keys, struct entry *entries)
{
    const struct tree *tree = reader->tree;
    struct merged_maps merged = {{map}, 1};

    for (size_t i = 0; i < merged.count; i++) {
        for (const struct node *key = get_first_child(tree, merged.maps[i]); key && key->next;
             key = get_next_key(tree, key)) {
            if (++reader->list->key_count > MAX_KEYS)
                return FAIL_AT(
                    reader->error, key->location,
                    "a config may have at most %zu keys, including those that aliases repeat",
                    MAX_KEYS);
            if (strcmp(get_node_text(tree, key), "<<") == 0)
                PM4K_TRY(insert_merged_maps(reader, get_next_sibling(tree, key), &merged, i + 1));
            else
                PM4K_TRY(store_entry(reader, key, i > 0, keys, entries));
        }
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_fail_invalid_value(const struct reader *reader, struct entry entry,
                                         const char *expected)
{
    if (entry.value->kind == NODE_TEXT)
        return FAIL_AT(reader->error, entry.value->location, "%s must be %s, not '%.80s'",
                       entry.key, expected, get_node_text(reader->tree, entry.value));
    return FAIL_AT(reader->error, entry.value->location, "%s must be %s, not %s", entry.key,
                   expected, entry.value->kind == NODE_LIST ? "a list" : "a mapping");
}

bool pm4k_parse_config_integer(const char *text, uint64_t *value)
{
    char digits[24] = "";
    const char *point = strchr(text, '.');
    if (point && point - text < (ptrdiff_t)sizeof digits && strcmp(point, ".0") == 0)
        text = memcpy(digits, text, (size_t)(point - text));
    return pm4k_parse_uint64(text, value);
}

enum pm4k_status pm4k_read_entry_number(const struct reader *reader, struct entry entry,
                                        uint32_t max_value, int64_t *number)
{
    uint64_t value = 0;
    if (!entry.value)
        return PM4K_OK;
    if (pm4k_parse_config_integer(get_node_text(reader->tree, entry.value), &value) &&
        value <= max_value) {
        *number = (int64_t)value;
        return PM4K_OK;
    }
    char expected[48];
    snprintf(expected, sizeof expected, "an integer from 0 to %u", max_value);
    return pm4k_fail_invalid_value(reader, entry, expected);
}
