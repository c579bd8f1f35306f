#include "tests/host/drivers/iommu/iommu_model.h"

#include <stdlib.h>

#include "arch/io.h"
#include "mm/frames.h"
#include "tests/host/expect.h"

#define ARENA_BYTES (12 * MIB)
#define LINE_BYTES 64
#define MAX_CACHED 512
#define FIRMWARE_ROOT 0xf000 /* lets everything through */
#define REGISTER(offset) unit.registers[(offset) % 0x10000 / 4]
#define VTD_RECORD 0x200
#define VTD_REMAPS_INTERRUPTS (1U << 25)

struct iommu_model iommu_model;

/* What the CPU sees, what RAM holds, and what the CPU's cache held when it was last clean. */
static _Alignas(2 * MIB) uint8_t arena[ARENA_BYTES];
static uint8_t ram[ARENA_BYTES], clean[ARENA_BYTES];

struct context {
    uint32_t stream;
    bool valid, passes;
    unsigned id, levels;
    uint64_t root;
};

struct translation {
    unsigned id;
    uint64_t page, target; /* no target: an absence, which caching mode keeps too */
    bool writable;
};

static struct {
    uint32_t registers[0x100];
    uint64_t root;
    struct context contexts[MAX_CACHED];
    struct translation translations[MAX_CACHED];
    size_t context_count, translation_count;
} unit;

static bool is_vtd(void)
{
    return iommu_model.options.kind == IOMMU_VTD;
}

static size_t offset_of(uint64_t address)
{
    assert_in_range(address, (uintptr_t)arena, (uintptr_t)arena + ARENA_BYTES - 1);
    return address - (uintptr_t)arena;
}

static void flush(vaddr_t start, uint64_t bytes)
{
    assert_false(iommu_model.options.coherent);
    for (size_t at = align_down(offset_of(start.value), LINE_BYTES);
         at < offset_of(start.value) + bytes; at += LINE_BYTES) {
        if (memcmp(&arena[at], &clean[at], LINE_BYTES) != 0)
            memcpy(&ram[at], &arena[at], LINE_BYTES);
        memcpy(&arena[at], &ram[at], LINE_BYTES);
        memcpy(&clean[at], &ram[at], LINE_BYTES);
    }
}

static uint64_t *memory(uint64_t address)
{
    return (uint64_t *)((iommu_model.options.coherent ? arena : ram) + offset_of(address));
}

static uint64_t register64(unsigned offset)
{
    return (uint64_t)REGISTER(offset + 4) << 32 | REGISTER(offset);
}

static struct context fetch_vtd_context(uint32_t stream)
{
    uint64_t link = *memory(unit.root + (stream >> 8) * 16);

    if (!(link & 1))
        return (struct context){.stream = stream};
    assert_int_equal(link & 0xfff, 1);

    const uint64_t *entry = memory(link - 1 + (stream & 0xff) * 16);
    struct context found = {stream,        entry[0] & 1,       (entry[0] & 0xffe) == 8,
                            entry[1] >> 8, (entry[1] & 7) + 2, entry[0] & ~0xfffULL};

    /* This unit has depths 4 and 5, or just 3. */
    if (found.valid)
        assert_int_equal(found.levels, iommu_model.options.modest ? 3 : found.passes ? 5 : 4);
    return found;
}

static struct context fetch_smmu_context(uint32_t stream)
{
    uint64_t table = register64(0x80), index = stream;
    unsigned split = bit_field(REGISTER(0x88), 10, 6);

    if (stream >> (REGISTER(0x88) & 63))
        return (struct context){.stream = stream};
    if (REGISTER(0x88) >> 16) {
        assert_false(iommu_model.options.modest);
        table = *memory(table + (stream >> split) * 8);
        if (!table)
            return (struct context){.stream = stream};
        assert_int_equal(table % (64 << split), split + 1);
        index = stream % BIT(split);
    }

    const uint64_t *entry = memory((table & ~63ULL) + index * 64);
    if ((entry[0] & 15) != 11)
        return (struct context){stream, .valid = entry[0] & 1, .passes = (entry[0] & 15) == 9};

