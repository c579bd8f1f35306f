#include "tests/harness/plan.h"

#include <fnmatch.h>

#include "arch/lib/glob.h"
#include "tests/host/expect.h"

#define LIST(...) \
    ((struct pattern_list){(char *[]){__VA_ARGS__}, COUNT_OF(((char *[]){__VA_ARGS__}))})

static const struct test *const tests[] = {
    &(const struct test){.name = "wc.blocks", .cases = TEST_PER_GRANT},
    &(const struct test){.name = "selftest.fail"},
    &(const struct test){.name = "mm.pages", .cases = TEST_PER_FORMAT},
    &(const struct test){.name = "pci.bars"},
    &(const struct test){.name = "bench.map"},
};
static const struct paging_format *const formats[] = {
    &(const struct paging_format){.name = "4k"},
    &(const struct paging_format){.name = "16k"},
};

static struct run_options options;
static struct plan_request request;
static struct plan plan;
static struct message problem;

static int start(void **state)
{
    (void)state;
    options = (struct run_options){.repeat = 1};
    request = (struct plan_request){.tests = tests,
                                    .test_count = COUNT_OF(tests),
                                    .formats = formats,
                                    .format_count = COUNT_OF(formats),
                                    .options = &options};
    return 0;
}

static enum error build(void)
{
    plan_free(&plan);
    problem = (struct message){0};
    return plan_build(&plan, &request, &problem);
}

static void assert_plan(const char *expected)
{
    struct message names = {0};

    assert_int_equal(build(), OK);
    for (size_t i = 0; i < plan.count; i++)
        message_add(&names, "%s%s", i ? " " : "", plan.cases[i].name);
    assert_string_equal(names.text, expected);
}

static void assert_refused(enum error expected, const char *reason)
{
    assert_int_equal(build(), expected);
    assert_contains(problem.text, reason);
    assert_null(plan.cases);
    assert_int_equal(plan.count, 0);
}

static void random_text(char *text, size_t bytes, const char *alphabet, uint64_t *seed)
{
    size_t length = expect_random(seed) % bytes;

    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[expect_random(seed) % strlen(alphabet)];
    text[length] = '\0';
}

CASE(globs_match_as_the_c_librarys_do)
{
    uint64_t seed = 1;
    unsigned matched = 0;

    for (unsigned i = 0; i < 100000; i++) {
        char pattern[8];
        char text[8];

        random_text(pattern, sizeof(pattern), "ab.*?", &seed);
        random_text(text, sizeof(text), "ab.", &seed);

        bool expected = fnmatch(pattern, text, 0) == 0;
        if (glob_matches(pattern, text) != expected)
            fail_msg("\"%s\" against \"%s\": expected %d", pattern, text, expected);
        matched += expected;
    }
    assert_true(matched > 1000);
}

CASE(the_default_is_sorted_and_leaves_out_what_runs_on_request)
{
    assert_plan("mm.pages.16k mm.pages.4k pci.bars wc.blocks");
    options.run = LIST("*");
    assert_plan("mm.pages.16k mm.pages.4k pci.bars wc.blocks");
}

CASE(a_listing_has_everything_unless_patterns_choose)
{
    request.for_listing = true;
    assert_plan("bench.map mm.pages.16k mm.pages.4k pci.bars selftest.fail wc.blocks");
    options.run = LIST("pci.*");
    assert_plan("pci.bars");
}

CASE(cases_follow_the_first_pattern_that_chooses_them)
{
    options.run = LIST("wc.*", "selftest.*", "mm.pages.4k", "*");
    assert_plan("wc.blocks selftest.fail mm.pages.4k mm.pages.16k pci.bars");
}

CASE(a_tests_name_stands_for_all_its_cases)
{
    options.run = LIST("mm.pages");
    assert_plan("mm.pages.16k mm.pages.4k");
    assert_ptr_equal(plan.cases[0].format, formats[1]);
    assert_ptr_equal(plan.cases[1].format, formats[0]);
}

CASE(each_grant_gets_a_case_in_the_runs_own_format)
{
    request.grant_count = 3;
    options.run = LIST("wc.blocks");
    assert_plan("wc.blocks wc.blocks.grant2 wc.blocks.grant3");
    for (size_t i = 0; i < plan.count; i++) {
        assert_int_equal(plan.cases[i].grant, i);
        assert_ptr_equal(plan.cases[i].format, formats[0]);
    }
}

CASE(a_cards_test_gets_only_the_grants_of_its_id_and_bar)
{
    static const struct pci_function own = {.vendor_id = 1, .device_id = 2},
                                     sibling = {.vendor_id = 1, .device_id = 3},
                                     stranger = {.vendor_id = 3, .device_id = 2};
    const struct test *card =
        &(const struct test){.name = "my.card", .cases = TEST_PER_CARD, .card = {1, 2, 4}};

    request.tests = &card;
    request.test_count = 1;
    request.grants =
        (struct grant[]){{&sibling, .bar = 4}, {&stranger, .bar = 4}, {&own, .bar = 0},
                         {&own, .bar = 4},     {&own, .bar = 2},      {&own, .bar = 4}};
    for (request.grant_count = 0; request.grant_count <= 3; request.grant_count++) {
        assert_plan("my.card");
        assert_false(plan_case_has_grant(&plan.cases[0], request.grant_count));
    }
    request.grant_count = 6;
    assert_plan("my.card my.card.grant6");
    assert_int_equal(plan.cases[0].grant, 3);
    assert_int_equal(plan.cases[1].grant, 5);
}

