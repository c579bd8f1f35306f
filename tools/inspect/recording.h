/*
 * Feeds a recorded machine to the image's parsers. On failure each of these has said why on
 * standard error. The snapshot starts zeroed and needs platform_free() either way.
 */
#pragma once

#include "drivers/platform/platform.h"

#define RECORDING_MAX_FUNCTIONS 65536

/* A folder of binary tables, one binary table, or acpidump's text, which may be in a folder. */
enum error recording_read_acpi(struct platform *platform, const char *path);
enum error recording_read_dtb(struct platform *platform, const char *path);
enum error recording_read_pci(struct platform *platform, const char *path);
enum error recording_read_memmap(struct platform *platform, const char *path);
