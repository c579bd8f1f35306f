#include <stdlib.h>

#include "drivers/console/log.h"
#include "drivers/platform/builder.h"
#include "tests/host/drivers/platform/parser_support.h"

static void assert_log_is(const char *expected)
{
    size_t bytes;

    assert_string_equal(log_read(0, log_end(), &bytes), expected);
}

CASE(an_empty_snapshot_says_what_is_missing)
{
    platform_describe(*state);
    assert_log_is("# CPUs: unknown, with neither ACPI nor a device tree\n"
                  "# RAM: none described\n"
                  "# PCI: 0 functions, no ECAM\n"
                  "# UART: none described\n");
}

CASE(a_small_machine_takes_five_lines)
{
    static const uint64_t descriptor[5] = {MEMMAP_CONVENTIONAL, GIB, 0, 512, MEMMAP_WRITE_BACK};
    struct platform *platform = *state;

    platform->described_by = "ACPI";
    platform->machine.psci = PSCI_HVC;
    platform->console = (struct uart_spec){UART_16550, false, GIB / 2, 4, 1, "SPCR"};
    platform->functions = calloc(1, sizeof(*platform->functions));
    platform->functions[platform->function_count++].config = malloc(64);
    assert_int_equal(platform_add_cpu(platform, (struct machine_cpu){0}), OK);
    assert_int_equal(platform_add_ecam(platform, (struct ecam_window){2, 1, 255, paddr(TIB)}), OK);
    assert_int_equal(
        memmap_parse(&platform->memory, descriptor, sizeof(descriptor), sizeof(descriptor)), OK);

    platform_describe(platform);
    assert_log_is("# CPUs: 1 (ACPI), PSCI by HVC\n"
                  "# RAM: 2 MiB in 1 range, up to 0x40200000\n"
                  "# PCI: 1 function\n"
                  "# ECAM: segment 0002, buses 01-ff, base 0x10000000000\n"
                  "# UART: 16550 at 0x20000000, stride 4, width 1 (SPCR)\n");
}

CASE(many_segments_are_counted_not_listed)
{
    struct ecam_window window = {.last_bus = 255, .base = paddr(TIB)};

    for (; window.segment < PLATFORM_MAX_RANGES; window.segment++)
        assert_int_equal(platform_add_ecam(*state, window), OK);
    assert_int_equal(platform_add_ecam(*state, window), ERR_TOO_LARGE);
    platform_describe(*state);
    assert_int_equal(notes_with("ECAM: segment"), 8);
    assert_int_equal(notes_with("ECAM: and 4088 more"), 1);
}

FIXTURE(.setup = parser_setup, .teardown = parser_teardown);
