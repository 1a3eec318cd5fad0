/* The loop that event_encode and libpfm4 share. Both print the same sum for the same file. */
#ifndef PM4KIT_TESTS_BENCH_EVENT_LINES_H
#define PM4KIT_TESTS_BENCH_EVENT_LINES_H

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* `encode` computes a line's value and canonical name, and returns the value or 0. */
static inline int encode_lines(const char *path, uint64_t (*encode)(const char *text))
{
    FILE *file = path ? fopen(path, "r") : nullptr;
    if (!file)
        return 2;
    uint64_t sum = 0;
    for (char line[1024]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        sum += encode(line);
    }
    printf("sum of the values: %" PRIx64 "\n", sum);
    return fclose(file) == 0 ? 0 : 2;
}

#endif
