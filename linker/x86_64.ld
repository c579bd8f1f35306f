/* x86-64 has one base page size. */
IMAGE_ALIGNMENT = 4K;

INCLUDE linker/image.ld
