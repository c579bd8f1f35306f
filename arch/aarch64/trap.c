/* The arm64 half of every exception. */
#include "arch/common/trap.h"
#include "arch/aarch64/cause.h"
#include "arch/aarch64/gic.h"
#include "arch/aarch64/registers.h"
#include "arch/common/user.h"
#include "arch/unwind/unwind.h"

#define GENERAL_COUNT 29 /* x29 and x30 are in the unwinder's record */

#define SPSR_SP_ELX BIT(0)
#define SPSR_LEVEL_SHIFT 2
#define SPSR_LEVEL BITS(3, 2)
#define SPSR_ALL_MASKED BITS(9, 6)

#define CLASS_SUPERVISOR_CALL 0x15

/* As vectors.S stores it. The SIMD registers follow. */
struct trap_frame {
    struct unwind_trap_record unwind;
    uint64_t general[GENERAL_COUNT];
    uint64_t spsr;
};

void arm_trap(struct trap_frame *frame, enum arm_vector vector);

void arm_trap(struct trap_frame *frame, enum arm_vector vector)
{
    struct trap trap = {
        .fault = arm_decode_fault(vector, READ_OWN(esr), READ_OWN(far)),
        .at = &frame->unwind.registers,
        .frame = frame,
        .unprivileged = !(frame->spsr & SPSR_LEVEL),
    };

    if (trap.unprivileged)
        frame->unwind.record.pc = UNWIND_MARK_USER_TRAP;
    if (trap.unprivileged && vector == ARM_VECTOR_SYNCHRONOUS &&
        bit_field(trap.fault.code, 31, 26) == CLASS_SUPERVISOR_CALL)
        user_finish(&trap, frame->general[0]);
    else if (vector == ARM_VECTOR_IRQ && cpu_self()->private.gic_open)
        arm_handle_interrupt(&trap);
    else
        trap_dispatch(&trap);
}

void trap_redirect(struct trap_frame *frame, uintptr_t sp, enum error error)
{
    frame->general[0] = sp;
    frame->general[1] = error;
    frame->unwind.registers.pc = (uintptr_t)recovery_resume;
    frame->unwind.registers.sp = sp;
    frame->spsr = (frame->spsr & SPSR_SP_ELX) | arm_exception_level() << SPSR_LEVEL_SHIFT |
                  SPSR_ALL_MASKED | (cpu_self()->private.has_pan ? PSTATE_PAN : 0);
}

void fault_describe(const struct fault *fault, char *text, size_t bytes)
{
    arm_describe_fault(fault, text, bytes);
}

bool trap_register(const struct trap *trap, size_t index, struct trap_register *result)
{
    static const char names[GENERAL_COUNT][4] = {
        "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",
        "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19",
        "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28"};
    const struct trap_frame *frame = trap->frame;
    const struct trap_register others[] = {
        {"x29", trap->at->fp},  {"x30", trap->at->link}, {"sp", trap->at->sp},
        {"pc", trap->at->pc},   {"spsr", frame->spsr},   {"ttbr0", READ_OWN(ttbr0)},
        {"tcr", READ_OWN(tcr)},
    };

    if (index >= GENERAL_COUNT + COUNT_OF(others))
        return false;
    *result = index < GENERAL_COUNT ? (struct trap_register){names[index], frame->general[index]}
                                    : others[index - GENERAL_COUNT];
    return true;
}
