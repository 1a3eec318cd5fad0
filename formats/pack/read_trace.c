/* Converts the thread-trace records to the trace model. */
#include "formats/model/trace/trace.h"
#include "reader.h"
#include "trace_records.h"

static enum pm4k_status read_trace_record(struct pack_reader *reader,
                                          const struct pack_record *record,
                                          struct pm4k_trace *trace)
{
    struct trace_record stored = {};
    enum pm4k_status status =
        pm4k_pack_decode_fields(reader, record, pm4k_trace_record_fields, &stored);
    trace->chip = stored.chip;
    if (status == PM4K_OK && stored.error_message)
        status = pm4k_trace_add_error(trace, stored.error_message, &reader->failure);
    pm4k_pack_free_text(pm4k_trace_record_fields, &stored);
    return status;
}

static enum pm4k_status read_load_record(struct pack_reader *reader,
                                         const struct pack_record *record, struct pm4k_trace *trace)
{
    struct trace_load_record stored = {};
    PM4K_TRY(pm4k_pack_decode_fields(reader, record, pm4k_trace_load_record_fields, &stored));
    if (!PM4K_RESERVE_ONE(trace->loads, trace->load_count, trace->load_capacity))
        return pm4k_fail_memory(&reader->failure);
    struct pm4k_trace_load *load = &trace->loads[trace->load_count++];
    *load = (struct pm4k_trace_load){stored.address, {stored.hash_low, stored.hash_high}, ""};
    memcpy(load->name, stored.name, sizeof load->name - 1);
    return PM4K_OK;
}

static enum pm4k_status read_code_record(struct pack_reader *reader,
                                         const struct pack_record *record, struct pm4k_trace *trace)
{
    struct trace_code_record stored = {};
    struct pack_queue queue = {};
    enum pm4k_status status =
        pm4k_pack_decode_fields(reader, record, pm4k_trace_code_record_fields, &stored);
    PM4K_AUTO_FREE char *file = stored.file;
    if (status == PM4K_OK)
        status = pm4k_pack_charge_bytes(reader, reader->remaining_data_size);
    if (status == PM4K_OK)
        status = pm4k_pack_queue_data(reader, &queue);
    PM4K_AUTO_FREE void *bytes = queue.bytes;
    PM4K_TRY(status);
    struct pm4k_input *input;
    PM4K_TRY(pm4k_input_open_memory(bytes, queue.end, "", &input, &reader->failure));
    const struct pm4k_trace_code code = {.process =
                                             stored.has_process ? stored.process : PM4K_ANY_PROCESS,
                                         .is_supplied = stored.is_supplied,
                                         .has_id = stored.has_id,
                                         .has_address = stored.has_address,
                                         .has_hash = stored.has_hash,
                                         .id = stored.id,
                                         .address = stored.address,
                                         .hash = {stored.hash_low, stored.hash_high}};
    return pm4k_trace_append_code(
        trace, file ? file : trace->name, code,
        (struct pm4k_trace_data){.input = input, .bytes = pm4k_steal_pointer(&bytes)},
        &reader->failure);
}

static enum pm4k_status read_stream_record(struct pack_reader *reader,
                                           const struct pack_record *record,
                                           struct pm4k_trace *trace)
{
    struct trace_stream_record stored = {};
    const enum pm4k_status status =
        pm4k_pack_decode_fields(reader, record, pm4k_trace_stream_record_fields, &stored);
    PM4K_AUTO_FREE char *file = stored.file;
    PM4K_TRY(status);
    if (!stored.has_section)
        return pm4k_pack_fail_malformed(reader, "a trace stream has no streamed section");
    const uint32_t previous_run =
        trace->stream_count ? trace->streams[trace->stream_count - 1].run : 0;
    if (stored.run - previous_run > (trace->stream_count != 0))
        return pm4k_pack_fail_malformed(reader, "the runs of a trace are not consecutive");
    const struct pm4k_trace_stream stream = {.se = stored.se,
                                             .run = stored.run,
                                             .process = stored.process,
                                             .has_dispatch = stored.has_dispatch,
                                             .agent = stored.agent,
                                             .dispatch = stored.dispatch};
    struct pm4k_trace_data data = {};
    PM4K_TRY(pm4k_pack_open_section(reader, &data.source, nullptr));
    return pm4k_trace_append_stream(trace, file ? file : trace->name, stream, data,
                                    &reader->failure);
}

enum pm4k_status pm4k_pack_apply_trace_record(struct pack_reader *reader,
                                              const struct pack_record *record,
                                              struct pm4k_trace *trace)
{
    const struct cbor_view *type = &record->type;
    if (pm4k_cbor_equals_text(type, "trace"))
        return trace->stream_count ? pm4k_pack_fail_malformed(reader, "duplicate trace record")
                                   : read_trace_record(reader, record, trace);
    if (pm4k_cbor_equals_text(type, "trace-load"))
        return read_load_record(reader, record, trace);
    if (pm4k_cbor_equals_text(type, "trace-code"))
        return read_code_record(reader, record, trace);
    return pm4k_cbor_equals_text(type, "trace-stream") ? read_stream_record(reader, record, trace)
                                                       : PM4K_OK;
}
