#include "drivers/console/log.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define GAP "# PLUMB GAP "

/* In 32nds of the ring. Notes leave the last one free, for results and the verdict. */
#define NOTE_SHARE 31
#define SHORT_SHARE 30
/* Once it holds the first of these, it drops old lines until it holds the second. */
#define TRIM_FROM_SHARE 28
#define TRIM_TO_SHARE 26

/*
 * A writer reserves its bytes, fills them, and stores the first one last. Free space is zeros, so a
 * reader that finds a line's first byte has the whole line. A line that crosses the ring's end is
 * whole there too, in a margin, and its tail is repeated at the ring's start.
 */
static struct {
    char *text;
    size_t capacity;
    _Atomic uint8_t *errors; /* a bit for each byte of text, set where an error's line starts */
    _Atomic size_t start;
    size_t complete;
    _Atomic size_t reserved;
    _Atomic size_t lost_lines;
    atomic_uint busy;
    atomic_bool flushing;
    void (*_Atomic relieve)(void);
    struct log_sink *sinks;
    bool screen_paused;
} store;

void log_init(char *buffer, size_t bytes)
{
    memset(buffer, 0, bytes);
    memset(&store, 0, sizeof(store));
    store.text = buffer;
    store.capacity = (bytes - LOG_LINE_BYTES) / 9 * 8;
    store.errors = (_Atomic uint8_t *)buffer + store.capacity + LOG_LINE_BYTES;
}

static size_t share(size_t thirty_seconds)
{
    return store.capacity * thirty_seconds / 32;
}

static bool place(const char *line, size_t bytes, size_t limit, bool is_error)
{
    size_t offset = store.reserved;
    do {
        /* This load orders the stores below after the zeroing; pairs with trim(). */
        if (offset + bytes > store.start + limit)
            return false;
    } while (!atomic_compare_exchange_weak(&store.reserved, &offset, offset + bytes));

    size_t at = offset % store.capacity;
    size_t before_end = store.capacity - at;

    if (is_error)
        store.errors[at / 8] |= BIT(at % 8);
    else
        store.errors[at / 8] &= ~BIT(at % 8);
    memcpy(store.text + at + 1, line + 1, bytes - 1);
    if (bytes > before_end)
        memcpy(store.text, line + before_end, bytes - before_end);
    /* Orders the line's other bytes before its first; pairs with the load in log_end(). */
    __atomic_store_n(store.text + at, line[0], __ATOMIC_RELEASE);
    return true;
}

static void append(const char *line, size_t bytes, size_t limit, bool is_error)
{
    void (*relieve)(void) = store.relieve;

    if (relieve && log_is_short())
        relieve();
    store.busy++;
    if (!place(line, bytes, limit, is_error))
        store.lost_lines++;
    store.busy--;
}

void log_set_relief(void (*relieve)(void))
{
    store.relieve = relieve;
}

bool log_is_short(void)
{
    return store.reserved > store.start + share(SHORT_SHARE);
}

bool log_is_flushing(void)
{
    return store.flushing;
}

bool log_is_busy(void)
{
    return store.busy != 0;
}

/* Returns the line's length, newline included. */
static PRINTF_LIKE(4, 0) size_t compose(char *line, const char *marker, const char *prefix,
                                        const char *format, va_list arguments)
{
    static const char cut[] = "...";

    snprintf(line, LOG_LINE_BYTES, "%s%s", marker, prefix);
    size_t length = strlen(line);
    int wanted = vsnprintf(line + length, LOG_LINE_BYTES - length, format, arguments);
    length += wanted > 0 ? (size_t)wanted : 0;
    if (length >= LOG_LINE_BYTES) {
        length = LOG_LINE_BYTES - 1;
        memcpy(line + LOG_LINE_BYTES - sizeof(cut), cut, sizeof(cut));
    }
    for (size_t i = 0; i < length; i++) {
        if (line[i] < ' ' || line[i] > '~')
            line[i] = '?';
    }
    line[length] = '\n';
    return length + 1;
}

