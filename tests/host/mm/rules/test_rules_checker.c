/* The checker on a made-up x86-64 MMU, which follows the model but for one planted fault. */
#include <stdlib.h>

#include "arch/mmu.h"
#include "arch/rules/arm.h"
#include "arch/rules/x86.h"
#include "mm/rules/checker.h"
#include "tests/host/expect.h"

#define ADDRESS BITS(47, 12)

static enum {
    NO_FAULT,
    USER_BIT_IGNORED,
    IGNORED_BIT_FAULTS,
    PAT_BIT_LEAKS,
    REFUSED_WRITE_LANDS,
    TABLE_NOT_ACCESSED,
    READ_DIRTIES,
    LOSES_ONE_WRITE,
    MISDESCRIBES,
    INTERRUPTED,
    PKRU_IGNORES_LEAF_USER_BIT,
} planted;

static const struct rules_cpu cpu = {&x86_rules, 12, 4, 2, .features = X86_RULES_SMAP};
static void *blocks[64];
static size_t block_count;
static unsigned events;
static uint64_t target;

const char sandbox_accesses[1];

void sandbox_write_target(void *place)
{
    target = (uintptr_t)place;
}

void mmu_flush_cache(vaddr_t start, uint64_t bytes)
{
    (void)start;
    (void)bytes;
}

/* Finds the entries, as far as they are present. Returns the level of the last. */
static unsigned find_entries(uint64_t root, struct rules_walk *walk, uint64_t **places)
{
    uint64_t entry = root;

    for (unsigned level = cpu.levels - 1;; level--) {
        places[level] = (uint64_t *)(entry & ADDRESS) + (walk->address >> (12 + 9 * level) & 511);
        entry = walk->entries[level] = *places[level];
        if (!level || !(entry & PTE_PRESENT) || entry & PTE_PAGE_SIZE)
            return level;
    }
}

static void move_data(struct sandbox_step *step, uint64_t *cell)
{
    unsigned kind = step->access & SANDBOX_KIND;
    uint64_t old = *cell;

    if ((kind == SANDBOX_WRITE || kind == SANDBOX_SWAP) &&
        (planted != LOSES_ONE_WRITE || step->value == old || ++events != 100))
        *cell = step->value;
    if (kind != SANDBOX_WRITE)
        step->value = kind == SANDBOX_FETCH && (uintptr_t)cell == target ? ~step->value : old;
}

static void run_step(const struct sandbox_registers *registers, struct sandbox_step *step)
{
    struct rules_walk walk = {.address = step->address, .access = step->access};
    struct rules_verdict verdict;
    uint64_t *places[PAGING_MAX_LEVELS];
    unsigned level = find_entries(registers->cr3, &walk, places);
    uint64_t leaf = walk.entries[level];
    uint64_t offset = BIT(12 + 9 * level) - 1;
    uint64_t leak = planted == PAT_BIT_LEAKS && level == 1 ? leaf & BIT(12) : 0;
    uint64_t *cell = (uint64_t *)((leaf & ADDRESS & ~offset) | (step->address & offset) | leak);

    if (planted == USER_BIT_IGNORED)
        walk.entries[3] |= PTE_USER;
    if (planted == IGNORED_BIT_FAULTS && level < 2 && walk.entries[2] & BIT(57) &&
        step->access & SANDBOX_USER)
        walk.entries[2] = 0;
    if (planted == PKRU_IGNORES_LEAF_USER_BIT && registers->cr4 & X86_RULES_PKE)
        walk.entries[level] |= PTE_USER;
    x86_rules_predict(&cpu, registers, &walk, &verdict);
    step->end = verdict.refusal ? SANDBOX_FAULTED : SANDBOX_DONE;
    step->code = verdict.code & ~(planted == MISDESCRIBES ? PF_USER : 0);
    step->fault_address = step->address & ~(planted == MISDESCRIBES ? BIT(63) : 0);
    if (planted == REFUSED_WRITE_LANDS && verdict.refusal && (verdict.code & 0xf) == 7)
        *cell = step->value;
    if (verdict.refusal)
        return;
    move_data(step, cell);
    *places[level] = (leaf ^ verdict.leaf_flips) | (planted == READ_DIRTIES ? PTE_DIRTY : 0);
    while (++level < cpu.levels)
        *places[level] |= planted == TABLE_NOT_ACCESSED && level == 2 ? 0 : verdict.tables_set;
}

bool sandbox_run(const struct sandbox_registers *registers, vaddr_t user_accesses,
                 struct sandbox_step *steps, size_t count)
{
    bool whole = planted != INTERRUPTED || ++events % 2 == 0;

    (void)user_accesses;
    /* Such an MMU would now refuse the sandbox its stack, and reset the machine. */
    assert_false(planted == PKRU_IGNORES_LEAF_USER_BIT && registers->pkru & 3);
    for (size_t i = 0; i < (whole ? count : count / 2); i++)
        run_step(registers, &steps[i]);
    return whole;
}

static void *allocate(uint64_t bytes, uint64_t alignment)
{
    void **block = &blocks[block_count++];

    assert_true(block_count < COUNT_OF(blocks));
    assert_int_equal(posix_memalign(block, max_u64(alignment, 64), bytes), 0);
    return memset(*block, 0, bytes);
}

