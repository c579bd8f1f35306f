#include "drivers/efi/log_file.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "arch/lib/message.h"
#include "drivers/efi/file.h"
#include "drivers/efi/ucs2.h"

#define NAME_PREFIX "plumb-"
#define NAME_SUFFIX ".log"
#define MAX_NUMBER_DIGITS 18

/* Leaves room for the reason on a line of the log. */
#define SHOWN_PATH_BYTES 300

/* Far above FAT's 65,536: it only ends the listing of a damaged folder. */
#define MAX_FOLDER_ENTRIES (1u << 20)

static struct {
    struct log_sink sink;
    struct efi_path path;
    EFI_FILE *file;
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
    log_note("no log file: %.*s%s%s", SHOWN_PATH_BYTES, path, *path ? ": " : "", reason);
    return false;
}

static bool succeeded(const struct efi_path *path, const char *call, EFI_STATUS status)
{
    if (status == EFI_WRITE_PROTECTED)
        return refuse(path->text, "the volume is read-only");
    if (status == EFI_VOLUME_FULL)
        return refuse(path->text, "the volume is full");
    if (EFI_ERROR(status))
        log_note("no log file: %s: %s returned %s (0x%" PRIx64 ")", path->text, call,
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

static bool make_empty(const struct efi_path *path, EFI_FILE *file)
{
    EFI_GUID guid = EFI_FILE_INFO_ID;
    union efi_file_info about;
    UINTN bytes = sizeof(about);

    if (!succeeded(path, "GetInfo", file->GetInfo(file, &guid, &bytes, &about)))
        return false;
    if (about.info.Attribute & EFI_FILE_DIRECTORY)
        return refuse(path->text, "it is a folder");
    if (about.info.FileSize == 0)
        return true;
    about.info.FileSize = 0;
    return succeeded(path, "SetInfo", file->SetInfo(file, &guid, bytes, &about));
}

struct log_sink *efi_log_file_open(const char *path)
{
    const uint64_t mode = EFI_FILE_MODE_READ | EFI_FILE_MODE_WRITE | EFI_FILE_MODE_CREATE;
    struct efi_path resolved;
    EFI_FILE *file;

    efi_log_file_close();
    if (!(path ? resolve(path, &resolved) : choose_new_path(&resolved)) ||
        !succeeded(&resolved, "Open", efi_file_open(&resolved, mode, &file)))
        return NULL;
    if (!make_empty(&resolved, file)) {
        efi_file_close(file);
        return NULL;
    }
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
