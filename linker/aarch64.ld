/* The largest granule, so that code, constants and data never share a page under any of them. */
IMAGE_ALIGNMENT = 64K;

INCLUDE linker/image.ld
