/* For assembly files: a function with a symbol, a section and call frame information. */
.cfi_sections .debug_frame

.macro function name, alignment=16
    .section .text.\name, "ax", %progbits
    .balign \alignment
    .globl \name
    .hidden \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro end_function name
    .cfi_endproc
    .size \name, . - \name
.endm

.section .note.GNU-stack, "", %progbits
