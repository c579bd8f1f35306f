/* The UEFI entry point: one boot, from the options to what follows the verdict. */
#include "arch/clock.h"
#include "arch/lib/glob.h"
#include "boot/board_watchdog.h"
#include "boot/efi/handover.h"
#include "boot/efi/pages.h"
#include "boot/efi/services.h"
#include "boot/monitor_host.h"
#include "boot/options/sources.h"
#include "boot/output/output.h"
#include "boot/output/saved_log.h"
#include "boot/problem.h"
#include "boot/run.h"
#include "boot/serve/serve.h"
#include "drivers/perf/stats.h"
#include "tests/harness/runner.h"

#define HOLD_SECONDS 30
#define HOLD_NOTICE "This stays for 30 seconds, or until a key is pressed."

/* Each stage fills one of these. They are static, as Plumb's tables need not map this stack. */
static struct options options;
static struct testbed testbed;
static struct plan plan;
static struct results results;

/* The mode in force. Every boot starts beside firmware, whichever mode it asks for. */
static const struct mode *mode = &mode_firmware;

static struct {
    enum finish action;
    bool hold; /* the verdict stays on the screen, which a boot manager would wipe at once */
    bool entered_world;
    bool serving;
    bool later_run_failed;
} ending;

EFI_STATUS efi_main(EFI_HANDLE image, EFI_SYSTEM_TABLE *system);

static void use_mode(const struct mode *new_mode)
{
    mode = new_mode;
    ending.action = options.finish_given ? options.finish
                    : mode->can_return   ? FINISH_RETURN
                                         : FINISH_HALT;
}

static void restore_devices(void)
{
    if (mode->restore_devices)
        mode->restore_devices();
}

static void drain_output(void)
{
    if (mode->drain_output)
        mode->drain_output();
}

static void show_verdict(void)
{
    /* The monitor's user is reading the text. */
    if (!options_want_monitor(&options) || !ending.entered_world)
        run_show_verdict(mode, &results, ending.hold ? HOLD_NOTICE : "",
                         ending.action == FINISH_RETURN && !ending.hold);
}

static enum error plan_later_run(const struct options *request, struct plan *later,
                                 struct message *problem)
{
    return run_plan(&testbed.survey, request, later, problem);
}

static void perform_later_run(const struct options *request, const struct plan *later,
                              void (*between_tests)(void), struct results *later_results)
{
    run_announce(mode);
    /* Otherwise the requests since the last run would be put down to the first test. */
    stats_log_changes();
    run_perform(&testbed, request, later, (struct run_hooks){.between_tests = between_tests},
                later_results);
}

static void publish(const struct results *latest)
{
    run_show_verdict(mode, latest, "serving HTTP", true);
    network_deliver();
}

/* While the server runs, the granted BARs must go on answering. */
static void serve_or_restore(void)
{
    static struct serve_host host;

    host = (struct serve_host){
        .options = &options,
        .window = testbed.survey.grants.bar_count ? testbed.survey.grants.bars : NULL,
        .first_run = &results,
        .can_return = mode->can_return,
        .plan = plan_later_run,
        .run = perform_later_run,
        .publish = publish,
        .keep_alive = board_watchdog_refresh,
    };
    ending.serving = serve_open(&host);
    if (!ending.serving)
        restore_devices();
}

struct call {
    cpu_function *function;
    void *argument;
};

/* The whole of the boot's stay in Plumb's world, around its first run. */
static void stay_in_world(void *argument)
{
    struct call first_run = *(struct call *)argument;

    /* First, as firmware's tables need not map the UART. */
    runner_prepare(&testbed.memory.layout, testbed.survey.formats[0]);
    if (mode->start_output)
        mode->start_output();
    board_watchdog_adopt(&options);
    network_start();

    first_run.function(first_run.argument);

    if (ending.serving) {
        ending.later_run_failed = !serve_until_finished(&ending.action);
        ending.hold = false;
        restore_devices();
    } else {
        show_verdict();
    }
    network_stop();
    drain_output();
    /* A halt keeps Plumb's tables in use, for a debugger. */
    if (ending.action == FINISH_HALT) {
        output_close();
        board_watchdog_stop();
        cpu_halt();
    }
}

