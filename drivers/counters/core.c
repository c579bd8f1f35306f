#include "drivers/counters/core.h"

#include <string.h>

#define SELECT_RING_0 BIT(17)

/* OCR.STREAMING_WR.ANY_RESPONSE: an event, and a filter that all users of that event share. */
#define INTEL_RESPONSES_OLD (0xb7 | 0x01 << 8)
#define INTEL_RESPONSES_NEW (0x2a | 0x01 << 8)
#define INTEL_FILTER_MSR 0x1a6
#define INTEL_STREAMING_WRITES 0x10800

/* L2_WCB_REQ.WCB_CLOSE. */
#define AMD_BUFFER_CLOSES (0x63 | 0x20 << 8)

#define MAX_COUNTERS 8

struct layout {
    uint32_t first_select;
    uint32_t first_count;
    unsigned stride;
    unsigned usable; /* this many of the first counters can count the event */
    unsigned most;   /* a core may have up to this many */
    uint32_t global_control;
    bool has_filter;
};

/* Intel's counts are at their aliases, as a write to 0xc1 and up sets only 32 bits. */
static const struct layout intel = {0x186, 0x4c1, 1, 4, MAX_COUNTERS, 0x38f, true};
static const struct layout amd = {0xc0010200, 0xc0010201, 2, 6, 6, 0xc0000301, false};

static bool is_among(unsigned number, const uint8_t *numbers, size_t count)
{
    return memchr(numbers, (int)number, count) != NULL;
}

/* 0 for a core that has no such event. */
static uint64_t event_of(struct cpu_model model)
{
    /* Ice Lake, Tiger Lake, Rocket Lake and Alder Lake N. */
    static const uint8_t older[] = {0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7, 0xbe};
    /* Sapphire Rapids, Emerald Rapids, Alder Lake and Raptor Lake. */
    static const uint8_t newer[] = {0x8f, 0xcf, 0x97, 0x9a, 0xb7, 0xba, 0xbf};

    if (model.vendor == CPU_AMD)
        return model.family == 0x17 || model.family == 0x19 || model.family == 0x1a
                   ? AMD_BUFFER_CLOSES
                   : 0;
    if (model.vendor != CPU_INTEL || model.family != 6)
        return 0;
    if (is_among(model.number, newer, COUNT_OF(newer)))
        return model.is_efficiency_core ? INTEL_RESPONSES_OLD : INTEL_RESPONSES_NEW;
    return is_among(model.number, older, COUNT_OF(older)) ? INTEL_RESPONSES_OLD : 0;
}

static enum error find_free(const struct layout *layout, uint64_t event, unsigned *found)
{
    uint64_t select;
    unsigned i = 0;

    *found = 0;
    for (; i < layout->most && msr_read(layout->first_select + i * layout->stride, &select) == OK;
         i++) {
        if (!(select & MSR_COUNTER_ENABLE))
            *found = i < layout->usable ? i : *found;
        else if (layout->has_filter && !((select ^ event) & MSR_COUNTER_EVENT))
            return ERR_BUSY;
    }
    return *found ? OK : i > 1 ? ERR_BUSY : ERR_NOT_FOUND;
}

static enum error start(struct msr_counter *source, const struct layout *layout, uint64_t event)
{
    uint64_t global;
    unsigned index;

    TRY(find_free(layout, event, &index));
    if (layout->has_filter)
        TRY(msr_change(source, INTEL_FILTER_MSR, UINT64_MAX, INTEL_STREAMING_WRITES));
    TRY(msr_counter_start(source, 0, layout->first_select + index * layout->stride,
                          layout->first_count + index * layout->stride,
                          event | SELECT_RING_0 | MSR_COUNTER_ENABLE));
    /* AMD's cores have a global control only from Zen 4 on. */
    if (msr_read(layout->global_control, &global) != OK)
        return OK;
    return msr_change(source, layout->global_control, BIT(index), BIT(index));
}

enum error core_counter_open(struct msr_counter *source, struct cpu_model model,
                             struct message *why)
{
    uint64_t event = event_of(model);

    msr_counter_init(source, "the core's counter", COUNTER_BUFFERS);
    if (!event)
        return ERR_NOT_FOUND;

    enum error error = start(source, model.vendor == CPU_AMD ? &amd : &intel, event);
    /* Any other error means counters that a hypervisor hides. */
    if (error != ERR_BUSY)
        return error == OK ? OK : ERR_NOT_FOUND;
    message_add(why, "the core's counters are in use");
    return error;
}
