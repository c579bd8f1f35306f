/*
 * The one log of a run. Lines collect in a ring, and each sink receives every byte once, in order.
 * The ring reuses the oldest lines that the sinks have taken. Offsets count from the log's first
 * byte, and never wrap. Appending takes no lock, so it is safe on any CPU and in any handler.
 */
#pragma once

#include <stdarg.h>

#include "arch/lib/base.h"
#include "arch/lib/error.h"

/* A longer line is cut, and ends in "...". */
#define LOG_LINE_BYTES 512
#define LOG_GAP_BYTES 48

struct log_sink {
    const char *name;
    /* Takes whole lines that end in '\n'. A sink that fails is dropped, with a note. */
    enum error (*write)(struct log_sink *sink, const char *text, size_t bytes);
    bool draws_on_screen;
    /* Set by a sink that reads the ring later: how much of what it has taken it still needs. */
    size_t backlog;

    /* The log's own. */
    size_t sent;
    struct log_sink *next;
};

/* Starts an empty log, with no sinks, in the buffer. About eight ninths of that hold text. */
void log_init(char *buffer, size_t bytes);

/* Appends one line. Anything that is not printable ASCII becomes '?'. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, for a line that reports a failure. syslog gives it a higher severity. */
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);

/* Whether log_error() wrote the line that starts at that offset. */
bool log_is_error(size_t offset);

/* Appends a diagnostic: "# " and the text. These leave some room for results. */
void log_note(const char *format, ...) PRINTF_LIKE(1, 2);
void log_vnote(const char *prefix, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* While notes are muted they are left out, as by a soak that would repeat them in every round. */
void log_mute_notes(bool muted);
bool log_notes_are_muted(void);

/* Whether some CPU is in the middle of appending or flushing, and must not be cut off there. */
bool log_is_busy(void);

/*
 * A writer calls `relieve` whenever the ring is short of room, on any CPU and in any handler. Where
 * it is safe to, that makes room or waits for it. Lines that still do not fit become a line
 * "# PLUMB GAP lines=N". It may be NULL.
 */
void log_set_relief(void (*relieve)(void));
bool log_is_short(void);
bool log_is_flushing(void);

/* Writes the line that stands for a missing part of the log, and gives its length. */
size_t log_format_gap(char line[LOG_GAP_BYTES], size_t lost_bytes);

/* The rest is for the boot CPU alone. A new sink starts from the oldest line. */
void log_add_sink(struct log_sink *sink);
void log_remove_sink(struct log_sink *sink);

/* The sink does not get the lines that it has not yet taken. */
void log_skip(struct log_sink *sink);

/* Hands new lines to the sinks, which may call firmware: never use it in a timed region. */
void log_flush(void);

/* Drops old lines, and flushes only if that is not enough. */
void log_make_room(void);

/* Holds back the sinks that draw on a screen. They catch up at the first flush afterwards. */
void log_pause_screen(bool paused);
bool log_screen_is_paused(void);
bool log_uses_screen(void);

/* How many more bytes the log takes before it starts to drop its oldest lines. */
size_t log_room(void);

/* The ring holds the whole lines between these offsets. */
size_t log_start(void);
size_t log_end(void);

/* Where the next flush will move the start to, unless a sink's backlog holds it. */
size_t log_next_start(void);

/*
 * The first piece of the text between two offsets that the ring holds. It stops at `end` or after a
 * line, and lasts until the next flush.
 */
const char *log_read(size_t offset, size_t end, size_t *bytes);
