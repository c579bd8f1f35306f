/* A file as a log sink, flushed at each write so that a hang leaves everything before it. */
#pragma once

#include "arch/lib/message.h"
#include "drivers/console/log.h"

/*
 * Creates the file and returns its sink, whose name is the file's path. NULL for `path` picks a
 * new plumb-NNNN.log beside the image; other paths are as for efi_path_resolve(). No file is ever
 * lost: an older log at that path is renamed, and any other file is left alone. Returns NULL, and
 * says why, if there can be no file.
 */
struct log_sink *efi_log_file_open(const char *path, struct message *why);

/* Firmware's handle for the volume of the open file, or NULL. */
void *efi_log_file_volume(void);

/* Takes the sink out of the log and closes the file, if one is open. Needs boot services. */
void efi_log_file_close(void);
