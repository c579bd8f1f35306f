/* Offsets and type codes are written out from the specifications, apart from the parser's own. */
#include <stdlib.h>
#include <string.h>

#include "drivers/platform/acpi.h"
#include "drivers/platform/acpi_tables.h"
#include "tests/host/drivers/platform/parser_support.h"

#define MEMORY 0
#define PORT 1

struct table {
    uint8_t data[512];
    size_t bytes;
};

static struct table new_table(const char *signature, size_t bytes)
{
    struct table table = {.bytes = bytes};

    memcpy(table.data, signature, 4);
    table.data[8] = 6;
    return table;
}

static void set_checksum(uint8_t *data, size_t bytes, size_t place)
{
    uint8_t sum = 0;

    data[place] = 0;
    for (size_t i = 0; i < bytes; i++)
        sum += data[i];
    data[place] = (uint8_t)-sum;
}

static struct table sealed(struct table table)
{
    put_le(table.data + 4, 4, table.bytes);
    set_checksum(table.data, table.bytes, 9);
    return table;
}

static struct platform *parse(void **state, struct table table)
{
    assert_int_equal(acpi_parse_table(*state, sealed(table).data, table.bytes), OK);
    return *state;
}

static uint8_t *append(struct table *table, size_t bytes)
{
    table->bytes += bytes;
    return table->data + table->bytes - bytes;
}

static uint8_t *add_record(struct table *table, uint8_t type, uint8_t bytes)
{
    uint8_t *record = append(table, bytes);

    record[0] = type;
    record[1] = bytes;
    return record;
}

static void add_apic(struct table *table, uint8_t id, uint8_t flags)
{
    uint8_t *record = add_record(table, 0, 8);

    record[3] = id;
    record[4] = flags;
}

static void add_x2apic(struct table *table, uint32_t id, uint8_t flags)
{
    uint8_t *record = add_record(table, 9, 16);

    put_le(record + 4, 4, id);
    record[8] = flags;
}

static void add_ioapic(struct table *table, uint32_t address, uint32_t first_gsi)
{
    uint8_t *record = add_record(table, 1, 12);

    put_le(record + 4, 4, address);
    put_le(record + 8, 4, first_gsi);
}

static void add_override(struct table *table, uint8_t irq, uint8_t gsi, uint8_t flags)
{
    uint8_t *record = add_record(table, 2, 10);

    record[3] = irq;
    record[4] = gsi;
    record[8] = flags;
}

static void add_gicc(struct table *table, uint64_t mpidr, uint8_t flags, uint64_t redistributor)
{
    uint8_t *record = add_record(table, 0xb, 80);

    record[12] = flags;
    record[20] = 23;
    put_le(record + 32, 8, 0x8010000);
    put_le(record + 60, 8, redistributor);
    put_le(record + 68, 8, mpidr);
}

static struct table x86_madt(void)
{
    struct table table = new_table("APIC", 44);

    add_apic(&table, 6, 1);
    add_apic(&table, 1, 0);
    add_apic(&table, 3, 2); /* only able to come online */
    add_apic(&table, 0xff, 1);
    add_record(&table, 0x7f, 13);
    add_x2apic(&table, 0x1234, 1);
    add_x2apic(&table, 6, 1);
    add_x2apic(&table, UINT32_MAX, 1);
    add_apic(&table, 0, 1);
    add_ioapic(&table, 0xfec00000, 0);
    add_ioapic(&table, 0xfec01000, 24);
    add_ioapic(&table, 0xfec02000, 48);
    add_override(&table, 9, 9, 0xd);
    add_override(&table, 0, 26, 0xf);
    return table;
}

static struct table arm_madt(uint8_t gic_version)
{
    struct table table = new_table("APIC", 44);

    add_gicc(&table, 0x0581020304, 1, 0x80c0000);
    add_gicc(&table, 1, 0, 0);
    add_gicc(&table, 2, 1, 0);