CASE(skipping_wins_over_running)
{
    options.run = LIST("mm.*", "pci.bars");
    options.skip = LIST("*.16k", "pci.bars", "bench.map");
    assert_plan("mm.pages.4k");
    options.skip = LIST("*");
    assert_refused(ERR_INVALID, "leaves no test");
}

CASE(a_pattern_that_chooses_nothing_is_named)
{
    options.run = LIST("pci.*", "mm");
    assert_refused(ERR_INVALID, "--run=mm: matches no test");
    options.run = LIST("bench*");
    assert_refused(ERR_INVALID, "--run=bench*: bench.* runs only when a pattern starts with");
    options.run = LIST("pci.*");
    options.skip = LIST("wc.*", "nvme.*");
    assert_refused(ERR_INVALID, "--skip=nvme.*: matches no test");
}

CASE(the_number_of_results_fits_32_bits)
{
    options.run = LIST("mm.pages");
    options.repeat = UINT32_MAX / 2;
    assert_int_equal(build(), OK);
    options.repeat++;
    assert_refused(ERR_INVALID, "--repeat");
    options.repeat = BIT(63);
    assert_refused(ERR_INVALID, "--repeat");
}

CASE(a_name_must_be_unique_and_fit_with_its_suffix)
{
    char name[PLAN_NAME_BYTES] = "mm.pages.4k";
    struct test added = {.name = name};

    request.tests = (const struct test *[]){tests[2], &added};
    request.test_count = 2;
    assert_refused(ERR_EXISTS, "two tests are named mm.pages.4k");
    memset(name, 'x', sizeof(name) - 1);
    assert_int_equal(build(), OK);
    assert_string_equal(plan.cases[2].name, name);
    name[sizeof(name) - strlen(".16k")] = '\0';
    added.cases = TEST_PER_FORMAT;
    assert_refused(ERR_TOO_LARGE, "is too long");
}

CASE(each_device_of_a_listed_driver_gets_a_case)
{
    const struct test *const per_device[] = {
        &(const struct test){.name = "a", .cases = TEST_PER_DEVICE, .drivers = "edu,nvme"},
        &(const struct test){.name = "b", .cases = TEST_PER_DEVICE, .drivers = "nvm,nvme2"},
    };
    const struct device_grant devices[] = {
        {.driver = &(const struct pci_driver){.name = "nvme"}},
        {.driver = &(const struct pci_driver){.name = "mlx5"}},
        {.driver = &(const struct pci_driver){.name = "edu"}},
    };

    request.tests = per_device;
    request.test_count = COUNT_OF(per_device);
    request.devices = devices;
    request.device_count = COUNT_OF(devices);
    assert_plan("a a.device2 b");
    assert_ptr_equal(plan.cases[0].device, &devices[0]);
    assert_ptr_equal(plan.cases[1].device, &devices[2]);
    assert_null(plan.cases[2].device);
}

CASE(a_required_test_joins_the_plan_but_for_a_skip)
{
    options.run = LIST("pci.*");
    options.require = LIST("mm.*");
    options.skip = LIST("mm.pages.16k");
    assert_plan("pci.bars mm.pages.4k");
    assert_true(plan.cases[0].chosen && !plan.cases[0].required);
    assert_true(!plan.cases[1].chosen && plan.cases[1].required);
    assert_int_equal(plan.left_out, 2);

    options.skip = LIST("mm.pages");
    assert_refused(ERR_INVALID, "--require=mm.*: --skip leaves out every test");
    options.require = LIST("absent");
    assert_refused(ERR_INVALID, "--require=absent: matches no test");
    options.require.count = 0;
    options.known = LIST("absent");
    assert_refused(ERR_INVALID, "--known=absent: matches no test");
}

static bool always(const struct test_request *unused)
{
    (void)unused;
    return true;
}

CASE(a_test_that_an_option_needs_cannot_be_left_out)
{
    const struct test *const few[] = {
        &(const struct test){.name = "a.judge", .is_needed = always, .runs_last = true},
        &(const struct test){.name = "b.expect", .is_needed = always},
        &(const struct test){.name = "c.shape.one"},
    };

    request.tests = few;
    request.test_count = COUNT_OF(few);
    options.run = LIST("a.*", "c.shape");
    options.skip = LIST("b.*");
    assert_plan("c.shape.one b.expect a.judge");
    assert_true(plan.cases[1].required);
}

FIXTURE(.setup = start);
