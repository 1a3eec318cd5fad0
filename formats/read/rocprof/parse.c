/* Parses the counter keys of rocprofv3's JSON. Sources: rocprofiler-sdk's tests of that output,
 * and the loader of AMD's rocprof-compute-viewer. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/hash_map.h"
#include "formats/base/vector.h"
#include "formats/read/recording_formats.h"
#include "json.h"
#include "rocprof.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
enum node {
    RECORD_COUNTER = JSON_FIRST_NODE, RECORD_INSTANCE, RECORD_TIMESTAMP, RECORD_VALUE, RECORD,
    PROCESS, METADATA, PID, CONFIG, INTERVAL, INTERVAL_UNIT,
    AGENT, AGENT_PRODUCT, KERNEL, SYMBOL_ID, SYMBOL_NAME, SYMBOL_MANGLED_NAME,
    COUNTER, COUNTER_AGENT, COUNTER_ID, COUNTER_NAME, COUNTER_BLOCK, COUNTER_DESCRIPTION, COUNTER_FORMULA,
    INSTANCE, INSTANCE_ID, SIZE, INDEX, DIMENSION_NAME, DIMENSION_NUMBER,
    CALLBACKS, BATCH, DISPATCH_DATA, DISPATCH, BATCH_AGENT, BATCH_DISPATCH, BATCH_KERNEL,
    BATCH_START, BATCH_END, OTHER_BATCH, FIRST_PROPERTY
};
// clang-format on

/* An ID is a number, or an object whose member "handle" is that number. */
#define ID_KEY(parent, name, node) JSON_KEY(parent, name, node), JSON_KEY(node, "handle", node)

#define PROPERTY_KEY(name) JSON_KEY(AGENT, #name, FIRST_PROPERTY + ROCPROF_PROPERTY_##name),

static const struct json_key keys[] = {ID_KEY(RECORD, "counter_id", RECORD_COUNTER),
                                       JSON_KEY(RECORD, "instance_id", RECORD_INSTANCE),
                                       JSON_KEY(RECORD, "timestamp", RECORD_TIMESTAMP),
                                       JSON_KEY(RECORD, "value", RECORD_VALUE),

                                       JSON_KEY(JSON_ROOT, ROCPROF_TOP_KEY, PROCESS),
                                       JSON_KEY(PROCESS, "metadata", METADATA),
                                       JSON_KEY(METADATA, "pid", PID),
                                       JSON_KEY(METADATA, "config", CONFIG),
                                       JSON_KEY(CONFIG, "spm_sample_interval", INTERVAL),
                                       JSON_KEY(CONFIG, "spm_sample_interval_unit", INTERVAL_UNIT),

                                       JSON_KEY(PROCESS, "agents", AGENT),
                                       ID_KEY(AGENT, "id", SYMBOL_ID),
                                       JSON_KEY(AGENT, "name", SYMBOL_NAME),
                                       JSON_KEY(AGENT, "product_name", AGENT_PRODUCT),
                                       JSON_KEY(PROCESS, "kernel_symbols", KERNEL),
                                       JSON_KEY(KERNEL, "kernel_id", SYMBOL_ID),
                                       JSON_KEY(KERNEL, "formatted_kernel_name", SYMBOL_NAME),
                                       JSON_KEY(KERNEL, "kernel_name", SYMBOL_MANGLED_NAME),

                                       JSON_KEY(PROCESS, "counters", COUNTER),
                                       ID_KEY(COUNTER, "agent_id", COUNTER_AGENT),
                                       ID_KEY(COUNTER, "id", COUNTER_ID),
                                       JSON_KEY(COUNTER, "name", COUNTER_NAME),
                                       JSON_KEY(COUNTER, "block", COUNTER_BLOCK),
                                       JSON_KEY(COUNTER, "description", COUNTER_DESCRIPTION),
                                       JSON_KEY(COUNTER, "expression", COUNTER_FORMULA),
                                       JSON_KEY(COUNTER, "dimensions", SIZE),
                                       JSON_KEY(SIZE, "name", DIMENSION_NAME),
                                       JSON_KEY(SIZE, "instance_size", DIMENSION_NUMBER),
                                       JSON_KEY(COUNTER, "instances", INSTANCE),
                                       JSON_KEY(INSTANCE, "instance_id", INSTANCE_ID),
                                       JSON_KEY(INSTANCE, "dimensions", INDEX),
                                       JSON_KEY(INDEX, "dimension_name", DIMENSION_NAME),
                                       JSON_KEY(INDEX, "index", DIMENSION_NUMBER),

                                       JSON_KEY(PROCESS, "callback_records", CALLBACKS),
                                       JSON_KEY(CALLBACKS, "spm_counter_collection", BATCH),
                                       JSON_KEY(CALLBACKS, "counter_collection", OTHER_BATCH),
                                       JSON_KEY(BATCH, "records", RECORD),
                                       JSON_KEY(DISPATCH_DATA, "start_timestamp", BATCH_START),
                                       JSON_KEY(DISPATCH_DATA, "end_timestamp", BATCH_END),
                                       JSON_KEY(BATCH, "dispatch_data", DISPATCH_DATA),
                                       JSON_KEY(DISPATCH_DATA, "dispatch_info", DISPATCH),
                                       ID_KEY(DISPATCH, "agent_id", BATCH_AGENT),
                                       ID_KEY(DISPATCH, "dispatch_id", BATCH_DISPATCH),
                                       ID_KEY(DISPATCH, "kernel_id", BATCH_KERNEL),

                                       ROCPROF_AGENT_PROPERTIES(PROPERTY_KEY)};

