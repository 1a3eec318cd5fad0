/* Reads the CSV files of rocprofv3 and rocprof-compute. A long file has one row for each value, and
 * a wide file has one row for each dispatch and one column for each counter. */
#include "formats/base/bits.h"
#include "formats/base/error.h"
#include "formats/base/io/csv_reader.h"
#include "formats/base/text.h"
#include "profile.h"

#include <ctype.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <strings.h>

constexpr size_t HEADER_SEARCH_SIZE = 64 << 10;
constexpr size_t NO_COLUMN = SIZE_MAX;

/* The roles before NAME identify the dispatch. */
enum role { DISPATCH, KERNEL, AGENT, PROCESS, NAME, VALUE, TIMESTAMP, START, END, ROLE_COUNT };

static const struct {
    char title[16];
    enum role role;
} known_columns[] = {{"Dispatch_Id", DISPATCH}, {"Kernel_Name", KERNEL},   {"Agent_Id", AGENT},
                     {"GPU_ID", AGENT},         {"Process_Id", PROCESS},   {"PID", PROCESS},
                     {"Counter_Name", NAME},    {"Counter_Value", VALUE},  {"Timestamp", TIMESTAMP},
                     {"End_Timestamp", END},    {"Start_Timestamp", START}};

/* In a wide file, a column with one of these prefixes describes the dispatch. Joining passes adds
 * suffixes, as in Wave_Size_1. */
static const char attribute_prefixes[][16] = {
    "Accum_VGPR",    "Agent_",  "Arch_VGPR",       "Correlation_", "Dispatch_",
    "End_Timestamp", "GPU_ID",  "Grid_",           "Group_",       "Guid",
    "Kernel_",       "Kind",    "LDS_Block_",      "LDS_Per_",     "Node",
    "obj",           "PID",     "Private_",        "Process_",     "Queue_",
    "Scratch_",      "SGPR",    "Start_Timestamp", "Stream_",      "Thread_",
    "TID",           "Unnamed", "VGPR_",           "Wave_Size",    "Workgroup_",
    "XCC_Index"};

struct label {
    struct pm4k_profile_value value; /* its counter, unit and resolution */
    size_t column;                   /* in a wide file */
};

struct parser {
    struct pm4k_csv_reader csv;
    struct pm4k_profile *profile;
    struct pm4k_error *error;
    locale_t c_locale;
    size_t columns[ROLE_COUNT];
    size_t column_count;
    struct pm4k_name_table label_texts;
    PM4K_VECTOR(struct label) labels; /* one for each text */
    PM4K_VECTOR(char) scratch;
    struct pm4k_profile_dispatch dispatch;
    char decimal_mark; /* 0 until a number has one */
};

static void release_parser(struct parser *parser)
{
    pm4k_csv_reader_release(&parser->csv);
    pm4k_name_table_release(&parser->label_texts);
    free(parser->labels.items);
    free(parser->scratch.items);
    if (parser->c_locale)
        freelocale(parser->c_locale);
}

static bool contains_title(const char *line, size_t length, const char *title)
{
    size_t title_length = strlen(title);
    for (size_t i = 0; i + title_length <= length; i++)
        if (tolower((unsigned char)line[i]) == *title &&
            strncasecmp(line + i, title, title_length) == 0)
            return true;
    return false;
}

/* Returns the separator of the first line that names the dispatch and the kernel, or 0. */
static char find_header(const uint8_t *head, size_t size, size_t *offset, uint64_t *row_count)
{
    const char *text = (const char *)head;
    size = size ? strnlen(text, pm4k_min(size, HEADER_SEARCH_SIZE)) : 0;
    *row_count = 0;
    for (*offset = pm4k_get_bom_size(head, size); *offset < size; ++*row_count) {
        const char *line = text + *offset;
        const char *newline = memchr(line, '\n', size - *offset);
        size_t length = newline ? (size_t)(newline - line) : size - *offset;
        if (contains_title(line, length, "dispatch_id") &&
            contains_title(line, length, "kernel_name") && !memchr(line, '{', length))
            for (size_t i = 0; i < length; i++)
                if (strchr(",;\t|", line[i]))
                    return line[i];
        *offset += length + 1;
    }
    return 0;
}

bool pm4k_is_profile_csv(const uint8_t *head, size_t size)
{
    size_t offset;
    uint64_t row_count;
    return find_header(head, size, &offset, &row_count) != 0;
}

