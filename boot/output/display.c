#include "boot/output/display.h"

#include "arch/mmu.h"
#include "arch/trap.h"
#include "boot/memory.h"
#include "boot/output/verdict.h"
#include "drivers/efi/efi.h"
#include "drivers/efi/screen.h"

/* Beside firmware, the shell's prompt will scroll the picture up. */
#define SCROLL_MARGIN_ROWS 3

static struct framebuffer framebuffer;
static bool prepared;
static bool in_use;

/* A test would map it with a second memory type, and find text among its pattern. */
static bool is_granted(const struct run *run)
{
    for (size_t i = 0; i < run->grant_count; i++) {
        if (phys_range_overlaps(run->grants[i].range, framebuffer.memory))
            return !run->options->dry_run;
    }
    return false;
}

void display_prepare(struct setup *setup)
{
    const struct memmap *map = &setup->platform.memory;
    enum error error = efi_screen_find_framebuffer(&framebuffer);

    if (error == OK && is_granted(&setup->run)) {
        log_note("the screen will show nothing: its framebuffer is granted");
        return;
    }
    if (error == OK && memmap_is_ram(map, framebuffer.memory))
        framebuffer.flush = mmu_flush_cache;
    else if (error == OK)
        error = memory_add_device(&setup->run.layout, map, framebuffer.memory);
    prepared = error == OK;
    if (error != OK && error != ERR_NOT_FOUND)
        log_note("the screen will show nothing: its framebuffer is unusable: %s",
                 error_text(error));
}

bool display_is_prepared(void)
{
    return prepared;
}

static void clear(void *result)
{
    *(enum error *)result = screen_clear(&framebuffer.screen);
}

void display_take_over(void)
{
    enum error error = ERR_FAULT;
    struct fault fault;

    if (!prepared || efi.boot)
        return;
    in_use = cpu_probe(clear, &error, &fault) == OK && error == OK;
    if (in_use)
        log_add_sink(&framebuffer.screen.sink);
    else
        log_note("the screen shows nothing: %s", error_text(error));
}

static void draw(struct screen *screen, unsigned first_row, const char *footer)
{
    size_t bytes;
    const char *log = log_text(&bytes);
    enum error error = first_row ? OK : screen_clear(screen);

    if (error == OK)
        error = verdict_draw(screen, first_row, log, bytes, footer);
    if (error != OK)
        log_note("the verdict is not on the screen: %s", error_text(error));
}

/* Firmware's text console is often a serial line too, so colours stay off it. */
static void draw_in_firmware(void *footer)
{
    struct screen *screen = efi_screen_open();

    if (screen)
        draw(screen, SCROLL_MARGIN_ROWS, footer);
}

void display_show_verdict(const char *footer)
{
    log_flush();
    if (efi.boot)
        cpu_call_firmware(draw_in_firmware, (void *)footer);
    else if (in_use)
        draw(&framebuffer.screen, 0, footer);
}
