/* The assembler: converts packet source to dwords. docs/reference/assembler.md has the syntax. */
#ifndef PM4KIT_ENCODE_ASSEMBLER_H
#define PM4KIT_ENCODE_ASSEMBLER_H

#include <pm4kit/read/capture.h>

PM4K_BEGIN_API

/* Zero selects the default of each member. */
struct pm4k_asm_options {
    const char *name;             /* the source's name in error messages */
    const struct pm4k_chip *chip; /* `chip` and `engine`, if set, override the directives */
    enum pm4k_engine engine;
    uint64_t max_size;                       /* limit on the result in bytes; 0 for 4 GiB */
    uint16_t ip_versions[PM4K_ENGINE_COUNT]; /* as in pm4k_gpu; these override the directive too */
};

/* Receives the result in chunks. A failure stops the assembler. */
struct pm4k_asm_sink {
    enum pm4k_status (*write)(void *context, const void *bytes, size_t size,
                              struct pm4k_error *error);
    void *context;
};

/* Assembles a source of any size in constant memory. Stops at the first error, whose message starts
 * with "NAME:LINE:COLUMN: ". Does not close `source`. `options` may be NULL. */
enum pm4k_status pm4k_assemble(const struct pm4k_source *source,
                               const struct pm4k_asm_options *options,
                               const struct pm4k_asm_sink *sink, struct pm4k_error *error);

/* Assembles `text` into a capture of one stream, with the last chip and engine that it selects. The
 * result is `buffers[0]`. The caller frees the capture with pm4k_capture_free. */
enum pm4k_status pm4k_assemble_text(const char *text, const struct pm4k_asm_options *options,
                                    struct pm4k_capture **capture, struct pm4k_error *error);

/* Assembles `source` into the empty `capture`, with one buffer per .engine directive. Set
 * pm4k_read_options.assemble to this function to read source as a capture format. */
enum pm4k_status pm4k_assemble_capture(const struct pm4k_source *source,
                                       const struct pm4k_read_options *options,
                                       struct pm4k_capture *capture, struct pm4k_error *error);

PM4K_END_API

#endif
