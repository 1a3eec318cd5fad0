/* Messages and the progress line on stderr. */
#include "formats/base/bits.h"
#include "formats/base/io/output.h"
#include "options.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A run shorter than PROGRESS_DELAY_MS shows no progress. */
enum { PROGRESS_DELAY_MS = 700, PROGRESS_INTERVAL_MS = 200 };

void cli_clear_progress(struct cli *cli)
{
    if (cli->is_progress_visible)
        pm4k_output_string(cli->message_output, "\r\033[K");
    cli->is_progress_visible = false;
    pm4k_output_flush(cli->message_output);
}

void cli_update_progress(struct cli *cli, uint64_t done_bytes, uint64_t total_bytes)
{
    struct timespec time;
    if (!cli->is_progress_enabled || clock_gettime(CLOCK_MONOTONIC_COARSE, &time) != 0)
        return;
    int64_t now_ms = (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
    if (cli->next_progress_ms == 0)
        cli->next_progress_ms = now_ms + PROGRESS_DELAY_MS;
    if (now_ms < cli->next_progress_ms)
        return;
    cli->next_progress_ms = now_ms + PROGRESS_INTERVAL_MS;
    cli->is_progress_visible = true;
    pm4k_output_printf(cli->message_output, "\r\033[K%s: %" PRIu64 " MiB", cli->tool->name,
                       done_bytes >> 20);
    if (total_bytes)
        pm4k_output_printf(cli->message_output, " of %" PRIu64, total_bytes >> 20);
    pm4k_output_string(cli->message_output, "\r");
    pm4k_output_flush(cli->message_output);
}

PM4K_PRINTF(2, 0) static void print_message(struct cli *cli, const char *format, va_list arguments)
{
    char text[8192];
    vsnprintf(text, sizeof text, format, arguments);
    if (cli->output && !cli->output_path)
        pm4k_output_flush(cli->output);
    cli_clear_progress(cli);
    pm4k_output_printf(cli->message_output, "%s: ", cli->tool->name);
    /* Continuation lines are indented, so that quoted input cannot imitate a new message. */
    for (char *remaining = text; remaining;) {
        pm4k_output_text(cli->message_output, strsep(&remaining, "\n"));
        pm4k_output_string(cli->message_output, remaining ? "\n  " : "\n");
    }
    pm4k_output_flush(cli->message_output);
}

void cli_print_message(struct cli *cli, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(cli, format, arguments);
    va_end(arguments);
}

static void raise_exit_code(struct cli *cli, enum cli_exit_code exit_code)
{
    cli->exit_code = pm4k_max(cli->exit_code, exit_code);
    cli->case_exit_code = pm4k_max(cli->case_exit_code, exit_code);
}

void cli_fail(struct cli *cli, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(cli, format, arguments);
    va_end(arguments);
    raise_exit_code(cli, CLI_EXIT_FAILURE);
}

void cli_set_exit_findings(struct cli *cli)
{
    raise_exit_code(cli, CLI_EXIT_FINDINGS);
}

void cli_print_with_hint(struct cli *cli, const char *prefix, const char *message,
                         enum pm4k_hint hint)
{
    const char *hint_text = cli_hint_texts[hint];
    cli_print_message(cli, "%s%s%s%s%s", prefix ? prefix : "", prefix ? ": " : "", message,
                      hint_text ? "; " : "", hint_text ? hint_text : "");
}

void cli_print_diagnostics(struct cli *cli, const char *prefix,
                           const struct pm4k_diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->count; i++) {
        const struct pm4k_diagnostic *diagnostic = &diagnostics->items[i];
        cli_print_with_hint(cli, prefix, diagnostic->message, diagnostic->hint);
        if (diagnostic->severity == PM4K_ERROR)
            cli_set_exit_findings(cli);
    }
}

bool cli_check_status(struct cli *cli, enum pm4k_status status, const char *prefix,
                      const struct pm4k_error *error)
{
    if (status == PM4K_OK)
        return true;
    /* A closed pipe, as in `tool | head`, needs no message. */
    if (status != PM4K_ERR_CLOSED)
        cli_print_with_hint(cli, prefix, error->message, error->hint);
    if (status == PM4K_ERR_CORRUPT)
        cli_set_exit_findings(cli);
    else
        raise_exit_code(cli, CLI_EXIT_FAILURE);
    return false;
}

bool cli_check_status_strict(struct cli *cli, enum pm4k_status status, const char *prefix,
                             const struct pm4k_error *error)
{
    return cli_check_status(cli, status == PM4K_ERR_CORRUPT ? PM4K_ERR_FORMAT : status, prefix,
                            error);
}
