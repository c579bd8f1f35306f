#include "arch/lib/sort.h"

#include <stdlib.h>

#include "tests/host/expect.h"

#define MOST 4096

static uint64_t comparisons;

static int compare(const void *left, const void *right)
{
    comparisons++;
    return memcmp(left, right, 3);
}

/* The last is two falling halves around a median, for which a partition moves nothing. */
static uint64_t key(unsigned shape, size_t index, size_t count, uint64_t *seed)
{
    const uint64_t keys[] = {expect_random(seed), expect_random(seed) % 3, index, count - index,
                             index == count / 2  ? count
                             : index < count / 2 ? count / 2 - index
                                                 : 3 * count - index};

    return keys[shape];
}

CASE(any_order_is_sorted_as_qsort_does_within_n_log_n_comparisons)
{
    static uint8_t ours[MOST][3], theirs[MOST][3];
    uint64_t seed = 1;

    for (size_t count = 0; count <= MOST; count = count < 16 ? count + 1 : 4 * count) {
        for (unsigned shape = 0; shape < 5; shape++) {
            for (size_t i = 0; i < count; i++) {
                uint64_t value = key(shape, i, count, &seed);

                memcpy(ours[i], (uint8_t[]){value >> 16, value >> 8, value}, 3);
            }
            memcpy(theirs, ours, sizeof(ours));
            qsort(theirs, count, 3, compare);
            comparisons = 0;
            sort(ours, count, 3, compare);
            assert_memory_equal(ours, theirs, sizeof(ours));
            assert_in_range(comparisons, 0, 2 * count * (bits_to_hold(count) + 1));
        }
    }
}
