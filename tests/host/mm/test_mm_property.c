/*
 * Random operations against a trivial model. The space is cut at a few dozen addresses, every
 * operation goes from one cut to another, and the model is one record for each cell between them.
 * PLUMB_SEEDS=N tries more seeds.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "tests/host/mm/mm_rig.h"

#define DEFAULT_SEEDS 8
#define STEPS 120
#define MAX_CUTS 32

enum verb {
    MAP,
    UNMAP,
    PROTECT,
    RETYPE,
    SPLIT,
    COLLAPSE,
    VERB_COUNT,
};

struct operation {
    enum verb verb;
    size_t first; /* cells */
    size_t after;
    uint64_t offset;
    page_attrs attrs;
    uint64_t page_bytes;
};

struct cell {
    bool mapped;
    uint64_t offset; /* from an address to its target */
    page_attrs attrs;
};

struct model {
    struct cell cells[MAX_CUTS];
};

static uint64_t cuts[MAX_CUTS];
static size_t cell_count;
static struct model before, after;
static struct operation operation;
static uint64_t random_state;

static struct {
    unsigned seed;
    unsigned step;
    bool finished;
    size_t done[VERB_COUNT];
    size_t refused;
    size_t starved;
} progress;

static uint64_t below(uint64_t limit)
{
    return (expect_random(&random_state) >> 8) % limit;
}

static uint64_t random_page_size(void)
{
    uint64_t sizes = manual_page_sizes(rig.manual);

    for (uint64_t skip = below(__builtin_popcountll(sizes)); skip > 0; skip--)
        sizes &= sizes - 1;
    return sizes & -sizes;
}

