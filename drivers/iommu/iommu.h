/*
 * One device's address space behind an IOMMU. Use it on the boot CPU, after ExitBootServices. An
 * IOMMU (a unit) is on only while it has a domain; its other devices are then in passthrough.
 * Failures are logged.
 */
#pragma once

#include "arch/lib/message.h"
#include "drivers/platform/dma_route.h"
#include "mm/dma.h"
#include "mm/space.h"

#define IOMMU_PAGE_BYTES DMA_PAGE_BYTES

struct iommu_unit;

struct iommu_domain {
    struct dma_domain dma; /* first, so that its callbacks can cast to the domain */
    struct mm_backend backend;
    struct mm_space space;   /* read only; change it with the functions below */
    struct iommu_unit *unit; /* NULL unless the domain is open */
    struct dma_route route;
    unsigned id;                  /* the tag of its cached translations */
    struct dma_buffer descriptor; /* the SMMU's context descriptor */
    uint64_t cursor;              /* bus addresses are handed out downwards from here */
    struct message unavailable;
};

struct iommu_fault {
    uint32_t stream;
    unsigned code;   /* VT-d's reason, or the SMMU's event type */
    bool no_context; /* the device is blocked as a whole */
    bool has_access; /* `write` and `address` are valid */
    bool write;
    uint64_t address;
};

/* Whether Plumb accesses the unit's registers, which must then be mapped. */
bool iommu_is_supported(const struct iommu_spec *spec);

/* Why the function cannot have a domain, judging by the snapshot alone. Empty if it can. */
struct message iommu_unavailable(const struct platform *platform,
                                 const struct pci_function *function);

/* The chipset function that would turn a DMA fault into an SMI or an NMI, or NULL. */
typedef enum error iommu_config_reader(const struct platform *platform,
                                       const struct pci_function *function, size_t offset,
                                       uint32_t *value);
const struct pci_function *iommu_fault_escalator(const struct platform *platform,
                                                 iommu_config_reader *read);

/* Whether firmware left the route's unit translating or blocking. It only reads. */
bool iommu_is_in_the_way(const struct platform *platform, const struct dma_route *route);

/*
 * Creates a domain that maps only the function's reserved regions, and attaches it. The function's
 * DMA must be off. After ERR_UNSUPPORTED nothing was written, and `unavailable` says why. Call
 * iommu_close() whatever this returns.
 */
MUST_CHECK enum error iommu_open(struct iommu_domain *domain, const struct platform *platform,
                                 const struct pci_function *function);

/* `keep_blocked` leaves the unit on, to block a device that may still be doing DMA. */
MUST_CHECK enum error iommu_close(struct iommu_domain *domain, bool keep_blocked);

/* These set and clear the device's context. Without one, all of its DMA is blocked. */
MUST_CHECK enum error iommu_attach(struct iommu_domain *domain);
MUST_CHECK enum error iommu_detach(struct iommu_domain *domain);

/*
 * Maps whole pages at a free bus address, which always differs from their physical address. `attrs`
 * may hold PAGE_WRITE, and PAGE_UNREADABLE if the format supports it. ERR_RANGE if no such address
 * is left that the device can reach.
 */
MUST_CHECK enum error iommu_map(struct iommu_domain *domain, struct phys_range range,
                                uint64_t alignment, page_attrs attrs, uint64_t *bus);
MUST_CHECK enum error iommu_protect(struct iommu_domain *domain, uint64_t bus, uint64_t bytes,
                                    page_attrs attrs);

/* After an error, the device may still reach the memory. */
MUST_CHECK enum error iommu_unmap(struct iommu_domain *domain, uint64_t bus, uint64_t bytes);

/* Drains and logs the unit's fault records. Gives this device's first one, if it has any. */
bool iommu_take_fault(struct iommu_domain *domain, struct iommu_fault *first);
