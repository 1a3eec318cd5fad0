/* Evaluates an item of a C array: integer operators, and the packet header macros of the kernel
 * (soc15d.h) and Mesa (sid.h). */
#include "formats/base/bits.h"
#include "hexdump.h"

#include <pm4kit/packet.h>

#include <stdckdint.h>

constexpr unsigned MAX_NESTING = 32;
constexpr unsigned MAX_ARGUMENTS = 3;

struct parser {
    struct pm4k_text remaining;
    unsigned nesting_depth;
    bool has_failed;
};

/* Each argument is masked to `bits` bits, shifted left by `shift`, and ORed into `base`. */
struct macro {
    char name[24];
    uint32_t base;
    struct {
        uint8_t shift, bits;
    } arguments[MAX_ARGUMENTS];
};

static const struct macro macros[] = {
    {"packet3", 0xC0000000, {{8, 8}, {16, 14}}},
    {"packet3_compute", 0xC0000002, {{8, 8}, {16, 14}}},
    {"packet0", 0, {{0, 16}, {16, 14}}},
    {"packet2", PM4K_TYPE2_NOP, {{0, 30}}},
    {"cp_packet2", PM4K_TYPE2_NOP, {}},
    {"pkt3", 0xC0000000, {{8, 8}, {16, 14}, {0, 1}}},
    {"pkt3_predicate", 0, {{0, 1}}},
    {"pkt3_shader_type_s", 0, {{1, 1}}},
    {"pkt3_reset_filter_cam_s", 0, {{2, 1}}},
    {"pkt2_nop_pad", PM4K_TYPE2_NOP, {}},
    {"pkt3_nop_pad", PM4K_ONE_DWORD_NOP, {}},
};

/* Operators from the lowest precedence to the highest. '<' and '>' denote the shifts. */
static const char precedence[][4] = {"|", "^", "&", "<>", "+-", "*"};

static uint64_t parse_binary(struct parser *parser, size_t level);

static bool accept_char(struct parser *parser, char c)
{
    skip_blanks(&parser->remaining);
    bool is_present = parser->remaining.at < parser->remaining.end && *parser->remaining.at == c;
    parser->remaining.at += is_present;
    return is_present;
}

static uint64_t fail_parse(struct parser *parser)
{
    parser->has_failed = true;
    parser->remaining.at = parser->remaining.end;
    return 0;
}

static struct pm4k_text consume_identifier(struct pm4k_text *text)
{
    const char *start = text->at;
    while (text->at < text->end && get_digit_value(*text->at) != PM4K_NOT_ALNUM)
        text->at++;
    return (struct pm4k_text){start, text->at};
}

static uint64_t parse_number(struct parser *parser)
{
    struct pm4k_text *remaining = &parser->remaining;
    struct pm4k_pattern_match match;
    unsigned radix = consume_hex_prefix(remaining) ? 16 : *remaining->at == '0' ? 8 : 10;
    const char *start = remaining->at;
    uint64_t value = 0;
    for (; remaining->at < remaining->end; remaining->at++) {
        if (*remaining->at == '_' || *remaining->at == '\'')
            continue;
        if (get_digit_value(*remaining->at) >= radix)
            break;
        if (ckd_mul(&value, value, radix) ||
            ckd_add(&value, value, get_digit_value(*remaining->at)))
            return fail_parse(parser);
    }
    if (remaining->at == start)
        return fail_parse(parser);
    if (remaining->at < remaining->end && !pm4k_consume_pattern(remaining, "u32", &match)) {
        while (remaining->at < remaining->end &&
               (to_lower_ascii(*remaining->at) == 'u' || to_lower_ascii(*remaining->at) == 'l'))
            remaining->at++;
    }
    return value;
}

/* The chip is not known yet, so all generations that define the name must agree on its code. Mesa
 * uses one code for all chips: the newest up to gfx11.5. */
static uint64_t resolve_opcode(struct parser *parser, struct pm4k_text text)
{
    struct pm4k_pattern_match match;
    char name[PM4K_MAX_NAME];
    const struct pm4k_opcode *resolved = nullptr;
    const bool is_mesa = pm4k_consume_pattern(&text, "pkt3_", &match);
    if (!is_mesa && !pm4k_consume_pattern(&text, "packet3_", &match) &&
        !pm4k_consume_pattern(&text, "it_", &match))
        return fail_parse(parser);
    pm4k_copy_text(name, text);
    for (unsigned generation = 0; generation < PM4K_GENERATION_COUNT; generation++) {
        const struct pm4k_opcode *op =
            pm4k_opcode_find(pm4k_chip_get_generation(generation), PM4K_ENGINE_UNKNOWN, name);
        if (is_mesa && resolved && generation > PM4K_GFX11_5)
            break;
        if (!is_mesa && op && resolved && op->code != resolved->code)
            return fail_parse(parser);
        resolved = op ? op : resolved;
    }
    return resolved ? resolved->code : fail_parse(parser);
}

