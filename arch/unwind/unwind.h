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
    uintptr_t visited; /* a record must lie above this */
    uintptr_t last;    /* and no higher than this */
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

/* Whether unwind_advance() may be tried. */
static ALWAYS_INLINE bool unwind_is_ordinary(const struct unwind *unwind)
{
    return unwind->phase == UNWIND_AT_RECORD && !unwind->unprivileged;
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
    cursor->visited = fp + offsetof(struct unwind_record, pc);
    cursor->fp = record.fp;
    *frame = (struct unwind_frame){.pc = pc, .source = UNWIND_RETURN};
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
        if (!consume(special, context))
            return UNWIND_STOPPED;
        if (!unwind_is_ordinary(unwind))
            continue;

        struct unwind_cursor cursor = unwind->cursor;
        struct unwind_frame frame;
        bool more = true;

        while (more && unwind_advance(&scope, &cursor, &frame))
            more = consume(frame, context);
        unwind->cursor = cursor;
        if (!more)
            return UNWIND_STOPPED;
    }
}
