#include "drivers/console/log.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* Notes may fill this many eighths of the buffer, which keeps room for results and the verdict. */
#define NOTE_EIGHTHS 7

/*
 * A writer reserves its bytes, fills them, and stores the first one last. The buffer starts as
 * zeros, so a reader that finds a line's first byte has the whole line.
 */
static struct {
    char *text;
    size_t capacity;
    _Atomic uint8_t *errors; /* a bit for each byte of text, set where an error's line starts */
    _Atomic size_t reserved;
    size_t complete;
    atomic_uint busy;
    atomic_flag overflow_reported;
    struct log_sink *sinks;
    bool screen_paused;
} store;

void log_init(char *buffer, size_t bytes)
{
    memset(buffer, 0, bytes);
    store.text = buffer;
    store.capacity = bytes / 9 * 8;
    store.errors = (_Atomic uint8_t *)buffer + store.capacity;
    store.complete = 0;
    store.sinks = NULL;
    store.screen_paused = false;
    atomic_store(&store.reserved, 0);
    atomic_flag_clear(&store.overflow_reported);
}

static bool place(const char *line, size_t bytes, size_t limit, bool is_error)
{
    size_t start = atomic_load_explicit(&store.reserved, memory_order_relaxed);
    do {
        if (start + bytes > limit)
            return false;
    } while (!atomic_compare_exchange_weak(&store.reserved, &start, start + bytes));

    if (is_error)
        store.errors[start / 8] |= BIT(start % 8);
    memcpy(store.text + start + 1, line + 1, bytes - 1);
    /* Orders the line's other bytes before its first; pairs with the load in log_text(). */
    __atomic_store_n(store.text + start, line[0], __ATOMIC_RELEASE);
    return true;
}

static bool append(const char *line, size_t bytes, size_t limit, bool is_error)
{
    store.busy++;
    bool placed = place(line, bytes, limit, is_error);
    store.busy--;
    return placed;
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
    return store.errors[offset / 8] & BIT(offset % 8);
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

    if (!append(line, bytes, store.capacity / 8 * NOTE_EIGHTHS, false) &&
        !atomic_flag_test_and_set(&store.overflow_reported))
        log_line("# the log is nearly full: only results follow");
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
    size_t limit = store.capacity / 8 * NOTE_EIGHTHS;

    return limit - min_u64(store.reserved, limit);
}

const char *log_text(size_t *bytes)
{
    while (store.complete < store.capacity &&
           __atomic_load_n(store.text + store.complete, __ATOMIC_ACQUIRE)) {
        /* Byte by byte: a wider read would touch the next line, which may be half written. */
        while (store.text[store.complete] != '\n')
            store.complete++;
        store.complete++;
    }
    *bytes = store.complete;
    return store.text;
}

void log_add_sink(struct log_sink *sink)
{
    sink->sent = 0;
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

void log_pause_screen(bool paused)
{
    store.screen_paused = paused;
}

bool log_uses_screen(void)
{
    const struct log_sink *sink = store.sinks;

    while (sink && !sink->draws_on_screen)
        sink = sink->next;
    return sink != NULL;
}

void log_flush(void)
{
    struct log_sink *sink = store.sinks;

    store.busy++;
    while (sink) {
        size_t bytes;
        const char *text = log_text(&bytes);
        size_t start = sink->sent;

        if (sink->draws_on_screen && store.screen_paused)
            bytes = start;
        sink->sent = bytes;
        enum error error = start < bytes ? sink->write(sink, text + start, bytes - start) : OK;
        if (error == OK) {
            sink = sink->next;
            continue;
        }
        log_remove_sink(sink);
        log_note("output to %s stops here: %s", sink->name, error_text(error));
        /* The sinks already served must get that note too. */
        sink = store.sinks;
    }
    store.busy--;
}
