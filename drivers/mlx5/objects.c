/* The queues, and the objects that they depend on. */
#include "drivers/console/log.h"
#include "drivers/mlx5/command.h"

#define NUMBER_MASK 0xffffffU

/* Where a queue's page addresses begin, in each command that makes one. */
#define PAGE_LIST 0x110
#define RING_PAGES (MLX5_RING_ENTRIES * MLX5_ENTRY_BYTES / MLX5_PAGE_BYTES)
#define CREATE_QUEUE_BYTES (PAGE_LIST + RING_PAGES * sizeof(uint64_t))

#define EVENTS_IGNORE_OVERRUN BIT(17)
#define SEND_FLUSH_ON_ERROR BIT(28)
#define SEND_REAL_TIME_STAMPS (2U << 4)
#define SEND_STATE_READY (1U << 20)
#define SEND_RING_CYCLIC (1U << 28)
#define SEND_LOG_STRIDE (6U << 16)

/* The last byte of an entry that the device has yet to write. */
#define EVENT_UNWRITTEN 0x01
#define COMPLETION_UNWRITTEN 0xf1

/* An arming word that asks for no event. */
#define COMPLETIONS_POLLED 0x20000000

#define RING_BUS(mlx5, member) ((mlx5)->rings.bus + offsetof(struct mlx5_rings, member))

struct recipe {
    struct mlx5_command create;
    void (*describe)(struct mlx5 *mlx5); /* NULL if the command has no arguments */
    const char *destroy_name;
    uint16_t destroy_opcode;
};

static uint32_t number_of(const struct mlx5 *mlx5, enum mlx5_object object)
{
    return mlx5->objects[object].number;
}

static void list_pages(struct mlx5 *mlx5, uint64_t ring)
{
    for (size_t i = 0; i < RING_PAGES; i++)
        mlx5_put64(mlx5, PAGE_LIST + i * sizeof(uint64_t), ring + i * MLX5_PAGE_BYTES);
}

/* Nothing reads the event queue, but a completion queue has to name one. */
static void describe_event_queue(struct mlx5 *mlx5)
{
    mlx5_put(mlx5, 0x10, EVENTS_IGNORE_OVERRUN);
    mlx5_put(mlx5, 0x1c, MLX5_LOG_RING_ENTRIES << 24 | number_of(mlx5, MLX5_EVENT_UAR));
    list_pages(mlx5, RING_BUS(mlx5, events));
}

static void describe_completion_queue(struct mlx5 *mlx5)
{
    mlx5_put(mlx5, 0x1c, MLX5_LOG_RING_ENTRIES << 24 | number_of(mlx5, MLX5_EVENT_UAR));
    mlx5_put(mlx5, 0x24, number_of(mlx5, MLX5_EVENT_QUEUE));
    mlx5_put64(mlx5, 0x48, RING_BUS(mlx5, completion_record));
    list_pages(mlx5, RING_BUS(mlx5, completions));
}

static void describe_send_interface(struct mlx5 *mlx5)
{
    mlx5_put(mlx5, 0x44, number_of(mlx5, MLX5_TRANSPORT_DOMAIN));
}

static void describe_send_queue(struct mlx5 *mlx5)
{
    mlx5_put(mlx5, 0x20,
             SEND_FLUSH_ON_ERROR | (mlx5->real_time_stamps ? SEND_REAL_TIME_STAMPS : 0));
    mlx5_put(mlx5, 0x28, number_of(mlx5, MLX5_COMPLETION_QUEUE));
    mlx5_put(mlx5, 0x40, (uint32_t)mlx5->objects[MLX5_SEND_INTERFACE].exists << 16);
    mlx5_put(mlx5, 0x4c, number_of(mlx5, MLX5_SEND_INTERFACE));
    mlx5_put(mlx5, 0x50, SEND_RING_CYCLIC);
    mlx5_put(mlx5, 0x58, number_of(mlx5, MLX5_PROTECTION_DOMAIN));
    mlx5_put(mlx5, 0x5c, number_of(mlx5, MLX5_SEND_UAR));
    mlx5_put64(mlx5, 0x60, RING_BUS(mlx5, send_record));
    mlx5_put(mlx5, 0x70, SEND_LOG_STRIDE | MLX5_LOG_RING_ENTRIES);
    list_pages(mlx5, RING_BUS(mlx5, send));
}

