#include "drivers/perf/profile.h"

#include <inttypes.h>

#include "arch/smp.h"
#include "arch/unwind/symbols.h"
#include "arch/user.h"
#include "drivers/console/log.h"
#include "mm/live.h"

static struct profile *_Atomic running;

struct recorder {
    uint32_t *next;
    uint32_t *end;
    /* One past the image's start: a return address is stepped back into its call. */
    uintptr_t return_base;
};

static ALWAYS_INLINE bool record_frame(struct unwind_frame frame, void *context)
{
    struct recorder *recorder = context;
    uintptr_t address = frame.pc - recorder->return_base;

    if (frame.source != UNWIND_RETURN)
        address = min_u64(address + 1, SAMPLE_NOWHERE);
    *recorder->next++ = (uint32_t)address | (frame.unprivileged ? SAMPLE_UNPRIVILEGED : 0);
    return recorder->next != recorder->end;
}

/* An unprivileged chain is followed by the privileged one that led to it. */
static ALWAYS_INLINE void record_chains(struct sample *sample, const struct trap *trap)
{
    struct recorder recorder = {sample->frames, sample->frames + SAMPLE_MAX_FRAMES,
                                (uintptr_t)image_start + 1};
    struct unwind unwind;

    unwind_from_trap(&unwind, trap);
    sample->is_whole = unwind_walk(&unwind, record_frame, &recorder) == UNWIND_END;
    if (UNLIKELY(trap->unprivileged) && recorder.next != recorder.end &&
        unwind_from_user_call(&unwind, trap))
        sample->is_whole &= unwind_walk(&unwind, record_frame, &recorder) == UNWIND_END;
    sample->depth = (uint8_t)(recorder.next - sample->frames);
}

static ALWAYS_INLINE void record(struct profile *profile, const struct trap *trap, bool is_fault)
{
    size_t index = profile->claimed++;

    if (index >= profile->capacity)
        return;

    const struct mm_space *space = mm_active();
    struct sample *sample = &profile->samples[index];

    sample->depth = 0;
    sample->is_fault = is_fault;
    sample->code_page_shift = mm_lookup(space, vaddr(trap->at->pc)).page_shift;
    sample->data_page_shift = is_fault ? mm_lookup(space, trap->fault.address).page_shift : 0;
    record_chains(sample, trap);
}

static enum error on_tick(const struct trap *trap)
{
    struct profile *profile = running;
    const struct cpu *cpu = cpu_self();

    if (profile && (cpu->index == 0 || smp_is_busy(cpu))) {
        record(profile, trap, false);
        profile->ticks++;
    }
    return OK;
}

static void on_fault(const struct trap *trap)
{
    struct profile *profile = running;

    if (profile && trap->fault.access != ACCESS_NONE)
        record(profile, trap, true);
}

const char *profile_start(struct profile *profile)
{
    profile->claimed = profile->ticks = 0;
    running = profile;

    const char *reason = alarm_start_ticks(profile->source, profile->hz, on_tick);
    if (reason)
        running = NULL;
    else
        trap_set_observer(on_fault);
    return reason;
}

void profile_stop(struct profile *profile)
{
    trap_set_observer(NULL);
    profile->missed = alarm_stop_ticks();
    running = NULL;
}

size_t profile_count(const struct profile *profile)
{
    return min_u64(profile->claimed, profile->capacity);
}

static const char *name_function(uint32_t address, uint32_t *start)
{
    struct symbol symbol = symbol_of((struct unwind_frame){.pc = (uintptr_t)image_start + address,
                                                           .source = UNWIND_INTERRUPTED});

    *start = (uint32_t)symbol_elf_address(symbol.start);
    return symbol.name;
}

void profile_report(struct profile *profile)
{
    size_t count = profile_count(profile);
    size_t faults = 0;

    for (size_t i = 0; i < count; i++)
        faults += profile->samples[i].is_fault;
    log_note("PROFILE source=%s hz=%u samples=%zu faults=%zu lost=%" PRIu64,
             profile->source == TICK_PMU ? "pmu" : "timer", profile->hz, count - faults, faults,
             profile->missed + (profile->claimed - count));
    samples_report(profile->samples, count, name_function);
}
