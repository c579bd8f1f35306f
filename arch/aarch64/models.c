#include "arch/aarch64/models.h"

#define ARM 0x41
#define CAVIUM 0x43
#define NVIDIA 0x4e
#define QUALCOMM 0x51
#define MICROSOFT 0x6d

/* Revisions are written as 0xRP, so r1p2 is 0x12. */
#define ANY_REVISION 0x00, 0xff

static const struct {
    enum erratum erratum;
    uint8_t implementer;
    uint16_t part;
    uint8_t first_revision;
    uint8_t last_revision;
} rows[] = {
    {ERRATUM_LATE_STORE, ARM, 0xd0b, ANY_REVISION},       /* Cortex-A76 */
    {ERRATUM_LATE_STORE, ARM, 0xd0e, ANY_REVISION},       /* Cortex-A76AE */
    {ERRATUM_LATE_STORE, ARM, 0xd0d, ANY_REVISION},       /* Cortex-A77 */
    {ERRATUM_LATE_STORE, ARM, 0xd41, ANY_REVISION},       /* Cortex-A78 */
    {ERRATUM_LATE_STORE, ARM, 0xd42, ANY_REVISION},       /* Cortex-A78AE */
    {ERRATUM_LATE_STORE, ARM, 0xd4b, ANY_REVISION},       /* Cortex-A78C */
    {ERRATUM_LATE_STORE, ARM, 0xd47, ANY_REVISION},       /* Cortex-A710 */
    {ERRATUM_LATE_STORE, ARM, 0xd44, ANY_REVISION},       /* Cortex-X1 */
    {ERRATUM_LATE_STORE, ARM, 0xd4c, ANY_REVISION},       /* Cortex-X1C */
    {ERRATUM_LATE_STORE, ARM, 0xd48, ANY_REVISION},       /* Cortex-X2 */
    {ERRATUM_LATE_STORE, ARM, 0xd4e, ANY_REVISION},       /* Cortex-X3 */
    {ERRATUM_LATE_STORE, ARM, 0xd82, ANY_REVISION},       /* Cortex-X4 */
    {ERRATUM_LATE_STORE, ARM, 0xd85, ANY_REVISION},       /* Cortex-X925 */
    {ERRATUM_LATE_STORE, ARM, 0xd8c, ANY_REVISION},       /* C1-Ultra */
    {ERRATUM_LATE_STORE, ARM, 0xd90, ANY_REVISION},       /* C1-Premium */
    {ERRATUM_LATE_STORE, ARM, 0xd0c, ANY_REVISION},       /* Neoverse N1 */
    {ERRATUM_LATE_STORE, ARM, 0xd49, ANY_REVISION},       /* Neoverse N2 */
    {ERRATUM_LATE_STORE, ARM, 0xd40, ANY_REVISION},       /* Neoverse V1 */
    {ERRATUM_LATE_STORE, ARM, 0xd4f, ANY_REVISION},       /* Neoverse V2 */
    {ERRATUM_LATE_STORE, ARM, 0xd84, ANY_REVISION},       /* Neoverse V3 */
    {ERRATUM_LATE_STORE, ARM, 0xd83, ANY_REVISION},       /* Neoverse V3AE */
    {ERRATUM_LATE_STORE, NVIDIA, 0x010, ANY_REVISION},    /* Olympus */
    {ERRATUM_LATE_STORE, MICROSOFT, 0xd49, ANY_REVISION}, /* Cobalt 100 */

    {ERRATUM_LATE_ACCESS, ARM, 0xd05, ANY_REVISION},      /* Cortex-A55 */
    {ERRATUM_LATE_ACCESS, ARM, 0xd0b, 0x00, 0x30},        /* Cortex-A76 */
    {ERRATUM_LATE_ACCESS, ARM, 0xd46, 0x00, 0x11},        /* Cortex-A510 */
    {ERRATUM_LATE_ACCESS, QUALCOMM, 0x804, 0xce, 0xfe},   /* Kryo 4xx Gold */
    {ERRATUM_LATE_ACCESS, QUALCOMM, 0x800, 0x00, 0x00},   /* Falkor */
    {ERRATUM_LATE_ACCESS, QUALCOMM, 0x200, ANY_REVISION}, /* Kryo */

    {ERRATUM_DEVICE_LOAD_PASSES, NVIDIA, 0x010, ANY_REVISION}, /* Olympus */
    {ERRATUM_DEVICE_LOAD_DEADLOCK, ARM, 0xd07, 0x00, 0x12},    /* Cortex-A57 */
    {ERRATUM_PAR_DEADLOCK, ARM, 0xd0d, 0x00, 0x10},            /* Cortex-A77 */
    {ERRATUM_EXECUTE_SYNDROME, ARM, 0xd4d, ANY_REVISION},      /* Cortex-A715 */

    {ERRATUM_DIRTY_UPDATE, ARM, 0xd05, ANY_REVISION},    /* Cortex-A55 */
    {ERRATUM_DIRTY_UPDATE, ARM, 0xd46, 0x00, 0x02},      /* Cortex-A510 */
    {ERRATUM_DIRTY_UPDATE, QUALCOMM, 0x805, 0xde, 0xde}, /* Kryo 4xx Silver */

    {ERRATUM_ASID_SWITCH, QUALCOMM, 0x800, 0x00, 0x00},   /* Falkor */
    {ERRATUM_ASID_SWITCH, QUALCOMM, 0x200, ANY_REVISION}, /* Kryo */
    {ERRATUM_ASID_SWITCH, CAVIUM, 0x0a1, 0x00, 0x11},     /* ThunderX */
    {ERRATUM_ASID_SWITCH, CAVIUM, 0x0a2, 0x00, 0x00},     /* ThunderX 81xx */
};

erratum_set arm_errata_of(uint64_t midr)
{
    uint64_t implementer = bit_field(midr, 31, 24);
    uint64_t part = bit_field(midr, 15, 4);
    uint64_t revision = bit_field(midr, 23, 20) << 4 | bit_field(midr, 3, 0);
    erratum_set errata = 0;

    /* The first Kryo cores have many part numbers, which share their top digit. */
    if (implementer == QUALCOMM && part >> 8 == 2)
        part = 0x200;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (rows[i].implementer == implementer && rows[i].part == part &&
            revision >= rows[i].first_revision && revision <= rows[i].last_revision)
            errata |= BIT(rows[i].erratum);
    }
    return errata;
}
