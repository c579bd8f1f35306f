#include "drivers/console/keys.h"

#include <string.h>

#include "arch/clock.h"
#include "arch/cpu.h"

#define SEQUENCE_GAP_US 100000
#define MAX_SEQUENCE_BYTES 16

/* So that a device which never runs dry cannot hold the run up. */
#define KEYS_PER_POLL 64

static char next_in_sequence(struct uart *uart)
{
    char next;

    POLL_SPINNING (deadline_in_us(SEQUENCE_GAP_US)) {
        if (uart_receive(uart, &next))
            return next;
    }
    return '\0';
}

/* ECMA-48, 5.4: parameters, then a final byte. A key ends in a letter, or is a number and a '~'. */
static int read_sequence(struct uart *uart)
{
    static const char letters[] = "ABCDHF";
    static const int numbered[] = {KEY_OTHER, KEY_HOME,  KEY_OTHER, KEY_DELETE, KEY_END,
                                   KEY_OTHER, KEY_OTHER, KEY_HOME,  KEY_END};
    char first = next_in_sequence(uart), last = first;
    unsigned bytes = 1;

    for (; last >= ' ' && last < '@' && bytes < MAX_SEQUENCE_BYTES; bytes++)
        last = next_in_sequence(uart);
    if (last == '~' && bytes == 2 && first >= '0' && first < '0' + (int)COUNT_OF(numbered))
        return numbered[first - '0'];
    return last && strchr(letters, last) ? KEY_UP + (int)(strchr(letters, last) - letters)
                                         : KEY_OTHER;
}

static int read_key(struct uart *uart, uint64_t wait_us)
{
    char byte;
    bool has_byte = uart_receive(uart, &byte);

    if (!has_byte && wait_us) {
        POLL (deadline_in_us(wait_us)) {
            has_byte = uart_receive(uart, &byte);
            if (has_byte)
                break;
        }
    }
    if (!has_byte)
        return KEY_NONE;
    if (byte != KEY_ESCAPE)
        return byte ? (uint8_t)byte : KEY_OTHER;

    /* Arrow keys and a terminal's own reports start with the same byte, and go on at once. */
    char next = next_in_sequence(uart);
    return next == '[' || next == 'O' ? read_sequence(uart) : KEY_ESCAPE;
}

int keys_read_uart(struct uart *uart, uint64_t wait_us)
{
    int key = uart->held_key ? uart->held_key : read_key(uart, wait_us);
    bool has_lost = uart->has_lost_input;

    /* The loss is told first, since the key that came with it may end a line. */
    uart->held_key = has_lost ? key : KEY_NONE;
    uart->has_lost_input = false;
    return has_lost ? KEY_LOST : key;
}

const char *keys_stop_name(int key)
{
    return key == KEY_ESCAPE ? "Esc" : key == KEY_INTERRUPT ? "Ctrl-C" : NULL;
}

const char *keys_stop(key_reader *read)
{
    const char *name = NULL;
    int key;

    for (unsigned i = 0; i < KEYS_PER_POLL && (key = read(0)) != KEY_NONE; i++)
        name = name ? name : keys_stop_name(key);
    return name;
}
