#include "boot/efi/services.h"

#include <stdlib.h>

#include "drivers/console/keys.h"
#include "drivers/console/log.h"
#include "drivers/efi/memmap.h"

#define KEY_POLLS_PER_SECOND 50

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

static enum error read_stop_key(void *name)
{
    SIMPLE_INPUT_INTERFACE *input = efi.system->ConIn;
    EFI_INPUT_KEY key;

    for (unsigned i = 0; i < KEYS_PER_POLL && input; i++) {
        if (input->ReadKeyStroke(input, &key) != EFI_SUCCESS)
            break;
        if (key.ScanCode == SCAN_ESC)
            *(const char **)name = KEY_NAME_ESCAPE;
        else if (key.UnicodeChar == KEY_INTERRUPT)
            *(const char **)name = KEY_NAME_INTERRUPT;
    }
    return OK;
}

const char *efi_stop_key(void)
{
    const char *name = NULL;

    return efi_call(read_stop_key, &name) == OK ? name : NULL;
}

void efi_wait_for_key(unsigned seconds)
{
    SIMPLE_INPUT_INTERFACE *input = efi.system->ConIn;
    EFI_INPUT_KEY key;

    if (input && efi_check("ConIn.Reset", input->Reset(input, FALSE)) != OK)
        input = NULL;
    for (unsigned polls = seconds * KEY_POLLS_PER_SECOND; polls > 0; polls--) {
        if ((input && input->ReadKeyStroke(input, &key) == EFI_SUCCESS) ||
            efi_stall_us(1000000 / KEY_POLLS_PER_SECOND) != OK)
            return;
    }
}
