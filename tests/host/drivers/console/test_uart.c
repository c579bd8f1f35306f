#include "drivers/console/uart.h"

#include <limits.h>

#include "arch/io.h"
#include "drivers/console/keys.h"
#include "tests/host/expect.h"

/* One UART, which takes a few polls for each byte. All other ports are empty. */
static struct {
    struct uart_spec spec;
    unsigned polls_per_byte;
    unsigned polls_until_room;
    unsigned polls_until_idle;
    uint8_t line_control;
    uint8_t scratch;
    bool lacks_scratch;
    struct message wire;
    char received;
    unsigned errors; /* the receiver's, as in LSR or DR, which a read of that register clears */
    unsigned accesses;
} model;

static struct uart uart;

/* The register's offset on a PL011, or its index on a 16550. */
static uint64_t decode(bool port, uint64_t address, unsigned bytes)
{
    uint64_t offset = address - model.spec.address;

    /* Each access takes 10 ms, so a wait that has a deadline ends long before this limit. */
    host_clock_skew_ns += 10000000;
    assert_true(++model.accesses < 10000);
    assert_int_equal(port, model.spec.port_io);
    assert_int_equal(bytes, model.spec.access_bytes);
    if (model.spec.kind == UART_PL011)
        return offset;
    assert_int_equal(offset % model.spec.stride_bytes, 0);
    return offset / model.spec.stride_bytes;
}

static uint64_t take_errors(void)
{
    unsigned errors = model.errors;

    model.errors = 0;
    return errors;
}

static uint64_t model_read(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    uint64_t reg = decode(port, address, bytes);
    bool room = model.polls_until_room == 0;
    bool idle = model.polls_until_idle == 0;

    (void)io;
    if (port && reg >= 8)
        return 0xff;
    if (model.spec.kind == UART_16550 && (reg == 3 || reg == 7))
        return reg == 3 ? model.line_control : model.scratch;
    if (reg == 0) {
        uint64_t data = (uint8_t)model.received;

        model.received = 0;
        return model.spec.kind == UART_PL011 ? data | take_errors() : data;
    }
    model.polls_until_room -= !room;
    model.polls_until_idle -= !idle;
    if (model.spec.kind == UART_PL011) {
        assert_int_equal(reg, 0x18);
        return (room ? 0 : 0x20) | (idle ? 0 : 0x08) | (model.received ? 0 : 0x10);
    }
    assert_int_equal(reg, 5);
    return (room ? 0x20 : 0) | (idle ? 0x40 : 0) | (model.received != 0) | take_errors();
}

/* Only data and scratch may be written: anything else is a line setting, or not this UART. */
static void model_write(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                        uint64_t value)
{
    uint64_t reg = decode(port, address, bytes);

    (void)io;
    if (port && reg == 7) {
        model.scratch = model.lacks_scratch ? 0 : (uint8_t)value;
        return;
    }
    assert_int_equal(reg, 0);
    assert_false(model.line_control & 0x80);
    assert_int_equal(model.polls_until_room, 0);
    message_add(&model.wire, "%c", (char)value);
    model.polls_until_room = model.polls_per_byte;
    model.polls_until_idle = 2 * model.polls_per_byte;
}

static void install(const char *text)
{
    static struct host_io io = {.read = model_read, .write = model_write};

    memset(&model, 0, sizeof(model));
    model.polls_per_byte = 3;
    model.line_control = 0x03;
    host_io = &io;
    assert_int_equal(uart_parse(text, &model.spec), OK);
    assert_int_equal(uart_open(&uart, &model.spec), OK);
    assert_int_equal(model.accesses, 0);
}

static const char *const layouts[][2] = {
    {"io:0x2f8", "16550 at port 0x2f8, from --console"},
    {"mmio:0xfedc9001", "16550 at 0xfedc9001 (stride 1, width 1)"},
    {"mmio:0xfedc9000,width=2", "(stride 2, width 2)"},
    {"mmio:0xfedc9000,stride=4", "(stride 4, width 4)"},
    {"mmio:0xfedc9000,width=1,stride=4", "(stride 4, width 1)"},
    {"mmio:0xfedc9000,stride=16", "(stride 16, width 4)"},
    {"mmio:0x100002600000,width=8", "0x100002600000 (stride 8, width 8)"},
    {"pl011:0x9000000", "PL011 at 0x9000000"},
};

