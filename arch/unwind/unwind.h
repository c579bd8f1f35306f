/*
 * The frame-pointer unwinder. It takes no lock, and reads nothing but what its scope names.
 *
 * On both architectures a frame pointer addresses a record of two words: the caller's frame
 * pointer and the return address. A record must be aligned, lie in a known stack above everything
 * visited there, and return into code. Stack that was visited is used up, so every walk ends.
 */
#pragma once

#include "arch/cpu.h"
#include "arch/unwind/calls.h"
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

/* Gives false where a plain read would fault. */
typedef bool unwind_reader(uintptr_t address, void *out, size_t bytes);

/* The image's own functions, run at ring 3 or EL0 through an alias and on an untrusted stack. */
struct unwind_user {
    struct stack stack;
    uintptr_t alias_start;  /* where the scope's code_start is mapped for them */
    uintptr_t exit_address; /* where the outermost one returns to, as it sees the address */
    unwind_reader *read;    /* the only way to that stack, and asked for nothing outside it */
    size_t max_depth;       /* in frames; the interrupted instruction counts, and is always given */
};

/* All that a walk may trust. */
struct unwind_scope {
    const struct stack *stacks;
    size_t stack_count; /* at most CPU_STACK_COUNT */
    uintptr_t code_start;
    uintptr_t code_bytes;
    /* The rest is optional. */
    const uint32_t *hints; /* see hints.h; offsets count from code_start */
    size_t hint_count;
    const struct unwind_calls *calls; /* with this, the code is read too */
    const struct unwind_user *user;
};

enum unwind_source {
    UNWIND_RETURN,      /* a return address */
    UNWIND_INTERRUPTED, /* the instruction that an exception struck */
};

struct unwind_frame {
    uintptr_t pc;
    enum unwind_source source;
    bool unprivileged; /* a pc in the alias has been turned into the image's address */
    bool guessed;      /* by unwind_scan() */
};

enum unwind_status {
    UNWIND_FRAME,   /* a step found one more */
    UNWIND_END,     /* the chain ended where its stack begins */
    UNWIND_STOPPED, /* by the callback, or at an unprivileged chain's greatest depth */
    /* The rest are broken chains. */
    UNWIND_MISALIGNED,
    UNWIND_OFF_STACK,
    UNWIND_BACKWARD,
    UNWIND_NOT_CODE,
    UNWIND_UNREADABLE,
    UNWIND_UNKNOWN_CALLER,
};

/* What an ordinary step needs, apart so that a walk can keep it in registers. */
struct unwind_cursor {
    uintptr_t fp;
    uintptr_t not_last; /* the complement of the highest address that a record can have */
    uintptr_t rank;     /* of the highest word visited; a record's must be greater */
    uintptr_t not_code; /* the complement of code_start: x86-64 adds it without a copy */
};

/* What the next step reports. */
enum unwind_phase {
    UNWIND_AT_RECORD,
    UNWIND_AT_REGISTERS, /* the interrupted instruction */
    UNWIND_AT_CALLER,    /* its caller */
};

/* A copy goes on from the same place, independently. */
struct unwind {
    struct unwind_scope scope;
    struct unwind_cursor cursor;
    const struct stack *stack;          /* the cursor's, or NULL */
    uintptr_t visited[CPU_STACK_COUNT]; /* for the stacks that the cursor is not in */
    enum unwind_phase phase;
    bool unprivileged;
    size_t user_depth;
    struct unwind_registers registers; /* of the last exception passed, or of the start */
};

/*
 * The first frame is that record's return address, or the interrupted instruction. An exception's
 * record will do as well, and its mark then says whether it struck unprivileged code.
 */
void unwind_from_record(struct unwind *unwind, const struct unwind_scope *scope, uintptr_t fp);
void unwind_from_registers(struct unwind *unwind, const struct unwind_scope *scope,
                           const struct unwind_registers *registers);

