/* The arm64 side of arch/sandbox.h. */
#include "arch/sandbox.h"

#include <string.h>

#include "arch/aarch64/registers.h"
#include "arch/common/world.h"
#include "arch/mmu.h"
#include "arch/rules/arm.h"

#define PARANGE_52_BITS 6

void arm_sandbox_enter(const struct arm_regime *inside, const struct arm_regime *world,
                       struct sandbox_step *first, struct sandbox_step *end, uintptr_t alias,
                       uint64_t pan);
extern const char arm_sandbox_vectors[];

static uint64_t read_features(void)
{
    uint64_t mmfr1 = READ_REGISTER(id_aa64mmfr1_el1);
    uint64_t mmfr2 = READ_REGISTER(s3_0_c0_c7_2);
    uint64_t found =
        (mmu_tracked_usage() & PAGE_WAS_ACCESSED ? ARM_HAS_HA : 0) |
        (mmu_tracked_usage() & PAGE_WAS_WRITTEN ? ARM_HAS_HD : 0) |
        (bit_field(mmfr1, 15, 12) ? ARM_HAS_HPD : 0) |
        (bit_field(READ_REGISTER(id_aa64isar0_el1), 23, 20) >= 2 ? ARM_HAS_LSE : 0) |
        (bit_field(READ_REGISTER(id_aa64mmfr0_el1), 3, 0) >= PARANGE_52_BITS ? ARM_HAS_LPA : 0);

    if (!arm_has_el0())
        return found;
    return found | ARM_HAS_EL0 | (bit_field(mmfr1, 23, 20) ? ARM_HAS_PAN : 0) |
           (bit_field(mmfr1, 23, 20) >= 3 ? ARM_HAS_EPAN : 0) |
           (bit_field(mmfr2, 7, 4) ? ARM_HAS_UAO : 0) |
           (bit_field(mmfr2, 63, 60) ? ARM_HAS_E0PD : 0);
}

void sandbox_describe(const struct paging_format *format, struct rules_cpu *cpu)
{
    *cpu = (struct rules_cpu){
        .model = &arm_rules,
        .page_shift = format->page_shift,
        .levels = format->levels,
        .top_leaf_level = format->top_leaf_level,
        .beyond_memory = -BIT(mmu_physical_bits()),
        .features = read_features(),
    };
}

void sandbox_write_target(void *place)
{
    static const uint32_t code[] = {0xaa2003e0, 0xd61f0060}; /* mvn x0, x0; br x3 */

    memcpy(place, code, sizeof(code));
    mmu_publish_code(vaddr_of(place), sizeof(code));
}

bool sandbox_run(const struct sandbox_registers *registers, vaddr_t user_accesses,
                 struct sandbox_step *steps, size_t count)
{
    const struct world_tables *tables = world_current_tables();
    struct arm_regime world = arm_world_regime(tables->format, tables->root);
    struct arm_regime inside = world;
    uint64_t daif = READ_REGISTER(daif);
    /* With E2H, this name reaches TTBR1_EL2. The world walks nothing from it. */
    uint64_t ttbr1 = arm_has_el0() ? READ_REGISTER(ttbr1_el1) : 0;

    inside.sctlr |= registers->sctlr;
    inside.tcr = registers->tcr;
    inside.ttbr0 = registers->ttbr0;
    inside.mair = registers->mair;

    /* An interrupt or an SError stays pending, for the world's vectors. */
    BARRIER("msr daifset, #0xf");
    WRITE_OWN(vbar, arm_sandbox_vectors);
    if (arm_has_el0())
        WRITE_REGISTER(ttbr1_el1, registers->ttbr1);
    arm_sandbox_enter(&inside, &world, steps, steps + count, user_accesses.value,
                      cpu_self()->private.has_pan ? PSTATE_PAN : 0);
    if (arm_has_el0())
        WRITE_REGISTER(ttbr1_el1, ttbr1);
    WRITE_OWN(vbar, arm_vectors);
    /* The world's vectors apply before anything is unmasked. */
    BARRIER("isb");
    WRITE_REGISTER(daif, daif);
    return true;
}
