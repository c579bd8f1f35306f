/* The network's options, as plain data. A parser that refuses a value leaves its result alone. */
#pragma once

#include "drivers/gate/grant.h"
#include "drivers/nic/nic.h"

#define NET_HOST_BYTES 128
#define NET_PATH_BYTES 256
#define NET_MAX_REPORTS 4
#define NET_DEFAULT_WAIT_US UINT64_C(60000000)

/* --net. Addresses are numbers: 10.0.2.15 is 0x0a00020f. */
struct net_addressing {
    bool dhcp;
    uint32_t address;
    uint32_t mask;
    uint32_t gateway; /* or 0 */
};

/* --nic. */
struct nic_request {
    const char *text; /* NULL if Plumb is to choose */
    bool by_mac;
    uint8_t mac[NIC_MAC_BYTES];
    struct pci_selector device;
};

struct net_host {
    char name[NET_HOST_BYTES]; /* as typed */
    uint32_t address;          /* 0 for a name that DNS must resolve */
};

enum report_scheme {
    REPORT_TCP,
    REPORT_SYSLOG,
    REPORT_HTTP,
};

/* --report. */
struct report_url {
    const char *text;
    enum report_scheme scheme;
    struct net_host host;
    uint16_t port;
    const char *path;
};

struct net_settings {
    bool enabled;
    bool unsound; /* one of these options was refused, so the rest may not be what was meant */
    struct net_addressing addressing;
    struct nic_request nic;
    uint64_t wait_us;
    struct net_host peer; /* with an empty name if there is none */
    struct report_url reports[NET_MAX_REPORTS];
    size_t report_count;
};

/* These fail with ERR_MALFORMED or ERR_RANGE. The text must outlive the result. */
enum error net_parse_addressing(const char *text, struct net_addressing *addressing);
enum error net_parse_nic(const char *text, struct nic_request *request);
enum error net_parse_host(const char *text, struct net_host *host);
enum error net_parse_url(const char *text, struct report_url *url);

/* ERR_INVALID, and why, if the options do not go together. */
enum error net_check_settings(const struct net_settings *settings, struct message *problem);
