/* Both IOMMU drivers, from firmware's table to a device's request, against models. */
#include "arch/lib/random.h"
#include "drivers/iommu/unit.h"
#include "drivers/platform/acpi.h"
#include "mm/frames.h"
#include "tests/host/drivers/iommu/iommu_model.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/drivers/platform/parser_support.h"
#include "tests/host/expect.h"

/* Requester IDs, which are the stream IDs too. */
#define DISPLAY 0x0010
#define SECOND 0x0028
#define UNLISTED 0x00e8 /* only firmware's table names it */
#define DEVICE 0x0100
#define OLD_BUS 0x0200

#define RESERVED 0x7b800000
#define RESERVED_BYTES 0x203000
#define TARGET (64 * GIB)
#define PAGE IOMMU_PAGE_BYTES

#define LE16(value) (value) & 0xff, (value) >> 8 & 0xff
#define LE32(value) LE16(value), LE16((value) >> 16)
#define LE64(value) LE32(value), LE32(0)

/* clang-format off */
static uint8_t dmar[] = {
    'D', 'M', 'A', 'R', [48] =
    /* A unit for the first root port and what is below it, and two functions; another for the rest. */
    LE16(0), LE16(56), 0, 0, LE16(0), LE64(MODEL_BASE),
    2, 8, 0, 0, 0, 0, 1, 0,   2, 8, 0, 0, 0, 0, 3, 0,   1, 8, 0, 0, 0, 0, 2, 0,
    1, 8, 0, 0, 0, 0, 5, 0,   5, 8, 0, 0, 0, 0, 0x1d, 0,
    LE16(0), LE16(16), 1, 0, LE16(0), LE64(MODEL_BASE + 0x1000),
    /* Two reserved regions that overlap, for the device behind that port. */
    LE16(1), LE16(34), LE16(0), LE16(0), LE64(RESERVED + 0x1000), LE64(RESERVED + 0x1fff),
    1, 10, 0, 0, 0, 0, 1, 0, 0, 0,
    LE16(1), LE16(34), LE16(0), LE16(0), LE64(RESERVED), LE64(RESERVED + RESERVED_BYTES - 1),
    1, 10, 0, 0, 0, 0, 1, 0, 0, 0,
};

#define IORT_COHERENT 72
static uint8_t iort[] = {
    'I', 'O', 'R', 'T', [36] = LE32(4), LE32(48), LE32(0),
    4, LE16(44), 0, LE32(0), LE32(0), LE32(0), LE64(MODEL_BASE), LE32(0), LE32(0), LE64(0), LE32(0),
    /* A coherent root complex with 40 address bits, a named device, and a reserved region. */
    2, LE16(56), 1, LE32(0), LE32(1), LE32(36), LE32(1), 0, 0, 0, 3, LE32(0), LE32(0), LE32(40),
    LE32(0), LE32(0xffff), LE32(0), LE32(48), LE32(0),
    1, LE16(36), 0, LE32(0), LE32(1), LE32(16), LE32(0), LE32(9), LE32(UNLISTED), LE32(48), LE32(1),
    6, LE16(68), 3, LE32(0), LE32(1), LE32(28), LE32(0), LE32(1), LE32(48),
    LE32(0), LE32(0), LE32(DEVICE), LE32(48), LE32(1), LE64(RESERVED), LE64(RESERVED_BYTES), LE32(0),
};
/* clang-format on */

static struct iommu_domain domain;
static uint64_t free_bytes;

static const struct pci_function *function(uint16_t requester)
{
    return dma_function(&board, 0, requester);
}

