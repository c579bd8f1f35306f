#include "boot/monitor/terminal.h"

#include <string.h>

#include "arch/clock.h"
#include "arch/cpu.h"

#define WAIT_US 100000
#define QUIET_US 500000
#define DROP_LIMIT_US 60000000
#define KEPT_KEYS 256
#define MORE "-- more: Space, Enter or q --"
#define MORE_ERASED "\r                             \r"

static struct terminal {
    struct terminal_link link;
    int previous_key;
    bool has_lost_keys;
    /* Keys that were typed ahead, for the next line. */
    int kept[KEPT_KEYS];
    size_t first_kept, kept_count;
    bool is_paged, has_quit;
    unsigned rows_left;
} terminal;

void terminal_open(struct terminal_link link)
{
    terminal = (struct terminal){.link = link};
}

bool terminal_is_lost(void)
{
    return !terminal.link.console;
}

static int fetch_key(uint64_t wait_us)
{
    int key = terminal.link.read_key(wait_us);
    bool ends_crlf = key == '\n' && terminal.previous_key == '\r';

    terminal.link.keep_alive();
    terminal.has_lost_keys |= key == KEY_LOST;
    if (key != KEY_NONE)
        terminal.previous_key = key;
    return ends_crlf || key == KEY_LOST ? KEY_NONE : key;
}

static void keep_key(int key)
{
    terminal.kept[(terminal.first_kept + terminal.kept_count++) % KEPT_KEYS] = key;
}

int terminal_read_key(void)
{
    int key = KEY_NONE;

    if (terminal.kept_count) {
        terminal.kept_count--;
        return terminal.kept[terminal.first_kept++ % KEPT_KEYS];
    }
    while (key == KEY_NONE && !terminal_is_lost())
        key = fetch_key(WAIT_US);
    return key;
}

bool terminal_drop_damaged_input(void)
{
    if (!terminal.has_lost_keys)
        return false;
    terminal.kept_count = 0;
    POLL_SPINNING (deadline_in_us(DROP_LIMIT_US)) {
        terminal.link.keep_alive();
        if (terminal.link.read_key(QUIET_US) == KEY_NONE) {
            terminal.has_lost_keys = false;
            break;
        }
    }
    return true;
}

void terminal_echo(const char *text)
{
    struct log_sink *console = terminal.link.console;

    log_flush();

    enum error error = console ? console->write(console, text, strlen(text)) : OK;
    if (error != OK) {
        terminal.link.console = NULL;
        log_note("%s failed: %s", console->name, error_text(error));
    }
}

void terminal_record(const char *prompt, const char *line)
{
    log_flush();
    log_line("%s%s", prompt, line);
    if (terminal.link.console)
        log_skip(terminal.link.console);
    /* An access that hangs the machine must leave a record of itself. */
    log_flush();
}

void terminal_begin_output(bool paged)
{
    terminal.is_paged = paged;
    terminal.has_quit = false;
    terminal.rows_left = TERMINAL_PAGE_ROWS;
}

/* Any other key is the start of the next command, so a script that types ahead loses nothing. */
static void ask_for_more(void)
{
    terminal_echo(MORE);

    int key = terminal_read_key();
    terminal_echo(MORE_ERASED);
    terminal.rows_left = key == ' ' ? TERMINAL_PAGE_ROWS : 1;
    terminal.has_quit = key == 'q' || keys_stop_name(key);
    if (key != ' ' && key != '\r' && key != '\n' && !terminal.has_quit)
        keep_key(key);
}

bool terminal_has_room(void)
{
    if (!terminal.has_quit && !terminal.rows_left) {
        terminal.rows_left = TERMINAL_PAGE_ROWS;
        terminal.has_quit = terminal_stop_key() != NULL;
        if (terminal.is_paged && !terminal.has_quit && !terminal.kept_count)
            ask_for_more();
    }
    return !terminal.has_quit;
}

bool terminal_has_quit(void)
{
    return terminal.has_quit;
}

void terminal_print(const char *format, ...)
{
    struct message line = {0};
    va_list arguments;

    if (!terminal_has_room())
        return;
    va_start(arguments, format);
    message_vadd(&line, format, arguments);
    va_end(arguments);
    log_line("%s", line.text);
    log_flush();
    terminal.rows_left--;
}

const char *terminal_stop_key(void)
{
    int key;

    /* Once it is full, keys wait in the console. */
    while (terminal.kept_count < KEPT_KEYS && (key = fetch_key(0)) != KEY_NONE) {
        if (keys_stop_name(key)) {
            terminal.kept_count = 0;
            return keys_stop_name(key);
        }
        keep_key(key);
    }
    return NULL;
}

bool terminal_take_key(void)
{
    if (terminal_stop_key())
        return true;
    if (terminal.kept_count != 1)
        return terminal.kept_count > 0;
    terminal.kept_count = 0;
    return true;
}
