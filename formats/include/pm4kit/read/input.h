/* A file, a pipe or bytes in memory, read sequentially. Compressed input is decompressed. */
#ifndef PM4KIT_READ_INPUT_H
#define PM4KIT_READ_INPUT_H

#include <pm4kit/source.h>

PM4K_BEGIN_API

struct pm4k_input;

/* "-" is stdin. The error message does not include `path`. */
enum pm4k_status pm4k_input_open(const char *path, struct pm4k_input **input,
                                 struct pm4k_error *error);

/* `bytes` is borrowed until the input is freed. */
enum pm4k_status pm4k_input_open_memory(const void *bytes, size_t size, const char *name,
                                        struct pm4k_input **input, struct pm4k_error *error);
void pm4k_input_free(struct pm4k_input *input);

PM4K_END_API

#endif
