#include "arch/unwind/unwind.h"

#include <string.h>

#include "arch/unwind/hints.h"

#define WORD_BYTES sizeof(uintptr_t)

/* Of the stack pointer at a call, in both calling conventions. */
#define CALL_ALIGNMENT 16

/* No rank is greater, so unwind_advance() refuses every record. */
#define CLOSED UINTPTR_MAX

/* Uses up the cursor's stack as far as the word that holds this address. */
static ALWAYS_INLINE void visit(struct unwind_cursor *cursor, uintptr_t address)
{
    cursor->rank = unwind_rank(cursor, min_u64(align_down(address, WORD_BYTES), ~cursor->not_last));
}

static ALWAYS_INLINE void enter(struct unwind *unwind, const struct stack *stack, uintptr_t visited)
{
    /* What lies below the stack pointer belongs to calls that have returned. */
    uintptr_t sp = unwind->registers.sp;
    uintptr_t live = unwind_stack_holds(stack, sp) ? sp : stack->low;

    unwind->stack = stack;
    unwind->cursor.not_last = ~align_down(stack->high - sizeof(struct unwind_record), WORD_BYTES);
    visit(&unwind->cursor, max_u64(visited, live - 1));
}

static ALWAYS_INLINE void aim_privileged(struct unwind *unwind, uintptr_t address)
{
    for (size_t i = 0; i < unwind->scope.stack_count; i++) {
        if (unwind_stack_holds(&unwind->scope.stacks[i], address)) {
            enter(unwind, &unwind->scope.stacks[i], unwind->visited[i]);
            return;
        }
    }
}

/* Moves the cursor to the stack that holds this address. With none, no read can pass. */
static void aim(struct unwind *unwind, uintptr_t address)
{
    unwind->stack = NULL;
    unwind->cursor.fp = address;
    unwind->cursor.rank = CLOSED;
    if (!unwind->unprivileged)
        aim_privileged(unwind, address);
    else if (unwind_stack_holds(&unwind->scope.user->stack, address))
        enter(unwind, &unwind->scope.user->stack, 0);
}

/* Field by field: clearing the whole state first would cost as much as several frames. */
static ALWAYS_INLINE void start(struct unwind *unwind, const struct unwind_scope *scope,
                                struct unwind_registers registers, enum unwind_phase phase)
{
    unwind->scope = *scope;
    unwind->cursor =
        (struct unwind_cursor){.fp = registers.fp, .rank = CLOSED, .not_code = ~scope->code_start};
    unwind->stack = NULL;
    memset(unwind->visited, 0, sizeof(unwind->visited));
    unwind->phase = phase;
    unwind->unprivileged = false;
    unwind->user_depth = 0;
    unwind->registers = registers;
}

void unwind_from_registers_at(struct unwind *unwind, const struct unwind_scope *scope,
                              const struct unwind_registers *registers, bool unprivileged)
{
    start(unwind, scope, *registers, UNWIND_AT_REGISTERS);
    unwind->unprivileged = unprivileged;
}

void unwind_from_registers(struct unwind *unwind, const struct unwind_scope *scope,
                           const struct unwind_registers *registers)
{
    unwind_from_registers_at(unwind, scope, registers, false);
}

void unwind_from_record(struct unwind *unwind, const struct unwind_scope *scope, uintptr_t fp)
{
    start(unwind, scope, (struct unwind_registers){.sp = fp, .fp = fp}, UNWIND_AT_RECORD);
    aim_privileged(unwind, fp);
}

enum unwind_call unwind_call_before(const struct unwind_scope *scope, uintptr_t pc)
{
    if (!unwind_is_code(scope, pc))
        return UNWIND_NO_CALL;
    if (!scope->calls)
        return UNWIND_DIRECT_CALL;
    return scope->calls->before((const uint8_t *)scope->code_start, scope->code_bytes,
                                pc - scope->code_start);
}

