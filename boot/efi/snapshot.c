#include "boot/efi/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "arch/io.h"
#include "boot/efi/screens.h"
#include "drivers/console/log.h"
#include "drivers/efi/memmap.h"
#include "drivers/pcibus/efi_pci.h"
#include "drivers/platform/acpi.h"
#include "drivers/platform/dt.h"
#include "drivers/platform/smbios.h"

/* Where a PC may keep its RSDP, listed in the memory map or not (ACPI 6.5, 5.2.5.1). */
#define PC_BIOS_AREA_START 0xe0000
#define PC_BIOS_AREA_END 0x100000

static enum error read_memory_map(struct memmap *memory)
{
    struct efi_memmap map;

    TRY(efi_memmap_reserve(&map));
    enum error error = efi_check("GetMemoryMap", efi_memmap_fetch(&map, efi.boot));
    if (error == OK)
        error = memmap_parse(memory, map.descriptors, map.bytes, map.descriptor_bytes);
    free(map.descriptors);
    return error;
}

static bool may_hold_tables(uint32_t type)
{
    return type != MEMMAP_MMIO && type != MEMMAP_MMIO_PORT && type != MEMMAP_UNUSABLE &&
           type != MEMMAP_UNACCEPTED;
}

/* A stray pointer in a table would otherwise fault before Plumb has vectors to report it. */
static const void *read_described_memory(void *context, paddr_t address, size_t bytes)
{
    const struct memmap *memory = context;
    uint64_t covered = address.value;
    uint64_t end = address.value + bytes;

    if (end < address.value)
        return NULL;
    if (CPU_HAS_PORTS && address.value >= PC_BIOS_AREA_START && end <= PC_BIOS_AREA_END)
        return identity_pointer(address);
    for (size_t i = 0; i < memory->count && covered < end; i++) {
        const struct memmap_entry *entry = &memory->entries[i];

        if (entry->range.base.value <= covered && may_hold_tables(entry->type))
            covered = max_u64(covered, phys_range_end(entry->range));
    }
    return covered >= end ? identity_pointer(address) : NULL;
}

static enum error read_acpi(struct platform *platform)
{
    const struct acpi_reader reader = {.read = read_described_memory, .context = &platform->memory};
    const void *rsdp = efi_configuration_table((EFI_GUID)ACPI_20_TABLE_GUID);

    if (!rsdp)
        rsdp = efi_configuration_table((EFI_GUID)ACPI_TABLE_GUID);
    if (!rsdp)
        return ERR_NOT_FOUND;

    enum error error = acpi_parse_root(platform, identity_paddr(rsdp), &reader);
    if (error != OK)
        log_note("firmware's ACPI tables are unusable: %s", error_text(error));
    return error;
}

static enum error read_device_tree(struct platform *platform)
{
    const void *blob = efi_configuration_table((EFI_GUID)EFI_DTB_TABLE_GUID);
    enum error error = ERR_MALFORMED;

    if (!blob)
        return ERR_NOT_FOUND;
    platform_add_table(platform, PLATFORM_DEVICE_TREE, identity_paddr(blob).value);
    if (read_described_memory(&platform->memory, identity_paddr(blob), DT_HEADER_BYTES)) {
        size_t bytes = dt_total_bytes(blob);

        if (read_described_memory(&platform->memory, identity_paddr(blob), bytes))
            error = dt_parse(platform, blob, bytes);
    }
    if (error != OK)
        log_note("firmware's device tree is unusable: %s", error_text(error));
    return error;
}

static struct span described_span(struct platform *platform, struct phys_range range)
{
    const void *data = read_described_memory(&platform->memory, range.base, range.bytes);

    return range.base.value && data ? (struct span){data, range.bytes} : (struct span){0};
}

static void read_names(struct platform *platform)
{
    const void *entry = efi_configuration_table((EFI_GUID)SMBIOS3_TABLE_GUID);
    uint32_t revision = efi.system->Hdr.Revision;

    if (!entry)
        entry = efi_configuration_table((EFI_GUID)SMBIOS_TABLE_GUID);

    struct span entry_point =
        described_span(platform, (struct phys_range){identity_paddr(entry), SMBIOS_ENTRY_BYTES});
    struct span table = described_span(platform, smbios_find_table(entry_point));

    smbios_read_names(table, &platform->name, &platform->firmware);
    smbios_read_identity(entry_point, table, &platform->identity);
    message_add(&platform->firmware, "%sUEFI %u.%u", platform->firmware.text[0] ? ", " : "",
                (unsigned)(revision >> 16), (uint16_t)revision / 10);
}

static enum error fill_snapshot(struct platform *platform)
{
    TRY(read_memory_map(&platform->memory));

    enum error error = read_acpi(platform);
    if (error != OK && error != ERR_NO_MEMORY)
        error = read_device_tree(platform);
    if (error == ERR_NO_MEMORY)
        return error;
    TRY(memmap_exclude(&platform->memory, platform->no_map, platform->no_map_count));

    read_names(platform);
    efi_find_screens(platform);

    /* Any other failure has been logged, and the tests that need no device can still run. */
    error = efi_pci_enumerate(platform);
    return error == ERR_NO_MEMORY ? error : OK;
}

enum error efi_take_snapshot(struct platform *platform)
{
    *platform = (struct platform){0};

    enum error error = fill_snapshot(platform);
    if (error != OK)
        platform_free(platform);
    return error;
}