static int compare_cuts(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/* Each cut lies a few pages of some size from an earlier one; the first parts two root entries. */
static void choose_cuts(void)
{
    cuts[0] = rig.manual->entry_bytes[rig.manual->levels - 1];
    for (size_t i = 1; i < MAX_CUTS; i++) {
        uint64_t size = random_page_size();

        cuts[i] = align_down(cuts[below(i)], size) + (below(5) - 2) * size;
    }
    qsort(cuts, MAX_CUTS, sizeof(cuts[0]), compare_cuts);
    cell_count = 0;
    for (size_t i = 1; i < MAX_CUTS; i++) {
        if (cuts[i] != cuts[cell_count])
            cuts[++cell_count] = cuts[i];
    }
}

static uint64_t operation_bytes(void)
{
    return cuts[operation.after] - cuts[operation.first];
}

/* A size that fills no more than a few tables over the operation's range. */
static uint64_t affordable_page_size(void)
{
    uint64_t size = random_page_size();
    unsigned level = 0;

    while (operation_bytes() > 2 * rig.manual->entry_bytes[level + 1])
        level++;
    return max_u64(size, rig.manual->entry_bytes[level]);
}

static void choose_operation(void)
{
    static const enum verb verbs[] = {MAP,     MAP,    MAP,   UNMAP,    PROTECT,
                                      PROTECT, RETYPE, SPLIT, COLLAPSE, COLLAPSE};
    /* Mostly alike, so that there is something to collapse. */
    static const page_attrs permissions[] = {
        PAGE_WRITE, PAGE_WRITE, PAGE_WRITE, PAGE_WRITE,
        0,          PAGE_EXEC,  PAGE_USER,  PAGE_WRITE | PAGE_TRACK,
    };

    operation.verb = verbs[below(COUNT_OF(verbs))];
    operation.first = below(cell_count);
    operation.after = min_u64(operation.first + 1 + below(below(4) ? 4 : cell_count), cell_count);
    /* Most operations stop short of a cell that would refuse them. */
    for (size_t i = operation.first + 1; i < operation.after; i++) {
        if (before.cells[i].mapped == (operation.verb == MAP) && below(8))
            operation.after = i;
    }
    operation.offset = TIB - align_down(cuts[0], 64 * GIB);
    if (!below(4))
        operation.offset += affordable_page_size();
    operation.attrs = permissions[below(COUNT_OF(permissions))];
    if (operation.verb == RETYPE)
        operation.attrs = below(2) ? PAGE_RAM : below(4);
    operation.page_bytes = operation.verb == SPLIT || below(2) ? affordable_page_size() : 0;
}

static enum error predict_cell(struct cell *cell)
{
    if (operation.verb == UNMAP)
        *cell = (struct cell){0};
    if (operation.verb == UNMAP || operation.verb == COLLAPSE)
        return OK;
    if (operation.verb != MAP && !cell->mapped)
        return ERR_UNMAPPED;
    if (operation.attrs & PAGE_USER && rig.manual->regime == MANUAL_ARM_EL2_ALONE &&
        operation.verb != SPLIT)
        return ERR_UNSUPPORTED;
    if (operation.verb == MAP && cell->mapped)
        return ERR_EXISTS;

    page_attrs attrs = operation.attrs & ~PAGE_TRACK;
    if (operation.verb == MAP)
        *cell = (struct cell){true, operation.offset, attrs};
    else if (operation.verb == PROTECT)
        cell->attrs = page_type_of(cell->attrs) | attrs;
    else if (operation.verb == RETYPE)
        cell->attrs = (cell->attrs & ~PAGE_TYPE_MASK) | attrs;
    return cell->attrs & PAGE_EXEC && page_type_of(cell->attrs) != PAGE_RAM ? ERR_INVALID : OK;
}

static enum error predict(void)
{
    struct model result = after = before;

    for (size_t i = operation.first; i < operation.after; i++)
        TRY(predict_cell(&result.cells[i]));
    after = result;
    return OK;
}

static enum error perform(void)
{
    vaddr_t start = vaddr(cuts[operation.first]);
    uint64_t bytes = operation_bytes();

    switch (operation.verb) {
    case MAP:
        return rig_map(start.value, start.value + operation.offset, bytes, operation.attrs,
                       operation.page_bytes);
    case UNMAP:
        return mm_unmap(&rig.space, start, bytes);
    case PROTECT:
        return mm_protect(&rig.space, start, bytes, operation.attrs);
    case RETYPE:
        return mm_retype(&rig.space, start, bytes, page_type_of(operation.attrs));
    case SPLIT:
        return mm_split(&rig.space, start, bytes, operation.page_bytes);
    default:
        return mm_collapse(&rig.space, start, bytes);
    }
}

static bool agrees(struct cell cell, uint64_t address, struct mm_translation answer)
{
    if (!mm_is_mapped(answer))
        return !cell.mapped;
    return cell.mapped && answer.address.value == address + cell.offset &&
           answer.attrs == cell.attrs;
}

/* Inside an update, each address answers as it did before or as it will after. */
static void look_up_from_interrupt(void)
{
    for (size_t i = 0; i < 2 * cell_count; i++) {
        uint64_t address = i % 2 ? cuts[i / 2 + 1] - 1 : cuts[i / 2];
        struct mm_translation answer = mm_lookup(&rig.space, vaddr(address));

        if (!agrees(before.cells[i / 2], address, answer) &&
            !agrees(after.cells[i / 2], address, answer))
            fail_msg("a wrong answer for %" PRIx64 " inside an update", address);
    }
}

/* The extent around a cell, within the operation, that could be a single page. */
static void find_alike(size_t cell, uint64_t *start, uint64_t *end)
{
    const struct cell *own = &after.cells[cell];

    *start = cuts[operation.first];
    *end = cuts[operation.after];
    for (size_t i = operation.first; i < operation.after; i++) {
        const struct cell *other = &after.cells[i];

        if (other->mapped && other->offset == own->offset && other->attrs == own->attrs)
            continue;
        if (i < cell)
            *start = cuts[i + 1];
        else
            *end = min_u64(*end, cuts[i]);
    }
}

static uint64_t largest_page_that_fits(size_t cell, uint64_t address, uint64_t limit)
{
    uint64_t largest = 0;
    uint64_t start, end;

    find_alike(cell, &start, &end);
    for (uint64_t rest = manual_page_sizes(rig.manual); rest; rest &= rest - 1) {
        uint64_t size = rest & -rest;
        uint64_t base = align_down(address, size);

        if (size <= limit && base >= start && base + size <= end &&
            is_aligned(after.cells[cell].offset, size))
            largest = size;
    }
    return largest;
}

static void check_page_size(size_t cell, uint64_t address, uint64_t size)
{
    uint64_t limit = operation.page_bytes ? operation.page_bytes : UINT64_MAX;

    if (operation.verb == MAP && !(operation.attrs & PAGE_TRACK))
        assert_int_equal(size, largest_page_that_fits(cell, address, limit));
    else if (operation.verb == COLLAPSE)
        assert_true(size >= largest_page_that_fits(cell, address, UINT64_MAX));
    else if (operation.verb == SPLIT)
        assert_true(size <= limit);
}

static void check_cell(size_t cell)
{
    const uint64_t probes[] = {cuts[cell], cuts[cell] + below(cuts[cell + 1] - cuts[cell]),
                               cuts[cell + 1] - 1};

    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        struct manual_entry found = rig_translate(probes[i]);

        assert_true(agrees(after.cells[cell], probes[i], mm_lookup(&rig.space, vaddr(probes[i]))));
        if (after.cells[cell].mapped && cell >= operation.first && cell < operation.after)
            check_page_size(cell, probes[i], found.reach_bytes);
    }
}

