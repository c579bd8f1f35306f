/* Runs a sweep's cases in batches, and turns mismatches into findings. */
#pragma once

#include "mm/rules/explain.h"
#include "mm/rules/sweep.h"

#define CHECKER_MAX_WARNINGS 12

struct checker_warning {
    const struct rules_field *field;
    struct explanation text;
};

struct checker {
    struct rig *rig;
    struct sweep sweep;
    void (*after_batch)(const struct checker *checker); /* may be NULL */
    uint64_t cases;
    uint64_t refused; /* those that had to fault */
    /* The first failure ends the sweep: what follows is mostly its consequences. */
    bool failed;
    struct explanation failure;
    struct checker_warning warnings[CHECKER_MAX_WARNINGS]; /* one for each field */
    size_t warning_count;
};

/* Its memory is the host's to free. Pass its `sweep` to the functions of sweep.h. */
struct checker *checker_create(const struct rules_cpu *cpu, const struct rig_host *host,
                               enum rules_part part, uint64_t seed);

/* Runs the cases that still wait in the batch. Returns false if the checker has failed. */
bool checker_flush(struct checker *checker);
