#include "boot/memory.h"

#include <inttypes.h>

#include "arch/cpu.h"
#include "arch/image.h"
#include "arch/interrupt.h"
#include "arch/mmu.h"
#include "boot/efi/heap.h"
#include "boot/efi/pages.h"
#include "drivers/console/log.h"
#include "drivers/iommu/iommu.h"
#include "drivers/pcibus/ecam.h"
#include "drivers/pcibus/efi_pci.h"
#include "mm/frames.h"
#include "tests/harness/results.h"

#define HEAP_BYTES (8 * MIB)
#define HEAP_BYTES_PER_FUNCTION (2 * PCI_CONFIG_BYTES)
/* With what log_init() takes beside the text. */
#define LOG_BYTES (4 * MIB / 8 * 9 + LOG_LINE_BYTES)
#define LOG_BYTES_PER_FUNCTION (2 * KIB / 8 * 9)
#define RESULTS_BYTES (4 * MIB)

#define ARENA_BYTES (32 * MIB)
#define MIN_ARENA_BYTES (8 * MIB)
/* Some devices ask their driver for a great many pages. */
#define DEVICE_BYTES (160 * MIB)
/* Room for two identity maps of 2 MiB pages, twice over. */
#define RAM_PER_ARENA_BYTE 65536
/* Either end of a range of RAM can cost a table, in each of those maps. */
#define ARENA_BYTES_PER_RANGE (4 * CPU_GRANULE_BYTES)

/* The heap, the results and the log. Like the image, they are placed before any option is read. */
static struct phys_range first_pages;

/* Whole pages in every format: the layout rounds RAM inward. */
static struct page_request whole_pages(uint64_t bytes)
{
    return (struct page_request){.bytes = align_up(bytes, CPU_GRANULE_BYTES),
                                 .alignment = CPU_GRANULE_BYTES};
}

static struct phys_range between(const char *start, const char *end)
{
    return (struct phys_range){identity_paddr(start), (uint64_t)(end - start)};
}

enum error memory_start(void)
{
    size_t functions = efi_pci_count();
    uint64_t heap_bytes = HEAP_BYTES + functions * HEAP_BYTES_PER_FUNCTION;
    uint64_t log_bytes = LOG_BYTES + functions * LOG_BYTES_PER_FUNCTION;
    struct page_request request = whole_pages(heap_bytes + RESULTS_BYTES + log_bytes);

    first_pages.bytes = request.bytes;
    TRY(efi_pages_allocate(request, &first_pages.base));
    heap_init(identity_pointer(first_pages.base), heap_bytes);
    results_init(identity_pointer(paddr_add(first_pages.base, heap_bytes)), RESULTS_BYTES);
    log_init(identity_pointer(paddr_add(first_pages.base, heap_bytes + RESULTS_BYTES)), log_bytes);
    return OK;
}

enum error memory_exclude(struct memmap *map, const struct phys_range *ranges, size_t count,
                          struct message *refusal)
{
    struct phys_range image = between(image_start, image_end);

    image.bytes = align_up(image.bytes, CPU_GRANULE_BYTES);
    for (size_t i = 0; i < count; i++) {
        struct phys_range own = phys_range_overlaps(ranges[i], image) ? image : first_pages;
        bool is_own = phys_range_overlaps(ranges[i], own);

        if (!is_own && memmap_overlaps_ram(map, ranges[i]))
            continue;
        message_add(refusal, "--exclude=0x%" PRIx64 "+0x%" PRIx64 ": ", ranges[i].base.value,
                    ranges[i].bytes);
        if (is_own)
            message_add(refusal, "firmware has put Plumb itself at 0x%" PRIx64 "+0x%" PRIx64,
                        own.base.value, own.bytes);
        else
            message_add(refusal, "there is no usable RAM there");
        return ERR_DENIED;
    }
    return memmap_exclude(map, ranges, count);
}

/*
 * Some Snapdragon X machines list RAM, above all that their firmware allocates, which resets them
 * when it is touched. A PC's firmware stays below 4 GiB only by convention.
 */
