#include "boot/efi/mp.h"

#include "drivers/efi/efi.h"

#define BUSY_LIMIT_US 10000000
#define POLL_US 100

typedef VOID EFIAPI mp_procedure(VOID *argument);

/* gnu-efi has no header for it. */
struct mp_services {
    void *get_number_of_processors;
    void *get_processor_info;
    EFI_STATUS(EFIAPI *startup_all_aps)
    (struct mp_services *self, mp_procedure *procedure, BOOLEAN one_by_one, EFI_EVENT done,
     UINTN timeout_us, VOID *argument, UINTN **failed);
};

static struct mp_services *services;
static EFI_EVENT done;
static bool outstanding;

static VOID EFIAPI enter(VOID *argument)
{
    (void)argument;
    smp_enter_from_firmware();
}

/* Firmware looks for finished CPUs only ten times a second, or when it is asked to start them. */
static enum error start_all(void *unused)
{
    EFI_STATUS status = EFI_NOT_READY;

    (void)unused;
    if (!done)
        TRY(efi_check("CreateEvent", efi.boot->CreateEvent(0, TPL_CALLBACK, NULL, NULL, &done)));
    POLL_SPINNING (deadline_in_us(BUSY_LIMIT_US)) {
        status = services->startup_all_aps(services, enter, FALSE, done, 0, NULL, NULL);
        if (status != EFI_NOT_READY)
            break;
    }
    TRY(efi_check("StartupAllAPs", status));

    /* Clears the event from the previous call. This call's CPUs stay until Plumb releases them. */
    status = efi.boot->CheckEvent(done);
    outstanding = true;
    return status == EFI_NOT_READY ? OK : efi_check("CheckEvent", status);
}

static enum error launch(void)
{
    return efi_call(start_all, NULL);
}

smp_launcher *efi_mp_launcher(void)
{
    EFI_GUID guid = {0x3fdda605, 0xa76e, 0x4f46, {0xad, 0x29, 0x12, 0xf4, 0x53, 0x1b, 0x3d, 0x08}};

    if (EFI_ERROR(efi.boot->LocateProtocol(&guid, NULL, (VOID **)&services)))
        return NULL;
    return launch;
}

enum error efi_mp_close(void)
{
    if (!done)
        return OK;

    EFI_STATUS status = outstanding ? EFI_NOT_READY : EFI_SUCCESS;

    POLL_PAUSING (deadline_in_us(BUSY_LIMIT_US), clock_delay_us(POLL_US)) {
        if (!outstanding || (status = efi.boot->CheckEvent(done)) != EFI_NOT_READY)
            break;
    }
    TRY(efi_check("CheckEvent, for the end of StartupAllAPs,", status));
    return efi_check("CloseEvent", efi.boot->CloseEvent(done));
}
