/* Any NIC that firmware has a driver for: the Simple Network Protocol (UEFI 2.10, 24.1). */
#pragma once

#include "drivers/nic/nic.h"
#include "drivers/platform/platform.h"

struct snp_port {
    void *handle;
    const struct pci_function *function; /* NULL for one on USB or on no bus */
    uint8_t mac[NIC_MAC_BYTES];
    bool booted; /* the image came through it */
};

/* Call these three in firmware's world. This one lists the ports with a driver, and only reads. */
size_t efi_snp_list(const struct platform *platform, struct snp_port *ports, size_t capacity);

/* Starts firmware's driver, which a fast boot leaves out. False if firmware has none. */
bool efi_snp_connect(const struct pci_function *function);
void efi_snp_disconnect(const struct pci_function *function);

/* Takes the port from firmware's own stack, until the NIC's stop(). It logs a failure. */
MUST_CHECK enum error efi_snp_open(const struct snp_port *port, struct nic **nic);
