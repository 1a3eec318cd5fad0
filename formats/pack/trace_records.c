/* The keys of the thread-trace records. */
#include "trace_records.h"

const struct pack_field pm4k_trace_record_fields[] = {
    {PACK_MEMBER(trace_record, name, "name", PACK_TEXT)},
    {PACK_MEMBER(trace_record, chip, "chip", PACK_CHIP)},
    {PACK_MEMBER(trace_record, error_message, "damage", PACK_TEXT)},
    {}};

const struct pack_field pm4k_trace_load_record_fields[] = {
    {PACK_MEMBER(trace_load_record, address, "address", PACK_UNSIGNED)},
    {PACK_MEMBER(trace_load_record, hash_low, "hash_low", PACK_UNSIGNED)},
    {PACK_MEMBER(trace_load_record, hash_high, "hash_high", PACK_UNSIGNED)},
    {PACK_MEMBER(trace_load_record, name, "name", PACK_CHARS)},
    {}};

const struct pack_field pm4k_trace_code_record_fields[] = {
    {PACK_MEMBER(trace_code_record, file, "file", PACK_TEXT)},
    {PACK_MEMBER(trace_code_record, process, "process", PACK_UNSIGNED),
     PACK_IF(trace_code_record, has_process)},
    {PACK_MEMBER(trace_code_record, is_supplied, "supplied", PACK_BOOL)},
    {PACK_MEMBER(trace_code_record, id, "id", PACK_UNSIGNED), PACK_IF(trace_code_record, has_id)},
    {PACK_MEMBER(trace_code_record, address, "address", PACK_UNSIGNED),
     PACK_IF(trace_code_record, has_address)},
    {PACK_MEMBER(trace_code_record, hash_low, "hash_low", PACK_UNSIGNED),
     PACK_IF(trace_code_record, has_hash)},
    {PACK_MEMBER(trace_code_record, hash_high, "hash_high", PACK_UNSIGNED)},
    {}};

const struct pack_field pm4k_trace_stream_record_fields[] = {
    {PACK_MEMBER(trace_stream_record, file, "file", PACK_TEXT)},
    {PACK_MEMBER(trace_stream_record, se, "se", PACK_UNSIGNED)},
    {PACK_MEMBER(trace_stream_record, run, "run", PACK_UNSIGNED)},
    {PACK_MEMBER(trace_stream_record, process, "process", PACK_UNSIGNED)},
    {PACK_MEMBER(trace_stream_record, agent, "agent", PACK_UNSIGNED)},
    {PACK_MEMBER(trace_stream_record, dispatch, "dispatch", PACK_UNSIGNED),
     PACK_IF(trace_stream_record, has_dispatch)},
    {PACK_MEMBER(trace_stream_record, has_section, "tail", PACK_BOOL)},
    {}};
