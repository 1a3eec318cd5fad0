/* Parses the values of --engine and --ip-version. */
#ifndef PM4KIT_BINS_CLI_ENGINE_OPTIONS_H
#define PM4KIT_BINS_CLI_ENGINE_OPTIONS_H

#include "cli.h"

#include <pm4kit/chips.h>

/* `engine_name` and `version_text` may be null. Returns false after reporting an error. */
bool cli_parse_engine_options(struct cli *cli, const char *engine_name, const char *version_text,
                              enum pm4k_engine *engine, uint16_t ip_versions[PM4K_ENGINE_COUNT]);

#endif
