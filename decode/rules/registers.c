/* Rules for the registers that a packet addresses. */
#include "formats/base/bits.h"
#include "formats/base/text.h"
#include "formats/model/counters/mux.h"
#include "formats/tables/fields.h"
#include "formats/tables/perfmon.h"
#include "rule.h"

#include <pm4kit/source.h>

#include <stdio.h>

enum { CONFIG_BASE = 0x2000, CONFIG_END = 0x2C00, CONTEXT_BASE = 0xA000, UCONFIG_BASE = 0xC000 };

/* Searches all candidate chips. */
static const struct pm4k_register *find_register(const struct rule_context *context,
                                                 uint32_t address)
{
    const struct pm4k_register *reg = nullptr;
    for (size_t i = 0; !reg && i < context->candidate_count; i++)
        reg = pm4k_register_find_by_address(context->candidate_chips[i], address);
    return reg;
}

/* Tries the common offset errors, and describes the register that was probably intended. */
static const char *get_range_cause(const struct rule_context *context, uint32_t offset,
                                   char text[192])
{
    const struct pm4k_opcode *op = context->packet->op;
    const struct {
        uint32_t address;
        bool is_inside;
        const char *explanation;
    } candidates[] = {
        {op->register_base + offset, false, "is outside this packet's space"},
        {offset, true, "was intended, but the space's base was not subtracted"},
        {op->register_base + offset / 4, true, "was intended, but the offset is in bytes"},
        {(op->register_base + offset) & UINT16_MAX, false, "is outside this packet's space"}};
    for (size_t i = 0; i < PM4K_COUNT(candidates); i++) {
        uint32_t address = candidates[i].address;
        bool is_inside = address >= op->register_base && address <= op->register_last;
        const struct pm4k_register *reg = find_register(context, address);
        if (reg && reg->address == address && is_inside == candidates[i].is_inside) {
            snprintf(text, 192, ": %s (0x%x) %s", pm4k_name(reg->name), address,
                     candidates[i].explanation);
            return text;
        }
    }
    return "";
}

/* The message names the intended register, because scripts may not show the cause. */
static void report_offset(struct rule_context *context, uint32_t offset)
{
    const struct pm4k_opcode *op = context->packet->op;
    char text[192];
    REPORT(context, PM4K_ERROR, offset,
           "register offset is 0x%x, expected at most 0x%x%s\n"
           "the offset was computed for a register of another space, or from a wrong base",
           offset, op->register_last - op->register_base, get_range_cause(context, offset, text));
    context->is_packet_invalid = true;
}

static void report_range(struct rule_context *context, uint32_t offset, uint32_t count)
{
    const struct pm4k_opcode *op = context->packet->op;
    /* PAL extends the config space above the shader registers. */
    if (op->register_base == CONFIG_BASE && offset >= 0x1000 && offset + (uint64_t)count <= 0x8000)
        return;
    if (offset > (uint32_t)(op->register_last - op->register_base)) {
        report_offset(context, offset);
        return;
    }
    REPORT(context, PM4K_ERROR, UINT64_C(1) << 32 | offset,
           "%u registers from 0x%x end at 0x%x, but the space ends at 0x%x\n"
           "its count is too large",
           count, op->register_base + offset, op->register_base + offset + count - 1,
           op->register_last);
    context->is_packet_invalid = true;
}

static inline void check_range(struct rule_context *context, uint32_t offset, uint32_t count)
{
    const struct pm4k_opcode *op = context->packet->op;
    if ((uint64_t)op->register_base + offset + count > op->register_last + 1U)
        report_range(context, offset, count);
}

static bool has_register_space(struct rule_context *, const struct pm4k_opcode *op)
{
    return op->register_base != 0;
}

static void check_run_range(struct rule_context *context, const struct pm4k_packet *packet)
{
    /* INDEX 1 lets compute queues put a VMID_SHIFT in bits 27:23. */
    uint32_t word = packet->words[1];
    uint32_t reserved = word >> 28 == 1 && packet->op->register_base < CONTEXT_BASE ? 7 : 12;
    if (pm4k_bits(word, 16, reserved))
        report_offset(context, word);
    else
        check_range(context, word & UINT16_MAX, packet->dword_count - 2);
}