    const uint64_t *descriptor = memory(entry[0] & ~63ULL);
    assert_int_equal(entry[1], iommu_model.options.coherent ? 0xd4 : 0);
    assert_int_equal(descriptor[0] & BITS(47, 0),
                     iommu_model.options.coherent ? 0xe205c0003510 : 0xe205c0000010);
    return (struct context){stream, true, false, descriptor[0] >> 48, 4, descriptor[1]};
}

static bool caches_absence(void)
{
    return is_vtd() && iommu_model.options.modest;
}

static struct context find_context(uint32_t stream)
{
    for (size_t i = 0; i < unit.context_count; i++) {
        if (unit.contexts[i].stream == stream)
            return unit.contexts[i];
    }

    struct context found = is_vtd() ? fetch_vtd_context(stream) : fetch_smmu_context(stream);
    if (found.valid || caches_absence() || !is_vtd())
        unit.contexts[unit.context_count++] = found;
    return found;
}

static struct translation walk(struct context context, uint64_t page)
{
    uint64_t table = context.root;

    for (unsigned level = context.levels - 1;; level--) {
        uint64_t size = BIT(12 + 9 * level), entry = *memory(table + page / size % 512 * 8);

        table = entry & BITS(47, 12);
        if (!(entry & 1))
            return (struct translation){.id = context.id, .page = page};
        if (level == 0 || (is_vtd() ? entry & BIT(7) : !(entry & 2))) {
            /* Accessed, not global, and open to unprivileged requests. */
            assert_true(is_vtd() || (entry & 0xc40) == 0xc40);
            return (struct translation){context.id, page, table + page % size,
                                        is_vtd() ? entry & 2 : !(entry & BIT(7))};
        }
    }
}

static struct translation find_translation(struct context context, uint64_t page)
{
    for (size_t i = 0; i < unit.translation_count; i++) {
        if (unit.translations[i].id == context.id && unit.translations[i].page == page)
            return unit.translations[i];
    }

    struct translation found = walk(context, page);
    if (found.target || caches_absence())
        unit.translations[unit.translation_count++ % MAX_CACHED] = found;
    return found;
}

static uint64_t fault(uint32_t stream, uint64_t address, bool write, unsigned reason, unsigned type)
{
    unsigned shift = REGISTER(0xa0) & 31;

    if (is_vtd() && REGISTER(0x34) & 3) {
        REGISTER(0x34) |= 1;
    } else if (is_vtd()) {
        memcpy(&REGISTER(VTD_RECORD), &address, sizeof(address));
        REGISTER(VTD_RECORD + 8) = stream;
        REGISTER(VTD_RECORD + 12) = 1U << 31 | !write << 30 | reason;
        REGISTER(0x34) |= 2;
    } else if ((REGISTER(0xa8) ^ REGISTER(0xac)) != BIT(shift)) {
        uint64_t *event = memory((register64(0xa0) & ~31ULL) + REGISTER(0xa8) % BIT(shift) * 32);

        event[0] = (uint64_t)stream << 32 | type;
        event[1] = write ? 0 : BIT(35);
        event[2] = address;
        REGISTER(0xa8) = (REGISTER(0xa8) + 1) % BIT(shift + 1);
    }
    return MODEL_BLOCKED;
}

uint64_t model_dma(uint32_t stream, uint64_t address, bool write)
{
    if (iommu_model.guarded && (is_vtd() || !iommu_model.on))
        return MODEL_BLOCKED;
    if (!iommu_model.on || unit.root == FIRMWARE_ROOT)
        return address;

    struct context context = find_context(stream);
    if (!context.valid)
        return fault(stream, address, write, 2, 4);
    if (context.passes)
        return address;

    struct translation found = find_translation(context, align_down(address, 4 * KIB));
    if (!found.target || (write && !found.writable))
        return fault(stream, address, write, write ? 5 : 6, found.target ? 0x13 : 0x10);
    return found.target + address % (4 * KIB);
}

/* A negative ID stands for all. */
static void forget(int id, uint64_t start, uint64_t bytes)
{
    size_t kept = 0;

    for (size_t i = 0; i < unit.translation_count; i++) {
        struct translation each = unit.translations[i];

        if ((id >= 0 && each.id != (unsigned)id) || each.page - start >= bytes)
            unit.translations[kept++] = each;
    }
    unit.translation_count = kept;
}

