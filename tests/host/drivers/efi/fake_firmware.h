/* Enough UEFI for the efi_* wrappers. It fails the test on any call that the specification bans. */
#pragma once

#include "drivers/efi/efi.h"

/* AllocatePages hands out the addresses of this many pages from 0 up, with no memory behind. */
#define FAKE_PAGE_COUNT 4096
#define FAKE_MAP_ENTRIES 512
#define FAKE_DESCRIPTOR_BYTES 48

struct fake_firmware {
    EFI_SYSTEM_TABLE system;
    EFI_BOOT_SERVICES boot;
    EFI_RUNTIME_SERVICES runtime;
    EFI_LOADED_IMAGE image;

    int pool_blocks;
    EFI_MEMORY_TYPE pages[FAKE_PAGE_COUNT];
    bool allocates_upward;

    EFI_MEMORY_DESCRIPTOR map[FAKE_MAP_ENTRIES];
    size_t map_count;
    UINTN map_key;

    unsigned stale_keys;     /* this many exits find that the map has changed */
    unsigned growth_entries; /* and has grown by this much */
    EFI_STATUS exit_status;  /* for a call with the right key */
    unsigned exit_calls;
    bool exited;
};

extern struct fake_firmware firmware;

/* A cmocka set-up function: new firmware, efi_init() and an empty log. */
int fake_firmware_reset(void **state);

void fake_firmware_install(EFI_HANDLE handle, EFI_GUID guid, void *protocol);
void fake_firmware_add_memory(EFI_MEMORY_TYPE type, uint64_t base, uint64_t pages);
size_t fake_firmware_pages_in_use(void);
