/* Arm SMMUv3, with stage 1 for the Non-secure world (Arm IHI 0070, chapters 4 to 7). */
#include "arch/formats/aarch64.h"
#include "drivers/iommu/unit.h"

#define IDR0 0x00
#define IDR0_STAGE_1 BIT(1)
#define IDR0_AARCH64 BIT(3)
#define ONLY_BIG_ENDIAN 3
#define ALWAYS_STALLS 2
#define IDR1 0x04
#define IDR1_PRESET BITS(30, 29)
#define IDR5 0x14
#define IDR5_4K BIT(4)
#define CONTROL 0x20
#define CONTROL_ACK 0x24
#define TRANSLATION 1U
#define QUEUES 0xcU
#define CONTROL_BITS 0xfU
#define ATTRIBUTES 0x28
#define OPTIONS 0x2c
#define RECORD_BAD_STREAMS 2U
#define PRIVATE_TLB 4U /* it ignores the CPUs' broadcast TLB invalidations */
#define BYPASS 0x44
#define BYPASS_ABORTS (1U << 20)
#define BYPASS_UPDATE (1U << 31)
#define INTERRUPTS 0x50
#define INTERRUPTS_ACK 0x54
#define ERRORS 0x60 /* an error is active while its bit differs in the next register */
#define ERRORS_ACK 0x64
#define COMMAND_ERROR 1U
#define EVENT_ERROR 4U
#define STREAM_TABLE 0x80
#define STREAM_TABLE_FORMAT 0x88
#define TWO_LEVELS (1U << 16)
#define COMMANDS 0x90
#define COMMANDS_TAIL 0x98
#define COMMANDS_HEAD 0x9c
#define EVENTS 0xa0
#define EVENTS_TAIL 0xa8 /* these two are in the last page */
#define EVENTS_HEAD 0xac
#define EVENTS_OVERFLOW (1U << 31)

/* Inner and outer write-back, inner shareable. Zero is non-cacheable. */
#define CACHED 0x35U

#define STREAM_BYTES 64
#define SPLIT 8
#define MIN_STREAM_BITS 16
#define MAX_STREAM_BITS 24
#define STREAM_BYPASSES (4U << 1)
#define STREAM_TRANSLATES (5U << 1)
#define STREAM_KEEPS_SHAREABILITY BIT(44)

#define DESCRIPTOR_NO_UPPER_HALF BIT(30)
#define DESCRIPTOR_VALID BIT(31)
#define DESCRIPTOR_AARCH64 BIT(41)
#define DESCRIPTOR_RECORDS_AND_ABORTS BITS(46, 45)
#define DESCRIPTOR_PRIVATE_ASID BIT(47)
#define MAIR_WRITE_BACK 0xffU
#define MAIR_NON_CACHEABLE 0x44U
#define NOT_GLOBAL BIT(11)

#define CFGI_STE_RANGE 0x04
#define ALL_STREAMS 31
#define TLBI_NH_ASID 0x11
#define TLBI_NH_VA 0x12
#define TLBI_NSNH_ALL 0x30
#define SYNC 0x46

#define EVENT_WORDS 4
#define EVENT_SHIFT 7 /* a page of them */
#define EVENT_BAD_STREAM 0x02
#define EVENT_BAD_ENTRY 0x04
#define EVENT_TRANSLATION 0x10
#define EVENT_PERMISSION 0x13
#define EVENT_IS_READ BIT(35)

/* A device's requests are unprivileged, and a global entry would serve every domain. */
static uint64_t leaf_bits(page_attrs attrs, unsigned level)
{
    return arm_leaf_bits(attrs | PAGE_USER, level) | NOT_GLOBAL;
}

static page_attrs attrs_of(uint64_t leaf)
{
    return arm_attrs(leaf) & PAGE_WRITE;
}

static unsigned event_shift(const struct iommu_unit *unit)
{
    return (unsigned)min_u64(EVENT_SHIFT, bit_field(unit->features[0], 20, 16));
}

/* The output address size, as a descriptor encodes it. 4 KiB pages reach 48 bits at most. */
static uint64_t output_size(const struct iommu_unit *unit)
{
    return min_u64(bit_field(unit->features[1], 2, 0), 5);
}

/* Covers only the streams that firmware lists: the unit's limit could need a 128 MiB root table. */
static unsigned stream_bits(const struct iommu_unit *unit)
{
    const struct dma_map *map = &unit->platform->dma;
    uint64_t highest = BIT(MIN_STREAM_BITS) - 1;

    for (size_t i = 0; i < map->scope_count; i++) {
        const struct dma_scope *scope = &map->scopes[i];
        uint64_t span = min_u64(scope->last - scope->first, UINT16_MAX);

        if (scope->iommu == (size_t)(unit->spec - map->iommus))
            highest = max_u64(highest, scope->kind == DMA_SCOPE_IDS ? scope->first_stream + span
                                                                    : scope->last);
    }
    return (unsigned)min_u64(bits_to_hold(highest), bit_field(unit->features[0], 5, 0));
}

