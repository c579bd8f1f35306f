/* The monitor's console: keys in, and lines out a page at a time. */
#pragma once

#include "drivers/console/keys.h"

#define TERMINAL_PAGE_ROWS 23

struct terminal_link {
    key_reader *read_key;
    struct log_sink *console;
    void (*keep_alive)(void); /* is called often, while waiting for a key */
};

void terminal_open(struct terminal_link link);

/* Whether the console has failed, so that nobody can be asked anything. */
bool terminal_is_lost(void);

/* Waits for a key. The LF of a CR LF is none. KEY_NONE only once the console is lost. */
int terminal_read_key(void);

/*
 * For the end of a line: whether the console has lost keys since the last call. If so, it drops all
 * keys until they pause, because the gap may lie in any of the lines that were sent ahead.
 */
bool terminal_drop_damaged_input(void);

/* Writes to the console alone, and not to the log. */
void terminal_echo(const char *text);

/* Adds to the log what the console has shown already. */
void terminal_record(const char *prompt, const char *line);

/* Starts a command's output, which pauses after each page if `paged`. */
void terminal_begin_output(bool paged);

/* Pauses at the end of a page. False if the operator wants no more of this command's output. */
bool terminal_has_room(void);

/* Whether the operator has asked for no more of it. */
bool terminal_has_quit(void);

/* Prints a line through the log, if there is room. */
void terminal_print(const char *format, ...) PRINTF_LIKE(1, 2);

/* As keys_stop(). It keeps other keys for the next line, until a stop key cancels them too. */
const char *terminal_stop_key(void);

/* Whether any key has come. It takes a lone one, and leaves a line that was sent ahead whole. */
bool terminal_take_key(void);
