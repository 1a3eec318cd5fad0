/* Hints: the setting that would resolve an error or a diagnostic. Library messages never name a
 * command-line option, so each program maps these codes to its own options. */
#ifndef PM4KIT_HINT_H
#define PM4KIT_HINT_H

enum pm4k_hint {
    PM4K_HINT_NONE,
    PM4K_HINT_AGENT,             /* select one GPU or session of the file */
    PM4K_HINT_ALL,               /* request all counters and metrics */
    PM4K_HINT_BUILDER,           /* name the builder of the counter streams */
    PM4K_HINT_CHIP,              /* name the chip */
    PM4K_HINT_CODE,              /* supply the code that a trace ran */
    PM4K_HINT_CONFIG,            /* supply a counter config */
    PM4K_HINT_DESCRIPTOR,        /* supply the input as an SPM descriptor */
    PM4K_HINT_DESCRIPTOR_LAYOUT, /* select the old or the new descriptor layout */
    PM4K_HINT_DISASSEMBLE,       /* convert the packets to assembler source first */
    PM4K_HINT_DISPATCH,          /* select one dispatch */
    PM4K_HINT_ENGINE,            /* name the engine */
    PM4K_HINT_HEX_FORMAT,        /* force the hex listing format */
    PM4K_HINT_IGNORE_REGISTER,   /* exclude registers from a comparison */
    PM4K_HINT_INPUT_FORMAT,      /* name the input format */
    PM4K_HINT_INPUT_RANGE,       /* read only a byte range of the input */
    PM4K_HINT_INTACT_COPY,       /* a checksum failed, so the corruption has no known position */
    PM4K_HINT_JSON,              /* request JSON, which is not abridged */
    PM4K_HINT_LIST_CONTENTS,     /* list the contents of the file */
    PM4K_HINT_LIST_RULES,        /* list the rules */
    PM4K_HINT_MAX_SIZE,          /* raise the limit on data loaded into memory */
    PM4K_HINT_MEMORY,            /* supply the contents of GPU memory */
    PM4K_HINT_METRIC,            /* define a metric */
    PM4K_HINT_ORIGIN,            /* state whether the stream is a ring, an IB or a submission */
    PM4K_HINT_PER_SAMPLE,        /* compare means per sample */
    PM4K_HINT_PROCESS,           /* select one process of the file */
    PM4K_HINT_RAW_FORMAT,        /* force the raw format */
    PM4K_HINT_ROW_COUNT,         /* request more rows of an abridged list */
    PM4K_HINT_SAMPLE_LAYOUT,     /* supply a descriptor, a setup stream or a config */
    PM4K_HINT_SEQUENCE,          /* supply all streams of the program, in order */
    PM4K_HINT_SETUP_STREAM,      /* supply the input as the setup stream */
    PM4K_HINT_TABLE,             /* select a table */
    PM4K_HINT_TIMESTAMP_RATE,    /* state the frequency of the timestamp clock */
    PM4K_HINT_TIME_WINDOW,       /* select or change the time window */
    PM4K_HINT_COUNT
};

#endif
