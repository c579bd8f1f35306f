/* The host's side of arch/io.h: every access goes to a model that a test installs. */
#pragma once

#include <assert.h>
#include <stdatomic.h>

#include "arch/lib/base.h"

struct host_io {
    uint64_t (*read)(struct host_io *io, bool port, uint64_t address, unsigned bytes);
    void (*write)(struct host_io *io, bool port, uint64_t address, unsigned bytes, uint64_t value);
    void (*fence)(struct host_io *io); /* may be NULL */
    /* Only for code from arch/x86_64. */
    uint64_t (*read_msr)(struct host_io *io, uint32_t msr);
    void (*write_msr)(struct host_io *io, uint32_t msr, uint64_t value);
};

extern struct host_io *host_io;

/* If set, stands for mmu_flush_cache(), so that a model can have a cache. */
extern void (*host_flush_cache)(vaddr_t start, uint64_t bytes);

/* If set, is told which of store_sequences[] makes the next eight writes. */
extern void (*host_begin_block)(size_t sequence);

/* Those of store_sequences[], for a usage message. */
#define STORE_SEQUENCE_NAMES "loop, plain, single"

/* On arm64 a misaligned access to a device faults, though an emulator may let it through. */
#define MMIO_ACCESSORS(bits)                                                             \
    static inline uint##bits##_t mmio_read##bits(vaddr_t address)                        \
    {                                                                                    \
        assert(is_aligned(address.value, (bits) / 8));                                   \
        return (uint##bits##_t)host_io->read(host_io, false, address.value, (bits) / 8); \
    }                                                                                    \
    static inline void mmio_write##bits(vaddr_t address, uint##bits##_t value)           \
    {                                                                                    \
        assert(is_aligned(address.value, (bits) / 8));                                   \
        host_io->write(host_io, false, address.value, (bits) / 8, value);                \
    }

MMIO_ACCESSORS(8)
MMIO_ACCESSORS(16)
MMIO_ACCESSORS(32)
MMIO_ACCESSORS(64)

#define PORT_ACCESSORS(bits)                                                   \
    static inline uint##bits##_t port_read##bits(uint16_t port)                \
    {                                                                          \
        return (uint##bits##_t)host_io->read(host_io, true, port, (bits) / 8); \
    }                                                                          \
    static inline void port_write##bits(uint16_t port, uint##bits##_t value)   \
    {                                                                          \
        host_io->write(host_io, true, port, (bits) / 8, value);                \
    }

PORT_ACCESSORS(8)
PORT_ACCESSORS(16)
PORT_ACCESSORS(32)

/* A model runs on the driver's own thread. */
static inline void dma_write_barrier(void)
{
    atomic_signal_fence(memory_order_release);
}

static inline void dma_read_barrier(void)
{
    atomic_signal_fence(memory_order_acquire);
}

static inline void store_fence(void)
{
    if (host_io->fence)
        host_io->fence(host_io);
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
    /* A model answers each load at once. */
}