/* The dump sees every entry, where the probes see only some. */
static void check_range(const struct mm_mapping *range, void *context)
{
    uint64_t *covered = context;
    uint64_t end = range->start.value + range->bytes;
    struct mm_translation first = {
        .address = range->target, .page_shift = 1, .attrs = range->attrs};

    assert_true(range->start.value >= cuts[0] && end <= cuts[cell_count]);
    for (size_t i = 0; i < cell_count; i++) {
        if (cuts[i] < end && range->start.value < cuts[i + 1]) {
            assert_true(agrees(after.cells[i], range->start.value, first));
            covered[i] += min_u64(end, cuts[i + 1]) - max_u64(range->start.value, cuts[i]);
        }
    }
}

static void check_space(void)
{
    uint64_t covered[MAX_CUTS] = {0};

    assert_done(mm_dump(&rig.space, check_range, covered));
    for (size_t i = 0; i < cell_count; i++) {
        assert_int_equal(covered[i], after.cells[i].mapped ? cuts[i + 1] - cuts[i] : 0);
        check_cell(i);
    }
}

/* Allows no allocation, then one, and so on until the operation has enough. */
static void run_operation(void)
{
    struct rig_census census = rig_census();
    enum error expected = predict();
    enum error error = ERR_NO_MEMORY;

    assert_int_equal(rig.tables, census.tables);
    for (size_t allowed = 0; error == ERR_NO_MEMORY; allowed++) {
        rig.allocations_left = allowed;
        error = rig_settle(perform());
        /* So the last attempt took exactly one table more than the one that failed. */
        assert_int_equal(rig.allocations_left, 0);
        if (error != OK) {
            assert_int_equal(rig_census().hash, census.hash);
            assert_int_equal(rig.tables, census.tables);
        }
        progress.starved += error == ERR_NO_MEMORY;
    }
    assert_int_equal(error, expected);
    progress.refused += error != OK;
    progress.done[operation.verb] += error == OK;
    if (error == OK)
        check_space();
    before = after;
}

CASE(the_engine_agrees_with_the_model_whichever_allocation_fails)
{
    const char *asked = getenv("PLUMB_SEEDS");
    unsigned seeds = max_u64(asked ? strtoul(asked, NULL, 10) : 0, DEFAULT_SEEDS);

    memset(&progress, 0, sizeof(progress));
    for (progress.seed = 1; progress.seed <= seeds; progress.seed++) {
        random_state = (progress.seed * 8 + (rig.manual - manual_formats)) * 0x9e3779b97f4a7c15;
        before = (struct model){0};
        choose_cuts();
        rig.interrupt = look_up_from_interrupt;
        for (progress.step = 0; progress.step < STEPS; progress.step++) {
            choose_operation();
            run_operation();
        }
        rig.interrupt = NULL;
        assert_done(mm_unmap(&rig.space, vaddr(cuts[0]), cuts[cell_count] - cuts[0]));
        assert_int_equal(rig.tables, 1);
    }
    progress.finished = true;
    /* Guards against a generator that has stopped reaching the interesting cases. */
    for (size_t verb = 0; verb < VERB_COUNT; verb++)
        assert_true(progress.done[verb] >= 5);
    assert_true(progress.refused >= 20 && progress.starved >= 20);
}

static int name_the_failure(void **state)
{
    if (!progress.finished)
        print_error("seed %u, step %u: verb %u on %" PRIx64 "+%" PRIx64 ", offset %" PRIx64
                    ", attributes %x, page %" PRIx64 "\n",
                    progress.seed, progress.step, operation.verb, cuts[operation.first],
                    operation_bytes(), operation.offset, operation.attrs, operation.page_bytes);
    return rig_tear_down(state);
}

FIXTURE(.setup = rig_set_up, .teardown = name_the_failure, .next_group = rig_next_format);
