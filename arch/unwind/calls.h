/* What the unwinder knows of an instruction set. It is pure, so both are tested on any host. */
#pragma once

#include "arch/lib/base.h"

enum unwind_call {
    UNWIND_NO_CALL,
    UNWIND_DIRECT_CALL, /* to somewhere in the same code */
    UNWIND_INDIRECT_CALL,
};

struct unwind_calls {
    /* The call that would return to this offset, which is below `bytes`. */
    enum unwind_call (*before)(const uint8_t *code, size_t bytes, size_t offset);
    bool uses_link; /* otherwise a call pushes its return address */
};

extern const struct unwind_calls x86_calls;
extern const struct unwind_calls arm_calls;
