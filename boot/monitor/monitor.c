#include "boot/monitor/monitor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/trap.h"
#include "boot/monitor/access.h"
#include "boot/monitor/editor.h"
#include "boot/monitor/listing.h"
#include "boot/options/later.h"
#include "mm/live.h"
#include "tests/harness/recorder.h"
#include "tests/harness/runner.h"

#define PROMPT "plumb> "
#define MAX_IDLE_FAULTS 8 /* in a row, with no command in between */

static struct session {
    const struct monitor_host *host;
    struct editor editor;
    bool is_over;
    struct message failure; /* the first that fails the session */
    struct message fault;   /* of the command in progress */
} session;

struct attempt {
    struct command command;
    struct message problem;
    enum error error;
};

/* An NMI is no fault of the command's, which goes on. */
static void note_fault(const struct trap *trap)
{
    if (trap->fault.kind == FAULT_NMI)
        log_note("an NMI arrived");
    else
        fault_describe(&trap->fault, session.fault.text, sizeof(session.fault.text));
}

static enum error enable_grants(struct message *problem)
{
    const struct monitor_host *host = session.host;

    for (size_t i = 0; i < host->grants->bar_count && !host->gate.dry_run; i++)
        TRY(typed_enable(&host->gate, &host->grants->bars[i], true, problem));
    return OK;
}

static enum error grant(const char *text, struct message *problem)
{
    const struct monitor_host *host = session.host;
    struct grant_request request;
    struct grant trial = {0};

    if (*text && grant_parse(text, &request) != OK) {
        message_add(problem, "expected DEVICE/N[@OFFSET+LENGTH], as in: grant 03:00.0/2@0+64K");
        return ERR_INVALID;
    }
    if (*text) {
        /* These refusals come on top of those of --bar, and there is no taking a grant back. */
        TRY(grant_resolve(host->gate.platform, host->gate.console, &request, 1, &trial, problem));
        TRY(typed_check_combining(&host->gate, &trial, problem));
        if (!host->gate.dry_run)
            TRY(typed_enable(&host->gate, &trial, true, problem));
        TRY(host->grant(&request, problem));
    }
    for (size_t i = 0; i < host->grants->bar_count; i++)
        terminal_print("grant %zu: %s", i + 1, grant_describe(&host->grants->bars[i]).text);
    if (!host->grants->bar_count)
        terminal_print("nothing is granted");
    return OK;
}

static enum error run_with(const struct options *options, struct message *problem)
{
    struct results *results = runner_stop_reason() ? NULL : results_alloc();

    if (!results) {
        message_add(problem, "no more tests can run: %s",
                    runner_stop_reason() ? runner_stop_reason() : "there is no room for results");
        return ERR_DENIED;
    }
    TRY(enable_grants(problem));
    TRY(session.host->run(options, results, problem));
    if (results->verdict == VERDICT_PASS)
        return OK;
    message_add(problem, "the run failed: %s", results_tally(results).text);
    if (!session.failure.text[0])
        session.failure = *problem;
    return ERR_ABORTED;
}

static enum error run(const char *text, struct message *problem)
{
    static struct options options;
    /* A command of --do may be of any length. */
    size_t bytes = sizeof("--run=") + strlen(text);
    char *line = malloc(bytes);
    struct arguments words;

    if (!line)
        return ERR_NO_MEMORY;
    snprintf(line, bytes, "%s%s", *text && *text != '-' ? "--run=" : "", text);

    enum error error = arguments_from_text(&words, line);
    free(line);
    TRY(error);
    error = later_parse(session.host->options, &words, &options, problem);
    if (error == OK)
        error = run_with(&options, problem);
    later_free(&options);
    arguments_free(&words);
    return error;
}

static enum error obey(const struct command *command, struct message *problem)
{
    switch (command->verb) {
    case VERB_NONE:
        return OK;
    case VERB_PCI:
        return listing_print(session.host->gate.platform, command->rest, problem);
    case VERB_GRANT:
        return grant(command->rest, problem);
    case VERB_RUN:
        return run(command->rest, problem);
    case VERB_HELP:
        return command_help(command->rest, problem);
    case VERB_EXIT:
        session.is_over = true;
        return OK;
    default:
        return access_perform(&session.host->gate, command, problem);
    }
}

static void call_command(void *argument)
{
    struct attempt *attempt = argument;

    attempt->error = obey(&attempt->command, &attempt->problem);
}

