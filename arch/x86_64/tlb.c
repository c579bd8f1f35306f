/* TLB invalidation on every CPU, which on x86-64 takes an interrupt to each. */
#include "arch/clock.h"
#include "arch/interrupt.h"
#include "arch/lock.h"
#include "arch/mmu.h"
#include "arch/x86_64/interrupt.h"
#include "arch/x86_64/registers.h"

/* Beyond this many pages, dropping the whole TLB is cheaper. */
#define MAX_SINGLE_INVALIDATIONS 64
#define ANSWER_LIMIT_US 5000000

/* One request at a time. Each CPU records the serial number of the last that it served. */
static struct {
    struct lock lock;
    _Atomic uint64_t start;
    _Atomic uint64_t bytes;
    _Atomic uint64_t serial;
} request;

static void invalidate_locally(vaddr_t start, uint64_t bytes)
{
    if (bytes > MAX_SINGLE_INVALIDATIONS * CPU_GRANULE_BYTES) {
        WRITE_REGISTER(cr3, READ_REGISTER(cr3));
        return;
    }
    for (uint64_t offset = 0; offset < bytes; offset += CPU_GRANULE_BYTES)
        __asm__ volatile("invlpg (%0)" : : "r"(start.value + offset) : "memory");
}

void x86_catch_up_tlb(struct cpu *cpu)
{
    uint64_t irq_state = cpu_irq_mask();
    uint64_t serial = request.serial;

    invalidate_locally(vaddr(0), UINT64_MAX);
    cpu->private.tlb_serial = serial;
    cpu_irq_restore(irq_state);
}

void x86_serve_shootdown(struct cpu *cpu)
{
    uint64_t serial = request.serial;
    uint64_t behind = serial - cpu->private.tlb_serial;

    if (behind)
        invalidate_locally(vaddr(request.start), behind == 1 ? request.bytes : UINT64_MAX);
    /* Orders the invalidation before the answer; pairs with the load in await_answer(). */
    cpu->private.tlb_serial = serial;
}

/* A CPU that takes no signals need not answer: it flushes its TLB before it takes them again. */
static enum error await_answer(const struct cpu *cpu, struct deadline deadline)
{
    POLL (deadline) {
        if (cpu->private.tlb_serial == request.serial || !interrupt_can_reach(cpu))
            return OK;
    }
    return ERR_TIMEOUT;
}

static enum error shoot_down(struct cpu *self)
{
    enum error result = OK;
    bool sent = false;

    for (struct cpu *cpu = cpus; cpu; cpu = cpu->next) {
        enum error error =
            cpu == self ? ERR_NOT_FOUND : interrupt_send(cpu, CPU_SIGNAL_ORDINARY, NULL);

        sent |= error == OK;
        if (error != OK && error != ERR_NOT_FOUND)
            result = error;
    }

    uint64_t irq_state = cpu_irq_mask();
    x86_serve_shootdown(self);
    cpu_irq_restore(irq_state);
    if (!sent)
        return result;

    struct deadline deadline = deadline_in_us(ANSWER_LIMIT_US);
    for (struct cpu *cpu = cpus; cpu; cpu = cpu->next)
        TRY(await_answer(cpu, deadline));
    return result;
}

enum error mmu_invalidate(vaddr_t start, uint64_t bytes)
{
    TRY(lock_acquire(&request.lock));
    request.start = start.value;
    request.bytes = bytes;
    /*
     * Orders the broken entries and the range before interrupt_can_reach(); pairs with
     * x86_serve_shootdown() and x86_catch_up_tlb().
     */
    request.serial++;

    enum error error = shoot_down(cpu_self());
    lock_release(&request.lock);
    return error;
}

enum error mmu_invalidate_once(vaddr_t start, uint64_t bytes)
{
    return mmu_invalidate(start, bytes);
}