    uint8_t *distributor = add_record(&table, 0xc, 24);
    put_le(distributor + 8, 8, 0x100008000000);
    distributor[20] = gic_version;
    for (uint64_t i = 1; i <= 2; i++) {
        uint8_t *region = add_record(&table, 0xe, 16);

        put_le(region + 4, 8, i * TIB);
        put_le(region + 12, 4, i * MIB);
    }
    return table;
}

static struct table fadt(uint8_t arm_flags)
{
    struct table table = new_table("FACP", 276);

    table.data[129] = arm_flags;
    return table;
}

static uint16_t timer_port_of(struct table table)
{
    struct platform platform = {0};

    return parse(&(void *){&platform}, table)->machine.acpi_timer_port;
}

CASE(the_fadt_gives_the_timers_port_unless_the_hardware_is_reduced)
{
    struct table table = fadt(0);

    put_le(table.data + 76, 4, 0x608);
    assert_int_equal(timer_port_of(table), 0);
    table.data[91] = 4;
    assert_int_equal(timer_port_of(table), 0x608);
    put_le(table.data + 212, 8, 0x1808);
    assert_int_equal(timer_port_of(table), 0x608);
    table.data[208] = 1;
    assert_int_equal(timer_port_of(table), 0x1808);
    table.bytes = 116;
    assert_int_equal(timer_port_of(table), 0x608);
    put_le(table.data + 76, 4, 8);
    assert_int_equal(timer_port_of(table), 0);
    put_le(table.data + 76, 4, 0x608);
    put_le(table.data + 112, 4, BIT(20));
    assert_int_equal(timer_port_of(table), 0);
}

CASE(a_constant_crs_with_bus_numbers_gives_a_host_bridges_apertures)
{
    static const uint8_t buses[] = {0x88, 13, 0, 2, 0x0c, 0, 0, 0, 0x10, 0, 0x1f, 0, 0, 0, 16, 0};
    uint8_t dsdt[10 + sizeof(buses) + 46 + 2] = {8, '_', 'C', 'R', 'S', 0x11, 0x44, 4, 0x0a, 64};
    uint8_t *memory = dsdt + 10 + sizeof(buses);
    struct platform *platform = *state;

    memcpy(dsdt + 10, buses, sizeof(buses));
    memcpy(memory, (uint8_t[]){0x8a, 43, 0, 0, 0x0c, 7}, 6);
    put_le(memory + 14, 8, 0x40000000);
    put_le(memory + 30, 8, 0x600000000);
    put_le(memory + 38, 8, GIB);
    memory[46] = 0x79;
    assert_int_equal(platform_add_ecam(platform, (struct ecam_window){3, 0, 255, {GIB}}), OK);

    for (size_t bytes = 0; bytes <= sizeof(dsdt); bytes++)
        assert_int_equal(acpi_parse_apertures(platform, (struct span){dsdt, bytes}), OK);
    dsdt[13] = 1; /* ports instead of buses: some other device */
    assert_int_equal(acpi_parse_apertures(platform, (struct span){dsdt, sizeof(dsdt)}), OK);

    const struct pci_aperture *found = platform->apertures;
    assert_int_equal(platform->aperture_count, 1);
    assert_true(found->segment == 3 && found->first_bus == 0x10 && found->last_bus == 0x1f);
    assert_true(found->prefetchable && found->bus_address == 0x40000000);
    assert_true(found->cpu.base.value == 0x640000000 && found->cpu.bytes == GIB);
}

static struct table gtdt(void)
{
    struct table table = new_table("GTDT", 96);

    table.data[48] = 29;
    table.data[56] = 30;
    table.data[64] = 27;
    table.data[72] = 26;
    return table;
}

static void add_ecam(struct table *table, uint64_t base, uint16_t segment, uint8_t first,
                     uint8_t last)
{
    uint8_t *entry = append(table, 16);

    put_le(entry, 8, base);
    put_le(entry + 8, 2, segment);
    entry[10] = first;
    entry[11] = last;
}

static struct table mcfg(void)
{
    struct table table = new_table("MCFG", 44);

