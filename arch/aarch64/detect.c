/* What this arm64 CPU is and has. */
#include <inttypes.h>
#include <stdio.h>

#include "arch/aarch64/registers.h"
#include "arch/image.h"
#include "arch/mmu.h"

struct arm_features arm_features;

static bool firmware_uses_e2h(void)
{
    return arm_at_el2() && READ_REGISTER(hcr_el2) & HCR_E2H;
}

enum error cpu_detect(const struct machine *machine, const char **why)
{
    (void)machine;
    if (arm_exception_level() == 3) {
        *why = "firmware runs at EL3, and Plumb needs EL1 or EL2";
        return ERR_UNSUPPORTED;
    }
    arm_features.e2h = firmware_uses_e2h();
    /* Some of the code runs with the MMU off, and is then fetched from memory itself. */
    mmu_flush_cache(vaddr_of(image_text_start), (uint64_t)(image_text_end - image_text_start));
    return OK;
}

void cpu_describe(char *text, size_t bytes)
{
    snprintf(text, bytes, "MIDR 0x%08" PRIx64 ", at EL%u%s", READ_REGISTER(midr_el1),
             arm_exception_level(), arm_features.e2h ? " with E2H" : "");
}

uint64_t cpu_hardware_id(void)
{
    return READ_REGISTER(mpidr_el1) & MPIDR_AFFINITY;
}
