/*
 * A mode is all that differs between running beside firmware and taking the machine over. Only
 * the code in main.c that chooses between the two knows which is which.
 */
#pragma once

#include "boot/network.h"
#include "boot/output/dashboard.h"
#include "boot/output/verdict.h"
#include "drivers/console/keys.h"
#include "drivers/device/device.h"

/* A mode leaves out the steps that it does not need, but for `enter` and the screen's. */
struct mode {
    const char *name; /* for the log */
    bool probes_uart;
    bool can_return; /* to firmware; if not, a run halts unless --finish says otherwise */
    const struct device_backend *devices;
    struct nic_backend nic;

    /* These come in this order, in firmware's world. */
    void (*open_console)(void);
    enum error (*check_grants)(const struct grants *grants, struct message *refusal);
    enum error (*map_output)(const struct survey *survey, bool dry_run, struct mm_layout *layout,
                             struct message *problem);
    enum error (*take_devices)(const struct grants *grants);
    enum error (*enter)(const struct survey *survey);

    /* Once Plumb's own tables are in use. */
    void (*start_output)(void);

    /* These work in either world. */
    key_reader *read_key;
    struct log_sink *(*console)(void); /* where those keys' echo goes; may give NULL */
    enum error (*clear_screen)(void);
    enum error (*show_verdict)(const struct verdict_panel *panel);
    /* Keeps the log off the screen, or lets new lines on again. False if it cannot. */
    bool (*hide_log)(bool hidden);
    enum error (*show_dashboard)(struct dashboard *dashboard);
    void (*restore_devices)(void);
    void (*drain_output)(void);
    void (*end_machine)(bool power_off); /* tried before firmware's ResetSystem */

    /* For a mode that can return: gives the CPUs back, and returns whether they all went. */
    bool (*release_cpus)(void);
    void (*wait_for_key)(unsigned seconds);
};

extern const struct mode mode_firmware, mode_takeover;