void log_line(const char *format, ...)
{
    char line[LOG_LINE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    size_t bytes = compose(line, "", "", format, arguments);
    va_end(arguments);
    append(line, bytes, store.capacity, false);
}

void log_error(const char *format, ...)
{
    char line[LOG_LINE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    size_t bytes = compose(line, "", "", format, arguments);
    va_end(arguments);
    append(line, bytes, store.capacity, true);
}

bool log_is_error(size_t offset)
{
    size_t at = offset % store.capacity;

    return store.errors[at / 8] & BIT(at % 8);
}

static atomic_bool notes_muted;

void log_mute_notes(bool muted)
{
    notes_muted = muted;
}

bool log_notes_are_muted(void)
{
    return notes_muted;
}

void log_vnote(const char *prefix, const char *format, va_list arguments)
{
    if (notes_muted)
        return;

    char line[LOG_LINE_BYTES];
    size_t bytes = compose(line, "# ", prefix, format, arguments);

    append(line, bytes, share(NOTE_SHARE), false);
}

void log_note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    log_vnote("", format, arguments);
    va_end(arguments);
}

size_t log_room(void)
{
    return share(TRIM_FROM_SHARE) - min_u64(store.reserved, share(TRIM_FROM_SHARE));
}

size_t log_start(void)
{
    return store.start;
}

size_t log_end(void)
{
    while (store.complete < store.start + store.capacity) {
        const char *next = store.text + store.complete % store.capacity;

        if (!__atomic_load_n(next, __ATOMIC_ACQUIRE))
            break;
        /* Byte by byte: a wider read would touch the next line, which may be half written. */
        do
            store.complete++;
        while (*next++ != '\n');
    }
    return store.complete;
}

const char *log_read(size_t offset, size_t end, size_t *bytes)
{
    size_t at = offset % store.capacity;
    const char *text = store.text + at;

    *bytes = min_u64(end - offset, store.capacity - at);
    while (*bytes < end - offset && text[*bytes - 1] != '\n')
        ++*bytes;
    return text;
}

size_t log_next_start(void)
{
    size_t end = log_end();

    return end > store.start + share(TRIM_FROM_SHARE) ? end - share(TRIM_TO_SHARE) : store.start;
}

void log_add_sink(struct log_sink *sink)
{
    sink->sent = sink->backlog = 0;
    sink->next = store.sinks;
    store.sinks = sink;
}

void log_remove_sink(struct log_sink *sink)
{
    for (struct log_sink **link = &store.sinks; *link; link = &(*link)->next) {
        if (*link == sink) {
            *link = sink->next;
            return;
        }
    }
}

void log_skip(struct log_sink *sink)
{
    sink->sent = log_end();
}

void log_pause_screen(bool paused)
{
    store.screen_paused = paused;
}

bool log_screen_is_paused(void)
{
    return store.screen_paused;
}

bool log_uses_screen(void)
{
    const struct log_sink *sink = store.sinks;

    while (sink && !sink->draws_on_screen)
        sink = sink->next;
    return sink != NULL;
}

static bool is_paused(const struct log_sink *sink)
{
    return sink->draws_on_screen && store.screen_paused;
}

/* Drops the oldest lines, as far as no sink needs them. A paused screen must not stop the rest. */
static void trim(void)
{
    size_t start = store.start;
    size_t next = log_next_start();

    for (const struct log_sink *sink = store.sinks; sink; sink = sink->next) {
        if (!is_paused(sink))
            next = min_u64(next, sink->sent - min_u64(sink->backlog, sink->sent));
    }
    while (next > start && store.text[(next - 1) % store.capacity] != '\n')
        next--;
    if (next <= start)
        return;

    size_t at = start % store.capacity;
    size_t before_end = min_u64(next - start, store.capacity - at);

    memset(store.text + at, 0, before_end);
    memset(store.text, 0, next - start - before_end);
    /* Orders the zeroing before any new line there; pairs with the load in place(). */
    store.start = next;
}

static enum error catch_up(struct log_sink *sink)
{
    size_t end = log_end();

    if (sink->sent < store.start) {
        char gap[LOG_GAP_BYTES];
        size_t bytes = log_format_gap(gap, store.start - sink->sent);

        sink->sent = store.start;
        TRY(sink->write(sink, gap, bytes));
    }
    while (sink->sent < end) {
        size_t bytes;
        const char *text = log_read(sink->sent, end, &bytes);

        sink->sent += bytes;
        TRY(sink->write(sink, text, bytes));
    }
    return OK;
}

static void write_sinks(void)
{
    struct log_sink *sink = store.sinks;

    while (sink) {
        enum error error = is_paused(sink) ? OK : catch_up(sink);

        if (error == OK) {
            sink = sink->next;
            continue;
        }
        log_remove_sink(sink);
        log_line("# output to %s stops here: %s", sink->name, error_text(error));
        /* The sinks already served must get that note too. */
        sink = store.sinks;
    }
}

size_t log_format_gap(char line[LOG_GAP_BYTES], size_t lost_bytes)
{
    return (size_t)snprintf(line, LOG_GAP_BYTES, GAP "bytes=%zu\n", lost_bytes);
}

void log_flush(void)
{
    store.busy++;
    store.flushing = true;
    write_sinks();
    trim();

    size_t lost_lines = atomic_exchange(&store.lost_lines, 0);
    if (lost_lines) {
        log_error(GAP "lines=%zu", lost_lines);
        write_sinks();
    }
    store.flushing = false;
    store.busy--;
}

void log_make_room(void)
{
    if (store.flushing)
        return;
    store.busy++;
    trim();
    store.busy--;
    if (log_is_short())
        log_flush();
}
