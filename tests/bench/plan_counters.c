/* Repeatedly plans one of three gfx942 configs, and emits its streams and descriptor. Usage:
 * plan_counters BUILDER 1|8|104 REPEATS [FILE]. FILE is the md5sum baseline, and is not read. */
#include "formats/model/counters/plan.h"

#include <pm4kit/encode.h>

#include <stdio.h>
#include <stdlib.h>

/* Adds one request per counter, in order of event, as aqlprofile's API requires. */
static enum pm4k_status add_requests(struct pm4k_config *config, const char *name,
                                     unsigned event_count, struct pm4k_error *error)
{
    const struct pm4k_block *block = pm4k_block_find(config->setup.chip, name);
    for (unsigned event = 1; event <= event_count; event++) {
        struct pm4k_request request = pm4k_request_make(block, event);
        for (int16_t instance = 0; instance < (int16_t)block->spm_instance_count; instance++) {
            request.unit.instance = instance;
            PM4K_TRY(pm4k_config_add(config, &request, error));
        }
    }
    return PM4K_OK;
}

static enum pm4k_status plan_and_emit(struct pm4k_config *config, long counter_count,
                                      long repeat_count, struct pm4k_stream *stream,
                                      struct pm4k_error *error)
{
    PM4K_TRY(add_requests(config, "SQ", counter_count == 1 ? 1 : 8, error));
    PM4K_TRY(add_requests(config, "TCC", counter_count > 8 ? 4 : 0, error));
    PM4K_TRY(add_requests(config, "TCP", counter_count > 8 ? 2 : 0, error));
    size_t dword_count = 0;
    for (long i = 0; i < repeat_count; i++) {
        struct pm4k_plan *plan = nullptr;
        enum pm4k_status status = pm4k_config_plan(config, PM4K_BUILDER_UNSET, &plan, error);
        for (unsigned part = 0; status == PM4K_OK && part <= PM4K_PART_DESCRIPTOR; part++) {
            status = pm4k_plan_emit(plan, part, stream, error);
            dword_count += stream->dwords;
        }
        pm4k_plan_free(plan);
        PM4K_TRY(status);
    }
    printf("%zu dwords\n", dword_count);
    return PM4K_OK;
}

int main(int argc, char **argv)
{
    struct pm4k_config *config = pm4k_config_new(pm4k_chip_find("gfx942"), PM4K_KIND_SPM);
    struct pm4k_stream stream = {};
    struct pm4k_error error = {.message = "usage: plan_counters BUILDER 1|8|104 REPEATS"};
    enum pm4k_status status = PM4K_ERR_INVALID;
    if (config && argc >= 4) {
        config->setup.builder = pm4k_builder_find(argv[1]);
        status = plan_and_emit(config, strtol(argv[2], nullptr, 10), strtol(argv[3], nullptr, 10),
                               &stream, &error);
    }
    if (status != PM4K_OK)
        fprintf(stderr, "%s\n", error.message);
    free(stream.words);
    pm4k_config_free(config);
    return status == PM4K_OK ? 0 : 2;
}