    add_ecam(&table, 40 * TIB, 0x10c, 1, 255);
    add_ecam(&table, GIB, 1, 9, 8);
    add_ecam(&table, UINT64_MAX - MIB + 1, 2, 0, 1);
    add_ecam(&table, 2 * GIB, 0, 0, 1);
    append(&table, 16 + 7);
    return table;
}

struct port {
    uint8_t type, space, bits, access;
    uint64_t address;
};

static void put_gas(uint8_t *gas, struct port port)
{
    gas[0] = port.space;
    gas[1] = port.bits;
    gas[3] = port.access;
    put_le(gas + 4, 8, port.address);
}

static struct table spcr(struct port port)
{
    struct table table = new_table("SPCR", 80);

    table.data[36] = port.type;
    put_gas(table.data + 40, port);
    return table;
}

static void add_debug_device(struct table *table, uint16_t kind, struct port port)
{
    uint8_t *device = append(table, 40);

    table->data[40]++;
    device[1] = 40;
    device[3] = 1;
    put_le(device + 12, 2, kind);
    device[14] = port.type;
    device[18] = 22;
    put_gas(device + 22, port);
}

/* Only the third device is a UART that Plumb knows. */
static struct table dbg2(void)
{
    struct table table = new_table("DBG2", 44);

    table.data[36] = 44;
    add_debug_device(&table, 0x8002, (struct port){0, MEMORY, 32, 3, 0x10000});
    add_debug_device(&table, 0x8000, (struct port){0x11, MEMORY, 32, 3, 0x20000});
    add_debug_device(&table, 0x8000, (struct port){3, MEMORY, 32, 3, 0x30000});
    add_debug_device(&table, 0x8000, (struct port){3, MEMORY, 32, 3, 0x40000});
    return table;
}

static const struct port com2 = {0, PORT, 8, 1, 0x2f8};

CASE(x86_cpus_are_enabled_unique_and_in_order)
{
    const struct machine *machine = &parse(state, x86_madt())->machine;

    assert_int_equal(machine->cpu_count, 3);
    assert_int_equal(machine->cpus[0].id, 6);
    assert_int_equal(machine->cpus[1].id, 0x1234);
    assert_int_equal(machine->cpus[2].id, 0);
    assert_int_equal(machine->pit.ioapic.value, 0xfec01000);
    assert_int_equal(machine->pit.pin, 2);
    assert_true(machine->pit.active_low);
    assert_int_equal(notes_with("#"), 0);
}

CASE(arm_tables_give_cpus_gic_and_timers)
{
    const struct machine *machine = &parse(state, arm_madt(3))->machine;

    parse(state, gtdt());
    assert_int_equal(machine->cpu_count, 2);
    assert_int_equal(machine->cpus[0].id, 0x0500020304);
    assert_int_equal(machine->cpus[0].redistributor.value, 0x80c0000);
    assert_int_equal(machine->gic.version, 3);
    assert_int_equal(machine->gic.distributor.value, 0x100008000000);
    assert_int_equal(machine->gic.cpu_interface.value, 0);
    assert_int_equal(machine->gic.redistributor_region_count, 2);
    assert_int_equal(machine->gic.redistributor_regions[1].base.value, 2 * TIB);
    assert_int_equal(machine->gic.redistributor_regions[1].bytes, 2 * MIB);
    assert_int_equal(machine->gic.pmu_irq, 23);
    assert_int_equal(machine->gic.el1_timer_irq, 30);
    assert_int_equal(machine->gic.virtual_timer_irq, 27);
    assert_int_equal(machine->gic.el2_timer_irq, 26);
    assert_int_equal(machine->pit.ioapic.value, 0);

    platform_free(*state);
    assert_int_equal(parse(state, arm_madt(2))->machine.gic.cpu_interface.value, 0x8010000);
}

