/* Intel VT-d in legacy mode (its specification, chapters 6, 7, 9 and 11). */
#include "drivers/iommu/unit.h"

#define CAPABILITY 0x08
#define CAP_WRITE_BUFFER BIT(4)
#define CAP_PROTECTED_RANGES BITS(6, 5)
#define CAP_CACHING_MODE BIT(7)
#define CAP_2M_PAGES BIT(34)
#define CAP_1G_PAGES BIT(35)
#define CAP_PAGE_SELECTIVE BIT(39)
#define EXTENDED_CAPABILITY 0x10
#define ECAP_COHERENT BIT(0)
#define ECAP_QUEUE BIT(1)
#define ECAP_PASS_THROUGH BIT(6)
#define COMMAND 0x18
#define STATUS 0x1c
#define TRANSLATION (1U << 31)
#define ROOT_POINTER (1U << 30)
#define QUEUE (1U << 26)
#define PERSISTENT_COMMANDS 0x96ffffffU /* includes interrupt remapping, which is kept */
#define ROOT_TABLE 0x20
#define FAULT_STATUS 0x34
#define FAULT_OVERFLOW 0x01U
#define FAULT_PENDING 0x02U
#define QUEUE_ERROR 0x10U
#define QUEUE_ERRORS 0x70U
#define FAULT_CONTROL 0x38
#define INTERRUPT_MASKED (1U << 31)
#define PROTECTION 0x64
#define PROTECTION_ENABLE (1U << 31)
#define PROTECTION_IS_ON 1U
#define QUEUE_HEAD 0x80
#define QUEUE_TAIL 0x88
#define QUEUE_ADDRESS 0x90
#define QUEUE_ERROR_REASON 0xb0 /* zero on older units */

#define RECORD_BYTES 16
#define RECORD_FLAGS 12
#define RECORD_IS_READ (1U << 30)
#define RECORD_IS_FAULT (1U << 31)
#define REASON_NO_ROOT_ENTRY 1
#define REASON_NO_CONTEXT 2
#define REASON_FIRST_OF_INTERRUPTS 0x20

#define CONTEXT_PASS_THROUGH (2U << 2)

#define INVALIDATE_CONTEXTS 1U
#define INVALIDATE_TRANSLATIONS 2U
#define EVERYWHERE (1U << 4)
#define IN_DOMAIN (2U << 4)
#define IN_PAGES (3U << 4)
#define WAIT 5U
#define WAIT_WRITES_STATUS BIT(5)
#define WAIT_IS_FENCE BIT(6)

/* Second-stage entries. With neither permission one is not present. */
#define ENTRY_READ BIT(0)
#define ENTRY_WRITE BIT(1)
#define ENTRY_HUGE BIT(7)
#define ENTRY_LINK BIT(52)     /* for software, as are the next three */
#define ENTRY_LEAF BIT(53)     /* keeps a broken entry from being zero */
#define ENTRY_WRITABLE BIT(54) /* keeps a broken entry's write permission */
#define ENTRY_UNREADABLE BIT(55)

/* In the configuration space of Intel's 5500, 7500 and X58 hubs, and of the first Xeon E5. */
#define VTUNCERRMSK 0x1ac
#define MASK_SPECIFIED_ERRORS BIT(31)

const struct pci_function *iommu_fault_escalator(const struct platform *platform,
                                                 iommu_config_reader *read)
{
    for (size_t i = 0; i < platform->function_count; i++) {
        const struct pci_function *function = &platform->functions[i];
        uint32_t mask;

        if (function->vendor_id == 0x8086 &&
            (function->device_id == 0x342e || function->device_id == 0x3c28) &&
            (read(platform, function, VTUNCERRMSK, &mask) != OK || !(mask & MASK_SPECIFIED_ERRORS)))
            return function;
    }
    return NULL;
}

static uint64_t leaf_bits(page_attrs attrs, unsigned level)
{
    return ENTRY_LEAF | (level ? ENTRY_HUGE : 0) |
           (attrs & PAGE_UNREADABLE ? ENTRY_UNREADABLE : ENTRY_READ) |
           (attrs & PAGE_WRITE ? ENTRY_WRITE | ENTRY_WRITABLE : 0);
}

static uint64_t table_entry(paddr_t table)
{
    return table.value | ENTRY_LINK | ENTRY_READ | ENTRY_WRITE;
}

static uint64_t broken(uint64_t entry)
{
    return entry & ~(ENTRY_READ | ENTRY_WRITE);
}

static bool is_table(uint64_t entry)
{
    return entry & ENTRY_LINK;
}

static page_attrs attrs_of(uint64_t leaf)
{
    return (leaf & ENTRY_WRITABLE ? PAGE_WRITE : 0) |
           (leaf & ENTRY_UNREADABLE ? PAGE_UNREADABLE : 0);
}

static uint64_t capability(const struct iommu_unit *unit, unsigned high, unsigned low)
{
    return bit_field(unit->features[0], high, low);
}

/* Bit n is set if tables of n + 2 levels are supported. A context holds that n. */
static uint64_t table_depths(const struct iommu_unit *unit)
{
    return capability(unit, 11, 9) << 1;
}

