/* The host's side of x86-64's MSRs: every access goes to a model that a test installs. */
#pragma once

#include "arch/io.h"

static inline uint64_t read_msr(uint32_t msr)
{
    return host_io->read_msr(host_io, msr);
}

static inline void write_msr(uint32_t msr, uint64_t value)
{
    host_io->write_msr(host_io, msr, value);
}

static inline void fence_before_msr(void)
{
    store_fence();
}
