/* Writes the totals and metrics of a run. */
#ifndef PM4KIT_DECODE_TOTALS_WRITERS_H
#define PM4KIT_DECODE_TOTALS_WRITERS_H

#include "metrics.h"

#include <pm4kit/write/output.h>

enum pm4k_totals_detail {
    PM4K_DETAIL_NONE,
    PM4K_DETAIL_GROUPS,
    PM4K_DETAIL_XCCS,
    PM4K_DETAIL_UNITS
};

struct pm4k_totals_view {
    enum pm4k_totals_detail detail;
    bool prints_all; /* text is not abridged */
};

typedef void pm4k_totals_writer(struct pm4k_output *output, struct pm4k_columns *columns,
                                struct pm4k_totals_view view);
pm4k_totals_writer pm4k_write_totals_text;
pm4k_totals_writer pm4k_write_totals_json;
pm4k_totals_writer pm4k_write_totals_csv;

/* Writes the line "NAME: gfx942, 2 passes, 34 dispatches, 1.2 ms". */
void pm4k_write_totals_line(struct pm4k_output *output, const struct pm4k_totals *totals);

/* The sum of one counter over the whole run, on one XCC or unit. */
struct totals_part {
    const char *name;
    struct rocprof_coordinates unit;
    union pm4k_value value;
    bool is_float;
};

extern const char pm4k_dimension_keys[ROCPROF_DIMENSION_COUNT][12];

void pm4k_totals_visit_parts(const struct pm4k_columns *columns, enum pm4k_totals_detail detail,
                             void (*visit)(void *context, const struct totals_part *part),
                             void *context);

/* Fails if the input does not have the units that `detail` lists. */
enum pm4k_status pm4k_totals_check_detail(const struct pm4k_columns *columns,
                                          enum pm4k_totals_detail detail, struct pm4k_error *error);

/* Returns true for a recorded column whose value over the whole run is 0. */
static inline bool is_always_zero(const struct pm4k_columns *columns,
                                  const struct totals_column *column)
{
    const struct totals_cell *cell = pm4k_group_get_cell(&columns->totals->whole, column->counter);
    return cell && cell->sum == 0;
}

#endif
