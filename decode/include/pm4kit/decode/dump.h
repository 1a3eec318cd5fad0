/* Writes the packets of a walk, or their totals. */
#ifndef PM4KIT_DECODE_DUMP_H
#define PM4KIT_DECODE_DUMP_H

#include <pm4kit/decode/walker.h>
#include <pm4kit/write/output.h>

PM4K_BEGIN_API

enum pm4k_dump_format {
    PM4K_DUMP_TEXT, /* folds padding and omits zero fields */
    PM4K_DUMP_ALL_FIELDS,
    PM4K_DUMP_BRIEF, /* one line per packet */
    PM4K_DUMP_JSON,  /* JSON Lines */
    /* Assembler source. With PM4K_WALK_FLAT, it assembles to the bytes of every buffer, including
     * corrupt data and the three pointers of a debugfs ring file. */
    PM4K_DUMP_ASM,
    PM4K_DUMP_RAW /* little-endian dwords */
};

struct pm4k_dump_options {
    enum pm4k_dump_format format;
    const struct pm4k_filter *filter; /* borrowed; NULL selects all packets */
    bool prints_file_name;            /* for several captures in the same output */
};

/* Writes the records of `source`, a walk of `capture`. Calls to the source are serialized.
 * `options` may be NULL. Returns the number of uncaptured dwords that PM4K_DUMP_RAW wrote as 0. */
uint64_t pm4k_write_dump(struct pm4k_output *output, const struct pm4k_capture *capture,
                         struct pm4k_batch_source source, const struct pm4k_dump_options *options);

/* Writes the totals of `source`, a walk of `capture`. `filter` may be NULL. */
void pm4k_write_stats(struct pm4k_output *output, const struct pm4k_capture *capture,
                      struct pm4k_batch_source source, const struct pm4k_filter *filter,
                      enum pm4k_format format);

PM4K_END_API

#endif
