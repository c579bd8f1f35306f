#include "drivers/platform/memmap.h"

#include <inttypes.h>
#include <stdlib.h>

#include "arch/lib/sort.h"
#include "drivers/console/log.h"

/* EFI_MEMORY_DESCRIPTOR: UEFI 2.10, 7.2.3. */
#define DESCRIPTOR_TYPE 0
#define DESCRIPTOR_START 8
#define DESCRIPTOR_VIRTUAL_START 16
#define DESCRIPTOR_PAGES 24
#define DESCRIPTOR_ATTRIBUTES 32

/* Ranges stop short of the last page, so that an end always fits in 64 bits. */
#define ADDRESS_LIMIT (UINT64_MAX - MEMMAP_PAGE_BYTES + 1)

struct range_list {
    struct phys_range *ranges;
    size_t count;
};

const char *memmap_type_name(uint32_t type)
{
    static const char *const names[] = {
        [MEMMAP_RESERVED] = "Reserved",      [MEMMAP_LOADER_CODE] = "LoaderCode",
        [MEMMAP_LOADER_DATA] = "LoaderData", [MEMMAP_BOOT_CODE] = "BS_Code",
        [MEMMAP_BOOT_DATA] = "BS_Data",      [MEMMAP_RUNTIME_CODE] = "RT_Code",
        [MEMMAP_RUNTIME_DATA] = "RT_Data",   [MEMMAP_CONVENTIONAL] = "Available",
        [MEMMAP_UNUSABLE] = "Unusable",      [MEMMAP_ACPI_RECLAIM] = "ACPI_Recl",
        [MEMMAP_ACPI_NVS] = "ACPI_NVS",      [MEMMAP_MMIO] = "MMIO",
        [MEMMAP_MMIO_PORT] = "MMIO_Port",    [MEMMAP_PAL_CODE] = "PalCode",
        [MEMMAP_PERSISTENT] = "Persistent",  [MEMMAP_UNACCEPTED] = "Unaccepted",
    };

    return type < COUNT_OF(names) ? names[type] : "Unknown";
}

static bool is_usable(const struct memmap_entry *entry)
{
    uint64_t judged = MEMMAP_WRITE_BACK | MEMMAP_NON_VOLATILE | MEMMAP_SPECIAL_PURPOSE;

    return memmap_type_is_ram(entry->type) && (entry->attributes & judged) == MEMMAP_WRITE_BACK;
}

static bool is_unallocated(const struct memmap_entry *entry)
{
    return entry->type == MEMMAP_CONVENTIONAL && is_usable(entry);
}

static struct phys_range range_between(uint64_t start, uint64_t end)
{
    return (struct phys_range){paddr(start), end > start ? end - start : 0};
}

static struct phys_range pages_inside(struct phys_range range)
{
    return range_between(align_up(range.base.value, MEMMAP_PAGE_BYTES),
                         align_down(phys_range_end(range), MEMMAP_PAGE_BYTES));
}

static struct phys_range pages_touched(struct phys_range range)
{
    uint64_t start = min_u64(range.base.value, ADDRESS_LIMIT);
    uint64_t end = start + min_u64(range.bytes, ADDRESS_LIMIT - start);

    if (!range.bytes)
        return range;
    return range_between(align_down(start, MEMMAP_PAGE_BYTES), align_up(end, MEMMAP_PAGE_BYTES));
}

static int compare_u64(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct phys_range *a = left, *b = right;

    return compare_u64(a->base.value, b->base.value);
}

static int compare_entries(const void *left, const void *right)
{
    const struct memmap_entry *a = left, *b = right;
    int order = compare_ranges(&a->range, &b->range);

    return order ? order : compare_u64(a->type, b->type);
}

static enum error list_allocate(struct range_list *list, size_t capacity)
{
    /* One spare item keeps an empty list from looking like a failed allocation. */
    *list = (struct range_list){.ranges = calloc(capacity + 1, sizeof(*list->ranges))};
    return list->ranges ? OK : ERR_NO_MEMORY;
}

static void list_add(struct range_list *list, struct phys_range range)
{
    if (range.bytes)
        list->ranges[list->count++] = range;
}

static void list_sort_and_merge(struct range_list *list)
{
    size_t kept = 0;

    sort(list->ranges, list->count, sizeof(*list->ranges), compare_ranges);
    for (size_t i = 0; i < list->count; i++) {
        struct phys_range next = list->ranges[i];
        struct phys_range *last = kept ? &list->ranges[kept - 1] : NULL;

        if (last && next.base.value <= phys_range_end(*last))
            last->bytes = max_u64(last->bytes, phys_range_end(next) - last->base.value);
        else
            list->ranges[kept++] = next;
    }
    list->count = kept;
}

/* Both inputs are sorted and merged, and so is the result. */
static enum error list_subtract(struct range_list from, struct range_list holes,
                                struct range_list *result)
{
    size_t h = 0;

