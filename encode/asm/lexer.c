/* The assembler's lexer. */
#include "lexer.h"
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/text.h"
#include "formats/tables/engines.h"

#include <inttypes.h>
#include <string.h>

typedef unsigned char byte_lanes __attribute__((vector_size(16)));

void pm4k_asm_prefix_location(const struct asm_lexer *lexer, struct asm_location location)
{
    pm4k_error_prefix(lexer->error, "%s:%" PRIu64 ":%" PRIu64, lexer->name, location.line,
                      location.column);
}

/* Moves the unread bytes to the start of the chunk, and reads more. */
static enum pm4k_status refill_chunk(struct asm_lexer *lexer)
{
    size_t remaining_size = (size_t)(lexer->end - lexer->cursor);
    size_t bytes_read = 0;
    lexer->line_start -= lexer->cursor - lexer->chunk;
    memmove(lexer->chunk, lexer->cursor, remaining_size);
    enum pm4k_status status =
        lexer->source->read(lexer->source->context, lexer->chunk + remaining_size,
                            LEXER_CHUNK_SIZE - remaining_size, &bytes_read, lexer->error);
    if (status != PM4K_OK)
        pm4k_error_prefix(lexer->error, "%s", lexer->name);
    lexer->is_eof = remaining_size + bytes_read < LEXER_CHUNK_SIZE;
    lexer->chunk[remaining_size + bytes_read] = '\0';
    lexer->cursor = lexer->chunk;
    lexer->end = lexer->chunk + remaining_size + bytes_read;
    return status;
}

static bool needs_refill(const struct asm_lexer *lexer)
{
    return lexer->end - lexer->cursor < TOKEN_CAPACITY && !lexer->is_eof;
}

static enum pm4k_status skip_comment(struct asm_lexer *lexer)
{
    for (;;) {
        lexer->cursor += strcspn(lexer->cursor, "\r\n");
        if (lexer->cursor < lexer->end || lexer->is_eof)
            return PM4K_OK;
        PM4K_TRY(refill_chunk(lexer));
    }
}

/* Copies up to TOKEN_CAPACITY letters, digits and "_.+-[]", 16 at a time. Returns the length. */
static inline uint32_t copy_word(char *destination, const char *source)
{
    uint32_t length = 0;
    for (; length < TOKEN_CAPACITY; length += sizeof(byte_lanes)) {
        byte_lanes bytes;
        memcpy(&bytes, source + length, sizeof bytes);
        memcpy(destination + length, &bytes, sizeof bytes);
        byte_lanes ends =
            ~(byte_lanes)(((bytes | 0x20) - 'a' < 26) | (bytes - '0' < 10) | (bytes - '-' < 2) |
                          (bytes == '_') | (bytes == '+') | (bytes == '[') | (bytes == ']'));
        uint64_t halves[2];
        memcpy(halves, &ends, sizeof halves);
        if (halves[0])
            return length + pm4k_count_trailing_zeros(halves[0]) / 8;
        if (halves[1])
            return length + 8 + pm4k_count_trailing_zeros(halves[1]) / 8;
    }
    return length;
}

/* Returns true if `text` begins like a statement or an operand rather than like prose. */
static bool starts_with_code(const struct asm_lexer *lexer, const char *text)
{
    char word[TOKEN_CAPACITY];
    const uint32_t length = copy_word(word, text);
    if (length == 0 || length == TOKEN_CAPACITY)
        return false;
    word[length] = '\0';
    const char next = text[length + strspn(text + length, " \t")];
    const bool is_alone = strchr(";#\r\n", next) != nullptr;
    const bool is_upper_case = !strpbrk(word, "abcdefghijklmnopqrstuvwxyz");
    struct pm4k_gpu gpu = *lexer->gpu;
    gpu.chip = gpu.chip ? gpu.chip : pm4k_chip_get_generation(PM4K_GFX11);
    if (word[0] >= '0' && word[0] <= '9')
        return is_alone;
    return (word[0] == '.' && word[1] != '.') || (is_upper_case && text[length] == '=') ||
           ((is_upper_case || is_alone) && pm4k_gpu_find_opcode(&gpu, word));
}

/* Rejects a semicolon that is used as a separator, which would discard the rest of the line. A
 * comment may name the meaning of a raw dword, as in ".dword 0xffff1000 ; NOP". */
static enum pm4k_status check_semicolon(struct asm_lexer *lexer)
{
    const struct asm_token *token = &lexer->token;
    const char *cursor = lexer->cursor;
    const bool annotates_dword = token_is_number(token) && token->kind != TOKEN_KEY &&
                                 cursor > lexer->chunk && strchr(" \t", cursor[-1]);
    if (token->location.line != lexer->line || annotates_dword ||
        !starts_with_code(lexer, cursor + 1 + strspn(cursor + 1, " \t")))
        return PM4K_OK;
    const struct asm_location location = {
        lexer->line, (uint64_t)(cursor - lexer->chunk - lexer->line_start) + 1};
    return asm_fail_at(lexer, location,
                       "';' starts a comment, so the code after it would be ignored; separate "
                       "statements with spaces or line breaks, or start the comment with #");
}

