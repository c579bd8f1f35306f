#include "boot/options/sources.h"

#include <stdlib.h>
#include <string.h>

#include "arch/lib/scan.h"
#include "boot/options/config.h"
#include "boot/options/spelling.h"
#include "drivers/console/log.h"
#include "drivers/efi/file.h"
#include "drivers/efi/tftp.h"

#define DEFAULT_NAME "plumb.cfg"
#define SECRET "--token="
/* A shorter token would show by the letters that are missing from ordinary words. */
#define LEAST_HIDDEN_BYTES 4

/* The options point into these. */
static struct arguments arguments;
static struct config config;
static struct efi_path path;
static bool problem_has_source;

/*
 * Whether LoadOptions were meant for a kernel, as U-Boot's bootargs are. No word may then have
 * dashes or resemble an option, but for the console= that Linux has too.
 */
static bool are_foreign(const struct arguments *words)
{
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->words[i];

        if (scan_literal(&word, "console=tty") || scan_literal(&word, "console=hvc"))
            continue;
        if ((spelling_skip_dashes(&word) && *word) || option_resembling(all_options, word))
            return false;
    }
    return words->count && !arguments_are_from_shell();
}

/* Firmware's PXE boot passes no arguments. A loader that does may have no TFTP server behind it. */
static enum error fetch_file(const char *name, bool named, void *data, size_t *bytes,
                             EFI_STATUS *status)
{
    *status = named || !arguments.count || are_foreign(&arguments)
                  ? efi_tftp_read(name, &path, data, bytes)
                  : EFI_NOT_FOUND;
    if (*status == EFI_NOT_FOUND)
        return ERR_NOT_FOUND;
    return EFI_ERROR(*status) ? ERR_FIRMWARE : OK;
}

/* ERR_NOT_FOUND if there is no such file; ERR_FIRMWARE, with the status, if it cannot be read. */
static enum error read_file(const char *name, void *data, size_t *bytes, EFI_STATUS *status)
{
    EFI_FILE *file;
    UINTN read = *bytes;

    *status = EFI_NOT_FOUND;
    if (efi_path_resolve(name, &path) != OK)
        return ERR_NOT_FOUND;
    *status = efi_file_open(&path, EFI_FILE_MODE_READ, &file);
    if (EFI_ERROR(*status))
        return *status == EFI_NOT_FOUND ? ERR_NOT_FOUND : ERR_FIRMWARE;

    union efi_file_info about;
    UINTN about_bytes = sizeof(about);

    *status = file->GetInfo(file, &(EFI_GUID)EFI_FILE_INFO_ID, &about_bytes, &about);
    if (!EFI_ERROR(*status))
        *status = about.info.Attribute & EFI_FILE_DIRECTORY ? EFI_UNSUPPORTED
                                                            : file->Read(file, &read, data);
    efi_file_close(file);
    *bytes = read;
    return EFI_ERROR(*status) ? ERR_FIRMWARE : OK;
}

static void blame_file(struct message *problem, unsigned line, struct message reason)
{
    problem_has_source = true;
    *problem = (struct message){0};
    message_add(problem, line ? "%s, line %u: " : "%s: ", path.text, line);
    message_add(problem, "%s", reason.text);
}

static enum error apply_file(struct options *options, const void *file, size_t bytes,
                             struct message *problem)
{
    struct message mistake;
    unsigned line;

    if (are_foreign(&arguments)) {
        log_note("ignoring the %zu words of LoadOptions, which hold no option of Plumb's",
                 arguments.count);
        arguments_free(&arguments);
    }

    enum error merged = config_merge(&config, file, bytes, &arguments, &mistake, &line);

    if (merged == ERR_NO_MEMORY)
        return merged;
    options_free(options);

    enum error error = options_parse(options, &config.merged, problem);
    unsigned bad_line = error == ERR_INVALID && options->bad_word < config.line_count
                            ? config.lines[options->bad_word]
                            : 0;

    if (merged != OK && (!bad_line || line < bad_line))
        blame_file(problem, line, mistake);
    else if (bad_line)
        blame_file(problem, bad_line, *problem);
    return merged != OK ? merged : error;
}

