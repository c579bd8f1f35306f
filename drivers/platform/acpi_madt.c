/* CPUs and interrupt controllers: ACPI 6.5, 5.2.12. */
#include "drivers/console/log.h"
#include "drivers/platform/acpi_tables.h"

#define MADT_RECORDS 44

#define CPU_ENABLED BIT(0)

/* For each record: its type, the fields that are read, and the least length that holds them. */
#define LOCAL_APIC 0x00
#define LOCAL_APIC_ID 3
#define LOCAL_APIC_FLAGS 4
#define LOCAL_APIC_BYTES 8

#define IO_APIC 0x01
#define IO_APIC_ADDRESS 4
#define IO_APIC_FIRST_GSI 8
#define IO_APIC_BYTES 12

#define OVERRIDE 0x02
#define OVERRIDE_BUS 2
#define OVERRIDE_IRQ 3
#define OVERRIDE_GSI 4
#define OVERRIDE_FLAGS 8
#define OVERRIDE_BYTES 10
#define POLARITY_ACTIVE_LOW 3

#define X2APIC 0x09
#define X2APIC_ID 4
#define X2APIC_FLAGS 8
#define X2APIC_BYTES 12

#define GICC 0x0b
#define GICC_UID 8
#define GICC_FLAGS 12
#define GICC_PMU_IRQ 20
#define GICC_ADDRESS 32
#define GICC_REDISTRIBUTOR 60
#define GICC_MPIDR 68
#define GICC_BYTES 76

#define GICD 0x0c
#define GICD_ADDRESS 8
#define GICD_VERSION 20
#define GICD_BYTES 21

#define GICR 0x0e
#define GICR_ADDRESS 4
#define GICR_LENGTH 12
#define GICR_BYTES 16

/* An ID of all ones is the broadcast address, which firmware leaves in unused records. */
static enum error add_apic(struct platform *platform, uint64_t id, uint64_t broadcast,
                           uint64_t flags)
{
    if (!(flags & CPU_ENABLED) || id == broadcast)
        return OK;
    return platform_add_cpu(platform, (struct machine_cpu){.id = id, .uid = MACHINE_NO_UID});
}

static enum error add_gicc(struct platform *platform, struct span record)
{
    struct machine_gic *gic = &platform->machine.gic;
    struct machine_cpu cpu = {
        .id = span_le(record, GICC_MPIDR, 8) & MPIDR_AFFINITY,
        .redistributor = paddr(span_le(record, GICC_REDISTRIBUTOR, 8)),
        .uid = span_le(record, GICC_UID, 4),
    };

    if (!(span_le(record, GICC_FLAGS, 4) & CPU_ENABLED))
        return OK;
    if (platform->machine.cpu_count == 0) {
        gic->cpu_interface = paddr(span_le(record, GICC_ADDRESS, 8));
        gic->pmu_irq = (unsigned)span_le(record, GICC_PMU_IRQ, 4);
    }
    return platform_add_cpu(platform, cpu);
}

static enum error parse_record(struct platform *platform, struct span record)
{
    struct machine_gic *gic = &platform->machine.gic;

    if (acpi_record_is(record, LOCAL_APIC, LOCAL_APIC_BYTES))
        return add_apic(platform, span_le(record, LOCAL_APIC_ID, 1), UINT8_MAX,
                        span_le(record, LOCAL_APIC_FLAGS, 4));
    if (acpi_record_is(record, X2APIC, X2APIC_BYTES))
        return add_apic(platform, span_le(record, X2APIC_ID, 4), UINT32_MAX,
                        span_le(record, X2APIC_FLAGS, 4));
    if (acpi_record_is(record, GICC, GICC_BYTES))
        return add_gicc(platform, record);
    if (acpi_record_is(record, GICR, GICR_BYTES)) {
        struct phys_range region = {paddr(span_le(record, GICR_ADDRESS, 8)),
                                    span_le(record, GICR_LENGTH, 4)};
        return platform_add_redistributors(platform, region);
    }
    if (acpi_record_is(record, GICD, GICD_BYTES) && !gic->distributor.value) {
        gic->distributor = paddr(span_le(record, GICD_ADDRESS, 8));
        gic->version = (unsigned)span_le(record, GICD_VERSION, 1);
    }
    return OK;
}

/* The table gives no pin counts, so a GSI belongs to the I/O APIC that starts nearest below it. */
static struct machine_pit_route find_pit_route(struct span table)
{
    struct machine_pit_route route = {0};
    struct span record;
    uint64_t gsi = 0;

    for (size_t offset = MADT_RECORDS; acpi_next_record(table, &offset, &record);) {
        if (acpi_record_is(record, OVERRIDE, OVERRIDE_BYTES) &&
            span_le(record, OVERRIDE_BUS, 1) == 0 && span_le(record, OVERRIDE_IRQ, 1) == 0) {
            gsi = span_le(record, OVERRIDE_GSI, 4);
            route.active_low =
                bit_field(span_le(record, OVERRIDE_FLAGS, 2), 1, 0) == POLARITY_ACTIVE_LOW;
            break;
        }
    }
    for (size_t offset = MADT_RECORDS; acpi_next_record(table, &offset, &record);) {
        uint64_t address = span_le(record, IO_APIC_ADDRESS, 4);
        uint64_t first_gsi = span_le(record, IO_APIC_FIRST_GSI, 4);

        if (acpi_record_is(record, IO_APIC, IO_APIC_BYTES) && address && first_gsi <= gsi &&
            (!route.ioapic.value || gsi - first_gsi < route.pin)) {
            route.ioapic = paddr(address);
            route.pin = (unsigned)(gsi - first_gsi);
        }
    }
    return route;
}

/*
 * Redistributors imply GICv3 if the MADT states no version. A CPU interface implies nothing: a
 * GICv3 may have one for old software.
 */
static bool has_redistributors(const struct machine *machine)
{
    return machine->gic.redistributor_region_count ||
           (machine->cpu_count && machine->cpus[0].redistributor.value);
}

enum error acpi_parse_madt(struct platform *platform, struct span table)
{
    struct machine *machine = &platform->machine;
    size_t offset = MADT_RECORDS;
    struct span record;
    enum error error = OK;

    if (machine->cpu_count) {
        log_note("ACPI: ignored a second MADT");
        return OK;
    }
    while (error == OK && acpi_next_record(table, &offset, &record))
        error = parse_record(platform, record);
    if (error == OK && span_le(table, offset + ACPI_RECORD_LENGTH, 1))
        log_note("ACPI: the MADT breaks off at offset 0x%x", (unsigned)offset);

    if (machine->gic.distributor.value && !machine->gic.version)
        machine->gic.version = has_redistributors(machine) ? 3 : 2;
    if (machine->gic.version >= 3)
        machine->gic.cpu_interface = paddr(0);
    machine->pit = find_pit_route(table);
    TRY(platform_drop_duplicate_cpus(platform));
    return error;
}
