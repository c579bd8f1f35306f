/*
 * Device registers. Each accessor is one instruction of exactly that width, with plain addressing,
 * which a hypervisor can emulate. None of them orders accesses to RAM.
 *
 *   uintN_t mmio_readN(vaddr_t)            N is 8, 16, 32 or 64
 *   void mmio_writeN(vaddr_t, uintN_t)
 *   uint8_t port_read8(uint16_t)           only if CPU_HAS_PORTS
 *   void port_write8(uint16_t, uint8_t)
 *   void store_fence(void)                 earlier stores, write-combining ones too, leave the
 *                                          CPU before any later access
 */
#pragma once

#include "arch/cpu.h"

#if defined(PLUMB_HOST)
#include "arch/host/io.h"
#elif defined(__x86_64__)
#include "arch/x86_64/io.h"
#else
#include "arch/aarch64/io.h"
#endif

#define STORE_BLOCK_BYTES 64

/* Loads 64 bytes, then stores them in ascending order with nothing between. Both are aligned. */
void store_block(vaddr_t destination, const void *source);
