/* Sorts the files of bug reports into incidents. */
#ifndef PM4KIT_DECODE_HANG_INCIDENTS_H
#define PM4KIT_DECODE_HANG_INCIDENTS_H

#include "logs.h"

#include <pm4kit/read/capture.h>

struct pm4k_incident_file {
    struct pm4k_capture *capture; /* null once it is part of another */
    char *directory;              /* shared by the files that may be one incident; or null */
    struct pm4k_capture *owner;   /* for a log: the incident of its directory, or null */
};

/* A zeroed set is empty. It owns the captures. */
struct pm4k_incidents {
    struct pm4k_incident_file *items;
    size_t count;
    size_t capacity;
    struct log_incidents logs; /* valid after pm4k_incidents_group */
    struct pm4k_diagnostics skipped_files;
};

/* Returns true for a directory, and for the name of a file that a driver writes beside others. */
bool pm4k_is_incident_path(const char *path);

/* Reads such a path. Skips the files that are not in a known format, and notes those that are not
 * RADV's in `skipped_files`. Errors name the file. */
enum pm4k_status pm4k_incidents_read_path(struct pm4k_incidents *incidents, const char *path,
                                          const struct pm4k_read_options *options,
                                          struct pm4k_error *error);

/* Adds the list of captures that was read from `path` with `options`. Takes ownership of it, also
 * on failure. */
enum pm4k_status pm4k_incidents_add(struct pm4k_incidents *incidents, struct pm4k_capture *captures,
                                    const char *path, const struct pm4k_read_options *options,
                                    struct pm4k_error *error);

/* Joins the captures of each incident, and collects the logs. Afterwards, each capture that is not
 * null and not only a log is an incident. */
enum pm4k_status pm4k_incidents_group(struct pm4k_incidents *incidents, struct pm4k_error *error);

/* Creates the empty capture with which `log` is analyzed on its own. */
enum pm4k_status pm4k_log_create_capture(const struct log_incident *log,
                                         struct pm4k_capture **capture, struct pm4k_error *error);

void pm4k_incidents_release(struct pm4k_incidents *incidents);

#endif
