/* Builds plans from configs, and emits the streams and files of a plan. The caller frees each
 * returned plan or config. */
#ifndef PM4KIT_ENCODE_PLANNER_H
#define PM4KIT_ENCODE_PLANNER_H

#include <pm4kit/config.h>

PM4K_BEGIN_API

/* Plans `config`, without the configs linked to it. PM4K_BUILDER_UNSET selects the config's
 * builder, else the default. PM4K_ERR_LIMIT means that the counters need several passes; see
 * pm4k_config_split. */
enum pm4k_status pm4k_config_plan(const struct pm4k_config *config, enum pm4k_builder builder,
                                  struct pm4k_plan **plan, struct pm4k_error *error);

/* Plans `config` for decoding samples. Two builders can produce samples of equal size with
 * different columns. So if `builder` is unset, this returns one plan for each builder that may have
 * produced the samples, linked by `next`. */
enum pm4k_status pm4k_config_plan_samples(const struct pm4k_config *config,
                                          enum pm4k_builder builder, struct pm4k_plan **plan,
                                          struct pm4k_error *error);

/* Returns the plans that pm4k_validate expects for `config` and the configs linked to it. Each
 * config has one variant for each kind and builder that it allows, and each variant has one plan
 * for each pass. A plan has only the options and the builder that a stream must match. */
enum pm4k_status pm4k_config_plan_expected(const struct pm4k_config *config,
                                           enum pm4k_builder builder, struct pm4k_plan **plans,
                                           struct pm4k_error *error);

/* Partitions the requests into the minimum number of passes, linked by `next`. A request is never
 * split. A metric's inputs share a pass unless that increases the pass count. */
enum pm4k_status pm4k_config_split(const struct pm4k_config *config, enum pm4k_builder builder,
                                   struct pm4k_config **passes, struct pm4k_error *error);

/* Appends to `plan->diagnostics` a warning for each known condition that can corrupt the counts.
 * `plan` must come from pm4k_config_plan. */
enum pm4k_status pm4k_plan_add_warnings(struct pm4k_plan *plan, struct pm4k_error *error);

enum pm4k_part {
    PM4K_PART_BEGIN, /* SPM */
    PM4K_PART_END,
    PM4K_PART_DESCRIPTOR,
    PM4K_PART_START, /* PMC, in execution order */
    PM4K_PART_READ,
    PM4K_PART_STOP,
    PM4K_PART_COUNT
};

/* Each kind has three parts, except that a sample can be too large for a descriptor. */
bool pm4k_plan_has_part(const struct pm4k_plan *plan, enum pm4k_part part);

/* Zero it before the first use. The caller frees `words`. Reusing a stream avoids allocations. */
struct pm4k_stream {
    uint32_t *words;
    size_t dwords;
    size_t capacity;
};

/* Replaces the contents of `stream` with `part` of a plan from pm4k_config_plan. */
enum pm4k_status pm4k_plan_emit(const struct pm4k_plan *plan, enum pm4k_part part,
                                struct pm4k_stream *stream, struct pm4k_error *error);

struct pm4k_plan_files_options {
    bool has_pass_directories; /* use pass1/ for a single plan too */
    const char *config_path;   /* a file that must not be replaced; may be NULL */
};

/* Writes the streams, plan.yaml and (for PMC) layout.csv into `directory`, which is created if
 * necessary. Several linked plans go to pass1/, pass2/ and so on. The files of a plan are replaced
 * only after all of them have been written. Stale files produce warnings in the plans' diagnostics.
 * Fails, without writing, if a directory contains samples and the files of a different setup. */
enum pm4k_status pm4k_write_plan_files(const char *directory, struct pm4k_plan *plans,
                                       const struct pm4k_plan_files_options *options,
                                       struct pm4k_error *error);

PM4K_END_API

#endif
