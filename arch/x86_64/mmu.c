/* The x86-64 side of arch/mmu.h. */
#include "arch/mmu.h"

#include "arch/common/world.h"
#include "arch/formats/x86_64.h"
#include "arch/x86_64/bridge.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/mtrr.h"
#include "arch/x86_64/registers.h"

#define OPCODE_RETURN 0xc3

#define CR4_SMEP_SMAP (CR4_SMEP | CR4_SMAP)

size_t mmu_formats(const struct paging_format *formats[MMU_MAX_FORMATS])
{
    formats[0] = paging_format_named(x86_features.firmware_five_levels ? "5level" : "4level");
    formats[1] = paging_format_named(x86_features.firmware_five_levels ? "4level" : "5level");
    return x86_features.five_levels ? 2 : 1;
}

const char *mmu_format_unavailable(const struct paging_format *format)
{
    if ((format->levels == 5) == x86_features.firmware_five_levels || bridge_page().value)
        return NULL;
    return "firmware had no memory below 4 GiB for the 32-bit step that changes the depth";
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

static void load_root(struct cpu *cpu, uint64_t root, bool five_levels)
{
    if (!!(READ_REGISTER(cr4) & CR4_LA57) == five_levels)
        WRITE_REGISTER(cr3, root);
    else
        bridge_flip_depth(cpu, root);
}

void world_load_tables(struct cpu *cpu, const struct world_tables *tables)
{
    const struct x86_firmware_state *firmware = &cpu->private.firmware;

    /* Without PGE and PCIDE, loading CR3 leaves nothing of firmware's in the TLB. */
    WRITE_REGISTER(cr4, READ_REGISTER(cr4) & ~(CR4_PGE | CR4_PCIDE));
    write_msr(MSR_EFER, firmware->efer | EFER_NXE);
    /* RAM is write-back under both PATs, so no cache line changes its type. */
    write_msr(MSR_PAT, X86_PAT);
    load_root(cpu, tables->root.value, tables->format->levels == 5);
    WRITE_REGISTER(cr0, firmware->cr0 | CR0_WP);
    /* Only now: firmware's entries may all be marked as user pages. */
    WRITE_REGISTER(cr4, READ_REGISTER(cr4) | x86_features.cr4);
}

void world_restore_tables(struct cpu *cpu)
{
    const struct x86_firmware_state *firmware = &cpu->private.firmware;

    WRITE_REGISTER(cr4, READ_REGISTER(cr4) & ~CR4_SMEP_SMAP);
    WRITE_REGISTER(cr0, firmware->cr0);
    write_msr(MSR_PAT, firmware->pat);
    load_root(cpu, firmware->cr3, firmware->cr4 & CR4_LA57);
    write_msr(MSR_EFER, firmware->efer);
    WRITE_REGISTER(cr4, firmware->cr4);
}

unsigned mmu_tracked_usage(void)
{
    return PAGE_WAS_ACCESSED | PAGE_WAS_WRITTEN;
}

void mmu_await_usage(void)
{
    /* Orders the accesses, and so the walks for them, before the read of an entry. */
    __asm__ volatile("mfence" : : : "memory");
}

struct mmu_settings mmu_read_settings(void)
{
    return (struct mmu_settings){{
        {"CR0", READ_REGISTER(cr0) & (CR0_WP | CR0_CACHES_OFF)},
        {"CR3", READ_REGISTER(cr3)},
        {"CR4", READ_REGISTER(cr4) & (CR4_LA57 | CR4_SMEP_SMAP)},
        {"PAT", read_msr(MSR_PAT)},
    }};
}

void mmu_publish(void)
{
    /* Orders table stores before any later access, and so before the walk that it starts. */
    __asm__ volatile("mfence" : : : "memory");
}

void mmu_publish_code(vaddr_t start, uint64_t bytes)
{
    (void)start;
    (void)bytes;
    /* Serialises, which code that was written through another address needs before it runs. */
    x86_cpuid(0);
}

void mmu_write_empty_function(void *place)
{
    *(volatile uint8_t *)place = OPCODE_RETURN;
    mmu_publish_code(vaddr_of(place), 1);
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
