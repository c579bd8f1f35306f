/* The part of QEMU's public plugin interface, version 1, that the model uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PLUGIN_EXPORT __attribute__((visibility("default")))
#define PLUGIN_API_VERSION 1
#define PLUGIN_NO_REGISTERS 0
#define PLUGIN_LOADS_AND_STORES 3

struct plugin_block;
struct plugin_instruction;
struct plugin_place;

/* QEMU's has more members after this one. */
struct plugin_machine {
    const char *target;
};

typedef void plugin_run_hook(unsigned cpu, void *data);
typedef void plugin_access_hook(unsigned cpu, uint32_t access, uint64_t address, void *data);

PLUGIN_EXPORT int qemu_plugin_install(uint64_t id, const struct plugin_machine *machine, int count,
                                      char **arguments);

void qemu_plugin_register_atexit_cb(uint64_t id, void (*hook)(uint64_t, void *), void *data);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id,
                                           void (*hook)(uint64_t, struct plugin_block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct plugin_block *block, plugin_run_hook *hook,
                                          int registers, void *data);
void qemu_plugin_register_vcpu_insn_exec_cb(struct plugin_instruction *instruction,
                                            plugin_run_hook *hook, int registers, void *data);
void qemu_plugin_register_vcpu_mem_cb(struct plugin_instruction *instruction,
                                      plugin_access_hook *hook, int registers, int kinds,
                                      void *data);

uint64_t qemu_plugin_tb_vaddr(const struct plugin_block *block);
size_t qemu_plugin_tb_n_insns(const struct plugin_block *block);
struct plugin_instruction *qemu_plugin_tb_get_insn(const struct plugin_block *block, size_t index);
const void *qemu_plugin_insn_data(const struct plugin_instruction *instruction);
size_t qemu_plugin_insn_size(const struct plugin_instruction *instruction);

bool qemu_plugin_mem_is_store(uint32_t access);
unsigned qemu_plugin_mem_size_shift(uint32_t access);
struct plugin_place *qemu_plugin_get_hwaddr(uint32_t access, uint64_t address);
bool qemu_plugin_hwaddr_is_io(const struct plugin_place *place);
uint64_t qemu_plugin_hwaddr_phys_addr(const struct plugin_place *place);
