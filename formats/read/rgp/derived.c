/* Reads the counters that the writer of an .rgp file derived, such as cache hit rates. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"
#include "rgp.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

constexpr uint32_t UNIT_RATIO = 0;
constexpr uint32_t UNIT_PERCENT = 1;

/* By CounterUsageType. Item counts have no unit. */
static const char *const unit_names[] = {[UNIT_PERCENT] = "%", [2] = "cycles", [4] = "bytes"};

/* Truncates to `capacity` - 1 bytes. `text` must be zeroed, because the file has no terminator. */
static enum pm4k_status read_text(const struct rgp_file *file, const struct pm4k_chunk *chunk,
                                  uint64_t offset, uint32_t size, char *text, size_t capacity)
{
    PM4K_TRY(pm4k_rgp_check_span(file, chunk, offset, size));
    return pm4k_rgp_read_data(file, chunk, offset, text, pm4k_min(size, capacity - 1));
}

enum pm4k_status pm4k_rgp_add_derived(struct rgp_session *session, uint32_t id, uint32_t unit,
                                      struct rgp_column values,
                                      const struct rgp_derived_spans *spans)
{
    const struct rgp_file *file = session->file;
    const struct pm4k_chunk *chunk = values.chunk;
    uint64_t size = (uint64_t)values.width * session->sample_count;
    PM4K_TRY(pm4k_rgp_check_span(file, chunk, values.offset, size));
    if (session->derived.count == RGP_MAX_DERIVED)
        return pm4k_fail(file->error, PM4K_ERR_LIMIT,
                         "the derived counter count exceeds the limit of %d", RGP_MAX_DERIVED);
    if (size > file->max_size / (session->derived.count + 1))
        return pm4k_fail_max_size(file->error, file->max_size);
    if (!pm4k_vector_reserve(&session->derived, 1))
        return pm4k_fail_memory(file->error);
    struct rgp_derived *derived = &session->derived.items[session->derived.count++];
    *derived = (struct rgp_derived){.values = values, .id = id, .unit = unit};
    PM4K_TRY(read_text(file, chunk, spans->name_offset, spans->name_size, derived->name,
                       sizeof derived->name));
    PM4K_TRY(read_text(file, chunk, spans->name_offset + spans->name_size, spans->description_size,
                       derived->description, sizeof derived->description));
    derived->component_count = pm4k_min(spans->component_count, RGP_MAX_COMPONENTS);
    PM4K_TRY(pm4k_rgp_read_data(file, chunk, spans->components_offset, derived->components,
                                derived->component_count * sizeof *derived->components));
    for (uint32_t i = 0; i < derived->component_count; i++)
        derived->components[i] += spans->first_component_id;
    return PM4K_OK;
}

static const struct rgp_derived *find_parent_counter(const struct rgp_session *session, uint32_t id)
{
    for (size_t i = 0; i < session->derived.count; i++)
        for (uint32_t k = 0; k < session->derived.items[i].component_count; k++)
            if (session->derived.items[i].components[k] == id)
                return &session->derived.items[i];
    return nullptr;
}

/* Counters with equal names would be summed, and every cache has a component named "Hits". */
static void format_unique_name(const struct rgp_session *session, size_t index, char *name,
                               size_t capacity)
{
    const struct rgp_derived *derived = &session->derived.items[index];
    const struct rgp_derived *parent = find_parent_counter(session, derived->id);
    bool is_duplicate = false;
    for (size_t i = 0; i < session->derived.count; i++)
        is_duplicate |=
            i != index && strcasecmp(session->derived.items[i].name, derived->name) == 0;
    if (is_duplicate && parent)
        snprintf(name, capacity, "%s: %s", parent->name, derived->name);
    else
        snprintf(name, capacity, "%s", *derived->name ? derived->name : "unnamed");

    const struct pm4k_recording *recording = session->recording;
    for (size_t i = session->counters.count; i < recording->counter_count; i++)
        if (strcasecmp(recording->counters[i].name, name) == 0)
            snprintf(name + strlen(name), capacity - strlen(name), " #%zu", index);
}

