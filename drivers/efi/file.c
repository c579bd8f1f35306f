#include "drivers/efi/file.h"

#include <stdlib.h>
#include <string.h>

#include "drivers/efi/ucs2.h"

#define FILE_SYSTEM_GUID ((EFI_GUID)EFI_SIMPLE_FILE_SYSTEM_PROTOCOL_GUID)

/* Adds a backslash and each name in turn, so that doubled and trailing slashes disappear. */
static enum error append(struct efi_path *path, const char *names)
{
    size_t used = strlen(path->text);

    for (names += strspn(names, "/\\"); *names; names += strspn(names, "/\\")) {
        size_t length = strcspn(names, "/\\");

        if (used + 1 + length >= sizeof(path->text))
            return ERR_TOO_LARGE;
        path->text[used++] = '\\';
        memcpy(path->text + used, names, length);
        used += length;
        path->text[used] = '\0';
        names += length;
    }
    return OK;
}

/* A file's path may be spread over several nodes (UEFI 2.10, 10.3.5.4). */
static enum error append_nodes(struct efi_path *path, const EFI_DEVICE_PATH *node)
{
    for (; node && !IsDevicePathEndType(node); node = NextDevicePathNode(node)) {
        size_t bytes = (size_t)DevicePathNodeLength(node);

        if (bytes < sizeof(*node))
            return ERR_MALFORMED;
        if (DevicePathType(node) != MEDIA_DEVICE_PATH || node->SubType != MEDIA_FILEPATH_DP)
            continue;

        char *names = ucs2_to_utf8(node + 1, ucs2_length(node + 1, (bytes - sizeof(*node)) / 2));
        enum error error = names ? append(path, names) : ERR_NO_MEMORY;
        free(names);
        TRY(error);
    }
    return OK;
}

static enum error start_at_mapping(struct efi_path *path, const char *mapping, size_t length)
{
    EFI_GUID guid = EFI_SHELL_PROTOCOL_GUID;
    void *protocol;

    if (EFI_ERROR(efi.boot->LocateProtocol(&guid, NULL, &protocol)))
        return ERR_NOT_FOUND;
    if (length + 1 >= sizeof(path->text))
        return ERR_TOO_LARGE;
    memcpy(path->text, mapping, length);
    path->mapping_bytes = length;

    CHAR16 *wide = ucs2_from_utf8(path->text);
    if (!wide)
        return ERR_NO_MEMORY;

    const EFI_SHELL_PROTOCOL *shell = protocol;
    const EFI_DEVICE_PATH *device = shell->GetDevicePathFromMap(wide);
    free(wide);
    path->volume = efi_nearest_handle(&device, FILE_SYSTEM_GUID);
    return path->volume ? append_nodes(path, device) : ERR_NOT_FOUND;
}

static enum error start_at_image(struct efi_path *path, bool at_root)
{
    const EFI_LOADED_IMAGE *image = efi_loaded_image();

    if (!image || !efi_protocol(image->DeviceHandle, FILE_SYSTEM_GUID))
        return ERR_UNSUPPORTED;
    path->volume = image->DeviceHandle;
    if (at_root)
        return OK;
    TRY(append_nodes(path, image->FilePath));

    char *image_name = strrchr(path->text, '\\');
    if (image_name)
        *image_name = '\0';
    return OK;
}

enum error efi_path_resolve(const char *typed, struct efi_path *path)
{
    size_t first = strcspn(typed, ":/\\");

    *path = (struct efi_path){0};
    if (typed[first] == ':') {
        TRY(start_at_mapping(path, typed, first + 1));
        typed += first + 1;
    } else {
        TRY(start_at_image(path, typed[0] == '/' || typed[0] == '\\'));
    }
    TRY(append(path, typed));
    if (!path->text[path->mapping_bytes])
        memcpy(path->text + path->mapping_bytes, "\\", sizeof("\\"));
    return OK;
}

/*
 * edk2 takes a USB CD drive, such as a BMC's, for writable. A write to one then stalls firmware on
 * x86-64 and crashes it on arm64.
 */
static bool is_on_cd(EFI_HANDLE volume)
{
    const EFI_DEVICE_PATH *node = efi_protocol(volume, (EFI_GUID)EFI_DEVICE_PATH_PROTOCOL_GUID);

    for (; node && !IsDevicePathEndType(node); node = NextDevicePathNode(node)) {
        if ((size_t)DevicePathNodeLength(node) < sizeof(*node))
            break;
        if (DevicePathType(node) == MEDIA_DEVICE_PATH && node->SubType == MEDIA_CDROM_DP)
            return true;
    }
    return false;
}

EFI_STATUS efi_file_open(const struct efi_path *path, uint64_t mode, EFI_FILE **file)
{
    EFI_SIMPLE_FILE_SYSTEM_PROTOCOL *volume = efi_protocol(path->volume, FILE_SYSTEM_GUID);
    EFI_FILE *root;

    if ((mode & EFI_FILE_MODE_WRITE) && is_on_cd(path->volume))
        return EFI_WRITE_PROTECTED;

    EFI_STATUS status = volume ? volume->OpenVolume(volume, &root) : EFI_UNSUPPORTED;
    if (EFI_ERROR(status))
        return status;

    CHAR16 *name = ucs2_from_utf8(path->text + path->mapping_bytes);
    status = name ? root->Open(root, file, name, mode, 0) : EFI_OUT_OF_RESOURCES;
    free(name);
    efi_file_close(root);
    return status;
}

void efi_file_close(EFI_FILE *file)
{
    EFI_STATUS status = file->Close(file);

    if (EFI_ERROR(status))
        efi_failed("Close", status);
}
