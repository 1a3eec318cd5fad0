/* Diagnostics: messages about an input or a config that do not stop the call that produced them. */
#ifndef PM4KIT_DIAGNOSTIC_H
#define PM4KIT_DIAGNOSTIC_H

#include <pm4kit/error.h>

enum pm4k_severity { PM4K_NOTE, PM4K_WARNING, PM4K_ERROR, PM4K_SEVERITY_COUNT };

enum pm4k_location_kind {
    PM4K_IN_PACKETS, /* `unit` is a buffer index, and `position` a dword offset */
    PM4K_IN_SAMPLES, /* `unit` is an XCC, and `position` a sample index */
    PM4K_IN_TRACE    /* `unit` is a shader engine, and `position` a byte offset in its stream */
};

#define PM4K_NO_POSITION (-1)

struct pm4k_location {
    enum pm4k_location_kind kind;
    const char *file;    /* NULL for the input that the containing object describes */
    const char *subject; /* the name of the packet or the counter; may be NULL */
    int64_t unit;        /* or PM4K_NO_POSITION */
    int64_t position;    /* or PM4K_NO_POSITION */
};

struct pm4k_diagnostic {
    enum pm4k_severity severity;
    enum pm4k_hint hint;
    bool has_location;
    struct pm4k_location location; /* its strings are borrowed */
    char rule[32];                 /* the validation rule that reports it; empty if none does */
    char *message;                 /* may quote the input */
};

/* The list owns its messages. */
struct pm4k_diagnostics {
    struct pm4k_diagnostic *items;
    size_t count;
    size_t capacity;
};

#endif
