/* What a case can vary on x86-64, and the registers and entries that it comes to. */
#include "arch/rules/x86.h"

/* The controls are flips of the registers' own bits, and this field. */
#define KEY_ROTATION BITS(1, 0)
#define CR4_CONTROLS (X86_RULES_SMEP | X86_RULES_SMAP | X86_RULES_PKE | X86_RULES_PKS)

#define PTE_PWT_PCD BITS(4, 3)
#define PTE_SMALL_PAT BIT(7)
#define PTE_GLOBAL BIT(8)
#define PTE_LARGE_PAT BIT(12)
#define PTE_BELOW_ADDRESS BITS(29, 13)
#define PTE_IGNORED (BITS(11, 9) | BITS(58, 52))
#define PTE_KEY BITS(62, 59)

/* Entries 3 and 7 are UC. The rest are write-back, like every other mapping of the same RAM. */
#define PAT UINT64_C(0x0006060600060606)

#define ADD(...) rules_add_factor(factors, (struct rules_factor){__VA_ARGS__})

static void list_controls(const struct rules_cpu *cpu, struct rules_factors *factors)
{
    enum rules_word word = RULES_CONTROLS;
    bool has_keys = cpu->features & (X86_RULES_PKE | X86_RULES_PKS);

    ADD("CR0.WP clear", word, X86_RULES_WP, .flags = FACTOR_RIGHTS);
    ADD("EFER.NXE clear", word, X86_RULES_NXE, .flags = FACTOR_RIGHTS);
    ADD("CR4.SMEP", word, cpu->features & X86_RULES_SMEP, .flags = FACTOR_RIGHTS);
    ADD("CR4.SMAP", word, cpu->features & X86_RULES_SMAP, .flags = FACTOR_RIGHTS);
    ADD("CR4.PKE", word, cpu->features & X86_RULES_PKE, .flags = FACTOR_RIGHTS);
    ADD("CR4.PKS", word, cpu->features & X86_RULES_PKS, .flags = FACTOR_RIGHTS);
    ADD("key rights rotated by", word, has_keys ? KEY_ROTATION : 0, .flags = 0);
}

static void list_accesses(const struct rules_cpu *cpu, struct rules_factors *factors)
{
    enum rules_word word = RULES_ACCESS;
    unsigned basic = FACTOR_BASIC | FACTOR_RIGHTS;

    ADD(NULL, word, SANDBOX_KIND, .flags = basic, .most = SANDBOX_SWAP);
    ADD(NULL, word, SANDBOX_USER, .flags = basic);
    ADD(NULL, word, RULES_LEVEL, .flags = basic, .most = cpu->top_leaf_level);
    ADD("upper half", word, RULES_UPPER_HALF, .flags = basic);
    ADD("RFLAGS.AC", word, SANDBOX_AC, .flags = FACTOR_RIGHTS);
    ADD(NULL, word, RULES_WARM, .flags = FACTOR_RIGHTS);
    ADD("flipped address bit", word, BITS(63, 12 + 9 * cpu->levels), .flags = FACTOR_EACH_BIT);
}

static void list_entry(const struct rules_cpu *cpu, unsigned level, struct rules_factors *factors)
{
    enum rules_word word = RULES_LEAF + level;

    ADD("P clear", word, PTE_PRESENT, .flags = 0);
    ADD("R/W clear", word, PTE_WRITE, .flags = FACTOR_RIGHTS);
    ADD("U/S clear", word, PTE_USER, .flags = FACTOR_RIGHTS);
    ADD("XD", word, PTE_NO_EXECUTE, .flags = FACTOR_RIGHTS);
    ADD("A clear", word, PTE_ACCESSED, .flags = level ? 0 : FACTOR_RIGHTS);
    ADD("address bit", word, cpu->beyond_memory, .flags = FACTOR_EACH_BIT, .part = RULES_WIDTH);
    if (level == 0) {
        ADD("D clear", word, PTE_DIRTY, .flags = FACTOR_RIGHTS);
        ADD("protection key", word, PTE_KEY, .flags = FACTOR_RIGHTS);
        ADD("memory-type bits", word, PTE_PWT_PCD | PTE_SMALL_PAT | PTE_LARGE_PAT, .flags = 0);
        ADD("reserved bit", word, PTE_BELOW_ADDRESS, .flags = FACTOR_EACH_BIT);
        ADD("ignored bit", word, PTE_IGNORED | PTE_GLOBAL, .flags = FACTOR_EACH_BIT);
        return;
    }
    /* Never both, which is UC: the walker would read the next table past the cache. */
    ADD("memory-type bit", word, PTE_PWT_PCD, .flags = FACTOR_EACH_BIT);
    /* Above the page directory, bit 8 is ignored by Intel and may be reserved by AMD. */
    ADD("ignored bit", word, PTE_IGNORED | PTE_KEY | PTE_DIRTY | (level == 1 ? PTE_GLOBAL : 0),
        .flags = FACTOR_EACH_BIT);
    ADD("PS", word, level > 2 ? PTE_PAGE_SIZE : 0, .part = RULES_OVERSIZED);
}

static void list_factors(const struct rules_cpu *cpu, struct rules_factors *factors)
{
    *factors = (struct rules_factors){0};
    list_controls(cpu, factors);
    list_accesses(cpu, factors);
    for (unsigned level = 0; level < cpu->levels; level++)
        list_entry(cpu, level, factors);
}

