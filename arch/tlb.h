/*
 * For tests of the TLB: what Plumb's own world does without. That is the upper half, address-space
 * tags (ASIDs or PCIDs), global pages, and every form of invalidation. All of it acts on the
 * running CPU. Firmware must not be called, nor the log flushed, from tlb_enter() to tlb_leave().
 */
#pragma once

#include "arch/trap.h"

#define TLB_MAX_FORMS 48

struct tlb_features {
    const char *tag_name;     /* "ASID" or "PCID" */
    unsigned tag_bits;        /* 0 if there are no tags, or an erratum keeps them off */
    unsigned narrow_tag_bits; /* a second width that can be chosen, or 0 */
    bool has_upper_half;
    bool has_upper_root; /* that half has a root of its own, whose register can hold the tag */
    bool globals_are_optional;   /* see struct tlb_setup */
    uint64_t global_bits;        /* added to a leaf, they make it global */
    uint64_t local_bits;         /* and these tie it to the current tag */
    uint64_t software_bits;      /* of any entry, which hardware ignores */
    uint64_t table_accessed_bit; /* 0 if walks leave table entries as they are */
};

struct tlb_features tlb_features(void);

/* Every root that is loaded must map Plumb just as `world_root` does. */
struct tlb_setup {
    const struct paging_format *format;
    paddr_t world_root;
    paddr_t empty_root;
    unsigned tag_bits;  /* one of the CPU's widths, or 0 */
    bool tag_in_upper;  /* TCR.A1 */
    bool ignore_global; /* CR4.PGE stays clear */
};

/* Applies the setup, which must last until tlb_leave(). No translation but Plumb's is cached. */
void tlb_enter(const struct tlb_setup *setup);

/* Returns to Plumb's own tables and empties this CPU's TLB. Does nothing without tlb_enter(). */
void tlb_leave(void);

struct tlb_space {
    paddr_t root;
    paddr_t upper_root; /* where the CPU has one */
    unsigned tag;
};

/* Invalidates nothing if the setup has tags, and otherwise at least all that is not global. */
void tlb_switch(const struct tlb_space *space);

/* Empties this CPU's TLB, of global entries and of every tag. */
void tlb_flush(void);

enum tlb_extent {
    TLB_ADDRESS,
    TLB_RANGE,
    TLB_WHOLE,
};

enum tlb_reach {
    TLB_CURRENT_TAG,
    TLB_NAMED_TAG,
    TLB_EVERY_TAG,
};

/* An instruction, and the least that the architecture promises of it. */
struct tlb_form {
    char name[32];
    const char *group; /* one of TLB_GROUPS */
    enum tlb_extent extent;
    enum tlb_reach reach;
    bool globals;    /* it drops global leaves, whichever tag they were cached under */
    bool last_level; /* it may keep table entries */
    bool hinted;     /* it is told the leaf's level, and may keep any other entry */
    bool broadcast;
    uint64_t most_pages; /* of a range */
    unsigned code;       /* for tlb_invalidate() */
};

/* The forms that this CPU has. Returns how many. */
size_t tlb_forms(struct tlb_form forms[TLB_MAX_FORMS]);

struct tlb_request {
    vaddr_t address; /* of a smallest page */
    uint64_t pages;  /* of a range: from 1 to 32, times 2, 64, 2048 or 65536 */
    unsigned level;  /* of the leaf, for a hint */
    unsigned tag;
};

/*
 * Orders earlier stores to tables before the invalidation, and waits until it is complete. No
 * erratum is worked around, so no other CPU may be using the pages meanwhile.
 */
void tlb_invalidate(const struct tlb_form *form, const struct tlb_request *request);

/* Each of these may have a TLB of its own. */
enum tlb_use {
    TLB_READ,
    TLB_WRITE,
    TLB_FETCH,     /* calls a function of tlb_write_function(), and gives its result */
    TLB_USER_READ, /* a privileged read that is meant for an unprivileged page */
};

/* A probe of one word. *value is what a write stores, and what the other uses give. */
MUST_CHECK enum error tlb_access(enum tlb_use use, vaddr_t address, uint64_t *value,
                                 struct fault *fault);

/* Writes a function of at most 8 bytes that returns the value. mmu_publish_code() must follow. */
void tlb_write_function(void *place, uint16_t value);
