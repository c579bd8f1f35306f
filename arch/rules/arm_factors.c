/* What a case can vary on arm64, and the registers and entries that it comes to. */
#include "arch/rules/arm.h"

/* The controls are TCR's own bits, and these, which lie where none of those does. */
#define NARROWER BITS(2, 0) /* the output size, in steps down from the CPU's largest */
#define OTHER_DEPTH BIT(3)  /* see input_bits() */
#define WXN BIT(4)
#define EPAN BIT(5)
#define WIDE_TTBR1 BIT(6)
#define OWN_CONTROLS BITS(6, 0)

#define DESC_INNER_SHAREABLE BITS(9, 8)
#define DESC_NOT_GLOBAL BIT(11)
#define DESC_DEVICE_INDEX BITS(3, 2)
#define DESC_LEAF_IGNORED BITS(63, 55)
#define DESC_TABLE_IGNORED (BITS(11, 2) | BITS(58, 52))

#define TCR_WALKS_CACHED (UINT64_C(0x35) << 8) /* inner shareable and write-back */
#define TCR_EL2_ONES (BIT(31) | BIT(23))
#define OUTPUT_48_BITS 5

#define ADD(...) rules_add_factor(factors, (struct rules_factor){__VA_ARGS__})

static uint64_t if_has(const struct rules_cpu *cpu, uint64_t feature, uint64_t mask)
{
    return cpu->features & feature ? mask : 0;
}

static unsigned widest_output(const struct rules_cpu *cpu)
{
    unsigned code = OUTPUT_48_BITS;

    while (code && BIT(arm_output_bits(code) - 1) & cpu->beyond_memory)
        code--;
    return code;
}

/* The smallest output size that still holds the sandbox. */
static unsigned narrowest_output(const struct rules_cpu *cpu)
{
    unsigned code = widest_output(cpu);

    while (code && arm_output_bits(code - 1) >= cpu->used_bits)
        code--;
    return code;
}

static uint64_t beyond_output(unsigned code)
{
    return BITS(47, 0) & -BIT(arm_output_bits(code));
}

/* The input size at which the walk has one level fewer than at 48 bits. */
static unsigned shallow_bits(const struct rules_cpu *cpu)
{
    return cpu->page_shift + (cpu->levels - 1) * (cpu->page_shift - 3);
}

static bool can_be_shallow(const struct rules_cpu *cpu)
{
    return cpu->used_bits <= shallow_bits(cpu);
}

/* Each case needs a root entry, and at 48 bits the 16 KiB granule has two. So it starts shallow. */
static uint64_t deep_controls(const struct rules_cpu *cpu)
{
    return cpu->page_shift == 14 && can_be_shallow(cpu) ? OTHER_DEPTH : 0;
}

static unsigned input_bits(const struct rules_cpu *cpu, uint64_t controls)
{
    return (controls & OTHER_DEPTH) == deep_controls(cpu) ? 48 : shallow_bits(cpu);
}

/* How many levels above the largest page must refuse a block. */
static unsigned levels_without_blocks(const struct rules_cpu *cpu)
{
    if (cpu->page_shift == 16 && cpu->features & ARM_HAS_LPA)
        return 0;
    return cpu->levels - 1 - cpu->top_leaf_level;
}

static void list_controls(const struct rules_cpu *cpu, struct rules_factors *factors)
{
    const struct arm_tcr_layout *tcr = arm_tcr_layout(cpu);
    enum rules_word word = RULES_CONTROLS;
    unsigned steps = widest_output(cpu) - narrowest_output(cpu);

    ADD("SCTLR.WXN", word, WXN, .flags = FACTOR_RIGHTS);
    ADD("SCTLR.EPAN", word, if_has(cpu, ARM_HAS_EPAN, EPAN), .flags = FACTOR_RIGHTS);
    ADD("TCR.HPD0", word, if_has(cpu, ARM_HAS_HPD, tcr->hpd[0]), .flags = FACTOR_RIGHTS);
    ADD("TCR.HPD1", word, if_has(cpu, ARM_HAS_HPD, tcr->hpd[1]), .flags = FACTOR_RIGHTS);
    ADD(cpu->features & ARM_HAS_HD ? "TCR.{HD,HA} =" : "TCR.HA", word,
        if_has(cpu, ARM_HAS_HA, tcr->ha) | if_has(cpu, ARM_HAS_HD, tcr->hd),
        .flags = FACTOR_RIGHTS);
    ADD("TCR.TBI0", word, tcr->tbi[0], .flags = 0);
    ADD("TCR.TBI1", word, tcr->tbi[1], .flags = 0);
    /* The sandbox itself runs in the lower half. */
    ADD("TCR.EPD1", word, tcr->epd[1], .flags = 0);
    ADD("TCR.E0PD1", word, if_has(cpu, ARM_HAS_E0PD, tcr->e0pd[1]), .flags = 0);
    ADD("output size lowered by", word, steps ? NARROWER : 0, .most = steps);
    ADD(deep_controls(cpu) ? "48-bit input" : "one level fewer", word,
        can_be_shallow(cpu) ? OTHER_DEPTH : 0, .flags = deep_controls(cpu) ? FACTOR_COSTLY : 0);
    ADD("TTBR1 bit 47", word, if_has(cpu, ARM_HAS_EL0, WIDE_TTBR1), .part = RULES_WIDTH);
    factors->depth_mask = OTHER_DEPTH;
    factors->deep = deep_controls(cpu);
}

