/*
 * arch/common/smp.c and x86-64's launcher, against the APIC's model. A thread stands for each CPU.
 * Whoever starts or wakes one waits until it rests, so every case runs the same way each time.
 */
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "arch/common/smp.h"
#include "arch/x86_64/bridge.h"
#include "tests/host/arch/x86_64/apic_model.h"
#include "tests/host/expect.h"

#define TRAMPOLINE 0x9e000
#define INIT_DELAY_NS 10000000
#define PAUSE_NS 1000000000
#define REST_LIMIT_SECONDS 60

#define COUNT 5

void x86_cpu_started(struct cpu *cpu);

static const uint64_t small_ids[COUNT] = {4, 0, 2, 0x10, 0xfe};
static const uint64_t large_ids[COUNT] = {4, 0, 0xff, 0x100, 0x10203};

static struct core {
    pthread_t thread;
    sem_t woken;
    bool running;
    bool parked;
    bool deaf;                /* to its wake-up call */
    unsigned startups_missed; /* before it takes one */
    uint64_t init_ns;         /* nonzero while it waits for a SIPI */
    unsigned messages, entries;
} cores[COUNT];

static sem_t rested;
static uint64_t trampoline;
static jmp_buf timeout;

static void await_post(sem_t *semaphore)
{
    struct timespec limit = {.tv_sec = time(NULL) + REST_LIMIT_SECONDS};

    assert_int_equal(sem_timedwait(semaphore, &limit), 0);
}

static void *run_core(void *cpu)
{
    host_cpu = cpu;
    x86_cpu_started(cpu);
    cores[host_cpu->index].running = false;
    sem_post(&rested);
    return NULL;
}

static void start_core(unsigned index)
{
    cores[index].running = true;
    cores[index].init_ns = 0;
    assert_int_equal(pthread_create(&cores[index].thread, NULL, run_core, &cpus[index]), 0);
    pthread_detach(cores[index].thread);
    await_post(&rested);
}

static void deliver(struct apic_message message)
{
    unsigned index = 1;

    while (index < COUNT && cpus[index].described.id != message.destination)
        index++;
    assert_true(index < COUNT);

    struct core *core = &cores[index];
    core->messages++;
    if (message.mode == DELIVERY_INIT) {
        assert_false(core->running);
        core->init_ns = clock_ticks();
        core->parked = false;
        return;
    }
    assert_int_equal(message.mode, DELIVERY_STARTUP);
    assert_int_equal(message.vector << 12, TRAMPOLINE);
    assert_true(core->init_ns && clock_ticks() - core->init_ns >= INIT_DELAY_NS);
    if (core->startups_missed)
        core->startups_missed--;
    else
        start_core(index);
}

void launch_idle(const atomic_uint *word, unsigned value)
{
    (void)word;
    (void)value;
    sem_post(&rested);
    await_post(&cores[cpu_self()->index].woken);
}

enum error launch_wake(struct cpu *cpu)
{
    if (!cores[cpu->index].deaf) {
        sem_post(&cores[cpu->index].woken);
        await_post(&rested);
    }
    return OK;
}

paddr_t bridge_page(void)
{
    return paddr(trampoline);
}

void bridge_prepare_start(paddr_t root)
{
    assert_int_equal(root.value, world_current_tables()->root.value);
}

void bridge_park(struct cpu *cpu)
{
    cores[cpu->index].parked = true;
}

bool bridge_take_parked(struct cpu *cpu)
{
    return cores[cpu->index].parked;
}

const struct world_tables *world_current_tables(void)
{
    static const struct world_tables tables = {.root = {0x123456000}};

    return &tables;
}

uint64_t cpu_hardware_id(void)
{
    return cpu_self()->described.id;
}

const char *interrupt_unavailable(void)
{
    return NULL;
}

void cpu_run_in_world(struct cpu *cpu, cpu_function *function, void *argument)
{
    cores[cpu->index].entries++;
    function(argument);
}

void cpu_call_as_root(cpu_function *function, void *argument)
{
    function(argument);
}

enum error cpu_try(cpu_function *function, void *argument)
{
    function(argument);
    return OK;
}

static void let_time_pass(void)
{
    host_clock_skew_ns += PAUSE_NS;
}

static void build_machine(bool x2apic, const uint64_t ids[COUNT])
{
    cpu_count = COUNT;
    for (unsigned i = 0; i < COUNT; i++) {
        cpus[i] = (struct cpu){
            .index = i, .described.id = ids[i], .next = i + 1 < COUNT ? &cpus[i + 1] : NULL};
        cores[i] = (struct core){0};
        sem_init(&cores[i].woken, 0, 0);
    }
    sem_init(&rested, 0, 0);
    trampoline = TRAMPOLINE;
    host_paused = let_time_pass;
    apic_model_start(x2apic, deliver);
    smp_configure((struct smp_config){.may_keep_cpus = true});
}

