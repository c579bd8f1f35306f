/* Swapping descriptor tables and segments with firmware's. */
#include "arch/common/world.h"

#include "arch/common/trap.h"
#include "arch/x86_64/cause.h"
#include "arch/x86_64/descriptors.h"
#include "arch/x86_64/registers.h"
#include "arch/x86_64/sequences.h"

#define DESCRIPTOR_TSS (UINT64_C(0x89) << 40)
#define DESCRIPTOR_TSS_BUSY BIT(41)
#define RIGHTS_PRESENT BIT(15) /* as LAR gives them */

static uint64_t idt[VECTOR_COUNT][2];

unsigned x86_vector_stack(unsigned vector)
{
    if (vector == VECTOR_DOUBLE_FAULT || vector == VECTOR_MACHINE_CHECK)
        return X86_ABORT_STACK;
    return vector == VECTOR_NMI ? X86_NMI_STACK : X86_TRAP_STACK;
}

/* Every gate switches stacks, so an overflow is an ordinary page fault. */
static void build_idt(void)
{
    for (uint64_t vector = 0; vector < VECTOR_COUNT; vector++) {
        uint64_t stub = (uintptr_t)x86_vector_stubs + vector * VECTOR_STUB_BYTES;

        idt[vector][0] = x86_gate(SELECTOR_CODE, stub) | (uint64_t)x86_vector_stack(vector) << 32;
        idt[vector][1] = stub >> 32;
    }
    idt[VECTOR_USER_EXIT][0] |= OPEN_TO_USER;
}

static void build_gdt(struct cpu *cpu)
{
    struct cpu_private *own = &cpu->private;
    uint64_t tss = (uintptr_t)&own->tss;

    own->gdt[SELECTOR_CODE / 8] = DESCRIPTOR_CODE;
    own->gdt[SELECTOR_DATA / 8] = DESCRIPTOR_DATA;
    own->gdt[SELECTOR_USER_CODE / 8] = DESCRIPTOR_CODE | OPEN_TO_USER;
    own->gdt[SELECTOR_USER_DATA / 8] = DESCRIPTOR_DATA | OPEN_TO_USER;
    own->gdt[SELECTOR_TSS / 8] = (sizeof(own->tss) - 1) | bit_field(tss, 23, 0) << 16 |
                                 DESCRIPTOR_TSS | bit_field(tss, 31, 24) << 56;
    own->gdt[SELECTOR_TSS / 8 + 1] = tss >> 32;

    own->tss.io_map = sizeof(own->tss);
    for (size_t i = X86_TRAP_STACK; i < CPU_STACK_COUNT; i++)
        own->tss.ist[i] = cpu->stacks[i].high;
}

static void load_gdt(struct x86_table_register gdtr)
{
    __asm__ volatile("lgdt %0" : : "m"(gdtr) : "memory");
}

static void load_idt(struct x86_table_register idtr)
{
    __asm__ volatile("lidt %0" : : "m"(idtr) : "memory");
}

static void load_task_register(uint16_t selector)
{
    __asm__ volatile("ltr %0" : : "r"(selector) : "memory");
}

static void save_firmware(struct x86_firmware_state *firmware)
{
    firmware->irq_state = cpu_irq_mask();
    __asm__ volatile("sgdt %0; sidt %1; str %2"
                     : "=m"(firmware->gdtr), "=m"(firmware->idtr), "=m"(firmware->tr));
    firmware->cs = READ_REGISTER(cs);
    firmware->ss = READ_REGISTER(ss);
    firmware->ds = READ_REGISTER(ds);
    firmware->es = READ_REGISTER(es);
    firmware->fs = READ_REGISTER(fs);
    firmware->gs = READ_REGISTER(gs);
    firmware->fs_base = read_msr(MSR_FS_BASE);
    firmware->gs_base = read_msr(MSR_GS_BASE);
    firmware->cr0 = READ_REGISTER(cr0);
    firmware->cr3 = READ_REGISTER(cr3);
    firmware->cr4 = READ_REGISTER(cr4);
    firmware->efer = read_msr(MSR_EFER);
    firmware->pat = read_msr(MSR_PAT);
}

