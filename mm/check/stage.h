/* Inside mm/check: the pages on which one form of invalidation is tried for a while. */
#pragma once

#include "mm/check/sandbox.h"

#define STAGE_MAX_TARGETS 64

/* Each 4 KiB of a spread frame holds the frame's value, a word to write, and a function. */
#define CELL_BYTES (4 * KIB)
#define CELL_SCRATCH 8
#define CELL_FUNCTION 64

enum scene {
    SCENE_MIXED,       /* whatever the form must reach */
    SCENE_LARGE,       /* data in one part of a large page, while another part is named */
    SCENE_LARGE_CODE,  /* the same for instructions */
    SCENE_RANGE_BLOCK, /* a range that covers only one end of a large page */
    SCENE_RANGE_LONG,  /* ranges of 4 GiB or more, whose length does not fit 32 bits */
    SCENE_GLOBAL,      /* global pages, invalidated from another address space */
    SCENE_OTHER_TAG,   /* pages of an address space that is not the current one */
};

enum change {
    CHANGE_MOVE,
    CHANGE_UNMAP,
    CHANGE_FORBID,
};

/* One entry, and the page that it leads to. */
struct site {
    volatile uint64_t *entry;
    vaddr_t page;
    bool mapped;
    bool global;
    page_attrs rights;
    unsigned side; /* which of the stage's frames */

    /* Of the current round. */
    vaddr_t probe;
    enum tlb_use use;
    enum change change;
};

/* What one invalidation covers: a site, or those at both ends of a range. */
struct target {
    struct site sites[2];
    size_t site_count;
    struct tlb_request request;
};

struct stage {
    struct sandbox *sandbox;
    const struct tlb_form *form;
    enum scene scene;

    unsigned entry_level;
    unsigned leaf_level; /* below the entries' level if they point to tables */
    uint64_t page_bytes;
    size_t frames[2]; /* indices in the spread; the same twice if a page cannot move */
    enum page_type type;
    struct site chained; /* the leaf below table entries, which `links` lead to */
    uint64_t links[2];

    struct target targets[STAGE_MAX_TARGETS];
    size_t target_count;
    vaddr_t crowd; /* of further pages, or 0 */
    uint64_t crowd_pages;
};

/* Fills the cells. A frame's value is cell_value() of its index. */
void cells_write(const struct spread *spread);

static inline uint16_t cell_value(size_t frame_index)
{
    return (uint16_t)(0x5a00 + frame_index);
}

/* Whether the architecture promises that the form copes with the scene. */
bool scene_suits(const struct sandbox *sandbox, enum scene scene, const struct tlb_form *form);

/* Chooses a setup and builds up to that many targets, all mapped. The sandbox must be empty. */
void stage_build(struct stage *stage, struct sandbox *sandbox, enum scene scene,
                 const struct tlb_form *form, size_t wanted);

/* The entry that the site's state calls for. */
uint64_t stage_entry(const struct stage *stage, const struct site *site);

/* Maps what is unmapped, and chooses the next round's accesses, changes and request. */
void stage_plan(const struct stage *stage, struct target *target);
