/* Collects the configs of one file, and enforces the limits on their size. */
#include "formats/base/diagnostic.h"
#include "formats/base/error.h"
#include "formats/model/counters/config.h"
#include "formats/tables/chip_names.h"
#include "tree.h"

#include <stdio.h>
#include <string.h>

constexpr int MAX_CONFIGS = 1024;
constexpr size_t MAX_NOTES = 100;
constexpr int MAX_FILE_REQUESTS = 16 * PM4K_MAX_REQUESTS;

enum pm4k_status pm4k_config_list_add(struct config_list *list, const char *chip,
                                      enum pm4k_kind kind, struct pm4k_error *error)
{
    if (!list->options->chip && !chip)
        return pm4k_fail_with_hint(error, PM4K_ERR_INVALID, PM4K_HINT_CHIP,
                                   "the config has no chip key, such as `chip: gfx942`");
    list->previous_request_count += list->last ? list->last->request_count : 0;
    if (list->count == MAX_CONFIGS || list->previous_request_count > MAX_FILE_REQUESTS)
        return pm4k_fail(error, PM4K_ERR_LIMIT,
                         "a file is limited to %d passes and %d counters in total", MAX_CONFIGS,
                         MAX_FILE_REQUESTS);
    struct pm4k_config *config = nullptr;
    PM4K_TRY(pm4k_config_new_by_chip_name(list->options->chip ? list->options->chip : chip,
                                          list->options->kind ? list->options->kind : kind, &config,
                                          error));
    *(list->last ? &list->last->next : &list->first) = config;
    list->last = config;
    list->count++;
    return PM4K_OK;
}

enum pm4k_status pm4k_config_list_add_note(struct config_list *list,
                                           struct pm4k_config_place location,
                                           struct pm4k_error *error, const char *format, ...)
{
    if (list->notes.count > MAX_NOTES)
        return PM4K_OK;
    char message[256] = "";
    if (location.line)
        snprintf(message, sizeof message, "line %u: ", location.line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + strlen(message), sizeof message - strlen(message), format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < list->notes.count; i++)
        if (strcmp(list->notes.items[i].message, message) == 0)
            return PM4K_OK;
    if (list->notes.count == MAX_NOTES)
        snprintf(message, sizeof message, "the notes after the first %zu are omitted", MAX_NOTES);
    return pm4k_diagnostics_add(&list->notes, (struct pm4k_diagnostic){.severity = PM4K_NOTE},
                                error, "%s", message);
}
