#include "suggest.h"

#include "bits.h"
#include "error.h"

#include <ctype.h>
#include <string.h>

constexpr size_t MAX_NAME_LENGTH = 96;

static bool is_same_letter(char a, char b)
{
    return toupper((unsigned char)a) == toupper((unsigned char)b);
}

/* Optimal string alignment distance: a transposition of adjacent letters is one edit. */
static unsigned get_edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned rows[3][MAX_NAME_LENGTH + 1];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = (unsigned)j;
    for (size_t i = 1; i <= a_length; i++) {
        unsigned *row = rows[i % 3];
        const unsigned *previous_row = rows[(i + 2) % 3];
        row[0] = (unsigned)i;
        for (size_t j = 1; j <= b_length; j++) {
            unsigned substitution = previous_row[j - 1] + !is_same_letter(a[i - 1], b[j - 1]);
            unsigned insertion = pm4k_min(previous_row[j], row[j - 1]) + 1;
            row[j] = pm4k_min(insertion, substitution);
            if (i > 1 && j > 1 && is_same_letter(a[i - 1], b[j - 2]) &&
                is_same_letter(a[i - 2], b[j - 1]))
                row[j] = pm4k_min(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void pm4k_suggestion_add_candidate(struct pm4k_suggestion *suggestion, const char *name)
{
    size_t input_length = strlen(suggestion->input_name);
    size_t length = strlen(name);
    size_t max_length = pm4k_max(input_length, length);
    size_t min_distance = max_length - pm4k_min(input_length, length);
    if (max_length > MAX_NAME_LENGTH || min_distance > max_length / 2 ||
        (suggestion->best_name && min_distance >= suggestion->distance))
        return;
    unsigned distance = get_edit_distance(suggestion->input_name, input_length, name, length);
    if (distance <= max_length / 2 && (!suggestion->best_name || distance < suggestion->distance)) {
        suggestion->best_name = name;
        suggestion->distance = distance;
    }
}

void pm4k_suggestion_append_to_error(const struct pm4k_suggestion *suggestion,
                                     struct pm4k_error *error)
{
    if (suggestion->best_name)
        pm4k_error_append(error, "; did you mean %s?", suggestion->best_name);
}