/* Checks the high bits of offsets, which pm4k_next_writes discards. */
static void check_offset_bits(struct rule_context *context, const struct pm4k_packet *packet)
{
    uint8_t encoding = packet->op->write_encoding;
    uint32_t end = encoding == PM4K_WRITES_LOAD     ? packet->dword_count
                   : encoding == PM4K_WRITES_MODIFY ? 2
                                                    : 4;
    for (uint32_t word = encoding == PM4K_WRITES_MODIFY ? 1 : 3; word < end; word += 2)
        if (!context->is_packet_invalid && pm4k_bits(packet->words[word], 16, 12))
            report_offset(context, packet->words[word]);
}

static void check_register_ranges(struct rule_context *context, const struct pm4k_packet *packet)
{
    const struct pm4k_opcode *op = packet->op;
    struct pm4k_writes writes;
    if (op->write_encoding == PM4K_WRITES_RUN) {
        check_run_range(context, packet);
    } else if (op->write_encoding == PM4K_WRITES_PAIRS) {
        for (uint32_t word = 1; word < packet->dword_count && !context->is_packet_invalid;
             word += 2)
            check_range(context, packet->words[word], 1);
    } else if (op->write_encoding == PM4K_WRITES_PACKED) {
        for (uint32_t word = 2; word < packet->dword_count && !context->is_packet_invalid;
             word += 3) {
            check_range(context, pm4k_bits(packet->words[word], 0, 16), 1);
            if (!context->is_packet_invalid)
                check_range(context, pm4k_bits(packet->words[word], 16, 16), 1);
        }
    } else {
        check_offset_bits(context, packet);
        for (uint32_t cursor = 0;
             !context->is_packet_invalid && pm4k_next_writes(packet, &cursor, &writes);)
            check_range(context, writes.address - op->register_base, writes.count);
    }
}

static const struct rule register_range = {
    .info = {"register-range", "a SET or LOAD packet reaches outside its register space",
             "Each of these packets adds a 16-bit offset to the base of one space: config, shader, "
             "context or user-config. A register elsewhere cannot be reached, and subtracting the "
             "base from its address gives a negative offset. The finding names the register that "
             "was probably intended. Use the packet of its own space, or COPY_DATA, which takes a "
             "full address.",
             "Mesa's ac_cmdbuf.h and PAL assert it. aqlprofile's own test logs contain this error.",
             PM4K_ERROR, false, PM4K_HINT_NONE},
    .accepts_opcode = has_register_space,
    .on_packet = check_register_ranges,
    .ignores_values = true};

static bool is_unknown_register(struct rule_context *context, const struct pm4k_register *reg,
                                uint32_t address)
{
    return !reg && !find_register(context, address);
}

static void check_unknown_register_write(struct rule_context *context,
                                         const struct rule_write *write)
{
    if (context->packet->op->register_base && !write->is_inner)
        REPORT_AT(context, get_packet_location(context->packet), PM4K_WARNING, 0,
                  "%s has no register at 0x%x\n"
                  "a register of another generation or a gap in the public headers; many of "
                  "these mean that the chip is wrong",
                  context->chip->name, write->address);
}

static const struct rule unknown_register = {
    .info = {"unknown-register", "a SET packet writes where the chip has no register",
             "All such writes are merged into one finding. Drivers often write a run across unused "
             "addresses to save a header, so only the ends of a run count. The public headers lack "
             "a few registers that drivers use.",
             "The kernel's register headers and Mesa's tables.", PM4K_WARNING, false,
             PM4K_HINT_NONE},
    .watches_register = is_unknown_register,
    .on_write = check_unknown_register_write};

static bool has_undefined_bits(struct rule_context *, const struct pm4k_register *reg, uint32_t)
{
    return reg && ~pm4k_register_get_defined_bits(reg);
}

