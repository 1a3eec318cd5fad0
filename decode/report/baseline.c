/* Writes, reads and applies baselines. A finding is identified by a signature, which omits all that
 * changes when packets or buffers move. */
#include "baseline.h"

#include "findings.h"
#include "formats/base/diagnostic.h"
#include "formats/base/error.h"
#include "formats/base/io/line_reader.h"
#include "formats/base/io/output.h"
#include "formats/base/text.h"
#include "formats/base/vector.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t SIGNATURE_CAPACITY = 512;
constexpr size_t MAX_BASELINE_LINES = 1 << 20;
static const char input_prefix[] = "input ";

/* The name of an input, or a signature with its accepted number of occurrences. */
struct baseline_line {
    char *text;
    uint64_t count; /* 0 for an input */
};

struct pm4k_baseline {
    PM4K_VECTOR(struct baseline_line) lines;
};

/* The findings of one input that have the same signature. */
struct finding_group {
    char signature[SIGNATURE_CAPACITY];
    uint64_t count;     /* of all their occurrences; 0 unless this is the first of them */
    size_t first_index; /* of the first of them */
};

PM4K_DEFINE_CLEANUP(struct pm4k_baseline, pm4k_baseline_free)
PM4K_DEFINE_CLEANUP(struct pm4k_line_reader, pm4k_line_reader_free)

static bool ends_with(const char *begin, const char *end, const char *suffix)
{
    const size_t length = strlen(suffix);
    return (size_t)(end - begin) >= length && memcmp(end - length, suffix, length) == 0;
}

/* Returns the length of the position, GPU address or measured value at `cursor`, or 0. */
static size_t measure_variable(const char *message, const char *cursor, bool is_measured)
{
    if (!isdigit((unsigned char)*cursor) || (cursor > message && !strchr(" (", cursor[-1])))
        return 0;
    if (cursor[0] == '0' && cursor[1] == 'x') {
        const size_t digit_count = strspn(cursor + 2, "0123456789abcdef");
        return digit_count > 8 ? 2 + digit_count : 0;
    }
    const bool is_position = ends_with(message, cursor, " at ") ||
                             ends_with(message, cursor, " at offset ") ||
                             ends_with(message, cursor, " at dword ");
    return is_position || is_measured ? strspn(cursor, "0123456789:.") : 0;
}

/* Makes `text` one line that the line reader returns unchanged. */
static void sanitize_line(char *text)
{
    for (char *cursor = text; *cursor; cursor++)
        if (*cursor < ' ' || *cursor > '~')
            *cursor = '?';
    pm4k_trim_blanks(text);
}

static void format_signature(const struct pm4k_finding *finding, char signature[SIGNATURE_CAPACITY])
{
    const char *subject = finding->place.subject;
    size_t length = (size_t)snprintf(signature, SIGNATURE_CAPACITY, "%s %.64s %.128s%s",
                                     pm4k_severity_get_name(finding->severity), finding->rule->name,
                                     subject ? subject : "", subject ? ": " : "");
    for (const char *cursor = finding->message; *cursor && length + 1 < SIGNATURE_CAPACITY;) {
        const size_t variable_length =
            measure_variable(finding->message, cursor, finding->place.kind != PM4K_IN_PACKETS);
        signature[length++] = *(variable_length ? "*" : cursor);
        cursor += variable_length ? variable_length : 1;
    }
    signature[length] = '\0';
    sanitize_line(signature);
}

/* A baseline is shared, so it has no directory names. */
static void format_input_name(const struct pm4k_findings *findings, char name[SIGNATURE_CAPACITY])
{
    const char *path = pm4k_findings_get_name(findings);
    const char *end = path + strlen(path);
    while (end > path && end[-1] == '/')
        end--;
    const char *begin = end;
    while (begin > path && begin[-1] != '/')
        begin--;
    snprintf(name, SIGNATURE_CAPACITY, "%s\"%.*s\"", input_prefix, (int)(end - begin), begin);
    sanitize_line(name);
}

/* Returns one element for each finding, or null if allocation fails. */
static struct finding_group *group_findings(const struct pm4k_findings *findings, size_t *count)
{
    for (*count = 0; pm4k_findings_at(findings, *count);)
        ++*count;
    struct finding_group *groups = calloc(*count + 1, sizeof *groups);
    for (size_t i = 0; groups && i < *count; i++) {
        const struct pm4k_finding *finding = pm4k_findings_at(findings, i);
        format_signature(finding, groups[i].signature);
        while (groups[i].first_index < i &&
               strcmp(groups[groups[i].first_index].signature, groups[i].signature) != 0)
            groups[i].first_index++;
        groups[groups[i].first_index].count += finding->count;
    }
    return groups;
}

