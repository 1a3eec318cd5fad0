/* Renders draws as text and as JSON. */
#ifndef PM4KIT_DECODE_DRAWS_WRITER_H
#define PM4KIT_DECODE_DRAWS_WRITER_H

#include "cursor.h"
#include "listing.h"

#include <pm4kit/write/output.h>

constexpr int64_t MAX_LISTED_COMMANDS = 4096;

void pm4k_write_draw_heading(struct pm4k_output *output, const struct pm4k_capture *capture);
void pm4k_write_draw_row(struct pm4k_output *output, const struct draw_cursor *draws);
void pm4k_write_draw_text(struct pm4k_output *output, const struct draw_cursor *draws,
                          const struct listing *listing);

/* `listing` is null for the short form. `file` may be null. */
void pm4k_write_draw_json(struct pm4k_output *output, const struct draw_cursor *cursor,
                          const struct listing *listing, const char *file);

#endif
