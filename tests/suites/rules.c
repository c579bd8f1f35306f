#include "tests/suites/rules.h"

#include "arch/cpu.h"
#include "arch/image.h"
#include "arch/mmu.h"
#include "tests/harness/test.h"

#define WARNING_SUBJECT "mmu"

static bool is_plain_ram(struct phys_range range)
{
    return memmap_is_ram(&test_platform()->memory, range) &&
           mmu_uniform_bytes(range.base) >= range.bytes;
}

static struct phys_range between(uintptr_t start, uintptr_t end)
{
    return (struct phys_range){paddr(start), end - start};
}

struct checker *rules_start(enum rules_part part)
{
    const struct cpu *self = cpu_self();
    const struct stack *stack = &self->stacks[CPU_TASK_STACK];
    struct rig_host host = {
        .allocate = test_alloc,
        .is_plain_ram = is_plain_ram,
        .code = between((uintptr_t)image_text_start, (uintptr_t)image_rodata_end),
        .data = {between((uintptr_t)image_data_start, (uintptr_t)image_end),
                 between((uintptr_t)self, (uintptr_t)(self + 1)), between(stack->low, stack->high)},
    };
    struct rules_cpu cpu;

    sandbox_describe(test_space()->format, &cpu);

    struct checker *checker = checker_create(&cpu, &host, part, random_next(test_random()));
    const char *lack = cpu.model->lacks(&checker->rig->cpu, part);

    if (lack)
        test_skip("%s", lack);
    return checker;
}

void rules_finish(struct checker *checker)
{
    /* After a failure, a misdescribed fault is most likely another sign of the same cause. */
    if (!checker_flush(checker)) {
        test_fail("%s", checker->failure.cause.text);
        log_note("%s", checker->failure.values.text);
        return;
    }
    CHECK(checker->cases > 0, "no case ran");
    for (size_t i = 0; i < checker->warning_count; i++) {
        const struct checker_warning *warning = &checker->warnings[i];

        if (test_has_warned(WARNING_SUBJECT, warning->field->kind))
            continue;
        test_warn(WARNING_SUBJECT, warning->field->kind, "%s", warning->text.cause.text);
        log_note("%s", warning->text.values.text);
    }
}
