/* What a device tree's nodes mean: Devicetree Specification 0.4, chapter 3, and device bindings. */
#include "drivers/platform/dt.h"

#include "drivers/console/log.h"
#include "drivers/platform/builder.h"
#include "drivers/platform/dt_console.h"
#include "drivers/platform/dt_iommu.h"
#include "drivers/platform/dt_pci.h"

#define SOURCE "device tree"

/* A GIC's interrupt specifier starts with a type and a number within that type. */
#define GIC_MIN_INTERRUPT_CELLS 3
#define GIC_TYPE_PPI 1
#define GIC_FIRST_PPI 16
#define GIC_PPI_COUNT 16

static const char *const psci_models[] = {"arm,psci-1.0", "arm,psci-0.2", NULL};
static const char *const gic_v3_models[] = {"arm,gic-v3", NULL};
static const char *const gic_v2_models[] = {
    "arm,gic-400", "arm,cortex-a15-gic", "arm,cortex-a9-gic",  "arm,cortex-a7-gic",
    "arm,pl390",   "qcom,msm-qgic2",     "qcom,msm-8660-qgic", NULL};
static const char *const timer_models[] = {"arm,armv8-timer", "arm,armv7-timer", NULL};

static const struct dt_node *find_enabled(const struct dt_tree *tree, const char *const *models)
{
    for (size_t i = 0; i < tree->count; i++) {
        if (dt_is_compatible(&tree->nodes[i], models) && dt_is_enabled(&tree->nodes[i]))
            return &tree->nodes[i];
    }
    return NULL;
}

static const struct dt_node *find_path(const struct dt_tree *tree, const char *path)
{
    return dt_find(tree, path, strlen(path));
}

static void note_ignored(const struct dt_node *node, const char *property)
{
    log_note(SOURCE ": ignored %.32s: no usable %s", node->name, property);
}

/* A CPU beyond the limit has no node, and is still usable. */
static enum error parse_numa_node(struct topology *topology, const struct dt_node *cpu, uint64_t id)
{
    struct span cell = dt_property(cpu, "numa-node-id");

    if (cell.bytes != DT_CELL_BYTES || topology->nodes.count == TOPOLOGY_MAX_PLACES)
        return OK;
    topology->node_source = "the " SOURCE;
    return platform_add_place(
        &topology->nodes,
        (struct cpu_place){.cpu = id, .number = (uint32_t)span_be(cell, 0, DT_CELL_BYTES)});
}

static enum error parse_cpu(struct platform *platform, const struct dt_node *node)
{
    struct phys_range reg;

    if (!dt_reg(node, 0, &reg)) {
        note_ignored(node, "reg");
        return OK;
    }

    struct machine_cpu cpu = {.id = reg.base.value & MPIDR_AFFINITY, .uid = MACHINE_NO_UID};
    struct span release = dt_property(node, "cpu-release-addr");
    if (dt_has_string(node, "enable-method", "spin-table") && release.bytes <= sizeof(uint64_t))
        cpu.release_address = paddr(span_be(release, 0, release.bytes));
    /* It is written with the MMU off, where a misaligned store faults. */
    if (!is_aligned(cpu.release_address.value, sizeof(uint64_t))) {
        note_ignored(node, "cpu-release-addr");
        return OK;
    }
    TRY(parse_numa_node(&platform->topology, node, cpu.id));
    return platform_add_cpu(platform, cpu);
}

static enum error parse_cpus(struct platform *platform, const struct dt_tree *tree)
{
    static const char prefix[] = "cpu@";
    const struct dt_node *cpus = find_path(tree, "/cpus"), *node = NULL;

    while ((node = dt_next_child(cpus, node))) {
        bool is_cpu = dt_has_string(node, "device_type", "cpu") ||
                      strncmp(node->name, prefix, strlen(prefix)) == 0;
        /* A disabled CPU is one that waits to be started (Devicetree Specification 0.4, 3.8.1). */
        bool waits =
            dt_has_string(node, "status", "disabled") && dt_property(node, "enable-method").data;

        if (is_cpu && (dt_is_enabled(node) || waits))
            TRY(parse_cpu(platform, node));
    }
    return platform_drop_duplicate_cpus(platform);
}

/* PSCI 0.1 does not count: it has no fixed function numbers. */
static enum psci_conduit find_psci_conduit(const struct dt_tree *tree)
{
    const struct dt_node *node = find_enabled(tree, psci_models);

    if (dt_has_string(node, "method", "smc"))
        return PSCI_SMC;
    return dt_has_string(node, "method", "hvc") ? PSCI_HVC : PSCI_ABSENT;
}

/* 2.4.1: in `interrupts-extended`, which wins, each specifier follows its controller's phandle. */
static struct span find_specifier(const struct dt_node *node, uint32_t controller, size_t bytes,
                                  size_t index)
{
    struct span list = dt_property(node, "interrupts-extended");

    if (!list.data && node->interrupt_parent == controller)
        return span_part(dt_property(node, "interrupts"), index * bytes, bytes);
    for (; list.bytes && span_be(list, 0, DT_CELL_BYTES) == controller; index--) {
        if (index == 0)
            return span_part(list, DT_CELL_BYTES, bytes);
        list = span_from(list, DT_CELL_BYTES + bytes);
    }
    return (struct span){0};
}

