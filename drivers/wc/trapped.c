#include "drivers/wc/trapped.h"

#include <inttypes.h>

#include "drivers/wc/effect_timing.h"

/* An uncached store takes up to 300 ns on hardware, and an exit to a VMM about 2 us or more. */
#define TRAPPED_STORE_NS 1000
/* So that a slow CPU, or a clock whose reads trap, is not taken for a trapped page. */
#define TRAPPED_OVER_RAM 5
/* The first store may fault the page in, and any of them may be interrupted. */
#define ATTEMPTS 6
#define PAGES_PER_LOOK 64

struct scan {
    const struct window *window;
    uint64_t key, ram_block_ns;
    struct trapped found;
};

bool trapped_is_slow(uint64_t block_ns, uint64_t ram_block_ns)
{
    return block_ns >= ram_block_ns + STORE_BLOCK_WORDS * TRAPPED_STORE_NS &&
           block_ns >= ram_block_ns * TRAPPED_OVER_RAM;
}

uint64_t trapped_time_ram(void)
{
    _Alignas(STORE_BLOCK_BYTES) uint64_t from[STORE_BLOCK_WORDS] = {0}, to[STORE_BLOCK_WORDS];
    uint64_t best = UINT64_MAX;

    for (unsigned i = 0; i < ATTEMPTS; i++)
        best = min_u64(
            best, effect_time_stores(store_plain->store, vaddr((uintptr_t)to), from, sizeof(to)));
    return best;
}

/* A slow device takes in one block at once if the path is idle. A trap is slow every time. */
static void time_page(struct scan *scan, uint64_t page)
{
    _Alignas(STORE_BLOCK_BYTES) uint64_t block[STORE_BLOCK_WORDS];
    const struct window *window = scan->window;
    struct trapped *found = &scan->found;
    uint64_t offset = page * TRAPPED_PAGE_BYTES, best = UINT64_MAX;

    found->timed_pages++;
    window_draw(window, scan->key, offset, block, sizeof(block));
    for (unsigned i = 0; i < ATTEMPTS; i++) {
        best =
            min_u64(best, effect_time_stores(store_plain->store, vaddr_add(window->start, offset),
                                             block, sizeof(block)));
        window_count(window, STATS_WRITE, 1, sizeof(block));
        if (!trapped_is_slow(best, scan->ram_block_ns))
            return;
        effect_drain(window);
    }
    found->trapped_pages++;
    found->first = min_u64(found->first, window->bar_offset + offset);
    found->last = max_u64(found->last, window->bar_offset + offset);
    found->store_ns = min_u64(found->store_ns, (best - scan->ram_block_ns) / STORE_BLOCK_WORDS);
}

struct trapped trapped_scan(const struct window *window, uint64_t key, uint64_t ram_block_ns,
                            struct deadline deadline,
                            void (*progress)(uint64_t done, uint64_t total))
{
    uint64_t pages = window->range.bytes / TRAPPED_PAGE_BYTES;
    struct scan scan = {window, key, ram_block_ns,
                        .found = {pages, .first = UINT64_MAX, .store_ns = UINT64_MAX}};

    /* A grant holds no MSI-X table, so any page beside one is at an end. */
    time_page(&scan, 0);
    if (pages > 1)
        time_page(&scan, pages - 1);
    for (uint64_t step = BIT(52); step; step /= 2) {
        for (uint64_t page = step; page < pages - 1; page += 2 * step) {
            time_page(&scan, page);
            if (scan.found.timed_pages % PAGES_PER_LOOK)
                continue;
            if (deadline_passed(deadline))
                return scan.found;
            progress(scan.found.timed_pages, pages);
        }
    }
    return scan.found;
}

static bool bar_holds_msix(const struct grant *grant)
{
    struct pci_msix_areas msix;

    return pci_msix_areas(grant->function, &msix) == OK &&
           (msix.table.bar == grant->bar || msix.pba.bar == grant->bar);
}

struct message trapped_describe(const struct trapped *trapped, const struct grant *grant,
                                bool may_be_guest)
{
    struct message text = {0};

    message_add(&text,
                "each store takes %" PRIu64 ".%" PRIu64 " us or more in %" PRIu64 " of the %" PRIu64
                " pages timed, from offset 0x%" PRIx64 " to 0x%" PRIx64 "; likely cause: ",
                trapped->store_ns / 1000, trapped->store_ns / 100 % 10, trapped->trapped_pages,
                trapped->timed_pages, trapped->first, trapped->last + TRAPPED_PAGE_BYTES - 1);
    if (!may_be_guest)
        message_add(&text, "a hypervisor that hides itself, or firmware that emulates the device");
    else if (bar_holds_msix(grant))
        message_add(&text, "the MSI-X table in this BAR, for which a hypervisor traps the host's "
                           "page or the whole BAR");
    else
        message_add(&text, "a hypervisor that emulates them, instead of mapping them in its second "
                           "stage");
    return text;
}
