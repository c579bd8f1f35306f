/* The x86-64 half of every exception. */
#include "arch/common/trap.h"
#include "arch/common/user.h"
#include "arch/unwind/unwind.h"
#include "arch/x86_64/cause.h"
#include "arch/x86_64/descriptors.h"
#include "arch/x86_64/interrupt.h"
#include "arch/x86_64/machine_check.h"
#include "arch/x86_64/registers.h"

/* What one handler may use of its stack. A nested exception starts this much lower. */
#define HANDLER_BYTES (12 * KIB)

#define RFLAGS_ALWAYS_SET BIT(1)
#define SELECTOR_PRIVILEGE 3

enum {
    RAX,
    RBX,
    RCX,
    RDX,
    RSI,
    RDI,
    GENERAL_COUNT = 15
};

/* As vectors.S and the CPU push it. */
struct trap_frame {
    struct unwind_trap_record unwind;
    uint64_t general[GENERAL_COUNT];
    uint64_t vector, error_code;
    uint64_t rip, cs, rflags, rsp, ss;
};

void x86_trap(struct trap_frame *frame);

/* Restores GS and clears RFLAGS.AC, which lifts SMAP. Unprivileged code can change both. */
static void enter_from_user(struct trap_frame *frame)
{
    struct x86_table_register gdtr;

    __asm__ volatile("sgdt %0" : "=m"(gdtr));
    write_msr(MSR_GS_BASE, gdtr.base - offsetof(struct cpu, private.gdt));
    if (user_access_is_prevented())
        __asm__ volatile("clac" : : : "memory");
    frame->unwind.record.pc = UNWIND_MARK_USER_TRAP;
}

void x86_trap(struct trap_frame *frame)
{
    bool unprivileged = frame->cs & SELECTOR_PRIVILEGE;

    if (unprivileged)
        enter_from_user(frame);

    struct x86_tss *tss = &cpu_self()->private.tss;
    unsigned stack = x86_vector_stack(frame->vector);
    struct trap trap = {
        .fault = x86_decode_fault(frame->vector, frame->error_code, READ_REGISTER(cr2)),
        .at = &frame->unwind.registers,
        .frame = frame,
        .unprivileged = unprivileged,
    };

    if (frame->rip == (uintptr_t)x86_halt + X86_HALT_OFFSET)
        frame->rip++;
    tss->ist[stack] -= HANDLER_BYTES;
    if (unprivileged && frame->vector == VECTOR_USER_EXIT)
        user_finish(&trap, frame->general[RAX]);
    else if (!x86_handle_interrupt(&trap))
        trap_dispatch(&trap);
    if (frame->vector == VECTOR_MACHINE_CHECK)
        machine_check_end();
    tss->ist[stack] += HANDLER_BYTES;
}

void trap_redirect(struct trap_frame *frame, uintptr_t sp, enum error error)
{
    frame->general[RDI] = sp;
    frame->general[RSI] = error;
    frame->rip = (uintptr_t)recovery_resume;
    frame->cs = SELECTOR_CODE;
    frame->rflags = RFLAGS_ALWAYS_SET;
    frame->rsp = sp;
    frame->ss = SELECTOR_DATA;
}

void fault_describe(const struct fault *fault, char *text, size_t bytes)
{
    x86_describe_fault(fault, text, bytes);
}

bool trap_register(const struct trap *trap, size_t index, struct trap_register *result)
{
    static const char *const names[GENERAL_COUNT] = {"rax", "rbx", "rcx", "rdx", "rsi",
                                                     "rdi", "rbp", "r8",  "r9",  "r10",
                                                     "r11", "r12", "r13", "r14", "r15"};
    const struct trap_frame *frame = trap->frame;
    const struct trap_register others[] = {
        {"rsp", frame->rsp}, {"rip", frame->rip},         {"rflags", frame->rflags},
        {"cs", frame->cs},   {"cr3", READ_REGISTER(cr3)}, {"cr4", READ_REGISTER(cr4)},
    };

    if (index >= GENERAL_COUNT + COUNT_OF(others))
        return frame->vector == VECTOR_MACHINE_CHECK &&
               machine_check_register(index - GENERAL_COUNT - COUNT_OF(others), result);
    *result = index < GENERAL_COUNT ? (struct trap_register){names[index], frame->general[index]}
                                    : others[index - GENERAL_COUNT];
    return true;
}
