#include "tests/suites/pages.h"

#include <inttypes.h>

#include "arch/mmu.h"
#include "mm/live.h"

#define NO_SUCH_BLOCK "no aligned block of RAM is that large"

uint64_t next_page_size(uint64_t bytes)
{
    uint64_t larger = paging_page_sizes(test_space()->format) & (bytes ? ~(2 * bytes - 1) : ~bytes);
    uint64_t next = larger & -larger;

    return next <= mmu_largest_page_bytes() ? next : 0;
}

void leave_out_page_size(uint64_t bytes, const char *effect)
{
    struct message what = {0};

    message_add(&what, "%s pages of RAM", size_text(bytes).text);
    test_detail("%s pages %s: " NO_SUCH_BLOCK, size_text(bytes).text, effect);
    test_unchecked(what.text, NO_SUCH_BLOCK);
}

bool test_page_map(struct test_page *page, uint64_t bytes, page_attrs attrs)
{
    void *owned = test_alloc(test_page_bytes(), test_page_bytes());
    struct phys_range block = {paddr(align_down(identity_paddr(owned).value, bytes)), bytes};

    if (!memmap_is_ram(&test_platform()->memory, block) || mmu_uniform_bytes(block.base) < bytes) {
        leave_out_page_size(bytes, "are left out");
        return false;
    }
    page->mapping =
        (struct mm_mapping){test_reserve(bytes, bytes), block.base, bytes, attrs, bytes};
    page->owned = owned;
    page->alias = vaddr_add(page->mapping.start, identity_paddr(owned).value - block.base.value);
    REQUIRE_OK(mm_map(test_space(), &page->mapping));
    return true;
}

void test_page_protect(struct test_page *page, page_attrs permissions)
{
    page->mapping.attrs = PAGE_RAM | permissions;
    REQUIRE_OK(mm_protect(test_space(), page->mapping.start, page->mapping.bytes, permissions));
    expect_mapped(&page->mapping, page->alias);
}

bool expect_mapped(const struct mm_mapping *mapping, vaddr_t address)
{
    struct mm_translation found = mm_lookup(test_space(), address);
    uint64_t target = mapping->target.value + (address.value - mapping->start.value);
    page_attrs attrs = mapping->attrs & ~PAGE_TRACK;
    paddr_t cpu_target = {0};
    enum page_type cpu_type = PAGE_RAM;

    if (!CHECK(found.address.value == target && found.attrs == attrs && mm_is_mapped(found) &&
                   (!mapping->page_bytes || mm_page_bytes(found) == mapping->page_bytes),
               "lookup of 0x%" PRIx64 ": expected 0x%" PRIx64 ", %s, page size %s; "
               "actual 0x%" PRIx64 ", %s, page size %s",
               address.value, target, page_attrs_text(attrs).text,
               mapping->page_bytes ? size_text(mapping->page_bytes).text : "any",
               found.address.value, page_attrs_text(found.attrs).text,
               size_text(mm_page_bytes(found)).text))
        return false;

    enum error error = mmu_translate(address, &cpu_target, &cpu_type);
    if (cpu_type == PAGE_STRICT && page_type_of(attrs) == PAGE_DEVICE)
        cpu_type = PAGE_DEVICE;
    return error == ERR_UNSUPPORTED ||
           CHECK(error == OK && cpu_target.value == target && cpu_type == page_type_of(attrs),
                 "the CPU's translation of 0x%" PRIx64 ": expected 0x%" PRIx64 " of type %d; "
                 "actual 0x%" PRIx64 " of type %d, %s",
                 address.value, target, page_type_of(attrs), cpu_target.value, cpu_type,
                 error_text(error));
}

bool expect_unmapped(vaddr_t address)
{
    struct mm_translation found = mm_lookup(test_space(), address);
    paddr_t cpu_target;
    enum page_type cpu_type;
    enum error error = mmu_translate(address, &cpu_target, &cpu_type);

    return CHECK(!mm_is_mapped(found),
                 "lookup of 0x%" PRIx64 ": expected no mapping, actual 0x%" PRIx64, address.value,
                 found.address.value) &&
           CHECK(error == ERR_UNSUPPORTED || error == ERR_UNMAPPED,
                 "the CPU's translation of 0x%" PRIx64 ": expected no mapping, actual %s",
                 address.value, error_text(error));
}

bool check_fault(enum error error, const struct fault *fault, struct fault expected)
{
    static const char *const reasons[] = {
        [FAULT_UNMAPPED] = "not mapped",
        [FAULT_FORBIDDEN] = "not permitted",
        [FAULT_UNACCESSED] = "not yet accessed",
    };
    char actual[160] = "no fault";

    if (error != OK)
        fault_describe(fault, actual, sizeof(actual));
    return CHECK(
        error == ERR_FAULT && fault->kind == expected.kind && fault->access == expected.access &&
            fault->address.value == expected.address.value,
        "%s at 0x%" PRIx64 ": expected a fault (%s), actual %s", fault_access_name(expected.access),
        expected.address.value, reasons[expected.kind], actual);
}

bool expect_fault(vaddr_t address, enum fault_access access, enum fault_kind kind)
{
    struct fault fault = {0};
    uint64_t value = 0;
    enum error error;

    if (access == ACCESS_EXECUTE) {
        error = probe_execute(address, &fault);
    } else {
        /* Writes back the value just read, so that a write that is wrongly allowed does no harm. */
        error = probe_read64(address, &value, &fault);
        if (access == ACCESS_WRITE)
            error = probe_write64(address, value, &fault);
    }
    return check_fault(error, &fault, (struct fault){.kind = kind, access, address});
}

uint64_t leaf_at(vaddr_t address)
{
    struct mm_trace trace;

    mm_lookup_traced(test_space(), address, &trace);
    return trace.count ? trace.entries[trace.count - 1] : 0;
}

void log_lookup(vaddr_t address)
{
    struct mm_translation found = mm_lookup(test_space(), address);

    if (mm_is_mapped(found))
        log_note("lookup 0x%" PRIx64 ": 0x%" PRIx64 ", page size %s, %s", address.value,
                 found.address.value, size_text(mm_page_bytes(found)).text,
                 page_attrs_text(found.attrs).text);
    else
        log_note("lookup 0x%" PRIx64 ": not mapped", address.value);
}

static void stop_tampering(void *unused)
{
    (void)unused;
    test_use_invalidator(NULL);
}

void test_start_tampering(void)
{
    test_defer(stop_tampering, NULL);
}

void test_use_invalidator(test_invalidator *invalidate)
{
    static struct mm_backend tampered;

    tampered = *mm_native_backend();
    tampered.invalidate = invalidate;
    test_space()->backend = invalidate ? &tampered : mm_native_backend();
}

enum error test_invalidate_nowhere(struct mm_backend *backend, vaddr_t start, uint64_t bytes)
{
    (void)backend;
    (void)start;
    (void)bytes;
    return OK;
}
