/*
 * A strict model of an mlx5 card, as far as a polled write-combining test uses one.
 *
 * It shares no header with the driver, so that the two do not share mistakes. Each call does all
 * its work before it returns, and calls must not overlap.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MLX5_MODEL_BAR_BYTES (4u << 20)
#define MLX5_MODEL_SEGMENT_BYTES 0x2000u
#define MLX5_MODEL_MAX_CPUS 256

enum mlx5_model_mode {
    MLX5_MODEL_COMBINING, /* merges 64 aligned bytes: write-combining, in order, with no fence */
    MLX5_MODEL_SPLITTING, /* never merges */
    MLX5_MODEL_FLAKY,     /* merges what COMBINING would, with `probability` */
    MLX5_MODEL_SILENT,    /* commands work, but work never completes */
};

enum mlx5_model_fault_kind {
    MLX5_MODEL_NO_FAULT,
    MLX5_MODEL_FAIL_COMMAND,  /* with `status` and `syndrome` */
    MLX5_MODEL_FAIL_DELIVERY, /* with `status` */
    MLX5_MODEL_NEVER_ANSWER,  /* the card keeps the slot and its mailboxes */
    MLX5_MODEL_FALL_SICK,     /* the same, and `status` becomes the health syndrome */
    MLX5_MODEL_VANISH,        /* the same, and from then on the card reads as all ones */
};

/* An injected fault. The command that it matches has no effect, and is not checked. */
struct mlx5_model_fault {
    enum mlx5_model_fault_kind kind;
    uint16_t opcode; /* 0 for any */
    unsigned nth;    /* of the commands that match, from 1; 0 for all of them */
    uint8_t status;
    uint32_t syndrome;
};

/* Read at ENABLE_HCA. The names are the hardware's. */
struct mlx5_model_capabilities {
    bool bf, uar_4k, sw_owner_id, cqe_128_always;
    uint8_t log_bf_reg_size, log_uar_page_sz, log_pg_sz, sq_ts_format, port_type;
    uint8_t log_max_sq, log_max_wq_sz, log_max_cq_sz, log_max_eq_sz;
};

struct mlx5_model_config {
    enum mlx5_model_mode mode;
    double probability;
    uint64_t seed;

    struct mlx5_model_capabilities capabilities;
    uint16_t interface_revision;
    uint8_t log_slots, log_stride;
    unsigned initialising_reads; /* after a reset, and after the queue's address is written */
    uint32_t first_uar;
    uint16_t function_id;
    bool embedded_cpu, rejects_issi, demands_tis;

    int32_t boot_pages, init_pages, regular_pages;
    int32_t late_pages;      /* CREATE_CQ is out of resources until these regular pages come too */
    uint32_t pages_per_take; /* the most that one command gives back; may be 0 */

    struct mlx5_model_fault fault;
    uint64_t failing_wqe; /* counted from 1: it completes in error, and its queue is flushed */
    uint8_t wqe_syndrome;
    uint8_t health_syndrome;                 /* unless 0, the card does nothing */
    bool all_ones;                           /* likewise */
    uint8_t mild_syndrome;                   /* it is reported, and the card works on */
    uint32_t command_timeout, start_timeout; /* as their registers hold them */
};

struct mlx5_model_host {
    void *context;
    /* DMA. False refuses the address, and the model reports that. */
    bool (*read)(void *context, uint64_t address, void *data, size_t bytes);
    bool (*write)(void *context, uint64_t address, const void *data, size_t bytes);
    /* Optional. One line, without its ending, for each complaint and each leak. */
    void (*report)(void *context, const char *line);
};

enum mlx5_model_path {
    MLX5_MODEL_UNCACHED,
    MLX5_MODEL_WRITE_COMBINING,
    MLX5_MODEL_SINGLE_WRITE, /* MOVDIR64B or ST64B: whole in every mode */
};

/* Since the model was created. */
struct mlx5_model_totals {
    unsigned commands, faults, bring_ups, complaints, leaks;
    uint64_t wqes, whole_writes, doorbells, completions;
    bool got_owner_id;
    char text[4096]; /* the first complaints and leaks, a line each */
};

struct mlx5_model;

/* A healthy, combining card, with the page counts of a ConnectX-4 Lx. */
struct mlx5_model_config mlx5_model_defaults(void);

/* Takes "combining", "splitting", "silent" or "flaky:P". */
bool mlx5_model_parse_mode(struct mlx5_model_config *config, const char *text);

/* The model aborts when the host's memory runs out. */
struct mlx5_model *mlx5_model_create(const struct mlx5_model_config *config,
                                     const struct mlx5_model_host *host);
void mlx5_model_destroy(struct mlx5_model *model);

/* The configuration in force, which may be changed between calls. */
struct mlx5_model_config *mlx5_model_knobs(struct mlx5_model *model);
const struct mlx5_model_totals *mlx5_model_totals(const struct mlx5_model *model);

/* Accesses to the BAR. `data` is in memory order, so registers are big-endian. */
void mlx5_model_load(struct mlx5_model *model, uint64_t offset, void *data, size_t bytes);
void mlx5_model_store(struct mlx5_model *model, unsigned cpu, enum mlx5_model_path path,
                      uint64_t offset, const void *data, size_t bytes);

/* Drains that CPU's combining buffer. Less than a block stays there until then. */
void mlx5_model_fence(struct mlx5_model *model, unsigned cpu);

/* What loads of the whole initialisation segment would give, without their effects. */
void mlx5_model_peek(const struct mlx5_model *model, uint8_t segment[MLX5_MODEL_SEGMENT_BYTES]);

/* Whether the card may still read or write any of that memory. Ask before freeing it. */
bool mlx5_model_uses(const struct mlx5_model *model, uint64_t address, uint64_t bytes);

/* Runs the commands that were never answered, as a card that was only slow would. */
void mlx5_model_answer_late(struct mlx5_model *model);

/* Reports whatever the card still holds as leaked, and returns how many lines that took. */
unsigned mlx5_model_report_leaks(struct mlx5_model *model);

/* A function-level reset: the card forgets everything, without a report. */
void mlx5_model_reset(struct mlx5_model *model);
