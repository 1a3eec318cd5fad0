/* The rows of a text report. A ~ after a row's label marks an estimate. */
#ifndef PM4KIT_DECODE_HANG_TEXT_H
#define PM4KIT_DECODE_HANG_TEXT_H

#include "decode/dump/values.h"
#include "formats/base/io/output.h"
#include "writer.h"

#include <inttypes.h>

enum certainty { RECORDED, ESTIMATE };

struct report {
    struct pm4k_output *output;
    const struct pm4k_hang *hang;
    bool has_estimates;
};

static inline void begin_row(struct report *report, const char *label, enum certainty certainty)
{
    pm4k_output_string(report->output, "\n");
    pm4k_output_set_style(report->output, PM4K_STYLE_BOLD);
    pm4k_output_printf(report->output, "%-11s", label);
    pm4k_output_set_style(report->output, PM4K_STYLE_DEFAULT);
    pm4k_output_string(report->output, certainty == ESTIMATE ? "~ " : "  ");
    report->has_estimates |= certainty == ESTIMATE;
}

static inline void write_packet(const struct report *report, const struct pm4k_packet *packet)
{
    char scratch[8];
    pm4k_output_styled_text(report->output, PM4K_STYLE_PACKET,
                            pm4k_packet_get_name(packet, scratch));
    pm4k_output_printf(report->output, " at dword %" PRIu64 " (0x%" PRIx64 ")", packet->offset,
                       packet->offset);
    if (packet->buffer != report->hang->ring && report->hang->capture->buffer_count > 1)
        pm4k_output_printf(report->output, " of buffer %u", packet->buffer->index);
}

static inline void write_operands(struct report *report, const struct pm4k_packet *packet,
                                  enum certainty certainty)
{
    const struct text_style style = {.gpu = &report->hang->capture->gpu};
    char summary[MAX_FIELDS_SIZE + PUT_SLACK];
    *pm4k_put_packet_summary(summary, &style, packet) = '\0';
    if (!*summary)
        return;
    begin_row(report, "", certainty);
    pm4k_output_printf(report->output, "  %s", summary + strspn(summary, " "));
}

/* Writes the rows from the ring to the fences. */
void pm4k_write_location_rows(struct report *report);

void pm4k_write_fault_rows(struct report *report);

#endif
