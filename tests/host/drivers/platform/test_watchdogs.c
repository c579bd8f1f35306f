/* Finding watchdogs in ACPI, and refreshing Arm's. Offsets are written out anew here. */
#include <string.h>

#include "arch/io.h"
#include "drivers/platform/acpi.h"
#include "tests/host/drivers/platform/parser_support.h"

#define CONTROL 0x1000027c0000
#define REFRESH 0x1000027d0000
#define PERIOD_TICKS 1000

static struct {
    uint8_t data[512];
    size_t bytes;
} table;

static void start_table(const char *signature)
{
    memset(&table, 0, sizeof(table));
    memcpy(table.data, signature, 4);
    table.bytes = 104;
    put_le(table.data + 92, 4, table.bytes);
}

static void add_timer(uint8_t type, uint16_t bytes, uint64_t control, uint32_t flags)
{
    uint8_t *timer = table.data + table.bytes;

    timer[0] = type;
    put_le(timer + 1, 2, bytes);
    put_le(timer + 4, 8, REFRESH);
    put_le(timer + 12, 8, control);
    put_le(timer + 24, 4, flags);
    table.bytes += bytes;
    table.data[88]++;
}

static struct platform *parse(void **state)
{
    put_le(table.data + 4, 4, table.bytes);
    assert_int_equal(acpi_parse_table(*state, table.data, table.bytes), OK);
    return *state;
}

static void check_damaged(const uint8_t *input, size_t bytes)
{
    struct platform platform = {0};
    enum error error = acpi_parse_table(&platform, input, bytes);

    assert_true(error == OK || !platform.sbsa_watchdog.control.value);
    assert_int_equal(platform.sbsa_watchdog.control.value % (4 * KIB), 0);
    platform_free(&platform);
}

CASE(only_a_whole_non_secure_watchdog_is_taken)
{
    start_table("GTDT");
    add_timer(0, 60, GIB, 0);
    add_timer(1, 28, GIB, 4);
    add_timer(1, 28, 0, 0);
    add_timer(1, 28, GIB + 4, 0);
    add_timer(1, 20, GIB, 0);
    add_timer(1, 28, CONTROL, 3);

    const struct platform *platform = parse(state);
    assert_int_equal(platform->sbsa_watchdog.control.value, CONTROL);
    assert_int_equal(platform->sbsa_watchdog.refresh.value, REFRESH);
    assert_null(platform->other_watchdog);
    for_seeded_mutations(table.data, table.bytes, check_damaged);
}

CASE(the_count_and_a_length_of_zero_each_end_the_list)
{
    start_table("GTDT");
    add_timer(1, 28, CONTROL, 0);
    table.data[88] = 0;
    assert_int_equal(parse(state)->sbsa_watchdog.control.value, 0);

    put_le(table.data + 88, 4, UINT32_MAX);
    table.data[105] = 0;
    assert_int_equal(parse(state)->sbsa_watchdog.control.value, 0);
    assert_int_equal(notes_with("GTDT breaks off at offset 0x68"), 1);
}

CASE(every_other_watchdog_is_reported)
{
    static const char *const signatures[] = {"WDAT", "WDDT", "WDRT", "GTDT"};

    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        start_table(signatures[i]);
        add_timer(1, 28, CONTROL, 0);
        add_timer(1, 28, GIB, 0);
        assert_string_equal(parse(state)->other_watchdog, signatures[i]);
    }
    platform_describe(*state);
    assert_int_equal(notes_with("watchdog: GTDT describes one that Plumb leaves alone"), 1);
}

static struct model {
    uint32_t status;
    uint64_t now;
    uint64_t compare;
    unsigned writes;
} model;

static uint64_t model_read(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    assert_true(io && !port && bytes == 4);
    if (address == CONTROL)
        return model.status;
    assert_true(address == CONTROL + 0x10 || address == CONTROL + 0x14);
    return (uint32_t)(model.compare >> (address & 4) * 8);
}

static void model_write(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                        uint64_t value)
{
    assert_true(io && !port && bytes == 4);
    model.writes++;
    if (address == CONTROL)
        model.status = (uint32_t)value;
    else if (address == REFRESH)
        model.compare = model.now + PERIOD_TICKS;
    else if (address == CONTROL + 0x10)
        model.compare = (model.compare & BITS(63, 32)) | value;
    else if (address == CONTROL + 0x14)
        model.compare = (uint32_t)model.compare | value << 32;
    else
        fail_msg("a write to 0x%llx", (unsigned long long)address);
    assert_true(model.compare > model.now);
}

static struct host_io io = {.read = model_read, .write = model_write};
static const struct sbsa_watchdog watchdog = {{CONTROL}, {REFRESH}};

CASE(a_refresh_lengthens_one_period_and_never_passes_through_the_past)
{
    host_io = &io;
    model = (struct model){.status = 1};
    for (model.now = BIT(32) - 9000; model.now < BIT(32) + 9000; model.now += 700) {
        sbsa_watchdog_refresh(&watchdog, 5000);
        assert_int_equal(model.compare, model.now + PERIOD_TICKS + 5000);
    }
    assert_true(sbsa_watchdog_is_running(&watchdog));
    sbsa_watchdog_stop(&watchdog);
    assert_int_equal(model.status, 0);
}

CASE(one_that_is_off_or_absent_gets_no_write)
{
    static const uint32_t statuses[] = {0, 6, UINT32_MAX};

    host_io = &io;
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        model = (struct model){.status = statuses[i], .compare = 1};
        sbsa_watchdog_refresh(&watchdog, 5000);
        sbsa_watchdog_stop(&watchdog);
        assert_int_equal(model.writes, 0);
    }
}

FIXTURE(.setup = parser_setup, .teardown = parser_teardown);
