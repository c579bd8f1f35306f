/* Privileged chains: records, exceptions, hints and wild jumps. */
#include "tests/host/arch/unwind/unwind_support.h"

#define SIGNATURE UINT64_C(0x5a3c000000000000)
#define WILD (-code(0)) /* address 0, as an offset in the code */

static int fresh(void **state)
{
    (void)state;
    scene_reset(&x86_calls);
    put_callers();
    return 0;
}

CASE(steps_follow_the_records_and_then_keep_saying_why_not)
{
    struct unwind_frame frame;

    unwind_from_record(&scene.unwind, &scene.scope, slot(TASK, 20));
    for (uintptr_t offset = AFTER_B; offset <= AFTER_C; offset += AFTER_C - AFTER_B) {
        assert_int_equal(unwind_step(&scene.unwind, &frame), UNWIND_FRAME);
        assert_int_equal(frame.pc, code(offset));
        assert_int_equal(frame.source, UNWIND_RETURN);
        assert_false(frame.unprivileged || frame.guessed);
    }
    assert_int_equal(unwind_step(&scene.unwind, &frame), UNWIND_END);
    assert_int_equal(unwind_step(&scene.unwind, &frame), UNWIND_END);
}

CASE(a_stopped_walk_goes_on_where_it_stood)
{
    put_record(TASK, 0, slot(TASK, 20), code(AFTER_A));
    unwind_from_record(&scene.unwind, &scene.scope, slot(TASK, 0));
    scene.count = unwind_collect(&scene.unwind, NULL, 0, &scene.status);
    assert_no_frames(UNWIND_STOPPED);
    scene.count = unwind_collect(&scene.unwind, scene.frames, 2, &scene.status);
    assert_frames(UNWIND_STOPPED, AFTER_A, AFTER_B);
    walk_on();
    assert_frames(UNWIND_END, AFTER_C);
}

CASE(each_bad_frame_pointer_has_its_status)
{
    const uintptr_t cases[][2] = {
        {slot(TASK, 20) + 4, UNWIND_MISALIGNED}, {slot(TASK, 10), UNWIND_BACKWARD},
        {slot(TASK, 62) + 1, UNWIND_OFF_STACK},  {slot(TASK, 2), UNWIND_BACKWARD},
        {slot(TASK, 63), UNWIND_OFF_STACK},      {slot(TASK, 64), UNWIND_OFF_STACK},
        {slot(TASK, 0) - 16, UNWIND_OFF_STACK},  {0, UNWIND_OFF_STACK},
        {UINTPTR_MAX - 7, UNWIND_OFF_STACK},     {slot(HANDLER, 4), UNWIND_OFF_STACK},
        {slot(TASK, 40), UNWIND_NOT_CODE},
    };

    /* Each of these would pass for a frame, if it were read. */
    put_record(TASK, 2, 0, code(AFTER_B));
    put_record(HANDLER, 4, 0, code(AFTER_B));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_record(TASK, 10, cases[i][0], code(AFTER_A));
        walk_record(slot(TASK, 10));
        assert_frames(cases[i][1], AFTER_A);
    }
}

CASE(a_return_address_must_be_in_the_code)
{
    put_word(TASK, 31, code(CODE_BYTES));
    walk_record(slot(TASK, 20));
    assert_frames(UNWIND_END, AFTER_B, CODE_BYTES);
    put_word(TASK, 31, code(CODE_BYTES + 1));
    walk_record(slot(TASK, 20));
    assert_frames(UNWIND_NOT_CODE, AFTER_B);
    put_word(TASK, 21, code(0));
    walk_record(slot(TASK, 20));
    assert_no_frames(UNWIND_NOT_CODE);
}

CASE(nothing_follows_the_highest_record)
{
    for (uintptr_t fp = slot(TASK, 60); fp <= slot(TASK, 66); fp++) {
        put_record(TASK, 62, fp, code(AFTER_A));
        walk_record(slot(TASK, 62));
        assert_true(unwind_is_broken(scene.status));
        assert_int_equal(scene.count, 1);
    }
}

