/* Follows the SQ_THREAD_TRACE registers of each shader engine. The write that sets their MODE field
 * completes a setup. Source: Mesa's ac_sqtt.c. */
#include "trace_setup.h"

#include "formats/base/bits.h"
#include "formats/base/io/json_writer.h"
#include "formats/base/io/output.h"
#include "formats/tables/trace_rows.h"

#include <pm4kit/registers.h>

#include <inttypes.h>
#include <stdio.h>

constexpr unsigned MAX_SE_COUNT = 32;
constexpr unsigned ALL_SES = MAX_SE_COUNT;
constexpr size_t MAX_SETUP_COUNT = 256;
constexpr unsigned PAGE_SHIFT = 12; /* the buffer's address and size count 4 KiB */

/* A chip has some of these. */
static const char register_suffixes[][16] = {
    "BUF0_BASE", "BUF0_BASE_LO", "BUF0_BASE_HI", "BUF0_SIZE", "BASE", "BASE2",
    "SIZE",      "MASK",         "TOKEN_MASK",   "CTRL",      "MODE"};
constexpr size_t REGISTER_COUNT = PM4K_COUNT(register_suffixes);

struct engine_registers {
    uint32_t values[REGISTER_COUNT];
    uint32_t known_mask;
};

struct setup {
    struct engine_registers registers;
    unsigned se; /* or ALL_SES */
    uint32_t buffer_index;
    uint64_t offset;
};

struct pm4k_trace_setups {
    struct pm4k_batch_source source;
    bool skips_broadcasts;
    const struct pm4k_register *registers[REGISTER_COUNT]; /* null if the chip lacks it */
    uint32_t first_address, last_address;
    uint32_t grbm_index_address;
    struct engine_registers engines[MAX_SE_COUNT + 1];
    struct setup items[MAX_SETUP_COUNT];
    size_t count; /* may exceed MAX_SETUP_COUNT */
};

enum pm4k_status pm4k_trace_setups_new(const struct pm4k_chip *chip, bool skips_broadcasts,
                                       struct pm4k_trace_setups **result, struct pm4k_error *error)
{
    struct pm4k_trace_setups *setups = *result = calloc(1, sizeof *setups);
    if (!setups)
        return pm4k_fail_memory(error);
    setups->skips_broadcasts = skips_broadcasts;
    setups->first_address = UINT32_MAX;
    setups->grbm_index_address = chip ? chip->grbm_gfx_index : 0;
    for (size_t i = 0; chip && i < REGISTER_COUNT; i++) {
        char name[48];
        stpcpy(stpcpy(name, "SQ_THREAD_TRACE_"), register_suffixes[i]);
        const struct pm4k_register *reg = setups->registers[i] = pm4k_register_find(chip, name);
        if (reg) {
            setups->first_address = pm4k_min(setups->first_address, reg->address);
            setups->last_address = pm4k_max(setups->last_address, reg->address);
        }
    }
    return PM4K_OK;
}

void pm4k_trace_setups_free(struct pm4k_trace_setups *setups)
{
    free(setups);
}

struct field_value {
    const struct pm4k_field *field; /* null if the chip lacks it */
    bool is_known;
    uint32_t value;
};

/* Field names are unique among these registers. */
static struct field_value find_field(const struct pm4k_trace_setups *setups,
                                     const struct engine_registers *registers, const char *name)
{
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        const struct pm4k_field *field =
            setups->registers[i] ? pm4k_register_find_field(setups->registers[i], name) : nullptr;
        if (field)
            return (struct field_value){field, registers->known_mask >> i & 1,
                                        pm4k_bits(registers->values[i], field->lsb, field->width)};
    }
    return (struct field_value){};
}

