/* The keys and enum names of each .pm4k record. */
#include "records.h"

static const char *const engine_names[] = {
    [PM4K_ENGINE_UNKNOWN] = "unknown", [PM4K_ENGINE_GFX] = "gfx", [PM4K_ENGINE_COMPUTE] = "compute",
    [PM4K_ENGINE_SDMA] = "sdma",       [PM4K_ENGINE_MES] = "mes", [PM4K_ENGINE_AQL] = "aql",
    [PM4K_ENGINE_VIDEO] = "video",     [PM4K_ENGINE_VPE] = "vpe", [PM4K_ENGINE_OTHER] = "other",

};

const char *const pm4k_pack_buffer_kind_names[] = {
    [PM4K_BUFFER_STREAM] = "stream", [PM4K_BUFFER_IB] = "ib",
    [PM4K_BUFFER_RING] = "ring",     [PM4K_BUFFER_RUNLIST] = "runlist",
    [PM4K_BUFFER_MEMORY] = "memory", [PACK_KIND_FOREIGN] = "foreign",
};

const char *const pm4k_pack_mapping_kind_names[] = {
    [PM4K_MAPPING_DATA] = "data",
    [PM4K_MAPPING_ZEROS] = "zeros",
    [PM4K_MAPPING_UNCAPTURED] = "uncaptured",
    [PM4K_MAPPING_UNMAPPED] = "unmapped",
};

const char *const pm4k_pack_metadata_kind_names[] = {
    [PM4K_METADATA_PROCESS] = "process",
    [PM4K_METADATA_KERNEL] = "kernel",
    [PM4K_METADATA_HUNG_RING] = "hung-ring",
    [PM4K_METADATA_FAULT_ADDRESS] = "fault-address",
    [PM4K_METADATA_FAULT_STATUS] = "fault-status",
    [PM4K_METADATA_VRAM_LOST] = "vram-lost",
    [PM4K_METADATA_REGISTER] = "register",
    [PM4K_METADATA_TRACE_REACHED] = "trace-reached",
    [PM4K_METADATA_FENCE_SIGNALED] = "fence-signaled",
    [PM4K_METADATA_FENCE_EMITTED] = "fence-emitted",
    [PM4K_METADATA_API_CALL] = "api-call",
    [PM4K_METADATA_CALL_MARKER] = "call-marker",
    [PM4K_METADATA_TRACE_MISSED] = "trace-missed",
    [PM4K_METADATA_UNKNOWN_CHIP] = "unknown-chip",
    [PM4K_METADATA_VMID] = "vmid",
    [PM4K_METADATA_WAVE] = "wave",
    [PM4K_METADATA_WAVE_SHADER] = "wave-shader",
    [PM4K_METADATA_ALLOCATION] = "allocation",
    [PM4K_METADATA_RELEASE] = "release",
    [PM4K_METADATA_RANGE_END] = "range-end",
    [PM4K_METADATA_LOG_INCIDENT] = "log-incident",
    [PM4K_METADATA_DEVICE] = "device",
    [PM4K_METADATA_FAULT_COUNT] = "fault-count",
    [PM4K_METADATA_FAULT_CLIENT] = "fault-client",
    [PM4K_METADATA_FAULT_ACCESS] = "fault-access",
    [PM4K_METADATA_ERROR] = "error",
    [PM4K_METADATA_RECOVERY] = "recovery",
};

const char *const pm4k_pack_storage_names[] = {
    [PM4K_STORED_16] = "u16", [PM4K_STORED_LOW_16] = "low16", [PM4K_STORED_SPLIT_32] = "split32",
    [PM4K_STORED_32] = "u32", [PM4K_STORED_64] = "u64",       [PM4K_STORED_FLOAT64] = "f64",
};

const char *const pm4k_pack_hint_names[PM4K_HINT_COUNT] = {
    [PM4K_HINT_PROCESS] = "process",
    [PM4K_HINT_AGENT] = "agent",
    [PM4K_HINT_CHIP] = "chip",
    [PM4K_HINT_DESCRIPTOR_LAYOUT] = "descriptor-layout",
    [PM4K_HINT_INPUT_FORMAT] = "input-format",
};

static const char *const arrangement_names[] = {
    [PACK_PLAIN] = "plain", [PACK_PLANES] = "planes", [PACK_DELTAS] = "deltas"};

const struct pack_field pm4k_capture_record_fields[] = {
    {PACK_MEMBER(capture_record, name, "name", PACK_TEXT)},
    {PACK_MEMBER(capture_record, format, "form", PACK_CHARS)},
    {PACK_MEMBER(capture_record, chip, "chip", PACK_CHIP)},
    {PACK_MEMBER(capture_record, candidate_chips, "fits", PACK_CHIP_SET)},
    {PACK_MEMBER(capture_record, chip_inferred, "chip_inferred", PACK_BOOL)},
    {PACK_MEMBER(capture_record, engine, "engine", PACK_ENUM), PACK_ENUM_NAMES(engine_names)},
    {PACK_MEMBER(capture_record, engine_inferred, "engine_inferred", PACK_BOOL)},
    {}};

