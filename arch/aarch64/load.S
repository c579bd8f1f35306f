/* The sequences of arch/load.h. */
#include "arch/inline/asm.inc"

/* Goes back to label 1 until the end. A hypervisor could not emulate a load with write-back. */
.macro repeat_every bytes
    add x0, x0, #\bytes
    add x1, x1, #\bytes
    subs x2, x2, #\bytes
    b.ne 1b
    ret
.endm

function load_ldr
1:  ldr x3, [x1]
    str x3, [x0]
    repeat_every 8
end_function load_ldr

function load_ldp
1:  ldp x3, x4, [x1]
    stp x3, x4, [x0]
    repeat_every 16
end_function load_ldp

function load_ld1
1:  ld1 {v0.2d-v3.2d}, [x1]
    st1 {v0.2d-v3.2d}, [x0]
    repeat_every 64
end_function load_ld1

function load_ldnp
1:  ldnp q0, q1, [x1]
    ldnp q2, q3, [x1, #32]
    st1 {v0.2d-v3.2d}, [x0]
    repeat_every 64
end_function load_ldnp

function load_begin_stream
    ldnp q0, q1, [x0]
    ret
end_function load_begin_stream
