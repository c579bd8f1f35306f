#include "drivers/net/report.h"

#include "drivers/console/log.h"
#include "drivers/net/net.h"
#include "drivers/net/report_protocol.h"

#define FLUSH_US 100000
#define RETRY_US 500000
#define ANSWER_US 2000000
/* Tests may run between two polls, and a handshake takes several polls. */
#define ANSWER_POLLS 8
#define NO_PROGRESS_LIMIT_US 10000000

struct report {
    struct attempt attempt;
    const struct report_protocol *protocol;
    struct lookup lookup;
    enum {
        IDLE,
        RESOLVING,
        SENDING
    } phase;
    enum attempt_state state;
    struct deadline deadline; /* for the next attempt, or for an answer to this one */
    unsigned polls;
    size_t finished_bytes; /* delivered, or given up on */
    size_t best_progress;
    size_t reached;      /* the furthest offset that the receiver has had */
    size_t missed_bytes; /* before that offset, which the log had dropped before they were sent */
    const char *problem; /* the latest failure, or NULL once it works */
    bool lagging;        /* flush() does not wait for it until it has caught up */
    bool stalled;        /* nor does the log keep old lines for it */
};

static struct reports {
    struct report each[NET_MAX_REPORTS];
    size_t count;
    struct net_task task;
    struct report_text log;
    bool advanced;
} reports;

/* Logs nothing after the end line, or the saved log would differ from the one being sent. */
static void note_problem(struct report *report, const char *problem)
{
    if (!problem != !report->problem && !reports.log.final)
        log_note("report: %s: %s%s", report->attempt.url->text,
                 problem ? problem : "it answers now", problem ? "; Plumb keeps trying" : "");
    report->problem = problem;
}

static void end_attempt(struct report *report)
{
    if (report->phase == SENDING)
        report->protocol->end(&report->attempt);
    report->phase = IDLE;
    report->deadline = deadline_in_us(RETRY_US);
}

static void fail(struct report *report, const char *why)
{
    note_problem(report, why);
    end_attempt(report);
}

static bool has_work(const struct report *report)
{
    return report->finished_bytes < reports.log.bytes &&
           (report->protocol->live || reports.log.final);
}

static void give_up(struct report *report, const char *why)
{
    log_note("report: %s: not delivered: %s", report->attempt.url->text, why);
    report->finished_bytes = reports.log.bytes;
    end_attempt(report);
}

static void conclude(struct report *report)
{
    if (report->missed_bytes)
        log_note("report: %s: not delivered: it lacks %zu bytes that the log no longer held%s",
                 report->attempt.url->text, report->missed_bytes,
                 report->protocol->live ? "" : "; tcp:// takes a log of any length");
    report->missed_bytes = 0;
    report->finished_bytes = reports.log.bytes;
    report->problem = NULL;
    end_attempt(report);
}

static void note_progress(struct report *report)
{
    const struct attempt *attempt = &report->attempt;

    if (attempt->progress > report->best_progress) {
        report->best_progress = attempt->progress;
        reports.advanced = true;
    }
    if (attempt->progress > report->reached) {
        report->missed_bytes += attempt->from - min_u64(report->reached, attempt->from);
        report->reached = attempt->progress;
    }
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
    note_progress(report);
    switch (report->state) {
    case ATTEMPT_UNANSWERED:
    case ATTEMPT_BEHIND:
        break;
    case ATTEMPT_CAUGHT_UP:
        report->lagging = report->stalled = false;
        /* Recovery is noted late: a relay accepts a connection before it finds nobody behind it. */
        if (report->problem && deadline_passed(report->deadline))
            note_problem(report, NULL);
        break;
    case ATTEMPT_DELIVERED:
        conclude(report);
        break;
    case ATTEMPT_FAILED:
        fail(report, report->attempt.failure);
        break;
    case ATTEMPT_REJECTED:
        give_up(report, report->attempt.failure);
        break;
    }
}

