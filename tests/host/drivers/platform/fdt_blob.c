#include "tests/host/drivers/platform/fdt_blob.h"

#include "tests/host/drivers/platform/parser_support.h"

struct blob blob;

void blob_start(void)
{
    assert_int_equal(fdt_create(blob.data, sizeof(blob.data)), 0);
    assert_int_equal(fdt_finish_reservemap(blob.data), 0);
}

void blob_begin(const char *name)
{
    assert_int_equal(fdt_begin_node(blob.data, name), 0);
}

void blob_end(void)
{
    assert_int_equal(fdt_end_node(blob.data), 0);
}

/* libfdt cannot append a NOP, so this overwrites another token of one word. */
void blob_nop(void)
{
    uint8_t *token = blob.data + fdt_off_dt_struct(blob.data) + fdt_size_dt_struct(blob.data);

    blob_end();
    fdt32_st(token, FDT_NOP);
}

void blob_text(const char *name, const char *value)
{
    assert_int_equal(fdt_property_string(blob.data, name, value), 0);
}

void blob_cells(const char *name, const uint32_t *values, size_t bytes)
{
    void *value;

    assert_int_equal(fdt_property_placeholder(blob.data, name, (int)bytes, &value), 0);
    for (size_t i = 0; i < bytes / DT_CELL_BYTES; i++)
        fdt32_st((fdt32_t *)value + i, values[i]);
}

void blob_state_size(uint8_t *data, size_t bytes)
{
    fdt_set_totalsize(data, bytes);
    fdt_set_size_dt_struct(data, bytes - BLOB_STRUCTURE_START);
}

void blob_finish(void)
{
    assert_int_equal(fdt_finish(blob.data), 0);

    uint8_t *front = blob.data + fdt_off_dt_struct(blob.data);
    uint8_t *structure = blob.data + BLOB_STRUCTURE_START;
    size_t structure_bytes = fdt_size_dt_struct(blob.data);
    size_t strings_bytes = fdt_size_dt_strings(blob.data);

    /* libfdt puts the strings last. Move both blocks up, then the strings to the front. */
    assert_true(front + strings_bytes <= structure);
    memmove(structure, front, structure_bytes + strings_bytes);
    memcpy(front, structure + structure_bytes, strings_bytes);
    fdt_set_off_dt_strings(blob.data, fdt_off_dt_struct(blob.data));
    fdt_set_off_dt_struct(blob.data, BLOB_STRUCTURE_START);
    blob.bytes = BLOB_STRUCTURE_START + structure_bytes;
    blob_state_size(blob.data, blob.bytes);
}

static void add_devices(void)
{
    blob_begin("soc");
    BLOB_CELLS("#address-cells", 1);
    BLOB_CELLS("ranges", 0, 1, 0, 0x40000000);
    blob_begin("serial@1000");
    blob_nop();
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
    blob_nop();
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
    blob_cells("no-map", NULL, 0);
    BLOB_CELLS("reg", 0, 0x80000000, 0x1000);
    blob_end();
    blob_end();
    add_devices();
    blob_end();
    blob_finish();
}