void x86_load_descriptors(struct cpu *cpu)
{
    build_gdt(cpu);
    load_gdt(
        (struct x86_table_register){sizeof(cpu->private.gdt) - 1, (uintptr_t)cpu->private.gdt});
    x86_load_code_selector(SELECTOR_CODE);
    WRITE_REGISTER(ss, SELECTOR_DATA);
    WRITE_REGISTER(ds, SELECTOR_DATA);
    WRITE_REGISTER(es, SELECTOR_DATA);
    /* A null selector keeps its base when the privilege level changes. */
    WRITE_REGISTER(gs, 0);
    write_msr(MSR_GS_BASE, (uintptr_t)cpu);
    load_task_register(SELECTOR_TSS);
    load_idt((struct x86_table_register){sizeof(idt) - 1, (uintptr_t)idt});
}

void world_enter(struct cpu *cpu)
{
    save_firmware(&cpu->private.firmware);
    if (!idt[0][0])
        build_idt();
    x86_load_descriptors(cpu);
}

/*
 * Loading a task register needs a descriptor that is not busy, and marks it so. Firmware's GDT may
 * be read-only, so that happens in a copy which stands at the same selector.
 */
static void restore_task_register(const struct x86_firmware_state *firmware)
{
    uint64_t descriptor[2];

    if (firmware->tr == 0 || firmware->tr + sizeof(descriptor) - 1 > firmware->gdtr.limit)
        return;

    const uint64_t *original = (const uint64_t *)(uintptr_t)(firmware->gdtr.base + firmware->tr);
    if ((original[0] & BITS(47, 40) & ~DESCRIPTOR_TSS_BUSY) != DESCRIPTOR_TSS)
        return;
    descriptor[0] = original[0] & ~DESCRIPTOR_TSS_BUSY;
    descriptor[1] = original[1];
    load_gdt(
        (struct x86_table_register){firmware->gdtr.limit, (uintptr_t)descriptor - firmware->tr});
    load_task_register(firmware->tr);
}

/*
 * A segment register may hold a selector from a GDT that firmware has since replaced: in U-Boot
 * 2025.01, FS then names the TSS. Loading it again would fault. The null selector serves as well,
 * since 64-bit mode uses only the bases of FS and GS, and those are restored apart.
 */
static uint16_t loadable(uint16_t selector)
{
    uint32_t rights = 0;
    bool readable;

    __asm__ volatile("lar %k2, %1; verr %w2"
                     : "=@ccz"(readable), "+&r"(rights)
                     : "r"((uint32_t)selector)
                     : "memory");
    return readable && rights & RIGHTS_PRESENT ? selector : 0;
}

void world_leave(struct cpu *cpu)
{
    const struct x86_firmware_state *firmware = &cpu->private.firmware;

    load_idt(firmware->idtr);
    restore_task_register(firmware);
    load_gdt(firmware->gdtr);
    x86_load_code_selector(firmware->cs);
    WRITE_REGISTER(ss, loadable(firmware->ss));
    WRITE_REGISTER(ds, loadable(firmware->ds));
    WRITE_REGISTER(es, loadable(firmware->es));
    WRITE_REGISTER(fs, loadable(firmware->fs));
    WRITE_REGISTER(gs, loadable(firmware->gs));
    write_msr(MSR_FS_BASE, firmware->fs_base);
    write_msr(MSR_GS_BASE, firmware->gs_base);
    cpu_irq_restore(firmware->irq_state);
}

void world_open(struct cpu *cpu)
{
    x86_sequences_open(cpu);
}

void world_close(struct cpu *cpu)
{
    x86_sequences_close(cpu);
}

void trap_await_errors(void)
{
    __asm__ volatile("mfence" : : : "memory");
}

void cpu_halt(void)
{
    for (;;)
        __asm__ volatile("cli; hlt");
}
