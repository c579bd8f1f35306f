#include "boot/options/options.h"

#include <stdlib.h>

#include "arch/lib/scan.h"
#include "tests/host/expect.h"

static struct options options;
static struct message problem;

static enum error parse_words(char **words, size_t count)
{
    options_free(&options);
    return options_parse(&options, &(struct arguments){words, count}, &problem);
}

#define PARSE(...) parse_words((char *[]){__VA_ARGS__}, COUNT_OF(((char *[]){__VA_ARGS__})))

CASE(defaults_are_harmless)
{
    assert_int_equal(parse_words(NULL, 0), OK);
    assert_false(options.takeover || options.seed_given || options.console.text);
    assert_false(options.no_log_file || options.log_path || options.paging);
    assert_int_equal(options.bar_count, 0);
    assert_int_equal(options.tests.repeat, 1);
    assert_false(options.finish_given);
}

CASE(each_flag_sets_only_its_own_field)
{
    char *words[] = {"--help", "--version", "--list", "--takeover", "--dry-run"};
    const bool *fields[] = {&options.help, &options.version, &options.list, &options.takeover,
                            &options.tests.dry_run};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        assert_int_equal(PARSE(words[i]), OK);
        for (size_t j = 0; j < COUNT_OF(fields); j++)
            assert_int_equal(*fields[j], i == j);
    }
}

CASE(values_reach_their_fields)
{
    assert_int_equal(PARSE("--seed=0", "--repeat=0x10", "--paging=16k", "--finish=reset",
                           "--console=io:0x2f8", "--out=a=b.log"),
                     OK);
    assert_true(options.seed_given && options.console.text);
    assert_int_equal(options.tests.seed, 0);
    assert_int_equal(options.tests.repeat, 16);
    assert_string_equal(options.paging, "16k");
    assert_true(options.finish_given && options.finish == FINISH_RESET);
    assert_int_equal(options.console.uart.address, 0x2f8);
    assert_string_equal(options.log_path, "a=b.log");
}

CASE(excluded_ranges_add_up_to_a_limit)
{
    char *words[OPTIONS_MAX_EXCLUDED + 1];

    assert_int_equal(PARSE("--exclude=0+4K", "--exclude=0x80000000+2M"), OK);
    assert_int_equal(options.excluded_count, 2);
    assert_int_equal(options.excluded[1].base.value, 2 * GIB);
    assert_int_equal(options.excluded[1].bytes, 2 * MIB);

    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = "--exclude=1G+1M";
    assert_int_equal(parse_words(words, COUNT_OF(words)), ERR_INVALID);
    assert_int_equal(options.bad_word, OPTIONS_MAX_EXCLUDED);
}

CASE(the_duration_and_the_timeout_give_way_to_each_other)
{
    static const struct {
        char *words[2];
        uint64_t duration_us, timeout_us;
    } cases[] = {
        {{"--list", "--list"}, 250000, 30250000},
        {{"--duration=600", "--list"}, 600000000, 630000000},
        {{"--duration=0.000001", "--list"}, 1, 30000001},
        {{"--timeout=0.4", "--list"}, 100000, 400000},
        {{"--timeout=0x10", "--list"}, 250000, 16000000},
        {{"--timeout=1.5", "--duration=2.25"}, 2250000, 1500000},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(PARSE(cases[i].words[0], cases[i].words[1]), OK);
        assert_int_equal(options.tests.duration_us, cases[i].duration_us);
        assert_int_equal(options.tests.timeout_us, cases[i].timeout_us);
    }
}

CASE(the_cpu_and_e2h_stay_as_they_are_unless_named)
{
    assert_int_equal(parse_words(NULL, 0), OK);
    assert_true(options.tests.cpu == 0 && !options.e2h_given);
    assert_int_equal(PARSE("--cpu=300", "--e2h=on", "--e2h=off"), OK);
    assert_int_equal(options.tests.cpu, 300);
    assert_true(options.e2h_given && !options.e2h);
}

