/* Choosing the counter's rate, and converting time. The test stands in for every clock. */
#include "arch/clock.h"
#include "tests/host/expect.h"

#define MHZ UINT64_C(1000000)
#define CALL_TICKS 5000

static struct clocks {
    uint64_t stated_hz, stall_hz, timer_hz, pit_hz;
    unsigned disturbed; /* so many long stalls take twice their time */
    enum error result;
    bool timer_is_noise;
} clocks;
static uint64_t now;

uint64_t clock_ticks(void)
{
    return now;
}

uint64_t clock_stated_hz(void)
{
    return clocks.stated_hz;
}

uint64_t clock_hz_by_acpi_timer(void)
{
    if (clocks.timer_is_noise)
        clocks.timer_hz *= 2;
    return clocks.timer_hz;
}

uint64_t clock_hz_by_pit(void)
{
    return clocks.pit_hz;
}

static enum error stall(uint64_t microseconds)
{
    if (microseconds > 1000 && clocks.disturbed) {
        clocks.disturbed--;
        microseconds *= 2;
    }
    now += CALL_TICKS + microseconds * clocks.stall_hz / MHZ;
    return clocks.result;
}

static void expect_rate(struct clocks given, uint64_t hz, const char *source)
{
    clocks = given;
    assert_int_equal(clock_init(stall), OK);
    assert_int_equal(clock_hz(), hz);

    struct message text = clock_source();
    assert_string_equal(text.text, source);
}

CASE(without_a_stated_rate_the_shortest_stall_counts)
{
    expect_rate((struct clocks){.stall_hz = 3000 * MHZ, .timer_hz = 2999 * MHZ, .disturbed = 15},
                3000 * MHZ, "timed by firmware's stall; stall 3000000 kHz; ACPI timer 2999000 kHz");
}

CASE(a_stated_rate_counts_if_either_clock_agrees)
{
    expect_rate((struct clocks){.stated_hz = 100 * MHZ, .stall_hz = 110 * MHZ, .disturbed = 32},
                100 * MHZ, "as the CPU states; CPU 100000 kHz; stall 110000 kHz");
    expect_rate(
        (struct clocks){.stated_hz = 100 * MHZ, .stall_hz = 200 * MHZ, .timer_hz = 99 * MHZ},
        100 * MHZ, "as the CPU states; CPU 100000 kHz; stall 200000 kHz; ACPI timer 99000 kHz");
}

CASE(a_misstated_rate_gives_way)
{
    expect_rate((struct clocks){.stated_hz = 24 * MHZ, .stall_hz = 50 * MHZ}, 50 * MHZ,
                "timed by firmware's stall; CPU 24000 kHz; stall 50000 kHz");
    expect_rate((struct clocks){.stated_hz = 50 * MHZ, .stall_hz = 24 * MHZ}, 24 * MHZ,
                "timed by firmware's stall; CPU 50000 kHz; stall 24000 kHz");
}

CASE(a_wrong_stall_gives_way_to_a_steady_timer)
{
    expect_rate((struct clocks){.stall_hz = 1000 * MHZ, .timer_hz = 2600 * MHZ}, 2600 * MHZ,
                "timed by the ACPI timer; stall 1000000 kHz; ACPI timer 2600000 kHz");
    expect_rate((struct clocks){.stall_hz = 1000 * MHZ, .pit_hz = 2600 * MHZ}, 2600 * MHZ,
                "timed by the 8254; stall 1000000 kHz; 8254 2600000 kHz");
    expect_rate((struct clocks){.stall_hz = 1000 * MHZ, .timer_hz = MHZ, .timer_is_noise = true},
                1000 * MHZ, "timed by firmware's stall; stall 1000000 kHz");
}

CASE(a_stall_that_does_not_work_matters_only_without_a_stated_rate)
{
    expect_rate((struct clocks){.stated_hz = 24 * MHZ}, 24 * MHZ,
                "as the CPU states; CPU 24000 kHz");
    clocks = (struct clocks){0};
    assert_int_equal(clock_init(stall), ERR_FIRMWARE);
    clocks = (struct clocks){.stall_hz = MHZ, .result = ERR_UNSUPPORTED};
    assert_int_equal(clock_init(stall), ERR_UNSUPPORTED);
}

CASE(a_cpu_that_was_not_told_the_rate_uses_the_boot_cpus)
{
    clocks = (struct clocks){.stated_hz = 24 * MHZ, .stall_hz = 24 * MHZ};
    assert_int_equal(clock_init(stall), OK);
    clocks.stated_hz = 0;
    assert_int_equal(deadline_in_us(1000).ticks, now + 24000);
}

CASE(ten_years_convert_exactly_at_any_rate)
{
    static const uint64_t rates[] = {19200000, 62500000, 1000 * MHZ, 6000 * MHZ};
    const uint64_t seconds = UINT64_C(10) * 365 * 24 * 3600;

    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        uint64_t ticks = seconds * rates[i] + rates[i] / 2;

        clocks = (struct clocks){.stated_hz = rates[i]};
        assert_int_equal(clock_init(stall), OK);
        assert_int_equal(clock_ticks_to_ns(ticks), seconds * 1000000000 + 500000000);
        assert_int_equal(deadline_in_us(seconds * 1000000 + 500000).ticks, now + ticks);
    }
}
