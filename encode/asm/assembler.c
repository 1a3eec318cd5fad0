/* The assembler's entry points and directives. */
#include "assembly.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/suggest.h"
#include "formats/base/vector.h"
#include "formats/tables/chip_names.h"
#include "formats/tables/engines.h"

#include <stdlib.h>
#include <strings.h>

static enum pm4k_status end_current_buffer(struct assembly *assembly)
{
    if (!assembly->end_buffer)
        return PM4K_OK;
    PM4K_TRY(pm4k_asm_flush(assembly));
    return assembly->end_buffer(assembly->sink->context, &assembly->gpu, assembly->lexer.error);
}

static enum pm4k_status read_chip(struct assembly *assembly)
{
    struct asm_lexer *lexer = &assembly->lexer;
    const struct pm4k_chip *chip = nullptr;
    if (lexer->token.kind != TOKEN_WORD)
        return asm_fail(lexer, ".chip expects a name, such as gfx1100");
    if (pm4k_parse_chip_name(lexer->token.text, &chip, lexer->error) != PM4K_OK) {
        pm4k_asm_prefix_location(lexer, lexer->token.location);
        return PM4K_ERR_INVALID;
    }
    PM4K_TRY(end_current_buffer(assembly));
    if (!assembly->options.chip)
        assembly->gpu.chip = chip;
    assembly->gpu.chip_inferred = false;
    return pm4k_asm_next_token(lexer);
}

static enum pm4k_status read_engine(struct assembly *assembly)
{
    struct asm_lexer *lexer = &assembly->lexer;
    enum pm4k_engine engine;
    if (lexer->token.kind != TOKEN_WORD || !pm4k_engine_find(lexer->token.text, &engine)) {
        pm4k_error_set(lexer->error, PM4K_ERR_FORMAT, ".engine expects");
        for (unsigned i = PM4K_ENGINE_GFX; i < PM4K_ENGINE_COUNT; i++)
            pm4k_error_append(lexer->error, " %s%s", pm4k_engine_get_name(i),
                              i + 1 < PM4K_ENGINE_COUNT ? "," : " or unknown");
        pm4k_asm_prefix_location(lexer, lexer->token.location);
        return PM4K_ERR_FORMAT;
    }
    PM4K_TRY(end_current_buffer(assembly));
    if (assembly->options.engine == PM4K_ENGINE_UNKNOWN)
        assembly->gpu.engine = engine;
    return pm4k_asm_next_token(lexer);
}

static enum pm4k_status read_ip_version(struct assembly *assembly)
{
    struct asm_lexer *lexer = &assembly->lexer;
    struct pm4k_gpu gpu = assembly->gpu;
    uint16_t version;
    if (lexer->token.kind != TOKEN_WORD)
        return asm_fail(lexer, ".ip_version expects a version, such as 5.2");
    if (pm4k_parse_ip_version(lexer->token.text, &gpu.engine, &version, lexer->error) != PM4K_OK) {
        pm4k_asm_prefix_location(lexer, lexer->token.location);
        return PM4K_ERR_INVALID;
    }
    gpu.ip_versions[gpu.engine] = version;
    const struct pm4k_packet_set *set = pm4k_gpu_get_packet_set(&gpu);
    const struct pm4k_chip *chip = assembly->options.chip;
    assembly->gpu.engine = gpu.engine;
    /* Overriding the chip with one of another generation also overrides the version. */
    if (set && !assembly->options.ip_versions[gpu.engine] &&
        (!chip || chip->generation == set->generation))
        assembly->gpu = gpu;
    return pm4k_asm_next_token(lexer);
}

static enum pm4k_status emit_dword(struct assembly *assembly, uint32_t repeat)
{
    struct asm_location location = assembly->lexer.token.location;
    uint32_t value = 0;
    PM4K_TRY(pm4k_asm_read_dword(assembly, &value));
    return pm4k_asm_emit(assembly, &value, sizeof value, repeat, location);
}

static enum pm4k_status read_dwords(struct assembly *assembly)
{
    do
        PM4K_TRY(emit_dword(assembly, 1));
    while (token_is_data(&assembly->lexer.token));
    return PM4K_OK;
}

static enum pm4k_status read_fill(struct assembly *assembly)
{
    uint32_t count = 0;
    PM4K_TRY(pm4k_asm_read_number(assembly, "a count", 0, UINT32_MAX, &count));
    return emit_dword(assembly, count);
}

static enum pm4k_status read_bytes(struct assembly *assembly)
{
    do {
        struct asm_location location = assembly->lexer.token.location;
        uint32_t value = 0;
        PM4K_TRY(pm4k_asm_read_number(assembly, "a byte", 0, UINT8_MAX, &value));
        PM4K_TRY(pm4k_asm_emit(assembly, &value, 1, 1, location));
    } while (token_is_data(&assembly->lexer.token));
    return PM4K_OK;
}