CASE(a_rate_is_a_fraction_or_a_percentage)
{
    static const struct {
        const char *word;
        uint64_t rate;
    } examples[] = {
        {"--wc-min-rate=0.9", 90000}, {"--wc-min-rate=90", 90000}, {"--wc-min-rate=1", 100000},
        {"--wc-min-rate=1%", 1000},   {"--wc-min-rate=2.5", 2500}, {"--wc-min-rate=0", 0},
    };

    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        assert_int_equal(PARSE((char *)examples[i].word), OK);
        assert_int_equal(options.tests.least_rate, examples[i].rate);
    }
    assert_int_equal(PARSE("--wc-min-rate=100.1"), ERR_INVALID);
    assert_int_equal(PARSE("--wc-min-rate=0.5x"), ERR_INVALID);
}

CASE(scanning_is_chosen_by_name)
{
    assert_int_equal(PARSE("--unwind=scan"), OK);
    assert_true(options.tests.always_scan);
    assert_int_equal(PARSE("--unwind=scan", "--unwind=frames"), OK);
    assert_false(options.tests.always_scan);
    assert_int_equal(PARSE("--unwind=dwarf"), ERR_INVALID);
    assert_contains(problem.text, "expected frames or scan");
}

CASE(either_profiling_option_starts_the_profiler)
{
    static const struct {
        char *first, *second;
        unsigned hz;
        bool by_pmu;
    } cases[] = {
        {"--list", "--list", 0, false},
        {"--profile=5", "--profile", 1000, false},
        {"--profile", "--profile=1", 1, false},
        {"--profile-source=pmu", "--list", 1000, true},
        {"--profile=10000", "--profile-source=pmu", 10000, true},
        {"--profile-source=pmu", "--profile=0x10", 16, true},
        {"--profile-source=pmu", "--profile-source=timer", 1000, false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(PARSE(cases[i].first, cases[i].second), OK);
        assert_int_equal(options.tests.profile_hz, cases[i].hz);
        assert_int_equal(options.tests.profile_by_pmu, cases[i].by_pmu);
    }
}

CASE(lists_add_up_and_otherwise_the_last_wins)
{
    assert_int_equal(PARSE("--run=a*,b", "--skip=s", "--run=c", "--bar=00:03.0/2",
                           "--bar=1af4:1110/0", "--out=x", "--out=none"),
                     OK);
    assert_int_equal(options.tests.run.count, 3);
    assert_string_equal(options.tests.run.patterns[0], "a*");
    assert_string_equal(options.tests.run.patterns[2], "c");
    assert_string_equal(options.tests.skip.patterns[0], "s");
    assert_int_equal(options.bar_count, 2);
    assert_string_equal(options.bars[1].text, "1af4:1110/0");
    assert_true(options.no_log_file && !options.log_path);
}

CASE(a_usage_error_names_the_argument_and_the_remedy)
{
    static char *const cases[][2] = {
        {"--takover", "did you mean --takeover?"},
        {"--rnu", "did you mean --run?"},
        {"--DRY_RUN", "did you mean --dry-run?"},
        {"--ver", "did you mean --version?"},
        {"-h", "did you mean --help?"},
        {"seed", "did you mean --seed?"},
        {"\u2013list", "did you mean --list?"},
        {"--frobnicate", "--help lists them"},
        {"--", "--help lists them"},
        {"--list=1", "takes no value"},
        {"--seed", "needs a value"},
        {"--out=", "needs a value"},
        {"--seed=-1", "expected a 64-bit number"},
        {"--seed=1K", "expected a 64-bit number"},
        {"--seed=18446744073709551616", "out of range"},
        {"--repeat=0", "expected a number from 1 up"},
        {"--duration=0", "expected seconds"},
        {"--duration=1.", "expected seconds"},
        {"--duration=0.0000001", "expected seconds"},
        {"--timeout=5s", "expected seconds"},
        {"--timeout=99999999999999", "out of range"},
        {"--serve", "needs --net"},
        {"--serve=0", "expected a port"},
        {"--serve=65536", "expected a port"},
        {"--token", "needs a value"},
        {"--cpu=-1", "expected a CPU's number"},
        {"--e2h=1", "expected on or off"},
        {"--profile=0", "a rate from 1 to 10000"},
        {"--profile=10001", "a rate from 1 to 10000"},
        {"--profile=0x100000001", "a rate from 1 to 10000"},
        {"--profile=pmu", "a rate from 1 to 10000"},
        {"--profile=", "needs a value"},
        {"--profile-source", "needs a value"},
        {"--profile-source=nmi", "expected timer or pmu"},
        {"--run=a,,b", "expected patterns"},
        {"--skip=a,", "expected patterns"},
        {"--finish=off", "expected return, poweroff, reset or halt"},
        {"--bar=00:03.0", "expected DEVICE/N"},
        {"--exclude=0x1000", "expected at most 32 of ADDRESS+LENGTH"},
        {"--exclude=1G+0", "out of range"},
        {"--exclude=1G+1Mx", "expected at most 32"},
        {"--exclude=0xffffffffffffffff+2", "out of range"},
        {"--console=com1", "expected io:PORT"},
        {"--console=pl011:0x9000002", "misaligned"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(PARSE(cases[i][0]), ERR_INVALID);
        assert_memory_equal(problem.text, cases[i][0], strlen(cases[i][0]));
        assert_contains(problem.text, cases[i][1]);
    }
}

CASE(no_usage_error_repeats_a_token)
{
    char *cases[][3] = {
        {"--token=Zq9 Zq9", "--list", "--token=...: expected up to 128"},
        {"--token", "Zq9", "--token: needs a value"},
        {"--token=", "Zq9", "needs a value"},
        {"--token=a", "Zq9", "the word after --token: unknown"},
        {"--tokn=Zq9", "--list", "--tokn=...: unknown option; did you mean --token?"},
        {"--tkoenZq9", "--list", "--tkoen...: unknown"},
        {"--toknZq9", "--list", "--tokn...: unknown"},
        {"--TOKEN:Zq9", "--list", "--TOKEN...: unknown"},
        {"\u2013token=Zq9", "--list", "did you mean --token?"},
        {"token=Zq9", "--list", "did you mean --token?"},
        {"--password=Zq9", "--list", "--password=...: unknown"},
        {"--serve--token=Zq9", "--list", "--serve--token=...: unknown"},
        {"--serve=80,token=Zq9", "--list", "--serve=80,token=...: expected a port"},
        {"--run=mm.* --token=Zq9", "--list", "must be a word of its own"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(parse_words(cases[i], 2), ERR_INVALID);
        assert_contains(problem.text, cases[i][2]);
        assert_null(strstr(problem.text, "Zq9"));
    }
}

CASE(a_long_argument_leaves_room_for_the_remedy)
{
    char word[2000] = {0};

    memset(word, 'x', sizeof(word) - 1);
    assert_int_equal(PARSE(word), ERR_INVALID);
    assert_contains(problem.text, "x...: unknown option");
}

CASE(parsing_goes_on_after_the_first_error)
{
    assert_int_equal(PARSE("--lsit", "--finish=poweroff", "--finish=x", "--out=a"), ERR_INVALID);
    assert_string_equal(problem.text, "--lsit: unknown option; did you mean --list?");
    assert_true(options.finish_given && options.finish == FINISH_POWEROFF);
    assert_string_equal(options.log_path, "a");
}

CASE(a_takeover_cannot_return)
{
    assert_int_equal(PARSE("--finish=return", "--takeover"), ERR_INVALID);
    assert_contains(problem.text, "--finish=return: ");
    assert_int_equal(PARSE("--finish=return"), OK);
}

CASE(help_fits_a_console_and_names_real_options)
{
    unsigned count = 0;

    expect_fresh_log();
    options_log_help();
    for (const char *line = expect_log(); *line; line = strchr(line, '\n') + 1) {
        assert_in_range(strcspn(line, "\n"), 0, 79);
        if (strncmp(line, "  --", 4) != 0)
            continue;

        char *name = strndup(line + 2, strcspn(line + 2, "=[ "));
        assert_true(PARSE(name) == OK || strstr(problem.text, "needs "));
        free(name);
        count++;
    }
    assert_true(count >= 14);
}

CASE(sizes_are_exact_or_refused)
{
    static const struct {
        const char *text;
        enum error error;
        uint64_t value;
        const char *rest;
    } cases[] = {
        {"010", OK, 10, ""},
        {"0XfF+", OK, 255, "+"},
        {"4k", OK, 4 * KIB, ""},
        {"0x10M", OK, 16 * MIB, ""},
        {"3GB", OK, 3 * GIB, "B"},
        {"18446744073709551615", OK, UINT64_MAX, ""},
        {"17179869183G", OK, UINT64_MAX - GIB + 1, ""},
        {"17179869184G", ERR_RANGE, 0, "17179869184G"},
        {"0x10000000000000000", ERR_RANGE, 0, "0x10000000000000000"},
        {"0x", ERR_MALFORMED, 0, "0x"},
        {" 1", ERR_MALFORMED, 0, " 1"},
        {"K", ERR_MALFORMED, 0, "K"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *cursor = cases[i].text;
        uint64_t value = 0;

        assert_int_equal(scan_size(&cursor, &value), cases[i].error);
        assert_int_equal(value, cases[i].value);
        assert_string_equal(cursor, cases[i].rest);
    }
}

CASE(random_words_never_cost_the_finish)
{
    static const char *const starts[] = {
        "--bar=", "--bar=0:3.0/", "--console=mmio:", "--run=", "--seed=", "--repeat=", "--", ""};
    static const char *const pieces[] = {"0", "1",        "0x",  "ffff", "99999999999", ":",
                                         ".", "/",        "@",   "+",    ",",           "=",
                                         "G", ",stride=", "run", "\xff", "%s"};
    uint64_t seed = 3;
    unsigned accepted = 0;

    for (unsigned round = 0; round < 50000; round++) {
        struct message word = {0};

        message_add(&word, "%s", starts[expect_random(&seed) % COUNT_OF(starts)]);
        for (uint64_t count = expect_random(&seed) % 8; count; count--)
            message_add(&word, "%s", pieces[expect_random(&seed) % COUNT_OF(pieces)]);

        char *exact = strdup(word.text);
        enum error error = PARSE(exact, "--finish=poweroff");
        assert_int_equal(error, problem.text[0] ? ERR_INVALID : OK);
        assert_int_equal(options.finish, FINISH_POWEROFF);
        assert_true(error == OK || options.bar_count + options.tests.run.count == 0);
        assert_true(options.tests.repeat >= 1);
        accepted += error == OK;
        free(exact);
    }
    assert_in_range(accepted, 1000, 49000);
}

CASE(an_option_that_ran_into_a_value_is_refused)
{
    static char *const words[] = {"--out=b.log --dry-run",     "--out=b.log--dry-run",
                                  "--out=b.log \u2014dry-run", "--config=a\u00a0--dry-run x",
                                  "--token=abc--dry-run",      "--out=--dry-run",
                                  "--out=a -dry-run"};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        assert_int_equal(PARSE(words[i]), ERR_INVALID);
        assert_contains(problem.text, "--dry-run must be a word of its own");
    }
    assert_int_equal(PARSE("--out=a-dry-run", "--config=rack 4 - run.cfg"), OK);
}

CASE(only_the_run_command_of_do_takes_options)
{
    assert_int_equal(PARSE("--do=run wc.* --repeat=3;pci; RUN --dry-run"), OK);
    assert_false(options.tests.dry_run);
    assert_int_equal(PARSE("--do=run wc.*; write8 0:1.0/0 1 --dry-run"), ERR_INVALID);
    assert_contains(problem.text, "--dry-run must be a word of its own");
    assert_int_equal(PARSE("--out=run --dry-run"), ERR_INVALID);
}

CASE(a_second_do_does_not_replace_the_first)
{
    assert_int_equal(PARSE("--do=read8 0x8", "--do=pci"), ERR_INVALID);
    assert_contains(problem.text, "--do: give it once");
}

CASE(times_and_limits_are_read_exactly)
{
    assert_int_equal(PARSE("--soak=1.5h", "--min=wc.*:0.25", "--max=a:1500"), OK);
    assert_int_equal(options.tests.soak_us, UINT64_C(5400000000));
    assert_true(!options.tests.limits[0].is_maximum && options.tests.limits[1].is_maximum);
    assert_int_equal(options.tests.limits[0].millionths, 250000);
    assert_string_equal(options.tests.limits[0].pattern, "wc.*");
    assert_int_equal(PARSE("--soak=2m"), OK);
    assert_int_equal(options.tests.soak_us, 120000000);
    assert_int_equal(PARSE("--soak=1d"), ERR_INVALID);
    assert_int_equal(PARSE("--soak=9000h"), ERR_INVALID);
    assert_int_equal(PARSE("--soak=1", "--repeat=2"), ERR_INVALID);
    assert_int_equal(PARSE("--min=a"), ERR_INVALID);
    assert_int_equal(PARSE("--min=a:1,5"), ERR_INVALID);
}