CASE(no_mark_is_code_wherever_in_ram_the_image_lies)
{
    scene.scope.code_start = 0;
    scene.scope.code_bytes = 128 * TIB;
    put_trap(HANDLER, 0, UNWIND_MARK_TRAP, REGISTERS(.pc = 4, .fp = slot(TASK, 62)));
    walk_record(slot(HANDLER, 0));
    assert_int_equal(scene.status, UNWIND_END);
    assert_int_equal(scene.count, 1);
}

CASE(only_broken_chains_are_called_broken)
{
    for (enum unwind_status status = UNWIND_FRAME; status <= UNWIND_UNKNOWN_CALLER; status++)
        assert_int_equal(unwind_is_broken(status), !!strstr(unwind_status_text(status), "broken"));
}

CASE(pointer_signatures_are_stripped)
{
    put_word(TASK, 21, code(AFTER_B) | SIGNATURE);
    walk_registers(REGISTERS(code(IN_LINK), 0, slot(TASK, 20), code(AFTER_A) | SIGNATURE));
    assert_frames(UNWIND_END, IN_LINK, AFTER_A, AFTER_B, AFTER_C);
}

/* A walk would hide a refusal here: the slow step takes over, at several times the cost. */
CASE(a_signed_return_address_stays_on_the_fast_path)
{
    struct unwind_frame frame = {0};

    put_word(TASK, 21, code(AFTER_B) | SIGNATURE);
    unwind_from_record(&scene.unwind, &scene.scope, slot(TASK, 20));
    assert_true(unwind_advance(&scene.scope, &scene.unwind.cursor, &frame));
    assert_int_equal(frame.pc, code(AFTER_B));
}

CASE(nested_exceptions_lead_from_stack_to_stack)
{
    put_record(HANDLER, 0, slot(HANDLER, 4), code(AFTER_A));
    put_trap(HANDLER, 4, UNWIND_MARK_TRAP,
             REGISTERS(code(IN_BODY), slot(HANDLER, 10), slot(HANDLER, 12), 0));
    put_record(HANDLER, 12, slot(HANDLER, 58), code(AFTER_A));
    put_trap(HANDLER, 58, UNWIND_MARK_TRAP,
             REGISTERS(code(IN_BODY), slot(TASK, 18), slot(TASK, 20), 0));
    walk_record(slot(HANDLER, 0));
    assert_frames(UNWIND_END, AFTER_A, IN_BODY, AFTER_A, IN_BODY, AFTER_B, AFTER_C);
    for (size_t i = 0; i < scene.count; i++)
        assert_int_equal(scene.frames[i].source == UNWIND_INTERRUPTED, i == 1 || i == 3);
}

CASE(exceptions_cannot_lead_back_to_visited_stack)
{
    put_trap(HANDLER, 8, UNWIND_MARK_TRAP, REGISTERS(.pc = code(IN_BODY), .fp = slot(TASK, 8)));
    put_trap(TASK, 8, UNWIND_MARK_TRAP, REGISTERS(.pc = code(IN_BODY), .fp = slot(HANDLER, 8)));
    walk_record(slot(HANDLER, 8));
    assert_frames(UNWIND_BACKWARD, IN_BODY, IN_BODY);
}

CASE(an_exception_record_must_fit_its_stack)
{
    put_record(HANDLER, 59, 0, UNWIND_MARK_TRAP);
    walk_record(slot(HANDLER, 59));
    assert_no_frames(UNWIND_OFF_STACK);
}

CASE(a_record_below_the_stack_pointer_is_stale)
{
    walk_registers(REGISTERS(code(IN_BODY), slot(TASK, 21), slot(TASK, 20), 0));
    assert_frames(UNWIND_BACKWARD, IN_BODY);
}

