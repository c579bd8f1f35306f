/* The forms of TLBI that act on Plumb's regime. See arch/tlb.h. */
#include <stdio.h>

#include "arch/aarch64/registers.h"
#include "arch/aarch64/tlbi_operand.h"

#define ISAR0_OUTER_SHAREABLE 1
#define ISAR0_RANGES 2
#define MOST_RANGE_PAGES (32 * BIT(16))

/* TLBI is SYS with CRn 8. The assembler is limited to ARMv8.0, so the forms go by these fields. */
#define CODE(op1, crm, op2) ((op1) << 7 | (crm) << 3 | (op2))
#define OP1_EL2 4

static const struct domain {
    const char *suffix;
    unsigned crm;
    unsigned range_crm;
} domains[] = {{"", 7, 6}, {"IS", 3, 2}, {"OS", 1, 5}};

static const struct operation {
    const char *name;
    const char *el2_name; /* where EL2 alone has it */
    const char *group;
    const char *broadcast_group;
    unsigned op2;
    enum tlb_extent extent;
    enum tlb_reach reach;
    bool last_level;
} operations[] = {
    {"VAE1", "VAE2", "address", "broadcast-address", 1, TLB_ADDRESS, TLB_NAMED_TAG, false},
    {"VAAE1", NULL, "any-asid", "broadcast-address", 3, TLB_ADDRESS, TLB_EVERY_TAG, false},
    {"VALE1", "VALE2", "last-level", "broadcast-address", 5, TLB_ADDRESS, TLB_NAMED_TAG, true},
    {"VAALE1", NULL, "last-level", "broadcast-address", 7, TLB_ADDRESS, TLB_EVERY_TAG, true},
    {"RVAE1", "RVAE2", "range", "broadcast-range", 1, TLB_RANGE, TLB_NAMED_TAG, false},
    {"RVAAE1", NULL, "range", "broadcast-range", 3, TLB_RANGE, TLB_EVERY_TAG, false},
    {"RVALE1", "RVALE2", "range", "broadcast-range", 5, TLB_RANGE, TLB_NAMED_TAG, true},
    {"RVAALE1", NULL, "range", "broadcast-range", 7, TLB_RANGE, TLB_EVERY_TAG, true},
    {"ASIDE1", NULL, "asid", "broadcast-asid", 2, TLB_WHOLE, TLB_NAMED_TAG, false},
    {"VMALLE1", "ALLE2", "all", "broadcast-all", 0, TLB_WHOLE, TLB_EVERY_TAG, false},
};

static struct tlb_form describe(const struct operation *operation, const struct domain *domain,
                                bool hinted)
{
    bool el0 = arm_has_el0();
    bool broadcast = domain != domains;
    unsigned crm = operation->extent == TLB_RANGE ? domain->range_crm : domain->crm;
    struct tlb_form form = {
        .group = broadcast ? operation->broadcast_group
                 : hinted  ? "hint"
                           : operation->group,
        .extent = operation->extent,
        .reach = el0 ? operation->reach : TLB_EVERY_TAG,
        .globals = operation->extent != TLB_WHOLE || operation->reach == TLB_EVERY_TAG,
        .last_level = operation->last_level,
        .hinted = hinted,
        .broadcast = broadcast,
        .most_pages = MOST_RANGE_PAGES,
        .code = CODE(el0 ? 0 : OP1_EL2, crm, operation->op2),
    };

    snprintf(form.name, sizeof(form.name), "TLBI %s%s%s",
             el0 ? operation->name : operation->el2_name, domain->suffix,
             hinted ? " with a level hint" : "");
    return form;
}

size_t tlb_forms(struct tlb_form forms[TLB_MAX_FORMS])
{
    uint64_t newer = bit_field(READ_REGISTER(id_aa64isar0_el1), 59, 56);
    bool has_hints = bit_field(READ_REGISTER(s3_0_c0_c7_2), 51, 48); /* ID_AA64MMFR2_EL1.TTL */
    size_t domain_count = newer >= ISAR0_OUTER_SHAREABLE ? 3 : 2;
    size_t count = 0;

    for (const struct operation *each = operations; each < operations + COUNT_OF(operations);
         each++) {
        bool range = each->extent == TLB_RANGE;

        if ((range && newer < ISAR0_RANGES) || (!arm_has_el0() && !each->el2_name))
            continue;
        for (size_t i = 0; i < domain_count; i++) {
            forms[count++] = describe(each, &domains[i], false);
            /* Hints are left out of the outer domain, which differs only in its reach. */
            if (i < 2 && (range || (each->extent == TLB_ADDRESS && has_hints)))
                forms[count++] = describe(each, &domains[i], true);
        }
    }
    return count;
}

#define SYS(op1, crm, op2)                                             \
    case CODE(op1, crm, op2):                                          \
        __asm__ volatile("sys #" #op1 ", c8, c" #crm ", #" #op2 ", %0" \
                         :                                             \
                         : "r"(operand)                                \
                         : "memory");                                  \
        break;
#define SYS_ALONE(op1, crm)                          \
    case CODE(op1, crm, 0):                          \
        BARRIER("sys #" #op1 ", c8, c" #crm ", #0"); \
        break;
#define BY_ADDRESS(crm) \
    SYS(0, crm, 1) SYS(0, crm, 3) SYS(0, crm, 5) SYS(0, crm, 7) SYS(4, crm, 1) SYS(4, crm, 5)
#define DOMAIN(crm, range_crm) \
    BY_ADDRESS(crm) BY_ADDRESS(range_crm) SYS(0, crm, 2) SYS_ALONE(0, crm) SYS_ALONE(4, crm)

void tlb_invalidate(const struct tlb_form *form, const struct tlb_request *request)
{
    uint64_t operand = arm_tlbi_operand(form, request, cpu_self()->tlb_setup->format->page_shift);

    /* Orders the stores that changed the entries before the invalidation. */
    BARRIER("dsb ishst");
    switch (form->code) {
        DOMAIN(7, 6)
        DOMAIN(3, 2)
        DOMAIN(1, 5)
    default:
        __builtin_trap();
    }
    /* Waits for completion in the form's domain, then refetches what follows. */
    if (form->broadcast)
        BARRIER("dsb osh; isb");
    else
        BARRIER("dsb nsh; isb");
}