static bool run_vtd_command(const uint64_t *words)
{
    int id = (int)bit_field(words[0], 31, 16);

    if (words[0] == 0x11)
        unit.context_count = 0;
    else if (words[0] == 0xd2)
        forget(-1, 0, UINT64_MAX);
    else if ((uint16_t)words[0] == 0xe2)
        forget(id, 0, UINT64_MAX);
    else if ((uint16_t)words[0] == 0xf2 && !iommu_model.options.modest && (words[1] & 63) <= 9)
        forget(id, align_down(words[1], 4 * KIB << (words[1] & 63)), 4 * KIB << (words[1] & 63));
    else if ((uint32_t)words[0] == 0x65)
        *memory(words[1]) = words[0] >> 32;
    else
        return false;
    return true;
}

static bool run_smmu_command(const uint64_t *words)
{
    if (words[0] == 0x04 && words[1] == 31)
        unit.context_count = 0;
    else if (words[0] == 0x30)
        forget(-1, 0, UINT64_MAX);
    else if ((words[0] & BITS(47, 0)) == 0x11)
        forget((int)(words[0] >> 48), 0, UINT64_MAX);
    else if ((words[0] & BITS(47, 0)) == 0x12)
        forget((int)(words[0] >> 48), words[1], 4 * KIB);
    else
        return words[0] == 0x46;
    return true;
}

/* One command for each look at the unit, so that a driver that does not wait is caught. */
static void step(void)
{
    if (!iommu_model.queue_on || iommu_model.frozen)
        return;
    if (is_vtd() && !(REGISTER(0x34) & 0x10) && REGISTER(0x80) != REGISTER(0x88)) {
        if (run_vtd_command(memory(register64(0x90) + REGISTER(0x80))))
            REGISTER(0x80) = (REGISTER(0x80) + 16) % (4 * KIB);
        else
            REGISTER(0x34) |= 0x10;
    }

    unsigned shift = REGISTER(0x90) & 31;
    uint32_t head = REGISTER(0x9c) & 0xfffff;
    if (is_vtd() || (REGISTER(0x60) ^ REGISTER(0x64)) & 1 || head == REGISTER(0x98))
        return;
    if (run_smmu_command(memory((register64(0x90) & ~31ULL) + head % BIT(shift) * 16))) {
        REGISTER(0x9c) ^= head ^ (head + 1) % BIT(shift + 1);
    } else {
        REGISTER(0x9c) |= 1U << 24;
        REGISTER(0x60) ^= 1;
    }
}

static void write_vtd_command(uint32_t value)
{
    assert_int_equal(__builtin_popcount(value ^ (REGISTER(0x1c) & ~BIT(30))), 1);
    assert_true(value & VTD_REMAPS_INTERRUPTS);
    if (value & BIT(30)) {
        assert_false(iommu_model.on);
        unit.root = register64(0x20);
    }
    if (iommu_model.queue_on && !(value & BIT(26))) {
        assert_int_equal(REGISTER(0x80), REGISTER(0x88));
        REGISTER(0x80) = 0;
    }
    REGISTER(0x1c) = value | (REGISTER(0x1c) & BIT(30));
    iommu_model.on = value & BIT(31);
    iommu_model.queue_on = value & BIT(26);
}

static uint32_t write_vtd(unsigned offset, uint32_t value)
{
    if (offset == 0x18)
        write_vtd_command(value);
    if (offset == 0x90)
        assert_false(iommu_model.queue_on);
    if (offset == 0x34)
        return REGISTER(0x34) & ~(value & ~2U);
    if (offset == 0x64)
        return value | (iommu_model.guarded = value >> 31);
    if (offset != VTD_RECORD + 12)
        return value;
    REGISTER(0x34) &= ~2U;
    return 0;
}

