#include "mm/check/stage.h"

#include "arch/mmu.h"

#define FRAME_TRIES 8
#define CROWD_PAGES 512
#define LONG_RANGE_BYTES (4 * GIB)
#define MOST_RANGE_UNITS 32
#define LARGEST_RANGE_UNIT BIT(16)

void cells_write(const struct spread *spread)
{
    for (size_t i = 0; i < spread->count; i++) {
        for (uint64_t offset = 0; offset < SPREAD_FRAME_BYTES; offset += CELL_BYTES) {
            uint8_t *cell = identity_pointer(paddr_add(spread->frames[i], offset));

            *(volatile uint64_t *)cell = cell_value(i);
            tlb_write_function(cell + CELL_FUNCTION, cell_value(i));
            /* For pages that are uncached. */
            mmu_flush_cache(vaddr_of(cell), sizeof(uint64_t));
            mmu_publish_code(vaddr_of(cell + CELL_FUNCTION), sizeof(uint64_t));
        }
    }
}

bool scene_suits(const struct sandbox *sandbox, enum scene scene, const struct tlb_form *form)
{
    const struct tlb_features *features = &sandbox->features;
    /* A hinted range is defined only from the start of a large page. */
    bool plain_range = form->extent == TLB_RANGE && !form->hinted;

    switch (scene) {
    case SCENE_LARGE:
    case SCENE_LARGE_CODE:
        return form->extent == TLB_ADDRESS || plain_range;
    case SCENE_RANGE_BLOCK:
        return plain_range;
    case SCENE_RANGE_LONG:
        return form->extent == TLB_RANGE &&
               form->most_pages >= MOST_RANGE_UNITS * LARGEST_RANGE_UNIT;
    case SCENE_GLOBAL:
        return form->globals && features->global_bits != features->local_bits;
    case SCENE_OTHER_TAG:
        return features->tag_bits && form->reach != TLB_CURRENT_TAG;
    default:
        return true;
    }
}

static uint64_t roll(const struct stage *stage, uint64_t limit)
{
    return sandbox_random(stage->sandbox, limit);
}

static uint64_t small_page(const struct stage *stage)
{
    return paging_page_bytes(stage->sandbox->machine.format);
}

static paddr_t frame_of(const struct stage *stage, unsigned side)
{
    return stage->sandbox->machine.spread->frames[stage->frames[side]];
}

static bool has_tables(const struct stage *stage)
{
    return stage->entry_level != stage->leaf_level;
}

static void choose_setup(const struct stage *stage)
{
    const struct tlb_features *features = &stage->sandbox->features;
    struct tlb_setup *setup = &stage->sandbox->setup;

    setup->tag_bits = features->tag_bits;
    if (stage->scene != SCENE_OTHER_TAG && !roll(stage, 4))
        setup->tag_bits = features->narrow_tag_bits;
    setup->tag_in_upper = features->has_upper_root && roll(stage, 2);
    setup->ignore_global =
        features->globals_are_optional && stage->scene != SCENE_GLOBAL && !roll(stage, 4);
    stage->sandbox->space.tag = roll(stage, BIT(setup->tag_bits));
}

static void choose_levels(struct stage *stage)
{
    const struct tlb_form *form = stage->form;
    enum scene scene = stage->scene;
    uint64_t quarter = roll(stage, 4);
    /* Local forms that are told only an address have SCENE_LARGE for this. */
    bool may_be_large = form->extent == TLB_WHOLE ||
                        (form->extent == TLB_ADDRESS && (form->hinted || form->broadcast));

    if (scene == SCENE_LARGE || scene == SCENE_LARGE_CODE || scene == SCENE_RANGE_BLOCK ||
        (may_be_large && quarter == 0)) {
        stage->leaf_level = 1 + roll(stage, sandbox_top_leaf_level(stage->sandbox));
        stage->entry_level = stage->leaf_level;
    } else if (quarter == 1 && !form->last_level && !form->hinted && scene != SCENE_GLOBAL &&
               scene != SCENE_RANGE_LONG) {
        stage->entry_level = 1 + roll(stage, stage->sandbox->machine.format->levels - 1);
    }
    stage->page_bytes = BIT(paging_shift(stage->sandbox->machine.format, stage->leaf_level));
}

/* Another frame that has the same offset in a page of the same type, or else the same frame. */
static size_t find_twin(const struct stage *stage)
{
    const struct spread *spread = stage->sandbox->machine.spread;

    for (size_t i = 1; i < spread->count; i++) {
        size_t twin = (stage->frames[0] + i) % spread->count;
        paddr_t frame = spread->frames[twin];

        if (is_aligned(frame.value ^ frame_of(stage, 0).value, stage->page_bytes) &&
            sandbox_type(stage->sandbox, frame, stage->page_bytes) == stage->type)
            return twin;
    }
    return stage->frames[0];
}

