/* x86-64 CPUs that QEMU cannot be, as CPUID leaves and MSRs. The numbers are the manuals' own. */
#include "arch/io.h"
#include "arch/x86_64/features.h"
#include "arch/x86_64/machine_check.h"
#include "arch/x86_64/mtrr.h"
#include "tests/host/expect.h"

#define EXTENDED 0x80000000
#define LA57 BIT(12)
#define GUEST BIT(31)
#define SYSCFG 0xc0010010
#define TME_ACTIVATE 0x982
#define MCG_CAP 0x179

#define C_BIT 51 /* above any address of the host's */

static struct model {
    struct cpuid basic[0x22], extended[0x20];
    struct {
        uint32_t number;
        uint64_t value;
    } msrs[160];
    size_t msr_count;
} model;

static _Alignas(4096) uint64_t tables[5][512];

/* Beyond the last leaf a CPU gives some other leaf's data, so here every bit is set. */
struct cpuid x86_cpuid(uint32_t leaf)
{
    const struct cpuid *leaves = leaf & EXTENDED ? model.extended : model.basic;

    if (leaf > leaves->eax)
        return (struct cpuid){UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX};
    return leaves[leaf & ~EXTENDED];
}

static uint64_t read_model_msr(struct host_io *io, uint32_t number)
{
    (void)io;
    for (size_t i = model.msr_count; i--;) {
        if (model.msrs[i].number == number)
            return model.msrs[i].value;
    }
    fail_msg("reading MSR 0x%x would fault", number);
    return 0;
}

static void set_msr(uint32_t number, uint64_t value)
{
    model.msrs[model.msr_count].number = number;
    model.msrs[model.msr_count++].value = value;
}

/* With a PAT, CLFLUSH, no-execute pages and 48 address bits, and with no MSR. */
static void start_cpu(void)
{
    static struct host_io io = {.read_msr = read_model_msr};

    host_io = &io;
    model = (struct model){
        .basic = {[0].eax = 0x21, [1].edx = BIT(16) | BIT(19)},
        .extended = {[0].eax = 0x8000001f, [1].edx = BIT(20), [8].eax = 48},
    };
}

static void start_amd_cpu(uint64_t syscfg)
{
    start_cpu();
    model.extended[0x1f] = (struct cpuid){.eax = 1, .ebx = 5 << 6 | C_BIT};
    set_msr(SYSCFG, syscfg);
}

/* Firmware's tables, in which every address leads to one leaf. Step 0 is CR3. */
static const char *detect(unsigned levels, unsigned steps, uint64_t steps_with_c_bit)
{
    for (unsigned step = 1; step <= steps; step++) {
        uint64_t entry = step < steps ? (uintptr_t)tables[step] : steps < levels ? BIT(7) : 0;

        for (size_t i = 0; i < COUNT_OF(tables[0]); i++)
            tables[step - 1][i] = entry | 1 | (steps_with_c_bit >> step & 1) << C_BIT;
    }
    return x86_read_features(&x86_features, (uintptr_t)tables | (steps_with_c_bit & 1) << C_BIT,
                             levels == 5 ? LA57 : 0);
}

static void expect_address_bits(unsigned usable, unsigned for_keys)
{
    assert_null(detect(4, 4, 0));
    assert_int_equal(x86_features.physical_bits, usable);
    assert_int_equal(x86_features.encryption_bits, for_keys);
}

CASE(leaves_beyond_the_last_are_not_believed)
{
    start_cpu();
    model.basic[0].eax = 2;
    model.extended[0].eax = 0x80000004;
    expect_address_bits(36, 0);
    assert_false(x86_features.five_levels || x86_features.scalable_banks ||
                 x86_features.timer_wakes || x86_features.cr4);
    assert_int_equal(x86_counter_hz(), 0);
}

CASE(a_cpu_without_nx_a_pat_or_clflush_is_refused)
{
    start_cpu();
    model.basic[1].edx = BIT(16);
    assert_contains(detect(4, 4, 0), "CLFLUSH");
    model.basic[1].edx = 0;
    assert_contains(detect(4, 4, 0), "page attribute table");
    model.extended[1].edx = 0;
    assert_contains(detect(4, 4, 0), "enable NX");
}

