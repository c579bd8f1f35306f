/* The context-table engine, against a device that walks the tables from its own side. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "arch/io.h"
#include "arch/lib/random.h"
#include "drivers/console/log.h"
#include "mm/context_table.h"
#include "tests/host/expect.h"

#define MAX_BLOCKS 128
#define MAX_ROOT_SLOTS 8
#define CANDIDATES 12
#define OPERATIONS 40
#define SEEDS 3
#define ENTRY_FLAGS 0xfffU

/* The device sees a block only as it was when last synced, and at another address. */
struct block {
    uint8_t *cpu, *seen;
    uint64_t bus, bytes;
    unsigned step;
    uint64_t number; /* among the levels of its step */
    bool told;       /* set, and not yet cleared */
    bool stuck;      /* its clear failed */
    bool reached;
};

static struct model {
    struct context_table table;
    struct context_shape shape;
    struct block blocks[MAX_BLOCKS];
    uint64_t next_bus;
    uint64_t root[MAX_ROOT_SLOTS];
    uint64_t objects[CANDIDATES], references[CANDIDATES];
    /* Allocations, sets and clears are counted together. These two fail. */
    unsigned calls, fail_at, fail_also_at;
    enum error injected; /* the first in this operation */
    char steps[256], complaints[2][128];
    unsigned complaint_count;
} model;

#define FOR_EACH_BLOCK(block)                                                              \
    for (struct block *block = model.blocks; block < model.blocks + MAX_BLOCKS; (block)++) \
        if ((block)->cpu)

static enum error outcome(enum error failure)
{
    model.calls++;
    if (model.calls != model.fail_at && model.calls != model.fail_also_at)
        return OK;
    model.injected = error_first(model.injected, failure);
    return failure;
}

static struct block *block_at(uint64_t bus)
{
    FOR_EACH_BLOCK(block)
    {
        if (block->bus == bus)
            return block;
    }
    fail_msg("the device reaches 0x%" PRIx64 ", which is not allocated", bus);
    return NULL;
}

static enum error alloc_block(struct dma_domain *domain, uint64_t bytes, uint64_t alignment,
                              struct dma_buffer *buffer)
{
    struct block *block = model.blocks;

    (void)domain;
    TRY(outcome(ERR_NO_MEMORY));
    while (block->cpu)
        assert_true(++block < model.blocks + MAX_BLOCKS);
    assert_true(alignment >= bytes);
    model.next_bus = align_up(model.next_bus + 1, alignment);
    *block = (struct block){memset(malloc(bytes), 0xdb, bytes), memset(malloc(bytes), 0xdb, bytes),
                            model.next_bus, .bytes = bytes};
    *buffer = (struct dma_buffer){block->cpu, block->bus, bytes, block};
    return OK;
}

static enum error free_block(struct dma_domain *domain, const struct dma_buffer *buffer)
{
    struct block *block = buffer->record;

    (void)domain;
    if (block->told || block->stuck)
        fail_msg("step %u was freed within the device's reach", block->step);
    free(block->cpu);
    free(block->seen);
    *block = (struct block){0};
    return OK;
}

static void sync_block(struct dma_domain *domain, const volatile void *start, size_t bytes,
                       bool to_device)
{
    (void)domain, (void)to_device;
    FOR_EACH_BLOCK(block)
    {
        uintptr_t offset = (uintptr_t)start - (uintptr_t)block->cpu;

        if (offset < block->bytes)
            memcpy(block->seen + offset, block->cpu + offset, bytes);
    }
}

static uint64_t number_of(unsigned step, uint64_t object)
{
    uint64_t number = object / (model.shape.chunk_bytes / model.shape.object_bytes);

    for (; step < model.shape.hops; step++)
        number /= model.shape.fan_out;
    return number;
}

static uint64_t entry_for(void *owner, unsigned step, uint64_t bus)
{
    assert_ptr_equal(owner, &model);
    return bus | step;
}

static uint64_t seen_child(const struct block *table, uint64_t slot)
{
    uint64_t entry;

    memcpy(&entry, table->seen + slot * model.shape.entry_bytes, sizeof(entry));
    assert_true(!entry || (entry & ENTRY_FLAGS) == table->step + 1);
    return entry & ~(uint64_t)ENTRY_FLAGS;
}

