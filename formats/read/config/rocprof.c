/* Reads rocprof's text format, which has one "pmc:" line per pass. */
#include "formats/base/error.h"
#include "formats/base/text.h"
#include "formats/tables/chip_names.h"
#include "tree.h"

#include <string.h>
#include <strings.h>

struct text_reader {
    struct config_list *list;
    const char *chip;                              /* the value of the last chip: line, or null */
    struct pm4k_config_place unused_chip_location; /* of that line, until a pmc: line follows it */
    struct pm4k_error *error;
};

char *pm4k_find_value_after_key(char *line, const char *key)
{
    line += strspn(line, " \t");
    if (strncasecmp(line, key, strlen(key)) != 0)
        return nullptr;
    line += strlen(key);
    line += strspn(line, " \t");
    return *line == ':' ? line + 1 + strspn(line + 1, " \t") : nullptr;
}

char *pm4k_split_config_line(char **text)
{
    char *line = *text;
    char *end = line + strcspn(line, "\r\n");
    *text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return line;
}

static enum pm4k_status report_unused_chip(const struct text_reader *reader)
{
    if (!reader->unused_chip_location.line)
        return PM4K_OK;
    return pm4k_config_list_add_note(
        reader->list, reader->unused_chip_location, reader->error,
        "'chip: %.40s' is ignored, because it applies to no pmc: line below it", reader->chip);
}

static enum pm4k_status read_pass(struct text_reader *reader, char *names,
                                  struct pm4k_config_place location)
{
    struct config_list *list = reader->list;
    size_t length = strlen(names);
    if (*names == '[' && names[length - 1] == ']') {
        names[length - 1] = '\0';
        names++;
        location.column++;
    }
    reader->unused_chip_location.line = 0;
    if (!*names)
        return pm4k_config_list_add_note(list, location, reader->error,
                                         "this pmc: line has no counters, and produces no pass");
    PM4K_TRY(pm4k_config_list_add(list, reader->chip, PM4K_KIND_PMC, reader->error));
    return pm4k_config_add_defined_names(list->last, list->definitions, names, location,
                                         reader->error);
}

static enum pm4k_status read_line(struct text_reader *reader, char *line, uint32_t number)
{
    static const char filter_keys[][8] = {"range", "gpu", "kernel"};
    struct pm4k_config_place location = {number, 1};
    line[strcspn(line, "#")] = '\0';
    if (!*pm4k_trim_blanks(line) || pm4k_find_value_after_key(line, "title"))
        return PM4K_OK;
    for (size_t i = 0; i < sizeof filter_keys / sizeof *filter_keys; i++) {
        const char *filter = pm4k_find_value_after_key(line, filter_keys[i]);
        if (filter)
            return *filter ? pm4k_config_list_add_note(reader->list, location, reader->error,
                                                       "'%.60s' is ignored, because a dispatch "
                                                       "filter does not affect the streams",
                                                       line)
                           : PM4K_OK;
    }
    char *value = pm4k_find_value_after_key(line, "chip");
    if (value) {
        const struct pm4k_chip *chip = nullptr;
        PM4K_TRY(report_unused_chip(reader));
        reader->chip = value;
        reader->unused_chip_location = location;
        return locate_error(pm4k_parse_chip_name(value, &chip, reader->error), location,
                            reader->error);
    }
    value = pm4k_find_value_after_key(line, "pmc");
    if (!value)
        return FAIL_AT(reader->error, location,
                       "in a file with pmc: lines, each line must start with pmc:, chip:, range:, "
                       "gpu:, kernel: or #, but this line is '%.40s'",
                       line);
    location.column += (uint32_t)(value - line);
    return read_pass(reader, value, location);
}

enum pm4k_status pm4k_read_rocprof_config(struct config_list *list, char *text,
                                          struct pm4k_error *error)
{
    struct text_reader reader = {.list = list, .error = error};
    for (uint32_t number = 1; *text; number++)
        PM4K_TRY(read_line(&reader, pm4k_split_config_line(&text), number));
    PM4K_TRY(report_unused_chip(&reader));
    return list->first ? PM4K_OK : pm4k_config_list_add(list, reader.chip, PM4K_KIND_PMC, error);
}
