/* Detects the format of a config, and skips a title if the config is invalid with it. */
#include "formats/base/cleanup.h"
#include "formats/base/diagnostic.h"
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "formats/base/text.h"
#include "formats/model/counters/plan.h"
#include "tree.h"

#include <pm4kit/read/config.h>

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

constexpr unsigned MAX_TITLE_LINES = 16;

static char *skip_line(char *line)
{
    line += strcspn(line, "\r\n");
    return line + strspn(line, "\r\n");
}

static bool has_line(char *text, const char *key)
{
    for (char *line = text; *line; line = skip_line(line))
        if (pm4k_find_value_after_key(line, key))
            return true;
    return false;
}

static size_t measure_word(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' ||
           (length && text[length] == '-'))
        length++;
    return length;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

static bool has_default(const char *key, size_t length)
{
    for (enum pm4k_setup_key option_key = 0; option_key < PM4K_SETUP_KEY_COUNT; option_key++)
        if (is_word(key, length, pm4k_option_get_info(option_key)->key))
            return true;
    return is_word(key, length, "builder") || is_word(key, length, "kind");
}

/* Detects a key without a colon, such as "kind pmc", which must not be skipped as a title. */
static bool is_missing_colon(const char *line, size_t key_length)
{
    const char *value = line + key_length + strspn(line + key_length, " \t=;");
    size_t length = measure_word(value);
    if (*value == '{')
        return true;
    if (has_default(line, key_length))
        return strchr("\r\n#", value[length + strspn(value + length, " \t")]);
    if (!is_word(line, key_length, "pmc"))
        return false;
    for (size_t i = 1; i < length; i++)
        if (value[i] == '_' || isupper((unsigned char)value[i]))
            return true;
    return false;
}

static bool is_config_start(const char *line)
{
    line += strspn(line, " \t");
    line += strncmp(line, "- ", 2) == 0 ? 2 : 0;
    size_t marker_length = strncmp(line, "---", 3) == 0 ? 3 : *line == '[';
    if (marker_length)
        return strchr("{#\r\n", line[marker_length + strspn(line + marker_length, " \t")]);
    if (*line == '-' && strchr("\r\n", line[1 + strspn(line + 1, " \t")]))
        return true;
    if (strncmp(line, "? ", 2) == 0 || (*line == '&' && measure_word(line + 1)))
        return true;
    if (*line == '{' || strncmp(line, "%YAML", 5) == 0 || strncmp(line, "%TAG", 4) == 0)
        return true;
    const char *key = line + (*line == '"' || *line == '\'');
    size_t length = isalpha((unsigned char)*key) ? measure_word(key) : 0;
    return length &&
           (key[length + strspn(key + length, "\"' \t")] == ':' || is_missing_colon(key, length));
}

static bool is_blank_or_comment(const char *line)
{
    return strchr("#\r\n", line[strspn(line, " \t")]);
}

/* Returns the size of the text above the first line that starts a config. Returns 0 if that text
 * has only comments, or more lines than a title may have. */
static size_t measure_title(char *text)
{
    unsigned line_count = 0;
    char *line = text;
    for (; *line && !is_config_start(line); line = skip_line(line))
        line_count += !is_blank_or_comment(line);
    return *line && line_count && line_count <= MAX_TITLE_LINES ? (size_t)(line - text) : 0;
}

/* Overwrites the title and whitespace-only lines with spaces, which preserves line numbers. */
static enum pm4k_status blank_lines(struct config_list *list, char *text, size_t title_size,
                                    struct pm4k_error *error)
{
    for (char *line = text; *line; line = skip_line(line)) {
        size_t length = strcspn(line, "\r\n");
        bool is_title = line < text + title_size;
        if (is_title && !is_blank_or_comment(line))
            PM4K_TRY(pm4k_config_list_add_note(
                list, (struct pm4k_config_place){}, error,
                "'%.*s' is not part of a config, and is skipped as a title",
                length < 120 ? (int)length : 120, line));
        if (is_title || strspn(line, " \t") == length)
            memset(line, ' ', length);
    }
    return PM4K_OK;
}

static bool is_rocprof_text(char *text)
{
    char *line = text;
    while (*line && is_blank_or_comment(line))
        line = skip_line(line);
    return !strchr("{[", line[strspn(line, " \t")]) && has_line(line, "pmc") &&
           !has_line(line, "jobs");
}

/* A YAML value may look like a counter line, so the search ends at the first key. */
static bool is_radv_text(char *text)
{
    bool is_in_comment = false;
    for (char *line = text; *line; line = skip_line(line)) {
        size_t length = strcspn(line, "\r\n");
        is_in_comment |= memmem(line, length, "/*", 2) != nullptr;
        if (pm4k_is_radv_counter_line(line))
            return true;
        if (!is_in_comment && line[strspn(line, " \t")] != '[' &&
            line[strcspn(line, ":#\r\n")] == ':')
            return false;
        is_in_comment &= !memmem(line, length, "*/", 2);
    }
    return false;
}

