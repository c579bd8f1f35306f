/* How an access must end on x86-64. */
#include "arch/rules/x86.h"

#define KEY_NO_ACCESS 1U
#define KEY_NO_WRITE 2U

struct access {
    bool user, write, fetch, ac;
};

/* What the entries of a complete walk allow together. */
struct rights {
    const uint64_t *entries;
    unsigned leaf_level;
    uint64_t
        denied; /* PTE_USER, PTE_WRITE and PTE_NO_EXECUTE, if some level withholds that right */
};

static void refuse(struct rules_verdict *verdict, int level, const char *why, uint64_t code)
{
    verdict->refusal = why;
    verdict->level = level;
    verdict->code |= code;
}

static uint64_t denied_by(uint64_t entry)
{
    return entry ^ (PTE_USER | PTE_WRITE);
}

static void refuse_by_entry(struct rules_verdict *verdict, const struct rights *rights,
                            uint64_t right, const char *why)
{
    unsigned level = rights->leaf_level;

    while (!(denied_by(rights->entries[level]) & right))
        level++;
    refuse(verdict, (int)level, why, PF_PRESENT);
}

static const char *reserved_bit(const struct rules_cpu *cpu, bool nxe, uint64_t entry,
                                unsigned level)
{
    if (entry & cpu->beyond_memory)
        return "has a reserved address bit set";
    if (entry & PTE_NO_EXECUTE && !nxe)
        return "has bit 63 set, which is reserved while EFER.NXE is clear";
    if (level == 0 || !(entry & PTE_PAGE_SIZE))
        return NULL;
    if (level > cpu->top_leaf_level)
        return "has the page-size bit set, which is reserved there";
    /* Bit 12 is the PAT bit. */
    return entry & BITS(11 + 9 * level, 13) ? "has a reserved bit set below a large page's address"
                                            : NULL;
}

/* Returns whether the walk reaches a page. */
static bool walk_tables(const struct rules_cpu *cpu, bool nxe, struct rights *rights,
                        struct rules_verdict *verdict)
{
    uint64_t suspect = cpu->beyond_memory | PTE_PAGE_SIZE | (nxe ? 0 : PTE_NO_EXECUTE);

    for (unsigned level = cpu->levels - 1;; level--) {
        uint64_t entry = rights->entries[level];

        if (!(entry & PTE_PRESENT)) {
            refuse(verdict, (int)level, "is not present", 0);
            return false;
        }

        const char *reserved = entry & suspect ? reserved_bit(cpu, nxe, entry, level) : NULL;
        if (reserved) {
            refuse(verdict, (int)level, reserved, PF_PRESENT | PF_RESERVED);
            return false;
        }
        rights->denied |= denied_by(entry);
        if (level == 0 || entry & PTE_PAGE_SIZE) {
            rights->leaf_level = level;
            return true;
        }
    }
}

static void check_rights(const struct sandbox_registers *registers, struct access access,
                         const struct rights *rights, struct rules_verdict *verdict)
{
    bool privileged_on_user_page = !access.user && !(rights->denied & PTE_USER);

    if (access.user && rights->denied & PTE_USER) {
        refuse_by_entry(verdict, rights, PTE_USER, "forbids user access");
    } else if (access.fetch) {
        if (rights->denied & PTE_NO_EXECUTE)
            refuse_by_entry(verdict, rights, PTE_NO_EXECUTE, "forbids execution");
        else if (privileged_on_user_page && registers->cr4 & X86_RULES_SMEP)
            refuse(verdict, RULES_NO_LEVEL, "CR4.SMEP forbids it on a user page", PF_PRESENT);
    } else if (access.write && rights->denied & PTE_WRITE &&
               (access.user || registers->cr0 & X86_RULES_WP)) {
        refuse_by_entry(verdict, rights, PTE_WRITE,
                        access.user ? "forbids writes" : "forbids writes and CR0.WP is set");
    } else if (privileged_on_user_page && registers->cr4 & X86_RULES_SMAP && !access.ac) {
        refuse(verdict, RULES_NO_LEVEL, "CR4.SMAP forbids it on a user page while AC is clear",
               PF_PRESENT);
    }
}

