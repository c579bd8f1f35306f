#include "tests/suites/wc/trial.h"

#include <inttypes.h>

#include "arch/memory_type.h"
#include "tests/harness/cpus.h"
#include "tests/suites/pages.h"

/* Not on the stack, as another CPU may use it. */
static struct sweep {
    struct wc_trial trial;
    vaddr_t place;
    wc_step *step;
    wc_step *sequence_step;
} sweep;

/* A large window gets huge pages, wherever in the BAR it starts. */
static vaddr_t reserve_for(struct phys_range range)
{
    uint64_t alignment = range.bytes >= GIB ? GIB : 2 * MIB, lead = range.base.value % alignment;

    return vaddr_add(test_reserve(lead + range.bytes, alignment), lead);
}

struct wc_trial *wc_open_for_writes(uint64_t limit_bytes)
{
    const struct grant *grant = test_grant();
    struct window *window = &sweep.trial.window;
    bool dry_run = test_options()->dry_run;

    /* Every test of a window uses one key, so its final contents do not depend on which ran. */
    sweep =
        (struct sweep){.trial.key = random_mix(test_seed() ^ random_mix(grant->range.base.value))};

    enum error error =
        window_fit(window, grant, test_page_bytes(), align_up(limit_bytes, test_page_bytes()));
    if (error == ERR_RANGE)
        test_skip("the grant holds no whole page of %s", size_text(test_page_bytes()).text);
    REQUIRE_OK(error);

    bool holds_screen = log_uses_screen() && window_holds_screen(window, test_platform());
    log_note("%s " PCI_ADDRESS_FORMAT " BAR %u, 0x%" PRIx64 "+0x%" PRIx64 ", key=0x%016" PRIx64,
             dry_run ? "would write" : "writing", PCI_ADDRESS_ARGS(grant->function->address),
             grant->bar, window->bar_offset, window->range.bytes, sweep.trial.key);
    if (holds_screen)
        log_note("that is on the screen, so firmware's console waits for the end of the test");
    if (dry_run)
        test_end_dry_run();
    /* A write that hangs the machine must leave a record of where it went. */
    log_flush();
    log_pause_screen(holds_screen);
    sweep.place = reserve_for(window->range);
    return &sweep.trial;
}

struct wc_trial *wc_open(uint64_t limit_bytes)
{
    if (test_grant()->is_write_only)
        test_skip("the grant is write-only, so nothing can be read back");
    return wc_open_for_writes(limit_bytes);
}

const char *wc_mapping_name(const struct wc_trial *trial)
{
    return trial->type == PAGE_WC ? "combining" : "uncached";
}

void wc_map(struct wc_trial *trial, enum page_type type)
{
    struct window *window = &trial->window;

    trial->type = type;
    REQUIRE_OK(window_map(window, test_space(), sweep.place, type));
    REQUIRE(expect_mapped(&(struct mm_mapping){window->start, window->range.base,
                                               window->range.bytes, type | PAGE_WRITE, 0},
                          window->start));
}

void wc_check_type(const struct wc_trial *trial)
{
    struct message why = {0};
    enum memory_effect effect = memory_type_explain(trial->type, trial->window.range.base, &why);

    if (CHECK(effect == (trial->type == PAGE_WC ? MEMORY_COMBINING : MEMORY_UNCACHED),
              "on CPU %u, the %s mapping is %s", cpu_self()->index, wc_mapping_name(trial),
              why.text) &&
        trial->explains)
        log_note("memory type of the %s mapping: %s", wc_mapping_name(trial), why.text);
}

bool wc_check_data(const struct wc_trial *trial, const char *detail, const char *fault)
{
    struct message text = {0};

    if (fault[0]) {
        message_add(&text, "%s mapping, %s: %s", wc_mapping_name(trial), detail, fault);
        test_found_wrong_data(text.text);
    }
    return CHECK(!fault[0], "%s", text.text);
}

bool wc_check(const struct wc_trial *trial, const char *detail, struct mismatch mismatch)
{
    bool intact = mismatch.kind == MISMATCH_NONE;

    if (intact)
        test_found_data_intact(mismatch.read_words * sizeof(uint64_t));
    wc_check_data(trial, detail, intact ? "" : mismatch_describe(&mismatch).text);
    REQUIRE(mismatch.kind != MISMATCH_ALL_ONES);
    return intact;
}

bool wc_check_order(const struct wc_trial *trial, struct order_fault fault)
{
    struct message text = {0};

    if (fault.what)
        message_add(&text, "%s, at offset 0x%" PRIx64 ": expected 0x%" PRIx64 ", actual 0x%" PRIx64,
                    fault.what, fault.bar_offset, fault.expected, fault.actual);
    return wc_check_data(trial, trial->sequence->name, text.text);
}

