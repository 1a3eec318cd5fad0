/* The engines, and the versions of their packet sets. */
#ifndef PM4KIT_FORMATS_TABLES_ENGINES_H
#define PM4KIT_FORMATS_TABLES_ENGINES_H

#include <pm4kit/error.h>
#include <pm4kit/opcodes.h>

/* One version of the packets of an engine that does not use PM4: a row of packet_sets.tsv. */
struct pm4k_packet_set {
    uint32_t first_row;     /* of its opcode table */
    uint32_t register_sets; /* bit i: the chips of register set i have this version */
    uint16_t version;       /* a PM4K_IP_VERSION */
    uint8_t engine;         /* enum pm4k_engine */
    uint8_t generation;     /* enum pm4k_generation */
    uint8_t rank;           /* the lowest wins a tie in inference */
};

/* Enumerates the packet sets of all engines. Returns null if `index` is too large. */
const struct pm4k_packet_set *pm4k_packet_set_get(size_t index);

/* Returns the packet set for the engine, chip and version of `gpu`. Returns null for PM4, and for
 * an engine that is not decoded. */
const struct pm4k_packet_set *pm4k_gpu_get_packet_set(const struct pm4k_gpu *gpu);

/* Writes the version of the packet set of `gpu`, such as "5.2". Returns false if it has none. */
bool pm4k_gpu_format_ip_version(const struct pm4k_gpu *gpu, char text[8]);

/* Returns what selects the packets of `gpu`: a chip name, or text such as "sdma 5.2" in `scratch`.
 */
const char *pm4k_gpu_get_packet_set_name(const struct pm4k_gpu *gpu, char scratch[24]);

static inline bool pm4k_gpu_is_packet_set_inferred(const struct pm4k_gpu *gpu)
{
    return pm4k_engine_uses_pm4(gpu->engine) ? gpu->chip_inferred
                                             : gpu->ip_version_inferred || gpu->engine_inferred;
}

/* Like pm4k_opcode_find, for the IP version of `gpu`. */
const struct pm4k_opcode *pm4k_gpu_find_opcode(const struct pm4k_gpu *gpu, const char *name);

/* Returns false for an engine whose streams are only identified. */
bool pm4k_engine_is_decoded(enum pm4k_engine engine);

/* Finds an engine by the name that pm4k_engine_get_name returns, ignoring case. */
bool pm4k_engine_find(const char *name, enum pm4k_engine *engine);

/* These map the kernel's lower-case ring names and AMDGPU_HW_IP_* numbers to an engine. An unknown
 * name gives PM4K_ENGINE_UNKNOWN, and an unknown number gives PM4K_ENGINE_OTHER. */
enum pm4k_engine pm4k_engine_find_by_ring_name(const char *name);
enum pm4k_engine pm4k_engine_find_by_ip_type(uint64_t ip_type);

/* Parses "X", "X.Y" or "X.Y.Z" into the PM4K_IP_VERSION of a packet set of `engine`. If `*engine`
 * is PM4K_ENGINE_UNKNOWN, sets it to the first engine that has the version. */
enum pm4k_status pm4k_parse_ip_version(const char *text, enum pm4k_engine *engine,
                                       uint16_t *version, struct pm4k_error *error);

#endif