/* The address that the device finds for this step. It must know every level above. */
static uint64_t walk(unsigned last_step, uint64_t object)
{
    assert_in_range(object, 0, model.shape.objects - 1);

    uint64_t bus = model.root[number_of(0, object)];
    for (unsigned step = 1; step <= last_step; step++) {
        assert_true(block_at(bus)->told);
        bus = seen_child(block_at(bus), number_of(step, object) % model.shape.fan_out);
    }
    return bus;
}

static bool is_blank(const struct block *block)
{
    return block->seen[0] == 0 && memcmp(block->seen, block->seen + 1, block->bytes - 1) == 0;
}

static void record(char action, unsigned step)
{
    size_t length = strlen(model.steps);

    snprintf(model.steps + length, sizeof(model.steps) - length, "%c%u", action, step);
}

static enum error set_level(void *owner, unsigned step, uint64_t object, uint64_t bus)
{
    struct block *block = block_at(bus);

    (void)owner;
    record('+', step);
    assert_int_equal(walk(step, object), step ? bus : 0);
    assert_true(is_blank(block) && !block->told && !block->stuck);
    /* The worst kind of failure: the device acts, and then reports an error. */
    if (step == 0)
        model.root[number_of(0, object)] = bus;
    block->told = true;
    block->step = step;
    block->number = number_of(step, object);
    return outcome(ERR_TIMEOUT);
}

static enum error clear_level(void *owner, unsigned step, uint64_t object)
{
    struct block *level = NULL;

    (void)owner;
    record('-', step);
    FOR_EACH_BLOCK(block)
    {
        if (block->told && block->step == step && block->number == number_of(step, object))
            level = block;
    }
    assert_non_null(level);
    assert_int_equal(walk(step, object), step ? 0 : level->bus);
    assert_true(step == model.shape.hops || is_blank(level));
    if (step == 0)
        model.root[level->number] = 0;
    level->told = false;
    level->stuck = outcome(ERR_DEVICE) != OK;
    if (!level->stuck)
        return OK;
    snprintf(model.complaints[model.complaint_count++], sizeof(model.complaints[0]),
             "qp: clearing step %u (hops: %u) for object 0x%" PRIx64 " failed: %s", step,
             model.shape.hops, object, error_text(ERR_DEVICE));
    return ERR_DEVICE;
}

static bool is_needed(const struct block *block)
{
    for (size_t i = 0; i < CANDIDATES; i++) {
        if (model.references[i] && number_of(block->step, model.objects[i]) == block->number)
            return true;
    }
    return false;
}

static void visit(uint64_t bus, unsigned step, uint64_t number)
{
    if (!bus)
        return;

    struct block *block = block_at(bus);
    assert_true(block->told && !block->reached && is_needed(block));
    assert_int_equal(block->step, step);
    assert_int_equal(block->number, number);
    block->reached = true;
    for (uint64_t slot = 0; step < model.shape.hops && slot < model.shape.fan_out; slot++)
        visit(seen_child(block, slot), step + 1, number * model.shape.fan_out + slot);
}

/* Where the device looks for the object. */
static void *place_of(uint64_t object)
{
    uint64_t place = object % (model.shape.chunk_bytes / model.shape.object_bytes);

    return block_at(walk(model.shape.hops, object))->cpu + place * model.shape.object_bytes;
}

static void check_invariants(void)
{
    uint64_t stuck_bytes = 0;

    for (size_t slot = 0; slot < MAX_ROOT_SLOTS; slot++)
        visit(model.root[slot], 0, slot);
    FOR_EACH_BLOCK(block)
    {
        if (block->reached == block->stuck)
            fail_msg("step %u is leaked, or in use after a failed clear", block->step);
        stuck_bytes += block->stuck ? block->bytes : 0;
        block->reached = false;
    }
    assert_int_equal(model.table.kept_bytes, stuck_bytes);
    for (size_t i = 0; i < CANDIDATES; i++) {
        if (model.references[i])
            assert_ptr_equal(context_find(&model.table, model.objects[i]),
                             place_of(model.objects[i]));
    }
    while (model.complaint_count)
        assert_contains(expect_log(), model.complaints[--model.complaint_count]);
    model.injected = OK;
}

/* Over a table that holds junk. */
static enum error try_shape(struct context_shape shape, int junk)
{
    static struct host_io io;
    static struct dma_domain memory = {alloc_block, free_block, sync_block, 64};
    static const struct context_ops ops = {entry_for, set_level, clear_level, log_note};