static void write_register(struct pm4k_trace_setups *setups, const struct pm4k_packet *packet,
                           uint32_t grbm_index, size_t index, bool is_known, uint32_t value)
{
    const bool is_broadcast = grbm_index & PM4K_INDEX_ALL_SE;
    const unsigned se = is_broadcast ? ALL_SES : pm4k_bits(grbm_index, 16, 8);
    if (!is_broadcast && se >= MAX_SE_COUNT)
        return;
    for (unsigned i = is_broadcast ? 0 : se; i <= se; i++) {
        struct engine_registers *registers = &setups->engines[i];
        registers->values[index] = value;
        registers->known_mask = (registers->known_mask & ~(1U << index)) | (uint32_t)is_known
                                                                               << index;
    }
    const struct pm4k_field *mode = pm4k_register_find_field(setups->registers[index], "MODE");
    if (is_known && mode && pm4k_bits(value, mode->lsb, mode->width) &&
        setups->count++ < MAX_SETUP_COUNT)
        setups->items[setups->count - 1] =
            (struct setup){setups->engines[se], se, packet->buffer->index, packet->offset};
}

static void examine_packet(struct pm4k_trace_setups *setups, const struct pm4k_packet *packet)
{
    struct pm4k_writes writes;
    uint32_t grbm_index = packet->grbm_index; /* a packet of pairs may change it */
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);) {
        if (writes.address == setups->grbm_index_address && writes.origin == PM4K_FROM_PACKET)
            grbm_index = packet->words[writes.word];
        if (writes.address > setups->last_address ||
            writes.address + writes.count <= setups->first_address)
            continue;
        for (size_t i = 0; i < REGISTER_COUNT; i++) {
            const uint32_t distance =
                setups->registers[i] ? setups->registers[i]->address - writes.address : UINT32_MAX;
            if (distance >= (writes.step ? writes.count : 1))
                continue;
            const uint32_t word = writes.word + (writes.step ? distance : writes.count - 1);
            const bool is_known = writes.origin == PM4K_FROM_PACKET && writes.mask == UINT32_MAX &&
                                  pm4k_packet_is_dword_captured(packet, word);
            write_register(setups, packet, grbm_index, i, is_known,
                           is_known ? packet->words[word] : 0);
        }
    }
}

static bool observe_batch(void *context, struct pm4k_batch *batch)
{
    struct pm4k_trace_setups *setups = context;
    if (!setups->source.next(setups->source.context, batch))
        return false;
    const uint32_t skipped_bit = setups->skips_broadcasts ? PM4K_INDEX_ALL_SE : 0;
    for (size_t i = 0; i < batch->count; i++)
        if (!(batch->packets[i].grbm_index & skipped_bit) ||
            pm4k_packet_has_opcode(&batch->packets[i], PM4K_SET_UCONFIG_REG_PAIRS))
            examine_packet(setups, &batch->packets[i]);
    return true;
}

struct pm4k_batch_source pm4k_trace_setups_observe(struct pm4k_trace_setups *setups,
                                                   struct pm4k_batch_source source)
{
    setups->source = source;
    source.next = observe_batch;
    source.context = setups;
    return source;
}

/* A list of at most 16 names. */
struct name_list {
    const char *names[16];
    size_t count;
    bool is_known;
};

/* What a setup means. A value that the stream does not write is not known. */
struct description {
    bool has_address;
    uint64_t address;
    struct field_value size, sa, cu, simd_mask;
    bool has_wgps;
    struct name_list stages, excluded_tokens, register_classes;
};

