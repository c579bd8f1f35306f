#include "drivers/console/ram_log.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/host/expect.h"

/* What the CPU has written, and what of that has left its caches. */
static struct ram_log_area cached, ram;
static struct ram_log copy;

/* A reset may come after any flush. */
static void flush(vaddr_t start, uint64_t bytes)
{
    size_t kept;

    memcpy((char *)&ram + (start.value - (uintptr_t)&cached), vaddr_pointer(start), bytes);
    assert_true(!ram_log_is_marked(&ram) || ram_log_check(&ram, &kept) == OK);
}

CASE(what_was_written_survives_and_damage_shows)
{
    size_t bytes;

    ram_log_start(&copy, &cached, flush);
    assert_int_equal(copy.sink.write(&copy.sink, "1234", 4), OK);
    assert_int_equal(copy.sink.write(&copy.sink, "56789", 5), OK);
    assert_true(ram_log_is_marked(&ram));
    assert_int_equal(ram_log_check(&ram, &bytes), OK);
    assert_int_equal(bytes, 9);
    /* CRC-32's own check value. */
    assert_int_equal(ram.seal >> 32, 0xcbf43926);

    ram.text[8] ^= 1;
    assert_int_equal(ram_log_check(&ram, &bytes), ERR_MALFORMED);
    ram.seal = UINT32_MAX;
    assert_int_equal(ram_log_check(&ram, &bytes), ERR_MALFORMED);
}

CASE(a_long_log_keeps_its_start_and_its_end_and_says_what_is_missing)
{
    static char text[5 * RAM_LOG_BYTES / 2 + 1];
    const size_t total = sizeof(text) - 1;
    size_t bytes;
    char *tail;

    for (size_t at = 0; at < total; at += 10)
        snprintf(text + at, 11, "%09zu\n", at % 1000000000);
    ram.magic = 0;
    ram_log_start(&copy, &cached, flush);
    assert_int_equal(copy.sink.write(&copy.sink, text, total), OK);
    assert_int_equal(ram_log_check(&ram, &bytes), OK);

    const char *gap = memchr(ram.text, '#', bytes);
    size_t head = (size_t)(gap - ram.text);

    assert_memory_equal(gap - 1, "\n# PLUMB GAP bytes=", 19);
    assert_int_equal(memcmp(ram.text, text, head), 0);

    size_t resumes = head + strtoul(gap + 18, &tail, 10);

    assert_int_equal(ram.text + bytes - ++tail, total - resumes);
    assert_int_equal(memcmp(tail, text + resumes, total - resumes), 0);
    assert_true(resumes % 10 == 0 && total - resumes > 100 * KIB);
}
