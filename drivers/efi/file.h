/* Files on firmware's volumes, by the paths that an operator types. */
#pragma once

#include "drivers/efi/efi.h"

#define EFI_PATH_BYTES 1024

struct efi_path {
    EFI_HANDLE volume;
    /* The mapping if one was typed, then the path from the volume's root, with backslashes. */
    char text[EFI_PATH_BYTES];
    size_t mapping_bytes;
};

/* EFI_FILE_INFO, with room for a name of twice the length that FAT allows. */
union efi_file_info {
    EFI_FILE_INFO info;
    uint8_t room[sizeof(EFI_FILE_INFO) + 512 * sizeof(CHAR16)];
};

/*
 * Takes either slash. A path is relative to the image's folder, which "" names, or absolute on the
 * image's volume, or starts with one of the shell's mappings, such as FS1:. ERR_UNSUPPORTED if the
 * image did not come from a file system; ERR_NOT_FOUND for an unknown mapping, or with no shell.
 */
enum error efi_path_resolve(const char *typed, struct efi_path *path);

/* Logs nothing, since whether a missing file is a fault is for the caller to say. */
EFI_STATUS efi_file_open(const struct efi_path *path, uint64_t mode, EFI_FILE **file);

/* Closing always ends the handle (UEFI 2.10, 13.5.4), so a failure is only logged. */
void efi_file_close(EFI_FILE *file);
