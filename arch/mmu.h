/* The running CPU's MMU: which formats it has, loading tables, and TLB and cache upkeep. */
#pragma once

#include "arch/lib/error.h"
#include "arch/paging.h"

#define MMU_MAX_FORMATS 3

/* The formats that this CPU has, with the default first. Returns how many. */
size_t mmu_formats(const struct paging_format *formats[MMU_MAX_FORMATS]);

/* Why one of those cannot be switched to safely on this machine, or NULL. */
const char *mmu_format_unavailable(const struct paging_format *format);

/* The largest page that this CPU accepts in any format. */
uint64_t mmu_largest_page_bytes(void);

unsigned mmu_physical_bits(void);

/* Makes these the tables of Plumb's world, which until then runs on firmware's. */
void mmu_use_tables(const struct paging_format *format, paddr_t root);

/* Orders earlier table stores before later walks by hardware. */
void mmu_publish(void);

/*
 * Drops every cached translation and walk of the range on every CPU, and waits until that is done.
 * ERR_TIMEOUT if another CPU keeps its interrupts masked for seconds.
 */
MUST_CHECK enum error mmu_invalidate(vaddr_t start, uint64_t bytes);

/* The same without the workaround for late stores and accesses, for a test that looks for them. */
MUST_CHECK enum error mmu_invalidate_once(vaddr_t start, uint64_t bytes);

/* Writes back and drops the range's cache lines, and waits until that is done. */
void mmu_flush_cache(vaddr_t start, uint64_t bytes);

/* Makes code that was written as data visible to this CPU's instruction fetch, at any alias. */
void mmu_publish_code(vaddr_t start, uint64_t bytes);

/* Writes and publishes a function that only returns. */
void mmu_write_empty_function(void *place);

/* How far from the address one page may reach without spanning two MTRR types. */
uint64_t mmu_uniform_bytes(paddr_t address);

/*
 * Asks the CPU to translate an address for reading. ERR_UNSUPPORTED where it has no instruction
 * for that, ERR_UNMAPPED if the translation fails, ERR_MALFORMED for a type that is none of ours.
 * The type is the one that the CPU applies, which for PAGE_DEVICE may be PAGE_STRICT.
 */
enum error mmu_translate(vaddr_t address, paddr_t *result, enum page_type *type);

/* Which of PAGE_WAS_ACCESSED and PAGE_WAS_WRITTEN this CPU records without a fault. */
unsigned mmu_tracked_usage(void);

/* Waits until this CPU's earlier loads and stores have left their marks in the tables. */
void mmu_await_usage(void);

/* What every CPU in Plumb's world must agree on. */
struct mmu_settings {
    struct {
        const char *name;
        uint64_t value;
    } registers[4];
};

struct mmu_settings mmu_read_settings(void);
