/* Looking up symbols and hints. */
#include "arch/unwind/hints.h"
#include "arch/unwind/symbol_table.h"
#include "tests/host/expect.h"

#define BASE 0x40000000

static const struct image_symbol symbols[] = {{0x1000, 0}, {0x1020, 6}, {0x1021, 13}};
static const struct symbol_table table = {symbols, COUNT_OF(symbols), "first\0second\0third", BASE,
                                          BASE + 0x2000};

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
