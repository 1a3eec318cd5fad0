/* Reads the hung queue's registers in a devcoredump (the ip_print functions of the kernel's
 * gfx_v*.c and sdma_v*.c). */
#include "analysis.h"
#include "formats/base/bits.h"
#include "formats/model/capture.h"
#include "formats/model/pm4_header.h"
#include "formats/tables/engines.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct queue {
    const struct pm4k_capture *capture;
    char scope[64]; /* empty for the global registers, which precede the per-queue ones */
};

static bool is_register(const struct queue *queue, const struct pm4k_metadata *metadata,
                        const char *name)
{
    return metadata->kind == PM4K_METADATA_REGISTER && metadata->text &&
           strcmp(metadata->text, name) == 0 && pm4k_metadata_has_scope(metadata, queue->scope);
}

/* Returns the first occurrence: the kernel reads later ones with another queue selected. */
static const struct pm4k_metadata *find_register(const struct queue *queue, const char *name)
{
    for (size_t i = 0; i < queue->capture->metadata_count; i++)
        if (is_register(queue, &queue->capture->metadata[i], name))
            return &queue->capture->metadata[i];
    return nullptr;
}

static const struct pm4k_metadata *find_ib_register(const struct queue *queue, unsigned level,
                                                    const char *suffix)
{
    char name[32];
    snprintf(name, sizeof name, "CP_IB%u_%s", level, suffix);
    return find_register(queue, name);
}

static void init_ib(struct pm4k_hang_ib *ib, const struct pm4k_metadata *low,
                    const struct pm4k_metadata *high, const struct pm4k_metadata *size)
{
    if (!low || !high)
        return;
    ib->address = pm4k_address_truncate(high->value << 32 | (low->value & ~UINT64_C(3)));
    ib->dword_count = size ? pm4k_bits((uint32_t)size->value, 0, 20) : 0;
    ib->is_known = ib->address != 0;
}

static void read_headers(const struct queue *queue, const struct pm4k_gpu *gpu, const char *name,
                         struct pm4k_header_log *log)
{
    const struct pm4k_opcode *ops = pm4k_opcode_get_table(gpu->chip, PM4K_ENGINE_UNKNOWN);
    for (size_t i = 0; i < queue->capture->metadata_count && log->op_count < PM4K_HANG_MAX_HEADERS;
         i++) {
        const struct pm4k_metadata *metadata = &queue->capture->metadata[i];
        if (!is_register(queue, metadata, name))
            continue;
        const pm4k_dword header = (uint32_t)metadata->value;
        const struct pm4k_opcode *op = &ops[pm4k_header_get_opcode(header)];
        /* An entry that was never filled reads as 0xdefNdefN. */
        if (!pm4k_is_plausible_header(header) || !op->name_length)
            return;
        log->ops[log->op_count++] = op;
    }
}

static void read_graphics_ib(const struct queue *queue, unsigned level, struct pm4k_hang_ib *ib)
{
    const struct pm4k_metadata *remaining = find_ib_register(queue, level, "BUFSZ");
    init_ib(ib, find_ib_register(queue, level, "BASE_LO"),
            find_ib_register(queue, level, "BASE_HI"), find_ib_register(queue, level, "CMD_BUFSZ"));
    ib->has_progress = remaining && ib->dword_count && remaining->value <= ib->dword_count;
    ib->fetched_count = ib->has_progress ? ib->dword_count - (uint32_t)remaining->value : 0;
}

static bool read_pointers(const struct queue *queue, const char *prefix,
                          struct queue_registers *registers)
{
    char name[32];
    snprintf(name, sizeof name, "%s_RPTR", prefix);
    registers->rptr = find_register(queue, name);
    snprintf(name, sizeof name, "%s_WPTR", prefix);
    registers->wptr = find_register(queue, name);
    return registers->rptr;
}

/* The kernel reads the global registers with pipe 0 and queue 0 selected. From gfx10 on it also
 * prints some for each queue. `indices` is ME, pipe and queue. */
static void read_graphics(struct pm4k_hang *hang, const unsigned *indices,
                          struct queue_registers *registers)
{
    const struct queue global = {.capture = hang->capture};
    struct queue own = global;
    snprintf(own.scope, sizeof own.scope, "me %u, pipe %u, queue %u", indices[0], indices[1],
             indices[2]);
    const bool is_first = !indices[1] && !indices[2];
    const bool has_pointers =
        is_first ? read_pointers(&global, "CP_RB", registers) ||
                       read_pointers(&global, "CP_RB0", registers)
                 : indices[1] == 1 && !indices[2] && read_pointers(&global, "CP_RB1", registers);
    if (!has_pointers)
        read_pointers(&own, "CP_RB", registers);
    for (unsigned level = 1; level <= PM4K_COUNT(registers->ibs); level++) {
        const bool is_global = is_first && find_ib_register(&global, level, "BASE_LO");
        read_graphics_ib(is_global ? &global : &own, level, &registers->ibs[level - 1]);
    }
    const struct queue *logs =
        is_first && !find_register(&own, "CP_PFP_HEADER_DUMP") ? &global : &own;
    hang->headers[0].processor = "PFP";
    hang->headers[1].processor = "ME";
    read_headers(logs, &hang->capture->gpu, "CP_PFP_HEADER_DUMP", &hang->headers[0]);
    read_headers(logs, &hang->capture->gpu, "CP_ME_HEADER_DUMP", &hang->headers[1]);
}