static void set_up(struct model_options options)
{
    uint8_t *table = options.kind == IOMMU_VTD ? dmar : iort;
    size_t bytes = options.kind == IOMMU_VTD ? sizeof(dmar) : sizeof(iort);

    board_clear(NULL);
    expect_fresh_log();
    board_express(board_add_bridge(0, 1, 1, 1), PCI_PORT_ROOT);
    board_add(0, 2, 0);
    board_add_bridge(0, 3, 2, 2);
    board_add(0, 5, 0);
    board_add(0, 6, 0);
    board_add(1, 0, 0);
    board_add(2, 4, 0);
    board_tree();
    iort[IORT_COHERENT] = options.coherent;
    put_le(table + 4, 4, bytes);
    assert_int_equal(acpi_parse_table(&board, table, bytes), OK);
    assert_false(board.dma.incomplete);
    model_reset(options);
    if (!options.guarded)
        memcpy(iommu_model.watched, (uint32_t[]){DISPLAY, DISPLAY + 1, UNLISTED, OLD_BUS},
               sizeof(iommu_model.watched));
    free_bytes = frames_free_bytes();
}

static void open_domain(struct model_options options)
{
    set_up(options);
    assert_int_equal(iommu_open(&domain, &board, function(DEVICE)), OK);
}

static void close_domain(void)
{
    assert_int_equal(iommu_close(&domain, false), OK);
    assert_false(iommu_model.on || iommu_model.queue_on);
    assert_int_equal(frames_free_bytes(), free_bytes);
}

static uint64_t map(struct iommu_domain *into, uint64_t target, uint64_t bytes)
{
    uint64_t bus;

    assert_int_equal(
        iommu_map(into, (struct phys_range){paddr(target), bytes}, bytes, PAGE_WRITE, &bus), OK);
    return bus;
}

static void expect_fault(uint64_t bus, bool write, bool no_context)
{
    struct iommu_fault fault;

    /* The later ones overflow the records. */
    for (unsigned i = 0; i < 3; i++)
        assert_int_equal(model_dma(DEVICE, bus, write), MODEL_BLOCKED);
    assert_true(iommu_take_fault(&domain, &fault));
    assert_int_equal(fault.no_context, no_context);
    assert_true(no_context || (fault.has_access && fault.write == write && fault.address == bus));
    assert_false(iommu_take_fault(&domain, &fault));
}

static void for_each_unit(void (*check)(struct model_options options))
{
    for (unsigned i = 0; i < 8; i++)
        check((struct model_options){i & 1 ? IOMMU_VTD : IOMMU_SMMU_V3, i & 2, .modest = i & 4});
}

