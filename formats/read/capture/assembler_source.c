/* Detects assembler source, and passes it to the caller's assembler. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/tables/engines.h"
#include "readers.h"

#include <pm4kit/opcodes.h>

#include <stdio.h>
#include <strings.h>

/* Returns the offset of the first token, after a byte order mark, blanks and comments. */
static size_t find_first_token(const struct pm4k_input_head *head)
{
    size_t offset = head->size >= 3 && memcmp(head->bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    for (bool is_comment = false; offset < head->size; offset++) {
        const uint8_t byte = head->bytes[offset];
        is_comment = byte != '\n' && byte != '\r' &&
                     (is_comment || byte == '#' || byte == ';' ||
                      (byte == '/' && offset + 1 < head->size && head->bytes[offset + 1] == '/'));
        if (!is_comment && byte > ' ')
            break;
    }
    return offset;
}

bool pm4k_probe_assembler_source(const struct pm4k_input_head *head)
{
    static const char directives[][12] = {".chip",  ".engine", ".ip_version", ".packet",
                                          ".dword", ".byte",   ".fill"};
    const size_t offset = find_first_token(head);
    char token[48];
    snprintf(token, sizeof token, "%.*s", (int)pm4k_min(head->size - offset, sizeof token - 1),
             (const char *)head->bytes + offset);
    token[strcspn(token, " \t\r\n")] = '\0';
    for (size_t i = 0; i < PM4K_COUNT(directives); i++)
        if (strcasecmp(token, directives[i]) == 0)
            return true;
    /* A source without .chip begins with a packet. */
    for (enum pm4k_generation generation = 0; generation < PM4K_GENERATION_COUNT; generation++) {
        const struct pm4k_gpu gpu = {.chip = pm4k_chip_get_generation(generation)};
        if (pm4k_gpu_find_opcode(&gpu, token))
            return true;
    }
    return false;
}

static enum pm4k_status read_text(void *parser, void *destination, size_t capacity,
                                  size_t *bytes_read, struct pm4k_error *)
{
    return pm4k_parser_read_bytes(parser, destination, capacity, bytes_read);
}

enum pm4k_status pm4k_read_assembler_source(struct pm4k_capture_parser *parser)
{
    if (!parser->options->assemble)
        return pm4k_fail(parser->error, PM4K_ERR_FORMAT,
                         "it is assembler source, which must be assembled first");
    const struct pm4k_source source = {.read = read_text, .context = parser};
    return parser->options->assemble(&source, parser->options, parser->capture, parser->error);
}
