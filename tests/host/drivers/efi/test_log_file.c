#include "drivers/efi/log_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "drivers/efi/file.h"
#include "drivers/efi/ucs2.h"
#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/expect.h"

#define FILE_BYTES 64

struct file {
    char path[64];
    bool is_folder;
    bool read_only;
    char data[FILE_BYTES]; /* a file that outgrows this fills the volume */
    size_t bytes;
    size_t flushed_bytes;
};

struct volume {
    EFI_SIMPLE_FILE_SYSTEM_PROTOCOL protocol;
    struct file files[600];
    size_t file_count;
    bool read_only;
    bool lists_nothing;
};

struct handle {
    EFI_FILE protocol;
    struct volume *volume;
    struct file *file;
    size_t position;
};

static struct volume boot_volume, other_volume;
static unsigned open_calls;
static int open_handles;

static struct file *find(struct volume *volume, const char *path)
{
    for (size_t i = 0; i < volume->file_count; i++) {
        if (strcasecmp(volume->files[i].path, path) == 0)
            return &volume->files[i];
    }
    return NULL;
}

/* NULL for the data makes a folder. */
static struct file *add(struct volume *volume, const char *path, const char *data)
{
    struct file *file = &volume->files[volume->file_count++];

    snprintf(file->path, sizeof(file->path), "%s", path);
    file->is_folder = !data;
    file->bytes = file->flushed_bytes =
        (size_t)snprintf(file->data, FILE_BYTES, "%s", data ? data : "");
    return file;
}

static EFI_FILE *new_handle(struct volume *volume, struct file *file);

