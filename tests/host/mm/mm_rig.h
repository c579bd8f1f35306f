/* One address space on a backend that counts, fails on demand and poisons what is freed. */
#pragma once

#include "mm/space.h"
#include "tests/host/expect.h"
#include "tests/host/mm/mm_manual.h"

/* Aligned for every page size, and far from each other. */
#define VIRT (8 * TIB)
#define PHYS (64 * GIB)

#define RIG_NO_LIMIT SIZE_MAX

struct rig {
    struct mm_space space;
    struct mm_backend backend;
    const struct manual_format *manual;
    uint64_t page;  /* the smallest page */
    uint64_t run;   /* a run of those, or `page` where there are no runs */
    uint64_t block; /* a leaf one level up */

    bool watched; /* by the model in mm_tlb.h */
    size_t tables;
    size_t allocations_left;
    size_t table_limit;
    size_t invalidations;
    enum error invalidation_result;
    struct phys_range flushed;
    /* Called first in every backend function, as if an interrupt had landed there. */
    void (*interrupt)(void);
};

extern struct rig rig;

/* Gives the case an empty space that is live and watched, and checks that nothing leaks. */
int rig_set_up(void **state);
int rig_tear_down(void **state);

/* Selects each format in turn, and returns its full name; NULL after the last. */
const char *rig_next_format(void);

/* A group's setup, for cases that need only the first format, which is x86-64's. */
int rig_use_x86_format(void **state);

/* From here on no model watches, and the space is live or not as given. */
void rig_unwatch(bool live);

/* Passes an operation's result on, after checking what must hold once any operation is over. */
enum error rig_settle(enum error result);

struct rig_census {
    size_t tables; /* that the root leads to */
    uint64_t hash; /* of all their bits */
};

struct rig_census rig_census(void);

#define assert_done(operation) assert_int_equal(rig_settle(operation), OK)

/* The operation fails so, changes no bit and keeps no table. */
#define assert_refused(operation, error)                  \
    do {                                                  \
        uint64_t hash_before = rig_census().hash;         \
        size_t tables_before = rig.tables;                \
        assert_int_equal(rig_settle(operation), error);   \
        assert_int_equal(rig_census().hash, hash_before); \
        assert_int_equal(rig.tables, tables_before);      \
    } while (0)

MUST_CHECK enum error rig_map(uint64_t start, uint64_t target, uint64_t bytes, page_attrs attrs,
                              uint64_t page_bytes);

/* Maps writable RAM from VIRT + offset to PHYS + offset, and expects that to work. */
void rig_map_ram(uint64_t offset, uint64_t bytes, uint64_t page_bytes);

/* What the MMU would find. The test fails unless mm_lookup() says the same. */
struct manual_entry rig_translate(uint64_t address);

#define assert_page(virtual, target, bytes, attributes)          \
    do {                                                         \
        struct manual_entry found_page = rig_translate(virtual); \
        assert_int_equal(found_page.kind, MANUAL_LEAF);          \
        assert_int_equal(found_page.address, target);            \
        assert_int_equal(found_page.reach_bytes, bytes);         \
        assert_int_equal(found_page.attrs, attributes);          \
    } while (0)

/* For what rig_map_ram() has mapped. */
#define assert_ram(offset, bytes, attributes) \
    assert_page(VIRT + (offset), PHYS + (offset), bytes, attributes)

#define assert_hole(virtual) assert_int_equal(rig_translate(virtual).kind, MANUAL_INVALID)
