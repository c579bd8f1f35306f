#include "arch/x86_64/models.h"

#define NEVER_FIXED 0
#define CAPABILITY_SAFE_RESIZE BIT(6) /* IF_PSCHANGE_MC_NO */

static const struct row {
    enum erratum erratum;
    enum cpu_vendor vendor;
    uint16_t family;
    uint8_t first_model;
    uint8_t last_model;
    uint32_t fixed_by_microcode;
    uint64_t fixed_by_capability;
} rows[] = {
    {ERRATUM_INVLPG_GLOBAL, CPU_INTEL, 6, 0x97, 0x97, 0x2e, 0},   /* Alder Lake */
    {ERRATUM_INVLPG_GLOBAL, CPU_INTEL, 6, 0x9a, 0x9a, 0x42c, 0},  /* Alder Lake, mobile */
    {ERRATUM_INVLPG_GLOBAL, CPU_INTEL, 6, 0xbe, 0xbe, 0x11, 0},   /* Alder Lake N */
    {ERRATUM_INVLPG_GLOBAL, CPU_INTEL, 6, 0xb7, 0xb7, 0x118, 0},  /* Raptor Lake */
    {ERRATUM_INVLPG_GLOBAL, CPU_INTEL, 6, 0xba, 0xba, 0x4117, 0}, /* Raptor Lake P */
    {ERRATUM_INVLPG_GLOBAL, CPU_INTEL, 6, 0xbf, 0xbf, 0x2e, 0},   /* Raptor Lake S */

    /* This takes in some old Atoms that are sound but cannot say so. The workaround is free. */
    {ERRATUM_PAGE_RESIZE, CPU_INTEL, 6, 0x00, 0xff, NEVER_FIXED, CAPABILITY_SAFE_RESIZE},
    {ERRATUM_PAGE_RESIZE, CPU_AMD, 0x10, 0x00, 0xff, NEVER_FIXED, 0},

    {ERRATUM_STRAY_USAGE, CPU_INTEL, 6, 0x57, 0x57, NEVER_FIXED, 0}, /* Knights Landing */
};

static bool is_fixed(const struct row *row, const struct x86_model *cpu)
{
    return cpu->capabilities & row->fixed_by_capability ||
           (row->fixed_by_microcode != NEVER_FIXED && cpu->microcode >= row->fixed_by_microcode);
}

struct cpu_model x86_decode_model(enum cpu_vendor vendor, uint32_t signature)
{
    struct cpu_model model = {vendor, bit_field(signature, 11, 8), bit_field(signature, 7, 4),
                              false};

    if (model.family == 6 || model.family == 0xf)
        model.number |= bit_field(signature, 19, 16) << 4;
    if (model.family == 0xf)
        model.family += bit_field(signature, 27, 20);
    return model;
}

erratum_set x86_errata_of(const struct x86_model *cpu)
{
    struct cpu_model model = x86_decode_model(cpu->vendor, cpu->signature);
    erratum_set errata = 0;

    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (row->vendor == model.vendor && row->family == model.family &&
            model.number >= row->first_model && model.number <= row->last_model &&
            !is_fixed(row, cpu))
            errata |= BIT(row->erratum);
    }
    return errata;
}
