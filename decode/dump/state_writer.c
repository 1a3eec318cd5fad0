/* Renders the register state at one draw or dispatch as text or JSON. */
#include "decode/report/coverage.h"
#include "decode/report/json_location.h"
#include "decode/state/snapshot.h"
#include "decode/stream/filter.h"
#include "formats/base/cleanup.h"
#include "formats/base/io/output.h"
#include "values.h"

#include <inttypes.h>

constexpr int NAME_COLUMN = 12;
constexpr int VALUE_COLUMN = NAME_COLUMN + 34;
constexpr int MEANING_COLUMN = VALUE_COLUMN + 10;

static const struct {
    char key[12];
    char text[48];
} origins[] = {
    [PM4K_ORIGIN_PACKET] = {"packet", ""},
    [PM4K_ORIGIN_LOAD] = {"load", "  loaded from memory"},
    [PM4K_ORIGIN_UNKNOWN_SOURCE] = {"absent", "  its source is not in the capture"},
    [PM4K_ORIGIN_MISSING_DWORD] = {"left out", "  its dword is not in the capture"},
    [PM4K_ORIGIN_UNIT_OVERFLOW] = {"too varied", "  too many per-unit values to track"},
    [PM4K_ORIGIN_CONDITIONAL] = {"conditional", "  if an unknown condition was true"},
};

static bool is_mux_ram(uint32_t address)
{
    return address >= PM4K_GLOBAL_MUX_RAM;
}

static bool is_stale(const struct pm4k_snapshot *snapshot, const struct pm4k_register_entry *entry)
{
    return entry->serial <= snapshot->stale_serial;
}

/* Returns true if all bits of the written value are known, even if it may not be current. */
static bool has_written_value(const struct pm4k_register_entry *entry)
{
    return pm4k_register_entry_is_known(entry) || entry->origin == PM4K_ORIGIN_CONDITIONAL;
}

static bool is_selected(const struct pm4k_snapshot *snapshot,
                        const struct pm4k_snapshot_options *options, uint32_t address)
{
    const struct pm4k_register *reg = pm4k_register_find_by_address(snapshot->gpu.chip, address);
    return !pm4k_filter_get_registers(options->filter) ||
           (!is_mux_ram(address) &&
            pm4k_register_set_contains(pm4k_filter_get_registers(options->filter),
                                       reg ? reg->address : address));
}

/* A register of another XCC gets its address as a suffix, so that names are unique. */
static char *put_title(char *at, const struct pm4k_register *reg, uint32_t address)
{
    if (is_mux_ram(address))
        return put_decimal(address < PM4K_SE_MUX_RAM ? PUT(at, "global mux RAM, dword ")
                                                     : PUT(at, "SE mux RAM, dword "),
                           address % PM4K_MUX_RAM_DWORDS);
    at = put_register_name(at, reg, address);
    return reg && reg->address != address ? put_hex(PUT(at, "@0x"), address, 1) : at;
}

static const char *get_draw_kind(const struct pm4k_snapshot *snapshot)
{
    return snapshot->op->flags & PM4K_OP_DRAW ? "draw" : "dispatch";
}

/* Combines `low` with its high register. Returns false if that is unknown or not a broadcast. */
static bool join_address_halves(const struct pm4k_snapshot *snapshot,
                                const struct pm4k_register *low, uint32_t value, uint64_t *address)
{
    *address = (uint64_t)value << low->address_shift;
    const struct pm4k_register *high =
        low->partner ? pm4k_register_find_by_address(snapshot->gpu.chip, low->partner) : nullptr;
    const struct pm4k_register_entry *upper = nullptr;
    for (size_t i = 0; high && i < snapshot->entry_count; i++)
        upper = snapshot->entries[i].address == high->address ? &snapshot->entries[i] : upper;
    if (!upper || !pm4k_register_entry_is_known(upper) || !pm4k_register_entry_is_broadcast(upper))
        return !high;
    *address |= get_address_high_bits(high, upper->value);
    return true;
}

