/* Reads the thread traces and code objects of an .rgp file. */
#ifndef PM4KIT_FORMATS_READ_RGP_TRACE_H
#define PM4KIT_FORMATS_READ_RGP_TRACE_H

#include "formats/model/trace/trace.h"

#include <pm4kit/read/trace.h>

/* Fills an empty trace. Sets `*input` to null if the trace keeps it. Errors do not name the file.
 */
enum pm4k_status pm4k_read_rgp_trace(struct pm4k_input **input,
                                     const struct pm4k_trace_options *options,
                                     struct pm4k_trace *trace, struct pm4k_error *error);

#endif
