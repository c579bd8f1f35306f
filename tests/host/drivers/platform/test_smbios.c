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
    smbios_read_identity((struct span){0}, (struct span){copy, bytes}, &(struct identity){0});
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

#define UUID "\x00\x11\x22\x33\x44\x55\x66\x77\x88\x99\xaa\xbb\xcc\xdd\xee\xff"
#define ENTRY_3_0 "_SM3_c\x18\x03\x00"

static struct identity read_identity(const char *entry, const char *uuid, const char *serial)
{
    uint8_t system[160] = {1, 25, [7] = 1};
    struct identity identity = {0};

    memcpy(system + 8, uuid, IDENTITY_UUID_BYTES);
    memcpy(system + 25, serial, strlen(serial) + 1);
    smbios_read_identity((struct span){(const uint8_t *)entry, strlen(entry) + 1},
                         (struct span){system, sizeof(system)}, &identity);
    return identity;
}

CASE(the_uuids_byte_order_follows_the_version)
{
    assert_string_equal(read_identity("_SM_c\x1f\x02\x05", UUID, "").uuid,
                        "00112233-4455-6677-8899-aabbccddeeff");
    assert_string_equal(read_identity("_SM_c\x1f\x02\x06", UUID, "").uuid,
                        "33221100-5544-7766-8899-aabbccddeeff");
    assert_string_equal(read_identity(ENTRY_3_0, UUID, "").uuid,
                        "33221100-5544-7766-8899-aabbccddeeff");
}

CASE(placeholders_identify_nothing)
{
    static const char *const serials[] = {"To be filled by O.E.M.",
                                          "Default string",
                                          "System Serial Number",
                                          "Not Specified",
                                          "0123456789",
                                          "00000000",
                                          "XXXX-XXXX",
                                          "\xff\xff",
                                          "  ",
                                          "N/A"};
    char uuid[IDENTITY_UUID_BYTES] = {0};

    for (size_t i = 0; i < COUNT_OF(serials); i++)
        assert_string_equal(read_identity(ENTRY_3_0, UUID, serials[i]).serial, "");
    assert_string_equal(read_identity(ENTRY_3_0, UUID, " 007 F0X ").serial, "007 F0X");
    assert_string_equal(read_identity(ENTRY_3_0, uuid, "").uuid, "");
    assert_string_equal(read_identity(ENTRY_3_0, memset(uuid, 0xff, sizeof(uuid)), "").uuid, "");
    assert_string_equal(read_identity(ENTRY_3_0, "\0\2\0\3\0\4\0\5\0\6\0\7\0\10\0\11", "").uuid,
                        "");
}

CASE(a_table_without_an_identity_keeps_the_device_trees)
{
    struct identity identity = {.serial = "board-7"};

    smbios_read_identity((struct span){0}, (struct span){(const uint8_t *)table, sizeof(table)},
                         &identity);
    assert_string_equal(identity.serial, "board-7");
    assert_string_equal(identity.uuid, "");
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
