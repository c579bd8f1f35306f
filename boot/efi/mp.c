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
static enum error start_all(void)
{
    struct deadline deadline = deadline_in_us(BUSY_LIMIT_US);
    EFI_STATUS status;

    if (!done)
        TRY(efi_check("CreateEvent", efi.boot->CreateEvent(0, TPL_CALLBACK, NULL, NULL, &done)));
    do {
        status = services->startup_all_aps(services, enter, FALSE, done, 0, NULL, NULL);
    } while (status == EFI_NOT_READY && !deadline_passed(deadline));
    TRY(efi_check("StartupAllAPs", status));

    /* Clears the signal of the round before. This one cannot end until Plumb lets it. */
    status = efi.boot->CheckEvent(done);
    outstanding = true;
    return status == EFI_NOT_READY ? OK : efi_check("CheckEvent", status);
}

static void start_outside(void *result)
{
    *(enum error *)result = start_all();
}

static enum error launch(void)
{
    enum error error;

    cpu_call_firmware(start_outside, &error);
    return error;
}

smp_launcher *efi_mp_launcher(void)
{
    EFI_GUID guid = {0x3fdda605, 0xa76e, 0x4f46, {0xad, 0x29, 0x12, 0xf4, 0x53, 0x1b, 0x3d, 0x08}};

    if (!efi.boot || EFI_ERROR(efi.boot->LocateProtocol(&guid, NULL, (VOID **)&services)))
        return NULL;
    return launch;
}

enum error efi_mp_close(void)
{
    if (!done)
        return OK;

    struct deadline deadline = deadline_in_us(BUSY_LIMIT_US);
    while (outstanding) {
        EFI_STATUS status = efi.boot->CheckEvent(done);

        outstanding = status == EFI_NOT_READY && !deadline_passed(deadline);
        if (outstanding)
            clock_delay_us(POLL_US);
        else
            TRY(efi_check("CheckEvent, for the end of StartupAllAPs,", status));
    }
    return efi_check("CloseEvent", efi.boot->CloseEvent(done));
}
