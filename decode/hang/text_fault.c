/* The rows of a text report that describe the page fault. */
#include "text.h"

#include <inttypes.h>

static void write_uses(struct report *report, const struct pm4k_page_fault *fault)
{
    struct pm4k_output *output = report->output;
    for (const struct pm4k_address_use *use = fault->uses; use < fault->uses + fault->use_count;
         use++) {
        begin_row(report, use == fault->uses ? "near fault" : "", RECORDED);
        write_packet(report, &use->packet);
        pm4k_output_printf(output, ": %s 0x%" PRIx64 ", ", use->name, use->address);
        if (use->distance == 0)
            pm4k_output_styled_text(report->output, PM4K_STYLE_ERROR, "overlaps the page");
        else
            pm4k_output_printf(output, "%" PRId64 " bytes %s",
                               use->distance < 0 ? -use->distance : use->distance,
                               use->distance < 0 ? "below" : "above");
    }
    if (fault->use_count == 0 && fault->has_address && report->hang->capture->buffer_count) {
        begin_row(report, "near fault", RECORDED);
        pm4k_output_printf(output, "no packet in this file uses an address within %d MiB",
                           PM4K_HANG_MAX_FAULT_DISTANCE >> 20);
    }
}

static void write_resource(struct report *report, const char *label,
                           const struct pm4k_hang_resource *resource)
{
    struct pm4k_output *output = report->output;
    if (!resource->is_known)
        return;
    begin_row(report, label, resource->overlaps ? RECORDED : ESTIMATE);
    pm4k_output_text(output, resource->name);
    pm4k_output_printf(output, ": 0x%" PRIx64 ", %s%" PRIu64 " bytes", resource->address,
                       resource->is_size_minimum ? "at least " : "", resource->size);
    if (!resource->overlaps)
        pm4k_output_printf(output, ", ends %" PRIu64 " bytes below the page", resource->distance);
    else
        pm4k_output_string(output, resource->is_released ? ", overlapped the page and was released"
                                                         : ", overlaps the page");
    if (resource->draw.words) {
        begin_row(report, "", RECORDED);
        pm4k_output_string(output, "bound to ");
        write_packet(report, &resource->draw);
    }
}

static void write_access(struct report *report, const struct pm4k_page_fault *fault)
{
    struct pm4k_output *output = report->output;
    if (!fault->is_decoded && !fault->has_vmid)
        return;
    begin_row(report, "", fault->is_hub_estimate ? ESTIMATE : RECORDED);
    pm4k_output_string(output, !fault->is_decoded ? "an access"
                               : fault->is_write  ? "a write by "
                                                  : "a read by ");
    if (fault->client_name)
        pm4k_output_text(output, fault->client_name);
    else if (fault->is_decoded)
        pm4k_output_printf(output, "client %u", fault->client);
    if (fault->has_vmid)
        pm4k_output_printf(output, " in VMID %u", fault->vmid);
    pm4k_output_printf(output, "%s%s", *fault->causes ? ": " : "", fault->causes);
}

static void write_annotation(struct report *report, bool applies, enum certainty certainty,
                             const char *text)
{
    if (!applies)
        return;
    begin_row(report, "", certainty);
    pm4k_output_string(report->output, text);
}

void pm4k_write_fault_rows(struct report *report)
{
    const struct pm4k_page_fault *fault = &report->hang->fault;
    struct pm4k_output *output = report->output;
    if (!fault->is_known && !fault->is_ruled_out)
        return;
    begin_row(report, "page fault", RECORDED);
    if (!fault->is_known) {
        pm4k_output_string(output,
                           "none: the dump's fault lines record no fault, since the status is 0");
        return;
    }
    if (fault->has_address)
        pm4k_output_printf(output, "0x%" PRIx64, fault->address);
    else
        pm4k_output_string(output, "address not recorded");
    if (fault->hub && *fault->hub) {
        pm4k_output_string(output, ", ");
        pm4k_output_text(output, fault->hub);
    }
    if (fault->has_status)
        pm4k_output_printf(output, ", status 0x%x", fault->status);
    if (fault->source == PM4K_FAULT_BY_REGISTER)
        pm4k_output_string(output, ", by the status register");
    if (fault->count > 1)
        pm4k_output_printf(output, ", one of %" PRIu64 " in the log", fault->count);
    write_access(report, fault);
    write_annotation(report, fault->has_status && !fault->status, RECORDED,
                     "status 0 identifies neither the client nor the type of access");
    write_annotation(report, fault->is_hub_estimate, ESTIMATE,
                     "the dump says mmhub, as it does for the gfxhub of every XCC but the first");
    write_annotation(report, fault->is_unrelated, ESTIMATE,
                     "the IB has a different VMID, so the fault may be from an earlier job");
    write_resource(report, "resource", &fault->resource);
    write_resource(report, "allocation", &fault->allocation);
    write_uses(report, fault);
}
