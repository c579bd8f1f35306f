/* Sleeping until an interrupt. arch/x86_64/interrupt.h describes it. */
#include "arch/inline/asm.inc"

function x86_halt
    sti
    hlt
    ret
end_function x86_halt
