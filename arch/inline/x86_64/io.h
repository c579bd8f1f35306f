/* The x86-64 side of arch/io.h. */
#pragma once

#include "arch/lib/base.h"

/* Those of store_sequences[], for a usage message. */
#define STORE_SEQUENCE_NAMES "loop, mov, rep-movsq, sse2, non-temporal, avx, avx512, movdir64b"

#define MMIO_ACCESSORS(bits)                                                            \
    static inline uint##bits##_t mmio_read##bits(vaddr_t address)                       \
    {                                                                                   \
        uint##bits##_t value;                                                           \
        __asm__ volatile("mov (%1), %0" : "=r"(value) : "r"(address.value) : "memory"); \
        return value;                                                                   \
    }                                                                                   \
    static inline void mmio_write##bits(vaddr_t address, uint##bits##_t value)          \
    {                                                                                   \
        __asm__ volatile("mov %0, (%1)" : : "r"(value), "r"(address.value) : "memory"); \
    }

MMIO_ACCESSORS(8)
MMIO_ACCESSORS(16)
MMIO_ACCESSORS(32)
MMIO_ACCESSORS(64)

#define PORT_ACCESSORS(bits)                                                  \
    static inline uint##bits##_t port_read##bits(uint16_t port)               \
    {                                                                         \
        uint##bits##_t value;                                                 \
        __asm__ volatile("in %1, %0" : "=a"(value) : "Nd"(port) : "memory");  \
        return value;                                                         \
    }                                                                         \
    static inline void port_write##bits(uint16_t port, uint##bits##_t value)  \
    {                                                                         \
        __asm__ volatile("out %0, %1" : : "a"(value), "Nd"(port) : "memory"); \
    }

PORT_ACCESSORS(8)
PORT_ACCESSORS(16)
PORT_ACCESSORS(32)

/* The CPU already orders these accesses to RAM and UC memory, so a compiler barrier is enough. */
static inline void dma_write_barrier(void)
{
    __asm__ volatile("" : : : "memory");
}

static inline void dma_read_barrier(void)
{
    __asm__ volatile("" : : : "memory");
}

/* SFENCE would drain the combining buffers too, but lets a later load overtake them. */
static inline void store_fence(void)
{
    __asm__ volatile("mfence" : : : "memory");
}

static inline void store_barrier_before(void)
{
    __asm__ volatile("sfence" : : : "memory");
}

static inline void store_barrier_after(void)
{
    __asm__ volatile("sfence" : : : "memory");
}

static inline void load_fence(void)
{
    __asm__ volatile("lfence" : : : "memory");
}
