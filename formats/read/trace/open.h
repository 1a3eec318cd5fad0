/* Classifies the inputs of the thread-trace reader. */
#ifndef PM4KIT_FORMATS_READ_TRACE_OPEN_H
#define PM4KIT_FORMATS_READ_TRACE_OPEN_H

#include <pm4kit/read/trace.h>

/* Returns true for a directory, an .rgp file or a .pm4k file, and false for a pipe. */
bool pm4k_is_complete_trace(const char *path);

/* Returns true for an .att file, a directory that contains one, or a code object. */
bool pm4k_is_trace_file(const char *path);

#endif
