/* A device's DMA through its IOMMU. Memory and the unit's fault records are the witnesses. */
#include <inttypes.h>

#include "arch/clock.h"
#include "drivers/iommu/unit.h"
#include "mm/check/spread.h"
#include "tests/harness/test.h"
#include "tests/suites/iommu/agent.h"

#define PAGE IOMMU_PAGE_BYTES
/* For a record that only decides a warning. The transfer has ended by then. */
#define SHORT_WAIT_US 100000

/* One page, as the CPU and the device name it. */
struct target {
    volatile uint64_t *cpu;
    uint64_t bus;
};

enum blocked_by {
    BY_PAGE,
    BY_CONTEXT,
};

static struct target map_page(struct agent *agent, volatile uint64_t *cpu, page_attrs attrs)
{
    struct target target = {cpu, 0};

    REQUIRE_OK(iommu_map(agent->domain, (struct phys_range){identity_paddr(cpu), PAGE}, 0, attrs,
                         &target.bus));
    CHECK(target.bus != identity_paddr(cpu).value, "the bus address is the physical one");
    return target;
}

static struct target new_target(struct agent *agent, page_attrs attrs)
{
    return map_page(agent, test_alloc(PAGE, 0), attrs);
}

/* Clears the word, has the device write it, and gives what it then holds. */
static uint64_t attempt(struct agent *agent, struct target target, enum error *error)
{
    *target.cpu = 0;
    dma_to_device(&agent->domain->dma, target.cpu, PAGE);
    *error = agent_write(agent, target.bus);
    dma_from_device(&agent->domain->dma, target.cpu, PAGE);
    return *target.cpu;
}

static void expect_arrival(struct agent *agent, struct target target, const char *when)
{
    struct iommu_fault fault;
    enum error error;
    uint64_t word = attempt(agent, target, &error);

    CHECK(!iommu_take_fault(agent->domain, &fault), "%s, the unit recorded a fault", when);
    REQUIRE(CHECK(error == OK, "%s, the device's write failed: %s", when, error_text(error)));
    REQUIRE(CHECK(word == agent->word,
                  "%s, at bus address 0x%" PRIx64 ": expected 0x%" PRIx64 ", actual 0x%" PRIx64,
                  when, target.bus, agent->word, word));
}

static bool await_fault(struct agent *agent, struct iommu_fault *fault, uint64_t limit_us)
{
    POLL (deadline_in_us(limit_us)) {
        if (iommu_take_fault(agent->domain, fault))
            return true;
    }
    return false;
}

static void check_record(const struct iommu_fault *fault, bool write, uint64_t bus)
{
    if ((!fault->has_access || fault->write != write || fault->address != bus) &&
        !test_has_warned("iommu", "misdescribed"))
        test_warn("iommu", "misdescribed",
                  "a blocked %s at 0x%" PRIx64 " is recorded as a %s at 0x%" PRIx64,
                  write ? "write" : "read", bus, fault->write ? "write" : "read", fault->address);
}

static void expect_block(struct agent *agent, struct target target, enum blocked_by by,
                         const char *when)
{
    struct iommu_fault fault = {0};
    enum error error;

    /* A root complex answers a blocked request as an unsupported one. */
    test_provoke_pci_errors();

    uint64_t word = attempt(agent, target, &error);

    REQUIRE(CHECK(word == 0, "%s, DMA still lands at bus address 0x%" PRIx64, when, target.bus));
    REQUIRE(
        CHECK(await_fault(agent, &fault, IOMMU_LIMIT_US), "%s, the unit recorded no fault", when));
    CHECK_EQ(fault.no_context, by == BY_CONTEXT);
    if (by == BY_CONTEXT) {
        /* The device loses its queues too, so any request may be the first, and it may give up. */
        if (error != OK)
            log_note("as it should, the device failed: %s", error_text(error));
        return;
    }
    CHECK_OK(error);
    check_record(&fault, true, target.bus);
}

/* Maps the whole block around the frame, and uses only the frame. */
static void reach_frame(struct agent *agent, paddr_t frame, uint64_t bytes)
{
    struct phys_range block = {paddr(align_down(frame.value, bytes)), bytes};
    struct message when = {0};
    uint64_t bus;

    REQUIRE_OK(iommu_map(agent->domain, block, bytes, PAGE_WRITE, &bus));
    message_add(&when, "through a %s page to 0x%" PRIx64, size_text(bytes).text, frame.value);
    expect_arrival(agent, (struct target){identity_pointer(frame), bus + frame.value % bytes},
                   when.text);
    REQUIRE_OK(iommu_unmap(agent->domain, bus, bytes));
}

