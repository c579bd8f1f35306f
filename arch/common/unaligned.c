#include "arch/common/unaligned.h"

#include <string.h>

#include "arch/io.h"

static void write_bytes(vaddr_t destination, const void *source, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        mmio_write8(vaddr_add(destination, i), ((const uint8_t *)source)[i]);
}

static void write_scalar(vaddr_t destination, const void *source, size_t bytes)
{
    uint64_t value = 0;

    memcpy(&value, source, bytes);
    if (bytes == 2)
        mmio_write16(destination, (uint16_t)value);
    else if (bytes == 4)
        mmio_write32(destination, (uint32_t)value);
    else
        mmio_write64(destination, value);
}

static void read_scalar(void *destination, vaddr_t source, size_t bytes)
{
    uint64_t value = unaligned_load(source, bytes);

    memcpy(destination, &value, bytes);
}

size_t unaligned_forms(enum page_type type, struct unaligned_form forms[UNALIGNED_MAX_FORMS])
{
    /* A hypervisor's own tables may make any mapping Device memory. */
    bool is_emulable = unaligned_is_allowed(PAGE_DEVICE);
    const struct unaligned_form portable[] = {
        {"single bytes", 0, UNALIGNED_COPIES, true, write_bytes, NULL},
        {"2-byte accesses", 2, UNALIGNED_COPIES, is_emulable, write_scalar, read_scalar},
        {"4-byte accesses", 4, UNALIGNED_COPIES, is_emulable, write_scalar, read_scalar},
        {"8-byte accesses", 8, UNALIGNED_COPIES, is_emulable, write_scalar, read_scalar},
    };

    memcpy(forms, portable, sizeof(portable));
    if (!unaligned_is_allowed(type))
        return 1;
    return COUNT_OF(portable) + unaligned_own_forms(forms + COUNT_OF(portable));
}