static const char dimension_names[ROCPROF_DIMENSION_COUNT][24] = {
    [ROCPROF_XCC] = "DIMENSION_XCC",
    [ROCPROF_INSTANCE] = "DIMENSION_INSTANCE",
    [ROCPROF_SE] = "DIMENSION_SHADER_ENGINE",
    [ROCPROF_SA] = "DIMENSION_SHADER_ARRAY",
    [ROCPROF_WGP] = "DIMENSION_WGP"};

constexpr size_t MAX_TEXT_LENGTH = 1024;

/* The current objects. Each is appended to a vector of `file` at its closing brace. */
struct parser {
    struct rocprof_file *file;
    const struct pm4k_recording_options *options;
    struct pm4k_error *error;
    locale_t c_locale;
    uint64_t text_bytes;
    struct pm4k_hash_map sources;

    uint32_t process;
    uint64_t pid;
    struct rocprof_symbol symbol;
    struct rocprof_agent agent;
    struct rocprof_counter counter;
    struct rocprof_instance instance;
    unsigned dimension;
    uint64_t dimension_number;
    struct rocprof_batch batch;
    bool is_in_batch;
    bool reads_totals;
    struct rocprof_source source;
    struct rocprof_record record;
    unsigned record_keys; /* one bit for each member of the record that had a valid value */
};

static bool text_equals(const char *text, size_t size, const char *word)
{
    return size == strlen(word) && memcmp(text, word, size) == 0;
}

/* Parses a uint64_t with an optional ".0". IDs exceed 2^53, so a double would round them. */
static bool parse_digits(const char *text, size_t size, uint64_t *number)
{
    if (size > 2 && text[size - 2] == '.' && text[size - 1] == '0')
        size -= 2;
    uint64_t sum = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned digit = (unsigned)(text[i] - '0');
        if (digit > 9 || (i >= 19 && sum > (UINT64_MAX - digit) / 10))
            return false;
        sum = sum * 10 + digit;
    }
    *number = sum;
    return size > 0;
}

static double parse_float(const struct parser *parser, const char *text, size_t size)
{
    char copy[400];
    char *end;
    if (size == 0 || size >= sizeof copy)
        return NAN;
    memcpy(copy, text, size);
    copy[size] = '\0';
    double float_value = strtod_l(copy, &end, parser->c_locale);
    return *end ? NAN : float_value;
}

static bool parse_uint64(const struct parser *parser, const char *text, size_t size,
                         uint64_t *number)
{
    if (parse_digits(text, size, number))
        return true;
    double float_value = parse_float(parser, text, size);
    bool is_exact = float_value >= 0 && float_value <= 0x1p53 && float_value == floor(float_value);
    *number = is_exact ? (uint64_t)float_value : 0;
    return is_exact;
}

/* rocprofiler-sdk stores values as doubles, so its decoder's saturation marker appears as 2^64. */
void pm4k_rocprof_set_record_value(struct rocprof_record *record, long double number)
{
    record->is_float = false;
    if (!isfinite(number))
        record->value.count = PM4K_STORED_ABSENT;
    else if (fabsl(number - 0x1p64L) <= 0x1p16L) /* the writer may have rounded it */
        record->value.count = UINT64_MAX;
    else if (number >= 0 && number < 0x1p64L && number == floorl(number))
        record->value.count = (uint64_t)number;
    else
        *record = (struct rocprof_record){
            record->timestamp, {.float64 = (double)number}, record->source, true};
}