CASE(the_c_bit_is_refused_at_any_step_of_the_walk)
{
    start_amd_cpu(BIT(23));
    for (unsigned levels = 4; levels <= 5; levels++) {
        for (unsigned steps = levels - 2; steps <= levels; steps++) {
            assert_null(detect(levels, steps, 0));
            for (unsigned step = 0; step <= steps; step++) {
                const char *why = detect(levels, steps, BIT(step));

                assert_non_null(why);
                assert_contains(why, "encrypted memory (SME or SEV)");
            }
        }
    }
}

CASE(a_trust_domain_is_refused)
{
    start_cpu();
    model.basic[0x21] = (struct cpuid){.ebx = 0x65746e49, .edx = 0x5844546c, .ecx = 0x20202020};
    assert_non_null(detect(4, 4, 0));
    assert_contains(detect(4, 4, 0), "encrypted memory (TDX)");
}

CASE(amd_takes_address_bits_only_when_encryption_is_enabled)
{
    start_amd_cpu(0);
    expect_address_bits(48, 0);
    start_amd_cpu(BIT(23));
    expect_address_bits(43, 5);
}

CASE(intel_takes_address_bits_for_key_ids)
{
    start_cpu();
    model.basic[7].ecx = BIT(13);
    set_msr(TME_ACTIVATE, UINT64_C(0x600000001));
    expect_address_bits(48, 0);
    set_msr(TME_ACTIVATE, UINT64_C(0x1001600000003));
    expect_address_bits(42, 6);
}

CASE(a_guest_reads_neither_msr)
{
    start_amd_cpu(0);
    model.msr_count = 0;
    model.basic[1].ecx = GUEST;
    model.basic[7].ecx = BIT(13);
    expect_address_bits(48, 0);
}

CASE(the_counters_rate_needs_the_ratio_and_the_crystal)
{
    start_cpu();
    assert_int_equal(x86_counter_hz(), 0);
    model.basic[0x15] = (struct cpuid){.eax = 2, .ebx = 250};
    assert_int_equal(x86_counter_hz(), 0);
    model.basic[0x15].ecx = 38400000;
    assert_int_equal(x86_counter_hz(), 4800000000);
}

/* The second bank's error has no address, and so no MSR for one. */
static void expect_banks(unsigned count, uint32_t first_status, unsigned stride)
{
    const uint64_t expected[] = {1, BIT(63), 0, count - 1, BIT(63) | BIT(58), 0x1234000};
    struct trap_register found;

    assert_null(detect(4, 4, 0));
    for (unsigned bank = 0; bank < count; bank++)
        set_msr(first_status + stride * bank, bank == 1 ? expected[1] : BIT(58));
    set_msr(first_status + stride * (count - 1), expected[4]);
    set_msr(first_status + stride * (count - 1) + 1, expected[5]);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_true(machine_check_register(i, &found));
        assert_int_equal(found.value, expected[i]);
    }
    assert_false(machine_check_register(COUNT_OF(expected), &found));
}

CASE(banks_are_read_as_far_as_they_have_msrs)
{
    start_cpu();
    set_msr(MCG_CAP, 0x100 | 6);
    expect_banks(6, 0x401, 4);
    start_cpu();
    set_msr(MCG_CAP, 64);
    expect_banks(32, 0x401, 4);
    start_cpu();
    set_msr(MCG_CAP, 64);
    model.extended[7].ebx = BIT(3);
    expect_banks(64, 0xc0002001, 16);
}

/* KVM has SYSCFG but no TOM2, and guests with a GPU are often told of no hypervisor. */
CASE(amds_top_of_memory_is_read_only_if_it_is_in_use)
{
    struct mtrr_state mtrrs = {0};

    start_amd_cpu(0);
    memcpy(&model.basic[0].ebx, "Auth", 4);
    set_msr(0xfe, 0);
    set_msr(0x2ff, 0x800);
    assert_null(detect(4, 4, 0));
    x86_read_mtrrs(&mtrrs);
    assert_int_equal(mtrr_type(&mtrrs, paddr(4 * GIB)), X86_UC);

    set_msr(SYSCFG, BITS(22, 21));
    set_msr(0xc001001d, 8 * GIB);
    x86_read_mtrrs(&mtrrs);
    assert_int_equal(mtrr_type(&mtrrs, paddr(4 * GIB)), X86_WB);
}
