#include "drivers/counters/counting.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/cpu.h"
#include "drivers/wc/narrow.h"
#include "drivers/wc/timing.h"

#define BLOCKS ((uint64_t)COUNTING_BLOCKS)
#define WORDS STORE_BLOCK_WORDS
#define MOST_PER_BLOCK (STORE_BLOCK_BYTES / 4)

/* This many blocks of a run may be miscounted, for an SMI or a stray write. */
#define TOLERANCE (BLOCKS / 64)
/* Fewer whole blocks than this could be such miscounts, and are taken as none. */
#define LEAST_HITS (3 * TOLERANCE + 1)

_Static_assert(COUNTING_PACED + 1 == SCORE_WAYS, "each way has a score");

struct bounds {
    uint64_t least, most;
};

/* What the same blocks counted when paced, and then in a burst. */
struct tally {
    uint64_t blocks_with[MOST_PER_BLOCK + 1]; /* by their count; higher ones are in `paced` alone */
    uint64_t paced;
    uint64_t burst;
};

static PRINTF_LIKE(2, 3) enum error doubt(struct counting *counting, const char *format, ...)
{
    va_list arguments;

    message_add(&counting->doubt, "%s ", counting->counter->name);
    va_start(arguments, format);
    message_vadd(&counting->doubt, format, arguments);
    va_end(arguments);
    return ERR_DEVICE;
}

/* Gives how far a unit has moved since `*last`, which it brings up to date. */
static enum error advance(struct counting *counting, unsigned unit, uint64_t *last, uint64_t *moved)
{
    const struct counter *counter = counting->counter;
    uint64_t count = 0;
    enum error error = counter->read(counter, unit, &count);

    *moved = (count - *last) & BITS(counter->bits - 1, 0);
    *last = count;
    return error == OK ? OK : doubt(counting, "cannot be read: %s", error_text(error));
}

static void settle(const struct counting *counting)
{
    const struct window *window = counting->window;

    /* Orders the writes before the read, which cannot overtake them on the way to the device. */
    store_fence();
    if (!window->is_write_only) {
        mmio_read64(window->start);
        window_count(window, STATS_READ, 1, sizeof(uint64_t));
    }
    /* Orders the read before the wait, and so before the counter's. */
    load_fence();
    clock_delay_us(counting->settle_us);
}

/* They go downward, so that nothing on the path can join one block to the next. */
static void write_blocks(const struct counting *counting, store_function *store, vaddr_t start,
                         uint64_t first, uint64_t count)
{
    uint64_t irq_state = cpu_irq_mask();

    for (uint64_t i = first; i < first + count; i++) {
        uint64_t offset =
            COUNTING_BYTES - STORE_BLOCK_BYTES - i * STORE_BLOCK_BYTES % COUNTING_BYTES;

        timing_write_burst(store, vaddr_add(start, offset), (const char *)counting->image + offset,
                           STORE_BLOCK_BYTES);
    }
    cpu_irq_restore(irq_state);
    settle(counting);
}

static void store_nothing(vaddr_t destination, const void *source)
{
    (void)destination;
    (void)source;
}

static void store_one_word(vaddr_t destination, const void *source)
{
    mmio_write64(destination, *(const uint64_t *)source);
}

/* Each reading also begins the next block's, so a count that comes late is not lost. */
static enum error take_tally(struct counting *counting, store_function *store, vaddr_t start,
                             struct tally *tally)
{
    uint64_t last = 0, moved;

    *tally = (struct tally){0};
    settle(counting);
    TRY(advance(counting, counting->unit, &last, &moved));
    for (uint64_t i = 0; i < BLOCKS; i++) {
        write_blocks(counting, store, start, i, 1);
        TRY(advance(counting, counting->unit, &last, &moved));
        tally->paced += min_u64(moved, UINT32_MAX);
        if (moved <= MOST_PER_BLOCK)
            tally->blocks_with[moved]++;
    }
    write_blocks(counting, store, start, 0, BLOCKS);
    if (store != store_nothing && start.value == counting->window->start.value)
        window_count(counting->window, STATS_WRITE, 2 * BLOCKS,
                     store == store_one_word ? sizeof(uint64_t) : STORE_BLOCK_BYTES);
    return advance(counting, counting->unit, &last, &tally->burst);
}

