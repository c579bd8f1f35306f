#include "tests/host/drivers/pci/pci_board.h"

#include <stdio.h>
#include <stdlib.h>

#include "arch/lib/message.h"
#include "tests/host/drivers/platform/parser_support.h"
#include "tests/host/expect.h"

struct platform board;

static struct pci_tree tree;
static char printed[8 * MIB];
static size_t printed_bytes;

int board_clear(void **state)
{
    (void)state;
    pci_tree_free(&tree);
    platform_free(&board);
    printed_bytes = 0;
    return 0;
}

void board_put(struct pci_function *function, size_t offset, uint32_t value)
{
    put_le(function->config + offset, sizeof(value), value);
    assert_int_equal(pci_function_decode(function), OK);
}

struct pci_function *board_add(unsigned segment_and_bus, unsigned device, unsigned function)
{
    if (!board.functions)
        board.functions = calloc(BOARD_MAX_FUNCTIONS, sizeof(*board.functions));

    struct pci_function *added = &board.functions[board.function_count++];
    *added = (struct pci_function){
        .address = {segment_and_bus >> 8, segment_and_bus & 0xff, device, function},
        .config = calloc(1, PCI_CONFIG_BYTES),
        .config_bytes = PCI_CONFIG_BYTES,
    };
    board_put(added, 0, 0x1234abcd);
    return added;
}

struct pci_function *board_add_bridge(unsigned segment_and_bus, unsigned device, unsigned secondary,
                                      unsigned subordinate)
{
    struct pci_function *bridge = board_add(segment_and_bus, device, 0);

    board_put(bridge, 0x08, 0x06040000);
    board_put(bridge, 0x0c, PCI_HEADER_BRIDGE << 16);
    board_put(bridge, 0x18, subordinate << 16 | secondary << 8);
    board_put(bridge, 0x1c, 0xf0);
    return bridge;
}

void board_express(struct pci_function *function, enum pci_port_type type)
{
    board_put(function, 0x04, 0x00100000);
    board_put(function, 0x34, BOARD_EXPRESS);
    board_put(function, BOARD_EXPRESS, type << 20 | 2 << 16 | PCI_CAPABILITY_EXPRESS);
    board_put(function, BOARD_EXPRESS + 0x04, 1);
    board_put(function, BOARD_AER, 0x20020000 | PCI_EXTENDED_AER);
}

void board_link(struct pci_function *function, unsigned speed, unsigned width, unsigned max_speed,
                unsigned max_width)
{
    board_put(function, BOARD_EXPRESS + 0x0c, max_width << 4 | max_speed);
    board_put(function, BOARD_EXPRESS + 0x10, (width << 4 | speed) << 16);
}

static void gather(void *context, const char *line)
{
    (void)context;
    assert_true(printed_bytes + MESSAGE_BYTES < sizeof(printed));
    printed_bytes += (size_t)sprintf(printed + printed_bytes, "%s\n", line);
}

const struct pci_printer board_printer = {.print = gather};

const char *board_printed(void)
{
    printed[printed_bytes] = '\0';
    printed_bytes = 0;
    return printed;
}

const struct pci_tree *board_tree(void)
{
    pci_tree_free(&tree);
    pci_functions_link(board.functions, board.function_count);
    assert_int_equal(pci_tree_build(&tree, board.functions, board.function_count), OK);
    return &tree;
}