CASE(a_record_of_length_zero_ends_the_madt)
{
    struct table table = new_table("APIC", 44);

    add_apic(&table, 1, 1);
    add_record(&table, 0xb, 40)[12] = 1; /* enabled, but too short to hold an MPIDR */
    append(&table, 8);
    add_apic(&table, 2, 1);
    assert_int_equal(parse(state, table)->machine.cpu_count, 1);
}

CASE(a_madt_beyond_the_cpu_limit_is_cut)
{
    struct platform *platform = *state;
    size_t bytes = 44 + 16 * (PLATFORM_MAX_CPUS + 1);
    uint8_t *table = calloc(bytes, 1);

    memcpy(table, new_table("APIC", 44).data, 44);
    put_le(table + 4, 4, bytes);
    for (size_t at = 44; at < bytes; at += 16) {
        put_le(table + at, 2, 16 << 8 | 9);
        put_le(table + at + 4, 4, bytes - at);
        table[at + 8] = 1;
    }
    assert_int_equal(acpi_parse_table(platform, table, bytes), ERR_TOO_LARGE);
    assert_int_equal(platform->machine.cpu_count, PLATFORM_MAX_CPUS);
    free(table);
}

CASE(the_fadt_names_the_psci_conduit)
{
    static const enum psci_conduit expected[] = {PSCI_ABSENT, PSCI_SMC, PSCI_ABSENT, PSCI_HVC};
    struct table old = fadt(1), cut = fadt(1);

    old.data[8] = 4;
    cut.bytes = 116;
    assert_int_equal(parse(state, old)->machine.psci, PSCI_ABSENT);
    assert_int_equal(acpi_parse_table(*state, sealed(cut).data, sizeof(cut.data)), OK);
    assert_int_equal(((struct platform *)*state)->machine.psci, PSCI_ABSENT);
    for (size_t flags = 0; flags < COUNT_OF(expected); flags++) {
        assert_int_equal(parse(state, fadt((uint8_t)flags))->machine.psci, expected[flags]);
        platform_free(*state);
    }
}

CASE(the_mcfg_loses_padding_and_impossible_windows)
{
    const struct platform *platform = parse(state, mcfg());

    assert_int_equal(platform->ecam_count, 2);
    assert_int_equal(platform->ecam[0].base.value, 40 * TIB);
    assert_int_equal(platform->ecam[0].segment, 0x10c);
    assert_int_equal(platform->ecam[0].first_bus, 1);
    assert_int_equal(platform->ecam[0].last_bus, 255);
    assert_int_equal(platform->ecam[1].base.value, 2 * GIB);
    assert_int_equal(notes_with("impossible ECAM"), 2);
}

CASE(the_first_of_two_tables_wins)
{
    parse(state, x86_madt());
    parse(state, mcfg());
    parse(state, spcr(com2));
    assert_int_equal(parse(state, arm_madt(3))->machine.cpu_count, 3);
    assert_int_equal(parse(state, mcfg())->ecam_count, 2);
    assert_int_equal(parse(state, spcr((struct port){0, PORT, 8, 1, 0x3f8}))->console.address,
                     0x2f8);
    assert_int_equal(notes_with("ignored a second"), 2);
}

CASE(a_bad_checksum_only_warns)
{
    struct platform *platform = *state;
    struct table table = sealed(x86_madt());

    table.data[9]++;
    assert_int_equal(acpi_parse_table(platform, table.data, table.bytes), OK);
    assert_int_equal(platform->machine.cpu_count, 3);
    assert_int_equal(notes_with("APIC has a bad checksum"), 1);
}

