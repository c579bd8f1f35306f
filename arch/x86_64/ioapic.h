/* The I/O APIC that serves ISA IRQ 0 (Intel 82093AA), and the 8259's way through it. */
#pragma once

#include "arch/lib/base.h"

/* The number of pins, or 0 if firmware names no such I/O APIC or it does not answer. */
unsigned ioapic_pin_count(void);

/* The low half of a pin's route has the layout of the local APIC's table. Only on the boot CPU. */
uint32_t ioapic_read_route(unsigned pin, unsigned half);
void ioapic_write_route(unsigned pin, unsigned half, uint32_t value);

/*
 * Firmware may route the 8259 through a pin, as ExtINT, and not through LINT0 (MultiProcessor
 * Specification 1.4, 3.6.2.2). Such interrupts ignore the task priority, so the pin is masked while
 * the boot CPU is in Plumb's world.
 */
void ioapic_mask_extint(void);
void ioapic_restore_extint(void);

/* That pin, or -1. */
int ioapic_extint_pin(void);

/* Ends an interrupt that the 8259 sent before its pin was masked. False if it sent none. */
bool ioapic_absorb_extint(void);
