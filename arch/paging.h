/*
 * Page-table formats as data and pure functions, so that one engine serves them all and every
 * format can be tested on any host.
 *
 * Level 0 holds the smallest pages and the root is at levels - 1. A table fills one smallest page.
 * An empty entry is zero, and no other entry is.
 */
#pragma once

#include "arch/lib/base.h"

#define PAGING_MAX_LEVELS 5

/* The values are the indices of the PAT or MAIR that Plumb's world loads. */
enum page_type {
    PAGE_RAM,    /* write-back */
    PAGE_WC,     /* write-combining; Normal non-cacheable */
    PAGE_DEVICE, /* UC; Device-nGnRE */
    PAGE_STRICT, /* UC; Device-nGnRnE, for configuration space */
};

/*
 * A page_type and these flags. A CPU can read every mapped page. The flags are spaced as in arm64's
 * descriptor, so that arm_attrs() can decode one with two shifts.
 */
typedef uint32_t page_attrs;

#define PAGE_TYPE_MASK 0x0003U
#define PAGE_USER 0x0010U
#define PAGE_WRITE 0x0020U
#define PAGE_EXEC 0x0080U      /* by privileged code */
#define PAGE_USER_EXEC 0x0100U /* by unprivileged code */
#define PAGE_PINNED 0x0200U    /* holds running code, stacks or tables: no break-before-make */
#define PAGE_TRACK 0x0400U     /* starts neither accessed nor dirty; a lookup does not report it */
#define PAGE_PERMISSIONS (PAGE_USER | PAGE_WRITE | PAGE_EXEC | PAGE_USER_EXEC | PAGE_TRACK)
#define PAGE_UNREADABLE 0x0800U /* a further permission, which only some IOMMUs have */

/* What hardware has recorded in an entry. */
#define PAGE_WAS_ACCESSED 1U
#define PAGE_WAS_WRITTEN 2U

struct paging_format {
    const char *name;   /* as --paging spells it */
    const char *regime; /* tells formats of one name apart */
    unsigned page_shift;
    unsigned levels;
    unsigned address_bits;   /* of a virtual address */
    unsigned top_leaf_level; /* the highest level that can hold a page */
    /* log2 of the entries in a contiguous run, or 0 where the level has none */
    unsigned run_shift[PAGING_MAX_LEVELS];
    uint64_t run_bit;
    uint64_t address_mask;
    page_attrs supported;

    /* A leaf is these bits, its address, and run_bit if it is part of a run. */
    uint64_t (*leaf_bits)(page_attrs attrs, unsigned level);
    uint64_t (*table_entry)(paddr_t table);
    /* For break-before-make: the entry made invalid for hardware. A lookup still decodes it. */
    uint64_t (*broken)(uint64_t entry);
    bool (*is_table)(uint64_t entry); /* above level 0 */
    page_attrs (*attrs)(uint64_t leaf);
    unsigned (*usage)(uint64_t leaf);
};

static ALWAYS_INLINE unsigned paging_index_bits(const struct paging_format *format)
{
    return format->page_shift - 3;
}

/* log2 of the bytes that one entry at this level spans. */
static ALWAYS_INLINE unsigned paging_shift(const struct paging_format *format, unsigned level)
{
    return format->page_shift + level * paging_index_bits(format);
}

static ALWAYS_INLINE size_t paging_index(const struct paging_format *format, unsigned level,
                                         uint64_t address)
{
    return (address >> paging_shift(format, level)) & (BIT(paging_index_bits(format)) - 1);
}

static ALWAYS_INLINE uint64_t paging_page_bytes(const struct paging_format *format)
{
    return BIT(format->page_shift);
}

/* log2 of the page size that the TLB uses for this leaf. */
static ALWAYS_INLINE unsigned paging_leaf_shift(const struct paging_format *format, unsigned level,
                                                uint64_t leaf)
{
    return paging_shift(format, level) + (leaf & format->run_bit ? format->run_shift[level] : 0);
}

static inline enum page_type page_type_of(page_attrs attrs)
{
    return (enum page_type)(attrs & PAGE_TYPE_MASK);
}

/* Every format in this build: the target's own in an image, and all of them on the host. */
extern const struct paging_format *const paging_formats[];
extern const size_t paging_format_count;

/* The first format of that name, or NULL. */
const struct paging_format *paging_format_named(const char *name);

/* Bit n is set if the format has pages of 2^n bytes, contiguous runs included. */
uint64_t paging_page_sizes(const struct paging_format *format);

/* Short texts that can be passed straight to printf: "rw- write-combining", "2 MiB". */
struct short_text {
    char text[40];
};

struct short_text page_attrs_text(page_attrs attrs);
struct short_text size_text(uint64_t bytes);
