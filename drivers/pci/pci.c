/* The configuration header: PCI Express Base Specification 5.0, 7.5.1. */
#include "drivers/pci/pci.h"

#include "arch/lib/sort.h"

#define VENDOR_ID 0x00
#define DEVICE_ID 0x02
#define HEADER_TYPE 0x0e
#define PRIMARY_BUS 0x18
#define SECONDARY_BUS 0x19
#define SUBORDINATE_BUS 0x1a

#define BAR_IO BIT(0)
#define BAR_TYPE_64 2
#define BAR_PREFETCHABLE BIT(3)

static uint64_t sort_key(struct pci_address address)
{
    return (uint64_t)address.segment << 24 | (uint64_t)address.bus << 16 |
           (uint64_t)address.device << 8 | address.function;
}

int pci_address_compare(struct pci_address a, struct pci_address b)
{
    return (sort_key(a) > sort_key(b)) - (sort_key(a) < sort_key(b));
}

static int compare_functions(const void *left, const void *right)
{
    const struct pci_function *a = left, *b = right;

    return pci_address_compare(a->address, b->address);
}

void pci_functions_sort(struct pci_function *functions, size_t count)
{
    sort(functions, count, sizeof(*functions), compare_functions);
}

static uint32_t read_copy(const struct pci_function *function, size_t offset, size_t bytes)
{
    uint32_t value = 0;

    if (offset > function->config_bytes || bytes > function->config_bytes - offset)
        return UINT32_MAX;
    while (bytes--)
        value = value << 8 | function->config[offset + bytes];
    return value;
}

uint8_t pci_config_u8(const struct pci_function *function, size_t offset)
{
    return (uint8_t)read_copy(function, offset, 1);
}

uint16_t pci_config_u16(const struct pci_function *function, size_t offset)
{
    return (uint16_t)read_copy(function, offset, 2);
}

uint32_t pci_config_u32(const struct pci_function *function, size_t offset)
{
    return read_copy(function, offset, 4);
}

/* Some functions of Xeon E5 v3 and v4 and of the C620 chipset have other registers there. */
static bool has_false_bars(const struct pci_function *function)
{
    static const uint16_t devices[] = {0x2fc0, 0x6f60, 0x6fa0, 0x6fc0,
                                       0xa1ec, 0xa1ed, 0xa26c, 0xa26d};

    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        if (function->vendor_id == PCI_VENDOR_INTEL && function->device_id == devices[i])
            return true;
    }
    return false;
}

unsigned pci_bar_registers(const struct pci_function *function)
{
    if (has_false_bars(function))
        return 0;
    switch (function->header_type) {
    case PCI_HEADER_ENDPOINT:
        return PCI_BAR_COUNT;
    case PCI_HEADER_BRIDGE:
        return 2;
    case PCI_HEADER_CARDBUS:
        return 1;
    default:
        return 0;
    }
}

/* Returns how many registers the BAR takes. */
static unsigned decode_bar(const struct pci_function *function, size_t offset, bool is_last,
                           struct pci_bar *bar)
{
    uint32_t low = pci_config_u32(function, offset);
    bool wide = bit_field(low, 2, 1) == BAR_TYPE_64;

    if (low == 0 || low == UINT32_MAX)
        return 1;
    if (low & BAR_IO) {
        bar->kind = PCI_BAR_IO;
        bar->bus_address = low & BITS(31, 2);
        return 1;
    }
    /* The last register has no upper half, so its address is unknown. */
    if (wide && is_last)
        return 1;

    bar->kind = wide ? PCI_BAR_MEM64 : PCI_BAR_MEM32;
    bar->prefetchable = low & BAR_PREFETCHABLE;
    bar->bus_address = low & BITS(31, 4);
    if (!wide)
        return 1;
    bar->bus_address |= (uint64_t)pci_config_u32(function, offset + 4) << 32;
    return 2;
}

void pci_bars_decode(const struct pci_function *function, size_t offset, unsigned count,
                     struct pci_bar *bars)
{
    for (size_t i = 0; i < count;)
        i += decode_bar(function, offset + 4 * i, i + 1 == count, &bars[i]);
}

unsigned pci_first_unassigned_bar(const struct pci_function *function)
{
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        const struct pci_bar *bar = &function->bars[i];

        if (pci_bar_is_memory(bar) && !pci_bar_extent(bar).bytes && !bar->untranslated)
            return i;
    }
    return PCI_BAR_COUNT;
}

const char *pci_bar_kind_name(enum pci_bar_kind kind)
{
    return kind == PCI_BAR_IO ? "io" : kind == PCI_BAR_MEM32 ? "mem32" : "mem64";
}

enum error pci_function_decode(struct pci_function *function)
{
    if (function->config_bytes < PCI_HEADER_BYTES)
        return ERR_MALFORMED;

    function->vendor_id = pci_config_u16(function, VENDOR_ID);
    function->device_id = pci_config_u16(function, DEVICE_ID);
    function->class_code = pci_config_u32(function, PCI_REVISION_AND_CLASS) >> 8;
    function->header_type = pci_config_u8(function, HEADER_TYPE) & BITS(6, 0);
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++)
        function->bars[i] = (struct pci_bar){.cpu = function->bars[i].cpu};

    /* A virtual function's IDs are all ones too (9.3.4.1), but not the rest of its header. */
    bool gone = pci_is_virtual(function) && pci_config_u8(function, HEADER_TYPE) == UINT8_MAX;
    if (gone || function->vendor_id == PCI_VENDOR_RETRY)
        return ERR_DEVICE;

    pci_bars_decode(function, PCI_FIRST_BAR, pci_bar_registers(function), function->bars);
    return OK;
}

enum error pci_bridge_buses(const struct pci_function *function, struct pci_bridge_buses *buses)
{
    if (function->header_type != PCI_HEADER_BRIDGE && function->header_type != PCI_HEADER_CARDBUS)
        return ERR_NOT_FOUND;
    *buses = (struct pci_bridge_buses){
        .primary = pci_config_u8(function, PRIMARY_BUS),
        .secondary = pci_config_u8(function, SECONDARY_BUS),
        .subordinate = pci_config_u8(function, SUBORDINATE_BUS),
    };
    return OK;
}