static bool total_fits(uint64_t total, struct bounds each)
{
    return total >= each.least * (BLOCKS - TOLERANCE) &&
           total <= each.most * BLOCKS + max_u64(each.most, 1) * TOLERANCE;
}

static bool tally_fits(const struct tally *tally, struct bounds each)
{
    uint64_t fitting = 0;

    for (uint64_t count = each.least; count <= each.most; count++)
        fitting += tally->blocks_with[count];
    return fitting >= BLOCKS - TOLERANCE && total_fits(tally->paced, each) &&
           total_fits(tally->burst, each);
}

static enum error check_idle(struct counting *counting)
{
    struct tally tally;

    TRY(take_tally(counting, store_nothing, counting->window->start, &tally));
    counting->saw_strays |= tally.paced || tally.burst;
    if (tally_fits(&tally, (struct bounds){0, 0}))
        return OK;
    return doubt(counting, "is noisy: it counted %" PRIu64 " while nothing was written",
                 tally.paced + tally.burst);
}

static enum error check_control(struct counting *counting, const char *what, store_function *store,
                                vaddr_t start, struct bounds each)
{
    struct message expected = {0};
    struct tally tally;

    TRY(take_tally(counting, store, start, &tally));
    if (tally_fits(&tally, each))
        return OK;

    uint64_t total = total_fits(tally.burst, each) ? tally.paced : tally.burst;
    if (total_fits(total, each))
        return doubt(counting, "is noisy or late: it counted %s unevenly", what);
    message_add(&expected, "%" PRIu64, each.least * BLOCKS);
    if (each.most != each.least)
        message_add(&expected, " to %" PRIu64, each.most * BLOCKS);
    return doubt(counting, "%s: it counted %" PRIu64 " for %" PRIu64 " %s, not %s",
                 total ? "counts something else" : "is stuck, or misses this window", total, BLOCKS,
                 what, expected.text);
}

/* Lets the uncached control pick the one unit that the writes pass through. */
static enum error choose_unit(struct counting *counting)
{
    unsigned units = counting->counter->units, matches = 0;
    uint64_t last[COUNTER_MAX_UNITS] = {0}, moved;

    counting->unit = (unsigned)__builtin_ctz(units);
    if (units == BIT(counting->unit))
        return OK;
    settle(counting);
    for (unsigned unit = 0; unit < COUNTER_MAX_UNITS; unit++) {
        if (units & BIT(unit))
            TRY(advance(counting, unit, &last[unit], &moved));
    }
    write_blocks(counting, store_plain->store, counting->window->start, 0, BLOCKS);
    window_count(counting->window, STATS_WRITE, BLOCKS, STORE_BLOCK_BYTES);
    for (unsigned unit = 0; unit < COUNTER_MAX_UNITS; unit++) {
        if (!(units & BIT(unit)))
            continue;
        TRY(advance(counting, unit, &last[unit], &moved));
        if (total_fits(moved, (struct bounds){WORDS, WORDS})) {
            counting->unit = unit;
            matches++;
        }
    }
    counting->missed_the_writes = matches == 0;
    return matches == 1 ? OK
                        : doubt(counting, "counted the uncached control on %u of its %d units",
                                matches, __builtin_popcount(units));
}

/* Uncached stores arrive one by one. The narrow ones show up a counter of bytes or of words. */
static enum error calibrate_uncached(struct counting *counting)
{
    uint64_t each = counting->counter->kind == COUNTER_WRITES ? WORDS : 0;
    vaddr_t start = counting->window->start;

    TRY(choose_unit(counting));
    TRY(check_idle(counting));
    TRY(check_control(counting, "uncached blocks of 8 stores", store_plain->store, start,
                      (struct bounds){each, each}));
    TRY(check_control(counting, "uncached blocks of 16 stores", narrow_store(4), start,
                      (struct bounds){2 * each, 2 * each}));
    counting->row.took_part = true;
    counting->row.scores[SCORE_CONTROL(SCORE_UNCACHED)][COUNTING_PACED].attempts = BLOCKS;
    return OK;
}

