#include "drivers/perf/samples.h"

#include <stdio.h>

#include "drivers/console/log.h"
#include "tests/host/expect.h"

/* Function N is named fN, and starts at N times this. */
#define FUNCTION_BYTES 0x100
#define FUNCTIONS 400
#define IN(function) ((function)*FUNCTION_BYTES + 0x20)
#define LONG_NAMED 399

static struct sample samples[1000];
static size_t count;

static const char *namer(uint32_t address, uint32_t *start)
{
    static char names[FUNCTIONS][200];
    unsigned function = address / FUNCTION_BYTES;

    if (function >= FUNCTIONS)
        return NULL;
    snprintf(names[function], sizeof(names[0]), "f%0*u", function == LONG_NAMED ? 150 : 1,
             function);
    *start = function * FUNCTION_BYTES;
    return names[function];
}

static void add(size_t copies, struct sample sample)
{
    while (copies--)
        samples[count++] = sample;
}

#define CHAIN(...) .depth = COUNT_OF(((uint32_t[]){__VA_ARGS__})), .frames = {__VA_ARGS__}
#define TICK(...) ((struct sample){CHAIN(__VA_ARGS__), .is_whole = true, .code_page_shift = 12})

static const char *report(void)
{
    expect_fresh_log();
    samples_report(samples, count, namer);
    count = 0;
    return expect_log();
}

static size_t occurrences(const char *text, const char *part)
{
    size_t found = 0;

    for (; (text = strstr(text, part)); text++)
        found++;
    return found;
}

CASE(samples_in_the_same_functions_add_up)
{
    add(2, TICK(IN(2), IN(1)));
    add(3, TICK(IN(3), IN(1)));
    add(4, TICK(IN(2) + 8, IN(1) + 4));
    add(1, TICK(IN(1)));
    assert_string_equal(report(), "#     self   total  function\n"
                                  "#    60.0%   60.0%  f2\n"
                                  "#    30.0%   30.0%  f3\n"
                                  "#    10.0%  100.0%  f1\n"
                                  "# samples by the code's page size: 10 in 4 KiB\n"
                                  "# FOLDED f1 1\n"
                                  "# FOLDED f1;f2 6\n"
                                  "# FOLDED f1;f3 3\n");
}

CASE(a_sample_that_was_never_completed_is_left_out)
{
    add(1, (struct sample){.frames = {IN(1)}});
    assert_string_equal(report(), "");
}

CASE(recursion_counts_once_in_the_total)
{
    add(2, TICK(IN(1), IN(1), IN(1)));
    add(1, TICK(IN(2)));
    assert_contains(report(), "#    66.7%   66.7%  f1\n#    33.3%   33.3%  f2\n");
}

CASE(the_top_ten_are_the_most_sampled)
{
    for (unsigned function = 1; function <= 12; function++)
        add(function * 5 % 13, TICK(IN(function)));

    const char *log = report();
    assert_contains(log, "function\n#    15.4%   15.4%  f5\n");
    assert_contains(log, "#     3.8%    3.8%  f11\n# samples");
    assert_int_equal(occurrences(log, "%  f"), 10);
}

CASE(faults_stay_apart_and_split_by_both_page_sizes)
{
    struct sample fault = TICK(IN(1));

    add(1, fault);
    fault.is_fault = true;
    add(2, fault);
    fault.code_page_shift = 21;
    fault.data_page_shift = 30;
    add(3, fault);
    assert_contains(report(), "100.0%  f1\n"
                              "# samples by the code's page size: 1 in 4 KiB\n"
                              "# faults by the code's page size: 2 in 4 KiB, 3 in 2 MiB\n"
                              "# faults by the data's page size: 2 in no page, 3 in 1 GiB\n"
                              "# FOLDED f1 1\n"
                              "# FAULTED f1 5\n");
}

CASE(unprivileged_unknown_and_cut_chains_are_marked)
{
    add(1, TICK(IN(2) | SAMPLE_UNPRIVILEGED, IN(2)));
    add(1, TICK(IN(FUNCTIONS), IN(1)));
    add(1, TICK(SAMPLE_NOWHERE, IN(1)));
    add(1, TICK(IN(3)));
    add(4, (struct sample){CHAIN(IN(3))});

    const char *log = report();
    assert_contains(log, "# FOLDED f2;f2_[u] 1\n");
    assert_contains(log, "# FOLDED f1;[unknown] 2\n");
    assert_contains(log, "# FOLDED [cut];f3 4\n# FOLDED f3 1\n");
}

CASE(a_long_line_loses_its_outermost_frames_and_keeps_its_count)
{
    struct sample sample = TICK(IN(1));

    while (sample.depth < SAMPLE_MAX_FRAMES)
        sample.frames[sample.depth++] = IN(LONG_NAMED);
    add(123, sample);

    const char *line = strstr(report(), "# FOLDED [cut];f000");
    assert_non_null(line);
    assert_contains(line, "000;f1 123\n");
    assert_in_range(strlen(line), 300, LOG_LINE_BYTES);
}

CASE(the_rarest_of_too_many_chains_are_summed)
{
    for (unsigned function = 0; function < 300; function++)
        add(function < 200 ? 3 : 1, TICK(IN(function)));

    const char *log = report();
    assert_int_equal(occurrences(log, "# FOLDED f"), 200);
    assert_contains(log, "# FOLDED f199 3\n# FOLDED [rare] 100\n");
}
