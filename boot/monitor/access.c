#include "boot/monitor/access.h"

#include <inttypes.h>

#include "arch/clock.h"
#include "arch/memory_type.h"
#include "boot/monitor/terminal.h"
#include "drivers/pcibus/config.h"
#include "mm/live.h"

#define DUMP_ROW_BYTES 16

/* Between looks at the keyboard, which interrupt a loop. */
#define BATCH_US 100000
#define MAX_FILL_BATCH_BYTES MIB

/* A place that the gate has accepted, ready for accesses with nothing in between. */
struct target {
    const struct command *command;
    vaddr_t start;
    struct pci_config_route config; /* has a function only for a PLACE_CONFIG */
    _Alignas(STORE_BLOCK_BYTES) uint64_t block[STORE_BLOCK_WORDS];
};

static bool writes(const struct command *command)
{
    return command->verb == VERB_WRITE || command->verb == VERB_FILL;
}

static enum error map_pages(struct target *target, const struct typed_context *gate,
                            const struct grant *grant, struct message *problem)
{
    const struct command *command = target->command;
    enum page_type type = command->is_combining ? PAGE_WC : PAGE_DEVICE;
    uint64_t page = paging_page_bytes(mm_active()->format);
    uint64_t first = align_down(grant->range.base.value, page);
    struct phys_range pages = {paddr(first), align_up(phys_range_end(grant->range), page) - first};
    struct grant whole = *grant;

    /* Combining allows a CPU to read ahead, anywhere in the page. */
    whole.range = pages;
    if (type == PAGE_WC && pci_bar_extent(&grant->function->bars[grant->bar]).bytes < page) {
        message_add(problem, "wc needs a BAR of at least a page, which is %s",
                    size_text(page).text);
        return ERR_DENIED;
    }
    if (type == PAGE_WC)
        TRY(typed_check_combining(gate, &whole, problem));
    TRY(mm_reserve(pages.bytes, page, &target->start));
    TRY(mm_map(mm_active(), &(struct mm_mapping){target->start, pages.base, pages.bytes,
                                                 type | (writes(command) ? PAGE_WRITE : 0), 0}));
    target->start = vaddr_add(target->start, grant->range.base.value - first);
    return OK;
}

static enum error reach(struct target *target, const struct typed_context *gate,
                        struct message *problem)
{
    const struct command *command = target->command;
    const struct pci_function *function;
    struct grant grant;

    if (command->kind == PLACE_ADDRESS) {
        target->start = vaddr(command->place.offset);
        return OK;
    }
    if (command->kind == PLACE_CONFIG) {
        TRY(typed_judge_config(gate, &command->place, writes(command), &function, problem));

        /* The last byte's route also reaches the first. */
        enum error error =
            pci_config_open(gate->platform, function,
                            command->place.offset + command->place.bytes - 1, &target->config);
        if (error == ERR_NOT_FOUND)
            message_add(problem, "nothing reaches that far into its configuration space");
        target->start = vaddr_add(target->config.space, command->place.offset);
        return error;
    }
    TRY(typed_judge_bar(gate, &command->place, writes(command), &grant, problem));
    if (command->verb != VERB_LOOKUP && !(writes(command) && gate->dry_run))
        TRY(typed_enable(gate, &grant, writes(command), problem));
    return map_pages(target, gate, &grant, problem);
}

static enum error read_at(const struct target *target, uint64_t offset, uint64_t *value)
{
    const struct command *command = target->command;
    uint32_t dword = 0;

    if (!target->config.function) {
        *value = mmio_read(vaddr_add(target->start, offset), command->width);
        return OK;
    }
    TRY(pci_config_transfer(&target->config, command->place.offset + offset, command->width, false,
                            &dword));
    *value = dword;
    return OK;
}

static enum error write_range(const struct target *target, uint64_t offset, uint64_t bytes)
{
    const struct command *command = target->command;

    if (target->config.function)
        return pci_config_transfer(&target->config, command->place.offset, command->width, true,
                                   &(uint32_t){(uint32_t)command->value});
    for (uint64_t at = offset; at < offset + bytes; at += command->width) {
        if (command->sequence)
            command->sequence->store(vaddr_add(target->start, at), target->block);
        else
            mmio_write(vaddr_add(target->start, at), command->width, command->value);
    }
    /* Orders these stores before the next round's, which would otherwise merge with them. */
    if (command->is_combining)
        store_fence();
    return OK;
}

static enum error refuse_rest(uint64_t offset, struct message *problem)
{
    message_add(problem, "a key stopped it after 0x%" PRIx64 " bytes", offset);
    return ERR_ABORTED;
}

static enum error write_all(const struct target *target, struct message *problem)
{
    uint64_t bytes = target->command->place.bytes;

    for (uint64_t at = 0; at < bytes; at += MAX_FILL_BATCH_BYTES) {
        if (at && terminal_stop_key())
            return refuse_rest(at, problem);
        TRY(write_range(target, at, min_u64(bytes - at, MAX_FILL_BATCH_BYTES)));
    }
    /* Orders the stores before the unmapping and the prompt. */
    store_fence();
    return OK;
}