static void parse_record_value(struct parser *parser, const char *text, size_t size)
{
    struct rocprof_record *record = &parser->record;
    record->is_float = false;
    if (!parse_digits(text, size, &record->value.count) ||
        record->value.count >= PM4K_STORED_ABSENT)
        pm4k_rocprof_set_record_value(record, parse_float(parser, text, size));
}

static enum pm4k_status check_size(const struct parser *parser)
{
    uint64_t limit = parser->options->max_size;
    if (parser->text_bytes + parser->file->records.count * sizeof parser->record <= limit)
        return PM4K_OK;
    return pm4k_fail_max_size(parser->error, limit);
}

static enum pm4k_status store_text(struct parser *parser, char **destination, const char *text,
                                   size_t size)
{
    size = strnlen(text, pm4k_min(size, MAX_TEXT_LENGTH));
    parser->text_bytes += size;
    free(*destination);
    *destination = size ? strndup(text, size) : nullptr;
    return size && !*destination ? pm4k_fail_memory(parser->error) : check_size(parser);
}

static enum pm4k_status handle_metadata_value(struct parser *parser, unsigned node,
                                              const char *text, size_t size)
{
    struct rocprof_counter *counter = &parser->counter;
    struct rocprof_batch *batch = &parser->batch;
    if (node >= FIRST_PROPERTY) {
        unsigned index = node - FIRST_PROPERTY;
        if (parse_uint64(parser, text, size, &parser->agent.properties[index]))
            parser->agent.property_mask |= UINT64_C(1) << index;
        return PM4K_OK;
    }
    switch (node) {
    case AGENT_PRODUCT:
        snprintf(parser->agent.product, sizeof parser->agent.product, "%.*s", (int)size, text);
        return PM4K_OK;
    case SYMBOL_MANGLED_NAME:
        return parser->symbol.name ? PM4K_OK : store_text(parser, &parser->symbol.name, text, size);
    case SYMBOL_NAME:
        return size ? store_text(parser, &parser->symbol.name, text, size) : PM4K_OK;
    case COUNTER_NAME:
        return store_text(parser, &counter->name, text, size);
    case COUNTER_BLOCK:
        return store_text(parser, &counter->block, text, size);
    case COUNTER_DESCRIPTION:
        return store_text(parser, &counter->description, text, size);
    case COUNTER_FORMULA:
        return store_text(parser, &counter->expression, text, size);
    case INTERVAL_UNIT:
        parser->file->interval_in_refclk = text_equals(text, size, "refclk_cycles");
        return PM4K_OK;
    case DIMENSION_NAME:
        for (unsigned i = 0; i < ROCPROF_DIMENSION_COUNT; i++)
            if (text_equals(text, size, dimension_names[i]))
                parser->dimension = i;
        return PM4K_OK;
    default:
        break;
    }
    const struct {
        unsigned node;
        uint64_t *number;
        bool *is_present;
    } numbers[] = {{DIMENSION_NUMBER, &parser->dimension_number, nullptr},
                   {PID, &parser->pid, nullptr},
                   {INSTANCE_ID, &parser->instance.id, nullptr},
                   {INTERVAL, &parser->file->interval, nullptr},
                   {SYMBOL_ID, &parser->symbol.id, nullptr},
                   {COUNTER_AGENT, &counter->agent, nullptr},
                   {COUNTER_ID, &counter->handle, nullptr},
                   {BATCH_START, &batch->start, nullptr},
                   {BATCH_END, &batch->end, nullptr},
                   {BATCH_AGENT, &batch->agent, &batch->has_agent},
                   {BATCH_DISPATCH, &batch->dispatch, &batch->has_dispatch},
                   {BATCH_KERNEL, &batch->kernel, &batch->has_kernel}};
    for (size_t i = 0; i < PM4K_COUNT(numbers); i++)
        if (numbers[i].node == node && parse_uint64(parser, text, size, numbers[i].number) &&
            numbers[i].is_present)
            *numbers[i].is_present = true;
    return PM4K_OK;
}

