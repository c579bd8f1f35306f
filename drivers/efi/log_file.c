#include "drivers/efi/log_file.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/lib/message.h"
#include "drivers/efi/file.h"
#include "drivers/efi/ucs2.h"

#define NAME_PREFIX "plumb-"
#define NAME_SUFFIX ".log"
#define MAX_NUMBER_DIGITS 18
#define MAX_OLD_COPIES 65536
/* Notes on the options may come before the line that names the image. */
#define HEAD_BYTES 4096

/* Leaves room for the reason on a line of the log. */
#define SHOWN_PATH_BYTES 300

/* Far above FAT's 65,536: it only ends the listing of a damaged folder. */
#define MAX_FOLDER_ENTRIES (1u << 20)

static struct {
    struct log_sink sink;
    struct efi_path path;
    EFI_FILE *file;
    struct message *why; /* there is no file, while one is being opened */
} output;

struct lines {
    const char *text;
    size_t bytes;
};

static enum error write_and_flush(void *argument)
{
    const struct lines *lines = argument;
    UINTN written = lines->bytes;

    TRY(efi_check("Write", output.file->Write(output.file, &written, (void *)lines->text)));
    TRY(efi_check("Flush", output.file->Flush(output.file)));
    return written == lines->bytes ? OK : ERR_DEVICE;
}

static enum error write_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    (void)sink;
    return efi_call(write_and_flush, &(struct lines){text, bytes});
}

/* Each step returns false once it has said why there is no file. */
static bool refuse(const char *path, const char *reason)
{
    message_add(output.why, "%.*s%s%s", SHOWN_PATH_BYTES, path, *path ? ": " : "", reason);
    return false;
}

static bool succeeded(const struct efi_path *path, const char *call, EFI_STATUS status)
{
    if (status == EFI_WRITE_PROTECTED)
        return refuse(path->text, "the volume is read-only");
    if (status == EFI_ACCESS_DENIED)
        return refuse(path->text, "it is read-only, or in use");
    if (status == EFI_VOLUME_FULL)
        return refuse(path->text, "the volume is full");
    if (EFI_ERROR(status))
        message_add(output.why, "%s: %s returned %s (0x%" PRIx64 ")", path->text, call,
                    efi_status_name(status), (uint64_t)status);
    return !EFI_ERROR(status);
}

static bool resolve(const char *typed, struct efi_path *path)
{
    enum error error = efi_path_resolve(typed, path);

    if (error == ERR_UNSUPPORTED)
        return refuse(typed, "the image was not loaded from a file system");
    if (error == ERR_NOT_FOUND)
        return refuse(typed, "no shell maps a file system by that name");
    return error == OK || refuse(typed, error_text(error));
}

/* The NNNN of plumb-NNNN.log in any case, as FAT compares names; 0 for any other name. */
static uint64_t log_number(const CHAR16 *wide)
{
    char name[sizeof(NAME_PREFIX) + MAX_NUMBER_DIGITS + sizeof(NAME_SUFFIX)] = {0};
    const char *digits = name + strlen(NAME_PREFIX);

    for (size_t i = 0; i < sizeof(name) - 1 && ucs2_at(wide, i); i++)
        name[i] = ucs2_at(wide, i) <= '~' ? (char)tolower(ucs2_at(wide, i)) : '?';

    size_t count = strspn(digits, "0123456789");
    if (strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0 || count > MAX_NUMBER_DIGITS ||
        strcmp(digits + count, NAME_SUFFIX) != 0)
        return 0;
    return strtoull(digits, NULL, 10);
}

/* One pass over the folder. Trying each name in turn would search it once for every old log. */
static EFI_STATUS find_highest_number(EFI_FILE *folder, uint64_t *highest)
{
    *highest = 0;
    for (unsigned i = 0; i < MAX_FOLDER_ENTRIES; i++) {
        union efi_file_info entry;
        UINTN bytes = sizeof(entry);
        EFI_STATUS status = folder->Read(folder, &bytes, &entry);

        if (EFI_ERROR(status) || bytes == 0)
            return status;
        *highest = max_u64(*highest, log_number(entry.info.FileName));
    }
    return EFI_VOLUME_CORRUPTED;
}

static bool choose_new_path(struct efi_path *path)
{
    EFI_FILE *file;
    uint64_t highest;
    struct message name = {0};

    if (!resolve("", path))
        return false;

    EFI_STATUS status = efi_file_open(path, EFI_FILE_MODE_READ, &file);
    /* The volume that QEMU makes for -kernel has files, but no folder. */
    if (status == EFI_NOT_FOUND)
        return refuse("", "the image was not loaded from a folder");
    if (!succeeded(path, "Open", status))
        return false;
    status = find_highest_number(file, &highest);
    efi_file_close(file);
    if (!succeeded(path, "Read", status))
        return false;

    message_add(&name, NAME_PREFIX "%04" PRIu64 NAME_SUFFIX, highest + 1);
    if (!resolve(name.text, path))
        return false;

    /* UEFI has no exclusive create, and a listing may be incomplete. */
    status = efi_file_open(path, EFI_FILE_MODE_READ, &file);
    if (EFI_ERROR(status))
        return status == EFI_NOT_FOUND || succeeded(path, "Open", status);
    efi_file_close(file);
    return refuse(path->text, "it exists, though its folder does not list it");
}

