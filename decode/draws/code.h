/* Reads shader code from memory, finds its end, and caches it by address and by content. */
#ifndef PM4KIT_DECODE_DRAWS_CODE_H
#define PM4KIT_DECODE_DRAWS_CODE_H

#include "formats/base/hash_map.h"
#include "formats/base/vector.h"
#include "formats/model/memory.h"

constexpr int64_t UNKNOWN_VALUE = INT64_MIN;
constexpr size_t MAX_CODE_SIZE = 1 << 20;

/* The budget steps for decoding or analyzing one instruction. Evaluating a node costs 1. */
constexpr uint64_t INSTRUCTION_STEP_COUNT = 16;

enum code_status : uint8_t {
    CODE_COMPLETE,
    CODE_TRUNCATED,    /* the known memory ends first */
    CODE_UNTERMINATED, /* padding, zeros or MAX_CODE_SIZE come first */
    CODE_ZEROS         /* the memory starts with zeros, so the code was never written */
};

struct code_instruction {
    uint32_t offset;
    int32_t branch_offset;
    uint16_t operation; /* as in struct instruction */
    uint8_t size;
    uint8_t kind; /* enum instruction_kind; INSTRUCTION_KIND_COUNT for an invalid dword */
};

struct shader_code {
    enum code_status status;
    uint32_t size;         /* of the instructions, in bytes */
    uint32_t scanned_size; /* of `bytes`, which is all the memory that determines this struct */
    bool has_jump;         /* it contains s_setpc_b64 */
    uint64_t hash;
    uint8_t *bytes;
    PM4K_VECTOR(struct code_instruction) instructions;
    struct dataflow *dataflows[2]; /* for wave32 and wave64; null until needed */
};

struct code_location {
    struct shader_code *code;
    /* The memory is unchanged while these are. */
    const struct pm4k_memory *memory;
    uint64_t write_count;
    uint32_t submission;
    uint32_t vmid;
};

/* Zero it and set `generation`. */
struct code_cache {
    enum pm4k_generation generation;
    struct pm4k_budget budget;
    size_t byte_count; /* approximate */
    uint8_t *scratch;
    PM4K_VECTOR(struct shader_code *) codes;
    PM4K_VECTOR(struct code_location) locations;
    struct pm4k_hash_map code_indices;     /* by hash and size */
    struct pm4k_hash_map location_indices; /* by address */
};

/* Sets `*code` to null if the memory at `address` is unknown. Returns false if allocation fails.
 * Consumes the budget, but does not stop when it is exhausted. */
bool pm4k_code_cache_read(struct code_cache *cache, const struct pm4k_memory_view *view,
                          uint64_t address, struct shader_code **code);

/* Frees the contents. The cache remains usable. */
void pm4k_code_cache_clear(struct code_cache *cache);

#endif
