/* Reads spm_dump_N.txt of aqlprofile's older test program: one hex 16-bit word per line. The first
 * two words are the valid byte count, and the samples start at word 16. */
#include "formats/base/io/input.h"
#include "formats/base/io/line_splitter.h"
#include "internal.h"

#include <ctype.h>

constexpr size_t MAX_LINE_LENGTH = 64 << 10;
constexpr int HEADER_WORDS = BUFFER_HEADER_SIZE / 2;

struct dump {
    struct pm4k_line_splitter lines;
    uint64_t valid_size;
    uint64_t delivered_size;
    uint16_t word; /* the word that was read last */
};

bool pm4k_is_text_dump(const uint8_t *head, size_t size)
{
    /* Binary samples contain control bytes: at least the zeros at the top of a timestamp. */
    for (size_t i = 0; i < size; i++)
        if (head[i] < ' ' && !isspace(head[i]))
            return false;
    return memchr(head, '\n', size) || memchr(head, '\r', size);
}

static bool parse_word(struct pm4k_text line, uint16_t *word)
{
    while (*line.at == ' ' || *line.at == '\t')
        line.at++;
    if (line.end - line.at > 2 && line.at[0] == '0' && (line.at[1] | 0x20) == 'x')
        line.at += 2;
    unsigned value = 0;
    bool is_word = line.end - line.at <= 4;
    for (; line.at < line.end && is_word; line.at++) {
        uint8_t digit = (uint8_t)*line.at;
        is_word = (uint8_t)(digit - '0') < 10 || (uint8_t)((digit | 0x20) - 'a') < 6;
        value = value << 4 | ((digit & 15U) + 9U * (digit >> 6));
    }
    *word = (uint16_t)value;
    return is_word;
}

static enum pm4k_status read_next_word(struct dump *dump, struct pm4k_error *error)
{
    struct pm4k_text line;
    PM4K_TRY(pm4k_line_splitter_next(&dump->lines, &line, error));
    if (!line.at)
        return pm4k_fail(error, PM4K_ERR_CORRUPT,
                         "the dump ends after %" PRIu64 " of its %" PRIu64 " valid bytes",
                         dump->delivered_size, dump->valid_size);
    if (parse_word(line, &dump->word))
        return PM4K_OK;
    int length = line.end - line.at < 24 ? (int)(line.end - line.at) : 24;
    return pm4k_fail(error, PM4K_ERR_CORRUPT, "line %" PRIu64 ": '%.*s' is not a 16-bit hex word",
                     dump->lines.line_number, length, line.at);
}

static enum pm4k_status read_dump(void *context, void *buffer, size_t capacity, size_t *bytes_read,
                                  struct pm4k_error *error)
{
    struct dump *dump = context;
    for (*bytes_read = 0; *bytes_read < capacity && dump->delivered_size < dump->valid_size;
         dump->delivered_size++) {
        if (dump->delivered_size % 2 == 0)
            PM4K_TRY(read_next_word(dump, error));
        ((uint8_t *)buffer)[(*bytes_read)++] =
            (uint8_t)(dump->word >> dump->delivered_size % 2 * 8);
    }
    return PM4K_OK;
}

static void close_dump(void *context)
{
    struct dump *dump = context;
    dump->lines.source.close(dump->lines.source.context);
    free(dump->lines.bytes);
    free(dump);
}

/* Skips title lines before the first word, such as the command that printed the dump. */
static enum pm4k_status read_header(struct dump *dump, struct pm4k_error *error)
{
    constexpr size_t MAX_TITLE_LINES = 8;
    uint16_t words[HEADER_WORDS];
    size_t title_line_count = 0;
    for (size_t count = 0; count < HEADER_WORDS;) {
        struct pm4k_text line;
        PM4K_TRY(pm4k_line_splitter_next(&dump->lines, &line, error));
        if (line.at && parse_word(line, &words[count]))
            count++;
        else if (!line.at || count || ++title_line_count > MAX_TITLE_LINES)
            return pm4k_fail(error, PM4K_ERR_FORMAT,
                             "the text is not an SPM dump, which starts with %d lines of one "
                             "16-bit hex word",
                             HEADER_WORDS);
    }
    dump->valid_size = words[0] | (uint64_t)words[1] << 16;
    return PM4K_OK;
}

enum pm4k_status pm4k_read_text_dump(struct pm4k_input *input, struct pm4k_track *track,
                                     struct pm4k_error *error)
{
    struct dump *dump = calloc(1, sizeof *dump);
    if (!dump) {
        pm4k_input_free(input);
        return pm4k_fail_memory(error);
    }
    dump->lines.source = pm4k_input_get_source(input);
    dump->lines.max_line_length = MAX_LINE_LENGTH;
    track->source = (struct pm4k_source){read_dump, close_dump, dump};
    track->size = PM4K_UNKNOWN_SIZE;
    return read_header(dump, error);
}