static enum pm4k_status fail_field(const struct parser *parser, size_t column, const char *problem)
{
    struct pm4k_csv_field field = parser->csv.fields.items[column];
    return pm4k_fail(parser->error, PM4K_ERR_FORMAT, "row %" PRIu64 ", column %zu: '%.*s' %s",
                     parser->csv.row_number, column + 1, (int)pm4k_min(field.length, 80),
                     field.text, problem);
}

/* A file uses one decimal mark, so the other character separates thousands. */
static enum pm4k_status check_decimal_mark(struct parser *parser, size_t column, const char *mark)
{
    struct pm4k_csv_field field = parser->csv.fields.items[column];
    bool can_group = field.text + field.length - mark == 4 && mark - field.text <= 3;
    char usual_mark = parser->csv.separator == ';' ? ',' : '.';
    if (parser->decimal_mark ? *mark != parser->decimal_mark : can_group && *mark != usual_mark)
        return fail_field(parser, column,
                          "may have a thousands separator; save the numbers without one");
    parser->decimal_mark = *mark;
    return PM4K_OK;
}

/* Gives NaN for an empty field. */
static enum pm4k_status parse_number(struct parser *parser, size_t column, long double *number)
{
    struct pm4k_csv_field field = parser->csv.fields.items[column];
    uint64_t integer = 0;
    size_t length = 0;
    for (; length < field.length && length < 19 && (unsigned)(field.text[length] - '0') < 10;)
        integer = integer * 10 + (unsigned)(field.text[length++] - '0');
    if (length < field.length && field.text[length] == parser->decimal_mark && length)
        for (length++; length < field.length && field.text[length] == '0';)
            length++;
    if (length == field.length) {
        *number = length ? (long double)integer : NAN;
        return PM4K_OK;
    }
    char copy[128] = "";
    char *end;
    memcpy(copy, field.text, pm4k_min(field.length, sizeof copy - 1));
    char *mark = strpbrk(copy, ".,");
    if (mark) {
        PM4K_TRY(check_decimal_mark(parser, column, field.text + (mark - copy)));
        *mark = '.';
    }
    *number = strtold_l(copy, &end, parser->c_locale);
    if (end != copy + field.length)
        return fail_field(parser, column, "is not a number, or has thousands separators");
    if (!isfinite((double)*number))
        *number = NAN;
    return PM4K_OK;
}

/* Parses an ID such as "7" or "Agent 7". `*id` stays 0 if the column is absent. */
static enum pm4k_status parse_id(struct parser *parser, enum role role, uint64_t *id)
{
    size_t column = parser->columns[role];
    long double number;
    if (column == NO_COLUMN)
        return PM4K_OK;
    struct pm4k_csv_field *field = &parser->csv.fields.items[column];
    for (; role == AGENT && field->length && !isdigit((unsigned char)*field->text); field->length--)
        field->text++;
    PM4K_TRY(parse_number(parser, column, &number));
    if (!(number >= 0 && number <= UINT64_MAX) || number != (uint64_t)number)
        return fail_field(parser, column, "is not a non-negative integer");
    *id = (uint64_t)number;
    return PM4K_OK;
}

static bool has_exponent(const struct parser *parser, enum role role)
{
    struct pm4k_csv_field field = parser->csv.fields.items[parser->columns[role]];
    return memchr(field.text, 'E', field.length) != nullptr;
}

static enum pm4k_status parse_duration(struct parser *parser, double *duration_ns)
{
    long double start;
    long double end;
    if (parser->columns[START] == NO_COLUMN || parser->columns[END] == NO_COLUMN)
        return PM4K_OK;
    PM4K_TRY(parse_number(parser, parser->columns[START], &start));
    PM4K_TRY(parse_number(parser, parser->columns[END], &end));
    if (has_exponent(parser, START) || has_exponent(parser, END))
        parser->profile->has_rounded_times = true;
    else if (end > start)
        *duration_ns = (double)(end - start);
    return PM4K_OK;
}

static enum pm4k_status parse_kernel(struct parser *parser, uint32_t *kernel)
{
    struct pm4k_csv_field field = parser->csv.fields.items[parser->columns[KERNEL]];
    if (memchr(field.text, '"', field.length)) {
        size_t length = 0;
        if (!pm4k_vector_reserve(&parser->scratch, field.length))
            return pm4k_fail_memory(parser->error);
        for (size_t i = 0; i < field.length; i++) {
            parser->scratch.items[length++] = field.text[i];
            i += field.text[i] == '"' && field.text[i + 1] == '"';
        }
        field = (struct pm4k_csv_field){parser->scratch.items, length};
    }
    return pm4k_profile_add_kernel(parser->profile, field.text, field.length, kernel,
                                   parser->error);
}

