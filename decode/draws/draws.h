/* The draw inspector: derives the arguments, targets, shaders and resources of a draw or dispatch
 * from the register state and the memory. */
#ifndef PM4KIT_DECODE_DRAWS_DRAWS_H
#define PM4KIT_DECODE_DRAWS_DRAWS_H

#include "code.h"
#include "descriptors.h"
#include "formats/base/cleanup.h"

#include <pm4kit/decode/replay.h>

constexpr size_t MAX_COLOR_TARGETS = 8;
constexpr size_t MAX_SHADER_PARTS = 4; /* per stage: a prolog, two merged shaders and an epilog */
constexpr size_t MAX_INDIRECT_DWORDS = 5;

/* Every int64_t below is UNKNOWN_VALUE if it is unknown or does not apply. Addresses have 48 bits.
 */
struct draw_arguments {
    int64_t count; /* of vertices or indices */
    int64_t instance_count;
    int64_t groups[3];
    int64_t first; /* the first index or vertex, if the packet or its indirect command has one */

    bool is_indexed;
    int64_t index_address;  /* of index 0 */
    int64_t index_capacity; /* in indices */
    int64_t index_size;     /* in bytes */

    /* An indirect packet executes `command_count` commands from memory. The members above come from
     * the command only if there is exactly one. */
    uint32_t command_dword_count; /* 0 for a direct packet */
    int64_t command_address;
    int64_t command_count;
    int64_t command_stride;
    int64_t command_count_address;
};

struct draw_target {
    int64_t address;
    int64_t width; /* of the bound mip level */
    int64_t height;
    int64_t sample_count;
    int64_t format; /* the register's format fields; see pm4k_target_format_name */
    int64_t slot;   /* UNKNOWN_VALUE for the depth and stencil target */
};

enum hardware_stage : uint8_t {
    STAGE_LS,
    STAGE_HS,
    STAGE_ES,
    STAGE_GS,
    STAGE_VS,
    STAGE_PS,
    STAGE_CS,
    STAGE_COUNT
};

struct draw_shader {
    int64_t address;
    int64_t address_low;            /* bits 8 to 39, which are often known when PGM_HI is not */
    const struct shader_code *code; /* null if the memory is unknown; the inspector owns it */
    const char *stage; /* "vs", "tcs", "tes", "gs", "copy", "ms", "ps" or "cs"; null if unknown */
    int64_t wave_size;
    uint32_t hardware_stage; /* enum hardware_stage */
    uint32_t part;           /* 0, or the number of s_setpc_b64 jumps that lead to this code */
};

enum resolution : uint8_t {
    RESOLVED,
    NOT_CAPTURED, /* it depends on a register or on memory that the capture lacks */
    RUN_TIME      /* it depends on a value that the shader computes at run time */
};

/* A descriptor that an instruction uses. */
struct draw_resource {
    const struct draw_shader *shader;
    uint32_t instruction_offset; /* of the first use, in bytes */
    enum descriptor_kind kind;
    enum resolution resolution;
    bool is_conditional;        /* its use depends on a scalar branch whose outcome is unknown */
    int64_t descriptor_address; /* if it is loaded from memory */
    int64_t user_data_index;    /* if it is passed in user data registers */
    uint32_t words[MAX_DESCRIPTOR_DWORDS]; /* these two are valid only if it is RESOLVED */
    struct descriptor descriptor;
};

struct draw {
    struct draw_arguments arguments;
    size_t target_count;
    bool has_unknown_targets; /* the capture does not determine whether more targets are bound */
    struct draw_target targets[MAX_COLOR_TARGETS + 1];
    size_t shader_count;
    struct draw_shader shaders[STAGE_COUNT * MAX_SHADER_PARTS];
    PM4K_VECTOR(struct draw_resource) resources; /* in shader order, then in order of first use */
    bool has_unknown_resources;                  /* some shader code was not analyzed */
};

/* A draw or dispatch packet, with the state and the memory after it was applied. */
struct draw_site {
    const struct pm4k_packet *packet;
    const struct pm4k_state *state;
    struct pm4k_memory_view memory; /* pm4k_walker_get_memory of the replay's walker */
};

struct draw_inspector;

/* `capture` must have a chip and must outlive the inspector. */
enum pm4k_status pm4k_inspector_new(const struct pm4k_capture *capture,
                                    struct draw_inspector **inspector, struct pm4k_error *error);
void pm4k_inspector_free(struct draw_inspector *inspector);

PM4K_DEFINE_CLEANUP(struct draw_inspector, pm4k_inspector_free)

/* `*draw` and all that it points to are valid until the next call. Resources take the most time,
 * and are found only if `finds_resources` is set. */
enum pm4k_status pm4k_inspect_draw(struct draw_inspector *inspector, const struct draw_site *site,
                                   bool finds_resources, const struct draw **draw,
                                   struct pm4k_error *error);

const struct descriptor_layouts *pm4k_inspector_get_layouts(const struct draw_inspector *inspector);

/* Returns the API call that the driver logged before `packet`, or null. It is text from the input.
 */
const char *pm4k_inspector_find_call(const struct draw_inspector *inspector,
                                     const struct pm4k_packet *packet);

/* Reads the `command_dword_count` dwords of indirect command `index`. */
void pm4k_draw_read_command(const struct draw_arguments *arguments,
                            const struct pm4k_memory_view *memory, uint64_t index,
                            int64_t values[MAX_INDIRECT_DWORDS]);

struct index_range {
    uint64_t address;
    uint64_t size; /* in bytes; 0 if the draw reads no index, or if the range is unknown */
};

/* Returns the indices that a draw reads. `command` is null for a direct packet. */
struct index_range pm4k_draw_get_index_range(const struct draw_arguments *arguments,
                                             const int64_t command[MAX_INDIRECT_DWORDS]);

/* Returns the name of dword `index` of an indirect command, such as "first_index". */
const char *pm4k_draw_get_command_field(const struct draw_arguments *arguments, size_t index);

/* Returns null if the format is unknown. The result may point into `text`. */
const char *pm4k_target_format_name(const struct pm4k_chip *chip, const struct draw_target *target,
                                    char text[FORMAT_NAME_SIZE]);

static inline const char *get_hardware_stage_name(enum hardware_stage stage)
{
    static const char names[STAGE_COUNT][3] = {"ls", "hs", "es", "gs", "vs", "ps", "cs"};
    return names[stage];
}

/* Returns the API stage, or else the hardware stage. */
static inline const char *get_shader_label(const struct draw_shader *shader)
{
    return shader->stage ? shader->stage : get_hardware_stage_name(shader->hardware_stage);
}

/* Sign-extends bit 47, as drivers do when they print an address. */
static inline uint64_t get_canonical_address(int64_t address)
{
    return (uint64_t)address | (address >> 47 & 1 ? ~(PM4K_ADDRESS_LIMIT - 1) : 0);
}

#endif