CASE(each_hint_finds_the_caller)
{
    put_record(TASK, 10, slot(TASK, 20), code(AFTER_A));
    walk_registers(REGISTERS(code(IN_BODY), slot(TASK, 4), slot(TASK, 10), code(AFTER_C)));
    assert_frames(UNWIND_END, IN_BODY, AFTER_A, AFTER_B, AFTER_C);
    walk_registers(REGISTERS(code(IN_RECORD), slot(TASK, 8), 0, code(AFTER_C)));
    assert_frames(UNWIND_END, IN_RECORD, AFTER_A, AFTER_B, AFTER_C);
    walk_registers(REGISTERS(code(IN_RETURN), slot(TASK, 10), slot(TASK, 20), code(AFTER_C)));
    assert_frames(UNWIND_END, IN_RETURN, AFTER_A, AFTER_B, AFTER_C);
    walk_registers(REGISTERS(code(IN_LINK), slot(TASK, 20), slot(TASK, 20), code(AFTER_A)));
    assert_frames(UNWIND_END, IN_LINK, AFTER_A, AFTER_B, AFTER_C);
    walk_registers(REGISTERS(code(IN_UNKNOWN), slot(TASK, 4), slot(TASK, 10), code(AFTER_A)));
    assert_frames(UNWIND_UNKNOWN_CALLER, IN_UNKNOWN);
}

CASE(hinted_reads_are_checked_like_any_other)
{
    walk_registers(REGISTERS(code(IN_RECORD), slot(TASK, 61), slot(TASK, 20), 0));
    assert_frames(UNWIND_OFF_STACK, IN_RECORD);
    walk_registers(REGISTERS(code(IN_RETURN), slot(TASK, 63), slot(TASK, 20), 0));
    assert_frames(UNWIND_OFF_STACK, IN_RETURN);
    walk_registers(REGISTERS(code(IN_RETURN), slot(TASK, 4) + 1, slot(TASK, 20), 0));
    assert_frames(UNWIND_MISALIGNED, IN_RETURN);
    walk_registers(REGISTERS(code(IN_RETURN), slot(TASK, 4), slot(TASK, 20), 0));
    assert_frames(UNWIND_NOT_CODE, IN_RETURN);
    walk_registers(REGISTERS(code(IN_LINK), slot(TASK, 4), slot(TASK, 20), 0));
    assert_frames(UNWIND_NOT_CODE, IN_LINK);
    /* The same word must not serve twice. */
    walk_registers(REGISTERS(code(IN_RETURN), slot(TASK, 20), slot(TASK, 20), 0));
    assert_frames(UNWIND_BACKWARD, IN_RETURN, AFTER_B);
}

CASE(an_overflowed_stack_still_unwinds)
{
    put_record(TASK, 0, slot(TASK, 20), code(AFTER_A));
    walk_registers(REGISTERS(code(IN_RECORD), slot(TASK, 0) - 16, 0, 0));
    assert_frames(UNWIND_END, IN_RECORD, AFTER_A, AFTER_B, AFTER_C);
}

CASE(a_wild_call_gives_the_caller_that_it_pushed)
{
    put_word(TASK, 11, code(AFTER_INDIRECT));
    walk_registers(REGISTERS(0, slot(TASK, 11), slot(TASK, 20), 0));
    assert_frames(UNWIND_END, WILD, AFTER_INDIRECT, AFTER_B, AFTER_C);

    /* A direct call cannot have gone there, and a return leaves the stack aligned. */
    put_record(TASK, 10, code(AFTER_INDIRECT), code(AFTER_A));
    for (size_t i = 10; i <= 11; i++) {
        walk_registers(REGISTERS(0, slot(TASK, i), slot(TASK, 20), 0));
        assert_frames(UNWIND_END, WILD, AFTER_B, AFTER_C);
    }
}

CASE(a_wild_call_gives_the_caller_in_the_link_register_once)
{
    scene_reset(&arm_calls);
    put_callers();
    put_record(TASK, 10, slot(TASK, 20), code(AFTER_INDIRECT));
    for (size_t i = 10; i <= 20; i += 10) {
        walk_registers(REGISTERS(0, slot(TASK, i), slot(TASK, i), code(AFTER_INDIRECT)));
        assert_frames(UNWIND_END, WILD, AFTER_INDIRECT, AFTER_B, AFTER_C);
    }
    walk_registers(REGISTERS(0, slot(TASK, 20), slot(TASK, 20), code(AFTER_A)));
    assert_frames(UNWIND_END, WILD, AFTER_B, AFTER_C);
}

FIXTURE(.setup = fresh);
