#include "tests/host/drivers/platform/parser_support.h"

#include <stdlib.h>
#include <string.h>

#include "drivers/console/log.h"

#define MUTATIONS 4000
#define MUTATED_BYTES_MAX 4

static char log_buffer[64 * KIB];

int parser_setup(void **state)
{
    /* The last byte stays NUL, so that the log can be searched as a string. */
    log_init(log_buffer, sizeof(log_buffer) - 1);
    *state = calloc(1, sizeof(struct platform));
    return *state == NULL;
}

int parser_teardown(void **state)
{
    platform_free(*state);
    free(*state);
    return 0;
}

unsigned notes_with(const char *text)
{
    unsigned count = 0;

    for (const char *at = log_buffer; (at = strstr(at, text)); at++)
        count++;
    return count;
}

void put_le(uint8_t *place, size_t bytes, uint64_t value)
{
    for (size_t i = 0; i < bytes; i++)
        place[i] = (uint8_t)(value >> 8 * i);
}

/* The copy starts at the second byte. */
static uint8_t *allocate_copy(const void *valid, size_t bytes)
{
    uint8_t *block = malloc(bytes + 1);

    assert_non_null(block);
    memcpy(block + 1, valid, bytes);
    return block;
}

void for_each_truncation(const void *valid, size_t bytes, damaged_input_check *check)
{
    for (size_t kept = 0; kept < bytes; kept++) {
        uint8_t *block = allocate_copy(valid, kept);

        check(block + 1, kept);
        free(block);
    }
}

void for_seeded_mutations(const void *valid, size_t bytes, damaged_input_check *check)
{
    static const uint8_t edges[] = {0x00, 0x01, 0x02, 0x04, 0x7f, 0x80, 0xff};
    unsigned short seed[3] = {1, 2, 3};

    for (unsigned round = 0; round < MUTATIONS; round++) {
        uint8_t *block = allocate_copy(valid, bytes);

        for (unsigned i = 0; i <= round % MUTATED_BYTES_MAX; i++) {
            size_t place = 1 + (size_t)nrand48(seed) % bytes;
            size_t value = (size_t)nrand48(seed);

            block[place] = value & BIT(16) ? edges[value % COUNT_OF(edges)] : (uint8_t)value;
        }
        check(block + 1, bytes);
        free(block);
    }
}

void assert_snapshot_is_sound(const struct platform *platform)
{
    const struct machine *machine = &platform->machine;
    const struct uart_spec *console = &platform->console;

    for (size_t i = 0; i < machine->cpu_count; i++) {
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(machine->cpus[i].id, machine->cpus[j].id);
    }
    for (size_t i = 0; i < platform->ecam_count; i++)
        assert_true(platform->ecam[i].first_bus <= platform->ecam[i].last_bus);
    for (size_t i = 0; i < platform->no_map_count; i++)
        assert_true(phys_range_end(platform->no_map[i]) >= platform->no_map[i].base.value);
    for (size_t i = 0; i < platform->dma.scope_count; i++) {
        const struct dma_scope *scope = &platform->dma.scopes[i];

        assert_true(scope->iommu < platform->dma.iommu_count ||
                    (scope->iommu == DMA_NO_IOMMU && scope->kind != DMA_SCOPE_STREAMS));
        assert_true(scope->first <= scope->last && scope->path_length <= DMA_MAX_PATH);
        assert_true(phys_range_end(scope->reserved) >= scope->reserved.base.value);
    }
    if (console->kind != UART_NONE) {
        assert_in_range(console->address, 1, console->port_io ? UINT16_MAX : BIT(52));
        assert_in_range(console->stride_bytes, 1, 4);
        assert_in_range(console->access_bytes, 1, console->stride_bytes);
        assert_true(is_aligned(console->address, console->access_bytes));
    }
}
