/* Whether writes to a granted BAR arrive whole, by whatever can count them on this machine. */
#include <inttypes.h>

#include "arch/trap.h"
#include "drivers/counters/core.h"
#include "drivers/counters/counting.h"
#include "drivers/counters/designware.h"
#include "drivers/counters/iio.h"
#include "drivers/counters/register.h"
#include "tests/harness/cpus.h"
#include "tests/suites/scores.h"
#include "tests/suites/wc/trial.h"

/* The nearer to the device, the earlier. The first that has an answer gives it. */
enum source {
    SOURCE_REGISTER,
    SOURCE_PORT,
    SOURCE_IIO,
    SOURCE_CORE,
    SOURCE_COUNT,
};

struct inquiry {
    struct wc_trial *trial;
    const struct grant *grant;
    vaddr_t register_address;
    unsigned untrapped[2]; /* the sequences that can run uncached, and combining */

    /* Of the source that is being asked. */
    enum source source;
    struct cpu *cpu;
    bool is_absent;
    union {
        struct counter counter;
        struct register_counter own;
        struct designware_counter port;
        struct msr_counter msrs;
    } open;
    struct counting counting;

    enum combining verdict;
    struct message evidence;
    struct message first_doubt;
};

static enum error open_source(struct inquiry *inquiry, struct message *why)
{
    switch (inquiry->source) {
    case SOURCE_REGISTER:
        register_counter_open(&inquiry->open.own, inquiry->grant->counter,
                              inquiry->register_address);
        return OK;
    case SOURCE_PORT:
        return designware_counter_open(&inquiry->open.port, test_platform(), inquiry->grant->port,
                                       why);
    case SOURCE_IIO:
        return iio_counter_open(&inquiry->open.msrs, cpu_model(), why);
    default:
        return core_counter_open(&inquiry->open.msrs, cpu_model(), why);
    }
}

static void open_and_count(void *argument)
{
    struct inquiry *inquiry = argument;
    enum error error = open_source(inquiry, &inquiry->counting.doubt);

    inquiry->is_absent = error == ERR_NOT_FOUND;
    if (error != OK)
        return;
    wc_check_type(inquiry->trial);
    if (inquiry->trial->type == PAGE_WC)
        counting_run_combining(&inquiry->counting);
    else
        counting_run_uncached(&inquiry->counting);
}

/* Only this CPU can restore its MSRs, so a fault or a timeout waits here until it has. */
static void count_and_restore(void *argument)
{
    struct inquiry *inquiry = argument;
    enum error error = cpu_try(open_and_count, inquiry);

    CHECK_OK(counter_close(&inquiry->open.counter));
    if (error != OK)
        cpu_throw(error);
}

static store_function *non_temporal_store(void)
{
    for (size_t i = 0; i < store_sequence_count; i++) {
        if (store_sequences[i].is_non_temporal)
            return store_sequences[i].store;
    }
    return NULL;
}

static void count_on(struct inquiry *inquiry, struct cpu *cpu)
{
    static const enum page_type types[] = {PAGE_DEVICE, PAGE_WC};
    struct counting *counting = &inquiry->counting;

    inquiry->cpu = cpu;
    *counting = (struct counting){
        .counter = &inquiry->open.counter,
        .window = &inquiry->trial->window,
        .key = inquiry->trial->key,
        .settle_us = COUNTING_SETTLE_US,
        .sequences = inquiry->untrapped[0] & inquiry->untrapped[1],
        .non_temporal = non_temporal_store(),
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        wc_map(inquiry->trial, types[i]);
        test_on_cpu(cpu, count_and_restore, inquiry);
        if (inquiry->is_absent || counting->doubt.text[0])
            return;
    }
}

static uint64_t socket_of(const struct cpu *cpu)
{
    return cpu->described.id >> cpu_socket_shift();
}

static bool is_first_in_socket(const struct cpu *cpu)
{
    for (const struct cpu *earlier = cpus; earlier != cpu; earlier = earlier->next) {
        if (socket_of(earlier) == socket_of(cpu))
            return false;
    }
    return true;
}

/* A CPU reaches only its own socket's IIO, and the card may be on another. */
static void count_on_other_sockets(struct inquiry *inquiry)
{
    for (struct cpu *cpu = cpus[0].next; cpu && inquiry->counting.missed_the_writes;
         cpu = cpu->next) {
        if (!is_first_in_socket(cpu))
            continue;
        test_start_cpus();
        if (smp_is_online(cpu))
            count_on(inquiry, cpu);
    }
}

static void report(struct inquiry *inquiry)
{
    struct counting *counting = &inquiry->counting;
    struct message shortfall = {0};

    for (size_t i = 0; i < store_sequence_count; i++) {
        for (size_t way = 0; way < SCORE_WAYS; way++) {
            struct message id = {0};

            message_add(&id, "wc.counters.%s.%s", store_sequences[i].name,
                        way == COUNTING_BURST ? "burst" : "paced");
            report_score(id.text, counting->row.scores[i][way]);
        }
    }
    if (inquiry->verdict == COMBINING_NO && inquiry->source == SOURCE_REGISTER &&
        counting->counter->kind == COUNTER_WRITES)
        log_note("a register that counts data beats, and not packets, would show the same");
    if (CHECK(inquiry->verdict == COMBINING_YES, "%s", inquiry->evidence.text) &&
        counting_judge(counting, SCORE_RELIABLE, &shortfall) != COMBINING_YES)
        test_warn("window", "combining-rate", "%s", shortfall.text);
}

