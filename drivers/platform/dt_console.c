/* The console: Devicetree Specification 0.4, 3.6 and 4.2, and vendors' bindings. */
#include "drivers/platform/dt_console.h"

#include "drivers/console/log.h"
#include "drivers/platform/builder.h"

#define SOURCE "device tree"

static const char *const pl011_models[] = {"arm,pl011", "arm,sbsa-uart", NULL};

/* 16550s whose layout is in reg-shift and reg-io-width. */
static const char *const plain_models[] = {"ns16550a",
                                           "ns16550",
                                           "ns16450",
                                           "ns16750",
                                           "ns16850",
                                           "ns8250",
                                           "snps,dw-apb-uart",
                                           "altr,16550-FIFO32",
                                           "altr,16550-FIFO64",
                                           "altr,16550-FIFO128",
                                           "fsl,16550-FIFO64",
                                           "marvell,armada-38x-uart",
                                           "nuvoton,npcm750-uart",
                                           "renesas,rzn1-uart",
                                           "ti,da830-uart",
                                           NULL};

/* 16550s whose model implies a 32-bit word for each register. */
static const char *const word_models[] = {
    "brcm,bcm2835-aux-uart",  "brcm,bcm7271-uart",      "brcm,bcm7278-uart",
    "intel,xscale-uart",      "mediatek,mt6577-uart",   "mrvl,mmp-uart",
    "mrvl,pxa-uart",          "nvidia,tegra20-uart",    "nvidia,tegra30-hsuart",
    "nvidia,tegra186-hsuart", "nvidia,tegra194-hsuart", "ti,am3352-uart",
    "ti,am4372-uart",         "ti,am654-uart",          "ti,dra742-uart",
    "ti,omap3-uart",          "ti,omap4-uart",          NULL};

/* A path or an alias, and after a colon the line settings, which stay as they are. */
static const struct dt_node *find_stdout(const struct dt_tree *tree)
{
    const struct dt_node *chosen = dt_find(tree, "/chosen", strlen("/chosen"));
    struct span value = dt_property(chosen, "stdout-path");

    if (!value.data)
        value = dt_property(chosen, "linux,stdout-path");

    const char *path = dt_next_string(&value);
    const struct dt_node *node = path ? dt_find(tree, path, strcspn(path, ":")) : NULL;

    if (!path)
        log_note(SOURCE ": no console: there is no stdout-path");
    else if (!node)
        log_note(SOURCE ": stdout-path names no node: %.36s", path);
    return node;
}

static void describe_16550(struct uart_spec *uart, const struct dt_node *node, bool has_words)
{
    uint32_t shift = dt_u32(node, "reg-shift", has_words ? 2 : 0);

    uart->kind = UART_16550;
    uart->address += dt_u32(node, "reg-offset", 0);
    uart->stride_bytes = shift < 32 ? 1U << shift : 0;
    uart->access_bytes = dt_u32(node, "reg-io-width", has_words && shift == 2 ? 4 : 1);
}

void dt_parse_console(struct platform *platform, const struct dt_tree *tree)
{
    const struct dt_node *node = find_stdout(tree);
    struct phys_range reg;

    if (!node)
        return;

    bool is_pl011 = dt_is_compatible(node, pl011_models);
    bool has_words = dt_is_compatible(node, word_models);
    bool is_16550 = (has_words || dt_is_compatible(node, plain_models)) &&
                    !dt_property(node, "big-endian").data;
    const char *defect = !is_pl011 && !is_16550       ? "an unknown kind of UART"
                         : !dt_is_enabled(node)       ? "it is disabled"
                         : !dt_cpu_reg(node, 0, &reg) ? "no usable reg"
                                                      : NULL;
    if (defect) {
        log_note(SOURCE ": no console at %.32s (%.40s): %s", node->name, dt_model(node), defect);
        return;
    }

    struct uart_spec uart = {UART_PL011, .address = reg.base.value, .stride_bytes = 4,
                             .access_bytes = 4, .source = SOURCE};
    if (!is_pl011)
        describe_16550(&uart, node, has_words);
    platform_offer_console(platform, uart);
}
