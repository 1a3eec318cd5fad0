/* Rules for memory operands, waits and CP DMA. */
#include "events.h"
#include "rule.h"

#include <inttypes.h>

static inline void check_alignment(struct rule_context *context,
                                   const struct pm4k_packet_field *field, unsigned alignment,
                                   enum pm4k_severity severity, const char *cause)
{
    uint64_t address = field ? get_field_address(field, context->packet) : 0;
    if (address & (alignment - 1))
        REPORT(context, severity, field->word, "%s is 0x%" PRIx64 ", expected a multiple of %u\n%s",
               pm4k_name(field->field.name), address, alignment, cause);
}

static void expect_aligned(struct rule_context *context, const struct pm4k_packet_field *field,
                           unsigned alignment, const char *cause)
{
    check_alignment(context, field, alignment, PM4K_ERROR, cause);
}

/* Returns the number of bytes that a fence writes, which may be 0. */
static unsigned get_fence_size(const struct rule_context *context)
{
    enum { NONE, VALUE_64BIT = 2, SYSTEM_CLOCK = 4 };
    uint64_t data = get_field_value(context, FIELD_DATA_SEL, 1);
    return data == NONE ? 0 : data >= VALUE_64BIT && data <= SYSTEM_CLOCK ? 8 : 4;
}

static void check_data_addresses(struct rule_context *context, const struct pm4k_packet *packet)
{
    enum { ATOMIC_64BIT = 0x20 };
    unsigned alignment;
    if (pm4k_packet_has_opcode(packet, PM4K_COPY_DATA))
        alignment = get_field_value(context, FIELD_COUNT_SEL, 0) ? 8 : 4;
    else if (pm4k_packet_has_opcode(packet, PM4K_ATOMIC_MEM))
        alignment = get_field_value(context, FIELD_ATOMIC, 0) & ATOMIC_64BIT ? 8 : 4;
    else
        alignment = get_fence_size(context);
    unsigned cursor = 0;
    for (const struct pm4k_packet_field *field;
         alignment &&
         (field = get_next_field(context->fields, &context->fields->addresses, packet, &cursor));)
        expect_aligned(context, field, alignment,
                       alignment == 8 ? "64-bit data in a slot that was laid out for 32 bits"
                                      : "an offset in bytes was added where dwords were meant");
}

static const struct rule data_alignment = {
    .info = {"data-alignment", "a fence, copy or atomic is not aligned to its data",
             "RELEASE_MEM and the older fence packets, COPY_DATA and ATOMIC_MEM need an address "
             "that is a multiple of the size of their data, 4 or 8 bytes. The CP drops the low "
             "bits, and so accesses the adjacent value.",
             "PAL's gfx9CmdUtil.cpp and the kernel's gfx_v11_0.c assert it.", PM4K_ERROR, false,
             PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_RELEASE_MEM, PM4K_EVENT_WRITE_EOP, PM4K_EVENT_WRITE_EOS, PM4K_COPY_DATA,
                       PM4K_ATOMIC_MEM),
    .on_packet = check_data_addresses,
    .is_pure = true};

/* A ZPASS_DONE directly before a timestamp event only prevents a hang; its result is unused. */
static bool is_unread_sample(const struct rule_context *context, const struct pm4k_packet *packet)
{
    return context->possible_capabilities & PM4K_CAP_BUG_TIMESTAMP &&
           pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE) &&
           get_event_type(packet) == EVENT_ZPASS_DONE && context->next &&
           pm4k_packet_has_opcode(context->next, PM4K_RELEASE_MEM);
}

static void check_operand_addresses(struct rule_context *context, const struct pm4k_packet *packet)
{
    static const char cause[] = "an offset into the buffer was not rounded up";
    bool is_wide =
        (pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE) && !is_unread_sample(context, packet)) ||
        pm4k_packet_has_opcode(packet, PM4K_WAIT_REG_MEM64) ||
        pm4k_packet_has_opcode(packet, PM4K_EVENT_WRITE_ZPASS);
    /* Its low bits are INDEX, which has no value 3. */
    if (packet->op->write_encoding == PM4K_WRITES_LOAD_INDEX &&
        pm4k_bits(packet->words[1], 0, 2) != 3)
        return;
    unsigned cursor = 0;
    for (const struct pm4k_packet_field *field;
         (field = get_next_field(context->fields, &context->fields->addresses, packet, &cursor));)
        if (field->role != PM4K_ROLE_CALL_ADDRESS && (field->alignment || is_pm4_frame(context)))
            expect_aligned(context, field,
                           field->alignment ? field->alignment
                           : is_wide        ? 8
                                            : 4,
                           cause);
    expect_aligned(context, find_packet_field(context, FIELD_DATA_OFFSET), 4, cause);
}

