/* A PCI function as the snapshot records it. */
#pragma once

#include "arch/lib/base.h"
#include "arch/lib/error.h"

#define PCI_BAR_COUNT 6
#define PCI_HEADER_BYTES 64
#define PCI_CONFIG_BYTES 4096

#define PCI_VENDOR_INTEL 0x8086
#define PCI_VENDOR_RETRY 0x0001 /* the answer of a function that is not ready yet */
#define PCI_BASE_CLASS_BRIDGE 0x06
#define PCI_CLASS_NVME 0x010802

#define PCI_IDS 0x00
#define PCI_REVISION_AND_CLASS 0x08
#define PCI_FIRST_BAR 0x10
#define PCI_COMMAND 0x04
#define PCI_COMMAND_IO 0x0001U
#define PCI_COMMAND_MEMORY 0x0002U
#define PCI_COMMAND_MASTER 0x0004U

struct pci_address {
    uint16_t segment;
    uint8_t bus;
    uint8_t device;
    uint8_t function;
};

/* Prints as 0000:09:00.0. */
#define PCI_ADDRESS_FORMAT "%04x:%02x:%02x.%x"
#define PCI_ADDRESS_ARGS(address) \
    (address).segment, (address).bus, (address).device, (address).function

enum pci_header_type {
    PCI_HEADER_ENDPOINT,
    PCI_HEADER_BRIDGE,
    PCI_HEADER_CARDBUS,
};

enum pci_bar_kind {
    PCI_BAR_NONE, /* absent, or the upper half of a 64-bit BAR */
    PCI_BAR_IO,
    PCI_BAR_MEM32,
    PCI_BAR_MEM64,
};

struct pci_bar {
    enum pci_bar_kind kind;
    bool prefetchable;
    uint64_t bus_address; /* what the register holds */
    /* Where the CPU reaches it. No bytes if it is unassigned, or if its size is unknown. */
    struct phys_range cpu;

    /* The rest is only for a function that Plumb found by itself. */
    uint64_t sized_bytes; /* 0 until it is sized */
    uint64_t most_bytes;  /* the room that it has at cpu.base; 0 if it is unassigned */
    bool untranslated;    /* it has an address, but firmware does not say where the CPU has that */
};

/* All that an assigned BAR may take, even if it is not sized. No bytes if it is unassigned. */
static inline struct phys_range pci_bar_extent(const struct pci_bar *bar)
{
    return (struct phys_range){bar->cpu.base, bar->cpu.bytes ? bar->cpu.bytes : bar->most_bytes};
}

static inline bool pci_bar_is_memory(const struct pci_bar *bar)
{
    return bar->kind == PCI_BAR_MEM32 || bar->kind == PCI_BAR_MEM64;
}

struct pci_function {
    struct pci_address address;
    uint16_t vendor_id;
    uint16_t device_id;
    uint32_t class_code; /* base class, subclass and interface */
    uint8_t header_type; /* without the multi-function bit */
    struct pci_bar bars[PCI_BAR_COUNT];
    const struct pci_function *parent; /* the bridge above; NULL on a root bus */

    /* A copy of configuration space, from malloc. drivers/pci/copy.h says what it holds. */
    uint8_t *config;
    size_t config_bytes;

    bool holds_boot_volume; /* the image was loaded through this function */
    bool holds_log_file;
    void *firmware_handle; /* for the drivers that wrap firmware's PCI protocol */

    /* The rest is only for a function that Plumb found by itself. */
    vaddr_t ecam;         /* its configuration space */
    bool may_hold_volume; /* either of the two above, for all that firmware tells */
};

/* Whether Plumb found the function by itself, so that firmware has no protocol for it. */
static inline bool pci_is_direct(const struct pci_function *function)
{
    return function->ecam.value != 0;
}

static inline bool pci_is_network(const struct pci_function *function)
{
    return function->class_code >> 16 == 0x02;
}

/* A virtual function's IDs read as all ones, and its BARs are in its physical function. */
static inline bool pci_is_virtual(const struct pci_function *function)
{
    return function->vendor_id == UINT16_MAX;
}

/* Negative, zero or positive, in the order of segment, bus, device and function. */
int pci_address_compare(struct pci_address a, struct pci_address b);
void pci_functions_sort(struct pci_function *functions, size_t count);

/* These read the copy, never the device. Beyond its end they give all ones, as a bus does. */
uint8_t pci_config_u8(const struct pci_function *function, size_t offset);
uint16_t pci_config_u16(const struct pci_function *function, size_t offset);
uint32_t pci_config_u32(const struct pci_function *function, size_t offset);

