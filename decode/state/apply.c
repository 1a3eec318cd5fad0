/* Applies packets to the register store. */
#include "formats/base/bits.h"
#include "formats/base/budget.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"
#include "store.h"

#include <stdlib.h>

PM4K_DEFINE_CLEANUP(struct pm4k_state, pm4k_state_free)

/* Two dwords can load 16383 registers, so loads have a budget. Real submissions load a few
 * thousand registers each. */
constexpr int INITIAL_LOAD_BUDGET = 1 << 24;
constexpr int LOAD_BUDGET_PER_DWORD = 64;

static void init_mux_port(struct mux_port *port, const struct pm4k_chip *chip, uint32_t ram,
                          const char *address_name, const char *data_name)
{
    const struct pm4k_register *address = pm4k_register_find(chip, address_name);
    const struct pm4k_register *data = pm4k_register_find(chip, data_name);
    port->address_register = address && data ? address->address : UINT32_MAX;
    port->data_register = address && data ? data->address : UINT32_MAX;
    port->ram = ram;
    for (size_t se = 0; se < MUX_POINTER_COUNT; se++)
        port->pointers[se] = PM4K_MUX_RAM_DWORDS;
}

struct pm4k_state *pm4k_state_create(const struct pm4k_capture *capture, struct pm4k_walker *walker)
{
    struct pm4k_state *state = calloc(1, sizeof *state);
    if (!state)
        return nullptr;
    state->capture = capture;
    state->walker = walker;
    pm4k_budget_add(&state->load_budget, INITIAL_LOAD_BUDGET);
    init_mux_port(&state->ports[0], capture->gpu.chip, PM4K_GLOBAL_MUX_RAM,
                  "RLC_SPM_GLOBAL_MUXSEL_ADDR", "RLC_SPM_GLOBAL_MUXSEL_DATA");
    init_mux_port(&state->ports[1], capture->gpu.chip, PM4K_SE_MUX_RAM, "RLC_SPM_SE_MUXSEL_ADDR",
                  "RLC_SPM_SE_MUXSEL_DATA");
    return state;
}

enum pm4k_status pm4k_state_new(const struct pm4k_capture *capture, struct pm4k_state **state,
                                struct pm4k_error *error)
{
    *state = nullptr;
    if (!capture->gpu.chip)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "the capture has no chip; call pm4k_capture_infer() first");
    PM4K_CLEANUP(pm4k_state_free) struct pm4k_state *result = pm4k_state_create(capture, nullptr);
    if (result)
        result->own_memory = malloc(sizeof *result->own_memory);
    if (!result || !result->own_memory)
        return pm4k_fail_memory(error);
    PM4K_TRY(pm4k_memory_init(result->own_memory, capture, error));
    result->own_writer_flags = PM4K_OP_COPY | PM4K_OP_WRITE;
    *state = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

enum pm4k_status pm4k_state_get_status(const struct pm4k_state *state, struct pm4k_error *error)
{
    if (state->status == PM4K_ERR_MEMORY ||
        (state->own_memory && state->own_memory->is_out_of_memory))
        return pm4k_fail_memory(error);
    if (state->status == PM4K_ERR_LIMIT)
        return pm4k_fail_with_hint(
            error, PM4K_ERR_LIMIT, PM4K_HINT_INPUT_RANGE,
            "register loads exceed the limit of %d registers per input dword",
            LOAD_BUDGET_PER_DWORD);
    return PM4K_OK;
}

static inline void apply_effects(struct pm4k_state *state, const struct pm4k_packet *packet)
{
    state->serial++;
    if (packet->op->framer != PM4K_FRAMER_PM4)
        return;
    if (packet->op->write_encoding == PM4K_WRITES_NONE)
        pm4k_state_apply_side_effects(state, packet);
    else
        pm4k_state_apply_writes(state, packet);
}

[[gnu::noinline]] static void apply_special_packet(struct pm4k_state *state,
                                                   const struct pm4k_packet *packet)
{
    if (packet->is_skipped)
        return;
    const uint32_t depth = state->conditions.depth;
    pm4k_state_set_condition_depth(
        state, depth + (state->is_predicated && packet->header_flags & PM4K_HEADER_PREDICATE));
    apply_effects(state, packet);
    pm4k_state_set_condition_depth(state, depth);
    if (state->own_memory) {
        const struct pm4k_memory_view view = pm4k_state_get_memory(state, packet);
        pm4k_memory_apply_packet(view.memory, &view.context, packet);
    }
}

