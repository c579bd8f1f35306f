#include "boot/options/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "arch/lib/scan.h"
#include "arch/store.h"
#include "boot/options/words.h"
#include "drivers/console/log.h"
#include "drivers/perf/profile.h"
#include "drivers/wc/score.h"

#define HELP_COLUMN 33

#define MILLION UINT64_C(1000000)
#define MAX_SECONDS (366 * 24 * 3600)
#define SECONDS_EXPECTED "seconds above 0 and up to a year, such as 90 or 0.5"
#define DEFAULT_DURATION_US (US_PER_SECOND / 4)
#define DEFAULT_TIMEOUT_US (30 * US_PER_SECOND) /* beyond the duration */

static enum error parse_patterns(struct pattern_list *list, const char *value)
{
    if (value[0] == ',' || value[strlen(value) - 1] == ',' || strstr(value, ",,"))
        return ERR_MALFORMED;
    do {
        size_t length = strcspn(value, ",");
        char **patterns = realloc(list->patterns, (list->count + 1) * sizeof(*patterns));

        if (!patterns)
            return ERR_NO_MEMORY;
        list->patterns = patterns;
        patterns[list->count] = strndup(value, length);
        if (!patterns[list->count])
            return ERR_NO_MEMORY;
        list->count++;
        value += length;
    } while (scan_literal(&value, ","));
    return OK;
}

static enum error parse_number(const char *value, uint64_t least, uint64_t *result)
{
    uint64_t number;

    TRY(scan_number(&value, &number));
    if (*value || number < least)
        return ERR_MALFORMED;
    *result = number;
    return OK;
}

static enum error parse_run(struct options *options, const char *value)
{
    return parse_patterns(&options->tests.run, value);
}

static enum error parse_skip(struct options *options, const char *value)
{
    return parse_patterns(&options->tests.skip, value);
}

static enum error parse_seed(struct options *options, const char *value)
{
    TRY(parse_number(value, 0, &options->tests.seed));
    options->seed_given = true;
    return OK;
}

static enum error parse_repeat(struct options *options, const char *value)
{
    return parse_number(value, 1, &options->tests.repeat);
}

/* A number with up to six decimals, in millionths. */
static enum error scan_decimal(const char **cursor, uint64_t most, uint64_t *millionths)
{
    uint64_t total;

    TRY(scan_number(cursor, &total));
    if (total > most)
        return ERR_RANGE;
    total *= MILLION;
    if ((*cursor)[0] == '.' && isdigit((uint8_t)(*cursor)[1])) {
        ++*cursor;
        for (uint64_t unit = MILLION / 10; unit && isdigit((uint8_t) * *cursor); unit /= 10)
            total += unit * (uint64_t)(*(*cursor)++ - '0');
    }
    *millionths = total;
    return OK;
}

static enum error parse_seconds(const char *value, uint64_t *result_us)
{
    uint64_t total;

    TRY(scan_decimal(&value, MAX_SECONDS, &total));
    if (*value || total == 0)
        return ERR_MALFORMED;
    *result_us = total;
    return OK;
}

/* The sign is optional above 1, as the UEFI shell gives it a meaning of its own. */
static enum error parse_least_rate(struct options *options, const char *value)
{
    uint64_t millionths;

    TRY(scan_decimal(&value, 100, &millionths));
    if (scan_literal(&value, "%") || millionths > MILLION)
        millionths /= 100;
    if (*value)
        return ERR_MALFORMED;
    if (millionths > MILLION)
        return ERR_RANGE;
    options->tests.least_rate = millionths * SCORE_CERTAIN / MILLION;
    return OK;
}

static enum error parse_duration(struct options *options, const char *value)
{
    return parse_seconds(value, &options->tests.duration_us);
}

static enum error parse_timeout(struct options *options, const char *value)
{
    return parse_seconds(value, &options->tests.timeout_us);
}

static enum error parse_profile(struct options *options, const char *value)
{
    uint64_t hz;

    TRY(parse_number(value, 1, &hz));
    if (hz > PROFILE_MAX_HZ)
        return ERR_RANGE;
    options->tests.profile_hz = hz;
    return OK;
}

static enum error parse_profile_source(struct options *options, const char *value)
{
    bool pmu = strcmp(value, "pmu") == 0;

    if (!pmu && strcmp(value, "timer") != 0)
        return ERR_MALFORMED;
    options->tests.profile_by_pmu = pmu;
    if (!options->tests.profile_hz)
        options->tests.profile_hz = PROFILE_DEFAULT_HZ;
    return OK;
}

static enum error parse_cpu(struct options *options, const char *value)
{
    TRY(parse_number(value, 0, &options->tests.cpu));
    options->tests.cpu_given = true;
    return OK;
}