/* A machine error may come after its access, and this waits for it. */
static void call_as_root(void *attempt)
{
    cpu_call_as_root(call_command, attempt);
}

static enum error perform(const char *text, struct message *problem)
{
    struct attempt attempt = {0};

    TRY(command_parse(text, &attempt.command, problem));
    session.fault.text[0] = '\0';

    enum error error = cpu_try(call_as_root, &attempt);
    /* A run leaves its own reporter in place. */
    trap_set_reporter(note_fault);
    *problem = error == ERR_FAULT ? session.fault : attempt.problem;
    return error_first(error_first(error, attempt.error), mm_release_scratch());
}

static void complain(enum error error, struct message *problem)
{
    if (!problem->text[0])
        message_add(problem, "%s", error_text(error));
    log_line("error: %s", problem->text);
}

/* The first command that fails ends the line, since the next may depend on it. */
static enum error perform_line(char *line, bool is_typed, struct message *problem)
{
    enum error error = OK;

    for (char *text; error == OK && !session.is_over && (text = strsep(&line, ";"));) {
        size_t length = strlen(text += strspn(text, " \t"));

        /* A comment goes on to the end of the line. */
        if (*text == '#')
            break;
        while (length && strchr(" \t", text[length - 1]))
            text[--length] = '\0';
        if (!is_typed && length)
            log_line(PROMPT "%s", text);
        log_flush();
        *problem = (struct message){0};
        error = perform(text, problem);
        if (error == OK && terminal_has_quit()) {
            message_add(problem, "a key stopped it early");
            error = ERR_ABORTED;
        }
    }
    if (error != OK)
        complain(error, problem);
    return error;
}

static void converse_once(void *unused)
{
    struct editor *editor = &session.editor;
    struct message problem = {0};
    enum error error = editor_read(editor, PROMPT);

    (void)unused;
    session.is_over = error == ERR_ABORTED;
    if (session.is_over)
        return;
    terminal_record(PROMPT, editor->line);
    terminal_begin_output(editor->ended_by_cr);
    if (error == OK)
        perform_line(editor->line, true, &problem);
    else if (error == ERR_MALFORMED)
        log_line("error: the console lost keys, so this line and any sent after it are dropped");
    else
        log_line("error: a line may have %d characters", EDITOR_LINE_BYTES - 1);
}

static void converse(void)
{
    log_line("This is Plumb's monitor. Type help for its commands, or exit.");
    for (unsigned faults = 0; !session.is_over;) {
        faults = cpu_try(converse_once, NULL) == OK ? 0 : faults + 1;
        if (faults)
            log_line("error: while waiting at the prompt: %s", session.fault.text);
        if (faults == MAX_IDLE_FAULTS) {
            session.failure = session.fault;
            session.is_over = true;
        }
    }
    if (terminal_is_lost() && !session.failure.text[0])
        message_add(&session.failure, "there is no console to read commands from");
}

static void follow_script(const char *commands)
{
    char *line = strdup(commands);
    struct message problem = {0};

    terminal_begin_output(false);
    if (!line)
        complain(ERR_NO_MEMORY, &problem);
    if (!line || perform_line(line, false, &problem) != OK)
        session.failure = problem;
    free(line);
}

static void conclude(struct results *results)
{
    enum error error = typed_restore(session.host->gate.platform);

    if (error != OK && !session.failure.text[0])
        message_add(&session.failure, "cannot turn decoding off again: %s", error_text(error));
    recorder_begin(results, 1);
    if (session.failure.text[0])
        log_note("FAIL %s", session.failure.text);
    recorder_add((struct record){RECORD_TEST, session.failure.text[0] ? OUTCOME_FAIL : OUTCOME_PASS,
                                 .name = "monitor", .text = session.failure.text});
    recorder_add((struct record){RECORD_UNCHECKED, .name = "the machine",
                                 .text = "this result is only that of the monitor's commands"});
    recorder_end();
}

void monitor_run(const struct monitor_host *host, struct results *results)
{
    session.host = host;
    terminal_open(host->link);
    trap_set_reporter(note_fault);
    if (!mm_active())
        message_add(&session.failure, "Plumb has no page tables of its own");
    else if (host->options->commands)
        follow_script(host->options->commands);
    if (host->options->monitor && !session.failure.text[0] && !session.is_over)
        converse();
    conclude(results);
}
