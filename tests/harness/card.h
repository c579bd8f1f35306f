/* All that a test of your own card includes. docs/internals/writing-tests.md has a walk-through. */
#pragma once

#include "arch/io.h"
#include "arch/lib/poll.h"
#include "tests/harness/test.h"

/*
 * Declares a test that runs for each --bar of that BAR of a device with that ID. It is given no
 * other grant. The body follows.
 */
#define CARD_TEST(function, name, vendor_id, device_id, bar) \
    TEST(function, name, TEST_PER_CARD, .card = {vendor_id, device_id, bar})

/*
 * Maps a window of the test's BAR until the test ends, and returns the address of `offset`, which
 * counts from the start of the BAR. The type is PAGE_DEVICE or PAGE_WC; map each page with only
 * one. It skips the test unless the window's pages are granted for reading and writing, and in a
 * dry run. For the boot CPU.
 */
vaddr_t test_map_window(uint64_t offset, uint64_t bytes, enum page_type type);
