/* The arm64 side of arch/mmu.h. */
#include "arch/mmu.h"

#include "arch/aarch64/models.h"
#include "arch/aarch64/registers.h"
#include "arch/common/world.h"
#include "arch/formats/aarch64.h"
#include "arch/user.h"

/* Beyond this many pages, dropping the whole TLB is cheaper. */
#define MAX_SINGLE_INVALIDATIONS 64

#define SCTLR_MMU BIT(0)
#define SCTLR_DATA_CACHE BIT(2)
#define SCTLR_STACK_ALIGNMENT BIT(3)
#define SCTLR_INSTRUCTION_CACHE BIT(12)
#define SCTLR_KEEP_PAN BIT(23) /* otherwise every exception sets it */
#define SCTLR_WORLD (SCTLR_MMU | SCTLR_DATA_CACHE | SCTLR_STACK_ALIGNMENT | SCTLR_INSTRUCTION_CACHE)

/* Walks are inner shareable and write-back, like the RAM that holds the tables. */
#define TCR_WALKS_CACHED (UINT64_C(0x35) << 8)
#define TCR_GRANULE_SHIFT 14
/* No walks from TTBR1, whose granule and size fields must still be legal. */
#define TCR_UPPER_HALF_OFF (BIT(23) | UINT64_C(2) << 30 | UINT64_C(16) << 16)

#define INSTRUCTION_RETURN 0xd65f03c0

#define PAR_FAILED BIT(0)
#define MAIR_WRITE_BACK 0xcc
#define MAIR_ALLOCATION_HINTS 0x33

#define PARANGE_48_BITS 5

/* The register layouts of a regime with EL0 (EL1, or EL2 with E2H), and of EL2 alone. */
struct layout {
    uint64_t sctlr_ones;
    uint64_t tcr_fixed;
    unsigned tcr_size_shift;
    unsigned tcr_tracking_shift; /* HA, with HD above it */
    uint64_t fp_allowed;
};

static const struct layout with_el0 = {0x30d00800, TCR_UPPER_HALF_OFF, 32, 39, BITS(21, 20)};
static const struct layout el2_alone = {0x30c50830, BIT(31) | BIT(23), 16, 21, 0x33ff};

static unsigned page_shift = 12;

struct arm_missing arm_granule_missing(const struct paging_format *format)
{
    uint64_t field = format->page_shift == 12 ? BITS(31, 28) : BITS(27, 24);

    return format->page_shift == 14 ? (struct arm_missing){BITS(23, 20), 0}
                                    : (struct arm_missing){field, field};
}

static bool has_granule(const struct paging_format *format)
{
    struct arm_missing missing = arm_granule_missing(format);

    return (READ_REGISTER(id_aa64mmfr0_el1) & missing.mask) != missing.value;
}

size_t mmu_formats(const struct paging_format *formats[MMU_MAX_FORMATS])
{
    size_t count = 0;

    for (size_t i = 0; i < paging_format_count; i++) {
        const struct paging_format *format = paging_formats[i];

        if (!!(format->supported & PAGE_USER) == arm_has_el0() && has_granule(format))
            formats[count++] = format;
    }
    return count;
}

const char *mmu_format_unavailable(const struct paging_format *format)
{
    (void)format;
    return NULL;
}

uint64_t mmu_largest_page_bytes(void)
{
    return UINT64_MAX;
}

static unsigned physical_range(void)
{
    return min_u64(bit_field(READ_REGISTER(id_aa64mmfr0_el1), 3, 0), PARANGE_48_BITS);
}

unsigned mmu_physical_bits(void)
{
    static const uint8_t bits[] = {32, 36, 40, 42, 44, 48};

    return bits[physical_range()];
}

uint64_t mmu_uniform_bytes(paddr_t address)
{
    (void)address;
    return UINT64_MAX;
}

/* HA, and HD too, as far as this CPU can keep accessed and dirty bits itself. */
static uint64_t tracking_bits(void)
{
    uint64_t level = bit_field(READ_REGISTER(id_aa64mmfr1_el1), 3, 0);

    if (arm_errata_of(READ_REGISTER(midr_el1)) & BIT(ERRATUM_DIRTY_UPDATE))
        return level != 0;
    return level >= 2 ? 3 : level;
}

unsigned mmu_tracked_usage(void)
{
    return (tracking_bits() & 1 ? PAGE_WAS_ACCESSED : 0) |
           (tracking_bits() & 2 ? PAGE_WAS_WRITTEN : 0);
}

void mmu_await_usage(void)
{
    /* Completes loads as well as stores, and with them the walker's updates. */
    BARRIER("dsb ish");
}

/* Of TCR, only the lower half's size, walks and granule: cores may differ in the rest. */
struct mmu_settings mmu_read_settings(void)
{
    return (struct mmu_settings){{
        {"SCTLR", READ_OWN(sctlr) & SCTLR_WORLD},
        {"TTBR0", READ_OWN(ttbr0)},
        {"TCR", READ_OWN(tcr) & BITS(15, 0)},
        {"MAIR", READ_OWN(mair)},
    }};
}

struct arm_regime arm_world_regime(const struct paging_format *format, paddr_t root)
{
    const struct layout *layout = arm_has_el0() ? &with_el0 : &el2_alone;
    unsigned shift = format->page_shift;
    uint64_t granule = shift == 12 ? 0 : shift == 16 ? 1 : 2;

