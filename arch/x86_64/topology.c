/* Which bits of an APIC ID number the socket (Intel SDM, "Hierarchical Mapping of CPUID"). */
#include "arch/cpu.h"
#include "arch/x86_64/features.h"

#define LEAF_AMD_SIZES 0x80000008
#define FEATURES_EDX_MANY_THREADS BIT(28)
#define MAX_LEVELS 8

/* The last level's shift covers the whole package, with any dies and modules that are not listed.
 */
static unsigned shift_of_last_level(void)
{
    unsigned shift = 0;

    for (uint32_t level = 0; level < MAX_LEVELS; level++) {
        struct cpuid topology = x86_cpuid_subleaf(LEAF_TOPOLOGY, level);

        if (!bit_field(topology.ecx, 15, 8))
            break;
        shift = bit_field(topology.eax, 4, 0);
    }
    return shift;
}

static unsigned shift_of_older_cpu(void)
{
    struct cpuid features = read_cpuid(LEAF_FEATURES);
    unsigned shift = bit_field(read_cpuid(LEAF_AMD_SIZES).ecx, 15, 12);

    if (shift || !(features.edx & FEATURES_EDX_MANY_THREADS))
        return shift;
    while (BIT(shift) < bit_field(features.ebx, 23, 16))
        shift++;
    return shift;
}

int cpu_socket_shift(void)
{
    return (int)(read_cpuid(LEAF_TOPOLOGY).ebx ? shift_of_last_level() : shift_of_older_cpu());
}
