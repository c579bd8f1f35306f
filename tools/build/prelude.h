/* Included ahead of every file that goes into the image, newlib's too. */
#ifdef __ASSEMBLER__
/* clang-format off */
/* Call-frame information belongs in plumb.elf, not in the loaded image. */
.cfi_sections .debug_frame
/* clang-format on */
#else
/* Unlike -fvisibility, this covers declarations too, so no global is reached through a GOT. */
#pragma GCC visibility push(hidden)
#endif
