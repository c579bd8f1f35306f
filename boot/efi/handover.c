#include "boot/efi/handover.h"

#include "arch/trap.h"
#include "drivers/efi/memmap.h"

/* Not on the stack, which Plumb's tables need not map. */
static struct handover handover;

struct ram_guard {
    struct mm_guard guard;
    const struct memmap *usable;
};

static bool may_read(const struct mm_guard *guard, paddr_t address)
{
    const struct memmap *usable = ((const struct ram_guard *)guard)->usable;
    const struct memmap_entry *entry = memmap_entry_at(&handover.map, address, NULL);
    struct phys_range page = {paddr(align_down(address.value, MEMMAP_PAGE_BYTES)),
                              MEMMAP_PAGE_BYTES};
    struct fault fault;
    uint64_t unused;

    if (!entry || !memmap_is_ram(usable, page))
        return false;
    /* See memory_stay_low(). */
    if (usable->ceiling && address.value >= usable->ceiling && entry->type == MEMMAP_CONVENTIONAL)
        return false;
    /* Firmware may have taken the page out of its own tables. */
    return probe_read64(vaddr(page.base.value), &unused, &fault) == OK;
}

static void read_tables(void *guard)
{
    handover.error = handover_read_attributes(&handover, guard);
    if (handover.error == OK)
        handover.error = handover_read_tables(&handover, guard);
}

/* Plumb has no tables yet, so its world is firmware's tables with vectors that catch a fault. */
static void read_in_world(void *guard)
{
    enum error error = cpu_try(read_tables, guard);

    handover.error = error_first(error, handover.error);
}

static enum error take(struct efi_memmap *map, const struct memmap *usable)
{
    const EFI_GUID attributes = {
        0xdcfa911d, 0x26eb, 0x469f, {0xa2, 0x20, 0x38, 0xb7, 0xdc, 0x46, 0x12, 0x20}};

    TRY(efi_check("GetMemoryMap", efi_memmap_fetch(map, efi.boot)));
    TRY(memmap_parse(&handover.map, map->descriptors, map->bytes, map->descriptor_bytes));
    handover.descriptors = (struct span){map->descriptors, map->bytes};
    handover.descriptor_bytes = map->descriptor_bytes;
    handover.attributes_address = identity_paddr(efi_configuration_table(attributes));
    cpu_run_in_world(&cpus[0], read_in_world, &(struct ram_guard){{may_read}, usable});
    return handover.error;
}

const struct handover *efi_take_handover(const struct memmap *usable)
{
    struct efi_memmap map;
    enum error error = efi_memmap_reserve(&map);
    /* Holds off firmware's timer events, which may allocate. */
    EFI_TPL level = efi.boot->RaiseTPL(TPL_NOTIFY);

    handover.cpu = handover_capture();
    handover.error = error == OK ? take(&map, usable) : error;
    efi.boot->RestoreTPL(level);
    return &handover;
}
