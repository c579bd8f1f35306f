/* How an access must end on arm64. */
#include "arch/rules/arm.h"

#define PAR_FAILED BIT(0)
#define ATTRIBUTE_NORMAL 0xf0
#define ATTRIBUTE_FULL_HINTS 0xff

struct access {
    bool user; /* checked with EL0's rights */
    bool write, fetch, pan;
};

/* A complete walk. */
struct page {
    const uint64_t *entries;
    unsigned level;
    uint64_t leaf;   /* with AP[2] clear if hardware would clear it */
    uint64_t limits; /* the table entries together, or 0 under HPD */
};

const struct arm_tcr_layout *arm_tcr_layout(const struct rules_cpu *cpu)
{
    static const struct arm_tcr_layout with_el0 = {
        .ha = BIT(39),
        .hd = BIT(40),
        .hpd = {BIT(41), BIT(42)},
        .tbi = {BIT(37), BIT(38)},
        .epd = {BIT(7), BIT(23)},
        .e0pd = {BIT(55), BIT(56)},
        .output_shift = 32,
    };
    static const struct arm_tcr_layout el2_alone = {
        .ha = BIT(21), .hd = BIT(22), .hpd = {BIT(24)}, .tbi = {BIT(20)}, .output_shift = 16};

    return cpu->features & ARM_HAS_EL0 ? &with_el0 : &el2_alone;
}

unsigned arm_output_bits(unsigned code)
{
    static const uint8_t bits[] = {32, 36, 40, 42, 44, 48, 48, 48};

    return bits[code & 7];
}

/* A fault before the walk is reported at the manual's level 0. */
static void refuse_early(struct rules_verdict *verdict, const char *why, uint64_t type)
{
    verdict->refusal = why;
    verdict->level = RULES_NO_LEVEL;
    verdict->code |= type;
}

static void refuse(struct rules_verdict *verdict, unsigned level, const char *why, uint64_t type)
{
    verdict->refusal = why;
    verdict->level = (int)level;
    verdict->code |= type | (3 - level);
}

/* A permission fault has the leaf's level, whichever entry or control caused it. */
static void forbid(struct rules_verdict *verdict, const struct page *page, int level,
                   const char *why)
{
    refuse(verdict, page->level, why, ESR_PERMISSION);
    verdict->level = level;
}

/* Forbids the access if the leaf does, or a table entry with that bit. Returns whether. */
static bool forbid_by_entry(struct rules_verdict *verdict, const struct page *page, bool by_leaf,
                            uint64_t table_bit, const char *why)
{
    unsigned level = page->level;

    if (!by_leaf && !(page->limits & table_bit))
        return false;
    while (!by_leaf && !(page->entries[++level] & table_bit)) {
    }
    forbid(verdict, page, (int)level, why);
    return true;
}

static bool is_writable(const struct page *page)
{
    return !(page->leaf & DESC_READ_ONLY) && !(page->limits & DESC_TABLE_READ_ONLY);
}

static bool is_open_to_el0(const struct rules_cpu *cpu, const struct page *page)
{
    return cpu->features & ARM_HAS_EL0 && page->leaf & DESC_EL0 &&
           !(page->limits & DESC_TABLE_NO_EL0);
}

static void check_fetch(const struct rules_cpu *cpu, uint64_t sctlr, bool user,
                        const struct page *page, struct rules_verdict *verdict)
{
    bool el0_may_write = is_writable(page) && is_open_to_el0(cpu, page);
    bool is_clean = page->entries[page->level] & DESC_READ_ONLY;

    if (user || !(cpu->features & ARM_HAS_EL0)) {
        if (forbid_by_entry(verdict, page, page->leaf & DESC_UXN, DESC_TABLE_UXN,
                            user ? "forbids user execution" : "forbids execution"))
            return;
    } else if (forbid_by_entry(verdict, page, page->leaf & DESC_PXN, DESC_TABLE_PXN,
                               "forbids privileged execution")) {
        return;
    }
    if (!user && el0_may_write)
        forbid(verdict, page, RULES_NO_LEVEL,
               is_clean ? "DBM lets EL0 write the page, which forbids privileged execution"
                        : "EL0 can write the page, which forbids privileged execution");
    else if (sctlr & ARM_RULES_WXN && (user ? el0_may_write : is_writable(page)))
        forbid(verdict, page, RULES_NO_LEVEL,
               is_clean ? "SCTLR.WXN forbids executing a page that DBM makes writable"
                        : "SCTLR.WXN forbids executing a writable page");
}

