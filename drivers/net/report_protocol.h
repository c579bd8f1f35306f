/* What report.c, which keeps trying, asks of the protocols, which each make one attempt. */
#pragma once

#include "arch/clock.h"
#include "drivers/net/stream.h"

#define REPORT_HEAD_BYTES 640
#define REPORT_ANSWER_BYTES 80

enum attempt_state {
    ATTEMPT_UNANSWERED,
    ATTEMPT_BEHIND,
    ATTEMPT_CAUGHT_UP,
    ATTEMPT_DELIVERED,
    ATTEMPT_FAILED,
    ATTEMPT_REJECTED, /* another would fare no better */
};

/* The part of the log to be sent. */
struct report_text {
    const char *text;
    size_t bytes;
    bool final;
};

struct attempt {
    struct stream stream; /* first, so that its callback finds the rest */
    const struct report_url *url;
    ip_addr_t address;
    const char *failure;
    size_t progress; /* bytes of the log that are known to have left */
    struct deadline timer;

    char head[REPORT_HEAD_BYTES];
    size_t head_bytes;
    char answer[REPORT_ANSWER_BYTES];
    size_t answer_bytes;
    bool answered;
    char refusal[REPORT_ANSWER_BYTES]; /* outlasts the attempt, for the final note */

    struct udp_pcb *datagrams;
    uint32_t lines;
    struct deadline next_burst;
};

struct report_protocol {
    bool live; /* it sends lines as they come, and not only the finished log */
    /* The attempt is as the last one left it, or zeros, but for its URL and address. */
    void (*begin)(struct attempt *attempt, struct report_text log);
    enum attempt_state (*advance)(struct attempt *attempt, struct report_text log);
    void (*end)(struct attempt *attempt);
};

extern const struct report_protocol report_tcp, report_syslog, report_http;
