/* A domain: a backend for the page-table engine, and an allocator of DMA memory. */
#include <inttypes.h>

#include "drivers/console/log.h"
#include "drivers/iommu/addresses.h"
#include "drivers/iommu/unit.h"
#include "mm/dma_direct.h"
#include "mm/frames.h"

/* Bounds the reading of fault records, since a device may go on faulting. */
#define MAX_FAULTS 1024
#define HUGE_BYTES (2 * MIB)

static struct iommu_domain *domain_of(struct mm_backend *backend)
{
    return (struct iommu_domain *)((char *)backend - offsetof(struct iommu_domain, backend));
}

static void write_back(struct mm_backend *backend, const uint64_t *entries, size_t count)
{
    dma_to_device(&domain_of(backend)->unit->memory, entries, count * sizeof(*entries));
}

static void publish(struct mm_backend *backend)
{
    (void)backend;
    /* Orders earlier entries before later ones, and before a doorbell that leads to a walk. */
    dma_write_barrier();
}

static enum error invalidate(struct mm_backend *backend, vaddr_t start, uint64_t bytes)
{
    struct iommu_domain *domain = domain_of(backend);

    return unit_submit(domain->unit,
                       domain->unit->driver->invalidate_pages(domain, start.value, bytes));
}

/* Call after adding entries: some units cache an entry even while it is invalid. */
static enum error flush_new_entries(struct iommu_domain *domain, uint64_t bus, uint64_t bytes)
{
    return domain->unit->caches_invalid_entries ? invalidate(&domain->backend, vaddr(bus), bytes)
                                                : OK;
}

/* A change that splits a huge page makes entries outside its own range. */
static enum error flush_after_split(struct iommu_domain *domain)
{
    return flush_new_entries(domain, 0, BIT(domain->space.format->address_bits));
}

enum error iommu_protect(struct iommu_domain *domain, uint64_t bus, uint64_t bytes,
                         page_attrs attrs)
{
    TRY(mm_protect(&domain->space, vaddr(bus), bytes, attrs));
    return flush_after_split(domain);
}

enum error iommu_unmap(struct iommu_domain *domain, uint64_t bus, uint64_t bytes)
{
    TRY(mm_unmap(&domain->space, vaddr(bus), bytes));
    return flush_after_split(domain);
}

/*
 * Maps at the highest free address below `end`, but never at page 0. It leaves an unmapped page
 * above, so that an overrun faults.
 */
static enum error map_below(struct iommu_domain *domain, uint64_t end, uint64_t alignment,
                            struct mm_mapping *request)
{
    struct phys_range own = {request->target, request->bytes};

    while (end > own.bytes && end - own.bytes >= alignment + IOMMU_PAGE_BYTES) {
        uint64_t bus = align_down(end - own.bytes - IOMMU_PAGE_BYTES, alignment);
        struct phys_range place = {paddr(bus), own.bytes};
        struct phys_range conflict =
            phys_range_overlaps(own, place)
                ? own
                : bus_conflict(domain->unit->platform, domain->route.segment, place);

        request->start = vaddr(bus);
        end = conflict.bytes ? conflict.base.value : bus;

        enum error error = conflict.bytes ? ERR_EXISTS : mm_map(&domain->space, request);
        if (error != ERR_EXISTS)
            return error;
    }
    return ERR_RANGE;
}

enum error iommu_map(struct iommu_domain *domain, struct phys_range range, uint64_t alignment,
                     page_attrs attrs, uint64_t *bus)
{
    struct mm_mapping request = {.target = range.base, .bytes = range.bytes, .attrs = attrs};
    uint64_t top = BIT(min_u64(min_u64(domain->dma.address_bits, domain->route.address_bits),
                               domain->space.format->address_bits));

    alignment = max_u64(alignment, IOMMU_PAGE_BYTES);

    /* Addresses are reused as late as possible, so that DMA to a stale one faults. */
    enum error error = map_below(domain, min_u64(domain->cursor, top), alignment, &request);
    if (error == ERR_RANGE)
        error = map_below(domain, top, alignment, &request);
    TRY(error);
    *bus = domain->cursor = request.start.value;
    error = flush_new_entries(domain, *bus, range.bytes);
    return error == OK ? OK : error_first(error, iommu_unmap(domain, *bus, range.bytes));
}

