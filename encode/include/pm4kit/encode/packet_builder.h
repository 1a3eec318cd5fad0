/* Builds a stream in memory from packet, field and register names. The names, lengths and range
 * checks are those of the assembler; see docs/reference/assembler.md. */
#ifndef PM4KIT_ENCODE_PACKET_BUILDER_H
#define PM4KIT_ENCODE_PACKET_BUILDER_H

#include <pm4kit/chips.h>
#include <pm4kit/error.h>

PM4K_BEGIN_API

/* Set `chip` and `engine`, and zero the rest. The caller releases `words` with free(). A call that
 * fails leaves the stream unchanged. */
struct pm4k_packet_builder {
    const struct pm4k_chip *chip;
    enum pm4k_engine engine;
    uint32_t *words;
    size_t dword_count;
    size_t capacity; /* of `words`, in dwords */
};

/* An address is in bytes, and a float is passed as its bits. */
struct pm4k_named_value {
    const char *name; /* NULL for a number without a name */
    uint64_t value;
};

/* Appends the packet `opcode`, such as "DRAW_INDEX_AUTO". An operand names a field, a register of
 * a SET packet, or an option such as "+header". One without a name is a body dword. Omitted fields
 * are 0. */
enum pm4k_status pm4k_packet_builder_append(struct pm4k_packet_builder *builder, const char *opcode,
                                            const struct pm4k_named_value *operands,
                                            size_t operand_count, struct pm4k_error *error);

/* Appends the SET packet of the register's space that writes the given fields. A value without a
 * name supplies bits of the whole register. */
enum pm4k_status pm4k_packet_builder_set_register(struct pm4k_packet_builder *builder,
                                                  const char *register_name,
                                                  const struct pm4k_named_value *fields,
                                                  size_t field_count, struct pm4k_error *error);

PM4K_END_API

#endif
