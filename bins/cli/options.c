/* Parses the command line with getopt_long, from tables of struct cli_option. */
#include "options.h"
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "formats/base/vector.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <sys/stat.h>
#include <unistd.h>

/* getopt_long returns OPERAND_CODE for an operand, because the option string begins with "-". */
constexpr int OPERAND_CODE = 1;
constexpr int FIRST_LONG_CODE = 256;

struct entry {
    const struct cli_option *option;
    void *value;
    char name[40];
};

struct parser {
    struct cli *cli;
    struct entry entries[CLI_MAX_OPTIONS];
    struct option long_options[CLI_MAX_OPTIONS + 1];
    char short_options[2 * CLI_MAX_OPTIONS + 3];
    size_t entry_count;
};

static void *get_option_value(const struct cli_option_group *group, const struct cli_option *option)
{
    return (char *)group->values + option->offset;
}

static void register_option(struct parser *parser, const struct cli_option_group *group,
                            const struct cli_option *option)
{
    struct entry *entry = &parser->entries[parser->entry_count];
    entry->option = option;
    entry->value = get_option_value(group, option);
    snprintf(entry->name, sizeof entry->name, "--%s%s", group->prefix ? group->prefix : "",
             option->name);
    parser->long_options[parser->entry_count] =
        (struct option){entry->name + 2, option->type != CLI_FLAG, nullptr,
                        FIRST_LONG_CODE + (int)parser->entry_count};
    parser->entry_count++;
    if (option->short_name && !group->prefix) {
        char *end = strchr(parser->short_options, '\0');
        end[0] = option->short_name;
        end[1] = option->type == CLI_FLAG ? '\0' : ':';
    }
}

static bool append_item(struct cli *cli, struct cli_list *list, const char *item)
{
    if (pm4k_vector_push(list, item))
        return true;
    cli_fail(cli, "out of memory");
    return false;
}

static bool parse_size(const char *text, uint64_t *size)
{
    char digits[32];
    size_t length = strcspn(text, "kKmMgG");
    if (length >= sizeof digits)
        return false;
    snprintf(digits, sizeof digits, "%.*s", (int)length, text);
    unsigned shift = 0;
    if (text[length]) {
        const char *unit = text + length + 1;
        if (*unit && strcasecmp(unit, "b") != 0 && strcasecmp(unit, "ib") != 0)
            return false;
        shift = 10 * (unsigned)strcspn(" kmg", (const char[]){(char)(text[length] | 0x20), 0});
    }
    if (!pm4k_parse_uint64(digits, size) || *size > UINT64_MAX >> shift)
        return false;
    *size <<= shift;
    return true;
}

/* If `keywords` is a list such as "a|b", checks that `text` is one of them and lowercases it. */
static bool match_keyword(const char *keywords, char *text)
{
    if (!strchr(keywords, '|'))
        return true;
    size_t length = strlen(text);
    for (const char *keyword = keywords; *keyword; keyword += *keyword == '|') {
        size_t keyword_length = strcspn(keyword, "|");
        if (keyword_length == length && strncasecmp(keyword, text, length) == 0) {
            memcpy(text, keyword, length); // NOLINT(bugprone-not-null-terminated-result)
            return true;
        }
        keyword += keyword_length;
    }
    return false;
}

static bool store_option_value(struct cli *cli, const struct entry *entry, char *text)
{
    struct cli_number *number = entry->value;
    const char *expected = entry->option->argument;
    switch (entry->option->type) {
    case CLI_FLAG:
        *(bool *)entry->value = true;
        return true;
    case CLI_LIST:
        return append_item(cli, entry->value, text);
    case CLI_TEXT:
        *(const char **)entry->value = text;
        if (match_keyword(expected, text))
            return true;
        break;
    case CLI_NUMBER:
        number->is_set = pm4k_parse_uint64(text, &number->value);
        if (number->is_set)
            return true;
        expected = "a number";
        break;
    case CLI_SIZE:
        number->is_set = parse_size(text, &number->value);
        if (number->is_set)
            return true;
        expected = "a size such as 4096, 0x1000 or 64M";
        break;
    }
    cli_fail(cli, "%s expects %s, not '%s'", entry->name, expected, text);
    return false;
}

static const struct entry *find_entry_by_code(const struct parser *parser, int code)
{
    for (size_t i = 0; code && i < parser->entry_count; i++)
        if (parser->long_options[i].val == code || parser->entries[i].option->short_name == code)
            return &parser->entries[i];
    return nullptr;
}

