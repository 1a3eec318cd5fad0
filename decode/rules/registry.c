/* All packet rules, in the order in which they are listed and run. */
#include "formats/base/bits.h"
#include "formats/tables/perfmon.h"
#include "rule.h"

/* Each group ends with null. */
extern const struct rule *const pm4k_framing_rules[];
extern const struct rule *const pm4k_candidate_rules[];
extern const struct rule *const pm4k_encoding_rules[];
extern const struct rule *const pm4k_engine_rules[];
extern const struct rule *const pm4k_flow_rules[];
extern const struct rule *const pm4k_register_rules[];
extern const struct rule *const pm4k_value_rules[];
extern const struct rule *const pm4k_operand_rules[];
extern const struct rule *const pm4k_transfer_rules[];
extern const struct rule *const pm4k_aql_rules[];
extern const struct rule *const pm4k_event_rules[];
extern const struct rule *const pm4k_draw_rules[];
extern const struct rule *const pm4k_mapping_rules[];
extern const struct rule *const pm4k_perfmon_rules[];
extern const struct rule *const pm4k_counter_rules[];

static const struct rule *const *const groups[] = {
    pm4k_framing_rules,  pm4k_candidate_rules, pm4k_encoding_rules, pm4k_engine_rules,
    pm4k_flow_rules,     pm4k_register_rules,  pm4k_value_rules,    pm4k_operand_rules,
    pm4k_transfer_rules, pm4k_aql_rules,       pm4k_event_rules,    pm4k_draw_rules,
    pm4k_mapping_rules,  pm4k_perfmon_rules,   pm4k_counter_rules,
};

const struct rule *pm4k_rule_get(size_t index)
{
    for (size_t i = 0; i < PM4K_COUNT(groups); i++)
        for (const struct rule *const *rule = groups[i]; *rule; rule++)
            if (index-- == 0)
                return *rule;
    return nullptr;
}

const struct pm4k_rule *pm4k_packet_rule(size_t index)
{
    const struct rule *rule = pm4k_rule_get(index);
    return rule ? &rule->info : nullptr;
}
