/* Decodes select register values of CPUs and GPUs into events. */
#include "decode.h"
#include "formats/base/text.h"
#include "formats/model/counters/event_code.h"
#include "formats/tables/cpu_events.h"
#include "formats/tables/event_tables.h"
#include "formats/tables/perfmon.h"

#include <pm4kit/blocks.h>
#include <pm4kit/decode/events.h>
#include <pm4kit/registers.h>

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

constexpr unsigned MAX_SELECT_BITS = 10;
constexpr int MAX_UNIT_LENGTH = 96;

/* Appends "name=value" to `decoded->fields`. `value_name` may be null. */
static void add_field(struct pm4k_decoded_event *decoded, const char *name, uint32_t number,
                      const char *value_name)
{
    size_t used = strlen(decoded->fields);
    char digits[16];
    snprintf(digits, sizeof digits, number < 10 ? "%" PRIu32 : "0x%" PRIx32, number);
    snprintf(decoded->fields + used, sizeof decoded->fields - used, "%s%s=%s", used ? " " : "",
             name, value_name ? value_name : digits);
}

/* Returns the mask that equals `bits`, else a set of masks whose union is `bits`, else 0. */
static uint32_t find_masks_by_bits(const struct pm4k_cpu_event *event, uint32_t bits)
{
    uint32_t masks = 0;
    uint32_t covered = 0;
    for (size_t i = 0; i < event->mask_count; i++) {
        const struct pm4k_cpu_mask *mask = &pm4k_cpu_tables.masks[event->first_mask + i];
        if (mask->code == bits)
            return UINT32_C(1) << i;
        if (!mask->is_exclusive && !(mask->code & ~bits)) {
            masks |= UINT32_C(1) << i;
            covered |= mask->code;
        }
    }
    return covered == bits ? masks : 0;
}

/* Replaces perf's code of a disputed mask in `value` with the table's code. */
static uint64_t normalize_mask(const struct pm4k_cpu_event *event,
                               const struct pm4k_cpu_field *field, uint64_t value)
{
    for (size_t i = 0; i < event->mask_count; i++) {
        const struct pm4k_cpu_mask *mask = &pm4k_cpu_tables.masks[event->first_mask + i];
        if (mask->perf_code == pm4k_cpu_field_get(field, value))
            return pm4k_cpu_field_set(field, value, mask->code);
    }
    return value;
}

static enum pm4k_status decode_select_register(uint64_t value, struct pm4k_decoded_event *decoded,
                                               struct pm4k_error *error)
{
    struct pm4k_event_code *code = &decoded->code;
    const struct pm4k_cpu_pmu *pmu = code->pmu.cpu;
    const struct pm4k_cpu_field *low = pm4k_cpu_field_find_by_role(pmu, PM4K_CPU_EVENT);
    uint32_t number =
        pm4k_cpu_field_get(low, value) |
        pm4k_cpu_field_get(pm4k_cpu_field_find_by_role(pmu, PM4K_CPU_EVENT_HIGH), value)
            << low->width;
    const struct pm4k_cpu_event *event = code->cpu_event = pm4k_cpu_event_find_by_code(pmu, number);
    if (!event)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "0x%" PRIx64 ": %s has no event with code 0x%" PRIx32, decoded->value,
                         pm4k_cpu_get_text(pmu->name), number);
    const struct pm4k_cpu_field *mask = pm4k_cpu_field_find_by_role(pmu, PM4K_CPU_MASK);
    value = normalize_mask(event, mask, value);
    uint32_t bits = pm4k_cpu_field_get(mask, value);
    if (bits != pm4k_cpu_field_get(mask, event->preset) || (event->mask_count && pmu->needs_mask)) {
        code->masks = find_masks_by_bits(event, bits);
        code->numeric_mask = !code->masks;
    }
    for (size_t i = 0; i < pmu->value_field_count; i++) {
        const struct pm4k_cpu_field *field = &pm4k_cpu_tables.fields[pmu->first_field + i];
        uint32_t content = pm4k_cpu_field_get(field, value);
        if (field->role != PM4K_CPU_OTHER || field->modifier)
            code->value = pm4k_cpu_field_set(field, code->value,
                                             field->role == PM4K_CPU_ON ? UINT32_MAX : content);
        else if (content)
            add_field(decoded, pm4k_cpu_get_text(field->name), content, nullptr);
    }
    decoded->unmatched_bits = value & ~code->value;
    return PM4K_OK;
}

