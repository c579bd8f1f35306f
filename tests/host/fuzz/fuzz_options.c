/* The command line, from its splitting into words to the value of every option. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "drivers/efi/ucs2.h"
#include "drivers/perf/profile.h"
#include "drivers/wc/score.h"
#include "tests/host/fuzz/fuzz.h"

#define SECRET "Zq9-secret"
#define TOKEN_PREFIX "--token="

enum form {
    FORM_LOAD_OPTIONS, /* as firmware gives them */
    FORM_TEXT,         /* the same in UTF-8, where the dictionary's words fit */
    FORM_SHELL,        /* a word a line, which may hold spaces and quotes */
    FORM_COUNT,
};

void fuzz_add_option_words(struct fuzz_corpus *corpus)
{
    static const char *const values[] = {
        "00:03.0",
        "ffff:ff:1f.7",
        "15b3:1017",
        "/5",
        "@4K+1G",
        ":nvme",
        ":force",
        ":memory",
        ",width=16",
        ",speed=2.5",
        ",count=2",
        ",id=8086:10d3",
        "0x",
        "0.000001",
        "18446744073709551615",
        "18446744073709551616",
        "dhcp",
        "10.0.0.7/24",
        "syslog://",
        "http://a.b:8/c",
        ",stride=4",
        "none",
        (TOKEN_PREFIX SECRET),
    };

    fuzz_add_texts(&corpus->words, values, COUNT_OF(values));
    expect_fresh_log();
    options_log_help();
    for (const char *at = expect_log(); (at = strstr(at, "\n  --")); at++) {
        const char *word = at + 2;
        size_t length = 1 + strcspn(word + 1, "=[ ");

        fuzz_add(&corpus->words, word, length + (word[length] == '='));
    }
}

static void prepare(struct fuzz_corpus *corpus)
{
    static const char *const lines[] = {
        "plumb.efi --run=mm.*,wc.? --skip=a --seed=0x10 --repeat=3 --duration=0.25 --timeout=90",
        "--bar=00:03.0/2@4K+64K --bar=1af4:1110/0 --device=1:02:00.0 --bind=03:00.1/4:nvme",
        "--expect=01:00.0,id=15b3:1017,width=16,speed=2.5 --expect=8086:10d3,count=2 --dry-run",
        "--net=10.0.0.7/24,10.0.0.1 --nic=52:54:00:12:34:56 --report=tcp://10.0.0.1:5140",
        ("--net=dhcp --report=http://logs.lab:8080/a --net-peer=10.1.2.3 --serve " TOKEN_PREFIX
             SECRET),
        "--takeover --finish=reset --console=mmio:0x9000000,stride=4,width=4 \"--out=my log\"",
        "--profile=250 --profile-source=pmu --cpu=1 --wc-min-rate=90% --wc-sequences=plain,loop",
        "--bar=03:00.0/2 --wc-counter=03:00.0/0+0x40,width=8,counts=whole",
        "--paging=16k --e2h=on --unwind=scan --config=none --console=io:0x3f8 --list",
        "--exclude=0x80000000+1M --exclude=4G+4K --device=8086:10d3 --bar=0:3.0/0:force",
    };
    static const char words[] = "--out=a \"b\"\n--console=pl011:0x9000000\n" TOKEN_PREFIX SECRET;
    static const uint16_t wide[] = u"\ufeffplumb --out=r\u00e9sum\u00e9 --seed=7";

    for (size_t i = 0; i < COUNT_OF(lines); i++)
        fuzz_add_seed(corpus, FORM_TEXT, lines[i], strlen(lines[i]));
    fuzz_add_seed(corpus, FORM_SHELL, words, strlen(words));
    fuzz_add_seed(corpus, FORM_LOAD_OPTIONS, wide, sizeof(wide));
    fuzz_add_option_words(corpus);
}

static size_t words_with(const struct arguments *arguments, const char *prefix)
{
    size_t count = 0;

    for (size_t i = 0; i < arguments->count; i++)
        count += strncmp(arguments->words[i], prefix, strlen(prefix)) == 0;
    return count;
}

static void assert_has_no_space(const char *text)
{
    for (; *text; text++)
        assert_in_range(*text, '!', '~');
}

/* The C library must read the same numbers from what was typed. */
static void check_selector(const char *text, const struct pci_selector *selector)
{
    struct pci_address address = selector->address;
    uint64_t numbers[4] = {0};
    size_t count = 0;
    char *end;

    do {
        assert_in_range(count, 0, COUNT_OF(numbers) - 1);
        numbers[count++] = strtoull(text, &end, 16);
        text = end + 1;
    } while (*end == ':' || *end == '.');
    assert_int_equal(selector->by_id, count == 2);
    if (selector->by_id) {
        assert_int_equal(selector->vendor_id, numbers[0]);
        assert_int_equal(selector->device_id, numbers[1]);
        return;
    }
    assert_int_equal(address.segment, count == 4 ? numbers[0] : 0);
    assert_int_equal(address.bus, numbers[count - 3]);
    assert_int_equal(address.device, numbers[count - 2]);
    assert_int_equal(address.function, numbers[count - 1]);
    assert_true(address.device < 32 && address.function < 8);
}

/* Nothing is granted but by a word of its own, and then as it was typed. */
static void check_grants(const struct options *options, const struct arguments *arguments)
{
    assert_in_range(options->bar_count, 0, words_with(arguments, "--bar="));
    assert_in_range(options->device_count, 0,
                    words_with(arguments, "--device=") + words_with(arguments, "--bind="));
    for (size_t i = 0; i < options->bar_count; i++) {
        const struct grant_request *bar = &options->bars[i];

        check_selector(bar->text, &bar->device);
        assert_in_range(bar->bar, 0, PCI_BAR_COUNT - 1);
        assert_int_equal(bar->forced, strstr(bar->text, ":force") != NULL);
        assert_int_equal(bar->whole_bar, !strchr(bar->text, '@'));
    }
    for (size_t i = 0; i < options->device_count; i++) {
        check_selector(options->devices[i].text, &options->devices[i].device);
        assert_in_range(options->devices[i].bar, 0, PCI_BAR_COUNT - 1);
    }
}

