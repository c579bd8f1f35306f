/* Files on the TFTP server that a PXE boot loaded the image from (UEFI 2.10, 24.3). */
#pragma once

#include "drivers/efi/file.h"

/*
 * Reads up to *bytes. The name is relative to the image's folder, unless it starts with a slash;
 * `path` gets what was asked for. EFI_NOT_FOUND if the server refuses it, or after any other boot.
 */
EFI_STATUS efi_tftp_read(const char *name, struct efi_path *path, void *data, size_t *bytes);
