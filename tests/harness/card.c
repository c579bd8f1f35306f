#include "tests/harness/card.h"

#include <inttypes.h>

/* The whole pages that hold the window. A mapping must not reach beyond the grant. */
static struct phys_range granted_pages(const struct grant *grant, uint64_t offset, uint64_t bytes)
{
    uint64_t page_bytes = test_page_bytes(), skipped = offset - grant->offset;

    if (offset < grant->offset || bytes > grant->range.bytes ||
        skipped > grant->range.bytes - bytes)
        test_skip("the grant does not hold 0x%" PRIx64 "+0x%" PRIx64 " of BAR %u", offset, bytes,
                  grant->bar);

    uint64_t start = align_down(grant->range.base.value + skipped, page_bytes);
    uint64_t end = align_up(grant->range.base.value + skipped + bytes, page_bytes);

    if (start < grant->range.base.value || end > phys_range_end(grant->range))
        test_skip("the grant does not hold the window's whole pages of %s",
                  size_text(page_bytes).text);
    return (struct phys_range){paddr(start), end - start};
}

vaddr_t test_map_window(uint64_t offset, uint64_t bytes, enum page_type type)
{
    const struct grant *grant = test_grant();
    bool dry_run = test_options()->dry_run;

    if (!bytes || (type != PAGE_DEVICE && type != PAGE_WC)) {
        test_fail("a window needs a length, and the type PAGE_DEVICE or PAGE_WC");
        test_abandon();
    }
    if (grant->is_write_only)
        test_skip("the grant is write-only, and this test may read");

    struct phys_range pages = granted_pages(grant, offset, bytes);

    log_note("%s " PCI_ADDRESS_FORMAT " BAR %u, 0x%" PRIx64 "+0x%" PRIx64,
             dry_run ? "would write" : "writing", PCI_ADDRESS_ARGS(grant->function->address),
             grant->bar, offset, bytes);
    if (dry_run)
        test_end_dry_run();
    /* An access that hangs the machine must leave a record of where it went. */
    log_flush();

    vaddr_t start = test_reserve(pages.bytes, test_page_bytes());
    enum error error = mm_map(
        test_space(), &(struct mm_mapping){start, pages.base, pages.bytes, type | PAGE_WRITE, 0});

    /* Not a check, which would let a test pass that makes none of its own. */
    if (error != OK) {
        test_fail("cannot map the window: %s", error_text(error));
        test_abandon();
    }
    return vaddr_add(start, grant->range.base.value + (offset - grant->offset) - pages.base.value);
}