static void begin_attempt(struct report *report)
{
    /* From the oldest line, a receiver that cannot keep up would be overtaken again at once. */
    bool skips = report->stalled && report->reached < log_start() && !reports.log.final;

    report->phase = SENDING;
    report->attempt.address = report->lookup.address;
    /* Sending old lines again counts as progress, except at the end, where retries must stop. */
    if (!reports.log.final)
        report->best_progress = 0;
    report->attempt.from = skips ? reports.log.bytes : log_start();
    /* Each POST stands alone. */
    if (!report->protocol->live)
        report->reached = report->missed_bytes = 0;
    report->protocol->begin(&report->attempt, reports.log);
}

static void step(struct report *report)
{
    if (report->phase == IDLE) {
        if (!has_work(report) || net_unavailable() || !deadline_passed(report->deadline))
            return;
        lookup_start(&report->lookup, &report->attempt.url->host);
        report->phase = RESOLVING;
        await_answer(report);
    }
    if (report->phase == RESOLVING && report->lookup.state == LOOKUP_FAILED)
        fail(report, "DNS gives no address for it");
    if (report->phase == RESOLVING && report->lookup.state == LOOKUP_FOUND)
        begin_attempt(report);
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
        reports.log.bytes = log_end();
    for (size_t i = 0; i < reports.count; i++)
        step(&reports.each[i]);
}

static bool is_awaited(const struct report *report)
{
    return report->phase != IDLE && report->state != ATTEMPT_CAUGHT_UP && !report->lagging;
}

static bool has_undelivered(const struct report *report)
{
    return report->finished_bytes < reports.log.bytes;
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
        reports.each[i].lagging |= is_awaited(&reports.each[i]);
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

/* The oldest byte that the log should keep for it. */
static size_t needed_from(const struct report *report)
{
    if (report->phase != SENDING || report->state == ATTEMPT_UNANSWERED || report->stalled)
        return log_end();
    return max_u64(report->attempt.from, report->attempt.progress);
}

static bool holds_up_log(const struct report *report)
{
    return needed_from(report) < log_next_start();
}

static bool has_made_room(void *argument)
{
    (void)argument;
    return reports.advanced || !any(holds_up_log);
}

/* Waits for as long as some receiver moves on, within --net-wait. */
static void wait_while(bool (*holds)(const struct report *report), bool (*has_moved)(void *))
{
    uint64_t limit_us = net_settings()->wait_us;
    struct deadline deadline = deadline_in_us(limit_us);

    do {
        reports.advanced = false;
    } while (net_wait(has_moved, NULL, min_u64(NO_PROGRESS_LIMIT_US, limit_us)) && any(holds) &&
             !deadline_passed(deadline));
}

size_t report_flush(void)
{
    size_t backlog = 0;

    flush(FLUSH_US);
    if (any(holds_up_log))
        wait_while(holds_up_log, has_made_room);
    for (size_t i = 0; i < reports.count; i++) {
        reports.each[i].stalled |= holds_up_log(&reports.each[i]);
        backlog = max_u64(backlog, log_end() - needed_from(&reports.each[i]));
    }
    return backlog;
}

static bool has_progressed(void *argument)
{
    (void)argument;
    return reports.advanced || !any(has_undelivered);
}

static const char *last_problem(const struct report *report)
{
    if (net_unavailable())
        return net_unavailable();
    if (report->phase == SENDING && report->state == ATTEMPT_BEHIND && !report->problem)
        return report->attempt.progress < reports.log.bytes ? "it is too slow to take the log"
                                                            : "it did not confirm the log";
    return report->problem ? report->problem : "it does not answer";
}

void report_deliver(void)
{
    if (!reports.count)
        return;

    reports.log.bytes = log_end();
    reports.log.final = true;
    wait_while(has_undelivered, has_progressed);
    for (size_t i = 0; i < reports.count; i++) {
        if (has_undelivered(&reports.each[i]))
            give_up(&reports.each[i], last_problem(&reports.each[i]));
        reports.each[i].best_progress = 0;
    }
    reports.log.final = false;
}

void report_close(void)
{
    for (; reports.count; reports.count--)
        end_attempt(&reports.each[reports.count - 1]);
}
