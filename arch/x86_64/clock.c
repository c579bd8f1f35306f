/* The time-stamp counter. */
#include "arch/x86_64/clock.h"

#include "arch/io.h"
#include "arch/x86_64/features.h"

#define LAP_US 1000

#define ACPI_TIMER_HZ 3579545
#define ACPI_TIMER_MASK BITS(23, 0) /* some have 32 bits */

/* The 8254's counter 2, which only the speaker uses. */
#define PIT_HZ 1193182
#define PIT_COUNTER_2 0x42
#define PIT_CONTROL 0x43
#define PIT_LATCH_2 0x80
#define PIT_ONE_SHOT_2 0xb0
#define SPEAKER_CONTROL 0x61
#define SPEAKER_WRITABLE 0x0f
#define SPEAKER_GATE 0x01
#define SPEAKER_SOUND 0x02

uint64_t clock_ticks(void)
{
    uint32_t low;
    uint32_t high;

    /* The fences keep the read from moving past the instructions on either side. */
    __asm__ volatile("lfence; rdtsc; lfence" : "=a"(low), "=d"(high) : : "memory");
    return (uint64_t)high << 32 | low;
}

uint64_t clock_stated_hz(void)
{
    return x86_counter_hz();
}

/* Keeps the quickest of several readings, as an SMI or the host may come between the clocks. */
static struct clock_lap read_both(uint32_t (*read)(void))
{
    struct clock_lap best = {0};
    uint64_t tightest = UINT64_MAX;

    for (unsigned i = 0; i < 4; i++) {
        struct clock_lap reading = {clock_ticks(), 0};

        reading.counts = read();

        uint64_t spread = clock_ticks() - reading.ticks;
        if (spread < tightest) {
            tightest = spread;
            best = reading;
        }
    }
    return best;
}

struct clock_lap x86_time_counter(uint32_t (*read)(void))
{
    struct clock_lap first = read_both(read);

    clock_delay_us(LAP_US);

    struct clock_lap last = read_both(read);
    return (struct clock_lap){last.ticks - first.ticks, last.counts - first.counts};
}

static uint32_t read_acpi_timer(void)
{
    return port_read32(x86_features.acpi_timer_port);
}

uint64_t clock_hz_by_acpi_timer(void)
{
    if (!x86_features.acpi_timer_port)
        return 0;

    struct clock_lap lap = x86_time_counter(read_acpi_timer);
    uint64_t counts = lap.counts & ACPI_TIMER_MASK;

    /* A timer that ACPI lists but the machine lacks does not count. */
    return counts ? lap.ticks * ACPI_TIMER_HZ / counts : 0;
}

/* It counts down, and goes on from the top. */
static uint32_t read_pit(void)
{
    port_write8(PIT_CONTROL, PIT_LATCH_2);

    uint32_t low = port_read8(PIT_COUNTER_2);
    return -(low | (uint32_t)port_read8(PIT_COUNTER_2) << 8);
}

uint64_t clock_hz_by_pit(void)
{
    uint8_t speaker = port_read8(SPEAKER_CONTROL);

    if (speaker == UINT8_MAX)
        return 0;
    speaker &= SPEAKER_WRITABLE;
    port_write8(SPEAKER_CONTROL, (speaker & ~SPEAKER_SOUND) | SPEAKER_GATE);
    port_write8(PIT_CONTROL, PIT_ONE_SHOT_2);
    port_write8(PIT_COUNTER_2, 0);
    port_write8(PIT_COUNTER_2, 0);

    struct clock_lap lap = x86_time_counter(read_pit);
    uint16_t counts = (uint16_t)lap.counts;

    port_write8(SPEAKER_CONTROL, speaker);
    return counts ? lap.ticks * PIT_HZ / counts : 0;
}
