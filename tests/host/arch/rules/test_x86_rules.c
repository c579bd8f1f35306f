/* The x86-64 model against the SDM's "Paging" chapter, with entries and codes as plain numbers. */
#include "arch/rules/x86.h"
#include "tests/host/expect.h"

#define ALLOWED (-1)
#define OPEN 0x1007 /* present, writable, user */
#define XD BIT(63)
#define KEY(n) ((uint64_t)(n) << 59)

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
    cpu = (struct rules_cpu){&x86_rules, 12, 4, 2, .beyond_memory = BITS(51, 40)};
    registers = (struct sandbox_registers){.cr0 = 0x10000, .efer = 0x800};
    walk = (struct rules_walk){.entries = {OPEN, OPEN, OPEN, OPEN, OPEN}};
    return 0;
}

FIXTURE(.setup = start);

/* The error code, or ALLOWED. */
static int outcome(uint32_t access)
{
    walk.access = access;
    x86_rules_predict(&cpu, &registers, &walk, &verdict);
    return verdict.refusal ? (int)(verdict.code & 0xffff) : ALLOWED;
}

static int outcome_with(unsigned level, uint64_t entry, uint32_t access)
{
    uint64_t before = walk.entries[level];

    walk.entries[level] = entry;

    int code = outcome(access);
    walk.entries[level] = before;
    return code;
}

CASE(every_level_can_withhold_every_right)
{
    cpu.levels = 5;
    for (unsigned level = 0; level < 5; level++) {
        assert_int_equal(outcome_with(level, 0x1006, USER | WRITE), 0x06);
        assert_int_equal(outcome_with(level, 0x1005, USER | WRITE), 0x07);
        assert_int_equal(outcome_with(level, 0x1005, USER | READ), ALLOWED);
        assert_int_equal(outcome_with(level, 0x1003, READ), ALLOWED);
        assert_int_equal(outcome_with(level, 0x1003, USER | READ), 0x05);
        assert_int_equal(verdict.level, level);
        assert_int_equal(outcome_with(level, OPEN | XD, FETCH), 0x11);
        assert_int_equal(outcome_with(level, OPEN | XD, WRITE), ALLOWED);
    }
}

CASE(without_wp_only_the_supervisor_writes_anywhere)
{
    assert_int_equal(outcome_with(1, 0x1005, WRITE), 0x03);
    registers.cr0 = 0;
    assert_int_equal(outcome_with(1, 0x1005, WRITE), ALLOWED);
    assert_int_equal(outcome_with(1, 0x1005, USER | WRITE), 0x07);
}

CASE(reserved_bits_count_only_in_present_entries_that_the_walk_reaches)
{
    assert_int_equal(outcome_with(2, OPEN | BIT(40), READ), 0x09);
    assert_int_equal(outcome_with(2, OPEN | BIT(39) | BIT(52), READ), ALLOWED);
    assert_int_equal(outcome_with(2, BIT(51), READ), 0x00);
    assert_int_equal(outcome_with(3, 0x87, READ), 0x09);
    assert_int_equal(outcome_with(1, 0x100087, READ), 0x09);
    assert_int_equal(outcome_with(1, 0x201087, READ), ALLOWED);
    assert_int_equal(outcome_with(2, 0x200087, READ), 0x09);
    assert_int_equal(outcome_with(0, 0x2087, READ), ALLOWED);
    walk.entries[0] |= BIT(45);
    assert_int_equal(outcome_with(3, 0x1003, USER | READ), 0x0d);
    assert_int_equal(outcome_with(1, 0x87, READ), ALLOWED);
}

CASE(without_nxe_bit_63_is_reserved_and_only_smep_reports_a_fetch)
{
    registers.efer = 0;
    assert_int_equal(outcome_with(0, OPEN | XD, FETCH), 0x09);
    registers.cr4 = 0x100000;
    assert_int_equal(outcome_with(0, 0, FETCH), 0x10);
}

CASE(smep_and_smap_guard_pages_that_are_user_pages_at_every_level)
{
    registers.cr4 = 0x300000;
    assert_int_equal(outcome(FETCH | SANDBOX_AC), 0x11);
    assert_int_equal(outcome(READ), 0x01);
    assert_int_equal(outcome(WRITE | SANDBOX_AC), ALLOWED);
    assert_int_equal(outcome(USER | FETCH), ALLOWED);
    assert_int_equal(outcome_with(3, 0x1003, FETCH), ALLOWED);
    assert_int_equal(outcome_with(3, 0x1003, READ), ALLOWED);
}

CASE(keys_bind_data_accesses_through_the_register_of_the_pages_mode)
{
    registers.pkru = 0x90; /* key 2: no access; key 3: no write */
    assert_int_equal(outcome_with(0, OPEN | KEY(2), READ), ALLOWED);
    registers.cr4 = 0x400000;
    assert_int_equal(outcome_with(0, OPEN | KEY(2), READ), 0x21);
    assert_int_equal(outcome_with(0, OPEN | KEY(2), USER | FETCH), ALLOWED);
    assert_int_equal(outcome_with(1, OPEN | KEY(2), READ), ALLOWED);
    assert_int_equal(outcome_with(0, 0x1003 | KEY(2), READ), ALLOWED);
    assert_int_equal(outcome_with(0, OPEN | KEY(3), WRITE), 0x23);
    registers.cr0 = 0;
    assert_int_equal(outcome_with(0, OPEN | KEY(3), WRITE), ALLOWED);
    assert_int_equal(outcome_with(0, OPEN | KEY(3), USER | WRITE), 0x27);
    registers.cr4 = 0x1000000;
    registers.pkrs = 0x10;
    assert_int_equal(outcome_with(0, 0x1003 | KEY(2), READ), 0x21);
    assert_int_equal(outcome_with(0, OPEN | KEY(2), READ), ALLOWED);
}

CASE(success_sets_accessed_everywhere_and_only_a_write_sets_dirty)
{
    assert_int_equal(outcome(FETCH), ALLOWED);
    assert_int_equal(verdict.tables_set, 0x20);
    assert_int_equal(verdict.leaf_flips, 0x20);
    assert_int_equal(outcome(SANDBOX_SWAP), ALLOWED);
    assert_int_equal(verdict.leaf_flips, 0x60);
    assert_int_equal(outcome_with(0, 0x1005, WRITE), 0x03);
    assert_int_equal(verdict.leaf_flips | verdict.tables_set, 0);
    assert_int_equal(verdict.leaf_may_set, 0x20);
}

CASE(an_address_that_is_not_canonical_is_a_general_protection_fault)
{
    walk.address = BIT(47);
    assert_int_equal(outcome(USER | WRITE), 0);
    assert_int_equal(verdict.code >> 32, 13);
    cpu.levels = 5;
    assert_int_equal(outcome(USER | WRITE), ALLOWED);
    walk.address = BITS(63, 56);
    assert_int_equal(outcome(READ), ALLOWED);
}
