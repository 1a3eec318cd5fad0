/* Reads and plans the config file of a tool. */
#ifndef PM4KIT_BINS_CLI_CONFIG_FILE_H
#define PM4KIT_BINS_CLI_CONFIG_FILE_H

#include "cli.h"
#include "formats/read/config/options.h"

#include <pm4kit/config.h>

/* `chip` and `kind` are option values, or null. Prints the error and returns null on failure. */
struct pm4k_config *cli_read_config(struct cli *cli, const char *path, const char *chip,
                                    const char *kind);

/* Like cli_read_config(). Resolves the names of `definitions`, and appends the file's own. */
struct pm4k_config *cli_read_config_with_options(struct cli *cli, const char *path,
                                                 const struct pm4k_config_read_options *options,
                                                 struct pm4k_definitions *definitions);

/* Prints each note as "note: `name`: message", and empties `notes`. `name` may be null. */
void cli_flush_config_notes(struct cli *cli, const char *name, struct pm4k_diagnostics *notes);

/* Reads a single-pass config and plans it with pm4k_config_plan_samples(). `chip` and `builder` are
 * option values, or null. Prints the error and returns null on failure. */
struct pm4k_plan *cli_plan_config(struct cli *cli, const char *path, const char *chip,
                                  const char *builder);

#endif