static enum error repeat(const struct target *target, uint64_t rounds)
{
    const struct command *command = target->command;
    uint64_t value;

    for (uint64_t round = 0; round < rounds; round++)
        TRY(writes(command) ? write_range(target, 0, command->place.bytes)
                            : read_at(target, 0, &value));
    /* These order the last access before the clock's read. */
    store_fence();
    load_fence();
    return OK;
}

static enum error loop(const struct target *target, struct message *problem)
{
    uint64_t count = target->command->count, done = 0, ticks = 0, batch = 1;

    do {
        uint64_t rounds = count ? min_u64(batch, count - done) : batch, start = clock_ticks();

        TRY(repeat(target, rounds));

        uint64_t spent = clock_ticks() - start;
        ticks += spent;
        done += rounds;
        if (clock_ticks_to_ns(spent) < BATCH_US * 1000 / 2)
            batch *= 2;
        else if (count ? terminal_stop_key() != NULL : terminal_take_key())
            break;
    } while (done != count);

    double ns = (double)max_u64(clock_ticks_to_ns(ticks), 1), rate = (double)done * 1e9 / ns;
    terminal_print("%" PRIu64 " rounds in %" PRIu64 " us: %" PRIu64 " a second, %" PRIu64
                   " ns each, %" PRIu64 " kB/s",
                   done, (uint64_t)ns / 1000, (uint64_t)rate, (uint64_t)ns / done,
                   (uint64_t)(rate * (double)target->command->place.bytes / 1000));
    if (done >= count)
        return OK;
    message_add(problem, "a key stopped it early");
    return ERR_ABORTED;
}

static enum error dump(const struct target *target)
{
    const struct grant_request *place = &target->command->place;

    for (uint64_t row = 0; row < place->bytes && terminal_has_room(); row += DUMP_ROW_BYTES) {
        struct message words = {0};
        char letters[DUMP_ROW_BYTES + 1] = "";

        for (uint64_t at = 0; at < DUMP_ROW_BYTES && row + at < place->bytes; at += 4) {
            uint64_t value;

            TRY(read_at(target, row + at, &value));
            message_add(&words, " %08" PRIx64, value);
            for (unsigned i = 0; i < 4; i++, value >>= 8)
                letters[at + i] =
                    (uint8_t)value >= ' ' && (uint8_t)value <= '~' ? (char)value : '.';
        }
        terminal_print("%08" PRIx64 ":%-36s  %s", place->offset + row, words.text, letters);
    }
    return OK;
}

static enum error look_up(const struct target *target, struct message *problem)
{
    const struct paging_format *format = mm_active()->format;
    struct message why = {0};
    struct mm_trace trace;

    if (target->config.function && !target->config.space.value) {
        message_add(problem, "its configuration space is not reached through memory");
        return ERR_UNMAPPED;
    }

    struct mm_translation found = mm_lookup_traced(mm_active(), target->start, &trace);
    for (unsigned i = 0; i < trace.count; i++) {
        unsigned level = format->levels - 1 - i;

        terminal_print("entry %3zu, for %7s: 0x%016" PRIx64,
                       paging_index(format, level, target->start.value),
                       size_text(BIT(paging_shift(format, level))).text, trace.entries[i]);
    }
    if (!mm_is_mapped(found)) {
        terminal_print("0x%" PRIx64 " is not mapped", target->start.value);
        return OK;
    }
    memory_type_explain(page_type_of(found.attrs), found.address, &why);
    terminal_print("0x%" PRIx64 " is 0x%" PRIx64 ", page size %s, %s", target->start.value,
                   found.address.value, size_text(mm_page_bytes(found)).text,
                   page_attrs_text(found.attrs).text);
    terminal_print("effective type: %s", why.text);
    return OK;
}

enum error access_perform(const struct typed_context *gate, const struct command *command,
                          struct message *problem)
{
    struct target target = {.command = command};
    uint64_t value;

    if (command->sequence && !store_is_available(command->sequence)) {
        message_add(problem, "this CPU lacks %s", command->sequence->name);
        return ERR_UNSUPPORTED;
    }
    for (size_t i = 0; i < STORE_BLOCK_WORDS; i++)
        target.block[i] = command->value;
    TRY(reach(&target, gate, problem));
    log_flush();
    if (writes(command) && gate->dry_run) {
        terminal_print("would write %" PRIu64 " bytes, but this is a dry run",
                       command->place.bytes);
        return OK;
    }
    if (command->loops)
        return loop(&target, problem);
    if (writes(command))
        return write_all(&target, problem);
    if (command->verb != VERB_READ)
        return command->verb == VERB_DUMP ? dump(&target) : look_up(&target, problem);
    TRY(read_at(&target, 0, &value));
    terminal_print("0x%0*" PRIx64, 2 * (int)command->width, value);
    return OK;
}
