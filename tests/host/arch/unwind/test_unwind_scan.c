/* The scanner, and each architecture's way to tell a return address. */
#include <stdlib.h>

#include "tests/host/arch/unwind/unwind_support.h"

static int fresh(void **state)
{
    (void)state;
    scene_reset(&arm_calls);
    put_callers();
    return 0;
}

static void scan_registers(struct unwind_registers registers)
{
    unwind_from_registers(&scene.unwind, &scene.scope, &registers);
    scan_on();
}

CASE(guesses_follow_calls_and_lie_above_the_stack_pointer)
{
    put_word(TASK, 3, code(AFTER_A));
    put_word(TASK, 4, code(AFTER_INDIRECT) | BIT(54));
    put_word(TASK, 5, code(IN_BODY));
    put_word(TASK, 63, code(AFTER_A));
    scan_registers(REGISTERS(.sp = slot(TASK, 3) + 1));
    assert_frames(UNWIND_END, AFTER_INDIRECT, AFTER_B, AFTER_C, AFTER_A);
    for (size_t i = 0; i < scene.count; i++)
        assert_true(scene.frames[i].guessed);
}

CASE(a_scan_takes_over_where_the_chain_broke)
{
    put_record(TASK, 10, 0, code(AFTER_A));
    walk_record(slot(TASK, 10));
    assert_frames(UNWIND_OFF_STACK, AFTER_A);
    scan_on();
    assert_frames(UNWIND_END, AFTER_B, AFTER_C);
}

CASE(a_scan_ends_at_a_root_but_not_at_a_stray_copy_of_its_mark)
{
    put_record(TASK, 10, 1, UNWIND_MARK_END);
    put_record(TASK, 24, 0, UNWIND_MARK_END);
    scan_registers(REGISTERS(.sp = slot(TASK, 0)));
    assert_frames(UNWIND_END, AFTER_B);
}

CASE(a_scan_crosses_an_exception)
{
    put_word(HANDLER, 2, code(AFTER_A));
    put_trap(HANDLER, 58, UNWIND_MARK_TRAP, REGISTERS(code(AFTER_INDIRECT), slot(TASK, 24), 0, 0));
    scan_registers(REGISTERS(.sp = slot(HANDLER, 0)));
    assert_frames(UNWIND_END, AFTER_A, AFTER_INDIRECT, AFTER_C);
    assert_int_equal(scene.frames[1].source, UNWIND_INTERRUPTED);
}

CASE(a_scan_copes_with_a_stack_pointer_off_the_stack)
{
    /* The scene's stacks lie closer together than a guard is long. */
    scene.scope.stack_count = 1;
    scan_registers(REGISTERS(.sp = slot(TASK, 0) - 256));
    assert_frames(UNWIND_END, AFTER_B, AFTER_C);
    scan_registers(REGISTERS(.fp = slot(TASK, 30)));
    assert_frames(UNWIND_END, AFTER_C);
    scan_registers(REGISTERS(0));
    assert_no_frames(UNWIND_END);
}

static bool refuse(struct unwind_frame frame, void *context)
{
    (void)frame;
    ++*(unsigned *)context;
    return false;
}

CASE(the_consumer_can_stop_a_scan)
{
    unsigned calls = 0;

    unwind_from_record(&scene.unwind, &scene.scope, slot(TASK, 20));
    assert_int_equal(unwind_scan(&scene.unwind, refuse, &calls), UNWIND_STOPPED);
    assert_int_equal(calls, 1);
}

/* The instruction starts the code, so that the sanitizer sees a read before it. */
static enum unwind_call call_at_start(const struct unwind_calls *calls, const void *bytes,
                                      size_t length)
{
    uint8_t *text = memcpy(calloc(length + 1, 1), bytes, length);
    enum unwind_call call = calls->before(text, length + 1, length);

    free(text);
    return call;
}

#define X86(bytes) call_at_start(&x86_calls, bytes, sizeof(bytes) - 1)
#define ARM(word) call_at_start(&arm_calls, &(uint32_t){word}, 4)

CASE(x86_calls_are_known_in_every_form)
{
    assert_int_equal(X86("\xe8\xfb\xff\xff\xff"), UNWIND_DIRECT_CALL);
    assert_int_equal(X86("\xff\xd0"), UNWIND_INDIRECT_CALL);             /* *%rax */
    assert_int_equal(X86("\x41\xff\xd4"), UNWIND_INDIRECT_CALL);         /* *%r12 */
    assert_int_equal(X86("\xff\x10"), UNWIND_INDIRECT_CALL);             /* *(%rax) */
    assert_int_equal(X86("\xff\x55\x08"), UNWIND_INDIRECT_CALL);         /* *8(%rbp) */
    assert_int_equal(X86("\xff\x14\x24"), UNWIND_INDIRECT_CALL);         /* *(%rsp) */
    assert_int_equal(X86("\xff\x54\x24\x08"), UNWIND_INDIRECT_CALL);     /* *8(%rsp) */
    assert_int_equal(X86("\xff\x15\0\1\0\0"), UNWIND_INDIRECT_CALL);     /* *256(%rip) */
    assert_int_equal(X86("\xff\x90\0\1\0\0"), UNWIND_INDIRECT_CALL);     /* *256(%rax) */
    assert_int_equal(X86("\xff\x14\xc5\0\1\0\0"), UNWIND_INDIRECT_CALL); /* *256(,%rax,8) */

    assert_int_equal(X86("\xe8\xfa\xff\xff\xff"), UNWIND_NO_CALL); /* to before the code */
    assert_int_equal(X86("\xe8\1\0\0\0"), UNWIND_NO_CALL);         /* to after it */
    assert_int_equal(X86("\xff\xe0"), UNWIND_NO_CALL);             /* jmp *%rax */
    assert_int_equal(X86("\xff\x14"), UNWIND_NO_CALL);             /* cut short */
    assert_int_equal(X86("\xff\xd0\x90"), UNWIND_NO_CALL);
    assert_int_equal(X86(""), UNWIND_NO_CALL);
}

CASE(arm_calls_are_known_in_every_form)
{
    assert_int_equal(ARM(0x94000001), UNWIND_DIRECT_CALL);
    assert_int_equal(call_at_start(&arm_calls, (uint32_t[]){0, 0x97ffffff}, 8), UNWIND_DIRECT_CALL);
    assert_int_equal(ARM(0xd63f0260), UNWIND_INDIRECT_CALL); /* blr x19 */
    assert_int_equal(ARM(0xd73f0822), UNWIND_INDIRECT_CALL); /* blraa x1, x2 */
    assert_int_equal(ARM(0xd63f0c3f), UNWIND_INDIRECT_CALL); /* blrabz x1 */

    assert_int_equal(ARM(0x97ffffff), UNWIND_NO_CALL); /* to before the code */
    assert_int_equal(ARM(0x94000002), UNWIND_NO_CALL); /* to after it */
    assert_int_equal(ARM(0x14000001), UNWIND_NO_CALL); /* b */
    assert_int_equal(ARM(0xd61f0260), UNWIND_NO_CALL); /* br x19 */
    assert_int_equal(call_at_start(&arm_calls, "\0\0\0\x3f\xd6", 5), UNWIND_NO_CALL);
    assert_int_equal(call_at_start(&arm_calls, "", 0), UNWIND_NO_CALL);
}

FIXTURE(.setup = fresh);