static enum pm4k_status read_directive(struct assembly *assembly)
{
    static const struct {
        char name[12];
        enum pm4k_status (*read_operands)(struct assembly *assembly);
    } directives[] = {{".dword", read_dwords},  {".byte", read_bytes},
                      {".fill", read_fill},     {".chip", read_chip},
                      {".engine", read_engine}, {".ip_version", read_ip_version}};
    struct pm4k_suggestion suggestion = {.input_name = assembly->lexer.token.text};
    if (strcasecmp(suggestion.input_name, ".packet") == 0)
        return pm4k_asm_read_packet(assembly);
    for (size_t i = 0; i < PM4K_COUNT(directives); i++) {
        if (strcasecmp(suggestion.input_name, directives[i].name) == 0) {
            PM4K_TRY(pm4k_asm_next_token(&assembly->lexer));
            return directives[i].read_operands(assembly);
        }
    }
    pm4k_suggestion_add_candidate(&suggestion, ".packet");
    for (size_t i = 0; i < PM4K_COUNT(directives); i++)
        pm4k_suggestion_add_candidate(&suggestion, directives[i].name);
    pm4k_error_set(assembly->lexer.error, PM4K_ERR_FORMAT, "unknown directive %s",
                   suggestion.input_name);
    return pm4k_asm_fail_with_suggestion(assembly, &suggestion);
}

static enum pm4k_status read_statements(struct assembly *assembly)
{
    struct asm_lexer *lexer = &assembly->lexer;
    const struct asm_token *token = &lexer->token;
    while (token->kind != TOKEN_END) {
        if (token_is_data(token))
            return asm_fail(lexer, "%s is outside a packet; use .dword for raw dwords",
                            token->text);
        if (token->kind != TOKEN_WORD || token->text[0] == '+')
            return asm_fail(lexer, "expected a packet name or a directive before '%s'",
                            token->text);
        PM4K_TRY(token->text[0] == '.' ? read_directive(assembly) : pm4k_asm_read_packet(assembly));
    }
    return pm4k_asm_flush(assembly);
}

enum pm4k_status pm4k_asm_run(const struct pm4k_source *source,
                              const struct pm4k_asm_options *options,
                              const struct pm4k_asm_sink *sink, asm_buffer_callback *end_buffer,
                              struct pm4k_gpu *gpu, struct pm4k_error *error)
{
    struct assembly *assembly = calloc(1, sizeof *assembly);
    if (assembly)
        assembly->c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!assembly || !assembly->c_locale) {
        free(assembly);
        return pm4k_fail_memory(error);
    }
    if (options)
        assembly->options = *options;
    if (!assembly->options.max_size)
        assembly->options.max_size = PM4K_DEFAULT_MAX_SIZE;
    assembly->sink = sink;
    assembly->lexer.gpu = &assembly->gpu;
    assembly->end_buffer = end_buffer;
    assembly->gpu.chip = assembly->options.chip;
    assembly->gpu.engine = assembly->options.engine;
    memcpy(assembly->gpu.ip_versions, assembly->options.ip_versions,
           sizeof assembly->gpu.ip_versions);

    const char *name = assembly->options.name ? assembly->options.name : "source";
    enum pm4k_status status = pm4k_asm_lexer_start(&assembly->lexer, source, name, error);
    if (status == PM4K_OK)
        status = read_statements(assembly);
    *gpu = assembly->gpu;
    freelocale(assembly->c_locale);
    free(assembly);
    return status;
}

enum pm4k_status pm4k_assemble(const struct pm4k_source *source,
                               const struct pm4k_asm_options *options,
                               const struct pm4k_asm_sink *sink, struct pm4k_error *error)
{
    struct pm4k_gpu gpu;
    return pm4k_asm_run(source, options, sink, nullptr, &gpu, error);
}

static enum pm4k_status read_string(void *context, void *destination, size_t capacity,
                                    size_t *bytes_read, struct pm4k_error *error)
{
    const char **text = context;
    (void)error;
    *bytes_read = strnlen(*text, capacity);
    memcpy(destination, *text, *bytes_read);
    *text += *bytes_read;
    return PM4K_OK;
}

enum pm4k_status pm4k_asm_append_bytes(void *context, const void *bytes, size_t size,
                                       struct pm4k_error *error)
{
    asm_byte_vector *buffer = context;
    if (!pm4k_vector_reserve(buffer, size + 1))
        return pm4k_fail_memory(error);
    memcpy(buffer->items + buffer->count, bytes, size);
    buffer->count += size;
    return PM4K_OK;
}

enum pm4k_status pm4k_assemble_text(const char *text, const struct pm4k_asm_options *options,
                                    struct pm4k_capture **capture, struct pm4k_error *error)
{
    asm_byte_vector buffer = {};
    struct pm4k_source source = {.read = read_string, .context = (void *)&text};
    struct pm4k_asm_sink sink = {pm4k_asm_append_bytes, &buffer};
    struct pm4k_gpu gpu;
    *capture = nullptr;
    enum pm4k_status status = pm4k_asm_run(&source, options, &sink, nullptr, &gpu, error);
    if (status == PM4K_OK)
        status =
            pm4k_capture_of_bytes(buffer.items, buffer.count, gpu.chip, gpu.engine, capture, error);
    if (status == PM4K_OK)
        memcpy((*capture)->gpu.ip_versions, gpu.ip_versions, sizeof gpu.ip_versions);
    free(buffer.items);
    return status;
}
