/*
 * Ways to read from a device into RAM. How much one request fetches depends on the instructions,
 * so each way is in assembly and has a name.
 *
 * Both addresses are aligned to 64 bytes, and the length is one or more whole blocks. None of them
 * orders anything: call store_fence() before and load_fence() after. Handlers may not use them.
 */
#pragma once

#include "arch/store.h"

typedef void load_function(void *destination, vaddr_t source, size_t bytes);

struct load_sequence {
    const char *name;
    load_function *load;
    /* The store of the same kind. It says whether a hypervisor can emulate this load too. */
    const struct store_sequence *counterpart;
    /* For a streaming load: reads the start of a block, and leaves the rest in the CPU's buffer. */
    void (*begin_block)(vaddr_t source);
    unsigned needs; /* CPU features, in the architecture's own bits */
};

/* All of this architecture's, the emulable ones first. */
extern const struct load_sequence load_sequences[];
extern const size_t load_sequence_count;

/* Whether the running CPU has it, in Plumb's world. Another CPU may differ. */
bool load_is_available(const struct load_sequence *sequence);