/* The alignment of indices is their size, and drivers may set the type after the address, so the
 * address is checked at the draw. */
struct index_state {
    uint64_t type_epoch;     /* the epoch in which the type was set, plus 1 */
    uint32_t index_size;     /* in bytes; 0 before the first type */
    uint64_t unaligned_base; /* of the last INDEX_BASE, unless it is a multiple of 4 or reported */
    uint64_t base_epoch;
    struct pm4k_location location;
};

static void record_index_type(struct rule_context *context, uint32_t value, bool is_known)
{
    static const uint8_t index_sizes[] = {2, 4, 1, 2};
    struct index_state *index_state = context->state;
    index_state->index_size = index_sizes[pm4k_bits(value, 0, 2)];
    index_state->type_epoch = is_known ? context->epoch + 1 : 0;
}

/* Returns true if it reported the address. */
static bool check_index_address(struct rule_context *context, uint64_t address,
                                struct pm4k_location location)
{
    const struct index_state *index_state = context->state;
    const bool is_known = index_state->type_epoch == context->epoch + 1;
    const unsigned alignment =
        is_known || index_state->index_size == 1 ? index_state->index_size : 2;
    if (address % alignment)
        REPORT_AT(context, location, is_known && address % 2 ? PM4K_ERROR : PM4K_WARNING, alignment,
                  "INDEX_BASE is 0x%" PRIx64 ", expected a multiple of %u%s\n"
                  "the first index was added without the size of an index",
                  address, alignment, is_known ? "" : " unless the indices have 8 bits");
    return address % alignment != 0;
}

static void check_bound_indices(struct rule_context *context)
{
    struct index_state *index_state = context->state;
    const uint64_t address = index_state->unaligned_base;
    /* At the end, the last type may be that of a draw with its own address. */
    const bool is_type_valid = context->packet && index_state->base_epoch == context->epoch;
    if (address && (address % 2 || is_type_valid))
        if (check_index_address(context, address, index_state->location) || address % 2)
            index_state->unaligned_base = 0;
}

static void check_packet_alignment(struct rule_context *context, const struct pm4k_packet *packet)
{
    struct index_state *index_state = context->state;
    const struct pm4k_packet_field *base = find_packet_field(context, FIELD_INDEX_BASE);
    uint64_t unaligned_base =
        base && packet->words[base->word] % 4 ? get_field_address(base, packet) : 0;
    if (pm4k_packet_has_opcode(packet, PM4K_INDEX_TYPE)) {
        record_index_type(context, packet->words[1], true);
    } else if (!base) {
        check_operand_addresses(context, packet);
        if (packet->op->flags & PM4K_OP_BOUND_INDICES)
            check_bound_indices(context);
    } else if (!(packet->op->flags & PM4K_OP_DRAW)) {
        index_state->unaligned_base = unaligned_base;
        index_state->base_epoch = context->epoch;
        index_state->location = get_packet_location(packet);
    } else if (unaligned_base) {
        check_index_address(context, unaligned_base, get_packet_location(packet));
    }
}

static bool is_index_type(struct rule_context *, const struct pm4k_register *reg, uint32_t)
{
    return reg && pm4k_name_equals(reg->name, "VGT_INDEX_TYPE");
}

static void on_index_type_write(struct rule_context *context, const struct rule_write *write)
{
    record_index_type(context, write->value, write->is_known);
}

