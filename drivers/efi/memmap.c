#include "drivers/efi/memmap.h"

#include <stdlib.h>

/* Timer and exit events allocate too, and each allocation may split an entry in three. */
#define SLACK_DESCRIPTORS 128

EFI_STATUS efi_memmap_fetch(struct efi_memmap *map, EFI_BOOT_SERVICES *boot)
{
    UINT32 version;

    map->bytes = map->capacity_bytes;
    return boot->GetMemoryMap(&map->bytes, map->descriptors, &map->key, &map->descriptor_bytes,
                              &version);
}

enum error efi_memmap_reserve(struct efi_memmap *map)
{
    *map = (struct efi_memmap){0};

    EFI_STATUS status = efi_memmap_fetch(map, efi.boot);
    if (status != EFI_BUFFER_TOO_SMALL)
        return efi_failed("GetMemoryMap", status);

    /* Older firmware states the descriptor's size only when the call succeeds. */
    size_t descriptor_bytes = max_u64(map->descriptor_bytes, 2 * sizeof(EFI_MEMORY_DESCRIPTOR));
    map->capacity_bytes = map->bytes + SLACK_DESCRIPTORS * descriptor_bytes;
    map->descriptors = malloc(map->capacity_bytes);
    return map->descriptors ? OK : ERR_NO_MEMORY;
}
