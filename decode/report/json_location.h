/* The JSON representation of a packet's location. */
#ifndef PM4KIT_DECODE_REPORT_JSON_LOCATION_H
#define PM4KIT_DECODE_REPORT_JSON_LOCATION_H

#include "formats/base/io/json_writer.h"

/* Writes {"buffer","offset"}, or null unless `is_present`. */
static inline void pm4k_json_write_location(struct pm4k_json *json, const char *key,
                                            bool is_present, uint32_t buffer, uint64_t offset)
{
    if (!is_present) {
        pm4k_json_write_null(json, key);
        return;
    }
    pm4k_json_begin_object(json, key);
    pm4k_json_write_uint(json, "buffer", buffer);
    pm4k_json_write_uint(json, "offset", offset);
    pm4k_json_end_object(json);
}

#endif