static const struct rule address_alignment = {
    .info = {"address-alignment", "a memory operand is not aligned",
             "WRITE_DATA, WAIT_REG_MEM, COND_EXEC, the LOAD packets and the arguments of indirect "
             "draws and dispatches need a multiple of 4 bytes. A sampling EVENT_WRITE and "
             "WAIT_REG_MEM64 need 8. An index buffer needs the size of an index; that is a warning "
             "for an even address, and while the index type is not known. "
             "SDMA's fences, writes, polls and dword "
             "fills need 4, its timestamps and page table entries 8, and its tiled surfaces 256.",
             "PAL's gfx9CmdUtil.cpp asserts each; the kernel's sdma_v*.c.", PM4K_ERROR, false,
             PM4K_HINT_NONE},
    .state_size = sizeof(struct index_state),
    .is_generic = true,
    .opcodes = OPCODES(
        PM4K_WRITE_DATA, PM4K_WAIT_REG_MEM, PM4K_WAIT_REG_MEM64, PM4K_COND_EXEC, PM4K_EVENT_WRITE,
        PM4K_SET_BASE, PM4K_INDEX_BASE, PM4K_INDEX_TYPE, PM4K_DRAW_INDEX_2, PM4K_DRAW_INDIRECT,
        PM4K_DRAW_INDEX_INDIRECT, PM4K_DRAW_INDIRECT_MULTI, PM4K_DRAW_INDEX_INDIRECT_MULTI,
        PM4K_DISPATCH_INDIRECT, PM4K_DISPATCH_INDIRECT_INTERLEAVED,
        PM4K_DISPATCH_MESH_INDIRECT_MULTI, PM4K_DISPATCH_TASKMESH_INDIRECT_MULTI_ACE,
        PM4K_LOAD_SH_REG, PM4K_LOAD_CONFIG_REG, PM4K_LOAD_CONTEXT_REG, PM4K_LOAD_UCONFIG_REG,
        PM4K_LOAD_SH_REG_INDEX, PM4K_LOAD_CONTEXT_REG_INDEX, PM4K_LOAD_UCONFIG_REG_INDEX,
        PM4K_DRAW_INDEX_OFFSET_2, PM4K_EVENT_WRITE_ZPASS),
    .on_packet = check_packet_alignment,
    .watches_register = is_index_type,
    .on_write = on_index_type_write,
    .on_end = check_bound_indices};

static void check_predicate_address(struct rule_context *context, const struct pm4k_packet *packet)
{
    /* By PRED_OP: none, the two kinds of query, a 64-bit and a 32-bit value. */
    static const uint8_t alignments[8] = {1, 16, 16, 8, 4, 1, 1, 1};
    const struct pm4k_packet_field *field = find_packet_field(context, FIELD_START_ADDR);
    unsigned alignment = alignments[get_field_value(context, FIELD_PRED_OP, 0) % 8];
    bool is_radv_alignment = alignment == 8 && field && get_field_address(field, packet) % 4 == 0;
    check_alignment(context, field, alignment, is_radv_alignment ? PM4K_WARNING : PM4K_ERROR,
                    "the alignment was chosen for another PRED_OP");
}

static const struct rule predicate_alignment = {
    .info = {"predicate-alignment", "SET_PREDICATION's address is not aligned",
             "The predicate must be at a multiple of 4 bytes if it is a 32-bit value, of 8 if it "
             "is a 64-bit value, and of 16 if it is the result of a query. A 64-bit value at a "
             "multiple of 4 is only a warning, since released versions of RADV put it there.",
             "PAL's gfx9CmdUtil.cpp asserts it.", PM4K_ERROR, false, PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_SET_PREDICATION),
    .on_packet = check_predicate_address};

enum { DMA_TO_NOWHERE = 2 };

static bool is_used(const struct rule_context *context, const struct pm4k_packet_field *field)
{
    if (!is_pm4_frame(context))
        return field->role && get_role_value(context, PM4K_ROLE_SIZE, 1);
    bool is_prefetch_target = field == find_packet_field(context, FIELD_DST_ADDR) &&
                              find_packet_field(context, FIELD_BYTE_COUNT) &&
                              get_field_value(context, FIELD_DST_SEL, 0) == DMA_TO_NOWHERE;
    return !is_prefetch_target && get_field_value(context, FIELD_BYTE_COUNT, 1) &&
           get_fence_size(context) && get_field_value(context, FIELD_PRED_OP, 1) &&
           get_field_value(context, FIELD_MAX_SIZE, 1);
}

