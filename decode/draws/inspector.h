/* The state of a draw inspector, which its parts share. */
#ifndef PM4KIT_DECODE_DRAWS_INSPECTOR_H
#define PM4KIT_DECODE_DRAWS_INSPECTOR_H

#include "dataflow.h"
#include "draws.h"
#include "registers.h"

constexpr size_t ARGUMENT_FIELD_COUNT = 16;

struct argument_registers {
    struct register_field index_type;
    struct register_field instance_count;
    struct register_field group_size[3];
    struct register_field first_group[3];
    struct opcode_fields {
        const struct pm4k_opcode *op; /* null until the first packet with this code */
        const struct pm4k_packet_field *fields[ARGUMENT_FIELD_COUNT];
    } opcodes[PM4K_TYPE2];
};

struct target_registers {
    struct register_field address[2];
    struct register_field format;
    struct register_field format_details[2]; /* number type and swap, or the stencil format */
    struct register_field width;
    struct register_field height;
    struct register_field level;
    struct register_field sample_count;
};

struct stage_registers {
    struct register_field address[2];
    struct register_field is_wave32;
    struct register_field user_sgpr_count[2]; /* the low 5 bits and the top bit */
    struct register_field first_user_data;
    struct register_field first_sgprs[2]; /* s0 and s1 of a merged stage */
    bool is_merged;
};

struct shader_registers {
    struct register_field has_tessellation;
    struct register_field has_geometry;
    struct register_field is_ngg;
    struct stage_registers stages[STAGE_COUNT];
};

/* The value of a dataflow node at one draw. */
struct node_value {
    uint32_t value;
    enum resolution resolution;
    int8_t user_data_index; /* if the value is a copy of that register; otherwise -1 */
    int64_t load_address;   /* if it is a copy of that memory */
};

struct draw_inspector {
    const struct pm4k_chip *chip;
    struct draw draw;
    struct argument_registers arguments;
    struct target_registers targets[MAX_COLOR_TARGETS + 1];
    struct register_field stencil_address[2];
    struct register_field target_mask;
    struct shader_registers shaders;
    struct descriptor_layouts layouts;
    struct code_cache cache;
    bool has_memory_budget;
    PM4K_VECTOR(struct node_value) values;
    PM4K_VECTOR(const struct pm4k_metadata *) call_markers; /* sorted by value */
};

void pm4k_inspector_init_arguments(struct draw_inspector *inspector);
void pm4k_inspector_read_arguments(struct draw_inspector *inspector, const struct draw_site *site);

void pm4k_inspector_init_targets(struct draw_inspector *inspector);
void pm4k_inspector_read_targets(struct draw_inspector *inspector, const struct draw_site *site);

/* The functions that return bool return false if allocation fails. */
void pm4k_inspector_init_shaders(struct draw_inspector *inspector);
bool pm4k_inspector_read_shaders(struct draw_inspector *inspector, const struct draw_site *site,
                                 bool finds_resources);

/* Evaluates `dataflow` into `inspector->values`, for code at `address` that starts with `sgprs`. */
bool pm4k_inspector_evaluate(struct draw_inspector *inspector, const struct draw_site *site,
                             const struct dataflow *dataflow, int64_t address,
                             const struct node_value sgprs[SGPR_COUNT]);

/* Appends the resources of the dataflow that was evaluated last. */
bool pm4k_inspector_add_resources(struct draw_inspector *inspector, const struct dataflow *dataflow,
                                  const struct draw_shader *shader);

#endif