static void reject_option(const struct parser *parser, const char *argument)
{
    const struct entry *entry = find_entry_by_code(parser, optopt);
    if (entry) {
        if (entry->option->argument)
            cli_fail(parser->cli, "%s needs a value: %s", entry->name, entry->option->argument);
        else
            cli_fail(parser->cli, "%s does not accept a value", entry->name);
        return;
    }
    char input_name[64];
    if (optopt)
        snprintf(input_name, sizeof input_name, "-%c", optopt);
    else
        snprintf(input_name, sizeof input_name, "%.*s", (int)strcspn(argument, "="), argument);
    struct pm4k_suggestion suggestion = {.input_name = input_name};
    for (size_t i = 0; i < parser->entry_count; i++)
        pm4k_suggestion_add_candidate(&suggestion, parser->entries[i].name);
    struct pm4k_error error;
    pm4k_error_set(&error, PM4K_ERR_INVALID, "unknown option %s (see --help)", input_name);
    pm4k_suggestion_append_to_error(&suggestion, &error);
    cli_fail(parser->cli, "%s", error.message);
}

bool cli_parse_arguments(struct cli *cli, const struct cli_option_group *groups, int argc,
                         char **argv)
{
    struct parser parser = {.cli = cli, .short_options = "-:"};
    for (const struct cli_option_group *group = groups; group->title; group++)
        for (const struct cli_option *option = group->options; option->name; option++)
            register_option(&parser, group, option);

    for (int code; (code = getopt_long(argc, argv, parser.short_options, parser.long_options,
                                       nullptr)) != -1;) {
        const struct entry *entry = find_entry_by_code(&parser, code);
        if (code != OPERAND_CODE && !entry) {
            reject_option(&parser, argv[optind - 1]);
            return false;
        }
        if (entry ? !store_option_value(cli, entry, optarg)
                  : !append_item(cli, &cli->operands, optarg))
            return false;
    }
    for (int i = optind; i < argc; i++)
        if (!append_item(cli, &cli->operands, argv[i]))
            return false;
    return true;
}

bool cli_inherit_options(struct cli *cli, const struct cli_option *options, void *side_values,
                         const void *shared_values)
{
    for (const struct cli_option *option = options; option->name; option++) {
        void *destination = (char *)side_values + option->offset;
        const void *source = (const char *)shared_values + option->offset;
        const struct cli_list *list = source;
        if (option->type == CLI_FLAG)
            *(bool *)destination |= *(const bool *)source;
        else if (option->type == CLI_TEXT && !*(const char **)destination)
            *(const char **)destination = *(const char *const *)source;
        else if (option->type >= CLI_NUMBER && !((struct cli_number *)destination)->is_set)
            *(struct cli_number *)destination = *(const struct cli_number *)source;
        for (size_t i = 0; option->type == CLI_LIST && i < list->count; i++)
            if (!append_item(cli, destination, list->items[i]))
                return false;
    }
    return true;
}

void cli_free_lists(const struct cli_option_group *groups)
{
    for (const struct cli_option_group *group = groups; group->title; group++)
        for (const struct cli_option *option = group->options; option->name; option++)
            if (option->type == CLI_LIST)
                free(((struct cli_list *)get_option_value(group, option))->items);
}

bool cli_check_input_path(struct cli *cli, const char *path)
{
    struct stat input;
    struct stat output;
    int input_result = strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(path, &input);
    int output_result =
        cli->output_path ? stat(cli->output_path, &output) : fstat(STDOUT_FILENO, &output);
    if (input_result != 0 || output_result != 0 || !S_ISREG(input.st_mode) ||
        input.st_dev != output.st_dev || input.st_ino != output.st_ino)
        return true;
    cli_fail(cli, "%s is both an input and the output; write to another file", path);
    return false;
}

static bool check_option_path(struct cli *cli, const struct cli_option *option, const char *text)
{
    /* In ADDRESS=FILE, the path follows the equals sign. */
    const char *equals = text && strchr(option->argument, '=') ? strchr(text, '=') : nullptr;
    return !text || cli_check_input_path(cli, equals ? equals + 1 : text);
}

bool cli_check_option_paths(struct cli *cli, const struct cli_option_group *groups)
{
    bool are_valid = true;
    for (const struct cli_option_group *group = groups; group->title; group++) {
        for (const struct cli_option *option = group->options; option->name; option++) {
            if (!option->argument || !strstr(option->argument, "FILE"))
                continue;
            const struct cli_list *list = get_option_value(group, option);
            if (option->type == CLI_TEXT)
                are_valid &=
                    check_option_path(cli, option, *(const char **)get_option_value(group, option));
            for (size_t i = 0; option->type == CLI_LIST && i < list->count; i++)
                are_valid &= check_option_path(cli, option, list->items[i]);
        }
    }
    return are_valid;
}
