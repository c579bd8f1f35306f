/* Firmware's text console as a log sink. Remove it from the log before leaving boot services. */
#pragma once

#include "drivers/console/log.h"

/* The sink, whose output starts on a fresh line, or NULL if firmware has no console. */
struct log_sink *efi_console_open(void);

/* Ends lines until the cursor is on the last row. In firmware's world. */
MUST_CHECK enum error efi_console_go_to_last_row(void);

/*
 * Keeps the console's text off its screens, or lets it on again. A serial line, or a file that the
 * shell redirects to, still gets it. False if no screen has a console of its own. In either world.
 */
bool efi_console_hide(bool hidden);