static void check_null_addresses(struct rule_context *context, const struct pm4k_packet *packet)
{
    const struct field_index *index = context->fields;
    for (unsigned i = 0; i < index->addresses.count; i++) {
        const struct pm4k_packet_field *field = &index->fields[index->addresses.items[i]];
        if (field->word < packet->dword_count && packet->words[field->word] < 4 &&
            pm4k_packet_field_is_active(field, packet->words, packet->dword_count) &&
            !pm4k_packet_field_get_value(field, packet->words) && is_used(context, field))
            REPORT(context, PM4K_WARNING, field->word,
                   "%s is 0, expected the address of a buffer\n"
                   "the buffer was not allocated, or the address was never patched in",
                   pm4k_name(field->field.name));
    }
}

static const struct rule null_address = {
    .info = {"null-address", "a memory operand that will be used is zero",
             "Address 0 is not mapped in a user's address space, so the access faults. Operands "
             "that the packet does not use may be 0: those of a fence without data, a copy of no "
             "bytes, a prefetch's destination, a cleared predicate and an empty index buffer.",
             "PAL's gfx9CmdUtil.cpp asserts it.", PM4K_WARNING, false, PM4K_HINT_NONE},
    .opcodes =
        OPCODES(PM4K_WRITE_DATA, PM4K_COPY_DATA, PM4K_WAIT_REG_MEM, PM4K_WAIT_REG_MEM64,
                PM4K_COND_EXEC, PM4K_ATOMIC_MEM, PM4K_RELEASE_MEM, PM4K_EVENT_WRITE,
                PM4K_EVENT_WRITE_EOP, PM4K_EVENT_WRITE_EOS, PM4K_EVENT_WRITE_ZPASS, PM4K_DMA_DATA,
                PM4K_CP_DMA, PM4K_SET_PREDICATION, PM4K_INDIRECT_BUFFER, PM4K_DRAW_INDEX_2,
                PM4K_DRAW_INDIRECT_MULTI, PM4K_DRAW_INDEX_INDIRECT_MULTI, PM4K_DISPATCH_INDIRECT,
                PM4K_LOAD_SH_REG, PM4K_LOAD_CONFIG_REG, PM4K_LOAD_CONTEXT_REG,
                PM4K_LOAD_UCONFIG_REG, PM4K_LOAD_SH_REG_INDEX, PM4K_LOAD_CONTEXT_REG_INDEX),
    .is_generic = true,
    .on_packet = check_null_addresses,
    .is_pure = true};

/* The scheduler's packets have physical addresses and page table entries. */
static bool has_virtual_address(struct rule_context *context, const struct pm4k_opcode *op)
{
    return context->fields->addresses.count && !(op->flags & PM4K_OP_SCHEDULER);
}

static void check_canonical_addresses(struct rule_context *context,
                                      const struct pm4k_packet *packet)
{
    const struct field_index *index = context->fields;
    for (unsigned i = 0; i < index->addresses.count; i++) {
        const struct pm4k_packet_field *field = &index->fields[index->addresses.items[i]];
        if (field->high_width < 32 || field->high_word >= packet->dword_count)
            continue;
        const uint32_t high = packet->words[field->high_word];
        if (high > UINT16_MAX && high < 0xFFFF8000 && !field->shift &&
            pm4k_packet_field_is_active(field, packet->words, packet->dword_count) &&
            is_used(context, field))
            REPORT(context, PM4K_WARNING, field->word,
                   "%s is 0x%" PRIx64 ", expected bits 63:48 to be 0 or copies of bit 47\n"
                   "its halves are swapped, or it is uninitialised or a tagged pointer",
                   pm4k_name(field->field.name), pm4k_packet_field_get_value(field, packet->words));
    }
}

static const struct rule canonical_address = {
    .info = {"canonical-address", "a memory operand is outside the 48-bit address space",
             "A GPU address has 48 bits. Drivers leave the upper 16 bits 0, or extend the sign of "
             "bit 47 into them. The kernel maps no other address, so the operand does not point to "
             "the intended buffer.",
             "The address hole in the kernel's amdgpu_gmc.h.", PM4K_WARNING, false, PM4K_HINT_NONE},
    .is_generic = true,
    .accepts_opcode = has_virtual_address,
    .on_packet = check_canonical_addresses,
    .is_pure = true};

