/* A file as a log sink, flushed at each write so that a hang leaves everything before it. */
#pragma once

#include "drivers/console/log.h"

/*
 * Creates the file and returns its sink, whose name is the file's path. NULL for `path` picks a
 * new plumb-NNNN.log beside the image. Any other path is emptied first; it takes either slash,
 * and is relative to the image's folder, absolute on its volume, or starts with one of the shell's
 * mappings, such as FS1:. Returns NULL, having logged why, if there can be no file.
 */
struct log_sink *efi_log_file_open(const char *path);

/* Firmware's handle for the volume of the open file, or NULL. */
void *efi_log_file_volume(void);

/* Takes the sink out of the log and closes the file, if one is open. Needs boot services. */
void efi_log_file_close(void);
