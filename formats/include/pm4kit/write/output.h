/* The destination of a result: a file descriptor, an atomically replaced file, or memory.
 * Write calls return no status. The first failure is recorded, and pm4k_output_finish returns it.
 */
#ifndef PM4KIT_WRITE_OUTPUT_H
#define PM4KIT_WRITE_OUTPUT_H

#include <pm4kit/error.h>

PM4K_BEGIN_API

struct pm4k_output;

/* The format of a result that has both a text and a JSON rendering. */
enum pm4k_format { PM4K_FORMAT_TEXT, PM4K_FORMAT_JSON };

/* The caller keeps ownership of `descriptor`. */
enum pm4k_status pm4k_output_open_descriptor(int descriptor, struct pm4k_output **output,
                                             struct pm4k_error *error);

/* `path` is not created or replaced before pm4k_output_finish. Errors name the path. */
enum pm4k_status pm4k_output_open_file(const char *path, struct pm4k_output **output,
                                       struct pm4k_error *error);
enum pm4k_status pm4k_output_open_memory(struct pm4k_output **output, struct pm4k_error *error);

/* Flushes the buffer and, for a file, renames it to its final path. */
enum pm4k_status pm4k_output_finish(struct pm4k_output *output, struct pm4k_error *error);

/* Discards a file that was not finished. */
void pm4k_output_free(struct pm4k_output *output);

/* Returns the contents of a memory output, NUL-terminated and valid until the next write.
 * `size` may be NULL. */
const char *pm4k_output_get_memory(struct pm4k_output *output, size_t *size);

/* The defaults are no colour and one formatting thread. */
void pm4k_output_set_color(struct pm4k_output *output, bool color);
void pm4k_output_set_threads(struct pm4k_output *output, unsigned thread_count);

/* Writes bytes without escaping. */
void pm4k_output_bytes(struct pm4k_output *output, const void *bytes, size_t size);

/* Writes text for a terminal: control characters and invalid UTF-8 become \xNN. */
void pm4k_output_text(struct pm4k_output *output, const char *text);

PM4K_END_API

#endif
