/* What stands in place of a return address in the records that assembly code makes. */
#pragma once

#define UNWIND_MARK_END 0x454e44    /* "END": the stack begins here */
#define UNWIND_MARK_TRAP 0x54524150 /* "TRAP": this is a struct unwind_trap_record */
