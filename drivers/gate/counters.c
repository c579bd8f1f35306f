#include "drivers/gate/counters.h"

#include "arch/lib/scan.h"
#include "drivers/gate/checks.h"

/* With larger pages, a window still takes only those that lie wholly in its grant. */
#define SMALLEST_PAGE_BYTES (4 * KIB)

static bool scan_term(const char **cursor, struct counter_request *request)
{
    if (scan_literal(cursor, ",width=4"))
        request->place.bytes = 4;
    else if (scan_literal(cursor, ",width=8"))
        request->place.bytes = 8;
    else if (scan_literal(cursor, ",counts=writes"))
        request->counts_whole = false;
    else if (scan_literal(cursor, ",counts=whole"))
        request->counts_whole = true;
    else
        return false;
    return true;
}

enum error grant_parse_counter(const char *text, struct counter_request *request)
{
    uint64_t bar;

    /* Forced, as reading can do an NVMe drive's persistent memory no harm. */
    *request = (struct counter_request){.place = {.text = text, .bytes = 4, .forced = true}};
    TRY(pci_selector_scan(&text, &request->place.device));
    if (!scan_literal(&text, "/"))
        return ERR_MALFORMED;
    TRY(scan_number(&text, &bar));
    if (bar >= PCI_BAR_COUNT)
        return ERR_RANGE;
    request->place.bar = (unsigned)bar;
    if (!scan_literal(&text, "+"))
        return ERR_MALFORMED;
    TRY(scan_size(&text, &request->place.offset));
    while (scan_term(&text, request))
        continue;
    return *text ? ERR_MALFORMED : OK;
}

static struct phys_range page_of(const struct counter_grant *counter)
{
    return (struct phys_range){
        paddr(align_down(counter->place.range.base.value, SMALLEST_PAGE_BYTES)),
        SMALLEST_PAGE_BYTES};
}

static enum error judge(const struct platform *platform, const struct uart_spec *console,
                        const struct counter_request *request, struct counter_grant *counter,
                        struct message *refusal)
{
    *counter = (struct counter_grant){.counts_whole = request->counts_whole};
    TRY(grant_find(platform, &request->place.device, &counter->place.function, refusal));
    if (!is_aligned(request->place.offset, request->place.bytes))
        return gate_refuse(refusal, "the offset is not a multiple of the width");
    TRY(grant_judge_register(platform, console, &request->place, &counter->place, refusal));
    /* The screen's pages may be mapped write-combining, and are drawn on. */
    for (size_t i = 0; i < platform->screen_count; i++) {
        if (phys_range_overlaps(page_of(counter), platform->screens[i]))
            return gate_refuse(refusal, "its page is on the screen");
    }
    return OK;
}

/* Keeps every test, and the server, from writing the counter or giving its page another type. */
static enum error spare(const struct counter_grant *counter, struct grant *grant,
                        struct message *refusal)
{
    struct phys_range page = page_of(counter), *range = &grant->range;

    if (!phys_range_overlaps(counter->place.range, *range))
        return OK;

    uint64_t end = phys_range_end(*range);
    uint64_t below = page.base.value - min_u64(range->base.value, page.base.value);
    uint64_t above = end - min_u64(phys_range_end(page), end);
    uint64_t kept = max_u64(below, above), cut = range->bytes - kept;

    if (!kept)
        return gate_refuse(refusal,
                           "its page is all that --bar grants there, and cannot be written");
    if (above > below) {
        grant->offset += cut;
        range->base = paddr_add(range->base, cut);
    }
    range->bytes = kept;
    grant->spared_bytes += cut;
    return OK;
}

static unsigned nearness(const struct counter_grant *counter, const struct grant *grant)
{
    struct pci_address a = counter->place.function->address, b = grant->function->address;

    if (a.segment != b.segment || a.bus != b.bus || a.device != b.device)
        return 0;
    return a.function == b.function ? 2 : 1;
}

static enum error attach_counter(const struct counter_grant *counter, struct grants *grants,
                                 struct message *refusal)
{
    unsigned nearest = 0;

    if (!grants->bar_count)
        return gate_refuse(refusal, "needs --bar, for the window whose writes it counts");
    for (size_t i = 0; i < grants->bar_count; i++)
        nearest = (unsigned)max_u64(nearest, nearness(counter, &grants->bars[i]));
    for (struct grant *grant = grants->bars; grant < grants->bars + grants->bar_count; grant++) {
        TRY(spare(counter, grant, refusal));
        if (nearness(counter, grant) != nearest)
            continue;
        if (grant->counter)
            return gate_refuse(refusal, "an earlier --wc-counter counts the same window");
        grant->counter = counter;
    }
    return OK;
}

static enum error attach_port(const struct pci_function *port, struct grants *grants,
                              struct message *refusal)
{
    bool is_used = false;

    for (size_t i = 0; i < grants->bar_count; i++) {
        for (const struct pci_function *above = grants->bars[i].function; above;
             above = above->parent) {
            if (above == port) {
                grants->bars[i].port = port;
                is_used = true;
            }
        }
    }
    if (is_used)
        return OK;
    *refusal = (struct message){0};
    message_add(refusal, "--device: the root port " PCI_ADDRESS_FORMAT,
                PCI_ADDRESS_ARGS(port->address));
    return gate_refuse(refusal, " only counts writes, and no --bar is below it");
}

enum error grant_resolve_counters(const struct platform *platform, const struct uart_spec *console,
                                  const struct counter_request *requests, struct grants *grants,
                                  struct message *refusal)
{
    /* The gate judges again once it has sized the BARs. */
    for (struct grant *grant = grants->bars; grant < grants->bars + grants->bar_count; grant++) {
        grant->counter = NULL;
        grant->port = NULL;
        grant->spared_bytes = 0;
    }
    for (size_t i = 0; i < grants->counter_count; i++) {
        message_start(refusal, "--wc-counter=", requests[i].place.text);
        TRY(judge(platform, console, &requests[i], &grants->counters[i], refusal));
        TRY(attach_counter(&grants->counters[i], grants, refusal));
    }
    for (size_t i = 0; i < grants->device_count; i++) {
        if (grants->devices[i].driver == &grant_port_driver)
            TRY(attach_port(grants->devices[i].function, grants, refusal));
    }
    *refusal = (struct message){0};
    return OK;
}
