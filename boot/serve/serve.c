#include "boot/serve/serve.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "arch/clock.h"
#include "arch/trap.h"
#include "boot/efi/heap.h"
#include "boot/serve/remote.h"
#include "boot/serve/routes.h"
#include "drivers/console/log.h"
#include "drivers/http/server.h"
#include "drivers/net/net.h"
#include "mm/live.h"
#include "tests/harness/runner.h"

#define LAST_REPLIES_US 2000000
#define BETWEEN_TESTS_US 50000
#define QUIET_US 2000

static struct {
    const struct serve_host *host;
    struct http_site site;
    struct http_run *runs;
    /* The run that was asked for. */
    struct options options;
    struct plan plan;
    struct results *results;
    enum finish *finish;
    bool finishing;
    bool failed;
} state;

static enum error guard(cpu_function *function, void *argument)
{
    struct fault fault;

    return cpu_probe(function, argument, &fault);
}

static void describe_usage(struct message *text)
{
    http_server_describe(text);
    message_add(text, " heap_bytes=%zu log_room=%zu", heap_used_bytes(), log_room());
}

/* Returns why it could not, or NULL. */
static const char *map_window(void)
{
    const struct grant *grant = state.host->window;
    struct mm_space *space = mm_active();
    struct window *window = &state.site.window;
    vaddr_t start;

    if (!grant)
        return "no window was granted with --bar";
    if (runner_stop_reason())
        return runner_stop_reason();
    if (!space)
        return "Plumb has no page tables of its own";
    if (window_fit(window, grant, paging_page_bytes(space->format), MM_SCRATCH_BYTES / 2) != OK)
        return "the grant holds no whole page";
    state.site.window_offset = window->bar_offset - grant->offset;

    enum error error = mm_reserve(window->range.bytes, GIB, &start);
    if (error == OK && !state.site.dry_run)
        error = window_map(window, space, start, PAGE_WC);
    return error == OK ? NULL : error_text(error);
}

static enum error add_run(const struct results *results)
{
    size_t count = state.site.run_count;
    struct http_run *runs = realloc(state.runs, (count + 1) * sizeof(*runs));

    if (!runs)
        return ERR_NO_MEMORY;
    runs[count] = (struct http_run){.results = results};
    if (count)
        runs[count].log_start = log_end();
    state.site.runs = state.runs = runs;
    state.site.run_count++;
    return OK;
}

static enum http_status plan_run(struct message *answer)
{
    enum error error = state.host->plan(&state.options, &state.plan, answer);
    uint64_t tests = state.plan.count * state.options.tests.repeat;

    if (error == ERR_INVALID)
        return HTTP_BAD_REQUEST;
    if (error == OK && results_room() < tests) {
        message_add(answer, "there is no room for that many results; only a new boot makes more");
        return HTTP_NO_ROOM;
    }
    if (error == OK) {
        state.results = results_alloc();
        error = state.results ? add_run(state.results) : ERR_NO_MEMORY;
    }
    if (error != OK)
        message_add(answer, "; cannot start the run: %s", error_text(error));
    return error == OK ? HTTP_OK : HTTP_INTERNAL_ERROR;
}

static void forget_run(void)
{
    plan_free(&state.plan);
    later_free(&state.options);
}

static enum http_status accept_run(char *body, struct message *answer)
{
    const char *reason = state.finishing ? "the image is finishing" : runner_stop_reason();

    if (reason) {
        message_add(answer, "no more tests can run: %s", reason);
        return HTTP_CONFLICT;
    }

    enum http_status status = remote_parse_run(state.host->options, body, &state.options, answer);
    if (status == HTTP_OK)
        status = plan_run(answer);
    state.site.running = status == HTTP_OK;
    if (status != HTTP_OK)
        forget_run();
    return status;
}

static enum http_status accept_finish(char *body, struct message *answer)
{
    enum http_status status =
        remote_parse_finish(state.host->can_return, body, state.finish, answer);

    if (status == HTTP_OK) {
        state.finishing = true;
        message_add(answer, "finishing");
    }
    return status;
}

/* Long enough for a request on a LAN to be answered, and never so long as to hold up the run. */
static void serve_between_tests(void)
{
    struct deadline quiet = deadline_in_us(0);

    state.host->keep_alive();
    POLL_SPINNING (deadline_in_us(BETWEEN_TESTS_US)) {
        if (http_server_poll())
            quiet = deadline_in_us(QUIET_US);
        else if (deadline_passed(quiet))
            return;
    }
}

static void run_again(void)
{
    state.host->run(&state.options, &state.plan, serve_between_tests, state.results);
    state.failed |= state.results->verdict != VERDICT_PASS;
    state.host->publish(state.results);
    state.site.running = false;
    forget_run();
    state.site.why_no_window = map_window();
}

static void serve(void *argument)
{
    unsigned rounds = 0;

    (void)argument;
    state.host->publish(state.host->first_run);
    state.site.why_no_window = map_window();
    while (!state.finishing && net_is_open()) {
        log_flush();
        state.host->keep_alive();
        if (http_server_poll())
            rounds = 0;
        else
            cpu_pause(&rounds);
        if (state.site.running)
            run_again();
    }
    if (!net_is_open())
        return;
    http_server_wind_down();
    POLL (deadline_in_us(LAST_REPLIES_US)) {
        http_server_poll();
        if (!http_server_connections())
            return;
    }
}

static enum error start_server(const struct options *options)
{
    state.site = (struct http_site){.service.dispatch = http_dispatch,
                                    .window.stats = stats_source("window"),
                                    .dry_run = options->tests.dry_run,
                                    .guard = guard,
                                    .run = accept_run,
                                    .finish = accept_finish,
                                    .describe_usage = describe_usage};
    if (options->serve.token)
        snprintf(state.site.token, sizeof(state.site.token), "%s", options->serve.token);
    if (!state.site.window.stats)
        return ERR_NO_MEMORY;
    TRY(add_run(state.host->first_run));
    return http_server_open(options->serve.port, &state.site.service);
}

bool serve_open(const struct serve_host *host)
{
    const struct http_settings *settings = &host->options->serve;

    if (!settings->port)
        return false;
    state.host = host;
    net_poll();

    /* Without a network, nobody could ask the machine to finish. */
    const char *reason = net_unavailable();
    enum error error = reason ? OK : start_server(host->options);

    if (reason || error != OK) {
        log_note("serve: not serving: %s", reason ? reason : error_text(error));
        return false;
    }
    log_note("serve: listening on port %u; POST %s", settings->port,
             settings->token ? "needs the token" : "is off without --token");
    return true;
}

bool serve_until_finished(enum finish *finish)
{
    state.finish = finish;

    enum error error = cpu_try(serve, NULL);

    if (error != OK)
        log_note("FAIL the server itself failed: %s", error_text(error));
    else
        http_server_close();
    return error == OK && !state.failed;
}