static const struct recipe recipes[MLX5_OBJECT_COUNT] = {
    {{"ALLOC_UAR", 0x802, 0, 0x10, 0x10}, NULL, "DEALLOC_UAR", 0x803},
    {{"ALLOC_UAR", 0x802, 0, 0x10, 0x10}, NULL, "DEALLOC_UAR", 0x803},
    {{"ALLOC_PD", 0x800, 0, 0x10, 0x10}, NULL, "DEALLOC_PD", 0x801},
    {{"CREATE_EQ", 0x301, 0, CREATE_QUEUE_BYTES, 0x10}, describe_event_queue, "DESTROY_EQ", 0x302},
    {{"CREATE_CQ", 0x400, 0, CREATE_QUEUE_BYTES, 0x10},
     describe_completion_queue,
     "DESTROY_CQ",
     0x401},
    {{"ALLOC_TRANSPORT_DOMAIN", 0x816, 0, 0x10, 0x10}, NULL, "DEALLOC_TRANSPORT_DOMAIN", 0x817},
    {{"CREATE_TIS", 0x912, 0, 0xc0, 0x10}, describe_send_interface, "DESTROY_TIS", 0x914},
    {{"CREATE_SQ", 0x904, 0, CREATE_QUEUE_BYTES, 0x10}, describe_send_queue, "DESTROY_SQ", 0x906},
};

static enum error try_to_create(struct mlx5 *mlx5, enum mlx5_object object)
{
    const struct recipe *recipe = &recipes[object];

    TRY(mlx5_begin(mlx5, recipe->create));
    if (recipe->describe)
        recipe->describe(mlx5);
    TRY(mlx5_execute(mlx5));
    mlx5->objects[object].exists = true;
    mlx5->objects[object].number =
        mlx5_get(mlx5, 0x08) & (object == MLX5_EVENT_QUEUE ? UINT8_MAX : NUMBER_MASK);
    return OK;
}

/* Firmware would ask for more pages by an event, which nothing here listens for. */
static enum error create(struct mlx5 *mlx5, enum mlx5_object object)
{
    enum error error = try_to_create(mlx5, object);

    if (error == OK || mlx5->command.status != MLX5_STATUS_NO_RESOURCES)
        return error;
    TRY(mlx5_lend_pages(mlx5, MLX5_REGULAR_PAGES));
    return try_to_create(mlx5, object);
}

static enum error create_send_queue(struct mlx5 *mlx5)
{
    enum error error = create(mlx5, MLX5_SEND_QUEUE);

    if (error == OK || !mlx5->command.status)
        return error;
    log_note("%s: trying again, with a TIS", mlx5->device->name);
    for (enum mlx5_object object = MLX5_TRANSPORT_DOMAIN; object <= MLX5_SEND_QUEUE; object++)
        TRY(create(mlx5, object));
    return OK;
}

static enum error allocate_rings(struct mlx5 *mlx5)
{
    TRY(dma_alloc(mlx5->device->dma, sizeof(struct mlx5_rings), 0, &mlx5->rings));

    struct mlx5_rings *rings = mlx5->rings.cpu;
    for (size_t i = 0; i < MLX5_RING_ENTRIES; i++) {
        rings->events[i][MLX5_ENTRY_BYTES - 1] = EVENT_UNWRITTEN;
        rings->completions[i][MLX5_ENTRY_BYTES - 1] = COMPLETION_UNWRITTEN;
    }
    rings->completion_record[1] = mlx5_swap(COMPLETIONS_POLLED);
    dma_to_device(mlx5->device->dma, rings, sizeof(*rings));
    return OK;
}

enum error mlx5_create_objects(struct mlx5 *mlx5)
{
    TRY(allocate_rings(mlx5));
    for (enum mlx5_object object = 0; object <= MLX5_COMPLETION_QUEUE; object++)
        TRY(create(mlx5, object));
    TRY(create_send_queue(mlx5));

    TRY(mlx5_begin(mlx5, (struct mlx5_command){"MODIFY_SQ", 0x905, 0, 0x110, 0x10}));
    mlx5_put(mlx5, 0x08, number_of(mlx5, MLX5_SEND_QUEUE));
    mlx5_put(mlx5, 0x20, SEND_STATE_READY);
    return mlx5_execute(mlx5);
}

enum error mlx5_destroy_objects(struct mlx5 *mlx5)
{
    enum error first = OK;

    for (size_t object = MLX5_OBJECT_COUNT; object-- > 0;) {
        const struct recipe *recipe = &recipes[object];
        struct mlx5_command command = {recipe->destroy_name, recipe->destroy_opcode, 0, 0x10, 0x10};

        if (!mlx5->objects[object].exists)
            continue;

        enum error error = mlx5_run(mlx5, command, number_of(mlx5, object));
        mlx5->objects[object].exists = error != OK;
        first = error_first(first, error);
    }
    return first;
}