enum pm4k_status pm4k_rgp_declare_derived(struct rgp_session *session)
{
    for (size_t i = 0; i < session->derived.count; i++) {
        struct rgp_derived *derived = &session->derived.items[i];
        char name[2 * RGP_MAX_NAME + 32];
        format_unique_name(session, i, name, sizeof name);
        const struct pm4k_recorded_counter entry = {
            .name = name,
            .unit = derived->unit < PM4K_COUNT(unit_names) ? (char *)unit_names[derived->unit]
                                                           : nullptr,
            .description = *derived->description ? derived->description : nullptr,
            .event = PM4K_NO_INDEX,
            .instance = PM4K_NO_INDEX,
            .is_ratio = derived->unit == UNIT_PERCENT || derived->unit == UNIT_RATIO};
        const struct pm4k_series series = {.se = PM4K_NO_INDEX,
                                           .sa = PM4K_NO_INDEX,
                                           .wgp = PM4K_NO_INDEX,
                                           .storage = PM4K_STORED_FLOAT64};
        if (!pm4k_recording_add_counter(session->recording, &entry) ||
            !pm4k_recording_add_series(session->recording, series))
            return pm4k_fail_memory(session->file->error);
    }
    return PM4K_OK;
}

static uint8_t *get_value_address(const struct rgp_session *session, size_t index, size_t sample)
{
    const struct pm4k_recording *recording = session->recording;
    return recording->tracks[0].bytes + sample * recording->sample_size +
           recording->series[session->counters.count + index].offset;
}

static double get_derived_value(const struct rgp_session *session, size_t index, size_t sample)
{
    double value;
    memcpy(&value, get_value_address(session, index, sample), sizeof value);
    return value;
}

static void set_derived_value(const struct rgp_session *session, size_t index, size_t sample,
                              double value)
{
    memcpy(get_value_address(session, index, sample), &value, sizeof value);
}

static bool is_wrapped(double value)
{
    return value >= 0x1p63 && value <= 0x1p64;
}

/* AMD's writer clamps a percentage to [0, 100]; Mesa does not. */
static bool is_percentage_of(const struct rgp_session *session, size_t index, size_t numerator,
                             size_t denominator)
{
    for (size_t sample = 0; sample < session->sample_count; sample++) {
        double stored_value = get_derived_value(session, index, sample);
        double ratio = 100 * get_derived_value(session, numerator, sample) /
                       get_derived_value(session, denominator, sample);
        double tolerance = 1e-3 * fmax(1, fabs(stored_value));
        if (!isfinite(ratio) ? stored_value != 0 && stored_value != 100 && isfinite(stored_value)
                             : fabs(stored_value - ratio) > tolerance &&
                                   fabs(stored_value - fmin(100, fmax(0, ratio))) > tolerance)
            return false;
    }
    return true;
}

/* Returns the index of a component that a formula can refer to, or SIZE_MAX. */
static size_t find_usable_component(const struct rgp_session *session, uint32_t id)
{
    const struct pm4k_recorded_counter *counters =
        session->recording->counters + session->counters.count;
    for (size_t i = 0; i < session->derived.count; i++)
        if (session->derived.items[i].id == id)
            return counters[i].is_ratio || strchr(counters[i].name, '\'') ? SIZE_MAX : i;
    return SIZE_MAX;
}

/* Returns true if a count is `minuend` - `subtrahend`, modulo 2^64, in every sample. */
static bool is_difference_of(const struct rgp_session *session, size_t index, size_t minuend,
                             size_t subtrahend)
{
    for (size_t sample = 0; sample < session->sample_count; sample++) {
        double stored_value = get_derived_value(session, index, sample);
        double difference = get_derived_value(session, minuend, sample) -
                            get_derived_value(session, subtrahend, sample);
        if (difference < 0 ? !is_wrapped(stored_value) : difference != stored_value)
            return false;
    }
    return true;
}

struct operand_pair {
    size_t left;
    size_t right;
    bool is_found;
};

/* The file states no formulas. This finds two components of `parent` from which the value at
 * `index` follows in every sample, according to `is_result_of`. */
