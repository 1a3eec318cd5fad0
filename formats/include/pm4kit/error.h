/* Error reporting. A call that returns a status other than PM4K_OK has filled in its `error`. */
#ifndef PM4KIT_ERROR_H
#define PM4KIT_ERROR_H

#include <pm4kit/api.h>
#include <pm4kit/hint.h>

PM4K_BEGIN_API

enum PM4K_NODISCARD pm4k_status {
    PM4K_OK,
    PM4K_ERR_MEMORY,
    PM4K_ERR_IO,
    PM4K_ERR_CLOSED,     /* the reader of the output pipe has exited */
    PM4K_ERR_FORMAT,     /* the input does not have the expected format */
    PM4K_ERR_CORRUPT,    /* the input is truncated or corrupt; earlier results remain valid */
    PM4K_ERR_LIMIT,      /* a limit of pm4kit or of the hardware is exceeded */
    PM4K_ERR_INVALID,    /* an argument or a config is invalid */
    PM4K_ERR_AMBIGUOUS,  /* the input has several interpretations; `hint` names the remedy */
    PM4K_ERR_UNSUPPORTED /* the hardware or the format is not supported */
};

/* The message may quote the input, so escape it before it reaches a terminal. */
struct pm4k_error {
    enum pm4k_status status;
    enum pm4k_hint hint;
    char message[2048];
};

/* Sets the status and the message, and clears the hint. `error` may be NULL. */
void pm4k_error_set(struct pm4k_error *error, enum pm4k_status status, const char *format, ...)
    PM4K_PRINTF(3, 4);

/* These evaluate to the status, as in `return pm4k_fail(error, PM4K_ERR_FORMAT, "...")`. */
#define pm4k_fail(error, status, ...) (pm4k_error_set(error, status, __VA_ARGS__), (status))
#define pm4k_fail_memory(error) pm4k_fail(error, PM4K_ERR_MEMORY, "out of memory")

/* Returns from the calling function if `call` fails. */
#define PM4K_TRY(call)                              \
    do {                                            \
        enum pm4k_status pm4k_try_status_ = (call); \
        if (pm4k_try_status_ != PM4K_OK)            \
            return pm4k_try_status_;                \
    } while (0)

PM4K_END_API

#endif
