/* Runs Mesa's IB parser on a file of raw little-endian dwords.
 * Usage: mesa-parser CHIP FILE [gfx|compute]      AMD_COLOR=0 turns colour off.
 * Bytes after the last whole dword are dropped. Built by build-mesa-parser. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "ac_debug.h"

/* The parser takes a generation and a chip; a generation name picks a typical chip. */
static const struct {
    const char *name;
    enum amd_gfx_level level;
    enum radeon_family family;
} chips[] = {
    {"gfx6", GFX6, CHIP_PITCAIRN},  {"gfx7", GFX7, CHIP_BONAIRE},
    {"gfx8", GFX8, CHIP_POLARIS10}, {"stoney", GFX8, CHIP_STONEY},
    {"gfx9", GFX9, CHIP_VEGA10},    {"gfx940", GFX9, CHIP_GFX940},
    {"gfx10", GFX10, CHIP_NAVI10},  {"gfx10.3", GFX10_3, CHIP_NAVI21},
    {"gfx11", GFX11, CHIP_NAVI31},  {"gfx11.5", GFX11_5, CHIP_GFX1150},
    {"gfx12", GFX12, CHIP_GFX1201},
};
#define CHIP_COUNT (sizeof chips / sizeof chips[0])

int main(int argc, char **argv)
{
    size_t chip = 0;
    while (argc >= 3 && chip < CHIP_COUNT && strcasecmp(argv[1], chips[chip].name) != 0)
        chip++;
    if (argc < 3 || chip == CHIP_COUNT) {
        fputs("usage: mesa-parser CHIP FILE [gfx|compute]\nchips:", stderr);
        for (size_t i = 0; i < CHIP_COUNT; i++)
            fprintf(stderr, " %s", chips[i].name);
        fputc('\n', stderr);
        return 2;
    }

    FILE *in = fopen(argv[2], "rb");
    long size = in && fseek(in, 0, SEEK_END) == 0 ? ftell(in) : -1;
    uint32_t *words = size < 0 ? nullptr : calloc((size_t)size + 64, 1);
    if (!words || fseek(in, 0, SEEK_SET) != 0 || fread(words, 1, size, in) != (size_t)size) {
        perror(argv[2]);
        return 2;
    }
    fclose(in);

    struct ac_ib_parser parser = {
        .f = stdout,
        .ib = words,
        .num_dw = size / 4,
        .gfx_level = chips[chip].level,
        .family = chips[chip].family,
        .ip_type = argc > 3 && strcmp(argv[3], "compute") == 0 ? AMD_IP_COMPUTE : AMD_IP_GFX,
    };
    ac_parse_ib(&parser, "IB");
    free(words);
    return 0;
}
