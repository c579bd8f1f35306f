/* What this x86-64 CPU is and has. */
#include <stdio.h>
#include <string.h>

#include "arch/cpu.h"
#include "arch/x86_64/apic.h"
#include "arch/x86_64/mtrr.h"
#include "arch/x86_64/registers.h"

#define LEAF_FEATURES 1
#define LEAF_MORE_FEATURES 7
#define LEAF_TOPOLOGY 0xb
#define LEAF_EXTENDED_FEATURES 0x80000001
#define LEAF_BRAND 0x80000002
#define LEAF_ADDRESS_SIZES 0x80000008
#define LEAF_ENCRYPTION 0x8000001f

#define FEATURES_EDX_MCE BIT(7)
#define FEATURES_EDX_APIC BIT(9)
#define FEATURES_EDX_MTRR BIT(12)
#define FEATURES_EDX_PAT BIT(16)
#define FEATURES_ECX_HYPERVISOR BIT(31)
#define MORE_EBX_SMEP BIT(7)
#define MORE_EBX_SMAP BIT(20)
#define MORE_ECX_LA57 BIT(16)
#define EXTENDED_EDX_NX BIT(20)
#define EXTENDED_EDX_GIGABYTE_PAGES BIT(26)
#define ENCRYPTION_EAX_SME_OR_SEV BITS(1, 0)

#define MSR_MTRR_CAPABILITIES 0xfe
#define MSR_MTRR_PAIRS 0x200
#define MSR_MTRR_DEFAULT 0x2ff

struct x86_features x86_features;
struct mtrr_state x86_mtrrs;

static void read_mtrrs(struct mtrr_state *state)
{
    state->default_type = read_msr(MSR_MTRR_DEFAULT);
    state->pair_count = min_u64(bit_field(read_msr(MSR_MTRR_CAPABILITIES), 7, 0), MTRR_MAX_PAIRS);
    for (uint32_t i = 0; i < state->pair_count; i++) {
        state->pairs[i].base = read_msr(MSR_MTRR_PAIRS + 2 * i);
        state->pairs[i].mask = read_msr(MSR_MTRR_PAIRS + 2 * i + 1);
    }
}

/* With AMD's C-bit in firmware's entries, tables without it would read RAM as ciphertext. */
static bool firmware_encrypts_memory(void)
{
    struct cpuid encryption = read_cpuid(LEAF_ENCRYPTION);
    uint64_t c_bit = BIT(bit_field(encryption.ebx, 5, 0));
    uint64_t root = READ_REGISTER(cr3);

    if (!(encryption.eax & ENCRYPTION_EAX_SME_OR_SEV) || c_bit < 4 * GIB)
        return false;
    return root & c_bit || *(const uint64_t *)(uintptr_t)(root & BITS(51, 12)) & c_bit;
}

enum error cpu_detect(const struct machine *machine, const char **why)
{
    struct cpuid features = read_cpuid(LEAF_FEATURES);
    struct cpuid more = read_cpuid(LEAF_MORE_FEATURES);
    struct cpuid extended = read_cpuid(LEAF_EXTENDED_FEATURES);
    unsigned physical_bits = bit_field(read_cpuid(LEAF_ADDRESS_SIZES).eax, 7, 0);

    *why = NULL;
    if (!(extended.edx & EXTENDED_EDX_NX))
        *why = "no-execute pages are turned off; enable NX or XD in firmware's set-up";
    else if (!(features.edx & FEATURES_EDX_PAT))
        *why = "it has no page attribute table";
    else if (firmware_encrypts_memory())
        *why = "firmware runs in encrypted memory (SME or SEV)";
    if (*why)
        return ERR_UNSUPPORTED;

    x86_features = (struct x86_features){
        .five_levels = more.ecx & MORE_ECX_LA57,
        .firmware_five_levels = READ_REGISTER(cr4) & CR4_LA57,
        .gigabyte_pages = extended.edx & EXTENDED_EDX_GIGABYTE_PAGES,
        .hypervisor = features.ecx & FEATURES_ECX_HYPERVISOR,
        .physical_bits = physical_bits ? physical_bits : 36,
        .cache_line_bytes = max_u64(8 * bit_field(features.ebx, 15, 8), 32),
        .cr4 = (features.edx & FEATURES_EDX_MCE ? CR4_MCE : 0) |
               (more.ebx & MORE_EBX_SMEP ? CR4_SMEP : 0) |
               (more.ebx & MORE_EBX_SMAP ? CR4_SMAP : 0),
        .pit = machine->pit,
    };
    if (features.edx & FEATURES_EDX_APIC)
        x86_features.apic_page = paddr(read_msr(MSR_APIC_BASE) & BITS(51, 12));
    if (features.edx & FEATURES_EDX_MTRR)
        read_mtrrs(&x86_mtrrs);
    return OK;
}

const char *cpu_choose_e2h(bool on)
{
    (void)on;
    return "it is for arm64";
}

void cpu_describe(char *text, size_t bytes)
{
    struct cpuid words[3];
    char brand[sizeof(words) + 1] = {0};

    for (uint32_t i = 0; i < COUNT_OF(words); i++)
        words[i] = read_cpuid(LEAF_BRAND + i);
    memcpy(brand, words, sizeof(words));
    snprintf(text, bytes, "%s%s", brand + strspn(brand, " "),
             read_cpuid(LEAF_FEATURES).ecx & FEATURES_ECX_HYPERVISOR ? ", under a hypervisor" : "");
}

uint64_t cpu_hardware_id(void)
{
    struct cpuid topology = read_cpuid(LEAF_TOPOLOGY);

    return topology.ebx ? topology.edx : bit_field(read_cpuid(LEAF_FEATURES).ebx, 31, 24);
}