static void check_undefined_bits(struct rule_context *context, const struct rule_write *write)
{
    uint32_t bits = write->value & ~pm4k_register_get_defined_bits(write->reg);
    if (bits)
        REPORT(context, PM4K_WARNING, write->address,
               "%s is 0x%08x, but its bits 0x%08x belong to no field\n"
               "a value that overflows its field, or a field of another generation",
               pm4k_name(write->reg->name), write->value, bits);
}

static const struct rule register_bits = {
    .info = {"register-bits", "a value has bits outside the register's fields",
             "This can show a value that overflows its field. It is off unless enabled, because "
             "working drivers write sign-extended addresses into narrow registers and the public "
             "headers lack some fields.",
             "The kernel's *_sh_mask.h headers.", PM4K_WARNING, true, PM4K_HINT_NONE},
    .watches_register = has_undefined_bits,
    .on_write = check_undefined_bits};

static bool is_config_privileged(struct rule_context *context)
{
    return pm4k_rule_chip_excludes(context, PM4K_CAP_OPEN_CONFIG);
}

static void check_config_packet(struct rule_context *context, const struct pm4k_packet *packet)
{
    char scratch[24];
    uint32_t address = CONFIG_BASE + (packet->words[1] & UINT16_MAX);
    /* The kernel uses this packet only for a GDS register above the config space. */
    if (address < CONFIG_END ? !context->frame->is_ring : pm4k_rule_is_in_user_ib(context))
        REPORT(context, PM4K_WARNING, address,
               "writes %s, but config registers are privileged on %s\n"
               "code for gfx6; use the user-config register, or COPY_DATA to PERFCOUNTERS",
               pm4k_rule_get_register_name(context, address, scratch), context->chip->name);
}

static bool is_privileged(struct rule_context *, const struct pm4k_register *reg, uint32_t address)
{
    return reg && address >= CONFIG_BASE && address < CONFIG_END &&
           (pm4k_name_equals(reg->name, "SPI_CONFIG_CNTL") ||
            pm4k_glob_matches("SQ_THREAD_TRACE_*", pm4k_name(reg->name)));
}

static void check_privileged_write(struct rule_context *context, const struct rule_write *write)
{
    enum { TO_PERFCOUNTERS = 4 };
    if (!context->packet->op->register_base &&
        get_field_value(context, FIELD_DST_SEL, 0) != TO_PERFCOUNTERS &&
        pm4k_rule_is_in_user_ib(context))
        REPORT(context, PM4K_WARNING, write->address,
               "writes %s, which is privileged on %s, as an ordinary register\n"
               "it needs COPY_DATA with DST_SEL PERFCOUNTERS",
               pm4k_name(write->reg->name), context->chip->name);
}

static const struct rule privileged_register = {
    .info = {"privileged-register", "a user's IB writes a privileged register",
             "From gfx7 on, a user's write to a config register raises an illegal-register "
             "interrupt. The few that drivers need, such as SPI_CONFIG_CNTL and the thread-trace "
             "registers of gfx10, go through COPY_DATA with the PERFCOUNTERS destination. No full "
             "list is public, so only SET_CONFIG_REG and those registers are checked.",
             "Mesa's ac_pm4.c; PAL's gfx9CmdStream.cpp.", PM4K_WARNING, false, PM4K_HINT_NONE},
    .begin = is_config_privileged,
    .opcodes = OPCODES(PM4K_SET_CONFIG_REG),
    .on_packet = check_config_packet,
    .watches_register = is_privileged,
    .on_write = check_privileged_write};

/* The register that each INDEX of the user-config packets denotes. */
static const char indexed_names[][2][28] = {{""},
                                            {"VGT_PRIMITIVE_TYPE"},
                                            {"VGT_INDEX_TYPE"},
                                            {"VGT_NUM_INSTANCES"},
                                            {"IA_MULTI_VGT_PARAM", "IA_MULTI_VGT_PARAM_PIPED"}};

static bool find_indexed_registers(struct rule_context *context)
{
    uint32_t *addresses = context->state;
    for (size_t index = 1; index < PM4K_COUNT(indexed_names); index++)
        for (size_t i = 0; i < 2 && addresses[index] < UCONFIG_BASE; i++)
            addresses[index] = pm4k_rule_find_register_address(context, indexed_names[index][i]);
    return true;
}

