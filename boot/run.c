#include "boot/run.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/image.h"
#include "arch/lib/random.h"
#include "arch/trap.h"
#include "boot/board_watchdog.h"
#include "boot/options/sources.h"
#include "boot/output/output.h"
#include "boot/soak_screen.h"
#include "tests/harness/recorder.h"
#include "tests/harness/runner.h"

/* The latest run. It is not on the stack, because Plumb's tables need not map firmware's. */
static struct {
    struct run run;
    struct run_hooks hooks;
    const struct mode *mode;
    /* Lines of its log that the screen repeats. */
    struct message image, machine, settings;
} latest;

enum error run_plan(const struct survey *survey, const struct options *options, struct plan *plan,
                    struct message *problem)
{
    unsigned cpus_listed = cpus_count(&survey->platform.machine);
    const struct plan_request request = {
        .tests = __start_plumb_tests,
        .test_count = (size_t)(__stop_plumb_tests - __start_plumb_tests),
        .formats = survey->formats,
        .format_count = survey->format_count,
        .grants = survey->grants.bars,
        .grant_count = survey->grants.bar_count,
        .devices = survey->grants.devices,
        .device_count = survey->grants.device_count,
        .options = &options->tests,
        .for_listing = options->list,
    };

    if (options->tests.cpu >= cpus_listed && !options->list) {
        message_add(problem, "--cpu=%" PRIu64 ": this machine's CPUs are 0 to %u",
                    options->tests.cpu, cpus_listed - 1);
        return ERR_INVALID;
    }
    return plan_build(plan, &request, problem);
}

struct message run_identity(void)
{
    struct message text = {0};

    message_add(&text, "Plumb " PLUMB_VERSION " " CPU_NAME " build-id=");
    for (size_t i = 0; i < IMAGE_BUILD_ID_BYTES; i++)
        message_add(&text, "%02x", image_build_id[i]);
    return text;
}

void run_print_banner(void)
{
    latest.image = run_identity();
    message_add(&latest.image, " base=0x%" PRIxPTR, (uintptr_t)image_start);
    log_note("%s", latest.image.text);
}

void run_announce(const struct mode *mode)
{
    /* The verdict of an earlier run must not stand over this one. */
    enum error error = mode->clear_screen();

    run_print_banner();
    if (error != OK)
        log_note("the screen is not cleared: %s", error_text(error));
}

static void describe_grants(const struct grants *grants)
{
    for (size_t i = 0; i < grants->bar_count; i++) {
        const struct grant *grant = &grants->bars[i];

        log_note("grant %zu: %s", i + 1, grant_describe(grant).text);
        if (!grant->function->bars[grant->bar].cpu.bytes)
            log_note("grant %zu: a dry run cannot size this BAR, so it may be smaller", i + 1);
        if (grant->spared_bytes)
            log_note("grant %zu: it is %s shorter than --bar says, to keep clear of --wc-counter",
                     i + 1, size_text(grant->spared_bytes).text);
    }
    for (size_t i = 0; i < grants->device_count; i++) {
        const struct device_grant *device = &grants->devices[i];

        if (device->driver == &grant_port_driver)
            log_note("device: " PCI_ADDRESS_FORMAT " for its count of writes",
                     PCI_ADDRESS_ARGS(device->function->address));
        else
            log_note("device: " PCI_ADDRESS_FORMAT " for the %s driver, with registers in BAR %u",
                     PCI_ADDRESS_ARGS(device->function->address), device->driver->name,
                     device->bar);
    }
}

