/* The arm64 model against the Arm ARM's VMSA chapter, with entries and codes as plain numbers. */
#include "arch/rules/arm.h"
#include "tests/host/expect.h"

#define ALLOWED (-1)
#define TABLE 0x1003
#define PAGE 0x1403 /* with AF */
#define BLOCK 0x401
#define AP(n) ((n) << 6)
#define TCR_48_BITS 0x500100010 /* both inputs, and the output */
#define HA_HD BITS(40, 39)

enum {
    READ = SANDBOX_READ,
    WRITE = SANDBOX_WRITE,
    FETCH = SANDBOX_FETCH,
    USER = SANDBOX_USER,
};

static struct rules_cpu cpu;
static struct sandbox_registers registers;
static struct rules_walk walk;
static struct rules_verdict verdict;

static int start(void **state)
{
    (void)state;
    cpu = (struct rules_cpu){&arm_rules, 12, 4, 2, .features = ARM_HAS_EL0};
    registers = (struct sandbox_registers){.tcr = TCR_48_BITS, .mair = ARM_RULES_MAIR};
    walk = (struct rules_walk){.entries = {PAGE, TABLE, TABLE, TABLE}};
    return 0;
}

FIXTURE(.setup = start);

/* The fault status code, or ALLOWED, with this entry at the manual's level. */
static int outcome(unsigned level, uint64_t entry, uint32_t access)
{
    struct rules_walk changed = walk;

    changed.entries[3 - level] = entry;
    changed.access = access;
    arm_rules_predict(&cpu, &registers, &changed, &verdict);
    return verdict.refusal ? (int)(verdict.code & 0x3f) : ALLOWED;
}

/* As "rwx rwx", privileged first. */
static const char *rights(unsigned level, uint64_t entry)
{
    static char text[8] = "--- ---";

    for (unsigned kind = READ; kind <= FETCH; kind++) {
        text[kind] = outcome(level, entry, kind) == ALLOWED ? "rwx"[kind] : '-';
        text[4 + kind] = outcome(level, entry, kind | USER) == ALLOWED ? "rwx"[kind] : '-';
    }
    return text;
}

CASE(the_leaf_gives_the_rights_of_the_manuals_table)
{
    assert_string_equal(rights(3, PAGE | AP(0)), "rwx --x");
    assert_string_equal(rights(3, PAGE | AP(1)), "rw- rwx");
    assert_string_equal(rights(3, PAGE | AP(2)), "r-x --x");
    assert_string_equal(rights(3, PAGE | AP(3)), "r-x r-x");
    assert_string_equal(rights(3, PAGE | AP(3) | BIT(53)), "r-- r-x");
    assert_string_equal(rights(3, PAGE | AP(3) | BIT(54)), "r-x r--");
    registers.sctlr = BIT(19);
    assert_string_equal(rights(3, PAGE | AP(0)), "rw- --x");
    assert_string_equal(rights(3, PAGE | AP(1)), "rw- rw-");
    assert_string_equal(rights(3, PAGE | AP(3)), "r-x r-x");
}

CASE(table_entries_take_rights_away_unless_that_half_has_hpd)
{
    walk.entries[0] |= AP(1);
    for (unsigned level = 0; level < 3; level++) {
        assert_string_equal(rights(level, TABLE | BIT(62)), "r-x r-x");
        assert_string_equal(rights(level, TABLE | BIT(61)), "rwx --x");
        assert_string_equal(rights(level, TABLE | BIT(60)), "rw- rw-");
        assert_string_equal(rights(level, TABLE | BIT(62) | BIT(59)), "r-- r-x");
        assert_int_equal(outcome(level, TABLE | BIT(62), WRITE), 0x0f);
        assert_int_equal(verdict.level, 3 - level);
    }
    registers.tcr |= BIT(42);
    assert_string_equal(rights(1, TABLE | BITS(62, 59)), "r-- ---");
    walk.address = BITS(63, 48);
    assert_string_equal(rights(1, TABLE | BITS(62, 59)), "rw- rwx");
}

CASE(the_syndrome_gives_the_class_and_the_direction)
{
    outcome(3, 0, WRITE);
    assert_int_equal(verdict.code, 0x96000047);
    outcome(2, 0, USER | READ);
    assert_int_equal(verdict.code, 0x92000006);
    outcome(1, 0, FETCH);
    assert_int_equal(verdict.code, 0x86000005);
    outcome(3, PAGE | BIT(54), USER | FETCH);
    assert_int_equal(verdict.code, 0x8200000f);
    outcome(3, PAGE, SANDBOX_READ_AS_USER);
    assert_int_equal(verdict.code, 0x9600000f);
}

CASE(pan_binds_privileged_data_accesses_alone)
{
    uint32_t ldtr = SANDBOX_READ_AS_USER | SANDBOX_PAN;

    assert_int_equal(outcome(3, PAGE | AP(3), READ | SANDBOX_PAN), 0x0f);
    assert_int_equal(outcome(3, PAGE | AP(3), FETCH | SANDBOX_PAN), ALLOWED);
    assert_int_equal(outcome(3, PAGE | AP(3), SANDBOX_TRANSLATE | SANDBOX_PAN), ALLOWED);
    assert_int_equal(outcome(3, PAGE | AP(3), ldtr), ALLOWED);
    assert_int_equal(outcome(3, PAGE | AP(3), ldtr | SANDBOX_UAO), 0x0f);
    assert_int_equal(outcome(3, PAGE, ldtr | SANDBOX_UAO), ALLOWED);
    registers.sctlr = BIT(57);
    assert_int_equal(outcome(3, PAGE, READ | SANDBOX_PAN), 0x0f);
    assert_int_equal(outcome(3, PAGE | BIT(54), READ | SANDBOX_PAN), ALLOWED);
    assert_int_equal(outcome(3, PAGE, READ), ALLOWED);
}

