/* MADTs that leave the GIC's version unstated. test_acpi.c has the ordinary ones. */
#include "drivers/platform/acpi_tables.h"
#include "tests/host/drivers/platform/parser_support.h"

/* One record of each kind, after the header. */
#define GICD 44
#define GICC (GICD + 24)
#define GICR (GICC + 80)
#define END (GICR + 16)

#define INTERFACE 0x2c000000

static struct machine_gic parse(struct platform *platform, uint64_t own, uint64_t region)
{
    uint8_t table[END] = {[GICD] = 0x0c, 24, [GICC] = 0x0b, 80, [GICR] = 0x0e, 16};

    put_le(table + GICD + 8, 8, 0x2f000000);
    put_le(table + GICC + 12, 4, 1);
    put_le(table + GICC + 32, 8, INTERFACE);
    put_le(table + GICC + 60, 8, own);
    put_le(table + GICR + 4, 8, region);
    put_le(table + GICR + 12, 4, MIB);
    platform_free(platform);
    assert_int_equal(acpi_parse_madt(platform, (struct span){table, region ? END : GICR}), OK);
    return platform->machine.gic;
}

CASE(redistributors_mean_version_3_despite_a_cpu_interface)
{
    assert_int_equal(parse(*state, 0x2f100000, 0).version, 3);
    assert_int_equal(parse(*state, 0, 0x2f100000).version, 3);
    assert_int_equal(parse(*state, 0, 0x2f100000).cpu_interface.value, 0);
}

CASE(without_them_it_is_version_2)
{
    struct machine_gic gic = parse(*state, 0, 0);

    assert_int_equal(gic.version, 2);
    assert_int_equal(gic.cpu_interface.value, INTERFACE);
}

FIXTURE(.setup = parser_setup, .teardown = parser_teardown);
