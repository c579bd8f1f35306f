/* Coloured text on a screen that is only ever written. */
#pragma once

#include "drivers/console/log.h"

#define SCREEN_MAX_WIDTH 8192
#define SCREEN_MAX_ROWS 256

/* ASCII from the space on, with the leftmost pixel in each byte's top bit. */
#define FONT_WIDTH 8
#define FONT_HEIGHT 16
#define FONT_GLYPHS 95
extern const uint8_t font_glyphs[FONT_GLYPHS][FONT_HEIGHT];

/* As 0xRRGGBB. */
enum colour {
    COLOUR_BLACK = 0x000000,
    COLOUR_SLATE = 0x1c2330,
    COLOUR_GREY = 0xa8a8a8,
    COLOUR_WHITE = 0xffffff,
    COLOUR_GREEN = 0x4cd964,
    COLOUR_RED = 0xff5f56,
    COLOUR_YELLOW = 0xffd23f,
};

struct screen {
    struct log_sink sink; /* ready after screen_start(); first, so that it finds the rest */
    unsigned width, height;
    /* The value of a pixel of that colour, and a row of them from the left edge on. */
    uint32_t (*pixel)(const struct screen *screen, enum colour colour);
    enum error (*put_row)(struct screen *screen, unsigned y, const uint32_t *pixels,
                          unsigned count);

    /* The screen's own. */
    unsigned scale;
    unsigned columns, rows;
    unsigned next_row;
    uint16_t used_columns[SCREEN_MAX_ROWS];
};

/* ERR_RANGE if it is too small to be of use. It draws nothing. */
MUST_CHECK enum error screen_start(struct screen *screen);

struct screen_style {
    enum colour ink, paper;
    unsigned size; /* 1, or more for letters that take as many rows */
};

/* Draws a row across the whole screen. Text that does not fit is cut. */
MUST_CHECK enum error screen_draw(struct screen *screen, unsigned row, const char *text,
                                  size_t length, struct screen_style style);
MUST_CHECK enum error screen_clear(struct screen *screen);
