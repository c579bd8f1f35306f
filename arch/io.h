/*
 * Device registers. Each accessor is one instruction of exactly that width, with plain addressing,
 * which a hypervisor can emulate, at an aligned address. None of them orders accesses to RAM.
 *
 *   uintN_t mmio_readN(vaddr_t)            N is 8, 16, 32 or 64
 *   void mmio_writeN(vaddr_t, uintN_t)
 *   uintN_t port_readN(uint16_t)           N is 8, 16 or 32; only if CPU_HAS_PORTS
 *   void port_writeN(uint16_t, uintN_t)
 *   void dma_write_barrier(void)           a device sees earlier stores to RAM before later stores
 *   void dma_read_barrier(void)            earlier loads, of RAM or a device, precede what follows
 *   void store_fence(void)                 earlier stores, write-combining ones too, leave the
 *                                          CPU before any later access
 *   void store_barrier_before(void)        earlier stores, to RAM or a device, are visible to a
 *                                          device before a later block of arch/store.h
 *   void store_barrier_after(void)         an earlier block is pushed out, ahead of later stores
 *   void load_fence(void)                  earlier loads, write-combining ones too, have their
 *                                          values before any later access
 */
#pragma once

#include "arch/cpu.h"

#if defined(PLUMB_HOST)
#include "arch/inline/host/io.h"
#elif defined(__x86_64__)
#include "arch/inline/x86_64/io.h"
#else
#include "arch/inline/aarch64/io.h"
#endif

/* The same for a width of 1, 2, 4 or 8 bytes that is a variable. */
static inline uint64_t mmio_read(vaddr_t address, unsigned bytes)
{
    if (bytes == 1)
        return mmio_read8(address);
    if (bytes == 2)
        return mmio_read16(address);
    return bytes == 4 ? mmio_read32(address) : mmio_read64(address);
}

static inline void mmio_write(vaddr_t address, unsigned bytes, uint64_t value)
{
    if (bytes == 1)
        mmio_write8(address, (uint8_t)value);
    else if (bytes == 2)
        mmio_write16(address, (uint16_t)value);
    else if (bytes == 4)
        mmio_write32(address, (uint32_t)value);
    else
        mmio_write64(address, value);
}