static char *put_known_value(char *at, const struct pm4k_snapshot *snapshot,
                             const struct text_style *style, const struct pm4k_register *reg,
                             const struct pm4k_register_entry *entry)
{
    at = put_hex_digits(PUT(at, "0x"), entry->value, 8);
    if (is_mux_ram(entry->address))
        return pm4k_put_mux_dword(at, snapshot->gpu.chip, entry->address < PM4K_SE_MUX_RAM,
                                  entry->value);
    at = pm4k_put_register_fields(at, style, reg, entry->value, MEANING_COLUMN);
    if (!reg || !(reg->flags & PM4K_REGISTER_ADDRESS_LOW) || !entry->value)
        return at;
    uint64_t address;
    at = join_address_halves(snapshot, reg, entry->value, &address)
             ? PUT(at, "  address 0x")
             : PUT(at, "  low part of address: 0x");
    return put_hex(at, address, 1);
}

static void write_line(struct pm4k_output *output, const struct pm4k_snapshot *snapshot,
                       const struct text_style *style, const struct pm4k_register_entry *entry,
                       bool names_buffer)
{
    const struct pm4k_register *reg =
        is_mux_ram(entry->address)
            ? nullptr
            : pm4k_register_find_by_address(snapshot->gpu.chip, entry->address);
    char location[48];
    char *end = names_buffer ? PUT(put_decimal(location, entry->buffer), ":") : location;
    size_t length = (size_t)(put_decimal(end, entry->offset) - location);

    char *at = put_style(output_reserve(output, 2 * MAX_FIELDS_SIZE), style->color, PM4K_STYLE_DIM);
    at = put_bytes(put_padding(at, length, NAME_COLUMN - 2), location, length);
    char *name = put_style(PUT(at, "  "), style->color, PM4K_STYLE_REGISTER);
    at = put_title(name, reg, entry->address);
    size_t used = NAME_COLUMN + (size_t)(at - name);
    at = put_padding(put_style(at, style->color, PM4K_STYLE_DEFAULT), used, VALUE_COLUMN);
    if (has_written_value(entry)) {
        if (is_stale(snapshot, entry) || !pm4k_register_entry_is_known(entry))
            at = PUT(at, "unknown; last written as ");
        at = put_known_value(at, snapshot, style, reg, entry);
    } else if (entry->known_mask) {
        at = put_hex_digits(PUT(at, "0x"), entry->value, 8);
        at = put_hex_digits(PUT(at, "  known only in the bits 0x"), entry->known_mask, 8);
    } else {
        at = PUT(at, "unknown");
    }
    at = pm4k_put_grbm_target(stpcpy(at, origins[entry->origin].text), entry->grbm_index,
                              entry->xcc_mask);
    output_commit(output, PUT(at, "\n"));
}

