#include "drivers/wc/score.h"

#include <inttypes.h>

#define Z_95 1.959964
#define MAX_LISTED_CPUS 24

/* By Newton's method, from above: the image links no maths library. */
static double square_root(double value)
{
    double root = value + 1;

    for (unsigned i = 0; i < 64; i++)
        root = (root + value / root) / 2;
    return root;
}

struct score_rate score_rate(struct score score)
{
    if (!score.attempts)
        return (struct score_rate){0, 0, SCORE_CERTAIN};

    double hits = (double)score.hits;
    double attempts = (double)score.attempts;
    double scale = SCORE_CERTAIN / (attempts + Z_95 * Z_95);
    double centre = hits + Z_95 * Z_95 / 2;
    double spread = Z_95 * square_root(hits * (attempts - hits) / attempts + Z_95 * Z_95 / 4);

    return (struct score_rate){
        .rate = score.hits * SCORE_CERTAIN / score.attempts,
        .low = score.hits ? (uint64_t)((centre - spread) * scale) : 0,
        .high = min_u64((uint64_t)((centre + spread) * scale) + 1, SCORE_CERTAIN),
    };
}

const char *score_column_name(const struct score_table *table, size_t column)
{
    if (column < STORE_MAX_SEQUENCES)
        return column < table->sequence_count ? table->sequences[column].name : NULL;
    return column == SCORE_CONTROL(SCORE_UNCACHED) ? "control-uncached" : "control-fenced";
}

struct score score_total(const struct score_table *table, size_t column, size_t way)
{
    struct score total = {0};

    for (size_t i = 0; i < table->row_count; i++) {
        total.hits += table->rows[i].scores[column][way].hits;
        total.attempts += table->rows[i].scores[column][way].attempts;
    }
    return total;
}

struct score score_better_way(const struct score_row *row, size_t column)
{
    struct score best = row->scores[column][0];

    for (size_t way = 1; way < SCORE_WAYS; way++) {
        struct score score = row->scores[column][way];

        if (!best.attempts || score.hits * best.attempts > best.hits * score.attempts)
            best = score;
    }
    return best;
}

/* A sequence that arrives whole under any mapping, as one wide store may, says nothing of it. */
static bool counts(const struct score_table *table, size_t column)
{
    for (size_t i = 0; i < table->row_count; i++) {
        if (table->rows[i].whole_uncached & BIT(column))
            return false;
    }
    return !table->sequences[column].is_single_write;
}

static bool combines(const struct score_table *table, const struct score_row *row,
                     uint64_t least_rate)
{
    for (size_t column = 0; column < table->sequence_count; column++) {
        struct score score = score_better_way(row, column);

        if (counts(table, column) && score.hits && score_rate(score).rate >= least_rate)
            return true;
    }
    return false;
}

static bool control_holds(const struct score_table *table, struct message *evidence)
{
    size_t column = SCORE_CONTROL(SCORE_UNCACHED);

    for (size_t i = 0; i < table->row_count; i++) {
        struct score score = score_better_way(&table->rows[i], column);

        if (!table->rows[i].took_part || (score.attempts && !score.hits))
            continue;
        message_add(evidence,
                    "%s scored %" PRIu64 " of %" PRIu64 " on CPU %zu, and must run and score "
                    "0 for a hit to mean anything",
                    score_column_name(table, column), score.hits, score.attempts, i);
        return false;
    }
    return true;
}

bool score_fence_was_crossed(const struct score_table *table)
{
    for (size_t way = 0; way < SCORE_WAYS; way++) {
        if (score_total(table, SCORE_CONTROL(SCORE_FENCED), way).hits)
            return true;
    }
    return false;
}

/* Names the sequences that ran but do not count. Gives whether any other ran. */
static bool name_single_stores(const struct score_table *table, struct message *text)
{
    bool any_counts = false;

    for (size_t column = 0; column < table->sequence_count; column++) {
        if (!score_total(table, column, 0).attempts)
            continue;
        if (counts(table, column))
            any_counts = true;
        else
            message_add(text, "%s%s", text->text[0] ? ", " : "", table->sequences[column].name);
    }
    if (text->text[0])
        message_add(text, ": one store, nothing to combine");
    return any_counts;
}

