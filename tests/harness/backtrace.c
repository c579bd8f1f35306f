#include "tests/harness/backtrace.h"

#include <inttypes.h>
#include <stdio.h>

#include "arch/unwind/scan.h"
#include "arch/unwind/symbols.h"
#include "tests/harness/test.h"

#define MAX_SHOWN_FRAMES 32

static bool log_frame(struct unwind_frame frame, void *context)
{
    unsigned *depth = context;
    struct symbol symbol = symbol_of(frame);
    char number[12] = "?";

    if (!frame.guessed)
        snprintf(number, sizeof(number), "%u", *depth);
    if (frame.source == UNWIND_INTERRUPTED && frame.unprivileged)
        log_note("  -- exception in unprivileged code --");
    else if (frame.source == UNWIND_INTERRUPTED && *depth > 0)
        log_note("  -- exception --");
    if (symbol.name)
        log_note("  [%s] 0x%08" PRIxPTR " %s+0x%" PRIxPTR, number, symbol_elf_address(frame.pc),
                 symbol.name, frame.pc - symbol.start);
    else
        log_note("  [%s] outside the image's code, at 0x%" PRIxPTR, number, frame.pc);
    return ++*depth < MAX_SHOWN_FRAMES;
}

static void log_guesses(const struct unwind *unwind, const char *where)
{
    unsigned count = 0;

    /* That stack is never scanned. */
    if (unwind->unprivileged)
        return;
    log_note("guesses from %s, which may be stale:", where);
    if (unwind_scan(unwind, log_frame, &count) == UNWIND_STOPPED)
        log_note("  further guesses are left out");
    if (count == 0)
        log_note("  none");
}

void crash_log_backtrace(struct unwind *unwind)
{
    const struct unwind start = *unwind;
    unsigned depth = 0;

    /* So that a reader knows whether the first frame is a return address too. */
    log_note("backtrace%s:", unwind->phase == UNWIND_AT_RECORD ? " of the callers" : "");

    enum unwind_status status = unwind_walk(unwind, log_frame, &depth);
    if (status != UNWIND_END)
        log_note("  %s", unwind_status_text(status));
    if (test_options()->always_scan)
        log_guesses(&start, "the whole stack");
    else if (unwind_is_broken(status))
        log_guesses(unwind, "the rest of the stack");
}
