#include "arch/x86_64/features.h"

#include <string.h>

#include "arch/formats/x86_64.h"
#include "arch/x86_64/mtrr.h"
#include "arch/x86_64/registers.h"

#define LEAF_POWER 6
#define LEAF_COUNTER 0x15
#define LEAF_TRUST_DOMAIN 0x21
#define LEAF_EXTENDED 0x80000000
#define LEAF_EXTENDED_FEATURES 0x80000001
#define LEAF_RELIABILITY 0x80000007
#define LEAF_ADDRESS_SIZES 0x80000008
#define LEAF_ENCRYPTION 0x8000001f

#define FEATURES_EDX_MCE BIT(7)
#define FEATURES_EDX_APIC BIT(9)
#define FEATURES_EDX_MTRR BIT(12)
#define FEATURES_EDX_PAT BIT(16)
#define FEATURES_EDX_CLFLUSH BIT(19)
#define FEATURES_ECX_HYPERVISOR BIT(31)
#define POWER_EAX_TIMER_ALWAYS_RUNS BIT(2)
#define MORE_EBX_SMEP BIT(7)
#define MORE_EBX_SMAP BIT(20)
#define MORE_ECX_TME BIT(13)
#define MORE_ECX_LA57 BIT(16)
#define EXTENDED_EDX_NX BIT(20)
#define EXTENDED_EDX_GIGABYTE_PAGES BIT(26)
#define RELIABILITY_EBX_SCALABLE_BANKS BIT(3)
#define ENCRYPTION_EAX_SME_OR_SEV BITS(1, 0)

#define MSR_TME_ACTIVATE 0x982
#define TME_ENABLED BIT(1)
#define CONFIGURATION_ENCRYPTS BIT(23)

#define MSR_MTRR_CAPABILITIES 0xfe
#define MSR_MTRR_PAIRS 0x200
#define MSR_MTRR_DEFAULT 0x2ff
#define MSR_AMD_TOP_OF_MEMORY_2 0xc001001d

#define MTRR_HAS_FIXED BIT(8)

#define UNSTATED_PHYSICAL_BITS 36

struct cpuid read_cpuid(uint32_t leaf)
{
    return leaf <= x86_cpuid(leaf & LEAF_EXTENDED).eax ? x86_cpuid(leaf) : (struct cpuid){0};
}

uint64_t x86_counter_hz(void)
{
    struct cpuid ratio = read_cpuid(LEAF_COUNTER);

    /* ECX is the crystal's rate, which some CPUs leave at zero. */
    return ratio.eax ? (uint64_t)ratio.ecx * ratio.ebx / ratio.eax : 0;
}

static bool is_trust_domain(void)
{
    struct cpuid name = read_cpuid(LEAF_TRUST_DOMAIN);
    const uint32_t words[] = {name.ebx, name.edx, name.ecx};

    return memcmp(words, "IntelTDX    ", sizeof(words)) == 0;
}

/*
 * With AMD's C-bit in firmware's entries, tables without it would read RAM as ciphertext. Firmware
 * may set it in leaves only, so this follows the whole walk to the stack.
 */
static bool firmware_uses_c_bit(uint64_t cr3, bool five_levels)
{
    struct cpuid encryption = read_cpuid(LEAF_ENCRYPTION);
    uint64_t c_bit = BIT(bit_field(encryption.ebx, 5, 0));
    uintptr_t stack = (uintptr_t)__builtin_frame_address(0);
    uint64_t entry = cr3;

    if (!(encryption.eax & ENCRYPTION_EAX_SME_OR_SEV) || c_bit < 4 * GIB)
        return false;
    for (unsigned level = five_levels ? 5 : 4; level-- && !(entry & c_bit);) {
        const uint64_t *table = identity_pointer(paddr(entry & X86_ADDRESS));

        entry = table[paging_index(&x86_5level, level, stack)];
        if (entry & X86_LARGE)
            break;
    }
    return entry & c_bit;
}

/* CPUID counts these as address bits, but they choose a key. */
static unsigned count_encryption_bits(void)
{
    struct cpuid amd = read_cpuid(LEAF_ENCRYPTION);

    if (amd.eax & ENCRYPTION_EAX_SME_OR_SEV &&
        read_msr(MSR_SYSTEM_CONFIGURATION) & CONFIGURATION_ENCRYPTS)
        return bit_field(amd.ebx, 11, 6);

    uint64_t intel =
        read_cpuid(LEAF_MORE_FEATURES).ecx & MORE_ECX_TME ? read_msr(MSR_TME_ACTIVATE) : 0;
    return intel & TME_ENABLED ? bit_field(intel, 35, 32) : 0;
}

