/* Finding redistributors on a bus where any other address would hang. */
#include "arch/aarch64/redistributor.h"
#include "arch/io.h"
#include "tests/host/expect.h"

#define BASE (2 * TIB)
#define VLPIS 0x02
#define LAST 0x10

static struct frame {
    uint64_t address;
    uint64_t type; /* GICR_TYPER */
} frames[200];
static size_t frame_count;

static struct phys_range regions[2];
static struct machine_gic gic;

static uint64_t read_type(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io;
    assert_true(!port && bytes == 4);
    for (size_t i = 0; i < frame_count; i++) {
        if (address == frames[i].address + 8)
            return (uint32_t)frames[i].type;
        if (address == frames[i].address + 12)
            return frames[i].type >> 32;
    }
    fail_msg("nothing answers at 0x%llx", (unsigned long long)address);
    return 0;
}

static void start(uint32_t stride_bytes)
{
    static struct host_io io = {.read = read_type};

    host_io = &io;
    frame_count = 0;
    gic = (struct machine_gic){.redistributor_regions = regions,
                               .redistributor_stride_bytes = stride_bytes};
}

/* All four affinity fields are in use, and run against the addresses. */
static uint64_t packed_affinity(size_t index)
{
    return (0xf0 - index) * 0x01010101 ^ 0x00010203;
}

static void add_region(size_t count, uint64_t step_bytes, uint64_t type, uint64_t region_bytes)
{
    uint64_t base = BASE >> gic.redistributor_region_count;

    regions[gic.redistributor_region_count++] = (struct phys_range){paddr(base), region_bytes};
    for (size_t i = 0; i < count; i++, frame_count++)
        frames[frame_count] =
            (struct frame){base + i * step_bytes, packed_affinity(frame_count) << 32 | type};
}

static uint64_t find(size_t index)
{
    uint64_t packed = packed_affinity(index);
    struct machine_cpu cpu = {.id = packed >> 24 << 32 | (packed & BITS(23, 0))};

    return gic_find_redistributor(&gic, &cpu).value;
}

static void expect_each_and_no_other(void)
{
    for (size_t i = 0; i < frame_count; i++)
        assert_int_equal(find(i), frames[i].address);
    assert_int_equal(find(frame_count), 0);
}

CASE(a_region_ends_at_its_length_or_at_the_last_flag)
{
    start(0);
    add_region(123, 128 * KIB, 0, KIB * 128 * 123 + 64 * KIB);
    add_region(7, 128 * KIB, 0, 64 * MIB);
    frames[frame_count - 1].type |= LAST;
    expect_each_and_no_other();
}

CASE(virtual_frames_double_the_stride)
{
    start(0);
    add_region(4, 256 * KIB, VLPIS, MIB);
    expect_each_and_no_other();
}

CASE(a_stated_stride_steps_over_gaps)
{
    start(256 * KIB);
    add_region(4, 256 * KIB, 0, MIB);
    expect_each_and_no_other();
}

CASE(a_cpu_may_name_its_own)
{
    struct machine_cpu cpu = {.redistributor = paddr(BASE)};

    start(0);
    assert_int_equal(gic_find_redistributor(&gic, &cpu).value, BASE);
}
