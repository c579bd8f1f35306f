/* A device's count of whole writes, for each CPU and store sequence, and the verdict on it. */
#pragma once

#include "arch/lib/message.h"
#include "arch/store.h"

/* Rates are in thousandths of a percent. */
#define SCORE_CERTAIN 100000
/* A driver that counts on combining needs nearly every write whole. */
#define SCORE_RELIABLE (SCORE_CERTAIN * 9 / 10)

struct score {
    uint64_t hits;
    uint64_t attempts; /* 0 if it did not run */
};

struct score_rate {
    uint64_t rate;
    uint64_t low, high; /* Wilson's 95% interval, rounded outward */
};

struct score_rate score_rate(struct score score);

/* Appends it as a percentage. */
void score_add_rate(struct message *message, uint64_t rate);

/* Attempts made in different ways, such as in bursts and paced. The better rate counts. */
#define SCORE_WAYS 2

enum score_control {
    SCORE_UNCACHED,
    SCORE_FENCED,
    SCORE_CONTROL_COUNT,
};

/* A CPU's scores: one for each of the sequences, then the negative controls'. */
#define SCORE_CONTROL(control) (STORE_MAX_SEQUENCES + (control))
#define SCORE_COLUMNS SCORE_CONTROL(SCORE_CONTROL_COUNT)

struct score_row {
    bool took_part;
    unsigned whole_uncached; /* bit n is set if sequence n scored through an uncached mapping too */
    struct score scores[SCORE_COLUMNS][SCORE_WAYS];
};

struct score_table {
    const struct store_sequence *sequences;
    size_t sequence_count;
    struct score_row *rows; /* by CPU number */
    size_t row_count;
};

const char *score_column_name(const struct score_table *table, size_t column);

struct score score_better_way(const struct score_row *row, size_t column);

/* Over all CPUs. */
struct score score_total(const struct score_table *table, size_t column, size_t way);

enum combining {
    COMBINING_UNKNOWN,
    COMBINING_NO,
    COMBINING_YES,
};

/* "unknown", "no" or "yes". */
const char *combining_name(enum combining verdict);

/* Of a "no": whether `all` the CPUs failed, and whether any that failed had a hit. */
const char *score_likely_causes(const struct score_table *table, bool all, bool any_hit);

/* Whether the fenced control scored. That a card never joins its halves is unconfirmed. */
bool score_fence_was_crossed(const struct score_table *table);

/* A CPU combines if some sequence of several stores has a hit there, and at least that rate. */
enum combining score_judge(const struct score_table *table, uint64_t least_rate,
                           struct message *evidence);
