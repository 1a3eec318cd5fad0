/* Reads the counts, the index buffer and the indirect commands of a draw or dispatch. */
#include "formats/base/bits.h"
#include "formats/model/roles.h"
#include "inspector.h"

enum argument_field : uint8_t {
    INDEX_COUNT,
    INDEX_BASE,
    INDEX_OFFSET,
    INDEX_TYPE,
    INDEX_BUFFER_SIZE,
    MAX_SIZE,
    NUM_INSTANCES,
    INSTANCE_COUNT,
    DIM_X,
    DIM_Y,
    DIM_Z,
    DATA_OFFSET,
    ADDRESS,
    COUNT,
    COUNT_ADDR,
    STRIDE
};

static const char field_names[ARGUMENT_FIELD_COUNT][20] = {
    "INDEX_COUNT", "INDEX_BASE",    "INDEX_OFFSET",   "INDEX_TYPE", "INDEX_BUFFER_SIZE",
    "MAX_SIZE",    "NUM_INSTANCES", "INSTANCE_COUNT", "DIM_X",      "DIM_Y",
    "DIM_Z",       "DATA_OFFSET",   "ADDRESS",        "COUNT",      "COUNT_ADDR",
    "STRIDE"};

/* Bits of COMPUTE_DISPATCH_INITIATOR */
constexpr uint32_t FORCE_START_AT_000 = 1 << 2;
constexpr uint32_t USE_THREAD_DIMENSIONS = 1 << 5;

constexpr unsigned INDIRECT_BASE_SLOT = PM4K_SLOT_SET_BASE + 2; /* BASE_INDEX 1 */

void pm4k_inspector_init_arguments(struct draw_inspector *inspector)
{
    const struct pm4k_chip *chip = inspector->chip;
    struct argument_registers *registers = &inspector->arguments;
    registers->index_type = pm4k_find_register_field(chip, "INDEX_TYPE", "VGT_INDEX_TYPE");
    registers->instance_count = pm4k_find_register_field(chip, nullptr, "VGT_NUM_INSTANCES");
    for (int i = 0; i < 3; i++) {
        registers->group_size[i] =
            pm4k_find_register_field(chip, "NUM_THREAD_FULL", "COMPUTE_NUM_THREAD_%c", 'X' + i);
        registers->first_group[i] =
            pm4k_find_register_field(chip, nullptr, "COMPUTE_START_%c", 'X' + i);
    }
}

[[gnu::noinline]] static void index_fields(struct opcode_fields *index,
                                           const struct pm4k_opcode *op)
{
    *index = (struct opcode_fields){.op = op};
    for (size_t i = 0; i < op->field_count; i++) {
        const struct pm4k_packet_field *field = &pm4k_opcode_get_fields(op)[i];
        const char *name = pm4k_name(field->field.name);
        for (size_t id = 0; id < ARGUMENT_FIELD_COUNT; id++)
            if (strcmp(strcmp(name, "ADDR") == 0 ? "ADDRESS" : name, field_names[id]) == 0)
                index->fields[id] = field;
    }
}

/* Returns null unless the packet, which may be an unset slot, has the field. */
static inline const struct pm4k_packet_field *find_argument(struct draw_inspector *inspector,
                                                            const struct pm4k_packet *packet,
                                                            enum argument_field id)
{
    if (!packet->words || packet->op->code >= PM4K_TYPE2)
        return nullptr;
    struct opcode_fields *index = &inspector->arguments.opcodes[packet->op->code];
    if (index->op != packet->op)
        index_fields(index, packet->op);
    const struct pm4k_packet_field *field = index->fields[id];
    return field && pm4k_packet_field_is_active(field, packet->words, packet->dword_count)
               ? field
               : nullptr;
}

static inline int64_t read_argument(struct draw_inspector *inspector,
                                    const struct pm4k_packet *packet, enum argument_field id)
{
    const struct pm4k_packet_field *field = find_argument(inspector, packet, id);
    return field && pm4k_packet_is_field_captured(packet, field)
               ? (int64_t)pm4k_address_truncate(pm4k_packet_field_get_value(field, packet->words))
               : UNKNOWN_VALUE;
}

static int64_t choose_known(int64_t preferred, int64_t fallback)
{
    return preferred == UNKNOWN_VALUE ? fallback : preferred;
}

const char *pm4k_draw_get_command_field(const struct draw_arguments *arguments, size_t index)
{
    static const char names[3][MAX_INDIRECT_DWORDS][16] = {
        {"groups_x", "groups_y", "groups_z"},
        {"count", "instances", "first_vertex", "first_instance"},
        {"count", "instances", "first_index", "base_vertex", "first_instance"}};
    return names[arguments->command_dword_count - 3][index];
}

