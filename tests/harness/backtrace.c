#include "tests/harness/backtrace.h"

#include <inttypes.h>

#include "arch/unwind/symbols.h"
#include "tests/harness/test.h"

#define MAX_SHOWN_FRAMES 32

static bool log_frame(struct unwind_frame frame, void *context)
{
    unsigned *depth = context;
    struct symbol symbol = symbol_of(frame);

    if (frame.source == UNWIND_INTERRUPTED && *depth > 0)
        log_note("  -- exception --");
    if (symbol.name)
        log_note("  [%u] 0x%08" PRIxPTR " %s+0x%" PRIxPTR, *depth, symbol_elf_address(frame.pc),
                 symbol.name, frame.pc - symbol.start);
    else
        log_note("  [%u] outside the image's code, at 0x%" PRIxPTR, *depth, frame.pc);
    return ++*depth < MAX_SHOWN_FRAMES;
}

void crash_log_backtrace(struct unwind *unwind)
{
    unsigned depth = 0;

    log_note("backtrace:");

    enum unwind_status status = unwind_walk(unwind, log_frame, &depth);
    if (status != UNWIND_END)
        log_note("  %s", unwind_status_text(status));
}
