/* Reads rocpd, the SQLite database of rocprofv3. A database may hold several runs, so every ID is
 * scoped by the `guid` of its row. Source: the schema in rocprofiler-sdk-rocpd. */
#include "formats/base/error.h"
#include "formats/base/io/input.h"
#include "profile.h"

#include <math.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

/* A view in the file can be an endless query, so the steps are limited by the file size. */
constexpr int STEPS_PER_CALLBACK = 1000;
constexpr uint64_t MAX_STEPS_PER_BYTE = 100;

struct database {
    sqlite3 *connection;
    void *image; /* the contents, unless SQLite reads the file itself */
    uint64_t remaining_callback_count;
    struct pm4k_profile *profile;
    struct pm4k_error *error;
    struct pm4k_name_table guids;
    struct pm4k_hash_map indices; /* (table and guid, ID) to an index */
    PM4K_VECTOR(struct rocprof_agent) agents;
    PM4K_VECTOR(struct pm4k_profile_dispatch) dispatches;
    uint32_t current_dispatch;
    uint64_t value_count;
};

enum table { AGENTS, KERNELS, COUNTERS, DISPATCHES };

/* The first column of every query is the guid. */
typedef enum pm4k_status row_handler(struct database *database, sqlite3_stmt *row, uint32_t guid);

bool pm4k_is_profile_database(const uint8_t *head, size_t size)
{
    static const char magic[] = "SQLite format 3";
    return size >= sizeof magic && memcmp(head, magic, sizeof magic) == 0;
}

static void release_database(struct database *database)
{
    sqlite3_close(database->connection);
    for (size_t i = 0; i < database->agents.count; i++)
        free(database->agents.items[i].symbol.name);
    free(database->image);
    free(database->indices.entries);
    free(database->agents.items);
    free(database->dispatches.items);
    pm4k_name_table_release(&database->guids);
}

static enum pm4k_status fail_query(const struct database *database)
{
    int code = sqlite3_errcode(database->connection);
    if (code == SQLITE_NOMEM)
        return pm4k_fail_memory(database->error);
    return pm4k_fail(database->error, PM4K_ERR_FORMAT, "cannot be read as a rocpd database: %s",
                     code == SQLITE_INTERRUPT ? "a query exceeds the step limit for the file size"
                                              : sqlite3_errmsg(database->connection));
}

static int count_steps(void *context)
{
    struct database *database = context;
    return database->remaining_callback_count == 0 || --database->remaining_callback_count == 0;
}

static enum pm4k_status open_database(struct database *database, struct pm4k_input *input)
{
    constexpr size_t VERSION_OFFSET = 18; /* two bytes; 2 means write-ahead logging */
    const char *name = pm4k_input_get_name(input);
    struct stat file_status;
    size_t size = pm4k_input_get_size(input);
    PM4K_AUTO_FREE char *path = nullptr;
    if (stat(name, &file_status) == 0 && (uint64_t)file_status.st_size == size)
        path = realpath(name, nullptr); /* an absolute path is not taken for a URI */
    if (!path)
        PM4K_TRY(pm4k_input_read_all(input, database->profile->max_size, &database->image, &size,
                                     database->error));
    if (!path && size > VERSION_OFFSET + 1)
        memset((char *)database->image + VERSION_OFFSET, 1, 2);
    if (sqlite3_open_v2(path ? path : ":memory:", &database->connection,
                        SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr) != SQLITE_OK ||
        (!path &&
         sqlite3_deserialize(database->connection, "main", database->image, (sqlite3_int64)size,
                             (sqlite3_int64)size, SQLITE_DESERIALIZE_READONLY) != SQLITE_OK))
        return fail_query(database);
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
    sqlite3_limit(database->connection, SQLITE_LIMIT_LENGTH, 4 << 20);
    database->remaining_callback_count = size * MAX_STEPS_PER_BYTE / STEPS_PER_CALLBACK + 1000;
    sqlite3_progress_handler(database->connection, STEPS_PER_CALLBACK, count_steps, database);
    return PM4K_OK;
}