static void write_snapshot_text(struct pm4k_output *output, const struct pm4k_snapshot *snapshot,
                                const struct pm4k_snapshot_options *options)
{
    const struct pm4k_gpu *gpu = &snapshot->gpu;
    const struct text_style style = {gpu, output->color, options->all_fields,
                                     pm4k_output_get_hint_text(output, PM4K_HINT_CHIP)};
    bool names_buffer = snapshot->buffer > 0;
    for (size_t i = 0; i < snapshot->entry_count; i++)
        names_buffer |= snapshot->entries[i].buffer > 0;

    pm4k_output_set_style(output, PM4K_STYLE_BOLD);
    if (options->file) {
        pm4k_output_text(output, options->file);
        pm4k_output_string(output, ", ");
    }
    pm4k_output_printf(output, "%s %" PRIu64, get_draw_kind(snapshot), snapshot->draw_index);
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_printf(output, "  %s at dword %" PRIu64 " of buffer %u, %s%s\n",
                       pm4k_name(snapshot->op->name), snapshot->offset, snapshot->buffer,
                       gpu->chip->name, gpu->chip_inferred ? " (inferred)" : "");
    pm4k_output_set_style(output, PM4K_STYLE_DIM);
    pm4k_output_printf(output, "%*s  %-*svalue", NAME_COLUMN - 2, "written at",
                       VALUE_COLUMN - NAME_COLUMN, "register");
    pm4k_output_set_style(output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(output, "\n");
    for (size_t i = 0; i < snapshot->entry_count; i++)
        if (is_selected(snapshot, options, snapshot->entries[i].address))
            write_line(output, snapshot, &style, &snapshot->entries[i], names_buffer);

    if (snapshot->cleared.is_present)
        pm4k_output_printf(output,
                           "Context registers that are not listed have the defaults of the "
                           "CLEAR_STATE at dword %" PRIu64 " of buffer %u.\n",
                           snapshot->cleared.offset, snapshot->cleared.buffer);
    if (snapshot->uncaptured.is_present)
        pm4k_output_printf(output,
                           "Any register may have changed in uncaptured packets, the "
                           "last of them at dword %" PRIu64 " of buffer %u.\n",
                           snapshot->uncaptured.offset, snapshot->uncaptured.buffer);
    if (snapshot->untracked_count)
        pm4k_output_printf(output,
                           "%" PRIu64
                           " writes to addresses outside the register space were not tracked.\n",
                           snapshot->untracked_count);
    if (snapshot->is_conditional)
        pm4k_output_printf(
            output, "The %s depends on an unknown condition; the values assume that it is true.\n",
            get_draw_kind(snapshot));
    pm4k_write_coverage_line(output, "Not replayed: ", &snapshot->coverage);
}

static void write_entry_json(struct pm4k_json *json, const struct pm4k_snapshot *snapshot,
                             const struct pm4k_register *reg,
                             const struct pm4k_register_entry *entry)
{
    const bool is_known = pm4k_register_entry_is_known(entry) && !is_stale(snapshot, entry);
    const struct pm4k_opcode *op =
        &pm4k_opcode_get_table(snapshot->gpu.chip, snapshot->gpu.engine)[entry->opcode];
    pm4k_json_write_optional_uint(json, "value", is_known, entry->value);
    pm4k_json_write_uint(json, "buffer", entry->buffer);
    pm4k_json_write_uint(json, "offset", entry->offset);
    pm4k_json_write_string(json, "op", entry->opcode ? pm4k_name(op->name) : "TYPE0");
    pm4k_json_write_string(json, "origin", origins[entry->origin].key);
    if (!is_known && has_written_value(entry))
        pm4k_json_write_uint(json, "last_value", entry->value);
    if (!is_known && entry->known_mask && !is_stale(snapshot, entry)) {
        pm4k_json_write_uint(json, "known_mask", entry->known_mask);
        pm4k_json_write_uint(json, "known_bits", entry->value & entry->known_mask);
    }
    char *at = output_reserve(json->output, 2 * MAX_FIELDS_SIZE);
    if (is_known && is_mux_ram(entry->address))
        at = pm4k_put_mux_dword_json(at, snapshot->gpu.chip, entry->address < PM4K_SE_MUX_RAM,
                                     entry->value);
    else if (is_known && reg)
        at = pm4k_put_register_fields_json(at, &snapshot->gpu, reg, entry->value);
    output_commit(json->output, at);
}

static void write_units_json(struct pm4k_json *json, const struct pm4k_register_entry *entry)
{
    const struct pm4k_grbm_target target = pm4k_grbm_index_decode(entry->grbm_index);
    pm4k_json_write_optional_uint(json, "se", target.se >= 0, (uint64_t)target.se);
    pm4k_json_write_optional_uint(json, "sa", target.sa >= 0, (uint64_t)target.sa);
    pm4k_json_write_optional_uint(json, "instance", target.instance >= 0,
                                  (uint64_t)target.instance);
    pm4k_json_write_optional_uint(json, "xcc_mask", entry->xcc_mask != PM4K_ALL_XCC,
                                  entry->xcc_mask);
}

/* Writes the last entry of a register and, unless it is one broadcast, all entries as "units". */
static void write_register_json(struct pm4k_json *json, const struct pm4k_snapshot *snapshot,
                                const struct pm4k_register_entry *entries, size_t count)
{
    const struct pm4k_register *reg =
        pm4k_register_find_by_address(snapshot->gpu.chip, entries->address);
    const struct pm4k_register_entry *last = entries;
    for (size_t i = 1; i < count; i++)
        last = entries[i].serial >= last->serial ? &entries[i] : last;
    char name[MAX_VALUE_SIZE];
    *put_title(name, reg, last->address) = '\0';
    pm4k_json_begin_object(json, name);
    write_entry_json(json, snapshot, reg, last);
    pm4k_json_write_uint(json, "address", last->address);
    if (count > 1 || !pm4k_register_entry_is_broadcast(last)) {
        pm4k_json_begin_array(json, "units");
        for (size_t i = 0; i < count; i++) {
            pm4k_json_begin_object(json, nullptr);
            write_units_json(json, &entries[i]);
            write_entry_json(json, snapshot, reg, &entries[i]);
            pm4k_json_end_object(json);
        }
        pm4k_json_end_array(json);
    }
    pm4k_json_end_object(json);
}

static void write_mux_json(struct pm4k_json *json, const struct pm4k_snapshot *snapshot,
                           const struct pm4k_register_entry *entry)
{
    pm4k_json_begin_object(json, nullptr);
    pm4k_json_write_string(json, "ram", entry->address < PM4K_SE_MUX_RAM ? "global" : "se");
    pm4k_json_write_uint(json, "dword", entry->address % PM4K_MUX_RAM_DWORDS);
    write_units_json(json, entry);
    write_entry_json(json, snapshot, nullptr, entry);
    pm4k_json_end_object(json);
}

static void write_snapshot_json(struct pm4k_output *output, const struct pm4k_snapshot *snapshot,
                                const struct pm4k_snapshot_options *options)
{
    struct pm4k_json json = {.output = output};
    pm4k_json_begin_object(&json, nullptr);
    pm4k_json_write_string(&json, "chip", snapshot->gpu.chip->name);
    pm4k_json_write_string(&json, "kind", get_draw_kind(snapshot));
    pm4k_json_write_uint(&json, "number", snapshot->draw_index);
    pm4k_json_write_string(&json, "op", pm4k_name(snapshot->op->name));
    pm4k_json_write_uint(&json, "buffer", snapshot->buffer);
    pm4k_json_write_uint(&json, "offset", snapshot->offset);
    if (options->file)
        pm4k_json_write_string(&json, "file", options->file);
    pm4k_json_write_location(&json, "cleared", snapshot->cleared.is_present,
                             snapshot->cleared.buffer, snapshot->cleared.offset);
    pm4k_json_write_location(&json, "unseen", snapshot->uncaptured.is_present,
                             snapshot->uncaptured.buffer, snapshot->uncaptured.offset);
    pm4k_json_write_uint(&json, "untracked", snapshot->untracked_count);
    pm4k_json_write_uint(&json, "submission", snapshot->submission);
    pm4k_json_write_bool(&json, "conditional", snapshot->is_conditional);
    pm4k_json_write_coverage(&json, "coverage", &snapshot->coverage);

    const struct pm4k_register_entry *entry = snapshot->entries;
    const struct pm4k_register_entry *end = entry + snapshot->entry_count;
    pm4k_json_begin_object(&json, "registers");
    for (size_t count; entry < end && !is_mux_ram(entry->address); entry += count) {
        for (count = 1; entry + count < end && entry[count].address == entry->address;)
            count++;
        if (is_selected(snapshot, options, entry->address))
            write_register_json(&json, snapshot, entry, count);
    }
    pm4k_json_end_object(&json);
    pm4k_json_begin_array(&json, "mux_ram");
    for (; entry < end && !pm4k_filter_get_registers(options->filter); entry++)
        write_mux_json(&json, snapshot, entry);
    pm4k_json_end_array(&json);
    pm4k_json_end_record(&json);
}

enum pm4k_status pm4k_write_state(struct pm4k_output *output, struct pm4k_walker *walker,
                                  uint64_t draw_index, const struct pm4k_snapshot_options *options,
                                  struct pm4k_error *error)
{
    static const struct pm4k_snapshot_options defaults;
    PM4K_AUTO_FREE struct pm4k_snapshot *snapshot = nullptr;
    options = options ? options : &defaults;
    PM4K_TRY(pm4k_snapshot_create(walker, draw_index, &snapshot, error));
    if (options->format == PM4K_FORMAT_JSON)
        write_snapshot_json(output, snapshot, options);
    else
        write_snapshot_text(output, snapshot, options);
    return PM4K_OK;
}
