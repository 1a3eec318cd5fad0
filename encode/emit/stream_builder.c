/* Stream growth, mux RAM contents and select values, shared by the emitters. */
#include "emit.h"
#include "formats/base/vector.h"
#include "formats/model/counters/mux.h"
#include "formats/tables/perfmon.h"

bool pm4k_emitter_reserve(struct emitter *emitter, size_t dword_count)
{
    constexpr size_t TYPICAL_STREAM_DWORDS = 1024;
    struct pm4k_stream *stream = &emitter->stream;
    if (emitter->status == PM4K_OK &&
        !pm4k_reserve(&stream->words, &stream->capacity,
                      stream->dwords + dword_count + TYPICAL_STREAM_DWORDS, sizeof *stream->words))
        emitter->status = pm4k_fail_memory(emitter->error);
    return emitter->status == PM4K_OK;
}

void pm4k_fill_mux_ram(const struct emitter *emitter, unsigned segment, void *ram,
                       size_t word_count)
{
    const struct pm4k_plan *plan = emitter->plan;
    enum pm4k_mux_format mux_format = emitter->perfmon->mux_format;
    uint16_t filler = pm4k_mux_get_filler_word(mux_format);
    for (size_t i = 0; i < word_count; i++)
        store_word(ram, i, filler);
    for (unsigned i = 0; segment == 0 && i < PM4K_TIMESTAMP_WORDS; i++)
        store_word(ram, i, pm4k_mux_get_timestamp_word(mux_format, i));

    for (size_t i = 0; i < plan->counter_count; i++) {
        const struct pm4k_counter *counter = &plan->counters[i];
        if (get_segment_index(counter) != segment)
            continue;
        struct pm4k_mux_source source =
            pm4k_unit_encode_mux_source(emitter->addressing, counter->block, counter->unit);
        source.counter = (uint8_t)get_mux_counter(&plan->setup, counter);
        uint16_t word = pm4k_mux_pack(mux_format, source);
        store_word(ram, counter->position, word);
        /* The counter is the lowest field of every format, and the upper half is the next counter.
         */
        if (counter->high_position)
            store_word(ram, counter->high_position, counter->depth == 32 ? word + 1U : 0);
    }
}

const struct pm4k_counter *pm4k_collect_next_row(const struct emitter *emitter,
                                                 const struct order *order, size_t *rank,
                                                 struct row_selects *selects)
{
    static const uint8_t slots_per_row[] = {[PM4K_LANES_NONE] = 1,
                                            [PM4K_LANES_PACKED] = 4,
                                            [PM4K_LANES_SINGLE] = 2,
                                            [PM4K_LANES_WIDE] = 1};
    const struct pm4k_plan *plan = emitter->plan;
    const struct pm4k_counter *first = &plan->counters[get_sorted_index(order, *rank)];
    const struct pm4k_block *block = first->block;
    *selects = (struct row_selects){
        .row = &pm4k_block_get_rows(block)[first->slot / slots_per_row[block->lanes]]};

    for (; *rank < plan->counter_count; ++*rank) {
        const struct pm4k_counter *counter = &plan->counters[get_sorted_index(order, *rank)];
        if (!is_same_unit(counter, first))
            break;
        struct pm4k_lane lane = pm4k_block_get_lane(block, counter->slot);
        bool is_select1 = lane.address == selects->row->select1;
        if (!is_select1 && lane.address != selects->row->select)
            break;
        selects->event_bits[is_select1] |= (uint32_t)counter->event << lane.lsb;
        if (!selects->mode_bits[is_select1])
            selects->mode_bits[is_select1] = (block->spm_select & ~PM4K_SPM_MODE_MASK) |
                                             pm4k_counter_get_spm_mode(emitter->addressing, counter)
                                                 << PM4K_SPM_MODE_SHIFT;
    }
    return first;
}
