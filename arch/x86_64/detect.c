/* What this x86-64 CPU is and has. */
#include <stdio.h>
#include <string.h>

#include "arch/cpu.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/models.h"
#include "arch/x86_64/mtrr.h"
#include "arch/x86_64/registers.h"

#define LEAF_HYBRID 0x1a
#define LEAF_BRAND 0x80000002

#define MORE_EDX_CAPABILITIES BIT(29)
#define HYBRID_ATOM 0x20

#define MSR_MICROCODE 0x8b
#define MSR_MTRR_CAPABILITIES 0xfe
#define MSR_CAPABILITIES 0x10a
#define MSR_MTRR_PAIRS 0x200
#define MSR_MTRR_DEFAULT 0x2ff
#define MSR_AMD_TOP_OF_MEMORY_2 0xc001001d

#define MTRR_HAS_FIXED BIT(8)

struct x86_features x86_features;
struct mtrr_state x86_mtrrs;

struct cpuid x86_cpuid_subleaf(uint32_t leaf, uint32_t subleaf)
{
    struct cpuid result;

    __asm__ volatile("cpuid"
                     : "=a"(result.eax), "=b"(result.ebx), "=c"(result.ecx), "=d"(result.edx)
                     : "a"(leaf), "c"(subleaf)
                     : "memory");
    return result;
}

struct cpuid x86_cpuid(uint32_t leaf)
{
    return x86_cpuid_subleaf(leaf, 0);
}

static enum cpu_vendor read_vendor(void)
{
    struct cpuid name = x86_cpuid(0);
    const uint32_t words[] = {name.ebx, name.edx, name.ecx};

    if (memcmp(words, "GenuineIntel", sizeof(words)) == 0)
        return CPU_INTEL;
    return memcmp(words, "AuthenticAMD", sizeof(words)) == 0 ? CPU_AMD : CPU_OTHER_VENDOR;
}

struct cpu_model cpu_model(void)
{
    struct cpu_model model = x86_decode_model(read_vendor(), x86_cpuid(LEAF_FEATURES).eax);

    model.is_efficiency_core = bit_field(read_cpuid(LEAF_HYBRID).eax, 31, 24) == HYBRID_ATOM;
    return model;
}

erratum_set errata_detect(void)
{
    struct x86_model model = {.vendor = read_vendor(), .signature = x86_cpuid(LEAF_FEATURES).eax};

    if (model.vendor == CPU_INTEL) {
        /* CPUID puts the revision into the register (Intel SDM, "Determining the Signature"). */
        write_msr(MSR_MICROCODE, 0);
        x86_cpuid(LEAF_FEATURES);
        model.microcode = read_msr(MSR_MICROCODE) >> 32;
        if (read_cpuid(LEAF_MORE_FEATURES).edx & MORE_EDX_CAPABILITIES)
            model.capabilities = read_msr(MSR_CAPABILITIES);
    }

    erratum_set errata = x86_errata_of(&model);
    errata_record(errata);
    return errata;
}

/* Hygon's CPUs have AMD's MSRs too. In a guest they may be absent, and a read would fault. */
static bool has_amd_msrs(void)
{
    uint32_t name = x86_cpuid(0).ebx;

    return !x86_features.hypervisor && (read_vendor() == CPU_AMD || memcmp(&name, "Hygo", 4) == 0);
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
    if (has_amd_msrs()) {
        state->amd_configuration = read_msr(MSR_SYSTEM_CONFIGURATION);
        state->amd_top = read_msr(MSR_AMD_TOP_OF_MEMORY_2);
    }
}

enum error cpu_detect(const struct machine *machine, const char **why)
{
    *why = x86_read_features(&x86_features, READ_REGISTER(cr3), READ_REGISTER(cr4));
    if (*why)
        return ERR_UNSUPPORTED;
    x86_features.pit = machine->pit;
    x86_features.acpi_timer_port = machine->acpi_timer_port;
    if (x86_features.mtrrs)
        x86_read_mtrrs(&x86_mtrrs);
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
    char keys[48] = "";

    for (uint32_t i = 0; i < COUNT_OF(words); i++)
        words[i] = read_cpuid(LEAF_BRAND + i);
    memcpy(brand, words, sizeof(words));
    if (x86_features.encryption_bits)
        snprintf(keys, sizeof(keys), ", %u address bits for encryption",
                 x86_features.encryption_bits);
    snprintf(text, bytes, "%s%s%s", brand + strspn(brand, " "), keys,
             x86_features.hypervisor ? ", under a hypervisor" : "");
}

uint64_t cpu_hardware_id(void)
{
    struct cpuid topology = read_cpuid(LEAF_TOPOLOGY);

    return topology.ebx ? topology.edx : bit_field(read_cpuid(LEAF_FEATURES).ebx, 31, 24);
}
