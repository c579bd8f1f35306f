/* A granted BAR under several CPUs at once. */
#include "tests/harness/cpus.h"
#include "drivers/wc/timing.h"
#include "tests/harness/watchdog.h"
#include "tests/suites/wc/trial.h"

#define BURST_BYTES KIB
#define INTERVAL_US 1000
#define OBSERVATIONS 256

/* The harness's own limit applies as well; this one gives the clearer message. */
#define START_LIMIT_US 10000000

/* Each has a part of the window to itself. */
struct writer {
    _Alignas(128) _Atomic uint64_t bursts;
    struct cpu *cpu;
    struct crowd *crowd;
    struct window part;
    _Alignas(STORE_BLOCK_BYTES) uint64_t image[BURST_BYTES / sizeof(uint64_t)];
};

struct crowd {
    struct wc_trial *trial;
    atomic_bool stop;
    _Atomic unsigned lacking; /* bit n: some CPU does not have store_sequences[n] */
    unsigned count;
    struct writer writers[];
};

static void join(struct cpu *cpu)
{
    enum error error = watchdog_wait_for(cpu);

    REQUIRE(CHECK(error == OK, "CPU %u did not finish: %s", cpu->index, error_text(error)));
}

static void write_burst(struct writer *writer, store_function *store)
{
    uint64_t bursts = atomic_load_explicit(&writer->bursts, memory_order_relaxed);

    timing_write_burst(store, writer->part.start, writer->image, BURST_BYTES);
    atomic_store_explicit(&writer->bursts, bursts + 1, memory_order_relaxed);
}

static void finish_writing(const struct writer *writer)
{
    /* Orders this CPU's bursts before its read, which then pushes them all the way. */
    store_fence();
    mmio_read64(writer->part.start);
    window_count(&writer->part, STATS_READ, 1, sizeof(uint64_t));
    window_count(&writer->part, STATS_WRITE, writer->bursts * (BURST_BYTES / STORE_BLOCK_BYTES),
                 STORE_BLOCK_BYTES);
}

static void keep_writing(void *argument)
{
    struct writer *writer = argument;
    const struct wc_trial *trial = writer->crowd->trial;

    wc_check_type(trial);
    do
        write_burst(writer, trial->sequence->store);
    while (!atomic_load_explicit(&writer->crowd->stop, memory_order_relaxed));
    finish_writing(writer);
}

static void await_writer(const struct writer *writer)
{
    POLL (deadline_in_us(START_LIMIT_US)) {
        if (writer->bursts || !smp_is_busy(writer->cpu))
            break;
    }
    REQUIRE(CHECK(writer->bursts, "CPU %u did not begin to write", writer->cpu->index));
}

static uint64_t total_bursts(const struct crowd *crowd, unsigned count)
{
    uint64_t total = 0;

    for (unsigned i = 0; i < count; i++)
        total += atomic_load_explicit(&crowd->writers[i].bursts, memory_order_relaxed);
    return total;
}

/* The others are already writing, so this needs neither a common start nor a common clock. */
static uint64_t measure_crowd(struct crowd *crowd, unsigned count)
{
    uint64_t start = clock_ticks();
    uint64_t before = total_bursts(crowd, count);
    struct deadline end = deadline_in_us(INTERVAL_US);

    /* Several bursts to each look at the clock, which costs as much as a fast one. */
    do {
        for (unsigned i = 0; i < 16; i++)
            write_burst(&crowd->writers[0], crowd->trial->sequence->store);
    } while (!deadline_passed(end));

    uint64_t bursts = total_bursts(crowd, count) - before;
    return timing_rate(bursts * BURST_BYTES, clock_ticks() - start);
}

static void measure_cpus(struct wc_trial *trial)
{
    struct crowd *crowd = trial->context;
    struct window shared = window_part(&trial->window, 0, crowd->count * BURST_BYTES);
    struct message curve = wc_curve_start(trial, "wc.cpus", "cpus");

    if (crowd->lacking & BIT(trial->sequence - store_sequences)) {
        log_note("%s is left out: not every CPU has it", trial->sequence->name);
        return;
    }
    window_fill(&shared, store_plain->store, ~trial->key, WINDOW_ASCENDING);
    crowd->stop = false;
    for (unsigned i = 0; i < crowd->count; i++)
        crowd->writers[i].bursts = 0;
    for (unsigned active = 0, count = 1; active < crowd->count; count *= 2) {
        unsigned first_new = max_u64(active, 1);

        active = min_u64(count, crowd->count);
        for (unsigned i = first_new; i < active; i++)
            REQUIRE_OK(smp_post(crowd->writers[i].cpu, keep_writing, &crowd->writers[i]));
        for (unsigned i = first_new; i < active; i++)
            await_writer(&crowd->writers[i]);
        wc_curve_add(&curve, active, measure_crowd(crowd, active));
    }
    crowd->stop = true;
    finish_writing(&crowd->writers[0]);
    for (unsigned i = 1; i < crowd->count; i++)
        join(crowd->writers[i].cpu);
    if (wc_check(trial, trial->sequence->name, mismatch_find(&shared, trial->key)))
        log_note("%s", curve.text);
}

