/* Takes the times that effect.h and trapped.h judge. */
#pragma once

#include "drivers/wc/effect.h"
#include "drivers/wc/window.h"

#define EFFECT_LONG_BYTES (32 * KIB)
#define EFFECT_CHAIN_BYTES (256 * KIB)

/* Cached memory, for the controls. */
struct effect_scratch {
    _Alignas(STORE_BLOCK_BYTES) uint64_t image[EFFECT_LONG_BYTES / sizeof(uint64_t)];
    uint64_t copy[EFFECT_LONG_BYTES / sizeof(uint64_t)];
    uint64_t chain[EFFECT_CHAIN_BYTES / sizeof(uint64_t)];
};

/* Waits until earlier writes have reached the device. */
void effect_drain(const struct window *window);

/* The ns that whole blocks take to leave the CPU. The caller counts them. */
uint64_t effect_time_stores(store_function *store, vaddr_t destination, const void *source,
                            uint64_t bytes);

/*
 * Times one round of a series, in both kinds of burst. The window has at most EFFECT_LONG_BYTES and
 * the series' memory type, and gets scratch->image.
 */
void effect_time_series(struct effect_times *times, unsigned round, enum effect_series series,
                        const struct window *window, struct effect_scratch *scratch);

/* Times every round of the loads that show whether the CPU has caches. */
void effect_time_caches(struct effect_times *times, struct effect_scratch *scratch);
