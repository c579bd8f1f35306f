#include "drivers/wc/score.h"

#include "tests/host/expect.h"

enum {
    LOOP,
    PLAIN,
    SINGLE
};

#define CPUS 4
#define ATTEMPTS 200

static struct score_row rows[CPUS];
static struct score_table table;
static struct message evidence;

static void set_hits(size_t cpu, size_t column, uint64_t burst, uint64_t paced)
{
    rows[cpu].scores[column][0] = (struct score){burst, ATTEMPTS};
    rows[cpu].scores[column][1] = (struct score){paced, ATTEMPTS};
}

/* CPU 1 is offline, and on the rest everything has run and nothing has scored. */
static int start(void **state)
{
    (void)state;
    table = (struct score_table){store_sequences, store_sequence_count, rows, CPUS};
    memset(rows, 0, sizeof(rows));
    for (size_t cpu = 0; cpu < CPUS; cpu += cpu ? 1 : 2) {
        rows[cpu].took_part = true;
        for (size_t column = 0; column < SCORE_COLUMNS; column++) {
            if (score_column_name(&table, column))
                set_hits(cpu, column, 0, 0);
        }
    }
    return 0;
}

static void set_everywhere(size_t column, uint64_t burst, uint64_t paced)
{
    for (size_t cpu = 0; cpu < CPUS; cpu++) {
        if (rows[cpu].took_part)
            set_hits(cpu, column, burst, paced);
    }
}

static void assert_verdict(uint64_t least_rate, enum combining expected, const char *text)
{
    evidence = (struct message){0};
    assert_int_equal(score_judge(&table, least_rate, &evidence), expected);
    assert_contains(evidence.text, text);
}

/* The bounds are to four places, from the formula in floating point. */
CASE(intervals_are_wilsons)
{
    static const struct {
        struct score score;
        struct score_rate expected;
    } examples[] = {
        {{81, 263}, {30798, 25530, 36620}}, {{1, 29}, {3448, 610, 17180}},
        {{0, 20}, {0, 0, 16110}},           {{20, 20}, {100000, 83890, 100000}},
        {{0, 0}, {0, 0, 100000}},
    };

    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct score_rate rate = score_rate(examples[i].score);

        assert_int_equal(rate.rate, examples[i].expected.rate);
        assert_in_range(rate.low + 6 - examples[i].expected.low, 0, 12);
        assert_in_range(rate.high + 6 - examples[i].expected.high, 0, 12);
    }
}

CASE(one_hit_on_each_cpu_is_a_yes_unless_more_is_asked)
{
    set_everywhere(PLAIN, 1, 0);
    assert_verdict(0, COMBINING_YES, "the best sequence is plain, at 0.5% on its worst CPU");
    assert_contains(evidence.text, "on some CPU: loop plain");
    assert_verdict(500, COMBINING_YES, "plain");
    assert_verdict(501, COMBINING_NO, "no sequence reached 0.5% on CPUs 0 2 3 (3 of 3)");
}

CASE(the_best_is_judged_by_its_worst_cpu_and_its_better_pace)
{
    set_everywhere(LOOP, 200, 200);
    set_everywhere(PLAIN, 10, 200);
    assert_verdict(0, COMBINING_YES, "is plain, at 100.0% on its worst CPU");
    assert_contains(evidence.text, "on some CPU: none");
    set_hits(3, PLAIN, 0, 180);
    assert_verdict(0, COMBINING_YES, "on some CPU: none");
    set_hits(3, PLAIN, 0, 179);
    assert_verdict(0, COMBINING_YES, "is loop");
    assert_contains(evidence.text, "on some CPU: plain");
    assert_int_equal(score_total(&table, PLAIN, 1).hits, 579);
    assert_int_equal(score_total(&table, PLAIN, 1).attempts, 600);
}

CASE(a_cpu_that_never_scores_is_named)
{
    set_everywhere(PLAIN, 200, 200);
    set_hits(2, PLAIN, 0, 0);
    assert_verdict(0, COMBINING_NO, "no sequence scored on CPU 2 (1 of 3); likely causes: a PAT");
}

CASE(a_single_write_stays_out_of_the_verdict)
{
    assert_verdict(0, COMBINING_NO, "likely causes: a hypervisor that");
    set_everywhere(SINGLE, 200, 200);
    assert_verdict(0, COMBINING_NO, "single writes do arrive whole");
}

CASE(a_sequence_that_arrives_whole_uncached_too_is_no_evidence)
{
    set_everywhere(PLAIN, 200, 200);
    rows[2].whole_uncached = BIT(PLAIN);
    assert_verdict(0, COMBINING_NO, "; plain, single: one store, nothing to combine");
    for (size_t cpu = 0; cpu < CPUS; cpu++)
        memset(rows[cpu].scores[LOOP], 0, sizeof(rows[cpu].scores[LOOP]));
    assert_verdict(0, COMBINING_UNKNOWN, "plain, single: one store, nothing to combine");
}

CASE(the_fenced_control_has_no_veto)
{
    set_everywhere(PLAIN, 200, 200);
    assert_false(score_fence_was_crossed(&table));
    set_hits(3, SCORE_CONTROL(SCORE_FENCED), 0, 1);
    assert_true(score_fence_was_crossed(&table));
    assert_verdict(0, COMBINING_YES, "the best sequence is plain");
}

CASE(a_control_must_run_and_score_nothing)
{
    set_everywhere(PLAIN, 200, 200);
    set_hits(3, SCORE_CONTROL(SCORE_UNCACHED), 0, 1);
    assert_verdict(0, COMBINING_UNKNOWN, "control-uncached scored 1 of 200 on CPU 3");
    memset(rows[0].scores[SCORE_CONTROL(SCORE_UNCACHED)], 0, sizeof(rows[0].scores[0]));
    assert_verdict(0, COMBINING_UNKNOWN, "control-uncached scored 0 of 0 on CPU 0");
    table.row_count = 0;
    assert_verdict(0, COMBINING_UNKNOWN, "no CPU took part");
}

FIXTURE(.setup = start);