void wc_require_response(struct wc_trial *trial, enum page_type type)
{
    wc_map(trial, type);
    if (trial->window.is_write_only)
        return;

    struct window block = window_part(&trial->window, 0, STORE_BLOCK_BYTES);
    REQUIRE(wc_check(trial, store_plain->name,
                     mismatch_write_and_find(&block, store_plain->store, trial->key)));
}

static void run_step(const struct wc_trial *trial, cpu_function *function)
{
    if (trial->uses_all_cpus)
        function(&sweep.trial);
    else
        test_on_chosen_cpu(function, &sweep.trial);
}

static void step_once(void *trial)
{
    wc_check_type(trial);
    sweep.step(trial);
}

void wc_step_here(struct wc_trial *trial, wc_step *step)
{
    sweep.step = step;
    run_step(trial, step_once);
}

void wc_each_mapping(struct wc_trial *trial, wc_step *step)
{
    static const enum page_type types[] = {PAGE_DEVICE, PAGE_WC};

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        wc_map(trial, types[i]);
        wc_step_here(trial, step);
    }
}

void wc_announce(const char *access)
{
    /* Only a lone boot CPU may call firmware. */
    if (test_options()->cpu != 0)
        return;
    log_note("trying %s", access);
    log_flush();
}

void wc_judge_trap(const struct wc_trial *trial, const char *access, const struct fault *fault,
                   bool may_trap)
{
    char cause[160];

    fault_describe(fault, cause, sizeof(cause));
    if (!CHECK(may_trap, "%s mapping, %s: %s", wc_mapping_name(trial), access, cause))
        return;
    log_note("%s mapping, %s: it traps, and is left out: %s", wc_mapping_name(trial), access,
             cause);
    if (!test_has_warned("window", "traps"))
        test_warn("window", "traps", "some accesses trap and are not tested, the first being %s",
                  access);
}

/* A hypervisor may refuse a wide store, and a target may refuse a 64-byte one. Nothing else may. */
static bool survives_probe(const struct wc_trial *trial)
{
    const struct store_sequence *sequence = trial->sequence;
    bool may_trap = !sequence->is_emulable && (cpu_may_be_guest() || sequence->is_single_write);
    uint64_t block[STORE_BLOCK_WORDS];
    struct fault fault;

    if (may_trap && trial->explains && trial->type == PAGE_DEVICE)
        wc_announce(sequence->name);
    window_draw(&trial->window, trial->key, 0, block, sizeof(block));
    window_count(&trial->window, STATS_WRITE, 1, sizeof(block));
    if (store_probe(sequence, trial->window.start, block, &fault) == OK)
        return true;
    wc_judge_trap(trial, sequence->name, &fault, may_trap);
    return false;
}

void wc_step_through_sequences(struct wc_trial *trial, wc_step *step)
{
    unsigned chosen = test_options()->wc_sequences;

    for (size_t i = 0; i < store_sequence_count; i++) {
        trial->sequence = &store_sequences[i];
        if (chosen && !(chosen & BIT(i)))
            continue;

        bool available = store_is_available(trial->sequence);
        if (available && survives_probe(trial))
            step(trial);
        else if (chosen)
            test_fail("--wc-sequences names %s, but %s", trial->sequence->name,
                      available ? "it traps" : "this CPU lacks it");
    }
    trial->sequence = NULL;
}

static void step_through_sequences(struct wc_trial *trial)
{
    wc_step_through_sequences(trial, sweep.sequence_step);
}

void wc_each_sequence(struct wc_trial *trial, wc_step *step)
{
    wc_require_response(trial, PAGE_DEVICE);
    sweep.sequence_step = step;
    wc_each_mapping(trial, step_through_sequences);
}

struct message wc_id(const struct wc_trial *trial, const char *prefix)
{
    struct message id = {0};

    message_add(&id, "%s.%s", prefix, wc_mapping_name(trial));
    if (trial->sequence)
        message_add(&id, ".%s", trial->sequence->name);
    return id;
}

void wc_close(struct wc_trial *trial)
{
    if (test_has_failed())
        return;
    window_fill(&trial->window, store_plain->store, trial->key, WINDOW_ASCENDING);
    if (!trial->window.is_write_only)
        wc_check(trial, store_plain->name, mismatch_find(&trial->window, trial->key));
}

struct message wc_curve_start(const struct wc_trial *trial, const char *prefix, const char *x)
{
    struct message curve = {0};

    message_add(&curve, "CURVE id=%s x=%s unit=MB/s", wc_id(trial, prefix).text, x);
    return curve;
}

void wc_curve_add(struct message *curve, uint64_t x, uint64_t thousandths)
{
    message_add(curve, " %" PRIu64 "=%" PRIu64 ".%03" PRIu64, x, thousandths / 1000,
                thousandths % 1000);
}
