/* What the paging tests share: pages of any size, and checks of how an address translates. */
#pragma once

#include "arch/trap.h"
#include "tests/harness/test.h"

/* The live format's next page size above this one that the CPU has, or 0. Start from 0. */
uint64_t next_page_size(uint64_t bytes);

#define FOR_EACH_PAGE_SIZE(bytes) \
    for (uint64_t bytes = next_page_size(0); bytes; bytes = next_page_size(bytes))

/* One page of any size, mapped over RAM. The test owns, and may touch, only one base page of it. */
struct test_page {
    struct mm_mapping mapping;
    volatile uint64_t *owned; /* through the identity map */
    vaddr_t alias;            /* the same word, through the page */
};

/* False, with a note, if this machine has no RAM in one piece for a page of that size. */
bool test_page_map(struct test_page *page, uint64_t bytes, page_attrs attrs);
void test_page_protect(struct test_page *page, page_attrs permissions);

/* The lookup, and the CPU's own translation if it has one, agree with the mapping there. */
bool expect_mapped(const struct mm_mapping *mapping, vaddr_t address);
bool expect_unmapped(vaddr_t address);

/* A real access faults, in this way and at this address. */
bool expect_fault(vaddr_t address, enum fault_access access, enum fault_kind kind);
bool check_fault(enum error error, const struct fault *fault, struct fault expected);

/* The entry that maps the address, or 0. */
uint64_t leaf_at(vaddr_t address);

/* Prints what the lookup says, for a witness outside the image. */
void log_lookup(vaddr_t address);

/* Says that RAM is too small for such pages, with what the test does about that. */
void leave_out_page_size(uint64_t bytes, const char *effect);

/* After test_start_tampering(), the live space invalidates with that function; NULL undoes it. */
typedef enum error test_invalidator(struct mm_backend *backend, vaddr_t start, uint64_t bytes);

void test_start_tampering(void);
void test_use_invalidator(test_invalidator *invalidate);
test_invalidator test_invalidate_nowhere;
