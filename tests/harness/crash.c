#include "tests/harness/crash.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/unwind/symbols.h"
#include "mm/live.h"
#include "tests/harness/outcome.h"
#include "tests/harness/test.h"

#define REGISTERS_PER_LINE 3
#define TURN_LIMIT_US 1000000

static const struct cpu *_Atomic reporting;

static void log_registers(const struct trap *trap)
{
    struct message line = {0};
    struct trap_register each;

    for (size_t i = 0; trap_register(trap, i, &each); i++) {
        message_add(&line, " %6s=%016" PRIx64, each.name, each.value);
        if ((i + 1) % REGISTERS_PER_LINE == 0) {
            log_note("%s", line.text);
            line.text[0] = '\0';
        }
    }
    if (line.text[0])
        log_note("%s", line.text);
}

static void log_walk(const struct mm_space *space, vaddr_t address)
{
    struct message line = {0};
    struct mm_trace trace;
    struct mm_translation found = mm_lookup_traced(space, address, &trace);

    for (unsigned i = 0; i < trace.count; i++)
        message_add(&line, " 0x%" PRIx64, trace.entries[i]);
    log_note("walk of 0x%" PRIx64 " (%s), from the root:%s", address.value, space->format->name,
             trace.count ? line.text : " beyond the address space");
    if (mm_is_mapped(found))
        log_note("  page size %s, %s, physical address 0x%" PRIx64,
                 size_text(mm_page_bytes(found)).text, page_attrs_text(found.attrs).text,
                 found.address.value);
    else
        log_note("  no page is mapped there");
}

static bool is_overflow(const struct cpu *cpu, const struct fault *fault)
{
    for (size_t i = 0; fault->kind == FAULT_UNMAPPED && i < CPU_STACK_COUNT; i++) {
        if (cpu->stacks[i].low - 1 - fault->address.value < CPU_GRANULE_BYTES)
            return true;
    }
    return false;
}

void crash_log_chains(const struct trap *trap)
{
    struct unwind unwind;

    unwind_from_trap(&unwind, trap);
    crash_log_backtrace(&unwind);
    if (unwind_from_user_call(&unwind, trap)) {
        log_note("that code was entered from here:");
        crash_log_backtrace(&unwind);
    }
}

void crash_log_state(const struct trap *trap)
{
    log_registers(trap);
    if (trap->fault.access != ACCESS_NONE && mm_active())
        log_walk(mm_active(), trap->fault.address);
    crash_log_chains(trap);
}

/* Keeps the reports of several CPUs apart. After a second it gives up, so that none is lost. */
static void take_turn(const struct cpu *cpu)
{
    POLL_SPINNING (deadline_in_us(TURN_LIMIT_US)) {
        const struct cpu *holder = NULL;

        if (atomic_compare_exchange_strong(&reporting, &holder, cpu) || holder == cpu)
            return;
    }
}

void crash_report(const struct trap *trap)
{
    const struct cpu *cpu = cpu_self();
    char cause[160];

    take_turn(cpu);
    fault_describe(&trap->fault, cause, sizeof(cause));
    outcome_fail("CPU %u: %s%s%s", cpu->index, cpu->trap_depth > 1 ? "while reporting: " : "",
                 is_overflow(cpu, &trap->fault) ? "stack overflow: " : "", cause);
    crash_log_state(trap);
    reporting = NULL;
}
