/* What the wc. tests share: a granted window, gone through by mapping and by store sequence. */
#pragma once

#include "drivers/wc/mismatch.h"
#include "drivers/wc/order.h"
#include "tests/harness/test.h"

/* Enough for most tests. Reading it back takes about 10 ms on a real link. */
#define WC_WINDOW_BYTES (64 * KIB)
#define WC_WHOLE_GRANT BIT(63)

struct wc_trial {
    struct window window;
    uint64_t key;

    /* For the test to set. */
    bool explains;      /* prints each memory type, and names each sequence that may trap */
    bool uses_all_cpus; /* steps run on the boot CPU, and not on the one that --cpu names */
    void *context;      /* from test_alloc() */

    /* Where the test stands. */
    enum page_type type;
    const struct store_sequence *sequence; /* may be NULL */
};

typedef void wc_step(struct wc_trial *trial);

/*
 * Fits the test's grant and says what will be written. It skips the test if there is no grant, if
 * no page fits, and in a dry run. The trial lasts as long as the test.
 */
struct wc_trial *wc_open(uint64_t limit_bytes);

/* The same for a test that also has a use for a write-only grant, which wc_open() skips. */
struct wc_trial *wc_open_for_writes(uint64_t limit_bytes);

void wc_map(struct wc_trial *trial, enum page_type type);

/* Checks the window's effective memory type on the running CPU. Any CPU may call it. */
void wc_check_type(const struct wc_trial *trial);

/* Maps the window. Ends the test at once, with one failure, unless one block reads back. */
void wc_require_response(struct wc_trial *trial, enum page_type type);

/* "uncached" or "combining". */
const char *wc_mapping_name(const struct wc_trial *trial);

/* Logs an access before it is tried, as some hypervisors stop the machine at a wide one. */
void wc_announce(const char *access);

/* Fails the test, or only warns if a hypervisor or the target may refuse that access. */
void wc_judge_trap(const struct wc_trial *trial, const char *access, const struct fault *fault,
                   bool may_trap);

/* Through the present mapping, on the chosen CPU. */
void wc_step_here(struct wc_trial *trial, wc_step *step);

/* Uncached first, then write-combining. */
void wc_each_mapping(struct wc_trial *trial, wc_step *step);

/*
 * Through the present mapping, for each sequence that the CPU has and that does not trap. With
 * --wc-sequences, for each that it names: one that cannot run fails the test.
 */
void wc_step_through_sequences(struct wc_trial *trial, wc_step *step);

/* Does that through each mapping. */
void wc_each_sequence(struct wc_trial *trial, wc_step *step);

/* As in "wc.latency.uncached" and "wc.cpus.combining.avx". */
struct message wc_id(const struct wc_trial *trial, const char *prefix);

/* Fails the test, and the BAR's data, unless `fault` is empty. Gives whether it is. */
bool wc_check_data(const struct wc_trial *trial, const char *detail, const char *fault);

/* Gives whether there was no mismatch. Ends the test if the device no longer answers. */
bool wc_check(const struct wc_trial *trial, const char *detail, struct mismatch mismatch);

bool wc_check_order(const struct wc_trial *trial, struct order_fault fault);

/* Leaves the key's pattern in the window, as wc.blocks does, unless the test has failed. */
void wc_close(struct wc_trial *trial);

/* A CURVE line: start it, add each point, and note its text. */
struct message wc_curve_start(const struct wc_trial *trial, const char *prefix, const char *x);
void wc_curve_add(struct message *curve, uint64_t x, uint64_t thousandths);
