/* Formatted, escaped and styled writes to an output. */
#ifndef PM4KIT_FORMATS_BASE_IO_OUTPUT_H
#define PM4KIT_FORMATS_BASE_IO_OUTPUT_H

#include "formats/base/cleanup.h"

#include <pm4kit/write/output.h>

PM4K_DEFINE_CLEANUP(struct pm4k_output, pm4k_output_free)

/* Writes the buffered bytes, so that a message on another descriptor appears after them. */
void pm4k_output_flush(struct pm4k_output *output);
bool pm4k_output_has_failed(const struct pm4k_output *output);

/* Records a failure, such as ENOMEM, unless one is already recorded. */
void pm4k_output_fail(struct pm4k_output *output, int error_number);

/* These do not escape, so they must not receive text from an input. */
void pm4k_output_string(struct pm4k_output *output, const char *text);
void pm4k_output_printf(struct pm4k_output *output, const char *format, ...) PM4K_PRINTF(2, 3);

/* Writes a quoted JSON string that is valid for any bytes and safe inside an HTML script element.
 * Writes null if `text` is null. */
void pm4k_output_json_string(struct pm4k_output *output, const char *text);

/* The same escaping, without the quotes. */
void pm4k_output_json_text(struct pm4k_output *output, const char *text);

/* Writes a CSV cell, quoted if necessary, that a spreadsheet does not evaluate as a formula. */
void pm4k_output_csv_cell(struct pm4k_output *output, const char *text);

/* Writes text for an HTML or XML element, or for a quoted attribute. */
void pm4k_output_html_text(struct pm4k_output *output, const char *text);

/* The same, but keeps line breaks. */
void pm4k_output_html_lines(struct pm4k_output *output, const char *text);

/* Receives the bytes that an output writes to its descriptor. */
typedef void pm4k_output_observer(void *context, const char *bytes, size_t size);
void pm4k_output_set_observer(struct pm4k_output *output, pm4k_output_observer *observer,
                              void *context);

/* `texts` is borrowed, and has PM4K_HINT_COUNT entries that name the program's options. */
void pm4k_output_set_hint_texts(struct pm4k_output *output, const char *const *texts);

/* Returns null for PM4K_HINT_NONE, and if the program has set no texts. */
const char *pm4k_output_get_hint_text(const struct pm4k_output *output, enum pm4k_hint hint);

/* Writes "; " and the text for `hint`, if there is one. */
void pm4k_output_hint(struct pm4k_output *output, enum pm4k_hint hint);

enum pm4k_style {
    PM4K_STYLE_DEFAULT,
    PM4K_STYLE_DIM,
    PM4K_STYLE_BOLD,
    PM4K_STYLE_PACKET,
    PM4K_STYLE_REGISTER,
    PM4K_STYLE_VALUE_NAME,
    PM4K_STYLE_DRAW,
    PM4K_STYLE_ERROR,
    PM4K_STYLE_WARNING,
    PM4K_STYLE_ADDED,
    PM4K_STYLE_REMOVED
};

/* Starts a style, if colour is enabled. */
void pm4k_output_set_style(struct pm4k_output *output, enum pm4k_style style);

/* Writes text from an input in `style`, then restores the default style. */
void pm4k_output_styled_text(struct pm4k_output *output, enum pm4k_style style, const char *text);

#endif