CASE(only_a_known_uart_at_a_real_address_is_the_console)
{
    static const struct {
        struct port port;
        enum uart_kind kind;
        unsigned stride, width;
    } cases[] = {
        {{0x00, PORT, 8, 1, 0x2f8}, UART_16550, 1, 1},
        {{0x12, PORT, 32, 0, 0x3f8}, UART_16550, 1, 1},
        {{0x12, MEMORY, 32, 1, GIB}, UART_16550, 4, 1},
        {{0x12, MEMORY, 16, 0, GIB}, UART_16550, 2, 2},
        {{0x01, MEMORY, 8, 3, GIB}, UART_16550, 4, 4},
        {{0x00, MEMORY, 32, 32, GIB}, UART_16550, 4, 4},
        {{0x05, MEMORY, 8, 1, GIB}, UART_16550, 4, 1},
        {{0x00, MEMORY, 8, 1, 0xfedc9000}, UART_16550, 4, 4},
        {{0x03, MEMORY, 8, 1, 16 * TIB}, UART_PL011, 4, 4},
        {{0x0d, MEMORY, 32, 3, GIB}, UART_PL011, 4, 4},
        {{0x0e, MEMORY, 32, 3, GIB}, UART_PL011, 4, 4},
        {.port = {0x00, PORT, 8, 1, 0}},
        {.port = {0x00, PORT, 8, 1, 0x10000}},
        {.port = {0x00, MEMORY, 8, 1, 0x3f8}},
        {.port = {0x00, MEMORY, 8, 1, UINT64_MAX}},
        {.port = {0x00, 2, 8, 1, GIB}},
        {.port = {0x03, PORT, 32, 3, 0x3f8}},
        {.port = {0x03, MEMORY, 32, 3, GIB + 2}},
        {.port = {0x11, MEMORY, 32, 3, GIB}},
        {.port = {0x13, MEMORY, 32, 3, GIB}},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct uart_spec uart = parse(state, spcr(cases[i].port))->console;

        assert_int_equal(uart.kind, cases[i].kind);
        assert_int_equal(uart.address, uart.kind ? cases[i].port.address : 0);
        assert_int_equal(uart.port_io, uart.kind && cases[i].port.space == PORT);
        assert_int_equal(uart.stride_bytes, cases[i].stride);
        assert_int_equal(uart.access_bytes, cases[i].width);
        platform_free(*state);
    }
}

CASE(a_real_spcr_beats_dbg2_in_either_order)
{
    struct table two_devices = dbg2();

    two_devices.data[40] = 2;
    assert_int_equal(parse(state, two_devices)->console.kind, UART_NONE);
    assert_int_equal(parse(state, dbg2())->console.address, 0x30000);
    assert_string_equal(parse(state, spcr((struct port){0}))->console.source, "DBG2");
    assert_int_equal(notes_with("SPCR: no console at 0x0: a placeholder"), 1);
    assert_string_equal(parse(state, spcr(com2))->console.source, "SPCR");
    assert_int_equal(parse(state, dbg2())->console.address, 0x2f8);
}

/* Physical memory from FIRMWARE_BASE. The XSDT lists a MADT and an MCFG, the RSDT only the MCFG. */
#define FIRMWARE_BASE 0xe0000
#define ADDRESS_OF(member) (FIRMWARE_BASE + offsetof(struct firmware, member))

struct firmware {
    uint8_t rsdp[36], xsdt[68], rsdt[40], madt[256], mcfg[256];
};

static struct firmware new_firmware(uint8_t revision)
{
    struct firmware firmware = {.rsdp = "RSD PTR "};
    struct table xsdt = new_table("XSDT", 36), rsdt = new_table("RSDT", 36);

    put_le(append(&xsdt, 8), 8, TIB);
    put_le(append(&xsdt, 8), 8, ADDRESS_OF(madt));
    put_le(append(&xsdt, 8), 8, 0);
    put_le(append(&xsdt, 8), 8, ADDRESS_OF(mcfg));
    put_le(append(&rsdt, 4), 4, ADDRESS_OF(mcfg));
    memcpy(firmware.xsdt, sealed(xsdt).data, sizeof(firmware.xsdt));
    memcpy(firmware.rsdt, sealed(rsdt).data, sizeof(firmware.rsdt));
    memcpy(firmware.madt, sealed(x86_madt()).data, sizeof(firmware.madt));
    memcpy(firmware.mcfg, sealed(mcfg()).data, sizeof(firmware.mcfg));

