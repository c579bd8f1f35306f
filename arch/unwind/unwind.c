#include "arch/unwind/unwind.h"

#define NO_STACK SIZE_MAX

/* Moves the cursor to the stack that holds this frame pointer. With none, no step can pass. */
static void aim(struct unwind *unwind, uintptr_t fp)
{
    if (unwind->stack != NO_STACK)
        unwind->visited[unwind->stack] = unwind->cursor.visited;
    unwind->stack = NO_STACK;
    unwind->cursor = (struct unwind_cursor){.fp = fp};

    for (size_t i = 0; i < unwind->scope.stack_count; i++) {
        const struct stack *stack = &unwind->scope.stacks[i];

        if (fp >= stack->low && fp < stack->high) {
            unwind->stack = i;
            unwind->cursor.visited = max_u64(unwind->visited[i], stack->low - 1);
            unwind->cursor.last = stack->high - sizeof(struct unwind_record);
            return;
        }
    }
}

void unwind_from_record(struct unwind *unwind, const struct unwind_scope *scope, uintptr_t fp)
{
    *unwind = (struct unwind){.scope = *scope, .stack = NO_STACK};
    aim(unwind, fp);
}

void unwind_from_registers(struct unwind *unwind, const struct unwind_scope *scope,
                           const struct unwind_registers *registers)
{
    *unwind = (struct unwind){
        .scope = *scope,
        .stack = NO_STACK,
        .interrupted = true,
        .registers = *registers,
    };
}

/* Only an exception moves a chain from one stack to another. */
static enum unwind_status step_interrupted(struct unwind *unwind, struct unwind_frame *frame)
{
    unwind->interrupted = false;
    aim(unwind, unwind->registers.fp);
    *frame = (struct unwind_frame){unwind->registers.pc, UNWIND_INTERRUPTED};
    return UNWIND_FRAME;
}

static enum unwind_status check_record(const struct unwind *unwind)
{
    const struct unwind_cursor *cursor = &unwind->cursor;

    if (unwind->stack == NO_STACK || cursor->fp < unwind->scope.stacks[unwind->stack].low ||
        cursor->fp > cursor->last)
        return UNWIND_OFF_STACK;
    if (cursor->fp % sizeof(uintptr_t))
        return UNWIND_MISALIGNED;
    return cursor->fp <= cursor->visited ? UNWIND_BACKWARD : UNWIND_FRAME;
}

enum unwind_status unwind_step(struct unwind *unwind, struct unwind_frame *frame)
{
    struct unwind_cursor *cursor = &unwind->cursor;

    if (unwind->interrupted)
        return step_interrupted(unwind, frame);
    if (unwind_advance(&unwind->scope, cursor, frame))
        return UNWIND_FRAME;

    enum unwind_status status = check_record(unwind);
    if (status != UNWIND_FRAME)
        return status;

    uintptr_t mark = ((const struct unwind_record *)cursor->fp)->pc;
    if (mark == UNWIND_MARK_END)
        return UNWIND_END;
    if (mark != UNWIND_MARK_TRAP)
        return UNWIND_NOT_CODE;
    if (cursor->last - cursor->fp < sizeof(struct unwind_registers))
        return UNWIND_OFF_STACK;
    unwind->registers = ((const struct unwind_trap_record *)cursor->fp)->registers;
    cursor->visited = cursor->fp;
    return step_interrupted(unwind, frame);
}

struct collector {
    struct unwind_frame *next;
    struct unwind_frame *end;
};

static bool collect(struct unwind_frame frame, void *context)
{
    struct collector *collector = context;

    *collector->next++ = frame;
    return collector->next != collector->end;
}

size_t unwind_collect(struct unwind *unwind, struct unwind_frame *frames, size_t capacity,
                      enum unwind_status *status)
{
    struct collector collector = {frames, frames + capacity};

    *status = capacity ? unwind_walk(unwind, collect, &collector) : UNWIND_STOPPED;
    return (size_t)(collector.next - frames);
}

const char *unwind_status_text(enum unwind_status status)
{
    static const char *const texts[] = {
        [UNWIND_FRAME] = "more frames follow",
        [UNWIND_END] = "the chain ends cleanly",
        [UNWIND_STOPPED] = "deeper frames are left out",
        [UNWIND_MISALIGNED] = "the chain is broken: a frame pointer is misaligned",
        [UNWIND_OFF_STACK] = "the chain is broken: a frame pointer is outside the stack",
        [UNWIND_BACKWARD] = "the chain is broken: a frame pointer goes backward",
        [UNWIND_NOT_CODE] = "the chain is broken: a return address is not in the image's code",
    };

    return texts[status];
}
