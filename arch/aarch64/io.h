/* The arm64 side of arch/io.h. */
#pragma once

#include "arch/base.h"

#define MMIO_ACCESSORS(bits, suffix, width)                                    \
    static inline uint##bits##_t mmio_read##bits(vaddr_t address)              \
    {                                                                          \
        uint##bits##_t value;                                                  \
        __asm__ volatile("ldr" suffix " %" width "0, [%1]"                     \
                         : "=r"(value)                                         \
                         : "r"(address.value)                                  \
                         : "memory");                                          \
        return value;                                                          \
    }                                                                          \
    static inline void mmio_write##bits(vaddr_t address, uint##bits##_t value) \
    {                                                                          \
        __asm__ volatile("str" suffix " %" width "0, [%1]"                     \
                         :                                                     \
                         : "r"(value), "r"(address.value)                      \
                         : "memory");                                          \
    }

MMIO_ACCESSORS(8, "b", "w")
MMIO_ACCESSORS(16, "h", "w")
MMIO_ACCESSORS(32, "", "w")
MMIO_ACCESSORS(64, "", "x")

/* There is no port space. These let portable code compile behind a test of CPU_HAS_PORTS. */
static inline uint8_t port_read8(uint16_t port)
{
    (void)port;
    __builtin_trap();
}

static inline void port_write8(uint16_t port, uint8_t value)
{
    (void)port;
    (void)value;
    __builtin_trap();
}

static inline void store_fence(void)
{
    __asm__ volatile("dsb st" : : : "memory");
}

static inline void store_barrier_before(void)
{
    store_fence();
}

static inline void store_barrier_after(void)
{
    store_fence();
}
