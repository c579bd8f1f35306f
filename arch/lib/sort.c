/* A heapsort, which needs neither memory nor recursion. */
#include "arch/lib/sort.h"

struct heap {
    uint8_t *items;
    size_t item_bytes;
    int (*compare)(const void *, const void *);
};

static uint8_t *item(const struct heap *heap, size_t index)
{
    return heap->items + index * heap->item_bytes;
}

static void exchange(const struct heap *heap, size_t left, size_t right)
{
    uint8_t *a = item(heap, left), *b = item(heap, right);

    for (size_t bytes = heap->item_bytes; bytes; bytes--, a++, b++) {
        uint8_t kept = *a;

        *a = *b;
        *b = kept;
    }
}

static void sink(const struct heap *heap, size_t index, size_t count)
{
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        if (child + 1 < count && heap->compare(item(heap, child), item(heap, child + 1)) < 0)
            child++;
        if (heap->compare(item(heap, index), item(heap, child)) >= 0)
            return;
        exchange(heap, index, child);
    }
}

static bool is_sorted(const struct heap *heap, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (heap->compare(item(heap, i - 1), item(heap, i)) > 0)
            return false;
    }
    return true;
}

void sort(void *items, size_t count, size_t item_bytes, int (*compare)(const void *, const void *))
{
    const struct heap heap = {items, item_bytes, compare};

    if (is_sorted(&heap, count))
        return;
    for (size_t i = count / 2; i-- > 0;)
        sink(&heap, i, count);
    while (--count) {
        exchange(&heap, 0, count);
        sink(&heap, 0, count);
    }
}

int sort_compare_u64(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}
