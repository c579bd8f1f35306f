#include "drivers/net/settings.h"

#include <string.h>

#include "arch/lib/scan.h"

#define DIGITS "0123456789"
#define NAME_LETTERS DIGITS ".-_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MAX_LABEL_BYTES 63
#define FIRST_MULTICAST_OCTET 224
#define LOOPBACK_OCTET 127

/* Other programs read a leading zero as octal, so it is refused. */
static enum error scan_decimal(const char **cursor, uint64_t least, uint64_t most, uint64_t *value)
{
    const char *start = *cursor;

    TRY(scan_number(cursor, value));
    if (start[0] == '0' && *cursor - start > 1)
        return ERR_MALFORMED;
    return *value >= least && *value <= most ? OK : ERR_RANGE;
}

/* Accepts only an address that another machine can have. */
static enum error scan_address(const char **cursor, uint32_t *address)
{
    uint64_t octet;

    TRY(scan_decimal(cursor, 1, FIRST_MULTICAST_OCTET - 1, &octet));
    if (octet == LOOPBACK_OCTET)
        return ERR_RANGE;
    *address = (uint32_t)octet;
    for (unsigned i = 0; i < 3; i++) {
        if (!scan_literal(cursor, "."))
            return ERR_MALFORMED;
        TRY(scan_decimal(cursor, 0, UINT8_MAX, &octet));
        *address = *address << 8 | (uint32_t)octet;
    }
    return OK;
}

static bool is_host_on(const struct net_addressing *subnet, uint32_t address)
{
    uint32_t host = address & ~subnet->mask;

    return !((address ^ subnet->address) & subnet->mask) && host != 0 && host != ~subnet->mask;
}

enum error net_parse_addressing(const char *text, struct net_addressing *addressing)
{
    struct net_addressing parsed = {0};
    uint64_t bits;

    if (strcmp(text, "dhcp") == 0) {
        *addressing = (struct net_addressing){.dhcp = true};
        return OK;
    }
    TRY(scan_address(&text, &parsed.address));
    if (!scan_literal(&text, "/"))
        return ERR_MALFORMED;
    TRY(scan_decimal(&text, 1, 30, &bits));
    parsed.mask = UINT32_MAX << (32 - bits);
    if (scan_literal(&text, ","))
        TRY(scan_address(&text, &parsed.gateway));
    if (*text)
        return ERR_MALFORMED;
    if (!is_host_on(&parsed, parsed.address) || parsed.gateway == parsed.address ||
        (parsed.gateway && !is_host_on(&parsed, parsed.gateway)))
        return ERR_RANGE;
    *addressing = parsed;
    return OK;
}

static bool is_mac(const char *text, uint8_t *mac)
{
    for (size_t i = 0; i < NIC_MAC_BYTES; i++) {
        uint64_t octet;

        if (i && !scan_literal(&text, ":") && !scan_literal(&text, "-"))
            return false;

        const char *start = text;
        if (scan_hex(&text, UINT8_MAX, &octet) != OK || text - start != 2)
            return false;
        mac[i] = (uint8_t)octet;
    }
    return !*text;
}

enum error net_parse_nic(const char *text, struct nic_request *request)
{
    struct nic_request parsed = {.text = text};

    parsed.by_mac = is_mac(text, parsed.mac);
    if (!parsed.by_mac) {
        TRY(pci_selector_scan(&text, &parsed.device));
        if (*text)
            return ERR_MALFORMED;
    }
    *request = parsed;
    return OK;
}

static enum error check_labels(const char *name)
{
    do {
        size_t length = strcspn(name, ".");

        if (length == 0 || length > MAX_LABEL_BYTES)
            return ERR_MALFORMED;
        name += length;
    } while (scan_literal(&name, "."));
    return OK;
}

static enum error scan_host(const char **cursor, struct net_host *host)
{
    size_t length = strspn(*cursor, NAME_LETTERS);
    const char *rest = host->name;

    *host = (struct net_host){0};
    if (length >= sizeof(host->name))
        return ERR_MALFORMED;
    memcpy(host->name, *cursor, length);
    *cursor += length;
    if (strspn(host->name, DIGITS ".") < length)
        return check_labels(host->name);
    TRY(scan_address(&rest, &host->address));
    return *rest ? ERR_MALFORMED : OK;
}

enum error net_parse_host(const char *text, struct net_host *host)
{
    struct net_host parsed;

    TRY(scan_host(&text, &parsed));
    if (*text)
        return ERR_MALFORMED;
    *host = parsed;
    return OK;
}

/* The path is copied into the HTTP request line without escaping. */
static bool is_path(const char *text)
{
    for (const char *letter = text; *letter; letter++) {
        if (*letter <= ' ' || *letter > '~' || *letter == '#')
            return false;
    }
    return text[0] == '/' && strlen(text) < NET_PATH_BYTES;
}

enum error net_parse_url(const char *text, struct report_url *url)
{
    static const struct {
        const char *prefix;
        uint16_t port;
    } schemes[] = {
        [REPORT_TCP] = {"tcp://", 0},
        [REPORT_SYSLOG] = {"syslog://", 514},
        [REPORT_HTTP] = {"http://", 80},
    };
    struct report_url parsed = {.text = text};

    while (!scan_literal(&text, schemes[parsed.scheme].prefix)) {
        if (++parsed.scheme == COUNT_OF(schemes))
            return ERR_MALFORMED;
    }
    TRY(scan_host(&text, &parsed.host));

    uint64_t port = schemes[parsed.scheme].port;
    if (scan_literal(&text, ":"))
        TRY(scan_decimal(&text, 1, UINT16_MAX, &port));
    parsed.port = (uint16_t)port;
    parsed.path = *text ? text : "/";
    if (!port || !is_path(parsed.path) || (parsed.scheme != REPORT_HTTP && parsed.path[1]))
        return ERR_MALFORMED;
    *url = parsed;
    return OK;
}

static enum error check_host(const struct net_settings *settings, const struct net_host *host,
                             const char *option, const char *value, struct message *problem)
{
    if (settings->enabled && (host->address || settings->addressing.dhcp))
        return OK;
    message_start(problem, option, value);
    message_add(problem, "%s",
                settings->enabled ? "a name needs the DNS server that --net=dhcp learns of"
                                  : "the network is off without --net");
    return ERR_INVALID;
}

enum error net_check_settings(const struct net_settings *settings, struct message *problem)
{
    for (size_t i = 0; i < settings->report_count; i++) {
        const struct report_url *url = &settings->reports[i];

        TRY(check_host(settings, &url->host, "--report=", url->text, problem));
    }
    if (settings->peer.name[0])
        TRY(check_host(settings, &settings->peer, "--net-peer=", settings->peer.name, problem));
    if (settings->nic.text && !settings->enabled) {
        message_start(problem, "--nic=", settings->nic.text);
        message_add(problem, "the network is off without --net");
        return ERR_INVALID;
    }
    return OK;
}
