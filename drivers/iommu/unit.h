/* One IOMMU: what all kinds share, and what the driver of each kind supplies. */
#pragma once

#include "arch/io.h"
#include "drivers/iommu/iommu.h"
#include "drivers/perf/stats.h"
#include "mm/context_table.h"

#define IOMMU_LIMIT_US 1000000
#define IOMMU_QUEUE_SHIFT 8 /* a page of commands */
#define IOMMU_CONTEXT_WORDS 2
#define IOMMU_CONTEXT_VALID 1U

/* Every unit has at least 16 domain IDs. ID 0 may be reserved, and ID 1 is for passthrough. */
#define IOMMU_PASSTHROUGH_ID 1
#define IOMMU_ID_COUNT 16

struct iommu_command {
    uint64_t words[2];
};

struct iommu_progress {
    bool done;     /* up to the last fence */
    bool rejected; /* the unit has stopped at `head` */
    uint32_t head;
    uint32_t code;
};

struct iommu_driver {
    /* Reads the unit's capabilities, and writes no register. Gives why it is unusable, or NULL. */
    const char *(*probe)(struct iommu_unit *unit);
    /* start() turns translation off and the queues on, from any state. stop() turns all off. */
    enum error (*start)(struct iommu_unit *unit);
    enum error (*stop)(struct iommu_unit *unit);
    enum error (*set_root)(struct iommu_unit *unit, uint64_t bus);
    enum error (*translate)(struct iommu_unit *unit, bool on);

    /* Fills a context's first words; the rest are zeros. A NULL domain means passthrough. */
    void (*describe)(const struct iommu_unit *unit, struct iommu_domain *domain, uint64_t *words);
    struct iommu_command (*invalidate_pages)(const struct iommu_domain *domain, uint64_t start,
                                             uint64_t bytes);

    /* A command that completes after all earlier ones. `position` is `tail` once it is queued. */
    struct iommu_command (*fence)(const struct iommu_unit *unit, uint32_t position);
    /* Writes the queue's tail register. `resume` also clears the error of a rejected command. */
    void (*ring)(struct iommu_unit *unit, bool resume);
    struct iommu_progress (*progress)(struct iommu_unit *unit);

    bool (*next_fault)(struct iommu_unit *unit, struct iommu_fault *fault);

    /* Fills was_on, was_blocking and had_protection, even for an unusable unit. It only reads. */
    void (*read_state)(struct iommu_unit *unit);
};

struct iommu_unit {
    const struct platform *platform;
    const struct iommu_spec *spec;
    const struct iommu_driver *driver;
    char name[32];

    /* From probe() and read_state(). */
    uint64_t features[2]; /* the driver's own */
    struct context_shape shape;
    uint64_t link_bits; /* the flags of an entry that points to a lower table */
    struct paging_format format;
    unsigned physical_bits;
    unsigned queue_shift;
    bool coherent;                          /* its own accesses see the CPU's caches */
    bool caches_invalid_entries;            /* a new mapping needs an invalidation too */
    bool has_descriptors;                   /* each domain needs a page for describe() */
    bool was_on;                            /* firmware left it translating */
    bool was_blocking;                      /* firmware left it off and blocking all DMA */
    bool had_protection;                    /* firmware left protected memory regions enabled */
    struct iommu_command invalidate_all[2]; /* the contexts, then the translations */

    struct dma_domain memory;
    struct context_table contexts;
    struct dma_buffer commands, reports; /* a page each; the unit writes the second */
    uint32_t tail;                       /* counts commands, and never wraps at the ring's end */
    uint32_t last_rejection;             /* the unit's code */
    bool stuck;                          /* the queue timed out, and gets no more commands */
    bool translating;
    uint32_t ids; /* a bit for each open domain */
    struct stats_shard *stats;
    struct iommu_unit *next;
};

extern const struct iommu_driver vtd_driver, smmu_driver;

/* NULL if Plumb has none for that kind. */
const struct iommu_driver *unit_driver(const struct iommu_spec *spec);

static inline vaddr_t unit_register(const struct iommu_unit *unit, uint64_t offset)
{
    return vaddr(unit->spec->registers.base.value + offset);
}

static inline uint32_t unit_read(const struct iommu_unit *unit, uint64_t offset)
{
    return mmio_read32(unit_register(unit, offset));
}

static inline void unit_write(const struct iommu_unit *unit, uint64_t offset, uint32_t value)
{
    mmio_write32(unit_register(unit, offset), value);
}

/* Waits until those bits of a register have that value. */
MUST_CHECK enum error unit_await(const struct iommu_unit *unit, unsigned offset, uint32_t mask,
                                 uint32_t wanted, const char *step);

/* Runs one command to completion. ERR_DEVICE if the unit rejects it; the queue still works. */
MUST_CHECK enum error unit_submit(struct iommu_unit *unit, struct iommu_command command);

/* Empties every cache of the unit. */
MUST_CHECK enum error unit_invalidate_all(struct iommu_unit *unit);

/* Finds or starts the unit of the domain's route, and gives the domain an ID. */
MUST_CHECK enum error unit_join(struct iommu_domain *domain, const struct platform *platform);

/* Releases a domain's ID. The last domain to leave turns the unit off and frees it. */
MUST_CHECK enum error unit_leave(struct iommu_unit *unit, unsigned id);

/*
 * These replace or clear whatever context the stream has. A valid context holds one reference in
 * the context table.
 */
MUST_CHECK enum error unit_set_context(struct iommu_unit *unit, uint32_t stream,
                                       struct iommu_domain *domain);
MUST_CHECK enum error unit_clear_context(struct iommu_unit *unit, uint32_t stream);

/* Sets passthrough for every device that may be behind the unit. */
MUST_CHECK enum error passthrough_set_up(struct iommu_unit *unit);

/* Blocks the unused function numbers of the route's device, which it may use as DMA aliases. */
MUST_CHECK enum error passthrough_block_aliases(struct iommu_unit *unit,
                                                const struct dma_route *route);

/* Whether the route's IOMMU cannot tell this function's requests from another's. */
bool passthrough_shares_stream(const struct platform *platform, const struct dma_route *route);
