/*
 * Going up the tree, each bridge's empty window is sized for what is needed behind it. Going down,
 * each need takes the first gap that it fits, the most aligned first.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "arch/cpu.h"
#include "arch/lib/sort.h"
#include "drivers/console/log.h"
#include "drivers/pcibus/assign.h"
#include "drivers/pcibus/direct.h"
#include "drivers/pcibus/ecam.h"
#include "drivers/pcibus/locate.h"

#define WINDOW_ALIGNMENT MIB
#define MOST_BYTES BIT(52) /* no CPU reaches more, and sums of these do not overflow */
#define NO_BAR PCI_BAR_COUNT

/* A BAR or a bridge's window that needs an address. */
struct need {
    struct pci_function *function;
    unsigned bar; /* NO_BAR for a window */
    bool prefetchable;
    bool wide; /* it may lie above 4 GiB */
    uint64_t bytes;
    uint64_t alignment;
};

struct needs {
    struct platform *platform;
    struct need *items;
    size_t count;
};

static enum pci_window_kind own_kind(const struct need *window)
{
    return window->prefetchable ? PCI_WINDOW_PREFETCHABLE : PCI_WINDOW_MEMORY;
}

/* The prefetchable window is kept for what may lie above 4 GiB, so that it may itself. */
static enum pci_window_kind kind_in_parent(const struct need *need)
{
    return need->prefetchable && need->wide && pci_has_wide_window(need->function->parent)
               ? PCI_WINDOW_PREFETCHABLE
               : PCI_WINDOW_MEMORY;
}

static bool overlap(struct pci_span a, struct pci_span b)
{
    return a.first <= b.last && b.first <= a.last;
}

/* Whether the BAR has addresses, and which it may take. */
static bool bar_span(const struct pci_bar *bar, struct pci_span *span)
{
    uint64_t bytes = pci_bar_extent(bar).bytes;

    *span = (struct pci_span){bar->bus_address, bar->bus_address + bytes - 1};
    return pci_bar_is_memory(bar) && bytes;
}

static bool is_behind(const struct pci_function *function, const struct pci_function *bridge)
{
    while (function && function->parent != bridge)
        function = function->parent;
    return function != NULL;
}

static bool is_in_use(const struct platform *platform, const struct pci_function *bridge,
                      enum pci_window_kind kind)
{
    struct pci_span window, span;

    if (!pci_window_read(bridge, kind, &window))
        return false;
    for (size_t i = 0; i < platform->function_count; i++) {
        const struct pci_function *function = &platform->functions[i];

        for (size_t j = 0; j < PCI_BAR_COUNT && is_behind(function, bridge); j++) {
            if (bar_span(&function->bars[j], &span) && overlap(span, window))
                return true;
        }
    }
    return false;
}

static void add_window(struct needs *needs, struct pci_function *bridge, bool prefetchable)
{
    struct need window = {bridge, NO_BAR, prefetchable, prefetchable, 0, WINDOW_ALIGNMENT};

    for (const struct need *need = needs->items; need < needs->items + needs->count; need++) {
        if (need->function->parent != bridge || kind_in_parent(need) != own_kind(&window))
            continue;
        window.bytes = min_u64(window.bytes + align_up(need->bytes, need->alignment), MOST_BYTES);
        window.alignment = max_u64(window.alignment, need->alignment);
    }
    if (!window.bytes || is_in_use(needs->platform, bridge, own_kind(&window)))
        return;
    window.bytes = align_up(window.bytes, WINDOW_ALIGNMENT);
    pci_direct_close_window(bridge, own_kind(&window));
    needs->items[needs->count++] = window;
}

static void add_needs_of(struct needs *needs, struct pci_function *function)
{
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        const struct pci_bar *bar = &function->bars[i];

        /* No two share a page, in any format. */
        if (bar->sized_bytes && bar->sized_bytes <= MOST_BYTES && !bar->cpu.bytes &&
            !bar->untranslated)
            needs->items[needs->count++] =
                (struct need){function,          i,
                              bar->prefetchable, bar->kind == PCI_BAR_MEM64,
                              bar->sized_bytes,  max_u64(bar->sized_bytes, CPU_GRANULE_BYTES)};
    }
    if (function->header_type == PCI_HEADER_BRIDGE) {
        add_window(needs, function, false);
        add_window(needs, function, true);
    }
}

/* Whether the function has some of those addresses, and the range in which. */
static bool takes_part_of(const struct pci_function *function, struct pci_span wanted,
                          struct pci_span *taken)
{
    for (size_t i = 0; i < PCI_BAR_COUNT; i++) {
        if (bar_span(&function->bars[i], taken) && overlap(*taken, wanted))
            return true;
    }
    return (pci_window_read(function, PCI_WINDOW_MEMORY, taken) && overlap(*taken, wanted)) ||
           (pci_window_read(function, PCI_WINDOW_PREFETCHABLE, taken) && overlap(*taken, wanted));
}

