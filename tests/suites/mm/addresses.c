/* Every bit of a virtual and of a physical address, in every page size and in both halves. */
#include "mm/check/addresses.h"

#include <inttypes.h>

#include "tests/suites/mm/sandbox.h"
#include "tests/suites/pages.h"

TEST(mm_addresses, "mm.addresses", TEST_PER_FORMAT)
{
    struct sandbox *sandbox = test_sandboxes(1);
    struct finding finding = {0};
    uint64_t tried = 0;

    FOR_EACH_PAGE_SIZE (bytes) {
        for (unsigned upper = 0; upper <= sandbox->features.has_upper_half; upper++) {
            tried += addresses_check(sandbox, bytes, upper, &finding);
            require_no_finding(&finding);
        }
    }
    if (!tried)
        test_skip("Plumb's own map leaves no room in this format");
    test_detail("%" PRIu64 " addresses in %s; accesses varied physical address bits 0x%" PRIx64,
                tried, sandbox->features.has_upper_half ? "both halves" : "the one half",
                spread_varied_bits(test_spread()) | (SPREAD_FRAME_BYTES - sizeof(uint64_t)));
    if (test_platform()->memory.ceiling)
        test_unchecked("high RAM",
                       "firmware allocates nothing from 0x%" PRIx64 " up, and such RAM resets some "
                       "machines; --all-ram tests it",
                       test_platform()->memory.ceiling);
}