/* Returns "" for NULL. run_query() detects a failed allocation. */
static const char *get_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

static uint64_t get_integer(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

static enum pm4k_status run_query(struct database *database, const char *query, row_handler *handle)
{
    sqlite3_stmt *row = nullptr;
    enum pm4k_status status = PM4K_OK;
    int code = sqlite3_prepare_v2(database->connection, query, -1, &row, nullptr);
    while (row && status == PM4K_OK && (code = sqlite3_step(row)) == SQLITE_ROW) {
        uint32_t guid;
        const char *text = get_text(row, 0);
        status = pm4k_name_table_intern(&database->guids, text, strlen(text), &guid)
                     ? handle(database, row, guid)
                     : pm4k_fail_memory(database->error);
        if (sqlite3_errcode(database->connection) == SQLITE_NOMEM)
            status = pm4k_fail_memory(database->error);
    }
    if (status == PM4K_OK && code != SQLITE_DONE)
        status = fail_query(database);
    sqlite3_finalize(row);
    return status;
}

/* Sets `*is_valid` to false if `query` names a column that the schema lacks. */
static enum pm4k_status probe_query(const struct database *database, const char *query,
                                    bool *is_valid)
{
    sqlite3_stmt *statement = nullptr;
    int code = sqlite3_prepare_v2(database->connection, query, -1, &statement, nullptr);
    sqlite3_finalize(statement);
    *is_valid = code == SQLITE_OK;
    return code == SQLITE_OK || code == SQLITE_ERROR ? PM4K_OK : fail_query(database);
}

static uint32_t find_index(const struct database *database, enum table table, uint32_t guid,
                           uint64_t id)
{
    return pm4k_hash_map_get(&database->indices, (uint64_t)table << 32 | guid, id);
}

static enum pm4k_status store_index(struct database *database, enum table table, uint32_t guid,
                                    uint64_t id, size_t index)
{
    uint32_t *slot = pm4k_hash_map_insert(&database->indices, (uint64_t)table << 32 | guid, id);
    if (!slot)
        return pm4k_fail_memory(database->error);
    *slot = (uint32_t)index;
    if (database->indices.count * 2 * sizeof(struct pm4k_profile_dispatch) +
            database->agents.count * sizeof(struct rocprof_agent) >
        database->profile->max_size)
        return pm4k_fail_max_size(database->error, database->profile->max_size);
    return PM4K_OK;
}

/* There is one row for each property of an agent. */
static enum pm4k_status add_agent_property(struct database *database, sqlite3_stmt *row,
                                           uint32_t guid)
{
    uint32_t index = find_index(database, AGENTS, guid, get_integer(row, 1));
    if (index == PM4K_HASH_MAP_UNSET) {
        index = (uint32_t)database->agents.count;
        if (!pm4k_vector_push(&database->agents, (struct rocprof_agent){}))
            return pm4k_fail_memory(database->error);
        struct rocprof_agent *agent = &database->agents.items[index];
        if (!(agent->symbol.name = strdup(get_text(row, 2))))
            return pm4k_fail_memory(database->error);
        snprintf(agent->product, sizeof agent->product, "%s", get_text(row, 3));
        PM4K_TRY(store_index(database, AGENTS, guid, get_integer(row, 1), index));
    }
    if (sqlite3_column_type(row, 5) == SQLITE_INTEGER)
        pm4k_rocprof_set_property(&database->agents.items[index], get_text(row, 4),
                                  get_integer(row, 5));
    return PM4K_OK;
}

static enum pm4k_status add_kernel(struct database *database, sqlite3_stmt *row, uint32_t guid)
{
    const char *name = *get_text(row, 2) ? get_text(row, 2) : get_text(row, 3);
    uint32_t index;
    PM4K_TRY(
        pm4k_profile_add_kernel(database->profile, name, strlen(name), &index, database->error));
    return store_index(database, KERNELS, guid, get_integer(row, 1), index);
}

static enum pm4k_status add_counter(struct database *database, sqlite3_stmt *row, uint32_t guid)
{
    const char *name = get_text(row, 2);
    uint32_t index;
    PM4K_TRY(pm4k_profile_add_counter(database->profile, name, strlen(name), get_text(row, 3),
                                      &index, database->error));
    return store_index(database, COUNTERS, guid, get_integer(row, 1), index);
}

static enum pm4k_status add_dispatch(struct database *database, sqlite3_stmt *row, uint32_t guid)
{
    uint32_t agent = find_index(database, AGENTS, guid, get_integer(row, 3));
    uint64_t start = get_integer(row, 5);
    uint64_t end = get_integer(row, 6);
    const struct pm4k_profile_dispatch dispatch = {
        .kernel = find_index(database, KERNELS, guid, get_integer(row, 4)),
        .has_id = true,
        .has_agent = true,
        .id = get_integer(row, 2),
        .agent = get_integer(row, 3),
        .process = database->guids.count > 1 ? guid : get_integer(row, 7),
        .duration_ns = end > start ? (double)(end - start) : 0,
        .device = agent == PM4K_HASH_MAP_UNSET ? nullptr : &database->agents.items[agent]};
    if (!pm4k_vector_push(&database->dispatches, dispatch))
        return pm4k_fail_memory(database->error);
    return store_index(database, DISPATCHES, guid, get_integer(row, 1),
                       database->dispatches.count - 1);
}

static enum pm4k_status read_sample_unit(const struct database *database, sqlite3_stmt *row,
                                         struct pm4k_profile_value *value)
{
    if (sqlite3_column_type(row, 4) == SQLITE_NULL)
        return pm4k_fail(database->error, PM4K_ERR_FORMAT,
                         "rocpd_pmc_event refers to a sample that rocpd_sample does not have");
    value->resolution = PM4K_RESOLUTION_LOCATED;
    value->timestamp = get_integer(row, 4);
    for (int dimension = ROCPROF_XCC; dimension <= ROCPROF_SE; dimension++) {
        uint64_t index = get_integer(row, 5 + dimension);
        if (index >= (dimension == ROCPROF_XCC ? PM4K_MAX_XCC : 1U << ROCPROF_INDEX_BITS))
            return pm4k_fail(database->error, PM4K_ERR_LIMIT,
                             "rocpd_pmc_event has the unit index %s, which is out of range",
                             get_text(row, 5 + dimension));
        value->unit.indices[dimension] = (uint16_t)index;
        value->unit.dimension_mask |= (sqlite3_column_type(row, 5 + dimension) != SQLITE_NULL)
                                      << dimension;
    }
    return PM4K_OK;
}

static enum pm4k_status pass_value(struct database *database, sqlite3_stmt *row, uint32_t guid)
{
    struct pm4k_profile *profile = database->profile;
    uint32_t dispatch = find_index(database, DISPATCHES, guid, get_integer(row, 1));
    int type = sqlite3_column_type(row, 3);
    struct pm4k_profile_value value = {
        .number = type == SQLITE_INTEGER ? (long double)sqlite3_column_int64(row, 3)
                                         : sqlite3_column_double(row, 3),
        .counter = find_index(database, COUNTERS, guid, get_integer(row, 2)),
        .resolution = PM4K_RESOLUTION_SEQUENTIAL};
    /* The table also holds events of no dispatch, such as temperatures. */
    if (dispatch == PM4K_HASH_MAP_UNSET || type == SQLITE_NULL || !isfinite(value.number))
        return PM4K_OK;
    if (value.counter == PM4K_HASH_MAP_UNSET || (type != SQLITE_INTEGER && type != SQLITE_FLOAT))
        return pm4k_fail(database->error, PM4K_ERR_FORMAT,
                         "rocpd_pmc_event has a row with pmc_id %s that is not in rocpd_info_pmc, "
                         "or whose value is not a number",
                         get_text(row, 2));
    if (profile->reads_samples)
        PM4K_TRY(read_sample_unit(database, row, &value));
    if (dispatch != database->current_dispatch)
        PM4K_TRY(profile->on_dispatch(profile->context, &database->dispatches.items[dispatch],
                                      database->error));
    database->current_dispatch = dispatch;
    database->value_count++;
    return profile->on_value(profile->context, &value, database->error);
}

static enum pm4k_status fail_on_other_kind(struct database *database, sqlite3_stmt *row,
                                           uint32_t guid)
{
    return find_index(database, DISPATCHES, guid, get_integer(row, 1)) == PM4K_HASH_MAP_UNSET
               ? PM4K_OK
               : pm4k_fail_profile_kind(database->profile->reads_samples, database->error);
}

#define SELECT_DISPATCHES(process)                                                             \
    "SELECT guid, event_id, dispatch_id, agent_id, kernel_id, start, [end], " process " FROM " \
    "rocpd_kernel_dispatch WHERE event_id NOT NULL"
#define SELECT_TOTALS(condition)                                                    \
    "SELECT guid, event_id, pmc_id, value FROM rocpd_pmc_event WHERE event_id NOT " \
    "NULL AND " condition " ORDER BY guid, event_id, id"

static enum pm4k_status read_values(struct database *database)
{
    bool has_sample_columns;
    PM4K_TRY(probe_query(database, "SELECT sample_id FROM rocpd_pmc_event", &has_sample_columns));
    const char *queries[] = {
        has_sample_columns ? SELECT_TOTALS("sample_id IS NULL") : SELECT_TOTALS("1"),
        has_sample_columns
            ? "SELECT e.guid, e.event_id, pmc_id, value, s.timestamp, xcc, instance, shader_engine "
              "FROM rocpd_pmc_event e LEFT JOIN rocpd_sample s ON s.id = sample_id AND s.guid = "
              "e.guid WHERE sample_id NOT NULL AND e.event_id NOT NULL ORDER BY 1, 2, e.id"
            : "SELECT 0 WHERE 0"};
    bool reads_samples = database->profile->reads_samples;
    PM4K_TRY(run_query(database, queries[reads_samples], pass_value));
    return database->value_count ? PM4K_OK
                                 : run_query(database, queries[!reads_samples], fail_on_other_kind);
}

enum pm4k_status pm4k_profile_read_database(struct pm4k_input *input, struct pm4k_profile *profile,
                                            struct pm4k_error *error)
{
    [[gnu::cleanup(release_database)]] struct database database = {
        .profile = profile, .error = error, .current_dispatch = PM4K_HASH_MAP_UNSET};
    bool has_pid;
    PM4K_TRY(open_database(&database, input));
    PM4K_TRY(run_query(&database,
                       "SELECT guid, a.id, name, product_name, p.key, p.value FROM "
                       "rocpd_info_agent a LEFT JOIN json_each(iif(json_valid(extdata), extdata, "
                       "'{}')) p",
                       add_agent_property));
    PM4K_TRY(run_query(&database,
                       "SELECT guid, id, display_name, kernel_name FROM rocpd_info_kernel_symbol",
                       add_kernel));
    PM4K_TRY(
        run_query(&database, "SELECT guid, id, name, expression FROM rocpd_info_pmc", add_counter));
    PM4K_TRY(probe_query(&database, SELECT_DISPATCHES("pid"), &has_pid));
    PM4K_TRY(run_query(&database, has_pid ? SELECT_DISPATCHES("pid") : SELECT_DISPATCHES("0"),
                       add_dispatch));
    return read_values(&database);
}
