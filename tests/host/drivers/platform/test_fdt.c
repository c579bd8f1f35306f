/* Malformed blobs. test_inspect_dtb.py checks meanings, on trees that dtc makes. */
#include <stdlib.h>
#include <string.h>

#include "tests/host/drivers/platform/fdt_blob.h"
#include "tests/host/drivers/platform/parser_support.h"

static enum error parse(void **state)
{
    platform_free(*state);
    return dt_parse(*state, blob.data, blob.bytes);
}

CASE(the_root_gives_the_serial_number)
{
    blob_start();
    blob_begin("");
    blob_text("serial-number", "10000000a3b1");
    blob_end();
    blob_finish();
    assert_int_equal(parse(state), OK);
    assert_string_equal(((struct platform *)*state)->identity.serial, "10000000a3b1");
}

CASE(the_undamaged_board_reaches_every_parser)
{
    const struct platform *platform = *state;

    blob_build_board();
    assert_int_equal(dt_total_bytes(blob.data), blob.bytes);
    assert_int_equal(parse(state), OK);
    assert_string_equal(platform->described_by, "device tree");
    assert_int_equal(platform->machine.cpus[0].release_address.value, BLOB_RELEASE);
    assert_int_equal(platform->machine.gic.redistributor_region_count, 1);
    assert_int_equal(platform->machine.gic.redistributor_stride_bytes, BLOB_STRIDE);
    assert_int_equal(platform->machine.gic.el1_timer_irq, 30);
    assert_int_equal(platform->console.address, 0x100001000);
    assert_int_equal(platform->ecam_count, 1);
    assert_int_equal(platform->no_map_count, 1);
}

static void change_cell(uint32_t old, uint32_t new)
{
    for (size_t at = BLOB_STRUCTURE_START; at < blob.bytes; at += 4) {
        if (span_be((struct span){blob.data, blob.bytes}, at, 4) == old)
            fdt32_st(blob.data + at, new);
    }
}

CASE(addresses_that_would_fault_are_left_out)
{
    const struct platform *platform = *state;

    blob_build_board();
    change_cell(BLOB_STRIDE, BLOB_STRIDE + 2);
    change_cell(BLOB_RELEASE, BLOB_RELEASE + 4);
    assert_int_equal(parse(state), OK);
    assert_int_equal(platform->machine.gic.redistributor_region_count, 0);
    assert_int_equal(notes_with("no usable redistributor-stride"), 1);
    assert_int_equal(platform->machine.cpu_count, 0);
    assert_int_equal(notes_with("no usable cpu-release-addr"), 1);
}

CASE(bad_headers_are_refused)
{
    static const struct {
        size_t offset;
        uint32_t value;
        enum error error;
    } cases[] = {
        {0, 0xedfe0dd0, ERR_MALFORMED}, {4, 39, ERR_MALFORMED},
        {8, UINT32_MAX, ERR_MALFORMED}, {12, UINT32_MAX, ERR_MALFORMED},
        {20, 16, ERR_UNSUPPORTED},      {24, 18, ERR_UNSUPPORTED},
        {32, 1, ERR_MALFORMED},         {36, UINT32_MAX, ERR_MALFORMED},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        blob_build_board();
        fdt32_st(blob.data + cases[i].offset, cases[i].value);
        assert_int_equal(parse(state), cases[i].error);
    }
    blob_state_size(blob.data, DT_MAX_BYTES + 1);
    assert_int_equal(dt_parse(*state, blob.data, SIZE_MAX), ERR_TOO_LARGE);
}

/* '(' begins a node, ')' ends one, 'p' is a property and '?' is no token at all. */
static enum error parse_shape(void **state, const char *shape)
{
    blob_start();
    for (; *shape; shape++) {
        if (*shape == '(')
            blob_begin("");
        else if (*shape == 'p')
            blob_cells("p", NULL, 0);
        else if (*shape == ')')
            blob_end();
        else
            blob_nop();
    }
    blob_finish();
    change_cell(FDT_NOP, 7);
    return parse(state);
}

CASE(bad_nesting_is_refused)
{
    static const char *const shapes[] = {"", "(", ")", "())", "()()", "p()", "()p", "(?)"};

    assert_int_equal(parse_shape(state, "(p(p)())"), OK);
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        assert_int_equal(parse_shape(state, shapes[i]), ERR_MALFORMED);
    for (size_t depth = DT_MAX_DEPTH; depth <= DT_MAX_DEPTH + 1; depth++) {
        char shape[2 * DT_MAX_DEPTH + 3] = "";

        memset(shape, '(', depth);
        memset(shape + depth, ')', depth);
        assert_int_equal(parse_shape(state, shape), depth > DT_MAX_DEPTH ? ERR_TOO_LARGE : OK);
    }
}

/* The root's only property follows its token and its empty name. */
static struct fdt_property *build_one_property(const char *name)
{
    blob_start();
    blob_begin("");
    blob_cells(name, NULL, 0);
    blob_end();
    blob_finish();
    return (struct fdt_property *)(blob.data + BLOB_STRUCTURE_START + 2 * FDT_TAGSIZE);
}

/* libfdt by itself takes some of these for a step back, or for no step at all. */
CASE(a_property_length_that_wraps_is_refused)
{
    for (uint32_t below = 1; below <= 32; below++) {
        build_one_property("p")->len = cpu_to_fdt32(-below);
        assert_int_equal(parse(state), ERR_MALFORMED);
        build_one_property("p")->len = cpu_to_fdt32(BIT(31) - below);
        assert_int_equal(parse(state), ERR_MALFORMED);
    }
}

CASE(a_property_name_has_a_greatest_length)
{
    char name[DT_MAX_NAME_BYTES + 2] = "";

    memset(name, 'n', DT_MAX_NAME_BYTES + 1);
    build_one_property(name + 1);
    assert_int_equal(parse(state), OK);
    build_one_property(name);
    assert_int_equal(parse(state), ERR_TOO_LARGE);
}

CASE(a_misaligned_structure_block_is_refused)
{
    build_one_property("p");
    memmove(blob.data + BLOB_STRUCTURE_START - 1, blob.data + BLOB_STRUCTURE_START,
            fdt_size_dt_struct(blob.data));
    fdt_set_off_dt_struct(blob.data, BLOB_STRUCTURE_START - 1);
    assert_int_equal(parse(state), ERR_MALFORMED);
}

static void check_damaged(const uint8_t *input, size_t bytes)
{
    struct platform platform = {0};

    assert_int_not_equal(dt_parse(&platform, input, bytes), ERR_NO_MEMORY);
    assert_snapshot_is_sound(&platform);
    platform_free(&platform);
}

/* First with the old sizes, and then with sizes that admit to the cut. */
static void check_cut(const uint8_t *input, size_t bytes)
{
    assert_int_equal(dt_parse(&(struct platform){0}, input, bytes), ERR_MALFORMED);
    if (bytes < BLOB_STRUCTURE_START)
        return;

    uint8_t *honest = memcpy(malloc(bytes), input, bytes);
    blob_state_size(honest, bytes);
    assert_int_equal(dt_parse(&(struct platform){0}, honest, bytes), ERR_MALFORMED);
    free(honest);
}

CASE(damaged_blobs_give_a_sound_snapshot)
{
    blob_build_board();
    for_each_truncation(blob.data, blob.bytes, check_cut);
    for_seeded_mutations(blob.data, blob.bytes, check_damaged);
}

FIXTURE(.setup = parser_setup, .teardown = parser_teardown);
