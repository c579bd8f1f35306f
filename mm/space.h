/*
 * An address space: the one page-table engine, for every format.
 *
 * Updates take the space's lock. Each first checks the request and allocates all it needs, and
 * only then changes an entry, so an error leaves the tables as they were. The one exception is when
 * a CPU does not answer in time: the change is then complete, but that CPU's TLB may be stale.
 *
 * Lookups take no lock and never wait, so they may run on any CPU and in any handler. A lookup
 * reads each entry on its path once. During break-before-make it still gives the old translation.
 */
#pragma once

#include "arch/lib/error.h"
#include "arch/lock.h"
#include "arch/paging.h"

struct mm_space;

/* Small enough to come back in two registers. */
struct mm_translation {
    paddr_t address;
    page_attrs attrs;
    uint32_t page_shift; /* log2 of the page size that the TLB uses; 0 if there is no mapping */
};

typedef struct mm_translation mm_lookup_function(const struct mm_space *space, vaddr_t address);

/* What the engine needs from whatever holds and walks the tables. */
struct mm_backend {
    /* A table is identity-mapped and aligned to its size. Its contents may be anything. */
    void *(*alloc_table)(struct mm_backend *backend, size_t bytes);
    void (*free_table)(struct mm_backend *backend, void *table, size_t bytes);
    /* How far from the address one block may reach. NULL if there is no limit. */
    uint64_t (*uniform_bytes)(struct mm_backend *backend, paddr_t address);

    /* Makes entries visible to a walker that does not see the CPU's caches. NULL if it does. */
    void (*write_back)(struct mm_backend *backend, const uint64_t *entries, size_t count);

    /* These three are called only while the space is live. They match arch/mmu.h. */
    void (*publish)(struct mm_backend *backend);
    enum error (*invalidate)(struct mm_backend *backend, vaddr_t start, uint64_t bytes);
    void (*flush_cache)(struct mm_backend *backend, vaddr_t start, uint64_t bytes);

    uint64_t largest_page_bytes; /* 0 if the format is the only limit */
    unsigned physical_bits;      /* 0 if the format is the only limit */
};

#define MM_RETIRED_SLOTS 64

/* A subtree that is out of the tables, but that a lookup may still be reading. */
struct mm_retired {
    uint64_t *table;
    unsigned level;
    uint64_t epoch;
};

struct mm_space {
    mm_lookup_function *lookup;
    uint64_t *root;
    const struct paging_format *format;
    struct mm_backend *backend;
    /* Set by the owner while hardware walks the tables: changes then break before they make. */
    bool live;
    /* Odd during break-before-make. Retry an access that faulted while it was odd or changed. */
    _Atomic uint64_t break_sequence;

    struct lock lock;
    size_t table_count; /* retired ones included */
    struct mm_retired retired[MM_RETIRED_SLOTS];
    size_t retired_count;
};

struct mm_mapping {
    vaddr_t start;
    paddr_t target;
    uint64_t bytes;
    page_attrs attrs;
    /* In a request, the largest page allowed, or 0 for any. From mm_dump(), the page size. */
    uint64_t page_bytes;
};

/*
 * Errors that all operations share:
 *   ERR_ALIGNMENT    an address or length is not a multiple of the smallest page
 *   ERR_RANGE        the range is empty, wraps, or lies beyond what the format or the CPU reaches
 *   ERR_INVALID      executable and also writable or not RAM; execution by the wrong privilege
 *   ERR_UNSUPPORTED  the format cannot express the attributes
 *   ERR_BUSY         the change would break a pinned page of a live space
 *   ERR_NO_MEMORY, ERR_TIMEOUT
 */
MUST_CHECK enum error mm_space_init(struct mm_space *space, const struct paging_format *format,
                                    struct mm_backend *backend);

/* Frees every table, once lookups in progress have ended. The space must not be live. */
MUST_CHECK enum error mm_space_destroy(struct mm_space *space);

/* Maps with the largest pages that fit. ERR_EXISTS if any of the range is mapped. */
MUST_CHECK enum error mm_map(struct mm_space *space, const struct mm_mapping *request);

/* Holes in the range are fine. Tables that become empty are freed. */
MUST_CHECK enum error mm_unmap(struct mm_space *space, vaddr_t start, uint64_t bytes);

/*
 * These three give ERR_UNMAPPED if the range has a hole. Pages that straddle its ends are split.
 * A page that is rewritten counts as accessed, and as dirty if it is writable, unless PAGE_TRACK is
 * asked for again. mm_protect() without that flag ends tracking.
 */
MUST_CHECK enum error mm_protect(struct mm_space *space, vaddr_t start, uint64_t bytes,
                                 page_attrs permissions);
MUST_CHECK enum error mm_retype(struct mm_space *space, vaddr_t start, uint64_t bytes,
                                enum page_type type);
MUST_CHECK enum error mm_split(struct mm_space *space, vaddr_t start, uint64_t bytes,
                               uint64_t page_bytes);

/* Merges what lies wholly in the range into the largest pages possible. Pinned pages stay. */
MUST_CHECK enum error mm_collapse(struct mm_space *space, vaddr_t start, uint64_t bytes);

/* Waits for lookups in progress, then frees the tables that earlier changes took out. */
MUST_CHECK enum error mm_reclaim(struct mm_space *space);

/*
 * Reports the whole space in address order, merging neighbours that agree in attributes and page
 * size and are contiguous. The callback runs under the lock, so it must not update the space.
 */
typedef void mm_dump_function(const struct mm_mapping *mapping, void *context);
MUST_CHECK enum error mm_dump(struct mm_space *space, mm_dump_function *report, void *context);

static inline struct mm_translation mm_lookup(const struct mm_space *space, vaddr_t address)
{
    return space->lookup(space, address);
}

static inline bool mm_is_mapped(struct mm_translation translation)
{
    return translation.page_shift != 0;
}

static inline uint64_t mm_page_bytes(struct mm_translation translation)
{
    return mm_is_mapped(translation) ? BIT(translation.page_shift) : 0;
}

/* The entries that a lookup read, from the root down. The last is the leaf, or zero. */
struct mm_trace {
    unsigned count;
    uint64_t entries[PAGING_MAX_LEVELS];
};

struct mm_translation mm_lookup_traced(const struct mm_space *space, vaddr_t address,
                                       struct mm_trace *trace);

/* Is asked before each read of a table that Plumb did not build. */
struct mm_guard {
    bool (*may_read)(const struct mm_guard *guard, paddr_t table);
};

struct mm_extent {
    paddr_t target;
    uint64_t bytes; /* from the address on, for which the walk differs only in the target */
    bool refused;   /* the guard ended the walk */
};

/*
 * The same walk through tables that Plumb did not build, of which the space needs only `root` and
 * `format`. The caller decodes the trace: the target is valid only if that ends in a leaf. The
 * address must be one that the format reaches.
 */
struct mm_extent mm_lookup_foreign(const struct mm_space *space, vaddr_t address,
                                   const struct mm_guard *guard, struct mm_trace *trace);

/* The fastest lookup for the format, which mm_space_init() installs. */
mm_lookup_function *mm_lookup_for(const struct paging_format *format);
