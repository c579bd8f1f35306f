#include "arch/common/smp.h"

/* Real CPUs take milliseconds, but a virtual one can be off its host for a long while. */
#define ANSWER_LIMIT_US 5000000

enum state {
    OFF,
    CALLED,   /* firmware is starting it, and may be using low memory to do so */
    STARTING, /* it is allowed to enter Plumb's world */
    IDLE,
    BUSY,
    LEAVING,
    FAILED,
};

static struct smp_config config;
static bool launcher_failed;
static bool has_stuck_cpus;

void smp_configure(struct smp_config new_config)
{
    config = new_config;
}

/* Whether Plumb starts the CPUs itself, and not through firmware's launcher. */
static bool is_native(void)
{
    return !launch_unavailable(config.may_keep_cpus);
}

const char *smp_unavailable(void)
{
    if (cpu_count == 1)
        return "the machine has one CPU";
    if (launch_needs_interrupts() && interrupt_unavailable())
        return interrupt_unavailable();
    if (launcher_failed)
        return "firmware would not start the other CPUs; try --takeover";
    return config.firmware_launcher ? NULL : launch_unavailable(config.may_keep_cpus);
}

const char *smp_method(void)
{
    return is_native() ? launch_method() : "MP Services";
}

static bool change_state(struct cpu *cpu, enum state from, enum state to)
{
    unsigned expected = from;

    return atomic_compare_exchange_strong(&cpu->work.state, &expected, to);
}

/* False if the state is still the same at the deadline. */
static bool wait_while(const struct cpu *cpu, enum state state, struct deadline deadline)
{
    POLL (deadline) {
        if (cpu->work.state != state)
            return true;
    }
    return false;
}

static void wait_and_work(void *argument)
{
    struct cpu *cpu = argument;

    while (cpu->work.state == IDLE)
        launch_idle(&cpu->work.state, IDLE);
    if (cpu->work.state == BUSY) {
        cpu->work.begun = true;
        cpu_call_as_root(cpu->work.function, cpu->work.argument);
    }
}

static void serve(void *argument)
{
    struct cpu *cpu = argument;

    /* This fails for a CPU that arrives after its start has timed out. */
    if (!change_state(cpu, STARTING, IDLE))
        return;
    while (smp_is_online(cpu)) {
        cpu->work.begun = false;

        enum error result = cpu_try(wait_and_work, cpu);
        if (cpu->work.begun) {
            cpu->work.result = result;
            /* Releases the result and all that the function wrote; pairs with wait_while(). */
            change_state(cpu, BUSY, IDLE);
        }
    }
}

void smp_enter(struct cpu *cpu)
{
    if (cpu->work.state == STARTING)
        cpu_run_in_world(cpu, serve, cpu);
    change_state(cpu, LEAVING, OFF);
}

void smp_enter_from_firmware(void)
{
    uint64_t id = cpu_hardware_id();

    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        if (cpu->described.id != id)
            continue;
        POLL_SPINNING (deadline_in_us(2 * ANSWER_LIMIT_US)) {
            if (cpu->work.state != CALLED)
                break;
        }
        smp_enter(cpu);
    }
}

bool smp_is_starting(const struct cpu *cpu)
{
    return cpu->work.state == STARTING;
}

bool smp_fail_start(struct cpu *cpu, const char *why, int64_t code)
{
    if (!change_state(cpu, STARTING, FAILED))
        return false;
    cpu->work.failure = why;
    cpu->work.failure_code = code;
    return true;
}

/* False if no CPU was in that state. */
static bool change_all(enum state from, enum state to)
{
    bool any = false;

    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next)
        any |= change_state(cpu, from, to);
    return any;
}

static void launch(void)
{
    if (!change_all(OFF, is_native() ? STARTING : CALLED))
        return;
    if (is_native()) {
        launch_cpus(world_current_tables());
        return;
    }
    launcher_failed = config.firmware_launcher() != OK;
    change_all(CALLED, launcher_failed ? OFF : STARTING);
}

static void await_arrivals(void)
{
    struct deadline deadline = deadline_in_us(ANSWER_LIMIT_US);

    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        if (!wait_while(cpu, STARTING, deadline) &&
            smp_fail_start(cpu, "it did not answer in time, in ms", ANSWER_LIMIT_US / 1000) &&
            is_native())
            has_stuck_cpus |= launch_cancel(cpu) != OK;
    }
}

unsigned smp_start(void)
{
    unsigned online = 1;

    if (smp_unavailable())
        return online;
    launch();
    await_arrivals();
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next)
        online += smp_is_online(cpu);
    return online;
}

bool smp_is_online(const struct cpu *cpu)
{
    unsigned state = cpu->work.state;

    return cpu->index == 0 || state == IDLE || state == BUSY;
}

bool smp_is_busy(const struct cpu *cpu)
{
    return cpu->work.state == BUSY;
}

enum error smp_post(struct cpu *cpu, cpu_function *function, void *argument)
{
    if (cpu->work.state != IDLE)
        return ERR_BUSY;
    cpu->work.function = function;
    cpu->work.argument = argument;
    /* Releases those two, and all that the caller wrote; pairs with wait_and_work(). */
    cpu->work.state = BUSY;
    return launch_wake(cpu);
}

enum error smp_wait(struct cpu *cpu, struct deadline deadline)
{
    return wait_while(cpu, BUSY, deadline) ? cpu->work.result : ERR_BUSY;
}

enum error smp_stop(void)
{
    enum error result = OK;

    /* A timeout may have cut smp_start() short, and no CPU must come in after this. */
    change_all(CALLED, OFF);
    await_arrivals();
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        cpu->work.recalled = smp_is_online(cpu);
        if (change_state(cpu, IDLE, LEAVING) && launch_wake(cpu) != OK)
            result = ERR_TIMEOUT;
    }

    struct deadline deadline = deadline_in_us(ANSWER_LIMIT_US);
    for (struct cpu *cpu = cpus[0].next; cpu; cpu = cpu->next) {
        if (cpu->work.recalled && (!wait_while(cpu, LEAVING, deadline) || cpu->work.state != OFF ||
                                   (is_native() && launch_park(cpu, deadline) != OK))) {
            cpu->work.state = FAILED;
            cpu->work.failure = "it did not leave in time, in ms";
            cpu->work.failure_code = ANSWER_LIMIT_US / 1000;
            result = ERR_TIMEOUT;
        }
    }
    has_stuck_cpus |= result != OK;
    return result;
}

bool smp_has_stuck_cpus(void)
{
    return has_stuck_cpus;
}