/* Prefers pages that can hold code and can move. */
static void choose_frames(struct stage *stage)
{
    for (unsigned i = 0; i < FRAME_TRIES; i++) {
        stage->frames[0] = roll(stage, stage->sandbox->machine.spread->count);
        stage->type = sandbox_type(stage->sandbox, frame_of(stage, 0), stage->page_bytes);
        stage->frames[1] = find_twin(stage);
        if (stage->type == PAGE_RAM && stage->frames[0] != stage->frames[1])
            return;
    }
}

static void choose_rights(const struct stage *stage, struct site *site)
{
    const struct sandbox *sandbox = stage->sandbox;
    bool may_run =
        stage->type == PAGE_RAM && stage->scene != SCENE_LARGE && stage->scene != SCENE_RANGE_BLOCK;
    uint64_t quarter = roll(stage, 4);

    site->rights = PAGE_WRITE;
    if (stage->scene == SCENE_LARGE_CODE || (may_run && quarter == 0))
        site->rights = PAGE_EXEC;
    else if (quarter == 1 && sandbox->machine.format->supported & PAGE_USER)
        site->rights = PAGE_USER;
    site->global = stage->scene == SCENE_GLOBAL ||
                   (stage->scene != SCENE_OTHER_TAG &&
                    (stage->form->globals || sandbox->setup.ignore_global) && roll(stage, 2));
}

static uint64_t leaf_of(const struct stage *stage, const struct site *site, unsigned side)
{
    return sandbox_leaf(stage->sandbox, frame_of(stage, side), stage->leaf_level,
                        stage->type | site->rights, site->global);
}

uint64_t stage_entry(const struct stage *stage, const struct site *site)
{
    return has_tables(stage) ? stage->links[site->side] : leaf_of(stage, site, site->side);
}

static void map_site(const struct stage *stage, struct site *site)
{
    site->rights = stage->chained.rights;
    site->global = stage->chained.global;
    if (!has_tables(stage))
        choose_rights(stage, site);
    site->mapped = true;
    *site->entry = stage_entry(stage, site);
}

static bool add_site(const struct stage *stage, struct target *target, vaddr_t page)
{
    struct site *site = &target->sites[target->site_count];

    *site =
        (struct site){sandbox_entries(stage->sandbox, page, stage->entry_level, 1), .page = page};
    if (!site->entry)
        return false;
    map_site(stage, site);
    target->site_count++;
    return true;
}

/* Entries of one table. Below a table entry just one page is valid, so no other can be cached. */
static void build_neighbours(struct stage *stage, vaddr_t base, size_t wanted)
{
    const struct paging_format *format = stage->sandbox->machine.format;
    unsigned shift = paging_shift(format, stage->entry_level);
    uint64_t entries = BIT(min_u64(paging_index_bits(format), format->address_bits - shift));

    if (has_tables(stage)) {
        choose_rights(stage, &stage->chained);
        for (unsigned side = 0; side < 2; side++)
            stage->links[side] = sandbox_chain(stage->sandbox, base, stage->entry_level,
                                               leaf_of(stage, &stage->chained, side));
    }
    for (size_t i = 0; i < 2 * wanted && stage->target_count < wanted; i++) {
        vaddr_t page = vaddr(base.value ^ roll(stage, entries) << shift);

        stage->target_count += add_site(stage, &stage->targets[stage->target_count], page);
    }
}

/* A range has from `fewest` to `most` units of pages. */
struct lengths {
    uint64_t unit;
    uint64_t fewest;
    uint64_t most;
};

/*
 * Half of the stages have ranges of 2 and 4 pages, which a CPU is least likely to round up. Most do
 * for a broadcast, where a long range keeps every CPU busy.
 */
static struct lengths choose_lengths(const struct stage *stage)
{
    uint64_t long_pages = LONG_RANGE_BYTES / small_page(stage);
    uint64_t most_pages = min_u64(stage->form->most_pages, long_pages - 1);
    uint64_t unit = BIT(1 + 5 * roll(stage, 4));

    if (stage->scene == SCENE_RANGE_LONG)
        return (struct lengths){LARGEST_RANGE_UNIT, long_pages / LARGEST_RANGE_UNIT,
                                MOST_RANGE_UNITS};
    if (roll(stage, stage->form->broadcast ? 5 : 2))
        return (struct lengths){2, 1, min_u64(2, most_pages / 2)};
    while (unit > most_pages)
        unit /= MOST_RANGE_UNITS;
    return (struct lengths){unit, 1, min_u64(MOST_RANGE_UNITS, most_pages / unit)};
}

static void build_ranges(struct stage *stage, vaddr_t start, size_t wanted)
{
    struct lengths lengths = choose_lengths(stage);

    for (; stage->target_count < wanted; stage->target_count++) {
        struct target *target = &stage->targets[stage->target_count];
        uint64_t pages =
            lengths.unit * (lengths.most - roll(stage, lengths.most - lengths.fewest + 1));
        vaddr_t last = vaddr_add(start, (pages - 1) * small_page(stage));

        if (!add_site(stage, target, start) || !add_site(stage, target, last))
            return;
        target->request = (struct tlb_request){start, .pages = pages};
        start = vaddr_add(last, (1 + roll(stage, 8)) * small_page(stage));
    }
}