/*
 * Fills the IDs, class, header type and BARs from the copy, and leaves each BAR's `cpu` alone.
 * A register of all zeros gives PCI_BAR_NONE: only firmware knows if it is an unassigned BAR.
 * ERR_MALFORMED if the copy lacks the 64-byte header. ERR_DEVICE if the function is gone or not
 * ready; it then has no BARs.
 */
enum error pci_function_decode(struct pci_function *function);

/* The index of the first memory BAR that is unassigned, or PCI_BAR_COUNT. */
unsigned pci_first_unassigned_bar(const struct pci_function *function);

/* How many BAR registers the function's header has. */
unsigned pci_bar_registers(const struct pci_function *function);

/* Decodes `count` BAR registers from `offset` on. It changes only the BARs that are there. */
void pci_bars_decode(const struct pci_function *function, size_t offset, unsigned count,
                     struct pci_bar *bars);

/* "io", "mem32" or "mem64". */
const char *pci_bar_kind_name(enum pci_bar_kind kind);

struct pci_bridge_buses {
    uint8_t primary;
    uint8_t secondary;
    uint8_t subordinate;
};

/* ERR_NOT_FOUND unless the function is a bridge. */
enum error pci_bridge_buses(const struct pci_function *function, struct pci_bridge_buses *buses);

/* PCI Code and ID Assignment Specification, chapters 2 and 3. */
#define PCI_CAPABILITY_POWER 0x01
#define PCI_CAPABILITY_PCIX 0x07
#define PCI_CAPABILITY_EXPRESS 0x10
#define PCI_CAPABILITY_MSIX 0x11
#define PCI_CAPABILITY_ENHANCED_ALLOCATION 0x14
#define PCI_EXTENDED_AER 0x01
#define PCI_EXTENDED_VENDOR 0x0b
#define PCI_EXTENDED_ARI 0x0e
#define PCI_EXTENDED_SRIOV 0x10
#define PCI_EXTENDED_RESIZABLE_BAR 0x15
#define PCI_EXTENDED_VF_RESIZABLE_BAR 0x24

/* Visits the standard list and then the extended one. Start with only `function` set. */
struct pci_capability_walk {
    const struct pci_function *function;

    uint16_t offset;
    uint16_t id;
    bool extended;
    /* The standard list left the copy or broke off, so it may hold more than was seen. */
    bool incomplete;

    /* The walk's own. */
    bool has_extended_space;
    uint64_t visited[PCI_CONFIG_BYTES / 4 / 64];
};

/* Moves to the next capability, or returns false at the end. No offset comes twice. */
bool pci_capability_next(struct pci_capability_walk *walk);

/* Where the current list goes on, as the copy has it: 0 at its end. */
unsigned pci_capability_pointer(const struct pci_capability_walk *walk);

/* The name of the walk's current capability, or NULL if Plumb has none for it. */
const char *pci_capability_name(const struct pci_capability_walk *walk);

/* Whether that much of the capability lies in the copy, and in the space of its own list. */
bool pci_capability_fits(const struct pci_function *function, size_t offset, size_t bytes);

/* The offset of the first capability with that ID, or 0. */
uint16_t pci_capability_find(const struct pci_function *function, uint8_t id);
uint16_t pci_extended_capability_find(const struct pci_function *function, uint16_t id);

/* Whether the vendor is one whose root ports may have DesignWare's counters. */
bool pci_may_be_designware(const struct pci_function *function);

/* The offset of the capability with those counters, if this is such a root port; or 0. */
uint16_t pci_designware_counters(const struct pci_function *function);

/* In the power capability: 0 to 3 for D0 to D3. */
#define PCI_POWER_CONTROL 4
#define PCI_POWER_STATE 3U

/* Speeds are 0 when the register holds no known one. Widths are in lanes. */
struct pci_link {
    unsigned speed_mts;
    unsigned width;
    unsigned max_speed_mts;
    unsigned max_width;
};

/* From the low four bits of Link Capabilities, Link Status or Link Control 2. */
unsigned pci_link_speed_mts(uint32_t link_register);

/* ERR_NOT_FOUND for conventional PCI, and for functions inside a root complex. */
enum error pci_link_read(const struct pci_function *function, struct pci_link *link);

struct pci_bar_area {
    unsigned bar;
    uint64_t offset;
    uint64_t bytes;
};

struct pci_msix_areas {
    struct pci_bar_area table;
    struct pci_bar_area pba; /* the pending bit array */
};

/*
 * ERR_NOT_FOUND if the function has no MSI-X. ERR_MALFORMED if the copy cannot tell where the areas
 * are, or whether there are any: no part of any BAR is then known to be clear of them.
 */
enum error pci_msix_areas(const struct pci_function *function, struct pci_msix_areas *areas);