/* Whether the first notes include the one that starts every run. */
static bool is_plumb_log(const char *head)
{
    for (const char *line = head; line && line[0] == '#';
         line = strchr(line, '\n'), line += !!line) {
        const char *build = strstr(line, " build-id=");

        if (strncmp(line, "# Plumb ", 8) == 0 && build && build < line + strcspn(line, "\n"))
            return true;
    }
    return false;
}

/* Finds the first free name of the form a.1.log, a.2.log and so on. */
static bool name_old_copy(const struct efi_path *path, struct efi_path *copy)
{
    const char *dot = strrchr(strrchr(path->text, '\\'), '.');
    int stem = (int)(dot ? (size_t)(dot - path->text) : strlen(path->text));

    *copy = *path;
    for (unsigned number = 1; number <= MAX_OLD_COPIES; number++) {
        EFI_FILE *file;

        if (snprintf(copy->text, sizeof(copy->text), "%.*s.%u%s", stem, path->text, number,
                     path->text + stem) >= (int)sizeof(copy->text))
            break;

        EFI_STATUS status = efi_file_open(copy, EFI_FILE_MODE_READ, &file);
        if (EFI_ERROR(status))
            return status == EFI_NOT_FOUND || succeeded(copy, "Open", status);
        efi_file_close(file);
    }
    return refuse(path->text, "no name is free for the log that it holds");
}

static bool rename_old_log(const struct efi_path *path, EFI_FILE *file, union efi_file_info *about)
{
    struct efi_path copy;

    if (!name_old_copy(path, &copy))
        return false;

    uint16_t *name = ucs2_from_utf8(strrchr(copy.text, '\\') + 1);
    size_t bytes = name ? 2 * (ucs2_length(name, SIZE_MAX) + 1) : SIZE_MAX;
    bool fits = bytes <= sizeof(*about) - SIZE_OF_EFI_FILE_INFO;

    if (fits)
        memcpy(about->room + SIZE_OF_EFI_FILE_INFO, name, bytes);
    free(name);
    if (!fits)
        return refuse(path->text, "no name is free for the log that it holds");
    about->info.Size = SIZE_OF_EFI_FILE_INFO + bytes;
    if (!succeeded(path, "SetInfo",
                   file->SetInfo(file, &(EFI_GUID)EFI_FILE_INFO_ID, about->info.Size, about)))
        return false;
    log_note("the earlier %s is now %s", path->text, copy.text);
    return true;
}

/* An empty file can stay, an older log gets another name, and anything else is refused. */
static bool move_aside(const struct efi_path *path, EFI_FILE *file)
{
    union efi_file_info about;
    char head[HEAD_BYTES + 1] = {0};
    UINTN bytes = sizeof(about);

    if (!succeeded(path, "GetInfo",
                   file->GetInfo(file, &(EFI_GUID)EFI_FILE_INFO_ID, &bytes, &about)))
        return false;
    if (about.info.Attribute & EFI_FILE_DIRECTORY)
        return refuse(path->text, "it is a folder");
    if (about.info.FileSize == 0)
        return true;
    bytes = HEAD_BYTES;
    if (!succeeded(path, "Read", file->Read(file, &bytes, head)))
        return false;
    if (!is_plumb_log(head))
        return refuse(path->text, "it exists, and is not a log of Plumb's");
    return rename_old_log(path, file, &about);
}

static bool clear_path(const char *typed, struct efi_path *path)
{
    EFI_FILE *file;

    if (!resolve(typed, path))
        return false;

    EFI_STATUS status = efi_file_open(path, EFI_FILE_MODE_READ | EFI_FILE_MODE_WRITE, &file);
    if (EFI_ERROR(status))
        return status == EFI_NOT_FOUND || succeeded(path, "Open", status);

    bool cleared = move_aside(path, file);
    efi_file_close(file);
    return cleared;
}

struct log_sink *efi_log_file_open(const char *path, struct message *why)
{
    const uint64_t mode = EFI_FILE_MODE_READ | EFI_FILE_MODE_WRITE | EFI_FILE_MODE_CREATE;
    struct efi_path resolved;
    EFI_FILE *file;

    efi_log_file_close();
    output.why = why;

    bool opened = (path ? clear_path(path, &resolved) : choose_new_path(&resolved)) &&
                  succeeded(&resolved, "Open", efi_file_open(&resolved, mode, &file));

    output.why = NULL;
    if (!opened)
        return NULL;
    output.file = file;
    output.path = resolved;
    output.sink = (struct log_sink){.name = output.path.text, .write = write_lines};
    return &output.sink;
}

void *efi_log_file_volume(void)
{
    return output.file ? output.path.volume : NULL;
}

static enum error close_file(void *file)
{
    efi_file_close(file);
    return OK;
}

void efi_log_file_close(void)
{
    if (!output.file)
        return;
    log_remove_sink(&output.sink);
    if (efi_call(close_file, output.file) != OK)
        log_note("%s is not closed: boot services are gone", output.path.text);
    output.file = NULL;
}