const struct pack_field pm4k_note_record_fields[] = {
    {PACK_MEMBER(note_record, message, "text", PACK_TEXT)},
    {PACK_MEMBER(note_record, is_error, "damage", PACK_BOOL)},
    {}};

const struct pack_field pm4k_metadata_item_fields[] = {
    {PACK_MEMBER(metadata_item, kind, "kind", PACK_TEXT)},
    {PACK_MEMBER(metadata_item, value, "value", PACK_UNSIGNED)},
    {PACK_MEMBER(metadata_item, text, "text", PACK_TEXT)},
    {PACK_MEMBER(metadata_item, scope, "scope", PACK_TEXT)},
    {}};

const struct pack_field pm4k_buffer_record_fields[] = {
    {PACK_MEMBER(buffer_record, kind, "kind", PACK_ENUM),
     PACK_ENUM_NAMES(pm4k_pack_buffer_kind_names)},
    {PACK_MEMBER(buffer_record, name, "name", PACK_TEXT)},
    {PACK_MEMBER(buffer_record, name_is_path, "name_is_path", PACK_BOOL)},
    {PACK_MEMBER(buffer_record, file, "file", PACK_TEXT)},
    {PACK_MEMBER(buffer_record, engine, "engine", PACK_ENUM), PACK_ENUM_NAMES(engine_names)},
    {PACK_MEMBER(buffer_record, engine_inferred, "engine_inferred", PACK_BOOL)},
    {PACK_MEMBER(buffer_record, ip_version, "ip_version", PACK_CHARS)},
    {PACK_MEMBER(buffer_record, address, "address", PACK_UNSIGNED),
     PACK_IF(buffer_record, has_address)},
    {PACK_MEMBER(buffer_record, vmid, "vmid", PACK_UNSIGNED), PACK_IF(buffer_record, has_vmid)},
    {PACK_MEMBER(buffer_record, first_offset, "first_offset", PACK_UNSIGNED)},
    {PACK_MEMBER(buffer_record, has_open_start, "open_start", PACK_BOOL)},
    {PACK_MEMBER(buffer_record, has_open_end, "open_end", PACK_BOOL)},
    {PACK_MEMBER(buffer_record, is_unpadded, "unpadded", PACK_BOOL)},
    {PACK_MEMBER(buffer_record, ring_size, "ring_size", PACK_UNSIGNED)},
    {PACK_MEMBER(buffer_record, rptr, "rptr", PACK_UNSIGNED), PACK_IF(buffer_record, has_pointers)},
    {PACK_MEMBER(buffer_record, wptr, "wptr", PACK_UNSIGNED), PACK_IF(buffer_record, has_pointers)},
    {PACK_MEMBER(buffer_record, driver_wptr, "driver_wptr", PACK_UNSIGNED),
     PACK_IF(buffer_record, has_pointers)},
    {PACK_MEMBER(buffer_record, dword_count, "dwords", PACK_UNSIGNED),
     PACK_IF(buffer_record, has_dword_count)},
    {PACK_MEMBER(buffer_record, has_section, "tail", PACK_BOOL)},
    {PACK_MEMBER(buffer_record, is_local, "local", PACK_BOOL)},
    {PACK_MEMBER(buffer_record, paged_size, "paged_size", PACK_UNSIGNED),
     PACK_IF(buffer_record, is_paged)},
    {}};

const struct pack_field pm4k_queue_record_fields[] = {
    {PACK_MEMBER(queue_record, name, "name", PACK_TEXT)},
    {PACK_MEMBER(queue_record, engine, "engine", PACK_ENUM), PACK_ENUM_NAMES(engine_names)},
    {}};

const struct pack_field pm4k_submission_record_fields[] = {
    {PACK_MEMBER(submission_record, queue, "queue", PACK_UNSIGNED),
     PACK_IF(submission_record, has_queue)},
    {PACK_MEMBER(submission_record, vmid, "vmid", PACK_UNSIGNED),
     PACK_IF(submission_record, has_vmid)},
    {}};

const struct pack_field pm4k_mapping_record_fields[] = {
    {PACK_MEMBER(mapping_record, kind, "kind", PACK_ENUM),
     PACK_ENUM_NAMES(pm4k_pack_mapping_kind_names)},
    {PACK_MEMBER(mapping_record, submission, "submission", PACK_UNSIGNED)},
    {PACK_MEMBER(mapping_record, address, "address", PACK_UNSIGNED)},
    {PACK_MEMBER(mapping_record, size, "size", PACK_UNSIGNED)},
    {PACK_MEMBER(mapping_record, vmid, "vmid", PACK_UNSIGNED), PACK_IF(mapping_record, has_vmid)},
    {}};

