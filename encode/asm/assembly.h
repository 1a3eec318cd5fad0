/* The assembler's internal interface. Each pm4k_asm_read_* function starts at the current token,
 * and leaves the lexer at the token after its operand. */
#ifndef PM4KIT_ENCODE_ASM_ASSEMBLY_H
#define PM4KIT_ENCODE_ASM_ASSEMBLY_H

#include "formats/base/suggest.h"
#include "formats/base/vector.h"
#include "lexer.h"

#include <pm4kit/encode/assembler.h>
#include <pm4kit/packet.h>

#include <locale.h>
#include <string.h>

/* A FIELD=VALUE assignment. Its variant is resolved when the packet is complete. */
struct field_assignment {
    const struct pm4k_packet_field *first; /* the first variant with that name */
    uint64_t value;
    struct asm_location location;
};

/* The packet that is being parsed. */
struct pending_packet {
    const struct pm4k_opcode *op; /* has no name or fields for a packet outside the tables */
    const char *name;
    struct asm_location location;
    uint16_t code;   /* also set if `op` is not a table row */
    uint32_t header; /* without the count field */
    uint32_t repeat;
    uint32_t forced_dword_count; /* 0 if not specified */
    uint32_t forced_count;
    bool has_forced_count;
    bool has_data;
    uint32_t dword_count; /* used entries of `words`, including the header */
    uint32_t register_count;
    uint32_t next_register;
    uint32_t field_count;
    uint32_t patch_end; /* `patches` is zero from this index on */
};

constexpr unsigned ASM_OUTPUT_CAPACITY = 256 << 10;

/* Called with the sink's context before .chip or .engine changes `gpu`. */
typedef enum pm4k_status asm_buffer_callback(void *context, const struct pm4k_gpu *gpu,
                                             struct pm4k_error *error);

struct assembly {
    struct asm_lexer lexer;
    struct pm4k_asm_options options;
    const struct pm4k_asm_sink *sink;
    asm_buffer_callback *end_buffer; /* may be null */
    struct pm4k_gpu gpu; /* `chip_inferred` means that the chip follows from an IP version */
    locale_t c_locale;

    struct pending_packet packet;
    struct field_assignment fields[UINT8_MAX];
    uint32_t words[PM4K_MAX_PACKET_DWORDS];
    uint32_t patches[PM4K_MAX_PACKET_DWORDS];

    uint64_t total_size;
    size_t output_size;
    char output[ASM_OUTPUT_CAPACITY];
};

/* Assembles `source`, and sets `gpu` to the chip, engine and versions at its end. */
enum pm4k_status pm4k_asm_run(const struct pm4k_source *source,
                              const struct pm4k_asm_options *options,
                              const struct pm4k_asm_sink *sink, asm_buffer_callback *end_buffer,
                              struct pm4k_gpu *gpu, struct pm4k_error *error);

typedef PM4K_VECTOR(char) asm_byte_vector;

/* A sink whose context is an asm_byte_vector. */
enum pm4k_status pm4k_asm_append_bytes(void *context, const void *bytes, size_t size,
                                       struct pm4k_error *error);

/* Appends `repeat` copies of `bytes` to the result. `size` is at most the size of a packet. */
enum pm4k_status pm4k_asm_emit(struct assembly *assembly, const void *bytes, size_t size,
                               uint32_t repeat, struct asm_location location);

enum pm4k_status pm4k_asm_flush(struct assembly *assembly);

/* Parses a packet and its operands, up to the next packet or directive. */
enum pm4k_status pm4k_asm_read_packet(struct assembly *assembly);

/* Selects the pending packet's length, stores its fields and emits it. */
enum pm4k_status pm4k_asm_finish_packet(struct assembly *assembly);

/* Fails if `dword_count` more dwords do not fit in the pending packet. */
enum pm4k_status pm4k_asm_check_capacity(struct assembly *assembly, uint32_t dword_count,
                                         struct asm_location location);

static inline void append_dword(struct assembly *assembly, uint32_t value)
{
    assembly->words[assembly->packet.dword_count++] = value;
}

/* Appends a register write to the pending packet. */
enum pm4k_status pm4k_asm_add_write(struct assembly *assembly, uint32_t address, uint32_t value,
                                    struct asm_location location);

/* Parses a decimal or hex number from `min` to `max`. `operand_name` is for error messages. */
enum pm4k_status pm4k_asm_read_number(struct assembly *assembly, const char *operand_name,
                                      uint64_t min, uint64_t max, uint32_t *value);

/* Parses an integer, which may be negative, or a float. */
enum pm4k_status pm4k_asm_read_dword(struct assembly *assembly, uint32_t *value);

/* Parses a register name or address. Sets `*reg` to null if the address has no register. */
enum pm4k_status pm4k_asm_read_register(struct assembly *assembly, uint32_t *address,
                                        const struct pm4k_register **reg);

/* Parses a dword, or a list of fields in parentheses. `reg` may be null. */
enum pm4k_status pm4k_asm_read_register_value(struct assembly *assembly,
                                              const struct pm4k_register *reg, uint32_t *value);

/* Parses a value in the form that pm4k_packet_field_get_value returns, without a range check. */
enum pm4k_status pm4k_asm_read_field_value(struct assembly *assembly,
                                           const struct pm4k_field *field, uint64_t *value);

/* Adds the suggestion and the current token's location to the error. */
enum pm4k_status pm4k_asm_fail_with_suggestion(struct assembly *assembly,
                                               const struct pm4k_suggestion *suggestion);

static inline bool is_field_token(const struct asm_token *token, const struct pm4k_field *field)
{
    return token->length == field->name_length &&
           (memcmp(token->text, pm4k_name(field->name), token->length) == 0 ||
            pm4k_name_equals(field->name, token->text));
}

#endif
