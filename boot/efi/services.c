#include "boot/efi/services.h"

#include <stdlib.h>

#include "drivers/console/keys.h"
#include "drivers/console/log.h"
#include "drivers/efi/memmap.h"

#define TIMER_UNITS_PER_US 10

#define EXIT_ATTEMPTS 16

enum error efi_cancel_watchdog(void)
{
    EFI_STATUS status = efi.boot->SetWatchdogTimer(0, 0, 0, NULL);

    /* This means that the machine has no watchdog (UEFI 2.10, 7.5.1). */
    return status == EFI_UNSUPPORTED ? OK : efi_check("SetWatchdogTimer", status);
}

enum error efi_stall_us(uint64_t microseconds)
{
    return efi.boot ? efi_check("Stall", efi.boot->Stall(microseconds)) : ERR_UNSUPPORTED;
}

static void reset_system(EFI_RESET_TYPE type, const char *action)
{
    efi.system->RuntimeServices->ResetSystem(type, EFI_SUCCESS, 0, NULL);
    log_note("firmware: ResetSystem did not %s the machine", action);
}

void efi_poweroff(void)
{
    reset_system(EfiResetShutdown, "power off");
}

void efi_reset(void)
{
    reset_system(EfiResetCold, "reset");
}

/*
 * Firmware may be partly shut down even when the call fails, so from then on the only other call
 * is for a fresh map (UEFI 2.10, 7.4.6).
 */
static enum error exit_with_fresh_key(struct efi_memmap *map)
{
    EFI_BOOT_SERVICES *boot = efi.boot;
    EFI_STATUS status = EFI_INVALID_PARAMETER;

    for (unsigned i = 0; i < EXIT_ATTEMPTS && status == EFI_INVALID_PARAMETER; i++) {
        TRY(efi_check("GetMemoryMap", efi_memmap_fetch(map, boot)));
        efi.boot = NULL;
        status = boot->ExitBootServices(efi.image, map->key);
    }
    return efi_check("ExitBootServices", status);
}

enum error efi_exit_boot_services(void)
{
    struct efi_memmap map;

    TRY(efi_memmap_reserve(&map));
    enum error error = exit_with_fresh_key(&map);
    free(map.descriptors);
    return error;
}

struct key_wait {
    uint64_t wait_us;
    int key;
};

static int decode_key(EFI_INPUT_KEY key)
{
    static const int scanned[] = {
        [SCAN_UP] = KEY_UP,         [SCAN_DOWN] = KEY_DOWN,  [SCAN_RIGHT] = KEY_RIGHT,
        [SCAN_LEFT] = KEY_LEFT,     [SCAN_HOME] = KEY_HOME,  [SCAN_END] = KEY_END,
        [SCAN_DELETE] = KEY_DELETE, [SCAN_ESC] = KEY_ESCAPE,
    };

    if (key.ScanCode < COUNT_OF(scanned) && scanned[key.ScanCode])
        return scanned[key.ScanCode];
    /* Any character beyond ASCII becomes one code, which is not a key's. */
    return key.UnicodeChar ? (int)min_u64(key.UnicodeChar, UINT8_MAX) : KEY_OTHER;
}

static enum error await_key(uint64_t wait_us)
{
    EFI_EVENT events[] = {NULL, efi.system->ConIn ? efi.system->ConIn->WaitForKey : NULL};
    UINTN index;

    TRY(efi_check("CreateEvent", efi.boot->CreateEvent(EVT_TIMER, 0, NULL, NULL, &events[0])));

    enum error error = efi_check(
        "SetTimer", efi.boot->SetTimer(events[0], TimerRelative, wait_us * TIMER_UNITS_PER_US));
    if (error == OK)
        error =
            efi_check("WaitForEvent", efi.boot->WaitForEvent(events[1] ? 2 : 1, events, &index));
    return error_first(error, efi_check("CloseEvent", efi.boot->CloseEvent(events[0])));
}

/* The wait is in firmware's world, since firmware polls its keyboards from timer events. */
static enum error read_key(void *argument)
{
    SIMPLE_INPUT_INTERFACE *input = efi.system->ConIn;
    struct key_wait *wait = argument;
    EFI_INPUT_KEY key;

    if (wait->wait_us && await_key(wait->wait_us) != OK)
        TRY(efi_stall_us(wait->wait_us));
    if (input && input->ReadKeyStroke(input, &key) == EFI_SUCCESS)
        wait->key = decode_key(key);
    return OK;
}

int efi_read_key(uint64_t wait_us)
{
    struct key_wait wait = {wait_us, KEY_NONE};

    return efi_call(read_key, &wait) == OK ? wait.key : KEY_NONE;
}

void efi_wait_for_key(unsigned seconds)
{
    SIMPLE_INPUT_INTERFACE *input = efi.system->ConIn;
    uint64_t wait_us = seconds * UINT64_C(1000000);

    if (input && efi_check("ConIn.Reset", input->Reset(input, FALSE)) == OK)
        efi_read_key(wait_us);
    else
        efi_stall_us(wait_us);
}
