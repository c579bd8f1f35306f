/* The patterns against memories with one fault each, which they must find and name. */
#include "arch/clock.h"
#include "drivers/wc/march.h"
#include "drivers/wc/patterns.h"
#include "drivers/wc/unaligned.h"
#include "tests/host/expect.h"

#define START 0x40000000
#define BAR_BYTES (2 * MIB)
#define KEY UINT64_C(0x0123456789abcdef)
#define PAGE (64 * KIB)
#define CELL 0x12348
#define AMPLE_US 1000000000

static uint64_t cells[BAR_BYTES / 8];
static struct window window;
static struct examination exam;

/* Offsets are in the BAR. */
static struct memory {
    uint64_t (*decode)(uint64_t offset);
    uint64_t (*store)(uint64_t offset, uint64_t value); /* gives what the cell takes */
    uint64_t (*load)(uint64_t offset, uint64_t value);
    uint64_t access_ns;
    uint64_t writes, writes_since_read, same_place_run, last_offset, last_value;
} memory;

static uint64_t *cell_at(uint64_t offset)
{
    return &cells[(memory.decode ? memory.decode(offset) : offset) / 8];
}

static uint64_t offset_of(uint64_t address)
{
    assert_true(address - START < window.range.bytes);
    host_clock_skew_ns += memory.access_ns;
    return address - START + window.bar_offset;
}

static uint64_t read_memory(struct host_io *io, bool port, uint64_t address, unsigned bytes)
{
    uint64_t offset = offset_of(address);

    (void)io, (void)port, (void)bytes;
    memory.writes_since_read = 0;
    return memory.load ? memory.load(offset, *cell_at(offset)) : *cell_at(offset);
}

static void write_memory(struct host_io *io, bool port, uint64_t address, unsigned bytes,
                         uint64_t value)
{
    uint64_t offset = offset_of(address);

    (void)io, (void)port, (void)bytes;
    memory.writes++;
    memory.writes_since_read++;
    memory.same_place_run = offset == memory.last_offset ? memory.same_place_run + 1 : 0;
    *cell_at(offset) = memory.store ? memory.store(offset, value) : value;
    memory.last_offset = offset;
    memory.last_value = value;
}

static void ignore_progress(uint64_t done, uint64_t total)
{
    (void)done, (void)total;
}

static void start(struct memory faulty, uint64_t offset, uint64_t bytes)
{
    static struct host_io io = {.read = read_memory, .write = write_memory};

    host_io = &io;
    memory = faulty;
    memset(cells, 0, sizeof(cells));
    assert_int_equal(window_fit(&window,
                                &(struct grant){.offset = offset, .range = {{offset}, bytes}},
                                4 * KIB, bytes),
                     OK);
    window.start = vaddr(START);
    exam = (struct examination){&window, store_block, .key = KEY};
}

static const char *examine(struct memory faulty, uint64_t bytes)
{
    struct march march = {.budget_us = AMPLE_US, .progress = ignore_progress};
    struct deadline deadline = deadline_in_us(AMPLE_US);
    uint64_t lines;

    start(faulty, 0, bytes);

    bool intact = patterns_data_lines(&exam, PAGE, deadline) &&
                  patterns_address_lines(&exam, &lines) &&
                  patterns_rewrites(&exam, PAGE, deadline) && march_run(&march, &exam);
    assert_int_equal(intact, !exam.fault.text[0]);
    return exam.fault.text;
}

CASE(short_patterns_keep_to_their_deadline_where_each_access_traps)
{
    start((struct memory){.access_ns = 500000}, 0, BAR_BYTES);

    uint64_t before_ns = host_clock_skew_ns;
    struct deadline deadline = deadline_in_us(5000000);

    assert_true(patterns_data_lines(&exam, PAGE, deadline));
    assert_true(patterns_rewrites(&exam, PAGE, deadline));
    assert_true(exam.cut_short);
    assert_true(host_clock_skew_ns - before_ns < UINT64_C(10000000000));
}