/* Half of the pages end at a high power of two, where the next address shares no table. */
static void build_block(struct stage *stage, vaddr_t page)
{
    const struct sandbox *sandbox = stage->sandbox;

    if (roll(stage, 2))
        page = vaddr(BIT(sandbox->machine.format->address_bits - 1 - roll(stage, 8)) -
                     stage->page_bytes);
    if (sandbox_is_free(sandbox, vaddr(page.value - 1)) &&
        sandbox_is_free(sandbox, vaddr_add(page, stage->page_bytes)))
        stage->target_count = add_site(stage, stage->targets, page);
}

/* A TLB with many entries may search for a range where an empty one would just be dropped. */
static void build_crowd(struct stage *stage, bool upper)
{
    struct sandbox *sandbox = stage->sandbox;
    vaddr_t start = sandbox_random_address(sandbox, upper, CROWD_PAGES * small_page(stage));
    volatile uint64_t *entries = sandbox_entries(sandbox, start, 0, CROWD_PAGES);
    uint64_t leaf = sandbox_leaf(sandbox, frame_of(stage, 0), 0, PAGE_RAM, false);

    stage->crowd = start;
    for (; entries && stage->crowd_pages < CROWD_PAGES; stage->crowd_pages++)
        entries[stage->crowd_pages] = leaf;
}

void stage_build(struct stage *stage, struct sandbox *sandbox, enum scene scene,
                 const struct tlb_form *form, size_t wanted)
{
    *stage = (struct stage){.sandbox = sandbox, .form = form, .scene = scene};
    choose_setup(stage);
    choose_levels(stage);
    choose_frames(stage);
    if (scene == SCENE_LARGE_CODE && stage->type != PAGE_RAM)
        return;

    bool upper = sandbox->features.has_upper_half && roll(stage, 2);
    vaddr_t base = sandbox_random_address(sandbox, upper, stage->page_bytes);

    if (form->extent == TLB_RANGE && !has_tables(stage) && scene != SCENE_LARGE_CODE)
        build_crowd(stage, upper);
    if (scene == SCENE_RANGE_BLOCK)
        build_block(stage, base);
    else if (form->extent == TLB_RANGE && stage->entry_level == 0)
        build_ranges(stage, base, wanted);
    else
        build_neighbours(stage, base, wanted);
}

/* Most rounds move the page, as that shows a stale entry without the cost of a fault. */
static void plan_site(const struct stage *stage, struct site *site)
{
    uint64_t eighth = roll(stage, 8);
    bool code = site->rights == PAGE_EXEC;
    bool may_forbid =
        !has_tables(stage) &&
        (site->rights == PAGE_WRITE || (code && !erratum_is_present(ERRATUM_EXECUTE_SYNDROME)));
    uint64_t cells = min_u64(stage->page_bytes, SPREAD_FRAME_BYTES) / CELL_BYTES;

    if (eighth == 0 && may_forbid)
        site->change = CHANGE_FORBID;
    else if (eighth == 1 || !site->rights || stage->frames[0] == stage->frames[1])
        site->change = CHANGE_UNMAP;
    else
        site->change = CHANGE_MOVE;

    site->use = code ? TLB_FETCH : site->rights == PAGE_USER ? TLB_USER_READ : TLB_READ;
    if (site->rights == PAGE_WRITE &&
        (site->change == CHANGE_FORBID || (site->change == CHANGE_UNMAP && roll(stage, 2))))
        site->use = TLB_WRITE;
    site->probe = vaddr_add(site->page, frame_of(stage, 0).value % stage->page_bytes);
    if (code)
        site->probe.value += CELL_FUNCTION;
    else
        site->probe.value +=
            roll(stage, cells) * CELL_BYTES + (site->use == TLB_WRITE ? CELL_SCRATCH : 0);
}

/* What to name, for a target with one site. */
static struct tlb_request plan_request(const struct stage *stage, const struct site *site)
{
    uint64_t small = small_page(stage);
    uint64_t parts = stage->page_bytes / small;
    uint64_t pages = 1;
    uint64_t part = (site->probe.value - site->page.value) / small;

    if (stage->form->extent == TLB_RANGE)
        pages = stage->form->most_pages >= 4 && parts > 1 && roll(stage, 2) ? 4 : 2;
    if (stage->scene == SCENE_RANGE_BLOCK)
        part = roll(stage, 2) * parts - 1 - roll(stage, pages - 1);
    else if (parts > 1 && (site->use != TLB_FETCH || stage->scene == SCENE_LARGE_CODE))
        part = roll(stage, parts - pages + 1);
    return (struct tlb_request){vaddr_add(site->page, part * small), .pages = pages};
}

void stage_plan(const struct stage *stage, struct target *target)
{
    for (size_t i = 0; i < target->site_count; i++) {
        if (!target->sites[i].mapped)
            map_site(stage, &target->sites[i]);
        plan_site(stage, &target->sites[i]);
    }
    if (target->site_count == 1)
        target->request = plan_request(stage, target->sites);
    target->request.level = stage->leaf_level;
    target->request.tag = stage->sandbox->space.tag;
}