/* The first counter's field determines the event. The other counters are listed as fields. */
static enum pm4k_status decode_shared_register(const char *name, struct pm4k_decoded_event *decoded,
                                               struct pm4k_error *error)
{
    const struct pm4k_cpu_pmu *pmu = decoded->code.pmu.cpu;
    const struct pm4k_cpu_field *first = nullptr;
    for (size_t i = pmu->value_field_count; i < pmu->field_count; i++) {
        const struct pm4k_cpu_field *field = &pm4k_cpu_tables.fields[pmu->first_field + i];
        uint32_t content = pm4k_cpu_field_get(field, decoded->value);
        bool is_counter = field->role == PM4K_CPU_COUNTER;
        const struct pm4k_cpu_event *event =
            is_counter ? pm4k_cpu_event_find_by_code(pmu, content) : nullptr;
        if (strcasecmp(pm4k_cpu_get_text(field->register_name), name) != 0)
            continue;
        if (is_counter && !first)
            first = field;
        else if (is_counter || content)
            add_field(decoded, pm4k_cpu_get_text(field->name), content,
                      event ? pm4k_cpu_get_text(event->name) : nullptr);
    }
    if (!first)
        return pm4k_fail(
            error, PM4K_ERR_INVALID,
            "'%.*s' is neither a number (hex needs 0x) nor an event select register of %s",
            MAX_UNIT_LENGTH, name, pm4k_cpu_get_text(pmu->name));
    PM4K_TRY(decode_select_register(pm4k_cpu_field_get(first, decoded->value), decoded, error));
    decoded->unmatched_bits = decoded->value & ~pm4k_cpu_field_get_mask(first);
    return PM4K_OK;
}

static enum pm4k_status decode_cpu_value(const char *unit, struct pm4k_decoded_event *decoded,
                                         struct pm4k_error *error)
{
    const char *register_name = pm4k_cpu_get_text(decoded->code.pmu.cpu->register_name);
    size_t length = strlen(register_name);
    /* The register name may end in a counter index. */
    if (unit && (strncasecmp(unit, register_name, length) != 0 ||
                 unit[length + strspn(unit + length, "0123456789")]))
        return decode_shared_register(unit, decoded, error);
    return decode_select_register(decoded->value, decoded, error);
}

/* The block and the register that a GPU value belongs to. */
struct select {
    const char *block_name;
    const struct pm4k_block *block; /* null if only the block's events are known */
    uint32_t address;
    bool is_register;
};

static enum pm4k_status find_select(const struct pm4k_chip *chip, const char *unit,
                                    struct select *select, struct pm4k_error *error)
{
    if (!unit)
        return pm4k_fail(error, PM4K_ERR_AMBIGUOUS,
                         "GPU event numbers are specific to a block; expected BLOCK=VALUE or "
                         "REGISTER=VALUE, such as SQ=4");
    const struct pm4k_block *block = pm4k_block_find(chip, unit);
    if (block) {
        *select = (struct select){block->name, block,
                                  block->row_count ? pm4k_block_get_rows(block)->select : 0, false};
        return PM4K_OK;
    }
    const struct pm4k_register *reg = pm4k_register_find(chip, unit);
    uint64_t address;
    if (!reg && pm4k_parse_uint64(unit, &address) && address <= UINT32_MAX)
        reg = pm4k_register_find_by_address(chip, (uint32_t)address);
    struct pm4k_counter_register counter_register;
    if (reg && pm4k_counter_register_find(chip, reg->address, &counter_register) &&
        (counter_register.role == PM4K_ROLE_SELECT || counter_register.role == PM4K_ROLE_SELECT1)) {
        *select = (struct select){counter_register.block->name, counter_register.block,
                                  reg->address, true};
        return PM4K_OK;
    }
    if (reg)
        return pm4k_fail(error, PM4K_ERR_INVALID, "the register %s selects no event",
                         pm4k_name(reg->name));
    *select = (struct select){};
    enum pm4k_status status = pm4k_event_block_resolve_name(chip, unit, &select->block_name, error);
    if (status != PM4K_OK && (isdigit((unsigned char)*unit) || strcasestr(unit, "_SELECT")))
        pm4k_error_set(
            error, status,
            "%s has no register '%.*s'; specify its name without a prefix, or its address "
            "in dwords",
            chip->name, MAX_UNIT_LENGTH, unit);
    return status;
}

