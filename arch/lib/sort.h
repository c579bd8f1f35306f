/* For lists whose length and order firmware decides. */
#pragma once

#include "arch/lib/base.h"

/* As qsort(), but n log n for any input: newlib's falls back on an insertion sort. */
void sort(void *items, size_t count, size_t item_bytes, int (*compare)(const void *, const void *));

/* For sort(): uint64_t values, in ascending order. */
int sort_compare_u64(const void *left, const void *right);
