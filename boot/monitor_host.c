#include "boot/monitor_host.h"

#include <stdlib.h>
#include <string.h>

#include "boot/board_watchdog.h"
#include "boot/monitor/monitor.h"

static struct {
    struct testbed *testbed;
    struct options *options;
} boot;

static enum error add_grant(const struct grant_request *request, struct message *problem)
{
    struct options *options = boot.options;
    struct grant_request *bars = realloc(options->bars, (options->bar_count + 1) * sizeof(*bars));
    char *text = strdup(request->text);
    enum error error = ERR_NO_MEMORY;

    options->bars = bars ? bars : options->bars;
    if (bars && text) {
        bars[options->bar_count] = *request;
        bars[options->bar_count++].text = text;
        error = survey_regrant(&boot.testbed->survey, options, problem);
        options->bar_count -= error != OK;
    }
    if (error != OK)
        free(text);
    return error;
}

static enum error run_tests(const struct options *options, struct results *results,
                            struct message *problem)
{
    struct plan plan;

    TRY(run_plan(&boot.testbed->survey, options, &plan, problem));
    run_perform(
        boot.testbed, options, &plan,
        (struct run_hooks){.between_tests = board_watchdog_refresh, .stop_key = terminal_stop_key},
        results);
    plan_free(&plan);
    /* A reader of the log takes what follows for the next run, which needs its banner. */
    if (options->tests.soak_us)
        run_announce(boot.testbed->mode); /* which also clears the soak's screen */
    else
        run_print_banner();
    return OK;
}

void monitor_host_run(struct testbed *testbed, struct options *options, struct results *results)
{
    const struct survey *survey = &testbed->survey;

    boot.testbed = testbed;
    boot.options = options;
    monitor_run(
        &(struct monitor_host){
            .options = options,
            .gate = {&survey->platform, &survey->console.uart, &testbed->memory.layout,
                     options->tests.dry_run},
            .grants = &survey->grants,
            .link = {testbed->mode->read_key, testbed->mode->console(), board_watchdog_refresh},
            .grant = add_grant,
            .run = run_tests,
        },
        results);
}