/* The ID of the node's interrupt at that index, or 0 unless it is a private one of this GIC. */
static unsigned private_irq(const struct dt_node *gic, const struct dt_node *node, int index)
{
    size_t cells = dt_u32(gic, "#interrupt-cells", 0);
    uint32_t phandle = dt_u32(gic, "phandle", dt_u32(gic, "linux,phandle", 0));

    if (!node || index < 0 || cells < GIC_MIN_INTERRUPT_CELLS)
        return 0;

    struct span specifier = find_specifier(node, phandle, cells * DT_CELL_BYTES, (size_t)index);
    uint64_t number = span_be(specifier, DT_CELL_BYTES, 4);
    if (span_be(specifier, 0, 4) != GIC_TYPE_PPI || number >= GIC_PPI_COUNT)
        return 0;
    return GIC_FIRST_PPI + (unsigned)number;
}

static unsigned timer_irq(const struct dt_node *gic, const struct dt_node *timer, const char *name,
                          int unnamed_index)
{
    if (dt_property(timer, "interrupt-names").data)
        return private_irq(gic, timer, dt_string_index(timer, "interrupt-names", name));
    return private_irq(gic, timer, unnamed_index);
}

/* Each core has a model name of its own, such as "arm,cortex-a72-pmu". */
static bool is_cpu_pmu(const struct dt_node *node)
{
    static const char suffix[] = "-pmu";
    struct span list = dt_property(node, "compatible");
    const char *model;

    while ((model = dt_next_string(&list))) {
        const char *tail = strrchr(model, '-');

        if (strcmp(model, "arm,armv8-pmuv3") == 0 || (tail && strcmp(tail, suffix) == 0))
            return true;
    }
    return false;
}

static void parse_private_irqs(struct machine_gic *result, const struct dt_tree *tree,
                               const struct dt_node *gic)
{
    const struct dt_node *timer = find_enabled(tree, timer_models);

    result->el1_timer_irq = timer_irq(gic, timer, "phys", 1);
    result->virtual_timer_irq = timer_irq(gic, timer, "virt", 2);
    result->el2_timer_irq = timer_irq(gic, timer, "hyp-phys", 3);
    if (!result->virtual_timer_irq && !result->el1_timer_irq)
        log_note(SOURCE ": %s, so no timeout can stop a test",
                 timer ? "the timer has no private interrupt on the GIC" : "there is no timer");

    /* Power management units are "-pmu" too, but they have registers. */
    for (size_t i = 0; i < tree->count && !result->pmu_irq; i++) {
        const struct dt_node *node = &tree->nodes[i];

        if (is_cpu_pmu(node) && dt_is_enabled(node) && !dt_property(node, "reg").data)
            result->pmu_irq = private_irq(gic, node, 0);
    }
}

static enum error parse_gic(struct platform *platform, const struct dt_tree *tree)
{
    struct machine_gic *gic = &platform->machine.gic;
    const struct dt_node *v3 = find_enabled(tree, gic_v3_models);
    const struct dt_node *node = v3 ? v3 : find_enabled(tree, gic_v2_models);
    struct phys_range distributor, second;

    if (!node) {
        log_note(SOURCE ": there is no GIC of version 2 to 4, so no timeout can stop a test");
        return OK;
    }
    if (!dt_cpu_reg(node, 0, &distributor) || !dt_cpu_reg(node, 1, &second)) {
        note_ignored(node, "reg");
        return OK;
    }
    gic->version = v3 ? 3 : 2;
    gic->distributor = distributor.base;
    parse_private_irqs(gic, tree, node);
    if (!v3) {
        gic->cpu_interface = second.base;
        return OK;
    }

    struct span cells = dt_property(node, "redistributor-stride");
    uint64_t stride_bytes = cells.bytes <= sizeof(uint64_t) ? span_be(cells, 0, cells.bytes) : 1;
    if (stride_bytes > UINT32_MAX || !is_aligned(stride_bytes, GIC_FRAME_BYTES)) {
        note_ignored(node, "redistributor-stride");
        return OK;
    }
    gic->redistributor_stride_bytes = (uint32_t)stride_bytes;

    size_t regions = dt_u32(node, "#redistributor-regions", 1);
    struct phys_range region;
    if (regions > PLATFORM_MAX_RANGES)
        return ERR_TOO_LARGE;
    for (size_t i = 1; i <= regions && dt_cpu_reg(node, i, &region); i++)
        TRY(platform_add_redistributors(platform, region));
    return OK;
}

/* 3.5. If the tree lacks `ranges` here, the addresses are taken as the CPU's all the same. */
static enum error parse_no_map(struct platform *platform, const struct dt_tree *tree)
{
    const struct dt_node *reserved = find_path(tree, "/reserved-memory"), *node = NULL;
    struct phys_range range;

    while ((node = dt_next_child(reserved, node))) {
        if (!dt_property(node, "no-map").data || !dt_is_enabled(node))
            continue;
        for (size_t i = 0; dt_cpu_reg(node, i, &range) || dt_reg(node, i, &range); i++)
            TRY(platform_add_no_map(platform, range));
    }
    return OK;
}

static enum error parse_tree(struct platform *platform, const struct dt_tree *tree)
{
    platform->described_by = SOURCE;
    platform->machine.psci = find_psci_conduit(tree);
    identity_set_serial(&platform->identity, dt_property(tree->nodes, "serial-number"));
    dt_parse_console(platform, tree);
    TRY(parse_no_map(platform, tree));
    TRY(parse_cpus(platform, tree));
    TRY(parse_gic(platform, tree));
    TRY(dt_parse_iommus(platform, tree));
    return dt_parse_pci_hosts(platform, tree);
}

enum error dt_parse(struct platform *platform, const void *blob, size_t bytes)
{
    struct dt_tree tree;

    TRY(dt_tree_open(&tree, blob, bytes));
    enum error error = parse_tree(platform, &tree);
    dt_tree_close(&tree);
    return error;
}