static bool sets_uconfig_run(struct rule_context *, const struct pm4k_opcode *op)
{
    return op->write_encoding == PM4K_WRITES_RUN && op->register_base == UCONFIG_BASE;
}

static void check_indexed_write(struct rule_context *context, const struct pm4k_packet *packet)
{
    const uint32_t *addresses = context->state;
    uint32_t index = packet->words[1] >> 28;
    uint32_t address = UCONFIG_BASE + (packet->words[1] & UINT16_MAX);
    char scratch[24];
    if (index == 0 || pm4k_bits(packet->words[1], 16, 12))
        return;
    if (index >= PM4K_COUNT(indexed_names) || addresses[index] != address)
        REPORT(context, PM4K_WARNING, address << 4 | index,
               "INDEX %u is for %s, but the register is %s\n"
               "the index of another register was carried over",
               index, index < PM4K_COUNT(indexed_names) ? indexed_names[index][0] : "no register",
               pm4k_rule_get_register_name(context, address, scratch));
    else if (packet->dword_count > 3)
        REPORT(context, PM4K_WARNING, index,
               "writes %u registers with INDEX %u, expected only %s\n"
               "adjacent writes were merged across an index",
               packet->dword_count - 2, index, indexed_names[index][0]);
}

static const struct rule register_index = {
    .info = {"register-index", "the INDEX of a user-config write does not fit its register",
             "A non-zero INDEX tells the firmware to treat one particular register specially: 1 "
             "the primitive type, 2 the index type, 3 the number of instances, 4 "
             "IA_MULTI_VGT_PARAM. Such a packet should write that register and no other.",
             "PAL's gfx9CmdUtil.cpp; Mesa 22.3.7 fixed packets merged across indexes.",
             PM4K_WARNING, false, PM4K_HINT_NONE},
    .state_size = PM4K_COUNT(indexed_names) * sizeof(uint32_t),
    .begin = find_indexed_registers,
    .accepts_opcode = sets_uconfig_run,
    .on_packet = check_indexed_write,
    .ignores_values = true};

static void check_missing_base(struct rule_context *context, const struct pm4k_packet_field *field,
                               uint32_t address)
{
    static const uint32_t bases[] = {UCONFIG_BASE, CONTEXT_BASE};
    for (size_t i = 0; i < PM4K_COUNT(bases) && address + bases[i] <= UINT16_MAX; i++) {
        const struct pm4k_register *intended = find_register(context, address + bases[i]);
        if (intended) {
            REPORT(context, PM4K_WARNING, address,
                   "%s is 0x%x, which is not a register; %s is 0x%x\n"
                   "an offset was used without its base, 0x%x",
                   pm4k_name(field->field.name), address, pm4k_name(intended->name),
                   intended->address, bases[i]);
            return;
        }
    }
}

static void check_register_operands(struct rule_context *context, const struct pm4k_packet *packet)
{
    unsigned cursor = 0;
    for (const struct pm4k_packet_field *field;
         (field = get_next_field(context->fields, &context->fields->registers, packet, &cursor));) {
        uint32_t address = packet->words[field->word];
        if (address >= PM4K_REGISTER_LIMIT) {
            if (pm4k_rule_chip_excludes(context, PM4K_CAP_WIDE_OPERANDS))
                REPORT(context, PM4K_WARNING, address,
                       "%s is 0x%x, expected a register address of 18 bits\n"
                       "a byte address, or a memory address with the selector for a register",
                       pm4k_name(field->field.name), address);
        } else if (!context->frame->is_ring && !find_register(context, address)) {
            /* Rings also access registers of other IP blocks, most of which are not in the
             * tables. */
            check_missing_base(context, field, address);
        }
    }
}

