/* Finds the function name in a C++ signature, and the part that distinguishes it from others. */
#include "kernel_name.h"

#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/name_table.h"
#include "formats/base/text.h"

#include <ctype.h>
#include <stdio.h>

constexpr int MAX_NAME_LENGTH = 48;
constexpr int HEAD_LENGTH = 24;
constexpr int EXCERPT_LENGTH = 20;

/* A kernel always returns void. */
static const char *skip_return_type(const char *name)
{
    return strncmp(name, "void ", strlen("void ")) == 0 ? name + strlen("void ") : name;
}

/* Returns the length of `name` without its parameter list. */
static size_t get_function_length(const char *name)
{
    static const char anonymous[] = "(anonymous namespace)";
    size_t length = 0;
    for (int depth = 0; name[length]; length++) {
        depth += (name[length] == '<') - (name[length] == '>');
        if (length && name[length] == '(' && depth <= 0 &&
            strncmp(name + length, anonymous, sizeof anonymous - 1) != 0)
            break;
    }
    return length;
}

bool pm4k_kernel_matches(const char *glob, const char *name)
{
    if (!name || strcmp(glob, name) == 0 || pm4k_glob_matches(glob, name))
        return name != nullptr;
    char function[4096];
    name = skip_return_type(name);
    snprintf(function, sizeof function, "%.*s", (int)get_function_length(name), name);
    if (pm4k_glob_matches(glob, function))
        return true;
    function[strcspn(function, "<")] = '\0';
    return pm4k_glob_matches(glob, function);
}

static int compare_names(const void *left, const void *right, void *context)
{
    char *const *names = context;
    return strcmp(skip_return_type(names[*(const size_t *)left]),
                  skip_return_type(names[*(const size_t *)right]));
}

static size_t get_common_length(const char *a, const char *b)
{
    size_t length = 0;
    while (a[length] && a[length] == b[length])
        length++;
    return length;
}

/* `common_length` is that of the longest prefix that `name` shares with another name. */
static void shorten_name(const char *name, size_t common_length, struct pm4k_short_name *result)
{
    size_t length = get_function_length(name);
    if (common_length > length)
        length = strlen(name);
    if (length <= MAX_NAME_LENGTH || common_length + 8 < MAX_NAME_LENGTH) {
        snprintf(result->text, sizeof result->text, "%.*s%s",
                 (int)pm4k_min(length, MAX_NAME_LENGTH), name,
                 length > MAX_NAME_LENGTH ? "..." : "");
        return;
    }
    size_t start = common_length;
    while (common_length - start < EXCERPT_LENGTH / 2 && isalnum((unsigned char)name[start - 1]))
        start--;
    snprintf(result->text, sizeof result->text, "%.*s...%.*s%s", HEAD_LENGTH, name,
             (int)pm4k_min(length - start, EXCERPT_LENGTH), name + start,
             length - start > EXCERPT_LENGTH ? "..." : "");
}

struct pm4k_short_name *pm4k_shorten_kernel_names(char *const *names, size_t count)
{
    PM4K_AUTO_FREE struct pm4k_short_name *results = calloc(count + 1, sizeof *results);
    PM4K_AUTO_FREE size_t *order = calloc(count + 1, sizeof *order);
    [[gnu::cleanup(pm4k_name_table_release)]] struct pm4k_name_table used = {};
    if (!results || !order)
        return nullptr;
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_names, (void *)names);
    for (size_t i = 0, previous_length = 0; i < count; i++) {
        const char *name = skip_return_type(names[order[i]]);
        size_t next_length =
            i + 1 < count ? get_common_length(name, skip_return_type(names[order[i + 1]])) : 0;
        struct pm4k_short_name *result = &results[order[i]];
        shorten_name(name, pm4k_max(previous_length, next_length), result);
        previous_length = next_length;
        size_t length = strlen(result->text);
        size_t used_count = used.count;
        uint32_t index;
        if (!pm4k_name_table_intern(&used, result->text, length, &index))
            return nullptr;
        if (used.count == used_count)
            snprintf(result->text + length, sizeof result->text - length, " #%zu", i + 1);
    }
    return pm4k_steal_pointer(&results);
}
