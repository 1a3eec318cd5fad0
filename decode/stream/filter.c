/* Selects packets by opcode, register, offset and buffer. */
#include "filter.h"
#include "formats/base/bits.h"

#include <inttypes.h>

enum pm4k_status pm4k_filter_new(const struct pm4k_capture *capture,
                                 const struct pm4k_filter_options *options,
                                 struct pm4k_filter **result, struct pm4k_error *error)
{
    *result = nullptr;
    if (!capture->gpu.chip)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "the capture has no chip; call pm4k_capture_infer() first");
    PM4K_CLEANUP(pm4k_filter_free) struct pm4k_filter *filter = calloc(1, sizeof *filter);
    if (!filter)
        return pm4k_fail_memory(error);
    if (options)
        filter->options = *options;
    options = &filter->options;
    if (!options->end_offset)
        filter->options.end_offset = UINT64_MAX;
    if (options->has_buffer && options->buffer_index >= capture->buffer_count)
        return pm4k_fail(error, PM4K_ERR_INVALID,
                         "there is no buffer %" PRIu64 "; the buffer count is %zu",
                         options->buffer_index, capture->buffer_count);
    const struct pm4k_chip *chip = capture->gpu.chip;
    for (size_t i = 0; i < options->opcode_count; i++)
        PM4K_TRY(pm4k_opcode_set_add(&filter->opcodes, chip, options->opcodes[i], error));
    for (size_t i = 0; i < options->register_count; i++)
        PM4K_TRY(pm4k_register_set_add(&filter->registers, chip, options->registers[i], error));
    *result = pm4k_steal_pointer(&filter);
    return PM4K_OK;
}

void pm4k_filter_free(struct pm4k_filter *filter)
{
    free(filter);
}

bool pm4k_filter_omits_packets(const struct pm4k_filter *filter)
{
    return filter && (filter->options.opcode_count || filter->options.register_count ||
                      filter->options.begin_offset || filter->options.end_offset != UINT64_MAX);
}

static bool contains_register(const struct pm4k_register_set *set, const struct pm4k_chip *chip,
                              uint32_t address)
{
    const struct pm4k_register *reg = pm4k_register_find_by_address(chip, address);
    return pm4k_register_set_contains(set, reg ? reg->address : address);
}

static bool accesses_register(const struct pm4k_register_set *set, const struct pm4k_chip *chip,
                              const struct pm4k_packet *packet)
{
    struct pm4k_writes writes;
    for (uint32_t cursor = 0; pm4k_next_writes(packet, &cursor, &writes);)
        for (uint32_t i = 0; i < (writes.step ? writes.count : 1); i++)
            if (contains_register(set, chip, writes.address + i))
                return true;
    const struct pm4k_packet_field *fields = pm4k_opcode_get_fields(packet->op);
    for (size_t i = 0; i < packet->op->field_count; i++)
        if (fields[i].field.kind == PM4K_FIELD_REGISTER &&
            pm4k_packet_field_is_active(&fields[i], packet->words, packet->dword_count) &&
            contains_register(set, chip,
                              (uint32_t)pm4k_packet_field_get_value(&fields[i], packet->words)))
            return true;
    return false;
}

static bool is_selected(const struct pm4k_filter *filter, const struct pm4k_chip *chip,
                        const struct pm4k_packet *packet)
{
    const struct pm4k_filter_options *options = &filter->options;
    uint64_t last = packet->offset + packet->dword_count - (packet->dword_count > 0);
    if (last < options->begin_offset || packet->offset >= options->end_offset)
        return false;
    return packet->kind == PM4K_PACKET_ERROR ||
           ((!options->opcode_count || pm4k_opcode_set_contains(&filter->opcodes, packet)) &&
            (!options->register_count || accesses_register(&filter->registers, chip, packet)));
}

static bool read_filtered_batch(void *context, struct pm4k_batch *batch)
{
    struct pm4k_filtered_source *source = context;
    const struct pm4k_filter_options *options = &source->filter->options;
    struct pm4k_batch *remaining = &source->remaining;
    for (bool is_buffer_selected = remaining->count > 0; !is_buffer_selected;) {
        if (!source->input.next(source->input.context, remaining)) {
            remaining->count = 0;
            return false;
        }
        is_buffer_selected =
            !options->has_buffer || remaining->buffer->index == options->buffer_index;
    }
    *batch = *remaining;
    batch->packets = source->selected;
    batch->count = 0;
    for (; remaining->count > 0 && batch->count < PM4K_COUNT(source->selected);
         remaining->count--, remaining->packets++)
        if (is_selected(source->filter, remaining->gpu.chip, remaining->packets))
            source->selected[batch->count++] = *remaining->packets;
    batch->is_last = remaining->is_last && remaining->count == 0;
    remaining->is_first = false;
    return true;
}

struct pm4k_batch_source pm4k_filter_apply(const struct pm4k_filter *filter,
                                           struct pm4k_batch_source input,
                                           struct pm4k_filtered_source *storage)
{
    if (!filter || !(filter->options.has_buffer || pm4k_filter_omits_packets(filter)))
        return input;
    *storage = (struct pm4k_filtered_source){.filter = filter, .input = input};
    return (struct pm4k_batch_source){read_filtered_batch, storage, input.coverage};
}
