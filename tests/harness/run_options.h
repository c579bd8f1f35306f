/* The options that decide which tests run, and how. */
#pragma once

#include "drivers/pci/expect.h"

struct pattern_list {
    char **patterns; /* globs, with * and ? */
    size_t count;
};

struct run_options {
    struct pattern_list run; /* empty: every test but selftest.* and bench.* */
    struct pattern_list skip;
    struct pci_expectation *expectations;
    size_t expectation_count;
    uint64_t seed;
    uint64_t repeat; /* at least 1 */
    uint64_t duration_us;
    uint64_t timeout_us;
    uint64_t cpu;          /* the index of the one for tests that can run on any */
    uint64_t profile_hz;   /* 0 for no profile */
    unsigned wc_sequences; /* bit n stands for store_sequences[n]; 0 for all of them */
    bool wc_partial;
    bool profile_by_pmu;
    bool cpu_given;
    uint64_t least_rate; /* --wc-min-rate, in thousandths of a percent */
    bool dry_run;
    bool always_scan; /* --unwind=scan */
};
