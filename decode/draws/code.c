/* No register holds the size of a shader. Its code ends at the first instruction that does not fall
 * through and that no earlier branch jumps past. */
#include "code.h"

#include "dataflow.h"
#include "decode/shader/instruction.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "scalar_operations.h"

constexpr size_t FIRST_READ_SIZE = 1024;
constexpr size_t ZERO_RUN_SIZE = 16;
constexpr uint32_t S_CODE_END = 0xBF9F0000;

static void free_code(struct shader_code *code)
{
    if (!code)
        return;
    free(code->bytes);
    free(code->instructions.items);
    pm4k_dataflow_free(code->dataflows[0]);
    pm4k_dataflow_free(code->dataflows[1]);
    free(code);
}

PM4K_DEFINE_CLEANUP(struct shader_code, free_code)

void pm4k_code_cache_clear(struct code_cache *cache)
{
    for (size_t i = 0; i < cache->codes.count; i++)
        free_code(cache->codes.items[i]);
    free((void *)cache->codes.items);
    free(cache->locations.items);
    free(cache->code_indices.entries);
    free(cache->location_indices.entries);
    free(cache->scratch);
    *cache = (struct code_cache){.generation = cache->generation, .budget = cache->budget};
}

/* Appends the instructions in the first `known_size` bytes of the scratch buffer to `code`. */
static bool scan_instructions(struct code_cache *cache, struct shader_code *code, size_t known_size)
{
    static const uint8_t zeros[ZERO_RUN_SIZE];
    int64_t last_target = 0;
    code->instructions.count = code->size = 0;
    code->status = CODE_TRUNCATED;
    code->scanned_size = (uint32_t)known_size;
    while (code->size + 4 <= known_size) {
        const uint8_t *bytes = cache->scratch + code->size;
        const size_t remaining_size = known_size - code->size;
        const bool is_zeros =
            remaining_size >= ZERO_RUN_SIZE && memcmp(bytes, zeros, ZERO_RUN_SIZE) == 0;
        if (is_zeros || (pm4k_load_le32(bytes) == S_CODE_END && last_target <= code->size)) {
            code->status = is_zeros && !code->size ? CODE_ZEROS : CODE_UNTERMINATED;
            code->scanned_size = code->size + (is_zeros ? ZERO_RUN_SIZE : 4);
            break;
        }
        struct instruction decoded;
        if (!pm4k_instruction_decode(cache->generation, bytes, remaining_size, &decoded)) {
            if (remaining_size < MAX_INSTRUCTION_SIZE)
                break;
            decoded = (struct instruction){
                .size = 4, .kind = INSTRUCTION_KIND_COUNT, .operation = UINT16_MAX};
        }
        if (!pm4k_vector_push(&code->instructions,
                              (struct code_instruction){code->size, decoded.branch_offset,
                                                        decoded.operation, decoded.size,
                                                        decoded.kind}))
            return false;
        const enum effect effect = pm4k_find_operation(cache->generation, decoded.operation).effect;
        if (decoded.kind == INSTRUCTION_BRANCH)
            last_target = pm4k_max(last_target, (int64_t)code->size + decoded.branch_offset);
        code->has_jump |= effect == EFFECT_JUMP;
        code->size += decoded.size;
        if (last_target < code->size &&
            (decoded.kind == INSTRUCTION_END || effect == EFFECT_JUMP || effect == EFFECT_BRANCH)) {
            code->status = CODE_COMPLETE;
            code->scanned_size = code->size;
            break;
        }
    }
    pm4k_budget_consume(&cache->budget, code->instructions.count * INSTRUCTION_STEP_COUNT);
    return true;
}

static uint64_t hash_dwords(const uint8_t *bytes, size_t size)
{
    uint64_t hash = size;
    for (size_t offset = 0; offset < size; offset += 4)
        hash = pm4k_hash_mix(hash + pm4k_load_le32(bytes + offset));
    return hash;
}

/* Returns the cached code with the same bytes as `*code`, or else moves `*code` into the cache. */
static struct shader_code *intern_code(struct code_cache *cache, struct shader_code **code)
{
    struct shader_code *candidate = *code;
    const size_t size = candidate->scanned_size;
    candidate->hash = hash_dwords(cache->scratch, candidate->size);
    uint32_t *index = pm4k_hash_map_insert(&cache->code_indices, candidate->hash, size);
    if (!index)
        return nullptr;
    if (*index != PM4K_HASH_MAP_UNSET &&
        memcmp(cache->codes.items[*index]->bytes, cache->scratch, size) == 0)
        return cache->codes.items[*index];
    candidate->bytes = malloc(size + 1);
    if (!candidate->bytes || !pm4k_vector_push(&cache->codes, candidate))
        return nullptr;
    memcpy(candidate->bytes, cache->scratch, size);
    *index = (uint32_t)cache->codes.count - 1;
    cache->byte_count += sizeof *candidate + size +
                         candidate->instructions.capacity * sizeof(struct code_instruction);
    return pm4k_steal_pointer(code);
}

static bool load_code(struct code_cache *cache, const struct pm4k_memory_view *view,
                      uint64_t address, struct shader_code **result)
{
    PM4K_CLEANUP(free_code) struct shader_code *code = nullptr;
    *result = nullptr;
    for (size_t size = FIRST_READ_SIZE;; size *= 4) {
        const size_t known_size =
            pm4k_memory_read(view->memory, &view->context, address, cache->scratch, size);
        if (known_size < 4)
            return true;
        code = code ? code : calloc(1, sizeof *code);
        if (!code || !scan_instructions(cache, code, known_size))
            return false;
        if (code->status == CODE_TRUNCATED && known_size == MAX_CODE_SIZE)
            code->status = CODE_UNTERMINATED;
        if (code->status != CODE_TRUNCATED || known_size < size)
            break;
    }
    *result = intern_code(cache, &code);
    return *result != nullptr;
}

static bool matches_memory(struct code_cache *cache, const struct pm4k_memory_view *view,
                           uint64_t address, const struct shader_code *code)
{
    const size_t size = code->scanned_size;
    pm4k_budget_consume(&cache->budget, size / 256);
    return pm4k_memory_read(view->memory, &view->context, address, cache->scratch,
                            size + (code->status == CODE_TRUNCATED)) == size &&
           memcmp(cache->scratch, code->bytes, size) == 0;
}

bool pm4k_code_cache_read(struct code_cache *cache, const struct pm4k_memory_view *view,
                          uint64_t address, struct shader_code **code)
{
    uint32_t *index = pm4k_hash_map_insert(&cache->location_indices, address, 0);
    if (index && *index == PM4K_HASH_MAP_UNSET &&
        pm4k_vector_push(&cache->locations, (struct code_location){})) {
        *index = (uint32_t)cache->locations.count - 1;
        cache->byte_count += 2 * (sizeof(struct code_location) + sizeof(struct pm4k_hash_entry));
    }
    cache->scratch = cache->scratch ? cache->scratch : malloc(MAX_CODE_SIZE);
    if (!index || *index == PM4K_HASH_MAP_UNSET || !cache->scratch)
        return false;
    struct code_location *location = &cache->locations.items[*index];
    *code = location->code;
    if (location->memory && location->memory == view->memory &&
        location->write_count == view->memory->write_count &&
        location->submission == view->context.submission && location->vmid == view->context.vmid)
        return true;
    if (!(*code && matches_memory(cache, view, address, *code)) &&
        !load_code(cache, view, address, code))
        return false;
    *location = (struct code_location){*code, view->memory, view->memory->write_count,
                                       view->context.submission, view->context.vmid};
    return true;
}