/* Every read but unwind_advance()'s. Gives UNWIND_FRAME on success. */
static ALWAYS_INLINE enum unwind_status read_stack(const struct unwind *unwind, uintptr_t address,
                                                   void *out, size_t bytes)
{
    const struct stack *stack = unwind->stack;

    if (!stack || !unwind_stack_holds(stack, address) || stack->high - address < bytes)
        return UNWIND_OFF_STACK;
    if (!is_aligned(address, WORD_BYTES))
        return UNWIND_MISALIGNED;
    if (address <= unwind_visited(&unwind->cursor))
        return UNWIND_BACKWARD;
    if (unwind->unprivileged)
        return unwind->scope.user->read(address, out, bytes) ? UNWIND_FRAME : UNWIND_UNREADABLE;
    memcpy(out, (const void *)address, bytes);
    return UNWIND_FRAME;
}

/* Where the code begins for the chain that is being followed. */
static uintptr_t code_base(const struct unwind *unwind)
{
    return unwind->unprivileged ? unwind->scope.user->alias_start : unwind->scope.code_start;
}

/* The image's address for a return address, which may be signed. */
static uintptr_t return_pc(const struct unwind *unwind, uintptr_t word)
{
    return unwind->scope.code_start + ((word - code_base(unwind)) & CPU_CODE_ADDRESS_MASK);
}

static bool is_exit(const struct unwind *unwind, uintptr_t word)
{
    return unwind->unprivileged &&
           ((word ^ unwind->scope.user->exit_address) & CPU_CODE_ADDRESS_MASK) == 0;
}

/* Reports a return address, which was read at `place` unless that is 0, and moves on. */
static enum unwind_status step_return(struct unwind *unwind, struct unwind_record record,
                                      uintptr_t place, struct unwind_frame *frame)
{
    uintptr_t pc = return_pc(unwind, record.pc);

    if (is_exit(unwind, record.pc))
        return UNWIND_END;
    if (!unwind_returns_to_code(&unwind->scope, &unwind->cursor, pc))
        return UNWIND_NOT_CODE;
    if (unwind->unprivileged && ++unwind->user_depth >= unwind->scope.user->max_depth)
        return UNWIND_STOPPED;
    unwind->phase = UNWIND_AT_RECORD;
    unwind->cursor.fp = record.fp;
    if (place)
        visit(&unwind->cursor, place);
    *frame = (struct unwind_frame){
        .pc = pc, .source = UNWIND_RETURN, .unprivileged = unwind->unprivileged};
    return UNWIND_FRAME;
}

static enum unwind_status step_interrupted(struct unwind *unwind, struct unwind_frame *frame)
{
    const struct unwind_scope *scope = &unwind->scope;
    uintptr_t pc = unwind->registers.pc;

    if (unwind->unprivileged && scope->user && pc - code_base(unwind) < scope->code_bytes)
        pc += scope->code_start - code_base(unwind);
    unwind->phase = UNWIND_AT_CALLER;
    *frame = (struct unwind_frame){
        .pc = pc, .source = UNWIND_INTERRUPTED, .unprivileged = unwind->unprivileged};
    return UNWIND_FRAME;
}

/* Only an exception moves a chain from one stack to another. */
static enum unwind_status step_trap(struct unwind *unwind, uintptr_t fp, struct unwind_frame *frame)
{
    struct unwind_trap_record trap;
    enum unwind_status status = read_stack(unwind, fp, &trap, sizeof(trap));

    if (status != UNWIND_FRAME)
        return status;
    unwind->visited[unwind->stack - unwind->scope.stacks] = fp + sizeof(trap) - 1;
    unwind->stack = NULL;
    unwind->registers = trap.registers;
    unwind->unprivileged = trap.record.pc == UNWIND_MARK_USER_TRAP;
    return step_interrupted(unwind, frame);
}

static enum unwind_status step_record(struct unwind *unwind, struct unwind_frame *frame)
{
    uintptr_t fp = unwind->cursor.fp;
    struct unwind_record record;
    enum unwind_status status = read_stack(unwind, fp, &record, sizeof(record));

    if (status != UNWIND_FRAME)
        return status;
    /* Unprivileged code could forge a mark, and so lead the walk onto a privileged stack. */
    if (!unwind->unprivileged) {
        if (record.pc == UNWIND_MARK_END)
            return UNWIND_END;
        if (record.pc == UNWIND_MARK_TRAP || record.pc == UNWIND_MARK_USER_TRAP)
            return step_trap(unwind, fp, frame);
    }
    return step_return(unwind, record, fp, frame);
}

