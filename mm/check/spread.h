/* Frames from all over RAM, so that tests can vary each bit of a physical address that RAM has. */
#pragma once

#include "arch/cpu.h"

#define SPREAD_FRAME_BYTES CPU_GRANULE_BYTES
#define SPREAD_MAX_FRAMES 96

/*
 * The lowest and the highest frame that could be had, each with the frames that differ from it in
 * one bit. Where such a frame cannot be had, any other with that bit flipped stands in.
 */
struct spread {
    paddr_t frames[SPREAD_MAX_FRAMES];
    size_t count;
};

/* Takes the frame for good, or returns false if it is in use. */
typedef bool spread_claimer(paddr_t frame);

/* The ranges are sorted. The first MiB is left alone, as firmware needs it to start CPUs. */
void spread_claim(struct spread *spread, const struct phys_range *ranges, size_t range_count,
                  spread_claimer *claim);

/* The address bits that are set in one frame and clear in another. */
uint64_t spread_varied_bits(const struct spread *spread);
