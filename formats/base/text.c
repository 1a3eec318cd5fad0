#include "text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

size_t pm4k_get_bom_size(const void *bytes, size_t size)
{
    return size >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

bool pm4k_glob_matches(const char *glob, const char *name)
{
    return fnmatch(glob, name, FNM_CASEFOLD) == 0;
}

bool pm4k_parse_uint64(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)text[0]))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return errno == 0 && *end == '\0';
}

char *pm4k_trim_blanks(char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && isblank((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}