static void check_data(const struct rules_cpu *cpu, uint64_t sctlr, struct access access,
                       const struct page *page, struct rules_verdict *verdict)
{
    bool el0_may_execute = !(page->leaf & DESC_UXN) && !(page->limits & DESC_TABLE_UXN);

    if (access.user && forbid_by_entry(verdict, page, !(page->leaf & DESC_EL0), DESC_TABLE_NO_EL0,
                                       "forbids user access"))
        return;
    if (access.pan && is_open_to_el0(cpu, page))
        forbid(verdict, page, RULES_NO_LEVEL, "PSTATE.PAN forbids it on a user page");
    else if (access.pan && sctlr & ARM_RULES_EPAN && el0_may_execute)
        forbid(verdict, page, RULES_NO_LEVEL,
               "SCTLR.EPAN forbids it on a page that EL0 can execute");
    else if (access.write)
        forbid_by_entry(verdict, page, page->leaf & DESC_READ_ONLY, DESC_TABLE_READ_ONLY,
                        "forbids writes");
}

static bool has_blocks(const struct rules_cpu *cpu, unsigned level)
{
    if (level == 2)
        return cpu->page_shift == 12 || (cpu->page_shift == 16 && cpu->features & ARM_HAS_LPA);
    return level == 1;
}

/* Returns whether the walk reaches a page. */
static bool walk_tables(const struct rules_cpu *cpu, unsigned input_bits, uint64_t too_wide,
                        struct page *page, struct rules_verdict *verdict)
{
    for (unsigned level = (input_bits - cpu->page_shift - 1) / (cpu->page_shift - 3);; level--) {
        uint64_t entry = page->entries[level];
        bool is_block = !(entry & DESC_NOT_BLOCK);

        if (!(entry & DESC_VALID))
            refuse(verdict, level, "is invalid", ESR_TRANSLATION);
        else if (is_block && !has_blocks(cpu, level))
            refuse(verdict, level, "is a block, which that level cannot hold", ESR_TRANSLATION);
        else if (entry & too_wide)
            refuse(verdict, level, "has an address beyond the output size", ESR_ADDRESS_SIZE);
        if (verdict->refusal)
            return false;
        if (is_block || level == 0) {
            page->level = level;
            page->leaf = entry;
            return true;
        }
        page->limits |= entry;
    }
}

/* Finds the page for the address, with TCR's controls applied. Returns whether there is one. */
static bool find_page(const struct rules_cpu *cpu, const struct sandbox_registers *registers,
                      uint64_t address, bool user, struct page *page, struct rules_verdict *verdict)
{
    const struct arm_tcr_layout *layout = arm_tcr_layout(cpu);
    uint64_t tcr = registers->tcr;
    bool upper = cpu->features & ARM_HAS_EL0 && address & BIT(55);
    unsigned input_bits = 64 - (tcr >> (upper ? TCR_T1SZ_SHIFT : 0) & 63);
    uint64_t too_wide = BITS(47, 0) & -BIT(arm_output_bits(tcr >> layout->output_shift & 7));

    if (tcr & layout->tbi[upper])
        verdict->address_mask = BITS(55, 0);
    if (tcr & layout->ha)
        verdict->leaf_may_set = DESC_AF;

    if (((upper ? ~address : address) & verdict->address_mask) >> input_bits)
        refuse_early(verdict, "the address lies outside the input size", ESR_TRANSLATION);
    else if (tcr & layout->epd[upper])
        refuse_early(verdict, "TCR.EPD forbids walks in that half", ESR_TRANSLATION);
    else if (user && tcr & layout->e0pd[upper])
        refuse_early(verdict, "TCR.E0PD closes that half to EL0", ESR_TRANSLATION);
    else if ((upper ? registers->ttbr1 : registers->ttbr0) & too_wide)
        refuse_early(verdict, "the TTBR has an address beyond the output size", ESR_ADDRESS_SIZE);
    if (verdict->refusal || !walk_tables(cpu, input_bits, too_wide, page, verdict))
        return false;

    if (!(page->leaf & DESC_AF) && !(tcr & layout->ha)) {
        refuse(verdict, page->level, "has its access flag clear", ESR_ACCESS_FLAG);
        return false;
    }
    if (tcr & layout->hpd[upper])
        page->limits = 0;
    if (page->leaf & DESC_DBM && tcr & layout->ha && tcr & layout->hd)
        page->leaf &= ~DESC_READ_ONLY;
    return true;
}

