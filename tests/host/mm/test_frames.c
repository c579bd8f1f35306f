#include "mm/frames.h"

#include "tests/host/expect.h"

#define FRAMES 200 /* ends in the middle of a word of the bitmap */
#define ALIGNMENT (16 * FRAME_BYTES)

static _Alignas(ALIGNMENT) char memory[(FRAMES + 2) * FRAME_BYTES];

/* The arena starts one frame into the memory, so that it is not aligned to anything larger. */
static char *frame(size_t index)
{
    return memory + (1 + index) * FRAME_BYTES;
}

static void start_arena(void)
{
    memset(memory, 0xff, sizeof(memory));
    frames_init((struct phys_range){identity_paddr(frame(0)), FRAMES * FRAME_BYTES});
}

CASE(every_frame_but_the_bitmaps_is_given_out_once)
{
    start_arena();
    assert_int_equal(frames_free_bytes(), (FRAMES - 1) * FRAME_BYTES);
    for (size_t i = 1; i < FRAMES; i++)
        assert_ptr_equal(frames_alloc(1, 1), frame(i));
    assert_null(frames_alloc(1, 1));
    assert_int_equal(frames_free_bytes(), 0);
}

CASE(alignment_is_of_the_address_and_what_it_skips_stays_free)
{
    start_arena();
    assert_ptr_equal(frames_alloc(FRAME_BYTES + 1, ALIGNMENT), memory + ALIGNMENT);
    assert_int_equal(frames_free_bytes(), (FRAMES - 3) * FRAME_BYTES);
    assert_ptr_equal(frames_alloc(FRAME_BYTES, 0), frame(1));
}

CASE(impossible_requests_get_null)
{
    start_arena();
    assert_null(frames_alloc(0, 1));
    assert_null(frames_alloc(FRAMES * FRAME_BYTES, 1));
    assert_null(frames_alloc(UINT64_MAX, 1));
    assert_null(frames_alloc(1, BIT(63)));
    assert_ptr_equal(frames_alloc((FRAMES - 1) * FRAME_BYTES, 1), frame(1));
}

CASE(a_bad_free_frees_nothing)
{
    start_arena();
    assert_ptr_equal(frames_alloc(2 * FRAME_BYTES, 1), frame(1));
    assert_int_equal(frames_free(frame(1), 3 * FRAME_BYTES), ERR_INVALID);
    assert_int_equal(frames_free(frame(1), UINT64_MAX), ERR_INVALID);
    assert_int_equal(frames_free(frame(1) + 8, FRAME_BYTES), ERR_INVALID);
    assert_int_equal(frames_free(frame(0), FRAME_BYTES), ERR_INVALID);
    assert_int_equal(frames_free(memory, FRAME_BYTES), ERR_INVALID);
    assert_int_equal(frames_free(frame(FRAMES), FRAME_BYTES), ERR_INVALID);
    assert_int_equal(frames_free(frame(1), 2 * FRAME_BYTES), OK);
    assert_int_equal(frames_free(frame(1), FRAME_BYTES), ERR_INVALID);
    assert_int_equal(frames_free_bytes(), (FRAMES - 1) * FRAME_BYTES);
}

CASE(an_arena_without_room_gives_nothing)
{
    for (uint64_t bytes = 0; bytes <= FRAME_BYTES; bytes += FRAME_BYTES / 2) {
        frames_init((struct phys_range){identity_paddr(memory), bytes});
        assert_int_equal(frames_free_bytes(), 0);
        assert_null(frames_alloc(1, 1));
    }
}

static char *first_fit(const bool used[FRAMES], size_t count, uint64_t alignment)
{
    for (size_t i = 1; i + count <= FRAMES; i++) {
        if (is_aligned((uintptr_t)frame(i), alignment) && !memchr(&used[i], true, count))
            return frame(i);
    }
    return NULL;
}

CASE(random_use_agrees_with_a_first_fit_search)
{
    bool used[FRAMES] = {0};
    uint64_t seed = 1;

    start_arena();
    for (unsigned step = 0; step < 20000; step++) {
        size_t count = 1 + expect_random(&seed) % (step % 8 ? 4 : 70);
        size_t index = 1 + expect_random(&seed) % (FRAMES - count);
        uint64_t alignment = FRAME_BYTES << expect_random(&seed) % 5;

        if (step % 3) {
            bool allocated = !memchr(&used[index], false, count);

            assert_int_equal(frames_free(frame(index), count * FRAME_BYTES) == OK, allocated);
            memset(&used[index], false, allocated ? count : 0);
            continue;
        }
        char *expected = first_fit(used, count, alignment);
        assert_ptr_equal(frames_alloc(count * FRAME_BYTES, alignment), expected);
        if (expected)
            memset(&used[(expected - frame(0)) / FRAME_BYTES], true, count);
    }
}
