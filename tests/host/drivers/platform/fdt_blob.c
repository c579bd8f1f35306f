#include "tests/host/drivers/platform/fdt_blob.h"

#include <string.h>

#include "tests/host/drivers/platform/parser_support.h"

#define BEGIN_NODE 1
#define PROPERTY 3
#define END 9

#define STRINGS_START 56

struct blob blob;

void blob_put_be32(uint8_t *place, size_t value)
{
    put_le(place, 4, __builtin_bswap32((uint32_t)value));
}

void blob_emit(size_t word)
{
    blob_put_be32(blob.data + blob.bytes, word);
    blob.bytes += 4;
}

static void emit_text(const char *text)
{
    memcpy(blob.data + blob.bytes, text, strlen(text));
    blob.bytes += align_up(strlen(text) + 1, 4);
}

void blob_begin(const char *name)
{
    blob_emit(BEGIN_NODE);
    emit_text(name);
}

void blob_end(void)
{
    blob_emit(BLOB_END_NODE);
}

static size_t name_offset(const char *name)
{
    char *strings = (char *)blob.data + STRINGS_START;
    size_t offset = 0;

    while (offset < blob.strings_bytes && strcmp(strings + offset, name) != 0)
        offset += strlen(strings + offset) + 1;
    blob.strings_bytes = max_u64(blob.strings_bytes, offset + strlen(name) + 1);
    assert_true(STRINGS_START + blob.strings_bytes <= BLOB_STRUCTURE_START);
    memcpy(strings + offset, name, strlen(name) + 1);
    return offset;
}

void blob_property(const char *name, size_t bytes)
{
    blob_emit(PROPERTY);
    blob_emit(bytes);
    blob_emit(name_offset(name));
}

void blob_text(const char *name, const char *value)
{
    blob_property(name, strlen(value) + 1);
    emit_text(value);
}

void blob_cells(const char *name, const uint32_t *values, size_t bytes)
{
    blob_property(name, bytes);
    for (size_t i = 0; i < bytes / 4; i++)
        blob_emit(values[i]);
}

void blob_start(void)
{
    memset(blob.data, 0, blob.bytes);
    blob.strings_bytes = 0;
    blob.bytes = BLOB_STRUCTURE_START;
}

void blob_state_size(uint8_t *data, size_t bytes)
{
    blob_put_be32(data + 4, bytes);
    blob_put_be32(data + 36, bytes - BLOB_STRUCTURE_START);
}

void blob_finish(void)
{
    blob_emit(END);
    blob_put_be32(blob.data, 0xd00dfeed);
    blob_put_be32(blob.data + 8, BLOB_STRUCTURE_START);
    blob_put_be32(blob.data + 12, STRINGS_START);
    blob_put_be32(blob.data + 16, 40);
    blob_put_be32(blob.data + 20, 17);
    blob_put_be32(blob.data + 24, 16);
    blob_put_be32(blob.data + 32, blob.strings_bytes);
    blob_state_size(blob.data, blob.bytes);
}

static void add_devices(void)
{
    blob_begin("soc");
    BLOB_CELLS("#address-cells", 1);
    BLOB_CELLS("ranges", 0, 1, 0, 0x40000000);
    blob_begin("serial@1000");
    blob_emit(BLOB_NOP);
    blob_text("compatible", "ns16550a");
    BLOB_CELLS("reg", 0x1000, 0x100);
    BLOB_CELLS("reg-shift", 2);
    blob_end();
    blob_begin("gic");
    blob_text("compatible", "arm,gic-v3");
    BLOB_CELLS("phandle", 1);
    BLOB_CELLS("#interrupt-cells", 3);
    BLOB_CELLS("#redistributor-regions", 1);
    BLOB_CELLS("redistributor-stride", 0, BLOB_STRIDE);
    BLOB_CELLS("reg", 0x10000, 0x10000, 0x20000, 0x20000);
    blob_end();
    blob_begin("pcie");
    blob_text("compatible", "pci-host-ecam-generic");
    BLOB_CELLS("reg", 0x10000000, 0x10000000);
    BLOB_CELLS("bus-range", 1, 4);
    blob_end();
    blob_end();
    blob_begin("timer");
    blob_text("compatible", "arm,armv8-timer");
    BLOB_CELLS("interrupts", 1, 13, 4, 1, 14, 4);
    blob_end();
}

void blob_build_board(void)
{
    blob_start();
    blob_emit(BLOB_NOP);
    blob_begin("");
    BLOB_CELLS("interrupt-parent", 1);
    blob_begin("aliases");
    blob_text("serial0", "/soc/serial@1000");
    blob_end();
    blob_begin("chosen");
    blob_text("stdout-path", "serial0:115200n8");
    blob_end();
    blob_begin("cpus");
    BLOB_CELLS("#size-cells", 0);
    blob_begin("cpu@100");
    BLOB_CELLS("reg", 0, 0x100);
    blob_text("enable-method", "spin-table");
    BLOB_CELLS("cpu-release-addr", 0, BLOB_RELEASE);
    blob_end();
    blob_end();
    blob_begin("reserved-memory");
    blob_begin("secure");
    blob_property("no-map", 0);
    BLOB_CELLS("reg", 0, 0x80000000, 0x1000);
    blob_end();
    blob_end();
    add_devices();
    blob_end();
    blob_finish();
}