void memory_stay_low(struct memmap *map)
{
    if (CPU_ALL_RAM_IS_SAFE)
        return;

    uint64_t chosen = max_u64(identity_paddr(image_end).value, phys_range_end(first_pages));
    memmap_set_ceiling(map, align_up(chosen, GIB));
}

/* Tests reach their own frames through huge pages, which may cover nothing but RAM. */
static bool allocate_in_block(const struct memmap *map, struct phys_range *arena)
{
    for (uint64_t block = 16 * GIB; block >= arena->bytes; block /= 2) {
        struct page_request request = {.bytes = arena->bytes, .placement = PAGES_AT};

        if (memmap_find_free(map, arena->bytes, 2 * MIB, block, &request.address) == OK &&
            efi_pages_allocate(request, &arena->base) == OK)
            return true;
    }
    return false;
}

static enum error allocate_arena(const struct memmap *map, bool for_devices,
                                 struct phys_range *arena)
{
    uint64_t ram_bytes = memmap_ram_bytes(map);
    uint64_t device_bytes = for_devices ? min_u64(DEVICE_BYTES, ram_bytes / 8) : 0;
    uint64_t table_bytes = ram_bytes / RAM_PER_ARENA_BYTE +
                           min_u64(map->ram_count * ARENA_BYTES_PER_RANGE, ram_bytes / 16);

    arena->bytes = align_up(ARENA_BYTES + table_bytes + device_bytes, 2 * MIB);
    if (allocate_in_block(map, arena))
        return OK;
    for (;; arena->bytes = align_up(arena->bytes / 2, MIB)) {
        enum error error = efi_pages_allocate_ram(map, whole_pages(arena->bytes), &arena->base);

        if (error != ERR_NO_MEMORY || arena->bytes <= MIN_ARENA_BYTES)
            return error;
    }
}

/* Tests that need low memory skip if there is none. */
static void allocate_low_memory(const struct memmap *map)
{
    static const uint64_t limits[] = {MIB, 4 * GIB};
    struct phys_range low = {.bytes = cpu_low_memory_bytes()};

    for (size_t i = 0; i < COUNT_OF(limits) && low.bytes; i++) {
        struct page_request request = {
            .bytes = low.bytes, .placement = PAGES_BELOW, .address = paddr(limits[i])};

        if (efi_pages_allocate_ram(map, request, &low.base) == OK) {
            cpu_use_low_memory(low.base);
            return;
        }
    }
}

static bool claim_frame(paddr_t frame)
{
    struct page_request request = {
        .bytes = SPREAD_FRAME_BYTES, .placement = PAGES_AT, .address = frame};

    return efi_pages_allocate(request, &frame) == OK;
}

static enum error add_image_and_stacks(struct mm_layout *layout)
{
    TRY(mm_layout_add(layout, MM_REGION_CODE, between(image_text_start, image_text_end)));
    TRY(mm_layout_add(layout, MM_REGION_CONSTANTS, between(image_rodata_start, image_rodata_end)));
    for (unsigned i = 0; i < cpu_count; i++) {
        for (size_t j = 0; j < CPU_STACK_COUNT; j++) {
            paddr_t guard = paddr(cpus[i].stacks[j].low - CPU_GRANULE_BYTES);

            TRY(mm_layout_add(layout, MM_REGION_HOLE,
                              (struct phys_range){guard, CPU_GRANULE_BYTES}));
        }
    }
    return OK;
}

static bool can_be_device(const struct memmap *map, struct phys_range range)
{
    uint64_t limit = BIT(mmu_physical_bits());

    return !memmap_overlaps_ram(map, range) && range.base.value >= CPU_GRANULE_BYTES &&
           range.base.value < limit && range.bytes <= limit - range.base.value;
}

enum error memory_add_device(struct mm_layout *layout, const struct memmap *map,
                             struct phys_range range)
{
    return can_be_device(map, range) ? mm_layout_add(layout, MM_REGION_DEVICE, range) : ERR_RANGE;
}

static enum error add_interrupt_registers(struct mm_layout *layout, const struct memmap *map)
{
    struct phys_range range;

