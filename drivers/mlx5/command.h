/* Inside the driver: the initialisation segment, commands, and firmware's pages. */
#pragma once

#include "drivers/mlx5/mlx5.h"

#define MLX5_SEGMENT_BYTES (4 * KIB)

/* A command's header: its opcode or status, and its first two words of arguments. */
#define MLX5_HEADER_BYTES 0x10

#define MLX5_STATUS_NO_RESOURCES 0x0f

struct mlx5_command {
    const char *name;
    uint16_t opcode;
    uint16_t modifier;
    uint32_t input_bytes;
    uint32_t output_bytes;
};

/* Everything that the device reads or writes is big-endian, and both CPUs are little-endian. */
static inline uint32_t mlx5_swap(uint32_t value)
{
    return __builtin_bswap32(value);
}

/* ERR_DEVICE, logged, if the device is gone or its health record holds a fatal syndrome. */
MUST_CHECK enum error mlx5_check_health(struct mlx5 *mlx5, const char *step);

/* Waits for firmware, then gives it the command queue. */
MUST_CHECK enum error mlx5_start_commands(struct mlx5 *mlx5);

/* Starts a message of zeros. Offsets below count from its start, and are aligned to the width. */
MUST_CHECK enum error mlx5_begin(struct mlx5 *mlx5, struct mlx5_command command);
void mlx5_put(struct mlx5 *mlx5, size_t offset, uint32_t value);
void mlx5_put64(struct mlx5 *mlx5, size_t offset, uint64_t value);

/* Sends the message. If the device refuses it, this gives ERR_DEVICE and sets command.status. */
MUST_CHECK enum error mlx5_execute(struct mlx5 *mlx5);
uint32_t mlx5_get(const struct mlx5 *mlx5, size_t offset);

/* Begins and executes a command whose only argument is the word at 0x08. */
MUST_CHECK enum error mlx5_run(struct mlx5 *mlx5, struct mlx5_command command, uint32_t argument);

enum mlx5_page_need {
    MLX5_BOOT_PAGES = 1,
    MLX5_INIT_PAGES,
    MLX5_REGULAR_PAGES,
};

MUST_CHECK enum error mlx5_lend_pages(struct mlx5 *mlx5, enum mlx5_page_need need);
MUST_CHECK enum error mlx5_reclaim_pages(struct mlx5 *mlx5);

/* Frees the chunks that firmware holds no page of. ERR_BUSY if there are others. */
MUST_CHECK enum error mlx5_free_pages(struct mlx5 *mlx5);

/* From objects.c. Destroying goes on after a failure, and returns the first error. */
MUST_CHECK enum error mlx5_create_objects(struct mlx5 *mlx5);
MUST_CHECK enum error mlx5_destroy_objects(struct mlx5 *mlx5);
