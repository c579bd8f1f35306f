/* The other CPUs: that they start, share one view of memory, and can interrupt each other. */
#include <inttypes.h>

#include "arch/lock.h"
#include "arch/mmu.h"
#include "tests/harness/cpus.h"
#include "tests/harness/test.h"

#define SIGNAL_LIMIT_US 5000000
#define MASKED_WAIT_US 1000
#define ATOMIC_ADDITIONS 80000 /* in all, as hundreds of CPUs are slow on one cache line */
#define LOCK_ROUNDS 16

static struct mmu_settings boot_settings;

static void check_identity(void *argument)
{
    const struct cpu *expected = argument;
    const struct stack *stack = &expected->stacks[CPU_TASK_STACK];
    struct mmu_settings own = mmu_read_settings();

    CHECK_EQ(cpu_self()->index, expected->index);
    CHECK_EQ(cpu_hardware_id(), expected->described.id);
    CHECK((uintptr_t)&own - stack->low < stack->high - stack->low, "CPU %u is not on its own stack",
          expected->index);
    for (size_t i = 0; i < COUNT_OF(own.registers); i++)
        CHECK(own.registers[i].value == boot_settings.registers[i].value,
              "CPU %u, %s: expected 0x%" PRIx64 " as on the boot CPU, actual 0x%" PRIx64,
              expected->index, own.registers[i].name, boot_settings.registers[i].value,
              own.registers[i].value);
}

TEST(smp_online, "smp.online", TEST_PER_FORMAT)
{
    unsigned online = test_start_cpus();

    if (smp_unavailable())
        test_skip("%s", smp_unavailable());
    test_detail("%u of %u CPUs are online, through %s", online, cpu_count, smp_method());
    boot_settings = mmu_read_settings();
    for (struct cpu *cpu = cpus; cpu; cpu = cpu->next) {
        if (smp_is_online(cpu))
            test_on_cpu(cpu, check_identity, cpu);
        else
            test_fail("CPU %u (ID 0x%" PRIx64 "): %s: %" PRId64, cpu->index, cpu->described.id,
                      cpu->work.failure, cpu->work.failure_code);
    }
}

/* The index of the CPU that last took a signal, plus one. */
static atomic_uint taken_by;

static enum error take_signal(const struct trap *trap)
{
    (void)trap;
    taken_by = cpu_self()->index + 1;
    return OK;
}

static void send(struct cpu *cpu, enum cpu_signal signal)
{
    taken_by = 0;
    REQUIRE_OK(interrupt_send(cpu, signal, take_signal));
}

static void expect_taken(const struct cpu *cpu)
{
    POLL (deadline_in_us(SIGNAL_LIMIT_US)) {
        if (taken_by)
            break;
    }
    REQUIRE(CHECK(taken_by == cpu->index + 1,
                  "a signal from CPU %u: expected CPU %u to take it, actual CPU %d",
                  cpu_self()->index, cpu->index, (int)taken_by - 1));
}

static void signal_cpu(void *argument)
{
    for (enum cpu_signal signal = 0; signal < CPU_SIGNAL_COUNT; signal++) {
        send(argument, signal);
        expect_taken(argument);
    }
}

static void check_masking(void *argument)
{
    (void)argument;
    if (!CHECK(!interrupt_unavailable(), "CPU %u: %s", cpu_self()->index, interrupt_unavailable()))
        test_abandon();

    uint64_t irq_state = cpu_irq_mask();

    send(cpu_self(), CPU_SIGNAL_URGENT);
    expect_taken(cpu_self());
    send(cpu_self(), CPU_SIGNAL_ORDINARY);
    clock_delay_us(MASKED_WAIT_US);
    CHECK_EQ(taken_by, 0);
    cpu_irq_restore(irq_state);
    expect_taken(cpu_self());
}

TEST(smp_signals, "smp.signals")
{
    if (interrupt_unavailable())
        test_skip("%s", interrupt_unavailable());
    test_start_cpus();
    check_masking(NULL);
    FOR_EACH_OTHER_CPU (cpu) {
        test_on_cpu(cpu, check_masking, NULL);
        signal_cpu(cpu);
        test_on_cpu(cpu, signal_cpu, &cpus[0]);
    }
}

struct counters {
    uint64_t atomic_rounds;
    _Atomic uint64_t atomic;
    struct lock lock;
    volatile uint64_t locked;
};

static void count(void *argument)
{
    struct counters *counters = argument;

    for (uint64_t i = 0; i < counters->atomic_rounds; i++)
        counters->atomic++;
    for (unsigned i = 0; i < LOCK_ROUNDS; i++) {
        REQUIRE_OK(lock_acquire(&counters->lock));
        uint64_t before = counters->locked;

        /* Long enough for a second holder to show. */
        clock_delay_us(20);
        counters->locked = before + 1;
        lock_release(&counters->lock);
    }
}

/* A CPU whose caches are off, or whose tables make RAM unshared, loses counts. */
TEST(smp_coherence, "smp.coherence", TEST_PER_FORMAT)
{
    uint64_t online = test_require_cpus();
    struct counters *counters = test_alloc(sizeof(*counters), 0);

    counters->atomic_rounds = ATOMIC_ADDITIONS / online;
    test_on_all_cpus(count, counters);
    CHECK(counters->atomic == online * counters->atomic_rounds,
          "atomic additions were lost: expected %" PRIu64 ", actual %" PRIu64,
          online * counters->atomic_rounds, (uint64_t)counters->atomic);
    CHECK(counters->locked == online * LOCK_ROUNDS,
          "additions under a lock were lost: expected %" PRIu64 ", actual %" PRIu64,
          online * LOCK_ROUNDS, counters->locked);
}
