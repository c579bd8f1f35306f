/*
 * The one log of a run. Lines collect in RAM, and each sink receives every byte once, in order.
 * Appending takes no lock and calls nothing else, so it is safe on any CPU and in any handler.
 */
#pragma once

#include <stdarg.h>

#include "arch/lib/base.h"
#include "arch/lib/error.h"

/* A longer line is cut, and ends in "...". */
#define LOG_LINE_BYTES 512

struct log_sink {
    const char *name;
    /* Takes whole lines that end in '\n'. A sink that fails is dropped, with a note. */
    enum error (*write)(struct log_sink *sink, const char *text, size_t bytes);
    bool draws_on_screen;

    /* The log's own. */
    size_t sent;
    struct log_sink *next;
};

/* Starts an empty log, with no sinks, in the buffer. Eight ninths of that hold text. */
void log_init(char *buffer, size_t bytes);

/* Appends one line. Anything that is not printable ASCII becomes '?'. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, for a line that reports a failure. syslog gives it a higher severity. */
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);

/* Whether log_error() wrote the line that starts at that offset. */
bool log_is_error(size_t offset);

/* Appends a diagnostic: "# " and the text. Unlike results, these are dropped when space is low. */
void log_note(const char *format, ...) PRINTF_LIKE(1, 2);
void log_vnote(const char *prefix, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* While notes are muted they are left out, as by a soak that would repeat them in every round. */
void log_mute_notes(bool muted);
bool log_notes_are_muted(void);

/* Whether some CPU is in the middle of appending or flushing, and must not be cut off there. */
bool log_is_busy(void);

/* The rest is for the boot CPU alone. A new sink starts from the log's first byte. */
void log_add_sink(struct log_sink *sink);
void log_remove_sink(struct log_sink *sink);

/* Hands new lines to the sinks, which may call firmware: never use it in a timed region. */
void log_flush(void);

/* Holds back the sinks that draw on a screen. They catch up at the first flush afterwards. */
void log_pause_screen(bool paused);
bool log_uses_screen(void);

/* How many more bytes the log takes before it starts to drop notes. */
size_t log_room(void);

/* The complete lines so far. */
const char *log_text(size_t *bytes);