/* The fault records that lie within the registers. */
static size_t record_count(const struct iommu_unit *unit)
{
    uint64_t room = unit->spec->registers.bytes / RECORD_BYTES, first = capability(unit, 33, 24);

    return first < room ? min_u64(capability(unit, 47, 40) + 1, room - first) : 0;
}

/* An IOTLB invalidation. Where the unit can, it also drains reads and writes in flight. */
static uint64_t invalidate_translations(const struct iommu_unit *unit, uint64_t where)
{
    return INVALIDATE_TRANSLATIONS | where | capability(unit, 55, 54) << 6;
}

static const char *probe(struct iommu_unit *unit)
{
    uint64_t cap = unit->features[0] = mmio_read64(unit_register(unit, CAPABILITY));
    uint64_t ecap = mmio_read64(unit_register(unit, EXTENDED_CAPABILITY));
    uint64_t depths = table_depths(unit);
    unsigned levels = depths & BIT(2) ? 4 : bits_to_hold(depths) + 1;

    if (!(ecap & ECAP_QUEUE))
        return "has no queued invalidation";
    if (!(ecap & ECAP_PASS_THROUGH))
        return "cannot let its other devices pass through";
    if (!depths || !record_count(unit))
        return "has no known table format, or no fault record within its registers";

    unit->format = (struct paging_format){
        .name = "vt-d",
        .page_shift = 12,
        .levels = levels,
        .address_bits = (unsigned)min_u64(12 + 9 * levels, capability(unit, 21, 16) + 1),
        .top_leaf_level = cap & CAP_2M_PAGES ? (cap & CAP_1G_PAGES ? 2 : 1) : 0,
        .address_mask = BITS(51, 12),
        .supported = PAGE_WRITE | PAGE_UNREADABLE,
        .leaf_bits = leaf_bits,
        .table_entry = table_entry,
        .broken = broken,
        .is_table = is_table,
        .attrs = attrs_of,
    };
    /* A root table of buses, and for each a context table of functions. */
    unit->shape = (struct context_shape){BIT(16), 16, 4 * KIB, 1, 1, 256, 16};
    unit->link_bits = IOMMU_CONTEXT_VALID;
    unit->physical_bits = 52;
    unit->queue_shift = IOMMU_QUEUE_SHIFT;
    unit->coherent = ecap & ECAP_COHERENT;
    /* An invalidation also flushes the write buffer. */
    unit->caches_invalid_entries = cap & (CAP_CACHING_MODE | CAP_WRITE_BUFFER);
    unit->invalidate_all[0].words[0] = INVALIDATE_CONTEXTS | EVERYWHERE;
    unit->invalidate_all[1].words[0] = invalidate_translations(unit, EVERYWHERE);
    return NULL;
}

static void read_state(struct iommu_unit *unit)
{
    unit->was_on = unit_read(unit, STATUS) & TRANSLATION;
    unit->had_protection = mmio_read64(unit_register(unit, CAPABILITY)) & CAP_PROTECTED_RANGES &&
                           unit_read(unit, PROTECTION) & PROTECTION_IS_ON;
}

/* The Global Command register takes one change at a time, and cannot be read back. */
static enum error command(struct iommu_unit *unit, uint32_t bit, bool on, const char *step)
{
    uint32_t lasting = unit_read(unit, STATUS) & PERSISTENT_COMMANDS;

    if ((lasting & bit) != (on ? bit : 0))
        unit_write(unit, COMMAND, lasting ^ bit);
    return unit_await(unit, STATUS, bit, on ? bit : 0, step);
}

/* Protected ranges can block even translated requests, so they are off while translation is on. */
static enum error protect(struct iommu_unit *unit, bool on)
{
    if (!unit->had_protection)
        return OK;
    unit_write(unit, PROTECTION, on ? PROTECTION_ENABLE : 0);
    return unit_await(unit, PROTECTION, PROTECTION_IS_ON, on, "switching the protected ranges");
}

static enum error translate(struct iommu_unit *unit, bool on)
{
    enum error error = on ? OK : protect(unit, true);

    TRY(error_first(command(unit, TRANSLATION, on, "switching translation"), error));
    return on ? protect(unit, false) : OK;
}

static enum error stop(struct iommu_unit *unit)
{
    if (!(unit_read(unit, STATUS) & QUEUE))
        return OK;
    /* A queue that stopped at an error never drains, so its remaining commands are withdrawn. */
    if (unit_read(unit, FAULT_STATUS) & QUEUE_ERRORS) {
        unit_write(unit, QUEUE_TAIL, unit_read(unit, QUEUE_HEAD));
        unit_write(unit, FAULT_STATUS, QUEUE_ERRORS);
    }
    TRY(unit_await(unit, QUEUE_HEAD, UINT32_MAX, unit_read(unit, QUEUE_TAIL),
                   "draining the queue"));
    return command(unit, QUEUE, false, "stopping the queue");
}

