#include "boot/options/sources.h"

#include <stdlib.h>
#include <string.h>

#include "boot/options/config.h"
#include "drivers/console/log.h"
#include "drivers/efi/file.h"
#include "drivers/efi/tftp.h"

#define DEFAULT_NAME "plumb.cfg"
#define SECRET "--token="

/* The options point into these. */
static struct arguments arguments;
static struct config config;
static struct efi_path path;

/* Firmware's PXE boot passes no arguments. A loader that does may have no TFTP server behind it. */
static enum error fetch_file(const char *name, bool named, void *data, size_t *bytes,
                             EFI_STATUS *status)
{
    *status = named || !arguments.count ? efi_tftp_read(name, &path, data, bytes) : EFI_NOT_FOUND;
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
    *problem = (struct message){0};
    message_add(problem, line ? "%s, line %u: " : "%s: ", path.text, line);
    message_add(problem, "%s", reason.text);
}

static enum error apply_file(struct options *options, const void *file, size_t bytes,
                             struct message *problem)
{
    struct message mistake;
    unsigned line;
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

enum error options_read(struct options *options, struct message *problem)
{
    TRY(arguments_from_firmware(&arguments));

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
        error = ERR_INVALID;
    }
    free(file);
    return error;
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