static void read_dwords(const struct pm4k_memory_view *memory, int64_t address, uint32_t count,
                        int64_t *values)
{
    uint32_t words[MAX_INDIRECT_DWORDS];
    const uint64_t known_mask =
        address == UNKNOWN_VALUE ? 0
                                 : pm4k_memory_read_dwords(memory, (uint64_t)address, words, count);
    for (uint32_t i = 0; i < count; i++)
        values[i] = known_mask >> i & 1 ? words[i] : UNKNOWN_VALUE;
}

struct index_range pm4k_draw_get_index_range(const struct draw_arguments *arguments,
                                             const int64_t command[MAX_INDIRECT_DWORDS])
{
    enum { COUNT_DWORD = 0, FIRST_INDEX_DWORD = 2 };
    if (!arguments->is_indexed || arguments->index_address < 0 || arguments->index_size < 0)
        return (struct index_range){};
    int64_t first = command ? command[FIRST_INDEX_DWORD] : arguments->first;
    int64_t count = command ? command[COUNT_DWORD] : arguments->count;
    first = pm4k_max(first, 0);
    if (arguments->index_capacity >= 0)
        count = pm4k_min(count, arguments->index_capacity - first);
    return (struct index_range){
        (uint64_t)(arguments->index_address + first * arguments->index_size),
        (uint64_t)(pm4k_max(count, 0) * arguments->index_size)};
}

void pm4k_draw_read_command(const struct draw_arguments *arguments,
                            const struct pm4k_memory_view *memory, uint64_t index,
                            int64_t values[MAX_INDIRECT_DWORDS])
{
    int64_t address = arguments->command_address;
    if (index && address != UNKNOWN_VALUE)
        address = arguments->command_stride == UNKNOWN_VALUE
                      ? UNKNOWN_VALUE
                      : (int64_t)pm4k_address_truncate((uint64_t)address +
                                                       index * (uint64_t)arguments->command_stride);
    read_dwords(memory, address, arguments->command_dword_count, values);
    if (arguments->is_indexed && values[3] != UNKNOWN_VALUE)
        values[3] = (int32_t)values[3];
}

static void read_indirect_arguments(struct draw_inspector *inspector, const struct draw_site *site,
                                    struct draw_arguments *arguments)
{
    const struct pm4k_packet *packet = site->packet;
    const struct pm4k_packet *bases = &site->state->draw_state.packets[INDIRECT_BASE_SLOT];
    const bool is_dispatch = packet->op->flags & PM4K_OP_DISPATCH;
    const bool has_groups = is_dispatch || packet->op->flags & PM4K_OP_MESH;
    /* Graphics and compute have separate bases, which the header of SET_BASE selects. */
    const int64_t base = read_argument(
        inspector, &bases[bases[is_dispatch].words ? is_dispatch : !is_dispatch], ADDRESS);
    const int64_t offset = read_argument(inspector, packet, DATA_OFFSET);
    arguments->command_dword_count = has_groups ? 3 : arguments->is_indexed ? 5 : 4;
    arguments->command_address = base == UNKNOWN_VALUE || offset == UNKNOWN_VALUE
                                     ? read_argument(inspector, packet, ADDRESS)
                                     : (int64_t)pm4k_address_truncate((uint64_t)(base + offset));
    arguments->command_stride = read_argument(inspector, packet, STRIDE);
    arguments->command_count =
        find_argument(inspector, packet, COUNT) ? read_argument(inspector, packet, COUNT) : 1;
    if (find_argument(inspector, packet, COUNT_ADDR)) {
        int64_t count;
        arguments->command_count_address = read_argument(inspector, packet, COUNT_ADDR);
        read_dwords(&site->memory, arguments->command_count_address, 1, &count);
        arguments->command_count = pm4k_min(arguments->command_count, count);
    }
    arguments->instance_count = UNKNOWN_VALUE;
    if (arguments->command_count != 1)
        return;
    int64_t values[MAX_INDIRECT_DWORDS] = {};
    pm4k_draw_read_command(arguments, &site->memory, 0, values);
    if (has_groups) {
        memcpy(arguments->groups, values, sizeof arguments->groups);
    } else {
        arguments->count = values[0];
        arguments->instance_count = values[1];
        arguments->first = values[2];
    }
}

