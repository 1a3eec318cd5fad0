/* Writes a plan as a config. */
#ifndef PM4KIT_WRITE_PLAN_H
#define PM4KIT_WRITE_PLAN_H

#include <pm4kit/config.h>
#include <pm4kit/write/output.h>

PM4K_BEGIN_API

/* Writes one plan, without those linked to it, in a syntax that pm4k_config_read accepts: a YAML
 * document for PM4K_FORMAT_TEXT (separate documents with a "---" line), or one line of JSON. */
void pm4k_write_plan(struct pm4k_output *output, const struct pm4k_plan *plan,
                     enum pm4k_format format);

PM4K_END_API

#endif
