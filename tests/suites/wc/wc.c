/* Whether what is written to a granted BAR arrives: whole, in its place, and in order. */
#include "drivers/wc/narrow.h"
#include "tests/suites/pages.h"
#include "tests/suites/wc/trial.h"

/* Reading a window back costs about a microsecond a word. */
#define MAX_WINDOW_BYTES (16 * MIB)
#define SMALL_WINDOW_BYTES (4 * KIB)
#define WIDTH_BYTES KIB

static void admit_ignorance(void *argument)
{
    (void)argument;
    test_answer("combining", "unknown",
                "reading back proves the data, but only a device can tell how it "
                "arrived");
}

static void write_blocks(const struct wc_trial *trial, const char *name, store_function *store)
{
    if (trial->window.is_write_only)
        window_fill(&trial->window, store, trial->key, WINDOW_ASCENDING);
    else
        wc_check(trial, name, mismatch_write_and_find(&trial->window, store, trial->key));
}

static void check_blocks(struct wc_trial *trial)
{
    log_note("writing the blocks with %s", trial->sequence->name);
    write_blocks(trial, trial->sequence->name, trial->sequence->store);
}

TEST(wc_blocks, "wc.blocks", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open_for_writes(MAX_WINDOW_BYTES);

    test_defer(admit_ignorance, NULL);
    trial->explains = true;
    wc_require_response(trial, PAGE_WC);
    log_lookup(trial->window.start);
    wc_check_type(trial);
    if (test_options()->wc_sequences) {
        wc_step_through_sequences(trial, check_blocks);
    } else {
        test_detail("the block copy for drivers is %s", store_block_sequence()->name);
        write_blocks(trial, store_block_sequence()->name, store_block);
    }
    if (trial->window.is_write_only)
        test_skip("the pattern was written, but the grant is write-only: check it at the device");
}

struct intact {
    struct message uncached;
    struct message combining;
};

static void check_integrity(struct wc_trial *trial)
{
    const struct store_sequence *sequence = trial->sequence;
    struct intact *intact = trial->context;

    if (wc_check(trial, sequence->name,
                 mismatch_write_and_find(&trial->window, sequence->store, trial->key)))
        message_add(trial->type == PAGE_WC ? &intact->combining : &intact->uncached, " %s",
                    sequence->name);
}

TEST(wc_integrity, "wc.integrity", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open(WC_WINDOW_BYTES);
    struct intact *intact = test_alloc(sizeof(*intact), test_page_bytes());

    trial->explains = true;
    trial->context = intact;
    wc_each_sequence(trial, check_integrity);
    test_detail("intact through the uncached mapping:%s", intact->uncached.text);
    test_detail("intact through the combining mapping:%s", intact->combining.text);
}

static void check_order(struct wc_trial *trial)
{
    wc_check_order(trial, order_overwrite(&trial->window, trial->sequence->store, trial->key));
}

TEST(wc_ordering, "wc.ordering", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open(SMALL_WINDOW_BYTES);

    wc_each_sequence(trial, check_order);
    wc_close(trial);
}

static void check_gaps(struct wc_trial *trial)
{
    wc_check(trial, "with gaps", narrow_check_gaps(&trial->window, trial->key));
}

TEST(wc_partial, "wc.partial", TEST_PER_GRANT)
{
    test_grant();
    if (!test_options()->wc_partial)
        test_skip("writes with gaps can land outside the grant, so they need --wc-partial");

    struct wc_trial *trial = wc_open(WC_WINDOW_BYTES);
    wc_require_response(trial, PAGE_DEVICE);
    wc_each_mapping(trial, check_gaps);
    wc_close(trial);
}

static void check_widths(struct wc_trial *trial)
{
    struct window part = window_part(&trial->window, 0, WIDTH_BYTES);

    for (unsigned width = 1; width <= sizeof(uint64_t); width *= 2) {
        for (part.read_bytes = 1; part.read_bytes <= sizeof(uint64_t); part.read_bytes *= 2) {
            struct mismatch mismatch =
                mismatch_write_and_find(&part, narrow_store(width), trial->key);
            struct message detail = {0};

            message_add(&detail, "%u-byte writes, %u-byte reads", width, part.read_bytes);
            if (!wc_check(trial, detail.text, mismatch) && mismatch.kind == MISMATCH_REJECTED)
                break;
        }
    }
}

/* Skips wc_require_response(), because this test is meant for paths that lose 8-byte stores. */
TEST(wc_widths, "wc.widths", TEST_PER_GRANT)
{
    struct wc_trial *trial = wc_open(WIDTH_BYTES);

    wc_each_mapping(trial, check_widths);
    wc_close(trial);
}
