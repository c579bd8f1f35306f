/* The blob format under damage. test_inspect_dtb.py checks meanings, on trees that dtc makes. */
#include <stdlib.h>
#include <string.h>

#include "drivers/platform/fdt.h"
#include "drivers/platform/fdt_tree.h"
#include "tests/host/parser_support.h"

#define BEGIN_NODE 1
#define END_NODE 2
#define PROPERTY 3
#define NOP 4
#define END 9

/* The structure block comes last, so that a cut or an overrun there leaves the allocation. */
#define STRINGS_START 56
#define STRUCTURE_START 512

#define STRIDE 0x40000
#define RELEASE 0xffd8

static struct {
    uint8_t data[2048];
    size_t bytes;
    size_t strings_bytes;
} blob;

static void put_be32(uint8_t *place, size_t value)
{
    put_le(place, 4, __builtin_bswap32((uint32_t)value));
}

static void emit(size_t word)
{
    put_be32(blob.data + blob.bytes, word);
    blob.bytes += 4;
}

static void emit_text(const char *text)
{
    memcpy(blob.data + blob.bytes, text, strlen(text));
    blob.bytes += align_up(strlen(text) + 1, 4);
}

static void begin(const char *name)
{
    emit(BEGIN_NODE);
    emit_text(name);
}

static void start_property(const char *name, size_t bytes)
{
    emit(PROPERTY);
    emit(bytes);
    emit(blob.strings_bytes);
    memcpy(blob.data + STRINGS_START + blob.strings_bytes, name, strlen(name));
    blob.strings_bytes += strlen(name) + 1;
    assert_true(STRINGS_START + blob.strings_bytes <= STRUCTURE_START);
}

static void text(const char *name, const char *value)
{
    start_property(name, strlen(value) + 1);
    emit_text(value);
}

static void cells(const char *name, const uint32_t *values, size_t bytes)
{
    start_property(name, bytes);
    for (size_t i = 0; i < bytes / 4; i++)
        emit(values[i]);
}

#define CELLS(name, ...) cells(name, (uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}))

static void start_blob(void)
{
    memset(&blob, 0, sizeof(blob));
    blob.bytes = STRUCTURE_START;
}

static void state_size(uint8_t *data, size_t bytes)
{
    put_be32(data + 4, bytes);
    put_be32(data + 36, bytes - STRUCTURE_START);
}

static void finish_blob(void)
{
    emit(END);
    put_be32(blob.data, 0xd00dfeed);
    put_be32(blob.data + 8, STRUCTURE_START);
    put_be32(blob.data + 12, STRINGS_START);
    put_be32(blob.data + 16, 40);
    put_be32(blob.data + 20, 17);
    put_be32(blob.data + 24, 16);
    put_be32(blob.data + 32, blob.strings_bytes);
    state_size(blob.data, blob.bytes);
}

static void add_devices(void)
{
    begin("soc");
    CELLS("#address-cells", 1);
    CELLS("ranges", 0, 1, 0, 0x40000000);
    begin("serial@1000");
    emit(NOP);
    text("compatible", "ns16550a");
    CELLS("reg", 0x1000, 0x100);
    CELLS("reg-shift", 2);
    emit(END_NODE);
    begin("gic");
    text("compatible", "arm,gic-v3");
    CELLS("phandle", 1);
    CELLS("#interrupt-cells", 3);
    CELLS("#redistributor-regions", 1);
    CELLS("redistributor-stride", 0, STRIDE);
    CELLS("reg", 0x10000, 0x10000, 0x20000, 0x20000);
    emit(END_NODE);
    begin("pcie");
    text("compatible", "pci-host-ecam-generic");
    CELLS("reg", 0x10000000, 0x10000000);
    CELLS("bus-range", 1, 4);
    emit(END_NODE);
    emit(END_NODE);
    begin("timer");
    text("compatible", "arm,armv8-timer");
    CELLS("interrupts", 1, 13, 4, 1, 14, 4);
    emit(END_NODE);
}

static void build_board(void)
{
    start_blob();
    emit(NOP);
    begin("");
    CELLS("interrupt-parent", 1);
    begin("aliases");
    text("serial0", "/soc/serial@1000");
    emit(END_NODE);
    begin("chosen");
    text("stdout-path", "serial0:115200n8");
    emit(END_NODE);
    begin("cpus");
    CELLS("#size-cells", 0);
    begin("cpu@100");
    CELLS("reg", 0, 0x100);
    text("enable-method", "spin-table");
    CELLS("cpu-release-addr", 0, RELEASE);
    emit(END_NODE);
    emit(END_NODE);
    begin("reserved-memory");
    begin("secure");
    start_property("no-map", 0);
    CELLS("reg", 0, 0x80000000, 0x1000);
    emit(END_NODE);
    emit(END_NODE);
    add_devices();
    emit(END_NODE);
    finish_blob();
}