static bool is_lane(const struct select *select, const struct pm4k_field *field)
{
    for (unsigned slot = 0; select->block && slot < PM4K_MAX_SLOTS; slot++) {
        struct pm4k_lane lane = pm4k_block_get_lane(select->block, slot);
        if (lane.address == select->address && lane.lsb == field->lsb)
            return true;
    }
    return false;
}

static void add_gpu_fields(const struct select *select, struct pm4k_decoded_event *decoded)
{
    const struct pm4k_chip *chip = decoded->code.pmu.gpu;
    const struct pm4k_register *reg =
        select->address ? pm4k_register_find_by_address(chip, select->address) : nullptr;
    for (size_t i = 0; reg && i < reg->field_count; i++) {
        const struct pm4k_field *field = &pm4k_register_get_fields(reg)[i];
        uint32_t content = pm4k_bits((uint32_t)decoded->unmatched_bits, field->lsb, field->width);
        if (!content)
            continue;
        const struct pm4k_event *event =
            is_lane(select, field)
                ? pm4k_event_find_by_number(chip->members, select->block_name, content)
                : nullptr;
        add_field(decoded, pm4k_name(field->name), content,
                  event ? pm4k_event_get_text(event->name) : nullptr);
    }
}

static enum pm4k_status decode_gpu_value(const char *unit, struct pm4k_decoded_event *decoded,
                                         struct pm4k_error *error)
{
    const struct pm4k_chip *chip = decoded->code.pmu.gpu;
    struct select select;
    PM4K_TRY(find_select(chip, unit, &select, error));
    if (decoded->value > UINT32_MAX)
        return pm4k_fail(error, PM4K_ERR_INVALID, "0x%" PRIx64 " is wider than a GPU's registers",
                         decoded->value);
    /* After a block name, a small value is an event number even if it exceeds the field width. */
    unsigned width = select.block ? select.block->event_bits : MAX_SELECT_BITS;
    if (!select.is_register && decoded->value >> MAX_SELECT_BITS == 0)
        width = MAX_SELECT_BITS;
    uint32_t number = pm4k_bits((uint32_t)decoded->value, 0, width);
    decoded->code.gpu_event = pm4k_event_find_by_number(chip->members, select.block_name, number);
    if (!decoded->code.gpu_event &&
        pm4k_event_find_chips_by_number(select.block_name, number) & chip->members)
        return pm4k_fail(error, PM4K_ERR_AMBIGUOUS,
                         "%s event %" PRIu32 " differs between the chips of %s; specify one chip",
                         select.block_name, number, chip->name);
    if (!decoded->code.gpu_event)
        return pm4k_fail(error, PM4K_ERR_INVALID, "no name is known for %s event %" PRIu32 " on %s",
                         select.block_name, number, chip->name);
    decoded->code.value = number;
    decoded->unmatched_bits = decoded->value - number;
    add_gpu_fields(&select, decoded);
    return PM4K_OK;
}

enum pm4k_status pm4k_event_decode(struct pm4k_pmu pmu, const char *unit, uint64_t value,
                                   struct pm4k_decoded_event *decoded, struct pm4k_error *error)
{
    *decoded = (struct pm4k_decoded_event){.code.pmu = pmu, .value = value};
    PM4K_TRY(pmu.cpu ? decode_cpu_value(unit, decoded, error)
                     : decode_gpu_value(unit, decoded, error));
    pm4k_event_code_format_name(&decoded->code);
    return PM4K_OK;
}

enum pm4k_status pm4k_event_decode_text(struct pm4k_pmu pmu, const char *unit, const char *text,
                                        struct pm4k_decoded_event *decoded,
                                        struct pm4k_error *error)
{
    uint64_t value;
    if (pmu.cpu && pm4k_is_perf_event(text)) {
        PM4K_TRY(pm4k_parse_perf_event(pmu.cpu, text, &value, error));
        return pm4k_event_decode(pmu, nullptr, value, decoded, error);
    }
    static const char separators[] = "=: \t";
    char unit_name[MAX_UNIT_LENGTH + 1] = "";
    size_t length = strcspn(text, separators);
    if (text[length]) {
        unit = strncat(unit_name, text, length < MAX_UNIT_LENGTH ? length : MAX_UNIT_LENGTH);
        text += length + strspn(text + length, separators);
    }
    if (!pm4k_parse_uint64(text, &value))
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "'%.*s' is not a 64-bit number in decimal, or in hex with a 0x prefix",
                         MAX_UNIT_LENGTH, text);
    return pm4k_event_decode(pmu, unit, value, decoded, error);
}
