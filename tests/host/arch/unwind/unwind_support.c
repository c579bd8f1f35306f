#include "tests/host/arch/unwind/unwind_support.h"

#include <stdlib.h>

#define STACK_BYTES (STACK_WORDS * sizeof(uintptr_t))

struct scene scene;

/* From the heap, where no two touch, and where each has the sanitizer's guards on both sides. */
static uintptr_t *words[USER + 1];
static _Alignas(16) uint8_t text[CODE_BYTES];
static struct stack stacks[2];

static const uint32_t hints[] = {
    UNWIND_HINT_ENTRY(0x10, UNWIND_HINT_RECORD, 16),
    UNWIND_HINT_ENTRY(0x20, UNWIND_HINT_RETURN, 8),
    UNWIND_HINT_ENTRY(0x30, UNWIND_HINT_LINK, 0),
    UNWIND_HINT_ENTRY(0x40, UNWIND_HINT_UNKNOWN, 0),
    UNWIND_HINT_ENTRY(0x50, UNWIND_HINT_FRAME, 0),
};

uintptr_t slot(unsigned stack, size_t index)
{
    return (stack == USER ? USER_STACK : (uintptr_t)words[stack]) + index * sizeof(uintptr_t);
}

uintptr_t code(uintptr_t offset)
{
    return (uintptr_t)text + offset;
}

static bool read_user(uintptr_t address, void *out, size_t bytes)
{
    assert_in_range(address, USER_STACK, slot(USER, STACK_WORDS) - bytes);
    scene.user_reads++;
    if (address == scene.unreadable)
        return false;
    memcpy(out, (const char *)words[USER] + (address - USER_STACK), bytes);
    return true;
}

static void put_calls(const struct unwind_calls *calls)
{
    /* The eight bytes before a return address: a call to that address, or through a register. */
    uint64_t direct = calls == &x86_calls ? 0x00000000e8000000 : 0x9400000100000000;
    uint64_t indirect = calls == &x86_calls ? 0xd0ff000000000000 : 0xd63f000000000000;

    memcpy(&text[AFTER_A - 8], &direct, 8);
    memcpy(&text[AFTER_B - 8], &direct, 8);
    memcpy(&text[AFTER_C - 8], &direct, 8);
    memcpy(&text[AFTER_INDIRECT - 8], &indirect, 8);
}

void scene_reset(const struct unwind_calls *calls)
{
    for (unsigned i = 0; i < COUNT_OF(words); i++) {
        words[i] = words[i] ? words[i] : malloc(STACK_BYTES);
        assert_non_null(words[i]);
        memset(words[i], 0, STACK_BYTES);
    }
    for (unsigned i = 0; i < COUNT_OF(stacks); i++)
        stacks[i] = (struct stack){slot(i, 0), slot(i, STACK_WORDS)};
    put_calls(calls);
    scene = (struct scene){
        .scope = {stacks, COUNT_OF(stacks), code(0), CODE_BYTES, hints, COUNT_OF(hints), calls,
                  &scene.user},
        .user = {{USER_STACK, slot(USER, STACK_WORDS)}, USER_ALIAS, USER_EXIT, read_user, 16},
    };
    /* Starting a walk must not depend on what was there. */
    memset(&scene.unwind, 0xa5, sizeof(scene.unwind));
}

void put_word(unsigned stack, size_t index, uintptr_t value)
{
    words[stack][index] = value;
}

void put_record(unsigned stack, size_t index, uintptr_t fp, uintptr_t pc)
{
    put_word(stack, index, fp);
    put_word(stack, index + 1, pc);
}

void put_trap(unsigned stack, size_t index, uintptr_t mark, struct unwind_registers registers)
{
    put_record(stack, index, 0, mark);
    memcpy(&words[stack][index + 2], &registers, sizeof(registers));
}

void put_callers(void)
{
    put_record(TASK, 20, slot(TASK, 30), code(AFTER_B));
    put_record(TASK, 30, slot(TASK, 62), code(AFTER_C));
    put_record(TASK, 62, 0, UNWIND_MARK_END);
}

void walk_on(void)
{
    scene.count = unwind_collect(&scene.unwind, scene.frames, MAX_FRAMES, &scene.status);
}

void walk_record(uintptr_t fp)
{
    unwind_from_record(&scene.unwind, &scene.scope, fp);
    walk_on();
}

void walk_registers(struct unwind_registers registers)
{
    unwind_from_registers(&scene.unwind, &scene.scope, &registers);
    walk_on();
}

static bool keep(struct unwind_frame frame, void *context)
{
    (void)context;
    scene.frames[scene.count++] = frame;
    return scene.count < MAX_FRAMES;
}

void scan_on(void)
{
    scene.count = 0;
    scene.status = unwind_scan(&scene.unwind, keep, NULL);
}
