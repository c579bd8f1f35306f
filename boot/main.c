/* The UEFI entry point: options, snapshot, plan, tests, verdict. */
#include "arch/alarm.h"
#include "arch/trap.h"
#include "boot/board_watchdog.h"
#include "boot/efi/mp.h"
#include "boot/efi/pages.h"
#include "boot/efi/services.h"
#include "boot/memory.h"
#include "boot/network.h"
#include "boot/options/sources.h"
#include "boot/output/display.h"
#include "boot/output/output.h"
#include "boot/serve/serve.h"
#include "boot/setup.h"
#include "drivers/pcibus/efi_pci.h"
#include "tests/harness/ktap.h"

#define HOLD_SECONDS 30
#define HOLD_NOTICE "This stays for 30 seconds, or until a key is pressed."

/* Not on the stack: Plumb's tables need not map firmware's. */
static struct setup setup;
static EFI_STATUS verdict;
static bool holding; /* the boot manager would wipe the screen at once */

EFI_STATUS efi_main(EFI_HANDLE image, EFI_SYSTEM_TABLE *system);

static void show_verdict(void)
{
    display_show_verdict(holding ? HOLD_NOTICE : "");
}

static EFI_STATUS give_up(enum error error)
{
    output_use_firmware_console();
    network_start_for_refusal(&setup);
    if (setup.usage_error) {
        ktap_usage_error(setup.problem.text);
        network_stop();
        show_verdict();
        return EFI_INVALID_PARAMETER;
    }
    /* As a failed test, so that every reader of KTAP takes it for a failure. */
    ktap_begin(1);
    log_note("FAIL %s: %s", setup.problem.text, error_text(error));
    ktap_result("boot.setup", OUTCOME_FAIL, NULL);
    ktap_end();
    network_stop();
    show_verdict();
    return EFI_ABORTED;
}

/* These two log their own failures, and neither is a reason to stop. */
static void restore_devices(void *argument)
{
    (void)argument;
    (void)efi_pci_restore();
}

static void cancel_watchdog(void)
{
    (void)efi_cancel_watchdog();
}

static void conclude(void)
{
    cpu_call_firmware(restore_devices, NULL);
    verdict = ktap_end() ? EFI_SUCCESS : EFI_ABORTED;
    show_verdict();
}

/* The granted BARs go on answering, for the window and for later runs. */
static void conclude_and_serve(void)
{
    bool passed = ktap_end();

    passed &= serve_until_finished();
    holding = false;
    cpu_call_firmware(restore_devices, NULL);
    verdict = passed ? EFI_SUCCESS : EFI_ABORTED;
}

static void run_plan(void *argument)
{
    runner_run(argument);
}

static void run_in_world(void *argument)
{
    /* First, as firmware's tables need not map the UART. */
    runner_prepare(argument);
    output_check_uart();
    display_take_over();
    board_watchdog_adopt();
    setup.run.between_tests = board_watchdog_refresh;
    network_start(&setup);

    enum error error = cpu_try(run_plan, argument);

    if (error != OK)
        log_note("the harness itself failed: %s", error_text(error));
    board_watchdog_refresh();
    if (serve_open(&setup))
        conclude_and_serve();
    else
        conclude();
    network_stop();

    /* Here, while Plumb's tables are in use: for the UART, and for a debugger. */
    bool halts = options_finish(&setup.options, !efi.boot) == FINISH_HALT;
    if (halts || !efi.boot)
        output_close();
    if (halts) {
        board_watchdog_stop();
        cpu_halt();
    }
}

static EFI_STATUS run_tests(void)
{
    enum error error = setup_machine(&setup);

    if (error == OK)
        error = network_prepare(&setup);
    if (error != OK) {
        restore_devices(NULL);
        return give_up(error);
    }
    ktap_begin(setup.run.plan.count * setup.options.tests.repeat);
    setup_describe(&setup, &setup.options.arguments);
    error = setup.options.takeover ? output_take_over(&setup.console, &setup.platform) : OK;
    if (error == OK) {
        smp_configure((struct smp_config){efi_mp_launcher(), .may_keep_cpus = !efi.boot});
        alarm_configure(!efi.boot);
        cpu_run_in_world(&cpus[0], run_in_world, &setup.run);
    } else {
        log_note("FAIL cannot leave boot services: %s", error_text(error));
        conclude();
    }
    return verdict;
}

static enum error read_options(void)
{
    enum error error = request_read(&setup.options, &setup.problem);

    setup.usage_error = error == ERR_INVALID;
    if (error != OK && !setup.usage_error)
        message_add(&setup.problem, "cannot read the options");
    return error;
}

static EFI_STATUS answer_query(void)
{
    output_use_firmware_console();
    if (setup.options.help) {
        options_log_help();
    } else if (setup.options.version) {
        log_line("%s", setup_identity().text);
    } else {
        enum error error = setup_plan(&setup);

        if (error != OK)
            return give_up(error);
        for (size_t i = 0; i < setup.run.plan.count; i++)
            log_line("%s", setup.run.plan.cases[i].name);
    }
    return EFI_SUCCESS;
}

static EFI_STATUS run(void)
{
    const struct options *options = &setup.options;
    enum error error = read_options();

    holding = !options->finish_given && !options->takeover && !arguments_are_from_shell();
    if (error == OK && (options->help || options->version || options->list))
        return answer_query();

    setup_announce();
    if (!options->takeover)
        output_use_firmware_console();
    output_open_log_file(options);
    if (holding)
        log_note("with no --finish, the verdict will stay for %d s or until a key", HOLD_SECONDS);
    log_flush();
    if (error == OK)
        error = setup_plan(&setup);
    return error == OK ? run_tests() : give_up(error);
}

static void finish(void)
{
    enum finish action = options_finish(&setup.options, !efi.boot);

    if (action == FINISH_RETURN && efi.boot && (smp_has_stuck_cpus() || efi_mp_close() != OK)) {
        log_note("halting instead of returning: another CPU still runs this image's code");
        action = FINISH_HALT;
    }
    output_close();
    if (action == FINISH_RETURN && holding)
        efi_wait_for_key(HOLD_SECONDS);
    if (action == FINISH_POWEROFF)
        efi_poweroff();
    else if (action == FINISH_RESET)
        efi_reset();
    log_flush();
    if (action != FINISH_RETURN || !efi.boot)
        cpu_halt();
}

/* For when there is no log to say it in. */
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
    cancel_watchdog();

    EFI_STATUS status = run();
    finish();

    EFI_STATUS freed = efi_pages_free_all();
    if (EFI_ERROR(freed))
        return complain(u"plumb: firmware would not take its pages back\r\n",
                        EFI_ERROR(status) ? status : freed);
    return status;
}
