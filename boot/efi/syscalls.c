/*
 * The system calls that newlib needs. Only malloc makes one: a use of stdio's streams, assert() or
 * abort() fails to link, which keeps all output in the log.
 */
#include "boot/efi/heap.h"

#include <errno.h>

#define SBRK_FAILED ((void *)-1)

void *sbrk(ptrdiff_t increment);

/* As newlib's allocator fills it in. Its <malloc.h> declares wider fields, which read as zeros. */
struct mallinfo {
    int arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};

struct mallinfo mallinfo(void);

static char *heap_base;
static size_t heap_bytes;
static size_t used_bytes;

void heap_init(void *base, size_t bytes)
{
    heap_base = base;
    heap_bytes = bytes;
    used_bytes = 0;
}

size_t heap_used_bytes(void)
{
    return (size_t)mallinfo().uordblks;
}

void *sbrk(ptrdiff_t increment)
{
    /* Giving back more than was taken wraps around, so one comparison covers both directions. */
    size_t wanted_bytes = used_bytes + (size_t)increment;

    if (!heap_base || wanted_bytes > heap_bytes) {
        errno = ENOMEM;
        return SBRK_FAILED;
    }

    char *previous_end = heap_base + used_bytes;

    used_bytes = wanted_bytes;
    return previous_end;
}

/* newlib's name for it on arm64. */
void *_sbrk(ptrdiff_t increment) __attribute__((alias("sbrk")));
