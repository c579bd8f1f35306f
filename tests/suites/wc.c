/* Block stores to a granted BAR, through a write-combining mapping. */
#include <inttypes.h>

#include "drivers/wc/window.h"
#include "tests/suites/pages.h"

/* Reading a window back costs about a microsecond a word. */
#define MAX_WINDOW_BYTES (16 * MIB)

static bool fill_and_verify(const struct window *window, uint64_t key)
{
    window_fill(window, key);

    struct window_damage damage = window_verify(window, key);
    return CHECK(damage.bad_words == 0,
                 "%" PRIu64 " words differ; the first is at offset 0x%" PRIx64
                 "%s: expected 0x%016" PRIx64 ", actual 0x%016" PRIx64,
                 damage.bad_words, damage.bar_offset, damage.in_guard ? ", in a guard" : "",
                 damage.expected, damage.actual);
}

TEST(wc_blocks, "wc.blocks", TEST_PER_GRANT)
{
    const struct grant *grant = test_grant();
    uint64_t key = random_next(test_random());
    struct window window;

    if (window_fit(&window, grant, test_page_bytes(), MAX_WINDOW_BYTES) != OK)
        test_skip("the grant holds no whole page of %s", size_text(test_page_bytes()).text);
    log_note("%s " PCI_ADDRESS_FORMAT " BAR %u, 0x%" PRIx64 "+0x%" PRIx64 ", key=0x%016" PRIx64,
             test_options()->dry_run ? "would write" : "writing",
             PCI_ADDRESS_ARGS(grant->function->address), grant->bar, window.bar_offset,
             window.range.bytes, key);
    if (test_options()->dry_run)
        test_skip("this is a dry run");

    REQUIRE_OK(
        window_map(&window, test_space(), test_reserve(window.range.bytes, 2 * MIB), PAGE_WC));
    REQUIRE(expect_mapped(&(struct mm_mapping){window.start, window.range.base, window.range.bytes,
                                               PAGE_WC | PAGE_WRITE, 0},
                          window.start));
    log_lookup(window.start);
    /* A write that hangs the machine must leave a record of where it went. */
    log_flush();

    /* The complement first, so that what an earlier run left there cannot pass for new data. */
    if (fill_and_verify(&window, ~key))
        fill_and_verify(&window, key);
    log_note("combining=unknown: reading back proves the data, but only a device can tell how it "
             "arrived");
}
