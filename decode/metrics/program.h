/* Compiles a formula for one group of units, and evaluates it a column of rows at a time. */
#ifndef PM4KIT_DECODE_METRICS_PROGRAM_H
#define PM4KIT_DECODE_METRICS_PROGRAM_H

#include "device.h"
#include "formats/base/vector.h"
#include "population.h"

/* One XCC of one agent. */
struct pm4k_scope_xcc {
    const struct pm4k_device *device;
    uint32_t agent_index;
    uint32_t xcc;
};

/* The units to evaluate over. The operands of XCC n start at first_operand + n * operand_count. */
struct pm4k_metric_scope {
    const struct pm4k_scope_xcc *xccs; /* sorted by agent and XCC */
    size_t xcc_count;
    size_t first_operand;
    size_t operand_count;
    enum pm4k_dimension group_dimension;
    int32_t group; /* the only index in `group_dimension` to use; -1 for all */

    uint32_t interval;     /* clocks per sample; 0 if unknown */
    uint64_t timestamp_hz; /* 0 if unknown */
    bool interval_in_refclk;
};

struct pm4k_metric_definition {
    struct pm4k_formula *formula;
    struct pm4k_population population;
    bool is_monotonic;

    /* Its name promises a meaning, so it has no value if its inputs cover different parts of the
     * device, or if the interval is not in shader clocks. */
    bool is_builtin;
};

enum pm4k_operation : uint8_t {
    PM4K_OP_CONSTANT,
    PM4K_OP_IF_PRESENT, /* `number` if the argument has a value, else no value */
    PM4K_OP_ADD,        /* these six have a value only if both arguments do */
    PM4K_OP_SUBTRACT,
    PM4K_OP_MULTIPLY,
    PM4K_OP_DIVIDE,
    PM4K_OP_PAIR_MAX,
    PM4K_OP_PAIR_MIN,
    PM4K_OP_SUM, /* the others skip arguments without a value */
    PM4K_OP_MAX,
    PM4K_OP_MIN,
    PM4K_OP_MEAN,
    PM4K_OP_LONGEST /* the maximum of sample counts, which is partial if they differ */
};

/* An argument is the index of an earlier instruction, or of an operand with this bit. */
static constexpr uint32_t PM4K_OPERAND_BIT = UINT32_C(1) << 31;

struct pm4k_instruction {
    enum pm4k_operation operation;
    uint32_t first_argument;
    uint32_t argument_count;
    double number; /* for PM4K_OP_MIN and PM4K_OP_MEAN: how many of the units may not exist */
};

struct pm4k_program {
    PM4K_VECTOR(struct pm4k_instruction) instructions; /* the last gives the result */
    PM4K_VECTOR(uint32_t) arguments;
    const char *failure_reason; /* set if no row can have a value */
    enum pm4k_hint failure_hint;
    uint8_t flags; /* that apply to every value */
    bool is_monotonic;
};

/* Call pm4k_program_release() after a failure too. */
enum pm4k_status pm4k_program_compile(struct pm4k_program *program,
                                      const struct pm4k_metric_definition *metric,
                                      const struct pm4k_metric_scope *scope,
                                      struct pm4k_error *error);
void pm4k_program_release(struct pm4k_program *program);

/* Returns the probability that a unit of a per-CU block exists; 1 if the CU count is unknown. */
double pm4k_get_cu_existence(const struct pm4k_device *device, int32_t instance);

size_t pm4k_program_get_scratch_size(const struct pm4k_program *program);

/* Writes `row_count` results to the first column of `results`, without `program->flags`. Returns
 * why the first row has no value, or null. */
const char *pm4k_program_evaluate(const struct pm4k_program *program, struct pm4k_operands operands,
                                  size_t row_count, struct pm4k_operands results, void *scratch);

#endif