static enum pm4k_status handle_value(void *context, unsigned node, const char *text, size_t size)
{
    struct parser *parser = context;
    if (node > RECORD_VALUE || node < RECORD_COUNTER)
        return handle_metadata_value(parser, node, text, size);
    uint64_t *number = node == RECORD_COUNTER    ? &parser->source.handle
                       : node == RECORD_INSTANCE ? &parser->source.id
                                                 : &parser->record.timestamp;
    if (node == RECORD_VALUE)
        parse_record_value(parser, text, size);
    else if (!parse_uint64(parser, text, size, number))
        return PM4K_OK;
    parser->record_keys |= 1U << (node - RECORD_COUNTER);
    return PM4K_OK;
}

/* Moves `item` to the end of a vector of the file, or returns the failure from the caller. */
#define MOVE_TO(vector, item)                                                     \
    do {                                                                          \
        if (file->vector.count == ROCPROF_MAX_ITEMS)                              \
            return pm4k_fail(parser->error, PM4K_ERR_LIMIT,                       \
                             "the number of " #vector " exceeds the limit of %d", \
                             ROCPROF_MAX_ITEMS);                                  \
        if (!pm4k_vector_push(&file->vector, item))                               \
            return pm4k_fail_memory(parser->error);                               \
        memset(&(item), 0, sizeof(item));                                         \
    } while (0)

static enum pm4k_status end_record(struct parser *parser)
{
    struct rocprof_file *file = parser->file;
    if (parser->record_keys != (1U << (RECORD - RECORD_COUNTER)) - 1) {
        file->incomplete_record_count++;
        return PM4K_OK;
    }
    uint32_t *source =
        pm4k_hash_map_insert(&parser->sources, parser->source.handle, parser->source.id);
    if (!source || !pm4k_vector_reserve(&file->records, 1))
        return pm4k_fail_memory(parser->error);
    if (*source == PM4K_HASH_MAP_UNSET) {
        *source = (uint32_t)file->sources.count;
        MOVE_TO(sources, parser->source);
    }
    parser->record.source = *source;
    file->records.items[file->records.count++] = parser->record;
    return check_size(parser);
}

static enum pm4k_status end_batch(struct parser *parser)
{
    struct rocprof_file *file = parser->file;
    struct rocprof_batch *batch = &parser->batch;
    /* The PID can follow the records, so the process is selected after parsing. */
    const struct pm4k_track track = {.has_process = true,
                                     .process = parser->options->process,
                                     .has_dispatch = batch->has_dispatch,
                                     .dispatch = batch->dispatch,
                                     .has_agent = batch->has_agent,
                                     .agent = batch->agent};
    parser->is_in_batch = false;
    if (!pm4k_track_is_selected(&track, parser->options)) {
        file->unselected_record_count += file->records.count - batch->first_record;
        file->records.count = batch->first_record;
    }
    batch->end_record = file->records.count;
    if (batch->end_record > batch->first_record)
        MOVE_TO(batches, parser->batch);
    return PM4K_OK;
}

static enum pm4k_status end_dimension(struct parser *parser,
                                      struct rocprof_coordinates *coordinates, bool is_size)
{
    unsigned dimension = parser->dimension;
    if (dimension == ROCPROF_DIMENSION_COUNT)
        return PM4K_OK;
    unsigned limit = dimension == ROCPROF_XCC ? PM4K_MAX_XCC : 1U << ROCPROF_INDEX_BITS;
    if (parser->dimension_number >= limit + is_size)
        return pm4k_fail(parser->error, PM4K_ERR_LIMIT, "%s %" PRIu64 " exceeds the limit of %u",
                         dimension_names[dimension], parser->dimension_number, limit);
    coordinates->indices[dimension] = (uint16_t)parser->dimension_number;
    coordinates->dimension_mask |= 1U << dimension;
    return PM4K_OK;
}

static enum pm4k_status begin_object(void *context, unsigned node)
{
    struct parser *parser = context;
    if (node == RECORD) {
        /* A total has no instance ID and no timestamp. */
        parser->record_keys = parser->reads_totals ? 1U << (RECORD_INSTANCE - RECORD_COUNTER) |
                                                         1U << (RECORD_TIMESTAMP - RECORD_COUNTER)
                                                   : 0;
    } else if (node == OTHER_BATCH) {
        parser->file->has_other_kind = true;
    } else if (node == SIZE || node == INDEX) {
        parser->dimension = ROCPROF_DIMENSION_COUNT;
        parser->dimension_number = 0;
    } else if (node == BATCH) {
        parser->batch = (struct rocprof_batch){.process = parser->process,
                                               .first_record = parser->file->records.count};
        parser->is_in_batch = true;
    }
    return PM4K_OK;
}

