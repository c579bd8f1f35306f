/* The guest's RAM, through the file that backs it, and the walk of its page tables. */
#include "tools/mlx5-model/qemu/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define HIGH_RAM (UINT64_C(1) << 32)

static const struct guest_architecture *guest;
static uint8_t *ram;
static uint64_t low_bytes, high_bytes;

void guest_fail(const char *format, ...)
{
    va_list list;

    va_start(list, format);
    fputs("mlx5 model: ", stderr);
    vfprintf(stderr, format, list);
    fputc('\n', stderr);
    va_end(list);
    /* QEMU's exit handlers would wait for the CPUs, of which this thread may be one. */
    _exit(1);
}

uint8_t *guest_map_file(const char *path, uint64_t *bytes)
{
    struct stat status;
    int file = open(path, O_RDWR | O_CLOEXEC);

    if (file < 0 || fstat(file, &status))
        guest_fail("%s: %s", path, strerror(errno));
    void *memory = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        guest_fail("%s: %s", path, strerror(errno));
    close(file);
    *bytes = status.st_size;
    return memory;
}

void guest_open_ram(const struct guest_architecture *architecture, const char *path)
{
    uint64_t bytes;

    guest = architecture;
    ram = guest_map_file(path, &bytes);
    low_bytes = bytes >= guest->split_from ? guest->low_bytes : bytes;
    high_bytes = bytes - low_bytes;
}

uint64_t guest_ram_end(void)
{
    return high_bytes ? HIGH_RAM + high_bytes : guest->ram_base + low_bytes;
}

uint8_t *guest_ram(uint64_t physical, uint64_t bytes)
{
    uint64_t low = physical - guest->ram_base, high = physical - HIGH_RAM;

    if (low < low_bytes && bytes <= low_bytes - low)
        return ram + low;
    if (high < high_bytes && bytes <= high_bytes - high)
        return ram + low_bytes + high;
    return NULL;
}

bool guest_translate(const struct guest_regime *regime, uint64_t address,
                     struct guest_mapping *mapping)
{
    unsigned step = regime->page_shift - 3;
    unsigned levels = (regime->address_bits - regime->page_shift + step - 1) / step;
    uint64_t table = regime->root;

    if (address >> regime->address_bits)
        return false;
    while (levels--) {
        unsigned shift = regime->page_shift + levels * step;
        uint64_t index = address >> shift & ((UINT64_C(1) << step) - 1), entry;
        const uint8_t *slot = guest_ram(table + index * sizeof(entry), sizeof(entry));

        if (!slot)
            return false;
        memcpy(&entry, slot, sizeof(entry));
        enum guest_entry kind = guest->kind_of(entry, !levels);
        if (kind == GUEST_HOLE)
            return false;
        table = (entry & guest->address_mask) >> regime->page_shift << regime->page_shift;
        if (kind == GUEST_LEAF) {
            uint64_t within = (UINT64_C(1) << shift) - 1;

            mapping->physical = (table & ~within) | (address & within);
            mapping->is_combining = guest->is_combining(entry, !levels, regime->types);
            return true;
        }
    }
    return false;
}
