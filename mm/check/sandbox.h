/*
 * An address space for tests that write their own entries. Its root starts as a copy of the live
 * one, and it uses only the slots that are empty there, so no other CPU can walk into it.
 */
#pragma once

#include "arch/lib/message.h"
#include "arch/lib/random.h"
#include "arch/tlb.h"
#include "mm/check/spread.h"

#define SANDBOX_TABLES 32
#define SANDBOX_MAX_WRITES 256

struct sandbox_machine {
    const struct paging_format *format;
    const uint64_t *world_root;
    const struct spread *spread; /* with two frames or more */
    bool (*may_be_cached)(struct phys_range range);
    struct random *random;
};

struct sandbox {
    struct sandbox_machine machine;
    struct tlb_features features;
    struct tlb_setup setup;
    struct tlb_space space;
    uint64_t *tables;
    size_t tables_used;
    struct {
        uint64_t *first;
        size_t count;
    } writes[SANDBOX_MAX_WRITES];
    size_t write_count;
};

/* `tables` is SANDBOX_TABLES zeroed pages, aligned. */
void sandbox_init(struct sandbox *sandbox, const struct sandbox_machine *machine, void *tables);

/* Empties the tables. Each CPU that used them must invalidate before they are filled again. */
void sandbox_clear(struct sandbox *sandbox);

/* Each is a cpu_function. Entering applies `setup` and switches to `space`. */
void sandbox_enter(void *sandbox);
void sandbox_leave(void *sandbox);

static inline uint64_t sandbox_random(const struct sandbox *sandbox, uint64_t limit)
{
    return random_below(sandbox->machine.random, limit);
}

/* The address in that half which has these low bits. */
vaddr_t sandbox_address(const struct sandbox *sandbox, bool upper, uint64_t bits);
bool sandbox_is_free(const struct sandbox *sandbox, vaddr_t address);

/* A free address, unless the half has next to none. */
vaddr_t sandbox_random_address(const struct sandbox *sandbox, bool upper, uint64_t alignment);

/* `count` empty entries for the address, below the tables that they need. NULL if none fit. */
uint64_t *sandbox_entries(struct sandbox *sandbox, vaddr_t address, unsigned level, size_t count);

/* An entry for `level` whose tables lead the address to the leaf, and are in no tree. Or 0. */
uint64_t sandbox_chain(struct sandbox *sandbox, vaddr_t address, unsigned level, uint64_t leaf);

/*
 * The type for the page of that size around a frame. A page that holds more than RAM is uncached,
 * so that no CPU reads it speculatively.
 */
enum page_type sandbox_type(const struct sandbox *sandbox, paddr_t frame, uint64_t bytes);

/* A leaf for the page at that level around the frame. */
uint64_t sandbox_leaf(const struct sandbox *sandbox, paddr_t frame, unsigned level,
                      page_attrs attrs, bool global);

/* The highest level at which this CPU takes a page. */
unsigned sandbox_top_leaf_level(const struct sandbox *sandbox);

static inline const char *half_name(vaddr_t address)
{
    return address.value >> 63 ? "upper" : "lower";
}

const char *use_name(enum tlb_use use);

/* What a check has found wrong. One that names its cause replaces one that does not. */
enum finding_grade {
    FOUND_NOTHING,
    FOUND_SYMPTOM,
    FOUND_CAUSE,
};

struct finding {
    enum finding_grade grade;
    struct message text;
    bool has_fault;
    struct fault fault; /* that was not expected */
};

/* `fault` may be NULL. */
void finding_set(struct finding *finding, enum finding_grade grade, const struct fault *fault,
                 const char *format, ...) PRINTF_LIKE(4, 5);
