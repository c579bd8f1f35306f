#include "boot/efi/services.h"

#include "boot/efi/pages.h"
#include "drivers/efi/console.h"
#include "tests/host/drivers/efi/fake_firmware.h"
#include "tests/host/expect.h"

static EFI_STATUS next_status;

static EFI_STATUS EFIAPI output_string(SIMPLE_TEXT_OUTPUT_INTERFACE *console, CHAR16 *text)
{
    assert_non_null(console);
    assert_non_null(text);
    assert_int_equal(firmware.exit_calls, 0);
    return EFI_SUCCESS;
}

static void open_console(void)
{
    static SIMPLE_TEXT_OUTPUT_INTERFACE console = {.OutputString = output_string};

    firmware.system.ConOut = &console;
    log_add_sink(efi_console_open());
}

CASE(the_exit_outlasts_stale_keys_and_a_growing_map)
{
    for (unsigned stale = 0; stale <= 10; stale++) {
        fake_firmware_reset(NULL);
        open_console();
        firmware.stale_keys = stale;
        firmware.growth_entries = 10;
        assert_int_equal(efi_exit_boot_services(), OK);
        assert_true(firmware.exited);
        assert_int_equal(firmware.exit_calls, stale + 1);
        assert_string_equal(expect_log(), "");
    }
}

CASE(the_exit_gives_up_in_bounded_time_and_calls_nothing_more)
{
    open_console();
    firmware.stale_keys = 1000;
    assert_int_equal(efi_exit_boot_services(), ERR_FIRMWARE);
    assert_in_range(firmware.exit_calls, 2, 100);
    assert_contains(expect_log(), "ExitBootServices returned EFI_INVALID_PARAMETER");
    assert_null(efi.boot);
    log_flush();
    assert_contains(expect_log(), "firmware's console stops here");
}

CASE(the_exit_retries_nothing_but_a_stale_key)
{
    firmware.exit_status = EFI_DEVICE_ERROR;
    assert_int_equal(efi_exit_boot_services(), ERR_FIRMWARE);
    assert_int_equal(firmware.exit_calls, 1);

    fake_firmware_reset(NULL);
    firmware.stale_keys = 1;
    firmware.growth_entries = FAKE_MAP_ENTRIES;
    assert_int_equal(efi_exit_boot_services(), ERR_FIRMWARE);
    assert_contains(expect_log(), "GetMemoryMap returned EFI_BUFFER_TOO_SMALL");
}

static EFI_STATUS EFIAPI set_watchdog(UINTN seconds, UINT64 code, UINTN bytes, CHAR16 *data)
{
    assert_true(seconds == 0 && code == 0 && bytes == 0 && !data);
    return next_status;
}

CASE(a_missing_watchdog_is_no_failure)
{
    firmware.boot.SetWatchdogTimer = set_watchdog;
    next_status = EFI_UNSUPPORTED;
    assert_int_equal(efi_cancel_watchdog(), OK);
    next_status = EFI_DEVICE_ERROR;
    assert_int_equal(efi_cancel_watchdog(), ERR_FIRMWARE);
}

static EFI_STATUS EFIAPI reset_system(EFI_RESET_TYPE type, EFI_STATUS status, UINTN bytes,
                                      CHAR16 *data)
{
    assert_true(status == EFI_SUCCESS && bytes == 0 && !data);
    check_expected(type);
    return EFI_UNSUPPORTED;
}

CASE(a_reset_that_returns_is_noted)
{
    firmware.runtime.ResetSystem = reset_system;
    assert_int_equal(efi_exit_boot_services(), OK);
    expect_value(reset_system, type, EfiResetShutdown);
    efi_poweroff();
    expect_value(reset_system, type, EfiResetCold);
    efi_reset();
    assert_contains(expect_log(), "did not power off");
}

static uint64_t allocate(struct page_request request)
{
    paddr_t base;

    assert_int_equal(efi_pages_allocate(request, &base), OK);
    return base.value;
}

static void assert_all_is_freed(void)
{
    assert_int_equal(efi_pages_free_all(), EFI_SUCCESS);
    assert_int_equal(fake_firmware_pages_in_use(), 0);
    assert_int_equal(firmware.pool_blocks, 0);
}

CASE(pages_go_where_they_are_asked_for)
{
    struct page_request at = {.bytes = 1, .placement = PAGES_AT, .address = {2 * MIB}};
    paddr_t base;

    assert_int_equal(allocate(at), 2 * MIB);
    assert_int_equal(firmware.pages[2 * MIB / EFI_PAGE_SIZE], EfiLoaderData);
    assert_int_equal(efi_pages_allocate(at, &base), ERR_NO_MEMORY);

    struct page_request below = {.bytes = 1, .placement = PAGES_BELOW, .address = {MIB - 1}};
    assert_int_equal(allocate(below), MIB - 8 * KIB);
    assert_int_equal(firmware.pages[MIB / EFI_PAGE_SIZE - 2], EfiLoaderData);
    assert_string_equal(expect_log(), "");
    assert_all_is_freed();
}

