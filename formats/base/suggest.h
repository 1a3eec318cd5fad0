/* Suggests the valid name that is closest to a misspelled one. */
#ifndef PM4KIT_FORMATS_BASE_SUGGEST_H
#define PM4KIT_FORMATS_BASE_SUGGEST_H

#include <pm4kit/error.h>

/* Set `input_name`, add every valid name as a candidate, then read `best_name`. */
struct pm4k_suggestion {
    const char *input_name;
    const char *best_name; /* one of the candidate pointers; null if none is close */
    unsigned distance;
};

void pm4k_suggestion_add_candidate(struct pm4k_suggestion *suggestion, const char *name);

/* Appends "; did you mean NAME?" to the message if a candidate is close. */
void pm4k_suggestion_append_to_error(const struct pm4k_suggestion *suggestion,
                                     struct pm4k_error *error);

#endif
