/* The PCI functions in the snapshot, seen again through Plumb's own tables. It only reads. */
#include <inttypes.h>

#include "drivers/pci/findings.h"
#include "drivers/pci/inventory.h"
#include "drivers/pcibus/config.h"
#include "drivers/pcibus/ecam.h"
#include "tests/harness/test.h"

/* Tries ECAM first, so that a wrong ECAM window shows. False if nothing reaches the function. */
static bool compare_dword(const struct pci_function *function, size_t offset)
{
    uint32_t actual;
    enum error error = ecam_read32(test_platform(), function->address, offset, &actual);

    if (error == ERR_NOT_FOUND)
        error = pci_config_read32(test_platform(), function, offset, &actual);
    if (error == ERR_NOT_FOUND)
        return false;
    REQUIRE_OK(error);
    CHECK(actual == pci_config_u32(function, offset),
          PCI_ADDRESS_FORMAT " offset 0x%02zx: expected 0x%08" PRIx32 " as firmware read it, "
                             "actual 0x%08" PRIx32,
          PCI_ADDRESS_ARGS(function->address), offset, pci_config_u32(function, offset), actual);
    return true;
}

TEST(pci_config, "pci.config")
{
    const struct platform *platform = test_platform();
    size_t compared = 0;
    size_t by_ecam = 0;

    if (platform->ecam_quirk)
        log_note("the MCFG is from %.14s, whose windows are not ECAM", platform->mcfg_oem);
    for (size_t i = 0; i < platform->function_count; i++) {
        const struct pci_function *function = &platform->functions[i];

        if (!compare_dword(function, PCI_IDS))
            continue;
        compared++;
        by_ecam += ecam_locate(platform, function->address, &(vaddr_t){0}) == OK;
        compare_dword(function, PCI_REVISION_AND_CLASS);
        for (size_t bar = 0; bar < PCI_BAR_COUNT; bar++) {
            if (function->bars[bar].kind != PCI_BAR_NONE)
                compare_dword(function, PCI_FIRST_BAR + 4 * bar);
            if (function->bars[bar].kind == PCI_BAR_MEM64)
                compare_dword(function, PCI_FIRST_BAR + 4 * (bar + 1));
        }
    }
    if (compared == 0)
        test_skip("nothing reaches the configuration space of a function that firmware found");
    test_detail("%zu of %zu functions are behind ECAM", by_ecam, platform->function_count);
    if (compared > by_ecam)
        log_note("%zu were read without it", compared - by_ecam);
}

struct cached {
    struct phys_range *ranges; /* NULL while they are only counted */
    size_t count;
};

static void add_if_cached(const struct mm_mapping *mapping, void *context)
{
    struct cached *cached = context;

    if (page_type_of(mapping->attrs) != PAGE_RAM || mapping->start.value != mapping->target.value)
        return;
    if (cached->ranges)
        cached->ranges[cached->count] = (struct phys_range){mapping->target, mapping->bytes};
    cached->count++;
}

/* What the live identity map caches, in address order. */
static struct cached list_cached(void)
{
    struct cached cached = {0};

    REQUIRE_OK(mm_dump(test_space(), add_if_cached, &cached));
    cached = (struct cached){test_alloc(cached.count * sizeof(*cached.ranges), 0), 0};
    REQUIRE_OK(mm_dump(test_space(), add_if_cached, &cached));
    return cached;
}

TEST(pci_bars, "pci.bars")
{
    const struct platform *platform = test_platform();
    struct cached cached = list_cached();
    size_t count = 0;

    for (size_t i = 0; i < platform->function_count; i++) {
        const struct pci_function *function = &platform->functions[i];

        for (unsigned number = 0; number < PCI_BAR_COUNT; number++) {
            struct pci_bar bar = function->bars[number];

            if (bar.kind == PCI_BAR_IO || !pci_bar_extent(&bar).bytes)
                continue;
            count++;
            test_detail(PCI_ADDRESS_FORMAT " %04x:%04x BAR %u: %s at 0x%" PRIx64 "%s",
                        PCI_ADDRESS_ARGS(function->address), function->vendor_id,
                        function->device_id, number,
                        bar.cpu.bytes ? size_text(bar.cpu.bytes).text : "not sized,",
                        bar.cpu.base.value, bar.prefetchable ? ", prefetchable" : "");

            struct phys_range known = {bar.cpu.base, max_u64(bar.cpu.bytes, 1)};
            struct phys_range ram = ranges_find_overlap(cached.ranges, cached.count, known);
            CHECK(!ram.bytes,
                  "the BAR at 0x%" PRIx64
                  " overlaps memory that firmware describes as RAM, at 0x%" PRIx64,
                  bar.cpu.base.value, ram.base.value);
        }
    }
    if (count == 0)
        test_skip("firmware assigned no memory BAR");
}

static void free_tree(void *tree)
{
    pci_tree_free(tree);
}

static const struct pci_tree *build_tree(void)
{
    static struct pci_tree tree;
    const struct platform *platform = test_platform();

    REQUIRE_OK(pci_tree_build(&tree, platform->functions, platform->function_count));
    test_defer(free_tree, &tree);
    return &tree;
}

static void note(void *context, const char *line)
{
    (void)context;
    log_note("%s", line);
}

static void warn(const char *subject, const char *kind, const char *text)
{
    test_warn(subject, kind, "%s", text);
}

static void fail(void *context, const char *line)
{
    (void)context;
    test_fail("%s", line);
}

TEST(pci_inventory, "pci.inventory")
{
    const struct pci_printer printer = {.print = note, .warn = warn};
    const struct pci_tree *tree = build_tree();

    if (test_platform()->other_pci_hosts.text[0])
        test_warn("machine", "not-ecam",
                  "Plumb sees only what firmware lists behind these hosts: %s",
                  test_platform()->other_pci_hosts.text);
    if (test_platform()->unreadable_function_count)
        test_warn("machine", "unreadable-pci",
                  "%zu of the functions that firmware lists did not answer, and are left out",
                  test_platform()->unreadable_function_count);
    if (tree->count == 0) {
        test_warn("machine", "no-pci", "firmware found no PCI function, so no device is tested");
        test_skip("firmware found no PCI function");
    }
    CHECK_EQ(pci_inventory_print(tree, &printer), test_platform()->function_count);
    CHECK_OK(pci_findings_print(tree, PCI_FROM_FIRMWARE, &printer));
}

static bool has_expectations(const struct test_request *request)
{
    return request->options->expectation_count > 0;
}

TEST(pci_expect, "pci.expect", .is_needed = has_expectations)
{
    const struct run_options *options = test_options();
    const struct pci_tree *tree = build_tree();
    size_t met = 0;

    if (!options->expectation_count)
        test_skip("nothing was stated with --expect");
    for (size_t i = 0; i < options->expectation_count; i++)
        met += pci_expectation_check(&options->expectations[i], tree,
                                     &(struct pci_printer){.print = fail});
    CHECK(met == options->expectation_count, "%zu of %zu expectations are met", met,
          options->expectation_count);
}