    TRY(list_allocate(result, from.count + holes.count));
    for (size_t i = 0; i < from.count; i++) {
        uint64_t start = from.ranges[i].base.value;
        uint64_t end = phys_range_end(from.ranges[i]);

        for (; h < holes.count && holes.ranges[h].base.value < end; h++) {
            list_add(result, range_between(start, holes.ranges[h].base.value));
            start = max_u64(start, phys_range_end(holes.ranges[h]));
            if (start > end)
                break; /* this hole may reach into the next range too */
        }
        list_add(result, range_between(start, end));
    }
    return OK;
}

/* The pages that a wanted entry covers and no other entry touches. */
static enum error select_pages(const struct memmap *map,
                               bool (*wanted)(const struct memmap_entry *),
                               struct range_list *result)
{
    struct range_list chosen = {0}, others = {0};
    enum error error = ERR_NO_MEMORY;

    if (list_allocate(&chosen, map->count) == OK && list_allocate(&others, map->count) == OK) {
        for (size_t i = 0; i < map->count; i++) {
            if (wanted(&map->entries[i]))
                list_add(&chosen, pages_inside(map->entries[i].range));
            else
                list_add(&others, pages_touched(map->entries[i].range));
        }
        list_sort_and_merge(&chosen);
        list_sort_and_merge(&others);
        error = list_subtract(chosen, others, result);
    }
    free(chosen.ranges);
    free(others.ranges);
    return error;
}

/* Moves both lists into the map if `error` is OK, and frees them otherwise. */
static enum error install(struct memmap *map, enum error error, struct range_list ram,
                          struct range_list unallocated)
{
    if (error != OK) {
        free(ram.ranges);
        free(unallocated.ranges);
        return error;
    }
    free(map->ram);
    free(map->unallocated);
    map->ram = ram.ranges;
    map->ram_count = ram.count;
    map->unallocated = unallocated.ranges;
    map->unallocated_count = unallocated.count;
    return OK;
}

static enum error find_ram(struct memmap *map)
{
    struct range_list ram = {0}, unallocated = {0};
    enum error error = select_pages(map, is_usable, &ram);

    if (error == OK)
        error = select_pages(map, is_unallocated, &unallocated);
    return install(map, error, ram, unallocated);
}

struct memmap_descriptor memmap_decode(struct span descriptor)
{
    return (struct memmap_descriptor){
        .type = (uint32_t)span_le(descriptor, DESCRIPTOR_TYPE, 4),
        .start = span_le(descriptor, DESCRIPTOR_START, 8),
        .virtual_start = span_le(descriptor, DESCRIPTOR_VIRTUAL_START, 8),
        .pages = span_le(descriptor, DESCRIPTOR_PAGES, 8),
        .attributes = span_le(descriptor, DESCRIPTOR_ATTRIBUTES, 8),
    };
}

static void add_entry(struct memmap *map, struct memmap_descriptor descriptor)
{
    uint64_t start = descriptor.start, pages = descriptor.pages;

    if (pages == 0)
        return;
    if (start > ADDRESS_LIMIT || pages > (ADDRESS_LIMIT - start) / MEMMAP_PAGE_BYTES) {
        log_note("memory map: ignored the entry at 0x%" PRIx64 ", which wraps around", start);
        return;
    }
    map->entries[map->count++] = (struct memmap_entry){
        .range = {paddr(start), pages * MEMMAP_PAGE_BYTES},
        .type = descriptor.type,
        .attributes = descriptor.attributes,
    };
}

enum error memmap_parse(struct memmap *map, const void *descriptors, size_t bytes,
                        size_t descriptor_bytes)
{
    struct span buffer = {descriptors, bytes};

    *map = (struct memmap){0};
    if (descriptor_bytes < MEMMAP_DESCRIPTOR_BYTES || bytes == 0 || bytes % descriptor_bytes)
        return ERR_MALFORMED;
    if (bytes / descriptor_bytes > MEMMAP_MAX_ENTRIES)
        return ERR_TOO_LARGE;

    map->entries = calloc(bytes / descriptor_bytes, sizeof(*map->entries));
    if (!map->entries)
        return ERR_NO_MEMORY;
    for (size_t offset = 0; offset < bytes; offset += descriptor_bytes)
        add_entry(map, memmap_decode(span_part(buffer, offset, descriptor_bytes)));
    sort(map->entries, map->count, sizeof(*map->entries), compare_entries);

    enum error error = find_ram(map);
    if (error != OK)
        memmap_free(map);
    return error;
}

void memmap_free(struct memmap *map)
{
    free(map->entries);
    free(map->ram);
    free(map->unallocated);
    *map = (struct memmap){0};
}

