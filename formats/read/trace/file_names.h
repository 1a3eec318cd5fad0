/* Parses the names that profilers give to trace streams and code objects. */
#ifndef PM4KIT_FORMATS_READ_TRACE_FILE_NAMES_H
#define PM4KIT_FORMATS_READ_TRACE_FILE_NAMES_H

#include <pm4kit/trace.h>

struct trace_file_name {
    bool has_stream_extension;
    bool has_code_extension;
    bool has_se;
    bool has_dispatch; /* and `agent` */
    bool has_code_id;
    uint32_t se;
    uint64_t agent;
    uint64_t dispatch;
    uint64_t code_id;

    /* The length of the prefix of the path that the files of one process have in common. */
    size_t process_length;
};

struct trace_file_name pm4k_parse_trace_file_name(const char *path);

#endif