static void say_id(void *id)
{
    *(uint64_t *)id = cpu_self()->described.id;
}

/* Starts the CPUs, gives each that came some work, and sends them back. */
static void run_round(unsigned online)
{
    assert_int_equal(smp_start(), online);
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        uint64_t id = UINT64_MAX;

        assert_int_equal(smp_post(cpu, say_id, &id), cpu->work.failure ? ERR_BUSY : OK);
        if (cpu->work.failure)
            continue;
        assert_int_equal(smp_wait(cpu, deadline_in_us(1)), OK);
        assert_int_equal(id, cpu->described.id);
        assert_int_equal(apic_model.base[cpu->index], apic_model.base[0]);
    }
    assert_int_equal(smp_stop(), OK);
    for (unsigned i = 1; i < COUNT; i++)
        assert_true(cpus[i].work.failure || (cores[i].parked && !cores[i].init_ns));
    assert_false(smp_has_stuck_cpus());
}

CASE(sparse_ids_start_again_and_again_in_the_boot_cpus_mode)
{
    for (unsigned x2apic = 0; x2apic < 2; x2apic++) {
        build_machine(x2apic, x2apic ? large_ids : small_ids);
        assert_contains(smp_method(), x2apic ? "by x2APIC" : "by xAPIC");
        run_round(COUNT);
        run_round(COUNT);
    }
}

CASE(an_xapic_leaves_out_the_ids_that_it_cannot_address)
{
    build_machine(false, large_ids);
    run_round(2);
    for (unsigned i = 2; i < COUNT; i++) {
        assert_contains(cpus[i].work.failure, "cannot address its ID");
        assert_int_equal(cpus[i].work.failure_code, large_ids[i]);
    }
}

CASE(a_cpu_may_miss_the_first_sipi)
{
    build_machine(true, large_ids);
    cores[3].startups_missed = 1;
    run_round(COUNT);
}

CASE(a_silent_cpu_is_given_up_for_good_and_turned_away_if_it_comes_late)
{
    build_machine(true, large_ids);
    cores[2].startups_missed = 2;
    cpus[2].signal_state = ~0U;
    run_round(COUNT - 1);
    assert_contains(cpus[2].work.failure, "did not answer");
    assert_int_equal(cpus[2].signal_state, 0);

    cores[2].messages = 0;
    start_core(2);
    run_round(COUNT - 1);
    assert_false(cores[2].running || cores[2].entries || cores[2].messages);
}

static void strike_timeout(void)
{
    host_paused = let_time_pass;
    longjmp(timeout, 1);
}

CASE(no_cpu_comes_in_after_a_start_that_was_cut_short)
{
    build_machine(false, small_ids);
    cores[1].startups_missed = 2;
    host_paused = strike_timeout;
    if (!setjmp(timeout))
        fail_msg("smp_start() gave %u without waiting", smp_start());
    assert_int_equal(smp_stop(), OK);
    start_core(1);
    assert_int_equal(cores[1].entries, 0);
}

CASE(starting_needs_a_takeover_and_a_page_below_one_mebibyte)
{
    build_machine(false, small_ids);
    for (trampoline = 0; trampoline <= MIB; trampoline += MIB) {
        assert_contains(smp_unavailable(), "below 1 MiB");
        assert_int_equal(smp_start(), 1);
    }
    trampoline = TRAMPOLINE;
    smp_configure((struct smp_config){.may_keep_cpus = false});
    assert_contains(smp_unavailable(), "try --takeover");
    assert_int_equal(smp_start(), 1);
    assert_int_equal(cores[1].messages, 0);
}

/* Last, because nothing makes the image forget a stuck CPU. */
CASE(a_cpu_that_never_leaves_is_a_stray_and_the_others_still_go)
{
    build_machine(true, large_ids);
    assert_int_equal(smp_start(), COUNT);
    cores[1].deaf = true;
    assert_int_equal(smp_stop(), ERR_TIMEOUT);
    assert_true(smp_has_stuck_cpus());
    assert_contains(cpus[1].work.failure, "did not leave");
    for (unsigned i = 2; i < COUNT; i++)
        assert_true(!cpus[i].work.failure && cores[i].parked);

    cores[1].deaf = false;
    assert_int_equal(launch_wake(&cpus[1]), OK);
    assert_false(cores[1].running || smp_is_online(&cpus[1]));
}
