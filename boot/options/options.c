#include "boot/options/options.h"

#include <string.h>
#include <strings.h>

#include "arch/lib/scan.h"
#include "arch/store.h"
#include "drivers/console/log.h"
#include "drivers/perf/profile.h"
#include "drivers/wc/score.h"

#define HELP_COLUMN 33

#define MILLION UINT64_C(1000000)
#define MAX_TIME_SECONDS (366 * 24 * 3600)
#define DEFAULT_DURATION_US (MILLION / 4)
#define DEFAULT_TIMEOUT_US (30 * MILLION) /* beyond the duration */

/* The sign is optional above 1, as the UEFI shell gives it a meaning of its own. */
static enum error read_rate(const char *text, uint64_t *rate)
{
    uint64_t millionths;

    TRY(option_scan_decimal(&text, 100, &millionths));
    if (scan_literal(&text, "%") || millionths > MILLION)
        millionths /= 100;
    if (*text)
        return ERR_MALFORMED;
    if (millionths > MILLION)
        return ERR_RANGE;
    *rate = millionths * SCORE_CERTAIN / MILLION;
    return OK;
}

static enum error read_range(const char *text, struct phys_range *range)
{
    TRY(scan_size(&text, &range->base.value));
    if (!scan_literal(&text, "+"))
        return ERR_MALFORMED;
    TRY(scan_size(&text, &range->bytes));
    if (*text)
        return ERR_MALFORMED;
    return phys_range_end(*range) > range->base.value ? OK : ERR_RANGE;
}

static enum error read_time(const char *text, uint64_t *time_us)
{
    uint64_t millionths, unit = 1;

    TRY(option_scan_decimal(&text, MAX_TIME_SECONDS, &millionths));
    if (scan_literal(&text, "h"))
        unit = 3600;
    else if (scan_literal(&text, "m"))
        unit = 60;
    else
        scan_literal(&text, "s");
    if (*text || millionths == 0)
        return ERR_MALFORMED;
    if (millionths * unit > MAX_TIME_SECONDS * MILLION)
        return ERR_RANGE;
    *time_us = millionths * unit;
    return OK;
}

static enum error read_minimum(const char *text, struct metric_limit *limit)
{
    size_t length = strcspn(text, ": ,");

    *limit = (struct metric_limit){.text = text};
    if (length == 0 || length >= sizeof(limit->pattern) || text[length] != ':')
        return ERR_MALFORMED;
    memcpy(limit->pattern, text, length);
    text += length + 1;
    TRY(option_scan_decimal(&text, MILLION * MILLION, &limit->millionths));
    return *text ? ERR_MALFORMED : OK;
}

static enum error read_maximum(const char *text, struct metric_limit *limit)
{
    TRY(read_minimum(text, limit));
    limit->is_maximum = true;
    return OK;
}

static enum error read_device(const char *text, struct device_request *request)
{
    return grant_parse_device(text, false, request);
}

static enum error read_binding(const char *text, struct device_request *request)
{
    return grant_parse_device(text, true, request);
}

/* Wraps a parser for the table, and records the type that it fills. */
#define PARSER(function, type)                                      \
    typedef type function##_type;                                   \
    static enum error function##_any(const char *text, void *value) \
    {                                                               \
        return function(text, (type *)value);                       \
    }

PARSER(read_rate, uint64_t)
PARSER(read_range, struct phys_range)
PARSER(read_time, uint64_t)
PARSER(read_minimum, struct metric_limit)
PARSER(read_maximum, struct metric_limit)
PARSER(machine_expectation_parse, struct machine_expectation)
PARSER(read_device, struct device_request)
PARSER(read_binding, struct device_request)
PARSER(grant_parse, struct grant_request)
PARSER(grant_parse_counter, struct counter_request)
PARSER(pci_expectation_parse, struct pci_expectation)
PARSER(store_parse_names, unsigned)
PARSER(console_parse, struct console_request)
PARSER(net_parse_addressing, struct net_addressing)
PARSER(net_parse_nic, struct nic_request)
PARSER(net_parse_host, struct net_host)
PARSER(net_parse_url, struct report_url)
PARSER(http_parse_port, uint16_t)
PARSER(http_parse_token, const char *)

