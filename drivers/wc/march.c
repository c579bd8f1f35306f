#include "drivers/wc/march.h"

#include "arch/clock.h"
#include "arch/lib/random.h"

#define PILOT_BYTES (4 * KIB)
#define PILOT_RUNS 8

enum pass {
    BURST,          /* writes the complement, and reads nothing */
    INVERT_UP,      /* checks the complement, and writes the pattern */
    INVERT_DOWN,    /* checks the pattern, and writes the complement */
    CHECK_DOWNWARD, /* checks the pattern */
};

struct walk {
    struct march *march;
    struct examination *exam;
    uint64_t pieces; /* in the window */
    uint64_t start_ticks;
    uint64_t done, total; /* for progress, in passes over one piece */
};

static bool sweep(struct examination *exam, uint64_t start, uint64_t bytes, enum pass pass)
{
    bool is_downward = pass == INVERT_DOWN || pass == CHECK_DOWNWARD;

    for (uint64_t step = 0; step < bytes; step += STORE_BLOCK_BYTES) {
        uint64_t offset = start + (is_downward ? bytes - STORE_BLOCK_BYTES - step : step);
        struct block held = examination_draw(exam, is_downward ? exam->key : ~exam->key, offset);
        struct block inverse;

        for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
            inverse.words[i] = ~held.words[i];
        if (pass != BURST && !examination_check(exam, offset, &held, &inverse))
            return false;
        if (pass == INVERT_UP || pass == INVERT_DOWN)
            /* Orders those reads, which write combining leaves loose, before this write. */
            load_fence();
        if (pass != CHECK_DOWNWARD)
            examination_write(exam, offset, pass == BURST ? &held : &inverse);
    }
    return true;
}

static uint64_t elapsed_ns(uint64_t start_ticks)
{
    return clock_ticks_to_ns(clock_ticks() - start_ticks);
}

static uint64_t remaining_ns(const struct walk *walk)
{
    uint64_t budget_ns = walk->march->budget_us * 1000;

    return budget_ns - min_u64(elapsed_ns(walk->start_ticks), budget_ns);
}

static uint64_t piece_start(const struct walk *walk, uint64_t step)
{
    return (walk->march->next_piece + step * walk->march->stride) % walk->pieces *
           MARCH_PIECE_BYTES;
}

static uint64_t piece_bytes(const struct walk *walk, uint64_t step)
{
    return min_u64(MARCH_PIECE_BYTES, walk->exam->window->range.bytes - piece_start(walk, step));
}

/* One pass over the next pieces. False at a wrong word, or if the time runs out. */
static bool run_pass(struct walk *walk, uint64_t count, enum pass pass)
{
    for (uint64_t i = 0; i < count; i++) {
        uint64_t step = pass == INVERT_DOWN || pass == CHECK_DOWNWARD ? count - 1 - i : i;

        if ((i && !remaining_ns(walk)) ||
            !sweep(walk->exam, piece_start(walk, step), piece_bytes(walk, step), pass))
            return false;
        walk->march->progress(++walk->done, walk->total);
    }
    /* Orders this pass before the reads of the next. */
    store_fence();
    return true;
}

/* With time to spare, a second pair of inversions has every bit change in both directions. */
static bool run_batch(struct walk *walk, uint64_t count)
{
    uint64_t start = clock_ticks(), bytes = 0;

    walk->exam->pattern = "a long burst of writes with no read";
    if (!run_pass(walk, count, BURST) || !run_pass(walk, count, INVERT_UP))
        return false;
    walk->exam->pattern = "moving inversions";
    if (count == walk->pieces && remaining_ns(walk) > 5 * elapsed_ns(start)) {
        walk->total += 2 * count;
        if (!run_pass(walk, count, INVERT_DOWN) || !run_pass(walk, count, INVERT_UP))
            return false;
    }
    if (!run_pass(walk, count, CHECK_DOWNWARD))
        return false;
    for (uint64_t step = 0; step < count; step++)
        bytes += piece_bytes(walk, step);
    walk->march->covered_bytes += bytes;
    walk->march->longest_burst_bytes = max_u64(walk->march->longest_burst_bytes, bytes);
    walk->march->next_piece = piece_start(walk, count) / MARCH_PIECE_BYTES;
    return true;
}

/* The best of a few small runs, so that a cold start or an interruption does not count. */
static bool time_piece(struct examination *exam, uint64_t *piece_ns)
{
    static const enum pass passes[] = {BURST, INVERT_UP, CHECK_DOWNWARD};

    exam->pattern = "moving inversions";
    *piece_ns = UINT64_MAX;
    for (unsigned run = 0; run < PILOT_RUNS; run++) {
        uint64_t start = clock_ticks();

        for (size_t i = 0; i < COUNT_OF(passes); i++) {
            if (!sweep(exam, 0, PILOT_BYTES, passes[i]))
                return false;
            /* Orders this pass before the reads of the next. */
            store_fence();
        }
        *piece_ns = min_u64(*piece_ns, (elapsed_ns(start) + 1) * (MARCH_PIECE_BYTES / PILOT_BYTES));
    }
    return true;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* A stride near the golden section spreads any number of steps evenly, and misses no piece. */
static void scatter(struct march *march, uint64_t pieces)
{
    march->next_piece = random_below(&(struct random){march->seed}, pieces);
    march->stride = pieces * 618 / 1000 + 1;
    while (common_divisor(pieces, march->stride) != 1)
        march->stride++;
}

bool march_run(struct march *march, struct examination *exam)
{
    uint64_t pieces = align_up(exam->window->range.bytes, MARCH_PIECE_BYTES) / MARCH_PIECE_BYTES;
    struct walk walk = {march, exam, pieces, clock_ticks(), 0, 0};
    uint64_t piece_ns;

    march->covered_bytes = march->longest_burst_bytes = 0;
    if (!time_piece(exam, &piece_ns))
        return false;

    uint64_t affordable = remaining_ns(&walk) / piece_ns;
    walk.total = 3 * min_u64(pieces, affordable);
    if (!march->stride && affordable < pieces)
        scatter(march, pieces);
    else if (!march->stride)
        march->stride = 1;

    /* A batch counts only if it ends, so each takes half the time that is left. */
    for (uint64_t left = pieces, count; left; left -= count) {
        uint64_t start = clock_ticks();

        count = min_u64(left, max_u64(remaining_ns(&walk) / 2 / piece_ns, 1));
        if ((left < pieces && remaining_ns(&walk) < piece_ns) || !run_batch(&walk, count))
            break;
        piece_ns = elapsed_ns(start) / max_u64(count, 1) + 1;
    }
    return !exam->fault.text[0];
}
