/* Keys, as either console gives them: an ASCII code, or one of these. */
#pragma once

#include "drivers/console/uart.h"

#define KEY_CONTROL(letter) ((letter) - '@')

enum {
    KEY_NONE = 0,
    KEY_INTERRUPT = KEY_CONTROL('C'),
    KEY_ESCAPE = 0x1b,
    KEY_RUBOUT = 0x7f,
    KEY_UP = 0x100,
    KEY_DOWN,
    KEY_RIGHT,
    KEY_LEFT,
    KEY_HOME,
    KEY_END,
    KEY_DELETE,
    KEY_OTHER,
    KEY_LOST, /* no key: the console has lost some, before or after those that it still holds */
};

/* Returns the next key, or KEY_NONE if there is none within that time. */
typedef int key_reader(uint64_t wait_us);

/* Decodes a terminal's escape sequences. Inside Plumb's world, unless it is not to wait. */
int keys_read_uart(struct uart *uart, uint64_t wait_us);

/* "Esc" or "Ctrl-C" for the keys that ask to stop, and otherwise NULL. */
const char *keys_stop_name(int key);

/* Reads all that has been typed, and gives that name if any key has one. */
const char *keys_stop(key_reader *read);
