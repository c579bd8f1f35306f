#include "arch/io.h"

#include <string.h>

struct host_io *host_io;

void store_block(vaddr_t destination, const void *source)
{
    uint64_t words[STORE_BLOCK_BYTES / 8];

    memcpy(words, source, sizeof(words));
    for (size_t i = 0; i < COUNT_OF(words); i++)
        mmio_write64(vaddr_add(destination, 8 * i), words[i]);
}
