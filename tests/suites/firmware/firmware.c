/* The audit of what firmware hands over. It only reads. The rules are in drivers/audit and arch. */
#include "drivers/audit/rules.h"
#include "tests/harness/cpus.h"
#include "tests/harness/test.h"

static struct audit *new_audit(void)
{
    return test_alloc(sizeof(struct audit), 0);
}

static const struct handover *whole_handover(void)
{
    const struct handover *handover = test_platform()->handover;

    if (handover->error != OK) {
        test_fail("Plumb could not record firmware's tables: %s", error_text(handover->error));
        test_abandon();
    }
    return handover;
}

static const struct handover *walked_handover(void)
{
    const struct handover *handover = whole_handover();

    if (!handover->levels)
        test_skip("firmware does not translate with 4 KiB pages");
    return handover;
}

static void report(const struct audit *audit)
{
    for (size_t i = 0; i < audit->finding_count; i++) {
        const struct audit_rule *rule = audit->findings[i].rule;
        struct message line = audit_describe(&audit->findings[i]);

        if (rule->grade == AUDIT_MUST)
            test_fail("%s: %s", rule->kind, line.text);
        else if (rule->grade == AUDIT_UNCHECKED)
            test_unchecked(rule->kind, "%s", line.text);
        else
            test_warn("firmware", rule->kind, "%s", line.text);
    }
    CHECK(audit->checks > 0, "no rule was checked");
}

static void run(audit_function *function, const struct handover *handover)
{
    struct audit *audit = new_audit();
    struct message summary = {0};

    function(handover, test_platform(), audit, &summary);
    if (summary.text[0])
        test_detail("%s", summary.text);
    if (audit->checks)
        report(audit);
    if (!summary.text[0] || !audit->checks)
        test_skip("Plumb could not read firmware's tables");
}

TEST(firmware_entry, "firmware.entry")
{
    const struct cpu_handover *cpu = test_platform()->handover->cpu;
    struct audit *audit = new_audit();

    cpu->rules->audit_entry(cpu, audit);
    report(audit);
}

TEST(firmware_memory_map, "firmware.memory-map")
{
    run(audit_memory_map, whole_handover());
}

TEST(firmware_attributes, "firmware.attributes")
{
    if (!whole_handover()->attributes_address.value)
        test_skip("firmware has no Memory Attributes Table");
    run(audit_attributes, whole_handover());
}

TEST(firmware_page_tables, "firmware.page-tables")
{
    run(audit_page_tables, walked_handover());
}

TEST(firmware_memory_types, "firmware.memory-types")
{
    run(audit_memory_types, walked_handover());
}

static void compare_cpu(void *audit)
{
    handover_compare_cpu(audit);
}

TEST(firmware_cpus, "firmware.cpus")
{
    unsigned online = test_require_cpus();
    struct audit *audit = new_audit();

    compare_cpu(audit);
    FOR_EACH_OTHER_CPU (cpu)
        test_on_cpu(cpu, compare_cpu, audit);
    test_detail("on %u CPUs, %s", online, handover_comparison);
    if (online < cpu_count)
        test_unchecked("what firmware left on some CPUs", "%u did not start", cpu_count - online);
    report(audit);
}