    host_io = &io;
    expect_fresh_log();
    model = (struct model){.shape = shape, .next_bus = TIB};
    memset(&model.table, junk, sizeof(model.table));
    return context_table_init(&model.table, shape,
                              (struct context_device){"qp", &ops, &model, &memory});
}

static void finish(void)
{
    memset(model.references, 0, sizeof(model.references));

    enum error error = context_table_destroy(&model.table);
    assert_int_equal(error, model.injected);
    check_invariants();
    FOR_EACH_BLOCK(block)
    {
        block->stuck = false;
    }
    assert_int_equal(context_table_reclaim(&model.table), OK);
    check_invariants();
    assert_int_equal(model.table.held_bytes, 0);
}

static void get(size_t i)
{
    void *memory;
    enum error error = context_get(&model.table, model.objects[i], &memory);

    assert_int_equal(error, model.injected);
    assert_ptr_equal(memory, error == OK ? place_of(model.objects[i]) : NULL);
    model.references[i] += error == OK;
    check_invariants();
}

static void put(size_t i)
{
    enum error error = context_put(&model.table, model.objects[i]);

    assert_int_equal(error, model.references[i] ? model.injected : ERR_NOT_FOUND);
    model.references[i] -= model.references[i] > 0;
    check_invariants();
}

/* Both ends, and neighbours at every distance, so that each level is shared by some. */
static void choose_objects(struct random *random)
{
    model.objects[1] = model.shape.objects - 1;
    for (size_t i = 2; i < CANDIDATES;) {
        uint64_t reach = BIT(random_below(random, bits_to_hold(model.shape.objects - 1)));
        size_t same = 0;

        model.objects[i] = (model.objects[random_below(random, i)] ^ reach) % model.shape.objects;
        while (model.objects[same] != model.objects[i])
            same++;
        i += same == i;
    }
}

static unsigned run(struct context_shape shape, uint64_t seed, unsigned fail_at, unsigned gap)
{
    struct random random = {seed};

    assert_int_equal(try_shape(shape, seed % 2 ? 0xff : 0), OK);
    model.fail_at = fail_at;
    model.fail_also_at = fail_at + gap;
    choose_objects(&random);
    for (unsigned i = 0; i < OPERATIONS; i++)
        (random_below(&random, 2) ? get : put)(random_below(&random, CANDIDATES));
    /* Some runs drop every reference, and the rest leave that to the destruction. */
    for (size_t i = 0; i < CANDIDATES && seed % 2; i++) {
        while (model.references[i])
            put(i);
    }
    finish();
    return model.calls;
}

CASE(the_invariants_hold_while_each_call_fails_in_turn)
{
    static const struct context_shape shapes[] = {
        {61, 512, 4096, 8, 0, 0, 0},
        {100, 384, 4096, 3, 1, 4, 16},
        {300, 512, 4096, 3, 2, 4, 8},
        {1100, 512, 4096, 3, 3, 4, 8},
        {UINT64_MAX, 1, 65536, 1, 3, 65536, 8},
    };

    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            unsigned calls = run(shapes[i], seed, 0, 0);

            assert_true(calls > 3 * (shapes[i].hops + 1));
            /* The second failure hits the rollback, or the next step of the same release. */
            for (unsigned call = 1; call <= calls && shapes[i].fan_out < 512; call++) {
                run(shapes[i], seed, call, 0);
                run(shapes[i], seed, call, 1);
            }
        }
    }
}

static void expect_steps(void (*operation)(size_t), size_t i, uint64_t object, const char *steps)
{
    model.objects[i] = object;
    model.steps[0] = 0;
    operation(i);
    assert_string_equal(model.steps, steps);
}

CASE(only_new_levels_are_set_and_only_empty_ones_cleared)
{
    /* In root slot 1, which is partly filled. */
    assert_int_equal(try_shape((struct context_shape){3100000, 512, 4096, 2, 2, 512, 8}, 0), OK);
    expect_steps(get, 0, 3000000, "+0+1+2");
    assert_int_not_equal(seen_child(block_at(seen_child(block_at(model.root[1]), 220)), 216), 0);
    expect_steps(get, 1, 3000001, "");
    expect_steps(get, 2, 3000008, "+2");
    expect_steps(get, 3, 3099999, "+1+2");
    expect_steps(put, 4, 3000002, "");
    expect_steps(put, 1, 3000001, "");
    expect_steps(put, 0, 3000000, "-2");
    expect_steps(put, 2, 3000008, "-2-1");
    expect_steps(put, 3, 3099999, "-2-1-0");
    finish();
}

