#include "arch/clock.h"

#include <inttypes.h>

#include "arch/cpu.h"

/* Many and short, so that on a busy host some attempt is left undisturbed. */
#define SHORT_STALL_US 100
#define LONG_STALL_US 1100
#define ATTEMPTS 16

/* A stall is imprecise, so the stated rate is rejected only if it is 1/8 off in three rounds. */
#define TOLERANCE_PARTS 8
#define ROUNDS 3

/* Stored once, because firmware may have set the rate's register on the boot CPU only. */
static uint64_t chosen_hz;
/* What each source gives, or 0. */
static uint64_t stated_hz, by_stall_hz, by_timer_hz;
static const char *timer_name;

/* An interrupt or an SMI can only lengthen a stall, so the shortest is the best. */
static enum error time_stall(enum error (*stall_us)(uint64_t), uint64_t microseconds,
                             uint64_t *shortest)
{
    *shortest = UINT64_MAX;
    for (unsigned i = 0; i < ATTEMPTS; i++) {
        uint64_t start = clock_ticks();

        TRY(stall_us(microseconds));
        *shortest = min_u64(*shortest, clock_ticks() - start);
    }
    return OK;
}

static enum error measure(enum error (*stall_us)(uint64_t))
{
    uint64_t short_ticks;
    uint64_t long_ticks;

    /* The difference between two lengths cancels the cost of the call. */
    TRY(time_stall(stall_us, SHORT_STALL_US, &short_ticks));
    TRY(time_stall(stall_us, LONG_STALL_US, &long_ticks));
    if (long_ticks <= short_ticks)
        return ERR_FIRMWARE;
    by_stall_hz = (long_ticks - short_ticks) * 1000000 / (LONG_STALL_US - SHORT_STALL_US);
    return OK;
}

static bool agrees(uint64_t hz, uint64_t reference_hz)
{
    uint64_t tolerance_hz = reference_hz / TOLERANCE_PARTS;

    return reference_hz && hz >= reference_hz - tolerance_hz && hz <= reference_hz + tolerance_hz;
}

/* A port that is no timer does not give the same rate twice. */
static uint64_t time_by(uint64_t (*timer)(void))
{
    uint64_t previous_hz = timer();

    for (unsigned i = 0; i < ROUNDS; i++) {
        uint64_t hz = timer();

        if (agrees(hz, previous_hz))
            return hz;
        previous_hz = hz;
    }
    return 0;
}

enum error clock_init(enum error (*stall_us)(uint64_t microseconds))
{
    stated_hz = clock_stated_hz();
    by_stall_hz = 0;

    enum error error = measure(stall_us);
    for (unsigned i = 1; i < ROUNDS && stated_hz && !agrees(by_stall_hz, stated_hz); i++)
        error = measure(stall_us);
    chosen_hz = by_stall_hz ? by_stall_hz : stated_hz;
    if (!chosen_hz)
        return error;

    /* These timers have fixed rates, while a stall may rest on a guess at the counter's. */
    timer_name = "ACPI timer";
    by_timer_hz = time_by(clock_hz_by_acpi_timer);
    if (!by_timer_hz && !agrees(by_stall_hz, stated_hz)) {
        timer_name = "8254";
        by_timer_hz = time_by(clock_hz_by_pit);
    }
    if (agrees(by_stall_hz, stated_hz) || agrees(by_timer_hz, stated_hz))
        chosen_hz = stated_hz;
    else if (by_timer_hz && !agrees(by_stall_hz, by_timer_hz))
        chosen_hz = by_timer_hz;
    return OK;
}

uint64_t clock_hz(void)
{
    return chosen_hz ? chosen_hz : clock_stated_hz();
}

static void add_source(struct message *text, const char *name, uint64_t hz)
{
    if (hz)
        message_add(text, "; %s %" PRIu64 " kHz", name, hz / 1000);
}

struct message clock_source(void)
{
    struct message text = {0};

    if (chosen_hz == stated_hz)
        message_add(&text, "as the CPU states");
    else if (chosen_hz == by_stall_hz)
        message_add(&text, "timed by firmware's stall");
    else
        message_add(&text, "timed by the %s", timer_name);
    add_source(&text, "CPU", stated_hz);
    add_source(&text, "stall", by_stall_hz);
    add_source(&text, timer_name, by_timer_hz);
    return text;
}

/* Whole seconds first, so that nothing overflows for counters of up to 18 GHz. */
static uint64_t rescale(uint64_t value, uint64_t from_hz, uint64_t to_hz)
{
    return value / from_hz * to_hz + value % from_hz * to_hz / from_hz;
}

uint64_t clock_ticks_to_ns(uint64_t ticks)
{
    return rescale(ticks, clock_hz(), 1000000000);
}

struct deadline deadline_in_us(uint64_t microseconds)
{
    return (struct deadline){clock_ticks() + rescale(microseconds, 1000000, clock_hz())};
}

bool deadline_passed(struct deadline deadline)
{
    return (int64_t)(clock_ticks() - deadline.ticks) >= 0;
}

void clock_delay_us(uint64_t microseconds)
{
    POLL_SPINNING (deadline_in_us(microseconds))
        continue;
}
