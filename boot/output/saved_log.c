#include "boot/output/saved_log.h"

#include <string.h>

#include "arch/lib/message.h"
#include "arch/mmu.h"
#include "boot/efi/pages.h"
#include "drivers/console/ram_log.h"
#include "drivers/efi/file.h"

/*
 * The copy lies in the middle of a region that firmware chooses, since RAM elsewhere may not be
 * safe to touch. Firmware works downwards, so the size keeps the copy clear of the next boot's own
 * data, and lets that boot's region hold it although the two differ.
 */
#define REGION_BYTES (128 * MIB)
#define RAM_PER_REGION_BYTE 8

static struct ram_log_area *own_area;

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
    uint64_t bytes = min_u64(memmap_ram_bytes(map) / RAM_PER_REGION_BYTE, REGION_BYTES);
    struct page_request request = {align_up(bytes, RAM_LOG_BYTES), .alignment = RAM_LOG_BYTES};
    paddr_t base;

    if (efi_pages_allocate_ram(map, request, &base) != OK)
        return;
    for (uint64_t offset = 0; offset < request.bytes; offset += RAM_LOG_BYTES) {
        struct ram_log_area *area = identity_pointer(paddr_add(base, offset));

        if (ram_log_is_marked(area))
            collect(area, log_path);
    }

    paddr_t middle = paddr_add(base, align_down(request.bytes / 2, RAM_LOG_BYTES));
    if (efi_pages_keep_only((struct phys_range){middle, RAM_LOG_BYTES}) == OK)
        own_area = identity_pointer(middle);
}

struct log_sink *saved_log_open(void)
{
    static struct ram_log log;

    if (!own_area) {
        log_note("no copy of this log is kept in RAM: firmware has no room for it");
        return NULL;
    }
    ram_log_start(&log, own_area, mmu_flush_cache);
    return &log.sink;
}