static const struct rule register_operand = {
    .info = {"register-operand", "a register operand is too wide or lacks its base",
             "COPY_DATA, WRITE_DATA and WAIT_REG_MEM expect a register's full dword address, "
             "whereas SET packets expect an offset. An operand that is not a register, but becomes "
             "one when a base is added, was probably such an offset. Addresses have 18 bits, "
             "except on GC 9.4.3 and gfx12.",
             "PAL's gfx9CmdUtil.cpp; aqlprofile's own test logs contain such a wait.", PM4K_WARNING,
             false, PM4K_HINT_NONE},
    .opcodes = OPCODES(PM4K_COPY_DATA, PM4K_WRITE_DATA, PM4K_WAIT_REG_MEM, PM4K_WAIT_REG_MEM64),
    .on_packet = check_register_operands};

static bool is_grbm_index(struct rule_context *context, const struct pm4k_register *reg,
                          uint32_t address)
{
    return reg && address == context->chip->grbm_gfx_index;
}

static bool is_index_or_control(struct rule_context *context, const struct pm4k_register *reg,
                                uint32_t address)
{
    return reg && (address == context->chip->grbm_gfx_index ||
                   address == pm4k_chip_get_perfmon(context->chip)->registers.perfmon_cntl);
}

struct index_state {
    uint64_t epoch; /* of the last write */
    uint32_t value;
    bool is_unicast;
    bool starts_counters; /* the current stream does, so their workload follows it */
    struct pm4k_location location;
};

static void record_grbm_index(struct rule_context *context, const struct rule_write *write)
{
    constexpr uint32_t START_PMC = 1;
    constexpr uint32_t START_SPM = 1 << 4;
    struct index_state *index_state = context->state;
    if (write->address != context->chip->grbm_gfx_index) {
        index_state->starts_counters = write->value && !(write->value & ~(START_PMC | START_SPM));
        return;
    }
    index_state->epoch = context->epoch;
    index_state->value = write->value;
    index_state->is_unicast = write->is_known && write->value < PM4K_INDEX_ALL;
    index_state->location = get_packet_location(context->packet);
}

static void report_unicast(struct rule_context *context, struct pm4k_location location,
                           const char *when)
{
    struct index_state *index_state = context->state;
    if (index_state->is_unicast && index_state->epoch == context->epoch)
        REPORT_AT(context, location, PM4K_WARNING,
                  (uint64_t)index_state->value << 1 | !context->packet,
                  "GRBM_GFX_INDEX is 0x%08x %s, expected bits 31:29 set\n"
                  "broadcast was not restored after the write at %d:%llu",
                  index_state->value, when, (int)index_state->location.unit,
                  (unsigned long long)index_state->location.position);
}

static void check_broadcast_at_action(struct rule_context *context,
                                      const struct pm4k_packet *packet)
{
    if (packet->grbm_index < PM4K_INDEX_ALL)
        report_unicast(context, get_packet_location(packet), "here");
}

static void check_broadcast_at_end(struct rule_context *context)
{
    struct index_state *index_state = context->state;
    report_unicast(context, index_state->location, "from here to the end");
}

static void check_broadcast_at_return(struct rule_context *context)
{
    const struct frame *frame = context->frame;
    struct index_state *index_state = context->state;
    const bool is_root_stream = !frame->is_called && frame->buffer->kind == PM4K_BUFFER_STREAM;
    const bool precedes_workload = is_root_stream && index_state->starts_counters;
    index_state->starts_counters &= !is_root_stream;
    if (precedes_workload || (frame->is_submitted && frame->is_called && frame->depth == 1 &&
                              frame->level == 1 && !frame->has_chain)) {
        check_broadcast_at_end(context);
        index_state->is_unicast = false;
    }
}

static const struct rule broadcast_off = {
    .info = {"broadcast-off", "GRBM_GFX_INDEX does not broadcast at a draw, a dispatch or the end",
             "While GRBM_GFX_INDEX selects one shader engine, array or instance, register writes "
             "reach only that unit. If it is not restored, the state of later draws and "
             "dispatches, including those of the next program, reaches only part of the chip. The "
             "end of a stream that starts counters is treated as a dispatch. "
             "Write 0xE0000000 after each step that selects a unit.",
             "PAL's gfx9PerfExperiment.cpp restores it after every such step.", PM4K_WARNING, false,
             PM4K_HINT_NONE},
    .state_size = sizeof(struct index_state),
    .watches_register = is_index_or_control,
    .on_write = record_grbm_index,
    .on_action = check_broadcast_at_action,
    .on_leave = check_broadcast_at_return,
    .on_end = check_broadcast_at_end};

