/* Line prefixes. Mail quotes and timestamps are recognized on each line. Line numbers and a
 * program's own label could also be data, so they are detected once for a file. */
#ifndef PM4KIT_FORMATS_READ_CAPTURE_PREFIX_H
#define PM4KIT_FORMATS_READ_CAPTURE_PREFIX_H

#include "parser.h"

/* Markdown indents a code block by this many spaces. */
constexpr ptrdiff_t PM4K_MAX_PREFIX_INDENT = 4;

/* Returns true if the lines are numbered, as by cat -n. */
bool pm4k_detect_line_numbers(const struct pm4k_input_head *head);

/* Sets the label of `prefix` from the text that precedes a format's signature in its line. */
void pm4k_detect_line_label(struct pm4k_line_prefix *prefix, struct pm4k_text sample);

void pm4k_strip_line_prefix(const struct pm4k_line_prefix *prefix, struct pm4k_text *line);

/* A fast test that rejects most lines without a prefix. */
static inline bool pm4k_may_have_prefix(const struct pm4k_line_prefix *prefix,
                                        struct pm4k_text line)
{
    const char *at = line.at;
    if (prefix->has_line_numbers || prefix->label_token_count || line.end - at < 10)
        return prefix->has_line_numbers || prefix->label_token_count || at[0] == '>' ||
               at[0] == ' ' || at[0] == '[';
    while (*at == ' ' && at - line.at < PM4K_MAX_PREFIX_INDENT)
        at++;
    return at[0] != ' ' && (at[0] == '>' || (at[0] == '[' && at[2] != 'x') || at[0] == '<' ||
                            at[2] == ':' || at[3] == ' ' || at[4] == '-');
}

#endif