static uint32_t write_smmu(unsigned offset, uint32_t value)
{
    if (offset == 0x20) {
        REGISTER(0x24) = value;
        iommu_model.on = value & 1;
        iommu_model.queue_on = value & 8;
    }
    if (offset == 0x28 || offset == 0x2c || offset == 0x80 || offset == 0x88)
        assert_false(iommu_model.on);
    if (offset == 0x28 || offset == 0x90 || offset == 0x9c || offset == 0xa0 || offset == 0x100a8)
        assert_false(iommu_model.queue_on);
    assert_true(offset != 0xa8 && offset != 0xac);
    if (offset == 0x80)
        unit.root = 0;
    if (offset != 0x44)
        return value;
    assert_true(value & BIT(31));
    iommu_model.guarded = value & BIT(20);
    return value & ~BIT(31);
}

static void write_register(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                           uint64_t value)
{
    unsigned offset = address - MODEL_BASE;

    (void)io, (void)port;
    iommu_model.writes++;
    if (bytes == 8)
        REGISTER(offset + 4) = value >> 32;
    REGISTER(offset) = is_vtd() ? write_vtd(offset, value) : write_smmu(offset, value);
    for (size_t i = 0; i < COUNT_OF(iommu_model.watched) && iommu_model.watched[i]; i++) {
        if (model_dma(iommu_model.watched[i], GIB, true) != GIB)
            fail_msg("a write to register 0x%x cut off stream 0x%x", offset,
                     iommu_model.watched[i]);
    }
}

static uint64_t read_register(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    (void)io, (void)port;
    return bytes == 8 ? register64(address - MODEL_BASE) : REGISTER(address - MODEL_BASE);
}

static void pass_time(void)
{
    host_clock_skew_ns += iommu_model.frozen ? 100000000 : 0;
    step();
    if (iommu_model.busy_stream)
        find_translation(find_context(iommu_model.busy_stream), iommu_model.busy_page);
}

static void reset_vtd(struct model_options options)
{
    uint64_t cap = BITS(55, 54) | BIT(34) | (uint64_t)VTD_RECORD / 16 << 24 | BITS(6, 5) |
                   (options.modest ? 38 << 16 | BIT(9) | BIT(7)
                                   : 9ULL << 48 | BIT(39) | BIT(35) | 56 << 16 | BITS(11, 10));

    memcpy(&REGISTER(0x08), &cap, sizeof(cap));
    REGISTER(0x10) = BIT(6) | !options.unusable << 1 | options.coherent;
    REGISTER(0x1c) = VTD_REMAPS_INTERRUPTS | (options.left_on ? BITS(31, 30) | BIT(26) : 0);
    REGISTER(0x64) = options.guarded ? BIT(31) | 1 : 0;
    REGISTER(0x34) = options.left_on ? 0x10 : 0;
    REGISTER(0x80) = options.left_on ? 0x40 : 0;
    REGISTER(0x88) = options.left_on ? 0x60 : 0;
}

static void reset_smmu(struct model_options options)
{
    REGISTER(0x00) = !options.modest << 27 | BIT(3) | !options.unusable << 1;
    REGISTER(0x04) = options.modest ? 2 << 21 | 1 << 16 | 12 : 19 << 21 | 19 << 16 | 32;
    REGISTER(0x14) = BIT(4) | 6;
    REGISTER(0x20) = REGISTER(0x24) = options.left_on ? 0xd : 0;
    iommu_model.guarded |= options.left_on;
    REGISTER(0x44) = iommu_model.guarded << 20;
    REGISTER(0x60) = options.left_on;
}

void model_reset(struct model_options options)
{
    static struct host_io io = {.read = read_register, .write = write_register};

    iommu_model = (struct iommu_model){options, .on = options.left_on, .queue_on = options.left_on,
                                       .guarded = options.guarded};
    memset(&unit, 0, sizeof(unit));
    unit.root = FIRMWARE_ROOT;
    (is_vtd() ? reset_vtd : reset_smmu)(options);
    host_io = &io;
    host_flush_cache = flush;
    host_paused = pass_time;
    /* Junk that looks like valid entries, for a walk that comes before a flush. */
    memset(arena, 0xdb, ARENA_BYTES);
    memset(ram, 0xdb, ARENA_BYTES);
    memset(clean, 0xdb, ARENA_BYTES);
    frames_init((struct phys_range){identity_paddr(arena), ARENA_BYTES});
}
