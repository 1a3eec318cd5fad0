/* Writers for recorded SPM data. */
#ifndef PM4KIT_WRITE_SAMPLES_H
#define PM4KIT_WRITE_SAMPLES_H

#include <pm4kit/decode/sample_diff.h>
#include <pm4kit/write/output.h>

PM4K_BEGIN_API

/* Each writer reads all rows of `table` and writes one complete document. */
typedef enum pm4k_status pm4k_table_writer(struct pm4k_output *output,
                                           const struct pm4k_table *table,
                                           struct pm4k_error *error);

/* CSV with a row for each sample or bin, and with a row for each value. */
enum pm4k_status pm4k_write_samples_csv(struct pm4k_output *output, const struct pm4k_table *table,
                                        struct pm4k_error *error);
enum pm4k_status pm4k_write_samples_long(struct pm4k_output *output, const struct pm4k_table *table,
                                         struct pm4k_error *error);

/* The summary and the findings, preceded by the rows if they are bins. Text is abridged to fit a
 * screen, unless the table is grouped or has `is_unabridged`. */
enum pm4k_status pm4k_write_samples_text(struct pm4k_output *output, const struct pm4k_table *table,
                                         struct pm4k_error *error);
enum pm4k_status pm4k_write_samples_json(struct pm4k_output *output, const struct pm4k_table *table,
                                         struct pm4k_error *error);

/* One CBOR map, with the columns as typed arrays (RFC 8746). */
enum pm4k_status pm4k_write_samples_cbor(struct pm4k_output *output, const struct pm4k_table *table,
                                         struct pm4k_error *error);

/* Counter tracks, in Perfetto's TrackEvent protobuf format. */
enum pm4k_status pm4k_write_samples_perfetto(struct pm4k_output *output,
                                             const struct pm4k_table *table,
                                             struct pm4k_error *error);

/* A report in one HTML file of less than 5 MB, from the table of a view with `is_overview`.
 * Fails with PM4K_ERR_UNSUPPORTED if the library was built without dygraphs. */
enum pm4k_status pm4k_write_samples_html(struct pm4k_output *output, const struct pm4k_table *table,
                                         struct pm4k_error *error);

PM4K_END_API

#endif
