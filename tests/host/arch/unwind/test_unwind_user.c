/* Unprivileged chains. The scene's callback fails the test if asked for anything off that stack. */
#include "tests/host/arch/unwind/unwind_support.h"

#define ALIAS(offset) (USER_ALIAS + (offset))

static const struct unwind_registers in_body = {ALIAS(IN_BODY), USER_STACK, USER_STACK + 80, 0};

static int fresh(void **state)
{
    (void)state;
    scene_reset(&x86_calls);
    put_callers();
    put_record(USER, 10, slot(USER, 20), ALIAS(AFTER_B));
    put_record(USER, 20, slot(USER, 62), ALIAS(AFTER_C));
    put_record(USER, 62, 0, USER_EXIT);
    return 0;
}

static void walk_user(struct unwind_registers registers)
{
    unwind_from_registers_at(&scene.unwind, &scene.scope, &registers, true);
    walk_on();
}

CASE(one_walk_gives_both_chains)
{
    put_record(HANDLER, 0, slot(HANDLER, 8), code(AFTER_A));
    put_trap(HANDLER, 8, UNWIND_MARK_USER_TRAP, in_body);
    walk_record(slot(HANDLER, 0));
    assert_frames(UNWIND_END, AFTER_A, IN_BODY, AFTER_B, AFTER_C);
    for (size_t i = 0; i < scene.count; i++) {
        assert_int_equal(scene.frames[i].unprivileged, i >= 1);
        assert_int_equal(scene.frames[i].source == UNWIND_INTERRUPTED, i == 1);
    }
}

CASE(hints_apply_through_the_alias)
{
    walk_user(REGISTERS(ALIAS(IN_RECORD), slot(USER, 8), 0, 0));
    assert_frames(UNWIND_END, IN_RECORD, AFTER_B, AFTER_C);
    walk_user(REGISTERS(ALIAS(IN_RETURN), slot(USER, 10), slot(USER, 20), 0));
    assert_frames(UNWIND_END, IN_RETURN, AFTER_B, AFTER_C);
    walk_user(REGISTERS(ALIAS(IN_LINK), slot(USER, 20), slot(USER, 20), ALIAS(AFTER_B) ^ BIT(54)));
    assert_frames(UNWIND_END, IN_LINK, AFTER_B, AFTER_C);
}

CASE(the_outermost_function_ends_cleanly_at_any_instruction)
{
    walk_user(REGISTERS(ALIAS(IN_RETURN), slot(USER, 62), 0, 0));
    assert_frames(UNWIND_END, IN_RETURN);
    walk_user(REGISTERS(ALIAS(IN_LINK), slot(USER, 64), 0, USER_EXIT));
    assert_frames(UNWIND_END, IN_LINK);
    walk_user(REGISTERS(USER_EXIT, slot(USER, 64), 0, 0));
    assert_frames(UNWIND_END, USER_EXIT - code(0));
}

CASE(a_call_to_the_privileged_address_is_a_wild_one)
{
    put_word(USER, 5, ALIAS(AFTER_INDIRECT));
    walk_user(REGISTERS(code(IN_UNKNOWN), slot(USER, 5), slot(USER, 20), 0));
    assert_frames(UNWIND_END, IN_UNKNOWN, AFTER_INDIRECT, AFTER_C);
}

CASE(a_frame_pointer_off_that_stack_reads_nothing)
{
    const uintptr_t pointers[] = {0, slot(TASK, 20), USER_STACK - 16, slot(USER, 63)};

    for (size_t i = 0; i < COUNT_OF(pointers); i++) {
        scene.user_reads = 0;
        walk_user(REGISTERS(ALIAS(IN_BODY), USER_STACK, pointers[i], 0));
        assert_frames(UNWIND_OFF_STACK, IN_BODY);
        assert_int_equal(scene.user_reads, 0);

        put_word(USER, 10, pointers[i]);
        walk_user(in_body);
        assert_frames(UNWIND_OFF_STACK, IN_BODY, AFTER_B);
        assert_int_equal(scene.user_reads, 1);
    }
}

CASE(marks_and_privileged_addresses_are_refused_there)
{
    const uintptr_t forged[] = {UNWIND_MARK_END, UNWIND_MARK_TRAP, UNWIND_MARK_USER_TRAP,
                                code(AFTER_C), ALIAS(CODE_BYTES + 1)};

    for (size_t i = 0; i < COUNT_OF(forged); i++) {
        put_trap(USER, 20, forged[i], REGISTERS(.pc = code(IN_BODY), .fp = slot(TASK, 20)));
        walk_user(in_body);
        assert_frames(UNWIND_NOT_CODE, IN_BODY, AFTER_B);
    }
}

CASE(a_failed_copy_or_a_loop_breaks_the_chain)
{
    put_word(USER, 20, slot(USER, 10));
    walk_user(in_body);
    assert_frames(UNWIND_BACKWARD, IN_BODY, AFTER_B, AFTER_C);
    scene.unreadable = slot(USER, 20);
    walk_user(in_body);
    assert_frames(UNWIND_UNREADABLE, IN_BODY, AFTER_B);
}

CASE(the_depth_is_bounded)
{
    scene.user.max_depth = 3;
    walk_user(in_body);
    assert_frames(UNWIND_END, IN_BODY, AFTER_B, AFTER_C);
    scene.user.max_depth = 2;
    walk_user(in_body);
    assert_frames(UNWIND_STOPPED, IN_BODY, AFTER_B);
}

CASE(without_a_description_only_the_instruction_is_given)
{
    scene.scope.user = NULL;
    walk_user(REGISTERS(ALIAS(IN_BODY), slot(TASK, 20), slot(TASK, 20), 0));
    assert_frames(UNWIND_OFF_STACK, ALIAS(IN_BODY) - code(0));
    assert_true(scene.frames[0].unprivileged);
}

CASE(unprivileged_registers_never_start_a_scan)
{
    walk_user(REGISTERS(ALIAS(IN_BODY), slot(TASK, 0), slot(TASK, 0), 0));
    scan_on();
    assert_no_frames(UNWIND_END);

    put_trap(HANDLER, 8, UNWIND_MARK_USER_TRAP, REGISTERS(.sp = slot(TASK, 0)));
    unwind_from_record(&scene.unwind, &scene.scope, slot(HANDLER, 0));
    scan_on();
    assert_no_frames(UNWIND_END);
}

FIXTURE(.setup = fresh);
