#include "boot/monitor/command.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "arch/lib/scan.h"
#include "boot/monitor/terminal.h"

#define SPACES " \t"
#define FORM_COLUMNS 36
#define DUMP_WIDTH 4

static const struct form {
    const char *name;
    enum verb verb;
    const char *arguments, *help, *example;
} forms[] = {
    {"pci", VERB_PCI, " [DEVICE]", "list the functions, or describe one", "pci 03:00.0"},
    {"read", VERB_READ, "8|16|32|64 PLACE", "one read of that many bits", "read32 03:00.0/0+0x10"},
    {"write", VERB_WRITE, "8|16|32|64 PLACE VALUE", "one write", "write16 03:00.0/config+4 0x0006"},
    {"dump", VERB_DUMP, " PLACE LENGTH", "show a range, by 32-bit reads", "dump 03:00.0/0+0 256"},
    {"fill", VERB_FILL, " PLACE LENGTH VALUE [SEQUENCE]", "write a 64-bit value all over a range",
     "fill 03:00.0/2+0 4K 0x55aa wc"},
    {"loop", VERB_NONE, " [COUNT] COMMAND", "repeat a read, write or fill until a key",
     "loop write32 03:00.0/0+4 1"},
    {"lookup", VERB_LOOKUP, " PLACE", "the page walk, page size and memory type",
     "lookup 03:00.0/2+0 wc"},
    {"grant", VERB_GRANT, " [DEVICE/N[@OFFSET+LENGTH]]", "give tests a BAR to overwrite, as --bar",
     "grant 03:00.0/2@0+64K"},
    {"run", VERB_RUN, " [GLOB,...] [OPTION]...", "run tests", "run wc.* --repeat=3"},
    {"help", VERB_HELP, " [COMMAND]", "this text, or a command's example", "help fill"},
    {"exit", VERB_EXIT, "", "leave the monitor", "exit"},
};

static size_t word_length(const char *text)
{
    return strcspn(text, SPACES);
}

/* Whether the cursor is at the end of a word. If so, it moves to the next. */
static bool end_word(const char **cursor)
{
    bool is_at_end = word_length(*cursor) == 0;

    *cursor += strspn(*cursor, SPACES);
    return is_at_end;
}

static bool scan_word(const char **cursor, const char *word)
{
    size_t length = word_length(*cursor);

    if (length != strlen(word) || strncasecmp(*cursor, word, length) != 0)
        return false;
    *cursor += length;
    return end_word(cursor);
}

/* Reads and writes have their width in their name. */
static const struct form *scan_form(const char **cursor, unsigned *width)
{
    static const char *const bits[] = {"8", "16", "32", "64"};

    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        bool has_width = form->verb == VERB_READ || form->verb == VERB_WRITE;

        for (size_t i = 0; i < (has_width ? COUNT_OF(bits) : 1); i++) {
            struct message name = {0};

            message_add(&name, "%s%s", form->name, has_width ? bits[i] : "");
            *width = has_width ? 1U << i : 0;
            if (scan_word(cursor, name.text))
                return form;
        }
    }
    return NULL;
}

static bool scan_place(const char **cursor, struct command *command)
{
    struct grant_request *place = &command->place;
    uint64_t bar = 0;

    /* A DEVICE has a colon, and an address has its prefix so that it cannot be taken for one. */
    if (strncasecmp(*cursor, "0x", 2) == 0) {
        command->kind = PLACE_ADDRESS;
        return scan_number(cursor, &place->offset) == OK && end_word(cursor);
    }
    if (pci_selector_scan(cursor, &place->device) != OK || !scan_literal(cursor, "/"))
        return false;
    command->kind = scan_literal(cursor, "config") ? PLACE_CONFIG : PLACE_BAR;
    if (command->kind == PLACE_BAR && (scan_number(cursor, &bar) != OK || bar >= PCI_BAR_COUNT))
        return false;
    place->bar = (unsigned)bar;
    if (scan_literal(cursor, "+") && scan_size(cursor, &place->offset) != OK)
        return false;
    place->forced = scan_literal(cursor, ":force");
    return end_word(cursor);
}

/* "wc" may stand anywhere after the place. */
static void scan_type(const char **cursor, struct command *command)
{
    command->is_combining |= scan_word(cursor, "wc");
}

static bool scan_arguments(const char **cursor, struct command *command)
{
    enum verb verb = command->verb;

    if (!scan_place(cursor, command))
        return false;
    scan_type(cursor, command);
    command->place.bytes = max_u64(command->width, 1);
    if ((verb == VERB_DUMP || verb == VERB_FILL) &&
        (scan_size(cursor, &command->place.bytes) != OK || !end_word(cursor)))
        return false;
    scan_type(cursor, command);
    if ((verb == VERB_WRITE || verb == VERB_FILL) &&
        (scan_number(cursor, &command->value) != OK || !end_word(cursor)))
        return false;
    scan_type(cursor, command);
    for (size_t i = 0; verb == VERB_FILL && !command->sequence && i < store_sequence_count; i++) {
        if (scan_word(cursor, store_sequences[i].name))
            command->sequence = &store_sequences[i];
    }
    scan_type(cursor, command);
    return !**cursor;
}

