/* How fast each kind of load reads a granted BAR. Slow reads are normal, so only the data decides.
 */
#include "drivers/wc/reads.h"

#include "arch/memory_type.h"
#include "arch/trap.h"
#include "drivers/wc/trapped.h"
#include "tests/suites/wc/trial.h"

/* Of the timeout, for each load through each mapping. There are at most 18 of those. */
#define LOAD_PARTS 64

struct work {
    _Alignas(STORE_BLOCK_BYTES) uint64_t copy[WC_WINDOW_BYTES / sizeof(uint64_t)];
    bool is_trapped;
};

struct attempt {
    const struct wc_trial *trial;
    const struct load_sequence *sequence;
};

static void attempt_load(void *argument)
{
    const struct attempt *attempt = argument;
    const struct window *window = &attempt->trial->window;
    struct work *work = attempt->trial->context;

    if (attempt->sequence->begin_block)
        attempt->sequence->begin_block(window->start);
    attempt->sequence->load(work->copy, window->start, STORE_BLOCK_BYTES);
    /* Completes the loads before the probe ends, so that a refusal is charged to them. */
    load_fence();
    window_count(window, STATS_READ, 1, STORE_BLOCK_BYTES);
}

/* A hypervisor may refuse a wide load. Nothing else may. */
static bool survives_probe(const struct wc_trial *trial, const struct load_sequence *sequence,
                           const char *name)
{
    bool may_trap = !sequence->counterpart->is_emulable && cpu_may_be_guest();
    struct fault fault;

    if (may_trap && trial->type == PAGE_DEVICE)
        wc_announce(name);
    if (cpu_probe(attempt_load, &(struct attempt){trial, sequence}, &fault) == OK)
        return true;
    wc_judge_trap(trial, name, &fault, may_trap);
    return false;
}

/* KVM stops a guest whose streaming load traps, and the run would then have no verdict. */
static void look_for_traps(struct wc_trial *trial)
{
    struct work *work = trial->context;
    struct deadline deadline = deadline_in_us(test_options()->timeout_us / LOAD_PARTS);
    struct trapped trapped =
        trapped_scan(&trial->window, trial->key, trapped_time_ram(), deadline, test_progress);

    work->is_trapped = trapped.trapped_pages;
    if (work->is_trapped)
        test_unchecked("wide loads from a trapped BAR",
                       "a hypervisor may stop the guest at one; --wc-sequences can ask for them");
}

/* --wc-sequences chooses each wide load with its store. */
static bool is_chosen(const struct work *work, const struct load_sequence *sequence)
{
    unsigned chosen = test_options()->wc_sequences;

    if (sequence->counterpart->is_emulable)
        return true;
    return chosen ? chosen & BIT(sequence->counterpart - store_sequences) : !work->is_trapped;
}

static void measure_load(const struct wc_trial *trial, const struct load_sequence *sequence)
{
    struct work *work = trial->context;
    struct message name = {0}, id = wc_id(trial, "wc.reads");

    message_add(&name, "%s loads", sequence->name);
    if (!survives_probe(trial, sequence, name.text))
        return;

    struct reads reads = reads_measure(&trial->window, sequence, trial->key, work->copy,
                                       test_options()->timeout_us / LOAD_PARTS);
    if (!wc_check(trial, name.text, reads.mismatch))
        return;
    message_add(&id, ".%s", sequence->name);
    test_metric(id.text, reads.rate, "MB/s");
    if (reads.bytes < trial->window.range.bytes)
        log_note("%s mapping, %s: there was time for only %s", wc_mapping_name(trial), name.text,
                 size_text(reads.bytes).text);
}

static void measure_loads(struct wc_trial *trial)
{
    if (trial->type == PAGE_DEVICE && erratum_is_present(ERRATUM_DEVICE_LOAD_DEADLOCK)) {
        test_unchecked("wc.reads through the uncached mapping", "%s",
                       erratum_text(ERRATUM_DEVICE_LOAD_DEADLOCK).fault);
        return;
    }
    for (size_t i = 0; i < load_sequence_count; i++) {
        if (load_is_available(&load_sequences[i]) && is_chosen(trial->context, &load_sequences[i]))
            measure_load(trial, &load_sequences[i]);
    }
}

TEST(wc_reads, "wc.reads", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open(WC_WINDOW_BYTES);

    trial->context = test_alloc(sizeof(struct work), test_page_bytes());
    wc_require_response(trial, PAGE_DEVICE);
    if (cpu_may_be_guest() && !test_options()->wc_sequences) {
        wc_map(trial, PAGE_WC);
        wc_step_here(trial, look_for_traps);
    }
    wc_each_mapping(trial, measure_loads);
}
