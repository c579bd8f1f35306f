#include "arch/unwind/unwind.h"

#include <string.h>

#include "arch/unwind/hints.h"

#define WORD_BYTES sizeof(uintptr_t)

/* Of the stack pointer at a call, in both calling conventions. */
#define CALL_ALIGNMENT 16

static void enter_stack(struct unwind *unwind, const struct stack *stack, uintptr_t lowest)
{
    /* What lies below the stack pointer belongs to calls that have returned. */
    uintptr_t sp = unwind->registers.sp;
    uintptr_t live = unwind_stack_holds(stack, sp) ? sp : stack->low;

    unwind->stack = stack;
    unwind->cursor.lowest = max_u64(lowest, live);
    unwind->cursor.last_record = stack->high - sizeof(struct unwind_record);
}

/* Moves the cursor to this address. If no known stack holds it, every read will be refused. */
static inline void move_to(struct unwind *unwind, uintptr_t address)
{
    const struct unwind_scope *scope = &unwind->scope;

    unwind->stack = NULL;
    unwind->cursor = (struct unwind_cursor){.fp = address, .lowest = UINTPTR_MAX};
    if (unwind->unprivileged) {
        if (unwind_stack_holds(&scope->user->stack, address))
            enter_stack(unwind, &scope->user->stack, 0);
        return;
    }
    for (size_t i = 0; i < scope->stack_count; i++) {
        if (unwind_stack_holds(&scope->stacks[i], address)) {
            enter_stack(unwind, &scope->stacks[i], unwind->lowest[i]);
            return;
        }
    }
}

void unwind_from_record(struct unwind *unwind, const struct unwind_scope *scope, uintptr_t fp)
{
    *unwind = (struct unwind){.phase = UNWIND_AT_RECORD, .registers = {.sp = fp, .fp = fp}};
    unwind->scope = *scope;
    move_to(unwind, fp);
}

void unwind_from_registers_at(struct unwind *unwind, const struct unwind_scope *scope,
                              const struct unwind_registers *registers, bool unprivileged)
{
    *unwind = (struct unwind){.phase = UNWIND_AT_REGISTERS, .unprivileged = unprivileged};
    unwind->scope = *scope;
    unwind->registers = *registers;
}

void unwind_from_registers(struct unwind *unwind, const struct unwind_scope *scope,
                           const struct unwind_registers *registers)
{
    unwind_from_registers_at(unwind, scope, registers, false);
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

/* Checks an address in the cursor's stack and reads there. Returns UNWIND_FRAME on success. */
static enum unwind_status read_stack(const struct unwind *unwind, uintptr_t address, void *out,
                                     size_t bytes)
{
    const struct stack *stack = unwind->stack;

    if (!stack || !unwind_stack_holds(stack, address) || stack->high - address < bytes)
        return UNWIND_OFF_STACK;
    if (!is_aligned(address, WORD_BYTES))
        return UNWIND_MISALIGNED;
    if (address < unwind->cursor.lowest)
        return UNWIND_BACKWARD;
    if (unwind->unprivileged)
        return unwind->scope.user->read(address, out, bytes) ? UNWIND_FRAME : UNWIND_UNREADABLE;
    memcpy(out, (const void *)address, bytes);
    return UNWIND_FRAME;
}

/* The start of the code as the current chain sees it: unprivileged code runs at an alias. */
static uintptr_t code_base(const struct unwind *unwind)
{
    return unwind->unprivileged ? unwind->scope.user->alias_start : unwind->scope.code_start;
}

/* Turns a return address into the image's own, without the alias or a pointer signature. */
static uintptr_t return_pc(const struct unwind *unwind, uintptr_t word)
{
    return unwind->scope.code_start + ((word - code_base(unwind)) & CPU_CODE_ADDRESS_MASK);
}

static bool is_user_exit(const struct unwind *unwind, uintptr_t word)
{
    return unwind->unprivileged &&
           ((word ^ unwind->scope.user->exit_address) & CPU_CODE_ADDRESS_MASK) == 0;
}

/* Reports record.pc and moves to record.fp. `place` is where it was read, or 0 for a register. */
static enum unwind_status step_return(struct unwind *unwind, struct unwind_record record,
                                      uintptr_t place, struct unwind_frame *frame)
{
    uintptr_t pc = return_pc(unwind, record.pc);

    if (is_user_exit(unwind, record.pc))
        return UNWIND_END;
    if (!unwind_returns_to_code(&unwind->scope, pc))
        return UNWIND_NOT_CODE;
    if (unwind->unprivileged && ++unwind->user_depth >= unwind->scope.user->max_depth)
        return UNWIND_STOPPED;
    unwind->phase = UNWIND_AT_RECORD;
    unwind->cursor.fp = record.fp;
    if (place)
        unwind->cursor.lowest = place + WORD_BYTES;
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
    unwind->lowest[unwind->stack - unwind->scope.stacks] = fp + sizeof(trap);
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

/* For an instruction outside the image: whether a call led there and has no frame record yet. */
static bool is_wild_call(struct unwind *unwind)
{
    const struct unwind_registers *registers = &unwind->registers;
    uintptr_t word = registers->link;
    struct unwind_record record;

    if (!unwind->scope.calls->uses_link) {
        /* A call leaves sp a word below the alignment. After a wild return, the word is stale. */
        move_to(unwind, registers->sp);
        if (!is_aligned(registers->sp + WORD_BYTES, CALL_ALIGNMENT) ||
            read_stack(unwind, registers->sp, &word, sizeof(word)) != UNWIND_FRAME)
            return false;
    }
    if (unwind_call_before(&unwind->scope, return_pc(unwind, word)) != UNWIND_INDIRECT_CALL)
        return false;
    /* Foreign code may have run far enough to make a record of its own. */
    move_to(unwind, registers->fp);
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

/* Reports the caller of the interrupted instruction, whose own frame may be incomplete. */
static enum unwind_status step_caller(struct unwind *unwind, struct unwind_frame *frame)
{
    const struct unwind_registers *registers = &unwind->registers;

    if (unwind->unprivileged && !unwind->scope.user)
        return UNWIND_OFF_STACK;
    if (is_user_exit(unwind, registers->pc))
        return UNWIND_END;

    struct unwind_hint hint = find_hint(unwind);
    struct unwind_record record = {registers->fp, registers->link};
    uintptr_t place = registers->sp + hint.bytes;
    enum unwind_status status;

    switch (hint.kind) {
    case UNWIND_HINT_FRAME:
    case UNWIND_HINT_RECORD:
        move_to(unwind, hint.kind == UNWIND_HINT_FRAME ? registers->fp : place);
        return step_record(unwind, frame);
    case UNWIND_HINT_RETURN:
        move_to(unwind, place);
        status = read_stack(unwind, place, &record.pc, sizeof(record.pc));
        return status == UNWIND_FRAME ? step_return(unwind, record, place, frame) : status;
    case UNWIND_HINT_LINK:
        move_to(unwind, registers->fp);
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
    if (capacity == 0) {
        *status = UNWIND_STOPPED;
        return 0;
    }

    struct collector collector = {frames, frames + capacity};

    *status = unwind_walk(unwind, collect, &collector);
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
        [UNWIND_UNREADABLE] = "the chain is broken: the unprivileged stack cannot be read",
        [UNWIND_UNKNOWN_CALLER] = "the chain is broken: no caller is known at this instruction",
    };

    return texts[status];
}
