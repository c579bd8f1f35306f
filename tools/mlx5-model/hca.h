/* The model's state, and what its parts call in each other. */
#pragma once

#include "tools/mlx5-model/model.h"

#define HCA_PAGE_BYTES 4096u
#define HCA_BLOCK_BYTES 64u
#define HCA_MAX_SLOTS 32
#define HCA_MAX_OBJECTS 64
#define HCA_CAPABILITY_BYTES 256
#define HCA_BLUEFLAME_REGISTERS 4
#define HCA_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HCA_PRINTF(index) __attribute__((format(printf, index, index + 1)))

enum hca_status {
    HCA_OK = 0x00,
    HCA_INTERNAL_FAULT = 0x01,
    HCA_BAD_OPCODE = 0x02,
    HCA_BAD_PARAMETER = 0x03,
    HCA_BAD_FUNCTION_STATE = 0x04,
    HCA_NO_SUCH_OBJECT = 0x05,
    HCA_BUSY = 0x06,
    HCA_OVER_LIMIT = 0x08,
    HCA_NO_RESOURCES = 0x0f,
    HCA_BAD_QUEUE_STATE = 0x10,
    HCA_BAD_INPUT_LENGTH = 0x50,
    HCA_BAD_OUTPUT_LENGTH = 0x51,
};

/* Bits, so that a command can list those in which it may run. */
enum hca_phase {
    HCA_DISABLED = 1,
    HCA_ENABLED = 2,
    HCA_RUNNING = 4,
    HCA_TORN_DOWN = 8,
};

/* QUERY_PAGES's modifier. */
enum hca_stage {
    HCA_NO_STAGE,
    HCA_BOOT_STAGE,
    HCA_INIT_STAGE,
    HCA_REGULAR_STAGE,
};

enum hca_kind {
    HCA_FREE,
    HCA_UAR,
    HCA_PD,
    HCA_DOMAIN,
    HCA_TIS,
    HCA_EQ,
    HCA_CQ,
    HCA_SQ,
};

enum hca_sq_state {
    HCA_SQ_RESET = 0,
    HCA_SQ_READY = 1,
    HCA_SQ_ERROR = 3,
};

struct hca_ring {
    uint64_t *pages;
    size_t page_count;
    uint64_t page_bytes;
    uint32_t entries, entry_bytes;
};

struct hca_object {
    enum hca_kind kind;
    uint32_t number;
    struct hca_object *needs[HCA_SQ + 1]; /* by kind */
    struct hca_ring ring;
    uint64_t record;

    /* A UAR. For each register, 1 + the half that was written last, or 0. */
    uint8_t last_half[HCA_BLUEFLAME_REGISTERS];

    /* A CQ. */
    uint32_t produced;

    /* An SQ. Only a completion tells the driver that a slot is free again. */
    enum hca_sq_state state;
    uint16_t posted, executed, completed;
    uint8_t context[0xf0];
};

/* One CPU's write-combining buffer. */
struct hca_buffer {
    uint64_t offset;
    size_t bytes;
    uint8_t data[HCA_BLOCK_BYTES];
};

/* All that a reset clears. */
struct hca_state {
    enum hca_phase phase;
    unsigned initialising_reads;
    uint64_t queue;
    uint32_t queue_high;
    bool has_queue_high;
    uint32_t stuck_slots;
    uint8_t last_token;

    uint16_t issi;
    uint8_t maximum[HCA_CAPABILITY_BYTES], current[HCA_CAPABILITY_BYTES];

    enum hca_stage stage;
    int64_t pages_owed; /* negative when the card offers some back */
    bool asked_late;
    uint64_t *pages; /* sorted */
    size_t page_count;

    struct hca_object objects[HCA_MAX_OBJECTS];
};

struct mlx5_model {
    struct mlx5_model_config config;
    struct mlx5_model_host host;
    struct mlx5_model_totals totals;
    struct hca_state state;
    struct hca_buffer buffers[MLX5_MODEL_MAX_CPUS];
    unsigned fault_matches, objects_made;
    uint64_t draws, ticks;
};

struct hca_command {
    struct mlx5_model *model;
    const char *name;
    enum hca_kind kind;
    const uint8_t *in;
    uint8_t *out;
    uint32_t in_bytes, out_bytes;
};

typedef enum hca_status hca_handler(struct hca_command *command);

