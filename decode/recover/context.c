/* The status, work budget, error reports and register classification of a recovery. */
#include "formats/base/error.h"
#include "internal.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

constexpr size_t MESSAGE_COST = 64; /* in budget steps */
constexpr size_t MAX_DEVIATIONS = 4096;

/* The entry of `registers` that all unwatched registers share. Entry 0 is unused. */
constexpr uint16_t UNWATCHED_INDEX = 1;

bool pm4k_recovery_record_status(struct recovery *recovery, enum pm4k_status status)
{
    if (recovery->status == PM4K_OK)
        recovery->status = status;
    return recovery->status == PM4K_OK;
}

bool pm4k_recovery_consume_budget(struct recovery *recovery, size_t step_count)
{
    if (!pm4k_budget_consume(&recovery->budget, step_count) && recovery->status == PM4K_OK)
        recovery->status = pm4k_fail_with_hint(
            &recovery->error, PM4K_ERR_LIMIT, PM4K_HINT_INPUT_RANGE,
            "counter recovery exceeded its work limit: too many restarts of large setups");
    return recovery->status == PM4K_OK;
}

bool pm4k_recovery_check_allocation(struct recovery *recovery, bool is_allocated)
{
    if (!is_allocated && recovery->status == PM4K_OK)
        recovery->status = pm4k_fail_memory(&recovery->error);
    return is_allocated;
}

void pm4k_recovery_add_deviation(struct recovery *recovery, struct pending_plan *pending,
                                 struct deviation deviation)
{
    if (recovery->listener.on_plan && pending->deviations.count < MAX_DEVIATIONS)
        pm4k_recovery_check_allocation(recovery, pm4k_vector_push(&pending->deviations, deviation));
}

/* An error also becomes a deviation, so that a comparison of two streams includes it. */
static void add_error_note(struct recovery *recovery, struct pending_plan *pending,
                           const struct setup_error *setup_error, const char *message)
{
    struct pm4k_plan *plan = pending->plan;
    pending->noted_error_kinds |=
        1U << (2 * setup_error->kind + (setup_error->severity == PM4K_ERROR));
    plan->has_errors = true;
    if (ADD_NOTE(recovery, plan, "%.*s", (int)strcspn(message, "\n"), message) &&
        setup_error->severity == PM4K_ERROR)
        pm4k_recovery_add_deviation(
            recovery, pending,
            (struct deviation){.property = PROPERTY_SETUP_ERROR,
                               .text = plan->diagnostics.items[plan->diagnostics.count - 1].message,
                               .writer = setup_error->writer});
}

void pm4k_recovery_report_error(struct recovery *recovery, struct pending_plan *pending,
                                struct setup_error setup_error, const char *format, ...)
{
    const struct recovery_listener *listener = &recovery->listener;
    unsigned note_bit = 2 * setup_error.kind + (setup_error.severity == PM4K_ERROR);
    if (!listener->on_error && (!pending || pending->noted_error_kinds >> note_bit & 1))
        return;
    char message[MAX_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    pm4k_recovery_consume_budget(recovery, MESSAGE_COST);
    struct repeated_setup *repeat = &recovery->repeat;
    if (listener->on_error && recovery->is_recording_errors &&
        repeat->error_count++ < MAX_RECORDED_ERRORS) {
        repeat->errors[repeat->error_count - 1].setup_error = setup_error;
        memcpy(repeat->errors[repeat->error_count - 1].message, message, strlen(message) + 1);
    }
    if (listener->on_error)
        listener->on_error(listener->context, &setup_error, message);
    else
        add_error_note(recovery, pending, &setup_error, message);
}

static enum register_use classify_shared_register(const struct recovery *recovery,
                                                  const struct pm4k_register *reg)
{
    const struct pm4k_perfmon_registers *shared = &recovery->perfmon->registers;
    const uint32_t address = reg->address;
    if (address == recovery->chip->grbm_gfx_index)
        return USE_INDEX;
    if (address == shared->perfmon_cntl)
        return USE_CONTROL;
    if (address == shared->compute_enable || address == shared->clock)
        return USE_ENABLE;
    if (address == shared->global_mux_data || address == shared->se_mux_data ||
        address == shared->segment_size || address == shared->segment_size_core1 ||
        address == shared->se_segment_size || address == shared->global_segment_size)
        return USE_LAYOUT;
    bool is_watched = reg->flags & PM4K_REGISTER_COUNTER || address == shared->ring_low ||
                      address == shared->ring_high || address == shared->sqg_events;
    return is_watched ? USE_OTHER : USE_NONE;
}

static struct register_info describe_register(const struct recovery *recovery,
                                              const struct pm4k_register *reg)
{
    struct register_info info = {.address = reg->address,
                                 .use = classify_shared_register(recovery, reg)};
    struct pm4k_counter_register counter;
    if (info.use != USE_OTHER)
        return info;
    if (pm4k_counter_register_find(recovery->chip, reg->address, &counter)) {
        info.use = counter.role <= PM4K_ROLE_SELECT1 ? USE_SELECT : USE_RESULT;
        info.block = counter.block;
        info.row = counter.row;
        info.role = counter.role;
    }
    for (size_t i = 0; i < recovery->perfmon->block_count; i++) {
        if (recovery->blocks[i].delay_register == reg->address) {
            info.use = USE_DELAY;
            info.block = &recovery->blocks[i];
        }
    }
    return info;
}

struct register_info *pm4k_recovery_classify_register(struct recovery *recovery, uint32_t address)
{
    const struct pm4k_register *reg = pm4k_register_find_by_address(recovery->chip, address);
    address = reg ? reg->address : address;
    if (address >= INDEXED_ADDRESS_COUNT)
        return &recovery->registers[UNWATCHED_INDEX];
    uint16_t *index = &recovery->register_indices[address];
    if (!*index) {
        struct register_info info =
            reg ? describe_register(recovery, reg) : (struct register_info){};
        recovery->register_count = pm4k_max(recovery->register_count, UNWATCHED_INDEX + 1U);
        *index = UNWATCHED_INDEX;
        if (info.use != USE_NONE && recovery->register_count < MAX_WATCHED_REGISTERS) {
            *index = (uint16_t)recovery->register_count++;
            recovery->registers[*index] = info;
        }
    }
    return &recovery->registers[*index];
}

const struct pm4k_register_entry *pm4k_recovery_get_known_value(const struct recovery *recovery,
                                                                uint32_t address)
{
    const struct pm4k_register_entry *entry =
        address ? pm4k_state_get_last_write(recovery->state, address) : nullptr;
    return entry && pm4k_register_entry_is_known(entry) ? entry : nullptr;
}

uint64_t pm4k_recovery_get_condition_address(const struct recovery *recovery,
                                             const struct pm4k_packet *packet)
{
    bool is_covered = packet->buffer == recovery->condition.buffer &&
                      packet->offset >= recovery->condition.begin &&
                      packet->offset < recovery->condition.end;
    return is_covered ? recovery->condition.address : 0;
}

bool pm4k_recovery_expects_legacy(const struct recovery *recovery)
{
    const struct pm4k_setup *setup = recovery->listener.expected_setup;
    return setup && pm4k_setup_get_addressing(setup).is_legacy;
}