static void check_host(const struct net_host *host)
{
    struct in_addr address = {0};

    assert_int_equal(inet_pton(AF_INET, host->name, &address), host->address != 0);
    assert_int_equal(host->address, ntohl(address.s_addr));
    assert_has_no_space(host->name);
}

static void check_network(const struct options *options, const struct arguments *arguments)
{
    const struct net_settings *net = &options->net;
    struct net_addressing own = net->addressing;

    assert_in_range(net->enabled, 0, words_with(arguments, "--net="));
    assert_int_equal(~own.mask & (~own.mask + 1), 0);
    assert_true(!own.gateway || !((own.gateway ^ own.address) & own.mask));
    check_host(&net->peer);
    assert_in_range(net->report_count, 0, NET_MAX_REPORTS);
    for (size_t i = 0; i < net->report_count; i++) {
        check_host(&net->reports[i].host);
        assert_has_no_space(net->reports[i].path);
        assert_int_not_equal(net->reports[i].port, 0);
    }
    if (options->serve.token) {
        assert_has_no_space(options->serve.token);
        assert_in_range(strlen(options->serve.token), 1, HTTP_TOKEN_BYTES);
    }
}

static void check_tests(const struct run_options *tests)
{
    assert_true(tests->repeat && tests->timeout_us);
    assert_in_range(tests->profile_hz, 0, PROFILE_MAX_HZ);
    assert_in_range(tests->least_rate, 0, SCORE_CERTAIN);
    for (size_t i = 0; i < tests->run.count; i++)
        assert_true(tests->run.patterns[i][0] && !strchr(tests->run.patterns[i], ','));
    for (size_t i = 0; i < tests->expectation_count; i++) {
        check_selector(tests->expectations[i].text, &tests->expectations[i].device);
        assert_true(tests->expectations[i].count && tests->expectations[i].width <= 32);
    }
}

/* A message may repeat the secret only if it was also typed as something else. */
static void check_secrecy(const struct arguments *arguments, const char *message)
{
    const size_t lead = strlen(TOKEN_PREFIX);

    for (size_t i = 0; i < arguments->count; i++) {
        const char *word = arguments->words[i];

        for (const char *at = word; (at = strstr(at, SECRET)); at++) {
            if (at < word + lead || memcmp(at - lead, TOKEN_PREFIX, lead) != 0)
                return;
        }
    }
    if (strstr(message, SECRET))
        fail_msg("the token is in \"%s\"", message);
}

/* The word that is blamed is the first bad one. */
static void check_blame(const struct arguments *arguments, size_t bad_word)
{
    struct options options;
    struct message problem;

    assert_in_range(bad_word, 0, arguments->count - 1);
    options_parse(&options, &(struct arguments){arguments->words, bad_word}, &problem);
    assert_int_equal(options.bad_word, SIZE_MAX);
    options_free(&options);
}

bool fuzz_try_options(const struct arguments *arguments)
{
    struct options options;
    struct message problem;
    enum error error = options_parse(&options, arguments, &problem);

    assert_int_equal(error, problem.text[0] ? ERR_INVALID : OK);
    check_secrecy(arguments, problem.text);
    if (options.bad_word != SIZE_MAX) {
        assert_int_equal(error, ERR_INVALID);
        check_blame(arguments, options.bad_word);
    }
    /* Also after an error, since the sound words still take effect. */
    check_grants(&options, arguments);
    check_network(&options, arguments);
    check_tests(&options.tests);
    assert_in_range(options.excluded_count, 0, OPTIONS_MAX_EXCLUDED);
    for (size_t i = 0; i < options.excluded_count; i++)
        assert_true(phys_range_end(options.excluded[i]) > options.excluded[i].base.value);
    options_free(&options);
    return error == OK;
}

static enum error split_load_options(struct arguments *arguments, const void *data, size_t bytes)
{
    enum error error = arguments_split(arguments, data, bytes);

    assert_true(error == OK ||
                ((error == ERR_MALFORMED || error == ERR_INVALID) && arguments->count == 0));
    for (size_t i = 0; i < arguments->count; i++)
        assert_null(strpbrk(arguments->words[i], "\"\x01\x1b"));
    return error;
}

static enum error split(struct arguments *arguments, enum form form, struct span input)
{
    if (form == FORM_LOAD_OPTIONS)
        return split_load_options(arguments, input.data, input.bytes);

    char *text = strndup((const char *)input.data, input.bytes);
    enum error error = OK;

    if (form == FORM_TEXT) {
        uint16_t *wide = ucs2_from_utf8(text);

        error = split_load_options(arguments, wide, 2 * ucs2_length(wide, SIZE_MAX));
        free(wide);
    } else {
        for (char *rest = text; rest;)
            assert_int_equal(arguments_add(arguments, strdup(strsep(&rest, "\n"))), OK);
    }
    free(text);
    return error;
}

static bool run(struct span input)
{
    enum form form = fuzz_take(&input, 1) % FORM_COUNT;
    struct arguments arguments = {0};
    bool accepted = split(&arguments, form, input) == OK && fuzz_try_options(&arguments);

    arguments_free(&arguments);
    return accepted;
}

const struct fuzz_target fuzz_options = {prepare, run};