static const struct macro *find_macro(struct pm4k_text text)
{
    char name[PM4K_MAX_NAME];
    pm4k_copy_lower_case(name, text);
    for (size_t i = 0; i < PM4K_COUNT(macros); i++) {
        if (strcmp(name, macros[i].name) == 0)
            return &macros[i];
    }
    return nullptr;
}

/* NOLINTBEGIN(misc-no-recursion): MAX_NESTING bounds it */
static uint64_t parse_name(struct parser *parser)
{
    struct pm4k_text name = consume_identifier(&parser->remaining);
    const struct macro *macro = find_macro(name);
    if (!macro)
        return resolve_opcode(parser, name);
    uint32_t value = macro->base;
    for (size_t i = 0; i < MAX_ARGUMENTS && macro->arguments[i].bits; i++) {
        if (!accept_char(parser, i ? ',' : '('))
            return fail_parse(parser);
        uint32_t argument = (uint32_t)parse_binary(parser, 0);
        value |= pm4k_bits(argument, 0, macro->arguments[i].bits) << macro->arguments[i].shift;
    }
    return !macro->arguments[0].bits || accept_char(parser, ')') ? value : fail_parse(parser);
}

static uint64_t parse_operand(struct parser *parser)
{
    struct pm4k_pattern_match match;
    uint64_t value;
    if (++parser->nesting_depth > MAX_NESTING)
        return fail_parse(parser);
    if (accept_char(parser, '-')) {
        value = -parse_operand(parser);
    } else if (accept_char(parser, '~')) {
        value = ~parse_operand(parser);
    } else if (!accept_char(parser, '(')) {
        bool is_number =
            parser->remaining.at < parser->remaining.end && is_digit(*parser->remaining.at);
        value = is_number ? parse_number(parser) : parse_name(parser);
    } else if (pm4k_consume_pattern(&parser->remaining, "uint32_t )", &match) ||
               pm4k_consume_pattern(&parser->remaining, "u32 )", &match)) {
        value = (uint32_t)parse_operand(parser);
    } else {
        value = parse_binary(parser, 0);
        value = accept_char(parser, ')') ? value : fail_parse(parser);
    }
    parser->nesting_depth--;
    return value;
}

static uint64_t apply_operator(struct parser *parser, char operation, uint64_t left, uint64_t right)
{
    switch (operation) {
    case '|':
        return left | right;
    case '^':
        return left ^ right;
    case '&':
        return left & right;
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    case '<':
        return right < 64 ? left << right : fail_parse(parser);
    default:
        /* The result for a negative number depends on its type, which is not tracked. */
        return right < 64 && (int64_t)left >= 0 ? left >> right : fail_parse(parser);
    }
}

static uint64_t parse_binary(struct parser *parser, size_t level)
{
    struct pm4k_text *remaining = &parser->remaining;
    uint64_t value = parse_operand(parser);
    for (skip_blanks(remaining); remaining->at < remaining->end; skip_blanks(remaining)) {
        const char operation = *remaining->at;
        size_t operator_level = level;
        while (operator_level < PM4K_COUNT(precedence) &&
               !strchr(precedence[operator_level], operation))
            operator_level++;
        if (operator_level == PM4K_COUNT(precedence))
            break;
        remaining->at++;
        if ((operation == '<' || operation == '>') && !accept_char(parser, operation))
            return fail_parse(parser);
        value = apply_operator(parser, operation, value, parse_binary(parser, operator_level + 1));
    }
    return value;
}
/* NOLINTEND(misc-no-recursion) */

bool pm4k_evaluate_c_expression(struct pm4k_text text, uint64_t *value)
{
    struct parser parser = {.remaining = text};
    *value = parse_binary(&parser, 0);
    return !parser.has_failed && parser.remaining.at == text.end;
}

bool pm4k_begins_with_header_macro(struct pm4k_text text)
{
    skip_blanks(&text);
    if (text.at == text.end || to_lower_ascii(*text.at) != 'p')
        return false;
    const struct macro *macro = find_macro(consume_identifier(&text));
    return macro && macro->base &&
           (!macro->arguments[0].bits ||
            pm4k_starts_with_pattern(text, "(", &(struct pm4k_pattern_match){}));
}
