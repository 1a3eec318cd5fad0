/* Resolves PMU, event and metric names, and formats event strings. */
#ifndef PM4KIT_FORMATS_MODEL_COUNTERS_EVENT_CODE_H
#define PM4KIT_FORMATS_MODEL_COUNTERS_EVENT_CODE_H

#include "formats/tables/cpu_events.h"

#include <pm4kit/event_code.h>

struct pm4k_formula;

const char *pm4k_pmu_get_name(struct pm4k_pmu pmu);

/* Splits "PMU::EVENT". Text without a prefix belongs to `default_pmu`, which may be null. */
enum pm4k_status pm4k_pmu_parse_prefix(const char *text, const struct pm4k_pmu *default_pmu,
                                       struct pm4k_pmu *pmu, const char **event_text,
                                       struct pm4k_error *error);

/* Finds an event by a name such as GL2C2_PERF_SEL_MISS, and stores the index after the block, or -1
 * if there is none. Returns null if `name` is not such a name. */
const struct pm4k_event *pm4k_event_find_by_gpa_name(const struct pm4k_chip *chip, const char *name,
                                                     int *flat_index);

/* Like pm4k_event_find(), and also accepts GPUPerfAPI's names. Fails with an error that suggests a
 * similar name or the chips that define it.
 */
enum pm4k_status pm4k_gpu_event_resolve_name(const struct pm4k_chip *chip, const char *name,
                                             const struct pm4k_event **event,
                                             struct pm4k_error *error);

/* Resolves a name or alias to the constant name of a block that has counters or events. */
enum pm4k_status pm4k_event_block_resolve_name(const struct pm4k_chip *chip, const char *name,
                                               const char **block, struct pm4k_error *error);

/* Parses the formula of `metric`, and expands the metrics that it references. */
enum pm4k_status pm4k_metric_parse(const struct pm4k_chip *chip, const struct pm4k_metric *metric,
                                   struct pm4k_formula **formula, struct pm4k_error *error);

/* Returns false if `event` is null. */
bool pm4k_event_is_streamable(const struct pm4k_chip *chip, const struct pm4k_event *event);

/* Selects `metric`, or its streamable variant if `metric` cannot be streamed or does not fit one
 * pass. Stores null if neither can be streamed. */
enum pm4k_status pm4k_metric_select_for_spm(const struct pm4k_chip *chip,
                                            const struct pm4k_metric *metric,
                                            const struct pm4k_metric **selected,
                                            struct pm4k_error *error);

/* Sets `code->name` from the other members. */
void pm4k_event_code_format_name(struct pm4k_event_code *code);

constexpr size_t PM4K_PERF_STRING_SIZE = 128;

/* Formats the argument of `perf stat -e`. Fails for GPU events and values that perf cannot express.
 */
enum pm4k_status pm4k_event_code_format_for_perf(const struct pm4k_event_code *code,
                                                 char perf_string[PM4K_PERF_STRING_SIZE],
                                                 struct pm4k_error *error);

struct pm4k_cpu_register_value {
    char name[32];
    uint64_t value;
};

/* The CPU events of one pass, and the register values that program them. */
struct pm4k_cpu_pass {
    const struct pm4k_event_code *counters[PM4K_MAX_CPU_COUNTERS]; /* borrowed; null if unused */
    struct pm4k_cpu_register_value registers[PM4K_MAX_CPU_COUNTERS];
    size_t register_count;
};

#endif
