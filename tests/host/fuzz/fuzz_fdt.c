/* A device tree: its format, and what its nodes mean. */
#include <stdlib.h>

#include "tests/host/drivers/platform/fdt_blob.h"
#include "tests/host/fuzz/fuzz.h"
#include "tools/inspect/recording.h"

enum form {
    FORM_FITTED, /* the header's sizes are made to fit, so that tokens can come and go */
    FORM_AS_IT_IS,
    FORM_FILE,
    FORM_COUNT,
};

/* What blob_build_board() lacks: a node, a GICv2, PSCI, a PL011, a PMU, an SMMU and its devices. */
static void build_other_board(void)
{
    blob_start();
    blob_begin("");
    BLOB_CELLS("interrupt-parent", 1);
    blob_begin("chosen");
    blob_text("linux,stdout-path", "/uart");
    blob_end();
    blob_begin("cpus");
    BLOB_CELLS("#size-cells", 0);
    blob_begin("cpu@1");
    BLOB_CELLS("reg", 0, 1);
    BLOB_CELLS("numa-node-id", 1);
    blob_end();
    blob_end();
    blob_begin("psci");
    blob_text("compatible", "arm,psci-1.0");
    blob_text("method", "hvc");
    blob_end();
    blob_begin("uart@9000000");
    blob_text("compatible", "arm,pl011");
    blob_text("status", "okay");
    BLOB_CELLS("reg", 0, 0x9000000, 0x1000);
    BLOB_CELLS("iommus", 2, 7);
    blob_end();
    blob_begin("gic");
    blob_text("compatible", "arm,gic-400");
    BLOB_CELLS("phandle", 1);
    BLOB_CELLS("#interrupt-cells", 3);
    BLOB_CELLS("reg", 0, 0x8000000, 0x1000, 0, 0x8010000, 0x2000);
    blob_end();
    blob_begin("pmu");
    blob_text("compatible", "arm,cortex-a72-pmu");
    BLOB_CELLS("interrupts", 1, 7, 4);
    blob_end();
    blob_begin("smmu");
    blob_text("compatible", "arm,smmu-v3");
    BLOB_CELLS("phandle", 2);
    BLOB_CELLS("#iommu-cells", 1);
    BLOB_CELLS("reg", 0, 0x9050000, 0x20000);
    blob_end();
    blob_begin("pcie");
    blob_text("compatible", "pci-host-ecam-generic");
    blob_text("device_type", "pci");
    blob_cells("dma-coherent", NULL, 0);
    BLOB_CELLS("linux,pci-domain", 3);
    BLOB_CELLS("reg", 0x40, 0, 0x10000000);
    BLOB_CELLS("iommu-map", 0, 2, 0x100, 0x10000);
    BLOB_CELLS("dma-ranges", 0x2000000, 0, 0, 0, 0, 1, 0);
    blob_end();
    blob_end();
    blob_finish();
}

static void prepare(struct fuzz_corpus *corpus)
{
    static const char *const words[] = {
        "status",          "disabled",       "ranges",      "#size-cells",  "#address-cells",
        "interrupt-names", "hyp-phys",       "reg-offset",  "reg-io-width", "big-endian",
        "dma-noncoherent", "iommu-map-mask", "arm,mmu-500",
    };

    blob_build_board();
    for (unsigned form = 0; form < FORM_COUNT; form++)
        fuzz_add_seed(corpus, form, blob.data, blob.bytes);
    build_other_board();
    fuzz_add_seed(corpus, FORM_FITTED, blob.data, blob.bytes);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        fuzz_add(&corpus->words, words[i], strlen(words[i]) + 1);
    for (uint8_t token = 1; token <= FDT_NOP; token++)
        fuzz_add(&corpus->words, (uint8_t[]){0, 0, 0, token}, DT_CELL_BYTES);
}

/* Each node but the root is the child of exactly one, which is its parent. */
static void check_nesting(const struct dt_tree *tree)
{
    size_t children = 0;

    assert_null(tree->nodes->parent);
    assert_int_equal(tree->nodes->descendants, tree->count - 1);
    for (const struct dt_node *node = tree->nodes; node < tree->nodes + tree->count; node++) {
        for (const struct dt_node *child = NULL; (child = dt_next_child(node, child)); children++)
            assert_ptr_equal(child->parent, node);
    }
    assert_int_equal(children, tree->count - 1);
}

static bool try_blob(struct platform *platform, struct span input, bool fitted)
{
    uint8_t *copy = fuzz_copy(input);
    struct dt_tree tree;

    if (fitted && input.bytes >= BLOB_STRUCTURE_START)
        blob_state_size(copy, input.bytes);

    enum error opened = dt_tree_open(&tree, copy, input.bytes);
    enum error error = dt_parse(platform, copy, input.bytes);

    assert_int_equal(opened == OK, platform->described_by != NULL);
    if (opened == OK) {
        check_nesting(&tree);
        assert_true(error == OK || error == ERR_TOO_LARGE);
        dt_tree_close(&tree);
    } else {
        assert_int_equal(error, opened);
    }
    /* Before the snapshot is looked at, which must keep no pointer into the blob. */
    free(copy);
    return error == OK;
}

static bool run(struct span input)
{
    enum form form = fuzz_take(&input, 1) % FORM_COUNT;
    struct platform platform = {0};

    expect_fresh_log();

    bool accepted = form == FORM_FILE ? fuzz_read_recording(recording_read_dtb, &platform, input)
                                      : try_blob(&platform, input, form == FORM_FITTED);
    fuzz_finish_snapshot(&platform);
    return accepted;
}

const struct fuzz_target fuzz_fdt = {prepare, run};
