/* Groups the series of a recording by counter name, and applies the selection of the view. */
#include "formats/base/suggest.h"
#include "formats/base/text.h"
#include "scan.h"

#include <pm4kit/events.h>

#include <stdio.h>
#include <strings.h>

static const struct pm4k_recorded_counter *get_counter(const struct pm4k_recording *recording,
                                                       uint32_t series)
{
    return &recording->counters[recording->series[series].counter];
}

static int compare_units(const struct pm4k_recording *recording, uint32_t a, uint32_t b)
{
    const struct pm4k_series *left = &recording->series[a];
    const struct pm4k_series *right = &recording->series[b];
    int order =
        pm4k_compare(get_counter(recording, a)->instance, get_counter(recording, b)->instance);
    order = order ? order : left->se - right->se;
    order = order ? order : left->sa - right->sa;
    return order ? order : left->wgp - right->wgp;
}

static int compare_by_name_and_unit(const void *left, const void *right, void *context)
{
    const struct pm4k_recording *recording = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    int order = strcmp(get_counter(recording, a)->name, get_counter(recording, b)->name);
    order = order ? order : compare_units(recording, a, b);
    return order ? order : pm4k_compare(a, b);
}

static int compare_by_first_counter(const void *left, const void *right)
{
    return pm4k_compare(((const struct series_set *)left)->counter,
                        ((const struct series_set *)right)->counter);
}

static int compare_by_name(const void *left, const void *right, void *context)
{
    const struct series_set *sets = context;
    const char *a = sets[*(const uint32_t *)left].name;
    const char *b = sets[*(const uint32_t *)right].name;
    int order = strcasecmp(a, b);
    return order ? order : strcmp(a, b);
}

/* On gfx9 a layout has 16 texture units per SE, whatever the number of CUs. From gfx10 on, the
 * series of these blocks have an array, and only units that exist are listed. */
static bool is_per_cu(const struct pm4k_recording *recording, uint32_t index)
{
    const struct pm4k_series *series = &recording->series[index];
    const struct pm4k_recorded_counter *counter = get_counter(recording, index);
    return counter->block && counter->instance >= 0 && series->se >= 0 && series->sa < 0 &&
           series->wgp < 0 &&
           (strcmp(counter->block, "TA") == 0 || strcmp(counter->block, "TD") == 0 ||
            strcmp(counter->block, "TCP") == 0);
}

/* Fills `set` from the run of equal names at the start of `series`. Returns the length of the run.
 */
static size_t collect_set(struct pm4k_scan *scan, uint32_t *series, size_t remaining_count,
                          struct series_set *set)
{
    const struct pm4k_recording *recording = scan->recording;
    set->counter = get_counter(recording, series[0]);
    set->name = set->counter->name;
    set->series = series;
    set->is_float = recording->series[series[0]].storage == PM4K_STORED_FLOAT64;
    size_t consumed_count = 0;
    for (; consumed_count < remaining_count; consumed_count++) {
        uint32_t next = series[consumed_count];
        const struct pm4k_recorded_counter *counter = get_counter(recording, next);
        if (strcmp(counter->name, set->name) != 0)
            break;
        if (counter < set->counter)
            set->counter = counter;
        set->has_instances |= counter->instance > 0;
        if (recording->series[next].storage == PM4K_STORED_LOW_16 || counter->may_wrap)
            set->flags |= PM4K_MAY_WRAP;
        if (consumed_count && compare_units(recording, series[set->series_count - 1], next) == 0) {
            scan->series_info[next].is_duplicate = true;
            continue;
        }
        series[consumed_count] = series[set->series_count];
        series[set->series_count++] = next;
    }
    if (set->series_count < set->counter->chip_unit_count) {
        set->flags |= PM4K_PARTIAL;
        set->has_instances |= set->counter->instance == 0;
    }
    set->is_per_cu = is_per_cu(recording, series[0]);
    return consumed_count;
}