static PRINTF_LIKE(2, 3) enum error refuse(struct message *problem, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    message_vadd(problem, format, arguments);
    va_end(arguments);
    return ERR_INVALID;
}

static enum error check_access(struct command *command, struct message *problem)
{
    const struct grant_request *place = &command->place;
    bool writes = command->verb == VERB_WRITE || command->verb == VERB_FILL;

    if (command->verb == VERB_DUMP)
        command->width = DUMP_WIDTH;
    if (command->verb == VERB_FILL)
        command->width = command->sequence ? STORE_BLOCK_BYTES : sizeof(uint64_t);
    if (writes && command->kind == PLACE_ADDRESS)
        return refuse(problem, "an address can only be read; name the device, as DEVICE/N+OFFSET");
    if (command->is_combining && command->kind != PLACE_BAR)
        return refuse(problem, "only a BAR can be mapped wc");
    if (command->verb == VERB_LOOKUP)
        return OK;
    if (command->kind == PLACE_CONFIG && command->width > sizeof(uint32_t))
        return refuse(problem, "configuration space takes accesses of at most 32 bits");
    if (!place->bytes || place->offset + place->bytes - 1 < place->offset)
        return refuse(problem, "the length is zero, or the range wraps");
    if (!is_aligned(place->offset, command->width))
        return refuse(problem, "the offset is not a multiple of %u", command->width);
    if (!is_aligned(place->bytes, command->width))
        return refuse(problem, "the length is not a multiple of %u", command->width);
    if (command->width < sizeof(uint64_t) && command->value >> 8 * command->width)
        return refuse(problem, "0x%" PRIx64 " does not fit %u bits", command->value,
                      8 * command->width);
    return OK;
}

static enum error refuse_form(const struct form *form, struct message *problem)
{
    return refuse(problem, "expected %s%s, as in: %s%s", form->name, form->arguments, form->example,
                  form->verb == VERB_FILL ? "; the sequences are " STORE_SEQUENCE_NAMES : "");
}

static enum error refuse_name(const char *text, struct message *problem)
{
    return refuse(problem, "there is no command \"%.*s\"; try help", (int)word_length(text), text);
}

enum error command_parse(const char *text, struct command *command, struct message *problem)
{
    *command = (struct command){0};
    text += strspn(text, SPACES);
    if (!*text || *text == '#')
        return OK;

    const struct form *form = scan_form(&text, &command->width), *loop = form;
    if (form && form->verb == VERB_NONE) {
        command->loops = true;
        if (scan_size(&text, &command->count) == OK && (!end_word(&text) || !command->count))
            return refuse_form(loop, problem);
        form = scan_form(&text, &command->width);
        if (!form || form->verb < VERB_READ || form->verb > VERB_FILL)
            return refuse_form(loop, problem);
    }
    if (!form)
        return refuse_name(text, problem);
    command->verb = form->verb;
    command->rest = text;
    if (form->verb < VERB_READ || form->verb > VERB_LOOKUP)
        return form->verb == VERB_EXIT && *text ? refuse_form(form, problem) : OK;
    return scan_arguments(&text, command) ? check_access(command, problem)
                                          : refuse_form(form, problem);
}

static void print_form(const struct form *form)
{
    terminal_print("%s%-*s %s", form->name, FORM_COLUMNS - (int)strlen(form->name), form->arguments,
                   form->help);
}

enum error command_help(const char *name, struct message *problem)
{
    static const char *const notes[] = {
        "",
        "DEVICE is [SSSS:]BB:DD.F or VVVV:DDDD. PLACE is DEVICE/N+OFFSET in BAR N, or",
        "DEVICE/config+OFFSET; what only reads also takes a virtual address. A BAR is",
        "mapped uncached unless wc follows. Numbers are decimal or start with 0x.",
        "",
        "  read32 03:00.0/0+0x10",
        "  write32 03:00.0/0+4 0x1234; dump 03:00.0/0+0 64",
        "  loop 1M fill 03:00.0/2+0 64 0x55aa wc",
    };

    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        if (*name && strncasecmp(name, form->name, strlen(form->name)) != 0)
            continue;
        print_form(form);
        if (*name) {
            terminal_print("  %s", form->example);
            return OK;
        }
    }
    for (size_t i = 0; i < COUNT_OF(notes) && !*name; i++)
        terminal_print("%s", notes[i]);
    return *name ? refuse_name(name, problem) : OK;
}
