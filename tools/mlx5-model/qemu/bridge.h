/* Carries what the guest's CPUs do to the model. Any thread may call these. */
#pragma once

#include "tools/mlx5-model/qemu/guest.h"

struct bridge_settings {
    const struct guest_architecture *guest;
    const char *mode;
    const char *bar_path, *report_path, *socket_path;
    const char *device_id; /* of the ivshmem device */
};

void bridge_open(const struct bridge_settings *chosen);

/* Reports the leaks, then a last line. */
void bridge_close(void);

/*
 * A load or store that has just been made. `place` is QEMU's idea of its physical address, which
 * within one device is off by a constant.
 */
void bridge_access(unsigned cpu, bool is_store, uint64_t address, uint64_t place, unsigned bytes);

void bridge_effect(unsigned cpu, enum guest_effect effect);

/* Before each block of instructions: holds the CPU back while the machine is being stopped. */
void bridge_pace(unsigned cpu);
