/* The boot CPU's local APIC, as a sender (Intel SDM volume 3, 11.6 and 11.12). */
#pragma once

#include "arch/lib/base.h"

#define APIC_MODEL_PAGE 0xfee00000

struct apic_message {
    uint32_t destination;
    unsigned mode; /* the delivery mode */
    unsigned vector;
};

enum {
    DELIVERY_FIXED = 0,
    DELIVERY_NMI = 4,
    DELIVERY_INIT = 5,
    DELIVERY_STARTUP = 6,
};

struct apic_model {
    void (*deliver)(struct apic_message message);
    bool stuck; /* an xAPIC never finishes sending */
    /* A handler that runs once, after this many more writes. */
    unsigned writes_until_handler;
    void (*handler)(void);
    /* Each CPU's own IA32_APIC_BASE, by index. */
    uint64_t base[8];
};

extern struct apic_model apic_model;

/* Installs a fresh model. Whatever the SDM forbids in that mode fails the case. */
void apic_model_start(bool x2apic, void (*deliver)(struct apic_message message));