static enum error enter_world(cpu_function *function, void *argument)
{
    static struct call first_run;
    enum error error = testbed.mode->enter(&testbed.survey);

    /* Firmware may be gone even though the takeover failed. */
    if (error == OK || !efi.boot)
        use_mode(testbed.mode);
    else
        mode->open_console();
    if (error != OK) {
        restore_devices();
        return error;
    }
    ending.entered_world = true;
    first_run = (struct call){function, argument};
    cpu_run_in_world(&cpus[0], stay_in_world, &first_run);
    return OK;
}

/* The runs of a server or of the monitor may choose any test. */
static bool may_audit_firmware(void)
{
    for (size_t i = 0; i < plan.count; i++) {
        if (glob_matches("firmware.*", plan.cases[i].name))
            return true;
    }
    return options.serve.port != 0 || options_want_monitor(&options);
}

/* Takes memory, and lets the granted functions answer. */
static enum error prepare_testbed(struct message *problem)
{
    const struct mode *wanted = testbed.mode;
    const struct survey *survey = &testbed.survey;
    const struct grants *grants = &survey->grants;
    const struct paging_format *format = survey->formats[0];
    struct mm_layout *layout = &testbed.memory.layout;
    bool dry_run = options.tests.dry_run;

    TRY(problem_in(problem, "cannot time firmware's delay", clock_init(efi_stall_us)));
    saved_log_collect(&survey->platform.memory, output_log_path());
    TRY(problem_in(
        problem, "cannot describe the memory to map",
        memory_prepare(&testbed.memory, &survey->platform, grants->device_count, problem)));
    if (may_audit_firmware())
        testbed.survey.platform.handover = efi_take_handover(&survey->platform.memory);
    /* This depends on what low memory firmware could give. */
    TRY(problem_with(problem, "--paging=", format->name, mmu_format_unavailable(format)));
    board_watchdog_prepare(&survey->platform, layout);
    if (wanted->map_output)
        TRY(problem_in(problem, "cannot describe the memory to map",
                       wanted->map_output(survey, dry_run, layout, problem)));
    for (size_t i = 0; i < grants->bar_count && !dry_run; i++)
        TRY(problem_in(problem, "cannot enable a granted BAR", grant_enable(&grants->bars[i])));
    for (size_t i = 0; i < grants->counter_count && !dry_run; i++)
        TRY(problem_in(problem, "cannot enable a counter's BAR",
                       grant_enable(&grants->counters[i].place)));
    if (wanted->take_devices && !dry_run)
        TRY(problem_in(problem, "firmware does not let go of a device",
                       wanted->take_devices(grants)));
    return network_prepare(&wanted->nic, &options, survey, layout, problem);
}

static enum error survey_and_plan(struct message *problem)
{
    const struct mode *wanted = testbed.mode;

    TRY(survey_take(&testbed.survey, &options, wanted->probes_uart, problem));
    if (wanted->check_grants && wanted->check_grants(&testbed.survey.grants, problem) != OK)
        return ERR_INVALID;
    if (options.monitor && wanted->probes_uart && testbed.survey.console.uart.kind == UART_NONE) {
        message_add(problem, "--monitor: it needs a UART in this mode; name one with --console");
        return ERR_INVALID;
    }
    if (options_want_monitor(&options) && !options.list)
        return OK;
    return run_plan(&testbed.survey, &options, &plan, problem);
}

static enum error answer_query(struct message *problem)
{
    mode->open_console();
    if (options.help) {
        options_log_help();
    } else if (options.version) {
        log_line("%s", run_identity().text);
    } else {
        TRY(survey_and_plan(problem));
        for (size_t i = 0; i < plan.count; i++)
            log_line("%s", plan.cases[i].name);
    }
    return OK;
}

static enum error start_log(struct message *problem)
{
    run_announce(mode);
    if (testbed.mode->open_console)
        testbed.mode->open_console();

    enum error error = output_open_log_file(&options, problem);
    if (ending.hold)
        log_note("with no --finish, the verdict will stay for %d s or until a key", HOLD_SECONDS);
    log_flush();
    return error;
}

