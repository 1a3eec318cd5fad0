/* A link-time hook, with which the tools keep their output from replacing an input. */
#ifndef PM4KIT_FORMATS_BASE_IO_INPUT_OBSERVER_H
#define PM4KIT_FORMATS_BASE_IO_INPUT_OBSERVER_H

/* If a statically linked program defines it, pm4k_input_open calls it with the descriptor of each
 * file, on the opening thread. The libraries do not define it. */
[[gnu::weak, gnu::visibility("hidden")]] void pm4k_observe_input(int descriptor);

#endif
