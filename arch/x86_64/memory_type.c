/* The x86-64 side of arch/memory_type.h. */
#include "arch/memory_type.h"

#include "arch/x86_64/features.h"
#include "arch/x86_64/mtrr.h"
#include "arch/x86_64/registers.h"

enum memory_effect memory_type_explain(enum page_type type, paddr_t address, struct message *why)
{
    enum x86_type pat = bit_field(read_msr(MSR_PAT), 8 * type + 2, 8 * type);
    enum x86_type mtrr = mtrr_type(&x86_mtrrs, address);
    enum x86_type effective = mtrr_effective_type(mtrr, pat);

    message_add(why, "%s, from PAT entry %u (%s) with the MTRRs (%s); %s", x86_type_name(effective),
                type, x86_type_name(pat), x86_type_name(mtrr),
                cpu_may_be_guest() ? "a hypervisor is above, and may override it"
                                   : "CPUID shows no hypervisor");
    if (effective == X86_WC)
        return MEMORY_COMBINING;
    return effective == X86_UC ? MEMORY_UNCACHED : MEMORY_OTHER;
}

/* The SDM lets the PAT's WC win over any MTRR, but a hypervisor may copy the MTRR to its tables. */
void memory_type_suspect(paddr_t address, struct message *cause)
{
    bool mtrr_is_uncached = mtrr_type(&x86_mtrrs, address) == X86_UC;

    if (cpu_may_be_guest())
        message_add(cause, "the hypervisor's second stage, which makes the BAR uncached%s",
                    mtrr_is_uncached ? ", perhaps after the MTRRs (UC here)" : "");
    else if (mtrr_is_uncached)
        message_add(cause, "an MTRR (UC here) that the PAT does not override, or a hypervisor "
                           "that hides itself");
    else
        message_add(cause, "the second stage of a hypervisor that hides itself");
}

const bool memory_uncached_stores_overlap = false;

bool cpu_may_be_guest(void)
{
    return x86_features.hypervisor;
}
