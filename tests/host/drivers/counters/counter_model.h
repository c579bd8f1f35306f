/* A path from a core to a BAR, with the registers of every source of counts along it. */
#pragma once

#include "drivers/counters/counting.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/expect.h"

#define MODEL_WINDOW 0x40000000
#define MODEL_REGISTER 0x50000040
#define MODEL_PORT_CAPABILITY 0x200
#define MODEL_MAX_MSRS 128

/* What a counter does in place of its job. */
enum defect {
    DEFECT_NONE,
    DEFECT_STUCK,
    DEFECT_NOISY,
    DEFECT_NOISY_LATER, /* only once the combining sequences have begun */
    DEFECT_UNEVEN,      /* it shows only every third reading's count */
    DEFECT_DOUBLE,
    DEFECT_COUNTS_READS,
    DEFECT_COUNTS_STORES, /* those that go to a combining buffer, for a core; otherwise all */
    DEFECT_COUNTS_DWORDS,
    DEFECT_COUNTS_WORDS,
    DEFECT_COUNTS_HALF_LINES,
    DEFECT_COUNTS_LINES, /* it cannot see a split */
    DEFECT_COUNT,
};

struct model_msr {
    uint32_t number;
    uint64_t value;
    uint64_t first_value;
    bool was_written;
};

extern struct counter_model {
    /* The machine, for a test to set. Sets of sequences have a bit for each. */
    bool is_combining;      /* the window's mapping */
    bool ignores_mapping;   /* so it never uses a buffer for the window */
    unsigned buffer_bytes;  /* the most that leaves the core at once */
    unsigned link_bytes;    /* the most that the fabric carries in one write */
    unsigned split_percent; /* of whole blocks, which leave the core in halves */
    unsigned wide;          /* the sequences that arrive whole under any mapping */
    unsigned broken;        /* those that never combine */
    unsigned uncounted;     /* those that no counter sees, through the combining mapping */
    uint64_t block_ns[STORE_MAX_SEQUENCES];

    /* The counter, for a test to set. */
    enum counter_kind kind;
    enum defect defect;
    unsigned stray_one_in; /* of the readings, which each count one more; or 0 */
    bool ignores_msr_writes;
    bool every_stack_counts;

    uint64_t own_count;
    struct {
        uint32_t selection;
        uint32_t count; /* of writes sent */
        bool counts_writes, counts_another;
        bool is_absent;
        unsigned writes;
    } port;
    struct model_msr msrs[MODEL_MAX_MSRS];
    size_t msr_count;
    unsigned window_reads;
} path_model;

/* A machine that combines, with a DesignWare port as the board's first function and no MSRs. */
void path_reset(enum counter_kind kind);

/* Adds those of an IIO stack. The writes pass through it if it `has_card`. */
void path_add_stack(uint32_t first_control, uint32_t first_count, uint64_t event, bool has_card);
void path_add_intel_core(uint64_t event);
void path_add_amd_core(bool has_global_control);

/* Sets an MSR as firmware might have left it. */
void path_preset(uint32_t number, uint64_t value);
struct model_msr *path_msr(uint32_t number);
void path_expect_restored(void);

store_function path_non_temporal;
