/* Starting and stopping a unit, and its table of contexts. */
#include "drivers/iommu/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "drivers/console/log.h"
#include "mm/dma_direct.h"

/* AMD I/O Virtualization Technology specification, 3.4. */
#define AMD_CONTROL 0x18
#define AMD_ENABLED 1U

static struct iommu_unit *running;

const struct iommu_driver *unit_driver(const struct iommu_spec *spec)
{
    return spec->kind == IOMMU_VTD       ? &vtd_driver
           : spec->kind == IOMMU_SMMU_V3 ? &smmu_driver
                                         : NULL;
}

bool iommu_is_supported(const struct iommu_spec *spec)
{
    return unit_driver(spec) || spec->kind == IOMMU_AMD;
}

static struct iommu_unit *find_running(const struct iommu_spec *spec)
{
    struct iommu_unit *unit = running;

    while (unit && unit->spec != spec)
        unit = unit->next;
    return unit;
}

static bool intercepts(const struct iommu_spec *spec)
{
    const struct iommu_unit *own = find_running(spec);
    struct iommu_unit unit = {.spec = spec, .driver = unit_driver(spec)};

    if (own)
        return own->was_blocking;
    if (!iommu_is_supported(spec) || !spec->registers.bytes || unit_read(&unit, 0) == UINT32_MAX)
        return false;
    if (!unit.driver)
        return unit_read(&unit, AMD_CONTROL) & AMD_ENABLED;
    unit.driver->read_state(&unit);
    return unit.was_on || unit.was_blocking || unit.had_protection;
}

bool iommu_is_in_the_way(const struct platform *platform, const struct dma_route *route)
{
    for (size_t i = 0; i < platform->dma.iommu_count; i++) {
        const struct iommu_spec *spec = &platform->dma.iommus[i];
        /* The snapshot does not say which of AMD's units has which device. */
        bool may_be_above = spec == route->iommu || spec->kind == IOMMU_AMD;

        if (may_be_above && intercepts(spec))
            return true;
    }
    return false;
}

/* A global invalidation will do: contexts change rarely, and it does not disturb passthrough. */
enum error unit_invalidate_all(struct iommu_unit *unit)
{
    enum error error = unit_submit(unit, unit->invalidate_all[0]);

    return error_first(error, unit_submit(unit, unit->invalidate_all[1]));
}

static uint64_t link_entry(void *owner, unsigned step, uint64_t bus)
{
    (void)step;
    return bus | ((struct iommu_unit *)owner)->link_bits;
}

static enum error set_level(void *owner, unsigned step, uint64_t stream, uint64_t bus)
{
    struct iommu_unit *unit = owner;

    (void)stream;
    if (step == 0)
        TRY(unit->driver->set_root(unit, bus));
    return unit_invalidate_all(unit);
}

/* The root pointer cannot be cleared, but the unit does not use it while translation is off. */
static enum error clear_level(void *owner, unsigned step, uint64_t stream)
{
    struct iommu_unit *unit = owner;

    (void)stream;
    return step == 0 && unit->translating ? ERR_BUSY : unit_invalidate_all(unit);
}

static uint64_t *valid_context(const struct iommu_unit *unit, uint32_t stream)
{
    uint64_t *context = context_find(&unit->contexts, stream);

    return context && *context & IOMMU_CONTEXT_VALID ? context : NULL;
}

/* The unit may read a context's words at any time, so each store is flushed before the next. */
static enum error store_word(struct iommu_unit *unit, uint64_t *word, uint64_t value)
{
    __atomic_store_n(word, value, __ATOMIC_RELAXED);
    dma_to_device(&unit->memory, word, sizeof(*word));
    return unit->translating ? unit_invalidate_all(unit) : OK;
}

enum error unit_clear_context(struct iommu_unit *unit, uint32_t stream)
{
    uint64_t *context = valid_context(unit, stream);

    if (!context)
        return OK;

    enum error error = store_word(unit, context, 0);
    if (error != OK)
        log_note("%s: clearing the context of stream 0x%" PRIx32 " failed: %s", unit->name, stream,
                 error_text(error));
    return error_first(error, context_put(&unit->contexts, stream));
}

enum error unit_set_context(struct iommu_unit *unit, uint32_t stream, struct iommu_domain *domain)
{
    uint64_t words[IOMMU_CONTEXT_WORDS];
    void *memory;

    TRY(context_get(&unit->contexts, stream, &memory));

    uint64_t *context = memory;
    enum error error = unit_clear_context(unit, stream);

