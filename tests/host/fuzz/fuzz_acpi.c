/* Firmware's tables: ACPI's from the root, one by one and as acpidump's text; and SMBIOS. */
#include <stdlib.h>

#include "drivers/platform/acpi.h"
#include "drivers/platform/smbios.h"
#include "tests/host/drivers/platform/parser_support.h"
#include "tests/host/fuzz/fuzz.h"
#include "tools/inspect/recording.h"

#define MEMORY_BASE 0x10000
#define LENGTH_FIELD 4

enum form {
    FORM_TABLE,  /* whose length field is made to fit, so that records can come and go */
    FORM_MEMORY, /* which starts with the root pointer */
    FORM_TEXT,
    FORM_SMBIOS,
    FORM_COUNT,
};

#define U16(value) (value) & 0xff, (value) >> 8 & 0xff
#define U32(value) U16(value), U16((value) >> 16)
#define U64(value) U32(value), U32(0)
#define TABLE(...)                                                             \
    {                                                                          \
        (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}) \
    }

/* clang-format off */
static const struct span tables[] = {
    TABLE('A', 'P', 'I', 'C', [44] = 0, 8, 0, 1, U32(1), 0, 8, 1, 2, U32(1),
          9, 16, U16(0), U32(0x100), U32(1), U32(2), 9, 16, U16(0), U32(2), U32(1), U32(3),
          1, 12, 0, 0, U32(0xfec00000), U32(0),
          2, 10, 0, 0, U32(2), U16(0xf)),
    TABLE('A', 'P', 'I', 'C', [44] = 0xb, 80, [56] = 1, [64] = 23, [104] = U64(0x80a0000), U64(0x100),
          [124] = 0xc, 24, [132] = U64(0x8000000), [144] = 3,
          [148] = 0xe, 16, U16(0), U64(0x80a0000), U32(0x20000)),
    TABLE('F', 'A', 'C', 'P', [8] = 6, [129] = U16(3), [275] = 0),
    TABLE('G', 'T', 'D', 'T', [56] = 30, [64] = 27, [72] = 26, [88] = U32(1), U32(96),
          1, U16(28), 0, U64(0x2a450000), U64(0x2a440000), U32(48), U32(0)),
    TABLE('W', 'D', 'A', 'T', [67] = 0),
    TABLE('M', 'C', 'F', 'G', [44] = U64(0xe0000000), U16(0), 0, 0x7f, U32(0),
          U64(0xc0000000), U16(1), 0x80, 0xff, U32(0)),
    TABLE('S', 'P', 'C', 'R', [36] = 0, [40] = 1, 8, 0, 1, U64(0x3f8), [79] = 0),
    TABLE('S', 'P', 'C', 'R', [36] = 0x12, [40] = 0, 32, 0, 3, U64(0xfe032000), [79] = 0),
    TABLE('D', 'B', 'G', '2', [36] = U32(44), U32(1), 0, U16(38), 1, [56] = U16(0x8000), U16(3),
          U16(0), U16(22), U16(34), 0, 32, 0, 3, U64(0x9000000), U32(0x1000)),
    TABLE('D', 'M', 'A', 'R', [48] = U16(0), U16(26), 0, 0, U16(0), U64(0xfed90000),
          2, 10, 0, 0, 0, 0, 1, 0, 0, 0, U16(0), U16(16), 1, 0, U16(0), U64(0xfed91000),
          U16(1), U16(32), U32(0), U64(0x7b000000), U64(0x7b0fffff), 1, 8, 0, 0, 0, 0, 0x14, 0),
    TABLE('I', 'V', 'R', 'S', [48] = 0x10, 0, U16(28), U32(2), U64(0xfd200000), U64(0), U32(2)),
    TABLE('I', 'O', 'R', 'T', [36] = U32(3), U32(48), U32(0),
          4, U16(44), 0, U32(0), U32(0), U32(0), U64(0x9050000), U32(1), [92] =
          2, U16(56), 1, U32(0), U32(1), U32(36), U32(1), 0, 0, 0, 3, U32(0), U32(0), U32(48),
          U32(0), U32(0xffff), U32(0), U32(48), U32(0),
          6, U16(68), 3, U32(0), U32(1), U32(28), U32(0), U32(1), U32(48),
          U32(0), U32(0), U32(8), U32(48), U32(1), U64(0x40000000), U64(0x10000), U32(0)),
    TABLE('S', 'R', 'A', 'T', [8] = 3, [48] = 0, 16, 1, 2, U32(1), [64] =
          2, 24, U16(0), U32(2), U32(0x100), U32(1), [88] = 3, 18, U32(1), U32(0), U32(1), U32(0)),
    TABLE('P', 'P', 'T', 'T', [36] = 0, 20, U16(0), U32(1), U32(0), U32(0), U32(0),
          0, 20, U16(0), U32(2), U32(36), U32(1), U32(0),
          0, 20, U16(0), U32(10), U32(56), U32(0), U32(0)),
};

static const uint8_t smbios[] = {
    '_', 'S', 'M', '3', '_', [12] = U32(37), U64(0x1000), [SMBIOS_ENTRY_BYTES] =
    0, 9, U16(0), 1, 2, U16(0), 3, 'A', 0, '1', ' ', 0, '2', 0, 0,
    1, 8, U16(1), 1, 2, 0, 0, 'B', 0, 'C', 0, 0, 127, 4, U16(2), 0, 0,
};
/* clang-format on */

static struct span place_table(uint8_t *place, struct span table)
{
    memcpy(place, table.data, table.bytes);
    put_le(place + LENGTH_FIELD, 4, table.bytes);
    return (struct span){place, table.bytes};
}

