/* Findings about BARs and bridge windows: unassigned, out of reach, or overlapping. */
#include <inttypes.h>
#include <stdlib.h>

#include "arch/lib/message.h"
#include "arch/lib/sort.h"
#include "drivers/pci/findings.h"
#include "drivers/pci/resources.h"

#define CLASS_SUBTRACTIVE_BRIDGE 0x060401
#define SMALLEST_IO_BAR_BYTES 4
#define SMALLEST_MEMORY_BAR_BYTES 16
#define MAX_CLAIMS (2 * PCI_BAR_COUNT + PCI_WINDOW_KINDS)

enum claim_source {
    CLAIM_BAR,
    CLAIM_VF_BAR,
    CLAIM_WINDOW,
};

/* Addresses that a function answers to, or forwards. */
struct claim {
    const struct pci_node *node;
    struct pci_span span;
    uint32_t domain; /* addresses can collide only within one */
    uint8_t source;
    uint8_t index;
    uint8_t kind; /* of the window that it belongs in */
};

#define DOMAIN_CPU UINT32_MAX

static bool is_assigned(const struct pci_bar *bar)
{
    return bar->kind != PCI_BAR_NONE && bar->bus_address != 0;
}

/* A BAR whose size firmware did not give claims the smallest size that a BAR can have. */
static size_t add_bars(struct claim *claims, const struct pci_node *node, enum claim_source source,
                       const struct pci_bar *bars)
{
    size_t count = 0;

    for (uint8_t i = 0; i < PCI_BAR_COUNT; i++) {
        const struct pci_bar *bar = &bars[i];
        bool io = bar->kind == PCI_BAR_IO;
        uint64_t least = io ? SMALLEST_IO_BAR_BYTES : SMALLEST_MEMORY_BAR_BYTES;

        if (is_assigned(bar))
            claims[count++] = (struct claim){
                .node = node,
                .span = {bar->bus_address,
                         bar->bus_address + (bar->cpu.bytes ? bar->cpu.bytes : least) - 1},
                .source = source,
                .index = i,
                .kind = io                  ? PCI_WINDOW_IO
                        : bar->prefetchable ? PCI_WINDOW_PREFETCHABLE
                                            : PCI_WINDOW_MEMORY,
            };
    }
    return count;
}

static size_t list_claims(const struct pci_node *node, struct claim *claims)
{
    size_t count = add_bars(claims, node, CLAIM_BAR, node->function->bars);
    struct pci_sriov sriov;
    struct pci_span window;

    if (pci_sriov_read(node->function, &sriov) == OK)
        count += add_bars(claims + count, node, CLAIM_VF_BAR, sriov.bars);
    for (unsigned kind = 0; kind < PCI_WINDOW_KINDS; kind++) {
        /* An I/O window at 0 cannot be told from one that the bridge lacks. */
        if (pci_window_read(node->function, kind, &window) &&
            (kind != PCI_WINDOW_IO || window.first != 0))
            claims[count++] = (struct claim){
                .node = node, .span = window, .source = CLAIM_WINDOW, .kind = (uint8_t)kind};
    }
    return count;
}

static struct message describe(const struct claim *claim)
{
    struct message text = {0};

    if (claim->source == CLAIM_WINDOW)
        message_add(&text, "the %s window", pci_window_name(claim->kind));
    else
        message_add(&text, "%sBAR %u", claim->source == CLAIM_VF_BAR ? "VF " : "", claim->index);
    message_add(&text, " at 0x%" PRIx64, claim->span.first);
    return text;
}

static void check_assigned(const struct pci_printer *printer, const struct pci_node *node,
                           enum pci_origin origin)
{
    for (unsigned i = 0; i < PCI_BAR_COUNT; i++) {
        const struct pci_bar *bar = &node->function->bars[i];

        if (bar->kind == PCI_BAR_NONE || pci_bar_extent(bar).bytes || bar->untranslated)
            continue;
        if (!is_assigned(bar))
            pci_warn(printer, node, "unassigned", "BAR %u has no address", i);
        else if (pci_is_direct(node->function))
            pci_warn(printer, node, "unassigned",
                     "BAR %u holds 0x%" PRIx64 ", where it does not fit or cannot be reached", i,
                     bar->bus_address);
        else if (origin == PCI_FROM_FIRMWARE)
            pci_warn(printer, node, "unassigned",
                     "BAR %u holds 0x%" PRIx64 ", which firmware does not confirm", i,
                     bar->bus_address);
    }
}

static bool forwards(const struct pci_function *bridge, enum pci_window_kind kind,
                     struct pci_span span)
{
    struct pci_span window;

    return pci_window_read(bridge, kind, &window) && window.first <= span.first &&
           span.last <= window.last;
}