static void list_accesses(const struct rules_cpu *cpu, struct rules_factors *factors)
{
    enum rules_word word = RULES_ACCESS;
    unsigned basic = FACTOR_BASIC | FACTOR_RIGHTS;

    ADD(NULL, word, SANDBOX_KIND, .flags = basic, .most = SANDBOX_TRANSLATE);
    ADD(NULL, word, if_has(cpu, ARM_HAS_EL0, SANDBOX_USER), .flags = basic);
    ADD(NULL, word, RULES_LEVEL, .flags = basic, .most = cpu->top_leaf_level);
    ADD("upper half", word, if_has(cpu, ARM_HAS_EL0, RULES_UPPER_HALF), .flags = basic);
    ADD("PSTATE.PAN", word, if_has(cpu, ARM_HAS_PAN, SANDBOX_PAN), .flags = FACTOR_RIGHTS);
    ADD("PSTATE.UAO", word, if_has(cpu, ARM_HAS_UAO, SANDBOX_UAO), .flags = FACTOR_RIGHTS);
    ADD(NULL, word, RULES_WARM, .flags = FACTOR_RIGHTS);
    ADD("flipped address bit", word, RULES_STRAY, .flags = FACTOR_EACH_BIT);
    ADD(NULL, word, levels_without_blocks(cpu) ? RULES_OVERSIZE : 0,
        .most = levels_without_blocks(cpu), .part = RULES_OVERSIZED);
}

static void list_entry(const struct rules_cpu *cpu, unsigned level, struct rules_factors *factors)
{
    enum rules_word word = RULES_LEAF + level;
    bool el0 = cpu->features & ARM_HAS_EL0;

    ADD("invalid", word, DESC_VALID, .flags = 0);
    ADD("address bit", word, beyond_output(narrowest_output(cpu)), .flags = FACTOR_EACH_BIT,
        .part = RULES_WIDTH);
    if (level) {
        ADD("APTable[1]", word, DESC_TABLE_READ_ONLY, .flags = FACTOR_RIGHTS);
        ADD("APTable[0]", word, el0 ? DESC_TABLE_NO_EL0 : 0, .flags = FACTOR_RIGHTS);
        ADD(el0 ? "UXNTable" : "XNTable", word, DESC_TABLE_UXN, .flags = FACTOR_RIGHTS);
        ADD("PXNTable", word, el0 ? DESC_TABLE_PXN : 0, .flags = FACTOR_RIGHTS);
        ADD("ignored bit", word, DESC_TABLE_IGNORED, .flags = FACTOR_EACH_BIT);
        return;
    }
    ADD("bit 1 clear", word, DESC_NOT_BLOCK, .flags = 0);
    ADD(cpu->features & ARM_HAS_HD ? "DBM and AP[2] bits" : "AP[2]", word,
        DESC_READ_ONLY | if_has(cpu, ARM_HAS_HD, DESC_DBM), .flags = FACTOR_RIGHTS);
    ADD("AP[1] set for the other privilege", word, el0 ? DESC_EL0 : 0, .flags = FACTOR_RIGHTS);
    ADD(el0 ? "UXN" : "XN", word, DESC_UXN, .flags = FACTOR_RIGHTS);
    ADD("PXN", word, el0 ? DESC_PXN : 0, .flags = FACTOR_RIGHTS);
    ADD("AF clear", word, DESC_AF, .flags = FACTOR_RIGHTS);
    ADD("nG", word, el0 ? DESC_NOT_GLOBAL : 0, .flags = 0);
    ADD("AttrIndx", word, DESC_INDEX, .flags = 0);
    ADD("ignored bit", word, DESC_LEAF_IGNORED, .flags = FACTOR_EACH_BIT);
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
    uint64_t *controls = &each->words[RULES_CONTROLS];
    uint64_t *access = &each->words[RULES_ACCESS];
    uint64_t *leaf = &each->words[RULES_LEAF];

    if (part == RULES_CLEAN_CODE || part == RULES_PAN_CODE)
        *access = (*access & ~SANDBOX_KIND) | SANDBOX_FETCH;
    if (part == RULES_PAN_CODE) {
        *controls |= WXN | EPAN;
        *access |= SANDBOX_PAN;
    } else if ((*access & SANDBOX_KIND) == SANDBOX_FETCH && *controls & WXN && *controls & EPAN) {
        *access &= ~SANDBOX_PAN;
    }
    if (part == RULES_CLEAN_CODE) {
        *controls |= arm_tcr_layout(cpu)->ha | arm_tcr_layout(cpu)->hd;
        *leaf |= DESC_DBM | DESC_READ_ONLY;
        return;
    }
    if ((*access & SANDBOX_KIND) == SANDBOX_FETCH && *leaf & DESC_READ_ONLY)
        *leaf &= ~DESC_DBM;
    if (part == RULES_OVERSIZED)
        *controls = (*controls & ~OTHER_DEPTH) | deep_controls(cpu);
    if (part == RULES_WIDTH && !(*controls & NARROWER) && widest_output(cpu) == OUTPUT_48_BITS)
        *controls |= 1;
}