static void note_counts(const struct inquiry *inquiry)
{
    const struct counting *counting = &inquiry->counting;
    struct message line = {0};

    for (size_t i = 0; i < store_sequence_count; i++) {
        if (counting->sequences & BIT(i))
            message_add(&line, " %s=%" PRIu64 "%s", store_sequences[i].name, counting->counts[i],
                        counting->miscounted & BIT(i)           ? "(miscounted)"
                        : counting->row.whole_uncached & BIT(i) ? "(whole even uncached)"
                                                                : "");
    }
    log_note("%s, unit %u, passed its calibration on CPU %u; its counts for %d blocks:%s",
             counting->counter->name, counting->unit, inquiry->cpu->index, COUNTING_BLOCKS,
             line.text);
}

/* A source that the operator named must answer, even if another already has. */
static void ask(struct inquiry *inquiry, enum source source, bool is_named)
{
    struct message evidence = {0};

    inquiry->source = source;
    count_on(inquiry, &cpus[test_options()->cpu]);
    if (source == SOURCE_IIO && !test_options()->cpu_given)
        count_on_other_sockets(inquiry);
    if (inquiry->is_absent)
        return;
    if (!inquiry->counting.doubt.text[0])
        note_counts(inquiry);

    enum combining verdict =
        counting_judge(&inquiry->counting, test_options()->least_rate, &evidence);
    if (verdict != COMBINING_UNKNOWN && inquiry->verdict == COMBINING_UNKNOWN) {
        inquiry->verdict = verdict;
        if (inquiry->cpu->index != 0)
            message_add(&inquiry->evidence, "on CPU %u, ", inquiry->cpu->index);
        message_add(&inquiry->evidence, "%s", evidence.text);
        report(inquiry);
    } else if (verdict == COMBINING_UNKNOWN && is_named) {
        test_fail("%s", evidence.text);
    } else {
        log_note("%s", evidence.text);
    }
    if (verdict == COMBINING_UNKNOWN && !inquiry->first_doubt.text[0])
        inquiry->first_doubt = evidence;
}

static void map_register(struct inquiry *inquiry)
{
    const struct grant *place = &inquiry->grant->counter->place;
    uint64_t bytes = test_page_bytes(), within = place->range.base.value % bytes;
    vaddr_t start = test_reserve(bytes, bytes);

    log_note("reading " PCI_ADDRESS_FORMAT " BAR %u, 0x%" PRIx64 "+0x%" PRIx64 ", as a count",
             PCI_ADDRESS_ARGS(place->function->address), place->bar, place->offset,
             place->range.bytes);
    log_flush();
    REQUIRE_OK(
        mm_map(test_space(), &(struct mm_mapping){start, paddr(place->range.base.value - within),
                                                  bytes, PAGE_DEVICE, 0}));
    inquiry->register_address = vaddr_add(start, within);
}

static void advise(const struct grant *grant, struct message *text)
{
    const struct pci_function *root = grant->function;

    while (root->parent)
        root = root->parent;
    if (pci_designware_counters(root))
        message_add(text, "; its root port can tell: add --device=" PCI_ADDRESS_FORMAT,
                    PCI_ADDRESS_ARGS(root->address));
    else
        message_add(text,
                    "; name a register that counts with --wc-counter, or use a ConnectX card");
}

static void conclude(void *argument)
{
    struct inquiry *inquiry = argument;

    /* In case a timeout came during the restoring itself. */
    if (inquiry->cpu == cpu_self())
        CHECK_OK(counter_close(&inquiry->open.counter));
    test_answer("combining", combining_name(inquiry->verdict), "%s",
                inquiry->evidence.text[0] ? inquiry->evidence.text : "the test ended early");
}

static void keep_sequence(struct wc_trial *trial)
{
    struct inquiry *inquiry = trial->context;

    inquiry->untrapped[trial->type == PAGE_WC] |= BIT(trial->sequence - store_sequences);
}

/* With a ConnectX card, mlx5.combining is enough for --wc-min-rate. */
static bool is_asked_for(const struct test_request *request)
{
    const struct grant *grant = request->grant;

    return grant &&
           (grant->counter || grant->port ||
            (request->options->least_rate_given && !test_request_has_driver(request, "mlx5")));
}

TEST(wc_counters, "wc.counters", TEST_PER_GRANT, .is_needed = is_asked_for)
{
    struct wc_trial *trial = wc_open_for_writes(COUNTING_BYTES);
    struct inquiry *inquiry = test_alloc(sizeof(*inquiry), test_page_bytes());
    const struct grant *grant = test_grant();

    inquiry->trial = trial;
    inquiry->grant = grant;
    trial->context = inquiry;
    test_defer(conclude, inquiry);
    if (grant->spared_bytes)
        test_unchecked("part of a --bar", "%s of it are left out, to keep clear of --wc-counter",
                       size_text(grant->spared_bytes).text);
    wc_each_sequence(trial, keep_sequence);
    if (grant->counter) {
        map_register(inquiry);
        ask(inquiry, SOURCE_REGISTER, true);
    }
    if (grant->port)
        ask(inquiry, SOURCE_PORT, true);
    for (enum source each = SOURCE_IIO; each < SOURCE_COUNT; each++) {
        if (inquiry->verdict == COMBINING_UNKNOWN)
            ask(inquiry, each, false);
    }
    if (inquiry->verdict == COMBINING_UNKNOWN) {
        message_add(&inquiry->evidence, "%s",
                    inquiry->first_doubt.text[0] ? inquiry->first_doubt.text
                                                 : "nothing here counts writes");
        if (!grant->counter && !grant->port)
            advise(grant, &inquiry->evidence);
    }
    wc_close(trial);
    if (inquiry->verdict == COMBINING_UNKNOWN)
        test_skip("%s", inquiry->evidence.text);
}