CASE(a_failed_set_is_rolled_back_and_a_failed_clear_stops_nothing)
{
    assert_int_equal(try_shape((struct context_shape){300, 512, 4096, 3, 2, 4, 8}, 0), OK);
    model.fail_at = 5;
    expect_steps(get, 0, 299, "+0+1-1-0");
    assert_contains(expect_log(),
                    "qp: setting step 1 (hops: 2) for object 0x12b failed: timed out");
    expect_steps(get, 0, 299, "+0+1+2");
    model.fail_at = model.calls + 2;
    expect_steps(put, 0, 299, "-2-1-0");
    assert_int_equal(model.table.last_failed_clear.step, 1);
    assert_int_equal(model.table.last_failed_clear.object, 299);
    assert_int_equal(model.table.last_failed_clear.error, ERR_DEVICE);
    finish();
}

CASE(release_and_destruction_send_the_same_steps_up_to_the_last_object)
{
    static const char *const sets[] = {"+0", "+0+1", "+0+1+2", "+0+1+2+3"};
    static const char *const clears[] = {"-0", "-1-0", "-2-1-0", "-3-2-1-0"};
    static const uint64_t chunk_counts[] = {1, 3, 4, 5, 8};
    void *memory;

    for (unsigned hops = 0; hops <= CONTEXT_MAX_HOPS; hops++) {
        for (size_t i = 0; i < COUNT_OF(chunk_counts); i++) {
            struct context_shape shape = {8 * chunk_counts[i] - 1, 512, 4096, 8, hops, 4, 8};

            assert_int_equal(try_shape(shape, 0xff), OK);
            assert_int_equal(context_get(&model.table, shape.objects, &memory), ERR_RANGE);
            assert_int_equal(context_get(&model.table, BIT(32), &memory), ERR_RANGE);
            assert_int_equal(context_put(&model.table, shape.objects), ERR_RANGE);
            expect_steps(get, 0, shape.objects - 1, sets[hops]);
            expect_steps(put, 0, shape.objects - 1, clears[hops]);
            get(0);
            model.steps[0] = 0;
            finish();
            assert_string_equal(model.steps, clears[hops]);
            assert_int_equal(context_get(&model.table, 0, &memory), ERR_RANGE);
        }
    }
}

CASE(a_shape_must_hold_its_objects)
{
    struct context_shape shape = {2 * 512 * 8, 512, 4096, 2, 1, 512, 8};
    static const struct context_shape impossible[] = {
        {0, 8, 4096, 1, 0, 0, 0},    {1, 0, 4096, 1, 0, 0, 0},   {1, 8192, 4096, 1, 0, 0, 0},
        {1, 8, 4096, 0, 0, 0, 0},    {1, 8, 4096, 1, 4, 512, 8}, {1, 8, 4096, 1, 1, 500, 8},
        {1, 8, 4096, 1, 1, 512, 12},
    };

    for (size_t i = 0; i < COUNT_OF(impossible); i++)
        assert_int_equal(try_shape(impossible[i], 0xff), ERR_INVALID);
    assert_int_equal(try_shape(shape, 0), OK);
    finish();
    shape.objects++;
    assert_int_equal(try_shape(shape, 0), ERR_RANGE);

    shape.objects = 3 * (shape.objects - 1);
    assert_int_equal(context_shape_fit(&shape), OK);
    assert_int_equal(shape.chunk_bytes, 4 * 4096);
    run(shape, 1, 0, 0);
    shape.objects = UINT64_MAX;
    assert_int_equal(context_shape_fit(&shape), ERR_RANGE);
}

/* Far into the last root slot, where a 32-bit product of number and size would have wrapped. */
CASE(a_vast_table_takes_memory_only_for_what_is_used)
{
    assert_int_equal(try_shape((struct context_shape){BIT(32), 256, 4096, 2, 3, 512, 8}, 0), OK);
    assert_in_range(model.table.held_bytes, 1, 128);
    for (size_t i = 0; i < 10; i++) {
        model.objects[i] = UINT32_MAX - i * 400000000;
        get(i);
    }
    assert_in_range(model.table.held_bytes, 10 * 3 * 4 * KIB, 10 * 24 * KIB);
    finish();
}
