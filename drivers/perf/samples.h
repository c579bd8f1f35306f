/* Profile samples, and their summary in the log. */
#pragma once

#include "arch/lib/base.h"

#define SAMPLE_MAX_FRAMES 30

/* A frame is an address in plumb.elf, within a call or at the sampled instruction. */
#define SAMPLE_UNPRIVILEGED 0x80000000U /* added to the address */
#define SAMPLE_NOWHERE 0x7fffffffU      /* outside the image's code */

struct sample {
    uint8_t depth; /* 0 if the sample was never completed */
    bool is_whole; /* the chain was followed to its end */
    bool is_fault;
    /* log2 of the page sizes; 0 where nothing is mapped, and for the data of a tick. */
    uint8_t code_page_shift;
    uint8_t data_page_shift;
    uint32_t frames[SAMPLE_MAX_FRAMES]; /* the innermost first */
};

/* Names the function that holds an address, and gives where it starts. NULL if there is none. */
typedef const char *sample_namer(uint32_t address, uint32_t *start);

/*
 * Logs the top functions, the split by page size and the folded stacks. It reorders the samples,
 * and moves each frame to the start of its function.
 */
void samples_report(struct sample *samples, size_t count, sample_namer *namer);