static struct operand_pair
find_operands(const struct rgp_session *session, const struct rgp_derived *parent, size_t index,
              bool (*is_result_of)(const struct rgp_session *, size_t, size_t, size_t))
{
    uint32_t count = parent ? parent->component_count : 0;
    for (uint32_t pair = 0; pair < count * count; pair++) {
        size_t left = find_usable_component(session, parent->components[pair % count]);
        size_t right = find_usable_component(session, parent->components[pair / count]);
        if (left != SIZE_MAX && right != SIZE_MAX && left != right &&
            is_result_of(session, index, left, right))
            return (struct operand_pair){left, right, true};
    }
    return (struct operand_pair){};
}

/* Mesa computes hits as requests minus misses in uint64_t, which wraps if a miss is counted in a
 * later sample than its request. The signed differences have the correct sum. */
static enum pm4k_status repair_wrapped_count(const struct rgp_session *session, size_t index,
                                             bool *was_wrapped)
{
    const struct pm4k_recorded_counter *counters =
        session->recording->counters + session->counters.count;
    size_t wrapped_count = 0;
    for (size_t sample = 0; sample < session->sample_count && !counters[index].is_ratio; sample++)
        wrapped_count += is_wrapped(get_derived_value(session, index, sample));
    *was_wrapped = wrapped_count != 0;
    if (!wrapped_count)
        return PM4K_OK;
    struct operand_pair operands =
        find_operands(session, find_parent_counter(session, session->derived.items[index].id),
                      index, is_difference_of);
    for (size_t sample = 0; sample < session->sample_count; sample++)
        set_derived_value(session, index, sample,
                          operands.is_found ? get_derived_value(session, operands.left, sample) -
                                                  get_derived_value(session, operands.right, sample)
                                            : NAN);
    return pm4k_recording_add_diagnostic(
        session->recording, "wrapped-count", session->file->error,
        "'%s' is near 2^64 in %zu of %zu samples, so it %s\nthe file's writer subtracted more "
        "misses than there were requests",
        counters[index].name, wrapped_count, (size_t)session->sample_count,
        operands.is_found ? "is recomputed as a signed difference" : "has no value");
}

/* Recomputes a value that the writer derived from a wrapped component. */
static void repair_parent(const struct rgp_session *session, size_t index,
                          struct operand_pair operands, const bool *was_wrapped)
{
    const struct rgp_derived *derived = &session->derived.items[index];
    bool is_affected = false;
    for (uint32_t i = 0; i < derived->component_count; i++) {
        size_t component = find_usable_component(session, derived->components[i]);
        is_affected |= component != SIZE_MAX && was_wrapped[component];
    }
    for (size_t sample = 0; sample < session->sample_count && is_affected; sample++)
        set_derived_value(session, index, sample,
                          operands.is_found
                              ? 100 * get_derived_value(session, operands.left, sample) /
                                    get_derived_value(session, operands.right, sample)
                              : NAN);
}

enum pm4k_status pm4k_rgp_analyze_derived(struct rgp_session *session)
{
    struct pm4k_recorded_counter *counters = session->recording->counters;
    struct operand_pair fractions[RGP_MAX_DERIVED] = {};
    bool was_wrapped[RGP_MAX_DERIVED] = {};
    size_t first = session->counters.count;
    for (size_t i = 0; i < session->derived.count; i++) {
        const struct rgp_derived *derived = &session->derived.items[i];
        char *formula;
        if (derived->unit == UNIT_PERCENT)
            fractions[i] = find_operands(session, derived, i, is_percentage_of);
        if (!fractions[i].is_found)
            continue;
        if (asprintf(&formula, "100 * '%s' / '%s'", counters[first + fractions[i].left].name,
                     counters[first + fractions[i].right].name) < 0)
            return pm4k_fail_memory(session->file->error);
        counters[first + i].formula = formula;
    }
    for (size_t i = 0; i < session->derived.count; i++)
        PM4K_TRY(repair_wrapped_count(session, i, &was_wrapped[i]));
    for (size_t i = 0; i < session->derived.count; i++)
        repair_parent(session, i, fractions[i], was_wrapped);
    return PM4K_OK;
}
