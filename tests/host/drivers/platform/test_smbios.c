#include "drivers/platform/smbios.h"

#include <stdlib.h>

#include "tests/host/expect.h"

/* A structure with no strings, the firmware's, the system's with its maker second, and the end. */
static const char table[] = "\x20\x04\x00\x00\0\0"
                            "\x00\x09\x01\x00\x01\x02\x00\x00\x03"
                            "Maker\0"
                            "1.2  \0"
                            "2026\0\0"
                            "\x01\x06\x02\x00\x02\x01"
                            "Box\0"
                            "Vendor\0\0"
                            "\x7f\x04\x03\x00\0";

static struct message machine, firmware;

/* From the heap, so that a read beyond the end shows. */
static void read_names(size_t bytes, size_t place, uint8_t flip)
{
    uint8_t *copy = memcpy(malloc(bytes), table, bytes);

    copy[place] ^= flip;
    machine = firmware = (struct message){0};
    smbios_read_names((struct span){copy, bytes}, &machine, &firmware);
    free(copy);
}

CASE(names_come_by_their_numbers)
{
    read_names(sizeof(table), 0, 0);
    assert_string_equal(machine.text, "Vendor Box");
    assert_string_equal(firmware.text, "Maker 1.2 2026");
}

CASE(a_cut_or_damaged_table_gives_only_its_own_text)
{
    for (size_t bytes = 1; bytes <= sizeof(table); bytes++) {
        for (size_t bit = 0; bit < 8 * bytes; bit++) {
            read_names(bytes, bit / 8, 1 << bit % 8);
            assert_true(strlen(machine.text) + strlen(firmware.text) < 3 * bytes);
        }
    }
}

CASE(both_entry_points_lead_to_the_table)
{
    uint8_t old[SMBIOS_ENTRY_BYTES] = {'_', 'S', 'M', '_', [0x16] = 0x34, 0x12, 0, 0, 0xf};
    uint8_t new[SMBIOS_ENTRY_BYTES] = {'_', 'S', 'M', '3', '_', [0x0f] = 0xff, [0x14] = 1};
    struct phys_range range = smbios_find_table((struct span){old, sizeof(old)});

    assert_true(range.base.value == 0xf0000 && range.bytes == 0x1234);
    range = smbios_find_table((struct span){new, sizeof(new)});
    assert_true(range.base.value == 4 * GIB && range.bytes == SMBIOS_MAX_TABLE_BYTES);
    assert_int_equal(smbios_find_table((struct span){0}).bytes, 0);
}