/* Notes what a reader of the log needs to know about this machine and this run. */
static void describe(const struct run *run, const struct mode *mode)
{
    const struct platform *platform = run->platform;
    char cpu[128];

    latest.machine = latest.settings = (struct message){0};
    message_add(&latest.machine, "machine: %s",
                platform->name.text[0] ? platform->name.text : "not named");
    message_add(&latest.settings, "run: %s, paging=%s seed=%" PRIu64, mode->name, run->format->name,
                run->seed);
    cpu_describe(cpu, sizeof(cpu));

    log_note("%s", latest.machine.text);
    log_note("firmware: %s", platform->firmware.text);
    log_note("CPU: %s; counter at %" PRIu64 " kHz", cpu, clock_hz() / 1000);
    log_note("clock: %s", clock_source().text);
    platform_describe(platform);
    log_note("%s", latest.settings.text);
    describe_grants(&run->grants);
}

/* As a failed test, so that every reader of KTAP takes it for a failure. */
static void fail_setup(const char *cause)
{
    log_note("FAIL %s", cause);
    recorder_add((struct record){RECORD_TEST, OUTCOME_FAIL, .name = "boot.setup", .text = cause});
}

static const char *stop_key(void)
{
    return keys_stop(latest.mode->read_key);
}

static void run_tests(void *run)
{
    runner_run(run);
}

static void end_run(void)
{
    if (latest.hooks.before_end_line)
        latest.hooks.before_end_line();
    recorder_end();
}

static void run_in_world(void *argument)
{
    (void)argument;
    board_watchdog_allow(latest.run.options->timeout_us);

    if (latest.run.options->soak_us && soak_screen_open(latest.mode, latest.run.platform))
        latest.run.show_status = soak_screen_update;

    enum error error = cpu_try(run_tests, &latest.run);
    soak_screen_close();
    if (error != OK)
        log_note("the harness itself failed: %s", error_text(error));
    board_watchdog_refresh();
    end_run();
}

void run_perform(const struct testbed *testbed, const struct options *options,
                 const struct plan *plan, struct run_hooks hooks, struct results *results)
{
    const struct survey *survey = &testbed->survey;

    latest.hooks = hooks;
    latest.mode = testbed->mode;
    latest.run = (struct run){
        .options = &options->tests,
        .seed = options->seed_given ? options->tests.seed : (uint32_t)random_mix(clock_ticks()),
        .plan = *plan,
        .platform = &survey->platform,
        .grants = survey->grants,
        .device_backend = testbed->mode->devices,
        .layout = &testbed->memory.layout,
        .unmapped_ram = testbed->memory.unmapped_ram,
        .spread = &testbed->memory.spread,
        .format = survey->formats[0],
        .network_wanted = testbed->network_wanted,
        .between_tests = hooks.between_tests,
        .stop_key = hooks.stop_key ? hooks.stop_key : stop_key,
    };
    recorder_begin(results, plan->count * options->tests.repeat + (hooks.shortfall != NULL));
    results->has_known = options->tests.known.count > 0;
    results->dry_run = options->tests.dry_run;
    options_describe(&options->arguments);
    describe(&latest.run, testbed->mode);
    if (hooks.shortfall)
        fail_setup(hooks.shortfall);
    if (!hooks.enter_world) {
        run_in_world(NULL);
        return;
    }

    enum error error = hooks.enter_world(run_in_world, NULL);
    if (error != OK) {
        log_note("FAIL cannot leave boot services: %s", error_text(error));
        recorder_end();
    }
}

void run_refuse(enum error error, const char *problem, struct results *results)
{
    struct message cause = {0};

    if (error == ERR_INVALID) {
        recorder_refuse(results, problem);
        return;
    }
    message_add(&cause, "%s: %s", problem, error_text(error));
    recorder_begin(results, 1);
    fail_setup(cause.text);
    recorder_end();
}

void run_show_verdict(const struct mode *mode, const struct results *results, const char *footer,
                      bool text_follows)
{
    struct message file = {0};

    if (output_log_path())
        message_add(&file, "log file: %s", output_log_path());
    log_flush();

    enum error error = mode->show_verdict(&(struct verdict_panel){
        results,
        {file.text, latest.machine.text, latest.settings.text, latest.image.text},
        footer,
        text_follows});
    if (error != OK)
        log_note("the verdict is not on the screen: %s", error_text(error));
}
