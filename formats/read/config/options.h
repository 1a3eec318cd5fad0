/* Reads a config with the settings that the tools' options provide. */
#ifndef PM4KIT_FORMATS_READ_CONFIG_OPTIONS_H
#define PM4KIT_FORMATS_READ_CONFIG_OPTIONS_H

#include "formats/model/counters/definitions.h"

#include <pm4kit/read/config.h>

struct pm4k_config_read_options {
    const char *chip; /* `chip` and `kind` override the file's values */
    enum pm4k_kind kind;
    bool allows_no_counters; /* the caller adds counters to each pass */
    bool opens_files;        /* read the file that a job's key extra_counters names */
};

/* Like pm4k_config_read(). Resolves the names of `definitions`, and appends the input's own. */
enum pm4k_status pm4k_config_read_with_options(struct pm4k_input *input,
                                               const struct pm4k_config_read_options *options,
                                               struct pm4k_definitions *definitions,
                                               struct pm4k_config **config,
                                               struct pm4k_error *error);

/* Appends the counter definitions of the file at `path`, which an error message names. The caller
 * releases `notes` even after a failure. */
enum pm4k_status pm4k_definitions_read(const char *path, struct pm4k_definitions *definitions,
                                       struct pm4k_diagnostics *notes, struct pm4k_error *error);

#endif
