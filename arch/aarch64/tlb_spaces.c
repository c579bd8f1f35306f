/* ASIDs and the upper half. See arch/tlb.h. With E2H, TTBR1_EL1 names EL2's register. */
#include "arch/aarch64/registers.h"
#include "arch/aarch64/tlbi_operand.h"

#define LEAF_NOT_GLOBAL BIT(11)
#define MMFR0_WIDE_ASIDS 2

#define TCR_UPPER_FIELDS BITS(31, 16)
#define TCR_UPPER_SIZE_SHIFT 16
#define TCR_ASID_IN_UPPER BIT(22)
#define TCR_UPPER_WALKS_CACHED (UINT64_C(0x35) << 24)
#define TCR_UPPER_GRANULE_SHIFT 30
#define TCR_WIDE_ASIDS BIT(36)

#define INSTRUCTION_MOVE_TO_W0 0x52800000
#define INSTRUCTION_RETURN 0xd65f03c0

enum {
    SAVED_TCR,
    SAVED_TTBR1
};

struct tlb_features tlb_features(void)
{
    bool tags = arm_has_el0() && !erratum_is_present(ERRATUM_ASID_SWITCH);
    bool wide = bit_field(READ_REGISTER(id_aa64mmfr0_el1), 7, 4) == MMFR0_WIDE_ASIDS;

    return (struct tlb_features){
        .tag_name = "ASID",
        .tag_bits = tags ? 8U << wide : 0,
        .narrow_tag_bits = tags && wide ? 8 : 0,
        .has_upper_half = arm_has_el0(),
        .has_upper_root = arm_has_el0(),
        .local_bits = arm_has_el0() ? LEAF_NOT_GLOBAL : 0,
        .software_bits = BITS(58, 55),
    };
}

/* Each write applies before the next, so that a walk never pairs an ASID with another's tables. */
static void load_lower(uint64_t value)
{
    WRITE_OWN(ttbr0, value);
    BARRIER("isb");
}

static void load_upper(uint64_t value)
{
    if (arm_has_el0())
        WRITE_REGISTER(ttbr1_el1, value);
    BARRIER("isb");
}

static void load_control(uint64_t value)
{
    WRITE_OWN(tcr, value);
    BARRIER("isb");
}

void tlb_flush(void)
{
    /* Orders table stores before the invalidation, and that before what follows. */
    if (arm_has_el0())
        BARRIER("dsb ishst; tlbi vmalle1; dsb nsh; isb");
    else
        BARRIER("dsb ishst; tlbi alle2; dsb nsh; isb");
}

static uint64_t upper_fields(const struct tlb_setup *setup)
{
    unsigned shift = setup->format->page_shift;
    uint64_t granule = shift == 12 ? 2 : shift == 14 ? 1 : 3;

    return (uint64_t)(64 - setup->format->address_bits) << TCR_UPPER_SIZE_SHIFT |
           TCR_UPPER_WALKS_CACHED | granule << TCR_UPPER_GRANULE_SHIFT |
           (setup->tag_in_upper ? TCR_ASID_IN_UPPER : 0) |
           (setup->tag_bits == 16 ? TCR_WIDE_ASIDS : 0);
}

void tlb_enter(const struct tlb_setup *setup)
{
    struct cpu *cpu = cpu_self();

    cpu->tlb_saved[SAVED_TCR] = READ_OWN(tcr);
    cpu->tlb_saved[SAVED_TTBR1] = arm_has_el0() ? READ_REGISTER(ttbr1_el1) : 0;
    cpu->tlb_setup = setup;
    /* Completes the stores that emptied the root before it is walked. */
    BARRIER("dsb ishst");
    load_upper(setup->empty_root.value);
    if (arm_has_el0())
        load_control((cpu->tlb_saved[SAVED_TCR] & ~TCR_UPPER_FIELDS) | upper_fields(setup));
    /* A TLB may cache those fields. */
    tlb_flush();
}

void tlb_leave(void)
{
    struct cpu *cpu = cpu_self();
    const struct tlb_setup *setup = cpu->tlb_setup;

    if (!setup)
        return;
    load_lower(setup->world_root.value);
    load_upper(setup->empty_root.value);
    load_control(cpu->tlb_saved[SAVED_TCR]);
    load_upper(cpu->tlb_saved[SAVED_TTBR1]);
    tlb_flush();
    cpu->tlb_setup = NULL;
}

/* Only one register changes along with the ASID. The other maps nothing of the test's meanwhile. */
void tlb_switch(const struct tlb_space *space)
{
    const struct tlb_setup *setup = cpu_self()->tlb_setup;
    uint64_t asid = (uint64_t)space->tag << ARM_ASID_SHIFT;

    /* Completes the stores that built the tables before they are walked. */
    BARRIER("dsb ishst");
    if (!setup->tag_bits) {
        load_lower(setup->world_root.value);
        load_upper(setup->empty_root.value);
        tlb_flush();
    }
    if (setup->tag_in_upper) {
        load_lower(setup->world_root.value);
        load_upper(space->upper_root.value | asid);
        load_lower(space->root.value);
    } else {
        load_upper(setup->empty_root.value);
        load_lower(space->root.value | asid);
        load_upper(space->upper_root.value);
    }
}

void tlb_write_function(void *place, uint16_t value)
{
    volatile uint32_t *code = place;

    code[0] = INSTRUCTION_MOVE_TO_W0 | (uint32_t)value << 5;
    code[1] = INSTRUCTION_RETURN;
}
