#include "drivers/console/keys.h"

#include "arch/clock.h"
#include "arch/cpu.h"

#define ESCAPE '\x1b'
#define SEQUENCE_GAP_US 100000

/* Arrow keys and a terminal's own reports start with the same byte as Esc, and go on at once. */
static bool starts_sequence(const struct uart *uart)
{
    char next;

    POLL_SPINNING (deadline_in_us(SEQUENCE_GAP_US)) {
        if (uart_receive(uart, &next))
            return next == '[' || next == 'O';
    }
    return false;
}

const char *keys_stop_on_uart(const struct uart *uart)
{
    const char *key = NULL;
    char byte;

    for (unsigned i = 0; i < KEYS_PER_POLL && uart_receive(uart, &byte); i++) {
        if (byte == KEY_INTERRUPT)
            key = KEY_NAME_INTERRUPT;
        else if (byte == ESCAPE && !starts_sequence(uart))
            key = KEY_NAME_ESCAPE;
    }
    return key;
}
