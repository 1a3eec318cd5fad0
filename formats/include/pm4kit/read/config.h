/* Reads a counter config: YAML, JSON, an input file of rocprof or rocprofv3, or RADV's format. */
#ifndef PM4KIT_READ_CONFIG_H
#define PM4KIT_READ_CONFIG_H

#include <pm4kit/config.h>
#include <pm4kit/read/input.h>

PM4K_BEGIN_API

/* `chip` and `kind` override the file's values, unless NULL or unset. Several documents, JSON
 * lines, jobs or passes produce configs linked by `next`; the caller frees the first. Errors name
 * the line and column, but not the file. The `diagnostics` of the configs list the input that has
 * no effect. Opens no other file. */
enum pm4k_status pm4k_config_read(struct pm4k_input *input, const char *chip, enum pm4k_kind kind,
                                  struct pm4k_config **config, struct pm4k_error *error);

PM4K_END_API

#endif
