/*
 * The frame-pointer unwinder. It takes no lock, and reads nothing but what its scope names.
 *
 * On both architectures a frame pointer addresses a record of two words: the caller's frame
 * pointer and the return address. A record must be aligned, lie in a known stack above everything
 * already read there, and return into code. No record is read twice, so every walk ends.
 */
#pragma once

#include "arch/unwind/calls.h"
#include "arch/unwind/marks.h"
#include "arch/user.h"

struct unwind_record {
    uintptr_t fp;
    uintptr_t pc; /* or one of the marks */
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
    /* The rest is optional. */
    const uint32_t *hints; /* see hints.h; offsets count from code_start */
    size_t hint_count;
    const struct unwind_calls *calls; /* lets the walk check for a call by reading the code */
    const struct unwind_user *user;
};

enum unwind_source {
    UNWIND_RETURN,      /* a return address */
    UNWIND_INTERRUPTED, /* the instruction that an exception interrupted */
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

/* A walk's place in its current stack. If `fp` is in no known stack, the bounds admit nothing. */
struct unwind_cursor {
    uintptr_t fp;          /* the next record */
    uintptr_t lowest;      /* the lowest address that may still be read */
    uintptr_t last_record; /* the highest address at which a whole record fits */
};

/* What the next step reports. */
enum unwind_phase {
    UNWIND_AT_RECORD,
    UNWIND_AT_REGISTERS, /* the interrupted instruction */
    UNWIND_AT_CALLER,    /* its caller */
};

/* A walk in progress. It can be copied, and each copy continues independently. */
struct unwind {
    struct unwind_scope scope;
    struct unwind_cursor cursor;
    const struct stack *stack;         /* the cursor's, or NULL */
    uintptr_t lowest[CPU_STACK_COUNT]; /* as in the cursor, for each stack that the walk left */
    enum unwind_phase phase;
    bool unprivileged;
    size_t user_depth;
    struct unwind_registers registers; /* of the last exception passed, or of the start */
};

/* Starts a walk at the record's return address, or for an exception's record at its instruction. */
void unwind_from_record(struct unwind *unwind, const struct unwind_scope *scope, uintptr_t fp);

/* Starts a walk at an interrupted instruction. */
void unwind_from_registers(struct unwind *unwind, const struct unwind_scope *scope,
                           const struct unwind_registers *registers);

/* As unwind_from_registers(), with a flag for registers that come from ring 3 or EL0. */
void unwind_from_registers_at(struct unwind *unwind, const struct unwind_scope *scope,
                              const struct unwind_registers *registers, bool unprivileged);

/* Gives the next frame and UNWIND_FRAME, or else the reason why there is none. */
enum unwind_status unwind_step(struct unwind *unwind, struct unwind_frame *frame);

/* Fills the array. *status says why there are no more. */
size_t unwind_collect(struct unwind *unwind, struct unwind_frame *frames, size_t capacity,
                      enum unwind_status *status);

static inline bool unwind_is_broken(enum unwind_status status)
{
    return status > UNWIND_STOPPED;
}

const char *unwind_status_text(enum unwind_status status);

static inline bool unwind_is_code(const struct unwind_scope *scope, uintptr_t pc)
{
    return pc - scope->code_start < scope->code_bytes;
}

/* The kind of call that would return to `pc`. Without scope->calls, all code counts as direct. */
enum unwind_call unwind_call_before(const struct unwind_scope *scope, uintptr_t pc);

static inline bool unwind_stack_holds(const struct stack *stack, uintptr_t address)
{
    return address >= stack->low && address < stack->high;
}

/* The call must be in the code, so its return address may be the end, but not the start. */
static ALWAYS_INLINE bool unwind_returns_to_code(const struct unwind_scope *scope, uintptr_t pc)
{
    uintptr_t code_end = scope->code_start + scope->code_bytes;

    return pc > scope->code_start && pc <= code_end;
}

/*
 * The common case of unwind_step(): a valid record of a privileged call. For anything else it
 * changes nothing and returns false.
 */
static ALWAYS_INLINE bool unwind_advance(const struct unwind_scope *scope,
                                         struct unwind_cursor *cursor, struct unwind_frame *frame)
{
    uintptr_t fp = cursor->fp;

    if (UNLIKELY(!is_aligned(fp, sizeof(fp)) || fp < cursor->lowest || fp > cursor->last_record))
        return false;

    const struct unwind_record *record = (const struct unwind_record *)fp;
    uintptr_t pc = record->pc & CPU_CODE_ADDRESS_MASK;

    if (UNLIKELY(!unwind_returns_to_code(scope, pc)))
        return false;
    cursor->lowest = fp + sizeof(fp);
    cursor->fp = record->fp;
    *frame = (struct unwind_frame){.pc = pc, .source = UNWIND_RETURN};
    return true;
}

/* Returns whether the walk should go on. */
typedef bool unwind_consumer(struct unwind_frame frame, void *context);

/* Repeats unwind_advance() for as long as it applies. False if the consumer stopped the walk. */
static ALWAYS_INLINE bool unwind_run(struct unwind *unwind, unwind_consumer *consume, void *context)
{
    /* Local copies stay in registers, whatever the consumer writes. */
    const struct unwind_scope scope = unwind->scope;
    struct unwind_cursor cursor = unwind->cursor;
    struct unwind_frame frame;
    bool more = true;

#pragma GCC unroll 4
    while (more) {
        if (!unwind_advance(&scope, &cursor, &frame))
            break;
        more = consume(frame, context);
    }
    unwind->cursor = cursor;
    return more;
}

/* Passes each frame to the consumer. Inline, so that a known consumer is inlined too. */
static ALWAYS_INLINE enum unwind_status unwind_walk(struct unwind *unwind, unwind_consumer *consume,
                                                    void *context)
{
    for (;;) {
        bool common = unwind->phase == UNWIND_AT_RECORD && !unwind->unprivileged;

        if (common && !unwind_run(unwind, consume, context))
            return UNWIND_STOPPED;

        struct unwind_frame frame;
        enum unwind_status status = unwind_step(unwind, &frame);

        if (status != UNWIND_FRAME)
            return status;
        if (!consume(frame, context))
            return UNWIND_STOPPED;
    }
}