/* Bits high..low of the big-endian word at that offset. */
static inline uint32_t hca_get(const uint8_t *data, size_t offset, unsigned high, unsigned low)
{
    const uint8_t *at = data + offset;
    uint32_t word = (uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];

    return word >> low & UINT32_MAX >> (31 - high + low);
}

static inline void hca_set(uint8_t *data, size_t offset, unsigned high, unsigned low,
                           uint32_t value)
{
    uint32_t mask = UINT32_MAX >> (31 - high + low) << low;
    uint32_t word = (hca_get(data, offset, 31, 0) & ~mask) | (value << low & mask);

    for (unsigned i = 0; i < 4; i++)
        data[offset + i] = word >> (24 - 8 * i);
}

static inline uint64_t hca_get64(const uint8_t *data, size_t offset)
{
    return (uint64_t)hca_get(data, offset, 31, 0) << 32 | hca_get(data, offset + 4, 31, 0);
}

static inline void hca_set64(uint8_t *data, size_t offset, uint64_t value)
{
    hca_set(data, offset, 31, 0, value >> 32);
    hca_set(data, offset + 4, 31, 0, value);
}

static inline bool hca_overlap(uint64_t a, uint64_t a_bytes, uint64_t b, uint64_t b_bytes)
{
    return a >= b ? a - b < b_bytes : b - a < a_bytes;
}

/* host.c */
void *hca_allocate(size_t bytes);
HCA_PRINTF(2) void hca_complain(struct mlx5_model *model, const char *format, ...);
HCA_PRINTF(2) void hca_leak(struct mlx5_model *model, const char *format, ...);
/* Complains, and returns the status. */
HCA_PRINTF(3)
enum hca_status hca_refuse(struct hca_command *command, enum hca_status status, const char *format,
                           ...);
bool hca_read(struct mlx5_model *model, const char *what, uint64_t address, void *data,
              size_t bytes);
bool hca_write(struct mlx5_model *model, const char *what, uint64_t address, const void *data,
               size_t bytes);

/* transport.c */
void hca_ring_commands(struct mlx5_model *model, uint32_t slots);
bool hca_commands_use(const struct mlx5_model *model, uint64_t address, uint64_t bytes);

/* commands.c */
enum hca_status hca_execute(struct hca_command *command);

/* function.c */
hca_handler hca_enable, hca_disable, hca_query_issi, hca_set_issi, hca_access_register,
    hca_query_capabilities, hca_set_capabilities, hca_initialise, hca_tear_down;
enum hca_status hca_check_function(struct hca_command *command, uint16_t function_id);
unsigned hca_log_uar_pages(const struct mlx5_model *model);
bool hca_has_4k_uars(const struct mlx5_model *model);

/* pages.c */
hca_handler hca_query_pages, hca_give_pages, hca_take_pages, hca_decline_pages;
enum hca_status hca_require_pages(struct hca_command *command, enum hca_stage stage);
bool hca_lacks_late_pages(struct mlx5_model *model);
bool hca_pages_use(const struct mlx5_model *model, uint64_t address, uint64_t bytes);

/* objects.c */
hca_handler hca_create_plain, hca_create_uar, hca_create_tis, hca_destroy_object;
struct hca_object *hca_find(struct mlx5_model *model, enum hca_kind kind, uint32_t number);
struct hca_object *hca_uar_at(struct mlx5_model *model, uint64_t offset);
/* Finds what bits 23..0 of that input word name, for `user`. Complains if there is none. */
bool hca_link(struct hca_command *command, struct hca_object *user, enum hca_kind kind,
              size_t offset);
/* Keeps a copy of the draft, with its ring, and puts its number in the output. */
enum hca_status hca_add_object(struct hca_command *command, const struct hca_object *draft);
void hca_report_objects(struct mlx5_model *model);
void hca_drop_objects(struct mlx5_model *model);
bool hca_objects_use(const struct mlx5_model *model, uint64_t address, uint64_t bytes);

/* queues.c */
hca_handler hca_create_eq, hca_create_cq, hca_create_sq, hca_modify_sq, hca_query_sq;
uint64_t hca_entry_address(const struct hca_ring *ring, uint32_t counter);

/* work.c: one write as it arrives from the bus. */
void hca_write_uar(struct mlx5_model *model, uint64_t offset, const uint8_t *data, size_t bytes);
