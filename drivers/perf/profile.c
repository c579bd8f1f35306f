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
};

/* A return address is stepped back into its call, which may be a function's last instruction. */
static ALWAYS_INLINE bool record_frame(struct unwind_frame frame, void *context)
{
    struct recorder *recorder = context;
    uintptr_t address = frame.pc - (uintptr_t)image_start;

    address = frame.source == UNWIND_RETURN ? address - 1 : min_u64(address, SAMPLE_NOWHERE);
    *recorder->next++ = (uint32_t)address | (frame.unprivileged ? SAMPLE_UNPRIVILEGED : 0);
    return recorder->next != recorder->end;
}

/* False if the chain has more to it than was recorded. */
static bool record_chain(struct unwind *unwind, struct sample *sample, size_t *depth)
{
    struct recorder recorder = {sample->frames + *depth, sample->frames + SAMPLE_MAX_FRAMES};

    if (recorder.next == recorder.end)
        return false;

    enum unwind_status status = unwind_walk(unwind, record_frame, &recorder);
    *depth = (size_t)(recorder.next - sample->frames);
    return status == UNWIND_END;
}

static void record(struct profile *profile, const struct trap *trap, bool is_fault)
{
    size_t index = profile->claimed++;
    const struct mm_space *space = mm_active();
    struct unwind unwind;
    size_t depth = 0;

    if (index >= profile->capacity)
        return;

    struct sample *sample = &profile->samples[index];
    sample->depth = 0;
    sample->is_fault = is_fault;
    sample->code_page_shift = mm_lookup(space, vaddr(trap->at->pc)).page_shift;
    sample->data_page_shift = is_fault ? mm_lookup(space, trap->fault.address).page_shift : 0;

    unwind_from_trap(&unwind, trap);
    sample->is_whole = record_chain(&unwind, sample, &depth);
    if (unwind_from_user_call(&unwind, trap))
        sample->is_whole &= record_chain(&unwind, sample, &depth);
    sample->depth = (uint8_t)depth;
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

    const char *obstacle = alarm_start_ticks(profile->source, profile->hz, on_tick);
    if (obstacle)
        running = NULL;
    else
        trap_set_observer(on_fault);
    return obstacle;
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
