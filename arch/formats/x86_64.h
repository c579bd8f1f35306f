/* x86-64 page-table entries (Intel SDM volume 3, "4-Level Paging and 5-Level Paging"). Pure. */
#pragma once

#include "arch/paging.h"

#define X86_PRESENT BIT(0)
#define X86_WRITABLE BIT(1)
#define X86_USER BIT(2)
#define X86_TYPE_SHIFT 3 /* PWT and PCD. The PAT bit, which moves in large pages, stays clear. */
#define X86_ACCESSED BIT(5)
#define X86_DIRTY BIT(6)
#define X86_LARGE BIT(7)
#define X86_PINNED BIT(9)  /* for software */
#define X86_BROKEN BIT(10) /* for software: keeps a broken entry from being zero */
#define X86_LINK BIT(11)   /* for software: the entry points to a table */
#define X86_NO_EXECUTE BIT(63)
#define X86_ADDRESS BITS(51, 12)

/* Indexed by enum page_type: WB (6), WC (1), UC (0), UC; the upper four repeat them. */
#define X86_PAT UINT64_C(0x0000010600000106)

static inline uint64_t x86_leaf_bits(page_attrs attrs, unsigned level)
{
    /* Dirty and read-only is how a shadow stack is marked. */
    uint64_t used = X86_ACCESSED | (attrs & PAGE_WRITE ? X86_DIRTY : 0);

    return X86_PRESENT | (uint64_t)page_type_of(attrs) << X86_TYPE_SHIFT | (level ? X86_LARGE : 0) |
           (attrs & PAGE_WRITE ? X86_WRITABLE : 0) | (attrs & PAGE_USER ? X86_USER : 0) |
           (attrs & (PAGE_EXEC | PAGE_USER_EXEC) ? 0 : X86_NO_EXECUTE) |
           (attrs & PAGE_PINNED ? X86_PINNED : 0) | (attrs & PAGE_TRACK ? 0 : used);
}

/* Upper levels allow everything, so the leaf alone decides. */
static inline uint64_t x86_table_entry(paddr_t table)
{
    return table.value | X86_PRESENT | X86_WRITABLE | X86_USER | X86_ACCESSED | X86_LINK;
}

static inline uint64_t x86_broken(uint64_t entry)
{
    return (entry & ~X86_PRESENT) | X86_BROKEN;
}

static inline bool x86_is_table(uint64_t entry)
{
    return entry & X86_LINK;
}

static inline page_attrs x86_attrs(uint64_t leaf)
{
    page_attrs attrs = (leaf >> X86_TYPE_SHIFT & PAGE_TYPE_MASK) |
                       (leaf & X86_WRITABLE ? PAGE_WRITE : 0) | (leaf & X86_USER ? PAGE_USER : 0) |
                       (leaf & X86_PINNED ? PAGE_PINNED : 0);

    if (!(leaf & X86_NO_EXECUTE))
        attrs |= leaf & X86_USER ? PAGE_USER_EXEC : PAGE_EXEC;
    return attrs;
}

static inline unsigned x86_usage(uint64_t leaf)
{
    return (leaf & X86_ACCESSED ? PAGE_WAS_ACCESSED : 0) |
           (leaf & X86_DIRTY ? PAGE_WAS_WRITTEN : 0);
}

/* Plumb uses the lower canonical half only, hence 47 and 56 address bits. */
#define X86_FORMAT(format_name, depth, bits)                                                      \
    {                                                                                             \
        .name = (format_name), .regime = "x86-64", .page_shift = 12, .levels = (depth),           \
        .address_bits = (bits), .top_leaf_level = 2, .address_mask = X86_ADDRESS,                 \
        .supported = PAGE_TYPE_MASK | PAGE_PERMISSIONS | PAGE_PINNED, .leaf_bits = x86_leaf_bits, \
        .table_entry = x86_table_entry, .broken = x86_broken, .is_table = x86_is_table,           \
        .attrs = x86_attrs, .usage = x86_usage,                                                   \
    }

static const struct paging_format x86_4level = X86_FORMAT("4level", 4, 47);
static const struct paging_format x86_5level = X86_FORMAT("5level", 5, 56);

#define X86_FORMATS(X) X(x86_4level) X(x86_5level)