struct unit_limits {
    int se;
    int sa;
    int instance;
};

/* For blocks in a WGP, the instance byte includes the WGP number. */
static int get_instance_limit(const struct pm4k_chip *chip)
{
    const struct pm4k_perfmon *perfmon = pm4k_chip_get_perfmon(chip);
    int array_count = chip->topology.se_per_xcc * chip->topology.sa_per_se;
    struct pm4k_unit last = {.wgp = (int16_t)((chip->topology.cu_count / 2 - 1) / array_count),
                             .instance = 3};
    int limit = 0;
    for (size_t i = 0; i < perfmon->block_count; i++) {
        const struct pm4k_block *block = &pm4k_perfmon_get_blocks(perfmon)[i];
        limit = pm4k_max(limit, block->instance_count);
        for (int is_legacy = 0;
             block->flags & PM4K_BLOCK_SHADER && chip->generation >= PM4K_GFX10 && is_legacy < 2;
             is_legacy++) {
            const struct pm4k_addressing addressing = {chip, PM4K_KIND_SPM, is_legacy, 0};
            limit = pm4k_max(limit, (int)pm4k_unit_encode_grbm_index(addressing, block, last) + 1);
        }
    }
    return limit;
}

static bool find_limits(struct rule_context *context)
{
    /* The tables omit some blocks, so allow the largest L2 channel count. */
    struct unit_limits limits = {.instance = 32};
    for (size_t i = 0; i < pm4k_chip_get_count(); i++) {
        const struct pm4k_chip *chip = pm4k_chip_get(i);
        if (context->capture->gpu.candidate_chips & chip->members) {
            limits.se = pm4k_max(limits.se, chip->topology.se_per_xcc);
            limits.sa = pm4k_max(limits.sa, chip->topology.sa_per_se);
            limits.instance = pm4k_max(limits.instance, get_instance_limit(chip));
        }
    }
    *(struct unit_limits *)context->state = limits;
    return limits.se > 0;
}

static void check_unit(struct rule_context *context, const char *unit, int number, int limit)
{
    if (number >= limit)
        REPORT(context, PM4K_WARNING, (unsigned)unit[1] << 8 | (unsigned)number,
               "GRBM_GFX_INDEX selects %s %d, expected at most %d on %s\n"
               "a loop iterates over the units of a larger chip",
               unit, number, limit - 1, context->chip->name);
}

static void check_indexed_units(struct rule_context *context, const struct rule_write *write)
{
    const struct unit_limits *limits = context->state;
    struct pm4k_grbm_target target =
        pm4k_grbm_index_decode(write->is_known ? write->value : PM4K_INDEX_ALL);
    check_unit(context, "SE", target.se, limits->se);
    check_unit(context, "SA", target.sa, limits->sa);
    check_unit(context, "instance", target.instance, limits->instance);
}

static const struct rule absent_unit = {
    .info = {"absent-unit", "GRBM_GFX_INDEX selects a unit that the chip lacks",
             "A write to a shader engine (SE), shader array (SA) or instance that does not exist "
             "is lost, and a read returns no count of it. The limits are those of the full chip, "
             "so a unit that is fused off in one part is not detected.",
             "The chip and counter block tables; PAL's gfx9PerfExperiment.cpp.", PM4K_WARNING,
             false, PM4K_HINT_NONE},
    .state_size = sizeof(struct unit_limits),
    .begin = find_limits,
    .watches_register = is_grbm_index,
    .on_write = check_indexed_units};

const struct rule *const pm4k_register_rules[] = {
    &register_range,      &unknown_register, &register_bits,
    &privileged_register, &register_index,   &register_operand,
    &broadcast_off,       &absent_unit,      nullptr};
