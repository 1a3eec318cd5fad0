/* Assembles the HTML report from its sections, style sheet and scripts. */
#include "formats/base/error.h"
#include "formats/base/io/output.h"
#include "report.h"

PM4K_DEFINE_CLEANUP(struct plots, pm4k_plots_free)

static constexpr size_t PAGE_LIMIT = 4950000;
static constexpr size_t MAX_AGENT_COUNT = 64;

/* A test checks that none of these contains text that would end its HTML element. */
static const unsigned char style[] = {
#embed "report.css" suffix(, 0)
};
static const unsigned char script[] = {
#embed "report.js" suffix(, 0)
};
static const unsigned char dygraphs[] = {
#ifdef DYGRAPHS_PATH
#embed DYGRAPHS_PATH suffix(, )
#endif
    0};

/* Omits the source map comment, which would make a browser request another file. */
static void write_dygraphs(struct pm4k_output *page)
{
    const char *text = (const char *)dygraphs;
    const char *comment = strstr(text, "//# sourceMappingURL=");
    pm4k_output_bytes(page, text, comment ? (size_t)(comment - text) : strlen(text));
    pm4k_output_string(page, comment ? comment + strcspn(comment, "\n") : "");
}

/* The content security policy prevents the page from loading any resource. */
static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta name=\"generator\" content=\"pm4kit " PM4KIT_VERSION "\">\n"
    "<title>SPM report</title>\n";

static const char timeline[] =
    "<section id=\"timeline\">\n<h2>Timeline</h2>\n"
    "<noscript><p>The plots need JavaScript.</p></noscript>\n</section>\n";

static void write_page(struct pm4k_output *page, const struct pm4k_summary *summary,
                       struct plots *plots)
{
    pm4k_output_printf(page, "%s<style>\n%s</style>\n</head>\n<body>\n", head, (const char *)style);
    pm4k_report_write_summary(page, summary);
    pm4k_output_printf(page, "%s<script>\n", timeline);
    write_dygraphs(page);
    pm4k_output_string(page, "</script>\n<script type=\"module\">\n");
    pm4k_output_string(page, (const char *)script);
    pm4k_output_string(page, "</script>\n<script type=\"application/json\" id=\"data\">");
    pm4k_plots_write(page, plots, summary, PAGE_LIMIT);
    pm4k_output_string(page, "</script>\n</body>\n</html>\n");
}

enum pm4k_status pm4k_write_samples_html(struct pm4k_output *output, const struct pm4k_table *table,
                                         struct pm4k_error *error)
{
    if (!dygraphs[0])
        return pm4k_fail(error, PM4K_ERR_UNSUPPORTED,
                         "this build has no HTML report; install dygraphs (libjs-dygraphs) and "
                         "run meson setup --reconfigure");
    if (table->recording->agent_count > MAX_AGENT_COUNT)
        return pm4k_fail_with_hint(error, PM4K_ERR_LIMIT, PM4K_HINT_AGENT,
                                   "%zu agents exceed the report's limit of %zu",
                                   table->recording->agent_count, MAX_AGENT_COUNT);
    PM4K_CLEANUP(pm4k_plots_free) struct plots *plots = pm4k_plots_new(table);
    if (!plots)
        return pm4k_fail_memory(error);
    const struct pm4k_summary *summary;
    PM4K_TRY(table->finish(table->context, &summary, error));
    PM4K_CLEANUP(pm4k_output_free) struct pm4k_output *page = nullptr;
    PM4K_TRY(pm4k_output_open_memory(&page, error));
    pm4k_output_set_hint_texts(page, output->hint_texts);
    write_page(page, summary, plots);
    PM4K_TRY(pm4k_output_finish(page, error));
    pm4k_output_bytes(output, page->begin, get_page_size(page));
    return PM4K_OK;
}