/* Whether an instruction outside the code was reached by a call that no record shows yet. */
static bool is_wild_call(struct unwind *unwind)
{
    const struct unwind_registers *registers = &unwind->registers;
    uintptr_t word = registers->link;
    struct unwind_record record;

    if (!unwind->scope.calls->uses_link) {
        /* After a wild return, the stack pointer is a word off, and may be at a stale address. */
        aim(unwind, registers->sp);
        if (!is_aligned(registers->sp + WORD_BYTES, CALL_ALIGNMENT) ||
            read_stack(unwind, registers->sp, &word, sizeof(word)) != UNWIND_FRAME)
            return false;
    }
    if (unwind_call_before(&unwind->scope, return_pc(unwind, word)) != UNWIND_INDIRECT_CALL)
        return false;
    /* Foreign code may have run far enough to make a record of its own. */
    aim(unwind, registers->fp);
    return read_stack(unwind, registers->fp, &record, sizeof(record)) != UNWIND_FRAME ||
           return_pc(unwind, record.pc) != return_pc(unwind, word);
}

static struct unwind_hint find_hint(struct unwind *unwind)
{
    const struct unwind_scope *scope = &unwind->scope;
    uintptr_t offset = unwind->registers.pc - code_base(unwind);

    if (offset < scope->code_bytes)
        return unwind_hint_at(scope->hints, scope->hint_count, offset);
    if (!scope->calls || !is_wild_call(unwind))
        return (struct unwind_hint){.kind = UNWIND_HINT_FRAME};
    return (struct unwind_hint){.kind = scope->calls->uses_link ? UNWIND_HINT_LINK
                                                                : UNWIND_HINT_RETURN};
}

static enum unwind_status step_caller(struct unwind *unwind, struct unwind_frame *frame)
{
    const struct unwind_registers *registers = &unwind->registers;

    if (unwind->unprivileged && !unwind->scope.user)
        return UNWIND_OFF_STACK;
    if (is_exit(unwind, registers->pc))
        return UNWIND_END;

    struct unwind_hint hint = find_hint(unwind);
    struct unwind_record record = {registers->fp, registers->link};
    uintptr_t place = registers->sp + hint.bytes;
    enum unwind_status status;

    switch (hint.kind) {
    case UNWIND_HINT_FRAME:
    case UNWIND_HINT_RECORD:
        aim(unwind, hint.kind == UNWIND_HINT_FRAME ? registers->fp : place);
        return step_record(unwind, frame);
    case UNWIND_HINT_RETURN:
        aim(unwind, place);
        status = read_stack(unwind, place, &record.pc, sizeof(record.pc));
        return status == UNWIND_FRAME ? step_return(unwind, record, place, frame) : status;
    case UNWIND_HINT_LINK:
        aim(unwind, registers->fp);
        return step_return(unwind, record, 0, frame);
    default:
        return UNWIND_UNKNOWN_CALLER;
    }
}

enum unwind_status unwind_step(struct unwind *unwind, struct unwind_frame *frame)
{
    if (unwind->phase == UNWIND_AT_REGISTERS)
        return step_interrupted(unwind, frame);
    if (unwind->phase == UNWIND_AT_CALLER)
        return step_caller(unwind, frame);
    return step_record(unwind, frame);
}

struct collector {
    struct unwind_frame *end;
    ptrdiff_t next; /* counts up to zero, which saves a comparison */
};

static bool collect(struct unwind_frame frame, void *context)
{
    struct collector *collector = context;

    collector->end[collector->next++] = frame;
    return collector->next != 0;
}

size_t unwind_collect(struct unwind *unwind, struct unwind_frame *frames, size_t capacity,
                      enum unwind_status *status)
{
    if (capacity == 0) {
        *status = UNWIND_STOPPED;
        return 0;
    }

    struct collector collector = {frames + capacity, -(ptrdiff_t)capacity};

    *status = unwind_walk(unwind, collect, &collector);
    return capacity + collector.next;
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
        [UNWIND_UNREADABLE] = "the chain is broken: the unprivileged stack cannot be read",
        [UNWIND_UNKNOWN_CALLER] = "the chain is broken: no caller is known at this instruction",
    };

    return texts[status];
}