static void run_monitor(void *unused)
{
    (void)unused;
    options_describe(&options.arguments);
    monitor_host_run(&testbed, &options, &results);
    restore_devices();
}

static enum error run_tests(struct message *problem)
{
    TRY(survey_and_plan(problem));
    if (!options.tests.dry_run)
        TRY(survey_size_grants(&testbed.survey, &options, problem));
    TRY(prepare_testbed(problem));
    if (options_want_monitor(&options))
        return problem_in(problem, "cannot leave boot services", enter_world(run_monitor, NULL));
    run_perform(&testbed, &options, &plan,
                (struct run_hooks){enter_world, board_watchdog_refresh, serve_or_restore,
                                   .shortfall = network_shortfall()},
                &results);
    if (!ending.entered_world)
        show_verdict();
    return OK;
}

static void refuse(enum error error, const char *problem)
{
    restore_devices();
    mode->open_console();
    network_start_for_refusal(&mode->nic, &options, &testbed.survey);
    run_refuse(error, problem, &results);
    network_stop();
    show_verdict();
}

static EFI_STATUS obey_options(void)
{
    struct message problem = {0};
    enum error error = options_read(&options, &problem);
    bool is_query = error == OK && (options.help || options.version || options.list);

    if (error != OK && error != ERR_INVALID)
        message_add(&problem, "cannot read the options");
    use_mode(&mode_firmware);
    testbed.mode = options.takeover ? &mode_takeover : &mode_firmware;
    testbed.network_wanted = options.net.enabled;
    ending.hold = testbed.mode->can_return && !options.finish_given &&
                  !arguments_are_from_shell() && !options.monitor;

    if (!is_query) {
        struct message later = {0};

        /* Only the first problem is told. */
        error = error_first(error, start_log(error == OK ? &problem : &later));
    }
    if (error == OK)
        error = is_query ? answer_query(&problem) : run_tests(&problem);
    if (error == ERR_INVALID)
        options_blame(&options, &problem);
    if (error != OK)
        refuse(error, problem.text);

    if (results.verdict == VERDICT_USAGE)
        return EFI_INVALID_PARAMETER;
    return results.verdict == VERDICT_FAIL || ending.later_run_failed ? EFI_ABORTED : EFI_SUCCESS;
}

/* Returns only if the image may go back to firmware. */
static void finish(void)
{
    enum finish action = ending.action;

    if (action == FINISH_RETURN && !mode->release_cpus()) {
        log_note("halting instead of returning: another CPU still runs this image's code");
        action = FINISH_HALT;
    }
    output_close();
    drain_output();
    if (action == FINISH_RETURN && ending.hold)
        mode->wait_for_key(HOLD_SECONDS);
    if ((action == FINISH_POWEROFF || action == FINISH_RESET) && mode->end_machine)
        mode->end_machine(action == FINISH_POWEROFF);
    if (action == FINISH_POWEROFF)
        efi_poweroff();
    else if (action == FINISH_RESET)
        efi_reset();
    log_flush();
    if (action != FINISH_RETURN)
        cpu_halt();
}

/* Prints on firmware's console, for when there is no log. */
static EFI_STATUS complain(CHAR16 *text, EFI_STATUS status)
{
    if (efi.system->ConOut)
        efi.system->ConOut->OutputString(efi.system->ConOut, text);
    return status;
}

EFI_STATUS efi_main(EFI_HANDLE image, EFI_SYSTEM_TABLE *system)
{
    efi_init(image, system);
    if (memory_start() != OK)
        return complain(u"plumb: no memory for the heap and the log (EFI_OUT_OF_RESOURCES)\r\n",
                        EFI_OUT_OF_RESOURCES);
    /* It logs its own failure, which is no reason to stop. */
    (void)efi_cancel_watchdog();

    EFI_STATUS status = obey_options();
    finish();

    EFI_STATUS freed = efi_pages_free_all();
    if (EFI_ERROR(freed))
        return complain(u"plumb: firmware would not take its pages back\r\n",
                        EFI_ERROR(status) ? status : freed);
    return status;
}