enum pm4k_status pm4k_scan_build_sets(struct pm4k_scan *scan, struct pm4k_error *error)
{
    const struct pm4k_recording *recording = scan->recording;
    size_t count = recording->series_count;
    scan->set_members = allocate_array(count, sizeof *scan->set_members);
    scan->series_info = allocate_array(count, sizeof *scan->series_info);
    scan->sets = allocate_array(recording->counter_count, sizeof *scan->sets);
    scan->sets_by_name = allocate_array(recording->counter_count, sizeof *scan->sets_by_name);
    if (!scan->set_members || !scan->series_info || !scan->sets || !scan->sets_by_name)
        return pm4k_fail_memory(error);
    for (uint32_t i = 0; i < count; i++)
        scan->set_members[i] = i;
    qsort_r(scan->set_members, count, sizeof *scan->set_members, compare_by_name_and_unit,
            (void *)recording);
    for (size_t offset = 0; offset < count;)
        offset += collect_set(scan, scan->set_members + offset, count - offset,
                              &scan->sets[scan->set_count++]);
    qsort(scan->sets, scan->set_count, sizeof *scan->sets, compare_by_first_counter);

    for (uint32_t i = 0; i < scan->set_count; i++) {
        const struct series_set *set = &scan->sets[i];
        scan->sets_by_name[i] = i;
        for (const uint32_t *series = set->series; series < scan->set_members + count; series++) {
            if (strcmp(get_counter(recording, *series)->name, set->name) != 0)
                break;
            if ((recording->series[*series].storage == PM4K_STORED_FLOAT64) != set->is_float)
                return pm4k_fail(error, PM4K_ERR_FORMAT,
                                 "%s contains both integer and floating-point series", set->name);
            scan->series_info[*series].set_index = i;
        }
    }
    qsort_r(scan->sets_by_name, scan->set_count, sizeof *scan->sets_by_name, compare_by_name,
            scan->sets);
    return PM4K_OK;
}

