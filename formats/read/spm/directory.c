/* Finds the files that aqlprofile's test programs, the encoder or a .pm4k extraction write. */
#include "directory.h"
#include "formats/base/bits.h"
#include "formats/base/io/decompress.h"
#include "formats/base/io/directory.h"
#include "formats/pack/format.h"

#include <stdlib.h>
#include <strings.h>

/* Ignores case and a compression suffix of `name`. */
static bool matches_name(const char *name, const char *expected)
{
    size_t length = pm4k_strip_compression_suffix(name);
    return length == strlen(expected) && strncasecmp(name, expected, length) == 0;
}

long pm4k_parse_xcc_from_path(const char *path)
{
    static const struct {
        char prefix[12];
        char suffix[8];
    } patterns[] = {{"spm_buffer_", ".bin"}, {"spm_dump_", ".txt"}};
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < PM4K_COUNT(patterns); i++) {
        size_t start = strlen(patterns[i].prefix);
        if (strncasecmp(name, patterns[i].prefix, start) != 0)
            continue;
        size_t digit_count = strspn(name + start, "0123456789");
        if (digit_count && matches_name(name + start + digit_count, patterns[i].suffix))
            return strtol(name + start, nullptr, 10);
    }
    return -1;
}

static enum pm4k_status add_sample_file(struct sample_directory *directory,
                                        const struct pm4k_directory_entry *entry,
                                        struct pm4k_error *error)
{
    long xcc = pm4k_parse_xcc_from_path(entry->name);
    if (xcc < 0)
        return PM4K_OK;
    if (xcc >= PM4K_MAX_XCC)
        return pm4k_fail(error, PM4K_ERR_LIMIT, "%s: the XCC index exceeds the limit of %d XCCs",
                         entry->path, PM4K_MAX_XCC);
    if (directory->paths[xcc])
        return pm4k_fail(error, PM4K_ERR_AMBIGUOUS,
                         "%s and %s are for the same XCC; pass the files instead of the directory",
                         directory->paths[xcc], entry->name);
    directory->paths[xcc] = strdup(entry->path);
    return directory->paths[xcc] ? PM4K_OK : pm4k_fail_memory(error);
}

enum pm4k_status pm4k_sample_directory_list(const char *path, struct sample_directory *directory,
                                            struct pm4k_error *error)
{
    *directory = (struct sample_directory){};
    [[gnu::cleanup(pm4k_directory_listing_release)]] struct pm4k_directory_listing listing = {};
    PM4K_TRY(pm4k_directory_list(path, false, &listing, error));
    for (size_t i = 0; i < listing.count; i++)
        PM4K_TRY(add_sample_file(directory, &listing.items[i], error));
    /* In order of precedence. */
    const struct {
        const char *name;
        char **path;
    } layout_files[] = {{"spm_header.bin", &directory->descriptor_path},
                        {"descriptor.bin", &directory->descriptor_path},
                        {"begin.bin", &directory->stream_path},
                        {"plan.yaml", &directory->config_path},
                        {"config.yaml", &directory->config_path},
                        {"config.json", &directory->config_path},
                        {PACK_LAYOUT_FILE, &directory->layout_path}};
    for (size_t k = 0; k < PM4K_COUNT(layout_files); k++)
        for (size_t i = 0; i < listing.count && !*layout_files[k].path; i++)
            if (matches_name(listing.items[i].name, layout_files[k].name) &&
                !(*layout_files[k].path = strdup(listing.items[i].path)))
                return pm4k_fail_memory(error);
    return PM4K_OK;
}

void pm4k_sample_directory_release(struct sample_directory *directory)
{
    for (size_t xcc = 0; xcc < PM4K_MAX_XCC; xcc++)
        free(directory->paths[xcc]);
    free(directory->descriptor_path);
    free(directory->stream_path);
    free(directory->config_path);
    free(directory->layout_path);
}