#define UNIT_CASE(name)                                  \
    static void name##_on(struct model_options options); \
    CASE(name)                                           \
    {                                                    \
        for_each_unit(name##_on);                        \
    }                                                    \
    static void name##_on(struct model_options options)

/* Enough changes for the queue to wrap, each checked at an address that the unit has cached. */
UNIT_CASE(every_change_reaches_the_device)
{
    enum {
        PAGES = 24,
        STRIDE = 43 * PAGE
    };
    enum {
        WRITABLE,
        READ_ONLY,
        ABSENT
    } states[PAGES] = {WRITABLE};
    struct random random = {1};

    open_domain(options);

    uint64_t base = map(&domain, TARGET, 4 * MIB);
    assert_int_equal(mm_page_bytes(mm_lookup(&domain.space, vaddr(base))), 2 * MIB);
    for (unsigned round = 0; round < 300; round++) {
        uint64_t page = random_below(&random, PAGES), bus = base + page * STRIDE;

        iommu_model.busy_stream = DEVICE;
        iommu_model.busy_page = bus;
        if (states[page] != ABSENT) {
            assert_int_equal(model_dma(DEVICE, bus, false), TARGET + page * STRIDE);
            states[page] = random_below(&random, 16) ? !states[page] : ABSENT;
            assert_int_equal(states[page] == ABSENT
                                 ? iommu_unmap(&domain, bus, PAGE)
                                 : iommu_protect(&domain, bus, PAGE, states[page] ? 0 : PAGE_WRITE),
                             OK);
        }
        if (states[page] == WRITABLE)
            assert_int_equal(model_dma(DEVICE, bus, true), TARGET + page * STRIDE);
        else
            expect_fault(bus, states[page] == READ_ONLY, false);
    }
    assert_int_equal(iommu_unmap(&domain, base, 4 * MIB), OK);
    iommu_model.busy_stream = 0;
    for (uint64_t page = 0; page < PAGES; page++)
        expect_fault(base + page * STRIDE, false, false);

    /* Into a table that is in use, at an address whose absence may be cached. */
    uint64_t next = map(&domain, TARGET, PAGE) - 2 * PAGE;
    expect_fault(next, true, false);
    assert_int_equal(map(&domain, TARGET + PAGE, PAGE), next);
    assert_int_equal(model_dma(DEVICE, next, true), TARGET + PAGE);
    close_domain();
}

/* VT-d names an aligned power of two of pages, which must hold the range wherever it starts. */
UNIT_CASE(an_unmap_reaches_both_ends_of_a_misaligned_range)
{
    open_domain(options);
    for (uint64_t first = 0; first < 8; first++) {
        uint64_t bus = map(&domain, TARGET, 15 * PAGE) + first * PAGE;

        for (uint64_t page = 0; page < 3; page++)
            assert_int_equal(model_dma(DEVICE, bus + page * PAGE, true),
                             TARGET + (first + page) * PAGE);
        assert_int_equal(iommu_unmap(&domain, bus, 3 * PAGE), OK);
        for (uint64_t page = 0; page < 3; page++)
            expect_fault(bus + page * PAGE, true, false);
    }
    close_domain();
}

UNIT_CASE(the_last_put_blocks_the_device)
{
    open_domain(options);

    uint64_t bus = map(&domain, TARGET, PAGE), held_bytes = domain.unit->contexts.held_bytes;
    assert_int_equal(model_dma(DEVICE, bus, true), TARGET);
    assert_int_equal(model_dma(DEVICE + 1, bus, true), MODEL_BLOCKED);
    assert_false(iommu_take_fault(&domain, &(struct iommu_fault){0}));
    assert_contains(expect_log(), "from stream 0x101, which has no context");

    assert_int_equal(iommu_detach(&domain), OK);
    assert_int_equal(domain.unit->contexts.held_bytes < held_bytes, domain.unit->shape.hops);
    expect_fault(bus, true, true);
    assert_int_equal(iommu_attach(&domain), OK);
    assert_int_equal(model_dma(DEVICE, bus, true), TARGET);
    close_domain();
}

UNIT_CASE(two_domains_share_a_unit_and_nothing_else)
{
    static struct iommu_domain second;

    open_domain(options);
    assert_int_equal(model_dma(SECOND, GIB, true), GIB);
    assert_int_equal(iommu_open(&second, &board, function(SECOND)), OK);

    uint64_t bus = map(&domain, TARGET, PAGE);
    assert_int_equal(map(&second, TARGET + PAGE, PAGE), bus);
    assert_int_equal(model_dma(DEVICE, bus, true), TARGET);
    assert_int_equal(model_dma(SECOND, bus, true), TARGET + PAGE);
    assert_int_equal(model_dma(SECOND, RESERVED, true), MODEL_BLOCKED);
    assert_int_equal(iommu_close(&second, false), OK);
    assert_int_equal(model_dma(SECOND, bus, true), MODEL_BLOCKED);
    assert_int_equal(model_dma(DEVICE, bus, true), TARGET);
    assert_int_equal(iommu_open(&second, &board, function(SECOND)), OK);
    assert_false(iommu_take_fault(&second, &(struct iommu_fault){0}));
    assert_int_equal(iommu_close(&second, false), OK);
    close_domain();
}

UNIT_CASE(reserved_regions_stay_in_reach)
{
    open_domain(options);
    for (uint64_t at = RESERVED; at < RESERVED + RESERVED_BYTES; at += 2 * PAGE)
        assert_int_equal(model_dma(DEVICE, at, true), at);
    expect_fault(RESERVED - PAGE, true, false);
    expect_fault(RESERVED + RESERVED_BYTES, true, false);
    close_domain();
}

UNIT_CASE(a_unit_that_firmware_left_on_is_taken_over)
{
    options.left_on = true;
    open_domain(options);
    assert_contains(expect_log(), "firmware left it on");
    assert_int_equal(model_dma(DEVICE, map(&domain, TARGET, PAGE), true), TARGET);
    close_domain();
}

UNIT_CASE(what_firmware_blocked_is_blocked_again_afterwards)
{
    options.guarded = true;
    open_domain(options);
    assert_int_equal(model_dma(DEVICE, map(&domain, TARGET, PAGE), true), TARGET);
    assert_true(options.kind == IOMMU_VTD || model_dma(DISPLAY, GIB, true) == MODEL_BLOCKED);
    close_domain();
    assert_true(iommu_model.guarded);
}

UNIT_CASE(a_rejected_command_is_reported_and_the_queue_recovers)
{
    open_domain(options);

    uint64_t bus = map(&domain, TARGET, PAGE);
    for (unsigned i = 0; i < 3; i++)
        assert_int_equal(unit_submit(domain.unit, (struct iommu_command){{0, 7}}), ERR_DEVICE);
    assert_contains(expect_log(), options.kind == IOMMU_VTD ? "command 0x0 0x7 with code 0x10\n"
                                                            : "command 0x0 0x7 with code 0x1\n");
    assert_int_equal(model_dma(DEVICE, bus, true), TARGET);
    assert_int_equal(iommu_unmap(&domain, bus, PAGE), OK);
    expect_fault(bus, true, false);
    close_domain();
}

UNIT_CASE(a_queue_that_never_drains_frees_nothing)
{
    struct dma_buffer buffer;

    open_domain(options);
    assert_int_equal(dma_alloc(&domain.dma, PAGE, 0, &buffer), OK);
    iommu_model.frozen = true;

    uint64_t before = frames_free_bytes();
    assert_int_equal(dma_free(&domain.dma, &buffer), ERR_TIMEOUT);
    assert_contains(expect_log(), "its queue does not drain");
    assert_int_equal(iommu_close(&domain, false), ERR_TIMEOUT);
    assert_contains(expect_log(), "clearing step 0");
    assert_false(iommu_model.on);
    assert_int_equal(frames_free_bytes(), before);
}

UNIT_CASE(a_unit_that_never_starts_is_left_off)
{
    set_up(options);
    iommu_model.frozen = true;
    assert_int_equal(iommu_open(&domain, &board, function(DEVICE)), ERR_TIMEOUT);
    assert_contains(expect_log(), "setting step 0");
    assert_int_equal(iommu_close(&domain, false), ERR_TIMEOUT);
    assert_false(iommu_model.on);
}

UNIT_CASE(running_out_of_frames_at_any_point_leaves_nothing)
{
    enum error error = ERR_NO_MEMORY;

    set_up(options);
    for (uint64_t left = 0; error != OK; left += PAGE) {
        uint64_t hoard_bytes = free_bytes - left;
        void *hoard = frames_alloc(hoard_bytes, 0);

        assert_int_equal(error, ERR_NO_MEMORY);
        error = iommu_open(&domain, &board, function(DEVICE));
        assert_int_equal(frames_free(hoard, hoard_bytes), OK);
        close_domain();
    }
}

UNIT_CASE(what_cannot_be_used_is_not_written_to)
{
    options.unusable = true;
    set_up(options);
    assert_int_equal(iommu_open(&domain, &board, function(DEVICE)), ERR_UNSUPPORTED);
    assert_contains(domain.unavailable.text, " at 0xfed80000, has no ");
    close_domain();
    assert_int_equal(iommu_open(&domain, &board, function(OLD_BUS + 0x20)), ERR_UNSUPPORTED);
    assert_contains(domain.unavailable.text, "cannot tell it from other devices");
    board.dma.iommus->kind = IOMMU_AMD;
    assert_contains(iommu_unavailable(&board, function(DEVICE)).text, "AMD-Vi");
    board.dma.incomplete = true;
    assert_contains(iommu_unavailable(&board, function(DEVICE)).text, "damaged");
    assert_int_equal(iommu_model.writes, 0);
}

UNIT_CASE(a_unit_that_cannot_be_taken_over_is_in_the_way_unless_it_is_off)
{
    options.unusable = true;
    for (unsigned way = 0; way < 3; way++) {
        options.left_on = way == 1;
        options.guarded = way == 2;
        set_up(options);

        struct dma_route route = dma_route_find(&board, 0, DEVICE);
        assert_int_equal(iommu_is_in_the_way(&board, &route), way != 0);
        assert_int_equal(iommu_model.writes, 0);
    }
}

/* The lowest 4 GiB are crowded, and a buffer must find its way between all that is there. */
CASE(bus_addresses_mean_nothing_else)
{
    static const struct phys_range taken[] = {{{0xfee00000}, MIB},
                                              {{0xc0000000}, 256 * MIB},
                                              {{0x90000000}, 16 * MIB},
                                              {{RESERVED}, RESERVED_BYTES},
                                              {{GIB}, 8 * MIB}};
    uint64_t bus, first = 0, count = 0;

    open_domain((struct model_options){.kind = IOMMU_VTD, .coherent = true});
    board_put(&board.functions[0], 0x20, 0xcff0c000);
    board.functions[5].bars[2] =
        (struct pci_bar){PCI_BAR_MEM64, true, 0x90000000, .cpu = {paddr(TIB), 16 * MIB}};
    domain.dma.address_bits = 32;
    for (; iommu_map(&domain, taken[4], 2 * MIB, 0, &bus) == OK; count++) {
        first = first ? first : bus;
        assert_in_range(bus, PAGE, 4 * GIB - 8 * MIB);
        for (size_t i = 0; i < COUNT_OF(taken); i++)
            assert_false(phys_range_overlaps(taken[i], (struct phys_range){paddr(bus), 8 * MIB}));
    }
    assert_in_range(count, 360, 4 * GIB / (8 * MIB));
    assert_int_equal(iommu_unmap(&domain, first, 8 * MIB), OK);
    assert_int_equal(iommu_map(&domain, taken[4], 2 * MIB, 0, &bus), OK);
    assert_int_equal(bus, first);
    close_domain();
}

CASE(routes_follow_firmware)
{
    set_up((struct model_options){.kind = IOMMU_VTD});
    assert_ptr_equal(dma_route_find(&board, 0, DEVICE + 9).iommu, &board.dma.iommus[0]);
    assert_ptr_equal(dma_route_find(&board, 0, 0x30).iommu, &board.dma.iommus[1]);
    assert_null(dma_route_find(&board, 1, DEVICE).iommu);

    open_domain((struct model_options){.kind = IOMMU_SMMU_V3});
    assert_true(domain.route.coherent);
    assert_in_range(map(&domain, TARGET, PAGE), BIT(39), BIT(40) - 1);
    close_domain();
}

/* Last, as the unit then stays in use. */
CASE(a_device_out_of_control_stays_blocked)
{
    open_domain((struct model_options){.kind = IOMMU_VTD});
    assert_int_equal(iommu_close(&domain, true), OK);
    assert_int_equal(model_dma(DEVICE, GIB, true), MODEL_BLOCKED);
}

static void parse_damaged(const uint8_t *input, size_t bytes)
{
    struct platform platform = {0};

    expect_fresh_log();
    assert_int_not_equal(acpi_parse_table(&platform, input, bytes), ERR_NO_MEMORY);
    assert_snapshot_is_sound(&platform);
    platform_free(&platform);
}

CASE(damaged_tables_are_read_within_bounds)
{
    put_le(dmar + 4, 4, sizeof(dmar));
    put_le(iort + 4, 4, sizeof(iort));
    for_seeded_mutations(dmar, sizeof(dmar), parse_damaged);
    for_seeded_mutations(iort, sizeof(iort), parse_damaged);
    put_le(dmar + 4, 4, sizeof(dmar) - 1);
    assert_int_equal(acpi_parse_table(&board, dmar, sizeof(dmar)), OK);
    assert_true(board.dma.incomplete);
}

FIXTURE(.teardown = board_clear);
