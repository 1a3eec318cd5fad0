/* Compares two captures, packet by packet or by their draws, state and commands. Arrays of two
 * elements have side A, then side B. */
#ifndef PM4KIT_DECODE_DIFF_H
#define PM4KIT_DECODE_DIFF_H

#include <pm4kit/decode/state.h>

PM4K_BEGIN_API

#define PM4K_DIFF_MAX_CONTEXT 64

/* The defaults, all zero, compare packets on one thread and ignore nothing. */
struct pm4k_diff_options {
    bool by_state;
    bool ignore_addresses;
    bool ignore_padding;
    bool ignore_fences;
    const char *const *ignored_registers; /* comma-separated names or globs */
    size_t ignored_register_count;
    const char *const *ignored_ops; /* likewise */
    size_t ignored_op_count;
    unsigned context; /* the number of unchanged packets to return around each difference */
    unsigned threads;
    bool ignore_barriers; /* and fences and waits */
    bool ignore_copies;
    bool ignore_shaders; /* their code */
    bool grouped;        /* pm4k_write_diff lists each distinct change once, with its draws */
};

enum pm4k_change_kind {
    PM4K_CHANGE_LENGTH, /* of a packet, in dwords */
    PM4K_CHANGE_FIELD,
    PM4K_CHANGE_REGISTER,
    PM4K_CHANGE_DWORD,   /* bits outside all fields and register values; dword 0 is the header */
    PM4K_CHANGE_ORDER,   /* the same writes in a different order or packing; has no operands */
    PM4K_CHANGE_PROPERTY /* a value outside the packet, which `label` names */
};

/* One side of a change. */
struct pm4k_operand {
    uint64_t value;
    const struct pm4k_register *reg; /* NULL unless it is a named register */
    const struct pm4k_field *field;  /* NULL unless it is a field */
    uint32_t number;                 /* the register address or the dword index */
    uint32_t known_mask;             /* the known bits of `value`; all ones for a known field */
    bool is_present;                 /* if false, the other members are 0 */
    bool has_writer; /* `buffer` and `offset` locate the packet that set the state */
    uint32_t buffer;
    uint64_t offset;
    const char *text; /* of a shader instruction, or NULL; valid until the diff is freed */
};

struct pm4k_change {
    struct pm4k_operand sides[2];
    const struct pm4k_opcode *op; /* set for a change in an earlier packet, such as INDEX_TYPE */
    uint32_t grbm_index;          /* with `xcc_mask`, the units in which a register differs */
    uint8_t xcc_mask;
    uint8_t kind;         /* enum pm4k_change_kind */
    bool is_inconsistent; /* the addresses, which may be equal, contradict an earlier relocation */
    char label[57];
};

enum pm4k_difference_kind {
    PM4K_DIFFERENCE_REMOVED, /* the packet is only in A */
    PM4K_DIFFERENCE_ADDED,   /* the packet is only in B */
    PM4K_DIFFERENCE_CHANGED,
    PM4K_DIFFERENCE_AT_END, /* state that no draw used, or undecodable data; has no packets */
    PM4K_DIFFERENCE_CONTEXT /* an unchanged packet near a difference */
};

/* Its pointers are valid until the next call of pm4k_diff_next. */
struct pm4k_difference {
    enum pm4k_difference_kind kind;
    const struct pm4k_packet *packets[2]; /* NULL on a side without the packet */
    /* The opcode of the draw or dispatch `packets[side]->draw_index`; NULL after the last one. */
    const struct pm4k_opcode *draw_ops[2];
    const struct pm4k_change *changes;
    size_t change_count;
    bool starts_hunk; /* it is the first, or unchanged packets before it were skipped */
};

enum pm4k_ignore_category {
    PM4K_IGNORED_ADDRESSES, /* differing values */
    PM4K_IGNORED_FENCES,    /* differing values */
    PM4K_IGNORED_PADDING,   /* packets, summed over both sides */
    PM4K_IGNORED_OPS,       /* packets, summed over both sides */
    PM4K_IGNORED_REGISTERS, /* writes, summed over both sides */
    PM4K_IGNORED_LAYOUT,    /* counters with a different slot, position or depth */
    PM4K_IGNORED_BARRIERS,  /* packets, summed over both sides */
    PM4K_IGNORED_COPIES,    /* packets, summed over both sides */
    PM4K_IGNORED_SHADERS,   /* pairs of shaders */
    PM4K_IGNORED_CALLS,     /* by state: the packets of followed calls, summed over both sides */
    PM4K_IGNORED_LOADS, /* by state: other packets than SET that are compared by the values they set
                         */
    PM4K_IGNORED_COUNT
};

struct pm4k_diff_totals {
    uint64_t compared_counts[2]; /* packets, draws and dispatches, or counters */
    uint64_t command_counts[2];  /* by state: the other compared packets, such as barriers */
    uint64_t decode_error_counts[2];
    struct pm4k_coverage coverages[2];
    uint64_t removed_count;
    uint64_t added_count;
    uint64_t changed_count; /* includes PM4K_DIFFERENCE_AT_END */
    uint64_t ignored_counts[PM4K_IGNORED_COUNT];
    uint64_t unknown_count;    /* dwords and registers that are unknown on a side */
    uint64_t relocation_count; /* reported changes that `ignore_addresses` may suppress */
    uint64_t fence_count;      /* reported changes that `ignore_fences` would suppress */
    uint64_t padding_count;    /* reported differences that `ignore_padding` would suppress */
};

static inline uint64_t pm4k_diff_count(const struct pm4k_diff_totals *totals)
{
    return totals->removed_count + totals->added_count + totals->changed_count;
}

/* Loads both captures into memory, up to `limits[side]` bytes, and infers their chips and engines,
 * which are made equal if the packets allow it. Errors name the capture. */
enum pm4k_status pm4k_diff_prepare(struct pm4k_capture *const captures[2], const uint64_t limits[2],
                                   unsigned threads, struct pm4k_error *error);

struct pm4k_diff;

/* Aligns two captures, which must be loaded, have a chip and outlive the diff. `options` may be
 * NULL. */
enum pm4k_status pm4k_diff_new(const struct pm4k_capture *a, const struct pm4k_capture *b,
                               const struct pm4k_diff_options *options, struct pm4k_diff **diff,
                               struct pm4k_error *error);
void pm4k_diff_free(struct pm4k_diff *diff);

/* Gets the next difference in stream order. After it returns false, check pm4k_diff_status,
 * which is PM4K_ERR_INVALID if neither capture had anything to compare. */
bool pm4k_diff_next(struct pm4k_diff *diff, struct pm4k_difference *difference);
enum pm4k_status pm4k_diff_status(const struct pm4k_diff *diff, struct pm4k_error *error);

/* Adds the counts of this comparison to `totals`. Consumes any remaining differences first, so
 * check pm4k_diff_status afterwards. */
void pm4k_diff_add_totals(struct pm4k_diff *diff, struct pm4k_diff_totals *totals);

/* Consumes and writes the remaining differences, then the summary. */
enum pm4k_status pm4k_write_diff(struct pm4k_output *output, struct pm4k_diff *diff,
                                 enum pm4k_format format, struct pm4k_error *error);

PM4K_END_API

#endif
