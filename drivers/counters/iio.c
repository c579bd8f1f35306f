#include "drivers/counters/iio.h"

#define COUNTERS_IN_STACK 4

/* UNC_IIO_TXN_REQ_BY_CPU.MEM_WRITE: requests of up to 64 bytes, on their way to a card. */
#define MEMORY_WRITES (0xc1 | 0x01 << 8)
#define CHANNEL_SHIFT 36
#define ALL_FLOW_CLASSES UINT64_C(7)

static const struct generation {
    uint8_t models[2];
    uint16_t stacks[COUNTER_MAX_UNITS]; /* the MSR of each one's box control */
    unsigned first_control;             /* this and the next count from there */
    unsigned first_count;
    uint64_t parts; /* the channels that lead to a root port */
    unsigned flow_class_shift;
    uint64_t enable; /* 0 if choosing an event starts the counter */
} generations[] = {
    /* Skylake, Cascade Lake and Cooper Lake. */
    {.models = {0x55, 0x55},
     .stacks = {0xa40, 0xa60, 0xa80, 0xaa0, 0xac0, 0xae0},
     .first_control = 8,
     .first_count = 1,
     .parts = 0x0f,
     .flow_class_shift = 44,
     .enable = MSR_COUNTER_ENABLE},
    /* Ice Lake and Ice Lake D. */
    {.models = {0x6a, 0x6c},
     .stacks = {0xa50, 0xa70, 0xa90, 0xae0, 0xb00, 0xb20},
     .first_control = 8,
     .first_count = 1,
     .parts = 0xff,
     .flow_class_shift = 48,
     .enable = MSR_COUNTER_ENABLE},
    /* Sapphire Rapids and Emerald Rapids. */
    {.models = {0x8f, 0xcf},
     .stacks = {0x3000, 0x3010, 0x3020, 0x3030, 0x3040, 0x3050, 0x3060, 0x3070, 0x3080, 0x3090,
                0x30a0, 0x30b0},
     .first_control = 2,
     .first_count = 8,
     .parts = 0xff,
     .flow_class_shift = 48},
};

static const struct generation *generation_of(struct cpu_model model)
{
    for (size_t i = 0; i < COUNT_OF(generations); i++) {
        const uint8_t *models = generations[i].models;

        if (model.vendor == CPU_INTEL && model.family == 6 &&
            (model.number == models[0] || model.number == models[1]))
            return &generations[i];
    }
    return NULL;
}

/* The box control is left alone: it acts on all four counters, and cannot always be read back. */
static enum error start_stack(struct msr_counter *source, const struct generation *generation,
                              unsigned stack)
{
    uint32_t controls = generation->stacks[stack] + generation->first_control;
    uint32_t counts = generation->stacks[stack] + generation->first_count;
    uint64_t in_use = generation->enable ? generation->enable : MSR_COUNTER_EVENT;
    uint64_t wanted = MEMORY_WRITES | generation->enable | generation->parts << CHANNEL_SHIFT |
                      ALL_FLOW_CLASSES << generation->flow_class_shift;

    for (unsigned i = 0; i < COUNTERS_IN_STACK; i++) {
        uint64_t control;

        TRY(msr_read(controls + i, &control));
        if (!(control & in_use))
            return msr_counter_start(source, stack, controls + i, counts + i, wanted);
    }
    return ERR_BUSY;
}

enum error iio_counter_open(struct msr_counter *source, struct cpu_model model, struct message *why)
{
    const struct generation *generation = generation_of(model);
    bool any_busy = false;

    msr_counter_init(source, "Intel's IIO counter", COUNTER_WRITES);
    if (!generation)
        return ERR_NOT_FOUND;
    /* Any other error means a stack that this chip lacks, or that a hypervisor hides. */
    for (unsigned stack = 0; stack < COUNTER_MAX_UNITS && generation->stacks[stack]; stack++)
        any_busy |= start_stack(source, generation, stack) == ERR_BUSY;
    if (source->counter.units)
        return OK;
    if (!any_busy)
        return ERR_NOT_FOUND;
    message_add(why, "Intel's IIO counters are all in use");
    return ERR_BUSY;
}
