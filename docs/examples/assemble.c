/* Assembles two packets and prints their dwords. Needs only pm4kit-encode. */
#include <pm4kit/encode.h>

#include <stdio.h>

int main(void)
{
    const char *source = ".chip gfx1100\n"
                         "SET_SH_REG COMPUTE_NUM_THREAD_X=64\n"
                         "DISPATCH_DIRECT DIM_X=16 DIM_Y=1 DIM_Z=1 COMPUTE_SHADER_EN=1\n";
    struct pm4k_capture *capture = NULL;
    struct pm4k_error error;
    if (pm4k_assemble_text(source, NULL, &capture, &error) != PM4K_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    const struct pm4k_buffer *stream = capture->buffers[0];
    for (uint64_t i = 0; i < stream->dwords; i++)
        printf("%08x\n", stream->words[i]);
    pm4k_capture_free(capture);
    return 0;
}