/* `indices` is [XCC,] ME, pipe and queue. ME 1 is MEC 0. */
static void read_compute(struct pm4k_hang *hang, const unsigned *indices, size_t count,
                         struct queue_registers *registers)
{
    struct queue queue = {.capture = hang->capture};
    int length = count == 4 ? snprintf(queue.scope, sizeof queue.scope, "xcc %u, ", *indices++) : 0;
    snprintf(queue.scope + length, sizeof queue.scope - (size_t)length, "mec %u, pipe %u, queue %u",
             indices[0] - 1, indices[1], indices[2]);
    registers->rptr = find_register(&queue, "CP_HQD_PQ_RPTR");
    registers->wptr = find_register(&queue, "CP_HQD_PQ_WPTR_LO");
    struct pm4k_hang_ib *ib = &registers->ibs[0];
    const struct pm4k_metadata *position = find_register(&queue, "CP_HQD_IB_RPTR");
    init_ib(ib, find_register(&queue, "CP_HQD_IB_BASE_ADDR"),
            find_register(&queue, "CP_HQD_IB_BASE_ADDR_HI"),
            find_register(&queue, "CP_HQD_IB_CONTROL"));
    /* The size in CP_HQD_IB_CONTROL counts down while CP_HQD_IB_RPTR counts up. */
    ib->has_progress = position != nullptr;
    ib->fetched_count = position ? pm4k_bits((uint32_t)position->value, 0, 20) : 0;
    ib->dword_count += ib->fetched_count;
    const struct pm4k_metadata *vmid = find_register(&queue, "CP_HQD_VMID");
    registers->vmid = vmid ? (uint8_t)pm4k_bits((uint32_t)vmid->value, 8, 4) : 0;
    hang->headers[0].processor = "MEC";
    read_headers(&queue, &hang->capture->gpu,
                 indices[0] == 2 ? "CP_MEC_ME2_HEADER_DUMP" : "CP_MEC_ME1_HEADER_DUMP",
                 &hang->headers[0]);
}

/* Every instance prints the names of instance 0, whose prefix differs between versions. */
static const struct pm4k_metadata *find_sdma_register(const struct queue *queue, bool is_page_ring,
                                                      const char *suffix)
{
    static const char prefixes[][20] = {"SDMA0_PAGE",   "SDMA_PAGE", "SDMA0_GFX",
                                        "SDMA0_QUEUE0", "SDMA_GFX",  "SDMA0_SDMA_QUEUE0"};
    const struct pm4k_metadata *found = nullptr;
    for (size_t i = is_page_ring ? 0 : 2; !found && i < (is_page_ring ? 2 : PM4K_COUNT(prefixes));
         i++) {
        char name[48];
        snprintf(name, sizeof name, "%s_%s", prefixes[i], suffix);
        found = find_register(queue, name);
    }
    return found;
}

/* `indices` is the instance, or on MI300 the I/O die and one of its four instances. */
static void read_sdma(const struct pm4k_hang *hang, const unsigned *indices, size_t count,
                      struct queue_registers *registers)
{
    const bool is_page_ring = *hang->ring_name == 'p';
    struct queue queue = {.capture = hang->capture};
    snprintf(queue.scope, sizeof queue.scope, "sdma %u",
             count > 1 ? 4 * indices[0] + indices[1] : indices[0]);
    registers->rptr = find_sdma_register(&queue, is_page_ring, "RB_RPTR");
    registers->wptr = find_sdma_register(&queue, is_page_ring, "RB_WPTR");
    registers->pointer_shift = 2;
    struct pm4k_hang_ib *ib = &registers->ibs[0];
    const struct pm4k_metadata *offset = find_sdma_register(&queue, is_page_ring, "IB_OFFSET");
    init_ib(ib, find_sdma_register(&queue, is_page_ring, "IB_BASE_LO"),
            find_sdma_register(&queue, is_page_ring, "IB_BASE_HI"), nullptr);
    ib->has_progress = offset != nullptr;
    ib->fetched_count = offset ? pm4k_bits((uint32_t)offset->value, 2, 20) : 0;
}

/* Parses the numbers of a ring name such as "comp_1.2.0" or "sdma1", and returns their count. */
static size_t parse_ring_indices(const char *name, unsigned indices[4])
{
    size_t count = 0;
    for (name += strcspn(name, "0123456789"); count < 4 && *name >= '0' && *name <= '9';) {
        char *end;
        indices[count++] = (uint8_t)strtoul(name, &end, 10);
        name = end + (*end == '.');
    }
    return count;
}

void pm4k_hang_read_registers(struct pm4k_hang *hang, struct queue_registers *registers)
{
    const char *name = hang->ring_name ? hang->ring_name : "gfx";
    unsigned indices[4] = {};
    size_t count = parse_ring_indices(name, indices);
    *registers = (struct queue_registers){};
    if (strncmp(name, "gfx", 3) == 0)
        read_graphics(hang, indices, registers);
    else if (strncmp(name, "comp_", 5) == 0 && count >= 3)
        read_compute(hang, indices, count, registers);
    else if (pm4k_engine_find_by_ring_name(name) == PM4K_ENGINE_SDMA)
        read_sdma(hang, indices, count, registers);
    /* The kernel copies these software rings into the "gfx" ring, so the CP's pointers are not
     * offsets in them (amdgpu_ring_mux.c). */
    if (strcmp(name, "gfx_low") == 0 || strcmp(name, "gfx_high") == 0)
        registers->rptr = registers->wptr = nullptr;
}