const struct pack_field pm4k_recording_record_fields[] = {
    {PACK_MEMBER(recording_record, name, "name", PACK_TEXT)},
    {PACK_MEMBER(recording_record, format, "form", PACK_CHARS)},
    {PACK_MEMBER(recording_record, chip, "chip", PACK_CHIP)},
    {PACK_MEMBER(recording_record, candidate_chips, "fits", PACK_CHIP_SET)},
    {PACK_MEMBER(recording_record, chip_inferred, "chip_inferred", PACK_BOOL)},
    {PACK_MEMBER(recording_record, interval, "interval", PACK_UNSIGNED)},
    {PACK_MEMBER(recording_record, interval_in_refclk, "interval_in_refclk", PACK_BOOL)},
    {PACK_MEMBER(recording_record, timestamp_hz, "timestamp_hz", PACK_UNSIGNED)},
    {PACK_MEMBER(recording_record, xcc_count, "xcc_count", PACK_UNSIGNED)},
    {PACK_MEMBER(recording_record, sample_size, "sample_size", PACK_UNSIGNED)},
    {PACK_MEMBER(recording_record, is_raw, "raw", PACK_BOOL)},
    {PACK_MEMBER(recording_record, has_irregular_steps, "steps_vary", PACK_BOOL)},
    {}};

const struct pack_field pm4k_counter_item_fields[] = {
    {PACK_MEMBER(counter_item, name, "name", PACK_TEXT)},
    {PACK_MEMBER(counter_item, block, "block", PACK_TEXT)},
    {PACK_MEMBER(counter_item, event, "event", PACK_SIGNED)},
    {PACK_MEMBER(counter_item, instance, "instance", PACK_SIGNED)},
    {PACK_MEMBER(counter_item, chip_unit_count, "chip_units", PACK_UNSIGNED)},
    {PACK_MEMBER(counter_item, unit, "unit", PACK_TEXT)},
    {PACK_MEMBER(counter_item, description, "description", PACK_TEXT)},
    {PACK_MEMBER(counter_item, is_ratio, "ratio", PACK_BOOL)},
    {PACK_MEMBER(counter_item, formula, "formula", PACK_TEXT)},
    {PACK_MEMBER(counter_item, series_count, "series", PACK_UNSIGNED)},
    {}};

const struct pack_field pm4k_series_item_fields[] = {
    {PACK_MEMBER(series_item, offset_step, "offset_step", PACK_SIGNED)},
    {PACK_MEMBER(series_item, storage, "storage", PACK_ENUM),
     PACK_ENUM_NAMES(pm4k_pack_storage_names)},
    {PACK_MEMBER(series_item, se, "se", PACK_SIGNED)},
    {PACK_MEMBER(series_item, sa, "sa", PACK_SIGNED)},
    {PACK_MEMBER(series_item, wgp, "wgp", PACK_SIGNED)},
    {}};

const struct pack_field pm4k_diagnostic_record_fields[] = {
    {PACK_MEMBER(diagnostic_record, rule, "rule", PACK_CHARS)},
    {PACK_MEMBER(diagnostic_record, message, "text", PACK_TEXT)},
    {PACK_MEMBER(diagnostic_record, hint, "hint", PACK_CHARS)},
    {}};

const struct pack_field pm4k_agent_record_fields[] = {
    {PACK_MEMBER(agent_record, handle, "agent", PACK_UNSIGNED), PACK_IF(agent_record, has_handle)},
    {PACK_MEMBER(agent_record, chip, "chip", PACK_CHIP)},
    {PACK_MEMBER(agent_record, product, "product", PACK_CHARS)},
    {}};

const struct pack_field pm4k_property_record_fields[] = {
    {PACK_MEMBER(property_record, name, "name", PACK_CHARS)},
    {PACK_MEMBER(property_record, value, "value", PACK_UNSIGNED)},
    {}};

const struct pack_field pm4k_track_record_fields[] = {
    {PACK_MEMBER(track_record, file, "file", PACK_TEXT)},
    {PACK_MEMBER(track_record, xcc, "xcc", PACK_UNSIGNED)},
    {PACK_MEMBER(track_record, dispatch, "dispatch", PACK_UNSIGNED),
     PACK_IF(track_record, has_dispatch)},
    {PACK_MEMBER(track_record, kernel, "kernel", PACK_TEXT)},
    {PACK_MEMBER(track_record, agent, "agent", PACK_UNSIGNED), PACK_IF(track_record, has_agent)},
    {PACK_MEMBER(track_record, process, "process", PACK_UNSIGNED),
     PACK_IF(track_record, has_process)},
    {PACK_MEMBER(track_record, lost_data, "lost_data", PACK_BOOL)},
    {PACK_MEMBER(track_record, has_section, "tail", PACK_BOOL)},
    {}};

const struct pack_field pm4k_data_record_fields[] = {
    {PACK_MEMBER(data_record, arrangement, "arrangement", PACK_ENUM),
     PACK_ENUM_NAMES(arrangement_names)},
    {PACK_MEMBER(data_record, row_size, "row_size", PACK_UNSIGNED)},
    {}};

const struct pack_field pm4k_end_record_fields[] = {
    {PACK_MEMBER(end_record, source_error, "damage", PACK_TEXT)},
    {PACK_MEMBER(end_record, note.message, "note", PACK_TEXT)},
    {PACK_MEMBER(end_record, note.is_error, "note_is_damage", PACK_BOOL)},
    {}};
