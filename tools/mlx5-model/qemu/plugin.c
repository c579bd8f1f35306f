/* The plugin's entry: its arguments, and the hooks that it puts on the image's instructions. */
#include "tools/mlx5-model/qemu/api.h"
#include "tools/mlx5-model/qemu/bridge.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Offsets in a PE file: the first from its start, the others from its PE signature. */
#define PE_POINTER 0x3c
#define PE_ENTRY 0x28
#define PE_IMAGE_BYTES 0x50
#define PE_HEADER_BYTES 1024
#define PE_ALIGNMENT 4096

PLUGIN_EXPORT const int qemu_plugin_version = PLUGIN_API_VERSION;

struct extent {
    uint32_t entry, bytes;
};

static const struct guest_architecture *guest;
static struct extent image;
static _Atomic uint64_t image_base;

static uint32_t word_at(const uint8_t *data)
{
    uint32_t word;

    memcpy(&word, data, sizeof(word));
    return word;
}

/* All zero unless these are PE headers. */
static struct extent extent_of(const uint8_t headers[PE_HEADER_BYTES])
{
    uint32_t start = word_at(headers + PE_POINTER);

    if (memcmp(headers, "MZ", 2) != 0 || start > PE_HEADER_BYTES - PE_IMAGE_BYTES - 4)
        return (struct extent){0};
    return (struct extent){word_at(headers + start + PE_ENTRY),
                           word_at(headers + start + PE_IMAGE_BYTES)};
}

static void read_image(const char *path)
{
    uint8_t headers[PE_HEADER_BYTES];
    FILE *file = fopen(path, "re");

    if (file && fread(headers, sizeof(headers), 1, file))
        image = extent_of(headers);
    if (!image.bytes)
        guest_fail("%s cannot be read as a PE image", path);
    fclose(file);
}

/* Firmware maps RAM one to one, so the image's headers lie a known way before its entry point. */
static void look_for_image(uint64_t address)
{
    uint64_t base = address - image.entry;
    const uint8_t *headers = base % PE_ALIGNMENT ? NULL : guest_ram(base, PE_HEADER_BYTES);
    struct extent found = headers ? extent_of(headers) : (struct extent){0};

    if (found.entry == image.entry && found.bytes == image.bytes)
        image_base = base;
}

static void on_access(unsigned cpu, uint32_t access, uint64_t address, void *data)
{
    (void)data;
    /* The cheap test first: such an address is RAM's own, in the image's tables too. */
    if (guest_ram(address, 1))
        return;
    const struct plugin_place *place = qemu_plugin_get_hwaddr(access, address);
    if (place && !qemu_plugin_hwaddr_is_io(place))
        bridge_access(cpu, qemu_plugin_mem_is_store(access), address,
                      qemu_plugin_hwaddr_phys_addr(place),
                      1u << qemu_plugin_mem_size_shift(access));
}

static void on_effect(unsigned cpu, void *effect)
{
    bridge_effect(cpu, (enum guest_effect)(uintptr_t)effect);
}

static void on_block(unsigned cpu, void *data)
{
    (void)data;
    bridge_pace(cpu);
}

/* Firmware gets no hooks, which would triple the time that it takes to boot. */
static void on_translation(uint64_t id, struct plugin_block *block)
{
    uint64_t address = qemu_plugin_tb_vaddr(block);

    (void)id;
    look_for_image(address);
    if (!image_base || address - image_base >= image.bytes)
        return;
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_block, PLUGIN_NO_REGISTERS, NULL);
    for (size_t i = 0; i < qemu_plugin_tb_n_insns(block); i++) {
        struct plugin_instruction *instruction = qemu_plugin_tb_get_insn(block, i);
        size_t bytes = qemu_plugin_insn_size(instruction);
        uintptr_t effect = bytes ? guest->effect_of(qemu_plugin_insn_data(instruction), bytes) : 0;

        if (effect)
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, on_effect, PLUGIN_NO_REGISTERS,
                                                   (void *)effect);
        else
            qemu_plugin_register_vcpu_mem_cb(instruction, on_access, PLUGIN_NO_REGISTERS,
                                             PLUGIN_LOADS_AND_STORES, NULL);
    }
}

static void on_qemu_exit(uint64_t id, void *data)
{
    (void)id;
    (void)data;
    bridge_close();
}

/* QEMU keeps the arguments for as long as the plugin is loaded. */
static const char *argument(int count, char **arguments, const char *key)
{
    for (int i = 0; i < count; i++) {
        if (!strncmp(arguments[i], key, strlen(key)))
            return arguments[i] + strlen(key);
    }
    guest_fail("the argument %s is missing", key);
}

int qemu_plugin_install(uint64_t id, const struct plugin_machine *machine, int count,
                        char **arguments)
{
    guest = strcmp(machine->target, guest_x86_64.target) ? &guest_aarch64 : &guest_x86_64;
    if (strcmp(machine->target, guest->target) != 0)
        guest_fail("%s guests are not supported", machine->target);
    read_image(argument(count, arguments, "image="));
    guest_open_ram(guest, argument(count, arguments, "ram="));
    bridge_open(&(struct bridge_settings){.guest = guest,
                                          .mode = argument(count, arguments, "mode="),
                                          .bar_path = argument(count, arguments, "bar="),
                                          .report_path = argument(count, arguments, "report="),
                                          .socket_path = argument(count, arguments, "gdb="),
                                          .device_id = argument(count, arguments, "device=")});
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_atexit_cb(id, on_qemu_exit, NULL);
    return 0;
}
