/* Reads the file that RADV_SPM_COUNTERS_CONFIG names: [GROUP] lines and counter lines. */
#include "formats/base/error.h"
#include "formats/base/text.h"
#include "tree.h"

#include <string.h>
#include <strings.h>

enum field { BLOCK, EVENT, INSTANCE, OPERATION, FIELD_COUNT };

bool pm4k_is_radv_counter_line(const char *line)
{
    line += strcspn(line, "=:#\"'{\r\n");
    for (unsigned i = 0; i < 2; i++) {
        if (*line != (i ? ',' : '='))
            return false;
        line += 1 + strcspn(line + 1, ",=:#\r\n");
    }
    return *line == ',';
}

/* Overwrites the comments with spaces, which preserves line numbers. */
static enum pm4k_status blank_comments(char *text, struct pm4k_error *error)
{
    while (*text) {
        const char *end = text + strcspn(text, *text == '#' ? "\r\n" : "#/");
        bool is_block_comment = strncmp(text, "/*", 2) == 0;
        if (is_block_comment && !(end = strstr(text + 2, "*/")))
            return pm4k_fail(error, PM4K_ERR_FORMAT, "the comment '%.20s' has no closing */", text);
        if (!is_block_comment && *text != '#') {
            text += end > text ? end - text : 1;
            continue;
        }
        for (end += is_block_comment ? 2 : 0; text < end; text++)
            *text = strchr("\r\n", *text) ? *text : ' ';
    }
    return PM4K_OK;
}

static enum pm4k_status resolve_block(struct config_list *list, const char *name,
                                      const struct pm4k_block **block, struct pm4k_error *error)
{
    const struct pm4k_chip *chip = list->last->setup.chip;
    if (strcasecmp(name, "SQ") == 0 && chip->generation >= PM4K_GFX11) {
        name = "SQG";
        PM4K_TRY(pm4k_config_list_add_note(
            list, (struct pm4k_config_place){}, error,
            "from gfx11 on, RADV's block SQ is SQG, whose event numbers differ from those of the "
            "SQ_* events; those belong to SQ_WGP"));
    }
    return pm4k_block_resolve_name(chip, name, block, error);
}

static enum pm4k_status read_counter(struct config_list *list, char *line,
                                     struct pm4k_config_place location, struct pm4k_error *error)
{
    char *remaining = strchr(line, '=');
    remaining = remaining ? remaining + 1 : nullptr;
    const char *fields[FIELD_COUNT] = {};
    for (size_t i = 0; remaining && i < FIELD_COUNT; i++)
        fields[i] = pm4k_trim_blanks(strsep(&remaining, ","));
    if (!fields[OPERATION] || remaining)
        return pm4k_fail(
            error, PM4K_ERR_FORMAT,
            "in RADV's format, each line must be [GROUP] or NAME=BLOCK,EVENT,INSTANCE,OPERATION");
    uint64_t event = 0;
    uint64_t index = 0;
    bool has_index = strcasecmp(fields[INSTANCE], "all") != 0;
    if (!pm4k_parse_uint64(fields[EVENT], &event) || event > UINT32_MAX)
        return pm4k_fail(error, PM4K_ERR_INVALID, "the event must be a number, not '%.40s'",
                         fields[EVENT]);
    if (has_index && (!pm4k_parse_uint64(fields[INSTANCE], &index) || index > INT16_MAX))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "the instance must be ALL or a number up to %d, not '%.40s'", INT16_MAX,
                         fields[INSTANCE]);
    if (strcasecmp(fields[OPERATION], "sum") != 0 && strcasecmp(fields[OPERATION], "max") != 0 &&
        strcasecmp(fields[OPERATION], "avg") != 0)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "the operation must be sum, max or avg, not '%.40s'", fields[OPERATION]);

    struct pm4k_request request = pm4k_request_make(nullptr, (uint32_t)event);
    request.allows_merge = true;
    request.location = location;
    PM4K_TRY(resolve_block(list, fields[BLOCK], &request.block, error));
    if (has_index)
        pm4k_request_set_flat_index(&request, list->last, (unsigned)index);
    return pm4k_config_add(list->last, &request, error);
}

enum pm4k_status pm4k_read_radv_config(struct config_list *list, char *text,
                                       struct pm4k_error *error)
{
    PM4K_TRY(blank_comments(text, error));
    PM4K_TRY(pm4k_config_list_add(list, nullptr, PM4K_KIND_SPM, error));
    for (struct pm4k_config_place location = {1, 1}; *text; location.line++) {
        char *line = pm4k_trim_blanks(pm4k_split_config_line(&text));
        if (*line && (*line != '[' || line[strlen(line) - 1] != ']'))
            PM4K_TRY(locate_error(read_counter(list, line, location, error), location, error));
    }
    return pm4k_config_list_add_note(
        list, (struct pm4k_config_place){}, error,
        "RADV's groups, counter names and operations do not affect the streams");
}
