/* What memcpy() and memset() do to a mapping: unaligned accesses, strings, and zeroing a block. */
#pragma once

#include "arch/paging.h"

#define UNALIGNED_MAX_FORMS 8

enum unaligned_effect {
    UNALIGNED_COPIES,
    UNALIGNED_FILLS,  /* with the source's first byte */
    UNALIGNED_ZEROES, /* a whole aligned block */
};

struct unaligned_form {
    const char *name;
    size_t bytes; /* 0 if it takes any length */
    enum unaligned_effect effect;
    bool is_emulable; /* by every hypervisor, should the mapping trap */
    void (*write)(vaddr_t destination, const void *source, size_t bytes);
    void (*read)(void *destination, vaddr_t source, size_t bytes); /* may be NULL */
};

/* Lists the forms that the architecture allows with that memory type. Returns how many. */
size_t unaligned_forms(enum page_type type, struct unaligned_form forms[UNALIGNED_MAX_FORMS]);