static const char *lacks(const struct rules_cpu *cpu, enum rules_part part)
{
    if (part == RULES_WIDTH && narrowest_output(cpu) == OUTPUT_48_BITS)
        return "Plumb's own memory needs all 48 address bits";
    if (part == RULES_OVERSIZED && !levels_without_blocks(cpu))
        return "with 52-bit addresses, this granule has blocks at every level";
    if (part == RULES_CLEAN_CODE && !(cpu->features & ARM_HAS_HD))
        return "this CPU does not manage the dirty state";
    if (part == RULES_PAN_CODE && !(cpu->features & ARM_HAS_EPAN))
        return "this CPU has no EPAN";
    return NULL;
}

static uint64_t make_tcr(const struct rules_cpu *cpu, uint64_t controls, unsigned output)
{
    uint64_t half = (64 - input_bits(cpu, controls)) | TCR_WALKS_CACHED;
    uint64_t tg0 = cpu->page_shift == 12 ? 0 : cpu->page_shift == 14 ? 2 : 1;
    uint64_t tg1 = cpu->page_shift == 12 ? 2 : cpu->page_shift == 14 ? 1 : 3;
    uint64_t tcr = (controls & ~OWN_CONTROLS) | half | tg0 << 14 |
                   (uint64_t)output << arm_tcr_layout(cpu)->output_shift;

    return tcr | (cpu->features & ARM_HAS_EL0 ? half << TCR_T1SZ_SHIFT | tg1 << 30 : TCR_EL2_ONES);
}

static void configure(const struct rules_cpu *cpu, uint64_t controls, struct rules_regime *regime)
{
    bool el0 = cpu->features & ARM_HAS_EL0;
    unsigned output = widest_output(cpu) - (controls & NARROWER);
    /* Without EL0, AP[1] is reserved as one and PXN as zero. */
    uint64_t block = DESC_VALID | DESC_INNER_SHAREABLE | DESC_AF | (el0 ? 0 : DESC_EL0);
    uint64_t page = block | DESC_NOT_BLOCK;
    uint64_t no_execute = DESC_UXN | (el0 ? DESC_PXN : 0);
    uint64_t mask = ~BITS(47, 12) | beyond_output(output);

    *regime = (struct rules_regime){
        .registers = {.ttbr1 = controls & WIDE_TTBR1 ? BIT(47) & mask : 0,
                      .sctlr = (controls & WXN ? ARM_RULES_WXN : 0) |
                               (controls & EPAN ? ARM_RULES_EPAN : 0),
                      .tcr = make_tcr(cpu, controls, output),
                      .mair = ARM_RULES_MAIR},
        .root_level = cpu->levels - (input_bits(cpu, controls) == 48 ? 1 : 2),
        .address_bits = input_bits(cpu, controls),
        .can_swap = cpu->features & ARM_HAS_LSE,
        /* Atomics are promised only with both allocation hints, which index 0 alone has. */
        .no_swap_type = DESC_INDEX,
        .table = DESC_VALID | DESC_NOT_BLOCK,
        .table_mask = mask,
        .leaves = {page},
        .leaf_masks = {mask},
        .user_leaf = el0 ? DESC_EL0 : 0,
        .uncached_type = DESC_DEVICE_INDEX,
        /* Even Device memory is fetched from speculatively, unless it is not executable. */
        .uncached_leaf = no_execute,
        .code_leaf = page | DESC_READ_ONLY,
        .user_code_leaf = page | DESC_READ_ONLY | DESC_EL0,
        .data_leaf = page | no_execute,
    };
    for (unsigned level = 1; level < cpu->levels; level++) {
        regime->leaves[level] = block;
        regime->leaf_masks[level] = mask & ~DESC_NOT_BLOCK;
    }
}

static const struct rules_field fields[] = {
    {"fault-class", "exception class", ESR_CLASS, 0},
    {"fault-type", "fault type", ESR_TYPE, 0},
    {"fault-level", "level", ESR_LEVEL, 0},
    {"fault-write-bit", "WnR bit", ESR_WRITE, 0},
    {"fault-flags", "IL, FnV, EA, CM or S1PTW bit", ESR_LENGTH | ESR_FLAGS, 0},
    {"memory-type", "memory type", PAR_ATTRIBUTE, 0},
    {0},
};

const struct rules_model arm_rules = {
    .list_factors = list_factors,
    .focus = focus,
    .lacks = lacks,
    .configure = configure,
    .predict = arm_rules_predict,
    .interpret = arm_rules_interpret,
    .fields = fields,
    .code_name = "syndrome",
    .register_names = {"TTBR0", "TTBR1", "SCTLR", "TCR", "MAIR"},
    .level_names = {3, 2, 1, 0},
    .accessed_bit = DESC_AF,
    .dirty_bit = DESC_READ_ONLY,
};