/* Lists the set bits of a field by their value names, without the common prefix. */
static struct name_list list_bits(struct field_value bits, const char *prefix)
{
    struct name_list list = {.is_known = bits.is_known};
    for (uint32_t remaining = bits.value & 0xFFFF; remaining; remaining &= remaining - 1) {
        const char *name = pm4k_field_get_value_name(bits.field, remaining & -remaining, nullptr);
        if (name)
            list.names[list.count++] =
                name + (strncmp(name, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
    }
    return list;
}

static struct name_list list_stages(const struct pm4k_trace_setups *setups,
                                    const struct engine_registers *registers)
{
    static const char field_names[][8] = {"MASK_PS", "MASK_VS", "MASK_GS", "MASK_ES",
                                          "MASK_HS", "MASK_LS", "MASK_CS"};
    const struct field_value types = find_field(setups, registers, "WTYPE_INCLUDE");
    struct name_list list = {.is_known = !types.field || types.is_known};
    for (size_t i = 0; i < PM4K_COUNT(field_names); i++)
        if (types.field ? types.value >> i & 1
                        : find_field(setups, registers, field_names[i]).value)
            list.names[list.count++] = field_names[i] + strlen("MASK_");
    return list;
}

/* Before gfx10, the mask has a bit for each token number that is included. */
static struct name_list list_excluded_tokens(const struct pm4k_trace_setups *setups,
                                             const struct engine_registers *registers)
{
    const struct field_value included = find_field(setups, registers, "TOKEN_MASK");
    if (!included.field)
        return list_bits(find_field(setups, registers, "TOKEN_EXCLUDE"), "TOKEN_EXCLUDE_");
    struct name_list list = {.is_known = included.is_known};
    for (unsigned i = 0; list.is_known && i < PM4K_COUNT(list.names); i++)
        if (!(included.value >> i & 1))
            list.names[list.count++] =
                pm4k_token_names[pm4k_token_formats[PM4K_TRACE_GFX9].kinds[i]];
    return list;
}

static struct description describe_setup(const struct pm4k_trace_setups *setups,
                                         const struct engine_registers *registers)
{
    const struct field_value wgp = find_field(setups, registers, "WGP_SEL");
    const bool has_wgps = wgp.field != nullptr;
    const struct field_value high = find_field(setups, registers, has_wgps ? "BASE_HI" : "ADDR_HI");
    struct description description = {
        .size = find_field(setups, registers, "SIZE"),
        .sa = find_field(setups, registers, has_wgps ? "SA_SEL" : "SH_SEL"),
        .cu = has_wgps ? wgp : find_field(setups, registers, "CU_SEL"),
        .simd_mask = find_field(setups, registers, has_wgps ? "SIMD_SEL" : "SIMD_EN"),
        .has_wgps = has_wgps,
        .stages = list_stages(setups, registers),
        .excluded_tokens = list_excluded_tokens(setups, registers),
        .register_classes =
            list_bits(find_field(setups, registers, "REG_INCLUDE"), "REG_INCLUDE_")};
    if (has_wgps)
        description.simd_mask.value = 1U << description.simd_mask.value;
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        const char *base = strstr(register_suffixes[i], "BASE");
        if (!setups->registers[i] || !base ||
            (strcmp(base, "BASE") != 0 && strcmp(base, "BASE_LO") != 0))
            continue;
        description.has_address =
            (registers->known_mask >> i & 1) && (!high.field || high.is_known);
        description.address = ((uint64_t)(high.value & 0xF) << 32 | registers->values[i])
                              << PAGE_SHIFT;
    }
    return description;
}

static void write_json_list(struct pm4k_json *json, const char *key, const struct name_list *list)
{
    if (!list->is_known) {
        pm4k_json_write_null(json, key);
        return;
    }
    pm4k_json_begin_array(json, key);
    for (size_t i = 0; i < list->count; i++)
        pm4k_json_write_string(json, nullptr, list->names[i]);
    pm4k_json_end_array(json);
}

static void write_json(struct pm4k_output *output, const struct setup *setup,
                       const struct description *description)
{
    struct pm4k_json json = {.output = output};
    pm4k_json_begin_record(&json, "thread-trace");
    pm4k_json_write_uint(&json, "buffer", setup->buffer_index);
    pm4k_json_write_uint(&json, "offset", setup->offset);
    pm4k_json_write_optional_uint(&json, "se", setup->se != ALL_SES, setup->se);
    pm4k_json_write_optional_uint(&json, "sa", description->sa.is_known, description->sa.value);
    pm4k_json_write_optional_uint(&json, "cu", description->cu.is_known, description->cu.value);
    pm4k_json_write_optional_uint(&json, "simd_mask", description->simd_mask.is_known,
                                  description->simd_mask.value);
    if (description->has_address)
        pm4k_json_write_address(&json, "address", description->address);
    else
        pm4k_json_write_null(&json, "address");
    pm4k_json_write_optional_uint(&json, "bytes", description->size.is_known,
                                  (uint64_t)description->size.value << PAGE_SHIFT);
    write_json_list(&json, "stages", &description->stages);
    write_json_list(&json, "excluded_tokens", &description->excluded_tokens);
    write_json_list(&json, "register_classes", &description->register_classes);
    pm4k_json_end_record(&json);
}

static void write_text_list(struct pm4k_output *output, const char *label,
                            const struct name_list *list)
{
    pm4k_output_printf(output, "    %s: %s", label,
                       !list->is_known ? "unknown"
                       : list->count   ? ""
                                       : "none");
    for (size_t i = 0; list->is_known && i < list->count; i++)
        pm4k_output_printf(output, "%s%s", i ? ", " : "", list->names[i]);
    pm4k_output_string(output, "\n");
}

static void write_engine(struct pm4k_output *output, const struct setup *setup,
                         const struct description *description)
{
    if (setup->se == ALL_SES)
        pm4k_output_string(output, "  all SEs: ");
    else
        pm4k_output_printf(output, "  SE %u: ", setup->se);
    if (description->cu.is_known)
        pm4k_output_printf(output, "traces SA %" PRIu32 " %s %" PRIu32, description->sa.value,
                           description->has_wgps ? "WGP" : "CU", description->cu.value);
    else
        pm4k_output_string(output, "traces an unknown unit");
    const char *separator = " SIMD ";
    for (uint32_t mask = description->simd_mask.is_known ? description->simd_mask.value : 0; mask;
         mask &= mask - 1, separator = ",")
        pm4k_output_printf(output, "%s%u", separator, pm4k_count_trailing_zeros(mask));
    if (description->size.is_known)
        pm4k_output_printf(output, " into %" PRIu64 " KiB",
                           (uint64_t)description->size.value << (PAGE_SHIFT - 10));
    if (description->has_address)
        pm4k_output_printf(output, " at 0x%" PRIx64, description->address);
    pm4k_output_printf(output, " (buffer %" PRIu32 ", dword %" PRIu64 ")\n", setup->buffer_index,
                       setup->offset);
}

static bool has_same_names(const struct name_list *a, const struct name_list *b)
{
    return a->is_known == b->is_known && a->count == b->count &&
           memcmp((const void *)a->names, (const void *)b->names, a->count * sizeof *a->names) == 0;
}

/* The masks follow each group of engines that have the same ones. */
static void write_text(struct pm4k_output *output, const struct setup *setup,
                       const struct description *description, const struct description *next)
{
    write_engine(output, setup, description);
    if (next && has_same_names(&description->stages, &next->stages) &&
        has_same_names(&description->excluded_tokens, &next->excluded_tokens) &&
        has_same_names(&description->register_classes, &next->register_classes))
        return;
    write_text_list(output, "shader stages", &description->stages);
    write_text_list(output, "tokens that the token mask excludes", &description->excluded_tokens);
    if (description->has_wgps)
        write_text_list(output, "register writes that it includes", &description->register_classes);
}

size_t pm4k_write_trace_setups(struct pm4k_output *output, const struct pm4k_trace_setups *setups,
                               enum pm4k_format format)
{
    const size_t count = pm4k_min(setups->count, MAX_SETUP_COUNT);
    if (count && format == PM4K_FORMAT_TEXT) {
        pm4k_output_styled_text(output, PM4K_STYLE_BOLD, "Thread trace setup");
        pm4k_output_string(output, "\n");
    }
    for (size_t i = 0; i < count; i++) {
        const struct description description = describe_setup(setups, &setups->items[i].registers);
        const struct description next =
            describe_setup(setups, &setups->items[pm4k_min(i + 1, count - 1)].registers);
        if (format == PM4K_FORMAT_JSON)
            write_json(output, &setups->items[i], &description);
        else
            write_text(output, &setups->items[i], &description, i + 1 < count ? &next : nullptr);
    }
    if (count < setups->count)
        pm4k_output_printf(output,
                           format == PM4K_FORMAT_JSON ? "{\"type\":\"omitted\",\"count\":%zu}\n"
                                                      : "  and %zu more\n",
                           setups->count - count);
    return setups->count;
}
