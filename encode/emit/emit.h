/* Packet helpers for counter streams, and the emitter of each stream. */
#ifndef PM4KIT_ENCODE_EMIT_EMIT_H
#define PM4KIT_ENCODE_EMIT_EMIT_H

#include "encode/plan/planning.h"
#include "formats/base/bits.h"
#include "formats/tables/perfmon.h"

#include <pm4kit/packet.h>

#include <string.h>

/* The emit functions return no status. The first failure is recorded in `status`. */
struct emitter {
    const struct pm4k_plan *plan;
    const struct pm4k_perfmon *perfmon;
    const struct pm4k_perfmon_registers *registers;
    const struct builder *builder;
    struct pm4k_addressing addressing;
    struct pm4k_stream stream;
    enum pm4k_status status;
    struct pm4k_error *error;
};

/* Values of CP_PERFMON_CNTL. */
enum {
    PERFMON_RESET = 0,
    PERFMON_START = 1,
    PERFMON_SAMPLE = 1 << 10,
    PERFMON_SPM_START = 1 << 4,
    PERFMON_SPM_STOP = 2 << 4
};

constexpr uint32_t UCONFIG_BASE = 0xC000;
constexpr uint32_t SH_BASE = 0x2C00;
constexpr uint32_t CS_PARTIAL_FLUSH = 0x407; /* EVENT_WRITE type and index */

bool pm4k_emitter_reserve(struct emitter *emitter, size_t dword_count);

/* Appends `dword_count` uninitialized dwords and returns them, or null if allocation fails. */
static inline uint32_t *append_dwords(struct emitter *emitter, size_t dword_count)
{
    if ((!emitter->stream.words ||
         emitter->stream.capacity - emitter->stream.dwords < dword_count) &&
        !pm4k_emitter_reserve(emitter, dword_count))
        return nullptr;
    emitter->stream.dwords += dword_count;
    return emitter->stream.words + emitter->stream.dwords - dword_count;
}

static inline void emit_words(struct emitter *emitter, const uint32_t *words, size_t dword_count)
{
    uint32_t *destination = append_dwords(emitter, dword_count);
    if (destination)
        memcpy(destination, words, dword_count * sizeof *words);
}

#define EMIT(emitter, ...)                               \
    emit_words(emitter, (const uint32_t[]){__VA_ARGS__}, \
               PM4K_COUNT(((const uint32_t[]){__VA_ARGS__})))

static inline void emit_uconfig_write_with_flags(struct emitter *emitter, uint32_t header_bits,
                                                 uint32_t address, uint32_t value)
{
    /* Direct stores, because EMIT's temporary array stalls store forwarding in this hot path. */
    uint32_t *packet = append_dwords(emitter, 3);
    if (!packet)
        return;
    packet[0] = pm4k_header_build(PM4K_SET_UCONFIG_REG, 3) | header_bits;
    packet[1] = address - UCONFIG_BASE;
    packet[2] = value;
}

static inline void emit_uconfig_write(struct emitter *emitter, uint32_t address, uint32_t value)
{
    emit_uconfig_write_with_flags(emitter, 0, address, value);
}

static inline void emit_grbm_index(struct emitter *emitter, uint32_t grbm_index)
{
    emit_uconfig_write(emitter, emitter->plan->setup.chip->grbm_gfx_index, grbm_index);
}

static inline void emit_event(struct emitter *emitter, uint32_t event)
{
    EMIT(emitter, pm4k_header_build(PM4K_EVENT_WRITE, 2), event);
}

static inline void emit_compute_enable(struct emitter *emitter, bool enable)
{
    EMIT(emitter, pm4k_header_build(PM4K_SET_SH_REG, 3),
         emitter->registers->compute_enable - SH_BASE, enable);
}

/* Emits the header of a WRITE_DATA that sends the next `dword_count` dwords to one register. */
static inline void emit_port_write_header(struct emitter *emitter, uint32_t address,
                                          uint32_t dword_count)
{
    EMIT(emitter, pm4k_header_build(PM4K_WRITE_DATA, 4 + dword_count), 0x00110000, address, 0);
}

static inline void store_word(void *words, size_t index, uint32_t value)
{
    uint16_t word = (uint16_t)value;
    memcpy((char *)words + index * sizeof word, &word, sizeof word);
}

/* Writes `word_count` 16-bit words of the mux RAM of `segment` to `ram`. */
void pm4k_fill_mux_ram(const struct emitter *emitter, unsigned segment, void *ram,
                       size_t word_count);

static inline bool is_same_unit(const struct pm4k_counter *a, const struct pm4k_counter *b)
{
    return a->block == b->block && memcmp(&a->unit, &b->unit, sizeof a->unit) == 0;
}

/* The select and select1 registers of one counter row on one unit. */
struct row_selects {
    uint32_t event_bits[2];
    uint32_t mode_bits[2]; /* the register's value without events; 0 if it has no counter */
    const struct pm4k_counter_row *row;
};

/* Collects the counters from `*rank` on that share a row and a unit. Advances `*rank` past them and
 * returns the first. */
const struct pm4k_counter *pm4k_collect_next_row(const struct emitter *emitter,
                                                 const struct order *order, size_t *rank,
                                                 struct row_selects *selects);

void pm4k_emit_gfx9_begin(struct emitter *emitter, const struct order *order);
void pm4k_emit_gfx9_end(struct emitter *emitter);
void pm4k_emit_rdna_begin(struct emitter *emitter, const struct order *order);
void pm4k_emit_rdna_end(struct emitter *emitter);
void pm4k_emit_descriptor(struct emitter *emitter);
void pm4k_emit_pmc_start(struct emitter *emitter);
void pm4k_emit_pmc_read(struct emitter *emitter);
void pm4k_emit_pmc_stop(struct emitter *emitter);

#endif
