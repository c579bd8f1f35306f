/* A protocol makes one attempt to deliver the log. report.c repeats the attempts. */
#pragma once

#include "arch/clock.h"
#include "drivers/net/stream.h"

#define REPORT_HEAD_BYTES 704
#define REPORT_ANSWER_BYTES 80

enum attempt_state {
    ATTEMPT_UNANSWERED,
    ATTEMPT_BEHIND,
    ATTEMPT_CAUGHT_UP,
    ATTEMPT_DELIVERED,
    ATTEMPT_FAILED,
    ATTEMPT_REJECTED, /* a retry would not help */
};

/* The log so far. */
struct report_text {
    size_t bytes;
    bool final;
};

struct attempt {
    struct stream stream; /* first, so that its callback can cast to the attempt */
    const struct report_url *url;
    ip_addr_t address;
    const char *failure;
    size_t from;     /* the offset in the log at which it began, or resumed after a gap */
    size_t progress; /* the offset up to which the log is known to have left */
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
    /* The URL, the address and `from` are set. Other fields are zeros, or left from the last. */
    void (*begin)(struct attempt *attempt, struct report_text log);
    enum attempt_state (*advance)(struct attempt *attempt, struct report_text log);
    void (*end)(struct attempt *attempt);
};

extern const struct report_protocol report_tcp, report_syslog, report_http;
