/* Parses text that a user typed. */
#ifndef PM4KIT_FORMATS_BASE_TEXT_H
#define PM4KIT_FORMATS_BASE_TEXT_H

#include <stddef.h>
#include <stdint.h>

/* Returns the size of the UTF-8 byte order mark at the start of `bytes`, or 0. */
size_t pm4k_get_bom_size(const void *bytes, size_t size);

/* Removes the trailing spaces and tabs of `text`, and returns its first other character. */
char *pm4k_trim_blanks(char *text);

/* Matches a shell pattern, ignoring case. */
bool pm4k_glob_matches(const char *glob, const char *name);

/* Parses all of `text` as a decimal number, or as a hex number after "0x". */
bool pm4k_parse_uint64(const char *text, uint64_t *value);

#endif