static enum error read_all(struct options *options, struct message *problem)
{
    enum error error = options_parse(options, &arguments, problem);
    const char *name = options->config_path ? options->config_path : DEFAULT_NAME;

    /* A broken file must not stand between anyone and the help. */
    if (error == ERR_NO_MEMORY || options->help || options->version || strcmp(name, "none") == 0)
        return error;

    size_t bytes = CONFIG_MAX_BYTES + 1;
    void *file = malloc(bytes);
    EFI_STATUS status;

    if (!file)
        return ERR_NO_MEMORY;

    enum error read = read_file(name, file, &bytes, &status);
    if (read == ERR_NOT_FOUND)
        read = fetch_file(name, options->config_path, file, &bytes, &status);
    if (read == OK) {
        error = apply_file(options, file, bytes, problem);
    } else if (read != ERR_NOT_FOUND || options->config_path) {
        message_start(problem, options->config_path ? "--config=" : "", name);
        message_add(problem, "it cannot be read: %s", efi_status_name(status));
        problem_has_source = !options->config_path;
        error = ERR_INVALID;
    }
    free(file);
    return error;
}

/* A file serves many kinds of boot, so only an argument that has no effect is refused. */
static enum error check_effects(const struct options *options, struct message *problem)
{
    for (size_t i = 0; i < options->arguments.count; i++) {
        const char *word = options->arguments.words[i];
        const char *lacking = options_lacking(options, word);

        if (lacking && i >= config.line_count) {
            message_add(problem, "%.*s: needs %s", (int)strcspn(word, "="), word, lacking);
            return ERR_INVALID;
        }
        if (lacking)
            log_note("%s, line %u: %.*s has no effect without %s", path.text, config.lines[i],
                     (int)strcspn(word, "="), word, lacking);
    }
    return OK;
}

enum error options_read(struct options *options, struct message *problem)
{
    arguments_free(&arguments);
    config_free(&config);
    problem_has_source = false;

    enum error unread = arguments_from_firmware(&arguments);

    if (unread != OK && unread != ERR_INVALID)
        return unread;

    /* Even so, the file's --finish and --out must take effect. */
    enum error error = read_all(options, problem);
    if (unread == ERR_INVALID) {
        *problem = (struct message){"there are options, but not as one text in UCS-2 or UTF-8"};
        problem_has_source = false;
        return unread;
    }
    if (error != OK || options->help || options->version)
        return error;
    *problem = (struct message){0};
    return check_effects(options, problem);
}

/* Returns the line of the file that set the option which the problem starts with, or 0. */
static unsigned line_of(const char *problem)
{
    size_t name_length = strcspn(problem, "=: "), best = 0;
    unsigned line = 0;

    for (size_t i = 0; i < config.line_count; i++) {
        const char *word = config.merged.words[i];
        size_t common = 0;

        while (word[common] && word[common] == problem[common])
            common++;
        if (strcspn(word, "=") == name_length && common >= name_length && common > best) {
            best = common;
            line = config.lines[i];
        }
    }
    return line;
}

void options_blame(const struct options *options, struct message *problem)
{
    struct message reason = *problem;
    unsigned line = line_of(reason.text);

    if (options->serve.token && strlen(options->serve.token) >= LEAST_HIDDEN_BYTES)
        spelling_hide(&reason, options->serve.token);
    *problem = reason;
    if (problem_has_source)
        return;
    if (line) {
        blame_file(problem, line, reason);
        return;
    }
    *problem = (struct message){0};
    message_add(problem, "%.*s (from %s)", MESSAGE_BYTES - 32, reason.text,
                arguments_are_from_shell() ? "the command line" : "LoadOptions");
}

void options_describe(const struct arguments *all)
{
    struct message line = {0};

    for (size_t i = 0; i < all->count; i++) {
        const char *word = all->words[i];
        const char *quote = strchr(word, ' ') ? "\"" : "";

        if (strncmp(word, SECRET, strlen(SECRET)) == 0)
            message_add(&line, " " SECRET "(hidden)");
        else
            message_add(&line, " %s%s%s", quote, word, quote);
    }
    log_note("options:%s", all->count ? line.text : " none");
    if (config.line_count && all->words == config.merged.words)
        log_note("config: the first %zu came from %s", config.line_count, path.text);
}