static enum error parse_e2h(struct options *options, const char *value)
{
    if (strcmp(value, "on") != 0 && strcmp(value, "off") != 0)
        return ERR_MALFORMED;
    options->e2h = value;
    return OK;
}

static enum error parse_bar(struct options *options, const char *value)
{
    struct grant_request request;

    TRY(grant_parse(value, &request));
    struct grant_request *bars = realloc(options->bars, (options->bar_count + 1) * sizeof(*bars));
    if (!bars)
        return ERR_NO_MEMORY;
    bars[options->bar_count++] = request;
    options->bars = bars;
    return OK;
}

static enum error add_device(struct options *options, const char *value, bool binding)
{
    struct device_request request;

    TRY(grant_parse_device(value, binding, &request));
    struct device_request *devices =
        realloc(options->devices, (options->device_count + 1) * sizeof(*devices));
    if (!devices)
        return ERR_NO_MEMORY;
    devices[options->device_count++] = request;
    options->devices = devices;
    return OK;
}

static enum error parse_device(struct options *options, const char *value)
{
    return add_device(options, value, false);
}

static enum error parse_bind(struct options *options, const char *value)
{
    return add_device(options, value, true);
}

static enum error parse_expect(struct options *options, const char *value)
{
    struct run_options *tests = &options->tests;
    struct pci_expectation expectation;

    TRY(pci_expectation_parse(value, &expectation));
    struct pci_expectation *all =
        realloc(tests->expectations, (tests->expectation_count + 1) * sizeof(*all));
    if (!all)
        return ERR_NO_MEMORY;
    all[tests->expectation_count++] = expectation;
    tests->expectations = all;
    return OK;
}

static enum error parse_sequences(struct options *options, const char *value)
{
    return store_parse_names(value, &options->tests.wc_sequences);
}

static enum error parse_paging(struct options *options, const char *value)
{
    options->paging = value;
    return OK;
}

static enum error parse_unwind(struct options *options, const char *value)
{
    bool scan = strcmp(value, "scan") == 0;

    if (!scan && strcmp(value, "frames") != 0)
        return ERR_MALFORMED;
    options->tests.always_scan = scan;
    return OK;
}

static enum error parse_finish(struct options *options, const char *value)
{
    static const char *const names[] = {
        [FINISH_RETURN] = "return",
        [FINISH_POWEROFF] = "poweroff",
        [FINISH_RESET] = "reset",
        [FINISH_HALT] = "halt",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(value, names[i]) == 0) {
            options->finish = (enum finish)i;
            options->finish_given = true;
            return OK;
        }
    }
    return ERR_MALFORMED;
}

static enum error parse_config(struct options *options, const char *value)
{
    options->config_path = value;
    return OK;
}

static enum error parse_out(struct options *options, const char *value)
{
    options->no_log_file = strcmp(value, "none") == 0;
    options->log_path = options->no_log_file ? NULL : value;
    return OK;
}

static enum error parse_console(struct options *options, const char *value)
{
    return console_parse(value, &options->console);
}

static enum error parse_exclude(struct options *options, const char *value)
{
    struct phys_range range;

    TRY(scan_size(&value, &range.base.value));
    if (!scan_literal(&value, "+"))
        return ERR_MALFORMED;
    TRY(scan_size(&value, &range.bytes));
    if (*value)
        return ERR_MALFORMED;
    if (phys_range_end(range) <= range.base.value)
        return ERR_RANGE;
    if (options->excluded_count == OPTIONS_MAX_EXCLUDED)
        return ERR_TOO_LARGE;
    options->excluded[options->excluded_count++] = range;
    return OK;
}

static enum error parse_net(struct options *options, const char *value)
{
    TRY(net_parse_addressing(value, &options->net.addressing));
    options->net.enabled = true;
    return OK;
}

static enum error parse_nic(struct options *options, const char *value)
{
    return net_parse_nic(value, &options->net.nic);
}

static enum error parse_net_peer(struct options *options, const char *value)
{
    return net_parse_host(value, &options->net.peer);
}

static enum error parse_report(struct options *options, const char *value)
{
    struct net_settings *net = &options->net;

    if (net->report_count == NET_MAX_REPORTS)
        return ERR_TOO_LARGE;
    TRY(net_parse_url(value, &net->reports[net->report_count]));
    net->report_count++;
    return OK;
}

static enum error parse_net_wait(struct options *options, const char *value)
{
    return parse_seconds(value, &options->net.wait_us);
}

static enum error parse_serve(struct options *options, const char *value)
{
    return http_parse_port(value, &options->serve.port);
}

static enum error parse_token(struct options *options, const char *value)
{
    return http_parse_token(value, &options->serve.token);
}