enum error memmap_exclude(struct memmap *map, const struct phys_range *ranges, size_t count)
{
    struct range_list old_ram = {map->ram, map->ram_count};
    struct range_list old_unallocated = {map->unallocated, map->unallocated_count};
    struct range_list holes, ram = {0}, unallocated = {0};

    TRY(list_allocate(&holes, count));
    for (size_t i = 0; i < count; i++)
        list_add(&holes, pages_touched(ranges[i]));
    list_sort_and_merge(&holes);

    enum error error = list_subtract(old_ram, holes, &ram);
    if (error == OK)
        error = list_subtract(old_unallocated, holes, &unallocated);
    free(holes.ranges);
    return install(map, error, ram, unallocated);
}

void memmap_set_ceiling(struct memmap *map, uint64_t address)
{
    while (map->unallocated_count) {
        struct phys_range *last = &map->unallocated[map->unallocated_count - 1];

        if (phys_range_end(*last) <= address)
            return;
        map->ceiling = address;
        if (last->base.value < address)
            last->bytes = address - last->base.value;
        else
            map->unallocated_count--;
    }
}

uint64_t memmap_ram_bytes(const struct memmap *map)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < map->ram_count; i++)
        bytes += map->ram[i].bytes;
    return bytes;
}

const struct memmap_entry *memmap_entry_at(const struct memmap *map, paddr_t address, uint64_t *end)
{
    size_t above = 0; /* the first entry that starts above the address */

    for (size_t high = map->count; above < high;) {
        size_t middle = above + (high - above) / 2;

        if (map->entries[middle].range.base.value <= address.value)
            above = middle + 1;
        else
            high = middle;
    }

    const struct memmap_entry *entry = above ? &map->entries[above - 1] : NULL;
    uint64_t next = above < map->count ? map->entries[above].range.base.value : UINT64_MAX;

    if (entry && phys_range_end(entry->range) <= address.value)
        entry = NULL;
    if (end)
        *end = entry ? min_u64(next, phys_range_end(entry->range)) : next;
    return entry;
}

struct phys_range ranges_find_overlap(const struct phys_range *ranges, size_t count,
                                      struct phys_range range)
{
    size_t low = 0, high = range.bytes ? count : 0;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t start = ranges[middle].base.value;

        if (range.base.value < start && range.bytes <= start - range.base.value)
            high = middle;
        else if (range.base.value >= phys_range_end(ranges[middle]))
            low = middle + 1;
        else
            return ranges[middle];
    }
    return (struct phys_range){0};
}

/* Empty if the address is not RAM. */
static struct phys_range ram_around(const struct memmap *map, paddr_t address)
{
    return ranges_find_overlap(map->ram, map->ram_count, (struct phys_range){address, 1});
}

bool memmap_overlaps_ram(const struct memmap *map, struct phys_range range)
{
    return ranges_find_overlap(map->ram, map->ram_count, range).bytes != 0;
}

bool memmap_overlaps_persistent(const struct memmap *map, struct phys_range range)
{
    for (size_t i = 0; i < map->count; i++) {
        const struct memmap_entry *entry = &map->entries[i];

        if ((entry->type == MEMMAP_PERSISTENT || entry->attributes & MEMMAP_NON_VOLATILE) &&
            phys_range_overlaps(entry->range, range))
            return true;
    }
    return false;
}

bool memmap_is_ram(const struct memmap *map, struct phys_range range)
{
    struct phys_range ram = ram_around(map, range.base);

    return ram.bytes && range.bytes <= phys_range_end(ram) - range.base.value;
}

static bool is_power_of_two(uint64_t value)
{
    return value && is_aligned(value, value);
}

static uint64_t align_up_saturating(uint64_t value, uint64_t alignment)
{
    uint64_t aligned = align_up(value, alignment);

    return aligned < value ? UINT64_MAX : aligned;
}

enum error memmap_find_free(const struct memmap *map, uint64_t bytes, uint64_t alignment,
                            uint64_t block_bytes, paddr_t *base)
{
    if (!is_power_of_two(alignment) || !is_power_of_two(block_bytes) || bytes == 0 ||
        bytes > block_bytes)
        return ERR_INVALID;

    for (size_t i = 0; i < map->unallocated_count; i++) {
        struct phys_range gap = map->unallocated[i];
        struct phys_range ram = ram_around(map, gap.base);
        uint64_t start = max_u64(gap.base.value, align_up_saturating(ram.base.value, block_bytes));
        uint64_t end = min_u64(phys_range_end(gap), align_down(phys_range_end(ram), block_bytes));

        start = align_up_saturating(max_u64(start, MEMMAP_PAGE_BYTES), alignment);
        if (start % block_bytes > block_bytes - bytes)
            start = align_up_saturating(start, block_bytes);
        if (start < end && bytes <= end - start) {
            *base = paddr(start);
            return OK;
        }
    }
    return ERR_NOT_FOUND;
}
