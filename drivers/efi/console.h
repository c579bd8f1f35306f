/* Firmware's text console as a log sink. Remove it from the log before leaving boot services. */
#pragma once

#include "drivers/console/log.h"

/* The sink, whose output starts on a fresh line, or NULL if firmware has no console. */
struct log_sink *efi_console_open(void);