static uint64_t words_with_pattern(void)
{
    uint64_t count = 0;

    for (uint64_t offset = 0; offset < BAR_BYTES; offset += 8)
        count += cells[offset / 8] == window_pattern(KEY, offset);
    return count;
}

CASE(a_sound_memory_passes_and_holds_the_pattern)
{
    assert_string_equal(examine((struct memory){0}, 300 * KIB), "");
    assert_int_equal(words_with_pattern(), 300 * KIB / 8);
}

static unsigned bit;

static uint64_t drop_bit(uint64_t offset)
{
    return offset & ~BIT(bit);
}

CASE(each_ignored_address_bit_is_named_wherever_the_grant_starts)
{
    static const uint64_t starts[] = {0, 0x3f000};

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        for (bit = 3; BIT(bit) < BAR_BYTES; bit++) {
            struct message expected = {0};
            uint64_t lines;

            start((struct memory){.decode = drop_bit}, starts[i], BAR_BYTES - starts[i] * 3);
            assert_false(patterns_address_lines(&exam, &lines));
            assert_int_equal(lines, BITS(20, 3));
            message_add(&expected, "address bit %u is ignored", bit);
            assert_contains(exam.fault.text, expected.text);
        }
    }
}

CASE(a_line_that_the_grant_does_not_vary_alone_is_not_claimed)
{
    uint64_t lines;

    start((struct memory){0}, 0xff000, 8 * KIB);
    assert_true(patterns_address_lines(&exam, &lines));
    assert_int_equal(lines, BITS(11, 3));
}

static uint64_t short_lines(uint64_t offset)
{
    return offset & (BIT(14) | BIT(17)) ? offset | BIT(14) | BIT(17) : offset;
}

static uint64_t alias_one_block(uint64_t offset)
{
    return offset / 64 == 0x31a40 / 64 ? offset - 0x31a40 + 0x5100 : offset;
}

static uint64_t stick_cell(uint64_t offset, uint64_t value)
{
    return offset == CELL ? value | BIT(41) : value;
}

static uint64_t stick_line(uint64_t offset, uint64_t value)
{
    (void)offset;
    return value & ~BIT(7);
}

static uint64_t never_fall(uint64_t offset, uint64_t value)
{
    return offset == CELL ? value | (cells[CELL / 8] & BIT(bit)) : value;
}

static uint64_t flip_in_noise(uint64_t offset, uint64_t value)
{
    (void)offset;
    return value == UINT64_MAX && memory.last_value == 0 ? value ^ 4 : value;
}

static uint64_t reject_top(uint64_t offset, uint64_t value)
{
    return offset < 384 * KIB ? value : 0;
}

static uint64_t overflow_in_burst(uint64_t offset, uint64_t value)
{
    return memory.writes_since_read == 500 * KIB / 8 && offset > 400 * KIB ? *cell_at(offset)
                                                                           : value;
}

static uint64_t tire_of_rewrites(uint64_t offset, uint64_t value)
{
    return memory.same_place_run > 50000 ? *cell_at(offset) : value;
}

static uint64_t disturb_neighbour(uint64_t offset, uint64_t value)
{
    if (memory.same_place_run == 100000)
        *cell_at(offset + 512) ^= BIT(9);
    return value;
}

static uint64_t lose_one(uint64_t offset, uint64_t value)
{
    return offset == CELL && value == window_pattern(KEY, CELL) && bit++ == 0 ? *cell_at(offset)
                                                                              : value;
}

static uint64_t tear_one(uint64_t offset, uint64_t value)
{
    return lose_one(offset, value) == value ? value : value ^ UINT32_MAX;
}

static uint64_t misread_once(uint64_t offset, uint64_t value)
{
    return offset == CELL && bit++ == 0 ? value ^ BIT(63) : value;
}

static uint64_t vanish(uint64_t offset, uint64_t value)
{
    (void)offset;
    return memory.writes > 1000 ? UINT64_MAX : value;
}

