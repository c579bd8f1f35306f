/* The x86-64 side of arch/io.h. */
#pragma once

#include "arch/base.h"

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

static inline uint8_t port_read8(uint16_t port)
{
    uint8_t value;

    __asm__ volatile("inb %1, %0" : "=a"(value) : "Nd"(port) : "memory");
    return value;
}

static inline void port_write8(uint16_t port, uint8_t value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port) : "memory");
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
