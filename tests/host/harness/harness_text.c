/*
 * The end of the made-up image's text in harness_machine.h. It has a file of its own so that the
 * linker, which takes files in order, puts it right after the start.
 */
#include "arch/cpu.h"
#include "arch/image.h"

__attribute__((section("made_up_text"), aligned(CPU_GRANULE_BYTES))) const char image_text_end[1];
