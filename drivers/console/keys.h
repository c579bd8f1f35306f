/* The keys that stop a run. */
#pragma once

#include "drivers/console/uart.h"

#define KEY_NAME_ESCAPE "Esc"
#define KEY_NAME_INTERRUPT "Ctrl-C"
#define KEY_INTERRUPT '\x03'
/* So that a device which never runs dry cannot hold the run up. */
#define KEYS_PER_POLL 64

/* Reads what has been typed. Returns the name of a key that asks to stop, or NULL. */
const char *keys_stop_on_uart(const struct uart *uart);
