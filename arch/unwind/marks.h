/*
 * What stands in place of a return address in the records that assembly code makes.
 *
 * Firmware may load the image at any address in RAM, so the marks lie far above it. Each is a
 * sign-extended 32-bit number, which x86-64 can push.
 */
#pragma once

#define UNWIND_MARK_END 0xffffffffff454e44       /* the stack begins here */
#define UNWIND_MARK_TRAP 0xffffffffd4524150      /* this is a struct unwind_trap_record */
#define UNWIND_MARK_USER_TRAP 0xffffffffd5534552 /* the same, for ring 3 or EL0 */