CASE(each_fault_is_named)
{
    static const struct {
        struct memory memory;
        const char *cause;
    } faults[] = {
        {{.decode = short_lines}, "address bits 14 and 17 are confused"},
        {{.decode = alias_one_block}, "are confused: the word written to 0x31a40 is at"},
        {{.store = stick_cell}, "data bit 41 is stuck at this offset, with "},
        {{.store = stick_line}, "data bit 7 is stuck at this offset and at others"},
        {{.store = flip_in_noise}, "data bit 2 is wrong, with all data lines switching at once"},
        {{.store = reject_top}, "writes are rejected at this offset, "},
        {{.store = overflow_in_burst},
         "holds other data, with a long burst of writes with no read"},
        {{.store = tire_of_rewrites}, "with a long run of writes to one place"},
        {{.store = disturb_neighbour}, "data bit 9 is wrong, with a long run of writes to a place"},
        {{.store = lose_one}, "a write was lost"},
        {{.store = tear_one}, "a write was torn"},
        {{.load = misread_once}, "data bit 63 was wrong in one read, and right in the next"},
        {{.load = vanish}, "the device does not answer"},
    };

    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        bit = 0;
        assert_contains(examine(faults[i].memory, 512 * KIB), faults[i].cause);
    }
}

CASE(a_bit_that_cannot_fall_is_found_whatever_the_pattern_has_there)
{
    for (unsigned wanted = 0; wanted < 2; wanted++) {
        for (bit = 0; (window_pattern(KEY, CELL) >> bit & 1) != wanted;)
            bit++;
        assert_contains(examine((struct memory){.store = never_fall}, 256 * KIB), "is stuck");
    }
}

CASE(a_slow_window_is_sampled_and_later_calls_cover_the_rest)
{
    /* A piece takes four accesses a word, and so 13 s. */
    struct march march = {.seed = 5, .budget_us = 45000000, .progress = ignore_progress};
    uint64_t covered = 0;

    start((struct memory){.access_ns = 100000}, 0, BAR_BYTES);
    while (covered < BAR_BYTES) {
        struct deadline deadline = deadline_in_us(march.budget_us);

        assert_true(march_run(&march, &exam));
        assert_false(deadline_passed(deadline));
        assert_in_range(march.covered_bytes, MARCH_PIECE_BYTES, 3 * MARCH_PIECE_BYTES);
        covered += march.covered_bytes;
        assert_true(words_with_pattern() >= min_u64(covered, BAR_BYTES) / 8);
    }
}

static uint8_t *byte_at(vaddr_t address)
{
    return (uint8_t *)cells + (address.value - START);
}

static void write_whole(vaddr_t destination, const void *source, size_t bytes)
{
    memcpy(byte_at(destination), source, bytes);
}

static void read_whole(void *destination, vaddr_t source, size_t bytes)
{
    memcpy(destination, byte_at(source), bytes);
}

static void stop_at_page(vaddr_t destination, const void *source, size_t bytes)
{
    write_whole(destination, source, min_u64(bytes, 4 * KIB - destination.value % (4 * KIB)));
}

static void spill(vaddr_t destination, const void *source, size_t bytes)
{
    write_whole(destination, source, bytes);
    if (bytes == 515)
        ++*byte_at(vaddr_add(destination, bytes));
}

static void read_rounded(void *destination, vaddr_t source, size_t bytes)
{
    read_whole(destination, vaddr(source.value % 64 == 61 ? source.value - 1 : source.value),
               bytes);
}

CASE(unaligned_faults_are_found_and_placed)
{
    static const struct {
        struct unaligned_form form;
        const char *cause;
    } forms[] = {
        {{.bytes = 16, .write = write_whole, .read = read_whole}, ""},
        {{.write = write_whole, .read = read_whole}, ""},
        {{.bytes = 8, .write = stop_at_page}, "; offset 0x1000: expected"},
        {{.write = spill}, "a byte changed outside the write, of 515 bytes at offset 0x1000"},
        {{.bytes = 4, .write = write_whole, .read = read_rounded}, "wrong data in a read, of 4"},
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        start((struct memory){0}, 0, 8 * KIB);

        struct message fault = unaligned_check(&window, &forms[i].form, KEY);
        assert_int_equal(!fault.text[0], !forms[i].cause[0]);
        assert_contains(fault.text, forms[i].cause);
    }
}
