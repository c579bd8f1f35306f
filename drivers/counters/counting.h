/*
 * Whether a window's writes arrive whole, by any counter: its calibration, the counts for each
 * store sequence, and the answer. docs/internals/counters.md explains the method.
 */
#pragma once

#include "drivers/counters/counter.h"
#include "drivers/wc/score.h"
#include "drivers/wc/window.h"

#define COUNTING_BYTES (4 * KIB)
#define COUNTING_BLOCKS 256

/* For a write to reach the device, and then its counter. */
#define COUNTING_SETTLE_US 10

enum counting_way {
    COUNTING_BURST, /* all blocks between two readings, which gives a lower bound */
    COUNTING_PACED, /* a reading after each block */
};

/* Start with zeros and the first group. */
struct counting {
    const struct counter *counter;
    const struct window *window; /* of at least COUNTING_BYTES */
    uint64_t key;
    uint64_t settle_us;
    unsigned sequences;           /* bit n stands for store_sequences[n] */
    store_function *non_temporal; /* combines even in RAM; only COUNTER_BUFFERS needs it */

    struct message doubt;   /* why the counter is not believed; empty while it is */
    bool missed_the_writes; /* none of several units saw them, as on another socket */
    bool saw_strays;        /* a few counts, while nothing was written */
    unsigned unit;
    unsigned miscounted; /* the sequences whose counts make no sense */
    struct score_row row;
    uint64_t counts[STORE_MAX_SEQUENCES]; /* of all the paced blocks */
    uint64_t speeds[STORE_MAX_SEQUENCES]; /* as timing_rate() gives them; 0 if none was whole */

    _Alignas(STORE_BLOCK_BYTES) uint64_t image[COUNTING_BYTES / sizeof(uint64_t)];
    _Alignas(STORE_BLOCK_BYTES) uint64_t ram[COUNTING_BYTES / sizeof(uint64_t)];
};

/*
 * The two halves, in this order and on one CPU, with the counter open and the window mapped as each
 * one's name says. They write only the key's pattern, and do nothing once there is a doubt.
 */
void counting_run_uncached(struct counting *counting);
void counting_run_combining(struct counting *counting);

/* `least_rate` is as for score_judge(). The evidence takes about 200 characters at most. */
enum combining counting_judge(struct counting *counting, uint64_t least_rate,
                              struct message *evidence);
