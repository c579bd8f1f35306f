/* The identifiers are those that real parts report. */
#include "arch/aarch64/models.h"
#include "arch/x86_64/models.h"
#include "tests/host/expect.h"

#define HAS(name) BIT(ERRATUM_##name)
#define SAFE_RESIZE BIT(6)

CASE(arm_cores_match_by_implementer_part_and_revision)
{
    static const uint64_t cores[][2] = {
        {0x413fd0c1, HAS(LATE_STORE)}, /* Neoverse N1 r3p1 */
        {0x410fd4f0, HAS(LATE_STORE)}, /* Neoverse V2 */
        {0x6d0fd490, HAS(LATE_STORE)}, /* Cobalt 100 */
        {0x410fd8e0, 0},               /* Neoverse N3 */
        {0x480fd0c0, 0},               /* N1's part number, from another implementer */
        {0x4e0f0100, HAS(LATE_STORE) | HAS(DEVICE_LOAD_PASSES)},
        {0x413fd0b0, HAS(LATE_STORE) | HAS(LATE_ACCESS)}, /* Cortex-A76 r3p0 */
        {0x413fd0b1, HAS(LATE_STORE)},
        {0x412fd050, HAS(LATE_ACCESS) | HAS(DIRTY_UPDATE)}, /* Cortex-A55 */
        {0x410fd462, HAS(LATE_ACCESS) | HAS(DIRTY_UPDATE)}, /* Cortex-A510 r0p2 */
        {0x410fd463, HAS(LATE_ACCESS)},
        {0x411fd461, HAS(LATE_ACCESS)},
        {0x411fd462, 0},
        {0x410fd07f, HAS(DEVICE_LOAD_DEADLOCK)}, /* Cortex-A57: r0p15 is before r1p2 */
        {0x411fd072, HAS(DEVICE_LOAD_DEADLOCK)},
        {0x411fd073, 0},
        {0x411fd0d0, HAS(LATE_STORE) | HAS(PAR_DEADLOCK)}, /* Cortex-A77 r1p0 */
        {0x411fd0d1, HAS(LATE_STORE)},
        {0x51df805e, HAS(DIRTY_UPDATE)},
        {0x51cf804d, 0},
        {0x51cf804e, HAS(LATE_ACCESS)},
        {0x511f2112, HAS(LATE_ACCESS) | HAS(ASID_SWITCH)}, /* Kryo, part 0x211 */
        {0x431f0a11, HAS(ASID_SWITCH)},
        {0x410fd034, 0}, /* Cortex-A53 */
    };

    for (size_t i = 0; i < COUNT_OF(cores); i++) {
        if (arm_errata_of(cores[i][0]) != cores[i][1])
            fail_msg("MIDR %#lx gives %#x", cores[i][0], arm_errata_of(cores[i][0]));
    }
}

static erratum_set x86(enum cpu_vendor vendor, uint32_t signature, uint32_t microcode,
                       uint64_t capabilities)
{
    return x86_errata_of(&(struct x86_model){vendor, signature, microcode, capabilities});
}

CASE(microcode_ends_the_invlpg_erratum)
{
    static const uint32_t fixes[][2] = {{0x90672, 0x2e},  {0x906a3, 0x42c},  {0xb06e0, 0x11},
                                        {0xb0671, 0x118}, {0xb06a2, 0x4117}, {0xb06f2, 0x2e}};

    for (size_t i = 0; i < COUNT_OF(fixes); i++) {
        assert_int_equal(x86(CPU_INTEL, fixes[i][0], fixes[i][1] - 1, SAFE_RESIZE),
                         HAS(INVLPG_GLOBAL));
        assert_int_equal(x86(CPU_INTEL, fixes[i][0], fixes[i][1], SAFE_RESIZE), 0);
        assert_int_equal(x86(CPU_OTHER_VENDOR, fixes[i][0], 0, 0), 0);
    }
}

CASE(x86_families_and_models_take_their_extensions)
{
    assert_int_equal(x86(CPU_INTEL, 0x50654, 0x2007006, 0), HAS(PAGE_RESIZE)); /* Skylake */
    assert_int_equal(x86(CPU_INTEL, 0x806f8, 0, SAFE_RESIZE), 0);              /* Sapphire Rapids */
    assert_int_equal(x86(CPU_INTEL, 0x50671, 0, SAFE_RESIZE), HAS(STRAY_USAGE));
    assert_int_equal(x86(CPU_AMD, 0x100f42, 0, 0), HAS(PAGE_RESIZE)); /* family 0x10 */
    assert_int_equal(x86(CPU_AMD, 0xa00f11, 0, 0), 0);                /* Milan */
}

CASE(an_erratum_of_any_cpu_is_present_and_has_its_words)
{
    for (enum erratum erratum = 0; erratum < ERRATUM_COUNT; erratum++) {
        assert_false(erratum_is_present(erratum));
        errata_record(BIT(erratum));
        errata_record(0);
        assert_true(erratum_is_present(erratum));
        assert_null(strchr(erratum_text(erratum).name, ' '));
        assert_contains(erratum_text(erratum).workaround, "Plumb");
    }
}
