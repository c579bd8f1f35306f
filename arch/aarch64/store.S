/* The sequences of arch/store.h. In assembly, because a compiler puts loads between the stores. */
#include "arch/inline/asm.inc"

.arch armv8.7-a+ls64

/* DGH: do not wait to gather more. It orders nothing, and is a no-op on older cores. */
.macro end_block
    hint #6
    ret
.endm

.macro pairs operation, base
    \operation x2, x3, [\base]
    \operation x4, x5, [\base, #16]
    \operation x6, x7, [\base, #32]
    \operation x8, x9, [\base, #48]
.endm

/* Single registers without write-back: the only stores that every hypervisor can emulate. */
.macro copy_words between:vararg
    pairs ldp, x1
    .irp n, 2, 3, 4, 5
    str x\n, [x0, #8 * (\n - 2)]
    .endr
    \between
    .irp n, 6, 7, 8, 9
    str x\n, [x0, #8 * (\n - 2)]
    .endr
.endm

.macro copy_vectors
    ld1 {v0.2d-v3.2d}, [x1]
    st1 {v0.2d-v3.2d}, [x0]
.endm

function store_loop
    .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    ldr x2, [x1, #\offset]
    str x2, [x0, #\offset]
    .endr
    end_block
end_function store_loop

function store_str
    copy_words
    end_block
end_function store_str

function store_str_split
    /* Completes the first half before the second half begins. */
    copy_words dsb st
    end_block
end_function store_str_split

function store_stp
    pairs ldp, x1
    pairs stp, x0
    end_block
end_function store_stp

function store_st1
    copy_vectors
    end_block
end_function store_st1

function store_st64b
    pairs ldp, x1
    st64b x2, [x0]
    end_block
end_function store_st64b

/* Uses STR at EL1, which a hypervisor can emulate. Never ST64B, which the target may refuse. */
function store_block
    mrs x2, currentel
    tbnz x2, #3, 1f
    copy_words
    end_block
1:  copy_vectors
    end_block
end_function store_block