static enum pm4k_status end_list_item(struct parser *parser, unsigned node)
{
    struct rocprof_file *file = parser->file;
    parser->symbol.process = parser->counter.process = parser->process;
    parser->instance.counter = (uint32_t)file->counters.count;
    if (node == KERNEL)
        MOVE_TO(kernels, parser->symbol);
    else if (node == COUNTER)
        MOVE_TO(counters, parser->counter);
    else
        MOVE_TO(instances, parser->instance);
    return PM4K_OK;
}

static enum pm4k_status end_agent(struct parser *parser)
{
    struct rocprof_file *file = parser->file;
    parser->agent.symbol = parser->symbol;
    parser->agent.symbol.process = parser->process;
    MOVE_TO(agents, parser->agent);
    parser->symbol = (struct rocprof_symbol){};
    parser->text_bytes += sizeof parser->agent;
    return check_size(parser);
}

static enum pm4k_status end_process(struct parser *parser)
{
    struct rocprof_file *file = parser->file;
    MOVE_TO(pids, parser->pid);
    parser->process++;
    return PM4K_OK;
}

static enum pm4k_status end_object(void *context, unsigned node)
{
    struct parser *parser = context;
    switch (node) {
    case RECORD:
        return end_record(parser);
    case BATCH:
        return end_batch(parser);
    case SIZE:
        return end_dimension(parser, &parser->counter.sizes, true);
    case INDEX:
        return end_dimension(parser, &parser->instance.coordinates, false);
    case PROCESS:
        return end_process(parser);
    case AGENT:
        return end_agent(parser);
    case KERNEL:
    case COUNTER:
    case INSTANCE:
        return end_list_item(parser, node);
    default:

        return PM4K_OK;
    }
}

static enum pm4k_status end_truncated_process(struct parser *parser)
{
    if (parser->is_in_batch)
        PM4K_TRY(end_batch(parser));
    return end_process(parser);
}

static void release_counter(struct rocprof_counter *counter)
{
    free(counter->name);
    free(counter->block);
    free(counter->description);
    free(counter->expression);
}

enum pm4k_status pm4k_rocprof_parse(struct pm4k_input *input,
                                    const struct pm4k_recording_options *options, bool reads_totals,
                                    struct rocprof_file *file, struct pm4k_error *error)
{
    *file = (struct rocprof_file){};
    struct parser parser = {.file = file,
                            .options = options,
                            .error = error,
                            .reads_totals = reads_totals,
                            .c_locale = newlocale(LC_ALL_MASK, "C", nullptr)};
    if (!parser.c_locale)
        return pm4k_fail_memory(error);
    struct json_key selected_keys[PM4K_COUNT(keys)];
    memcpy(selected_keys, keys, sizeof keys);
    for (size_t i = 0; i < PM4K_COUNT(keys) && reads_totals; i++)
        if (keys[i].parent == CALLBACKS)
            selected_keys[i].node = keys[i].node == BATCH ? OTHER_BATCH : BATCH;
    const struct json_reader reader = {selected_keys, PM4K_COUNT(keys), &parser,
                                       begin_object,  end_object,       handle_value};
    enum pm4k_status status = pm4k_json_read(input, &reader, error);
    if (status == PM4K_ERR_CORRUPT) {
        enum pm4k_status end_status = end_truncated_process(&parser);
        status = end_status == PM4K_OK ? status : end_status;
    }
    /* Discard the instances of a truncated counter, which would attach to the next added one. */
    while (file->instances.count &&
           file->instances.items[file->instances.count - 1].counter == file->counters.count)
        file->instances.count--;
    release_counter(&parser.counter);
    free(parser.symbol.name);
    free(parser.sources.entries);
    freelocale(parser.c_locale);
    return status;
}

void pm4k_rocprof_release(struct rocprof_file *file)
{
    for (size_t i = 0; i < file->agents.count; i++)
        free(file->agents.items[i].symbol.name);
    for (size_t i = 0; i < file->kernels.count; i++)
        free(file->kernels.items[i].name);
    for (size_t i = 0; i < file->counters.count; i++)
        release_counter(&file->counters.items[i]);
    free(file->pids.items);
    free(file->agents.items);
    free(file->kernels.items);
    free(file->counters.items);
    free(file->instances.items);
    free(file->sources.items);
    free(file->records.items);
    free(file->batches.items);
}