static bool is_wait(struct rule_context *, const struct pm4k_opcode *op)
{
    return op->flags & PM4K_OP_WAIT;
}

static void check_wait_condition(struct rule_context *context, const struct pm4k_packet *)
{
    enum { LESS = 1, EQUAL = 3, NOT_EQUAL, GREATER_EQUAL, GREATER, WRITE_WAIT_WRITE = 1 };
    static const char operators[8][3] = {"", "<", "<=", "==", "!=", ">=", ">"};
    uint64_t function = get_role_value(context, PM4K_ROLE_FUNCTION, 0);
    uint64_t reference = get_role_value(context, PM4K_ROLE_REFERENCE, 0);
    uint64_t mask = get_role_value(context, PM4K_ROLE_MASK, 0);
    bool is_impossible = (function == EQUAL && reference & ~mask) ||
                         (function == LESS && reference == 0) ||
                         (function == NOT_EQUAL && !mask && !reference) ||
                         (function == GREATER_EQUAL && reference > mask) ||
                         (function == GREATER && reference >= mask);
    /* In WRITE_WAIT_WRITE and an HDP flush, the reference is a value to write. */
    if (is_impossible && get_field_value(context, FIELD_OPERATION, 0) != WRITE_WAIT_WRITE &&
        !get_field_value(context, FIELD_HDP_FLUSH, 0))
        REPORT(context, PM4K_WARNING, function,
               "waits for (value & 0x%" PRIx64 ") %s 0x%" PRIx64 ", which no value satisfies\n"
               "the reference and the mask are swapped, or the function is wrong",
               mask, operators[function], reference);
}

static const struct rule endless_wait = {
    .info = {"endless-wait", "a wait can never pass",
             "WAIT_REG_MEM and SDMA's POLL_REGMEM mask the polled value and compare it, unsigned, "
             "with the reference. "
             "If no value can meet the condition, the queue waits until the kernel resets it.",
             "The comparison in AMD's packet tables.", PM4K_WARNING, false, PM4K_HINT_NONE},
    .is_generic = true,
    .accepts_opcode = is_wait,
    .on_packet = check_wait_condition,
    .is_pure = true};

static void check_cp_dma(struct rule_context *context, const struct pm4k_packet *)
{
    if (get_field_value(context, FIELD_BYTE_COUNT, 0) == 0)
        return;
    if (context->possible_capabilities & PM4K_CAP_NO_CP_DMA &&
        pm4k_rule_chip_has(context, PM4K_CAP_NO_CP_DMA))
        REPORT(context, PM4K_WARNING, 0,
               "uses CP DMA, which drivers avoid on %s\n"
               "a copy or clear that should be a compute shader",
               context->chip->name);
    else if (get_field_value(context, FIELD_DISABLE_WR_CONFIRM, 0) &&
             get_field_value(context, FIELD_DST_SEL, 0) != DMA_TO_NOWHERE &&
             get_field_value(context, FIELD_SRC_ADDR, 0) !=
                 get_field_value(context, FIELD_DST_ADDR, 1))
        REPORT(context, PM4K_WARNING, 1,
               "DISABLE_WR_CONFIRM is 1, expected 0 in a copy or clear\n"
               "the flag is for prefetches; a later wait may pass before the data has arrived");
}

static const struct rule cp_dma = {
    .info = {"cp-dma", "CP DMA does not confirm its writes, or is unsupported on the chip",
             "Without write confirmation, waiting for a copy or clear does not wait for its data. "
             "A prefetch writes nothing and may turn it off. A copy of no bytes is a common way "
             "to wait for earlier ones, and is never flagged. GC 9.4.3 should not use CP DMA.",
             "Mesa's ac_gpu_info.c; fixes in Mesa 21.1.0, 23.3.4 and 24.2.0.", PM4K_WARNING, false,
             PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_DMA_DATA, PM4K_CP_DMA),
    .on_packet = check_cp_dma,
    .is_pure = true};

const struct rule *const pm4k_operand_rules[] = {&data_alignment,
                                                 &address_alignment,
                                                 &predicate_alignment,
                                                 &null_address,
                                                 &canonical_address,
                                                 &endless_wait,
                                                 &cp_dma,
                                                 nullptr};
