/* Reads rocprofv3's extra counter definitions, in the schemas before and since ROCm 7. */
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "formats/base/text.h"
#include "mapping.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum section_key { COUNTERS, SECTION_KEY_COUNT = 2 };
static const char section_keys[SECTION_KEY_COUNT][KEY_SIZE] = {"counters",
                                                               "counters-schema-version"};

enum counter_key { NAME, DEFINITIONS, OLD_ARCHITECTURES, COUNTER_KEY_COUNT = 5 };
static const char counter_keys[COUNTER_KEY_COUNT][KEY_SIZE] = {
    "name", "definitions", "architectures", "description", "properties"};

enum definition_key { ARCHITECTURES, BLOCK, EVENT, EXPRESSION, DEFINITION_KEY_COUNT };
static const char definition_keys[DEFINITION_KEY_COUNT][KEY_SIZE] = {"architectures", "block",
                                                                     "event", "expression"};

constexpr size_t MAX_ARCHITECTURES = 256;

static enum pm4k_status collect_map(const struct reader *reader, struct entry map,
                                    const char (*names)[KEY_SIZE], size_t count,
                                    struct entry *entries)
{
    if (map.value->kind != NODE_MAP)
        return pm4k_fail_invalid_value(reader, map, "a mapping");
    return pm4k_collect_entries(reader, map.value, (struct key_set){names, count, true}, entries);
}

/* `names` is a list of chip names, or one string in which slashes separate them. A chip that pm4kit
 * does not support cannot be the chip of a config, so it is skipped. */
static enum pm4k_status add_architectures(const struct reader *reader, const struct node *names,
                                          struct pm4k_definition *definition)
{
    size_t count = 0;
    for (const struct node *item = get_first_item(reader->tree, names); item;
         item = get_next_item(reader->tree, names, item)) {
        for (const char *text = get_node_text(reader->tree, item); *text;
             text += strspn(text, "/")) {
            if (++count > MAX_ARCHITECTURES)
                return FAIL_AT(reader->error, names->location,
                               "a definition may have at most %zu architectures",
                               MAX_ARCHITECTURES);
            char name[32];
            size_t length = strcspn(text, "/");
            snprintf(name, sizeof name, "%.*s", (int)length, text);
            const struct pm4k_chip *chip = pm4k_chip_find(name);
            if (chip && chip->members & (chip->members - 1))
                definition->generation_chips |= chip->members;
            else if (chip)
                definition->chips |= chip->members;
            text += length;
        }
    }
    return PM4K_OK;
}

/* In the old schema, `architectures` is the key of `map`. Otherwise it is null. */
static enum pm4k_status read_definition(const struct reader *reader, const char *name,
                                        const struct node *architectures, const struct node *map)
{
    struct entry entries[DEFINITION_KEY_COUNT] = {};
    PM4K_TRY(collect_map(reader, (struct entry){"a definition", map}, definition_keys,
                         DEFINITION_KEY_COUNT, entries));
    architectures = architectures ? architectures : entries[ARCHITECTURES].value;
    int64_t event = -1;
    PM4K_TRY(pm4k_read_entry_number(reader, entries[EVENT], UINT32_MAX, &event));
    struct pm4k_definition definition = {.name = name, .event = (uint32_t)event};
    if (entries[EXPRESSION].value)
        definition.expression = get_node_text(reader->tree, entries[EXPRESSION].value);
    else if (entries[BLOCK].value && event >= 0)
        definition.block = get_node_text(reader->tree, entries[BLOCK].value);
    if (!architectures || (!definition.expression && !definition.block))
        return FAIL_AT(
            reader->error, map->location,
            "the definition of %.80s needs architectures, and either expression or block and event",
            name);
    PM4K_TRY(add_architectures(reader, architectures, &definition));
    return locate_error(pm4k_definitions_add(reader->list->definitions, definition, reader->error),
                        map->location, reader->error);
}

/* In the old schema, `name` is the key of `map`. Otherwise it is null. */
static enum pm4k_status read_counter(const struct reader *reader, const struct node *name,
                                     const struct node *map)
{
    const struct tree *tree = reader->tree;
    struct entry entries[COUNTER_KEY_COUNT] = {};
    PM4K_TRY(collect_map(reader, (struct entry){"a counter", map}, counter_keys, COUNTER_KEY_COUNT,
                         entries));
    name = name ? name : entries[NAME].value;
    const struct node *list = entries[DEFINITIONS].value;
    const struct node *old_map = entries[OLD_ARCHITECTURES].value;
    if (!name || name->kind != NODE_TEXT || (!list && (!old_map || old_map->kind != NODE_MAP)))
        return FAIL_AT(reader->error, map->location,
                       "a counter needs the keys name and definitions");
    for (const struct node *item = get_first_item(tree, list); item;
         item = get_next_item(tree, list, item))
        PM4K_TRY(read_definition(reader, get_node_text(tree, name), nullptr, item));
    for (const struct node *key =
             old_map && old_map->kind == NODE_MAP ? get_first_child(tree, old_map) : nullptr;
         key && key->next; key = get_next_key(tree, key))
        PM4K_TRY(
            read_definition(reader, get_node_text(tree, name), key, get_next_sibling(tree, key)));
    return PM4K_OK;
}

enum pm4k_status pm4k_read_sdk_definitions(const struct reader *reader, struct entry section)
{
    struct entry entries[SECTION_KEY_COUNT] = {};
    PM4K_TRY(collect_map(reader, section, section_keys, SECTION_KEY_COUNT, entries));
    const struct node *list = entries[COUNTERS].value;
    for (const struct node *item = get_first_item(reader->tree, list); item;
         item = get_next_item(reader->tree, list, item))
        PM4K_TRY(read_counter(reader, nullptr, item));
    pm4k_definitions_sort(reader->list->definitions);
    return PM4K_OK;
}

static enum pm4k_status read_document(void *list, const struct tree *tree, struct pm4k_error *error)
{
    const struct reader reader = {tree, list, error};
    const struct node *root = &tree->nodes[0];
    if (root->kind != NODE_MAP)
        return FAIL_AT(error, root->location,
                       "not counter definitions: expected the key rocprofiler-sdk");
    for (const struct node *key = get_first_child(tree, root); key && key->next;
         key = get_next_key(tree, key)) {
        struct entry entry = {get_node_text(tree, key), get_next_sibling(tree, key)};
        if (strcasecmp(entry.key, "rocprofiler-sdk") == 0)
            PM4K_TRY(pm4k_read_sdk_definitions(&reader, entry));
        else
            PM4K_TRY(read_counter(&reader, key, entry.value));
    }
    return PM4K_OK;
}

enum pm4k_status pm4k_read_definitions_file(struct config_list *list, const char *path,
                                            struct pm4k_error *error)
{
    struct pm4k_input *input = nullptr;
    PM4K_AUTO_FREE char *text = nullptr;
    size_t size = 0;
    enum pm4k_status status = pm4k_input_open(path, &input, error);
    if (status == PM4K_OK)
        status = pm4k_input_read_all(input, MAX_CONFIG_BYTES, (void **)&text, &size, error);
    pm4k_input_free(input);
    if (status == PM4K_OK)
        status = pm4k_visit_documents(text, size, read_document, list, error);
    pm4k_definitions_sort(list->definitions);
    if (status != PM4K_OK)
        pm4k_error_prefix(error, "%.200s", path);
    return status;
}