    unit->driver->describe(unit, domain, words);
    if (error == OK)
        error = store_word(unit, &context[1], words[1]);
    if (error != OK)
        return error_first(error, context_put(&unit->contexts, stream));
    return store_word(unit, &context[0], words[0]);
}

static enum error start(struct iommu_unit *unit)
{
    static const struct context_ops ops = {link_entry, set_level, clear_level, log_note};
    void *anchor;

    TRY(context_table_init(&unit->contexts, unit->shape,
                           (struct context_device){unit->name, &ops, unit, &unit->memory}));
    TRY(dma_alloc(&unit->memory, DMA_PAGE_BYTES, 0, &unit->commands));
    TRY(dma_alloc(&unit->memory, DMA_PAGE_BYTES, 0, &unit->reports));
    if (unit->was_on)
        log_note("%s: firmware left it on; its tables are replaced", unit->name);
    TRY(unit->driver->start(unit));
    /* This reference keeps the root table while the unit is on, even if no device has a context. */
    TRY(context_get(&unit->contexts, 0, &anchor));
    if (!unit->was_blocking)
        TRY(passthrough_set_up(unit));
    TRY(unit_invalidate_all(unit));
    unit->translating = true;
    return unit->driver->translate(unit, true);
}

/* Translation goes off first, so that no device in passthrough is ever without its context. */
static enum error stop(struct iommu_unit *unit)
{
    if (unit->translating)
        TRY(unit->driver->translate(unit, false));
    unit->translating = false;

    enum error error = context_table_destroy(&unit->contexts);
    if (unit->contexts.kept && unit_invalidate_all(unit) == OK)
        error = error_first(error, context_table_reclaim(&unit->contexts));
    /* Without both pages, start() never got as far as the hardware. */
    if (unit->reports.cpu)
        TRY(unit->driver->stop(unit));
    if (unit->stuck)
        return ERR_TIMEOUT;
    error = error_first(error, dma_free(&unit->memory, &unit->commands));
    return error_first(error, dma_free(&unit->memory, &unit->reports));
}

static enum error discover(struct iommu_domain *domain, const struct platform *platform)
{
    const struct iommu_spec *spec = domain->route.iommu;
    struct stats_source *stats = stats_source("iommu");
    struct iommu_unit *unit = stats ? malloc(sizeof(*unit)) : NULL;

    if (!unit)
        return ERR_NO_MEMORY;
    *unit = (struct iommu_unit){platform, spec, unit_driver(spec), .stats = stats_local(stats),
                                .next = running};
    snprintf(unit->name, sizeof(unit->name), "%s at 0x%" PRIx64, iommu_kind_name(spec->kind),
             spec->registers.base.value);

    const char *reason =
        unit_read(unit, 0) == UINT32_MAX ? "reads as all ones" : unit->driver->probe(unit);
    if (reason) {
        message_add(&domain->unavailable, "its IOMMU, %s, %s", unit->name, reason);
        free(unit);
        return ERR_UNSUPPORTED;
    }
    unit->driver->read_state(unit);
    unit->memory = dma_direct_domain_for(unit->coherent);
    unit->memory.address_bits = unit->physical_bits;
    running = unit;
    return OK;
}

enum error unit_join(struct iommu_domain *domain, const struct platform *platform)
{
    struct iommu_unit *unit = find_running(domain->route.iommu);

    if (!unit) {
        TRY(discover(domain, platform));
        unit = running;
    }

    bool is_first = !unit->ids;
    domain->id = IOMMU_PASSTHROUGH_ID + 1;
    while (unit->ids & BIT(domain->id))
        domain->id++;
    if (domain->id == IOMMU_ID_COUNT)
        return ERR_TOO_LARGE;
    unit->ids |= BIT(domain->id);
    domain->unit = unit;
    return is_first ? start(unit) : OK;
}

enum error unit_leave(struct iommu_unit *unit, unsigned id)
{
    struct iommu_unit **link = &running;

    unit->ids &= ~BIT(id);
    if (unit->ids)
        return OK;

    enum error error = stop(unit);
    if (error != OK) {
        log_note("%s: it did not stop cleanly, and what it may still reach stays out of use: %s",
                 unit->name, error_text(error));
        /* The struct stays allocated as that memory's owner. The next domain starts afresh. */
        unit->spec = NULL;
        return error;
    }
    while (*link != unit)
        link = &(*link)->next;
    *link = unit->next;
    free(unit);
    return OK;
}