/* The lowest free address in the room, or 0. */
static uint64_t find_gap(const struct platform *platform, const struct need *need,
                         struct pci_span room)
{
    uint64_t last = min_u64(room.last, need->wide ? BIT(63) : UINT32_MAX);

    /* Address 0 would read as unassigned. */
    for (uint64_t from = max_u64(room.first, 1); from <= last;) {
        uint64_t first = align_up(from, need->alignment);
        struct pci_span wanted = {first, first + need->bytes - 1}, taken = {0};
        const struct pci_function *other = platform->functions;
        const struct pci_function *end = other + platform->function_count;

        if (wanted.last > last)
            break;
        while (other < end &&
               !(pci_are_neighbours(need->function, other) && takes_part_of(other, wanted, &taken)))
            other++;
        if (other >= end)
            return first;
        from = min_u64(taken.last, last) + 1;
    }
    return 0;
}

static bool is_usable(const struct platform *platform, const struct pci_aperture *aperture,
                      const struct need *need)
{
    for (size_t i = 0; i < platform->ecam_count; i++) {
        if (phys_range_overlaps(aperture->cpu, ecam_range(&platform->ecam[i])))
            return false;
    }
    return pci_aperture_serves(aperture, need->function) &&
           (need->prefetchable || !aperture->prefetchable) &&
           !memmap_overlaps_ram(&platform->memory, aperture->cpu);
}

/* In the highest aperture that has room, since the low ones are scarce. */
static uint64_t find_gap_in_host(const struct platform *platform, const struct need *need)
{
    uint64_t best = 0;

    for (size_t i = 0; i < platform->aperture_count; i++) {
        const struct pci_aperture *aperture = &platform->apertures[i];
        struct pci_span room = {aperture->bus_address,
                                aperture->bus_address + aperture->cpu.bytes - 1};

        if (is_usable(platform, aperture, need))
            best = max_u64(best, find_gap(platform, need, room));
    }
    return best;
}

static uint64_t find_address(const struct platform *platform, const struct need *need)
{
    const struct pci_function *parent = need->function->parent;
    struct pci_span room;

    if (!parent)
        return find_gap_in_host(platform, need);
    return pci_window_read(parent, kind_in_parent(need), &room) ? find_gap(platform, need, room)
                                                                : 0;
}

static enum error place(struct platform *platform, const struct need *need)
{
    uint64_t address = find_address(platform, need);
    struct message what = {0};
    enum error error;

    if (need->bar == NO_BAR)
        message_add(&what, "the %s window", pci_window_name(own_kind(need)));
    else
        message_add(&what, "BAR %u", need->bar);
    message_add(&what, " of " PCI_ADDRESS_FORMAT ", 0x%" PRIx64 " bytes",
                PCI_ADDRESS_ARGS(need->function->address), need->bytes);
    if (!address) {
        log_note("--assign-pci: %s: no window that firmware describes has room", what.text);
        return OK;
    }
    if (need->bar == NO_BAR)
        error = pci_direct_open_window(need->function, own_kind(need),
                                       (struct pci_span){address, address + need->bytes - 1});
    else
        error = pci_direct_move(need->function, need->bar, address);
    log_note("--assign-pci: %s, %s 0x%" PRIx64, what.text, error == OK ? "is at" : "does not take",
             address);
    pci_locate_bars(platform);
    return error;
}

/* A bridge is on a lower bus than what is behind it. The order is total, and so repeatable. */
static int compare_needs(const void *left, const void *right)
{
    const struct need *a = left, *b = right;

    if (a->function->address.bus != b->function->address.bus)
        return a->function->address.bus - b->function->address.bus;
    if (a->alignment != b->alignment)
        return a->alignment > b->alignment ? -1 : 1;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    return a->bar != b->bar ? (int)a->bar - (int)b->bar : a->prefetchable - b->prefetchable;
}

enum error pci_assign_bars(struct platform *platform)
{
    /* A bridge has two BARs and two windows. */
    struct needs needs = {
        platform, calloc(platform->function_count * PCI_BAR_COUNT + 1, sizeof(*needs.items)), 0};
    enum error error = OK;

    if (!needs.items)
        return ERR_NO_MEMORY;
    for (size_t i = platform->function_count; i-- > 0;)
        add_needs_of(&needs, &platform->functions[i]);
    sort(needs.items, needs.count, sizeof(*needs.items), compare_needs);
    for (size_t i = 0; i < needs.count && error == OK; i++)
        error = place(platform, &needs.items[i]);
    free(needs.items);
    return error;
}
