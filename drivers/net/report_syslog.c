/* syslog://: one RFC 5424 message for each line, in a datagram of its own (RFC 5426). */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "drivers/console/log.h"
#include "drivers/net/net.h"
#include "drivers/net/report_protocol.h"

#define FACILITY_USER 1
#define SEVERITY_ERROR 3
#define SEVERITY_INFORMATIONAL 6
#define HEADER_BYTES 128

/* Nothing tells of a datagram lost, so stay well within what a receiver's socket holds. */
#define BURST_LINES 16
#define BURST_US 2000
#define ARP_US 500000

/* False if there is no room for it just now. */
static bool send_line(struct attempt *attempt, const char *line, size_t bytes)
{
    char message[HEADER_BYTES + LOG_LINE_BYTES];
    unsigned severity = log_is_error(attempt->progress) ? SEVERITY_ERROR : SEVERITY_INFORMATIONAL;

    /* No timestamp: firmware's clock has no dependable zone, and the receiver adds its own. */
    snprintf(message, sizeof(message),
             "<%u>1 - %s plumb %s - [meta sequenceId=\"%" PRIu32 "\"] %.*s",
             FACILITY_USER * 8 + severity, net_machine_name(), net_run_name(), attempt->lines + 1,
             (int)bytes, line);

    u16_t length = (u16_t)strlen(message);
    struct pbuf *datagram = pbuf_alloc(PBUF_TRANSPORT, length, PBUF_RAM);
    if (!datagram)
        return false;

    bool sent =
        pbuf_take(datagram, message, length) == ERR_OK &&
        udp_sendto(attempt->datagrams, datagram, &attempt->address, attempt->url->port) == ERR_OK;
    pbuf_free(datagram);
    return sent;
}

static void begin(struct attempt *attempt, struct report_text log)
{
    (void)log;
    attempt->datagrams = udp_new();
    attempt->timer = deadline_in_us(0);
    attempt->next_burst = attempt->timer;
}

static enum attempt_state advance(struct attempt *attempt, struct report_text log)
{
    const ip4_addr_t *hop = net_next_hop(&attempt->address);
    const ip4_addr_t *known_address;
    struct eth_addr *known_mac;

    attempt->failure = net_unavailable();
    if (!attempt->failure && !hop)
        attempt->failure = "there is no route to it";
    if (!attempt->datagrams)
        attempt->failure = "there is no memory for a socket";
    if (attempt->failure)
        return ATTEMPT_FAILED;

    /* While ARP is at work lwIP keeps only the latest datagram. */
    if (etharp_find_addr(netif_default, hop, &known_mac, &known_address) < 0) {
        if (deadline_passed(attempt->timer) && etharp_query(netif_default, hop, NULL) == ERR_OK)
            attempt->timer = deadline_in_us(ARP_US);
        return ATTEMPT_UNANSWERED;
    }
    if (attempt->progress < log_start()) {
        attempt->progress = attempt->from = log_start();
        /* The receiver sees the gap in the sequence numbers. */
        attempt->lines++;
    }
    while (attempt->progress < log.bytes && deadline_passed(attempt->next_burst)) {
        size_t bytes;
        const char *line = log_read(attempt->progress, log.bytes, &bytes);

        bytes = (size_t)((char *)memchr(line, '\n', bytes) - line);
        if (!send_line(attempt, line, bytes))
            break;
        attempt->progress += bytes + 1;
        if (++attempt->lines % BURST_LINES == 0)
            attempt->next_burst = deadline_in_us(BURST_US);
    }
    if (attempt->progress < log.bytes)
        return ATTEMPT_BEHIND;
    if (!log.final)
        return ATTEMPT_CAUGHT_UP;
    return nic_unsent(net_nic()) ? ATTEMPT_BEHIND : ATTEMPT_DELIVERED;
}

static void end(struct attempt *attempt)
{
    if (attempt->datagrams)
        udp_remove(attempt->datagrams);
    attempt->datagrams = NULL;
}

const struct report_protocol report_syslog = {true, begin, advance, end};
