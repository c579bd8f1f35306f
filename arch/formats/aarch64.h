/*
 * arm64 stage 1 descriptors with 48-bit addresses (Arm ARM, "VMSAv8-64 descriptor formats"). Pure.
 * Levels count up from the smallest page here, so level 0 is the architecture's level 3.
 */
#pragma once

#include "arch/paging.h"

#define ARM_VALID BIT(0)
#define ARM_TABLE_OR_PAGE BIT(1)
#define ARM_TYPE_SHIFT 2
#define ARM_EL0 BIT(6) /* AP[1]; reserved as one where the regime has no EL0 */
#define ARM_READ_ONLY BIT(7)
#define ARM_INNER_SHAREABLE (UINT64_C(3) << 8)
#define ARM_ACCESSED BIT(10)
#define ARM_DIRTY_MANAGED BIT(51) /* DBM: a write clears ARM_READ_ONLY instead of faulting */
#define ARM_CONTIGUOUS BIT(52)
#define ARM_PXN BIT(53)
#define ARM_UXN BIT(54)    /* plain XN where the regime has no EL0 */
#define ARM_PINNED BIT(55) /* for software */

/* Indexed by enum page_type: Normal write-back, Normal non-cacheable, nGnRE, nGnRnE. */
#define ARM_MAIR UINT64_C(0x000444ff)

static inline uint64_t arm_common_bits(page_attrs attrs, unsigned level)
{
    uint64_t bits = ARM_VALID | ARM_INNER_SHAREABLE | (level ? 0 : ARM_TABLE_OR_PAGE) |
                    (uint64_t)page_type_of(attrs) << ARM_TYPE_SHIFT |
                    (attrs & PAGE_PINNED ? ARM_PINNED : 0);

    if (attrs & PAGE_TRACK)
        return bits | ARM_READ_ONLY | (attrs & PAGE_WRITE ? ARM_DIRTY_MANAGED : 0);
    return bits | ARM_ACCESSED | (attrs & PAGE_WRITE ? 0 : ARM_READ_ONLY);
}

static inline uint64_t arm_leaf_bits(page_attrs attrs, unsigned level)
{
    return arm_common_bits(attrs, level) | (attrs & PAGE_USER ? ARM_EL0 : 0) |
           (attrs & PAGE_EXEC ? 0 : ARM_PXN) | (attrs & PAGE_USER_EXEC ? 0 : ARM_UXN);
}

static inline uint64_t arm_el2_leaf_bits(page_attrs attrs, unsigned level)
{
    return arm_common_bits(attrs, level) | ARM_EL0 | (attrs & PAGE_EXEC ? 0 : ARM_UXN);
}

static inline uint64_t arm_table_entry(paddr_t table)
{
    return table.value | ARM_VALID | ARM_TABLE_OR_PAGE;
}

static inline uint64_t arm_broken(uint64_t entry)
{
    return entry & ~ARM_VALID;
}

static inline bool arm_is_table(uint64_t entry)
{
    return entry & ARM_TABLE_OR_PAGE;
}

#define ARM_LOW_SHIFT 2
#define ARM_HIGH_SHIFT 46

_Static_assert(ARM_EL0 >> ARM_LOW_SHIFT == PAGE_USER, "");
_Static_assert(ARM_READ_ONLY >> ARM_LOW_SHIFT == PAGE_WRITE, "");
_Static_assert(ARM_DIRTY_MANAGED >> ARM_HIGH_SHIFT == PAGE_WRITE, "");
_Static_assert(ARM_PXN >> ARM_HIGH_SHIFT == PAGE_EXEC, "");
_Static_assert(ARM_UXN >> ARM_HIGH_SHIFT == PAGE_USER_EXEC, "");
_Static_assert(ARM_PINNED >> ARM_HIGH_SHIFT == PAGE_PINNED, "");

/* Turns the three bits that forbid into bits that allow, and moves two fields into place. */
static inline page_attrs arm_attrs(uint64_t leaf)
{
    page_attrs low = bit_field(leaf, 7, ARM_LOW_SHIFT) ^ PAGE_WRITE;
    page_attrs high = bit_field(leaf, 55, ARM_HIGH_SHIFT) ^ (PAGE_EXEC | PAGE_USER_EXEC);

    return low | (high & (PAGE_WRITE | PAGE_EXEC | PAGE_USER_EXEC | PAGE_PINNED));
}

static inline page_attrs arm_el2_attrs(uint64_t leaf)
{
    page_attrs low = bit_field(leaf, 7, ARM_LOW_SHIFT) | (leaf & ARM_UXN ? PAGE_EXEC : 0);
    page_attrs high = bit_field(leaf, 55, ARM_HIGH_SHIFT) & (PAGE_WRITE | PAGE_PINNED);

    /* AP[1] is always set here, so flipping it clears it. */
    return (low ^ (PAGE_WRITE | PAGE_EXEC | PAGE_USER)) | high;
}

static inline unsigned arm_usage(uint64_t leaf)
{
    return (leaf & ARM_ACCESSED ? PAGE_WAS_ACCESSED : 0) |
           (leaf & ARM_READ_ONLY ? 0 : PAGE_WAS_WRITTEN);
}

#define ARM_GRANULE(format_name, shift, depth, top_leaf, ...)                              \
    .name = (format_name), .page_shift = (shift), .levels = (depth), .address_bits = 48,   \
    .top_leaf_level = (top_leaf), .run_shift = {__VA_ARGS__}, .run_bit = ARM_CONTIGUOUS,   \
    .address_mask = BITS(47, shift), .table_entry = arm_table_entry, .broken = arm_broken, \
    .is_table = arm_is_table, .usage = arm_usage

#define ARM_4K ARM_GRANULE("4k", 12, 4, 2, 4, 4)
#define ARM_16K ARM_GRANULE("16k", 14, 4, 1, 7, 5)
#define ARM_64K ARM_GRANULE("64k", 16, 3, 1, 5, 5)

/* EL1, and EL2 with E2H. */
#define ARM_WITH_EL0                                                      \
    .regime = "with EL0", .leaf_bits = arm_leaf_bits, .attrs = arm_attrs, \
    .supported = PAGE_TYPE_MASK | PAGE_PERMISSIONS | PAGE_PINNED

/* EL2 without E2H. */
#define ARM_EL2_ALONE                                                              \
    .regime = "EL2 alone", .leaf_bits = arm_el2_leaf_bits, .attrs = arm_el2_attrs, \
    .supported = PAGE_TYPE_MASK | PAGE_WRITE | PAGE_EXEC | PAGE_TRACK | PAGE_PINNED

static const struct paging_format arm_4k = {ARM_4K, ARM_WITH_EL0};
static const struct paging_format arm_16k = {ARM_16K, ARM_WITH_EL0};
static const struct paging_format arm_64k = {ARM_64K, ARM_WITH_EL0};
static const struct paging_format arm_el2_4k = {ARM_4K, ARM_EL2_ALONE};
static const struct paging_format arm_el2_16k = {ARM_16K, ARM_EL2_ALONE};
static const struct paging_format arm_el2_64k = {ARM_64K, ARM_EL2_ALONE};

#define ARM_FORMATS(X) X(arm_4k) X(arm_16k) X(arm_64k) X(arm_el2_4k) X(arm_el2_16k) X(arm_el2_64k)