static void focus(const struct rules_cpu *cpu, enum rules_part part, struct rules_case *each)
{
    (void)cpu;
    if (part != RULES_CLEAN_CODE)
        return;
    each->words[RULES_ACCESS] = (each->words[RULES_ACCESS] & ~SANDBOX_KIND) | SANDBOX_FETCH;
    each->words[RULES_LEAF] = (each->words[RULES_LEAF] & ~PTE_WRITE) | PTE_DIRTY;
}

static const char *lacks(const struct rules_cpu *cpu, enum rules_part part)
{
    if (part == RULES_PAN_CODE)
        return "this CPU has no EPAN";
    return part == RULES_WIDTH && !cpu->beyond_memory ? "this CPU has no reserved address bit"
                                                      : NULL;
}

/*
 * PKRU must not apply to a supervisor page: once the rights are rotated, it denies key 0, and the
 * sandbox would lose its own stack. Until then key 1 denies all access, and key 2 writes.
 */
static size_t list_premises(const struct rules_cpu *cpu, const struct rules_case **cases)
{
    static const struct rules_case premises[] = {
        {{X86_RULES_PKE, SANDBOX_READ, PTE_USER | UINT64_C(1) << PTE_KEY_SHIFT}},
        {{X86_RULES_PKE, SANDBOX_WRITE, PTE_USER | UINT64_C(2) << PTE_KEY_SHIFT}},
    };

    *cases = premises;
    return cpu->features & X86_RULES_PKE ? COUNT_OF(premises) : 0;
}

/* Keys that differ in one bit have different rights, and so has each key in the two registers. */
static void set_key_rights(unsigned rotation, struct sandbox_registers *registers)
{
    for (unsigned key = 0; key < 16; key++) {
        uint64_t rights = key + key / 4 + rotation;

        registers->pkru |= rights % 4 << 2 * key;
        /* The sandbox's own data has key 0. */
        registers->pkrs |= key ? (rights + 1) % 4 << 2 * key : 0;
    }
}

static void configure(const struct rules_cpu *cpu, uint64_t controls, struct rules_regime *regime)
{
    uint64_t open = PTE_PRESENT | PTE_WRITE | PTE_USER | PTE_ACCESSED;

    *regime = (struct rules_regime){
        .registers = {.cr0 = ~controls & X86_RULES_WP,
                      .cr4 = controls & CR4_CONTROLS,
                      .efer = ~controls & X86_RULES_NXE,
                      .pat = PAT},
        .root_level = cpu->levels - 1,
        .address_bits = 11 + 9 * cpu->levels,
        .one_root = true,
        .can_swap = true,
        .table = open,
        .table_mask = UINT64_MAX,
        .leaves = {open | PTE_DIRTY},
        .leaf_masks = {~(PTE_LARGE_PAT | PTE_BELOW_ADDRESS)},
        .uncached_type = PTE_PWT_PCD,
        .lenient = SANDBOX_AC,
        .code_leaf = PTE_PRESENT | PTE_ACCESSED,
        .user_code_leaf = PTE_PRESENT | PTE_ACCESSED | PTE_USER,
        .data_leaf = PTE_PRESENT | PTE_ACCESSED | PTE_WRITE | PTE_DIRTY,
    };
    for (unsigned level = 1; level <= cpu->top_leaf_level; level++) {
        regime->leaves[level] = open | PTE_DIRTY | PTE_PAGE_SIZE;
        regime->leaf_masks[level] = ~(PTE_SMALL_PAT | (PTE_BELOW_ADDRESS & -BIT(12 + 9 * level)));
    }
    set_key_rights(controls & KEY_ROTATION, &regime->registers);
}

static const struct rules_field fields[] = {
    {"fault-vector", "vector", X86_RULES_VECTOR, 0},
    {"reserved-fault-present-bit", "present bit", PF_PRESENT, PF_RESERVED},
    {"fault-present-bit", "present bit", PF_PRESENT, 0},
    {"fault-write-bit", "write bit", PF_WRITE, 0},
    {"fault-user-bit", "user bit", PF_USER, 0},
    {"fault-reserved-bit", "reserved-bit flag", PF_RESERVED, 0},
    {"fault-fetch-bit", "fetch bit", PF_FETCH, 0},
    {"fault-key-bit", "protection-key bit", PF_KEY, 0},
    {"fault-code", "upper bits", BITS(31, 6), 0},
    {0},
};

const struct rules_model x86_rules = {
    .list_factors = list_factors,
    .focus = focus,
    .lacks = lacks,
    .list_premises = list_premises,
    .configure = configure,
    .predict = x86_rules_predict,
    .interpret = x86_rules_interpret,
    .fields = fields,
    .guest_width_advice = "a hypervisor that states fewer physical address bits than its CPU has "
                          "fails this way; with KVM, QEMU's host-phys-bits=on states them all",
    .code_name = "vector and error code",
    .register_names = {"CR3", "CR0", "CR4", "EFER", "PAT", "PKRU", "PKRS"},
    .level_names = {1, 2, 3, 4, 5},
    .accessed_bit = PTE_ACCESSED,
    .dirty_bit = PTE_DIRTY,
};
