/* QEMU ignores level hints and most ASIDs, so these are worked out from the manual's diagrams. */
#include "arch/aarch64/tlbi_operand.h"
#include "tests/host/expect.h"

static uint64_t operand(enum tlb_extent extent, bool hinted, unsigned shift,
                        struct tlb_request request)
{
    struct tlb_form form = {.extent = extent, .reach = TLB_NAMED_TAG, .hinted = hinted};

    return arm_tlbi_operand(&form, &request, shift);
}

CASE(an_address_counts_4_kib_and_keeps_clear_of_the_hint)
{
    struct tlb_request request = {{0xffff123456780000}, .level = 1, .tag = 0xabcd};

    assert_int_equal(operand(TLB_ADDRESS, false, 16, request), 0xabcd0ff123456780);
    assert_int_equal(operand(TLB_ADDRESS, true, 12, request), 0xabcd6ff123456780);
    assert_int_equal(operand(TLB_ADDRESS, true, 14, request), 0xabcdaff123456780);
    assert_int_equal(operand(TLB_ADDRESS, true, 16, request), 0xabcdeff123456780);
    assert_int_equal(operand(TLB_WHOLE, false, 12, request), 0xabcd000000000000);
}

CASE(a_range_counts_granules)
{
    struct tlb_request request = {{0xffff123456780000}, .pages = 2};

    assert_int_equal(operand(TLB_RANGE, false, 12, request), 0x401123456780);
    assert_int_equal(operand(TLB_RANGE, true, 16, request), 0xc07f12345678);
}

CASE(every_length_decodes_to_itself)
{
    for (unsigned scale = 0; scale < 4; scale++) {
        for (uint64_t units = 1; units <= 32; units++) {
            struct tlb_request request = {.pages = units << (5 * scale + 1)};
            uint64_t bits = operand(TLB_RANGE, false, 12, request);

            assert_int_equal((bit_field(bits, 43, 39) + 1) << (5 * bit_field(bits, 45, 44) + 1),
                             request.pages);
        }
    }
}
