/* Encodes each line of a file as an event. Usage: event_encode FILE */
#include "event_lines.h"

#include <pm4kit/encode/events.h>

static uint64_t encode_event(const char *text)
{
    struct pm4k_event_code code;
    struct pm4k_error error;
    return pm4k_event_encode(text, nullptr, &code, &error) == PM4K_OK ? code.value : 0;
}

int main(int argc, char **argv)
{
    return encode_lines(argc == 2 ? argv[1] : nullptr, encode_event);
}
