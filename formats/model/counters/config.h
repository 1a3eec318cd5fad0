/* Helpers for the code that builds configs from user input. */
#ifndef PM4KIT_FORMATS_MODEL_COUNTERS_CONFIG_H
#define PM4KIT_FORMATS_MODEL_COUNTERS_CONFIG_H

#include "definitions.h"
#include "formats/base/cleanup.h"

#include <pm4kit/config.h>

PM4K_DEFINE_CLEANUP(struct pm4k_config, pm4k_config_free)

/* Like pm4k_config_new(), for a chip name. A product name also determines the topology. */
enum pm4k_status pm4k_config_new_by_chip_name(const char *chip, enum pm4k_kind kind,
                                              struct pm4k_config **config,
                                              struct pm4k_error *error);

/* Returns the kind of `config`, or the default for its chip and options if that is unset. */
enum pm4k_kind pm4k_config_get_kind(const struct pm4k_config *config);

/* Like pm4k_config_add_named(), and also resolves the names of `definitions`, which may be null. */
enum pm4k_status pm4k_config_add_defined_names(struct pm4k_config *config,
                                               const struct pm4k_definitions *definitions,
                                               const char *names, struct pm4k_config_place location,
                                               struct pm4k_error *error);

/* Selects the unit with `index` among all units of the request's block, numbered by SE, SA, WGP and
 * instance, as RADV and GPUPerfAPI do. Leaves the levels that `config` cannot select at PM4K_ALL.
 */
void pm4k_request_set_flat_index(struct pm4k_request *request, const struct pm4k_config *config,
                                 unsigned index);

/* Like pm4k_block_find(), with an error that suggests a similar name. */
enum pm4k_status pm4k_block_resolve_name(const struct pm4k_chip *chip, const char *name,
                                         const struct pm4k_block **block, struct pm4k_error *error);

/* Inserts "line L, column C: " before the message, unless `location.line` is 0. */
void pm4k_error_prefix_location(struct pm4k_error *error, struct pm4k_config_place location);

#endif