    firmware.rsdp[15] = revision;
    put_le(firmware.rsdp + 16, 4, ADDRESS_OF(rsdt));
    put_le(firmware.rsdp + 24, 8, ADDRESS_OF(xsdt));
    set_checksum(firmware.rsdp, 20, 8);
    set_checksum(firmware.rsdp, 36, 32);
    return firmware;
}

struct physical_memory {
    const uint8_t *data;
    size_t bytes;
};

static const void *read_physical(void *context, paddr_t address, size_t bytes)
{
    const struct physical_memory *memory = context;
    uint64_t offset = address.value - FIRMWARE_BASE;

    return offset <= memory->bytes && bytes <= memory->bytes - offset ? memory->data + offset
                                                                      : NULL;
}

static enum error parse_root(struct platform *platform, const void *data, size_t bytes)
{
    struct physical_memory memory = {data, bytes};

    platform_free(platform);
    return acpi_parse_root(platform, paddr(FIRMWARE_BASE),
                           &(struct acpi_reader){read_physical, &memory});
}

CASE(the_root_walk_prefers_the_xsdt_and_survives_bad_pointers)
{
    struct platform *platform = *state;
    struct firmware firmware = new_firmware(2);

    assert_int_equal(parse_root(platform, &firmware, sizeof(firmware)), OK);
    assert_string_equal(platform->described_by, "ACPI");
    assert_int_equal(platform->machine.cpu_count, 3);
    assert_int_equal(platform->ecam_count, 2);
    assert_int_equal(notes_with("table at 0x"), 1);
    assert_int_equal(notes_with("checksum"), 0);
}

CASE(the_rsdt_serves_an_old_root_or_a_broken_xsdt)
{
    struct platform *platform = *state;
    struct firmware cases[] = {new_firmware(0), new_firmware(2)};

    cases[1].xsdt[0] = 'Y';
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(parse_root(platform, &cases[i], sizeof(cases[i])), OK);
        assert_int_equal(platform->machine.cpu_count, 0);
        assert_int_equal(platform->ecam_count, 2);
    }
    cases[0].rsdp[0] = 'X';
    assert_int_equal(parse_root(platform, &cases[0], sizeof(cases[0])), ERR_MALFORMED);
    assert_null(platform->described_by);
}

static void check_damaged_firmware(const uint8_t *input, size_t bytes)
{
    struct platform platform = {0};
    enum error error = parse_root(&platform, input, bytes);

    assert_int_equal(error == OK, platform.described_by != NULL);
    assert_snapshot_is_sound(&platform);
    platform_free(&platform);
}

static void check_damaged_table(const uint8_t *input, size_t bytes)
{
    struct platform platform = {0};

    assert_int_not_equal(acpi_parse_table(&platform, input, bytes), ERR_NO_MEMORY);
    assert_snapshot_is_sound(&platform);
    platform_free(&platform);
}

/* First with the old length, and then with a length that admits to the cut. */
static void check_cut_table(const uint8_t *input, size_t bytes)
{
    assert_int_equal(acpi_parse_table(&(struct platform){0}, input, bytes), ERR_MALFORMED);
    if (bytes < ACPI_HEADER_BYTES)
        return;

    uint8_t *honest = memcpy(malloc(bytes), input, bytes);
    put_le(honest + 4, 4, bytes);
    check_damaged_table(honest, bytes);
    free(honest);
}

CASE(damaged_tables_give_a_sound_snapshot)
{
    const struct table tables[] = {x86_madt(), arm_madt(3), fadt(3), gtdt(),
                                   mcfg(),     spcr(com2),  dbg2()};
    struct firmware firmware = new_firmware(2);

    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for_each_truncation(sealed(tables[i]).data, tables[i].bytes, check_cut_table);
        for_seeded_mutations(sealed(tables[i]).data, tables[i].bytes, check_damaged_table);
    }
    for_each_truncation(&firmware, sizeof(firmware), check_damaged_firmware);
    for_seeded_mutations(&firmware, sizeof(firmware), check_damaged_firmware);
}

FIXTURE(.setup = parser_setup, .teardown = parser_teardown);
