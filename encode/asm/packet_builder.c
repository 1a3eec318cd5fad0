/* The packet builder. Each call is one assembler statement, so both encode and fail alike. */
#include "assembly.h"
#include "formats/base/bits.h"
#include "formats/base/io/output.h"

#include <pm4kit/encode/packet_builder.h>

#include <inttypes.h>
#include <stdlib.h>

static enum pm4k_status write_name(struct pm4k_output *text, const char *name,
                                   struct pm4k_error *error)
{
    const size_t length =
        strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_+[]");
    if (length == 0 || name[length])
        return pm4k_fail(error, PM4K_ERR_INVALID, "'%s' is not a valid name", name);
    pm4k_output_printf(text, " %s", name);
    return PM4K_OK;
}

/* With `register_name`, the values are the fields of that register. */
static enum pm4k_status write_statement(struct pm4k_output *text, const char *opcode,
                                        const char *register_name,
                                        const struct pm4k_named_value *values, size_t value_count,
                                        struct pm4k_error *error)
{
    PM4K_TRY(write_name(text, opcode, error));
    if (register_name) {
        PM4K_TRY(write_name(text, register_name, error));
        pm4k_output_string(text, "=(");
    }
    for (size_t i = 0; i < value_count; i++) {
        if (values[i].name)
            PM4K_TRY(write_name(text, values[i].name, error));
        pm4k_output_printf(text, "%s0x%" PRIx64, values[i].name ? "=" : " ", values[i].value);
    }
    pm4k_output_string(text, register_name ? ")" : "");
    return pm4k_output_finish(text, error);
}

static enum pm4k_status append_text(struct pm4k_packet_builder *builder, const char *text,
                                    struct pm4k_error *error)
{
    const struct pm4k_asm_options options = {.chip = builder->chip, .engine = builder->engine};
    struct pm4k_capture *capture;
    enum pm4k_status status = pm4k_assemble_text(text, &options, &capture, error);
    if (status != PM4K_OK) {
        /* The location in the generated statement is meaningless to the caller. */
        const char *separator = error ? strstr(error->message, ": ") : nullptr;
        if (separator)
            memmove(error->message, separator + 2, strlen(separator + 2) + 1);
        return status;
    }
    const struct pm4k_buffer *buffer = capture->buffers[0];
    if (pm4k_reserve((void *)&builder->words, &builder->capacity,
                     builder->dword_count + buffer->dwords, sizeof *builder->words)) {
        memcpy(builder->words + builder->dword_count, buffer->words, 4 * buffer->dwords);
        builder->dword_count += buffer->dwords;
    } else {
        status = pm4k_fail_memory(error);
    }
    pm4k_capture_free(capture);
    return status;
}

static enum pm4k_status append_statement(struct pm4k_packet_builder *builder, const char *opcode,
                                         const char *register_name,
                                         const struct pm4k_named_value *values, size_t value_count,
                                         struct pm4k_error *error)
{
    struct pm4k_output *text;
    if (!builder->chip)
        return pm4k_fail(error, PM4K_ERR_INVALID, "builder->chip is NULL");
    PM4K_TRY(pm4k_output_open_memory(&text, error));
    enum pm4k_status status =
        write_statement(text, opcode, register_name, values, value_count, error);
    if (status == PM4K_OK)
        status = append_text(builder, pm4k_output_get_memory(text, nullptr), error);
    pm4k_output_free(text);
    return status;
}

enum pm4k_status pm4k_packet_builder_append(struct pm4k_packet_builder *builder, const char *opcode,
                                            const struct pm4k_named_value *operands,
                                            size_t operand_count, struct pm4k_error *error)
{
    return append_statement(builder, opcode, nullptr, operands, operand_count, error);
}

enum pm4k_status pm4k_packet_builder_set_register(struct pm4k_packet_builder *builder,
                                                  const char *register_name,
                                                  const struct pm4k_named_value *fields,
                                                  size_t field_count, struct pm4k_error *error)
{
    static const uint8_t codes[] = {PM4K_SET_CONFIG_REG, PM4K_SET_CONTEXT_REG, PM4K_SET_SH_REG,
                                    PM4K_SET_UCONFIG_REG};
    const struct pm4k_register *reg =
        builder->chip ? pm4k_register_find(builder->chip, register_name) : nullptr;
    const char *opcode = "SET_SH_REG"; /* for an unknown register, the assembler suggests a name */
    for (size_t i = 0; reg && i < PM4K_COUNT(codes); i++) {
        const struct pm4k_opcode *op =
            &pm4k_opcode_get_table(builder->chip, PM4K_ENGINE_UNKNOWN)[codes[i]];
        if (op->name_length && reg->address >= op->register_base &&
            reg->address <= op->register_last)
            opcode = pm4k_name(op->name);
    }
    return append_statement(builder, opcode, register_name, fields, field_count, error);
}
