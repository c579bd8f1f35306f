/* GetMemoryMap, in two steps, because nothing may be allocated just before ExitBootServices. */
#pragma once

#include "drivers/efi/efi.h"

struct efi_memmap {
    void *descriptors; /* from malloc; the caller frees it */
    size_t capacity_bytes;
    UINTN bytes;
    UINTN descriptor_bytes;
    UINTN key;
};

/* Allocates room for the present map and for its growth. */
enum error efi_memmap_reserve(struct efi_memmap *map);

/* Makes the one firmware call, and logs nothing. */
EFI_STATUS efi_memmap_fetch(struct efi_memmap *map, EFI_BOOT_SERVICES *boot);