enum pm4k_status pm4k_write_baseline_section(struct pm4k_output *output,
                                             const struct pm4k_findings *findings,
                                             struct pm4k_error *error)
{
    size_t count;
    PM4K_AUTO_FREE struct finding_group *groups = group_findings(findings, &count);
    if (!groups)
        return pm4k_fail_memory(error);
    char name[SIGNATURE_CAPACITY];
    format_input_name(findings, name);
    pm4k_output_printf(output, "%s\n", name);
    for (size_t i = 0; i < count; i++)
        if (groups[i].count)
            pm4k_output_printf(output, "  %" PRIu64 " %s\n", groups[i].count, groups[i].signature);
    return PM4K_OK;
}

/* With `input_name`, searches only the sections of that input. */
static uint64_t find_accepted_count(const struct pm4k_baseline *baseline, const char *input_name,
                                    const char *signature)
{
    uint64_t accepted_count = 0;
    bool is_in_scope = !input_name;
    for (size_t i = 0; i < baseline->lines.count; i++) {
        const struct baseline_line *line = &baseline->lines.items[i];
        if (!line->count)
            is_in_scope = !input_name || strcmp(line->text, input_name) == 0;
        else if (is_in_scope && line->count > accepted_count && strcmp(line->text, signature) == 0)
            accepted_count = line->count;
    }
    return accepted_count;
}

enum pm4k_status pm4k_baseline_apply(const struct pm4k_baseline *baseline,
                                     struct pm4k_findings *findings, struct pm4k_error *error)
{
    size_t count;
    PM4K_AUTO_FREE struct finding_group *groups = group_findings(findings, &count);
    PM4K_AUTO_FREE bool *is_suppressed = calloc(count + 1, sizeof *is_suppressed);
    if (!groups || !is_suppressed)
        return pm4k_fail_memory(error);
    char name[SIGNATURE_CAPACITY];
    format_input_name(findings, name);
    bool has_section = false;
    for (size_t i = 0; i < baseline->lines.count; i++)
        has_section |= strcmp(baseline->lines.items[i].text, name) == 0;
    for (size_t i = 0; i < count; i++)
        is_suppressed[i] =
            groups[i].count
                ? groups[i].count <= find_accepted_count(baseline, has_section ? name : nullptr,
                                                         groups[i].signature)
                : is_suppressed[groups[i].first_index];
    pm4k_findings_suppress(findings, is_suppressed);
    return PM4K_OK;
}

static enum pm4k_status add_line(struct pm4k_baseline *baseline, const char *text,
                                 struct pm4k_error *error)
{
    struct baseline_line line = {};
    if (strncmp(text, input_prefix, strlen(input_prefix)) != 0) {
        char digits[24];
        const size_t length = strcspn(text, " \t");
        snprintf(digits, sizeof digits, "%.*s", (int)length, text);
        if (!pm4k_parse_uint64(digits, &line.count) || !line.count || !text[length])
            return pm4k_fail(error, PM4K_ERR_FORMAT,
                             "expected 'input \"NAME\"' or a positive count and a finding, not "
                             "'%.80s'",
                             text);
        text += length + strspn(text + length, " \t");
    }
    if (baseline->lines.count == MAX_BASELINE_LINES)
        return pm4k_fail(error, PM4K_ERR_LIMIT, "the baseline exceeds the limit of %zu lines",
                         MAX_BASELINE_LINES);
    line.text = strdup(text);
    if (line.text && pm4k_vector_push(&baseline->lines, line))
        return PM4K_OK;
    free(line.text);
    return pm4k_fail_memory(error);
}

enum pm4k_status pm4k_baseline_read(const char *path, struct pm4k_baseline **baseline,
                                    struct pm4k_error *error)
{
    *baseline = nullptr;
    PM4K_CLEANUP(pm4k_line_reader_free) struct pm4k_line_reader *reader = nullptr;
    PM4K_CLEANUP(pm4k_baseline_free) struct pm4k_baseline *result = calloc(1, sizeof *result);
    if (!result)
        return pm4k_fail_memory(error);
    const char *line;
    PM4K_TRY(pm4k_line_reader_open(path, &reader, error));
    PM4K_TRY(pm4k_line_reader_next(reader, &line, error));
    if (!line || strcmp(line, PM4K_BASELINE_HEADER) != 0)
        return pm4k_fail(error, PM4K_ERR_FORMAT,
                         "not a baseline: expected the first line '" PM4K_BASELINE_HEADER "'");
    while (line) {
        if (*line != '#')
            PM4K_TRY(add_line(result, line, error));
        PM4K_TRY(pm4k_line_reader_next(reader, &line, error));
    }
    *baseline = pm4k_steal_pointer(&result);
    return PM4K_OK;
}

void pm4k_baseline_free(struct pm4k_baseline *baseline)
{
    if (!baseline)
        return;
    for (size_t i = 0; i < baseline->lines.count; i++)
        free(baseline->lines.items[i].text);
    free(baseline->lines.items);
    free(baseline);
}
