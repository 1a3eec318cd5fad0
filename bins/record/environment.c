/* Finds the libraries to preload, and sets the driver options of a simulation. */
#include "environment.h"
#include "formats/base/bits.h"
#include "formats/base/cleanup.h"
#include "formats/base/error.h"
#include "formats/tables/chip_names.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define SHIM_NAME "libamdgpu_noop_drm_shim.so"
#define PRELOAD_NAME "libpm4kit-record.so"

/* The values of AMDGPU_GPU_ID in Mesa 26.1. The first of each generation represents it. */
static const char *const shim_chip_names[] = {"pitcairn",
                                              "bonaire",
                                              "polaris10",
                                              "polaris12",
                                              "stoney",
                                              "vega10",
                                              "raven",
                                              "raven2",
                                              "renoir",
                                              "navi10",
                                              "navi21",
                                              "vangogh",
                                              "raphael_mendocino",
                                              "navi31",
                                              "navi33",
                                              "phoenix",
                                              "gfx1150",
                                              "gfx1201"};

/* Defaults, which the user's environment overrides. */
static const char *const simulation_variables[][2] = {
    {"GALLIUM_THREAD", "0"}, /* driver threads flush at varying points */
    {"MESA_SHADER_CACHE_DISABLE", "true"},
    {"MESA_VK_WSI_DEBUG", "sw,linear"},       /* the shim cannot share images with a display */
    {"VK_LOADER_DRIVERS_SELECT", "*radeon*"}, /* hides the software rasterizer */
};

static bool prepend_to_variable(struct cli *cli, const char *name, const char *item, char separator)
{
    const char *old_value = getenv(name);
    char *value;
    const int length = old_value && *old_value
                           ? asprintf(&value, "%s%c%s", item, separator, old_value)
                           : asprintf(&value, "%s", item);
    const bool is_set = length >= 0 && setenv(name, value, true) == 0;
    if (length >= 0)
        free(value);
    if (!is_set)
        cli_fail(cli, "out of memory");
    return is_set;
}

static bool preload_library(struct cli *cli, const char *path)
{
    char absolute_path[PATH_MAX];
    const int descriptor = realpath(path, absolute_path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    char magic[4] = "";
    if (descriptor < 0 || read(descriptor, magic, sizeof magic) < 0) {
        cli_fail(cli, "cannot read %s: %s", path, strerror(errno));
        return false;
    }
    if (memcmp(magic, "\177ELF", sizeof magic) != 0) {
        cli_fail(cli, "%s is not a shared library", path);
        return false;
    }
    /* LD_PRELOAD cannot escape its separators, so such a path is replaced by the descriptor. */
    if (strpbrk(absolute_path, " :"))
        snprintf(absolute_path, sizeof absolute_path, "/proc/%d/fd/%d", getpid(), descriptor);
    else
        close(descriptor);
    return prepend_to_variable(cli, "LD_PRELOAD", absolute_path, ':');
}

bool enable_recording(struct cli *cli)
{
    char executable[PATH_MAX];
    char path[2 * PATH_MAX];
    const char *directory = realpath("/proc/self/exe", executable) ? dirname(executable) : ".";
    /* The build directory, then the installation, which may have been moved. */
    const char *const relative_directories[] = {".", "../" PRELOAD_DIRECTORY};
    for (size_t i = 0; i < PM4K_COUNT(relative_directories); i++) {
        snprintf(path, sizeof path, "%s/%s/" PRELOAD_NAME, directory, relative_directories[i]);
        if (access(path, F_OK) == 0)
            return preload_library(cli, path);
    }
    return preload_library(cli, PRELOAD_ABSOLUTE_DIRECTORY "/" PRELOAD_NAME);
}

static bool preload_shim(struct cli *cli, const char *path)
{
    path = path ? path : getenv("PM4KIT_SHIM");
    if (path && *path)
        return preload_library(cli, path);
    void *library = dlopen(SHIM_NAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        cli_fail(cli, "--simulate needs Mesa's " SHIM_NAME "; install the package mesa-drm-shim "
                      "(for Debian 12, from bookworm-backports), or build Mesa with "
                      "-Dtools=drm-shim and pass the library to --shim");
        return false;
    }
    dlclose(library);
    return prepend_to_variable(cli, "LD_PRELOAD", SHIM_NAME, ':');
}

static const char *find_shim_chip(struct cli *cli, const char *chip_name)
{
    const struct pm4k_chip *chip;
    struct pm4k_error error;
    if (!cli_check_status(cli, pm4k_parse_chip_name(chip_name, &chip, &error), "--simulate",
                          &error))
        return nullptr;
    pm4k_error_set(&error, PM4K_ERR_INVALID, "Mesa's shim cannot simulate %s; it has", chip_name);
    for (size_t i = 0; i < PM4K_COUNT(shim_chip_names); i++) {
        if (pm4k_chip_find(shim_chip_names[i])->members & chip->members)
            return shim_chip_names[i];
        pm4k_error_append(&error, "%s %s", i ? "," : "", shim_chip_names[i]);
    }
    cli_fail(cli, "%s", error.message);
    return nullptr;
}

bool enable_simulation(struct cli *cli, const char *chip_name, const char *shim_path)
{
    const char *shim_chip = find_shim_chip(cli, chip_name);
    if (!shim_chip || !preload_shim(cli, shim_path))
        return false;
    bool is_set = setenv("AMDGPU_GPU_ID", shim_chip, true) == 0;
    for (size_t i = 0; i < PM4K_COUNT(simulation_variables); i++)
        is_set &= setenv(simulation_variables[i][0], simulation_variables[i][1], false) == 0;
    if (!is_set)
        cli_fail(cli, "out of memory");
    /* Without `mono`, radeonsi switches to optimized shaders when a thread has compiled them. */
    return is_set && prepend_to_variable(cli, "AMD_DEBUG", "mono,nodmashaders", ',');
}