static const char *probe(struct iommu_unit *unit)
{
    static const uint8_t output_bits[] = {32, 36, 40, 42, 44, 48};
    uint32_t idr0 = unit_read(unit, IDR0);
    uint32_t idr1 = unit->features[0] = unit_read(unit, IDR1);
    uint32_t idr5 = unit->features[1] = unit_read(unit, IDR5);
    unsigned bits = stream_bits(unit);
    bool two_levels = bit_field(idr0, 28, 27) == 1 && bits > SPLIT;

    unit->queue_shift = (unsigned)min_u64(IOMMU_QUEUE_SHIFT, bit_field(idr1, 25, 21));
    if (!(idr0 & IDR0_STAGE_1) || !(idr0 & IDR0_AARCH64) || !(idr5 & IDR5_4K) ||
        bit_field(idr0, 22, 21) == ONLY_BIG_ENDIAN)
        return "has no stage 1 with little-endian AArch64 tables of 4 KiB";
    if (bit_field(idr0, 25, 24) == ALWAYS_STALLS)
        return "stalls on every fault";
    if (idr1 & IDR1_PRESET || unit->queue_shift < 2)
        return "has fixed tables or queues, or no room for commands";

    unit->shape = (struct context_shape){
        BIT(bits), STREAM_BYTES, two_levels ? STREAM_BYTES << SPLIT : STREAM_BYTES,
        1,         two_levels,   (uint32_t)(BIT(bits) >> SPLIT),
        8};
    if (bits > (two_levels ? MAX_STREAM_BITS : MIN_STREAM_BITS) ||
        context_shape_fit(&unit->shape) != OK)
        return "needs too large a stream table";
    unit->link_bits = SPLIT + 1;
    unit->format = arm_4k;
    unit->format.run_shift[0] = unit->format.run_shift[1] = 0;
    unit->format.supported = PAGE_WRITE;
    unit->format.leaf_bits = leaf_bits;
    unit->format.attrs = attrs_of;
    unit->physical_bits = output_bits[output_size(unit)];
    unit->coherent = unit->spec->coherent;
    unit->has_descriptors = true;
    unit->invalidate_all[0] = (struct iommu_command){{CFGI_STE_RANGE, ALL_STREAMS}};
    unit->invalidate_all[1] = (struct iommu_command){{TLBI_NSNH_ALL}};
    return NULL;
}

static void read_state(struct iommu_unit *unit)
{
    unit->was_on = unit_read(unit, CONTROL_ACK) & TRANSLATION;
    unit->was_blocking = !unit->was_on && unit_read(unit, BYPASS) & BYPASS_ABORTS;
}

static uint64_t cacheability(const struct iommu_unit *unit)
{
    return unit->coherent ? CACHED : 0;
}

static uint64_t last_page(const struct iommu_unit *unit)
{
    return unit->spec->registers.bytes - SMMU_PAGE_BYTES;
}

static enum error control(struct iommu_unit *unit, uint32_t value, const char *step)
{
    unit_write(unit, CONTROL, value);
    return unit_await(unit, CONTROL_ACK, CONTROL_BITS, value, step);
}

static enum error translate(struct iommu_unit *unit, bool on)
{
    return control(unit, QUEUES | (on ? TRANSLATION : 0), "switching translation");
}

static enum error stop(struct iommu_unit *unit)
{
    return control(unit, 0, "turning off");
}

static void acknowledge(struct iommu_unit *unit, uint32_t errors)
{
    uint32_t known = unit_read(unit, ERRORS_ACK);

    unit_write(unit, ERRORS_ACK, known ^ ((known ^ unit_read(unit, ERRORS)) & errors));
}

/* Sets global bypass, so that DMA which firmware's tables allowed goes on while the SMMU is off. */
static enum error allow_bypass(struct iommu_unit *unit)
{
    TRY(unit_await(unit, BYPASS, BYPASS_UPDATE, 0, "firmware's change of the bypass"));
    unit_write(unit, BYPASS, (unit_read(unit, BYPASS) & ~BYPASS_ABORTS) | BYPASS_UPDATE);
    return unit_await(unit, BYPASS, BYPASS_UPDATE, 0, "allowing bypass");
}

static enum error start(struct iommu_unit *unit)
{
    if (unit->was_on)
        TRY(allow_bypass(unit));
    TRY(stop(unit));
    unit_write(unit, INTERRUPTS, 0);
    TRY(unit_await(unit, INTERRUPTS_ACK, UINT32_MAX, 0, "masking its interrupts"));
    acknowledge(unit, UINT32_MAX);
    unit_write(unit, ATTRIBUTES, cacheability(unit) << 6 | cacheability(unit));
    unit_write(unit, OPTIONS, RECORD_BAD_STREAMS | PRIVATE_TLB);
    mmio_write64(unit_register(unit, COMMANDS), unit->commands.bus | unit->queue_shift);
    unit_write(unit, COMMANDS_TAIL, 0);
    unit_write(unit, COMMANDS_HEAD, 0);
    mmio_write64(unit_register(unit, EVENTS), unit->reports.bus | event_shift(unit));
    unit_write(unit, last_page(unit) + EVENTS_TAIL, 0);
    unit_write(unit, last_page(unit) + EVENTS_HEAD, 0);
    return control(unit, QUEUES, "starting the queues");
}

