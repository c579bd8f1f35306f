/* Where the log goes in each mode, and the step from one mode to the other. */
#pragma once

#include "boot/options/options.h"
#include "drivers/platform/platform.h"

/* Adds firmware's console to the log's sinks, once, if there still is one. */
void output_use_firmware_console(void);

void output_open_log_file(const struct options *options);

/* NULL if no file was opened. */
const char *output_log_path(void);

/*
 * Leaves boot services. The UART then gets the log from its first line, so firmware's console,
 * which is often the same wire, must not have had any of it.
 */
MUST_CHECK enum error output_take_over(const struct console_choice *choice,
                                       const struct platform *platform);

/* Inside Plumb's world: drops a UART that faults, so that the run still reaches its --finish. */
void output_check_uart(void);

/* Delivers the rest of the log, to the last byte, and closes the file. */
void output_close(void);
