/* A made-up machine for the unwinder: code, two privileged stacks and an unprivileged one. */
#pragma once

#include "arch/unwind/hints.h"
#include "arch/unwind/scan.h"
#include "tests/host/expect.h"

#define STACK_WORDS 64
#define CODE_BYTES 256
#define MAX_FRAMES (4 * STACK_WORDS)

/* Nothing is mapped at these, so only the callback can read that stack. */
#define USER_STACK UINT64_C(0x500000000)
#define USER_ALIAS UINT64_C(0xffff800000400000)
#define USER_EXIT UINT64_C(0x7000)

enum {
    TASK,
    HANDLER,
    USER
};

/* Offsets in the code: one for each hint, then return addresses, which follow calls. */
enum {
    IN_BODY = 0x04,
    IN_RECORD = 0x14, /* at sp + 16 */
    IN_RETURN = 0x24, /* at sp + 8 */
    IN_LINK = 0x34,
    IN_UNKNOWN = 0x44,
    AFTER_A = 0x60,
    AFTER_B = 0x70,
    AFTER_C = 0x80,
    AFTER_INDIRECT = 0x90,
};

struct scene {
    struct unwind_scope scope;
    struct unwind_user user;
    struct unwind unwind;
    struct unwind_frame frames[MAX_FRAMES];
    size_t count;
    enum unwind_status status;
    unsigned user_reads;
    uintptr_t unreadable; /* a read of the unprivileged stack that starts here fails */
};

extern struct scene scene;

/* Clears everything. The sanitizer catches any read beside the code or a privileged stack. */
void scene_reset(const struct unwind_calls *calls);

uintptr_t slot(unsigned stack, size_t index);
uintptr_t code(uintptr_t offset);
void put_word(unsigned stack, size_t index, uintptr_t value);
void put_record(unsigned stack, size_t index, uintptr_t fp, uintptr_t pc);
void put_trap(unsigned stack, size_t index, uintptr_t mark, struct unwind_registers registers);

/* On the task's stack: records at 20 and 30 that return to B and C, then the end at 62. */
void put_callers(void);

/* Each fills scene.frames, scene.count and scene.status. */
void walk_on(void);
void walk_record(uintptr_t fp);
void walk_registers(struct unwind_registers registers);
void scan_on(void);

#define REGISTERS(...) ((struct unwind_registers){__VA_ARGS__})

#define assert_no_frames(expected_status)                \
    do {                                                 \
        assert_int_equal(scene.status, expected_status); \
        assert_int_equal(scene.count, 0);                \
    } while (0)

/* The frames are given as offsets in the code. */
#define assert_frames(expected_status, ...)                                 \
    do {                                                                    \
        const uintptr_t offsets[] = {__VA_ARGS__};                          \
        assert_int_equal(scene.status, expected_status);                    \
        assert_int_equal(scene.count, COUNT_OF(offsets));                   \
        for (size_t nth = 0; nth < COUNT_OF(offsets); nth++)                \
            assert_int_equal(scene.frames[nth].pc - code(0), offsets[nth]); \
    } while (0)
