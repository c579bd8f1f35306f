/* The arm64 side of arch/io.h. */
#pragma once

#include "arch/lib/base.h"

/* Those of store_sequences[], for a usage message. */
#define STORE_SEQUENCE_NAMES "loop, str, stp, st1, st64b"

/*
 * Set for either erratum of Device loads. The barrier then orders earlier stores before the load,
 * and load-acquire keeps two loads from being in flight together.
 */
extern bool arm_guards_device_loads __attribute__((visibility("hidden")));

#define MMIO_ACCESSORS(bits, suffix, width)                                    \
    static inline uint##bits##_t mmio_read##bits(vaddr_t address)              \
    {                                                                          \
        uint##bits##_t value;                                                  \
        if (UNLIKELY(arm_guards_device_loads))                                 \
            __asm__ volatile("dmb osh; ldar" suffix " %" width "0, [%1]"       \
                             : "=r"(value)                                     \
                             : "r"(address.value)                              \
                             : "memory");                                      \
        else                                                                   \
            __asm__ volatile("ldr" suffix " %" width "0, [%1]"                 \
                             : "=r"(value)                                     \
                             : "r"(address.value)                              \
                             : "memory");                                      \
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
#define PORT_ACCESSORS(bits)                                                 \
    static inline uint##bits##_t port_read##bits(uint16_t port)              \
    {                                                                        \
        (void)port;                                                          \
        __builtin_trap();                                                    \
    }                                                                        \
    static inline void port_write##bits(uint16_t port, uint##bits##_t value) \
    {                                                                        \
        (void)value;                                                         \
        port_read##bits(port);                                               \
    }

PORT_ACCESSORS(8)
PORT_ACCESSORS(16)
PORT_ACCESSORS(32)

static inline void dma_write_barrier(void)
{
    __asm__ volatile("dmb oshst" : : : "memory");
}

static inline void dma_read_barrier(void)
{
    __asm__ volatile("dmb oshld" : : : "memory");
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

static inline void load_fence(void)
{
    __asm__ volatile("dsb ld" : : : "memory");
}
