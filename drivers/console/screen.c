#include "drivers/console/screen.h"

#include <string.h>

#define LEAST_COLUMNS 40
#define LEAST_ROWS 12

/* Letters grow until a row has fewer than twice this many. */
#define COMFORTABLE_COLUMNS 120

static enum error draw_span(struct screen *screen, unsigned row, const char *text, size_t length,
                            struct screen_style style, unsigned width)
{
    static uint32_t pixels[SCREEN_MAX_WIDTH];
    const uint32_t colours[] = {screen->pixel(screen, style.paper),
                                screen->pixel(screen, style.ink)};
    unsigned scale = screen->scale * style.size;
    unsigned y = row * FONT_HEIGHT * screen->scale;

    for (unsigned line = 0; line < FONT_HEIGHT && width; line++) {
        unsigned x = 0;

        for (size_t i = 0; x < width; i++) {
            unsigned glyph = i < length ? (uint8_t)text[i] - ' ' : 0;
            uint8_t bits = font_glyphs[glyph < FONT_GLYPHS ? glyph : '?' - ' '][line];

            for (unsigned bit = FONT_WIDTH; bit-- > 0;) {
                for (unsigned copy = 0; copy < scale && x < width; copy++)
                    pixels[x++] = colours[bits >> bit & 1];
            }
        }
        for (unsigned copy = 0; copy < scale && y < screen->height; copy++)
            TRY(screen->put_row(screen, y++, pixels, width));
    }
    return OK;
}

enum error screen_draw(struct screen *screen, unsigned row, const char *text, size_t length,
                       struct screen_style style)
{
    for (unsigned i = row; i < row + style.size && i < screen->rows; i++)
        screen->used_columns[i] = screen->columns + 1;
    return draw_span(screen, row, text, length, style, screen->width);
}

/* Only as far as this text or the one before reaches: uncached writes are slow. */
static enum error replace_row(struct screen *screen, unsigned row, const char *text, size_t length,
                              enum colour ink)
{
    uint64_t columns = max_u64(length, screen->used_columns[row]);

    screen->used_columns[row] = (uint16_t)length;
    return draw_span(screen, row, text, length, (struct screen_style){ink, COLOUR_BLACK, 1},
                     min_u64(columns * FONT_WIDTH * screen->scale, screen->width));
}

enum error screen_clear(struct screen *screen)
{
    /* One more, for the part of a row at the bottom. */
    for (unsigned row = 0; row <= screen->rows; row++)
        TRY(screen_draw(screen, row, "", 0, (struct screen_style){.size = 1}));
    memset(screen->used_columns, 0, sizeof(screen->used_columns));
    screen->next_row = 0;
    return OK;
}

static enum colour colour_of(const char *line, size_t length)
{
    const char *directive = memchr(line, '#', length);

    if (length > 3 && memcmp(line, "ok ", 3) == 0)
        return directive ? COLOUR_YELLOW : COLOUR_GREEN;
    if (length > 6 && (memcmp(line, "not ok", 6) == 0 || memcmp(line, "# FAIL", 6) == 0))
        return COLOUR_RED;
    return directive == line ? COLOUR_GREY : COLOUR_WHITE;
}

/* Scrolling would redraw everything, so it starts again at the top, with a gap below the newest. */
static enum error write_lines(struct log_sink *sink, const char *text, size_t bytes)
{
    struct screen *screen = (struct screen *)sink;

    for (const char *end = text + bytes; text < end;) {
        const char *line_end = memchr(text, '\n', (size_t)(end - text));
        enum colour ink = colour_of(text, (size_t)(line_end - text));

        do {
            size_t length = min_u64((size_t)(line_end - text), screen->columns);

            TRY(replace_row(screen, screen->next_row, text, length, ink));
            screen->next_row = (screen->next_row + 1) % screen->rows;
            text += length;
        } while (text < line_end);
        text++;
    }
    for (unsigned gap = 0; gap < 2; gap++)
        TRY(replace_row(screen, (screen->next_row + gap) % screen->rows, "", 0, COLOUR_BLACK));
    return OK;
}

enum error screen_start(struct screen *screen)
{
    screen->width = min_u64(screen->width, SCREEN_MAX_WIDTH);
    screen->scale = max_u64(screen->width / FONT_WIDTH / COMFORTABLE_COLUMNS, 1);
    screen->columns = screen->width / FONT_WIDTH / screen->scale;
    screen->rows = min_u64(screen->height / FONT_HEIGHT / screen->scale, SCREEN_MAX_ROWS);
    screen->sink =
        (struct log_sink){.name = "the screen", .write = write_lines, .draws_on_screen = true};
    return screen->columns < LEAST_COLUMNS || screen->rows < LEAST_ROWS ? ERR_RANGE : OK;
}