CASE(each_granule_has_blocks_at_its_own_levels)
{
    assert_int_equal(outcome(0, BLOCK, READ), 0x04);
    assert_int_equal(outcome(1, BLOCK, READ), ALLOWED);
    assert_int_equal(outcome(3, BLOCK, READ), 0x07);
    cpu.page_shift = 14;
    assert_int_equal(outcome(1, BLOCK, READ), 0x05);
    assert_int_equal(outcome(2, BLOCK, READ), ALLOWED);
    cpu.page_shift = 16;
    assert_int_equal(outcome(0, 0, READ), ALLOWED);
    assert_int_equal(outcome(1, BLOCK, READ), 0x05);
    cpu.features |= ARM_HAS_LPA;
    assert_int_equal(outcome(1, BLOCK, READ), ALLOWED);
}

CASE(faults_come_in_the_order_translation_size_flag_permission)
{
    registers.tcr = 0x200100010; /* 40 bits of output */
    assert_int_equal(outcome(2, BIT(40) | AP(2), WRITE), 0x06);
    assert_int_equal(outcome(2, BIT(40) | AP(2) | 1, WRITE), 0x02);
    assert_int_equal(outcome(2, BIT(39) | AP(2) | 1, WRITE), 0x0a);
    assert_int_equal(outcome(2, BIT(39) | AP(2) | BLOCK, WRITE), 0x0e);
    assert_int_equal(outcome(1, BIT(47) | TABLE, READ), 0x01);
    registers.ttbr0 = BIT(40);
    assert_int_equal(outcome(3, PAGE, READ), 0x00);
}

CASE(hardware_sets_the_flag_with_ha_and_cleans_ap2_with_hd_too)
{
    uint64_t clean = PAGE | AP(2) | BIT(51);

    registers.tcr = TCR_48_BITS | BIT(40);
    assert_int_equal(outcome(3, clean, WRITE), 0x0f);
    assert_int_equal(verdict.leaf_may_set, 0);
    registers.tcr = TCR_48_BITS | HA_HD;
    assert_int_equal(outcome(3, clean & ~BIT(10), READ), ALLOWED);
    assert_int_equal(verdict.leaf_flips, 0x400);
    assert_int_equal(outcome(3, clean, WRITE), ALLOWED);
    assert_int_equal(verdict.leaf_flips, 0x80);
    assert_string_equal(rights(3, clean | AP(1)), "rw- rwx");
    walk.entries[2] |= BIT(62);
    assert_int_equal(outcome(3, clean, WRITE), 0x0f);
    assert_int_equal(verdict.leaf_flips, 0);
}

CASE(the_gap_and_a_closed_half_fault_at_level_0)
{
    walk.address = BIT(56);
    assert_int_equal(outcome(3, PAGE, READ), 0x04);
    registers.tcr |= BIT(37);
    assert_int_equal(outcome(3, PAGE, READ), ALLOWED);
    walk.address = BITS(63, 48);
    registers.tcr |= BIT(56);
    assert_string_equal(rights(3, PAGE | AP(3)), "r-x ---");
    registers.tcr |= BIT(23);
    assert_int_equal(outcome(3, PAGE, READ), 0x04);
}

CASE(el2_alone_has_one_execute_bit_and_its_own_tcr)
{
    cpu.features = 0;
    registers.tcr = 0x50010;
    assert_int_equal(outcome(3, PAGE | AP(1), FETCH), ALLOWED);
    assert_int_equal(outcome(3, PAGE | AP(1) | BIT(54), FETCH), 0x0f);
    assert_int_equal(outcome(2, TABLE | BIT(60), FETCH), 0x0f);
    registers.tcr |= BIT(24);
    assert_int_equal(outcome(2, TABLE | BIT(60), FETCH), ALLOWED);
    walk.address = BITS(63, 48);
    assert_int_equal(outcome(3, PAGE, READ), 0x04);
}

static bool is_wrong_type(unsigned index, uint64_t attribute)
{
    struct sandbox_step step = {.value = attribute << 56, .access = SANDBOX_TRANSLATE};

    assert_int_equal(outcome(3, PAGE | index << 2, SANDBOX_TRANSLATE), ALLOWED);
    arm_rules_interpret(&verdict, &step);
    return (step.code ^ verdict.code) & verdict.code_mask;
}

CASE(par_may_drop_hints_but_not_give_another_index)
{
    assert_false(is_wrong_type(5, 0xec));
    assert_false(is_wrong_type(5, 0xff));
    assert_true(is_wrong_type(5, 0xcd));
    assert_true(is_wrong_type(5, 0x00));
    assert_true(is_wrong_type(7, 0xff));
}

CASE(an_external_abort_is_no_refusal)
{
    struct sandbox_step step = {.end = SANDBOX_FAULTED, .code = 0x96000010};

    outcome(3, 0, READ);
    arm_rules_interpret(&verdict, &step);
    assert_int_equal(step.end, SANDBOX_ASTRAY);
}