static bool is_plain_ram(struct phys_range range)
{
    return range.bytes < GIB;
}

static int finish(void **state)
{
    (void)state;
    while (block_count)
        free(blocks[--block_count]);
    events = 0;
    return 0;
}

FIXTURE(.teardown = finish);

static struct checker *check(unsigned fault)
{
    struct rig_host host = {.allocate = allocate, .is_plain_ram = is_plain_ram};
    struct checker *checker = checker_create(&cpu, &host, RULES_CORE, 1);

    planted = fault;
    if (sweep_samples(&checker->sweep, 40, SWEEP_GROUP_CASES))
        sweep_singles(&checker->sweep);
    checker_flush(checker);
    return checker;
}

static const char *cause_of(unsigned fault)
{
    const struct checker *checker = check(fault);

    assert_true(checker->failed);
    return checker->failure.cause.text;
}

CASE(a_right_mmu_passes_even_if_every_batch_is_interrupted_once)
{
    const struct checker *checker = check(INTERRUPTED);

    assert_string_equal(checker->failure.cause.text, "");
    assert_int_equal(checker->warning_count, 0);
    assert_in_range(checker->refused, checker->cases / 4, checker->cases * 3 / 4);
}

CASE(a_wrongly_allowed_access_names_the_entry)
{
    struct rig_host host = {.allocate = allocate, .is_plain_ram = is_plain_ram};
    struct checker *checker = checker_create(&cpu, &host, RULES_CORE, 1);

    planted = USER_BIT_IGNORED;
    assert_false(sweep_singles(&checker->sweep));
    assert_string_equal(checker->failure.cause.text,
                        "a user read succeeded although the level 4 entry forbids user access "
                        "(4 KiB page, U/S clear at level 4)");
}

CASE(pkru_on_a_supervisor_page_is_named_before_it_can_crash_the_sandbox)
{
    struct rig_host host = {.allocate = allocate, .is_plain_ram = is_plain_ram};
    struct rules_cpu with_keys = cpu;

    with_keys.features |= X86_RULES_PKE;
    planted = PKRU_IGNORES_LEAF_USER_BIT;

    struct checker *checker = checker_create(&with_keys, &host, RULES_CORE, 1);
    assert_false(sweep_samples(&checker->sweep, 40, SWEEP_GROUP_CASES));
    assert_contains(checker->failure.cause.text, "a privileged read faulted");
    assert_contains(checker->failure.cause.text, "CR4.PKE, U/S clear at level 1, protection key");
}

CASE(a_wrongly_refused_sample_shrinks_to_the_factors_that_matter)
{
    assert_string_equal(cause_of(IGNORED_BIT_FAULTS),
                        "a user read faulted (vector and error code 0xe00000004) although the "
                        "entries and controls allow it (4 KiB page, ignored bit 57 at level 3)");
}

CASE(a_pat_bit_in_the_address_misses_the_frame)
{
    const char *cause = cause_of(PAT_BIT_LEAKS);

    assert_contains(cause, "a privileged read did not reach its frame");
    assert_contains(cause, "(2 MiB page, memory-type bits 0x1");
}

CASE(a_refused_write_must_change_nothing)
{
    assert_contains(cause_of(REFUSED_WRITE_LANDS), " faulted, yet its frame changed");
}

CASE(an_accessed_bit_must_be_set_at_each_level)
{
    assert_contains(cause_of(TABLE_NOT_ACCESSED),
                    "read did not update the accessed bit of the level 3 entry");
}

CASE(a_read_must_not_dirty_the_page)
{
    assert_contains(cause_of(READ_DIRTIES),
                    "read wrongly changed the dirty state of the level 1 entry");
}

CASE(a_failure_that_does_not_repeat_still_counts)
{
    const char *cause = cause_of(LOSES_ONE_WRITE);

    assert_contains(cause, "left the wrong data in its frame");
    assert_contains(cause, "did not happen again");
}

CASE(arm64_swaps_only_where_atomics_are_promised)
{
    const struct rules_cpu arm = {&arm_rules, 12, 4, 2, .features = ARM_HAS_EL0 | ARM_HAS_LSE};
    struct rig_host host = {.allocate = allocate, .is_plain_ram = is_plain_ram};
    struct rig *rig = rig_create(&arm, &host);

    for (unsigned index = 0; index < 8; index++) {
        bool has_both_hints = (uint8_t)(ARM_RULES_MAIR >> 8 * index) == 0xff;

        assert_true(rig_add(rig, &(struct rules_case){{0, SANDBOX_SWAP, index << 2}}));
        assert_int_equal(rig->trials[index].step->access,
                         has_both_hints ? SANDBOX_SWAP : SANDBOX_WRITE);
    }
}

CASE(each_misdescribed_field_is_one_warning)
{
    const struct checker *checker = check(MISDESCRIBES);

    assert_false(checker->failed);
    assert_int_equal(checker->warning_count, 2);

    size_t user = strcmp(checker->warnings[0].field->kind, "fault-user-bit") != 0;
    assert_contains(checker->warnings[user].text.cause.text, "reported the wrong user bit");
    assert_string_equal(checker->warnings[!user].field->kind, "fault-address");
    assert_contains(checker->warnings[!user].text.cause.text, "upper half");
}