const char *x86_read_features(struct x86_features *result, uint64_t cr3, uint64_t cr4)
{
    struct cpuid features = read_cpuid(LEAF_FEATURES);
    struct cpuid more = read_cpuid(LEAF_MORE_FEATURES);
    struct cpuid extended = read_cpuid(LEAF_EXTENDED_FEATURES);
    unsigned stated_bits = bit_field(read_cpuid(LEAF_ADDRESS_SIZES).eax, 7, 0);
    bool guest = features.ecx & FEATURES_ECX_HYPERVISOR;

    if (!(extended.edx & EXTENDED_EDX_NX))
        return "no-execute pages are turned off; enable NX or XD in firmware's set-up";
    if (!(features.edx & FEATURES_EDX_PAT))
        return "it has no page attribute table";
    if (!(features.edx & FEATURES_EDX_CLFLUSH))
        return "it has no CLFLUSH instruction";
    if (is_trust_domain())
        return "firmware runs in encrypted memory (TDX)";
    if (firmware_uses_c_bit(cr3, cr4 & CR4_LA57))
        return "firmware runs in encrypted memory (SME or SEV)";

    /* A guest's addresses hold no keys, and a missing MSR would fault in firmware's world. */
    unsigned encryption_bits = guest ? 0 : count_encryption_bits();

    *result = (struct x86_features){
        .five_levels = more.ecx & MORE_ECX_LA57,
        .firmware_five_levels = cr4 & CR4_LA57,
        .gigabyte_pages = extended.edx & EXTENDED_EDX_GIGABYTE_PAGES,
        .hypervisor = guest,
        .mtrrs = features.edx & FEATURES_EDX_MTRR,
        .scalable_banks = read_cpuid(LEAF_RELIABILITY).ebx & RELIABILITY_EBX_SCALABLE_BANKS,
        .timer_wakes = guest || read_cpuid(LEAF_POWER).eax & POWER_EAX_TIMER_ALWAYS_RUNS,
        .physical_bits = (stated_bits ? stated_bits : UNSTATED_PHYSICAL_BITS) - encryption_bits,
        .encryption_bits = encryption_bits,
        .cache_line_bytes = max_u64(8 * bit_field(features.ebx, 15, 8), 32),
        .cr4 = (features.edx & FEATURES_EDX_MCE ? CR4_MCE : 0) |
               (more.ebx & MORE_EBX_SMEP ? CR4_SMEP : 0) |
               (more.ebx & MORE_EBX_SMAP ? CR4_SMAP : 0),
    };
    if (features.edx & FEATURES_EDX_APIC)
        result->apic_page = paddr(read_msr(MSR_APIC_BASE) & X86_ADDRESS);
    return NULL;
}

/* Hygon's CPUs have AMD's MSRs too. In a guest they may be absent, and a read would fault. */
static bool has_amd_msrs(void)
{
    uint32_t name = x86_cpuid(0).ebx;

    return !x86_features.hypervisor &&
           (memcmp(&name, "Auth", 4) == 0 || memcmp(&name, "Hygo", 4) == 0);
}

void x86_read_mtrrs(struct mtrr_state *state)
{
    static const uint16_t fixed[MTRR_FIXED_COUNT] = {0x250, 0x258, 0x259, 0x268, 0x269, 0x26a,
                                                     0x26b, 0x26c, 0x26d, 0x26e, 0x26f};
    uint64_t capabilities = read_msr(MSR_MTRR_CAPABILITIES);

    state->default_type = read_msr(MSR_MTRR_DEFAULT);
    state->pair_count = min_u64(bit_field(capabilities, 7, 0), MTRR_MAX_PAIRS);
    for (uint32_t i = 0; i < state->pair_count; i++) {
        state->pairs[i].base = read_msr(MSR_MTRR_PAIRS + 2 * i);
        state->pairs[i].mask = read_msr(MSR_MTRR_PAIRS + 2 * i + 1);
    }
    for (size_t i = 0; i < MTRR_FIXED_COUNT && capabilities & MTRR_HAS_FIXED; i++)
        state->fixed[i] = read_msr(fixed[i]);
    state->amd_configuration = has_amd_msrs() ? read_msr(MSR_SYSTEM_CONFIGURATION) : 0;
    /* KVM, which may hide itself, gives 0 for SYSCFG but faults at TOM2. */
    if (state->amd_configuration & AMD_TOP_IS_WRITE_BACK)
        state->amd_top = read_msr(MSR_AMD_TOP_OF_MEMORY_2);
}
