/* The options that decide which tests run, how, and what counts as a pass. */
#pragma once

#include "drivers/pci/expect.h"
#include "drivers/platform/expect.h"

struct pattern_list {
    char **patterns; /* globs, with * and ? */
    size_t count;
};

#define METRIC_PATTERN_BYTES 96

/* One --min or --max. */
struct metric_limit {
    const char *text; /* METRIC:VALUE, as typed */
    char pattern[METRIC_PATTERN_BYTES];
    bool is_maximum;
    uint64_t millionths;
};

struct run_options {
    struct pattern_list run; /* empty: every test but those that run only on request */
    struct pattern_list skip;
    uint64_t seed;
    uint64_t repeat;  /* at least 1 */
    uint64_t soak_us; /* 0 for no soak */
    uint64_t duration_us;
    uint64_t timeout_us;
    bool timeout_given;
    bool stop_on_fail;
    bool dry_run;

    struct pattern_list require;
    struct pattern_list known;
    bool strict;
    struct pci_expectation *expectations;
    size_t expectation_count;
    struct machine_expectation *machine_expectations;
    size_t machine_expectation_count;
    struct metric_limit *limits;
    size_t limit_count;
    bool least_rate_given;
    uint64_t least_rate; /* --wc-min-rate, in thousandths of a percent */

    bool cpu_given;
    uint64_t cpu;        /* the index of the one for tests that can run on any */
    uint64_t profile_hz; /* 0 for no profile */
    bool profile_by_pmu;
    bool always_scan;      /* --unwind=scan */
    unsigned wc_sequences; /* bit n stands for store_sequences[n]; 0 for all of them */
    bool wc_partial;
};
