#include "drivers/net/report.h"

#include "drivers/console/log.h"
#include "drivers/net/net.h"
#include "drivers/net/report_protocol.h"

#define FLUSH_US 100000
#define RETRY_US 500000
#define ANSWER_US 2000000
/* Tests may lie between two polls, and a handshake takes several. */
#define ANSWER_POLLS 8
#define PATIENCE_US 10000000

struct report {
    struct attempt attempt;
    const struct report_protocol *protocol;
    struct lookup lookup;
    enum {
        RESTING,
        RESOLVING,
        SENDING
    } phase;
    enum attempt_state state;
    struct deadline deadline; /* for the next attempt, or for an answer to this one */
    unsigned polls;
    size_t settled_bytes; /* delivered, or given up on */
    size_t best_progress;
    const char *trouble; /* since it last worked */
    bool excused;        /* from being waited for, until it has caught up */
};

static struct reports {
    struct report each[NET_MAX_REPORTS];
    size_t count;
    struct net_task task;
    struct report_text log;
    bool advanced;
} reports;

/* A note after the end line would make the saved log differ from the one that is on its way. */
static void note_trouble(struct report *report, const char *trouble)
{
    if (!trouble != !report->trouble && !reports.log.final)
        log_note("report: %s: %s%s", report->attempt.url->text,
                 trouble ? trouble : "it answers now", trouble ? "; Plumb keeps trying" : "");
    report->trouble = trouble;
}

static void rest(struct report *report)
{
    if (report->phase == SENDING)
        report->protocol->end(&report->attempt);
    report->phase = RESTING;
    report->deadline = deadline_in_us(RETRY_US);
}

static void fail(struct report *report, const char *why)
{
    note_trouble(report, why);
    rest(report);
}

static bool has_work(const struct report *report)
{
    return report->settled_bytes < reports.log.bytes &&
           (report->protocol->live || reports.log.final);
}

static void give_up(struct report *report, const char *why)
{
    log_note("report: %s: not delivered: %s", report->attempt.url->text, why);
    report->settled_bytes = reports.log.bytes;
    rest(report);
}

static void await_answer(struct report *report)
{
    report->state = ATTEMPT_UNANSWERED;
    report->deadline = deadline_in_us(ANSWER_US);
    report->polls = 0;
}

static void advance(struct report *report)
{
    enum attempt_state before = report->state;

    report->state = report->protocol->advance(&report->attempt, reports.log);
    if (report->state == ATTEMPT_UNANSWERED && before != ATTEMPT_UNANSWERED)
        await_answer(report);
    if (report->attempt.progress > report->best_progress) {
        report->best_progress = report->attempt.progress;
        reports.advanced = true;
    }
    switch (report->state) {
    case ATTEMPT_UNANSWERED:
    case ATTEMPT_BEHIND:
        break;
    case ATTEMPT_CAUGHT_UP:
        report->excused = false;
        /* Not before: a relay accepts a connection and only then finds nobody behind it. */
        if (report->trouble && deadline_passed(report->deadline))
            note_trouble(report, NULL);
        break;
    case ATTEMPT_DELIVERED:
        report->settled_bytes = reports.log.bytes;
        report->trouble = NULL;
        rest(report);
        break;
    case ATTEMPT_FAILED:
        fail(report, report->attempt.failure);
        break;
    case ATTEMPT_REJECTED:
        give_up(report, report->attempt.failure);
        break;
    }
}

static void step(struct report *report)
{
    if (report->phase == RESTING) {
        if (!has_work(report) || net_unavailable() || !deadline_passed(report->deadline))
            return;
        lookup_start(&report->lookup, &report->attempt.url->host);
        report->phase = RESOLVING;
        await_answer(report);
    }
    if (report->phase == RESOLVING && report->lookup.state == LOOKUP_FAILED)
        fail(report, "DNS gives no address for it");
    if (report->phase == RESOLVING && report->lookup.state == LOOKUP_FOUND) {
        report->phase = SENDING;
        report->attempt.address = report->lookup.address;
        report->protocol->begin(&report->attempt, reports.log);
    }
    if (report->phase != SENDING)
        return;
    advance(report);
    if (report->state == ATTEMPT_UNANSWERED && ++report->polls > ANSWER_POLLS &&
        deadline_passed(report->deadline))
        fail(report, "it does not answer");
}

static void step_all(struct net_task *task)
{
    (void)task;
    if (!reports.log.final)
        reports.log.text = log_text(&reports.log.bytes);
    for (size_t i = 0; i < reports.count; i++)
        step(&reports.each[i]);
}

static bool is_awaited(const struct report *report)
{
    return report->phase != RESTING && report->state != ATTEMPT_CAUGHT_UP && !report->excused;
}

static bool is_unsettled(const struct report *report)
{
    return report->settled_bytes < reports.log.bytes;
}

static bool any(bool (*holds)(const struct report *report))
{
    for (size_t i = 0; i < reports.count; i++) {
        if (holds(&reports.each[i]))
            return true;
    }
    return false;
}

static bool is_flushed(void *argument)
{
    (void)argument;
    return !any(is_awaited);
}

static void flush(uint64_t limit_us)
{
    if (net_wait(is_flushed, NULL, limit_us))
        return;
    for (size_t i = 0; i < reports.count; i++)
        reports.each[i].excused |= is_awaited(&reports.each[i]);
}

void report_open(void)
{
    static const struct report_protocol *const protocols[] = {
        [REPORT_TCP] = &report_tcp, [REPORT_SYSLOG] = &report_syslog, [REPORT_HTTP] = &report_http};
    const struct net_settings *settings = net_settings();

    reports = (struct reports){.count = settings->report_count, .task.run = step_all};
    for (size_t i = 0; i < reports.count; i++) {
        reports.each[i].attempt.url = &settings->reports[i];
        reports.each[i].protocol = protocols[settings->reports[i].scheme];
        reports.each[i].deadline = deadline_in_us(0);
    }
    net_add_task(&reports.task);
    /* Long enough for a silent receiver to be noted at the top of the log. */
    flush(min_u64(ANSWER_US + FLUSH_US, settings->wait_us));
}

void report_flush(void)
{
    flush(FLUSH_US);
}

static bool has_news(void *argument)
{
    (void)argument;
    return reports.advanced || !any(is_unsettled);
}

static const char *last_trouble(const struct report *report)
{
    if (net_unavailable())
        return net_unavailable();
    if (report->phase == SENDING && report->state == ATTEMPT_BEHIND && !report->trouble)
        return report->attempt.progress < reports.log.bytes ? "it is too slow to take the log"
                                                            : "it did not confirm the log";
    return report->trouble ? report->trouble : "it does not answer";
}

void report_deliver(void)
{
    if (!reports.count)
        return;

    uint64_t limit_us = net_settings()->wait_us;
    struct deadline deadline = deadline_in_us(limit_us);

    reports.log.text = log_text(&reports.log.bytes);
    reports.log.final = true;
    do {
        reports.advanced = false;
    } while (net_wait(has_news, NULL, min_u64(PATIENCE_US, limit_us)) && any(is_unsettled) &&
             !deadline_passed(deadline));
    for (size_t i = 0; i < reports.count; i++) {
        if (is_unsettled(&reports.each[i]))
            give_up(&reports.each[i], last_trouble(&reports.each[i]));
        reports.each[i].best_progress = 0;
    }
    reports.log.final = false;
}

void report_close(void)
{
    for (; reports.count; reports.count--)
        rest(&reports.each[reports.count - 1]);
}