static enum pm4k_status parse_dispatch(struct parser *parser)
{
    struct pm4k_profile_dispatch dispatch = {.has_id = true,
                                             .has_agent = parser->columns[AGENT] != NO_COLUMN};
    const struct pm4k_profile_dispatch *previous = &parser->dispatch;
    PM4K_TRY(parse_id(parser, DISPATCH, &dispatch.id));
    PM4K_TRY(parse_id(parser, AGENT, &dispatch.agent));
    PM4K_TRY(parse_id(parser, PROCESS, &dispatch.process));
    PM4K_TRY(parse_kernel(parser, &dispatch.kernel));
    if (previous->has_id && dispatch.id == previous->id && dispatch.agent == previous->agent &&
        dispatch.process == previous->process && dispatch.kernel == previous->kernel)
        return PM4K_OK;
    PM4K_TRY(parse_duration(parser, &dispatch.duration_ns));
    parser->dispatch = dispatch;
    return parser->profile->on_dispatch(parser->profile->context, &dispatch, parser->error);
}

/* Parses the "5]" or "XCC: 0, SE: 1, Instance: 0]" that follows the bracket of a label. */
static bool parse_unit(const char *text, struct pm4k_profile_value *value)
{
    static const char keys[ROCPROF_DIMENSION_COUNT][12] = {
        "XCC:", "Instance:", "SE:", "SA:", "WGP:"};
    bool is_numbered = isdigit((unsigned char)*text);
    value->resolution = is_numbered ? PM4K_RESOLUTION_NUMBERED : PM4K_RESOLUTION_LOCATED;
    for (char *end; *text != ']'; text = end + strspn(end, ",; ")) {
        unsigned dimension = is_numbered ? ROCPROF_INSTANCE : 0;
        while (!is_numbered && strncasecmp(text, keys[dimension], strlen(keys[dimension])) != 0)
            if (++dimension == ROCPROF_DIMENSION_COUNT)
                return false;
        text += is_numbered ? 0 : strlen(keys[dimension]);
        unsigned long index = strtoul(text, &end, 10);
        if (end == text ||
            index >= (dimension == ROCPROF_XCC ? PM4K_MAX_XCC : 1U << ROCPROF_INDEX_BITS))
            return false;
        value->unit.indices[dimension] = (uint16_t)index;
        value->unit.dimension_mask |= 1U << dimension;
    }
    return true;
}

/* Sets `*index` to the label in `column`, which is added if it is new. */
static enum pm4k_status find_label(struct parser *parser, size_t column, uint32_t *index)
{
    struct pm4k_csv_field field = parser->csv.fields.items[column];
    if (!pm4k_name_table_intern(&parser->label_texts, field.text, field.length, index))
        return pm4k_fail_memory(parser->error);
    if (*index < parser->labels.count)
        return PM4K_OK;
    const char *text = parser->label_texts.items[*index];
    size_t length = strcspn(text, "[");
    struct label label = {.column = column};
    if (length == 0 || (text[length] && !parse_unit(text + length + 1, &label.value)))
        return fail_field(parser, column, "is not a counter name with an optional unit");
    if (parser->label_texts.byte_count > parser->profile->max_size)
        return pm4k_fail_max_size(parser->error, parser->profile->max_size);
    PM4K_TRY(pm4k_profile_add_counter(parser->profile, text, length, nullptr, &label.value.counter,
                                      parser->error));
    return pm4k_vector_push(&parser->labels, label) ? PM4K_OK : pm4k_fail_memory(parser->error);
}

static bool is_counter_title(struct pm4k_csv_field title)
{
    for (size_t i = 0; i < PM4K_COUNT(attribute_prefixes); i++)
        if (title.length >= strlen(attribute_prefixes[i]) &&
            strncasecmp(title.text, attribute_prefixes[i], strlen(attribute_prefixes[i])) == 0)
            return false;
    return title.length != 0;
}