CASE(every_layout_sends_crlf_lines_and_drains)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        install(layouts[i][0]);
        struct message description = uart_describe(&model.spec);
        assert_contains(description.text, layouts[i][1]);

        assert_int_equal(uart.sink.write(&uart.sink, "ok 1\n\n", 6), OK);
        assert_string_equal(model.wire.text, "ok 1\r\n\r\n");
        assert_int_equal(uart_drain(&uart), OK);
        assert_int_equal(model.polls_until_idle, 0);
    }
}

CASE(a_uart_that_is_never_ready_times_out)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        install(layouts[i][0]);
        model.polls_per_byte = INT_MAX;
        assert_int_equal(uart.sink.write(&uart.sink, "ab\n", 3), ERR_TIMEOUT);
        assert_string_equal(model.wire.text, "a");
        assert_int_equal(uart_drain(&uart), ERR_TIMEOUT);
    }
}

CASE(a_reader_that_rests_for_seconds_is_waited_for)
{
    install("io:0x3f8");
    model.polls_per_byte = 500;
    assert_int_equal(uart.sink.write(&uart.sink, "ab\n", 3), OK);
    assert_string_equal(model.wire.text, "ab\r\n");
}

CASE(lost_input_is_told_before_the_next_key_even_if_output_came_between)
{
    static const struct {
        const char *spec;
        unsigned errors;
        int key;
    } cases[] = {{"io:0x2f8", 0x02, '\r'},
                 {"io:0x2f8", 0x08, '\r'},
                 {"pl011:0x9000000", 0x800, '\r'},
                 {"pl011:0x9000000", 0x100, KEY_NONE}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        install(cases[i].spec);
        model.received = 'a';
        assert_int_equal(keys_read_uart(&uart, 0), 'a');
        model.received = '\r';
        model.errors = cases[i].errors;
        assert_int_equal(uart.sink.write(&uart.sink, "a", 1), OK);
        assert_int_equal(keys_read_uart(&uart, 0), KEY_LOST);
        assert_int_equal(keys_read_uart(&uart, 0), cases[i].key);
        assert_int_equal(keys_read_uart(&uart, 0), KEY_NONE);
    }
}

CASE(text_never_reaches_the_divisor)
{
    install("io:0x3f8");
    model.line_control = 0x83;
    assert_int_equal(uart.sink.write(&uart.sink, "a\n", 2), ERR_DEVICE);
}

CASE(a_bad_spec_is_refused_and_changes_nothing)
{
    static const char *const texts[] = {
        "",
        "0x3f8",
        "io:",
        "io:0",
        "io:0xfff9",
        "io:0x3f8,stride=4",
        "mmio:0x1000,",
        "mmio:0x1000,stride=3",
        "mmio:0x1000,stride=0",
        "mmio:0x1000,stride=0x100000004",
        "mmio:0x1000,stride=1,width=4",
        "mmio:0x1000,width=16",
        "mmio:0x1002,width=4",
        "mmio:0xfffffffffffffff8",
        "pl011:0x9000000,width=1",
        "pl011:0x9000001",
        "nonesuch",
    };
    struct uart_spec spec = {.address = 1};

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (uart_parse(texts[i], &spec) == OK || spec.address != 1)
            fail_msg("accepted \"%s\"", texts[i]);
    }
    spec = (struct uart_spec){.kind = UART_16550, .address = 0x1000};
    assert_int_equal(uart_open(&uart, &spec), ERR_RANGE);
}

CASE(only_memory_mapped_uarts_have_registers_to_map)
{
    struct uart_spec none;

    assert_int_equal(uart_parse("none", &none), OK);
    assert_int_equal(uart_open(&uart, &none), ERR_NOT_FOUND);
    assert_int_equal(uart_registers(&none).bytes, 0);
    install("io:0x3f8");
    assert_int_equal(uart_registers(&model.spec).bytes, 0);
    install("pl011:0x9000000");
    assert_int_equal(uart_registers(&model.spec).base.value, 0x9000000);
    assert_int_equal(uart_registers(&model.spec).bytes, 4 * KIB);
}

CASE(the_probe_finds_a_port_and_leaves_it_as_it_was)
{
    struct uart_spec found;

    install("io:0x3e8");
    model.scratch = 0x5a;
    assert_int_equal(uart_probe_legacy(&found), OK);
    assert_int_equal(found.address, 0x3e8);
    assert_int_equal(model.scratch, 0x5a);
    assert_int_equal(uart_open(&uart, &found), OK);

    model.lacks_scratch = true;
    assert_int_equal(uart_probe_legacy(&found), ERR_NOT_FOUND);
}
