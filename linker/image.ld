/*
 * The image's layout; arch/image.h declares the symbols. Each loadable segment becomes one PE
 * section, and the PE headers take the space before the first.
 *
 * The link refuses an input section that is not named here.
 */
ENTRY(_start)

PHDRS
{
    text PT_LOAD FLAGS(5);
    rodata PT_LOAD FLAGS(4);
    data PT_LOAD FLAGS(6);
    dynamic PT_DYNAMIC FLAGS(6);
    note PT_NOTE FLAGS(4);
}

SECTIONS
{
    /* Symbols are defined inside sections, so that they move with the image when it is loaded. */
    .text IMAGE_ALIGNMENT : {
        HIDDEN(image_start = . - IMAGE_ALIGNMENT);
        HIDDEN(image_text_start = .);
        *(.text .text.*)
        *(.plt .plt.* .iplt)
        HIDDEN(image_text_end = ALIGN(IMAGE_ALIGNMENT));
    } :text

    .note.gnu.build-id ALIGN(IMAGE_ALIGNMENT) : {
        HIDDEN(image_rodata_start = .);
        /* The ID follows the note's three words and its name, "GNU". */
        HIDDEN(image_build_id = . + 16);
        KEEP(*(.note.gnu.build-id))
    } :rodata :note
    .rodata : { *(.rodata .rodata.*) } :rodata
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .gnu.hash : { *(.gnu.hash) }
    .rela.dyn : { *(.rela*) }
    /* After all code, which therefore stays in place when the second link fills the tables. */
    .tables : {
        KEEP(*(.tables))
        HIDDEN(image_rodata_end = ALIGN(IMAGE_ALIGNMENT));
    }

    .data ALIGN(IMAGE_ALIGNMENT) : {
        HIDDEN(image_data_start = .);
        *(.data .data.*)
    } :data
    plumb_tests : ALIGN(8) {
        HIDDEN(__start_plumb_tests = .);
        KEEP(*(plumb_tests))
        HIDDEN(__stop_plumb_tests = .);
    }
    plumb_drivers : ALIGN(8) {
        HIDDEN(__start_plumb_drivers = .);
        KEEP(*(plumb_drivers))
        HIDDEN(__stop_plumb_drivers = .);
    }
    .dynamic : { *(.dynamic) } :data :dynamic
    .got : { *(.got .got.plt .igot.plt) } :data
    .bss : {
        *(.bss .bss.* .dynbss COMMON)
        . = ALIGN(IMAGE_ALIGNMENT);
        HIDDEN(image_end = .);
    }

    .debug_abbrev 0 : { *(.debug_abbrev) }
    .debug_aranges 0 : { *(.debug_aranges) }
    .debug_frame 0 : { *(.debug_frame) }
    .debug_info 0 : { *(.debug_info) }
    .debug_line 0 : { *(.debug_line) }
    .debug_line_str 0 : { *(.debug_line_str) }
    .debug_loclists 0 : { *(.debug_loclists) }
    .debug_rnglists 0 : { *(.debug_rnglists) }
    .debug_str 0 : { *(.debug_str) }
    .symtab 0 : { *(.symtab) }
    .strtab 0 : { *(.strtab) }
    .shstrtab 0 : { *(.shstrtab) }

    /DISCARD/ : { *(.eh_frame .sframe .comment .note.* .gnu.version*) }
}
