/* The monitor's commands, and the gate's judgement of them. */
#include "boot/monitor/command.h"
#include "drivers/gate/typed.h"
#include "tests/host/drivers/pci/pci_board.h"
#include "tests/host/expect.h"

static struct command command;
static struct message problem;

static enum error parse(const char *text)
{
    problem = (struct message){0};
    return command_parse(text, &command, &problem);
}

CASE(a_command_says_exactly_which_bytes)
{
    assert_int_equal(parse("  WRITE16  01:02.3/4+1K:force\t0xffff wc"), OK);
    assert_true(command.verb == VERB_WRITE && command.kind == PLACE_BAR && command.is_combining);
    assert_true(command.place.device.address.function == 3 && command.place.bar == 4);
    assert_true(command.place.offset == KIB && command.place.bytes == 2 && command.place.forced);
    assert_int_equal(command.value, 0xffff);

    assert_int_equal(parse("loop 2K fill abcd:1234/2 wc 128 010 plain"), OK);
    assert_true(command.loops && command.count == 2 * KIB && command.sequence == store_plain);
    assert_true(command.place.bytes == 128 && command.value == 10 && command.is_combining);

    assert_int_equal(parse("loop read8 01:00.0/config+5"), OK);
    assert_true(command.loops && !command.count && command.kind == PLACE_CONFIG);
    assert_int_equal(parse("lookup 0x123"), OK);
    assert_true(command.kind == PLACE_ADDRESS && command.place.offset == 0x123);
    assert_int_equal(parse("# a comment"), OK);
    assert_int_equal(command.verb, VERB_NONE);
}

CASE(what_is_not_understood_is_refused_with_the_reason)
{
    static const char *const refused[][2] = {
        {"read 01:00.0/0", "no command \"read\""},
        {"read32", "expected read8|16|32|64 PLACE, as in"},
        {"read32 01:00.0/6", "expected read"},
        {"read32 01:00.0/0+10h", "expected read"},
        {"read32 01:00.0/0 4", "expected read"},
        {"read32 01:00.0/0+2", "offset is not a multiple of 4"},
        {"write8 01:00.0/0 0x100", "does not fit 8 bits"},
        {"write32 01:00.0/0 dead", "expected write"},
        {"write32 01:00.0/0 -1", "expected write"},
        {"write32 01:00.0/0 0x12 34", "expected write"},
        {"write32 0x1000 0", "can only be read"},
        {"read64 01:00.0/config", "at most 32 bits"},
        {"fill 01:00.0/config 8 0", "at most 32 bits"},
        {"read32 01:00.0/config wc", "only a BAR"},
        {"dump 01:00.0/0 0", "length is zero"},
        {"dump 0xfffffffffffffffc 8", "wraps"},
        {"fill 01:00.0/0 96 0 plain", "length is not a multiple of 64"},
        {"fill 01:00.0/0 64 0 fancy", "the sequences are loop, plain"},
        {"loop 0 read8 0x1", "expected loop"},
        {"loop loop read8 0x1", "expected loop"},
        {"loop run mm.*", "expected loop"},
        {"exit now", "expected exit"},
    };

    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_int_equal(parse(refused[i][0]), ERR_INVALID);
        assert_contains(problem.text, refused[i][1]);
    }
}

static const char *judge(const char *text)
{
    const struct typed_context gate = {&board, &(struct uart_spec){0}, .dry_run = false};
    const struct pci_function *function;
    struct grant grant;

    assert_int_equal(parse(text), OK);

    bool writes = command.verb == VERB_WRITE || command.verb == VERB_FILL;
    enum error error = command.kind == PLACE_BAR
                           ? typed_judge_bar(&gate, &command.place, writes, &grant, &problem)
                           : typed_judge_config(&gate, &command.place, writes, &function, &problem);
    assert_int_equal(error, problem.text[0] ? ERR_DENIED : OK);
    return problem.text;
}

static struct pci_function *add_card(void)
{
    struct pci_function *card = board_add(1, 0, 0);

    board_put(card, PCI_FIRST_BAR, 0x80000000);
    card->bars[0].cpu = (struct phys_range){paddr(0x80000000), 16 * KIB};
    return card;
}

CASE(a_register_needs_no_force_but_the_other_refusals_stand)
{
    struct pci_function *card = add_card();

    assert_string_equal(judge("write32 01:00.0/0+0x3ffc 1"), "");
    assert_contains(judge("fill 01:00.0/0+0x3ff8 16 1"), "ends outside BAR 0");
    assert_contains(judge("read8 01:00.0/1"), "is absent");

    board_put(card, 0x04, BIT(20));
    board_put(card, 0x34, 0x40);
    board_put(card, 0x40, PCI_CAPABILITY_MSIX);
    board_put(card, 0x44, 0x2000);
    board_put(card, 0x48, 0x3000);
    assert_contains(judge("write32 01:00.0/0+0x2000:force 1"), "MSI-X table");
    assert_string_equal(judge("read32 01:00.0/0+0x2000"), "");

    board_put(card, PCI_REVISION_AND_CLASS, 0x01060100);
    assert_contains(judge("write32 01:00.0/0 1"), "a storage controller; add :force");
    assert_contains(judge("write16 01:00.0/config+4 0"), "a storage controller");
    assert_string_equal(judge("write32 01:00.0/0:force 1"), "");
    card->holds_boot_volume = true;
    assert_contains(judge("write32 01:00.0/0:force 1"), "boot volume");
    assert_contains(judge("write16 01:00.0/config+4:force 0"), "boot volume");
    assert_string_equal(judge("read32 01:00.0/0"), "");
}

CASE(configuration_space_keeps_its_limits_and_its_bars)
{
    struct pci_function *card = add_card();

    assert_string_equal(judge("write8 01:00.0/config+0xf 0"), "");
    assert_contains(judge("write8 01:00.0/config+0x10:force 0"), "would move a BAR");
    assert_contains(judge("write8 01:00.0/config+0x27 0"), "would move a BAR");
    assert_contains(judge("write32 01:00.0/config+0x30 0"), "would move a BAR");
    assert_contains(judge("read8 01:00.0/config+4K"), "ends at 0x1000");
    board_put(card, PCI_IDS, 0x400019ee);
    assert_string_equal(judge("dump 01:00.0/config 0x600"), "");
    assert_contains(judge("dump 01:00.0/config 0x604"), "harmed by an access from 0x600");
}

FIXTURE(.setup = board_clear);
