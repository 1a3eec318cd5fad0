/* Splits assembler source into tokens, reading it in chunks. */
#ifndef PM4KIT_ENCODE_ASM_LEXER_H
#define PM4KIT_ENCODE_ASM_LEXER_H

#include "formats/base/error.h"

#include <pm4kit/chips.h>
#include <pm4kit/source.h>

constexpr unsigned TOKEN_CAPACITY = 96;
constexpr unsigned LEXER_CHUNK_SIZE = 64 << 10;

enum token_kind {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_KEY, /* a word followed by "=" */
    TOKEN_OPEN,
    TOKEN_CLOSE
};

struct asm_location {
    uint64_t line;
    uint64_t column;
};

struct asm_token {
    enum token_kind kind;
    uint32_t length;
    struct asm_location location;
    char text[TOKEN_CAPACITY];
};

struct asm_lexer {
    struct asm_token token;
    const struct pm4k_source *source;
    const struct pm4k_gpu *gpu; /* selects the packet names; the caller sets it */
    const char *name;
    struct pm4k_error *error;
    const char *cursor;
    const char *end; /* points to a NUL */
    bool is_eof;
    uint64_t line;
    int64_t line_start; /* relative to `chunk`; negative if the line began in an earlier one */
    char chunk[LEXER_CHUNK_SIZE + TOKEN_CAPACITY];
};

/* Initializes the lexer and reads the first token. */
enum pm4k_status pm4k_asm_lexer_start(struct asm_lexer *lexer, const struct pm4k_source *source,
                                      const char *name, struct pm4k_error *error);
enum pm4k_status pm4k_asm_next_token(struct asm_lexer *lexer);

/* Inserts "NAME:LINE:COLUMN: " before the error message. */
void pm4k_asm_prefix_location(const struct asm_lexer *lexer, struct asm_location location);

#define asm_fail_at(lexer, error_location, ...)                    \
    (pm4k_error_set((lexer)->error, PM4K_ERR_FORMAT, __VA_ARGS__), \
     pm4k_asm_prefix_location(lexer, error_location), PM4K_ERR_FORMAT)

#define asm_fail_with_hint(lexer, hint, ...) \
    ((void)asm_fail(lexer, __VA_ARGS__), pm4k_error_set_hint((lexer)->error, hint), PM4K_ERR_FORMAT)

/* Fails at the location of the current token. */
#define asm_fail(lexer, ...) asm_fail_at(lexer, (lexer)->token.location, __VA_ARGS__)

static inline bool token_is_number(const struct asm_token *token)
{
    return (token->text[0] >= '0' && token->text[0] <= '9') || token->text[0] == '-';
}

/* Returns true for a positional number, as in a list of dwords. */
static inline bool token_is_data(const struct asm_token *token)
{
    return token->kind == TOKEN_WORD && token_is_number(token);
}

#endif