    return (struct arm_regime){
        .sctlr =
            (layout->sctlr_ones | SCTLR_WORLD) & ~(user_access_is_prevented() ? SCTLR_KEEP_PAN : 0),
        .tcr = layout->tcr_fixed | (64 - format->address_bits) | TCR_WALKS_CACHED |
               granule << TCR_GRANULE_SHIFT | (uint64_t)physical_range() << layout->tcr_size_shift |
               tracking_bits() << layout->tcr_tracking_shift,
        .ttbr0 = root.value,
        .mair = ARM_MAIR,
        .fp_control = layout->fp_allowed,
        .hcr = HCR_RW | HCR_TGE | HCR_AMO | HCR_IMO | HCR_FMO | (arm_features.e2h ? HCR_E2H : 0),
    };
}

void world_load_tables(struct cpu *cpu, const struct world_tables *tables)
{
    struct arm_regime regime = arm_world_regime(tables->format, tables->root);

    if (cpu->index == 0)
        page_shift = tables->format->page_shift;
    arm_switch_regime(&regime);
}

void world_restore_tables(struct cpu *cpu)
{
    arm_switch_regime(&cpu->private.firmware.regime);
}

void mmu_publish(void)
{
    /* Completes the table stores for every walker, then refetches what follows. */
    BARRIER("dsb ishst; isb");
}

/* With E2H and TGE, the operations for EL1 act on Plumb's own regime at EL2. */
static void invalidate_page(uint64_t address)
{
    /* The operand counts 4 KiB units, whatever the granule. */
    uint64_t operand = address >> 12;

    if (arm_has_el0())
        __asm__ volatile("tlbi vaae1is, %0" : : "r"(operand) : "memory");
    else
        __asm__ volatile("tlbi vae2is, %0" : : "r"(operand) : "memory");
}

enum error mmu_invalidate_once(vaddr_t start, uint64_t bytes)
{
    /* Orders the stores that broke the entries before the invalidation. */
    BARRIER("dsb ishst");
    if (bytes >> page_shift <= MAX_SINGLE_INVALIDATIONS) {
        for (uint64_t offset = 0; offset < bytes; offset += BIT(page_shift))
            invalidate_page(start.value + offset);
    } else if (arm_has_el0()) {
        BARRIER("tlbi vmalle1is");
    } else {
        BARRIER("tlbi alle2is");
    }
    /* Waits until every CPU has dropped the entries and finished the accesses that used them. */
    BARRIER("dsb ish; isb");
    return OK;
}

enum error mmu_invalidate(vaddr_t start, uint64_t bytes)
{
    TRY(mmu_invalidate_once(start, bytes));
    if (erratum_is_present(ERRATUM_LATE_STORE) || erratum_is_present(ERRATUM_LATE_ACCESS)) {
        /* Any address will do: it is the second wait that completes the late accesses. */
        invalidate_page(0);
        BARRIER("dsb ish; isb");
    }
    return OK;
}

void mmu_write_empty_function(void *place)
{
    *(volatile uint32_t *)place = INSTRUCTION_RETURN;
    mmu_publish_code(vaddr_of(place), sizeof(uint32_t));
}

void mmu_publish_code(vaddr_t start, uint64_t bytes)
{
    mmu_flush_cache(start, bytes);
    /* Invalidates the whole cache, which may be virtually indexed; then waits, and refetches. */
    BARRIER("ic ialluis; dsb ish; isb");
}

void mmu_flush_cache(vaddr_t start, uint64_t bytes)
{
    uint64_t line = UINT64_C(4) << bit_field(READ_REGISTER(ctr_el0), 19, 16);

    for (uint64_t at = align_down(start.value, line); at < start.value + bytes; at += line)
        __asm__ volatile("dc civac, %0" : : "r"(at) : "memory");
    /* Completes the maintenance, at the point of coherency, before later accesses. */
    BARRIER("dsb sy");
}

static uint64_t read_par(void)
{
    uint64_t par;

    if (!erratum_is_present(ERRATUM_PAR_DEADLOCK))
        return READ_REGISTER(par_el1);
    /* Keeps Device loads on either side away from the read. */
    __asm__ volatile("dmb sy; mrs %0, par_el1; dmb sy" : "=r"(par) : : "memory");
    return par;
}

enum error mmu_translate(vaddr_t address, paddr_t *result, enum page_type *type)
{
    uint64_t daif = READ_REGISTER(daif);

    /* Masks urgent interrupts too, as any handler could overwrite PAR_EL1. */
    BARRIER("msr daifset, #2");
    if (arm_has_el0())
        __asm__ volatile("at s1e1r, %0" : : "r"(address.value) : "memory");
    else
        __asm__ volatile("at s1e2r, %0" : : "r"(address.value) : "memory");
    /* Orders the translation before the read of its result. */
    BARRIER("isb");
    uint64_t par = read_par();
    WRITE_REGISTER(daif, daif);

    if (par & PAR_FAILED)
        return ERR_UNMAPPED;
    *result = paddr((par & BITS(47, 12)) | (address.value & BITS(11, 0)));

    /* PAR may report the attributes that the CPU applied, which can drop allocation hints. */
    uint64_t applied = par >> 56;
    if ((applied & MAIR_WRITE_BACK) == MAIR_WRITE_BACK)
        applied |= MAIR_ALLOCATION_HINTS;
    for (*type = PAGE_RAM; *type <= PAGE_STRICT; (*type)++) {
        if (bit_field(ARM_MAIR, 8 * *type + 7, 8 * *type) == applied)
            return OK;
    }
    return ERR_MALFORMED;
}
