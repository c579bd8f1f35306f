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
#define MSR_CAPABILITIES 0x10a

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