/* Makes one PMC pass of the definitions from `first_index` on. */
static enum pm4k_status count_definitions(struct config_list *list, size_t first_index,
                                          struct pm4k_error *error)
{
    const struct pm4k_definitions *definitions = list->definitions;
    PM4K_TRY(pm4k_config_list_add(list, nullptr, PM4K_KIND_PMC, error));
    struct pm4k_config *config = list->last;
    for (size_t i = 0; i < definitions->count; i++) {
        const struct pm4k_definition *definition = &definitions->items[i];
        if (definition->index >= first_index &&
            definition == pm4k_definitions_find(definitions, config->setup.chip, definition->name))
            PM4K_TRY(pm4k_config_add_defined_names(config, definitions, definition->name,
                                                   (struct pm4k_config_place){}, error));
    }
    if (!config->request_count)
        return pm4k_fail(error, PM4K_ERR_INVALID, "the file defines no counter for %s",
                         config->setup.chip->name);
    return PM4K_OK;
}

/* Parses a copy of `text`, without its first `title_size` bytes. */
static enum pm4k_status parse_text(struct config_list *list, const char *text, size_t size,
                                   size_t title_size, struct pm4k_error *error)
{
    PM4K_AUTO_FREE char *copy = malloc(size + 1);
    if (!copy)
        return pm4k_fail_memory(error);
    memcpy(copy, text, size + 1);
    if (strlen(copy) == size) {
        PM4K_TRY(blank_lines(list, copy, title_size, error));
        if (is_rocprof_text(copy))
            return pm4k_read_rocprof_config(list, copy, error);
        if (is_radv_text(copy))
            return pm4k_read_radv_config(list, copy, error);
    }
    size_t definition_count = list->definitions->count;
    PM4K_TRY(pm4k_visit_documents(copy, size, pm4k_config_read_tree, list, error));
    if (list->first)
        return PM4K_OK;
    if (list->definitions->count > definition_count)
        return count_definitions(list, definition_count, error);
    return pm4k_fail(error, PM4K_ERR_FORMAT, "the config is empty; it needs chip and counters");
}

static void clear_list(struct config_list *list)
{
    pm4k_config_free(list->first);
    pm4k_diagnostics_release(&list->notes);
    *list = (struct config_list){.options = list->options, .definitions = list->definitions};
}

static enum pm4k_status read_input(struct config_list *list, struct pm4k_input *input,
                                   struct pm4k_error *error)
{
    PM4K_AUTO_FREE void *data = nullptr;
    size_t size = 0;
    enum pm4k_status status = pm4k_input_read_all(input, MAX_CONFIG_BYTES, &data, &size, error);
    if (status == PM4K_ERR_LIMIT)
        return pm4k_fail(error, status, "the config exceeds the limit of 4 MiB");
    PM4K_TRY(status);
    size_t bom_size = pm4k_get_bom_size(data, size);
    char *text = (char *)data + bom_size;
    size -= bom_size;
    status = parse_text(list, text, size, 0, error);
    size_t title_size = status == PM4K_ERR_FORMAT && strlen(text) == size ? measure_title(text) : 0;
    if (!title_size)
        return status;
    clear_list(list);
    return parse_text(list, text, size, title_size, error);
}

enum pm4k_status pm4k_config_read_with_options(struct pm4k_input *input,
                                               const struct pm4k_config_read_options *options,
                                               struct pm4k_definitions *definitions,
                                               struct pm4k_config **config,
                                               struct pm4k_error *error)
{
    struct config_list list = {.options = options, .definitions = definitions};
    enum pm4k_status status = read_input(&list, input, error);
    if (status == PM4K_OK)
        status = pm4k_diagnostics_move(&list.first->diagnostics, &list.notes, error);
    *config = status == PM4K_OK ? pm4k_steal_pointer(&list.first) : nullptr;
    clear_list(&list);
    return status;
}

enum pm4k_status pm4k_definitions_read(const char *path, struct pm4k_definitions *definitions,
                                       struct pm4k_diagnostics *notes, struct pm4k_error *error)
{
    struct config_list list = {.definitions = definitions};
    enum pm4k_status status = pm4k_read_definitions_file(&list, path, error);
    *notes = list.notes;
    return status;
}

enum pm4k_status pm4k_config_read(struct pm4k_input *input, const char *chip, enum pm4k_kind kind,
                                  struct pm4k_config **config, struct pm4k_error *error)
{
    const struct pm4k_config_read_options options = {.chip = chip, .kind = kind};
    struct pm4k_definitions definitions = {};
    enum pm4k_status status =
        pm4k_config_read_with_options(input, &options, &definitions, config, error);
    pm4k_definitions_release(&definitions);
    return status;
}