    for (size_t i = 0; interrupt_registers(i, &range); i++) {
        if (range.bytes && can_be_device(map, range))
            TRY(mm_layout_add(layout, MM_REGION_DEVICE, range));
        else if (range.bytes)
            interrupt_set_unavailable(
                "firmware puts the interrupt controller in RAM or out of reach");
    }
    return OK;
}

void memory_drop_unmappable(struct platform *platform)
{
    size_t kept = 0;

    for (size_t i = 0; i < platform->ecam_count; i++) {
        struct phys_range range = ecam_range(&platform->ecam[i]);

        if (can_be_device(&platform->memory, range)) {
            platform->ecam[kept++] = platform->ecam[i];
        } else {
            log_note("ignoring the ECAM window at 0x%" PRIx64
                     ": it overlaps RAM or page zero, or is out of the CPU's reach",
                     range.base.value);
        }
    }
    platform->ecam_count = kept;
    for (size_t i = 0; i < platform->dma.iommu_count; i++) {
        if (!can_be_device(&platform->memory, platform->dma.iommus[i].registers))
            platform->dma.iommus[i].registers.bytes = 0;
    }
}

/* Mapping these touches no device. An IOMMU may stay on from one test and format to the next. */
static enum error add_iommus_and_ecam(struct mm_layout *layout, const struct platform *platform)
{
    for (size_t i = 0; i < platform->dma.iommu_count; i++) {
        const struct iommu_spec *unit = &platform->dma.iommus[i];

        if (iommu_is_supported(unit) && unit->registers.bytes)
            TRY(mm_layout_add(layout, MM_REGION_DEVICE, unit->registers));
    }
    for (size_t i = 0; i < platform->ecam_count; i++)
        TRY(mm_layout_add(layout, MM_REGION_CONFIG, ecam_range(&platform->ecam[i])));
    return OK;
}

static enum error check_is_ram(const struct memmap *map, const char *what, struct phys_range range,
                               struct message *problem)
{
    if (memmap_is_ram(map, range) && is_aligned(range.base.value, CPU_GRANULE_BYTES))
        return OK;
    message_add(problem,
                "firmware put %s at 0x%" PRIx64 ", which is not write-back RAM aligned to %s", what,
                range.base.value, size_text(CPU_GRANULE_BYTES).text);
    return ERR_FIRMWARE;
}

enum error memory_prepare(struct memory *memory, const struct platform *platform, bool for_devices,
                          struct message *problem)
{
    struct mm_layout *layout = &memory->layout;
    const struct memmap *map = &platform->memory;
    struct phys_range per_cpu = {.bytes =
                                     CPU_GRANULE_BYTES + cpus_memory_bytes(&platform->machine)};
    struct phys_range arena;
    enum error error = allocate_arena(map, for_devices, &arena);

    if (error == OK)
        error = efi_pages_allocate_ram(map, whole_pages(per_cpu.bytes), &per_cpu.base);
    if (error != OK) {
        message_add(problem, "firmware has no room for %s of frames and %s of stacks",
                    size_text(arena.bytes).text, size_text(per_cpu.bytes).text);
        return error;
    }
    TRY(check_is_ram(map, "the image", between(image_start, image_end), problem));
    TRY(check_is_ram(map, "the heap", first_pages, problem));
    frames_init(arena);
    cpus_init(&platform->machine, identity_pointer(paddr_add(per_cpu.base, CPU_GRANULE_BYTES)));
    memory->unmapped_ram = (struct phys_range){per_cpu.base, CPU_GRANULE_BYTES};
    allocate_low_memory(map);
    spread_claim(&memory->spread, map->unallocated, map->unallocated_count, claim_frame);

    *layout = (struct mm_layout){.ram = map->ram, .ram_count = map->ram_count};
    TRY(add_image_and_stacks(layout));
    TRY(mm_layout_add(layout, MM_REGION_HOLE, memory->unmapped_ram));
    TRY(add_interrupt_registers(layout, map));
    return add_iommus_and_ecam(layout, platform);
}
