#include "arch/unwind/scan.h"

#define WORD_BYTES sizeof(uintptr_t)

struct scan {
    const struct unwind_scope *scope;
    unwind_consumer *consume;
    void *context;
    /* Where each stack's live part begins, or 0 while nothing says that it has one. */
    uintptr_t from[CPU_STACK_COUNT];
    bool done[CPU_STACK_COUNT];
};

/* Notes the stack that holds this address, or begins at most `slack` above it. */
static bool note_near(struct scan *scan, uintptr_t address, uintptr_t slack)
{
    for (size_t i = 0; i < scan->scope->stack_count; i++) {
        const struct stack *stack = &scan->scope->stacks[i];

        if (unwind_stack_holds(stack, address) || stack->low - 1 - address < slack) {
            uintptr_t from = align_up(max_u64(address, stack->low), WORD_BYTES);

            scan->from[i] = scan->from[i] ? min_u64(scan->from[i], from) : from;
            return true;
        }
    }
    return false;
}

static void note_live(struct scan *scan, const struct unwind_registers *registers)
{
    /* After an overflow, the stack pointer is in the guard page. */
    if (!note_near(scan, registers->sp, 0) && !note_near(scan, registers->sp, CPU_GRANULE_BYTES))
        note_near(scan, registers->fp, 0);
}

static bool guess(const struct scan *scan, uintptr_t pc, enum unwind_source source)
{
    return scan->consume((struct unwind_frame){.pc = pc, .source = source, .guessed = true},
                         scan->context);
}

/* Whether the stack's first record is here. A mark by itself may only be a saved register. */
static bool is_root(uintptr_t at, uintptr_t high)
{
    const struct unwind_record *record = (const void *)at;

    return high - at >= sizeof(*record) && !record->fp && record->pc == UNWIND_MARK_END;
}

/* Gives whether the consumer wants more. */
static bool scan_stack(struct scan *scan, uintptr_t from, uintptr_t high)
{
    for (uintptr_t at = from; at + WORD_BYTES <= high && !is_root(at, high); at += WORD_BYTES) {
        uintptr_t word = *(const uintptr_t *)at;
        uintptr_t pc = word & CPU_CODE_ADDRESS_MASK;

        if (word == UNWIND_MARK_TRAP && high - at >= WORD_BYTES + sizeof(struct unwind_registers)) {
            const struct unwind_registers *interrupted = (const void *)(at + WORD_BYTES);

            note_live(scan, interrupted);
            if (unwind_is_code(scan->scope, interrupted->pc) &&
                !guess(scan, interrupted->pc, UNWIND_INTERRUPTED))
                return false;
            /* The interrupted instruction may follow a call, and must not be reported twice. */
            at += WORD_BYTES;
        } else if (unwind_call_before(scan->scope, pc) != UNWIND_NO_CALL &&
                   !guess(scan, pc, UNWIND_RETURN)) {
            return false;
        }
    }
    return true;
}

static size_t next_stack(const struct scan *scan)
{
    size_t i = 0;

    while (i < scan->scope->stack_count && (!scan->from[i] || scan->done[i]))
        i++;
    return i;
}

enum unwind_status unwind_scan(const struct unwind *unwind, unwind_consumer *consume, void *context)
{
    const struct unwind_scope *scope = &unwind->scope;
    struct scan scan = {.scope = scope, .consume = consume, .context = context};

    if (unwind->unprivileged)
        return UNWIND_END;
    note_live(&scan, &unwind->registers);

    for (size_t i; (i = next_stack(&scan)) < scope->stack_count;) {
        const struct stack *stack = &scope->stacks[i];
        uintptr_t from = max_u64(scan.from[i], unwind->lowest[i]);

        /* If the walk has read a record here, `lowest` is its return address, already reported. */
        if (stack == unwind->stack && unwind->cursor.lowest > from)
            from = align_up(unwind->cursor.lowest, WORD_BYTES) + WORD_BYTES;
        scan.done[i] = true;
        if (!scan_stack(&scan, from, stack->high))
            return UNWIND_STOPPED;
    }
    return UNWIND_END;
}
