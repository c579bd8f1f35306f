#include "drivers/console/ram_log.h"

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

    assert_int_equal(copy.sink.write(&copy.sink, ram.text, sizeof(ram.text) - 8), ERR_TOO_LARGE);
    ram.text[8] ^= 1;
    assert_int_equal(ram_log_check(&ram, &bytes), ERR_MALFORMED);
    ram.seal = UINT32_MAX;
    assert_int_equal(ram_log_check(&ram, &bytes), ERR_MALFORMED);
}