/* As unwind_from_registers(), with a flag for registers that come from ring 3 or EL0. */
void unwind_from_registers_at(struct unwind *unwind, const struct unwind_scope *scope,
                              const struct unwind_registers *registers, bool unprivileged);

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

/* The call that would return here. A scope that cannot tell takes any code for a direct one. */
enum unwind_call unwind_call_before(const struct unwind_scope *scope, uintptr_t pc);

static inline bool unwind_stack_holds(const struct stack *stack, uintptr_t address)
{
    return address >= stack->low && address < stack->high;
}

/* It is the call, just before the return address, that must be in the code. */
static ALWAYS_INLINE bool unwind_returns_to_code(const struct unwind_scope *scope,
                                                 const struct unwind_cursor *cursor, uintptr_t pc)
{
    return pc + cursor->not_code < scope->code_bytes;
}

/*
 * The last record has the greatest rank there is, and each word down has one less. An address above
 * it borrows, and a misaligned one rotates a zero into the top bits, so both rank far lower than
 * any word of a stack. One comparison thus checks alignment, both bounds and progress.
 */
static ALWAYS_INLINE uintptr_t unwind_rank(const struct unwind_cursor *cursor, uintptr_t address)
{
    uintptr_t not_distance = address + cursor->not_last;

    return not_distance >> 3 | not_distance << 61;
}

/* The address of the highest word visited, for a cursor that is in a stack. */
static inline uintptr_t unwind_visited(const struct unwind_cursor *cursor)
{
    return ~cursor->not_last - ~cursor->rank * sizeof(uintptr_t);
}

/* The ordinary step, from one call to the one before. Anything else is left to unwind_step(). */
static ALWAYS_INLINE bool unwind_advance(const struct unwind_scope *scope,
                                         struct unwind_cursor *cursor, struct unwind_frame *frame)
{
    uintptr_t rank = unwind_rank(cursor, cursor->fp);

    if (UNLIKELY(rank <= cursor->rank))
        return false;

    const struct unwind_record *record = (const struct unwind_record *)cursor->fp;
    uintptr_t pc = record->pc & CPU_CODE_ADDRESS_MASK;

    if (UNLIKELY(!unwind_returns_to_code(scope, cursor, pc)))
        return false;
    cursor->rank = rank;
    cursor->fp = record->fp;
    *frame = (struct unwind_frame){.pc = pc, .source = UNWIND_RETURN};
    return true;
}

/* Returns whether the walk should go on. */
typedef bool unwind_consumer(struct unwind_frame frame, void *context);

/* Takes ordinary steps for as long as there are any. Gives false if the consumer stopped them. */
static ALWAYS_INLINE bool unwind_run(struct unwind *unwind, unwind_consumer *consume, void *context)
{
    const struct unwind_scope scope = unwind->scope;
    struct unwind_cursor cursor = unwind->cursor;
    struct unwind_frame frame;
    bool more = true;

    /* Two steps a turn, so that the old and the new rank swap registers and need no copy. */
    while (more && unwind_advance(&scope, &cursor, &frame)) {
        more = consume(frame, context);
        if (!more || !unwind_advance(&scope, &cursor, &frame))
            break;
        more = consume(frame, context);
    }
    unwind->cursor = cursor;
    return more;
}

/* Inline, so that a known callback is too. */
static ALWAYS_INLINE enum unwind_status unwind_walk(struct unwind *unwind, unwind_consumer *consume,
                                                    void *context)
{
    for (;;) {
        bool ordinary = unwind->phase == UNWIND_AT_RECORD && !unwind->unprivileged;

        if (ordinary && !unwind_run(unwind, consume, context))
            return UNWIND_STOPPED;

        struct unwind_frame frame;
        enum unwind_status status = unwind_step(unwind, &frame);

        if (status != UNWIND_FRAME)
            return status;
        if (!consume(frame, context))
            return UNWIND_STOPPED;
    }
}
