#include "drivers/platform/expect.h"
#include "tests/host/expect.h"

static struct memmap_entry entries[3];
static const struct platform platform = {.firmware = {"Acme 1.2, UEFI 2.7"},
                                         .memory = {entries, .count = COUNT_OF(entries)}};

static struct message check(const char *text)
{
    struct machine_expectation expectation;

    assert_int_equal(machine_expectation_parse(text, &expectation), OK);
    return machine_expectation_check(&expectation, &platform, 64);
}

static void list_ram(uint64_t bytes)
{
    entries[0] = (struct memmap_entry){{paddr(0), bytes - MIB}, MEMMAP_CONVENTIONAL, 0};
    entries[1] = (struct memmap_entry){{paddr(bytes - MIB), MIB}, MEMMAP_RUNTIME_DATA, 0};
    entries[2] = (struct memmap_entry){{paddr(TIB), TIB}, MEMMAP_MMIO, 0};
}

CASE(what_cannot_be_meant_is_refused)
{
    static const char *const texts[] = {
        "machine",         "machine,",          "machine,cpus=0",        "machine,ram=256",
        "machine,ram=1GB", "machine,firmware=", "machine,cpus=1,cpus=1", "machine,firmware=*,cpu=4",
    };
    struct machine_expectation expectation;

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (machine_expectation_parse(texts[i], &expectation) == OK)
            fail_msg("\"%s\" was accepted", texts[i]);
    }
}

CASE(firmware_may_keep_some_ram_but_not_a_module)
{
    list_ram(8 * GIB - 700 * MIB);
    assert_string_equal(check("machine,ram=8G").text, "");
    assert_contains(check("machine,ram=16G").text, "actual 7492 MiB");
    list_ram(381 * GIB);
    assert_string_equal(check("machine,ram=384G").text, "");
    list_ram(368 * GIB);
    assert_contains(check("machine,ram=384G").text, "expected at least 388096 MiB");
}

CASE(each_unmet_term_is_named)
{
    assert_string_equal(check("machine,firmware=Acme 1.?,UEFI*,cpus=64").text, "");
    assert_string_equal(check("machine,cpus=32,firmware=*1.3*").text,
                        "--expect=machine,cpus=32,firmware=*1.3*: expected 32 CPUs, actual 64; "
                        "the firmware is \"Acme 1.2, UEFI 2.7\"");
}
