"""Prints, as C, the ASCII glyphs of an 8 by 16 PSF console font."""

import gzip
import sys

MAGIC = b"\x36\x04"
HEADER_BYTES = 4
HEIGHT = 16


def main(path: str) -> None:
    with gzip.open(path) as file:
        font = file.read()
    if not font.startswith(MAGIC) or font[3] != HEIGHT:
        sys.exit(f"font: {path} is not a PSF 1 font of 8 by {HEIGHT} pixels")
    print('#include "drivers/console/screen.h"')
    print("const uint8_t font_glyphs[FONT_GLYPHS][FONT_HEIGHT] = {")
    for code in range(ord(" "), ord("~") + 1):
        start = HEADER_BYTES + code * HEIGHT
        print(f"    {{{', '.join(map(hex, font[start:start + HEIGHT]))}}},")
    print("};")


if __name__ == "__main__":
    main(sys.argv[1])