#define FLAG(member) .flag = offsetof(struct options, member)
#define VALUE(parser, form, in_full) .parse = parser, .value = form, .expected = in_full
#define NETWORK .network = true

static const struct option table[] = {
    {"help", "print this text", FLAG(help)},
    {"version", "print the version", FLAG(version)},
    {"list", "name the tests and run none", FLAG(list)},
    {"run", "run only the tests that match",
     VALUE(parse_run, "GLOB,...", "patterns separated by commas, such as mm.*,wc.*")},
    {"skip", "leave out the tests that match",
     VALUE(parse_skip, "GLOB,...", "patterns separated by commas, such as mm.*,wc.*")},
    {"seed", "seed the tests' random choices",
     VALUE(parse_seed, "N", "a 64-bit number, in decimal or after 0x")},
    {"repeat", "run the tests N times",
     VALUE(parse_repeat, "N", "a number from 1 up, in decimal or after 0x")},
    {"duration", "of each stress test (default: 0.25)",
     VALUE(parse_duration, "SECONDS", SECONDS_EXPECTED)},
    {"timeout", "for each test (default: 30 + duration)",
     VALUE(parse_timeout, "SECONDS", SECONDS_EXPECTED)},
    {"profile", "sample each test (default: 1000 Hz)",
     VALUE(parse_profile, "HZ", "a rate from 1 to 10000"), .implied = "1000"},
    {"profile-source", "sample by that; implies --profile",
     VALUE(parse_profile_source, "timer|pmu", "timer or pmu")},
    {"cpu", "the one CPU for selftest.*, wc.* and mlx5.*",
     VALUE(parse_cpu, "N", "a CPU's number, where 0 is the boot CPU")},
    {"bar", "overwrite this part of BAR N; may repeat",
     VALUE(parse_bar, "DEVICE/N[@OFFSET+LENGTH]",
           "DEVICE/N[@OFFSET+LENGTH] with DEVICE as [SSSS:]BB:DD.F or VVVV:DDDD and N from 0 to 5, "
           "such as 00:03.0/2@0+64K")},
    {"device", "let Plumb's driver take it; may repeat",
     VALUE(parse_device, "DEVICE", "[SSSS:]BB:DD.F or VVVV:DDDD, such as 01:00.0")},
    {"bind", "the same, with registers in BAR N",
     VALUE(parse_bind, "DEVICE/N:DRIVER",
           "DEVICE/N:DRIVER with DEVICE as [SSSS:]BB:DD.F or VVVV:DDDD and N from 0 to 5, "
           "such as 01:00.0/0:nvme")},
    {"expect", "test that it is there, and how; may repeat",
     VALUE(parse_expect, "DEVICE[,TERM]...",
           "DEVICE, then any of width=1|2|4|8|12|16|32, speed=2.5|5|8|16|32|64|128 (GT/s), "
           "id=VVVV:DDDD after an address and count=N after an ID, such as "
           "01:00.0,width=16,speed=32")},
    {"wc-min-rate", "the least rate that counts as combining",
     VALUE(parse_least_rate, "RATE", "a fraction up to 1 or a percentage, such as 0.9 or 90")},
    {"dry-run", "say what would be written, write nothing", FLAG(tests.dry_run)},
    {"wc-sequences", "test only these store sequences",
     VALUE(parse_sequences, "NAME,...", "names separated by commas, from " STORE_SEQUENCE_NAMES)},
    {"wc-partial", "also write parts of lines, with gaps", FLAG(tests.wc_partial)},
    {"paging", "4level or 5level; on arm64 4k, 16k or 64k",
     VALUE(parse_paging, "FORMAT", "4level, 5level, 4k, 16k or 64k")},
    {"unwind", "scan: add guesses to every backtrace",
     VALUE(parse_unwind, "frames|scan", "frames or scan")},
    {"e2h", "HCR_EL2.E2H (default: as firmware has it)", VALUE(parse_e2h, "on|off", "on or off")},
    {"exclude", "neither use nor map this RAM; may repeat",
     VALUE(parse_exclude, "ADDRESS+LENGTH", "at most 32 of ADDRESS+LENGTH, such as 0x80000000+2M")},
    {"takeover", "leave boot services", FLAG(takeover)},
    {"finish", "return, poweroff, reset or halt at the end",
     VALUE(parse_finish, "ACTION", "return, poweroff, reset or halt")},
    {"config", "options from a file (default: plumb.cfg)",
     VALUE(parse_config, "PATH|none", "a file's path, or none")},
    {"out", "the log file (default: plumb-NNNN.log)",
     VALUE(parse_out, "PATH|none", "a file's path, or none")},
    {"net", "bring up the network",
     VALUE(parse_net, "dhcp|IP/BITS[,GATEWAY]",
           "dhcp, or ADDRESS/BITS[,GATEWAY] with both on one subnet, such as 10.0.0.7/24,10.0.0.1"),
     NETWORK},
    {"nic", "default: the boot NIC, or else the first",
     VALUE(parse_nic, "MAC|DEVICE", "a MAC address, [SSSS:]BB:DD.F or VVVV:DDDD"), NETWORK},
    {"net-wait", "for a link and an address (default: 60)",
     VALUE(parse_net_wait, "SECONDS", SECONDS_EXPECTED)},
    {"net-peer", "has echo, discard and chargen, for tests",
     VALUE(parse_net_peer, "HOST", "an IPv4 address or a name")},
    {"report", "send the log there; may repeat",
     VALUE(parse_report, "URL",
           "at most 4 of tcp://HOST:PORT, syslog://HOST[:PORT] and http://HOST[:PORT][/PATH]"),
     NETWORK},
    {"serve", "serve HTTP after the run (default: 80)",
     VALUE(parse_serve, "PORT", "a port from 1 to 65535"), .implied = "80"},
    {"token", "lets those who know it POST",
     VALUE(parse_token, "SECRET", "up to 128 printable ASCII characters, without spaces")},
    {"console", "the UART to use after --takeover",
     VALUE(parse_console, "SPEC",
           "io:PORT (x86-64 only), mmio:ADDRESS[,stride=N][,width=N], pl011:ADDRESS, "
           "pci:DEVICE[/N][@OFFSET][,stride=N][,width=N] or none")},
};