static enum pm4k_status parse_header(struct parser *parser)
{
    size_t *columns = parser->columns;
    PM4K_TRY(pm4k_csv_read_row(&parser->csv, parser->error));
    const struct pm4k_csv_field *titles = parser->csv.fields.items;
    parser->column_count = parser->csv.fields.count;
    memset(columns, 0xFF, sizeof parser->columns);
    for (size_t column = parser->column_count; column--;)
        for (size_t i = 0; i < PM4K_COUNT(known_columns); i++)
            if (titles[column].length == strlen(known_columns[i].title) &&
                strncasecmp(titles[column].text, known_columns[i].title, titles[column].length) ==
                    0)
                columns[known_columns[i].role] = column;
    bool is_long = columns[NAME] != NO_COLUMN;
    if (columns[DISPATCH] == NO_COLUMN || columns[KERNEL] == NO_COLUMN ||
        is_long != (columns[VALUE] != NO_COLUMN))
        return pm4k_fail(parser->error, PM4K_ERR_FORMAT,
                         "the header must have the columns Dispatch_Id and Kernel_Name, and both "
                         "or neither of Counter_Name and Counter_Value");
    if (parser->profile->reads_samples != (is_long && columns[TIMESTAMP] != NO_COLUMN))
        return pm4k_fail_profile_kind(parser->profile->reads_samples, parser->error);
    uint32_t index;
    for (size_t column = 0; column < parser->column_count && !is_long; column++)
        if (is_counter_title(titles[column]))
            PM4K_TRY(find_label(parser, column, &index));
    for (enum role role = 0; role < NAME && is_long; role++)
        if (columns[role] != NO_COLUMN && columns[role] > columns[NAME])
            return PM4K_OK;
    parser->csv.prefix_field_count = is_long ? columns[NAME] : 0;
    return PM4K_OK;
}

static enum pm4k_status pass_value(struct parser *parser, struct pm4k_profile_value *value,
                                   size_t column)
{
    PM4K_TRY(parse_number(parser, column, &value->number));
    return isnan(value->number)
               ? PM4K_OK
               : parser->profile->on_value(parser->profile->context, value, parser->error);
}

static bool is_row_blank(const struct pm4k_csv_reader *csv)
{
    for (size_t i = 0; i < csv->fields.count; i++)
        if (csv->fields.items[i].length)
            return false;
    return true;
}

static enum pm4k_status parse_row(struct parser *parser)
{
    struct pm4k_csv_reader *csv = &parser->csv;
    if (csv->fields.count != parser->column_count)
        return pm4k_fail(parser->error,
                         csv->is_at_end && csv->cursor == csv->end ? PM4K_ERR_CORRUPT
                                                                   : PM4K_ERR_FORMAT,
                         "row %" PRIu64 " has %zu fields, but the header has %zu", csv->row_number,
                         csv->fields.count, parser->column_count);
    if (!csv->repeats_prefix)
        PM4K_TRY(parse_dispatch(parser));
    if (parser->columns[NAME] == NO_COLUMN) {
        for (size_t i = 0; i < parser->labels.count; i++)
            PM4K_TRY(
                pass_value(parser, &parser->labels.items[i].value, parser->labels.items[i].column));
        return PM4K_OK;
    }
    uint32_t index;
    PM4K_TRY(find_label(parser, parser->columns[NAME], &index));
    struct pm4k_profile_value *value = &parser->labels.items[index].value;
    if (parser->profile->reads_samples && has_exponent(parser, TIMESTAMP))
        return fail_field(parser, parser->columns[TIMESTAMP],
                          "is a rounded timestamp; save the column with all of its digits");
    PM4K_TRY(parse_id(parser, TIMESTAMP, &value->timestamp));
    return pass_value(parser, value, parser->columns[VALUE]);
}

enum pm4k_status pm4k_profile_read_csv(struct pm4k_input *input, struct pm4k_profile *profile,
                                       struct pm4k_error *error)
{
    [[gnu::cleanup(release_parser)]] struct parser parser = {
        .csv.input = input,
        .profile = profile,
        .error = error,
        .c_locale = newlocale(LC_ALL_MASK, "C", nullptr)};
    const uint8_t *head;
    size_t size;
    size_t offset;
    uint64_t skipped_size;
    if (!parser.c_locale)
        return pm4k_fail_memory(error);
    PM4K_TRY(pm4k_input_peek(input, HEADER_SEARCH_SIZE, &head, &size, error));
    parser.csv.separator = find_header(head, size, &offset, &parser.csv.row_number);
    PM4K_TRY(pm4k_input_skip(input, offset, &skipped_size, error));
    PM4K_TRY(parse_header(&parser));
    for (;;) {
        PM4K_TRY(pm4k_csv_read_row(&parser.csv, error));
        if (parser.csv.fields.count == 0)
            return PM4K_OK;
        if (is_row_blank(&parser.csv))
            parser.csv.prefix_size = 0;
        else
            PM4K_TRY(parse_row(&parser));
    }
}
