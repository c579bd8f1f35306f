/* The 64-byte block store. In assembly, because a compiler would put loads between the stores. */
#include "arch/asm.inc"

/* Single registers without write-back: the only stores that every hypervisor can emulate. */
function store_block
    ldp x2, x3, [x1]
    ldp x4, x5, [x1, #16]
    ldp x6, x7, [x1, #32]
    ldp x8, x9, [x1, #48]
    str x2, [x0]
    str x3, [x0, #8]
    str x4, [x0, #16]
    str x5, [x0, #24]
    str x6, [x0, #32]
    str x7, [x0, #40]
    str x8, [x0, #48]
    str x9, [x0, #56]
    /* DGH: do not wait to gather more. It orders nothing, and is a no-op on older cores. */
    hint #6
    ret
end_function store_block
