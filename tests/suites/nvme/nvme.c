/* An NVMe controller as a real consumer of 64-byte writes. Nothing here writes to its medium. */
#include <inttypes.h>
#include <string.h>

#include "drivers/nvme/nvme.h"
#include "tests/harness/devices.h"
#include "tests/harness/test.h"

/* Enough for the I/O queue to wrap twice. */
#define READS (2 * NVME_QUEUE_ENTRIES + 3)
#define MAX_STEPS (3 + READS)

/* In the data of Identify. */
#define CONTROLLER_MODEL 24
#define CONTROLLER_MODEL_BYTES 40
#define NAMESPACE_FORMAT_INDEX 26
#define NAMESPACE_FORMATS 128

struct step {
    struct nvme_command command;
    uint64_t bytes;
    uint16_t status;
    uint8_t data[NVME_DATA_BYTES];
};

/* The commands, and how each ended from host memory. */
struct script {
    struct nvme nvme;
    struct device *device;
    struct dma_buffer page;
    struct step steps[MAX_STEPS];
    size_t count;
};

static void close_controller(void *script)
{
    CHECK_OK(nvme_close(&((struct script *)script)->nvme));
}

static void open_controller(struct script *script, enum nvme_placement placement)
{
    REQUIRE_OK(nvme_close(&script->nvme));

    enum error error = nvme_open(&script->nvme, script->device, placement);
    if (error == ERR_UNSUPPORTED && script->nvme.unavailable)
        test_skip("%s", script->nvme.unavailable);
    REQUIRE(CHECK(error == OK, "starting the controller: %s", error_text(error)));
}

static uint16_t run(struct script *script, const struct step *step, uint8_t poison)
{
    uint16_t status = 0;

    memset(script->page.cpu, poison, NVME_DATA_BYTES);
    dma_to_device(script->device->dma, script->page.cpu, NVME_DATA_BYTES);
    REQUIRE_OK(nvme_run(&script->nvme, step->command, step->bytes, &status));
    dma_from_device(script->device->dma, script->page.cpu, NVME_DATA_BYTES);
    return status;
}

static const struct step *record(struct script *script, struct nvme_command command, uint64_t bytes)
{
    struct step *step = &script->steps[script->count++];

    step->command = command;
    step->bytes = bytes;
    step->status = run(script, step, 0x5a);
    memcpy(step->data, script->page.cpu, bytes);
    return step;
}

static const uint8_t *identify(struct script *script, enum nvme_identity what, uint32_t namespace)
{
    const struct step *step =
        record(script, nvme_identify(what, namespace, script->page.bus), NVME_DATA_BYTES);

    REQUIRE(CHECK_EQ(step->status, 0));
    return step->data;
}

static void record_reads(struct script *script, uint32_t namespace)
{
    const uint8_t *identity = identify(script, NVME_IDENTIFY_NAMESPACE, namespace);
    uint8_t index = identity[NAMESPACE_FORMAT_INDEX];
    uint64_t blocks;
    uint32_t format;

    memcpy(&blocks, identity, sizeof(blocks));
    memcpy(&format, identity + NAMESPACE_FORMATS + 4 * ((index & 0xf) | (index >> 1 & 0x30)), 4);

    uint64_t block_bytes = BIT(bit_field(format, 23, 16) % 64);
    if (!blocks || bit_field(format, 15, 0) || block_bytes < 512 || block_bytes > NVME_DATA_BYTES) {
        log_note("Read is left out: namespace %" PRIu32 " is empty, or its blocks are large or "
                 "have metadata",
                 namespace);
        return;
    }
    for (size_t i = 0; i < READS; i++) {
        uint64_t block = i ? random_below(test_random(), blocks) : 0;

        record(script, nvme_read_block(namespace, block, script->page.bus), block_bytes);
    }
}

/* NVMe 1.0 has no list of them, and numbers them from 1 with no gaps. */
static uint32_t first_namespace(struct script *script)
{
    const struct step *list = record(
        script, nvme_identify(NVME_IDENTIFY_NAMESPACE_LIST, 0, script->page.bus), NVME_DATA_BYTES);
    uint32_t namespace = 1;

    if (!list->status)
        memcpy(&namespace, list->data, sizeof(namespace));
    return namespace;
}

static struct script *record_script(void)
{
    struct script *script = test_alloc(sizeof(*script), 0);

    script->device = test_take_device("NVMe controller");
    test_defer(close_controller, script);
    script->page = test_dma_alloc(script->device, NVME_DATA_BYTES);
    open_controller(script, NVME_IN_HOST_MEMORY);

    const char *model =
        (const char *)identify(script, NVME_IDENTIFY_CONTROLLER, 0) + CONTROLLER_MODEL;
    int length = CONTROLLER_MODEL_BYTES;
    while (length > 0 && model[length - 1] == ' ')
        length--;
    log_note("model: %.*s", length, model);

    uint32_t namespace = first_namespace(script);
    if (namespace)
        record_reads(script, namespace);
    else
        log_note("Read is left out: the controller has no active namespace");
    return script;
}

/* Fills the buffers with a different poison value, so data that never arrives cannot match. */
static void replay(struct script *script)
{
    size_t refused = 0;

    for (const struct step *step = script->steps; step < script->steps + script->count; step++) {
        const char *name = nvme_command_name(step->command.opcode);
        const uint8_t *data = script->page.cpu;
        uint16_t status = run(script, step, 0xa5);
        size_t same = 0;

        refused += status != 0;
        if (!CHECK(status == step->status, "%s: expected status 0x%x, actual 0x%x", name,
                   step->status, status) ||
            status)
            continue;
        while (same < step->bytes - 1 && data[same] == step->data[same])
            same++;
        CHECK(data[same] == step->data[same], "%s, byte %zu: expected 0x%02x, actual 0x%02x", name,
              same, step->data[same], data[same]);
    }
    log_note("%zu commands were compared; the controller refused %zu", script->count, refused);
}

/* The control: without it, a difference could as well be the device's or DMA's. */
TEST(nvme_host_queue, "nvme.host-queue", TEST_PER_DEVICE, "nvme")
{
    replay(record_script());
}

TEST(nvme_cmb_queue, "nvme.cmb-queue", TEST_PER_DEVICE, "nvme")
{
    struct script *script = record_script();

    open_controller(script, NVME_IN_CONTROLLER);
    replay(script);
}