[[gnu::noinline]] static void write_word(struct pm4k_state *state, const struct pm4k_packet *packet,
                                         uint32_t address, uint32_t word)
{
    struct pm4k_writes writes = {.address = address, .count = 1, .word = word, .mask = UINT32_MAX};
    pm4k_state_write(state, packet, &writes);
}

/* Makes a register that is unset or unknown ready for the fast path, and marks it as changed. SH
 * and context registers qualify, because they include no mux port. */
static inline bool enable_fast_path(struct pm4k_state *state, struct page *page, uint32_t address)
{
    const unsigned slot = address % REGISTERS_PER_PAGE;
    if (!page || page->units ||
        (address - CONTEXT_FIRST >= CONTEXT_REGISTER_COUNT &&
         address - SH_FIRST >= SH_REGISTER_COUNT))
        return false;
    page->last[slot] = (struct pm4k_register_entry){.known_mask = UINT32_MAX,
                                                    .address = address,
                                                    .grbm_index = PM4K_INDEX_ALL,
                                                    .xcc_mask = PM4K_ALL_XCC};
    page->set[slot / 64] |= UINT64_C(1) << (slot % 64);
    page->has_fast_path[slot] = true;
    mark_dirty(state, page, address, true);
    return true;
}

/* Applies a list of broadcast register writes. */
static inline void apply_fast_path(struct pm4k_state *state, const struct pm4k_packet *packet)
{
    const uint64_t serial = ++state->serial;
    /* Local copies tell the compiler that the stores below do not alias the packet. */
    const struct pm4k_opcode op = *packet->op;
    const struct pm4k_packet local = {.words = packet->words,
                                      .op = &op,
                                      .dword_count = packet->dword_count,
                                      .kind = PM4K_PACKET_COMMAND};
    const uint64_t offset = packet->offset;
    const uint32_t buffer = packet->buffer->index;
    const uint8_t write_index = get_write_index(packet);
    const uint64_t epoch_serial = state->epoch_serial;
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(&local, &cursor, &writes);) {
        for (uint32_t i = 0; i < writes.count; i++) {
            /* A register base plus a 16-bit offset is always within the near pages. */
            uint32_t address = writes.address + i;
            struct page *page = state->near_pages[address / REGISTERS_PER_PAGE];
            if ((!page || !page->has_fast_path[address % REGISTERS_PER_PAGE]) &&
                !enable_fast_path(state, page, address)) {
                write_word(state, packet, address, writes.word + i);
                continue;
            }
            struct pm4k_register_entry *last = &page->last[address % REGISTERS_PER_PAGE];
            uint32_t value = local.words[writes.word + i];
            mark_dirty(state, page, address,
                       (last->value != value) | (last->write_index != write_index) |
                           (last->serial <= epoch_serial));
            last->write_index = write_index;
            last->value = value;
            last->offset = offset;
            last->serial = serial;
            last->buffer = buffer;
            last->origin = PM4K_ORIGIN_PACKET;
            last->opcode = (uint8_t)op.code;
        }
    }
}

void pm4k_state_apply(struct pm4k_state *state, const struct pm4k_packet *packet)
{
    const uint64_t budgeted_count = packet->kind == PM4K_PACKET_COMMAND ? packet->dword_count : 0;
    pm4k_budget_add(&state->load_budget, budgeted_count * LOAD_BUDGET_PER_DWORD);
    if (packet->is_skipped | (packet->header_flags & PM4K_HEADER_PREDICATE) |
        (packet->op->flags & state->own_writer_flags))
        apply_special_packet(state, packet);
    else if (!pm4k_opcode_has_register_list(packet->op) ||
             packet->has_missing_dwords | state->conditions.depth ||
             packet->xcc_mask != PM4K_ALL_XCC || packet->grbm_index < PM4K_INDEX_ALL)
        apply_effects(state, packet);
    else
        apply_fast_path(state, packet);
}
