/* What the model knows of a guest: its RAM, and how each architecture maps and orders stores. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One CPU's translation registers, decoded. */
struct guest_regime {
    uint64_t root;
    uint64_t types; /* PAT or MAIR */
    unsigned page_shift, address_bits;
};

struct guest_mapping {
    uint64_t physical;
    bool is_combining;
};

enum guest_effect {
    GUEST_NO_EFFECT,
    GUEST_FENCE,      /* it drains the combining buffer */
    GUEST_NEW_REGIME, /* it does that, and may change a translation register */
};

enum guest_entry {
    GUEST_HOLE,
    GUEST_TABLE,
    GUEST_LEAF,
};

struct guest_architecture {
    const char *target;
    /* The board puts RAM at `ram_base`. From `split_from` bytes, some goes above 4 GiB instead. */
    uint64_t ram_base, split_from, low_bytes;
    uint64_t address_mask;
    enum guest_effect (*effect_of)(const uint8_t *code, size_t bytes);
    /* The machine must be stopped. */
    struct guest_regime (*read_regime)(unsigned cpu);
    enum guest_entry (*kind_of)(uint64_t entry, bool is_last_level);
    bool (*is_combining)(uint64_t leaf, bool is_last_level, uint64_t types);
};

extern const struct guest_architecture guest_x86_64, guest_aarch64;

/* Ends QEMU with a message: without the model, the run would mean nothing. */
__attribute__((noreturn, format(printf, 1, 2))) void guest_fail(const char *format, ...);

/* Maps a whole file, shared. */
uint8_t *guest_map_file(const char *path, uint64_t *bytes);

void guest_open_ram(const struct guest_architecture *architecture, const char *path);
uint64_t guest_ram_end(void);

/* NULL unless all of it is RAM. */
uint8_t *guest_ram(uint64_t physical, uint64_t bytes);

/* Walks the tables as they are now. False if the address is not mapped. */
bool guest_translate(const struct guest_regime *regime, uint64_t address,
                     struct guest_mapping *mapping);
