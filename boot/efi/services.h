/* Firmware's watchdog, delay, reset and exit. Call these from outside Plumb's own page tables. */
#pragma once

#include "drivers/efi/efi.h"

/* Firmware would otherwise reset the machine five minutes after starting a boot entry. */
enum error efi_cancel_watchdog(void);

enum error efi_stall_us(uint64_t microseconds);

/* Keys that were pressed before do not count. */
void efi_wait_for_key(unsigned seconds);

/* A key_reader, for either world. */
int efi_read_key(uint64_t wait_us);

/* These also work after a takeover. They return, with a note, only if firmware did not act. */
void efi_poweroff(void);
void efi_reset(void);

/*
 * Leaves boot services. Close the log file and remove the firmware console first. After an error,
 * efi.boot tells whether firmware is still whole: if it is NULL, there is no way back.
 */
enum error efi_exit_boot_services(void);