/* A root pointer, an RSDT and an XSDT that list every table, and the tables. */
static void add_memory_seed(struct fuzz_corpus *corpus)
{
    enum {
        RSDT = 40,
        XSDT = 128,
        FIRST_TABLE = 320
    };
    uint8_t memory[FUZZ_MAX_BYTES] = "RSD PTR ";
    size_t used = FIRST_TABLE;

    memory[15] = 2;
    put_le(memory + 16, 4, MEMORY_BASE + RSDT);
    put_le(memory + 24, 8, MEMORY_BASE + XSDT);
    for (size_t width = 4; width <= 8; width += 4) {
        uint8_t *directory = memory + (width == 4 ? RSDT : XSDT);

        memcpy(directory, width == 4 ? "RSDT" : "XSDT", 4);
        put_le(directory + LENGTH_FIELD, 4, ACPI_HEADER_BYTES + width * COUNT_OF(tables));
        used = FIRST_TABLE;
        for (size_t i = 0; i < COUNT_OF(tables); i++) {
            put_le(directory + ACPI_HEADER_BYTES + i * width, width, MEMORY_BASE + used);
            used += place_table(memory + used, tables[i]).bytes;
        }
    }
    fuzz_add_seed(corpus, FORM_MEMORY, memory, used);
}

static void prepare(struct fuzz_corpus *corpus)
{
    static const char *const words[] = {"_SM_", "RSDT", "WDRT", "\n0000:", " FF", "\xff\xfe"};
    char text[1024] = "APIC @ 0x0000000000000000";
    size_t length = strlen(text);
    uint8_t table[512];

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        fuzz_add_seed(corpus, FORM_TABLE, tables[i].data, tables[i].bytes);
        fuzz_add(&corpus->words, tables[i].data, 4);
    }
    add_memory_seed(corpus);
    length += fuzz_hex_dump(text + length, place_table(table, tables[0]));
    length += fuzz_hex_dump(text + length, place_table(table, tables[5]));
    fuzz_add_seed(corpus, FORM_TEXT, text, length);
    fuzz_add_seed(corpus, FORM_SMBIOS, smbios, sizeof(smbios));
    fuzz_add_texts(&corpus->words, words, COUNT_OF(words));
}

static bool try_table(struct platform *platform, struct span input)
{
    uint8_t *table = fuzz_copy(input);

    if (input.bytes >= ACPI_HEADER_BYTES)
        put_le(table + LENGTH_FIELD, 4, input.bytes);

    enum error error = acpi_parse_table(platform, table, input.bytes);
    struct platform first = *platform;

    assert_int_not_equal(error, ERR_NO_MEMORY);
    /* Firmware lists some tables twice. */
    if (error == OK) {
        assert_int_equal(acpi_parse_table(platform, table, input.bytes), OK);
        assert_int_equal(platform->machine.cpu_count, first.machine.cpu_count);
        assert_int_equal(platform->topology.nodes.count, first.topology.nodes.count);
        assert_int_equal(platform->topology.sockets.count, first.topology.sockets.count);
        assert_int_equal(platform->ecam_count, first.ecam_count);
        assert_int_equal(platform->dma.scope_count, first.dma.scope_count);
        assert_int_equal(platform->console.address, first.console.address);
    }
    assert_true(!platform->dma.incomplete || strstr(expect_log(), "damaged"));
    free(table);
    return error == OK && platform->described_by;
}

static const void *read_memory(void *context, paddr_t address, size_t bytes)
{
    assert_in_range(bytes, 1, ACPI_MAX_TABLE_BYTES);
    assert_in_range(address.value, 1, UINT64_MAX - bytes);
    return span_part(*(struct span *)context, address.value - MEMORY_BASE, bytes).data;
}

static bool try_memory(struct platform *platform, struct span memory)
{
    enum error error =
        acpi_parse_root(platform, paddr(MEMORY_BASE), &(struct acpi_reader){read_memory, &memory});

    assert_int_equal(error == OK, platform->described_by != NULL);
    return error == OK;
}

static bool try_smbios(struct platform *platform, struct span input)
{
    struct phys_range table = smbios_find_table(span_part(input, 0, SMBIOS_ENTRY_BYTES));

    assert_in_range(table.bytes, 0, table.base.value ? SMBIOS_MAX_TABLE_BYTES : 0);
    smbios_read_names(span_from(input, SMBIOS_ENTRY_BYTES), &platform->name, &platform->firmware);
    smbios_read_identity(input, span_from(input, SMBIOS_ENTRY_BYTES), &platform->identity);
    /* No name is so long that it crowds out the next. */
    assert_in_range(strlen(platform->name.text), 0, MESSAGE_BYTES / 2);
    assert_in_range(strlen(platform->firmware.text), 0, MESSAGE_BYTES / 2);
    return table.bytes && platform->name.text[0] && platform->firmware.text[0];
}

static bool try_text(struct platform *platform, struct span input)
{
    return fuzz_read_recording(recording_read_acpi, platform, input);
}

static bool run(struct span input)
{
    static bool (*const forms[FORM_COUNT])(struct platform *, struct span) = {
        [FORM_TABLE] = try_table,
        [FORM_MEMORY] = try_memory,
        [FORM_TEXT] = try_text,
        [FORM_SMBIOS] = try_smbios,
    };
    enum form form = fuzz_take(&input, 1) % FORM_COUNT;
    struct platform platform = {0};

    expect_fresh_log();

    bool accepted = forms[form](&platform, input);
    fuzz_finish_snapshot(&platform);
    return accepted;
}

const struct fuzz_target fuzz_acpi = {prepare, run};
