/* Classes are from the PCI Code and ID Assignment Specification, and IDs from the PCI ID list. */
#include "drivers/pci/denylist.h"

#include <string.h>

#define CLASS_USB 0x0c03
#define ANY_VENDOR 0
#define EVERY_BAR 0xff
#define EVERYTHING    \
    {                 \
        0, UINT16_MAX \
    }

enum kind {
    STORAGE,
    FLASH,
    MANAGEMENT,
    CXL,
    CONNECTX,
};

static const struct {
    const char *text;
    const char *driver; /* the one that may write such a BAR, or "" */
} kinds[] = {
    [STORAGE] = {"a storage controller", "nvme"},
    [FLASH] = {"a device that reaches flash or an EEPROM", ""},
    [MANAGEMENT] = {"a management controller", ""},
    [CXL] = {"a CXL memory device, which may be persistent", ""},
    [CONNECTX] = {"a ConnectX's command interface", "mlx5"},
};

struct bounds {
    uint16_t first, last;
};

static const struct rule {
    enum kind kind;
    uint8_t bars; /* a bit for each */
    uint16_t vendor;
    struct bounds devices;
    struct bounds classes; /* without the interface */
} rules[] = {
    {STORAGE, EVERY_BAR, ANY_VENDOR, EVERYTHING, {0x0100, 0x01ff}},
    {STORAGE, EVERY_BAR, ANY_VENDOR, EVERYTHING, {0x0805, 0x0805}}, /* SD and eMMC */
    {STORAGE, EVERY_BAR, ANY_VENDOR, EVERYTHING, {0x0c04, 0x0c04}}, /* Fibre Channel */
    {FLASH, EVERY_BAR, ANY_VENDOR, EVERYTHING, {0x0501, 0x0501}},
    {FLASH, EVERY_BAR, ANY_VENDOR, EVERYTHING, {0x0c05, 0x0c05}}, /* SMBus, with the DIMMs' SPD */
    {FLASH, EVERY_BAR, PCI_VENDOR_INTEL, EVERYTHING, {0x0c80, 0x0c80}}, /* SPI, with the firmware */
    {FLASH, BITS(2, 1), PCI_VENDOR_INTEL, EVERYTHING, {0x0200, 0x0200}}, /* a NIC's flash window */
    {MANAGEMENT, EVERY_BAR, ANY_VENDOR, EVERYTHING, {0x0c07, 0x0c07}},   /* IPMI */
    {MANAGEMENT, EVERY_BAR, PCI_VENDOR_INTEL, EVERYTHING, {0x0780, 0x0780}}, /* ME */
    {MANAGEMENT, EVERY_BAR, 0x1a03, EVERYTHING, EVERYTHING},                 /* ASPEED */
    {MANAGEMENT, EVERY_BAR, 0x102b, {0x0522, 0x0522}, EVERYTHING}, /* a BMC's G200 display */
    {MANAGEMENT, EVERY_BAR, 0x102b, {0x0530, 0x0538}, EVERYTHING},
    {MANAGEMENT, EVERY_BAR, 0x103c, {0x3300, 0x3308}, EVERYTHING}, /* iLO */
    {MANAGEMENT, EVERY_BAR, 0x0e11, {0xb203, 0xb204}, EVERYTHING},
    {MANAGEMENT, EVERY_BAR, 0x1028, {0x0010, 0x0012}, EVERYTHING}, /* DRAC */
    {MANAGEMENT, EVERY_BAR, 0x19a2, {0x0800, 0x0800}, EVERYTHING}, /* iRMC */
    {MANAGEMENT, EVERY_BAR, 0x19e5, {0x1710, 0x1711}, EVERYTHING}, /* iBMC */
    {CXL, EVERY_BAR, ANY_VENDOR, EVERYTHING, {0x0502, 0x0502}},
    {CONNECTX, BIT(0), 0x15b3, EVERYTHING, EVERYTHING},
};

static bool is_within(uint32_t value, struct bounds bounds)
{
    return value >= bounds.first && value <= bounds.last;
}

static bool applies(const struct rule *rule, const struct pci_function *function, unsigned bar)
{
    return rule->bars & BIT(bar) &&
           (rule->vendor == ANY_VENDOR || rule->vendor == function->vendor_id) &&
           is_within(function->device_id, rule->devices) &&
           is_within(function->class_code >> 8, rule->classes);
}

const char *pci_denylisted(const struct pci_function *function, unsigned bar, const char *driver)
{
    /* Such a BAR is a memory buffer or a persistent region. The gate asks the drive which. */
    if (function->class_code == PCI_CLASS_NVME && bar > 0 && function->bars[bar].prefetchable)
        return driver ? kinds[STORAGE].text : NULL;
    if (pci_is_vmd(function))
        return kinds[STORAGE].text;
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (applies(rule, function, bar) &&
            !(driver && strcmp(driver, kinds[rule->kind].driver) == 0))
            return kinds[rule->kind].text;
    }
    return NULL;
}

bool pci_leads_to_disks(const struct pci_function *function)
{
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (rule->kind == STORAGE && applies(rule, function, 0))
            return true;
    }
    return function->class_code >> 8 == CLASS_USB || pci_is_vmd(function);
}

bool pci_is_vmd(const struct pci_function *function)
{
    static const uint16_t devices[] = {0x201d, 0x28c0, 0x467f, 0x4c3d,
                                       0x7d0b, 0x9a0b, 0xa77f, 0xad0b};

    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        if (function->vendor_id == PCI_VENDOR_INTEL && function->device_id == devices[i])
            return true;
    }
    return false;
}