/*
 * A machine that never combines sends a split block as 8 writes, so any count from 2 sees the
 * split. A core's event ignores uncached stores, so it must count known buffers once each instead.
 */
static enum error calibrate_combining(struct counting *counting)
{
    enum counter_kind kind = counting->counter->kind;
    vaddr_t start = counting->window->start;

    TRY(check_control(counting, "blocks split by a fence", store_split.store, start,
                      kind == COUNTER_WHOLE ? (struct bounds){0, 0} : (struct bounds){2, WORDS}));
    if (kind != COUNTER_BUFFERS)
        return OK;
    if (!counting->non_temporal)
        return doubt(counting, "cannot be calibrated without non-temporal stores");
    TRY(check_control(counting, "lone stores", store_one_word, start, (struct bounds){1, 1}));
    return check_control(counting, "non-temporal blocks in RAM", counting->non_temporal,
                         vaddr((uintptr_t)counting->ram), (struct bounds){1, 1});
}

static struct score score_of(uint64_t hits)
{
    return (struct score){hits < LEAST_HITS ? 0 : min_u64(hits, BLOCKS), BLOCKS};
}

static enum error run_uncached(struct counting *counting)
{
    TRY(calibrate_uncached(counting));
    for (size_t i = 0; i < store_sequence_count; i++) {
        struct tally tally;

        if (!(counting->sequences & BIT(i)))
            continue;
        TRY(take_tally(counting, store_sequences[i].store, counting->window->start, &tally));
        if (score_of(tally.blocks_with[1]).hits)
            counting->row.whole_uncached |= BIT(i);
    }
    return OK;
}

static enum error measure(struct counting *counting, size_t index)
{
    bool counts_whole = counting->counter->kind == COUNTER_WHOLE;
    struct window part = window_part(counting->window, 0, COUNTING_BYTES);
    store_function *store = store_sequences[index].store;
    struct score *scores = counting->row.scores[index];
    struct tally tally;

    TRY(take_tally(counting, store, part.start, &tally));
    counting->counts[index] = tally.paced;
    if (!tally_fits(&tally, counts_whole ? (struct bounds){0, 1} : (struct bounds){1, WORDS})) {
        counting->miscounted |= BIT(index);
        return OK;
    }
    scores[COUNTING_PACED] = score_of(tally.blocks_with[1]);
    /* Each write beyond one for each block has split at most one more block. */
    scores[COUNTING_BURST] =
        score_of(counts_whole ? tally.burst : 2 * BLOCKS - min_u64(tally.burst, 2 * BLOCKS));
    if (scores[COUNTING_PACED].hits || scores[COUNTING_BURST].hits)
        counting->speeds[index] = timing_throughput(&part, store, counting->image, COUNTING_BYTES);
    return OK;
}

static enum error run_combining(struct counting *counting)
{
    TRY(calibrate_combining(counting));
    for (size_t i = 0; i < store_sequence_count; i++) {
        if (counting->sequences & BIT(i))
            TRY(measure(counting, i));
    }
    /* Again, for traffic that began after the calibration. */
    return check_idle(counting);
}

/* Each error has left its doubt. */
void counting_run_uncached(struct counting *counting)
{
    window_draw(counting->window, counting->key, 0, counting->image, COUNTING_BYTES);
    if (!counting->doubt.text[0])
        (void)run_uncached(counting);
}

void counting_run_combining(struct counting *counting)
{
    if (!counting->doubt.text[0])
        (void)run_combining(counting);
}

static uint64_t rate_of(const struct counting *counting, size_t index)
{
    return score_rate(score_better_way(&counting->row, index)).rate;
}

/* Of those that were reliably whole; if none was, of those that were whole most often. */
static size_t fastest_whole(const struct counting *counting, uint64_t least_rate)
{
    uint64_t best_rate = 0;
    size_t fastest = SIZE_MAX;

    for (size_t i = 0; i < store_sequence_count; i++)
        best_rate = max_u64(best_rate, rate_of(counting, i));
    for (size_t i = 0; i < store_sequence_count; i++) {
        if (rate_of(counting, i) >= min_u64(max_u64(least_rate, SCORE_RELIABLE), best_rate) &&
            (fastest == SIZE_MAX || counting->speeds[i] > counting->speeds[fastest]))
            fastest = i;
    }
    return fastest;
}