CASE(bad_page_requests_are_refused)
{
    static const struct page_request requests[] = {
        {.bytes = 0},
        {.bytes = UINT64_MAX},
        {.bytes = 1, .alignment = 12 * KIB},
        {.bytes = 1, .placement = PAGES_AT},
        {.bytes = 1, .placement = PAGES_BELOW},
        {.bytes = 1, .placement = PAGES_AT, .address = {4 * KIB}, .alignment = 8 * KIB},
    };
    paddr_t base;

    for (size_t i = 0; i < COUNT_OF(requests); i++)
        assert_in_range(efi_pages_allocate(requests[i], &base), ERR_INVALID, ERR_ALIGNMENT);
    assert_int_equal(fake_firmware_pages_in_use(), 0);
}

CASE(page_zero_is_never_handed_out)
{
    firmware.allocates_upward = true;
    assert_int_equal(allocate((struct page_request){.bytes = 8 * KIB}), 4 * KIB);
    assert_all_is_freed();
}

CASE(aligned_pages_waste_nothing_and_all_come_back)
{
    uint64_t seed = 5;
    size_t pages = 0;

    for (unsigned i = 0; i < 40; i++) {
        struct page_request request = {.bytes = 1 + expect_random(&seed) % (40 * KIB),
                                       .alignment = BIT(expect_random(&seed) % 20)};
        uint64_t base = allocate(request);

        pages += align_up(request.bytes, EFI_PAGE_SIZE) / EFI_PAGE_SIZE;
        assert_true(is_aligned(base, request.alignment));
        assert_int_equal(firmware.pages[(base + request.bytes - 1) / EFI_PAGE_SIZE], EfiLoaderData);
        assert_int_equal(fake_firmware_pages_in_use(), pages);
    }
    assert_all_is_freed();
}

/* The fake's 16 MiB: RAM up to 8 MiB, and above it every kind that Plumb may not use. */
static void read_mixed_map(struct memmap *map)
{
    const uint64_t pages = MIB / EFI_PAGE_SIZE, cached = MEMMAP_WRITE_BACK;
    const uint64_t descriptors[][5] = {
        {MEMMAP_CONVENTIONAL, 0, 0, 8 * pages, cached},
        {MEMMAP_CONVENTIONAL, 8 * MIB, 0, pages, cached | MEMMAP_NON_VOLATILE},
        {MEMMAP_PERSISTENT, 9 * MIB, 0, pages, cached},
        {MEMMAP_UNACCEPTED, 10 * MIB, 0, pages, cached},
        {MEMMAP_CONVENTIONAL, 11 * MIB, 0, pages, 0},
        {MEMMAP_CONVENTIONAL, 12 * MIB, 0, 4 * pages, cached | MEMMAP_SPECIAL_PURPOSE},
    };

    assert_int_equal(memmap_parse(map, descriptors, sizeof(descriptors), sizeof(*descriptors)), OK);
}

CASE(ram_is_found_wherever_firmware_would_have_put_it)
{
    const struct phys_range excluded = {paddr(3 * MIB + 1), MIB};
    const struct page_request request = {.bytes = 200 * KIB, .alignment = 64 * KIB};
    struct memmap map;
    paddr_t base;
    size_t count = 0;

    read_mixed_map(&map);
    assert_int_equal(memmap_exclude(&map, &excluded, 1), OK);
    for (; efi_pages_allocate_ram(&map, request, &base) == OK; count++) {
        assert_in_range(base.value, 1, 8 * MIB - request.bytes);
        assert_false(phys_range_overlaps(excluded, (struct phys_range){base, request.bytes}));
        assert_true(is_aligned(base.value, request.alignment));
    }
    /* Each takes 256 KiB; page zero and the excluded range's last page cost one each. */
    assert_int_equal(count, 7 * 4 - 2);
    assert_int_equal(fake_firmware_pages_in_use(), count * request.bytes / EFI_PAGE_SIZE);
    assert_all_is_freed();
    memmap_free(&map);
}

CASE(a_placement_still_holds_in_ram)
{
    struct page_request at = {.bytes = 8 * KIB, .placement = PAGES_AT, .address = {12 * MIB}};
    struct page_request below = {.bytes = 8 * KIB, .placement = PAGES_BELOW, .address = {MIB}};
    struct memmap map;
    paddr_t base;

    read_mixed_map(&map);
    assert_int_equal(memmap_exclude(&map, &(struct phys_range){paddr(MIB / 2), MIB}, 1), OK);
    assert_int_equal(efi_pages_allocate_ram(&map, at, &base), ERR_NO_MEMORY);
    assert_int_equal(efi_pages_allocate_ram(&map, below, &base), OK);
    assert_int_equal(base.value, MIB / 2 - 8 * KIB);
    assert_all_is_freed();
    memmap_free(&map);
}

FIXTURE(.setup = fake_firmware_reset);