static enum error alloc_buffer(struct dma_domain *dma, uint64_t bytes, uint64_t alignment,
                               struct dma_buffer *buffer)
{
    struct iommu_domain *domain = (struct iommu_domain *)dma;
    uint64_t best_alignment = bytes >= HUGE_BYTES ? max_u64(alignment, HUGE_BYTES) : alignment;
    void *frames = frames_alloc(bytes, best_alignment);

    if (!frames)
        frames = frames_alloc(bytes, alignment);
    if (!frames)
        return ERR_NO_MEMORY;
    *buffer = (struct dma_buffer){frames, .bytes = bytes};

    enum error error = iommu_map(domain, (struct phys_range){identity_paddr(frames), bytes},
                                 best_alignment, PAGE_WRITE, &buffer->bus);
    /* After an error, frames that were ever mapped are not freed: the IOTLB may still hold them. */
    return error == OK || buffer->bus ? error : error_first(error, frames_free(frames, bytes));
}

static enum error free_buffer(struct dma_domain *dma, const struct dma_buffer *buffer)
{
    TRY(iommu_unmap((struct iommu_domain *)dma, buffer->bus, buffer->bytes));
    return frames_free(buffer->cpu, buffer->bytes);
}

/* Maps whatever part of the range is not mapped yet, since reserved regions may overlap. */
static enum error map_identity(struct iommu_domain *domain, uint64_t start, uint64_t end)
{
    uint64_t middle = align_down(start + (end - start) / 2, IOMMU_PAGE_BYTES);
    enum error error = mm_map(&domain->space, &(struct mm_mapping){vaddr(start), paddr(start),
                                                                   end - start, PAGE_WRITE, 0});

    if (error != ERR_EXISTS || middle == start)
        return error == ERR_EXISTS ? OK : error;
    TRY(map_identity(domain, start, middle));
    return map_identity(domain, middle, end);
}

static enum error map_reserved(struct iommu_domain *domain, const struct platform *platform)
{
    for (size_t i = 0; i < platform->dma.scope_count; i++) {
        struct phys_range range = platform->dma.scopes[i].reserved;

        if (!range.bytes || !dma_scope_has(platform, &platform->dma.scopes[i], &domain->route))
            continue;
        log_note("%s: keeping the reserved region 0x%" PRIx64 "+0x%" PRIx64
                 " in the device's reach",
                 domain->unit->name, range.base.value, range.bytes);
        TRY(map_identity(domain, align_down(range.base.value, IOMMU_PAGE_BYTES),
                         align_up(phys_range_end(range), IOMMU_PAGE_BYTES)));
    }
    return OK;
}

enum error iommu_attach(struct iommu_domain *domain)
{
    return unit_set_context(domain->unit, domain->route.stream, domain);
}

enum error iommu_detach(struct iommu_domain *domain)
{
    return unit_clear_context(domain->unit, domain->route.stream);
}

static struct dma_route route_of(const struct platform *platform,
                                 const struct pci_function *function)
{
    return dma_route_find(platform, function->address.segment, dma_requester(function->address));
}

struct message iommu_unavailable(const struct platform *platform,
                                 const struct pci_function *function)
{
    struct dma_route route = route_of(platform, function);
    struct message text = {0};

    if (platform->dma.incomplete)
        message_add(&text, "firmware's description of the IOMMUs is damaged");
    else if (!route.iommu)
        message_add(&text, "firmware describes no IOMMU above the device");
    else if (!unit_driver(route.iommu))
        message_add(&text, "its IOMMU is %s, for which Plumb has no driver",
                    iommu_kind_name(route.iommu->kind));
    else if (!route.iommu->registers.bytes)
        message_add(&text, "firmware puts its IOMMU at 0x%" PRIx64 ", where none can be",
                    route.iommu->registers.base.value);
    else if (passthrough_shares_stream(platform, &route))
        message_add(&text, "its IOMMU cannot tell it from other devices");
    return text;
}

static enum error build(struct iommu_domain *domain, const struct platform *platform)
{
    TRY(unit_join(domain, platform));

