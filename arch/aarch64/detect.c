/* What this arm64 CPU is and has. */
#include <inttypes.h>
#include <stdio.h>

#include "arch/aarch64/handover_rules.h"
#include "arch/aarch64/models.h"
#include "arch/aarch64/registers.h"
#include "arch/image.h"
#include "arch/io.h"
#include "arch/mmu.h"

struct arm_features arm_features;
bool arm_guards_device_loads;

struct cpu_model cpu_model(void)
{
    return (struct cpu_model){0};
}

erratum_set errata_detect(void)
{
    erratum_set errata = arm_errata_of(READ_REGISTER(midr_el1));

    if (errata & (BIT(ERRATUM_DEVICE_LOAD_PASSES) | BIT(ERRATUM_DEVICE_LOAD_DEADLOCK)))
        arm_guards_device_loads = true;
    errata_record(errata);
    return errata;
}

/* Whether E2H is always on, even if it reads as 0. Older CPUs read ID_AA64MMFR4_EL1 as zero. */
static bool lacks_e2h_off(void)
{
    return bit_field(READ_REGISTER(s3_0_c0_c7_4), 27, 24) >= 8;
}

bool arm_firmware_uses_e2h(void)
{
    return arm_at_el2() && (READ_REGISTER(hcr_el2) & HCR_E2H || lacks_e2h_off());
}

enum error cpu_detect(const struct machine *machine, const char **why)
{
    if (arm_exception_level() == 3) {
        *why = "firmware runs at EL3, and Plumb needs EL1 or EL2";
        return ERR_UNSUPPORTED;
    }
    arm_features = (struct arm_features){arm_firmware_uses_e2h(), machine->psci, machine->gic};
    /* Already now, as devices are read before Plumb's world is entered. */
    errata_detect();
    /* Some of the code runs with the MMU off, and is then fetched from memory itself. */
    mmu_flush_cache(vaddr_of(image_text_start), (uint64_t)(image_text_end - image_text_start));
    return OK;
}

const char *cpu_choose_e2h(bool on)
{
    if (!arm_at_el2())
        return "firmware runs at EL1, and E2H belongs to EL2";
    if (on && !(READ_REGISTER(id_aa64mmfr1_el1) & MMFR1_VHE))
        return "this CPU lacks the Virtualization Host Extensions";
    /* On some CPUs E2H is always on although no ID register says so. */
    if (!on && (lacks_e2h_off() || arm_try_hcr(READ_REGISTER(hcr_el2) & ~HCR_E2H) & HCR_E2H))
        return "this CPU has E2H always on";
    arm_features.e2h = on;
    return NULL;
}

uint64_t cpu_low_memory_bytes(void)
{
    return 0;
}

void cpu_use_low_memory(paddr_t base)
{
    (void)base;
}

void cpu_describe(char *text, size_t bytes)
{
    snprintf(text, bytes, "MIDR 0x%08" PRIx64 ", at EL%u%s%s", READ_REGISTER(midr_el1),
             arm_exception_level(), arm_features.e2h ? " with E2H" : "",
             READ_REGISTER(isr_el1) & ISR_SERROR ? ", and firmware left an SError pending" : "");
}

uint64_t cpu_hardware_id(void)
{
    return READ_REGISTER(mpidr_el1) & MPIDR_AFFINITY;
}

/* The architecture does not say which affinity level, if any, is a socket. */
int cpu_socket_shift(void)
{
    return -1;
}