static EFI_STATUS EFIAPI file_open(EFI_FILE *root, EFI_FILE **opened, CHAR16 *name, UINT64 mode,
                                   UINT64 attributes)
{
    struct volume *volume = ((struct handle *)root)->volume;

    assert_int_equal(attributes, 0);
    open_calls++;
    if (mode & EFI_FILE_MODE_WRITE && volume->read_only)
        return EFI_WRITE_PROTECTED;

    char *path = ucs2_to_utf8(name, ucs2_length(name, SIZE_MAX));
    struct file *file = find(volume, path);
    if (!file && mode & EFI_FILE_MODE_CREATE)
        file = add(volume, path, "");
    free(path);
    if (!file)
        return EFI_NOT_FOUND;
    if (mode & EFI_FILE_MODE_WRITE && file->read_only)
        return EFI_ACCESS_DENIED;
    *opened = new_handle(volume, file);
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI file_close(EFI_FILE *file)
{
    open_handles--;
    free(file);
    return EFI_SUCCESS;
}

static void describe(const struct file *file, UINTN *bytes, EFI_FILE_INFO *info)
{
    const char *name = strrchr(file->path, '\\') + 1;
    size_t name_bytes = 2 * (strlen(name) + 1);
    uint16_t *wide = ucs2_from_utf8(name);

    assert_true(*bytes >= SIZE_OF_EFI_FILE_INFO + name_bytes);
    *bytes = SIZE_OF_EFI_FILE_INFO + name_bytes;
    *info = (EFI_FILE_INFO){.Size = *bytes,
                            .FileSize = file->bytes,
                            .Attribute = file->is_folder ? EFI_FILE_DIRECTORY : 0};
    memcpy((uint8_t *)info + SIZE_OF_EFI_FILE_INFO, wide, name_bytes);
    free(wide);
}

static EFI_STATUS EFIAPI folder_read(EFI_FILE *folder, UINTN *bytes, void *buffer)
{
    struct handle *handle = (struct handle *)folder;
    size_t length = handle->file->path[1] ? strlen(handle->file->path) : 0;

    if (!handle->file->is_folder) {
        *bytes = min_u64(*bytes, handle->file->bytes);
        memcpy(buffer, handle->file->data, *bytes);
        return EFI_SUCCESS;
    }
    while (!handle->volume->lists_nothing && handle->position < handle->volume->file_count) {
        const struct file *file = &handle->volume->files[handle->position++];

        if (strrchr(file->path, '\\') == file->path + length &&
            strncmp(file->path, handle->file->path, length) == 0) {
            describe(file, bytes, buffer);
            return EFI_SUCCESS;
        }
    }
    *bytes = 0;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI file_write(EFI_FILE *file, UINTN *bytes, void *buffer)
{
    struct handle *handle = (struct handle *)file;

    if (handle->position + *bytes > FILE_BYTES)
        return EFI_VOLUME_FULL;
    memcpy(handle->file->data + handle->position, buffer, *bytes);
    handle->position += *bytes;
    handle->file->bytes = max_u64(handle->file->bytes, handle->position);
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI file_flush(EFI_FILE *file)
{
    struct handle *handle = (struct handle *)file;

    handle->file->flushed_bytes = handle->file->bytes;
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI file_get_info(EFI_FILE *file, EFI_GUID *guid, UINTN *bytes, void *buffer)
{
    assert_memory_equal(guid, &(EFI_GUID)EFI_FILE_INFO_ID, sizeof(*guid));
    describe(((struct handle *)file)->file, bytes, buffer);
    return EFI_SUCCESS;
}

static EFI_STATUS EFIAPI file_set_info(EFI_FILE *file, EFI_GUID *guid, UINTN bytes, void *buffer)
{
    const EFI_FILE_INFO *info = buffer;

    assert_memory_equal(guid, &(EFI_GUID)EFI_FILE_INFO_ID, sizeof(*guid));
    assert_int_equal(bytes, info->Size);

    struct file *changed = ((struct handle *)file)->file;
    const uint8_t *wide = (const uint8_t *)info + SIZE_OF_EFI_FILE_INFO;
    char *name = ucs2_to_utf8(wide, ucs2_length(wide, SIZE_MAX));

    changed->bytes = info->FileSize;
    snprintf(strrchr(changed->path, '\\') + 1, 32, "%s", name);
    free(name);
    return EFI_SUCCESS;
}

static EFI_FILE *new_handle(struct volume *volume, struct file *file)
{
    struct handle *handle = malloc(sizeof(*handle));

    *handle = (struct handle){
        .protocol = {.Open = file_open,
                     .Close = file_close,
                     .Read = folder_read,
                     .Write = file_write,
                     .Flush = file_flush,
                     .GetInfo = file_get_info,
                     .SetInfo = file_set_info},
        .volume = volume,
        .file = file,
    };
    open_handles++;
    return &handle->protocol;
}

static EFI_STATUS EFIAPI open_volume(EFI_SIMPLE_FILE_SYSTEM_PROTOCOL *protocol, EFI_FILE **root)
{
    struct volume *volume = (struct volume *)protocol;

    *root = new_handle(volume, &volume->files[0]);
    return EFI_SUCCESS;
}

static void mount(struct volume *volume)
{
    memset(volume, 0, sizeof(*volume));
    volume->protocol.OpenVolume = open_volume;
    add(volume, "\\", NULL);
    fake_firmware_install(volume, (EFI_GUID)EFI_SIMPLE_FILE_SYSTEM_PROTOCOL_GUID, volume);
}

/* Makes one node of each name, at an odd address. */
static void load_image_from(const char *const *names)
{
    static uint8_t path[256];
    uint8_t *node = path + 1;

    memset(path, 0, sizeof(path));
    for (; *names; names++, node += node[2]) {
        node[0] = MEDIA_DEVICE_PATH;
        node[1] = MEDIA_FILEPATH_DP;
        node[2] = (uint8_t)(4 + 2 * (strlen(*names) + 1));
        for (size_t i = 0; (*names)[i]; i++)
            node[4 + 2 * i] = (uint8_t)(*names)[i];
    }
    memcpy(node, "\x7f\xff\x04", 4);
    firmware.image.FilePath = (EFI_DEVICE_PATH *)(path + 1);
}

static int make_volume(void **state)
{
    fake_firmware_reset(state);
    mount(&boot_volume);
    add(&boot_volume, "\\lab", NULL);
    firmware.image.DeviceHandle = &boot_volume;
    load_image_from((const char *[]){"\\lab\\plumb.efi", NULL});
    open_calls = 0;
    return 0;
}

static void assert_flushed(struct volume *volume, const char *path, const char *text)
{
    const struct file *file = find(volume, path);

    assert_non_null(file);
    assert_int_equal(file->flushed_bytes, strlen(text));
    assert_memory_equal(file->data, text, strlen(text));
}

static void assert_logs_to(const char *typed, struct volume *volume, const char *path)
{
    expect_fresh_log();
    struct message why = {0};
    struct log_sink *sink = efi_log_file_open(typed, &why);

    assert_string_equal(why.text, "");
    assert_string_equal(expect_log(), "");
    assert_contains(sink->name, path);
    log_add_sink(sink);
    log_line("a");
    log_flush();
    assert_flushed(volume, path, "a\n");
    log_line("b");
    log_flush();
    efi_log_file_close();
    log_line("late");
    log_flush();
    assert_flushed(volume, path, "a\nb\n");
    assert_int_equal(open_handles, 0);
}

static void assert_no_file(const char *typed, const char *reason)
{
    struct message why = {0};

    expect_fresh_log();
    assert_null(efi_log_file_open(typed, &why));
    assert_contains(why.text, reason);
    assert_string_equal(expect_log(), "");
    assert_int_equal(open_handles, 0);
}

CASE(each_run_gets_a_new_file_beside_the_image)
{
    assert_logs_to(NULL, &boot_volume, "\\lab\\plumb-0001.log");
    assert_logs_to(NULL, &boot_volume, "\\lab\\plumb-0002.log");
    add(&boot_volume, "\\lab\\PLUMB-9999.LOG", "old");
    add(&boot_volume, "\\lab\\plumb-20000.log.bak", "");
    add(&boot_volume, "\\lab\\other-30000.log", "");
    add(&boot_volume, "\\lab\\plumb-99999999999999999999999.log", "");
    assert_logs_to(NULL, &boot_volume, "\\lab\\plumb-10000.log");
}

CASE(the_image_may_lie_in_the_root_or_span_several_nodes)
{
    load_image_from((const char *[]){"plumb.efi", NULL});
    assert_logs_to(NULL, &boot_volume, "\\plumb-0001.log");
    load_image_from((const char *[]){"\\lab\\", "\\plumb.efi", NULL});
    assert_logs_to(NULL, &boot_volume, "\\lab\\plumb-0001.log");
}

CASE(old_logs_add_no_opens)
{
    for (unsigned i = 500; i; i--) {
        char path[32];

        snprintf(path, sizeof(path), "\\lab\\plumb-%04u.log", i);
        add(&boot_volume, path, "old");
    }
    assert_logs_to(NULL, &boot_volume, "\\lab\\plumb-0501.log");
    assert_in_range(open_calls, 1, 3);
}

CASE(an_unlisted_log_is_not_overwritten)
{
    add(&boot_volume, "\\lab\\plumb-0001.log", "old");
    boot_volume.lists_nothing = true;
    assert_no_file(NULL, "it exists");
    assert_flushed(&boot_volume, "\\lab\\plumb-0001.log", "old");
}

CASE(a_named_file_is_found)
{
    add(&boot_volume, "\\lab\\run.log", "");
    assert_logs_to("run.log", &boot_volume, "\\lab\\run.log");
    assert_logs_to("/top.log", &boot_volume, "\\top.log");
    assert_logs_to("\\lab//r\u00e9sum\u00e9", &boot_volume, "\\lab\\r\u00e9sum\u00e9");
}

#define OLD_LOG(text) "# a note\n# Plumb 0.1.0 x86_64 build-id=1\n" text

CASE(an_older_log_is_kept_under_another_name)
{
    add(&boot_volume, "\\lab\\run.log", OLD_LOG("second"));
    add(&boot_volume, "\\lab\\run.1.log", OLD_LOG("first"));
    assert_non_null(efi_log_file_open("run.log", &(struct message){0}));
    efi_log_file_close();
    assert_string_equal(expect_log(), "# the earlier \\lab\\run.log is now \\lab\\run.2.log\n");
    assert_flushed(&boot_volume, "\\lab\\run.log", "");
    assert_flushed(&boot_volume, "\\lab\\run.1.log", OLD_LOG("first"));
    assert_flushed(&boot_volume, "\\lab\\run.2.log", OLD_LOG("second"));
}

CASE(any_other_file_is_left_alone)
{
    static const char *const contents[] = {"MZ", "# Plumb for rack 4\nrun=mm.*\n",
                                           "Notes\n# Plumb 0.1.0 x86_64 build-id=1\n"};
    struct file *file = add(&boot_volume, "\\lab\\mine", "");

    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        file->bytes = file->flushed_bytes =
            (size_t)snprintf(file->data, FILE_BYTES, "%s", contents[i]);
        assert_no_file("mine", "is not a log");
        assert_flushed(&boot_volume, "\\lab\\mine", contents[i]);
    }
    add(&boot_volume, "\\lab\\kept.log", OLD_LOG(""))->read_only = true;
    assert_no_file("kept.log", "read-only");
}

static uint8_t other_device[] = {HARDWARE_DEVICE_PATH, HW_PCI_DP, 6, 0, 0, 5, 0x7f, 0xff, 4, 0};

static const EFI_DEVICE_PATH *EFIAPI path_from_map(const CHAR16 *name)
{
    return ucs2_length(name, 5) == 4 && memcmp(name, u"FS1:", 8) == 0 ? (void *)other_device : NULL;
}

CASE(a_mapping_needs_the_shell)
{
    EFI_SHELL_PROTOCOL shell = {.GetDevicePathFromMap = path_from_map};

    mount(&other_volume);
    fake_firmware_install(&other_volume, (EFI_GUID)EFI_DEVICE_PATH_PROTOCOL_GUID, other_device);
    assert_no_file("FS1:\\a.log", "no shell maps");

    fake_firmware_install(&shell, (EFI_GUID)EFI_SHELL_PROTOCOL_GUID, &shell);
    firmware.image.DeviceHandle = NULL;
    assert_logs_to("FS1:/a.log", &other_volume, "\\a.log");
    assert_logs_to("FS1:b.log", &other_volume, "\\b.log");
    assert_no_file("FS2:\\a.log", "FS2:\\a.log: no shell maps");
    assert_no_file("FS1:", "FS1:\\: it is a folder");
}

CASE(having_no_file_has_a_reason)
{
    char long_path[2 * EFI_PATH_BYTES] = {0};

    memset(long_path, 'x', sizeof(long_path) - 1);
    assert_no_file(long_path, "ERR_TOO_LARGE");
    assert_no_file("/lab", "it is a folder");
    boot_volume.read_only = true;
    assert_no_file(NULL, "read-only");
    firmware.image.DeviceHandle = NULL;
    assert_no_file(NULL, "not loaded from a file system");
}

CASE(a_full_volume_keeps_what_was_written)
{
    log_add_sink(efi_log_file_open("a.log", &(struct message){0}));
    log_line("first");
    log_flush();
    log_line("%*s", FILE_BYTES, "second");
    log_flush();
    efi_log_file_close();
    assert_flushed(&boot_volume, "\\lab\\a.log", "first\n");
    assert_contains(expect_log(), "Write returned EFI_VOLUME_FULL");
    assert_contains(expect_log(), "output to \\lab\\a.log stops here");
    assert_int_equal(open_handles, 0);
}

FIXTURE(.setup = make_volume);