static void check_key(const struct sandbox_registers *registers, struct access access,
                      const struct rights *rights, struct rules_verdict *verdict)
{
    bool user_page = !(rights->denied & PTE_USER);
    unsigned key = rights->entries[rights->leaf_level] >> PTE_KEY_SHIFT & 15;
    uint64_t bits = (user_page ? registers->pkru : registers->pkrs) >> 2 * key;
    bool heeds_write = access.write && (access.user || registers->cr0 & X86_RULES_WP);

    if (access.fetch || !(registers->cr4 & (user_page ? X86_RULES_PKE : X86_RULES_PKS)) ||
        !(bits & (KEY_NO_ACCESS | (heeds_write ? KEY_NO_WRITE : 0))))
        return;
    /* The manuals do not agree on whether a fault with two causes reports the key. */
    if (verdict->refusal)
        verdict->code_mask &= ~PF_KEY;
    else
        refuse(verdict, RULES_NO_LEVEL,
               user_page ? "PKRU forbids it for the page's protection key"
                         : "IA32_PKRS forbids it for the page's protection key",
               PF_PRESENT | PF_KEY);
}

static bool is_canonical(const struct rules_cpu *cpu, uint64_t address)
{
    uint64_t top = BITS(63, 11 + 9 * cpu->levels);

    return (address & top) == 0 || (address & top) == top;
}

void x86_rules_predict(const struct rules_cpu *cpu, const struct sandbox_registers *registers,
                       const struct rules_walk *walk, struct rules_verdict *verdict)
{
    unsigned kind = walk->access & SANDBOX_KIND;
    struct access access = {walk->access & SANDBOX_USER,
                            kind == SANDBOX_WRITE || kind == SANDBOX_SWAP, kind == SANDBOX_FETCH,
                            walk->access & SANDBOX_AC};
    bool nxe = registers->efer & X86_RULES_NXE;
    bool reports_fetch = access.fetch && (nxe || registers->cr4 & X86_RULES_SMEP);
    struct rights rights = {.entries = walk->entries};

    *verdict = (struct rules_verdict){
        .code = X86_RULES_PF | (access.user ? PF_USER : 0) | (access.write ? PF_WRITE : 0) |
                (reports_fetch ? PF_FETCH : 0),
        /* An exchange is a read as well, and either half may be the one that faults. */
        .code_mask = kind == SANDBOX_SWAP ? ~PF_WRITE : UINT64_MAX,
        .address_mask = UINT64_MAX,
        .leaf_may_set = PTE_ACCESSED,
        .tables_may_set = PTE_ACCESSED,
    };
    if (!is_canonical(cpu, walk->address)) {
        verdict->code = verdict->address_mask = 0;
        refuse(verdict, RULES_NO_LEVEL, "the address is not canonical", X86_RULES_GP);
        return;
    }
    if (!walk_tables(cpu, nxe, &rights, verdict))
        return;
    check_rights(registers, access, &rights, verdict);
    check_key(registers, access, &rights, verdict);
    if (verdict->refusal)
        return;
    verdict->code_mask = 0;
    verdict->tables_set = PTE_ACCESSED;
    verdict->leaf_flips =
        (PTE_ACCESSED | (access.write ? PTE_DIRTY : 0)) & ~walk->entries[rights.leaf_level];
}

void x86_rules_interpret(const struct rules_verdict *verdict, struct sandbox_step *step)
{
    uint64_t vector = step->code & X86_RULES_VECTOR;

    if (step->end == SANDBOX_FAULTED && vector != X86_RULES_PF &&
        vector != (verdict->code & X86_RULES_VECTOR))
        step->end = SANDBOX_ASTRAY;
}