    struct iommu_unit *unit = domain->unit;
    domain->backend = (struct mm_backend){.alloc_table = frames_alloc_table,
                                          .free_table = frames_free_table,
                                          .write_back = unit->coherent ? NULL : write_back,
                                          .publish = publish,
                                          .invalidate = invalidate,
                                          .physical_bits = unit->physical_bits};
    TRY(mm_space_init(&domain->space, &unit->format, &domain->backend));
    TRY(map_reserved(domain, platform));
    if (unit->has_descriptors)
        TRY(dma_alloc(&unit->memory, DMA_PAGE_BYTES, 0, &domain->descriptor));
    /* Drains older fault records now, so that none is blamed on this domain. */
    iommu_take_fault(domain, &(struct iommu_fault){0});
    domain->space.live = true;
    TRY(iommu_attach(domain));
    return passthrough_block_aliases(unit, &domain->route);
}

enum error iommu_open(struct iommu_domain *domain, const struct platform *platform,
                      const struct pci_function *function)
{
    struct dma_route route = route_of(platform, function);

    *domain =
        (struct iommu_domain){.dma = dma_direct_domain_for(route.coherent || CPU_DMA_IS_COHERENT),
                              .route = route,
                              .cursor = UINT64_MAX,
                              .unavailable = iommu_unavailable(platform, function)};
    domain->dma.alloc = alloc_buffer;
    domain->dma.free = free_buffer;

    enum error error = domain->unavailable.text[0] ? ERR_UNSUPPORTED : build(domain, platform);
    if (error == OK)
        log_note("%s: translating for " PCI_ADDRESS_FORMAT " as stream 0x%" PRIx32
                 ", with %u address bits and %scoherent walks",
                 domain->unit->name, PCI_ADDRESS_ARGS(function->address), route.stream,
                 domain->unit->format.address_bits, domain->unit->coherent ? "" : "non-");
    else if (!domain->unavailable.text[0])
        log_note(PCI_ADDRESS_FORMAT ": cannot translate for stream 0x%" PRIx32 ": %s",
                 PCI_ADDRESS_ARGS(function->address), route.stream, error_text(error));
    return error;
}

static enum error dismantle(struct iommu_domain *domain)
{
    if (domain->space.live) {
        iommu_take_fault(domain, &(struct iommu_fault){0});
        TRY(iommu_detach(domain));
        /* Needed even with no context left: an earlier detach may have failed to invalidate it. */
        TRY(unit_invalidate_all(domain->unit));
    }
    domain->space.live = false;
    TRY(mm_space_destroy(&domain->space));
    return dma_free(&domain->unit->memory, &domain->descriptor);
}

enum error iommu_close(struct iommu_domain *domain, bool keep_blocked)
{
    struct iommu_unit *unit = domain->unit;

    if (!unit)
        return OK;

    enum error error = dismantle(domain);
    if (error != OK)
        log_note("%s: the page tables of stream 0x%" PRIx32 " stay out of use: %s", unit->name,
                 domain->route.stream, error_text(error));
    domain->unit = NULL;
    if (!keep_blocked || !unit->translating)
        return error_first(error, unit_leave(unit, domain->id));
    log_note("%s: it stays on, to block stream 0x%" PRIx32, unit->name, domain->route.stream);
    return error;
}

static void log_fault(const struct iommu_unit *unit, const struct iommu_fault *fault)
{
    struct message access = {0};

    if (fault->has_access)
        message_add(&access, ", %s at 0x%" PRIx64, fault->write ? "write" : "read", fault->address);
    log_note("%s: fault 0x%02x from stream 0x%" PRIx32 "%s%s", unit->name, fault->code,
             fault->stream, fault->no_context ? ", which has no context" : "", access.text);
}

bool iommu_take_fault(struct iommu_domain *domain, struct iommu_fault *first)
{
    struct iommu_unit *unit = domain->unit;
    struct iommu_fault fault, last = {0};
    bool found = false;

    for (unsigned i = 0; i < MAX_FAULTS && unit->driver->next_fault(unit, &fault); i++) {
        /* One transfer can leave a record for each of its pieces. */
        if (i == 0 || fault.stream != last.stream || fault.code != last.code)
            log_fault(unit, &fault);
        if (!found && fault.stream == domain->route.stream) {
            *first = fault;
            found = true;
        }
        last = fault;
    }
    return found;
}
