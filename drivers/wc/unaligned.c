#include "drivers/wc/unaligned.h"

#include <inttypes.h>
#include <string.h>

#include "arch/lib/random.h"

#define MIDDLE (UNALIGNED_AREA_BYTES / 2)
#define LONGEST_BYTES 1031

struct area {
    struct window window;
    const struct unaligned_form *form;
    struct random random;
    uint64_t copy[UNALIGNED_AREA_BYTES / sizeof(uint64_t)];
    struct message fault;
};

struct access {
    size_t start, bytes;
    size_t overlap_shift; /* a second write starts that much later; 0 for none */
};

static void write_once(struct area *area, size_t start, size_t bytes)
{
    uint8_t data[LONGEST_BYTES] = {0}, *copy = (uint8_t *)area->copy + start;

    for (size_t i = 0; i < min_u64(bytes, sizeof(data)); i++)
        data[i] = (uint8_t)random_next(&area->random);
    if (area->form->effect == UNALIGNED_COPIES)
        memcpy(copy, data, bytes);
    else
        memset(copy, area->form->effect == UNALIGNED_FILLS ? data[0] : 0, bytes);
    area->form->write(vaddr_add(area->window.start, start), data, bytes);
    window_count(&area->window, STATS_WRITE, 1, bytes);
}

/* Gives the offset of the first byte that differs from the copy, or else `end`. */
static size_t first_wrong(const struct area *area, const void *data, size_t start, size_t end)
{
    size_t at = start;

    while (at < end && ((const uint8_t *)data)[at - start] == ((const uint8_t *)area->copy)[at])
        at++;
    return at;
}

static bool complain(struct area *area, const char *what, struct access access, size_t at,
                     uint8_t actual)
{
    uint64_t base = area->window.bar_offset;

    message_add(&area->fault, "%s", what);
    if (access.bytes)
        message_add(&area->fault, ", of %zu bytes at offset 0x%" PRIx64, access.bytes,
                    base + access.start);
    message_add(&area->fault, "; offset 0x%" PRIx64 ": expected 0x%02x, actual 0x%02x", base + at,
                ((const uint8_t *)area->copy)[at], actual);
    return false;
}

static bool check_blocks(struct area *area, size_t start, size_t end, struct access access)
{
    for (size_t block = start; block < end; block += STORE_BLOCK_BYTES) {
        uint64_t words[STORE_BLOCK_WORDS];

        window_read_block(&area->window, block, words);

        size_t at = first_wrong(area, words, block, block + STORE_BLOCK_BYTES);
        if (at == block + STORE_BLOCK_BYTES)
            continue;
        return complain(area,
                        at - access.start >= access.bytes + access.overlap_shift
                            ? "a byte changed outside the write"
                        : access.overlap_shift ? "wrong data after two overlapping writes"
                                               : "wrong data after a write",
                        access, at, ((uint8_t *)words)[at - block]);
    }
    return true;
}

static bool check_read(struct area *area, struct access access)
{
    uint8_t data[LONGEST_BYTES];

    area->form->read(data, vaddr_add(area->window.start, access.start), access.bytes);
    window_count(&area->window, STATS_READ, 1, access.bytes);

    size_t at = first_wrong(area, data, access.start, access.start + access.bytes);
    return at == access.start + access.bytes ||
           complain(area, "wrong data in a read", access, at, data[at - access.start]);
}

static bool try_access(struct area *area, struct access access)
{
    size_t end = access.start + access.overlap_shift + access.bytes;

    /* Orders earlier reads, which write combining leaves loose, before these writes. */
    load_fence();
    write_once(area, access.start, access.bytes);
    if (access.overlap_shift)
        write_once(area, access.start + access.overlap_shift, access.bytes);
    /* Orders the writes before the reads that check them. */
    store_fence();
    return check_blocks(area, align_down(access.start - 1, STORE_BLOCK_BYTES),
                        min_u64(end + 1, UNALIGNED_AREA_BYTES), access) &&
           (!area->form->read || check_read(area, access));
}

/* At each offset in a line, and so across its end and across the middle. */
static bool try_fixed_size(struct area *area, size_t bytes)
{
    for (size_t start = MIDDLE - STORE_BLOCK_BYTES - bytes; start <= MIDDLE; start++) {
        if (!try_access(area, (struct access){start, bytes, 0}) ||
            !try_access(area, (struct access){start, bytes, 1 + start % (bytes - 1)}))
            return false;
    }
    return true;
}

/* Around the lengths at which libraries and microcode change their method. */
static bool try_lengths(struct area *area)
{
    static const size_t lengths[] = {1,  2,  3,  5,  7,   9,   15,  17,           31,
                                     33, 63, 64, 65, 127, 256, 515, LONGEST_BYTES};
    static const size_t leads[] = {0, 1, 3, 8, 33, 64};

    for (size_t i = 0; i < COUNT_OF(lengths) * COUNT_OF(leads); i++) {
        size_t start = MIDDLE - leads[i % COUNT_OF(leads)];

        if (!try_access(area, (struct access){start, lengths[i / COUNT_OF(leads)], 0}))
            return false;
    }
    return true;
}

static bool try_form(struct area *area)
{
    const struct unaligned_form *form = area->form;

    if (form->effect == UNALIGNED_ZEROES)
        return try_access(area, (struct access){MIDDLE, form->bytes, 0});
    return form->bytes ? try_fixed_size(area, form->bytes) : try_lengths(area);
}

struct message unaligned_check(const struct window *window, const struct unaligned_form *form,
                               uint64_t key)
{
    struct area area = {
        .window = window_part(window, window->range.bytes / 2 - MIDDLE, UNALIGNED_AREA_BYTES),
        .form = form,
        .random = {key},
    };

    window_draw(&area.window, key, 0, area.copy, sizeof(area.copy));
    window_fill(&area.window, store_plain->store, key, WINDOW_ASCENDING);
    if (try_form(&area))
        check_blocks(&area, 0, UNALIGNED_AREA_BYTES, (struct access){0});
    return area.fault;
}