static void check_reach(const struct pci_printer *printer, const struct claim *claim)
{
    const struct pci_function *bridge = claim->node->parent ? claim->node->parent->function : NULL;

    /* A subtractive bridge also forwards whatever nothing else claims. */
    if (!bridge || bridge->header_type != PCI_HEADER_BRIDGE ||
        bridge->class_code == CLASS_SUBTRACTIVE_BRIDGE ||
        forwards(bridge, claim->kind, claim->span))
        return;
    /* This is allowed, though the reverse is not. But an OS may then not combine writes to it. */
    if (claim->kind == PCI_WINDOW_PREFETCHABLE &&
        forwards(bridge, PCI_WINDOW_MEMORY, claim->span)) {
        pci_warn(printer, claim->node, "not-prefetchable",
                 "%s is prefetchable, but lies in the memory window of " PCI_ADDRESS_FORMAT,
                 describe(claim).text, PCI_ADDRESS_ARGS(bridge->address));
        return;
    }
    pci_warn(printer, claim->node, "outside-window",
             "%s is not inside the %s window of " PCI_ADDRESS_FORMAT, describe(claim).text,
             pci_window_name(claim->kind), PCI_ADDRESS_ARGS(bridge->address));
}

/* The order is total, so that the findings do not depend on how the sort works. */
static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;

    if (a->domain != b->domain)
        return a->domain < b->domain ? -1 : 1;
    if (a->span.first != b->span.first)
        return a->span.first < b->span.first ? -1 : 1;
    if (a->node != b->node)
        return a->node < b->node ? -1 : 1;
    if (a->source != b->source)
        return a->source - b->source;
    return a->index != b->index ? a->index - b->index : a->kind - b->kind;
}

static uint32_t bus_domain(const struct claim *claim)
{
    struct pci_address address = claim->node->function->address;

    return (uint32_t)address.segment << 9 | (uint32_t)address.bus << 1 |
           (claim->kind == PCI_WINDOW_IO);
}

/* In sorted order, each claim need only be compared with the earlier one that reaches furthest. */
static void check_overlaps(const struct pci_printer *printer, struct claim *claims, size_t count)
{
    const struct claim *furthest = claims;

    sort(claims, count, sizeof(*claims), compare_claims);
    for (size_t i = 1; i < count; i++) {
        const struct claim *claim = &claims[i];
        bool overlaps =
            claim->domain == furthest->domain && claim->span.first <= furthest->span.last;
        bool reported = claim->domain == DOMAIN_CPU && bus_domain(claim) == bus_domain(furthest);

        if (overlaps && !reported)
            pci_warn(printer, claim->node, "overlap", "%s overlaps %s of " PCI_ADDRESS_FORMAT "%s",
                     describe(claim).text, describe(furthest).text,
                     PCI_ADDRESS_ARGS(furthest->node->function->address),
                     claim->domain == DOMAIN_CPU ? ", by CPU address" : "");
        if (!overlaps || claim->span.last > furthest->span.last)
            furthest = claim;
    }
}

/* Keeps the memory BARs that have a CPU address, and returns how many. */
static size_t translate_to_cpu(struct claim *claims, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        struct claim claim = claims[i];
        struct phys_range cpu = claim.node->function->bars[claim.index].cpu;

        if (claim.source != CLAIM_BAR || claim.kind == PCI_WINDOW_IO || !cpu.bytes)
            continue;
        claim.span = (struct pci_span){cpu.base.value, phys_range_end(cpu) - 1};
        claim.domain = DOMAIN_CPU;
        claims[kept++] = claim;
    }
    return kept;
}

/*
 * Host bridges translate, so two root buses may rightly use the same bus addresses. Those are
 * therefore compared within one bus only, and CPU addresses across the machine.
 */
enum error pci_address_findings_print(const struct pci_tree *tree, enum pci_origin origin,
                                      const struct pci_printer *printer)
{
    size_t count = 0;

    for (size_t i = 0; i < tree->count; i++) {
        check_assigned(printer, &tree->nodes[i], origin);
        count += list_claims(&tree->nodes[i], (struct claim[MAX_CLAIMS]){0});
    }
    if (count == 0)
        return OK;

    struct claim *claims = calloc(count, sizeof(*claims));
    if (!claims)
        return ERR_NO_MEMORY;
    for (size_t i = 0, filled = 0; i < tree->count; i++)
        filled += list_claims(&tree->nodes[i], claims + filled);
    for (size_t i = 0; i < count; i++) {
        check_reach(printer, &claims[i]);
        claims[i].domain = bus_domain(&claims[i]);
    }
    check_overlaps(printer, claims, count);
    check_overlaps(printer, claims, translate_to_cpu(claims, count));
    free(claims);
    return OK;
}
