/* Section numbers are those of the PCI Express Base Specification 5.0. */
#include "drivers/pci/resources.h"

/* 7.5.1.3 */
#define IO_BASE 0x1c
#define IO_LIMIT 0x1d
#define IO_BASE_UPPER 0x30
#define IO_LIMIT_UPPER 0x32
#define WINDOW_IS_WIDE 1

/* 9.3.3 */
#define SRIOV_CONTROL 0x08
#define SRIOV_TOTAL_VFS 0x0e
#define SRIOV_VFS 0x10
#define SRIOV_FIRST_OFFSET 0x14
#define SRIOV_STRIDE 0x16
#define SRIOV_DEVICE_ID 0x1a
#define SRIOV_BARS 0x24
#define SRIOV_BYTES 0x40
#define SRIOV_ENABLE BIT(0)

/* 7.8.6 */
#define RESIZABLE_CAPABILITY 0x04
#define RESIZABLE_CONTROL 0x08
#define RESIZABLE_ENTRY_BYTES 8

/* 7.8.5 */
#define FIXED_ENTRY_COUNT 0x02
#define FIXED_ENABLE BIT(31)
#define FIXED_FIELD_IS_WIDE BIT(1)

static struct pci_span io_window(const struct pci_function *bridge)
{
    uint8_t base = pci_config_u8(bridge, IO_BASE);
    struct pci_span window = {bit_field(base, 7, 4) << 12,
                              bit_field(pci_config_u8(bridge, IO_LIMIT), 7, 4) << 12 | BITS(11, 0)};

    if (bit_field(base, 3, 0) == WINDOW_IS_WIDE) {
        window.first |= (uint64_t)pci_config_u16(bridge, IO_BASE_UPPER) << 16;
        window.last |= (uint64_t)pci_config_u16(bridge, IO_LIMIT_UPPER) << 16;
    }
    return window;
}

bool pci_window_read(const struct pci_function *function, enum pci_window_kind kind,
                     struct pci_span *window)
{
    if (function->header_type != PCI_HEADER_BRIDGE)
        return false;
    if (kind == PCI_WINDOW_IO) {
        *window = io_window(function);
        return window->first <= window->last;
    }

    bool prefetchable = kind == PCI_WINDOW_PREFETCHABLE;
    uint32_t bounds =
        pci_config_u32(function, prefetchable ? PCI_PREFETCHABLE_WINDOW : PCI_MEMORY_WINDOW);
    *window = (struct pci_span){bit_field(bounds, 15, 4) << 20,
                                bit_field(bounds, 31, 20) << 20 | BITS(19, 0)};
    if (prefetchable && bit_field(bounds, 3, 0) == WINDOW_IS_WIDE) {
        window->first |= (uint64_t)pci_config_u32(function, PCI_PREFETCHABLE_BASE_UPPER) << 32;
        window->last |= (uint64_t)pci_config_u32(function, PCI_PREFETCHABLE_LIMIT_UPPER) << 32;
    }
    /* Registers of all zeros would mean the first MiB. Such a window is absent or was never set. */
    return window->last != BITS(19, 0) && window->first <= window->last;
}

bool pci_has_wide_window(const struct pci_function *bridge)
{
    return bit_field(pci_config_u8(bridge, PCI_PREFETCHABLE_WINDOW), 3, 0) == WINDOW_IS_WIDE;
}

const char *pci_window_name(enum pci_window_kind kind)
{
    return kind == PCI_WINDOW_IO ? "io" : kind == PCI_WINDOW_MEMORY ? "memory" : "prefetchable";
}

enum error pci_sriov_read(const struct pci_function *function, struct pci_sriov *sriov)
{
    size_t offset = pci_extended_capability_find(function, PCI_EXTENDED_SRIOV);