struct series_set *pm4k_scan_find_set_by_name(const struct pm4k_scan *scan, const char *name)
{
    size_t low = 0;
    for (size_t high = scan->set_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcasecmp(scan->sets[scan->sets_by_name[middle]].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct series_set *match = nullptr;
    for (; low < scan->set_count; low++) {
        struct series_set *set = &scan->sets[scan->sets_by_name[low]];
        if (strcasecmp(set->name, name) != 0)
            break;
        if (!match || strcmp(set->name, name) == 0)
            match = set;
    }
    return match;
}

struct series_set *pm4k_scan_find_set(const struct pm4k_scan *scan, const char *name)
{
    struct series_set *set = pm4k_scan_find_set_by_name(scan, name);
    pm4k_chip_set chips = pm4k_recording_get_chips(scan->recording);
    const struct pm4k_event *event = set || !chips ? nullptr : pm4k_event_find(chips, name);
    if (event)
        event = pm4k_event_find_by_number(chips, pm4k_event_get_text(event->block), event->number);
    return event ? pm4k_scan_find_set_by_name(scan, pm4k_event_get_text(event->name)) : set;
}

int32_t pm4k_scan_get_group(const struct pm4k_scan *scan, uint32_t series)
{
    if (groups_by_se(scan))
        return scan->recording->series[series].se;
    return scan->view.by == PM4K_BY_INSTANCE ? get_counter(scan->recording, series)->instance
                                             : PM4K_NO_INDEX;
}

static int compare_by_group(const void *left, const void *right, void *scan)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    int order = pm4k_compare(pm4k_scan_get_group(scan, a), pm4k_scan_get_group(scan, b));
    return order ? order : pm4k_compare(a, b);
}

void pm4k_scan_sort_by_group(const struct pm4k_scan *scan, const struct series_set *set,
                             uint32_t *series)
{
    size_t count = 0;
    for (size_t i = 0; i < set->series_count; i++)
        if (scan->series_info[set->series[i]].is_selected)
            series[count++] = set->series[i];
    qsort_r(series, count, sizeof *series, compare_by_group, (void *)scan);
}

struct pm4k_table_column pm4k_scan_get_series_column(const struct pm4k_scan *scan, uint32_t series)
{
    const struct pm4k_series *source = &scan->recording->series[series];
    const struct pm4k_recorded_counter *counter = get_counter(scan->recording, series);
    return (struct pm4k_table_column){
        .name = counter->name,
        .unit = counter->unit,
        .block = counter->block,
        .event = counter->event,
        .counter = (int32_t)source->counter,
        .instance = counter->instance,
        .se = source->se,
        .sa = source->sa,
        .wgp = source->wgp,
        .is_float = source->storage == PM4K_STORED_FLOAT64,
        .is_metric = scan->sets[scan->series_info[series].set_index].formula != nullptr,
        .flags = source->storage == PM4K_STORED_LOW_16 || counter->may_wrap ? PM4K_MAY_WRAP : 0};
}

void pm4k_format_label_suffix(const struct pm4k_table_column *column, bool with_instance,
                              char suffix[SUFFIX_SIZE])
{
    *suffix = '\0';
    if (with_instance && column->instance >= 0)
        suffix += sprintf(suffix, "[%d]", column->instance);
    if (column->se >= 0)
        suffix += sprintf(suffix, ".se%d", column->se);
    if (column->sa >= 0)
        suffix += sprintf(suffix, ".sa%d", column->sa);
    if (column->wgp >= 0)
        sprintf(suffix, ".wgp%d", column->wgp);
}

/* Treats "[3]" as an instance index, not as a character class. */
static bool match_label(const char *glob, const char *name, const char *suffix)
{
    char pattern[512];
    char label[512];
    size_t length = 0;
    for (; *glob && length + 2 < sizeof pattern; glob++) {
        if (*glob == '[')
            pattern[length++] = '\\';
        pattern[length++] = *glob;
    }
    pattern[length] = '\0';
    snprintf(label, sizeof label, "%s%s", name, suffix);
    /* A glob may omit the trailing components of a label. */
    for (char *end = label + strlen(label); end; end = strrchr(label, '.')) {
        *end = '\0';
        if (pm4k_glob_matches(pattern, label))
            return true;
    }
    return false;
}

static bool select_series(struct pm4k_scan *scan, const char *glob, uint32_t series)
{
    const struct series_set *set = &scan->sets[scan->series_info[series].set_index];
    struct pm4k_table_column column = pm4k_scan_get_series_column(scan, series);
    char suffix[SUFFIX_SIZE];
    bool matches = pm4k_glob_matches(glob, set->name);
    if (!matches) {
        pm4k_format_label_suffix(&column, set->has_instances || strchr(glob, '['), suffix);
        matches = match_label(glob, set->name, suffix);
    }
    scan->series_info[series].is_selected |= matches;
    return matches;
}

static enum pm4k_status select_glob(struct pm4k_scan *scan, const char *glob,
                                    struct pm4k_error *error)
{
    bool found = false;
    for (uint32_t i = 0; i < scan->recording->series_count; i++)
        found |= select_series(scan, glob, i);
    for (size_t i = 0; i < scan->metrics.count; i++) {
        bool matches = pm4k_glob_matches(glob, scan->metrics.items[i].value.name);
        scan->metrics.items[i].is_requested |= matches && !scan->metrics.items[i].value.is_plain;
        scan->metrics.items[i].is_requested |=
            strcasecmp(glob, scan->metrics.items[i].value.name) == 0;
        scan->metrics.items[i].value.is_alias &= !matches;
        found |= matches;
    }
    if (found)
        return PM4K_OK;
    struct pm4k_suggestion suggestion = {.input_name = glob};
    for (size_t i = 0; i < scan->set_count; i++)
        pm4k_suggestion_add_candidate(&suggestion, scan->sets[i].name);
    pm4k_error_set(error, PM4K_ERR_INVALID, "no recorded counter or metric matches '%s'", glob);
    pm4k_suggestion_append_to_error(&suggestion, error);
    return PM4K_ERR_INVALID;
}

enum pm4k_status pm4k_scan_select_series(struct pm4k_scan *scan, struct pm4k_error *error)
{
    for (size_t i = 0; i < scan->view.counter_count; i++)
        PM4K_TRY(select_glob(scan, scan->view.counters[i], error));
    for (size_t i = 0; i < scan->recording->series_count; i++) {
        struct series_info *info = &scan->series_info[i];
        info->is_selected |=
            scan->view.counter_count == 0 || scan->sets[info->set_index].is_requested;
        scan->sets[info->set_index].selected_count += info->is_selected && !info->is_duplicate;
    }
    return PM4K_OK;
}
