/* Internal interfaces of the HTML report. The page is built in memory, so that each section can
 * discard output that exceeds its size limit. */
#ifndef PM4KIT_DECODE_SAMPLES_HTML_REPORT_H
#define PM4KIT_DECODE_SAMPLES_HTML_REPORT_H

#include "decode/samples/export/format.h"

static inline size_t get_page_size(const struct pm4k_output *page)
{
    return (size_t)(page->cursor - page->begin);
}

/* Truncates the page to `start` bytes, and returns false, if its size exceeds `limit`. */
static inline bool truncate_to_limit(struct pm4k_output *page, size_t start, size_t limit)
{
    if (get_page_size(page) <= limit)
        return true;
    page->cursor = page->begin + start;
    return false;
}

static inline const char *get_grouping_name(enum pm4k_grouping by)
{
    return by == PM4K_BY_INSTANCE ? "instance"
           : by == PM4K_BY_SE     ? "SE"
           : by == PM4K_BY_DEVICE ? "device"
                                  : "XCC";
}

/* Writes the heading, findings, metrics and totals, in at most 1.3 MB. */
void pm4k_report_write_summary(struct pm4k_output *page, const struct pm4k_summary *summary);

struct plots;

/* Reads all rows of `table`. Returns null if allocation fails. */
struct plots *pm4k_plots_new(const struct pm4k_table *table);
void pm4k_plots_free(struct plots *plots);

/* Writes the JSON for report.js, and merges points until the page has at most `limit` bytes. */
void pm4k_plots_write(struct pm4k_output *page, struct plots *plots,
                      const struct pm4k_summary *summary, size_t limit);

#endif
