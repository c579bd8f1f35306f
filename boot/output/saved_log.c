#include "boot/output/saved_log.h"

#include <string.h>

#include "arch/lib/message.h"
#include "arch/mmu.h"
#include "boot/efi/pages.h"
#include "drivers/console/ram_log.h"
#include "drivers/efi/file.h"

/* Coarse, so that small changes in the memory map from boot to boot leave the places alone. */
#define PLACE_BYTES (32 * MIB)

static struct ram_log_area *own_area;

/* Firmware works from the top of RAM and from its bottom, and Plumb's frames lie low too. */
static uint64_t middle_of_ram(const struct memmap *map)
{
    struct phys_range largest = {0};

    for (size_t i = 0; i < map->ram_count; i++) {
        if (map->ram[i].bytes > largest.bytes)
            largest = map->ram[i];
    }
    return align_down(largest.base.value + largest.bytes / 2 + PLACE_BYTES / 2, PLACE_BYTES);
}

/* Strict firmware lets nobody read free memory, so even a look needs an allocation. */
static struct ram_log_area *claim(const struct memmap *map, uint64_t address)
{
    struct page_request request = {RAM_LOG_BYTES, .placement = PAGES_AT, .address = paddr(address)};
    paddr_t base;

    return efi_pages_allocate_ram(map, request, &base) == OK ? identity_pointer(base) : NULL;
}

/* It never overwrites a file. */
static bool save(const char *name, const char *text, size_t bytes)
{
    const uint64_t mode = EFI_FILE_MODE_READ | EFI_FILE_MODE_WRITE | EFI_FILE_MODE_CREATE;
    struct efi_path path;
    EFI_FILE *file;
    UINTN written = bytes;

    if (efi_path_resolve(name, &path) != OK)
        return false;

    EFI_STATUS status = efi_file_open(&path, EFI_FILE_MODE_READ, &file);
    if (!EFI_ERROR(status))
        efi_file_close(file);
    if (status != EFI_NOT_FOUND || efi_check("Open", efi_file_open(&path, mode, &file)) != OK)
        return false;

    bool saved = efi_check("Write", file->Write(file, &written, (void *)text)) == OK &&
                 written == bytes && efi_check("Flush", file->Flush(file)) == OK;
    efi_file_close(file);
    return saved;
}

static void quote(const char *text, size_t bytes)
{
    for (const char *end = text + bytes; text < end;) {
        const char *line_end = memchr(text, '\n', (size_t)(end - text));

        line_end = line_end ? line_end : end;
        log_note("| %.*s", (int)(line_end - text), text);
        text = line_end + 1;
    }
}

static void collect(struct ram_log_area *area, const char *log_path)
{
    struct message name = {0};
    size_t bytes;

    if (log_path) {
        const char *dot = strrchr(log_path, '.');
        size_t stem = dot && !strchr(dot, '\\') ? (size_t)(dot - log_path) : strlen(log_path);

        message_add(&name, "%.*s-recovered.log", (int)stem, log_path);
    }
    if (ram_log_check(area, &bytes) != OK) {
        log_note("the log of an earlier takeover was in RAM, but did not survive the reset");
    } else if (log_path && save(name.text, area->text, bytes)) {
        log_note("the log of an earlier takeover was in RAM, and is now in %s", name.text);
    } else {
        log_note("the log of an earlier takeover was in RAM, and follows");
        quote(area->text, bytes);
    }
    area->magic = 0;
    mmu_flush_cache(vaddr_of(area), sizeof(area->magic));
}

void saved_log_collect(const struct memmap *map, const char *log_path)
{
    uint64_t middle = middle_of_ram(map);
    const uint64_t places[] = {middle, middle + PLACE_BYTES, middle - PLACE_BYTES};

    for (size_t i = 0; i < COUNT_OF(places); i++) {
        /* A small machine cannot spare the holes that more places would leave. */
        struct ram_log_area *area =
            i == 0 || middle >= 8 * PLACE_BYTES ? claim(map, places[i]) : NULL;

        if (area && ram_log_is_marked(area))
            collect(area, log_path);
        if (!own_area)
            own_area = area;
    }
}

struct log_sink *saved_log_open(void)
{
    static struct ram_log log;

    if (!own_area) {
        log_note("no copy of this log is kept in RAM: the place for it is in use");
        return NULL;
    }
    ram_log_start(&log, own_area, mmu_flush_cache);
    return &log.sink;
}
