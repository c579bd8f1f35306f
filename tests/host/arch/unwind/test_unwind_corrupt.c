/*
 * Whatever the stacks hold, a walk and a scan end, and read nothing else. The sanitizer and the
 * scene's callback watch the reads.
 */
#include "arch/lib/random.h"
#include "tests/host/arch/unwind/unwind_support.h"

#define SEED 1
#define ROUNDS 30000

static struct random generator = {SEED};

static uint64_t below(uint64_t limit)
{
    return random_below(&generator, limit);
}

static uintptr_t any_pc(unsigned stack)
{
    return (stack == USER ? USER_ALIAS : code(0)) + (below(2) ? below(CODE_BYTES) : 16 * below(10));
}

/* Mostly a little further up the same stack, or chains would be too short to show anything. */
static uintptr_t any_pointer(unsigned stack, size_t index)
{
    switch (below(16)) {
    case 0:
        return slot(below(3), below(STACK_WORDS));
    case 1:
        return slot(stack, index) + below(64) - 32;
    case 2:
        return slot(stack, below(2) * STACK_WORDS) + 8 * below(16) - 64;
    case 3:
        return below(2) ? random_next(&generator) : 8 * below(8) - 32;
    default:
        return slot(stack, index + 2 * below(5));
    }
}

static struct unwind_registers any_registers(unsigned stack)
{
    size_t index = 2 * below(STACK_WORDS / 2);

    return REGISTERS(below(4) ? any_pc(stack) : below(2) * USER_EXIT,
                     any_pointer(stack, index) - 8 * below(12), any_pointer(stack, index),
                     any_pc(stack));
}

static void fill(unsigned stack)
{
    static const uintptr_t odd[] = {UNWIND_MARK_END, UNWIND_MARK_TRAP, UNWIND_MARK_USER_TRAP,
                                    USER_EXIT, 0};

    for (size_t i = 0; i < STACK_WORDS; i += 2)
        put_record(stack, i, any_pointer(stack, i),
                   below(12) ? any_pc(stack) : odd[below(COUNT_OF(odd))]);
    for (size_t count = below(5); count > 0; count--) {
        unsigned interrupted = below(3);

        put_trap(stack, 2 * below(STACK_WORDS / 2 - 2),
                 interrupted == USER ? UNWIND_MARK_USER_TRAP : UNWIND_MARK_TRAP,
                 any_registers(interrupted));
    }
}

/* The fast loop of a walk must agree with single steps. */
static void check_walk(struct unwind stepped)
{
    struct unwind_frame frame;
    size_t user_frames = 0;

    assert_true(scene.count < MAX_FRAMES);
    for (size_t i = 0; i < scene.count; i++) {
        assert_int_equal(unwind_step(&stepped, &frame), UNWIND_FRAME);
        assert_int_equal(frame.pc, scene.frames[i].pc);
        assert_true(frame.source == UNWIND_INTERRUPTED ||
                    unwind_is_code(&scene.scope, frame.pc - 1));
        assert_true(frame.unprivileged || user_frames == 0);
        user_frames += frame.unprivileged;
    }
    assert_true(user_frames <= scene.user.max_depth);
    assert_int_equal(unwind_step(&stepped, &frame), scene.status);
    assert_int_equal(unwind_step(&stepped, &frame), scene.status);
}

static void check_scan(void)
{
    scan_on();
    assert_int_equal(scene.status, UNWIND_END);
    assert_true(scene.count <= 2 * STACK_WORDS);
}

CASE(corrupt_stacks_end_every_walk_in_every_way)
{
    unsigned seen[UNWIND_UNKNOWN_CALLER + 1] = {0};

    for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned first = below(3);
        struct unwind_registers registers = any_registers(first);

        scene_reset(round % 2 ? &x86_calls : &arm_calls);
        scene.user.max_depth = 1 + below(8);
        scene.unreadable = slot(USER, 2 * below(STACK_WORDS / 2));
        for (unsigned stack = TASK; stack <= USER; stack++)
            fill(stack);
        if (below(2))
            unwind_from_record(&scene.unwind, &scene.scope, registers.fp);
        else
            unwind_from_registers_at(&scene.unwind, &scene.scope, &registers, first == USER);

        struct unwind start = scene.unwind;

        check_scan();
        walk_on();
        check_walk(start);
        seen[scene.status]++;
        check_scan();
    }
    for (size_t status = UNWIND_END; status < COUNT_OF(seen); status++)
        assert_in_range(seen[status], 50, ROUNDS);
}
