#include "drivers/console/log.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tests/host/expect.h"

#define WRITERS 4
#define LINES 20000
#define LINE_FORMAT "%u %u %.*s"
#define LINE_ARGUMENTS(writer, number) \
    writer, number, (int)((number) % 27), "abcdefghijklmnopqrstuvwxyz"

/* The lines go round it some forty times. */
static char buffer[48 * KIB];
static atomic_uint finished_writers;
static unsigned next_number[WRITERS];

static void *write_lines(void *argument)
{
    unsigned writer = *(const unsigned *)argument;

    for (unsigned number = 0; number < LINES; number++)
        log_line(LINE_FORMAT, LINE_ARGUMENTS(writer, number));
    finished_writers++;
    return NULL;
}

static enum error check_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    (void)sink;
    while (bytes) {
        unsigned writer = (unsigned)(text[0] - '0');
        char expected[64];

        assert_in_range(writer, 0, WRITERS - 1);
        unsigned number = next_number[writer]++;
        size_t length = (size_t)snprintf(expected, sizeof(expected), LINE_FORMAT "\n",
                                         LINE_ARGUMENTS(writer, number));
        assert_true(length <= bytes);
        assert_int_equal(memcmp(text, expected, length), 0);
        text += length;
        bytes -= length;
    }
    return OK;
}

static void await_room(void)
{
    while (log_is_short())
        sched_yield();
}

CASE(a_sink_sees_whole_lines_in_each_writers_order)
{
    static struct log_sink sink = {.name = "the checker", .write = check_lines};
    static unsigned writers[WRITERS];
    pthread_t threads[WRITERS];

    log_init(buffer, sizeof(buffer));
    log_add_sink(&sink);
    log_set_relief(await_room);
    for (unsigned i = 0; i < WRITERS; i++) {
        writers[i] = i;
        assert_int_equal(pthread_create(&threads[i], NULL, write_lines, &writers[i]), 0);
    }
    while (finished_writers < WRITERS) {
        log_flush();
        sched_yield();
    }
    for (unsigned i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    log_flush();
    for (unsigned i = 0; i < WRITERS; i++)
        assert_int_equal(next_number[i], LINES);
}