static enum error start(struct iommu_unit *unit)
{
    unit_write(unit, FAULT_CONTROL, unit_read(unit, FAULT_CONTROL) | INTERRUPT_MASKED);
    TRY(stop(unit));
    TRY(command(unit, TRANSLATION, false, "ending firmware's translation"));
    unit_write(unit, FAULT_STATUS, QUEUE_ERRORS);
    unit_write(unit, QUEUE_TAIL, 0);
    mmio_write64(unit_register(unit, QUEUE_ADDRESS), unit->commands.bus);
    return command(unit, QUEUE, true, "starting the queue");
}

static enum error set_root(struct iommu_unit *unit, uint64_t bus)
{
    mmio_write64(unit_register(unit, ROOT_TABLE), bus);
    return command(unit, ROOT_POINTER, true, "setting the root table");
}

static void describe(const struct iommu_unit *unit, struct iommu_domain *domain, uint64_t *words)
{
    if (domain) {
        words[0] = identity_paddr(domain->space.root).value | IOMMU_CONTEXT_VALID;
        words[1] = domain->id << 8 | (unit->format.levels - 2);
    } else {
        /* A passthrough context must state the greatest table depth that the unit supports. */
        words[0] = CONTEXT_PASS_THROUGH | IOMMU_CONTEXT_VALID;
        words[1] = IOMMU_PASSTHROUGH_ID << 8 | (bits_to_hold(table_depths(unit)) - 1);
    }
}

static struct iommu_command invalidate_pages(const struct iommu_domain *domain, uint64_t start,
                                             uint64_t bytes)
{
    const struct iommu_unit *unit = domain->unit;
    /* The smallest aligned block of 2^order pages that holds the range. */
    unsigned order = bits_to_hold((start ^ (start + bytes - 1)) / IOMMU_PAGE_BYTES);

    if (!(unit->features[0] & CAP_PAGE_SELECTIVE) || order > capability(unit, 53, 48))
        return (struct iommu_command){
            {invalidate_translations(unit, IN_DOMAIN | domain->id << 16)}};
    return (struct iommu_command){{invalidate_translations(unit, IN_PAGES | domain->id << 16),
                                   align_down(start, IOMMU_PAGE_BYTES << order) | order}};
}

static struct iommu_command fence(const struct iommu_unit *unit, uint32_t position)
{
    return (struct iommu_command){
        {(uint64_t)position << 32 | WAIT | WAIT_WRITES_STATUS | WAIT_IS_FENCE, unit->reports.bus}};
}

static void ring(struct iommu_unit *unit, bool resume)
{
    if (resume)
        unit_write(unit, FAULT_STATUS, QUEUE_ERROR);
    unit_write(unit, QUEUE_TAIL,
               unit->tail % BIT(unit->queue_shift) * sizeof(struct iommu_command));
}

/* The head register shows only what was fetched. The wait descriptor's write shows completion. */
static struct iommu_progress progress(struct iommu_unit *unit)
{
    const volatile uint32_t *status = unit->reports.cpu;

    dma_from_device(&unit->memory, status, sizeof(*status));
    if (*status == unit->tail)
        return (struct iommu_progress){.done = true};

    uint32_t errors = unit_read(unit, FAULT_STATUS) & QUEUE_ERRORS;
    return (struct iommu_progress){
        .rejected = errors == QUEUE_ERROR,
        .head = unit_read(unit, QUEUE_HEAD) / sizeof(struct iommu_command),
        .code = errors ? errors | (unit_read(unit, QUEUE_ERROR_REASON) & 0xf) : 0};
}

static bool next_fault(struct iommu_unit *unit, struct iommu_fault *fault)
{
    uint32_t status = unit_read(unit, FAULT_STATUS);
    size_t count = record_count(unit);

    for (size_t i = 0; status & FAULT_PENDING && i < count; i++) {
        uint64_t record =
            (capability(unit, 33, 24) + (bit_field(status, 15, 8) + i) % count) * RECORD_BYTES;
        uint32_t flags = unit_read(unit, record + RECORD_FLAGS);
        unsigned reason = flags & UINT8_MAX;

        if (!(flags & RECORD_IS_FAULT))
            continue;
        *fault = (struct iommu_fault){
            .stream = unit_read(unit, record + 8) & UINT16_MAX,
            .code = reason,
            .no_context = reason == REASON_NO_ROOT_ENTRY || reason == REASON_NO_CONTEXT,
            .has_access = reason < REASON_FIRST_OF_INTERRUPTS,
            .write = !(flags & RECORD_IS_READ),
            .address = align_down(mmio_read64(unit_register(unit, record)), IOMMU_PAGE_BYTES)};
        unit_write(unit, record + RECORD_FLAGS, RECORD_IS_FAULT);
        return true;
    }
    /* Nothing more is recorded until this is cleared. */
    if (status & FAULT_OVERFLOW)
        unit_write(unit, FAULT_STATUS, FAULT_OVERFLOW);
    return false;
}

const struct iommu_driver vtd_driver = {
    probe, start, stop,     set_root,   translate, describe, invalidate_pages,
    fence, ring,  progress, next_fault, read_state};
