/* Loads and stores: the initialisation segment, and the CPUs' combining buffers. */
#include "tools/mlx5-model/hca.h"

#include <inttypes.h>
#include <string.h>

#define VERSION 0x000
#define REVISION 0x004
#define QUEUE_HIGH 0x010
#define QUEUE_LOW 0x014
#define COMMAND_DOORBELL 0x018
#define INITIALISING 0x1fc
#define HEALTH_VERSION 0x230
#define HEALTH_SEVERITY 0x238
#define HEALTH_SYNDROME 0x23c
#define COMMAND_TIMEOUT 0xff8
#define START_TIMEOUT 0xffc
#define TIMER_HIGH 0x1000
#define TIMER_LOW 0x1004
#define HEALTH_COUNTER 0x1010

#define FIRMWARE_MAJOR 14u
#define FIRMWARE_MINOR 12u
#define FIRMWARE_SUBMINOR 1100u
#define EXTENDED_SYNDROME 0x0042u

/* The widest piece of a block that was not merged. */
#define FRAGMENT_BYTES 8u

static uint32_t segment_word(const struct mlx5_model *model, uint64_t offset)
{
    const struct mlx5_model_config *config = &model->config;
    uint32_t syndrome = config->health_syndrome ? config->health_syndrome : config->mild_syndrome;

    if (config->all_ones)
        return UINT32_MAX;
    switch (offset) {
    case VERSION:
        return FIRMWARE_MINOR << 16 | FIRMWARE_MAJOR;
    case REVISION:
        return (uint32_t)config->interface_revision << 16 | FIRMWARE_SUBMINOR;
    case QUEUE_HIGH:
        return model->state.queue_high;
    case QUEUE_LOW:
        return (uint32_t)model->state.queue | config->log_slots << 4 | config->log_stride;
    case INITIALISING:
        return (uint32_t)(model->state.initialising_reads > 0) << 31 | config->embedded_cpu << 23;
    case HEALTH_VERSION:
        return FIRMWARE_MAJOR << 24 | FIRMWARE_MINOR << 16 | FIRMWARE_SUBMINOR;
    case HEALTH_SEVERITY:
        return (uint32_t)(config->health_syndrome != 0) << 31;
    case HEALTH_SYNDROME:
        return syndrome ? syndrome << 16 | EXTENDED_SYNDROME : 0;
    case COMMAND_TIMEOUT:
        return config->command_timeout;
    case START_TIMEOUT:
        return config->start_timeout;
    case TIMER_HIGH:
        return model->ticks >> 32;
    case TIMER_LOW:
        return model->ticks;
    case HEALTH_COUNTER:
        return config->health_syndrome ? 0 : model->ticks & 0xffffff;
    default:
        return 0;
    }
}

void mlx5_model_peek(const struct mlx5_model *model, uint8_t segment[MLX5_MODEL_SEGMENT_BYTES])
{
    for (size_t offset = 0; offset < MLX5_MODEL_SEGMENT_BYTES; offset += 4)
        hca_set(segment, offset, 31, 0, segment_word(model, offset));
}

static bool is_register(uint64_t offset, size_t bytes)
{
    return offset < MLX5_MODEL_SEGMENT_BYTES && bytes == 4 && offset % 4 == 0;
}

void mlx5_model_load(struct mlx5_model *model, uint64_t offset, void *data, size_t bytes)
{
    memset(data, 0xff, bytes);
    if (!is_register(offset, bytes)) {
        hca_complain(model, "a load of %zu bytes at %#" PRIx64 " is not of one readable register",
                     bytes, offset);
        return;
    }
    hca_set(data, 0, 31, 0, segment_word(model, offset));
    model->ticks++;
    if (offset == INITIALISING && model->state.initialising_reads)
        model->state.initialising_reads--;
}

static void set_queue(struct mlx5_model *model, uint32_t low)
{
    struct hca_state *state = &model->state;

    if (!state->has_queue_high) {
        hca_complain(model, "the command queue's low address was written before the high one");
    } else if (low % HCA_PAGE_BYTES) {
        hca_complain(model, "the low 12 bits of the command queue's address are %#x, not 0",
                     low % HCA_PAGE_BYTES);
    } else if (state->stuck_slots) {
        hca_complain(model, "the command queue moved while the card owned a slot");
    } else {
        state->queue = (uint64_t)state->queue_high << 32 | low;
        state->initialising_reads = model->config.initialising_reads;
        state->last_token = 0;
    }
    state->has_queue_high = false;
}

