/* The x86-64 side of arch/mmu.h. */
#include "arch/mmu.h"

#include "arch/world.h"
#include "arch/x86_64/entries.h"
#include "arch/x86_64/mtrr.h"
#include "arch/x86_64/registers.h"

/* Beyond this many pages, dropping the whole TLB is cheaper. */
#define MAX_SINGLE_INVALIDATIONS 64

#define CR4_USER_GUARDS (CR4_SMEP | CR4_SMAP)

size_t mmu_formats(const struct paging_format *formats[MMU_MAX_FORMATS])
{
    formats[0] = paging_format_named(x86_features.firmware_five_levels ? "5level" : "4level");
    return 1;
}

uint64_t mmu_largest_page_bytes(void)
{
    return x86_features.gigabyte_pages ? GIB : 2 * MIB;
}

unsigned mmu_physical_bits(void)
{
    return x86_features.physical_bits;
}

uint64_t mmu_uniform_bytes(paddr_t address)
{
    return mtrr_uniform_bytes(&x86_mtrrs, address);
}

void world_load_tables(struct cpu *cpu, const struct world_tables *tables)
{
    const struct x86_firmware_state *firmware = &cpu->private.firmware;

    /* Without PGE and PCIDE, loading CR3 leaves nothing of firmware's in the TLB. */
    WRITE_REGISTER(cr4, READ_REGISTER(cr4) & ~(CR4_PGE | CR4_PCIDE));
    write_msr(MSR_EFER, firmware->efer | EFER_NXE);
    /* RAM is write-back under both PATs, so no cache line changes its type. */
    write_msr(MSR_PAT, X86_PAT);
    WRITE_REGISTER(cr3, tables->root.value);
    WRITE_REGISTER(cr0, firmware->cr0 | CR0_WP);
    /* Only now: firmware's entries may all be marked as user pages. */
    WRITE_REGISTER(cr4, READ_REGISTER(cr4) | x86_features.cr4);
}

void world_restore_tables(struct cpu *cpu)
{
    const struct x86_firmware_state *firmware = &cpu->private.firmware;

    WRITE_REGISTER(cr4, READ_REGISTER(cr4) & ~CR4_USER_GUARDS);
    WRITE_REGISTER(cr0, firmware->cr0);
    write_msr(MSR_PAT, firmware->pat);
    WRITE_REGISTER(cr3, firmware->cr3);
    write_msr(MSR_EFER, firmware->efer);
    WRITE_REGISTER(cr4, firmware->cr4);
}

void mmu_publish(void)
{
    /* Orders table stores before any later access, and so before the walk that it starts. */
    __asm__ volatile("mfence" : : : "memory");
}

enum error mmu_invalidate(vaddr_t start, uint64_t bytes)
{
    if (bytes > MAX_SINGLE_INVALIDATIONS * CPU_GRANULE_BYTES) {
        WRITE_REGISTER(cr3, READ_REGISTER(cr3));
        return OK;
    }
    for (uint64_t offset = 0; offset < bytes; offset += CPU_GRANULE_BYTES)
        __asm__ volatile("invlpg (%0)" : : "r"(start.value + offset) : "memory");
    return OK;
}

void mmu_flush_cache(vaddr_t start, uint64_t bytes)
{
    uint64_t line = x86_features.cache_line_bytes;

    for (uint64_t at = align_down(start.value, line); at < start.value + bytes; at += line)
        __asm__ volatile("clflush (%0)" : : "r"(at) : "memory");
    /* Orders the flushes before later accesses. */
    __asm__ volatile("mfence" : : : "memory");
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the contract's signature. */
enum error mmu_translate(vaddr_t address, paddr_t *result, enum page_type *type)
{
    (void)address;
    (void)result;
    (void)type;
    return ERR_UNSUPPORTED;
}
