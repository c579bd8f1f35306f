/*
 * A test of your own card, here QEMU's edu. Build it into the images from Plumb's sources:
 *
 *     make BUILD=build/card EXTRA_TESTS=/path/to/card_test.c images
 *
 * Always choose it with --run, or Plumb's own tests write patterns over the granted registers.
 * docs/internals/writing-tests.md has a walk-through.
 */
#include "tests/harness/card.h"

#define EDU_VENDOR 0x1234
#define EDU_DEVICE 0x11e8
#define EDU_BAR 0

#define EDU_IDENTITY 0x00
#define EDU_INVERTER 0x04 /* reads as the inverse of what was written */
#define EDU_WINDOW_BYTES 0x08

#define EDU_VERSION_1_0 0x010000ed

CARD_TEST(edu_registers, "card.edu", EDU_VENDOR, EDU_DEVICE, EDU_BAR)
{
    vaddr_t registers = test_map_window(0, EDU_WINDOW_BYTES, PAGE_DEVICE);

    /* Another version may have other registers, so nothing is written to it. */
    REQUIRE(CHECK_EQ(mmio_read32(vaddr_add(registers, EDU_IDENTITY)), EDU_VERSION_1_0));

    /* A walking one finds a data line that is stuck, or shorted to another. */
    for (unsigned bit = 0; bit < 32; bit++) {
        uint32_t value = UINT32_C(1) << bit;

        mmio_write32(vaddr_add(registers, EDU_INVERTER), value);
        REQUIRE(CHECK_EQ(mmio_read32(vaddr_add(registers, EDU_INVERTER)), (uint32_t)~value));
    }
}
