/* Writes the records of a thread trace. */
#include "formats/base/error.h"
#include "formats/model/trace/trace.h"
#include "trace_records.h"
#include "writer.h"

static enum pm4k_status add_code(struct pm4k_packer *packer, const struct pm4k_trace *trace,
                                 const struct pm4k_trace_code *code, struct pm4k_error *error)
{
    PM4K_AUTO_FREE void *bytes = nullptr;
    size_t size;
    const enum pm4k_status status =
        pm4k_trace_data_load(code->data, trace->max_size, &bytes, &size, error);
    if (status != PM4K_OK) {
        pm4k_error_prefix(error, "%s", code->name);
        return status;
    }
    const struct trace_code_record stored = {.file =
                                                 packer->options.keep_names ? code->name : nullptr,
                                             .has_process = code->process != PM4K_ANY_PROCESS,
                                             .process = code->process,
                                             .is_supplied = code->is_supplied,
                                             .has_id = code->has_id,
                                             .id = code->id,
                                             .has_address = code->has_address,
                                             .address = code->address,
                                             .has_hash = code->has_hash,
                                             .hash_low = code->hash[0],
                                             .hash_high = code->hash[1]};
    pm4k_pack_begin_record(packer, "trace-code");
    pm4k_pack_put_fields(packer, pm4k_trace_code_record_fields, &stored);
    pm4k_pack_end_record_with_data(packer, bytes, size);
    return PM4K_OK;
}

static void add_load(struct pm4k_packer *packer, const struct pm4k_trace_load *load)
{
    struct trace_load_record stored = {load->address, load->hash[0], load->hash[1], ""};
    memcpy(stored.name, load->name, sizeof stored.name);
    pm4k_pack_begin_record(packer, "trace-load");
    pm4k_pack_put_fields(packer, pm4k_trace_load_record_fields, &stored);
    pm4k_pack_end_record(packer);
}

static void add_stream(struct pm4k_packer *packer, const struct pm4k_trace_stream *stream)
{
    const struct trace_stream_record stored = {.file = packer->options.keep_names ? stream->name
                                                                                  : nullptr,
                                               .se = stream->se,
                                               .run = stream->run,
                                               .process = stream->process,
                                               .agent = stream->agent,
                                               .has_dispatch = stream->has_dispatch,
                                               .dispatch = stream->dispatch,
                                               .has_section = true};
    pm4k_pack_begin_record(packer, "trace-stream");
    pm4k_pack_put_fields(packer, pm4k_trace_stream_record_fields, &stored);
    pm4k_pack_defer_section(packer, (struct deferred_section){.trace_data = stream->data});
    pm4k_pack_end_record(packer);
}

enum pm4k_status pm4k_packer_add_trace(struct pm4k_packer *packer, const struct pm4k_trace *trace,
                                       struct pm4k_error *error)
{
    if (packer->has_trace)
        return pm4k_fail(error, PM4K_ERR_INVALID, "a .pm4k file contains at most one thread trace");
    packer->has_trace = true;
    const struct trace_record stored = {
        .name = packer->options.keep_names ? trace->name : nullptr,
        .chip = trace->chip,
        .error_message = trace->diagnostics.count ? trace->diagnostics.items[0].message : nullptr};
    pm4k_pack_begin_record(packer, "trace");
    pm4k_pack_put_fields(packer, pm4k_trace_record_fields, &stored);
    pm4k_pack_end_record(packer);
    for (size_t i = 0; i < trace->load_count; i++)
        add_load(packer, &trace->loads[i]);
    for (size_t i = 0; i < trace->code_count; i++)
        PM4K_TRY(add_code(packer, trace, &trace->codes[i], error));
    for (size_t i = 0; i < trace->stream_count; i++)
        add_stream(packer, &trace->streams[i]);
    return pm4k_pack_get_status(packer, error);
}
