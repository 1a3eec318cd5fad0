/* Determines which events and metrics SPM can stream. */
#include "event_code.h"
#include "formats/tables/event_tables.h"
#include "formats/tables/perfmon.h"
#include "formula.h"

bool pm4k_event_is_streamable(const struct pm4k_chip *chip, const struct pm4k_event *event)
{
    const struct pm4k_block *block =
        event ? pm4k_block_find(chip, pm4k_event_get_text(event->block)) : nullptr;
    if (block && block->delay_count && block->delay_count < block->spm_instance_count)
        return false; /* gfx9 needs a sample delay for every instance */
    return block && block->lanes != PM4K_LANES_NONE && block->spm_slot_count &&
           pm4k_chip_get_perfmon(chip)->mux_format != PM4K_MUX_NONE;
}

/* The suitability of a formula for SPM, in ascending order. */
enum suitability { NOT_STREAMABLE, NEEDS_SEVERAL_PASSES, FITS_ONE_PASS };

static enum pm4k_status get_suitability(const struct pm4k_chip *chip,
                                        const struct pm4k_metric *metric,
                                        enum suitability *suitability, struct pm4k_error *error)
{
    struct pm4k_formula *formula = nullptr;
    PM4K_TRY(pm4k_metric_parse(chip, metric, &formula, error));
    size_t used_slot_counts[PM4K_MAX_BLOCKS] = {};
    *suitability = formula->uses_accumulate ? NOT_STREAMABLE : FITS_ONE_PASS;
    for (size_t i = 0; *suitability != NOT_STREAMABLE && i < formula->input_count; i++) {
        const struct pm4k_event *event = pm4k_event_find(chip->members, formula->inputs[i]);
        if (!pm4k_event_is_streamable(chip, event)) {
            *suitability = NOT_STREAMABLE;
            continue;
        }
        const struct pm4k_block *block = pm4k_block_find(chip, pm4k_event_get_text(event->block));
        if (++used_slot_counts[block->index] > block->spm_slot_count)
            *suitability = NEEDS_SEVERAL_PASSES;
    }
    pm4k_formula_free(formula);
    return PM4K_OK;
}

enum pm4k_status pm4k_metric_select_for_spm(const struct pm4k_chip *chip,
                                            const struct pm4k_metric *metric,
                                            const struct pm4k_metric **selected,
                                            struct pm4k_error *error)
{
    enum suitability suitability = NOT_STREAMABLE;
    enum suitability variant_suitability = NOT_STREAMABLE;
    const struct pm4k_metric *variant = pm4k_metric_find_streamable(chip->members, metric);
    PM4K_TRY(get_suitability(chip, metric, &suitability, error));
    if (variant && suitability != FITS_ONE_PASS)
        PM4K_TRY(get_suitability(chip, variant, &variant_suitability, error));
    if (variant_suitability > suitability)
        *selected = variant;
    else
        *selected = suitability == NOT_STREAMABLE ? nullptr : metric;
    return PM4K_OK;
}
