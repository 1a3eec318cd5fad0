/* The thread-trace tables that gen_trace.py generates. The generated header trace_layouts.h defines
 * `token_layouts[family][kind]`, so that the compiler can fold its shifts and masks. */
#ifndef PM4KIT_FORMATS_TABLES_TRACE_ROWS_H
#define PM4KIT_FORMATS_TABLES_TRACE_ROWS_H

#include <pm4kit/trace.h>

enum token_field_id : uint8_t {
    TOKEN_SA,
    TOKEN_CU,
    TOKEN_SIMD,
    TOKEN_SLOT,
    TOKEN_SLOT_MASK,
    TOKEN_PIPE,
    TOKEN_ME,
    TOKEN_COUNT,
    TOKEN_OPERATION,
    TOKEN_ADDRESS, /* in dwords */
    TOKEN_COMPUTE,
    TOKEN_REGISTER,
    TOKEN_TYPE,
    TOKEN_BANK,
    TOKEN_VALUE,
    TOKEN_INTERNAL, /* the data is not from s_ttracedata */
    TOKEN_LOSS,
    TOKEN_REALTIME,
    TOKEN_CONTEXT_SAVE,
    TOKEN_STALL,
    TOKEN_EXTENSION,
    TOKEN_FIELD_COUNT
};

struct token_field {
    uint8_t lsb;
    uint8_t width; /* 0 if the token does not have the field */
};

/* The token advances the time by (bits >> delta_shift & delta_mask) + delta_addend. */
struct token_layout {
    uint16_t delta_mask;
    uint8_t delta_shift;
    uint8_t delta_addend;
    uint8_t bit_count;
    struct token_field fields[TOKEN_FIELD_COUNT];
};

enum operation_role : uint8_t {
    OPERATION_UNKNOWN,
    OPERATION_NORMAL,
    OPERATION_IGNORED,
    OPERATION_INDIRECT,
    OPERATION_BARRIER,
    OPERATION_TRAP,
    OPERATION_RETURN
};

enum operation_scale : uint8_t { SCALE_NONE, SCALE_DOUBLE, SCALE_DERATED };

/* trace_operations.tsv defines the members. */
struct token_operation {
    enum operation_role role;
    uint8_t category;
    uint8_t cycles;
    enum operation_scale scale;
};

constexpr unsigned TOKEN_OPERATION_COUNT = 256;

struct token_format {
    uint8_t kinds[256]; /* indexed by the low 8 bits of a token */
    struct token_operation operations[TOKEN_OPERATION_COUNT];
};

extern const struct token_format pm4k_token_formats[PM4K_TRACE_FAMILY_COUNT];
extern const char *const pm4k_token_names[PM4K_TOKEN_KIND_COUNT];
extern const char *const pm4k_token_field_names[TOKEN_FIELD_COUNT];

static inline uint64_t get_field_mask(struct token_field field)
{
    return (UINT64_C(1) << field.width) - 1;
}

/* Returns 0 if the token does not have the field. */
static inline uint64_t extract_token_field(const struct token_layout *layout, uint64_t bits,
                                           enum token_field_id id)
{
    return bits >> layout->fields[id].lsb & get_field_mask(layout->fields[id]);
}

#endif