/* The lowest rate on any CPU that ran it, or UINT64_MAX if none did. */
static uint64_t worst_rate(const struct score_table *table, size_t column)
{
    uint64_t worst = UINT64_MAX;

    for (size_t i = 0; i < table->row_count; i++) {
        struct score score = score_better_way(&table->rows[i], column);

        if (score.attempts)
            worst = min_u64(worst, score_rate(score).rate);
    }
    return worst;
}

void score_add_rate(struct message *message, uint64_t rate)
{
    message_add(message, "%" PRIu64 ".%" PRIu64 "%%", rate / 1000, rate / 100 % 10);
}

/* On a tie, any sequence beats the baseline, and an earlier, plainer one beats a later one. */
static void describe_sequences(const struct score_table *table, struct message *evidence)
{
    struct message unreliable = {0};
    size_t best = SIZE_MAX;

    for (size_t column = 0; column < table->sequence_count; column++) {
        uint64_t rate = worst_rate(table, column);

        if (!counts(table, column) || rate == UINT64_MAX)
            continue;
        if (best == SIZE_MAX || rate + table->sequences[best].is_baseline > worst_rate(table, best))
            best = column;
        if (rate < SCORE_RELIABLE)
            message_add(&unreliable, " %s", table->sequences[column].name);
    }
    message_add(evidence, "the best sequence is %s, at ", table->sequences[best].name);
    score_add_rate(evidence, worst_rate(table, best));
    message_add(evidence, " on its worst CPU; unreliable, below 90%% on some CPU:%s",
                unreliable.text[0] ? unreliable.text : " none");
}

static bool positive_control_scored(const struct score_table *table)
{
    for (size_t column = 0; column < table->sequence_count; column++) {
        for (size_t way = 0; way < SCORE_WAYS; way++) {
            if (!counts(table, column) && score_total(table, column, way).hits)
                return true;
        }
    }
    return false;
}

const char *score_likely_causes(const struct score_table *table, bool all, bool any_hit)
{
    if (any_hit)
        return "cores that drain their buffers early, or interruptions such as SMIs";
    if (!all)
        return "a PAT or MAIR that differs there, cores of another kind, or a link between sockets";
    if (positive_control_scored(table))
        return "the memory type, such as a hypervisor's above Plumb's: single writes do arrive "
               "whole";
    return "a hypervisor that makes the BAR uncached, cores that do not combine, or a root complex "
           "or switch that splits writes";
}

const char *combining_name(enum combining verdict)
{
    static const char *const names[] = {"unknown", "no", "yes"};

    return names[verdict];
}

enum combining score_judge(const struct score_table *table, uint64_t least_rate,
                           struct message *evidence)
{
    struct message failing = {0}, singles = {0};
    size_t failures = 0;
    size_t taking_part = 0;
    bool any_hit = false;

    if (!control_holds(table, evidence))
        return COMBINING_UNKNOWN;
    for (size_t i = 0; i < table->row_count; i++) {
        const struct score_row *row = &table->rows[i];

        taking_part += row->took_part;
        if (!row->took_part || combines(table, row, least_rate))
            continue;
        any_hit |= combines(table, row, 0);
        if (failures++ < MAX_LISTED_CPUS)
            message_add(&failing, " %zu", i);
    }
    if (!taking_part) {
        message_add(evidence, "no CPU took part");
        return COMBINING_UNKNOWN;
    }
    if (!name_single_stores(table, &singles)) {
        message_add(evidence, "%s", singles.text[0] ? singles.text : "no sequence could run");
        return COMBINING_UNKNOWN;
    }
    if (!failures) {
        describe_sequences(table, evidence);
        message_add(evidence, "%s%s", singles.text[0] ? "; " : "", singles.text);
        return COMBINING_YES;
    }
    message_add(evidence, "no sequence %s", any_hit ? "reached " : "scored");
    if (any_hit)
        score_add_rate(evidence, least_rate);
    message_add(evidence, " on CPU%s%s%s (%zu of %zu); likely causes: %s", failures > 1 ? "s" : "",
                failing.text, failures > MAX_LISTED_CPUS ? " ..." : "", failures, taking_part,
                score_likely_causes(table, failures == taking_part, any_hit));
    message_add(evidence, "%s%s", singles.text[0] ? "; " : "", singles.text);
    return COMBINING_NO;
}
