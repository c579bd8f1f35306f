#include "boot/serve/serve.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "arch/clock.h"
#include "arch/trap.h"
#include "boot/board_watchdog.h"
#include "boot/efi/heap.h"
#include "boot/network.h"
#include "boot/output/display.h"
#include "boot/serve/remote.h"
#include "drivers/console/log.h"
#include "drivers/http/server.h"
#include "drivers/net/net.h"
#include "mm/live.h"
#include "tests/harness/ktap.h"

/* What a run must find free in the log: for its description, and for each result. */
#define RUN_LOG_BYTES (64 * KIB)
#define RESULT_LOG_BYTES 128

#define LAST_REPLIES_US 2000000
#define BETWEEN_TESTS_US 50000
#define QUIET_US 2000

static struct {
    struct setup *setup;
    struct http_site site;
    size_t *run_starts;
    struct options options; /* of the run that was asked for */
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

/* Gives why it could not. */
static const char *map_window(void)
{
    const struct run *run = &state.setup->run;
    struct mm_space *space = mm_active();
    struct window *window = &state.site.window;
    vaddr_t start;

    if (!run->grant_count)
        return "no window was granted with --bar";
    if (runner_obstacle())
        return runner_obstacle();
    if (!space)
        return "Plumb has no page tables of its own";
    if (window_fit(window, run->grants, paging_page_bytes(space->format), MM_SCRATCH_BYTES / 2) !=
        OK)
        return "the grant holds no whole page";
    state.site.window_offset = window->bar_offset - run->grants->offset;

    enum error error = mm_reserve(window->range.bytes, GIB, &start);
    if (error == OK && !state.site.dry_run)
        error = window_map(window, space, start, PAGE_WC);
    return error == OK ? NULL : error_text(error);
}

static enum error count_run(void)
{
    size_t count = state.site.run_count;
    size_t *starts = realloc(state.run_starts, (count + 1) * sizeof(*starts));

    if (!starts)
        return ERR_NO_MEMORY;
    starts[count] = 0;
    if (count)
        log_text(&starts[count]);
    state.site.run_starts = state.run_starts = starts;
    state.site.run_count++;
    return OK;
}

static enum http_status plan_run(struct message *answer)
{
    const struct run *run = &state.setup->run;
    enum error error = setup_replan(state.setup, &state.options, answer);

    if (error == ERR_INVALID)
        return HTTP_BAD_REQUEST;
    if (error == OK &&
        log_room() < RUN_LOG_BYTES + run->plan.count * run->options->repeat * RESULT_LOG_BYTES) {
        message_add(answer, "the log has no room for this run; only a new boot empties it");
        return HTTP_NO_ROOM;
    }
    if (error == OK)
        error = count_run();
    if (error != OK)
        message_add(answer, "; cannot start the run: %s", error_text(error));
    return error == OK ? HTTP_OK : HTTP_INTERNAL_ERROR;
}

static void forget_run(void)
{
    plan_free(&state.setup->run.plan);
    state.setup->run.options = &state.setup->options.tests;
    remote_free(&state.options);
}

static enum http_status accept_run(char *body, struct message *answer)
{
    const char *obstacle = state.finishing ? "the image is finishing" : runner_obstacle();

    if (obstacle) {
        message_add(answer, "no more tests can run: %s", obstacle);
        return HTTP_CONFLICT;
    }

    enum http_status status = remote_parse_run(&state.setup->options, body, &state.options, answer);
    if (status == HTTP_OK)
        status = plan_run(answer);
    state.site.running = status == HTTP_OK;
    if (status != HTTP_OK)
        forget_run();
    return status;
}

static enum http_status accept_finish(char *body, struct message *answer)
{
    enum http_status status = remote_parse_finish(&state.setup->options, body, answer);

    if (status == HTTP_OK) {
        state.finishing = true;
        message_add(answer, "finishing");
    }
    return status;
}

/* Long enough for a request on a LAN to be answered, and never so long as to hold up the run. */
static void serve_between_tests(void)
{
    struct deadline limit = deadline_in_us(BETWEEN_TESTS_US);
    struct deadline quiet = deadline_in_us(0);

    board_watchdog_refresh();
    do {
        if (http_server_poll())
            quiet = deadline_in_us(QUIET_US);
    } while (!deadline_passed(quiet) && !deadline_passed(limit));
}

static void run_tests(void *argument)
{
    /* A test maps the window with other types, and the two must not meet. */
    enum error error = mm_release_scratch();

    if (error != OK)
        cpu_throw(error);
    runner_run(argument);
}

static void publish_verdict(void)
{
    display_show_verdict("serving HTTP");
    network_deliver();
}

static void run_again(void)
{
    struct run *run = &state.setup->run;

    setup_announce();
    /* Otherwise the requests since the last run would be put down to the first test. */
    stats_log_changes();
    ktap_begin(run->plan.count * run->options->repeat);
    setup_describe(state.setup, &state.options.arguments);
    run->between_tests = serve_between_tests;

    enum error error = cpu_try(run_tests, run);
    if (error != OK)
        log_note("the harness itself failed: %s", error_text(error));
    state.failed |= !ktap_end();
    publish_verdict();
    state.site.running = false;
    forget_run();
    state.site.window_obstacle = map_window();
}

static void serve(void *argument)
{
    unsigned rounds = 0;

    (void)argument;
    publish_verdict();
    plan_free(&state.setup->run.plan);
    state.site.window_obstacle = map_window();
    while (!state.finishing && net_is_open()) {
        log_flush();
        board_watchdog_refresh();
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
    for (struct deadline limit = deadline_in_us(LAST_REPLIES_US);
         http_server_connections() && !deadline_passed(limit); cpu_pause(&rounds))
        http_server_poll();
}

static enum error start_server(const struct options *options)
{
    state.site = (struct http_site){.window.stats = stats_source("window"),
                                    .dry_run = options->tests.dry_run,
                                    .guard = guard,
                                    .run = accept_run,
                                    .finish = accept_finish,
                                    .describe_usage = describe_usage};
    if (options->serve.token)
        snprintf(state.site.token, sizeof(state.site.token), "%s", options->serve.token);
    if (!state.site.window.stats)
        return ERR_NO_MEMORY;
    TRY(count_run());
    return http_server_open(options->serve.port, &state.site);
}

bool serve_open(struct setup *setup)
{
    const struct http_settings *settings = &setup->options.serve;

    if (!settings->port)
        return false;
    state.setup = setup;
    net_poll();

    /* Nobody could ask such a machine to finish. */
    const char *obstacle = net_unavailable();
    enum error error = obstacle ? OK : start_server(&setup->options);

    if (obstacle || error != OK) {
        log_note("serve: not serving: %s", obstacle ? obstacle : error_text(error));
        return false;
    }
    log_note("serve: listening on port %u; POST %s", settings->port,
             settings->token ? "needs the token" : "is off without --token");
    return true;
}

bool serve_until_finished(void)
{
    enum error error = cpu_try(serve, NULL);

    if (error != OK)
        log_note("FAIL the server itself failed: %s", error_text(error));
    else
        http_server_close();
    return error == OK && !state.failed;
}
