/* The x86-64 side of arch/memory_type.h. */
#include "arch/memory_type.h"

#include "arch/x86_64/features.h"
#include "arch/x86_64/mtrr.h"
#include "arch/x86_64/registers.h"

enum memory_effect memory_type_explain(enum page_type type, paddr_t address, struct message *why)
{
    static const char *const names[] = {"UC", "WC", "?", "?", "WT", "WP", "WB", "UC-"};
    enum x86_type pat = bit_field(read_msr(MSR_PAT), 8 * type + 2, 8 * type);
    enum x86_type mtrr = mtrr_type(&x86_mtrrs, address);
    enum x86_type effective = mtrr_effective_type(mtrr, pat);

    message_add(why, "%s, from PAT entry %u (%s) with the MTRRs (%s); %s", names[effective], type,
                names[pat], names[mtrr],
                cpu_may_be_guest() ? "a hypervisor is above, and may override it"
                                   : "CPUID shows no hypervisor");
    if (effective == X86_WC)
        return MEMORY_COMBINING;
    return effective == X86_UC ? MEMORY_UNCACHED : MEMORY_OTHER;
}

bool cpu_may_be_guest(void)
{
    return x86_features.hypervisor;
}
