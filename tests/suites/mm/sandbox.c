#include "tests/suites/mm/sandbox.h"

#include "arch/mmu.h"
#include "tests/harness/cpus.h"

static bool may_be_cached(struct phys_range range)
{
    return memmap_is_ram(&test_platform()->memory, range) &&
           mmu_uniform_bytes(range.base) >= range.bytes;
}

struct sandbox *test_sandboxes(size_t count)
{
    struct sandbox_machine machine = {test_space()->format, test_space()->root, test_spread(),
                                      may_be_cached, test_random()};
    struct sandbox *sandboxes = test_alloc(count * sizeof(*sandboxes), 0);

    if (machine.spread->count < 2)
        test_skip("firmware had no frames to spare");
    for (size_t i = 0; i < count; i++)
        sandbox_init(&sandboxes[i], &machine,
                     test_alloc(SANDBOX_TABLES * test_page_bytes(), test_page_bytes()));
    test_defer(sandbox_leave, NULL);
    return sandboxes;
}

void require_no_finding(const struct finding *finding)
{
    char fault[160] = "";

    if (finding->has_fault)
        fault_describe(&finding->fault, fault, sizeof(fault));
    REQUIRE(CHECK(!finding->grade, "%s%s%s", finding->text.text, fault[0] ? ": " : "", fault));
}

void warn_of_tag_errata(void)
{
    if (erratum_is_present(ERRATUM_INVLPG_GLOBAL))
        test_warn_of_erratum(ERRATUM_INVLPG_GLOBAL, "PCIDs are not tested");
    if (erratum_is_present(ERRATUM_ASID_SWITCH))
        test_warn_of_erratum(ERRATUM_ASID_SWITCH, "ASIDs are not tested");
}

/* The features that can differ between cores, as one number. */
static void summarise_tlb(void *summary)
{
    struct tlb_form forms[TLB_MAX_FORMS];

    *(uint64_t *)summary = tlb_forms(forms) << 8 | tlb_features().tag_bits;
}

struct cpu *next_partner(const struct cpu *previous)
{
    static uint64_t own, other;
    unsigned index = previous ? previous->index : random_below(test_random(), cpu_count);

    test_require_cpus();
    summarise_tlb(&own);
    for (unsigned i = 1; i <= cpu_count; i++) {
        struct cpu *cpu = &cpus[(index + i) % cpu_count];

        if (cpu->index == 0 || !smp_is_online(cpu))
            continue;
        test_on_cpu(cpu, summarise_tlb, &other);
        if (other == own)
            return cpu;
    }
    test_skip("no other CPU has this one's forms of invalidation and width of tag");
}