static void describe_yes(const struct counting *counting, uint64_t least_rate,
                         struct message *evidence)
{
    size_t fastest = fastest_whole(counting, least_rate);

    message_add(evidence, "the fastest sequence that arrived whole is %s, at %" PRIu64 " MB/s; ",
                store_sequences[fastest].name, counting->speeds[fastest] / 1000);
    score_add_rate(evidence, rate_of(counting, fastest));
    message_add(evidence, " of its blocks did, by %s", counting->counter->name);
}

static void describe_no(const struct counting *counting, const struct score_table *table,
                        uint64_t least_rate, struct message *evidence)
{
    bool any_hit = score_judge(table, 0, &(struct message){0}) == COMBINING_YES;

    message_add(evidence, "%s saw no ", counting->counter->name);
    if (any_hit) {
        message_add(evidence, "sequence reach ");
        score_add_rate(evidence, least_rate);
        message_add(evidence, " of whole writes");
    } else {
        message_add(evidence, "stores combined into a whole write");
    }
    message_add(evidence, "; likely causes: %s",
                counting->counter->kind == COUNTER_BUFFERS && !any_hit
                    ? "a core that drains its buffers early, as a setting of firmware's may make it"
                    : score_likely_causes(table, true, any_hit));
}

/* A count of whole writes that has never moved may be stuck. */
static bool has_counted(const struct counting *counting)
{
    for (size_t i = 0; i < store_sequence_count; i++) {
        if (rate_of(counting, i))
            return true;
    }
    return counting->counter->kind != COUNTER_WHOLE || counting->row.whole_uncached;
}

/* Each stray write makes one whole block look split. */
static bool strays_explain(const struct counting *counting, const struct score_table *table,
                           uint64_t least_rate)
{
    uint64_t margin = min_u64(LEAST_HITS * SCORE_CERTAIN / BLOCKS, least_rate);

    return counting->saw_strays &&
           score_judge(table, least_rate - margin, &(struct message){0}) == COMBINING_YES;
}

/* Says why the counts cannot bear the verdict, if they cannot. */
static void challenge(const struct counting *counting, const struct score_table *table,
                      uint64_t least_rate, enum combining verdict, struct message *why)
{
    const char *name = counting->counter->name;

    if (verdict == COMBINING_YES) {
        if (counting->counter->kind == COUNTER_BUFFERS)
            message_add(why, "writes leave the core whole, but may be split later");
    } else if (counting->miscounted) {
        size_t index = (size_t)__builtin_ctz(counting->miscounted);

        message_add(why, "%s miscounts %s: it counted %" PRIu64 " for %" PRIu64 " blocks", name,
                    store_sequences[index].name, counting->counts[index], BLOCKS);
    } else if (verdict == COMBINING_NO && !has_counted(counting)) {
        message_add(
            why, "%s never moved: it is stuck, or no write is whole; counts=writes can tell", name);
    } else if (verdict == COMBINING_NO && strays_explain(counting, table, least_rate)) {
        message_add(why, "%s saw stray writes, which may be all that kept the rate below ", name);
        score_add_rate(why, least_rate);
    }
}

enum combining counting_judge(struct counting *counting, uint64_t least_rate,
                              struct message *evidence)
{
    const struct score_table table = {store_sequences, store_sequence_count, &counting->row, 1};
    struct message why = counting->doubt, scored = {0};
    enum combining verdict = score_judge(&table, least_rate, &scored);

    if (!why.text[0])
        challenge(counting, &table, least_rate, verdict, &why);
    if (why.text[0] || verdict == COMBINING_UNKNOWN) {
        message_add(evidence, "%s", why.text[0] ? why.text : scored.text);
        return COMBINING_UNKNOWN;
    }
    if (verdict == COMBINING_YES)
        describe_yes(counting, least_rate, evidence);
    else
        describe_no(counting, &table, least_rate, evidence);
    return verdict;
}