static void write_register(struct mlx5_model *model, uint64_t offset, uint32_t value)
{
    if (model->config.all_ones)
        return;
    if (model->state.initialising_reads) {
        hca_complain(model, "register %#" PRIx64 " was written while the card was initialising",
                     offset);
    } else if (offset == QUEUE_HIGH) {
        model->state.queue_high = value;
        model->state.has_queue_high = true;
    } else if (offset == QUEUE_LOW) {
        set_queue(model, value);
    } else if (offset == COMMAND_DOORBELL) {
        hca_ring_commands(model, value);
    } else {
        hca_complain(model, "register %#" PRIx64 " is not writable", offset);
    }
}

static void send_fragments(struct mlx5_model *model, uint64_t offset, const uint8_t *data,
                           size_t bytes)
{
    while (bytes) {
        size_t room = FRAGMENT_BYTES - offset % FRAGMENT_BYTES;
        size_t piece = bytes < room ? bytes : room;

        hca_write_uar(model, offset, data, piece);
        offset += piece;
        data += piece;
        bytes -= piece;
    }
}

/* SplitMix64, scaled to [0, 1). */
static double draw(struct mlx5_model *model)
{
    uint64_t value = model->config.seed + ++model->draws * UINT64_C(0x9e3779b97f4a7c15);

    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((value ^ value >> 31) >> 11) * 0x1p-53;
}

static bool merges(struct mlx5_model *model)
{
    if (model->config.mode == MLX5_MODEL_FLAKY)
        return draw(model) < model->config.probability;
    return model->config.mode != MLX5_MODEL_SPLITTING;
}

static void drain(struct mlx5_model *model, struct hca_buffer *buffer)
{
    if (buffer->bytes == HCA_BLOCK_BYTES && merges(model))
        hca_write_uar(model, buffer->offset, buffer->data, buffer->bytes);
    else
        send_fragments(model, buffer->offset, buffer->data, buffer->bytes);
    buffer->bytes = 0;
}

/* A buffer drains at the end of its block, so only one that began at the start can fill. */
static void gather(struct mlx5_model *model, struct hca_buffer *buffer, uint64_t offset,
                   const uint8_t *data, size_t bytes)
{
    if (offset != buffer->offset + buffer->bytes)
        drain(model, buffer);
    for (size_t i = 0; i < bytes; i++) {
        if (!buffer->bytes)
            buffer->offset = offset + i;
        buffer->data[buffer->bytes++] = data[i];
        if ((offset + i + 1) % HCA_BLOCK_BYTES == 0)
            drain(model, buffer);
    }
}

void mlx5_model_fence(struct mlx5_model *model, unsigned cpu)
{
    if (cpu < MLX5_MODEL_MAX_CPUS)
        drain(model, &model->buffers[cpu]);
}

void mlx5_model_store(struct mlx5_model *model, unsigned cpu, enum mlx5_model_path path,
                      uint64_t offset, const void *data, size_t bytes)
{
    bool in_segment = offset < MLX5_MODEL_SEGMENT_BYTES;

    if (cpu >= MLX5_MODEL_MAX_CPUS) {
        hca_complain(model, "CPU %u is beyond the model's last", cpu);
        return;
    }
    if (path == MLX5_MODEL_WRITE_COMBINING && !in_segment) {
        gather(model, &model->buffers[cpu], offset, data, bytes);
        return;
    }
    mlx5_model_fence(model, cpu);
    if (path == MLX5_MODEL_UNCACHED && is_register(offset, bytes))
        write_register(model, offset, hca_get(data, 0, 31, 0));
    else if (in_segment)
        hca_complain(model, "a store of %zu bytes at %#" PRIx64 " is not to one uncached register",
                     bytes, offset);
    else if (path == MLX5_MODEL_UNCACHED)
        send_fragments(model, offset, data, bytes);
    else if (bytes == HCA_BLOCK_BYTES && offset % HCA_BLOCK_BYTES == 0)
        hca_write_uar(model, offset, data, bytes);
    else
        hca_complain(model, "the single write at %#" PRIx64 " is not one aligned block", offset);
}
