/* The sinks that firmware provides: its console and the log file. */
#pragma once

#include "boot/options/options.h"

/* Adds firmware's console to the log's sinks, unless it is there already. */
void output_use_firmware_console(void);

/* That sink, or NULL. */
struct log_sink *output_console(void);

/* Having no file under the default name costs a note. ERR_INVALID if --out cannot be obeyed. */
MUST_CHECK enum error output_open_log_file(const struct options *options, struct message *problem);

/* NULL if no file was opened. */
const char *output_log_path(void);

/* Delivers the log so far, and closes the file. */
void output_close(void);

/* The same, and stops using firmware's console. */
void output_leave_firmware(void);