/* Afterwards, at least TOKEN_CAPACITY bytes are buffered unless the source ends first. */
static inline enum pm4k_status skip_space(struct asm_lexer *lexer)
{
    for (;;) {
        const char *cursor = lexer->cursor;
        while (*cursor == ' ')
            cursor++;
        lexer->cursor = cursor;
        if (needs_refill(lexer)) {
            PM4K_TRY(refill_chunk(lexer));
        } else if (*cursor > ';' || (*cursor >= '0' && *cursor <= '9')) {
            return PM4K_OK;
        } else if (*cursor == '\n' || (*cursor == '\r' && cursor[1] != '\n')) {
            lexer->line++;
            lexer->line_start = ++lexer->cursor - lexer->chunk;
        } else if (*cursor == ',' || *cursor == '\t' || *cursor == '\r') {
            lexer->cursor++;
        } else if (*cursor == '#' || *cursor == ';' || (*cursor == '/' && cursor[1] == '/')) {
            if (*cursor == ';')
                PM4K_TRY(check_semicolon(lexer));
            PM4K_TRY(skip_comment(lexer));
        } else {
            break;
        }
    }
    return PM4K_OK;
}

static enum pm4k_status read_punctuation(struct asm_lexer *lexer)
{
    struct asm_token *token = &lexer->token;
    unsigned char character = (unsigned char)*lexer->cursor;
    if (lexer->cursor == lexer->end) {
        token->kind = TOKEN_END;
        token->text[0] = '\0';
        return PM4K_OK;
    }
    if (character < ' ' || character > '~')
        return asm_fail_with_hint(
            lexer, PM4K_HINT_DISASSEMBLE,
            "unexpected byte 0x%02x: source must be ASCII text, except in comments", character);
    if (character != '(' && character != ')')
        return asm_fail(lexer, "unexpected '%c': write NAME=VALUE, and start a comment with #",
                        character);
    token->kind = character == '(' ? TOKEN_OPEN : TOKEN_CLOSE;
    token->text[1] = '\0';
    lexer->cursor++;
    return PM4K_OK;
}

/* Returns true if the token and the comma at the cursor read as one number, such as 0,5 or 1,000.
 */
static bool has_decimal_comma(const struct asm_lexer *lexer)
{
    static const char digits[] = "0123456789";
    const char *text = lexer->token.text + (lexer->token.text[0] == '-');
    const size_t digit_count = strspn(lexer->cursor + 1, digits);
    return !text[strspn(text, digits)] && digit_count &&
           strchr(" \t\r\n)#;/", lexer->cursor[1 + digit_count]);
}

enum pm4k_status pm4k_asm_next_token(struct asm_lexer *lexer)
{
    struct asm_token *token = &lexer->token;
    PM4K_TRY(skip_space(lexer));
    token->location.line = lexer->line;
    token->location.column = (uint64_t)(lexer->cursor - lexer->chunk - lexer->line_start) + 1;
    token->length = copy_word(token->text, lexer->cursor);
    if (token->length == 0)
        return read_punctuation(lexer);
    if (token->length == TOKEN_CAPACITY)
        return asm_fail(lexer, "the token exceeds the limit of %u characters", TOKEN_CAPACITY - 1);
    token->text[token->length] = '\0';
    lexer->cursor += token->length;
    if (*lexer->cursor == ',' && token->kind == TOKEN_KEY && has_decimal_comma(lexer))
        return asm_fail(lexer, "a comma separates two values; use a decimal point for a fraction, "
                               "or add a space after the comma");
    if (*lexer->cursor != '=')
        PM4K_TRY(skip_space(lexer));
    token->kind = *lexer->cursor == '=' ? TOKEN_KEY : TOKEN_WORD;
    lexer->cursor += token->kind == TOKEN_KEY;
    return PM4K_OK;
}

enum pm4k_status pm4k_asm_lexer_start(struct asm_lexer *lexer, const struct pm4k_source *source,
                                      const char *name, struct pm4k_error *error)
{
    lexer->source = source;
    lexer->name = name;
    lexer->error = error;
    lexer->cursor = lexer->end = lexer->chunk;
    lexer->line = 1;
    PM4K_TRY(refill_chunk(lexer));
    lexer->cursor += pm4k_get_bom_size(lexer->cursor, (size_t)(lexer->end - lexer->cursor));
    lexer->line_start = lexer->cursor - lexer->chunk;
    return pm4k_asm_next_token(lexer);
}