static const struct option_table all_options = {table, COUNT_OF(table)};

bool options_has(const char *word)
{
    return option_named_by(all_options, word) != NULL;
}

/* Each gives way to the other, if only that one was given. */
static void default_times(struct run_options *tests)
{
    if (!tests->duration_us)
        tests->duration_us =
            min_u64(DEFAULT_DURATION_US, tests->timeout_us ? tests->timeout_us / 4 : UINT64_MAX);
    if (!tests->timeout_us)
        tests->timeout_us = DEFAULT_TIMEOUT_US + tests->duration_us;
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
        struct message message;
        enum error error = option_parse_word(all_options, options, arguments->words[i],
                                             i ? arguments->words[i - 1] : NULL, &message);

        if (error == ERR_NO_MEMORY)
            message_add(&message, "%s", error_text(error));
        if (error != OK && first == OK) {
            first = error;
            options->bad_word = i;
            *problem = message;
        }
    }
    default_times(&options->tests);
    if (first == OK && options->takeover && options_finish(options, true) == FINISH_RETURN) {
        message_add(problem, "--finish=return: there is no firmware to return to after --takeover; "
                             "expected poweroff, reset or halt");
        return ERR_INVALID;
    }
    if (first == OK && options->serve.port && !options->net.enabled) {
        message_add(problem, "--serve: needs --net");
        return ERR_INVALID;
    }
    return first == OK ? net_check_settings(&options->net, problem) : first;
}

static void free_patterns(struct pattern_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->patterns[i]);
    free(list->patterns);
}

void options_free(struct options *options)
{
    free_patterns(&options->tests.run);
    free_patterns(&options->tests.skip);
    free(options->tests.expectations);
    free(options->bars);
    free(options->devices);
    *options = (struct options){0};
}

bool options_is_flag(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (strcmp(table[i].name, name) == 0)
            return !table[i].parse;
    }
    return false;
}

enum finish options_finish(const struct options *options, bool taken_over)
{
    if (options->finish_given)
        return options->finish;
    return taken_over ? FINISH_HALT : FINISH_RETURN;
}

void options_log_help(void)
{
    static const char *const closing[] = {
        "",
        "DEVICE is [SSSS:]BB:DD.F or VVVV:DDDD, as in lspci.",
        "TERM is width=LANES, speed=GT/S, id=VVVV:DDDD or count=N.",
        "SPEC is io:PORT, mmio:ADDRESS, pl011:ADDRESS, pci:DEVICE[/N][@OFFSET] or none.",
        "Its mmio and pci forms may end in [,stride=N][,width=N].",
        "Numbers are decimal or start with 0x. Sizes may end in K, M or G.",
        "selftest.* and bench.* run only when a --run pattern starts with that prefix.",
    };

    log_line("Usage: plumb.efi [OPTION]...");
    log_line("Tests the path from a store instruction, through the MMU, to a PCIe device.");
    log_line("%s", "");
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        struct message form = {0};

        message_add(&form, "--%s", table[i].name);
        if (table[i].parse)
            message_add(&form, table[i].implied ? "[=%s]" : "=%s", table[i].value);
        log_line("  %-*s%s", HELP_COLUMN, form.text, table[i].help);
    }
    for (size_t i = 0; i < COUNT_OF(closing); i++)
        log_line("%s", closing[i]);
}
