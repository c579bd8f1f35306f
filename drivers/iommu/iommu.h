/*
 * One device's address space behind an IOMMU. For the boot CPU, once firmware is gone. A unit is on
 * only while it has a domain, and meanwhile its other devices pass through. Failures are logged.
 */
#pragma once

#include "arch/lib/message.h"
#include "drivers/platform/dma_route.h"
#include "mm/dma.h"
#include "mm/space.h"

#define IOMMU_PAGE_BYTES DMA_PAGE_BYTES

struct iommu_unit;

struct iommu_domain {
    struct dma_domain dma; /* first, so that its functions find the rest */
    struct mm_backend backend;
    struct mm_space space;   /* to look at; change it with the functions below */
    struct iommu_unit *unit; /* NULL unless the domain is open */
    struct dma_route route;
    unsigned id;                  /* the tag of its cached translations */
    struct dma_buffer descriptor; /* for a unit whose contexts do not hold it all */
    uint64_t cursor;              /* bus addresses are handed out downwards from here */
    struct message unavailable;
};

struct iommu_fault {
    uint32_t stream;
    unsigned code;   /* VT-d's reason, or the SMMU's event type */
    bool no_context; /* the device is blocked as a whole */
    bool has_access; /* the next two are known */
    bool write;
    uint64_t address;
};

/* Whether Plumb drives the unit or at least reads its state, for which it must be mapped. */
bool iommu_is_supported(const struct iommu_spec *spec);

/* What the snapshot alone shows to be in the way of a domain. Empty if nothing is. */
struct message iommu_unavailable(const struct platform *platform,
                                 const struct pci_function *function);

/* Whether firmware left the route's unit translating or blocking. It only reads. */
bool iommu_is_in_the_way(const struct platform *platform, const struct dma_route *route);

/*
 * Gives the function, whose DMA must be off, an attached domain with only its reserved regions.
 * With ERR_UNSUPPORTED nothing was written, and `obstacle` says why. Whatever this returns,
 * iommu_close() must follow.
 */
MUST_CHECK enum error iommu_open(struct iommu_domain *domain, const struct platform *platform,
                                 const struct pci_function *function);

/* For a device that may still be at work, `for_good` keeps the unit on and the device blocked. */
MUST_CHECK enum error iommu_close(struct iommu_domain *domain, bool for_good);

/* These get and put the device's context. Without one, all of its DMA is blocked. */
MUST_CHECK enum error iommu_attach(struct iommu_domain *domain);
MUST_CHECK enum error iommu_detach(struct iommu_domain *domain);

/*
 * Maps whole pages at a bus address that is not their own and means nothing else on the bus.
 * `attrs` is PAGE_WRITE or 0. ERR_RANGE if the device's reach has no such room.
 */
MUST_CHECK enum error iommu_map(struct iommu_domain *domain, struct phys_range range,
                                uint64_t alignment, page_attrs attrs, uint64_t *bus);
MUST_CHECK enum error iommu_protect(struct iommu_domain *domain, uint64_t bus, uint64_t bytes,
                                    page_attrs attrs);

/* After an error, the device may still reach the memory. */
MUST_CHECK enum error iommu_unmap(struct iommu_domain *domain, uint64_t bus, uint64_t bytes);

/* Takes all of the unit's fault records, logs a summary, and gives this device's first. */
bool iommu_take_fault(struct iommu_domain *domain, struct iommu_fault *first);
