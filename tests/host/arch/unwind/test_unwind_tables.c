/* Looking up symbols and hints. */
#include <stdio.h>
#include <stdlib.h>

#include "arch/unwind/hints.h"
#include "arch/unwind/symbol_table.h"
#include "tests/host/expect.h"

#define BASE 0x40000000

static const uint32_t offsets[] = {0x1000, 0x1020, 0x1021};
static const struct symbol_table table = {
    offsets, COUNT_OF(offsets), "first\0second\0third", (uint32_t[]){0}, BASE, BASE + 0x2000};

static struct symbol find(uintptr_t offset, enum unwind_source source)
{
    return symbol_find(&table, (struct unwind_frame){.pc = BASE + offset, .source = source});
}

CASE(an_instruction_belongs_to_the_function_that_holds_it)
{
    assert_string_equal(find(0x1000, UNWIND_INTERRUPTED).name, "first");
    assert_string_equal(find(0x101f, UNWIND_INTERRUPTED).name, "first");
    assert_string_equal(find(0x1020, UNWIND_INTERRUPTED).name, "second");
    assert_string_equal(find(0x1fff, UNWIND_INTERRUPTED).name, "third");
    assert_int_equal(find(0x1fff, UNWIND_INTERRUPTED).start, BASE + 0x1021);
}

CASE(a_return_address_belongs_to_the_function_with_the_call)
{
    assert_string_equal(find(0x1020, UNWIND_RETURN).name, "first");
    assert_string_equal(find(0x2000, UNWIND_RETURN).name, "third");
}

CASE(nothing_outside_the_code_has_a_name)
{
    assert_null(find(0xfff, UNWIND_INTERRUPTED).name);
    assert_null(find(0x1000, UNWIND_RETURN).name);
    assert_null(find(0x2000, UNWIND_INTERRUPTED).name);
    assert_null(find(-BASE, UNWIND_INTERRUPTED).name);
    assert_null(find(4 * GIB + 0x1000, UNWIND_INTERRUPTED).name);
}

CASE(names_beyond_the_first_mark_are_found)
{
    uint32_t starts[3 * IMAGE_SYMBOLS_PER_MARK], marks[3], used = 0;
    char names[4 * COUNT_OF(starts)];
    struct symbol_table many = {starts, COUNT_OF(starts), names, marks, BASE, BASE + 0x2000};

    for (uint32_t i = 0; i < COUNT_OF(starts); i++) {
        if (i % IMAGE_SYMBOLS_PER_MARK == 0)
            marks[i / IMAGE_SYMBOLS_PER_MARK] = used;
        starts[i] = 16 * i;
        used += snprintf(names + used, sizeof(names) - used, "%u", i) + 1;
    }
    for (uint32_t i = 0; i < COUNT_OF(starts); i++) {
        struct unwind_frame frame = {.pc = BASE + starts[i] + 1, .source = UNWIND_RETURN};

        assert_int_equal(strtoul(symbol_find(&many, frame).name, NULL, 10), i);
    }
}

CASE(a_hint_holds_up_to_the_next_in_a_table_of_any_length)
{
    uint32_t hints[127];

    for (uint32_t i = 0; i < COUNT_OF(hints); i++)
        hints[i] = UNWIND_HINT_ENTRY(3 * (i + 1), UNWIND_HINT_RETURN, 8 * (i + 1));
    for (size_t count = 0; count <= COUNT_OF(hints); count++) {
        for (uintptr_t offset = 0; offset < 3 * count + 9; offset++) {
            struct unwind_hint hint = unwind_hint_at(hints, count, offset);
            size_t passed = min_u64(offset / 3, count);

            assert_int_equal(hint.kind, passed ? UNWIND_HINT_RETURN : UNWIND_HINT_FRAME);
            assert_int_equal(hint.bytes, 8 * passed);
        }
    }
}
