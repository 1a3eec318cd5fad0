#include "directories.h"
#include "formats/base/error.h"
#include "formats/base/io/directory.h"
#include "formats/base/io/output.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static void visit_listings(struct cli *cli, const struct pm4k_directory_listing *a,
                           const struct pm4k_directory_listing *b, cli_pair_visitor *visit,
                           void *context)
{
    for (size_t i = 0, j = 0;
         (i < a->count || j < b->count) && !pm4k_output_has_failed(cli->output);) {
        int order = i == a->count   ? 1
                    : j == b->count ? -1
                                    : strcmp(a->items[i].name, b->items[j].name);
        const char *paths[] = {order <= 0 ? a->items[i].path : nullptr,
                               order >= 0 ? b->items[j].path : nullptr};
        const char *name = order <= 0 ? a->items[i].name : b->items[j].name;
        cli_begin_test_case(cli, &name, 1);
        if ((!paths[0] || cli_check_input_path(cli, paths[0])) &&
            (!paths[1] || cli_check_input_path(cli, paths[1])))
            visit(cli, paths, name, context);
        cli_end_test_case(cli);
        i += order <= 0;
        j += order >= 0;
    }
}

void cli_visit_file_pairs(struct cli *cli, const char *const directories[2],
                          cli_pair_visitor *visit, void *context)
{
    struct pm4k_directory_listing a = {};
    struct pm4k_directory_listing b = {};
    struct pm4k_error error;
    if (cli_check_status(cli, pm4k_directory_list(directories[0], true, &a, &error), nullptr,
                         &error) &&
        cli_check_status(cli, pm4k_directory_list(directories[1], true, &b, &error), nullptr,
                         &error)) {
        if (a.count + b.count == 0)
            cli_fail(cli, "neither %s nor %s contains a file", directories[0], directories[1]);
        visit_listings(cli, &a, &b, visit, context);
    }
    pm4k_directory_listing_release(&a);
    pm4k_directory_listing_release(&b);
}

static enum pm4k_status write_contents(const char *source, struct pm4k_output *output,
                                       struct pm4k_error *error)
{
    FILE *file = fopen(source, "rb");
    char block[1 << 16];
    for (size_t size = sizeof block; file && size == sizeof block && !ferror(file);) {
        size = fread(block, 1, sizeof block, file);
        pm4k_output_bytes(output, block, size);
    }
    const enum pm4k_status status =
        file && !ferror(file)
            ? pm4k_output_finish(output, error)
            : pm4k_fail(error, PM4K_ERR_IO, "cannot read %s: %s", source, strerror(errno));
    if (file)
        fclose(file);
    return status;
}

bool cli_copy_file(struct cli *cli, const char *source, const char *destination)
{
    struct pm4k_error error;
    struct pm4k_output *output = nullptr;
    char directory[2 * PATH_MAX];
    snprintf(directory, sizeof directory, "%.*s", (int)(basename(destination) - destination),
             destination);
    enum pm4k_status status = *directory ? pm4k_directory_create(directory, &error) : PM4K_OK;
    if (status == PM4K_OK)
        status = pm4k_output_open_file(destination, &output, &error);
    if (status == PM4K_OK)
        status = write_contents(source, output, &error);
    pm4k_output_free(output);
    return cli_check_status_strict(cli, status, nullptr, &error);
}

bool cli_have_equal_contents(const char *const paths[2])
{
    FILE *files[] = {fopen(paths[0], "rb"), fopen(paths[1], "rb")};
    bool are_equal = files[0] && files[1];
    while (are_equal && !feof(files[0]) && !feof(files[1])) {
        char blocks[2][1 << 16];
        size_t size = fread(blocks[0], 1, sizeof blocks[0], files[0]);
        are_equal = fread(blocks[1], 1, sizeof blocks[1], files[1]) == size &&
                    memcmp(blocks[0], blocks[1], size) == 0 && !ferror(files[0]) &&
                    !ferror(files[1]);
    }
    for (size_t i = 0; i < 2; i++)
        if (files[i])
            fclose(files[i]);
    return are_equal;
}
