/* The command-line option that corresponds to each hint code of the libraries. */
#include "cli.h"

const char *const cli_hint_texts[PM4K_HINT_COUNT] = {
    [PM4K_HINT_AGENT] = "--list shows them, and --agent selects one",
    [PM4K_HINT_ALL] = "--all shows all, and --counter or --metric selects some",
    [PM4K_HINT_BUILDER] = "select one with --builder, or add --descriptor or --pm4",
    [PM4K_HINT_CHIP] = "specify the chip with --chip",
    [PM4K_HINT_CONFIG] = "pass a config with --config",
    [PM4K_HINT_DESCRIPTOR] = "pass it with --descriptor, in addition to the samples",
    [PM4K_HINT_DESCRIPTOR_LAYOUT] = "--descriptor-layout old or new selects the layout",
    [PM4K_HINT_DISASSEMBLE] = "pm4-dump --asm converts packets to assembler source",
    [PM4K_HINT_DISPATCH] = "select one dispatch with --dispatch",
    [PM4K_HINT_ENGINE] = "specify the engine with --engine",
    [PM4K_HINT_HEX_FORMAT] = "--input-format hex reads it as a hex listing",
    [PM4K_HINT_IGNORE_REGISTER] = "exclude registers with --ignore-register",
    [PM4K_HINT_INPUT_FORMAT] = "specify the format with --input-format",
    [PM4K_HINT_INPUT_RANGE] = "select a byte range with --skip and --length",
    [PM4K_HINT_JSON] = "--json lists them",
    [PM4K_HINT_LIST_CONTENTS] = "--list shows the contents of the file",
    [PM4K_HINT_LIST_RULES] = "--list-rules shows all rules",
    [PM4K_HINT_MAX_SIZE] = "--max-size raises the limit",
    [PM4K_HINT_MEMORY] = "supply the memory with --memory ADDRESS=FILE",
    [PM4K_HINT_METRIC] = "define a metric with --metric",
    [PM4K_HINT_ORIGIN] = "specify the origin with --origin",
    [PM4K_HINT_PER_SAMPLE] = "--per-sample compares means per sample",
    [PM4K_HINT_RAW_FORMAT] = "--input-format raw reads it as raw dwords",
    [PM4K_HINT_SAMPLE_LAYOUT] =
        "pass --descriptor FILE, --pm4 FILE (the setup stream) or --config FILE",
    [PM4K_HINT_SEQUENCE] = "pass all streams in order with --sequence",
    [PM4K_HINT_SETUP_STREAM] = "pass it with --pm4, in addition to the samples",
    [PM4K_HINT_TIMESTAMP_RATE] = "specify the clock frequency with --timestamp-hz",
    [PM4K_HINT_TIME_WINDOW] = "--from and --to select the time window",
};