static struct access decode(const struct rules_cpu *cpu, uint32_t bits)
{
    unsigned kind = bits & SANDBOX_KIND;
    bool as_user = (kind == SANDBOX_READ_AS_USER || kind == SANDBOX_WRITE_AS_USER) &&
                   cpu->features & ARM_HAS_EL0 && !(bits & SANDBOX_UAO);
    bool user = bits & SANDBOX_USER || as_user;

    return (struct access){
        .user = user,
        .write = kind == SANDBOX_WRITE || kind == SANDBOX_SWAP || kind == SANDBOX_WRITE_AS_USER,
        .fetch = kind == SANDBOX_FETCH,
        .pan = bits & SANDBOX_PAN && !user && kind != SANDBOX_TRANSLATE,
    };
}

void arm_rules_predict(const struct rules_cpu *cpu, const struct sandbox_registers *registers,
                       const struct rules_walk *walk, struct rules_verdict *verdict)
{
    unsigned kind = walk->access & SANDBOX_KIND;
    struct access access = decode(cpu, walk->access);
    struct page page = {.entries = walk->entries};

    *verdict = (struct rules_verdict){
        .code = (access.fetch ? ESR_INSTRUCTION_ABORT : ESR_DATA_ABORT) | ESR_LENGTH |
                (walk->access & SANDBOX_USER ? 0 : ESR_SAME_LEVEL) | (access.write ? ESR_WRITE : 0),
        /* A swap is a read as well, and either half may be the one that faults. */
        .code_mask = ESR_CLASS | ESR_LENGTH | ESR_FLAGS | ESR_TYPE | ESR_LEVEL |
                     (kind == SANDBOX_SWAP ? 0 : ESR_WRITE),
        .address_mask = UINT64_MAX,
    };
    if (!find_page(cpu, registers, walk->address, access.user, &page, verdict))
        return;
    if (access.fetch)
        check_fetch(cpu, registers->sctlr, access.user, &page, verdict);
    else
        check_data(cpu, registers->sctlr, access, &page, verdict);
    if (verdict->refusal)
        return;

    uint64_t leaf = walk->entries[page.level];
    if (kind == SANDBOX_TRANSLATE) {
        /* AT need not set the access flag. */
        verdict->code = registers->mair >> 8 * bit_field(leaf, 4, 2) << 56;
        verdict->code_mask = PAR_ATTRIBUTE;
    } else {
        verdict->code_mask = 0;
        verdict->leaf_flips = (~leaf & DESC_AF) | (access.write ? leaf & DESC_READ_ONLY : 0);
    }
}

/*
 * PAR may give the attribute that the CPU applied, with other hints or a stricter Device type. So
 * it is wrong only if it has the other of Normal and Device, or the hints of another index.
 */
static bool is_other_attribute(uint8_t reported, uint8_t expected)
{
    if (!(reported & ATTRIBUTE_NORMAL) != !(expected & ATTRIBUTE_NORMAL))
        return true;
    if (!(reported & ATTRIBUTE_NORMAL) || reported == ATTRIBUTE_FULL_HINTS)
        return false;
    for (unsigned index = 0; index < 8; index++) {
        if ((uint8_t)(ARM_RULES_MAIR >> 8 * index) == reported)
            return reported != expected;
    }
    return false;
}

static void interpret_par(const struct rules_verdict *verdict, struct sandbox_step *step)
{
    uint64_t par = step->value;

    if (par & PAR_FAILED) {
        step->end = SANDBOX_FAULTED;
        step->code = ESR_DATA_ABORT | ESR_SAME_LEVEL | ESR_LENGTH | bit_field(par, 6, 1);
        step->fault_address = step->address;
    } else {
        step->value = (par & BITS(47, 12)) | (step->address & BITS(11, 0));
        step->code = is_other_attribute(par >> 56, verdict->code >> 56) ? par & PAR_ATTRIBUTE
                                                                        : verdict->code;
    }
}

void arm_rules_interpret(const struct rules_verdict *verdict, struct sandbox_step *step)
{
    if (step->end == SANDBOX_DONE && (step->access & SANDBOX_KIND) == SANDBOX_TRANSLATE)
        interpret_par(verdict, step);

    uint64_t class = step->code & ESR_CLASS & ~ESR_SAME_LEVEL;
    if (step->end == SANDBOX_FAULTED &&
        ((class != ESR_DATA_ABORT && class != ESR_INSTRUCTION_ABORT) ||
         (step->code & ESR_TYPE) > ESR_PERMISSION))
        step->end = SANDBOX_ASTRAY;
}