static void note_lacking(void *argument)
{
    struct crowd *crowd = argument;

    for (size_t i = 0; i < store_sequence_count; i++)
        crowd->lacking |= store_is_available(&store_sequences[i]) ? 0 : 1U << i;
}

static void add_writer(struct crowd *crowd, struct cpu *cpu)
{
    const struct wc_trial *trial = crowd->trial;
    uint64_t offset = crowd->count * BURST_BYTES;

    if (offset == trial->window.range.bytes)
        return;

    struct writer *writer = &crowd->writers[crowd->count++];
    writer->cpu = cpu;
    writer->crowd = crowd;
    writer->part = window_part(&trial->window, offset, BURST_BYTES);
    window_draw(&writer->part, trial->key, 0, writer->image, BURST_BYTES);
}

TEST(wc_cpus, "wc.cpus", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open(cpu_count * BURST_BYTES);
    unsigned online = test_require_cpus();
    struct crowd *crowd =
        test_alloc(sizeof(*crowd) + online * sizeof(struct writer), test_page_bytes());

    crowd->trial = trial;
    trial->context = crowd;
    trial->uses_all_cpus = true;
    /* The parts need the window's address, which is the same for both mappings. */
    wc_map(trial, PAGE_DEVICE);
    add_writer(crowd, cpu_self());
    FOR_EACH_OTHER_CPU (cpu)
        add_writer(crowd, cpu);
    if (crowd->count < online)
        log_note("the grant has room for %u of %u CPUs", crowd->count, online);
    test_on_all_cpus(note_lacking, crowd);
    wc_each_sequence(trial, measure_cpus);
    wc_close(trial);
}

struct handoff {
    struct wc_trial *trial;
    struct cpu *observer;
    uint64_t rounds_seen;
};

/* Counts observations only once the writer has begun, or the observer could finish first. */
static void observe(void *argument)
{
    struct handoff *handoff = argument;
    struct deadline deadline = deadline_in_us(START_LIMIT_US);
    uint32_t previous = 0;
    uint32_t round = 0;
    unsigned pauses = 0;

    for (unsigned seen = 0; seen < OBSERVATIONS; seen += round != 0, previous = round) {
        if (!wc_check_order(handoff->trial, order_observe(&handoff->trial->window, &round)))
            return;
        handoff->rounds_seen += round != previous;
        if (round == 0) {
            REQUIRE(CHECK(!deadline_passed(deadline), "the flag did not arrive"));
            cpu_pause(&pauses);
        }
    }
}

static void hand_off(struct wc_trial *trial)
{
    struct handoff *handoff = trial->context;
    struct deadline deadline = deadline_in_us(START_LIMIT_US);
    uint32_t round = 0;

    order_publish(&trial->window, store_plain->store, round);
    /* Orders the reset before a read, which pushes it to the device ahead of the observer's. */
    store_fence();
    REQUIRE(wc_check_order(trial, order_observe(&trial->window, &round)) && CHECK_EQ(round, 0));
    REQUIRE_OK(smp_post(handoff->observer, observe, handoff));
    while (smp_is_busy(handoff->observer) && !deadline_passed(deadline))
        order_publish(&trial->window, trial->sequence->store, ++round);
    join(handoff->observer);
}

TEST(wc_handoff, "wc.handoff", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open(ORDER_HANDOFF_BYTES);
    struct handoff *handoff = test_alloc(sizeof(*handoff), test_page_bytes());

    test_require_cpus();
    /* The last is the likeliest to be on another socket. */
    FOR_EACH_OTHER_CPU (cpu)
        handoff->observer = cpu;
    handoff->trial = trial;
    trial->context = handoff;
    trial->uses_all_cpus = true;
    wc_each_sequence(trial, hand_off);
    test_metric("wc.handoff.observed", handoff->rounds_seen * 1000, "rounds");
    wc_close(trial);
}