/* The offset of a member of struct options. It does not compile unless the member has that type. */
#define MEMBER(member) (((struct options *)NULL)->member)
#define AT(type, member) _Generic(MEMBER(member), type : offsetof(struct options, member))

#define FLAG(member) .type = OPTION_FLAG, .offset = AT(bool, member)
#define TEXT(member) .type = OPTION_TEXT, .offset = AT(const char *, member)
#define NUMBER(member, from, to) \
    .type = OPTION_NUMBER, .offset = AT(uint64_t, member), .least = (from), .most = (to)
#define SECONDS(member)                                     \
    .type = OPTION_SECONDS, .offset = AT(uint64_t, member), \
    .expected = "seconds above 0 and up to a year, such as 90 or 0.5"
#define SWITCH(member, no, yes) \
    .type = OPTION_SWITCH, .offset = AT(bool, member), .choices = no "|" yes
#define CHOICE(member, names) \
    .type = OPTION_CHOICE, .offset = AT(unsigned, member), .choices = names
#define PATTERNS(member)                                                \
    .type = OPTION_PATTERNS, .offset = AT(struct pattern_list, member), \
    .expected = "patterns separated by commas, such as mm.*,wc.*"
#define VALUE(member, parser) \
    .type = OPTION_VALUE, .offset = AT(parser##_type, member), .parse = parser##_any
#define ITEMS(member, count, parser)                                          \
    .offset = AT(parser##_type *, member), .count_offset = AT(size_t, count), \
    .item_bytes = sizeof(parser##_type), .parse = parser##_any
#define LIST(member, count, parser) .type = OPTION_LIST, ITEMS(member, count, parser)
#define ARRAY(member, count, parser) \
    .type = OPTION_ARRAY, .most = COUNT_OF(MEMBER(member)), ITEMS(member, count, parser)

#define LIMIT_EXPECTED \
    "a metric's ID or a glob, a colon and a number, such as wc.latency.*.p99:1500"
#define GIVEN(member) .given_offset = AT(bool, member)
#define FOR_RUN .properties = OPTION_FOR_RUN
#define NETWORK .properties = OPTION_NETWORK

static const struct option table[] = {
    {"help", NULL, "print this text", FLAG(help)},
    {"version", NULL, "print the version", FLAG(version)},
    {"list", NULL, "name the tests and run none", FLAG(list)},
    {"run", "GLOB,...", "run only the tests that match", PATTERNS(tests.run), FOR_RUN},
    {"skip", "GLOB,...", "leave out the tests that match", PATTERNS(tests.skip), FOR_RUN},
    {"seed", "N", "seed the tests' random choices", "a 64-bit number, in decimal or after 0x",
     NUMBER(tests.seed, 0, UINT64_MAX), GIVEN(seed_given), FOR_RUN},
    {"repeat", "N", "run the tests N times", "a number from 1 up, in decimal or after 0x",
     NUMBER(tests.repeat, 1, UINT64_MAX), FOR_RUN},
    {"soak", "TIME", "repeat the tests with new seeds until then",
     "seconds, or a number that ends in s, m or h, such as 8h", VALUE(tests.soak_us, read_time),
     FOR_RUN},
    {"stop-on-fail", NULL, "skip the rest after the first failure", FLAG(tests.stop_on_fail),
     FOR_RUN},
    {"duration", "SECONDS", "of each stress test (default: 0.25)", SECONDS(tests.duration_us),
     FOR_RUN},
    {"timeout", "SECONDS", "for each test (default: 30 + duration)", SECONDS(tests.timeout_us),
     GIVEN(tests.timeout_given), FOR_RUN},
    {"profile", "HZ", "sample each test (default: 1000 Hz)", "a rate from 1 to 10000",
     .implied = "1000", NUMBER(tests.profile_hz, 1, PROFILE_MAX_HZ), FOR_RUN},
    {"profile-source", "timer|pmu", "sample by that; implies --profile", "timer or pmu",
     SWITCH(tests.profile_by_pmu, "timer", "pmu"), GIVEN(profile_source_given), FOR_RUN},
    {"cpu", "N", "the one CPU for selftest.*, wc.* and mlx5.*",
     "a CPU's number, where 0 is the boot CPU", NUMBER(tests.cpu, 0, UINT64_MAX),
     GIVEN(tests.cpu_given), FOR_RUN},
    {"bar", "DEVICE/N[@OFFSET+LENGTH]", "overwrite this part of BAR N; may repeat",
     "DEVICE/N[@OFFSET+LENGTH] with DEVICE as [SSSS:]BB:DD.F or VVVV:DDDD and N from 0 to 5, "
     "such as 00:03.0/2@0+64K",
     LIST(bars, bar_count, grant_parse)},
    {"device", "DEVICE", "let Plumb's driver take it; may repeat",
     "[SSSS:]BB:DD.F or VVVV:DDDD, such as 01:00.0", LIST(devices, device_count, read_device)},
    {"bind", "DEVICE/N:DRIVER", "the same, with registers in BAR N",
     "DEVICE/N:DRIVER with DEVICE as [SSSS:]BB:DD.F or VVVV:DDDD and N from 0 to 5, "
     "such as 01:00.0/0:nvme",
     LIST(devices, device_count, read_binding)},
    {"assign-pci", NULL, "number buses, place BARs that are unset", FLAG(assign_pci)},
    {"require", "GLOB,...", "run these tests too; a skip fails", PATTERNS(tests.require), FOR_RUN},
    {"known", "GLOB,...", "these tests' failures do not fail the run", PATTERNS(tests.known),
     FOR_RUN},
    {"strict", NULL, "a warning fails the run", FLAG(tests.strict), FOR_RUN},
    {"min", "METRIC:VALUE", "fail below that; may repeat", LIMIT_EXPECTED,
     LIST(tests.limits, tests.limit_count, read_minimum), FOR_RUN},
    {"max", "METRIC:VALUE", "fail above that; may repeat", LIMIT_EXPECTED,
     LIST(tests.limits, tests.limit_count, read_maximum), FOR_RUN},
    {"expect", "machine,TERM...", "cpus=N, ram=SIZE or firmware=GLOB",
     "machine, then any of cpus=N, ram=SIZE and firmware=GLOB, such as machine,cpus=64,ram=256G",
     .prefix = "machine",
     LIST(tests.machine_expectations, tests.machine_expectation_count, machine_expectation_parse),
     FOR_RUN},
    {"expect", "DEVICE[,TERM]...", "test that it is there, and how; may repeat",
     "DEVICE, then any of width=1|2|4|8|12|16|32, speed=2.5|5|8|16|32|64|128 (GT/s), "
     "barN=SIZE[:prefetchable], id=VVVV:DDDD after an address and count=N after an ID, such as "
     "01:00.0,width=16,speed=32",
     LIST(tests.expectations, tests.expectation_count, pci_expectation_parse), FOR_RUN},
    {"wc-counter", "DEVICE/N+OFFSET", "a register that counts a window's writes",
     "DEVICE/N+OFFSET[,width=4|8][,counts=writes|whole] with DEVICE as [SSSS:]BB:DD.F or VVVV:DDDD "
     "and N from 0 to 5, such as 03:00.0/0+0x40",
     LIST(counters, counter_count, grant_parse_counter)},
    {"wc-min-rate", "RATE", "the least rate that counts as combining",
     "a fraction up to 1 or a percentage, such as 0.9 or 90", VALUE(tests.least_rate, read_rate),
     GIVEN(tests.least_rate_given), FOR_RUN},
    {"dry-run", NULL, "say what would be written, write nothing", FLAG(tests.dry_run), FOR_RUN},
    {"wc-sequences", "NAME,...", "test only these store sequences",
     "names separated by commas, from " STORE_SEQUENCE_NAMES,
     VALUE(tests.wc_sequences, store_parse_names), FOR_RUN},
    {"wc-partial", NULL, "also write parts of lines, with gaps", FLAG(tests.wc_partial), FOR_RUN},
    {"monitor", NULL, "give a prompt for reads, writes and runs", FLAG(monitor)},
    {"do", "\"COMMAND; ...\"", "obey those commands of the monitor",
     "commands, such as \"pci; help\"", TEXT(commands), .properties = OPTION_COMMANDS},
    {"paging", "FORMAT", "4level or 5level; on arm64 4k, 16k or 64k",
     "4level, 5level, 4k, 16k or 64k", TEXT(paging)},
    {"unwind", "frames|scan", "scan: add guesses to every backtrace", "frames or scan",
     SWITCH(tests.always_scan, "frames", "scan"), FOR_RUN},
    {"e2h", "on|off", "HCR_EL2.E2H (default: as firmware has it)", "on or off",
     SWITCH(e2h, "off", "on"), GIVEN(e2h_given)},
    {"exclude", "ADDRESS+LENGTH", "neither use nor map this RAM; may repeat",
     "at most 32 of ADDRESS+LENGTH, such as 0x80000000+2M",
     ARRAY(excluded, excluded_count, read_range)},
    {"all-ram", NULL, "use RAM above what firmware uses too", FLAG(all_ram)},
    {"takeover", NULL, "leave boot services", FLAG(takeover)},
    {"finish", "ACTION", "return, poweroff, reset or halt at the end",
     "return, poweroff, reset or halt", CHOICE(finish, "return|poweroff|reset|halt"),
     GIVEN(finish_given), .properties = OPTION_FOR_FINISH},
    {"config", "PATH|none", "options from a file (default: plumb.cfg)", "a file's path, or none",
     TEXT(config_path)},
    {"out", "PATH|none", "the log file (default: plumb-NNNN.log)", "a file's path, or none",
     TEXT(log_path)},
    {"net", "dhcp|IP/BITS[,GATEWAY]", "bring up the network",
     "dhcp, or ADDRESS/BITS[,GATEWAY] with both on one subnet, such as 10.0.0.7/24,10.0.0.1",
     VALUE(net.addressing, net_parse_addressing), GIVEN(net.enabled), NETWORK},
    {"nic", "MAC|DEVICE", "default: the boot NIC, or else the first",
     "a MAC address, [SSSS:]BB:DD.F or VVVV:DDDD", VALUE(net.nic, net_parse_nic), NETWORK},
    {"net-wait", "SECONDS", "for a link and an address (default: 60)", SECONDS(net.wait_us)},
    {"net-peer", "HOST", "has echo, discard and chargen, for tests", "an IPv4 address or a name",
     VALUE(net.peer, net_parse_host)},
    {"report", "URL", "send the log there; may repeat",
     "at most 4 of tcp://HOST:PORT, syslog://HOST[:PORT] and http://HOST[:PORT][/PATH]",
     ARRAY(net.reports, net.report_count, net_parse_url), NETWORK},
    {"serve", "PORT", "serve HTTP after the run (default: 80)", "a port from 1 to 65535",
     .implied = "80", VALUE(serve.port, http_parse_port)},
    {"token", "SECRET", "lets those who know it POST",
     "up to 128 printable ASCII characters, without spaces", VALUE(serve.token, http_parse_token)},
    {"console", "SPEC", "the UART to use after --takeover",
     "io:PORT (x86-64 only), mmio:ADDRESS[,stride=N][,width=N], pl011:ADDRESS, "
     "pci:DEVICE[/N][@OFFSET][,stride=N][,width=N] or none",
     VALUE(console, console_parse)},
};

const struct option_table all_options = {table, COUNT_OF(table)};

/* Fills in what follows from the options that were given. */
static void add_defaults(struct options *options)
{
    struct run_options *tests = &options->tests;

    if (!tests->duration_us)
        tests->duration_us =
            min_u64(DEFAULT_DURATION_US, tests->timeout_us ? tests->timeout_us / 4 : UINT64_MAX);
    if (!tests->timeout_us)
        tests->timeout_us = DEFAULT_TIMEOUT_US + tests->duration_us;
    if (options->profile_source_given && !tests->profile_hz)
        tests->profile_hz = PROFILE_DEFAULT_HZ;
    options->no_log_file = options->log_path && strcmp(options->log_path, "none") == 0;
    if (options->no_log_file)
        options->log_path = NULL;
}

enum error options_parse(struct options *options, const struct arguments *arguments,
                         struct message *problem)
{
    enum error first = OK;

    *options = (struct options){.net.wait_us = NET_DEFAULT_WAIT_US, .tests.repeat = 1};
    options->bad_word = SIZE_MAX;
    options->arguments = *arguments;
    *problem = (struct message){0};
    for (size_t i = 0; i < arguments->count; i++) {
        const struct option *option = option_named_by(all_options, arguments->words[i]);
        const char *commands = options->commands;
        struct message message;
        enum error error = option_parse_word(all_options, options, arguments->words[i],
                                             i ? arguments->words[i - 1] : NULL, &message);

        /* The run would pass without the earlier commands. */
        if (error == OK && commands && options->commands != commands) {
            message = (struct message){"--do: give it once, with ';' between the commands"};
            error = ERR_INVALID;
        }
        if (error != OK && option && (option->properties & OPTION_NETWORK))
            options->net.unsound = true;
        if (error == ERR_NO_MEMORY)
            message_add(&message, "%s", error_text(error));
        if (error != OK && first == OK) {
            first = error;
            options->bad_word = i;
            *problem = message;
        }
    }
    add_defaults(options);
    if (first == OK && options->takeover && options->finish_given &&
        options->finish == FINISH_RETURN) {
        message_add(problem, "--finish=return: there is no firmware to return to after --takeover; "
                             "expected poweroff, reset or halt");
        return ERR_INVALID;
    }
    if (first == OK && options->tests.soak_us && options->tests.repeat > 1) {
        message_add(problem, "--repeat: --soak sets the number of rounds; give only one of them");
        return ERR_INVALID;
    }
    if (first == OK && options->serve.port && !options->net.enabled) {
        message_add(problem, "--serve: needs --net");
        return ERR_INVALID;
    }
    if (first == OK && options_want_monitor(options) && options->net.enabled) {
        message_add(problem, "--net: the monitor does not run the network; give only one of them");
        return ERR_INVALID;
    }
    return first == OK ? net_check_settings(&options->net, problem) : first;
}

static bool has_run_command(const char *commands)
{
    for (const char *at = commands; at; at = strchr(at, ';')) {
        at += strspn(at, "; \t");
        if (strncasecmp(at, "run", 3) == 0)
            return true;
    }
    return false;
}

const char *options_lacking(const struct options *options, const char *word)
{
    const struct option *option = option_named_by(all_options, word);
    const char *name = option ? option->name : "";

    if (option && option->properties & OPTION_FOR_RUN && strcmp(name, "dry-run") != 0 &&
        strcmp(name, "known") != 0 && options->commands && !options->monitor &&
        !has_run_command(options->commands))
        return "a run command in --do";
    if (strcmp(name, "console") == 0 && !options->takeover)
        return "--takeover";
    if (strcmp(name, "token") == 0 && !options->serve.port)
        return "--serve";
    return strcmp(name, "net-wait") == 0 && !options->net.enabled ? "--net" : NULL;
}

void options_free(struct options *options)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        option_free(&table[i], options);
    *options = (struct options){0};
}

bool options_is_flag(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (strcmp(table[i].name, name) == 0)
            return table[i].type == OPTION_FLAG;
    }
    return false;
}

void options_log_help(void)
{
    static const char *const closing[] = {
        "",
        "DEVICE is [SSSS:]BB:DD.F or VVVV:DDDD, as in lspci.",
        "--bar needs :memory at its end if the BAR is not prefetchable.",
        "--wc-counter may end in [,width=4|8][,counts=writes|whole].",
        "TERM is width=LANES, speed=GT/S, barN=SIZE, id=VVVV:DDDD or count=N.",
        "SPEC is io:PORT, mmio:ADDRESS, pl011:ADDRESS, pci:DEVICE[/N][@OFFSET] or none.",
        "Its mmio and pci forms may end in [,stride=N][,width=N].",
        "Numbers are decimal or start with 0x. Sizes may end in K, M or G.",
        "TIME is seconds, or a number that ends in s, m or h.",
        "selftest.* and bench.* run only when a --run pattern starts with that prefix.",
    };

    log_line("Usage: plumb.efi [OPTION]...");
    log_line("Tests the path from a store instruction, through the MMU, to a PCIe device.");
    log_line("%s", "");
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        struct message form = {0};

        message_add(&form, "--%s", table[i].name);
        if (table[i].form)
            message_add(&form, table[i].implied ? "[=%s]" : "=%s", table[i].form);
        log_line("  %-*s%s", HELP_COLUMN, form.text, table[i].help);
    }
    for (size_t i = 0; i < COUNT_OF(closing); i++)
        log_line("%s", closing[i]);
}