static enum error set_root(struct iommu_unit *unit, uint64_t bus)
{
    mmio_write64(unit_register(unit, STREAM_TABLE), bus);
    unit_write(unit, STREAM_TABLE_FORMAT,
               bits_to_hold(unit->shape.objects - 1) |
                   (unit->shape.hops ? TWO_LEVELS | SPLIT << 6 : 0));
    return OK;
}

static void describe(const struct iommu_unit *unit, struct iommu_domain *domain, uint64_t *words)
{
    if (!domain) {
        words[0] = STREAM_BYPASSES | IOMMU_CONTEXT_VALID;
        words[1] = STREAM_KEEPS_SHAREABILITY;
        return;
    }

    /* No valid entry names the descriptor now, so the order of its words does not matter. */
    uint64_t *descriptor = domain->descriptor.cpu;
    descriptor[0] = (uint64_t)domain->id << 48 | DESCRIPTOR_PRIVATE_ASID |
                    DESCRIPTOR_RECORDS_AND_ABORTS | DESCRIPTOR_AARCH64 | output_size(unit) << 32 |
                    DESCRIPTOR_VALID | DESCRIPTOR_NO_UPPER_HALF | cacheability(unit) << 8 |
                    (64 - unit->format.address_bits);
    descriptor[1] = identity_paddr(domain->space.root).value;
    descriptor[3] = domain->dma.sync ? MAIR_NON_CACHEABLE : MAIR_WRITE_BACK;
    dma_to_device(&domain->unit->memory, descriptor, STREAM_BYTES);
    words[0] = domain->descriptor.bus | STREAM_TRANSLATES | IOMMU_CONTEXT_VALID;
    words[1] = cacheability(unit) << 2;
}

static struct iommu_command invalidate_pages(const struct iommu_domain *domain, uint64_t start,
                                             uint64_t bytes)
{
    uint64_t asid = (uint64_t)domain->id << 48;

    return bytes == IOMMU_PAGE_BYTES ? (struct iommu_command){{TLBI_NH_VA | asid, start}}
                                     : (struct iommu_command){{TLBI_NH_ASID | asid}};
}

/* CMD_SYNC needs no completion signal: the head passes it only when all before it are complete. */
static struct iommu_command fence(const struct iommu_unit *unit, uint32_t position)
{
    (void)unit, (void)position;
    return (struct iommu_command){{SYNC}};
}

/* A queue's positions have one more bit than its index, which flips at each wrap. */
static uint32_t wrapped(uint32_t position, unsigned shift)
{
    return position % BIT(shift + 1);
}

static void ring(struct iommu_unit *unit, bool resume)
{
    if (resume)
        acknowledge(unit, COMMAND_ERROR);
    unit_write(unit, COMMANDS_TAIL, wrapped(unit->tail, unit->queue_shift));
}

/* The error code in the head register is stale unless an error is active, so check that first. */
static struct iommu_progress progress(struct iommu_unit *unit)
{
    uint32_t errors = unit_read(unit, ERRORS) ^ unit_read(unit, ERRORS_ACK);
    uint32_t head = unit_read(unit, COMMANDS_HEAD);
    bool rejected = errors & COMMAND_ERROR;

    return (struct iommu_progress){.done = wrapped(head ^ unit->tail, unit->queue_shift) == 0,
                                   .rejected = rejected,
                                   .head = wrapped(head, unit->queue_shift),
                                   .code = rejected ? bit_field(head, 30, 24) : errors};
}

static bool next_fault(struct iommu_unit *unit, struct iommu_fault *fault)
{
    unsigned shift = event_shift(unit);
    uint32_t tail = unit_read(unit, last_page(unit) + EVENTS_TAIL);
    uint32_t head = unit_read(unit, last_page(unit) + EVENTS_HEAD);
    const uint64_t *event = (uint64_t *)unit->reports.cpu + head % BIT(shift) * EVENT_WORDS;

    if (wrapped(head ^ tail, shift) == 0) {
        acknowledge(unit, EVENT_ERROR);
        return false;
    }
    /* Orders the tail before the event. */
    dma_from_device(&unit->memory, event, EVENT_WORDS * sizeof(*event));

    unsigned type = event[0] & UINT8_MAX;
    *fault =
        (struct iommu_fault){.stream = event[0] >> 32,
                             .code = type,
                             .no_context = type == EVENT_BAD_STREAM || type == EVENT_BAD_ENTRY,
                             .has_access = type >= EVENT_TRANSLATION && type <= EVENT_PERMISSION,
                             .write = !(event[1] & EVENT_IS_READ),
                             .address = align_down(event[2], IOMMU_PAGE_BYTES)};
    /* Orders the reads of the event before the head, which gives its slot back. */
    dma_read_barrier();
    unit_write(unit, last_page(unit) + EVENTS_HEAD,
               wrapped(head + 1, shift) | (tail & EVENTS_OVERFLOW));
    return true;
}

const struct iommu_driver smmu_driver = {
    probe, start, stop,     set_root,   translate, describe, invalidate_pages,
    fence, ring,  progress, next_fault, read_state};
