/* The stored form of a thread trace. Stored files depend on these records: add members, but never
 * change or remove them. */
#ifndef PM4KIT_FORMATS_PACK_TRACE_RECORDS_H
#define PM4KIT_FORMATS_PACK_TRACE_RECORDS_H

#include "format.h"

#include <pm4kit/chips.h>

struct trace_record {
    char *name;
    const struct pm4k_chip *chip;
    char *error_message; /* why the original container is incomplete */
};

struct trace_load_record {
    uint64_t address;
    uint64_t hash_low;
    uint64_t hash_high;
    char name[72];
};

struct trace_code_record {
    char *file;
    bool has_process;
    uint32_t process;
    bool is_supplied;
    bool has_id;
    uint64_t id;
    bool has_address;
    uint64_t address;
    bool has_hash;
    uint64_t hash_low;
    uint64_t hash_high;
};

struct trace_stream_record {
    char *file;
    uint32_t se;
    uint32_t run;
    uint32_t process;
    uint64_t agent;
    bool has_dispatch;
    uint64_t dispatch;
    bool has_section;
};

extern const struct pack_field pm4k_trace_record_fields[];
extern const struct pack_field pm4k_trace_load_record_fields[];
extern const struct pack_field pm4k_trace_code_record_fields[];
extern const struct pack_field pm4k_trace_stream_record_fields[];

#endif