static enum error parse(void **state)
{
    platform_free(*state);
    return fdt_parse(*state, blob.data, blob.bytes);
}

static void the_undamaged_board_reaches_every_parser(void **state)
{
    const struct platform *platform = *state;

    build_board();
    assert_int_equal(fdt_total_bytes(blob.data), blob.bytes);
    assert_int_equal(parse(state), OK);
    assert_string_equal(platform->described_by, "device tree");
    assert_int_equal(platform->machine.cpus[0].release_address.value, RELEASE);
    assert_int_equal(platform->machine.gic.redistributor_region_count, 1);
    assert_int_equal(platform->machine.gic.redistributor_stride_bytes, STRIDE);
    assert_int_equal(platform->machine.gic.el1_timer_irq, 30);
    assert_int_equal(platform->console.address, 0x100001000);
    assert_int_equal(platform->ecam_count, 1);
    assert_int_equal(platform->no_map_count, 1);
}

static void change_cell(uint32_t old, uint32_t new)
{
    for (size_t at = STRUCTURE_START; at < blob.bytes; at += 4) {
        if (span_be((struct span){blob.data, blob.bytes}, at, 4) == old)
            put_be32(blob.data + at, new);
    }
}

static void addresses_that_would_fault_are_left_out(void **state)
{
    const struct platform *platform = *state;

    build_board();
    change_cell(STRIDE, STRIDE + 2);
    change_cell(RELEASE, RELEASE + 4);
    assert_int_equal(parse(state), OK);
    assert_int_equal(platform->machine.gic.redistributor_region_count, 0);
    assert_int_equal(notes_with("no usable redistributor-stride"), 1);
    assert_int_equal(platform->machine.cpu_count, 0);
    assert_int_equal(notes_with("no usable cpu-release-addr"), 1);
}

static void bad_headers_are_refused(void **state)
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
        build_board();
        put_be32(blob.data + cases[i].offset, cases[i].value);
        assert_int_equal(parse(state), cases[i].error);
    }
    state_size(blob.data, FDT_MAX_BYTES + 1);
    assert_int_equal(fdt_parse(*state, blob.data, SIZE_MAX), ERR_TOO_LARGE);
}

/* '(' begins a node, ')' ends one, 'p' is a property and '?' is no token at all. */
static enum error parse_shape(void **state, const char *shape)
{
    start_blob();
    for (; *shape; shape++) {
        if (*shape == '(')
            begin("");
        else if (*shape == 'p')
            start_property("p", 0);
        else
            emit(*shape == ')' ? END_NODE : 7);
    }
    finish_blob();
    return parse(state);
}

static void bad_nesting_is_refused(void **state)
{
    static const char *const shapes[] = {"", "(", ")", "())", "()()", "p()", "()p", "(?)"};

    assert_int_equal(parse_shape(state, "(p(p)())"), OK);
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        assert_int_equal(parse_shape(state, shapes[i]), ERR_MALFORMED);
    for (size_t depth = FDT_MAX_DEPTH; depth <= FDT_MAX_DEPTH + 1; depth++) {
        char shape[2 * FDT_MAX_DEPTH + 3] = "";

        memset(shape, '(', depth);
        memset(shape + depth, ')', depth);
        assert_int_equal(parse_shape(state, shape), depth > FDT_MAX_DEPTH ? ERR_TOO_LARGE : OK);
    }
}

static void check_damaged(const uint8_t *input, size_t bytes)
{
    struct platform platform = {0};

    assert_int_not_equal(fdt_parse(&platform, input, bytes), ERR_NO_MEMORY);
    assert_snapshot_is_sound(&platform);
    platform_free(&platform);
}

/* First with the old sizes, and then with sizes that admit to the cut. */
static void check_cut(const uint8_t *input, size_t bytes)
{
    assert_int_equal(fdt_parse(&(struct platform){0}, input, bytes), ERR_MALFORMED);
    if (bytes < STRUCTURE_START)
        return;

    uint8_t *honest = memcpy(malloc(bytes), input, bytes);
    state_size(honest, bytes);
    assert_int_equal(fdt_parse(&(struct platform){0}, honest, bytes), ERR_MALFORMED);
    free(honest);
}

static void damaged_blobs_give_a_sound_snapshot(void **state)
{
    (void)state;
    build_board();
    for_each_truncation(blob.data, blob.bytes, check_cut);
    for_seeded_mutations(blob.data, blob.bytes, check_damaged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PARSER_TEST(the_undamaged_board_reaches_every_parser),
        PARSER_TEST(addresses_that_would_fault_are_left_out),
        PARSER_TEST(bad_headers_are_refused),
        PARSER_TEST(bad_nesting_is_refused),
        PARSER_TEST(damaged_blobs_give_a_sound_snapshot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