    if (!offset)
        return ERR_NOT_FOUND;
    if (!pci_capability_fits(function, offset, SRIOV_BYTES))
        return ERR_MALFORMED;
    *sriov = (struct pci_sriov){
        .enabled = pci_config_u16(function, offset + SRIOV_CONTROL) & SRIOV_ENABLE,
        .total_vfs = pci_config_u16(function, offset + SRIOV_TOTAL_VFS),
        .vfs = pci_config_u16(function, offset + SRIOV_VFS),
        .first_offset = pci_config_u16(function, offset + SRIOV_FIRST_OFFSET),
        .stride = pci_config_u16(function, offset + SRIOV_STRIDE),
        .device_id = pci_config_u16(function, offset + SRIOV_DEVICE_ID),
    };
    pci_bars_decode(function, offset + SRIOV_BARS, PCI_BAR_COUNT, sriov->bars);
    return OK;
}

size_t pci_resizable_bars(const struct pci_function *function, bool of_vfs,
                          struct pci_resizable_bar bars[PCI_BAR_COUNT])
{
    size_t offset = pci_extended_capability_find(function, of_vfs ? PCI_EXTENDED_VF_RESIZABLE_BAR
                                                                  : PCI_EXTENDED_RESIZABLE_BAR);
    size_t count = bit_field(pci_config_u32(function, offset + RESIZABLE_CONTROL), 7, 5);

    if (!offset || count > PCI_BAR_COUNT ||
        !pci_capability_fits(function, offset,
                             RESIZABLE_CAPABILITY + count * RESIZABLE_ENTRY_BYTES))
        return 0;
    for (size_t i = 0; i < count; i++, offset += RESIZABLE_ENTRY_BYTES) {
        uint32_t sizes = pci_config_u32(function, offset + RESIZABLE_CAPABILITY);
        uint32_t control = pci_config_u32(function, offset + RESIZABLE_CONTROL);

        bars[i] = (struct pci_resizable_bar){
            .bar = (unsigned)bit_field(control, 2, 0),
            .order = (unsigned)bit_field(control, 13, 8),
            .supported_orders = bit_field(sizes, 31, 4) | bit_field(control, 31, 16) << 28,
        };
    }
    return count;
}

/* The upper halves follow both lower ones, each only if its field is wide. */
static bool read_fixed_span(const struct pci_function *function, size_t entry, size_t end,
                            struct pci_span *span)
{
    size_t upper = entry + 12;
    uint64_t fields[2];

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        fields[i] = pci_config_u32(function, entry + 4 + 4 * i);
        if (fields[i] & FIXED_FIELD_IS_WIDE) {
            fields[i] |= (uint64_t)pci_config_u32(function, upper) << 32;
            upper += 4;
        }
    }
    span->first = align_down(fields[0], 4);
    span->last = span->first + (fields[1] | BITS(1, 0));
    return upper <= end && span->first < span->last;
}

size_t pci_fixed_ranges(const struct pci_function *function,
                        struct pci_fixed_range ranges[PCI_MAX_FIXED_RANGES])
{
    size_t offset = pci_capability_find(function, PCI_CAPABILITY_ENHANCED_ALLOCATION);
    size_t left = offset ? bit_field(pci_config_u8(function, offset + FIXED_ENTRY_COUNT), 5, 0) : 0;
    /* A bridge's fixed bus numbers come first. */
    size_t entry = offset + (function->header_type == PCI_HEADER_BRIDGE ? 8 : 4);
    size_t count = 0;

    for (; left && count < PCI_MAX_FIXED_RANGES; left--) {
        uint32_t header = pci_config_u32(function, entry);
        size_t end = entry + 4 + 4 * bit_field(header, 2, 0);
        struct pci_fixed_range range = {.indicator = (unsigned)bit_field(header, 7, 4),
                                        .properties = (uint8_t)bit_field(header, 15, 8)};

        if (!pci_capability_fits(function, offset, end - offset))
            break;
        if (header & FIXED_ENABLE && read_fixed_span(function, entry, end, &range.span))
            ranges[count++] = range;
        entry = end;
    }
    return count;
}