/* Sets and clears each bit of frame and offset that RAM has, in as few transfers as it can. */
static void vary_address_bits(struct agent *agent, uint64_t bytes)
{
    const struct spread *spread = test_spread();
    uint64_t were_set = 0, were_clear = 0;

    for (;;) {
        uint64_t best = 0;
        int most = 0;

        /* The first and the last page of each frame. */
        for (size_t i = 0; i < 2 * spread->count; i++) {
            uint64_t frame =
                align_down(spread->frames[i / 2].value + i % 2 * (SPREAD_FRAME_BYTES - 1), PAGE);
            struct phys_range block = {paddr(align_down(frame, bytes)), bytes};
            int news = __builtin_popcountll((frame & ~were_set) | (~frame & ~were_clear));

            if (news > most && memmap_is_ram(&test_platform()->memory, block)) {
                most = news;
                best = frame;
            }
        }
        if (!most)
            return;
        reach_frame(agent, paddr(best), bytes);
        were_set |= best;
        were_clear |= ~best;
    }
}

/* Two pages, so that a unit that maps everything to one place cannot pass. */
TEST(iommu_translate, "iommu.translate", TEST_PER_DEVICE, AGENT_DRIVERS)
{
    struct agent *agent = agent_take();
    struct target one = new_target(agent, PAGE_WRITE), other = new_target(agent, PAGE_WRITE);

    log_note("bus address 0x%" PRIx64 " leads to 0x%" PRIx64, one.bus,
             identity_paddr(one.cpu).value);
    expect_arrival(agent, one, "through a new mapping");
    CHECK_EQ(*other.cpu, 0);
    expect_arrival(agent, other, "through a second mapping");
    /* The guard page above it, which has never been mapped. */
    expect_block(agent, (struct target){other.cpu, other.bus + PAGE}, BY_PAGE, "past the mapping");
    vary_address_bits(agent, PAGE);
}

/* The device has just read its source, so the unit judges this write by its cached translation. */
static void expect_block_after_read(struct agent *agent)
{
    struct iommu_fault fault;
    enum error error;

    test_provoke_pci_errors();
    REQUIRE(CHECK(attempt(agent, (struct target){agent->source.cpu, agent->source.bus}, &error) !=
                      agent->word,
                  "after a read of a read-only page, DMA can write it too"));
    CHECK_OK(error);
    if (!await_fault(agent, &fault, SHORT_WAIT_US) && !test_has_warned("iommu", "unrecorded"))
        test_warn("iommu", "unrecorded",
                  "%s blocked a write to a read-only page that had just been read, but recorded no "
                  "fault",
                  agent->domain->unit->name);
}

/* An NVMe controller that cannot read its queue gives up, so this is the test's last step. */
static void expect_blocked_read(struct agent *agent, struct target target, const char *page)
{
    struct iommu_fault fault = {0};
    enum error error;

    test_provoke_pci_errors();
    agent_forget(agent);
    REQUIRE(CHECK(attempt(agent, target, &error) != agent->word, "DMA can read %s page", page));
    if (error != OK)
        log_note("as it should, the device failed: %s", error_text(error));
    REQUIRE(CHECK(await_fault(agent, &fault, IOMMU_LIMIT_US),
                  "the unit recorded no fault for a read of %s page", page));
    check_record(&fault, false, agent->source.bus);
}

TEST(iommu_permissions, "iommu.permissions", TEST_PER_DEVICE, AGENT_DRIVERS)
{
    const page_attrs write_only = PAGE_WRITE | PAGE_UNREADABLE;
    struct agent *agent = agent_take();
    struct iommu_domain *domain = agent->domain;
    struct target target = new_target(agent, PAGE_WRITE);

    REQUIRE_OK(iommu_protect(domain, agent->source.bus, PAGE, 0));
    expect_arrival(agent, target, "reading from a read-only page");
    expect_block_after_read(agent);
    REQUIRE_OK(iommu_protect(domain, target.bus, PAGE, 0));
    expect_block(agent, target, BY_PAGE, "once the page is read-only");
    REQUIRE_OK(iommu_protect(domain, target.bus, PAGE, PAGE_WRITE));
    expect_arrival(agent, target, "once the page is writable again");
    if (domain->space.format->supported & PAGE_UNREADABLE) {
        REQUIRE_OK(iommu_protect(domain, target.bus, PAGE, write_only));
        expect_arrival(agent, target, "writing to a write-only page");
        REQUIRE_OK(iommu_protect(domain, agent->source.bus, PAGE, write_only));
        expect_blocked_read(agent, target, "a write-only");
    } else {
        log_note("these tables have no write-only pages");
        REQUIRE_OK(iommu_unmap(domain, agent->source.bus, PAGE));
        expect_blocked_read(agent, target, "an unmapped");
    }
}