static void read_index_buffer(struct draw_inspector *inspector, const struct draw_site *site,
                              struct draw_arguments *arguments)
{
    static const int64_t sizes[4] = {2, 4, 1, UNKNOWN_VALUE};
    const struct pm4k_packet *packet = site->packet;
    const struct pm4k_packet *slots = site->state->draw_state.packets;
    const bool is_bound = packet->op->flags & PM4K_OP_BOUND_INDICES;
    arguments->index_address =
        read_argument(inspector, is_bound ? &slots[PM4K_SLOT_INDEX_BASE] : packet, INDEX_BASE);
    arguments->index_capacity =
        find_argument(inspector, packet, MAX_SIZE)
            ? read_argument(inspector, packet, MAX_SIZE)
            : read_argument(inspector, &slots[PM4K_SLOT_INDEX_BUFFER_SIZE], INDEX_BUFFER_SIZE);
    arguments->first = is_bound ? read_argument(inspector, packet, INDEX_OFFSET) : 0;
    /* Drivers send the packet before gfx9, and write the register from then on. */
    const int64_t packet_type = read_argument(inspector, &slots[PM4K_SLOT_INDEX_TYPE], INDEX_TYPE);
    const int64_t register_type = read_field(site->state, inspector->arguments.index_type);
    const int64_t type = inspector->chip->generation < PM4K_GFX9
                             ? choose_known(packet_type, register_type)
                             : choose_known(register_type, packet_type);
    arguments->index_size = type == UNKNOWN_VALUE ? UNKNOWN_VALUE : sizes[type & 3];
}

/* The dimensions of a dispatch are the end of its grid, in workgroups or in threads. */
static void convert_dimensions(const struct draw_inspector *inspector, const struct draw_site *site,
                               int64_t groups[3])
{
    const struct pm4k_packet *packet = site->packet;
    const uint32_t initiator = packet->words[packet->dword_count - 1];
    for (size_t i = 0; i < 3; i++) {
        const int64_t size = initiator & USE_THREAD_DIMENSIONS
                                 ? read_field(site->state, inspector->arguments.group_size[i])
                                 : 1;
        const int64_t first = initiator & FORCE_START_AT_000
                                  ? 0
                                  : read_field(site->state, inspector->arguments.first_group[i]);
        if (groups[i] == UNKNOWN_VALUE || size <= 0)
            groups[i] = UNKNOWN_VALUE;
        else
            groups[i] = pm4k_max((groups[i] + size - 1) / size - choose_known(first, 0), 0);
    }
}

void pm4k_inspector_read_arguments(struct draw_inspector *inspector, const struct draw_site *site)
{
    const struct pm4k_packet *packet = site->packet;
    struct draw_arguments *arguments = &inspector->draw.arguments;
    *arguments = (struct draw_arguments){.count = read_argument(inspector, packet, INDEX_COUNT),
                                         .instance_count = UNKNOWN_VALUE,
                                         .groups = {UNKNOWN_VALUE, UNKNOWN_VALUE, UNKNOWN_VALUE},
                                         .first = UNKNOWN_VALUE,
                                         .is_indexed = packet->op->flags & PM4K_OP_BOUND_INDICES ||
                                                       find_argument(inspector, packet, INDEX_BASE),
                                         .index_address = UNKNOWN_VALUE,
                                         .index_capacity = UNKNOWN_VALUE,
                                         .index_size = UNKNOWN_VALUE,
                                         .command_address = UNKNOWN_VALUE,
                                         .command_count = UNKNOWN_VALUE,
                                         .command_stride = UNKNOWN_VALUE,
                                         .command_count_address = UNKNOWN_VALUE};
    if (packet->op->flags & (PM4K_OP_DISPATCH | PM4K_OP_MESH)) {
        for (size_t i = 0; i < 3; i++)
            arguments->groups[i] = read_argument(inspector, packet, DIM_X + i);
    } else if (find_argument(inspector, packet, INSTANCE_COUNT)) {
        arguments->instance_count = read_argument(inspector, packet, INSTANCE_COUNT);
    } else if (!(packet->op->flags & PM4K_OP_OPAQUE)) {
        const struct pm4k_packet *slot = &site->state->draw_state.packets[PM4K_SLOT_NUM_INSTANCES];
        arguments->instance_count =
            slot->words ? read_argument(inspector, slot, NUM_INSTANCES)
                        : read_field(site->state, inspector->arguments.instance_count);
    }
    if (arguments->is_indexed)
        read_index_buffer(inspector, site, arguments);
    if (find_argument(inspector, packet, DATA_OFFSET) || find_argument(inspector, packet, ADDRESS))
        read_indirect_arguments(inspector, site, arguments);
    if (packet->op->flags & PM4K_OP_DISPATCH)
        convert_dimensions(inspector, site, arguments->groups);
}
