/*
 * The frame-pointer unwinder. It takes no lock, and reads nothing but the stacks that it is given.
 *
 * On both architectures a frame pointer addresses a record of two words: the caller's frame
 * pointer and the return address. A record must be aligned, lie in a known stack above everything
 * visited there, and return into code. Stack that was visited is used up, so every walk ends.
 */
#pragma once

#include "arch/cpu.h"
#include "arch/unwind/marks.h"

struct unwind_record {
    uintptr_t fp;
    uintptr_t pc; /* or one of the marks */
};

/* Where an exception struck. */
struct unwind_registers {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    uintptr_t link; /* where the architecture has such a register */
};

/* What exception entry leaves at the bottom of its frame. */
struct unwind_trap_record {
    struct unwind_record record;
    struct unwind_registers registers;
};

/* All that a walk may trust. */
struct unwind_scope {
    const struct stack *stacks;
    size_t stack_count; /* at most CPU_STACK_COUNT */
    uintptr_t code_start;
    uintptr_t code_bytes;
};

enum unwind_source {
    UNWIND_RETURN,      /* a return address */
    UNWIND_INTERRUPTED, /* the instruction that an exception struck */
};

struct unwind_frame {
    uintptr_t pc;
    enum unwind_source source;
};

enum unwind_status {
    UNWIND_FRAME,   /* a step found one more */
    UNWIND_END,     /* the chain ended where its stack begins */
    UNWIND_STOPPED, /* by the callback */
    /* The rest are broken chains. */
    UNWIND_MISALIGNED,
    UNWIND_OFF_STACK,
    UNWIND_BACKWARD,
    UNWIND_NOT_CODE,
};

/* What an ordinary step needs, apart so that a walk can keep it in registers. */
struct unwind_cursor {
    uintptr_t fp;
    uintptr_t visited; /* a record must lie above this */
    uintptr_t last;    /* and no higher than this */
};

struct unwind {
    struct unwind_scope scope;
    struct unwind_cursor cursor;
    size_t stack;
    uintptr_t visited[CPU_STACK_COUNT]; /* for the stacks that the cursor is not in */
    bool interrupted;                   /* `registers` has yet to be reported */
    struct unwind_registers registers;
};

/* The first frame is that record's return address, or the interrupted instruction. */
void unwind_from_record(struct unwind *unwind, const struct unwind_scope *scope, uintptr_t fp);
void unwind_from_registers(struct unwind *unwind, const struct unwind_scope *scope,
                           const struct unwind_registers *registers);

enum unwind_status unwind_step(struct unwind *unwind, struct unwind_frame *frame);

/* Fills the array. *status says why there are no more. */
size_t unwind_collect(struct unwind *unwind, struct unwind_frame *frames, size_t capacity,
                      enum unwind_status *status);

static inline bool unwind_is_broken(enum unwind_status status)
{
    return status > UNWIND_STOPPED;
}

const char *unwind_status_text(enum unwind_status status);

static ALWAYS_INLINE bool unwind_is_code(const struct unwind_scope *scope, uintptr_t pc)
{
    return pc - scope->code_start < scope->code_bytes;
}

/* The ordinary step, from one call to the one before. Anything else is left to unwind_step(). */
static ALWAYS_INLINE bool unwind_advance(const struct unwind_scope *scope,
                                         struct unwind_cursor *cursor, struct unwind_frame *frame)
{
    uintptr_t fp = cursor->fp;

    if (UNLIKELY(fp % sizeof(uintptr_t) || fp <= cursor->visited || fp > cursor->last))
        return false;

    struct unwind_record record = *(const struct unwind_record *)fp;
    uintptr_t pc = record.pc & CPU_CODE_ADDRESS_MASK;

    if (UNLIKELY(!unwind_is_code(scope, pc)))
        return false;
    cursor->visited = fp;
    cursor->fp = record.fp;
    *frame = (struct unwind_frame){pc, UNWIND_RETURN};
    return true;
}

/* Returns whether the walk should go on. */
typedef bool unwind_consumer(struct unwind_frame frame, void *context);

/* Inline, so that a known callback is too. */
static ALWAYS_INLINE enum unwind_status unwind_walk(struct unwind *unwind, unwind_consumer *consume,
                                                    void *context)
{
    const struct unwind_scope scope = unwind->scope;

    for (;;) {
        struct unwind_frame special;
        enum unwind_status status = unwind_step(unwind, &special);

        if (status != UNWIND_FRAME)
            return status;

        struct unwind_cursor cursor = unwind->cursor;
        struct unwind_frame frame;
        bool more = consume(special, context);

        while (more && unwind_advance(&scope, &cursor, &frame))
            more = consume(frame, context);
        unwind->cursor = cursor;
        if (!more)
            return UNWIND_STOPPED;
    }
}