/* Maps the whole block around two pages of the test's own, and uses only those. */
static void try_huge_page(struct agent *agent, uint64_t bytes)
{
    uint64_t *pages = test_alloc(2 * PAGE, 2 * PAGE);
    uint64_t offset = identity_paddr(pages).value % bytes, bus;
    struct phys_range block = {paddr(identity_paddr(pages).value - offset), bytes};

    REQUIRE_OK(iommu_map(agent->domain, block, bytes, PAGE_WRITE, &bus));

    struct target first = {pages, bus + offset};
    struct target second = {pages + PAGE / sizeof(*pages), first.bus + PAGE};

    log_note("a page of %s at bus address 0x%" PRIx64, size_text(bytes).text, bus);
    CHECK_EQ(mm_page_bytes(mm_lookup(&agent->domain->space, vaddr(first.bus))), bytes);
    expect_arrival(agent, first, "through a huge page");
    REQUIRE_OK(iommu_protect(agent->domain, bus, bytes, 0));
    expect_block(agent, first, BY_PAGE, "once a huge page is read-only");
    REQUIRE_OK(iommu_protect(agent->domain, bus, bytes, PAGE_WRITE));
    REQUIRE_OK(iommu_unmap(agent->domain, first.bus, PAGE));
    expect_block(agent, first, BY_PAGE, "in a hole in a huge page");
    expect_arrival(agent, second, "beside a hole in a huge page");
    REQUIRE_OK(iommu_unmap(agent->domain, bus, bytes));
    vary_address_bits(agent, bytes);
}

TEST(iommu_huge_pages, "iommu.huge-pages", TEST_PER_DEVICE, AGENT_DRIVERS)
{
    struct agent *agent = agent_take();
    const struct iommu_domain *domain = agent->domain;
    const struct paging_format *format = domain->space.format;

    if (!format->top_leaf_level)
        test_skip("the IOMMU has no huge pages");
    for (unsigned level = 1; level <= format->top_leaf_level; level++) {
        unsigned shift = paging_shift(format, level);

        /* Much of the lowest 4 GiB means something else on the bus. */
        if (shift + 2 < min_u64(domain->dma.address_bits, domain->route.address_bits))
            try_huge_page(agent, BIT(shift));
        else
            log_note("a page of %s is too large for the device's reach",
                     size_text(BIT(shift)).text);
    }
}

/* Each address is used just before it is revoked, so that the unit has it in its caches. */
TEST(iommu_revoke, "iommu.revoke", TEST_PER_DEVICE, AGENT_DRIVERS)
{
    struct agent *agent = agent_take();
    struct target target = new_target(agent, PAGE_WRITE);

    expect_arrival(agent, target, "before the unmap");
    REQUIRE_OK(iommu_unmap(agent->domain, target.bus, PAGE));
    expect_block(agent, target, BY_PAGE, "after the unmap");

    target = map_page(agent, target.cpu, PAGE_WRITE);
    expect_arrival(agent, target, "before the last put");
    REQUIRE_OK(iommu_detach(agent->domain));
    expect_block(agent, target, BY_CONTEXT, "after the last put");

    REQUIRE_OK(iommu_attach(agent->domain));
    agent_restart(agent);
    expect_arrival(agent, target, "with a new context");
}

static struct {
    struct iommu_command *place, saved;
} spoiled;

static void repair(void *argument)
{
    (void)argument;
    *spoiled.place = spoiled.saved;
}

/* Takes a stream ID that is alone in its chunk: releasing it clears a level that no device uses. */
static uint64_t get_lone_stream(struct context_table *table)
{
    for (uint64_t stream = table->shape.objects; stream > table->chunk_objects;) {
        uint64_t before = table->held_bytes;
        void *context;

        stream -= table->chunk_objects;
        REQUIRE_OK(context_get(table, stream, &context));
        if (table->held_bytes > before)
            return stream;
        REQUIRE_OK(context_put(table, stream));
    }
    test_skip("the IOMMU's table has no level that could be cleared");
}

TEST(iommu_clear_error, "iommu.clear-error", TEST_PER_DEVICE, AGENT_DRIVERS)
{
    struct agent *agent = agent_take();
    struct iommu_unit *unit = agent->domain->unit;
    struct context_table *table = &unit->contexts;
    uint64_t stream = get_lone_stream(table), kept_bytes = table->kept_bytes;

    spoiled.place = &unit->invalidate_all[0];
    spoiled.saved = *spoiled.place;
    test_defer(repair, NULL);
    log_note("sending a malformed invalidation on purpose");
    /* Command 0 is invalid on both VT-d and SMMUv3. */
    *spoiled.place = (struct iommu_command){0};
    unit->last_rejection = 0;
    CHECK_ERROR(context_put(table, stream), ERR_DEVICE);
    repair(NULL);

    CHECK(unit->last_rejection != 0, "the unit gave no code");
    CHECK_ERROR(table->last_failed_clear.error, ERR_DEVICE);
    CHECK_EQ(table->last_failed_clear.step, table->shape.hops);
    CHECK_EQ(table->last_failed_clear.object, stream);
    CHECK_EQ(table->kept_bytes - kept_bytes, table->shape.chunk_bytes);

    /* Revoking this page needs an invalidation, which shows that the queue works again. */
    struct target target = new_target(agent, PAGE_WRITE);
    expect_arrival(agent, target, "after the recovery");
    REQUIRE_OK(iommu_unmap(agent->domain, target.bus, PAGE));
    expect_block(agent, target, BY_PAGE, "unmapped after the recovery");
}
