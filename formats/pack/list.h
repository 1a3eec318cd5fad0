/* Lists and extracts the contents of a .pm4k file. */
#ifndef PM4KIT_FORMATS_PACK_LIST_H
#define PM4KIT_FORMATS_PACK_LIST_H

#include <pm4kit/capture.h>
#include <pm4kit/recording.h>
#include <pm4kit/trace.h>
#include <pm4kit/write/output.h>

struct pm4k_contents_options {
    bool json;
    /* If not null, each buffer and track is also written to this directory, which is created if
     * necessary. File names are derived from indices, never from text in the input. */
    const char *output_directory;
    const char *source_path; /* the input file, which is never overwritten; may be null */
};

/* Lists captures, a recording and a trace; each may be null. Reads all streams. After
 * PM4K_ERR_CORRUPT it continues, and returns that status at the end. */
enum pm4k_status
pm4k_write_contents(struct pm4k_output *output, const struct pm4k_capture *captures,
                    const struct pm4k_recording *recording, const struct pm4k_trace *trace,
                    const struct pm4k_contents_options *options, struct pm4k_error *error);

#endif
